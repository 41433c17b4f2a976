"""The printed proof of an equation is true, is made of named steps, and stays at the level of its claim."""

from itertools import pairwise

import pytest

from derive.explain.proofs.proof_steps import steps_of
from tests.internals import unparse
from tests.prove.judges import judge, places
from tests.sheets import one_line, solve

VECTORS = "u, v : vector(n) | "
SQUARE = "A, B : matrix(n, n), invertible | "
HAT = "X : matrix(n, d) | H = X*inv(X'*X)*X' | "
SAMPLE = "x : vector(n) | c : real | "
SYMMETRIC = "S : matrix(n, n), positive definite | "
# Each sheet with what the proof of its last claim must say.
PROOFS = {
    VECTORS + "prove norm(u - v)^2 = u'*u - 2*u'*v + v'*v": ["uᵀu − uᵀv − vᵀu + vᵀv", "a scalar is its own transpose"],
    VECTORS + "assume u'*v = 0 | prove norm(u + v)^2 = norm(u)^2 + norm(v)^2": ["as uᵀv = 0"],
    VECTORS + "prove u'*v = (norm(u + v)^2 - norm(u - v)^2)/4": ["Start from the right side"],
    VECTORS + "A : matrix(n, n) | prove det(A + u*v') = (1 + v'*inv(A)*u)*det(A)": ["det(I + UV) = det(I + VU)"],
    VECTORS + "prove inv(eye(n) + u*v') = eye(n) - u*v'/(1 + v'*u)": ["Multiply the claimed", "common denominator"],
    SQUARE + "prove inv(inv(A) + inv(B)) = A*inv(A + B)*B": ["B⁻¹(A + B)(A + B)⁻¹B", "factor out"],
    SQUARE + "prove inv(eye(n) + A*B)*A = A*inv(eye(n) + B*A)": ["Start without the inverses", "A + ABA"],
    SQUARE + "t : real | prove det(B*A*inv(B) - t*eye(n)) = det(A - t*eye(n))": ["factor out at both ends"],
    SQUARE + "prove tr(A*B) = tr(B*A)": ["swap the sums"],
    SQUARE + "prove (A*B)' = B'*A'": ["Compare the entries"],
    SQUARE + "prove det(inv(A)) = 1/det(A)": ["det(AA⁻¹)", "Divide by"],
    HAT + "y : vector(n) | prove norm(y)^2 = norm(H*y)^2 + norm(y - H*y)^2": ["The cross term vanishes"],
    HAT + "prove tr(H) = d": ["the trace is cyclic", "the trace of the identity"],
    HAT + "prove H*H = H | prove (eye(n) - H)^2 = eye(n) - H": ["Iₙ − H − H + HH", "claim 1"],
    HAT + "prove symmetric(H) | prove H*H = H | prove H'*H = H": ["claim 1", "claim 2"],
    SAMPLE + "prove sum((x - c).^2) = sum((x - mean(x)).^2) + n*(mean(x) - c)^2": ["add and subtract", "sum to 0"],
    SAMPLE + "prove sum((x - mean(x)).^2) = sum(x.^2) - n*mean(x)^2": ["linearity of sums", "the mean"],
    SAMPLE + "prove sum(i*x[i] for i in 1..n) = x[1] + sum(i*x[i] for i in 2..n)": ["split off the first term"],
    SAMPLE + "prove sum(x[i + 1] - x[i] for i in 1..n - 1) = x[n] - x[1]": ["the sum telescopes"],
    SAMPLE + "prove softmax(x + c) = softmax(x)": ["exp(a + b) = exp(a) exp(b)", "cancel"],
    SAMPLE + "prove argmin(sum((x - c).^2), c) = mean(x)": ["Set the derivative to zero", "second derivative"],
    SAMPLE + "A : matrix(n, n) | prove sum((A[i, :]*x - x[i])^2 for i in 1..n) = norm(A*x - x)^2": ["(Ax − x)ᵢ²"],
    SYMMETRIC + "prove tr(inv(S)) = sum(1 ./ eigenvalues(S))": ["S = QΛQᵀ", "Q is orthogonal"],
    SYMMETRIC + "prove log(det(S)) = sum(log(eigenvalues(S)))": ["S = QΛQᵀ", "the log of a product"],
    "t : real | R = [[cos(t), -sin(t)], [sin(t), cos(t)]] | prove R'*R = eye(2)": ["sin² + cos² = 1"],
    "u, y : real | assume y = 0 or y = 1 | prove y*u + (1 - y)*(-u) = (2*y - 1)*u^(y^2 - y + 1)": ["If y = 0"],
    SQUARE + "prove det(eye(n) + A*B) = det(eye(n) + B*A)": ["Sylvester", "block triangular"],
    SQUARE + "k : positive integer | assume k <= n | prove B*inv(A)*A[:, k] = B[:, k]": [
        "BA⁻¹Aeₖ",
        "times its inverse",
    ],
    VECTORS + "prove norm(vcat(u, 2*v))^2 = u'*u + 4*v'*v": ["adds up over the blocks"],
    VECTORS + "e = u/norm(u) | prove u'*e = norm(u)": ["‖u‖²/‖u‖"],
    VECTORS + "prove sum((u - v).^2) = norm(u - v)^2": ["(u − v)ᵢ²"],
    VECTORS + "t : real | prove at(sum(exp(t*u + (1 - t)*v)), t = 0) = sum(exp(v))": ["substitution"],
    VECTORS + "t : real | prove 2*sigmoid(t) = 1 + tanh(t/2) | prove 2*sigmoid(2*u) - tanh(u) = ones(n, 1)": [
        "claim 1"
    ],
    SYMMETRIC + "x, b : vector(n) | f = x'*S*x - 2*b'*x + x'*x | P = S + eye(n) | m = inv(P)*b"
    " | prove f = (x - m)'*P*(x - m) + at(f, x = m)": ["collect the terms in x", "xᵀPx − 2xᵀPm", "complete the square"],
    SAMPLE + "k : positive integer | assume k <= n | prove sum((i = k)*x[i]^2 for i in 1..n) = x[k]^2": ["indicator"],
    "n, a, b : positive integer | assume a <= n and b <= n | prove sum((i <= a)*(i <= b) for i in 1..n) = min(a, b)": [
        "count the terms"
    ],
    "A : matrix(m, n) | prove pinv(A)*A*A' = A'": ["Aᵀ(A†)ᵀAᵀ", "(A†A)ᵀ = A†A"],
    "A : matrix(m, n) | prove rank(A'*A) = rank(A)": ["‖Av‖²", "the same null space"],
    "A : matrix(m, n) | prove rank(vcat(eye(n), A)) = n": ["block by block", "independent"],
    "A : matrix(2, 2) | prove A*A + det(A)*eye(2) = tr(A)*A": ["write out the entries", "expand the determinant"],
    "b1, b2 : vector(2) | prove det(hcat(b1, b2)) = -det(hcat(b2, b1))": ["b₁₁b₂₂"],
    "A : matrix(n, n) | v : vector(n) | assume A^3 = 0 | w = A*A*v | prove A*w = 0": ["A³v (write as a power)"],
    VECTORS + "assume u'*v = 0 | p = norm(v)*v | prove u'*p = 0": ["take the scalars out", "as uᵀv = 0"],
    VECTORS + "w = v - dot(v, u)/dot(u, u)*u | prove dot(u, w) = 0": ["Proof uᵀw = uᵀ(v −", "(cancel)"],
    VECTORS + "Q : matrix(m, n) | assume Q'*Q = eye(n) | prove norm(u - v) = norm(Q*u - Q*v)": ["(u − v)ᵀQᵀQ(u − v)"],
    HAT + "y : vector(n) | w : vector(d) | prove H*(X*w - y) = X*w - H*y": ["X(XᵀX)⁻¹XᵀXw − Hy"],
    SQUARE + "prove rank(A*B) = rank(inv(B))": ["An invertible n × n matrix has rank n"],
    "x : real | prove diff(log(1 + exp(x)), x) = sigmoid(x)": ["the definition of sigmoid"],
}


def last_proof(text):
    """The last claim and its proof, as printed, on one line."""
    return one_line(solve(text)).rpartition("Claim")[2]


@pytest.mark.parametrize("text", PROOFS)
def test_the_steps_that_earn_the_marks_are_shown(text):
    proof = last_proof(text)
    assert [words for words in PROOFS[text] if words not in proof] == []
    assert not any(reason in proof for reason in ("(expand)", "(collect)", "(simplify)", "(rewrite)"))


@pytest.mark.parametrize("text", PROOFS)
def test_each_line_is_true_and_new(text):
    verdict = solve(text).verdicts[-1]
    proof = verdict.findings[0].proof
    steps = steps_of(proof)
    unjudged = [step for step in steps if step.links and not any(case.kind == "or" for case in step.supposes)]
    for step in unjudged:
        lines = [unparse(line) for line in (step.start, *[link.node for link in step.links])]
        assert all(before != after for before, after in pairwise(lines))
    for at in places(verdict.derived, verdict.claim, 1, proof):
        unjudged = [step for step in unjudged if len(judge(step, at)) < len(step.links)]
        if not unjudged:
            break
    assert not unjudged


def test_the_step_of_an_induction_shows_what_cancels():
    assert "X(XᵀX)⁻¹XᵀX(XᵀX)⁻¹Xᵀ" in last_proof(HAT + "k : positive integer | prove H^k = H")


def test_a_sum_of_powers_is_derived_and_not_quoted():
    proof = last_proof("n : positive integer | prove sum(i^3 for i in 1..n) = n^2*(n + 1)^2/4")
    assert "the induction hypothesis" in proof and "collect like terms" in proof


def test_a_claim_about_numbers_is_settled_by_its_arithmetic():
    proof = last_proof("u = [1, 2] | v = [3, 1] | w = v - dot(v, u)/dot(u, u)*u | prove dot(u, w) = 0")
    assert "So the two sides are equal" in proof and "definition" not in proof and "Conditions" not in proof


def test_rounded_values_settle_no_equation():
    assert "the definition of softmax" in last_proof("x = [1, 2] | p = softmax(x) | prove sum(p) = 1")


def test_a_derivative_that_was_asked_for_is_not_taken_again():
    text = VECTORS + "A : matrix(n, n) | y = A*u | J = jacobian(y + u, u) | find J | prove y + u = J*u"
    assert "∂" not in last_proof(text)


def test_an_earlier_claim_keeps_a_name_folded():
    text = (
        "P : matrix(d, n) | a, y : vector(n) | K = [P[:, i]'*P[:, j] for i in 1..n, j in 1..n] | w = P*a"
        " | prove K = P'*P | prove norm(P'*w - y)^2 = norm(K*a - y)^2"
    )
    proof = last_proof(text)
    assert proof.count(" = ") == 3 and "the definition of w" in proof and "claim 1" in proof


def test_a_claim_is_not_cited_where_its_conditions_may_fail():
    assert "claim 1" not in last_proof(
        "x : real | prove (x^2 - 1)/(x - 1)*(x - 1) = x^2 - 1 | prove x^2 - 1 = (x - 1)*(x + 1)"
    )
    text = "x : real | f = (x + 1)^2 | prove f = (x^2 + 2*x + 1)*x/x | prove 2*f = 2*x^2 + 4*x + 2"
    assert "claim 1" not in last_proof(text)


def test_a_false_claim_is_not_cited():
    assert "claim 1" not in last_proof(SQUARE + "disprove A*B = B*A | prove tr(A*B) = tr(B*A)")


def test_no_line_needs_more_than_the_claim_to_have_a_value():
    proof = last_proof("a, b : real | assume a*b > 0 | prove log(2*a*b) = log(2) + log(a*b)")
    assert "log(a)" not in proof and "log(b)" not in proof


def test_no_assumption_is_cited_in_a_sheet_with_none():
    text = "X : matrix(d, n) | S = X*X'/n | Z = eigenvectors(S)'*X | prove Z*Z'/n = diag(eigenvalues(S))"
    assert "assumption" not in last_proof(text)


def test_a_term_that_is_zero_times_a_matrix_is_no_obstacle():
    assert "Proved" in last_proof("A : matrix(n, n) | prove A*inv(eye(n) + 0*A) = A")


@pytest.mark.parametrize("zero", ["A*zeros(n, 1)", "2*zeros(n, 1)"])
def test_a_bracket_with_a_zero_matrix_in_it_is_multiplied_out(zero):
    proof = last_proof(VECTORS + f"A : matrix(n, n) | prove A*(u + v + {zero}) = A*u + A*v")
    assert "multiply out" in proof and "too long" not in proof

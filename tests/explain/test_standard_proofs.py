"""A claim that is one case of a law is proved from the definitions, and each line of each such proof is true."""

import pytest

from derive.core.steps import Step
from derive.explain.proofs import standard_steps
from derive.explain.proofs.proof_steps import steps_of
from derive.explain.proofs.standard_proofs import PROOFS
from derive.prove.prover import find_proof
from tests.internals import Derived, checked
from tests.prove.judges import judge, places
from tests.sheets import one_line, solve

CLOSED = [
    "f(x) + g(x)",
    "f(x) + 3*g(x)",
    "k*f(x) + g(x)",
    "2*f(x) + k*g(x)",
    "k*f(x)",
    "BEST(f(x), g(x))",
    "f(M*x + b)",
]
FUNCTIONS = "f, g : vector(2) -> real, {0} | r : real -> real, {0}, increasing"
FUNCTIONS += " | x, b : vector(2) | M : matrix(2, 2) | k : positive"
FACTORS = "B : matrix(m, n) | U : matrix(m, m), orthogonal | W : matrix(n, n), orthogonal | k : real"
FORM = "M : matrix(n, n), symmetric | v : vector(n) | e = eigenvalues(M) | q = eigenvectors(M)[:, 1]"
SHEETS = [
    *[
        f"{FUNCTIONS.format(shape)} | prove {shape}({formula.replace('BEST', best)}, x)"
        for shape, best in (("convex", "max"), ("concave", "min"))
        for formula in (*CLOSED, "r(f(x))")
    ],
    *[
        f"{FACTORS} | prove norm({m}{order}) = norm(B{order})"
        for m in ("U*B*W'", "U'*B", "B*W")
        for order in ("", ", 2")
    ],
    *[f"{FORM} | prove v'*M*v/norm(v)^2 {bound}" for bound in ("<= e[1]", ">= e[n]")],
    *[f"{FORM} | prove v'*M*v {bound}*norm(v)^2" for bound in ("<= e[1]", ">= e[n]")],
    f"{FORM} | prove q'*M*q/(q'*q) = e[1]",
    "B : matrix(m, n) | U, s, V = svd(B) | prove norm(B, 2) = s[1]",
    "B : matrix(m, n) | U, s, V = svd(B) | prove norm(B)^2 = sum(s.^2)",
    "B : matrix(m, n) | prove eigenvalues(B'*B)[1] = norm(B, 2)^2",
    "B : matrix(m, n) | prove singular_values(B)[1] = sqrt(eigenvalues(B'*B)[1])",
    f"{FACTORS} | prove norm(U, 2) = 1",
    f"{FACTORS} | prove norm(k*B, 2) = abs(k)*norm(B, 2)",
    f"{FACTORS} | prove norm(B', 2) = norm(B, 2)",
    "M : matrix(n, n) | N : matrix(p, p) | prove det(kron(M, N)) = det(M)^p*det(N)^n",
    "M : matrix(m, n) | N : matrix(p, q) | prove norm(kron(M, N)) = norm(M)*norm(N)",
]
POINTS = 3


def test_each_line_of_each_standard_proof_is_true(monkeypatch):
    used, fitted = [], standard_steps._fitted

    def noting(bench, text, *reading):
        steps = fitted(bench, text, *reading)
        used.append(text)
        return steps

    monkeypatch.setattr(standard_steps, "_fitted", noting)
    for text in SHEETS:
        sheet = checked(text)
        derived, claim = Derived(sheet), sheet.claims[0]
        proof = find_proof(derived, claim)
        left = {
            Step((), before, (link,), supposes=step.supposes): POINTS
            for step in steps_of(proof)
            for before, link in zip(step.lines, step.links)
        }
        for at in places(derived, claim, 1, proof):
            left = {line: rest for line, count in left.items() if (rest := count - bool(judge(line, at)))}
            if not left:
                break
        assert not left, text
    assert sorted(used) == sorted(PROOFS)


@pytest.mark.parametrize(
    "text",
    [
        "x, a : real | assume a^2 <= 1 | prove argmin((x - a)^2 + (x != 0), x) = 0",
        "x, a : real | assume x > a | prove argmin(abs(x - a)*(x >= a) + (x != a)*(x > a) - (x < a), x) = a",
        "x, a : real | prove argmin((x - a)^2 + (x != 0), x) = argmin(x^2 - a*x + (x != 0), x)",
        "x, a : real | prove argmin((x - a)^2 + (x != 0), x) = argmax((x - a)^2 + (x != 0), x)",
    ],
)
def test_a_tie_or_another_objective_does_not_prove_an_argmin(text):
    assert solve(text).verdicts[0].verdict != "proved"


def test_an_orthogonal_design_separates_a_penalised_risk():
    text = (
        "X : matrix(n, p) | y : vector(n) | w : vector(p) | assume X'*X = eye(p) | count = sum(w[i] != 0 for i in 1..p)"
    )
    text += " | prove argmin(norm(y - X*w)^2 + count, w) = argmin(norm(w - X'*y)^2 + count, w)"
    assert solve(text).verdicts[0].verdict == "proved"


@pytest.mark.parametrize("matrix", ["[[cos(t), sin(t)], [sin(t), -cos(t)]]", "[[3*t, 0], [0, -t]]"])
def test_a_symbolic_decomposition_works_its_left_vectors(matrix):
    page = one_line(solve(f"t : positive | A = {matrix} | U, s, V = svd(A) | find U, s, V"))
    assert "u₁ = (1/s₁)A" in page and "vectors(" not in page and "values(" not in page


def test_a_lone_entry_has_no_subscript():
    page = one_line(solve("f, g : vector(d) -> real, convex | x : vector(d) | disprove convex(f(x) - g(x), x)"))
    assert "d = 1" in page and "t₁" not in page

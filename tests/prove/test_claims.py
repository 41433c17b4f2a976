"""True claims are proved, in steps that are true; false ones are not proved."""

import os
from itertools import islice
from pathlib import Path
from random import Random

import numpy as np
import pytest

import derive
from derive.explain.proofs.proof_steps import steps_of
from derive.explain.proofs.verdict_steps import worded
from tests.internals import Derived, build, checked, unparse
from tests.prove.expressions import DECLARATIONS, expression
from tests.prove.judges import judge, places, proofs_of
from tests.prove.points import scenes
from tests.refute.corpus import lines_of

HERE = Path(__file__).parent
RANDOM_CLAIMS = int(os.environ.get("DERIVE_FUZZ_CLAIMS", 12))
QUADRATIC = "b, x : vector(n) | prove argmin(x'*A*x/2 - b'*x, x) = inv(A)*b"


def proofs(text):
    sheet = checked(text)
    return proofs_of(sheet, sheet.claims[0])


def prove(text):
    return proofs(text)[0]


@pytest.mark.parametrize("text", lines_of(HERE / "false_claims.txt"))
def test_a_false_claim_is_not_proved(text):
    assert not all(proofs(text))


def random_claim(random):
    a, b = (expression(random, "s", random.choice((1, 2, 2))) for _ in range(2))
    forms = [f"{a} >= {b}", f"abs({a}) + p > {b}", f"({a})^2 + ({b})^2 >= {a}*{b}", f"exp({a}) >= {b}", f"{a} = {b}"]
    return random.choice([*forms, f"psd({expression(random, 'M', 2)})", f"convex({a} + {b}, {random.choice('apxc')})"])


def check_random_claim(text):
    """Whether it was proved. If so, it must hold at random points."""
    sheet = checked(f"{DECLARATIONS}\nprove {text}")
    (proof,), claim = proofs_of(sheet, sheet.claims[0]), sheet.claims[0]
    if proof is None:
        return False
    for at in islice(places(Derived(sheet), claim, 1, proof), 4):
        for step in steps_of(proof):
            judge(step, at)
    for scene in scenes(sheet, 12):
        if claim.kind == "chain":
            assert scene.holds(build.compare(claim.relations[0], *claim.parts)) is not False, (text, scene.arrays)
        elif claim.kind == "psd":
            m = scene.value(claim.parts[0])
            assert m is None or (np.allclose(m, m.T) and np.linalg.eigvalsh(m).min() > -1e-7), (text, scene.arrays)
        else:
            f, x = claim.parts
            others = (build.add(build.mul(build.number(k), build.entrywise("abs", x)), x) for k in (0, 1, 2))
            low, middle, high = (scene.value(build.at(f, {x: other})) for other in others)
            assert low is None or middle <= (low + high) / 2 + 1e-9 * (1 + abs(middle)), (text, scene.arrays)
    return True


def test_random_claims_that_are_proved_hold():
    random, proved = Random(int(os.environ.get("DERIVE_FUZZ_SEED", 1))), 0
    for _ in range(RANDOM_CLAIMS):
        try:
            proved += check_random_claim(random_claim(random))
        except derive.SheetError:
            continue
    assert proved > 1


def chain_of(proof):
    last = steps_of(proof)[-1]
    return [unparse(node) for node in (last.start, *[link.node for link in last.links])]


def test_the_slope_of_the_logistic_function_takes_a_few_lines():
    proof = prove("u : real | phi(t) = 1/(1 + exp(-t)) | prove diff(phi(u), u) = phi(u)*(1 - phi(u))")
    first, second = steps_of(proof)
    assert (unparse(first.start), unparse(second.start)) == ("diff(phi(u), u)", "phi(u)*(1 - phi(u))")
    assert first.links[-1].node is second.links[-1].node
    assert len(first.links + second.links) <= 5 and all(link.rule for link in first.links + second.links)


def test_only_the_definitions_that_matter_are_opened():
    proof = prove(
        "X : matrix(m, n) | w : vector(n) | r = sigmoid(X*w) | f = r'*r | prove f = sum(r[i]^2 for i in 1..m)"
    )
    assert not any("sigmoid" in line for line in chain_of(proof))


def test_a_theorem_is_named():
    proof = prove("A : matrix(m, n) | B : matrix(n, m) | prove det(eye(m) + A*B) = det(eye(n) + B*A)")
    assert "Sylvester" in str(steps_of(proof))


@pytest.mark.parametrize(
    ("text", "wanted"),
    [
        ("x : real | prove (x^2 - 1)/(x - 1) = x + 1", ["x - 1 != 0"]),
        ("x : positive | prove exp(log(x))/x = 1", []),
        ("x : real | prove diff(log(x), x) = 1/x", ["x > 0"]),
        ("A, B : matrix(n, n) | M = A + B | prove M*inv(M) = eye(n)", ["M is invertible"]),
        ("X : matrix(m, n) | t : positive | M = X'*X + t*eye(n) | prove M*inv(M) = eye(n)", []),
        ("x : vector(n) | prove sum(x[i]/x[i] for i in 1..n) = n", ["x[i] != 0 for each i in 1..n"]),
        ("x : real | assume x > 2 | prove log(x) > 0", ["x > 2"]),
        ("x : real | g = diff(log(x), x) | prove g = 1/x", ["x > 0"]),
        ("x, y : real | prove at(diff(log(x), x), x = y) = 1/y", ["y > 0"]),
        (
            "x : vector(n) | t : real | prove sum(at(diff(log(t), t), t = x[i]) for i in 1..n) "
            "= sum(1/x[i] for i in 1..n)",
            ["x[i] > 0 for each i in 1..n"],
        ),
        (
            "x : real | s = iterate(x = diff(log(x), x) for t in 1..2) | prove s = x",
            ["s is defined", "x != 0"],
        ),
        ("x : vector(n) | prove x ./ x = 1", ["x != 0 in every entry"]),
        ("A : matrix(m, n) | prove eigenvalues(A'*A) >= 0", []),
        (f"A : matrix(n, n), symmetric, invertible | {QUADRATIC}", ["A is positive semidefinite"]),
        (f"A : matrix(n, n), positive definite | {QUADRATIC}", []),
        ("X : matrix(m, n) | y : vector(m) | w : vector(n) | prove argmin(norm(X*w - y)^2, w) = pinv(X)*y", []),
        (
            "A : matrix(m, n) | b : vector(m) | x : vector(n) | prove solve(A*x = b, x) = pinv(A)*b",
            ["rank(A) = n", "A*(pinv(A)*b) = b"],
        ),
        ("a : real | x : positive | prove argmin((x - a)^2, x) = a", ["a > 0"]),
        ("a, x : positive | prove argmin(x - a*log(x), x) = a", []),
        ("a, x : real | prove argmin(x^2 + log(a), x) = 0", ["a > 0"]),
        (
            "k : positive | p : real | prove argmax(k*log(p) + log(1 - p), p) = k/(k + 1)",
            ["k*log(p) + log(1 - p) has a maximiser in p"],
        ),
        ("x, y : real | prove x^y - x^y = 0", ["x^y is defined"]),
        ("x : real | n : positive integer | prove x^n*x = x^(n + 1)", []),
        ("x : vector(n) | prove max(x[i] for i in 2..n) >= max(x[i] for i in 2..n)", ["2 <= n"]),
    ],
)
def test_conditions_are_listed(text, wanted):
    phrases = map(worded, prove(text).conditions)
    assert ["".join(p if isinstance(p, str) else unparse(p) for p in phrase) for phrase in phrases] == wanted


@pytest.mark.parametrize(
    ("text", "wanted"),
    [
        ("A = [[1, 2], [3, 4]] | prove (A')' = A", ()),
        ("A = [[2, 1], [1, 2]] | c = 3 | prove psd(A)", ("A",)),
        ("c = 2 | x : real | prove c*x = x + x", ("c",)),
        ("A = [[1, 2], [2, 4]] | x : vector(2) | prove x'*A*x >= 0", ("A",)),
    ],
)
def test_givens_are_listed_only_if_the_proof_needs_them(text, wanted):
    assert prove(text).givens == wanted


def test_a_huge_fixed_size_is_never_written_out():
    assert prove("A : matrix(2000, 2000) | prove tr(A'*A) = norm(A)^2") is not None
    assert prove("A : matrix(2000, 2000) | prove A*A = A") is None

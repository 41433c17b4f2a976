"""False claims are refuted, by counterexamples that are small, read back and really fail."""

import pytest

from derive.core.unparse import unparse
from derive.prove.verdicts import decide
from derive.refute.goals import goals
from derive.refute.stages import Refuter
from derive.refute.stand_ins import testable as made_testable
from tests.refute.corpus import Case, cases
from tests.refute.truth import fails_with


def verdict_on(text):
    return decide(*Case(text.replace(" | ", "\n"), None).read())


def typed(verdict):
    return {name: unparse(value) for name, value in verdict.counterexample.items()}


@pytest.mark.parametrize("case", cases("false_claims"), ids=str)
def test_a_false_claim_is_refuted_by_values_that_make_it_fail(case):
    verdict = decide(*case.read())
    assert verdict.verdict == "refuted"
    assert verdict.link == (case.link or 1 if verdict.claim.kind == "chain" else None)
    assert fails_with(case.text, verdict)


@pytest.mark.parametrize("case", cases("true_claims")[::5], ids=str)
def test_the_search_finds_nothing_against_a_true_claim(case):
    derived, claim = case.read()
    fit = made_testable(derived)
    for goal in goals(fit, claim, 1):
        refuter = Refuter(fit, goal)
        assert (refuter.glance() or refuter.thorough(60_000)) is None


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("x : real | prove (x - 1/7)^2 > 0", {"x": "1/7"}),
        ("x : real | prove sigmoid(x) < 1 - 1e-30", {"x": "70"}),
        ("x : positive | prove log(x) < x/exp(1)", {"x": "exp(1)"}),
        ("x : vector(n) | prove sum(x)^2 <= 6*norm(x)^2", {"n": "7", "x": "[1, 1, 1, 1, 1, 1, 1]"}),
        ("x : vector(n) | prove sum(x)^2 <= 20*norm(x)^2", {"n": "21", "x": "ones(21)"}),
        ("A : matrix(m, n) | prove rank(A) = min(m, n)", {"m": "1", "n": "1", "A": "0"}),
        ("prove 1 = 2", {}),
    ],
)
def test_a_counterexample_is_shrunk_to_the_plainest(text, expected):
    assert typed(verdict_on(text)) == expected


def test_the_same_claim_gets_the_same_counterexample():
    text = "A, B : matrix(n, n), positive definite | prove psd(A*B + B*A)"
    assert typed(verdict_on(text)) == typed(verdict_on(text))


@pytest.mark.parametrize(
    "text",
    [
        "x : real | prove diff(log(x), x) = 1/abs(x)",
        "x : real | g = diff(log(x), x) | prove g > 0",
        "x : real | prove diff(abs(x), x)^2 = 1",
        "x : real | prove x/x = 1",
        "r : vector(n) | s : positive | prove minimizes(norm(r)^2/n, n*log(s) + norm(r)^2/s, s)",
        "x, a : real | prove convex(x^2/a^2, x)",
        "x : integer | prove convex(x^2 + sin(pi*x)^2, x)",
        "x : real | assume x > 0 | prove convex(-log(x), x)",
        "a, b : real | p : positive | p = a - b | prove p > 0",
    ],
)
def test_a_point_of_which_the_claim_does_not_speak_refutes_nothing(text):
    assert verdict_on(text).verdict != "refuted"

"""False claims are refuted, by counterexamples that are small, read back and really fail."""

import pytest

from tests.prove.judges import counterexample, judge_refutation
from tests.refute.corpus import cases
from tests.refute.truth import fails_with
from tests.sheets import solve


def claim_record(text):
    return solve(text).record()["claims"][0]


@pytest.mark.parametrize("case", cases("false_claims"), ids=str)
def test_a_false_claim_is_refuted_in_true_steps_by_values_that_make_it_fail(case):
    (verdict,) = solve(case.text).verdicts
    assert verdict.verdict == "refuted"
    assert verdict.link == (case.link or 1 if verdict.claim.kind == "chain" else None)
    assert fails_with(case.text, verdict)
    assert judge_refutation(verdict) or "prove 1 = 2" in case.text


@pytest.mark.parametrize("case", cases("true_claims")[::5], ids=str)
def test_the_search_finds_nothing_against_a_true_claim(case):
    assert counterexample(*case.read(), 60_000) is None


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("x : real | prove (x - 1/7)^2 > 0", {"x": "1/7"}),
        ("x : real | prove sigmoid(x) < 1 - 1e-30", {"x": "70"}),
        ("x : positive | prove log(x) < x/exp(1)", {"x": "exp(1)"}),
        ("x : vector(n) | prove sum(x)^2 <= 6*norm(x)^2", {"n": "7", "x": "[1, 1, 1, 1, 1, 1, 1]"}),
        ("x : vector(n) | prove sum(x)^2 <= 20*norm(x)^2", {"n": "21", "x": "ones(21)"}),
        ("A : matrix(m, n) | prove rank(A) = min(m, n)", {"m": "2", "n": "2", "A": "[[1, 1], [1, 1]]"}),
        ("prove 1 = 2", {}),
    ],
)
def test_a_counterexample_is_shrunk_to_the_plainest(text, expected):
    assert claim_record(text)["counterexample"] == expected


def test_the_same_claim_gets_the_same_counterexample():
    text = "A, B : matrix(n, n), positive definite | prove psd(A*B + B*A)"
    assert claim_record(text)["counterexample"] == claim_record(text)["counterexample"]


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
    assert claim_record(text)["verdict"] != "refuted"

import pytest

import derive
from derive.prove import verdicts
from tests.internals import unparse, verdict_steps
from tests.sheets import solve


def verdict_on(text):
    return solve(text).verdicts[0]


def repair_of(text):
    found = verdict_on(text).proved_repair
    return found and found[0].claim


def words(verdict):
    parts = [part for step in verdict_steps(verdict) for part in step.caption]
    return "".join(part if isinstance(part, str) else unparse(part) for part in parts)


@pytest.mark.parametrize(
    "text",
    [
        "x : real | prove log(-1 - x^2) = log(-1 - x^2)",
        "x : real | prove 1/(x - x) = 1/(x - x)",
        "x : real | assume x > 1, x < 0 | prove x = x",
        "x, y : real | assume y^2 < 0 | prove x = x",
        "u : vector(2) | prove inv(u*u') = inv(u*u')",
        "A : matrix(3, 2), full row rank | prove A = A",
        "x : vector(n) | prove x[n + 1] = x[n + 1]",
    ],
)
def test_a_claim_that_is_defined_nowhere_is_not_proved(text):
    verdict = verdict_on(text)
    assert verdict.verdict == "undecided" and "No point was found" in words(verdict)


@pytest.mark.parametrize(
    "text",
    [
        "x : real | assume x > 1e6 | prove x > 0",
        "x : real | prove log(x - 500) = log(x - 500)",
        "x : vector(n) | prove x[7] = x[7]",
        "x : real | assume x^2 = 2 | prove x^4 = 4",
        "p : vector(n), positive | assume sum(p) = 1, n > 2 | prove sum(2*p) = 2",
        "A : matrix(m, n), full column rank | assume m > n + 1 | prove A = A",
    ],
)
def test_a_point_that_meets_awkward_conditions_is_found(text):
    assert verdict_on(text).verdict == "proved"


def test_the_links_before_the_failing_one_are_accounted_for(monkeypatch):
    text = "x : real | prove (x + 1)^2 = x^2 + 2*x + 1 = x^2 + 1 = 0"
    verdict = verdict_on(text)
    assert verdict.link == 2 and "Link 1 is proved" in words(verdict)
    monkeypatch.setattr(verdicts, "find_proof", lambda *_: None)
    verdict = verdict_on(text)
    assert verdict.link == 2 and "Link 1 is undecided" in words(verdict)


def test_trials_alone_prove_nothing(monkeypatch):
    monkeypatch.setattr(verdicts, "find_proof", lambda *_: None)
    verdict = verdict_on("x : real | prove x + 0 = x")
    assert verdict.verdict == "undecided" and "evidence, not a proof" in words(verdict)


def test_conditions_and_givens_are_reported():
    assert "x - 1 != 0" in words(verdict_on("x : real | prove (x^2 - 1)/(x - 1) = x + 1"))
    assert verdict_on("a = 2 | b = 3 | x : real | prove a*x = x + x").givens == ("a",)
    assert verdict_on("a = 2 | b = 3 | x : real | prove b*x = x + x").givens == ("b",)


@pytest.mark.parametrize(
    ("text", "mended"),
    [
        ("x, y : real | prove (x - y)^2 = x^2 + 2*x*y + y^2", "x^2 - 2*x*y + y^2"),
        ("A : matrix(m, n) | x : vector(n) | prove grad(norm(A*x)^2, x) = A'*A*x", "2*A'*A*x"),
        ("x : real | prove diff(x^5, x) = x^4", "5*x^4"),
        ("A : matrix(n, n), invertible | prove grad(log(det(A)), A) = inv(A)", "inv(A)'"),
        ("A, B : matrix(n, n), invertible | prove inv(A*B) = inv(A)*inv(B)", "inv(B)*inv(A)"),
        ("x : real | prove diff(x^2 + 1, x) = 2*x + 1", "2*x"),
    ],
)
def test_one_edit_that_makes_the_link_provable_is_offered(text, mended):
    assert unparse(repair_of(text).parts[1]) == mended


def test_other_repairs():
    assert repair_of("x : real | prove x^2 > 0").relations == (">=",)
    assert unparse(repair_of("x, c : real | prove minimizes(c, x^2 - c*x, x)").parts[0]) == "c/2"
    assert repair_of("x : real | prove exp(x) = x") is None
    assert repair_of("x : real | prove x + x = 2*x") is None


def test_the_repair_is_not_sought_until_it_is_asked_for(monkeypatch):
    monkeypatch.setattr(verdicts, "repair", lambda *_: pytest.fail("sought"))
    assert verdict_on("x : real | prove x + x = x").counterexample


@pytest.mark.parametrize(("labels", "expected"), [("[0, 1, 1, 1]", "proved"), ("[0, 1, 1, 0]", "refuted")])
def test_separability_comes_with_its_certificate(labels, expected):
    verdict = verdict_on(f"A = [[0, 0], [0, 1], [1, 0], [1, 1]] | prove separable(A, {labels})")
    assert (verdict.verdict, verdict.givens) == (expected, ("A",)) and any(
        step.links for step in verdict_steps(verdict)
    )


def test_three_classes_are_bad_input():
    with pytest.raises(derive.SheetError, match="two classes"):
        verdict_on("prove separable([1, 2, 3], [1, 2, 3])")


def test_symbols_that_are_declared_too_large_are_not_drawn():
    assert "too large" in words(verdict_on("A : matrix(2000, 2000) | prove A*A = A"))


@pytest.mark.parametrize(
    ("claim", "expected"),
    [
        ("psd([[exp(-1e30), 1], [1, x^2]])", "refuted"),
        ("x*exp(-1e30) >= 0", "refuted"),
        ("psd([[exp(1e30), x], [x, -exp(1e30)]])", "undecided"),
    ],
)
def test_numbers_too_extreme_for_a_fraction_still_get_a_verdict(claim, expected):
    assert verdict_on(f"x : real | prove {claim}").verdict in (expected, "refuted")


@pytest.mark.parametrize("claim", ["diff(log(x), x) = 2/x", "diff(log(x), x) = 1/x = x"])
def test_what_is_proved_beside_a_refutation_lists_its_conditions(claim):
    report = str(derive.parse(f"x : real\nprove {claim}").verify())
    assert "Conditions of what is proved: x > 0." in report


def test_a_counterexample_is_sought_where_one_matrix_is_only_just_above_another():
    claim = "A, B : matrix(n, n), positive definite | assume psd(A - B) | prove psd(A*A - B*B)"
    assert solve(claim).record()["claims"][0]["verdict"] == "refuted"

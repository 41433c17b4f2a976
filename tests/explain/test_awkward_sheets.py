"""A sheet that has a value has a page, and a derived formula that the evaluator contradicts is not on it."""

import pytest

from derive.core import build
from derive.explain.worked import simplifying
from derive.prove import recurrences
from derive.solve.by_hand import derivations
from derive.solve.by_hand.write_up import Derivation
from tests.explain.audit import Audit
from tests.sheets import one_line, raises, solve

STEPS = "x, a : real | T : positive integer"
# A sheet, and words of its page.
PAGES = [
    ("v = [4, 5, 6] | find v[2..2]", "= 5"),
    ("A : matrix(m, n) | find A < A", "Answer"),
    (f"{STEPS} | r = iterate(x = a*x + 1 for t in 1..T) | z = solve(r = 0, x) | find z", "Answer ────── z = "),
    (f"{STEPS} | find iterate(x = 2*x for t in 0..T)", "x⁽ᵀ⁺¹⁾ = 2ᵀ⁺¹"),
    ("A = [1 2; 3 4] | N = nullspace(A) | k = cols(N) + 1 | prove k = 4", "k = 1"),
]


@pytest.mark.parametrize(("sheet", "words"), PAGES)
def test_the_page_is_written(sheet, words):
    assert words in one_line(solve(sheet))


@pytest.mark.parametrize("asked", ["y - X*pinv(X)*y", "y - X*sin(X)'*y", "y - 2*X*sin(X)'*y"])
def test_a_product_of_three_follows_from_its_rounded_factors(asked):
    solution = solve(f"X = [1 3; 2 17; 5 131] | y = [4, 6, 11] | find {asked}")
    assert not Audit(solution).faults


def test_a_wrong_closed_form_of_an_iteration_is_refused(monkeypatch):
    right = recurrences.recurrence

    def wrong(derived, node):
        return (found := right(derived, node)) and found._replace(closed=build.neg(found.closed))

    monkeypatch.setattr(recurrences, "recurrence", wrong)
    with raises("Unsettled", "fails at a trial point"):
        solve(f"{STEPS} | find iterate(x = x/2 + a for t in 1..T)")


def test_a_wrong_rank_is_refused(monkeypatch):
    monkeypatch.setattr(derivations, "rank_or_null_space", lambda *_: Derivation((build.TWO,), (), ()))
    with raises("Unsettled", "fails at a trial point"):
        solve("u : vector(n) | assume u != 0 | find rank(u*u')")


def test_a_wrong_simplification_is_dropped(monkeypatch):
    monkeypatch.setattr(simplifying, "_refolded", lambda _, form, __: build.neg(form))
    monkeypatch.setattr(simplifying, "_chain", lambda *_: pytest.fail("a chain to a wrong form was sought"))
    assert "(a + b)² − (a − b)²" in one_line(solve("a, b : real | find (a + b)^2 - (a - b)^2"))

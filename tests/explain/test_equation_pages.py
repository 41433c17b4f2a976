"""An equation is worked out before it is solved."""

import pytest

import derive
from tests.explain.audit import Audit
from tests.sheets import fractions, one_line, solve

PAGES = [
    ("a : real | u = [2, a] | v = [3, 1] | find solve(u'*v = 1, a)", "= a + 6 So uᵀv = 1 becomes a + 6 = 1 a = -5"),
    ("a : real | u = [2, a] | v = [3, 0] | find solutions(u'*v = 1, a)", "6 = 1, which is false, whatever a is"),
    ("a : real | u = [0, a] | v = [3, 0] | find solutions(u'*v = 0, a)", "uᵀv = 0 for every real a"),
    ("a : real | x = [1, a] | m = mean(x) | find solve(m = 4, a)", "(1 + a)/2"),
    ("a, h : real | x = [1, 5, a] | b = argmin(sum((x - h).^2), h) | find solve(b = 4, a)", "(1 + 5 + a)/3"),
    ("p : vector(2) | A = [p[1], 1; 2, p[2]] | find solve(A*[1, 1] = [4, 4], p)", "so p₁ = 3 p₂ = 2"),
    ("k : real | A = [1, 2, k; 3, 6, 9] | find solve(rank(A) = 1, k)", "every 2×2 minor of A is 0"),
    ("k : real | A = [k, 0; 0, k^2 - k] | find solutions(rank(A) = 1, k)", "At k = 0 the rank is 0"),
    ("k : real | A = [k, 1; 6, 2] | find solve(not invertible(A), k)", "2k − 6 = 0"),
    ("c, t : real | A = [1, c; 1, 1] | find solve(det(A - t*eye(2)) = t^2 - 2*t, c)", "same coefficients"),
    ("u : vector(2) | A = [1, 2; 3, 5] | b = [1, 1] | x = solve(A*u = b, u) | find x", "Solve Ax = b"),
    ("x : real | f = x^2 - 4*x | prove solve(diff(f, x) = 0, x) = 2", "df/dx = 0 exactly when x = 2"),
]


@pytest.mark.parametrize(("sheet", "line"), PAGES)
def test_page(sheet, line):
    solution = solve(sheet)
    page = one_line(solution)
    assert line in page
    assert "such that" not in page.partition("Solution")[2]
    assert not Audit(solution).faults


def test_what_follows_from_matched_coefficients_is_a_number():
    givens = "c, t : real | A = [1, c; 1, 1] | d = solve(det(A - t*eye(2)) = t^2 - 2*t - 3, c)"
    assert fractions("eigenvalues(at(A, c = d))", givens) == [3, -1]


def test_a_rank_leaves_out_the_roots_at_which_it_is_lower():
    givens = "k : real | A = [k, 1, 1; 1, k, 1; 1, 1, k]"
    assert fractions("solutions(rank(A) = 2, k)", givens) == [-2]
    assert fractions("solutions(rank(A) = 1, k)", givens) == [1]
    with pytest.raises(derive.SheetError, match="never above 3"):
        fractions("solutions(rank(A) = 3, k)", givens)

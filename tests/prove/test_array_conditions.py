"""A comparison of arrays has one meaning, or is refused."""

import pytest

import derive
from tests.internals import verdict_steps
from tests.sheets import solve


@pytest.mark.parametrize(
    ("text", "wanted"),
    [
        ("x : vector(n) | assume x != 0 | prove x[1]^2 > 0", "refuted"),
        ("x : vector(n) | assume x != 0 | prove x'*x > 0", "proved"),
        ("x : vector(n) | assume not (x = 0) | prove x'*x > 0", "proved"),
        ("x : vector(n) | assume not (x != 0) | prove x'*x = 0", "proved"),
        ("x : vector(n) | assume abs(x) > 0 | prove x[1]^2 > 0", "proved"),
        ("x, y : vector(2) | t : real | assume t > 0 and x != y | prove x[1] != y[1]", "refuted"),
        ("A : matrix(n, n) | assume A != 0 | prove A[1, 1] != 0", "refuted"),
        ("A : matrix(n, n), positive definite | x : vector(n) | assume x != 0 | prove x'*A*x > 0", "proved"),
        ("x : vector(n) | assume x != 0 | prove 2*x != x", "proved"),
        ("prove [1, 0] != [0, 0]", "proved"),
        ("t : real | prove [t, 1] != [t, 0]", "proved"),
        ("x : vector(n) | prove x[2..n] + 1 != x[2..n]", "refuted"),
        ("A : matrix(n, n) | assume min(A) > 0 | prove tr(A) > 0", "proved"),
        ("A : matrix(n, n) | assume max(A) > 0 | prove tr(A) > 0", "refuted"),
        ("A : matrix(n, n), symmetric | assume eigenvalues(A) > 0 | prove tr(A) > 0", "proved"),
        ("A : matrix(n, n) | prove min(A .* A) >= 0", "proved"),
        ("A : matrix(n, n) | prove abs(A) >= A", "proved"),
        ("A : matrix(n, n), positive definite | prove A >= 0", "refuted"),
        ("A : matrix(m, n) | assume A > 0 | prove sum(A) > 0", "proved"),
    ],
)
def test_the_verdict_follows_the_mathematical_meaning(text, wanted):
    (verdict,) = solve(text).verdicts
    assert verdict.verdict == wanted and verdict_steps(verdict)


@pytest.mark.parametrize("mask", ["(x > 0) and (x < 2)", "x < 0 or x > 2", "not (x != 1)", "0 < x < 2"])
def test_logic_on_arrays_is_no_value(mask):
    with pytest.raises(derive.SheetError, match="two things"):
        derive.parse(f"x = [1, 3]\nfind mean({mask})")

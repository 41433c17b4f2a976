"""Numbers and symbols are on the page as a person writes them."""

import random

import pytest

from tests.explain.audit import Audit
from tests.sheets import one_line, printed, raises, solve

WIDE = "X = [[1, 2, 3], [2, 4, 6]]"
BASIS = "a = [1, 1] | b = [2, 1] | c = [0, 3] | proj(v, s) = dot(v, s)/dot(s, s)*s"


@pytest.mark.parametrize(
    ("sheet", "said"),
    [
        (f"{WIDE} | find cols(nullspace(X))", "dim ker(X) = 3 − rank(X) (rank–nullity"),
        (f"{WIDE} | find rank(X), rank(X')", "rank(Xᵀ) = rank(X) = 1"),
        (f"{WIDE} | E = nullspace(X) | m = cols(E) + 1 | find m", "dim E + 1"),
        (f"{WIDE} | find X[:, 2]", "M[:,j] is column j"),
        ("v = [1, 2] | find v/norm(v)", "Answer ────── (1/‖v‖)v = (1/√5)⎡1⎤ ⎣2⎦"),
        ("v = [1/2, -1/2] | u = v/norm(v) | find u", "= √2⎡ 1/2⎤ = (1/√2)⎡ 1⎤"),
        ("v = [1, 2] | u = v/norm(v) | c = u'*[3, 0] | find c", "(1/√5)·3 + (2/√5)·0 = (1/√5)·3 = 3/√5"),
        ("v = [1, 2] | s = v'*v | r = norm(v) | find s, r", "√(vᵀv) = √5"),
        ("u = [1, 2, 2] | v = [0, 3, 4] | find u'*v/(norm(u)*norm(v))", "‖v‖ = √(0² + 3² + 4²) = √25 = 5"),
        (f"{WIDE} | find rows(X)", "Find the number of rows of X."),
        ("A = [2, 1; 1, 2] | P = eigenvectors(A) | find P", "Answer ────── P = (1/√2)"),
        (f"{BASIS} | find proj(b, a), proj(c, a)", "= 3/2"),
        ("w : vector(d) | j : integer | find diff(w'*w, w[j])", "j ∈ {1, …, d}"),
        ("w : vector(K) | y : vector(N), integer | find sum(w[y[n]] for n in 1..N)", "y ∈ {1, …, K}^N"),
        ("a, b, c : real | assume a > b and b > c and c > 1 | prove a > 1", "a > b, b > c and c > 1."),
        ("x = 0.000001 | y = 2*x | find y", "y = 2e-6"),
    ],
)
def test_the_page_says(sheet, said):
    assert said in one_line(solve(sheet))


@pytest.mark.parametrize("seed", range(8))
def test_orthonormal_bases_and_nullities_are_worked_truly(seed):
    draw = random.Random(seed)
    a, b = ([draw.randint(1, 4), *[draw.randint(-3, 3) for _ in range(2)]] for _ in range(2))
    b[2] += 1 if a[0] * b[2] == a[2] * b[0] else 0
    sheet = f"a = {a}/2 | b = {b} | p = a/norm(a) | w = b - dot(b, a)/dot(a, a)*a | q = w/norm(w) | Q = hcat(p, q)"
    solution = solve(f"{sheet} | M = hcat(a, b)' | find p, q, Q'*b, nullspace(M), cols(nullspace(M')), norm(a)")
    assert Audit(solution).faults == []


def test_a_divisor_that_is_met_twice_is_worked_once():
    assert one_line(solve(f"{BASIS} | find proj(b, a), proj(c, a)")).count("aᵀa = ") == 1


def test_what_the_prose_says_of_a_symbol_is_not_said_again():
    sheet = "S : matrix(n, n), symmetric | x : vector(n) | find grad(x'*S*x, x)"
    assert "where S is symmetric" in one_line(solve(sheet))
    assert "where S" not in one_line(solve(f"text: $S$ is symmetric. | {sheet}"))


def test_a_power_of_ten_has_no_factor_of_one():
    page = solve("x = 1e-6 | find 1/x").latex()
    assert "10^{-6}" in page and "10^{6}" in page and r"\times" not in page


@pytest.mark.parametrize(
    ("line", "options", "digits"),
    [("digits: 1", {}, "314.2"), ("figures: 2", {}, "3.1e+2"), ("figures: 2", {"digits": 2}, "314.16")],
)
def test_a_sheet_sets_its_precision_unless_the_caller_does(line, options, digits):
    sheet = f"{line}\nx = 100*pi\nfind x"
    assert solve(sheet, **options).answers[0].decimal() == [digits]
    assert digits.replace("+", "") in printed(sheet, "key", **options)


@pytest.mark.parametrize("lines", ["figures: 0", "digits: 2.5", "digits: -1", "digits: 2 | figures: 2"])
def test_a_bad_precision_is_refused(lines):
    with raises("SheetError", "whole number|already"):
        solve(f"{lines} | find pi")


def test_a_symbol_may_be_called_digits():
    assert solve("digits : real | find diff(3*digits, digits)").answers[0].decimal() == ["3.0000"]

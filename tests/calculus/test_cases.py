"""`if … then … else`, `sort` and `median`, against values worked out separately."""

from fractions import Fraction
from statistics import median

import numpy as np
import pytest
from scipy.optimize import minimize

import derive
from derive.teaching.solution import Solution
from tests.explain.audit import Audit
from tests.internals import Derived, Precision, reader
from tests.sheets import answer, exact, floats, fractions, one_line, parse, raises, solve

HUBER = "huber(e) = if abs(e) <= 1 then e.^2/2 else abs(e) - 1/2"
X, Y = np.array([[1, 0], [1, 1], [1, 2], [1, 4], [1, 5]]), np.array([0, 2, 2, 11, 5])
DATA = f"X = {X.tolist()} | y = {Y.tolist()} | {HUBER}"
LAZY = [
    ("-sum(if p > 0 then p .* log2(p) else 0)", "p = [0.5, 0, 0.5]", [1]),
    ("if p != 0 then f(p) else 7", "p = [2, 0] | f(t) = 1 ./ t", [0.5, 7]),
    ("[if i < 3 then x[i + 1] else 0 for i in 1..3]", "x = [4, 5, 6]", [5, 6, 0]),
    ("if det(A) != 0 then inv(A) else A", "A = [[1, 2], [2, 4]]", [1, 2, 2, 4]),
    ("if x > 0 then z else 3", "x = -1 | z = log(x)", [3]),
    ("if 0 < x < 2 or x = 5 then sqrt(x) else -1", "x = [-4, 1, 4]", [-1, 1, -1]),
    ("if x > 0 then x else exp(x) - 1", "x = [1000, 0]", [1000, 0]),
    ("grad(sum(if x > 0 then sqrt(x) else x), x)", "x = [4, -4]", [0.25, 1]),
    ("[if then > else then then else else, -1]", "then = 2 | else = 3", [3, -1]),
    ("iterate(n = if n > 4 then n/2 else 3*n + 1 for t in 1..3)", "n = 3", [2.5]),
]


@pytest.mark.parametrize(("formula", "givens", "wanted"), LAZY)
def test_only_the_branch_taken_needs_a_value(formula, givens, wanted):
    assert floats(formula, givens) == wanted
    with np.errstate(all="raise"):
        assert np.ravel(parse(f"{givens} | result = {formula}").lambdify("result")()).tolist() == wanted


@pytest.mark.parametrize(
    ("formula", "point", "wanted"),
    [
        ("diff(if x > 0 then x else exp(x) - 1, x)", "x = 0", [1]),
        ("diff(if x < c then x^2 else 2*x - 1, x)", "x = 1 | c = 1", [2]),
        ("diff(if x > 0 then x^3 else 0, x, 2)", "x = 0", [0]),
        ("grad(if norm(x) <= 1 then norm(x)^2/2 else norm(x) - 1/2, x)", "x = [0.6, 0.8]", [0.6, 0.8]),
        ("diff(if c*x > 0 then c*x else c*x/10, x)", "x = 3 | c = 0", [0]),
        ("hessian(sum(x[x > 0].^3), x)", "x = [2, -1]", [12, 0, 0, 0]),
        ("grad(median(x), x)", "x = [3, -1, 4, 1]", [0.5, 0, 0, 0.5]),
    ],
)
def test_a_derivative_where_the_pieces_agree(formula, point, wanted):
    assert floats(formula, point) == wanted


@pytest.mark.parametrize(
    ("formula", "point"),
    [
        ("diff(if x > 0 then x else x/10, x)", "x = 0"),
        ("diff(if x > 0 then x + 1 else x, x)", "x = 0"),
        ("diff(if x > 0 then abs(x) else 0, x)", "x = 0"),
        ("diff(if x > 0 then sqrt(x) else 0, x)", "x = 0"),
        ("diff(if x > 0 then x^2 else 0, x, 2)", "x = 0"),
        ("diff((if x > 0 then 1 else 0) - (if x > 0 then 0 else 1), x)", "x = 0"),
        ("diff(if floor(x) > 0.5 then x else 0, x)", "x = 1"),
        ("diff(if big then 1 else 0, x)", "x = 0 | big = x > 0"),
        ("grad(if x[1] > 0 then x[2] else 0, x)", "x = [0, 2]"),
        ("grad(sum(x[x > 0]), x)", "x = [2, 0]"),
        ("grad(median(x), x)", "x = [1, 2, 2]"),
    ],
)
def test_no_derivative_where_they_do_not(formula, point):
    with raises("Undefined", "no derivative"):
        floats(formula, point)


def test_a_formula_states_a_condition_only_where_the_pieces_may_disagree():
    assert "where" not in answer("diff(huber(r), r)", f"r : real | {HUBER}").record()
    assert answer("diff(if r > 1 then r else 1, r)", "r : real").record()["where"] == ["r != 1"]


@pytest.mark.parametrize(
    ("objective", "truth"),
    [
        ("sum(huber(X*w - y))", 0),
        ("sum(huber(X*w - y)) + 2*sum(if w > 0 then w else -w)", 2),
    ],
)
def test_huber_regression_is_exact(objective, truth):
    def loss(w):
        e = abs(X @ w - Y)
        return np.where(e <= 1, e * e / 2, e - 0.5).sum() + truth * abs(w).sum()

    best = minimize(loss, [1, 1], method="Nelder-Mead", options={"xatol": 1e-10, "fatol": 1e-14}).x
    found = fractions(f"argmin({objective}, w)", f"{DATA} | w : vector(2)")
    assert list(map(float, found)) == pytest.approx(best, abs=1e-6)


def test_huber_regression_on_many_points_has_a_zero_gradient():
    draw = np.random.default_rng(0)
    data = np.c_[np.ones(50), draw.integers(0, 10, 50)]
    labels = np.round(data @ [1, 2] + draw.standard_cauchy(50), 1)
    sheet = parse(f"X : matrix(n, d) | y : vector(n) | w : vector(d) | {HUBER} | b = argmin(sum(huber(X*w - y)), w)")
    best = np.array(sheet.solve(X=data, y=labels)["b"].decimal(12), float)
    assert data.T @ np.clip(data @ best - labels, -1, 1) == pytest.approx([0, 0], abs=1e-8)


def test_a_hinge_by_cases_is_the_hinge():
    givens = "X = [[1, 2], [2, 0.5], [-1, -1], [0, 1]] | y = [1, 1, -1, -1] | w : vector(2) | m = y .* (X*w)"
    by_cases = fractions("argmin(w'*w + sum(if m < 1 then 1 - m else 0), w)", givens)
    assert by_cases == fractions("argmin(w'*w + sum(max(0, 1 - m)), w)", givens)


def test_a_search_looks_where_the_other_branch_has_no_value():
    assert exact("argmin(if x > 0 then log(x)^2 + 1 else (x + 1)^2, x)") == "-1"
    with raises("Undefined", "no minimiser"):
        exact("argmin(if x > 0 then x else 1, x)")


def test_soft_thresholding_is_derived():
    formula = exact("argmin((w - z)^2/2 + a*abs(w), w)", "w, z : real | a : positive")
    assert [fractions(formula, f"z = {z} | a = 2") for z in (5, 1, -3)] == [[3], [0], [-1]]


@pytest.mark.parametrize(
    ("claim", "verdict"),
    [
        ("convex(huber(x), x)", "proved"),
        ("convex(sum(huber(A*v)), v)", "proved"),
        ("convex(if x > 0 then x + 1 else x, x)", "refuted"),
        ("huber(x) <= x^2/2", "proved"),
        ("(if x > 0 then exp(log(x)) else 0) = relu(x)", "proved"),
        ("(if x = 0 then 5 else 1/x)*x = 1", "refuted"),
        ("minimizes(if x > 1 then x - 1 else 0, (w - x)^2/2 + abs(w), w)", "refuted"),
        (r"$|x| = \begin{cases} x, & \text{if } x \ge 0, \\ -x, & x < 0. \end{cases}$", "proved"),
        (r"$|x| = \begin{cases} x & x \ge 1 \\ -x & \text{otherwise} \end{cases}$", "refuted"),
        ("min(u) <= median(u)", "proved"),
    ],
)
def test_claims(claim, verdict):
    sheet = derive.parse(f"x, w : real\nu : vector(3)\nv : vector(d)\nA : matrix(n, d)\n{HUBER}\nprove {claim}")
    solution = sheet.solve()
    assert derive.Verdicts(solution).claims == [verdict]
    assert "Conditions" not in str(solution)


def test_latex_cases_that_leave_a_gap_have_no_value_there():
    sheet = derive.parse("x : real\nf = " + r"$\begin{cases} 1 & x > 0 \\ -1 & x < 0 \end{cases}$" + "\nfind f")
    assert sheet.solve(x=-2)["f"].decimal(0) == ["-1"]
    with raises("Undefined"):
        sheet.solve(x=0)["f"].decimal(0)


@pytest.mark.parametrize("numbers", [[5], [2, 9, 4], [2, 9, 4, 4, 7, 1.5]])
def test_sort_and_median(numbers):
    truth = [Fraction(str(number)) for number in numbers]
    assert fractions("vcat(sort(v), median(v))", f"v = {numbers}") == [*sorted(truth), median(truth)]


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("find if x > 0 then 1", "expected 'else'"),
        ("find 1 if x > 0 else 0", "the condition comes first"),
        ("prove if x > 0 then x else -x = abs(x)", "reaches to the end"),
        ("find if [1, 2] > x then [1, 2, 3] else 0", "one shape"),
        ("find median([[1, 2], [3, 4]])", "only a vector"),
    ],
)
def test_errors(line, message):
    with raises("SheetError", message):
        parse(f"x = 1 | {line}")


def test_the_working_names_the_case_and_is_true():
    text = f"{DATA} | w = [0, 1] | r = X*w - y | L = sum(huber(r[i]) for i in 1..5) | find L, grad(L, w), median(r)"
    assert "(as |r₄| > 1)" in one_line(solve(text))
    assert r"\begin{cases}" in solve(text).latex()
    assert Audit(Solution(Derived(reader.parse(text.replace(" | ", "\n"))), Precision())).faults == []

"""Searches, kinks and conditions on which floating point must be right or refuse."""

import mpmath
import numpy as np
import pytest

import derive

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")
GIVENS = "x, y : real;;w : vector(2);;a = 0;;b = [0, 1];;c = 1;;s = -1;;v = [1, -1];;A = [[1, 1], [1, 1]]"


def sheet_of(formula):
    return derive.parse(f"{GIVENS};;answer = {formula}".replace(";;", "\n"))


def by_numpy(formula):
    return np.array(sheet_of(formula).solve(numpy=True)["answer"].decimal(figures=16), float)


def generated(formula):
    return np.ravel(sheet_of(formula).lambdify("answer")())


def is_refused(formula):
    try:
        return np.isnan(generated(formula)).any()
    except (ValueError, derive.SheetError):
        return True


@pytest.mark.parametrize(
    "formula",
    [
        "solutions(tan(x) = c*x, x)",
        "argmin((x^2 - c)^2, x)",
        "argmax(-(w'*w - c)^2, w)",
        "diff(abs(a), a)",
        "diff(solve(2*y + abs(y) = a, y), a)",
        "jacobian(solve(2*w + relu(-w) = b, w), b)",
        "diff(argmin((y^2 - a)^2, y), a)",
        "v < log(v)",
        "softmax(log(s))",
        "softmax(max(v[v > 2]))",
        "sum(1 for i in 1..2 if sqrt(v[i]) < 2)",
    ],
)
def test_what_has_no_single_value_is_refused(formula):
    with pytest.raises(derive.SheetError):
        by_numpy(formula)
    assert is_refused(formula)


@pytest.mark.parametrize(
    ("formula", "truth"),
    [
        ("solutions(exp(x) = c*x^200, x)[3]", -200 * mpmath.lambertw(-1 / 200, -1).real),
        ("length(solutions(sin(x) = c*x/300, x))", 191),
        ("length(solutions(diff(abs(x) + c*x^2, x) = 0, x))", 0),
        ("solutions([w'*w, sum(w)] = [5, 3*c], w)", [1, 2, 2, 1]),
        ("solve([w'*w, sum(w)] = [2, 2*c], w)", [1, 1]),
    ],
)
def test_a_small_search_is_exact_where_generated_code_refuses(formula, truth):
    np.testing.assert_allclose(by_numpy(formula), np.array(truth, float), 1e-14)
    assert is_refused(formula)


@pytest.mark.parametrize(
    ("formula", "truth"),
    [
        ("sum(log(s) for i in 1..2 if s > 0)", 0),
        ("sum(log(2*c) for i in 1..2 if c > 0)", np.log(4)),
        ("sum(inv(A)[i, i] for i in 1..2 if det(A) > 0)", 0),
        ("s > 0 and log(s) > 1", 0),
        ("sum(1 for i in 1..2 if v[i] > 0 and log(v[i]) < 1)", 1),
        ("diff(solve(2*y + abs(y) = c, y), c)", 1 / 3),
        ("diff(a*abs(a), a)", 0),
    ],
)
def test_what_has_a_value_keeps_it(formula, truth):
    np.testing.assert_allclose([by_numpy(formula), generated(formula)], truth, 1e-12)

"""The Python interface."""

from decimal import Decimal
from fractions import Fraction

import mpmath
import numpy
import pandas
import pytest
import sympy

import derive


@pytest.mark.parametrize(
    "value",
    [
        [0.1, -2],
        (Fraction(1, 10), Decimal("-2.0")),
        numpy.array([0.1, -2]),
        numpy.array([0.1, -2], dtype=numpy.float32),
        pandas.Series([0.1, -2]),
        pandas.DataFrame({"x": [0.1, -2]}),
        sympy.Matrix([sympy.Rational(1, 10), -2]),
        [sympy.Float("0.1"), numpy.int8(-2)],
    ],
)
def test_a_given_from_python_is_exact(value):
    assert derive.parse("y = 3*x", x=value).solve()["y"].exact == sympy.Matrix([sympy.Rational(3, 10), -6])


def test_a_given_may_be_irrational_or_a_keyword():
    solution = derive.parse("lambda = 1\ny = lambda^2").solve(lambda_=sympy.sqrt(2) * sympy.E)
    assert solution["y"].exact == 2 * sympy.exp(2)


def test_a_large_array_is_exact_and_is_copied():
    x = numpy.arange(1000) / 10
    sheet = derive.parse("s = sum(x)", x=x)
    x[:] = 0
    assert sheet.solve()["s"].exact == 49950


@pytest.mark.parametrize("value", [[1, float("nan")], "1", [[1, 2], [3]], 1j, numpy.zeros((2, 2, 2)), [None]])
def test_a_bad_given_is_named(value):
    with pytest.raises(derive.SheetError, match="x|row"):
        derive.parse("y = 3*x", x=value)


def test_one_formula_as_sympy_numpy_and_mpmath():
    model = derive.parse("use regression")
    X, y, w = [[1, 2, 3], [1, 1, 1]], [2, 3, 5], [1, 0]
    expected = numpy.dot(X, numpy.dot(w, X) - y).tolist()
    assert model.lambdify("gradient")(X=X, y=y, w=w).tolist() == expected
    with mpmath.workdps(40):
        assert list(model.lambdify("gradient", "mpmath")(X=X, y=y, w=w)) == expected
    formula = model.given(X=X, y=y, w=w).sympy("gradient")
    values = {symbol: sympy.Matrix({"X": X, "y": y, "w": w}[symbol.name]) for symbol in formula.free_symbols}
    assert list(formula.subs(values).doit()) == expected


def test_results_display_in_a_notebook():
    sheet = derive.parse("x : real\nz = sigmoid(1)\nfind z\nprove x^2 >= x\ncheck z = 0.73")
    solution, verdicts = sheet.solve(), sheet.verify()
    assert (verdicts.claims, verdicts.checks, bool(verdicts)) == (["refuted"], ["right"], False)
    assert all("<math" in shown._repr_html_() for shown in (sheet, solution, solution["z"], verdicts))
    assert "0.7311" in str(solution["z"])


def test_a_report_does_not_replace_its_sheet(tmp_path):
    path = tmp_path / "q.txt"
    path.write_text("find 1")
    with pytest.raises(derive.SheetError, match="input"):
        derive.load(path).solve().save(path)


def test_a_quadratic_minimiser_is_a_formula():
    formula = derive.parse("x : vector(3)\nc : real\nbest = argmin(sum((x - c).^2), c)").sympy("best")
    (x,) = formula.free_symbols
    assert formula.subs(x, sympy.Matrix([1, 2, 6])).doit() == 3

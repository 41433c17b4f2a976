"""Each field of each function's record against mpmath and SymPy, and each function through a sheet."""

import operator
from fractions import Fraction
from itertools import pairwise, product

import mpmath
import numpy as np
import pytest
import sympy
from mpmath import mp, mpf

import derive
from derive.core.errors import SheetError
from derive.core.functions import FUNCTIONS, Monotony, Smoothness
from derive.syntax.record_formulas import evaluated, formula

X, Z = sympy.symbols("x z", real=True)
# Written without the records.
TRUTH = {
    **{
        name: getattr(sympy, name)(X)
        for name in ["exp", "log", "sqrt", "sin", "cos", "tan", "atan", "tanh", "erf", "sign", "floor"]
    },
    **{name: getattr(sympy, name)(X) for name in ["asin", "acos", "sinh", "cosh"]},
    "log2": sympy.log(X, 2),
    "log10": sympy.log(X, 10),
    "factorial": sympy.gamma(X + 1),
    "sigmoid": sympy.exp(X) / (1 + sympy.exp(X)),
    "abs": sympy.Abs(X),
    "relu": sympy.Piecewise((X, X > 0), (0, True)),
    "step": sympy.Piecewise((1, X > 0), (0, X < 0)),
    "ceil": sympy.ceiling(X),
    "max": sympy.Max(X, Z),
    "min": sympy.Min(X, Z),
    **{f"polygamma{k}": sympy.polygamma(k, X) for k in range(2, 65)},
    "Gamma": sympy.gamma(X),
    "digamma": sympy.polygamma(0, X),
    "trigamma": sympy.polygamma(1, X),
}
POINTS = [
    *map(
        Fraction,
        ["-7.25", "-3", "-2.3", "-1.5", "-1", "-0.6", "-0.125", "0", "0.01", "0.5", "1", "1.4", "2", "3.75", "9"],
    )
]
OTHER = Fraction(7, 10)
OPERATIONS = {
    **{name: getattr(operator, name) for name in ("add", "sub", "mul", "neg", "pow")},
    "div": operator.truediv,
    "pi": lambda: sympy.pi,
    "!=": sympy.Ne,
    ">": sympy.Gt,
    "or": sympy.Or,
}
RECORDS = pytest.mark.parametrize(
    "record", [f for f in FUNCTIONS.values() if f.order in (*range(4), 12)], ids=lambda f: f.name
)


def rule(name, *args):
    return (
        OPERATIONS[name](*args) if name in OPERATIONS else TRUTH[name].subs(dict(zip((X, Z), args)), simultaneous=True)
    )


def read(text, **values):
    return evaluated(text, sympy.Integer, rule, **values)


def value(expression, x=0):
    """None where it has no real value."""
    exact = sympy.S(expression).subs({X: sympy.Rational(x), Z: sympy.Rational(OTHER)})
    number = exact.evalf(mp.dps)
    return mpf(number) if number.is_Number and number.is_finite else None


def is_close(a, b, digits=40):
    return abs(a - b) <= 10**-digits * max(1, abs(b))


def holds(interval, number):
    low, high = (value(read(end)) if end else None for end in interval[:2])
    is_above = low is None or number > low or (interval.has_low and number == low)
    return is_above and (high is None or number < high or (interval.has_high and number == high))


def graph(record):
    return {x: y for x in POINTS if (y := value(TRUTH[record.name], x)) is not None}


@pytest.fixture(autouse=True)
def _many_digits():
    with mp.workdps(60):
        yield


@RECORDS
def test_where_it_has_a_value(record):
    def is_regular(x):
        return not record.regular or read(record.regular, x=sympy.Rational(x))

    assert [x for x in POINTS if holds(record.domain, value(x)) and is_regular(x)] == list(graph(record))
    if record.last_pole is not None:
        assert [x for x in POINTS if x.denominator > 1 or x > record.last_pole] == list(graph(record))


@RECORDS
def test_its_shape(record):
    whole = graph(record)
    points = [(value(x), y) for x, y in whole.items() if not record.branch or holds(record.branch, value(x))]
    chords = [(y2 - y1) / (x2 - x1) for (x1, y1), (x2, y2) in pairwise(points)]
    assert all(holds(record.range, y) for _, y in points)
    assert record.monotony is Monotony.NEITHER or min(chords) >= 0
    assert record.monotony is not Monotony.INCREASING or min(chords) > 0
    assert all((after - before) * record.curvature > -1e-50 for before, after in pairwise(chords))
    assert not record.parity or all(
        is_close(value(TRUTH[record.name], -x), record.parity * y) for x, y in whole.items()
    )
    assert not record.is_whole_valued or all(y == int(y) for y in whole.values())
    has_pieces = TRUTH[record.name].has(
        sympy.Piecewise, sympy.Abs, sympy.Max, sympy.Min, sympy.sign, sympy.floor, sympy.ceiling
    )
    assert (record.smoothness is Smoothness.ANALYTIC) != has_pieces
    if has_pieces:
        jumps = (
            abs(value(TRUTH[record.name], Fraction(1, 10**9)) - value(TRUTH[record.name], Fraction(-1, 10**9))) > 0.5
        )
        assert (record.smoothness is Smoothness.JUMPING) == jumps


@RECORDS
def test_its_formulas(record):
    true = TRUTH[record.name]
    derivative = sympy.S.Zero if record.is_whole_valued else true.diff(X)
    for x, y in graph(record).items():
        claims = [(record.definition, y), (record.inverse, value(x)), (record.recurrence, value(true, x + 1))]
        claims += [(record.at_integers, y) if x.denominator == 1 else (record.derivative, value(derivative, x))]
        for text, wanted in claims:
            assert not text or is_close(value(read(text, x=X, y=true, z=Z), x), wanted), (text, x)
    for x, text in record.values.items():
        assert is_close(value(read(text)), value(true, x))
    if record.inverse and any(part.function == "log" for part in formula(record.inverse, y=formula("pi")).walk()):
        # The solver relies on such an inverse to refuse what is outside the range.
        assert all(value(read(record.inverse, y=X), y) is None for y in POINTS if not holds(record.range, value(y)))


@RECORDS
def test_its_names_in_each_library_and_in_latex(record):
    arguments = ", ".join(record.parameters)
    sheet = derive.parse(f"x, z : real\nf = {record.name}({arguments}) + 0*z\nfind f")
    on_numpy, on_mpmath, exported, module = sheet.lambdify("f"), sheet.lambdify("f", "mpmath"), sheet.sympy("f"), {}
    exec(sheet.code(), module)
    for x, y in graph(record).items():
        assert is_close(mpf(sheet.solve(x=x, z=OTHER, sig=45)["f"].digits[0]), y)
        assert is_close(on_mpmath(x=x, z=OTHER), y)
        assert is_close(value(exported, x), y)
        # SciPy's polygamma cancels between the poles.
        for function in (on_numpy, module["f"]) if record.order < 5 or x > 0 else ():
            assert is_close(function(x=float(x), z=float(OTHER)), y, 12)
    if record.logarithm:
        assert is_close(getattr(mpmath, record.logarithm[1])(2.5), mp.log(value(TRUTH[record.name], 2.5)))
    written = (record.latex or rf"\operatorname{{{record.name}}}") + "'" * record.order
    for spelling in [f"${written}({arguments})$"] * (record.order < 5) + [f"{name}(x)" for name in record.synonyms]:
        x = "1.4" if Fraction("1.4") in graph(record) else "-0.6"
        found = derive.parse(f"x = {x}\nz = 0.7\nf = {spelling}\nfind f").solve(sig=20)["f"]
        assert is_close(mpf(found.digits[0]), graph(record)[Fraction(x)], 12)


@pytest.mark.parametrize("name", [name for name, f in FUNCTIONS.items() if f.last_pole is not None and f.order < 3])
def test_a_pole_is_refused_by_every_route(name):
    sheet, last = derive.parse(f"x : real\nf = {name}(x)\nfind f"), FUNCTIONS[name].last_pole
    for x, on_numpy in product((last, last - 3), (False, True)):
        with pytest.raises(SheetError, match="pole|negative integer"):
            sheet.solve(x=x, numpy=on_numpy)
        with pytest.raises(ValueError, match="pole|negative integer"):
            sheet.lambdify("f", "numpy" if on_numpy else "mpmath")(x=np.float64(x))


@pytest.mark.parametrize("twelfths", range(-5, 6))
def test_the_usual_angles_are_exact(twelfths):
    angle = sympy.pi * twelfths / 12
    for name, ratio, wanted in [
        ("asin", sympy.sin(angle), angle),
        ("acos", sympy.sin(angle), sympy.pi / 2 - angle),
        ("atan", sympy.tan(angle), angle),
    ]:
        assert derive.parse(f"a = {name}({ratio})\nfind a").solve()["a"].exact == wanted

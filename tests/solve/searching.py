import math

import mpmath

from tests import sheets

SYMBOLS = "x : real\np : positive\nw : vector(2)\n"
PARTS = {
    "x": lambda x: x,
    "x^2": lambda x: x * x,
    "exp(x)": math.exp,
    "exp(-x)": lambda x: math.exp(-x),
    "exp(-x^2)": lambda x: math.exp(-x * x),
    "x*exp(-x)": lambda x: x * math.exp(-x),
    "tanh(x)": math.tanh,
    "atan(x)": math.atan,
    "erf(x)": math.erf,
    "log(1 + x^2)": lambda x: math.log(1 + x * x),
    "abs(x - 1)": lambda x: abs(x - 1),
    "sqrt(1 + x^2)": lambda x: math.hypot(1, x),
    "x/(1 + x^2)": lambda x: x / (1 + x * x),
    "log(1 + exp(x))": lambda x: math.log1p(math.exp(x)),
}


def _split(text):
    """The last line of these sheets is an expression, and the others are its givens."""
    givens, _, expression = text.rpartition("\n")
    return expression, givens


def answer(text):
    return sheets.answer(*_split(text))


def exact(text):
    return sheets.exact(*_split(text))


def floats(text):
    return sheets.floats(*_split(text))


def working(text):
    return sheets.one_line(sheets.solve("{1}\nfind {0}".format(*_split(text))))


def assert_digits(text, expected):
    """`expected` makes the entries with mpmath, at 50 digits."""
    found = answer(text).decimal(35)
    with mpmath.workdps(50):
        wanted = list(expected())
        assert len(found) == len(wanted)
        assert all(abs(mpmath.mpf(a) - b) < 1e-34 for a, b in zip(found, wanted))

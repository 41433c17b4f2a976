import math

import mpmath

from derive.calculus.derived import Derived
from derive.core.unparse import unparse
from derive.exact.numbers.rounding import Precision
from derive.solve.evaluator import Evaluator
from derive.syntax.reader import parse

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


def read(text):
    """The evaluator of a sheet whose last line is an expression, and that expression."""
    *lines, last = text.split("\n")
    sheet = parse("\n".join([*lines, f"find {last}"]))
    return Evaluator(Derived(sheet)), sheet.finds[0].node


def value(text):
    evaluator, node = read(text)
    return evaluator.value(node)


def exact(text):
    return unparse(value(text).exact())


def assert_digits(text, expected):
    """`expected` makes the entries with mpmath, at 50 digits."""
    found = value(text).decimal(Precision(35))
    with mpmath.workdps(50):
        wanted = list(expected())
        assert len(found) == len(wanted)
        assert all(abs(mpmath.mpf(a) - b) < 1e-34 for a, b in zip(found, wanted))

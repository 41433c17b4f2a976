"""Random expressions, evaluated here and by mpmath. The normal forms and closed forms must keep their values."""

import operator
from random import Random

import mpmath
import pytest

from tests.exact.rounding import rounded
from tests.sheets import digits, exact

UNARY = {
    "exp({}/3)": lambda x: mpmath.exp(x / 3),
    "log(abs({}) + 1/2)": lambda x: mpmath.log(abs(x) + 0.5),
    "log2(({})^2 + 1)": lambda x: mpmath.log(x**2 + 1, 2),
    "log10(exp({}))": lambda x: x / mpmath.log(10),
    "sqrt(({})^2 + 2)": lambda x: mpmath.sqrt(x**2 + 2),
    "sqrt(({})^2)": abs,
    "(abs({}) + 1)^(2/3)": lambda x: mpmath.cbrt(abs(x) + 1) ** 2,
    "(({})^2 + 1)^(-3/2)": lambda x: (x**2 + 1) ** -1.5,
    "2^({})": lambda x: 2**x,
    "({})^3": lambda x: x**3,
    "sigmoid({})": lambda x: 1 / (1 + mpmath.exp(-x)),
    "(1 - sigmoid({}))": lambda x: 1 / (1 + mpmath.exp(x)),
    "tanh({})": mpmath.tanh,
    "sin({})": mpmath.sin,
    "cos({})": mpmath.cos,
    "sin(pi*{}/5)": lambda x: mpmath.sinpi(x / 5),
    "cos(pi*{}/12)": lambda x: mpmath.cospi(x / 12),
    "sin(pi*{}/7)": lambda x: mpmath.sinpi(x / 7),
    "cos(pi*{}/16)": lambda x: mpmath.cospi(x / 16),
    "tan(sin({}))": lambda x: mpmath.tan(mpmath.sin(x)),
    "atan({})": mpmath.atan,
    "erf({})": mpmath.erf,
    "relu({})": lambda x: max(x, 0),
    "factorial(sin({})/2)": lambda x: mpmath.gamma(mpmath.sin(x) / 2 + 1),
    "(-{})": operator.neg,
}
BINARY = {
    "({} + {})": operator.add,
    "({} - {})": operator.sub,
    "({}*{})": operator.mul,
    "({}/(({})^2 + 1))": lambda a, b: a / (b**2 + 1),
    "({}/(exp({}) + sqrt(2)))": lambda a, b: a / (mpmath.exp(b) + mpmath.sqrt(2)),
    "max({}, {})": max,
    "min({}, {})": min,
}


def expression(random, depth, leaves):
    if depth == 0:
        return random.choice(leaves)
    table = random.choice([UNARY, BINARY])
    pattern = random.choice(list(table))
    parts = [expression(random, random.randrange(depth), leaves) for _ in range(pattern.count("{}"))]
    return "(" + pattern.format(*[text for text, _ in parts]) + ")", table[pattern](*[number for _, number in parts])


def rational(random):
    top, bottom = random.randint(-7, 7), random.choice([1, 1, 2, 3, 10])
    return f"({top}/{bottom})", mpmath.mpf(top) / bottom


def expected(number):
    return rounded([mpmath.chop(number, mpmath.mpf(10) ** -110)])


def numbers(seed):
    random = Random(seed)
    return [expression(random, 4, [rational(random), rational(random), ("pi", +mpmath.pi)]) for _ in range(30)]


@pytest.mark.parametrize("seed", range(10))
def test_numbers(seed):
    for text, number in numbers(seed):
        assert digits(text) == expected(number), text
        if (closed := exact(text)) is not None:
            assert digits(closed) == expected(number), text


@pytest.mark.parametrize("seed", range(5))
def test_a_formula_has_the_value_of_its_expression(seed):
    random = Random(seed)
    for _ in range(20):
        (a, at_a), at_s = rational(random), random.randint(1, 5)
        text, number = expression(random, 3, [("a", at_a), ("s", mpmath.mpf(at_s)), rational(random)])
        if (formula := exact(text, "a : real | s : positive")) is not None:
            assert digits(formula, f"a = {a} | s = {at_s}") == expected(number), text

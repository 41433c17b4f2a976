"""The slope of each entry-by-entry function, written with the function's own value where a course would."""

from __future__ import annotations

from collections.abc import Callable

from derive.algebra.simplify.simplifier import abs_slope
from derive.algebra.simplify.terms import jump
from derive.language import build
from derive.language.build import ONE, PI, TWO, add, div, entrywise, mul, neg, power, sub
from derive.language.tree import Node


def _log_slope(base: int) -> Callable[[Node, Node], Node]:
    return lambda x, _: div(ONE, mul(x, entrywise("log", build.number(base))))


# Each takes the argument x and the value y.
SLOPES: dict[str, Callable[[Node, Node], Node]] = {
    "exp": lambda _, y: y,
    "log": lambda x, _: div(ONE, x),
    "log2": _log_slope(2),
    "log10": _log_slope(10),
    "sqrt": lambda _, y: div(ONE, mul(TWO, y)),
    "sin": lambda x, _: entrywise("cos", x),
    "cos": lambda x, _: neg(entrywise("sin", x)),
    "tan": lambda _, y: add(ONE, power(y, TWO)),
    "atan": lambda x, _: div(ONE, add(ONE, power(x, TWO))),
    "tanh": lambda _, y: sub(ONE, power(y, TWO)),
    "sigmoid": lambda _, y: mul(y, sub(ONE, y)),
    "erf": lambda x, _: div(mul(TWO, entrywise("exp", neg(power(x, TWO)))), entrywise("sqrt", PI)),
    "abs": lambda x, _: abs_slope(x),
    "relu": lambda x, _: entrywise("step", x),
    "sign": lambda x, _: jump(x),
    "step": lambda x, _: jump(x),
    "floor": lambda x, y: jump(sub(x, y)),
    "ceil": lambda x, y: jump(sub(x, y)),
}

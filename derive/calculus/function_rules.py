"""The slope of each entry-by-entry function, written with the function's own value where a course would."""

from __future__ import annotations

from collections.abc import Callable

from derive.algebra.simplify.simplifier import Simplifier, abs_slope
from derive.algebra.simplify.terms import UNIT, atom, jump
from derive.core import build
from derive.core.build import ONE, PI, TWO, add, div, entrywise, mul, neg, power, sub
from derive.core.tree import Node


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


def _sole_exponential(tidy: Simplifier, node: Node) -> tuple[Node | None, Node] | None:
    """(exp(a) or None, b) if the node is exp(a)/b or 1/b."""
    term = tidy.term(node)
    above = [factor for factor in term.factors if factor[1] > 0]
    below = [base for base, exponent in term.factors if exponent == -1]
    if term.coefficient != 1 or len(below) != 1 or len(above) + 1 != len(term.factors) or len(above) > 1:
        return None
    if above and (above[0][0].op, above[0][0].function, above[0][1]) != ("map", "exp", 1):
        return None
    return above[0][0] if above else None, below[0]


def spelt_sigmoid(tidy: Simplifier, node: Node) -> Node | None:
    """u, if the node is 1/(1 + exp(-u)) or exp(u)/(1 + exp(u))."""
    if node.op not in ("div", "pow") or not (parts := _sole_exponential(tidy, node)):
        return None
    top, bottom = parts
    for growth in (base for term in tidy.terms(bottom) for base, _ in term.factors if base.op == "map"):
        is_one_plus = {term._replace(decimal=False) for term in tidy.terms(bottom)} == {UNIT, atom(growth)}
        if is_one_plus and growth.function == "exp" and top in (None, growth) and growth.shape == node.shape:
            return growth.args[0] if top else neg(growth.args[0])
    return None


def spelt_softmax(tidy: Simplifier, node: Node) -> Node | None:
    """u, if the node is exp(u)/sum(exp(u))."""
    top, bottom = (_sole_exponential(tidy, node) if node.op == "div" else None) or (None, None)
    return top.args[0] if top and bottom is build.total(top) else None

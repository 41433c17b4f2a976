"""The degree of a tree as a polynomial in some variables, from the way that it is written."""

from __future__ import annotations

from collections.abc import Callable
from functools import lru_cache
from math import inf

from derive.core.idioms import variables_of
from derive.core.operations import OPS, Linear
from derive.core.tree import Node

# The degree of a part that the caller knows, such as a variable or a constant; None to have it worked out.
Leaf = Callable[[Node], float | None]


def degree(node: Node, leaf: Leaf, done: dict[Node, float] | None = None) -> float:
    """An upper bound for every entry, infinite if it is not written as a polynomial. `done` keeps the results."""
    done = {} if done is None else done
    if node not in done:
        known = leaf(node)
        done[node] = _from_parts(node, lambda part: degree(part, leaf, done)) if known is None else known
    return done[node]


def named(*names: str) -> Leaf:
    """The leaves for a degree in the variables of these names. It does not look into definitions."""
    return lambda node: 0 if all(free.name not in names for free in node.free) else 1 if node.is_variable else None


@lru_cache(maxsize=4096)
def is_affine(node: Node, variable: Node) -> bool:
    variables = set(variables_of(variable))
    return degree(node, lambda part: 0 if variables.isdisjoint(part.free) else 1 if part in variables else None) <= 1


def linear_arguments(node: Node) -> range:
    """The places of the arguments in which the node is linear, together or one at a time, while the rest are held."""
    match OPS[node.op].linear:
        case Linear.ALL | Linear.EACH:
            return range(len(node.args))
        case Linear.FIRST:
            return range(1)
        case Linear.TERMS if node.kind in ("sum", "vcat", "hcat"):
            return range(2, 3) if node.op == "fold" else range(1)
    return range(0)


def _from_parts(node: Node, of: Callable[[Node], float]) -> float:
    if node.op == "pow":
        base, exponent = node.args
        if not exponent.is_integer or exponent.value <= 0:
            return inf
        is_squared_size = (base.op == "norm" or base.function == "abs") and exponent.value % 2 == 0
        return int(exponent.value) * of(base.args[0] if is_squared_size else base)
    places = linear_arguments(node)
    if not places or any(of(arg) for place, arg in enumerate(node.args) if place not in places):
        return inf
    degrees = [of(node.args[place]) for place in places]
    return sum(degrees) if OPS[node.op].linear is Linear.EACH else max(degrees)

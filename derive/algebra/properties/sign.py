"""The signs that the entries of a tree can have, from the way that it is written and the records of its functions."""

from __future__ import annotations

import operator
from collections.abc import Callable
from fractions import Fraction
from functools import lru_cache, reduce

from derive.algebra import sign_sets
from derive.algebra.sign_sets import ANY, NEGATIVE, NIL, NONNEGATIVE, POSITIVE, of_number, plus, raised, times
from derive.core import build
from derive.core.tree import Node, Size

# Each entry of the result is an entry of an operand.
PICKING = ("transpose", "only", "diagonal", "hcat", "vcat", "matrix")
_ARITHMETIC: dict[str, Callable[..., Fraction]] = {
    "neg": operator.neg,
    "add": operator.add,
    "sub": operator.sub,
    "mul": operator.mul,
    "div": operator.truediv,
}


@lru_cache(maxsize=4096)
def constant(node: Node) -> Fraction | None:
    """The value of arithmetic on numbers."""
    if node.op not in _ARITHMETIC:
        return node.value if node.op == "number" else None
    values = [constant(arg) for arg in node.args]
    return None if None in values or (node.op == "div" and not values[1]) else _ARITHMETIC[node.op](*values)


def sign(node: Node, leaf: Callable[[Node], int | None], done: dict[Node, int] | None = None) -> int:
    """The signs that the entries can have where the node has a value.

    `leaf` gives those of a part that the caller knows, and None to have them worked out. `done` keeps the results.
    """
    done = {} if done is None else done
    if node not in done:
        done[node] = leaf(node) or _from_parts(node, lambda part: sign(part, leaf, done))
    return done[node]


def _from_parts(node: Node, of: Callable[[Node], int]) -> int:
    def summed(each: int, count: Size) -> int:
        has_terms = not count.unknown and of(build.size_node(count)) == POSITIVE
        return plus(each, each) | (0 if has_terms else NIL)

    match node.op, node.args:
        case "number", _:
            return of_number(node.value)
        case "pi", _:
            return POSITIVE
        case "neg", (a,):
            return times(of(a), NEGATIVE)
        case "add" | "sub", (a, b):
            return plus(of(a), times(of(b), POSITIVE if node.op == "add" else NEGATIVE))
        case "mul" | "div", (a, b):
            return times(of(a), raised(of(b), 1 if node.op == "mul" else -1))
        case "pow", (a, b):
            exponent = constant(b)
            return raised(of(a), exponent) if exponent else ANY if of(a) & NEGATIVE else of(a) | POSITIVE
        case "map", _:
            return sign_sets.of_function(node.function, *map(of, node.args))
        case "cases", (_, a, b, *_):
            return of(a) | of(b)
        case "sort", (a,):
            return of(a)
        case "norm" | "spectral_norm" | "singular_values", _:
            return NONNEGATIVE
        case "matmul", (a, b) if node.is_scalar and (build.transpose(b) is a or build.transpose(a) is b):
            return NONNEGATIVE
        case "index", (whole, *_):
            return of(whole)
        case ("reduce", (body,)) | ("fold", (_, _, body, _)):
            if node.kind == "prod":
                return ANY if of(body) & NEGATIVE else of(body) | POSITIVE
            # A fold has as many terms as the column that it would stack of scalars.
            terms = body
            if node.op == "fold":
                terms = build.fold("vcat", node.args[0], node.args[1], build.ONE, node.args[3])
            return summed(of(body), build.entry_count(terms.shape)) if node.kind == "sum" else of(body)
    return reduce(operator.or_, map(of, node.args)) if node.op in PICKING else ANY

"""Operations that people mistake for one another."""

from __future__ import annotations

from collections.abc import Iterator

from derive.core import build
from derive.core.tree import Node

_FUNCTIONS = {"log": ("log2", "log10"), "log2": ("log",), "log10": ("log",), "sigmoid": ("tanh",), "tanh": ("sigmoid",)}


def confused_with(node: Node) -> Iterator[Node]:
    yield from _other_operations(node)
    yield from _off_by_one(node)


def _other_operations(node: Node) -> Iterator[Node]:
    match node.op, node.args:
        case "map", (a,) if node.function != "sqrt":
            yield a
            yield from (build.entrywise(other, a) for other in _FUNCTIONS.get(node.function, ()))
        case "call", (_, _, a) if node.name == "mean" and node.is_built_in:
            yield build.total(a)
        case "call", (_, _, a) if node.name == "softmax" and node.is_built_in:
            yield from (build.entrywise("exp", a), build.entrywise("sigmoid", a), build.div(a, build.total(a)))
        case "reduce", (a,) if node.kind == "sum":
            yield build.div(node, _count(a))
        case "norm", (a,):
            yield build.total(build.entrywise("abs", a))
        case "matmul", (a, b):
            yield build.mul(a, b)
        case "div", (a, b) if b.is_scalar:
            yield build.mul(a, b)
        case "pow", (base, exponent) if base.op in ("add", "sub"):
            terms = [term if term is build.ONE else build.power(term, exponent) for term in base.args]
            yield build.rebuild(base, terms)
        case "hcat" | "vcat", (a, b):
            yield build.rebuild(node, [b, a])
        case "ones", _:
            yield build.make("zeros", *node.args)
        case "eye", (side,):
            yield build.make("ones", side, side)
        case "spectral_norm", (a,):
            yield from (build.make("norm", a), build.power(node, build.TWO))
        case "singular_values", _:
            yield build.power(node, build.TWO)
        case "matroot" | "cholesky", (a,):
            yield from (build.entrywise("sqrt", a), build.make("matroot" if node.op == "cholesky" else "cholesky", a))
        case "kron", (a, b):
            yield build.kron(b, a)
        case "vec", (a,):
            yield build.make("vec", build.transpose(a))
        case "pinv", (a,):
            yield build.transpose(a)


def _off_by_one(node: Node) -> Iterator[Node]:
    """The node with a count, a degree or an index off by one."""
    match node.op, node.args:
        case "call", (_, _, a) if node.name == "mean" and node.is_built_in:
            yield build.div(build.total(a), shifted(_count(a), -1))
        case "div", (a, b) if (b.op == "name" and b.is_scalar) or (b.is_integer and b.value > 2):
            yield build.div(a, shifted(b, -1))
        case "div", (a, b) if b.op == "sub" and b.args[1] is build.ONE:
            yield build.div(a, b.args[0])
        case "pow", (base, exponent) if exponent.is_integer:
            yield from (build.power(base, other) for other in _neighbours(exponent) if other is not build.ONE)
        case "index", (a, row, column):
            yield from (build.index(a, other, column) for other in _neighbours(row))
            yield from (build.index(a, row, other) for other in _neighbours(column) if not a.shape.is_column)
        case "fold", (index, source, *rest) if node.kind in ("sum", "prod") and source.op == "span":
            first, last = source.args
            yield build.rebuild(node, [index, build.span(first, shifted(last, -1)), *rest])


def shifted(node: Node, change: int) -> Node:
    if node.op == "number":
        return build.number(node.value + change)
    return (build.add if change > 0 else build.sub)(node, build.number(abs(change)))


def _neighbours(node: Node) -> list[Node]:
    return [shifted(node, change) for change in (-1, 1) if node.is_integer and node.value + change > 0]


def _count(node: Node) -> Node:
    return build.size_node(build.entry_count(node.shape))

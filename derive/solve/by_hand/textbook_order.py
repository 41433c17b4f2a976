"""Puts factors and terms in the order in which a textbook writes them. No value changes."""

from __future__ import annotations

from collections.abc import Callable
from functools import cache, reduce

from derive.algebra.simplify.as_written import operands
from derive.core import build
from derive.core.sheet import Sheet
from derive.core.substitute import fresh_name, substitute
from derive.core.tree import Node


def in_order(sheet: Sheet, node: Node) -> Node:
    """nμ, a + b − 1 and (XᵀX)⁻¹Xᵀy. A sum inside another gets an index of its own."""

    @cache
    def visit(part: Node, indices: frozenset[str]) -> Node:
        return _reordered(sheet, part, indices, visit)

    return visit(node, frozenset())


def _reordered(sheet: Sheet, node: Node, indices: frozenset[str], visit: Callable[..., Node]) -> Node:
    def rank(factor: Node) -> int:
        if factor.op == "number" or (factor.op == "name" and sheet.is_size(factor.name)):
            return int(factor.op == "name")
        return 4 if factor.op == "map" else 3 if factor.op in ("fold", "reduce") else 2

    if node.op == "mul" and node.is_scalar:
        factors = sorted(operands(node), key=rank)
        # A sum reaches to the right, so what stands before it must not share its bracket.
        first = next((place for place, factor in enumerate(factors) if rank(factor) == 3), 0)
        node = reduce(build.mul, [*factors[:first], reduce(build.mul, factors[first:])])
    elif node.op == "div" and node.args[0].op == "mul" and node.args[1].is_scalar and not node.is_scalar:
        *scalars, array = operands(node.args[0])
        if all(part.is_scalar for part in scalars) and any(part.free for part in (*scalars, node.args[1])):
            node = build.mul(build.div(reduce(build.mul, scalars), node.args[1]), array)
    elif node.op == "matmul":
        node = reduce(build.times, operands(node))
    elif node.op in ("add", "sub") and node.args[0].op in ("add", "sub") and node.args[1].op != "number":
        earlier, number = (inner := visit(node.args[0], indices)).args
        if number.op == "number" and inner.op in ("add", "sub"):
            node = build.rebuild(inner, [build.rebuild(node, [earlier, node.args[1]]), number])
    elif node.op == "fold":
        index = node.args[0]
        if index.name in indices:
            taken = indices | {part.name for part in node.walk() if part.is_variable}
            new = build.local(fresh_name("j", taken), index.shape)
            node = build.rebuild(node, [new, node.args[1], *[substitute(arg, {index: new}) for arg in node.args[2:]]])
        indices |= {node.args[0].name}
    return build.rebuild(node, [visit(arg, indices) for arg in node.args])

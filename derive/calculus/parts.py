"""Small pieces that derivatives are built from."""

from __future__ import annotations

from collections.abc import Iterable
from functools import reduce

from derive.core import build
from derive.core.build import ONE, add, div, transpose
from derive.core.substitute import fresh_local
from derive.core.tree import Node


def only_if(condition: Node, node: Node) -> Node:
    """The node where the condition holds, and no value elsewhere."""
    return div(node, condition)


def attains(entry: Node, extreme: Node) -> Node:
    """entry = extreme, marked so that floating point need not round the two alike."""
    return build.make("compare", entry, extreme, relation="=", is_with_extreme=True)


def flattened(node: Node) -> Node:
    """The entries, row by row, as a column."""
    if node.shape.is_column or node.shape.is_row:
        return node if node.shape.is_column else transpose(node)
    i = fresh_local("i", node)
    return build.fold("vcat", i, build.span(ONE, build.rows(node)), transpose(build.index(node, i, build.ALL)))


def added(parts: Iterable[Node | None]) -> Node | None:
    present = [part for part in parts if part]
    return reduce(add, present) if present else None

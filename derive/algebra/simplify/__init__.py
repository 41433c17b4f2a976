"""Cheap tidying of a tree, without SymPy."""

from __future__ import annotations

from derive.algebra.simplify.simplifier import Simplifier
from derive.core.sheet import Sheet
from derive.core.tree import Node

__all__ = ["Simplifier", "simplify"]


def simplify(node: Node, sheet: Sheet | None = None) -> Node:
    """A tidier tree of the same shape, with the same value wherever the original has one.

    It may have a value in more places, as `x/x` becomes 1. Names are never unfolded.
    """
    return Simplifier(sheet or Sheet("")).visit(node)

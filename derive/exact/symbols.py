"""The value of a symbol of known size: a matrix whose entries are symbols."""

from __future__ import annotations

from derive.core import build
from derive.core.sheet import Sheet
from derive.core.tree import Node
from derive.exact.numbers.reals import ZERO, Number, Symbolic, Unknown, symbol
from derive.exact.numbers.value import Value

_OF_EACH_ENTRY = frozenset({"positive", "nonnegative", "integer"})
_SYMMETRIC = frozenset({"symmetric", "positive definite", "positive semidefinite"})
# Properties that tie the entries together, so that independent random entries would break them.
_BINDING = frozenset({"orthogonal", "positive definite", "positive semidefinite"})
_MOST_ENTRIES = 2_500


def symbolic_value(sheet: Sheet, node: Node, rows: int, cols: int) -> Value:
    if rows * cols > _MOST_ENTRIES:
        raise Symbolic
    declared = sheet.properties(node.name) if node.op == "name" else frozenset()
    properties = declared & _OF_EACH_ENTRY
    if node.op == "name" and sheet.is_size(node.name):
        properties |= {"positive", "integer"}
    if declared & _BINDING or sheet.assumptions:
        properties |= {"tied"}

    def entry(i: int, j: int) -> Number:
        if "diagonal" in declared and i != j:
            return ZERO
        if declared & _SYMMETRIC and i > j:
            i, j = j, i
        return symbol(Unknown(build.entry(node, i, j), properties))

    return Value(rows, cols, [entry(i, j) for i in range(rows) for j in range(cols)])

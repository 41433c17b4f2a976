"""Estimates how long an entry is when written out, to decide which parts get a line of their own."""

from __future__ import annotations

from typing import TYPE_CHECKING

from derive.core import build
from derive.core.operations import SPREADING
from derive.core.tree import WEIGHTED_LOG, Node
from derive.explain.worked.counting import counted
from derive.explain.worked.scope import Scope

if TYPE_CHECKING:
    from derive.explain.worked.entry_by_entry import Expander

MOST_TERMS = 10
# Roughly the nodes that fit on a line.
LINE_COST = 44
_SMALL_COST = 5
_SUMMING = frozenset({"matmul", "reduce", "norm", "tr", "fold"})


def entry_cost(expander: Expander, node: Node, scope: Scope) -> int:
    """About how many nodes one entry takes to write out."""
    if expander.is_ready(node, scope) or node.op == "compare" or counted(node, scope):
        return 1
    match node.op:
        case "call" if total := total_of_mean(node):
            return entry_cost(expander, total, scope) + 2
        case "call" if node.name == WEIGHTED_LOG:
            return 0  # The terms of an entropy stand together, however many there are.
        case "cases":
            return max(entry_cost(expander, branch, scope) for branch in node.args[1:3])
        case "matmul":
            return 4 * min(scope.size(node.args[0])[1], MOST_TERMS)
        case "reduce" | "norm" | "tr":
            rows, cols = scope.size(node.args[0])
            each = 1 if is_worked_first(expander, node.args[0], scope) else entry_cost(expander, node.args[0], scope)
            return min(rows * cols, MOST_TERMS) * (each + 2)
        case "fold" | "call":
            return LINE_COST // 2
    return 1 + sum(entry_cost(expander, arg, scope) for arg in node.args)


def _has_sum(expander: Expander, node: Node, scope: Scope) -> bool:
    """Whether an entry of the node, written out, holds a sum of many terms."""
    if expander.is_ready(node, scope) or node.op == "compare" or counted(node, scope):
        return False
    return node.op in _SUMMING or node.op == "call" or any(_has_sum(expander, arg, scope) for arg in node.args)


def _has_nested_function(expander: Expander, node: Node, scope: Scope) -> bool:
    """Whether the node applies a function to an argument that is long to write out."""
    if expander.is_ready(node, scope) or node.op not in SPREADING:
        return False
    is_layer = node.op == "map" and entry_cost(expander, node, scope) > _SMALL_COST
    return is_layer or any(_has_nested_function(expander, arg, scope) for arg in node.args)


def is_worked_first(expander: Expander, summed: Node, scope: Scope) -> bool:
    rows, cols = scope.size(summed)
    if expander.is_ready(summed, scope):
        return False
    return rows * cols > 1 and (
        _has_sum(expander, summed, scope) or rows * cols * entry_cost(expander, summed, scope) > LINE_COST
    )


def needs_own_line(expander: Expander, arg: Node, node: Node, scope: Scope) -> bool:
    """Whether an operand of an entry-by-entry operation is too long, or too often repeated, to write out in place."""
    is_matrix, is_crowded = scope.size(node) != (1, 1), entry_cost(expander, node, scope) > LINE_COST
    cost = entry_cost(expander, arg, scope)
    is_constant = scope.is_in_loop and not arg.reads_locals and _has_sum(expander, arg, scope)
    is_bracket = arg.op in ("add", "sub") and node.op == "mul" and cost > 1
    repeated = (is_matrix and arg.is_scalar and (cost > _SMALL_COST or is_bracket)) or is_constant
    is_nested = is_matrix and node.op in ("map", "pow") and _has_sum(expander, arg, scope)
    is_nested = is_nested or (node.op == "map" and _has_nested_function(expander, arg, scope))
    has_long_sibling = (
        is_crowded and sum(entry_cost(expander, other, scope) > 2 * _SMALL_COST for other in node.args) > 1
    )
    # The first terms of a sum are no quantity that a reader would name.
    is_run = not is_matrix and {node.op, arg.op} <= {"add", "sub"} and cost <= 2 * LINE_COST
    has_long_sibling = has_long_sibling and not (is_run and arg is node.args[0])
    return repeated or is_nested or (has_long_sibling and cost > 2 * _SMALL_COST)


def total_of_mean(call: Node) -> Node | None:
    is_mean = call.is_built_in and call.name == "mean" and not call.args[2].is_scalar
    return build.total(call.args[2]) if is_mean else None

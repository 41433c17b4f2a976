"""How the simplifier tidies an index into a formula, and the unit vectors that pick entries."""

from __future__ import annotations

from typing import TYPE_CHECKING

from derive.algebra.simplify.terms import filled
from derive.core import build
from derive.core.build import ALL, ALWAYS, ONE
from derive.core.operations import SPREADING
from derive.core.substitute import substitute
from derive.core.tree import SINGLE, Node

if TYPE_CHECKING:
    from derive.algebra.simplify.simplifier import Simplifier


def units(size: Node, chosen: Node) -> Node:
    """The chosen columns of an identity matrix."""
    return build.index(build.make("eye", size), ALL, chosen)


def unit_position(node: Node) -> tuple[Node, Node] | None:
    """The row and column of the only 1 in a unit vector."""
    column = chosen_columns(node)
    return (column, ONE) if column and _is_one_place(column) else None


def _is_one_place(selector: Node) -> bool:
    return selector is not ALL and selector.is_scalar


def chosen_columns(node: Node) -> Node | None:
    return node.args[2] if node.op == "index" and node.args[0].op == "eye" and node.args[1] is ALL else None


def indexed(tidy: Simplifier, node: Node) -> Node | None:
    whole, down, across = node.args
    everything = [part is ALL or (part is ONE and size == SINGLE) for part, size in zip((down, across), whole.shape)]
    if all(everything):
        return whole
    if across is ALL and whole.shape.is_column:
        return tidy.visit(build.index(whole, down, ONE))
    if down is ALL and whole.shape.is_row:
        return tidy.visit(build.index(whole, ONE, across))
    pushed = None if whole.is_scalar else _push_index(node, whole, down, across)
    return pushed and tidy.visit(pushed)


def _push_index(node: Node, whole: Node, down: Node, across: Node) -> Node | None:
    """The entries of a formula, as a formula of entries."""
    one_entry = _is_one_place(down) and _is_one_place(across)
    if whole.op in SPREADING:
        return build.rebuild(whole, [arg if arg.is_scalar else build.index(arg, down, across) for arg in whole.args])
    match whole.op, whole.args:
        case "ones" | "zeros", _ if not node.shape.unknown:
            return filled(whole.op, node)
        case "transpose", (a,):
            return build.transpose(build.index(a, across, down))
        case "matmul", (a, b):
            return build.times(build.index(a, down, ALL), build.index(b, ALL, across))
        case "eye", _ if one_entry:
            return build.compare("=", down, across)
        case "eye", (size,) if across is ALL:
            return build.transpose(units(size, down))
        case "diag", (a,) if one_entry and a.shape.is_column:
            return build.mul(build.compare("=", down, across), build.index(a, down))
        case "diag", (a,) if down is ALL and _is_one_place(across) and a.shape.is_column:
            return build.mul(build.index(a, across), units(build.rows(whole), across))
        case "matrix", entries if down.op == across.op == "number":
            width, row, column = whole.columns, down.value - 1, across.value - 1
            if row in range(len(entries) // width) and column in range(width):
                return entries[int(row * width + column)]
        case "index", (a, rows, free) if free is ALL and _is_one_place(rows) and down is ONE:
            return build.index(a, rows, across)
        case "index", (a, free, columns) if free is ALL and _is_one_place(columns) and across is ONE:
            return build.index(a, down, columns)
        case "fold", (variable, source, body, condition) if condition is ALWAYS and source.op == "span":
            if whole.kind == "sum":
                entry = build.index(body, down, across)
                return None if variable in node.free else build.fold("sum", variable, source, entry)
            place, rest, thin = (down, (ONE, across), body.shape.is_row)
            if whole.kind == "hcat":
                place, rest, thin = (across, (down, ONE), body.shape.is_column)
            if (
                whole.kind in ("vcat", "hcat")
                and thin
                and source.args[0] is ONE
                and place.op in ("number", "local", "name")
            ):
                return build.index(substitute(body, {variable: place}), *rest) if place.is_scalar else None
    return None

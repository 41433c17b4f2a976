"""Truth values as an index, as in v[v > 0]: they select entries, where numbers would name positions."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from functools import cache

from derive.core import build
from derive.core.errors import Place, SheetError
from derive.core.substitute import fresh_local
from derive.core.tree import Node, Size
from derive.core.unparse import brief
from derive.syntax.checker.checking import Context


def is_mask(context: Context, node: Node) -> bool:
    """Whether the node's entries are truth values: comparisons, rearranged or combined as truth values are."""

    @cache
    def visit(part: Node, masks: frozenset[Node]) -> bool:
        if part in masks:
            return True
        match part.op, part.args:
            case "compare" | "logic", _:
                return True
            case "name", _ if definition := context.table.definitions.get(part.name):
                return any(visit(value, masks) for value in (definition.formula, definition.given) if value)
            case ("transpose" | "only" | "index" | "diagonal", (inner, *_)) | ("sub", (build.ONE, inner)):
                return visit(inner, masks)
            case "at" | "call", (body, *_):
                passed = {variable for variable, value in part.bindings if visit(value, masks)}
                return visit(body, masks.difference(part.args[1::2]) | passed)
            case "fold", (index, source, body, _) if part.kind != "sum":
                return visit(body, masks | {index} if visit(source, masks) else masks - {index})
            case "cases", (_, *branches):
                return all(visit(branch, masks) for branch in branches)
            case "iterate", _:
                return visit(part.states[0][2], masks)
            case "matrix" | "hcat" | "vcat", _:
                rest = (
                    arg for arg in part.args if arg not in (build.ZERO, build.ONE) and arg.op not in ("zeros", "ones")
                )
                return visit(next(rest, build.ONE), masks) and all(visit(arg, masks) for arg in rest)
            case "mul", (build.ONE, inner) | (inner, build.ONE):
                return visit(inner, masks)
        is_logical = part.op in ("mul", "add", "groups") or (
            part.op in ("map", "reduce") and (part.function or part.kind) in ("max", "min", "prod", "abs")
        )
        return is_logical and all(visit(arg, masks) for arg in part.args)

    return visit(node, context.masks)


def selected(context: Context, mask: Node, count: Node, side: Size, place: Place) -> Node:
    """The positions at which the mask holds, along a side of `count` entries."""
    sizes, entries = context.sizes, build.transpose(mask) if mask.shape.is_row else mask
    if not entries.shape.is_column and sizes.same(entries.shape.rows, Size(1)):
        entries = build.transpose(mask)
    if mask.is_scalar or not sizes.may_match(entries.shape.rows, side):
        raise SheetError(
            f"truth values select entries, so each entry needs one, but {sizes.describe(mask)}; "
            "for a position, write a number",
            place,
        )
    positions = build.span(build.ONE, count)
    if side.unknown or entries.shape.rows != side:
        # Only the values tell whether the lengths agree, and a product fails if they do not.
        entries = build.mul(entries, build.make("ones", count, build.ONE))
    position = fresh_local("i", mask, count)
    return build.fold("vcat", position, positions, position, build.index(entries, position))


def refuse_changed_masks(context: Context, values: Mapping[Node, Node], bodies: Sequence[Node], place: Place) -> None:
    """Refuses a new value that would turn an index from truth values into positions, or the reverse."""
    table = context.table
    for variable, value in values.items():
        if is_mask(context, variable) == is_mask(context, value):
            continue
        formulas = [table.formula(name) for body in bodies for name in table.names_read(body)]
        for root in (*bodies, *filter(None, formulas)):
            for selector in (selector for part in root.walk() if part.op == "index" for selector in part.args[1:]):
                inner = context.with_masks(variable, are_masks=is_mask(context, value))
                is_selection = selector.op == "fold" and is_mask(context, selector.args[3])
                if variable in table.variables_read(selector) and (
                    (is_selection and is_mask(context, variable)) or is_mask(inner, selector)
                ):
                    raise SheetError(
                        f"{variable.name} stands in an index, and of it and {brief(value)} one holds truth values and "
                        "the other positions; make both of one kind",
                        place,
                    )

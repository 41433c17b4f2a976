"""Checks a `plot` line: layers drawn on one pair of axes."""

from __future__ import annotations

import re

from derive.core import build
from derive.core.errors import SheetError
from derive.core.queries import Query
from derive.core.sheet import Layer, Plot
from derive.core.tree import Node, Shape, Size
from derive.core.unparse import unparse
from derive.syntax.checker.binders import entry_replaced
from derive.syntax.checker.checking import Context
from derive.syntax.checker.comprehensions import split_clauses
from derive.syntax.parse_tree import Syntax
from derive.syntax.statements import Directive

# How many ranges each layer that draws a formula needs.
FIELDS = {"curve": 1, "contour": 2, "surface": 2, "boundary": 2}
# The least and the most arguments of each layer that draws data.
DATA = {"points": (1, 3), "classes": (2, 2), "path": (1, 3), "heatmap": (1, 1), "arrow": (1, 2), "span": (1, 1)}


def plot(context: Context, line: Directive) -> Plot:
    typed, clauses = split_clauses(Syntax("call", line.place, "plot", line.parts))
    if len(clauses) > 2:
        raise SheetError("a plot has at most two ranges", clauses[2].place)
    ranges = [_range(context, clause) for clause in clauses]
    axes = [axis for axis, _, _ in ranges]
    inner = context.binding(*[axis for axis in axes if axis.op == "local"])
    layers = tuple(_layer(inner, part, axes) for part in typed)
    if len(layers) > 1 and any(layer.kind == "heatmap" for layer in layers):
        raise SheetError("a heat map needs a plot line of its own", line.place)
    if (len(layers) > 1 or ranges) and any(layer.kind == "network" for layer in layers):
        raise SheetError("a network needs a plot line of its own, with no range", line.place)
    named = tuple((_label(context, axis), _coordinate(axis), low, high) for axis, low, high in ranges)
    return Plot(layers, named, line.place, line.words[0])


def _range(context: Context, clause: Syntax) -> tuple[Node, Node, Node]:
    """An axis is a scalar of the sheet, an entry of a vector, or a new name."""
    source, target = clause.args
    if source.kind != "binary" or source.text != "..":
        raise SheetError("an axis runs over a range, such as -3..3", source.place)
    low, high = context.ends(source.args)
    axis = None if target.kind == "name" and not context.table.has_value(target.text) else context.check(target)
    # A name such as x is free for an axis even where the sheet's x is the data.
    if axis is None or (target.kind == "name" and not context.sizes.is_single(axis)):
        return build.local(target.text), low, high
    if not axis.is_scalar:
        axis = build.index(axis, build.ONE)
    if not (axis.is_variable or (axis.op == "index" and axis.args[0].is_variable)):
        raise SheetError("an axis is a name or an entry of one, such as w[1]", target.place)
    return axis, low, high


def _label(context: Context, axis: Node) -> Node:
    return axis.args[0] if axis.op == "index" and context.sizes.is_single(axis.args[0]) else axis


def _coordinate(axis: Node) -> Node:
    return axis if axis.op == "local" else build.local(re.sub(r"\W+", "_", f"axis {unparse(axis)}"))


def _on_axes(value: Node, axes: list[Node]) -> Node:
    """The value as a function of the axes' coordinates."""
    changed: dict[Node, Node] = {}
    for axis in axes:
        if axis.op == "name":
            changed[axis] = _coordinate(axis)
        elif axis.op == "index":
            name = axis.args[0]
            changed[name] = entry_replaced(changed.get(name, name), axis, _coordinate(axis))
    return build.at(value, changed) if changed else value


def _layer(context: Context, syntax: Syntax, axes: list[Node]) -> Layer:
    if syntax.text == "network" and syntax.kind in ("name", "call") and "network" not in context.table.entries:
        if not context.shared.random_names:
            raise SheetError("a network is drawn from ~ lines, and the sheet has none", syntax.place)
        return Layer("network", tuple(map(context.check, syntax.args)), build.words("network"), syntax.place)
    named = syntax.kind == "call" and syntax.text in FIELDS | DATA and context.table.arity(syntax.text) is None
    kind, args = (syntax.text, syntax.args) if named else ("contour" if len(axes) == 2 else "curve", (syntax,))
    if kind in FIELDS:
        return _field(context, syntax, kind, args, axes)
    least, most = DATA[kind]
    if not least <= len(args) <= most:
        raise SheetError(f"{kind} takes {least if least == most else f'{least} to {most}'} arguments", syntax.place)
    parts, sizes = [context.check(arg) for arg in args], context.sizes
    for part in parts[1:]:
        if not sizes.fit(part.shape, Shape(parts[0].shape.rows, Size(1))):
            raise SheetError(f"{kind} needs a value for each row, but {sizes.both(parts[0], part)}", syntax.place)
    label = build.sub(parts[1], parts[0]) if kind == "arrow" and len(parts) == 2 else parts[-1]
    return Layer(kind, tuple(parts), label, syntax.place)


def _field(context: Context, syntax: Syntax, kind: str, args: tuple[Syntax, ...], axes: list[Node]) -> Layer:
    if len(axes) != FIELDS[kind] or len(args) != 1:
        example = "plot f for t in -3..3" if kind == "curve" else f"plot {kind}(L) for w[1] in -3..3, w[2] in -3..3"
        raise SheetError(
            f"this layer is written as in '{example}'; for data, use points, path or heatmap", syntax.place
        )
    typed = context.read(args[0])
    if kind == "boundary" and typed.kind == "chain" and typed.text == "=":
        left, right = [context.scalar(side, "a side of the boundary") for side in typed.args]
        return Layer(kind, (_on_axes(build.sub(left, right), axes),), build.compare("=", left, right), syntax.place)
    value = context.check(typed)
    if (
        kind == "curve"
        and (asked := context.table.formula(value) or value).op == "query"
        and asked.name == "distribution"
    ):
        query, axis = Query.of(asked), _coordinate(axes[0])
        subject = context.sizes.scalar(query.subjects[0], "what is plotted", syntax.place)
        density = query._replace(kind="density", subjects=(build.compare("=", subject, axis),)).node
        return Layer(kind, (_on_axes(density, [] if subject is axes[0] else axes),), asked, syntax.place)
    value = context.scalar(typed, "what is plotted", "; for data, use points, path or heatmap")
    return Layer(kind, (_on_axes(value, axes),), value, syntax.place)

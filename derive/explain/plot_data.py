"""The numbers behind a `plot` line. A figure needs no certified digits, so formulas run as generated NumPy."""

from __future__ import annotations

from contextlib import suppress
from fractions import Fraction
from typing import TYPE_CHECKING

import numpy

from derive.codegen.generated import lambdify, numeric_value
from derive.core import build
from derive.core.categories import text_of
from derive.core.document import Figure, Series
from derive.core.errors import SheetError, TooLarge, Undefined, Unsettled
from derive.core.limits import PLOTTED_VALUES
from derive.core.sheet import Layer, Plot
from derive.core.tree import Node
from derive.core.unparse import brief

if TYPE_CHECKING:
    from derive.teaching.solution import Solution

# How many intervals each range is cut into.
_INTERVALS = {"curve": 300, "contour": 80, "boundary": 80, "surface": 30}


def figure(solution: Solution, plot: Plot) -> Figure:
    if vertices := plot.layers[0].vertices:
        return Figure((Series("network", {"vertices": vertices}),), (), plot.caption)
    series = []
    for layer in plot.layers:
        try:
            with numpy.errstate(all="ignore"):
                series.append(_field(solution, plot, layer) if layer.kind in _INTERVALS else _data(solution, layer))
        except SheetError as error:
            raise solution.sheet.locate(error, layer.place) from None
    if len({one.data["dimensions"] for one in series}) > 1:
        raise SheetError("some layers lie in a plane and some in space; give each kind its own plot line", plot.place)
    return Figure(tuple(series), _axes(plot, series[0]), plot.caption)


def _values(solution: Solution, node: Node, layer: Layer) -> numpy.ndarray:
    derived = solution.derived
    if symbols := [name for name in derived.depends_on(node) if derived.meaning(name) is None]:
        raise SheetError(f"a plot needs numbers, but {symbols[0]} has no value; give it one, or a range", layer.place)
    if solution.use_numpy and layer.kind not in _INTERVALS:
        return numeric_value(derived, node)
    if layer.kind in _INTERVALS:
        try:
            # Unlike numeric_value, the function gives nan where there is no value, which leaves a gap.
            return numpy.asarray(lambdify(derived, node, leaves_gaps=True)(), dtype=float)
        except (ArithmeticError, ValueError) as error:
            raise SheetError(f"{brief(layer.label)} can't be drawn over this range: {error}", layer.place) from None
    value = solution.evaluator.value(node)
    return numpy.reshape(value.floats(), (value.rows, value.cols))


def _true_heights(solution: Solution, plot: Plot, layer: Layer) -> dict[int, float]:
    """Exact values at two ticks of the diagonal. This also keeps the plot to the limits, as generated code has none."""
    count, heights = _INTERVALS[layer.kind], {}
    for tick in () if solution.use_numpy else (count, count // 3 + 1):
        share = build.number(Fraction(tick, count))
        point = {axis: build.add(low, build.mul(build.sub(high, low), share)) for _, axis, low, high in plot.ranges}
        with suppress(Undefined, Unsettled):
            value = solution.evaluator.value(build.at(layer.parts[0], point))
            if not value.is_formula:
                heights[tick] = value.floats()[0]
    return heights


def _shows_rounding_error(heights: numpy.ndarray, true: dict[int, float]) -> bool:
    """Whether rounding errors would show. One tick alone may differ because it lies on a jump."""
    visible = (numpy.nanmax(heights) - numpy.nanmin(heights)) / 100
    drawn = {tick: heights[(tick,) * heights.ndim] for tick in true}
    return sum(abs(drawn[tick] - true[tick]) > max(visible, 1e-9 * abs(true[tick]), 1e-12) for tick in true) > 1


def _field(solution: Solution, plot: Plot, layer: Layer) -> Series:
    """A curve, contour, boundary or surface: a formula evaluated on a grid."""
    count = build.number(_INTERVALS[layer.kind])
    body, ticks = layer.parts[0], []
    for direction, (_, coordinate, low, high) in zip(("hcat", "vcat"), plot.ranges):
        fractions = build.div(build.span(build.ZERO, count), count)
        positions = build.add(low, build.mul(build.sub(high, low), fractions))
        ticks.append(_values(solution, positions, layer).ravel())
        if not ticks[-1][0] < ticks[-1][-1]:
            raise SheetError(f"the range {brief(low)}..{brief(high)} of a plot must go upwards", plot.place)
        body = build.fold(direction, coordinate, positions, body)
    true = _true_heights(solution, plot, layer)
    heights = _values(solution, body, layer)
    if not numpy.isfinite(heights).any():
        raise SheetError(f"{brief(layer.label)} has no value anywhere in the range of the plot", layer.place)
    heights = numpy.where(numpy.isfinite(heights), heights, numpy.nan)
    if _shows_rounding_error(heights.squeeze(), true):
        cause = "floating point loses its digits over this range; rewrite it, or change the range"
        raise SheetError(f"{brief(layer.label)} can't be drawn: {cause}", layer.place)
    dimensions = 3 if layer.kind == "surface" else 2
    return Series(layer.kind, {"ticks": ticks, "heights": heights, "dimensions": dimensions}, layer.label)


def _data(solution: Solution, layer: Layer) -> Series:
    """A layer that draws values as they are: points, a path, arrows, a span or a heatmap."""
    parts = [_values(solution, part, layer) for part in layer.parts]
    if sum(part.size for part in parts) > PLOTTED_VALUES:
        raise TooLarge(f"too many values to plot; the limit is {PLOTTED_VALUES:,}", layer.place)
    if not all(part.size and numpy.isfinite(part).all() for part in parts):
        raise SheetError(f"{brief(layer.label)} is empty or too large to be drawn", layer.place)
    data: dict[str, object] = {}
    match layer.kind, parts:
        case "heatmap", [matrix]:
            return Series(layer.kind, {"matrix": matrix, "dimensions": 2}, layer.label)
        case "masses", [values, chances, low, high]:
            points = numpy.hstack([values, chances])
            if all(names := [text_of(value) for value in values.ravel().tolist()]):
                data["categories"] = names
            elif not len(points := points[((low <= values) & (values <= high)).ravel()]):
                raise SheetError(f"{brief(layer.label)} has no value in the range of the plot", layer.place)
        case "classes", [points, labels]:
            points = numpy.hstack([points, labels]) if points.shape[1] == 1 else points
            data["labels"] = labels.ravel()
        case "arrow", [*start, end]:
            points = numpy.vstack([start[0].T if start else numpy.zeros_like(end.T), end.T])
        case "path", [values] if values.shape[1] == 1:
            points = numpy.hstack([numpy.arange(len(values))[:, None], values])
            data["by_step"] = True
        case "span", [columns]:
            points = columns.T
        case "points", [point] if point.shape[1] == 1:
            points = point.T
        case _:
            points = numpy.hstack(parts)
    if points.shape[1] not in (2, 3):
        cause = f"a point has 2 or 3 coordinates, but here it has {points.shape[1]}"
        raise SheetError(f"{cause}; {layer.kind} takes a row for each point, or a vector for each axis", layer.place)
    return Series(layer.kind, data | {"points": points, "dimensions": points.shape[1]}, layer.label)


def _axes(plot: Plot, first: Series) -> tuple[Node | None, ...]:
    """Labels in the sheet's notation: the ranges, then what is drawn against them."""
    labels: list[Node | None] = [label for label, *_ in plot.ranges]
    for layer in plot.layers:
        if layer.kind in ("points", "path") and len(layer.parts) == first.data["dimensions"]:
            return (*labels, *layer.parts[len(labels) :])
    alone = first.label if sum(layer.kind == first.kind for layer in plot.layers) == 1 else None
    if first.data.get("by_step"):
        return build.words("step"), alone
    return (*labels, alone) if first.kind in ("curve", "surface", "masses") else tuple(labels)

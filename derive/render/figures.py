"""Draws a figure with Matplotlib. The same figure gives the same bytes."""

from __future__ import annotations

import io
import warnings
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy
from matplotlib import style
from matplotlib.figure import Figure as Canvas
from matplotlib.lines import Line2D
from matplotlib.ticker import MaxNLocator

from derive.core.document import Figure, Report, Series
from derive.render.network_figure import draw_network
from derive.render.snippets import label

# Okabe and Ito's colours, which readers with colour blindness tell apart; the markers do it in black and white.
_COLOURS = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#000000")
_MARKERS = "os^Dv<>"
_STYLE = {
    "font.family": "STIXGeneral",
    "mathtext.fontset": "stix",
    "font.size": 11,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "legend.frameon": False,
    "svg.hashsalt": "derive",
    "pdf.fonttype": 42,
}
_NO_METADATA: dict[str, dict[str, Any]] = {
    "svg": {"Date": None, "Creator": None, "Format": None, "Type": None},
    "pdf": {"CreationDate": None, "Creator": None, "Producer": None},
    "png": {"Software": None},
}
_MOST_MARKED = 60
# Past this many points a layer is embedded as a picture, not as a shape for each.
_MOST_SHAPES = 5_000


class Pen(NamedTuple):
    axes: Any
    colour: str
    marker: str
    label: str
    # The points of every layer.
    scene: list[numpy.ndarray]


def draw(figure: Figure, report: Report, format: str) -> bytes:
    with style.context(["default", _STYLE]), warnings.catch_warnings(action="ignore"):
        if vertices := figure.series[0].data.get("vertices"):
            draw_network(canvas := Canvas(), vertices, lambda node: label(node, report))
        else:
            canvas = _on_axes(figure, report)
        picture = io.BytesIO()
        canvas.savefig(picture, format=format, dpi=160, metadata=_NO_METADATA[format])
    return picture.getvalue()


def _on_axes(figure: Figure, report: Report) -> Canvas:
    in_space = figure.series[0].data["dimensions"] == 3
    canvas = Canvas(figsize=(5.2, 4.2 if in_space else 3.4), layout="constrained" if in_space else "compressed")
    axes: Any = canvas.add_subplot(projection="3d", computed_zorder=False) if in_space else canvas.add_subplot()
    legend, scene = [], [series.data["points"] for series in figure.series if "points" in series.data]
    for position, series in enumerate(figure.series):
        text = label(series.label, report) if series.label else ""
        pen = Pen(axes, _COLOURS[position % len(_COLOURS)], _MARKERS[position % len(_MARKERS)], text, scene)
        legend += _LAYERS[series.kind](pen, series)
    for name, node in zip("xyz", figure.axes):
        if node:
            getattr(axes, f"set_{name}label")(label(node, report))
    if in_space:
        axes.set_box_aspect(None, zoom=0.88)
        axes.locator_params(nbins=5)
    if any(map(_needs_equal_aspect, figure.series)):
        axes.set_aspect("equal")
    if len(legend) > 1 or figure.series[0].kind in ("contour", "boundary"):
        canvas.legend(handles=legend, loc="outside upper center", ncols=min(len(legend), 4))
    return canvas


def _needs_equal_aspect(series: Series) -> bool:
    """Whether a right angle should look like one. Contours on ranges of unlike size would be a sliver."""
    if series.kind == "contour":
        width, height = map(numpy.ptp, series.data["ticks"])
        return bool(0.4 < width / height < 2.5)
    return series.kind in ("arrow", "span")


def _legend_entry(pen: Pen, **options: Any) -> list[Line2D]:
    return [Line2D([], [], color=pen.colour, label=pen.label, **options)]


def _curve(pen: Pen, series: Series) -> list[Line2D]:
    return list(pen.axes.plot(*series.data["ticks"], series.data["heights"].ravel(), color=pen.colour, label=pen.label))


def _contour(pen: Pen, series: Series) -> list[Line2D]:
    heights = series.data["heights"]
    # Levels at quantiles crowd towards a minimum, where the shape matters most.
    quantiles = numpy.nanquantile(heights, numpy.linspace(0.08, 0.97, 9) ** 2)
    figures = 2 if numpy.ptp(quantiles) > 0.5 * numpy.abs(quantiles).max() else 4
    levels = sorted({float(f"{level:.{figures}g}") for level in quantiles})
    lines = pen.axes.contour(*series.data["ticks"], heights, levels=levels, colors=pen.colour, linewidths=0.7)
    pen.axes.clabel(lines, fontsize=8, fmt="%g")
    return _legend_entry(pen, linewidth=0.7)


def _boundary(pen: Pen, series: Series) -> list[Line2D]:
    ticks, heights = series.data["ticks"], series.data["heights"]
    beyond = numpy.nanmax(numpy.abs(heights)) + 1
    pen.axes.contourf(*ticks, heights, levels=[0, beyond], colors=pen.colour, alpha=0.1)
    pen.axes.contour(*ticks, heights, levels=[0], colors=pen.colour, linewidths=1.4)
    return _legend_entry(pen)


def _surface(pen: Pen, series: Series) -> list[Line2D]:
    grid = numpy.meshgrid(*series.data["ticks"])
    pen.axes.plot_surface(
        *grid, series.data["heights"], color=pen.colour, alpha=0.3, edgecolor=pen.colour, linewidth=0.2
    )
    return _legend_entry(pen, linewidth=6, alpha=0.4)


def _markers(pen: Pen, points: numpy.ndarray, **options: Any) -> list[Line2D]:
    size = 5 if len(points) <= _MOST_MARKED else 2
    options = {"marker": pen.marker, "markersize": size, "rasterized": len(points) > _MOST_SHAPES} | options
    return list(pen.axes.plot(*points.T, color=pen.colour, label=pen.label, zorder=3, **options))


def _points(pen: Pen, series: Series) -> list[Line2D]:
    return _markers(pen, series.data["points"], linestyle="none")


def _masses(pen: Pen, series: Series) -> list[Line2D]:
    points = series.data["points"]
    if names := series.data.get("categories"):
        names = [name.replace("$", r"\$") for name in names]
        pen.axes.xaxis.update_units(names)
        points = numpy.column_stack([pen.axes.xaxis.convert_units(names), points[:, 1]])
    elif (points[:, 0] % 1 == 0).all():
        pen.axes.xaxis.set_major_locator(MaxNLocator(integer=True))
    pen.axes.vlines(points[:, 0], 0, points[:, 1], color=pen.colour, linewidth=1.1, alpha=0.6)
    return _markers(pen, points, linestyle="none")


def _path(pen: Pen, series: Series) -> list[Line2D]:
    points = series.data["points"]
    if series.data.get("by_step"):
        pen.axes.xaxis.set_major_locator(MaxNLocator(integer=True))
    return _markers(pen, points, markersize=3 if len(points) <= _MOST_MARKED else 0, linewidth=1.1)


def _classes(pen: Pen, series: Series) -> list[Line2D]:
    points, labels, legend = series.data["points"], series.data["labels"], []
    for position, value in enumerate(numpy.unique(labels)):
        colour, marker = _COLOURS[(position + 1) % len(_COLOURS)], _MARKERS[position % len(_MARKERS)]
        class_pen = pen._replace(colour=colour, marker=marker, label=f"{pen.label} = {value:g}")
        legend += _markers(class_pen, points[labels == value], linestyle="none")
    return legend[: len(_COLOURS)]


def _arrow(pen: Pen, series: Series) -> list[Line2D]:
    start, end = points = series.data["points"]
    if len(start) == 3:
        pen.axes.quiver(*start, *(end - start), color=pen.colour, arrow_length_ratio=0.1, zorder=4)
    else:
        pen.axes.annotate("", end, start, arrowprops={"arrowstyle": "-|>", "color": pen.colour, "shrinkA": 0})
    return list(pen.axes.plot(*points.T, color=pen.colour, label=pen.label))


def _span(pen: Pen, series: Series) -> list[Line2D]:
    """Draws the part of the line or plane that covers the projections of the origin and the other layers."""
    vectors = series.data["points"]
    directions = numpy.linalg.svd(vectors)[2][: numpy.linalg.matrix_rank(vectors)]
    pen = pen._replace(label=f"span of {pen.label}")
    if not 0 < len(directions) < vectors.shape[1]:
        return []
    projections = numpy.vstack([numpy.zeros_like(vectors[:1]), *pen.scene]) @ directions.T
    margin = 0.2 * numpy.ptp(projections, axis=0).max()
    ends = numpy.stack([projections.min(axis=0) - margin, projections.max(axis=0) + margin])
    if len(directions) == 1:
        return list(pen.axes.plot(*(ends @ directions).T, color=pen.colour, linestyle="--", label=pen.label))
    corners = numpy.stack(numpy.meshgrid(*ends.T), axis=-1) @ directions
    pen.axes.plot_surface(*corners.transpose(2, 0, 1), color=pen.colour, alpha=0.18, shade=False)
    # Looks along the plane from a little above it, so that it and its normal both show.
    normal = numpy.cross(*directions)
    eye = directions[1] + 0.45 * numpy.copysign(1, normal[2]) * normal
    pen.axes.view_init(*numpy.degrees([numpy.arctan2(eye[2], numpy.hypot(*eye[:2])), numpy.arctan2(eye[1], eye[0])]))
    return _legend_entry(pen, linewidth=6, alpha=0.3)


def _heatmap(pen: Pen, series: Series) -> list[Line2D]:
    matrix, axes = series.data["matrix"], pen.axes
    height, width = matrix.shape
    reach = numpy.abs(matrix).max() or 1
    colours = {"cmap": "RdBu", "vmin": -reach} if matrix.min() < 0 else {"cmap": "Blues", "vmin": 0}
    image = axes.imshow(
        matrix, extent=(0.5, width + 0.5, height + 0.5, 0.5), vmax=reach, interpolation="nearest", **colours
    )
    axes.figure.colorbar(image).ax.set_title(pen.label)
    for axis in (axes.xaxis, axes.yaxis):
        axis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))
    axes.set(xlabel="column", ylabel="row")
    return []


_LAYERS: dict[str, Callable[[Pen, Series], list[Line2D]]] = {
    "curve": _curve,
    "contour": _contour,
    "boundary": _boundary,
    "surface": _surface,
    "points": _points,
    "masses": _masses,
    "path": _path,
    "classes": _classes,
    "arrow": _arrow,
    "span": _span,
    "heatmap": _heatmap,
}

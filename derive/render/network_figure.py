"""Draws a graphical model: parents above their children, a box round each plate, and a chain from left to right."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import cache
from itertools import groupby
from typing import Any

import numpy
from matplotlib.patches import Ellipse, FancyArrowPatch, Rectangle
from matplotlib.textpath import TextPath

from derive.core.sheet import Vertex
from derive.core.tree import Node

# In inches: the height of a vertex, the gaps between vertices and between layers, and the margin of a plate.
_SIZE, _GAP, _RISE, _MARGIN = 0.46, 0.3, 0.95, 0.12
_WIDEST = 6.0
_BENDS = (0, 0.2, -0.2, 0.35, -0.35, 0.5, -0.5, 0.7, -0.7)


def draw_network(canvas: Any, vertices: Sequence[Vertex], written: Callable[[Node], str]) -> None:
    texts = [written(vertex.label) if vertex.label else r"$\cdots$" for vertex in vertices]
    widths = numpy.array(
        [max(_SIZE, TextPath((0, 0), text, size=11).get_extents().width / 72 + 0.24) for text in texts]
    )
    centres = _laid_out(vertices, widths)
    halves = numpy.column_stack([widths, numpy.full(len(widths), _SIZE)]) / 2
    axes = canvas.add_axes((0, 0, 1, 1))
    corners, shapes = [*(centres - halves), *(centres + halves)], []
    for vertex, centre, width in zip(vertices, centres, widths):
        fill = "0.82" if vertex.is_observed and vertex.label else "white"
        edge = "black" if vertex.label else "none"
        shapes.append(axes.add_patch(Ellipse(centre, width, _SIZE, facecolor=fill, edgecolor=edge, zorder=2)))
    for child, vertex in enumerate(vertices):
        for parent in vertex.parents:
            if vertex.label or vertices[parent].label or vertex.step == vertices[parent].step:
                bend, path = _route(centres, halves, parent, child)
                corners += list(path)
                style: dict[str, Any] = {
                    "connectionstyle": f"arc3,rad={bend}",
                    "arrowstyle": "-|>",
                    "mutation_scale": 11,
                }
                style |= {"patchA": shapes[parent], "patchB": shapes[child], "shrinkA": 0, "shrinkB": 0}
                axes.add_patch(FancyArrowPatch(centres[parent], centres[child], color="black", **style))
    captions = []
    for plate in dict.fromkeys(plate for vertex in vertices for plate in vertex.plates):
        inside = [place for place, vertex in enumerate(vertices) if plate in vertex.plates]
        # A plate that holds others is wider than they are.
        nested = max(len(vertices[place].plates) - vertices[place].plates.index(plate) for place in inside)
        low = (centres - halves)[inside].min(axis=0) - nested * numpy.array([_MARGIN, 2.2 * _MARGIN])
        high = (centres + halves)[inside].max(axis=0) + nested * _MARGIN
        spare = max(TextPath((0, 0), written(plate), size=9).get_extents().width / 72 + 0.12 - (high - low)[0], 0) / 2
        low[0], high[0] = low[0] - spare, high[0] + spare
        axes.add_patch(Rectangle(low, *(high - low), fill=False, edgecolor="0.4", linewidth=0.8))
        captions.append(((high[0] - 0.05, low[1] + 0.03), written(plate)))
        corners += [low, high]
    low, high = numpy.min(corners, axis=0) - 0.05, numpy.max(corners, axis=0) + 0.05
    scale = min(1, _WIDEST / (high - low).max())
    for centre, text in zip(centres, texts):
        axes.text(*centre, text, ha="center", va="center", size=11 * scale)
    for corner, text in captions:
        axes.text(*corner, text, ha="right", va="bottom", size=9 * scale)
    # A narrow figure is padded, so that a page does not stretch it.
    spare = max(_WIDEST * 0.85 - (high - low)[0] * scale, 0) / 2 / scale
    axes.set(xlim=(low[0] - spare, high[0] + spare), ylim=(low[1], high[1]))
    axes.set_axis_off()
    canvas.set_size_inches((high - low + [2 * spare, 0]) * scale)


def _layers(vertices: Sequence[Vertex]) -> list[int]:
    """Each vertex lies below its parents, and a root just above its first child. A chain's steps share a layer."""
    rows: list[object] = [vertex.step[0] if vertex.step else place for place, vertex in enumerate(vertices)]
    edges = {
        (rows[parent], rows[child])
        for child, vertex in enumerate(vertices)
        for parent in vertex.parents
        if not (vertex.step and (earlier := vertices[parent].step) and earlier[1] != vertex.step[1])
    }

    @cache
    def depth(row: object) -> int:
        return max((depth(above) + 1 for above, below in edges if below == row and above != row), default=0)

    def layer(row: object) -> int:
        return depth(row) or min((depth(below) - 1 for above, below in edges if above == row != below), default=0)

    # No two chains share a layer.
    keys = [(layer(row), str(row) if vertex.step else "") for row, vertex in zip(rows, vertices)]
    return [sorted(set(keys)).index(key) for key in keys]


def _laid_out(vertices: Sequence[Vertex], widths: numpy.ndarray) -> numpy.ndarray:
    """Each plate has a band of its own, beside whatever else is in its layers."""
    layers, count = _layers(vertices), len(vertices)
    tied = {
        layer
        for plate in {plate for vertex in vertices for plate in vertex.plates}
        for spanned in [[layer for layer, vertex in zip(layers, vertices) if plate in vertex.plates]]
        for layer in range(min(spanned), max(spanned))
    }
    blocks = [sum(above not in tied for above in range(layer)) for layer in layers]
    plates = list(dict.fromkeys(plate for vertex in vertices for plate in vertex.plates))
    bands = [tuple(map(plates.index, vertex.plates)) for vertex in vertices]
    x = numpy.arange(count, dtype=float)
    for sweep in range(5):
        for block in sorted(set(blocks), reverse=sweep % 2 == 1):
            members = [place for place in range(count) if blocks[place] == block]
            wanted = {}
            for place in members:
                others = [child for child in range(count) if place in vertices[child].parents]
                others = others if sweep % 2 else list(vertices[place].parents)
                step = vertices[place].step
                wanted[place] = step[1] if step else x[others].mean() if others else x[place]
            members.sort(key=lambda place: (bands[place], layers[place], wanted[place]))
            edge = 0.0
            for band, inside in groupby(members, key=bands.__getitem__):
                rows = [list(row) for _, row in groupby(inside, key=layers.__getitem__)]
                width = max(max((widths[row] + _GAP).sum() for row in rows), 0.9 * bool(band)) + 2 * _MARGIN * len(band)
                for row in rows:
                    spans = widths[row] + _GAP
                    x[row] = edge + (width - spans.sum()) / 2 + spans.cumsum() - spans / 2
                edge += width
            x[members] -= edge / 2
    if steps := {place: vertex.step[1] for place, vertex in enumerate(vertices) if vertex.step}:
        middle, pitch = (min(steps.values()) + max(steps.values())) / 2, widths[list(steps)].max() + 1.5 * _GAP
        x[list(steps)] = [(step - middle) * pitch for step in steps.values()]
    rise = _RISE + 2 * _MARGIN * (max(map(len, bands)) > 1)
    return numpy.column_stack([x, -rise * numpy.array(layers)])


def _route(centres: numpy.ndarray, halves: numpy.ndarray, start: int, end: int) -> tuple[float, numpy.ndarray]:
    """The least bend that keeps an arrow clear of the other vertices, and points on its way."""
    t, (a, b) = numpy.linspace(0, 1, 40)[:, None], centres[[start, end]]
    others = numpy.delete(numpy.arange(len(centres)), [start, end])

    def path(bend: float) -> numpy.ndarray:
        control = (a + b) / 2 + bend * numpy.array([b[1] - a[1], a[0] - b[0]])
        return (1 - t) ** 2 * a + 2 * t * (1 - t) * control + t**2 * b

    def hits(bend: float) -> int:
        return int(((((path(bend)[:, None] - centres[others]) / (halves[others] + 0.06)) ** 2).sum(axis=2) < 1).sum())

    bend = min(_BENDS, key=hits)
    return bend, path(bend)

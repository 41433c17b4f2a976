"""Breaks a formula into lines: at its loosest operators first, and inside brackets only when it must."""

from __future__ import annotations

import re
from collections.abc import Callable, Sequence
from itertools import pairwise
from operator import attrgetter
from typing import NamedTuple

from derive.render.layout.boxes import Array, Box, Fence, Fraction, Glyph, Root, Row, RowVector, Scaled, Scripts
from derive.render.layout.rows import DOT, QUAD, TRANSPOSE, edge, is_kind, words

# In ems: a formula higher than this would not leave room on a page for its caption.
_PAGE_HEIGHT = 46.0
_WIDEST_WORD, _NARROWEST_CELL = 11.0, 11.0
_MOST_TRANSPOSED = 8
_BROKEN_BEFORE = ("binary", "relation", "times")
_BROKEN_AFTER = ("comma", "space")


class Ruler(NamedTuple):
    """How a format measures boxes. A formula is scaled down as far as `min_scale` before it is broken up."""

    width: Callable[[Box], float]
    width_in_text: Callable[[Box], float]
    min_scale: float


PAPER = Ruler(attrgetter("width"), lambda box: box.width + box.spill, 0.8)


def wrap(box: Box, room: float, ruler: Ruler = PAPER) -> list[Box]:
    """Lines that each fit the room. The first has the whole room; the others leave space for an indent."""
    if _fits(box, room, ruler):
        return [box]
    narrower = room - ruler.width(QUAD) - ruler.width(DOT)
    lines: list[list[Box]] = [[]]
    for piece in pieces(box, narrower, ruler):
        if lines[-1] and ruler.width(Row(*lines[-1], piece)) > (narrower if len(lines) > 1 else room):
            lines.append([])
        lines[-1].append(piece)
    return [_with_product_sign(Row(*line)) for line in lines]


def pieces(box: Box, room: float, ruler: Ruler = PAPER) -> list[Box]:
    """The box as parts that each fit the room; a line may break between any two."""
    return [_scale_to_fit(piece, room, ruler) for piece in _Splitter(ruler).split(box, room)]


def text_pieces(text: str) -> list[str]:
    """The text cut inside any word, such as an address, that is too long to be sure of a line."""
    cuts = [
        word.start() + piece.start()
        for word in re.finditer(r"[^ ]{3,}", text)
        if (len(word[0]) > 12 or not word[0].isascii()) and Glyph(word[0], "text").width > _WIDEST_WORD
        for piece in re.finditer(r"(?:.[\u0300-\u036f]*){1,2}", word[0])
    ]
    return [text[start:stop] for start, stop in pairwise([0, *cuts, len(text)])]


def split_to_fit(widths: Sequence[float], room: float) -> list[slice]:
    """Slices that divide the items into as few runs as fit the room, with at least one item in each."""
    groups, start, used = [], 0, 0.0
    for position, size in enumerate(widths):
        if position > start and used + size > room:
            groups.append(slice(start, position))
            start, used = position, 0.0
        used += size
    return [*groups, slice(start, len(widths))]


def _fits(box: Box, room: float, ruler: Ruler) -> bool:
    return ruler.width(box) <= room and box.height <= _PAGE_HEIGHT


def _scale_to_fit(box: Box, room: float, ruler: Ruler) -> Box:
    if ruler.min_scale == 1 or _fits(box, room, ruler):
        return box
    return Scaled(box, min(room / box.width, _PAGE_HEIGHT / box.height))


def _with_product_sign(line: Row) -> Row:
    """A product that is broken across lines needs its sign written."""
    return Row(DOT, line) if is_kind(edge(line, 0), "times") else line


class _Splitter:
    def __init__(self, ruler: Ruler) -> None:
        self.ruler = ruler
        self.least_room = 3 * ruler.width(QUAD)

    def split(self, box: Box, room: float) -> list[Box]:
        room = max(room, self.least_room)
        if _fits(box, room, self.ruler):
            return [box]
        if isinstance(box, Row):
            return [piece for group in _unbreakable_groups(box.items) for piece in self._group(group, room)]
        if isinstance(box, Glyph):
            return self._glyph(box, room)
        if isinstance(box, Fence):
            return self._fence(box, room)
        if isinstance(box, Fraction | Root | Array) and _fits(box, room / self.ruler.min_scale, self.ruler):
            return [_scale_to_fit(box, room, self.ruler)]
        if isinstance(box, RowVector) and len(box.rows[0]) <= _MOST_TRANSPOSED:
            return self.split(Scripts(Array([[_unindented(cell)] for cell in box.rows[0]]), sup=TRANSPOSE), room)
        if isinstance(box, Fraction | Root) and (stacked := self._stacked(box, room)):
            return [stacked]
        if isinstance(box, Fraction):
            return self.split(Row(Fence(Row(_operand(box.top), Glyph("/", "binary"), _operand(box.bottom)))), room)
        if isinstance(box, Root):
            exponent = Row(Glyph("1", "number"), Glyph("/"), box.index or Glyph("2", "number"))
            return self.split(Scripts(Fence(box.body), sup=exponent), room)
        if isinstance(box, Scripts):
            return self._scripts(box, room)
        return self._array(box, room) if isinstance(box, Array) else [box]

    def _group(self, items: Sequence[Box], room: float) -> list[Box]:
        """Items with no place to break between them: the widest is split, and its neighbours join its end pieces."""
        widths = [self.ruler.width(item) for item in items]
        if len(items) > 1 and sum(widths) <= room and _fits(whole := Row(*items), room, self.ruler):
            return [whole]
        widest = widths.index(max(widths))
        rest = sum(widths) - widths[widest]
        if rest > room / 2:
            return [piece for item in items for piece in self.split(item, room)]
        return _attach_ends(items[:widest], self.split(items[widest], room - rest), items[widest + 1 :])

    def _stacked(self, box: Fraction | Root, room: float) -> Box | None:
        """A fraction or a root with its parts on a few lines each, where the medium can draw one."""
        if self.ruler.min_scale == 1 or room < _NARROWEST_CELL or box.width > 4 * room:
            return None
        if isinstance(box, Root):
            return Root(self._cell(box.body, room - 2.5), box.index)
        return Fraction(self._cell(box.top, room - 1.5), self._cell(box.bottom, room - 1.5))

    def _glyph(self, glyph: Glyph, room: float) -> list[Box]:
        widths = [self.ruler.width(Glyph(character, glyph.kind, glyph.font)) for character in glyph.text]
        return [Glyph(glyph.text[run], glyph.kind, glyph.font) for run in split_to_fit(widths, room)]

    def _fence(self, fence: Fence, room: float) -> list[Box]:
        size = "tall" if fence.body.is_tall else ""
        opening, closing = Glyph(fence.open, "open", size), Glyph(fence.close, "close", size)
        inner = self.split(fence.body, max(room - self.ruler.width(Row(opening, closing)), room * 0.9))
        if len(inner) == 1:
            return [Fence(inner[0], fence.open, fence.close)]
        return _attach_ends([opening], inner, [closing])

    def _scripts(self, box: Scripts, room: float) -> list[Box]:
        rest = self.ruler.width(box) - self.ruler.width(box.base)
        if rest <= room / 2:
            *first, last = self.split(box.base, room - rest)
            return [*first, _attach_scripts(last, box)]
        if _fits(box, room / self.ruler.min_scale**2, self.ruler):
            return [box]
        # Scripts as wide as a line come down to the baseline, as they are typed.
        lowered = [Row(Glyph(sign), Fence(script)) for sign, script in (("_", box.sub), ("^", box.sup)) if script]
        return self._group([box.base, *lowered], room)

    def _array(self, array: Array, room: float) -> list[Box]:
        """Long entries take several lines; a matrix that still does not fit is cut into labelled blocks."""
        em = self.ruler.width(QUAD)
        share = (room - em) / len(array.column_widths) - 2.1 * em
        cell_room = share if share >= _NARROWEST_CELL * em else max(room - 3.1 * em, room / 2)
        cells = [[self._cell(cell, cell_room) for cell in row] for row in array.rows]
        is_wrapped = any(new is not old for pair in zip(cells, array.rows) for new, old in zip(*pair))
        align = "l" if is_wrapped else array.align
        whole = Array(cells, array.open, array.close, align, array.bar)
        widths = [max(map(self.ruler.width, column)) + em for column in zip(*cells)]
        across = split_to_fit(widths, room - (2 if array.bar else 1) * em)
        down = split_to_fit([height + whole.gap + 0.05 for height in whole.row_heights], _PAGE_HEIGHT - 1)
        if len(across) == len(down) == 1:
            return [whole]
        blocks: list[Box] = []
        for rows in down:
            for columns in across:
                bar = array.bar - columns.start if columns.start < array.bar < columns.stop else 0
                opening = array.open if columns.start == 0 else ""
                closing = array.close if columns.stop == len(widths) else ""
                block = Array([row[columns] for row in cells[rows]], opening, closing, align, bar)
                parts = [_label("row", rows)] * (len(down) > 1) + [_label("column", columns)] * (len(across) > 1)
                blocks.append(Scripts(block, sub=words(", ".join(parts)), limits=True))
        return blocks

    def _cell(self, cell: Box, room: float) -> Box:
        first, *rest = wrap(cell if _fits(cell, room, self.ruler) else _unindented(cell), room, self.ruler)
        return Array([[first], *[[Row(QUAD, line)] for line in rest]], "", "", "l") if rest else first


def _unbreakable_groups(items: Sequence[Box]) -> list[list[Box]]:
    groups: list[list[Box]] = [[]]
    for item in items:
        if groups[-1] and (is_kind(item, *_BROKEN_BEFORE) or is_kind(groups[-1][-1], *_BROKEN_AFTER)):
            groups.append([])
        groups[-1].append(item)
    return groups


def _attach_ends(before: Sequence[Box], inner: list[Box], after: Sequence[Box]) -> list[Box]:
    if before:
        inner[0] = Row(*before, inner[0])
    if after:
        inner[-1] = Row(inner[-1], *after)
    return inner


def _attach_scripts(last: Box, box: Scripts) -> Box:
    """The last piece of a base, with the scripts on its last item."""
    if isinstance(last, Row) and last.items:
        return Row(*last.items[:-1], _attach_scripts(last.items[-1], box))
    return Scripts(last, box.sub, box.sup, box.limits)


def _unindented(cell: Box) -> Box:
    return Row(*cell.items[1:]) if isinstance(cell, Row) and cell.items[:1] == (QUAD,) else cell


def _operand(box: Box) -> Box:
    return box if isinstance(box, Glyph | Fence) else Fence(box)


def _label(noun: str, run: slice) -> str:
    return f"{noun} {run.stop}" if run.stop == run.start + 1 else f"{noun}s {run.start + 1}–{run.stop}"

"""Common glyphs, and helpers that build and inspect rows of boxes."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import groupby

from derive.render.layout.boxes import Box, Glyph, Row, Scripts

TIMES = Glyph("", "times")
THIN_TIMES = Glyph("\u2009", "times")
THIN = Glyph("\u2009", "space")
SPACE = Glyph(" ", "space")
QUAD = Glyph("\u2003", "space")
COMMA = Glyph(",", "comma")
DOT = Glyph("⋅", "binary")
MINUS_SIGN = Glyph("−")
SLASH = Glyph("/")
ELLIPSIS = Glyph("⋯")
TRANSPOSE = Glyph("⊤")


def listed(boxes: Sequence[Box], separator: Box = COMMA) -> Box:
    items = [item for box in boxes for item in (separator, box)][1:]
    return items[0] if len(items) == 1 else Row(*items)


def words(text: str) -> Row:
    """Text that a line may break in."""
    items = [item for word in text.split(" ") for item in (SPACE, Glyph(word, "text"))][1:]
    return Row(*[item for item in items if item.text])


def edge(box: Box, side: int) -> Box:
    """The first (side 0) or last (side -1) box inside nested rows."""
    while True:
        if isinstance(box, Row) and box.items:
            box = box.items[side]
        elif isinstance(box, Scripts) and side == 0:
            box = box.base
        else:
            return box


def first_visible(box: Box) -> Box:
    """The first box of a line, after any indent."""
    while isinstance(box, Row) and (visible := [item for item in box.items if not is_kind(item, "space", "times")]):
        box = visible[0]
    return box


def join_text_runs(items: Sequence[Box]) -> list[Box]:
    """The items, with each run of words and the spaces between them as one glyph."""
    joined: list[Box] = []
    for is_text, run in groupby(items, key=lambda item: item is SPACE or is_kind(item, "text")):
        boxes = list(run)
        joined += [Glyph("".join(box.text for box in boxes if isinstance(box, Glyph)), "text")] if is_text else boxes
    return joined


def is_kind(box: Box, *kinds: str) -> bool:
    return isinstance(box, Glyph) and box.kind in kinds

"""The layout tree: what a formula looks like, with nothing left of what it means.

Each box knows its width and height in ems of Computer Modern, as a displayed formula. Both are estimates that err on
the large side, so what fits by them fits on the page.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

from derive.render.layout.metrics import glyph_width

LINE = 1.2
SCRIPT_SCALE = 0.81
# Higher than this, a box needs brackets that grow.
_TALL = 1.75


class Box:
    __slots__ = ("width", "height")
    width: float
    height: float

    @property
    def spill(self) -> float:
        """How much wider it is in text or in a fraction, where the limits of an operator move to its side."""
        return 0

    @property
    def is_tall(self) -> bool:
        return self.height > _TALL


class Glyph(Box):
    """A run of characters. The kinds:

    letter, number, symbol   ordinary matter; a letter is italic
    word, function           upright; a function is spaced like `log`
    binary, relation, comma  with their spacing; a line may break at them
    times                    the invisible sign between factors, which may hold a thin space
    large                    an operator such as ∑
    open, close              half of a pair of brackets that a line break has parted
    text, space              words in the font of the prose, and the gaps between them
    """

    __slots__ = ("text", "kind", "font")

    def __init__(self, text: str, kind: str = "symbol", font: str = "") -> None:
        self.text, self.kind, self.font = text, kind, font
        self.width = glyph_width(text, kind, font)
        self.height = 1.8 if kind == "large" else LINE


class Row(Box):
    """Boxes side by side. `plain`, if set, is the text that a terminal prints for the whole row."""

    __slots__ = ("items", "plain")

    def __init__(self, *items: Box, plain: str = "") -> None:
        self.items, self.plain = items, plain
        self.width = sum([item.width for item in items])
        self.height = max([item.height for item in items], default=LINE)

    @property
    def spill(self) -> float:
        return sum([item.spill for item in self.items])


class Fraction(Box):
    """A compact fraction is set small even in a display."""

    __slots__ = ("top", "bottom", "compact")

    def __init__(self, top: Box, bottom: Box, compact: bool = False) -> None:
        self.top, self.bottom, self.compact = top, bottom, compact
        self.width = max(top.width + top.spill, bottom.width + bottom.spill) * (SCRIPT_SCALE if compact else 1) + 0.25
        self.height = 1.4 if compact else top.height + bottom.height


class Scripts(Box):
    """With `limits`, the scripts stand under and over the base."""

    __slots__ = ("base", "sub", "sup", "limits", "_spill")

    def __init__(self, base: Box, sub: Box | None = None, sup: Box | None = None, limits: bool = False) -> None:
        self.base, self.sub, self.sup, self.limits = base, sub, sup, limits
        scripts = [script for script in (sub, sup) if script]
        width = max(script.width + script.spill for script in scripts) * SCRIPT_SCALE + 0.05
        self.width = max(base.width, width + 0.3 * isinstance(base, Glyph)) if limits else base.width + width
        self._spill = base.width + width - self.width if limits and isinstance(base, Glyph) else base.spill
        self.height = base.height + sum(0.7 * script.height - (0 if limits else 0.7) for script in scripts)

    @property
    def spill(self) -> float:
        return self._spill


class Root(Box):
    __slots__ = ("body", "index")

    def __init__(self, body: Box, index: Box | None = None) -> None:
        self.body, self.index = body, index
        self.width = body.width + (1.05 if body.height > LINE else 0.85) + (0.7 * index.width if index else 0)
        self.height = body.height + 0.2

    @property
    def spill(self) -> float:
        return self.body.spill


class Fence(Box):
    """A body in brackets, either of which may be ''."""

    __slots__ = ("body", "open", "close")

    def __init__(self, body: Box, open: str = "(", close: str = ")") -> None:
        self.body, self.open, self.close = body, open, close
        self.width = body.width + (2.0 if body.is_tall else glyph_width(open + close, "symbol", ""))
        self.height = body.height

    @property
    def spill(self) -> float:
        return self.body.spill


class Accent(Box):
    """`mark` is hat, tilde, bar, dot, ddot or vec."""

    __slots__ = ("body", "mark")

    def __init__(self, body: Box, mark: str) -> None:
        self.body, self.mark = body, mark
        self.width, self.height = max(body.width, 0.5), body.height + 0.1

    @property
    def is_wide(self) -> bool:
        """Whether the mark must stretch over more than a letter."""
        return self.body.width > 1.15 or isinstance(self.body, Row) and len(self.body.items) > 1


class Array(Box):
    """A matrix, or lines one under another. `align` is l, c or r; `bar` counts the columns before a vertical rule."""

    __slots__ = ("rows", "open", "close", "align", "bar", "column_widths", "row_heights", "gap")

    def __init__(
        self, rows: Sequence[Sequence[Box]], open: str = "[", close: str = "]", align: str = "c", bar: int = 0
    ) -> None:
        self.rows, self.open, self.close, self.align, self.bar = rows, open, close, align, bar
        self.column_widths = [max(cell.width for cell in column) for column in zip(*rows)]
        self.row_heights = [max(cell.height for cell in row) for row in rows]
        highest = max(self.row_heights)
        # Extra space between rows, so that fractions do not touch.
        self.gap = 0 if highest < 1.39 or len(rows) == 1 else 0.45 if highest <= _TALL else 1
        self.width = sum(self.column_widths) + len(self.column_widths) + (1.8 if bar else 0.8 if open or close else 0)
        self.height = sum(self.row_heights) + (self.gap + 0.05) * len(rows)


class RowVector(Array):
    """A row of scalars, which may be set as a transposed column where it is too wide."""

    __slots__ = ()


class Binomial(Array):
    """A binomial coefficient, which a format must not spell as a column of two."""

    __slots__ = ()


class Scaled(Box):
    """A box scaled down to fit: the last resort for what cannot be broken."""

    __slots__ = ("body", "factor")

    def __init__(self, body: Box, factor: float) -> None:
        self.body, self.factor = body, factor
        self.width, self.height = body.width * factor, body.height * factor


class Displayed(NamedTuple):
    """A formula that the user's prose sets on a line of its own."""

    box: Box


# Running text: plain strings, with formulas among them.
Inline = Sequence[str | Box]

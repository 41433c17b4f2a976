"""A layout tree as Unicode text. Matrices take several lines; everything else stays on one."""

from __future__ import annotations

import re
import unicodedata
from collections.abc import Sequence
from functools import lru_cache
from typing import NamedTuple

from derive.render.characters import printable
from derive.render.layout.boxes import (
    Accent,
    Array,
    Binomial,
    Box,
    Fence,
    Fraction,
    Glyph,
    Inline,
    Root,
    Row,
    Scaled,
    Scripts,
)
from derive.render.layout.metrics import columns
from derive.render.layout.rows import MINUS_SIGN, SLASH, edge, is_kind

_SUPERSCRIPTS = dict(zip("0123456789+-−=()nikmtT⊤†∗′*djp", "⁰¹²³⁴⁵⁶⁷⁸⁹⁺⁻⁻⁼⁽⁾ⁿⁱᵏᵐᵗᵀᵀ†*′*ᵈʲᵖ"))
_SUBSCRIPTS = dict(zip("0123456789+-−=ijkmnt", "₀₁₂₃₄₅₆₇₈₉₊₋₋₌ᵢⱼₖₘₙₜ"))
_MARKS = {"hat": "\u0302", "tilde": "\u0303", "bar": "\u0304", "dot": "\u0307", "ddot": "\u0308", "vec": "\u20d7"}
# The top, middle and bottom of each bracket that spans lines.
_TALL = {"(": "⎛⎜⎝", ")": "⎞⎟⎠", "[": "⎡⎢⎣", "]": "⎤⎥⎦", "{": "⎧⎨⎩", "}": "⎫⎬⎭", "|": "│││"}
_SUBSTITUTES = {"⋅": "·", "\u2009": " ", "\u2003": "  ", "∑": "Σ", "∏": "Π", "∗": "*", "ϕ": "φ", "ϵ": "ε"}
_BOLD = {"0": "𝟎", "1": "𝟏"}
_DOUBLE = dict(zip("CENPQRZ", "ℂ𝔼ℕℙℚℝℤ"))
_ENDS_IN_SCRIPT = re.compile(r"([_^][^\s()]*[^\s()]|\*)$")


class Picture(NamedTuple):
    """Lines of text of equal width. `baseline` is the index of the line that aligns with the text around it."""

    lines: Sequence[str]
    baseline: int = 0

    @property
    def width(self) -> int:
        return columns(self.lines[0])


def line(text: str) -> Picture:
    return Picture((text,))


def beside(pictures: Sequence[Picture]) -> Picture:
    if all(len(picture.lines) == 1 for picture in pictures):
        return line("".join([picture.lines[0] for picture in pictures]))
    above = max(picture.baseline for picture in pictures)
    below = max(len(picture.lines) - picture.baseline for picture in pictures)
    strips = []
    for picture in pictures:
        blank = [" " * picture.width]
        after = below - len(picture.lines) + picture.baseline
        strips.append(blank * (above - picture.baseline) + list(picture.lines) + blank * after)
    return Picture(["".join(parts) for parts in zip(*strips)], above)


def padded(picture: Picture, width: int, align: str = "l") -> Picture:
    spare = max(width - picture.width, 0)
    before = {"l": 0, "c": spare // 2, "r": spare}[align]
    return Picture([" " * before + text + " " * (spare - before) for text in picture.lines], picture.baseline)


def draw(box: Box) -> Picture:
    return _DISPLAYED.draw(box)


def flat(box: Box) -> str:
    """The box on one line, with the spaces at its ends that `one_line` strips."""
    return _ON_ONE_LINE.draw(box).lines[0]


def one_line(box: Box) -> str:
    return flat(box).strip(" ")


def text_line(text: Inline) -> str:
    return "".join(printable(part) if isinstance(part, str) else one_line(part) for part in text)


class _Painter:
    def __init__(self, flat: bool, tight: bool = False) -> None:
        self.flat, self.tight = flat, tight
        # Breaking a formula measures its parts again and again.
        self.draw = lru_cache(maxsize=4096)(self._draw)

    def _draw(self, box: Box) -> Picture:
        match box:
            case Glyph():
                return line(self.glyph(box))
            case Row():
                return line(box.plain) if box.plain else self.row(box)
            case Scripts():
                return self.scripts(box)
            case Fence():
                return _bracketed(self.draw(box.body), box.open, box.close)
            case Fraction():
                return beside([self.operand(box.top, True), line("/"), self.operand(box.bottom, False)])
            case Root():
                index = _script(box.index, _SUPERSCRIPTS, "") if box.index else ""
                is_bare = isinstance(box.body, Glyph | Fence)
                return beside([line(f"{index}√"), self.draw(box.body if is_bare else Fence(box.body))])
            case Accent():
                text = one_line(box.body)
                if columns(text) == 1:
                    return line(unicodedata.normalize("NFC", text + _MARKS[box.mark]))
                return line(f"{box.mark}({text})")
            case Binomial():
                return line(f"C({', '.join(one_line(cell) for (cell,) in box.rows)})")
            case Array():
                return self.array(box)
        assert isinstance(box, Scaled)
        return self.draw(box.body)

    def glyph(self, glyph: Glyph) -> str:
        text = _SUBSTITUTES.get(glyph.text) or printable(glyph.text).replace("\u2009", " ")
        if glyph.font:
            return {"bold": _BOLD, "double": _DOUBLE}.get(glyph.font, {}).get(text, text)
        if self.tight or text == "·":
            return text
        return {"binary": f" {text} ", "relation": f" {text} ", "comma": f"{text} "}.get(glyph.kind, text)

    def row(self, row: Row) -> Picture:
        items = _flattened(row)
        pictures: list[Picture] = []
        for before, item, after in zip([None, *items], items, [*items[1:], None]):
            picture = self.draw(item)
            if isinstance(item, Fraction) and (_runs_into(after, "⋅⊙⊘/") or _runs_into(before, "⋅⊘/")):
                is_half = picture.lines == ("1/2",)
                picture = line("½") if is_half else _bracketed(picture, "(", ")")
            if item is MINUS_SIGN and isinstance(after, Fraction) and is_kind(after.top, "number"):
                picture = line("-")
            if pictures and before and _needs_gap(before, item, pictures[-1], picture):
                pictures.append(line(" "))
            if picture.lines[0]:
                pictures.append(picture)
        return beside(pictures)

    def operand(self, box: Box, is_top: bool) -> Picture:
        """A part of a fraction that is written with a slash."""
        items = _flattened(box)
        is_evaluated = any(
            isinstance(item, Scripts) and isinstance(item.base, Fence) and not item.base.open for item in items
        )
        if is_evaluated or SLASH in items and not self.tight:
            is_bare = False
        elif is_top:
            is_bare = not any(isinstance(item, Fraction) or _is_loose(item) for item in items)
        else:
            is_differential = len(items) == 2 and isinstance(items[0], Glyph) and items[0].text in ("∂", "d")
            is_differential |= len(items) == 2 and is_kind(items[0], "word", "function")
            is_single = len(items) == 1 and not isinstance(items[0], Fraction) and not one_line(box).startswith("-")
            is_bare = is_single or is_differential
        return self.draw(box if is_bare else Fence(box))

    def scripts(self, box: Scripts) -> Picture:
        base = self.draw(box.base)
        if box.limits and box.sub and isinstance(box.base, Array) and not self.flat:
            label = line(f"({one_line(box.sub)})")
            width = max(base.width, label.width)
            return Picture([*padded(base, width).lines, *padded(label, width, "c").lines], base.baseline)
        sub = _script(box.sub, _SUBSCRIPTS | ({",": ","} if box.limits else {}), "_") if box.sub else ""
        # A small upper limit after a bracket would read as a power.
        sup = _script(box.sup, {} if box.limits and sub.endswith(")") else _SUPERSCRIPTS, "^") if box.sup else ""
        # The power T would read as a transpose.
        if box.sup and one_line(box.sup) == "T" and not box.limits and base.lines[0][-1:] not in _DOUBLE.values():
            sup = "^T"
        if len(base.lines) == 1:
            return line(base.lines[0] + (sup + sub if sup in ("*", "′") else sub + sup))
        width = max(columns(sub), columns(sup))
        scripts = [sup, *[""] * (len(base.lines) - 2), sub]
        return beside([base, Picture([padded(line(text), width).lines[0] for text in scripts], base.baseline)])

    def array(self, array: Array) -> Picture:
        cells = [[self.draw(cell) for cell in row] for row in array.rows]
        if self.flat:
            rows = [
                "".join(_gap(array, at, ", ") + cell.lines[0].lstrip() for at, cell in enumerate(row)) for row in cells
            ]
            if (array.open, array.close) == ("{", ""):
                return line(
                    "{" + "; ".join(row.replace(", if ", " if ").replace(", other", " other") for row in rows) + "}"
                )
            return line(array.open + "; ".join(rows) + array.close)
        widths = [max(cell.width for cell in column) for column in zip(*cells)]
        lines: list[str] = []
        for row in cells:
            parts = [
                (line(_gap(array, at, "  ")), padded(cell, widths[at], array.align)) for at, cell in enumerate(row)
            ]
            lines += beside([part for pair in parts for part in pair]).lines
        return _bracketed(Picture(lines, (len(lines) - 1) // 2), array.open, array.close)


def _gap(array: Array, column: int, gap: str) -> str:
    return "" if column == 0 else " │ " if column == array.bar else gap


def _flattened(box: Box) -> list[Box]:
    """The boxes inside nested rows. A row with `plain` text counts as one box."""
    if isinstance(box, Row) and not box.plain:
        return [inner for item in box.items for inner in _flattened(item)]
    return [box]


def _is_loose(box: Box) -> bool:
    return (
        is_kind(edge(box, 0), "large", "relation", "comma", "text")
        or is_kind(box, "binary")
        and not _runs_into(box, "⋅")
    )


def _runs_into(neighbour: Box | None, signs: str) -> bool:
    """Whether a fraction with a slash would run into what stands beside it."""
    if neighbour is None or is_kind(neighbour, "relation", "comma", "space", "open", "close"):
        return False
    if isinstance(neighbour, Glyph) and neighbour.kind in ("binary", "symbol"):
        return neighbour.text in signs
    return not is_kind(edge(neighbour, 0), "large") or "⊙" in signs


def _needs_gap(before: Box, item: Box, left: Picture, right: Picture) -> bool:
    last, first = left.lines[left.baseline], right.lines[right.baseline]
    if not first or last.endswith((" ", "·")) or first[0] in " ·,;/!" or is_kind(item, "close"):
        return False
    if len(left.lines) > 1 and len(right.lines) > 1:
        return True
    if is_kind(edge(before, 0), "large") or isinstance(before, Scripts) and before.limits:
        return True
    if is_kind(edge(item, 0), "function", "large") and last[-1] not in "−(":
        return True
    if is_kind(before, "function") and first[0].isalnum():
        return True
    return bool(_ENDS_IN_SCRIPT.search(last)) and (first[0] != "(" or is_kind(before, "times"))


def _bracketed(body: Picture, opening: str, closing: str) -> Picture:
    if len(body.lines) == 1:
        return line(opening + body.lines[0] + closing)

    def tall(bracket: str) -> list[str]:
        top, middle, bottom = list(_TALL.get(bracket, "")) or [bracket] * 3
        return [top, *[middle] * (len(body.lines) - 2), bottom]

    return Picture(["".join(parts) for parts in zip(tall(opening), body.lines, tall(closing))], body.baseline)


def _script(box: Box, small: dict[str, str], sign: str) -> str:
    text = _IN_A_SCRIPT.draw(box).lines[0]
    # Small letters suit indices, but not words.
    if all(character in small for character in text) and not re.search("[a-z]{3}", text):
        return "".join(small[character] for character in text)
    if sign == "_" and ":" in text and "=" not in text:
        return f"[{text}]"
    is_product = sign == "^" and isinstance(box, Row) and not text.startswith("⊙")
    is_one_piece = isinstance(box, Fence) or not is_product and re.fullmatch(r"[\w,]+|⊙\w+|.", text)
    return sign + (text if is_one_piece else f"({text})")


_DISPLAYED, _ON_ONE_LINE, _IN_A_SCRIPT = _Painter(flat=False), _Painter(flat=True), _Painter(flat=True, tight=True)

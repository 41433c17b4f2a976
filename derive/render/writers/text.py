"""A report for the terminal."""

from __future__ import annotations

import re
from collections.abc import Sequence
from textwrap import indent

from derive.core.document import Report
from derive.render.characters import printable
from derive.render.layout.boxes import Box, Inline, Row
from derive.render.layout.breaking import Ruler, pieces, split_to_fit
from derive.render.layout.metrics import columns
from derive.render.layout.rows import first_visible, is_kind
from derive.render.math_formats.unicode_math import Picture, beside, draw, flat, line, one_line, padded, text_line
from derive.render.writers.page import Chain, Table
from derive.render.writers.writer import TONE_MARKS, Writer, notice_label

_MARGIN = "   "
_NARROWEST = 30
# Holds a formula together while its paragraph is wrapped. No user's text has it, as it is a control character.
_NO_BREAK = "\x1f"


def _width_in_text(box: Box) -> int:
    return columns(flat(box))


_IN_TEXT = Ruler(_width_in_text, _width_in_text, 1)


class TextWriter(Writer):
    ruler = Ruler(lambda box: draw(box).width, _width_in_text, 1)
    has_asides = True

    def __init__(self, width: int) -> None:
        super().__init__()
        self.room = max(width, _NARROWEST)

    def document(self, bodies: list[str], reports: Sequence[Report]) -> str:
        return "".join(f"{text.rstrip()}\n" for text in "\n\n\n".join(bodies).split("\n"))

    def heading(self, text: Inline, level: int) -> str:
        lines = _wrap_text(text, int(self.room))
        return "\n".join([*lines, ("═" if level == 1 else "─") * max(map(columns, lines))])

    def paragraph(self, text: Inline) -> str:
        return "\n".join(_wrap_text(text, int(self.room)))

    def with_lead_in(self, text: Inline, body: str, is_label: bool = False) -> str:
        return f"{self.paragraph(text)}\n{body}"

    def indented(self, body: str) -> str:
        return indent(body, _MARGIN)

    def choices(self, options: list[tuple[str, Inline]]) -> str:
        room = int(self.room) - len(_MARGIN)
        return self.indented(
            "\n".join(row for letter, text in options for row in _wrap_text([f"({letter}) ", *text], room))
        )

    def chain(self, chain: Chain, boxed: bool) -> str:
        lefts = [draw(part.left or Row()) for part in chain.lines]
        margin = max(left.width for left in lefts)
        pictures = [draw(part.box or Row()) for part in chain.lines]
        widest = max(picture.width for picture in pictures)
        room = int(self.room) - len(_MARGIN) - margin
        lines: list[str] = []
        for position, (part, picture) in enumerate(zip(chain.lines, pictures)):
            if part.box is None:
                lines += [" " * (margin + 3) + text for text in _wrap_text(["(", *part.rule, ")"], room - 3)]
                continue
            if part.rule:
                rule = line(f"   ({text_line(part.rule)})")
                picture = beside([padded(picture, widest if chain.in_column else 0), rule])
            # A matrix would run into the one above it, or into another statement.
            tall = [len(drawn.lines) > 1 for drawn in (picture, pictures[position - 1])]
            starts_anew = part.left or not is_kind(first_visible(part.box), "relation", "binary")
            if position and (all(tall) or any(tall) and starts_anew):
                lines.append("")
            lines += beside([padded(lefts[position], margin, "r"), picture]).lines
        return self.indented("\n".join(lines))

    def side_by_side(self, formulas: list[Box], boxed: bool) -> str:
        rows = [beside([line(_MARGIN), draw(formula), line("  ")]) for formula in formulas]
        if not boxed:
            rows = [beside(rows[run]) for run in split_to_fit([row.width for row in rows], self.room)]
        gap = "\n\n" if any(len(row.lines) > 1 for row in rows) else "\n"
        return gap.join("\n".join(row.lines) for row in rows)

    def table(self, table: Table) -> str:
        def cell(text: Inline, wrap: float | None) -> Picture:
            lines = _wrap_text(text, int(wrap)) if wrap else [text_line(text)]
            return Picture([padded(line(part), max(map(columns, lines))).lines[0] for part in lines])

        def row_text(row: list[Picture]) -> str:
            cells = map(padded, row, widths, table.aligns)
            return "\n".join(beside([part for cell in cells for part in (cell, line("  "))]).lines)

        rows = [list(map(cell, row, table.widths)) for row in (table.header, *table.rows) if row]
        widths = [max(picture.width for picture in column) for column in zip(*rows)]
        texts = list(map(row_text, rows))
        if table.header:
            texts.insert(1, "  ".join("─" * width for width in widths))
        return self.indented("\n".join(texts))

    def notice(self, tone: str, label: str, text: Inline) -> str:
        return self.paragraph([f"{TONE_MARKS[tone]} {notice_label(label, text)} ", *text])


def _wrap_text(text: Inline, width: int) -> list[str]:
    """The lines of the text, wrapped by terminal columns, which textwrap does not count."""

    def unbreakable(formula: Box) -> str:
        return " ".join(one_line(piece).replace(" ", _NO_BREAK) for piece in pieces(formula, width, _IN_TEXT))

    def cut(word: str) -> list[str]:
        return [word[run] for run in split_to_fit(list(map(columns, word)), width)]

    whole = "".join(printable(part) if isinstance(part, str) else unbreakable(part) for part in text)
    words = [part for word in re.findall(r"[^ ]+", whole) for part in (cut(word) if columns(word) > width else [word])]
    lines = split_to_fit([columns(word) + 1 for word in words], width + 1)
    return [" ".join(words[run]).replace(_NO_BREAK, " ") for run in lines]

"""A report as Markdown that renders on GitHub."""

from __future__ import annotations

import re
from collections.abc import Sequence

from derive.core.document import Report
from derive.render.characters import printable
from derive.render.layout.boxes import Box, Inline, Row
from derive.render.layout.breaking import split_to_fit, wrap
from derive.render.layout.rows import QUAD
from derive.render.math_formats.latex_math import WebLatex
from derive.render.writers.page import Chain, Table, as_box
from derive.render.writers.writer import TONE_MARKS, Writer, notice_label

_SPECIAL = re.compile(r"[\\`*_\[\]#|~!]")
# GitHub looks for mathematics after it has removed backslashes, so a dollar sign needs an element of its own.
_ENTITIES = str.maketrans({"&": "&amp;", "<": "&lt;", ">": "&gt;", "$": "<span>$</span>"})
_LIST_MARK = re.compile(r"^(\d*)([-+=.)])(?=\s|$|[-=])")
_format = WebLatex().format


class MarkdownWriter(Writer):
    room = 44.0
    figure_format = "png"

    def document(self, bodies: list[str], reports: Sequence[Report]) -> str:
        return self.join(bodies) + "\n"

    def heading(self, text: Inline, level: int) -> str:
        return f"{'#' * level} {_inline(text)}"

    def paragraph(self, text: Inline) -> str:
        return _LIST_MARK.sub(r"\1\\\2", _inline(text))

    def with_lead_in(self, text: Inline, body: str, is_label: bool = False) -> str:
        # GitHub does not set mathematics inside emphasis.
        is_bold = is_label and all(isinstance(part, str) for part in text)
        return self.join([f"**{_inline(text)}**" if is_bold else self.paragraph(text), body])

    def indented(self, body: str) -> str:
        # GitHub does not set displayed mathematics inside a list or a quotation reliably.
        return body

    def chain(self, chain: Chain, boxed: bool) -> str:
        body = chain_latex(chain, self.room)
        return _display(rf"\boxed{{{body}}}" if boxed else body)

    def side_by_side(self, formulas: list[Box], boxed: bool) -> str:
        latex = [rf"\boxed{{{_format(formula)}}}" if boxed else _format(formula) for formula in formulas]
        lines = split_to_fit([formula.width + 2.5 * QUAD.width for formula in formulas], self.room)
        return self.join([_display(r" \qquad ".join(latex[line])) for line in lines])

    def table(self, table: Table) -> str:
        def row(cells: Sequence[str]) -> str:
            return f"| {' | '.join(cells)} |"

        header = [_inline(cell) for cell in table.header or [()] * len(table.widths)]
        rule = [{"l": ":--", "r": "--:"}[align] for align in table.aligns]
        return "\n".join(map(row, [header, rule, *[[_inline(cell) for cell in cells] for cells in table.rows]]))

    def notice(self, tone: str, label: str, text: Inline) -> str:
        return f"{TONE_MARKS[tone]} **{_inline([notice_label(label, text)])}** {_inline(text)}".rstrip()

    def image(self, file: str, caption: Inline) -> str:
        return self.join([f"![Figure]({file})", *([self.paragraph(caption)] if caption else [])])


def chain_latex(chain: Chain, room: float) -> str:
    """A chain with its rules as one formula, for MathJax or KaTeX."""
    rows = []
    for line in chain.lines:
        rule = as_box(["(", *line.rule, ")"])
        if line.box is None:
            rows += [["", rf"\qquad {_format(part)}"] for part in wrap(rule, room * 0.6)]
            continue
        gap = " && " if chain.in_column and len(chain.lines) > 1 else r" \qquad "
        rows.append([_format(line.left or Row()), _format(line.box) + (gap + _format(rule) if line.rule else "")])
    body = " \\\\\n".join(" &".join(row).lstrip() for row in rows)
    return " ".join(rows[0]).lstrip() if len(rows) == 1 else f"\\begin{{aligned}}\n{body}\n\\end{{aligned}}"


def _display(body: str) -> str:
    return f"```math\n{body}\n```"


def _inline(text: Inline) -> str:
    parts: list[str] = []
    for part in text:
        if isinstance(part, str):
            escaped = _SPECIAL.sub(r"\\\g<0>", printable(part)).translate(_ENTITIES)
            # GitHub sees a formula only between spaces or punctuation.
            parts.append(" " + escaped if parts and parts[-1].endswith("`$") and part[:1].isalnum() else escaped)
        elif latex := _format(part):
            gap = " " if parts and parts[-1][-1:] not in ("", " ", "(") else ""
            parts.append(f"{gap}$`{latex}`$")
    return "".join(parts).strip(" ")

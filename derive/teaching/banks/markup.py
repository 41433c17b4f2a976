"""Reports as the plain HTML that a learning platform keeps, and the XML that carries it there."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from html import escape
from xml.etree import ElementTree

from derive.core.document import Figure, Report
from derive.core.steps import Phrase
from derive.render.characters import printable
from derive.render.layout.boxes import Box, Inline
from derive.render.math_formats.latex_math import WebLatex
from derive.render.notation.notation import Notation
from derive.render.snippets import inert_html
from derive.render.writers.markdown import chain_latex
from derive.render.writers.page import Chain, Table
from derive.render.writers.writer import Writer, notice_label

# Turns LaTeX into the HTML from which a platform typesets it.
Typesetter = Callable[[str], str]
# Moodle reads {1:NUMERICAL:=2} as a box to fill in, and Canvas reads [name] as one. A browser decodes these.
_NO_BLANKS = str.maketrans({"{": "&#123;", "[": "&#91;", "@": "&#64;"})
# The width of a question on the screen, in ems.
_ROOM = 42.0


class PlatformWriter(Writer):
    room = _ROOM

    def __init__(self, typeset: Typesetter) -> None:
        super().__init__()
        self.typeset = typeset

    def phrase(self, phrase: Phrase, report: Report) -> str:
        return self._inline(Notation(report, phrase).phrase(phrase))

    def document(self, bodies: list[str], reports: Sequence[Report]) -> str:
        return self.join(bodies)

    def join(self, parts: Sequence[str]) -> str:
        return "\n".join(filter(None, parts))

    def heading(self, text: Inline, level: int) -> str:
        return f"<h{level + 3}>{self._inline(text)}</h{level + 3}>"

    def paragraph(self, text: Inline) -> str:
        return f"<p>{self._inline(text)}</p>"

    def with_lead_in(self, text: Inline, body: str, is_label: bool = False) -> str:
        return self.join([self.paragraph(text), body])

    def indented(self, body: str) -> str:
        return f'<div style="margin-left: 1.5em">{body}</div>'

    def chain(self, chain: Chain, boxed: bool) -> str:
        formula = self.typeset(r"\displaystyle " + chain_latex(chain, self.room).replace("\n", " "))
        return f"<p>{formula}</p>"

    def side_by_side(self, formulas: list[Box], boxed: bool) -> str:
        return f"<p>{' &emsp; '.join(self._inline([formula]) for formula in formulas)}</p>"

    def table(self, table: Table) -> str:
        head = [[self._inline(cell) for cell in table.header]] if table.header else []
        return html_table([*head, *([self._inline(cell) for cell in row] for row in table.rows)])

    def notice(self, tone: str, label: str, text: Inline) -> str:
        return f"<p><strong>{self._inline([notice_label(label, text)])}</strong> {self._inline(text)}</p>"

    def picture(self, figure: Figure, caption: Inline) -> str:
        return ""

    def _inline(self, text: Inline) -> str:
        return "".join(
            inert_html(part).translate(_NO_BLANKS) if isinstance(part, str) else self.typeset(WebLatex().format(part))
            for part in text
        )


def delimited(latex: str) -> str:
    """For MathJax to find."""
    return rf"\({escape(latex, quote=False)}\)"


def html_table(rows: Sequence[Sequence[str]]) -> str:
    cells = ("".join(f'<td style="padding: 0.2em 0.6em">{cell}</td>' for cell in row) for row in rows)
    return "<table>" + "".join(f"<tr>{row}</tr>" for row in cells) + "</table>"


def element(tag: str, *content: ElementTree.Element | str, **attributes: str) -> ElementTree.Element:
    made = ElementTree.Element(tag, {key.removesuffix("_"): _legal(value) for key, value in attributes.items()})
    made.text = _legal("".join(part for part in content if isinstance(part, str))) or None
    made.extend(part for part in content if not isinstance(part, str))
    return made


def xml_file(root: ElementTree.Element) -> bytes:
    ElementTree.indent(root)
    return ElementTree.tostring(root, encoding="UTF-8", xml_declaration=True) + b"\n"


def _legal(text: str) -> str:
    """XML has no way to write most control characters."""
    return "\n".join(map(printable, text.split("\n")))

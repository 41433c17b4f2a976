"""A formula or a piece of prose outside the body of a report, in that report's notation."""

from __future__ import annotations

from html import escape

from derive.core.document import Report
from derive.core.tree import Node
from derive.render.characters import printable
from derive.render.math_formats.latex_math import Mathtext
from derive.render.math_formats.unicode_math import text_line
from derive.render.notation.notation import Notation
from derive.render.notation.prose import parse_line


def label(node: Node, report: Report | None = None) -> str:
    """For Matplotlib, between its dollar signs."""
    return f"${Mathtext().format(Notation(report, node).formula(node, in_full=True))}$"


def prose_text(prose: str, report: Report | None = None) -> str:
    return text_line(parse_line(prose, Notation(report)))


def inert_html(text: str) -> str:
    """Text that stays text on a page that runs MathJax, which finds no delimiter across the edge of an element."""
    return escape(printable(text)).replace("\\", "<span>\\</span>").replace("$", "<span>$</span>")

"""One formula or piece of prose at a time, for whatever is not a whole report.

Each takes the report whose notation it should follow, or a `Notation` of it, which is quicker for many calls.
"""

from __future__ import annotations

from html import escape

from derive.core.document import Report
from derive.core.tree import Node
from derive.render.characters import printable
from derive.render.layout.boxes import Box
from derive.render.notation.notation import Notation
from derive.render.notation.prose import read_line
from derive.render.spelling.latex_math import Latex, Mathtext
from derive.render.spelling.mathml import mathml as _mathml
from derive.render.spelling.unicode_math import one_line, text_line

Context = Report | Notation | None


def _notation(context: Context, within: object = ()) -> Notation:
    return context if isinstance(context, Notation) else Notation(context, within)


def _box(node: Node, context: Context) -> Box:
    return _notation(context, node).formula(node, in_full=True)


def latex(node: Node, report: Context = None) -> str:
    """For pdflatex, without dollar signs."""
    return Latex().spell(_box(node, report))


def mathml(node: Node, report: Context = None) -> str:
    return _mathml(_box(node, report), displayed=True)


def text(node: Node, report: Context = None) -> str:
    """Unicode, on one line."""
    return one_line(_box(node, report))


def label(node: Node, report: Context = None) -> str:
    """For Matplotlib, between its dollar signs."""
    return f"${Mathtext().spell(_box(node, report))}$"


def prose_text(prose: str, report: Context = None) -> str:
    return text_line(read_line(prose, _notation(report)))


def inert_html(text: str) -> str:
    """Text that stays text on a page that runs MathJax, which finds no delimiter across the edge of an element."""
    return escape(printable(text)).replace("\\", "<span>\\</span>").replace("$", "<span>$</span>")

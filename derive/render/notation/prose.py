"""Splits a user's prose into text and mathematics."""

from __future__ import annotations

import re

from derive.render.layout.boxes import Box, Displayed, Inline
from derive.render.notation.notation import Notation
from derive.render.notation.precedence import Form
from derive.render.notation.typed_latex import QUOTE, parse_math

# A dollar sign before a digit closes nothing, and "$5 or 6 $" is no formula, so prices stay text.
_MATHEMATICS = re.compile(
    r"""
      \\\$
    | \$\$ (?P<display> (?:\\.|[^$\\])+ ) \$\$
    | \\\[ (?P<bracketed> (?:\\[^][]|[^\\])+ ) \\\]
    | \\\( (?P<round> (?:\\[^()]|[^\\])+ ) \\\)
    | \$ (?P<inline> \d (?:\\.|[^$\\])* (?<!\s) | (?!\d) (?:\\.|[^$\\])+ ) \$ (?!\d)
    """,
    re.VERBOSE | re.DOTALL,
)


def parse_prose(text: str, notation: Notation) -> list[Inline | Displayed]:
    """Runs of text with inline formulas, and the displayed formulas between them."""
    quotes = {name: notation.quote(value) for name, value in notation.report.quotes.items() if name in text}
    parts: list[Inline | Displayed] = []
    run: list[str | Box] = []
    position = 0
    for match in _MATHEMATICS.finditer(text):
        run += _expand_quotes(text[position : match.start()], quotes)
        position = match.end()
        if match.lastgroup is None:
            run.append("$")
        elif match.lastgroup in ("display", "bracketed"):
            parts += [run, Displayed(parse_math(match[match.lastgroup], quotes))]
            run = []
        else:
            run.append(parse_math(match[match.lastgroup], quotes))
    parts.append(run + _expand_quotes(text[position:], quotes))
    return [part for part in parts if any(not isinstance(item, str) or item.strip() for item in part)]


def parse_line(text: str, notation: Notation) -> Inline:
    """Prose that stays in one run, such as a title."""
    return [item for part in parse_prose(text, notation) for item in part]


def _expand_quotes(text: str, quotes: dict[str, Form]) -> list[str | Box]:
    parts: list[str | Box] = []
    position = 0
    for quote in QUOTE.finditer(text):
        if quote[1] in quotes:
            parts += [text[position : quote.start()], quotes[quote[1]].box]
            position = quote.end()
    return [part for part in (*parts, text[position:]) if part]

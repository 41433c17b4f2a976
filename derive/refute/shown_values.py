"""How a counterexample's values are shown."""

from __future__ import annotations

from derive.core.steps import Link, Phrase, Step
from derive.core.tree import Node
from derive.core.unparse import unparse
from derive.exact.numbers.rounding import Precision
from derive.exact.numbers.value import Value
from derive.refute.points import Grid

FIGURES = Precision(5, significant=True)
_LONGEST_EXACT = 40


def under_caption(caption: Phrase, steps: list[Step]) -> list[Step]:
    if steps and steps[0].caption:
        return [Step((*caption, ":")), *steps]
    return [*(first._replace(caption=caption) for first in steps[:1]), *steps[1:]]


def fits_a_sentence(value: Node) -> bool:
    """Whether it fits in a sentence."""
    return len(unparse(value)) <= _LONGEST_EXACT and (value.op != "matrix" or len(value.args) <= 9)


def links_to_value(value: Value) -> list[Link]:
    """The exact value where it is short, and its digits where it is no simple fraction."""
    fractions = value.fractions()
    if fractions and all(max(abs(x.numerator), x.denominator) < 10**7 for x in fractions):
        return [Link("=", Grid(value.rows, value.cols, tuple(fractions)).node())]
    exact = value.exact() if len(value.cells) <= 16 else None
    entries = () if exact is None else exact.args if exact.op == "matrix" else (exact,)
    is_short = all(len(unparse(entry)) <= _LONGEST_EXACT // (value.cols or 1) for entry in entries)
    links = [Link("=", exact)] if exact and is_short else []
    is_enough = links and (len(entries) > 1 or entries[0].is_integer)
    return links if is_enough or not (rounded := value.numerals(FIGURES)) else [*links, Link("≈", rounded)]

"""Numbers and points as the steps and errors of a search quote them."""

from __future__ import annotations

from collections.abc import Sequence

from derive.core import build, steps
from derive.core.errors import Unsettled
from derive.core.steps import Phrase, Step
from derive.core.tree import Node
from derive.core.unparse import brief
from derive.exact.numbers import certain, closed_form, elementary, rounding
from derive.exact.numbers.reals import Number
from derive.exact.numbers.rounding import Precision
from derive.exact.numbers.value import Value

_QUOTED_SIZE = 25
_MOST_LISTED = 8


def short_form(numbers: Sequence[Number]) -> tuple[str, Node]:
    """A short exact form after '=', or digits after '≈'."""
    nodes = [closed_form.closed_form(number, _QUOTED_SIZE) for number in numbers]
    exact = [node for node in nodes if node and not node.contains("solutions")]
    if len(exact) == len(nodes):
        return "=", build.scalar_or_matrix(exact)
    if any(map(elementary.is_formula, numbers)):
        return "=", Value(len(numbers), 1, numbers).exact() or build.dots()
    digits = [_digits(number) for number in numbers]
    return "≈", build.scalar_or_matrix(digits)


def _digits(number: Number) -> Node:
    try:
        return build.decimal(rounding.decimal(number, Precision(6, True))) if certain.sign(number) else build.ZERO
    except Unsettled:
        return build.dots()


def about(numbers: Sequence[Number]) -> Phrase:
    """A short exact form, or 'about' and digits."""
    relation, node = short_form(numbers)
    return (node,) if relation == "=" else ("about ", node)


def stated(label: Node, *points: Sequence[Number], columns: int = 1) -> Phrase:
    """'x = 1, x ≈ 2.71828 and x = 3', for the label x. The points of a matrix list its entries row by row."""
    forms = [(sign, build.matrix(x.args, columns) if x.op == "matrix" else x) for sign, x in map(short_form, points)]
    return listed([(build.compare("=", label, x),) if sign == "=" else (label, " ≈ ", x) for sign, x in forms])


def listed(phrases: Sequence[Phrase]) -> Phrase:
    """The phrases joined by commas and 'and', cut short if there are many."""
    extra = len(phrases) - _MOST_LISTED
    return steps.listed([*phrases[:_MOST_LISTED], (f"{extra} more",)] if extra > 0 else phrases)


def format_point(numbers: Sequence[Number]) -> str:
    return brief(short_form(numbers)[1])


def plain_text(phrase: Phrase) -> str:
    """The phrase as plain text, for an error message."""

    def text(part: str | Node) -> str:
        if isinstance(part, str):
            return part
        return " = ".join(map(brief, part.args)) if part.op == "compare" and part.relation == "=" else brief(part)

    return "".join(map(text, phrase))


def sentence(*parts: str | Node) -> Step:
    return Step(parts)

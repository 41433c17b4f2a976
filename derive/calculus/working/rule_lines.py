"""The lines of a derivative by hand: each applies one rule to each derivative that the line before left open."""

from __future__ import annotations

from collections.abc import Iterator

from derive.algebra.simplify.as_written import (
    is_rearranged,
    rebuilt,
    scalars_in_front,
)
from derive.calculus.working.hand_operator import Operator
from derive.calculus.working.preparation import prepared, with_indices
from derive.calculus.working.usual_forms import constants_first
from derive.core.steps import Link, Phrase, Step, listed
from derive.core.tree import DIFFERENTIAL, Node

# Past these, the working is harder to follow than the result.
_MOST_LINES = 9
_LONGEST_LINE = 170
_MOST_REASONS = 5


def equalities(rule: Phrase, start: Node, *lines: Node) -> Step:
    """The step start = line = line …, with the rule on its first link."""
    return chain_of(start, [Link("=", line, () if place else rule) for place, line in enumerate(lines)])


def chain_of(start: Node, links: list[Link]) -> Step:
    """The step with these links. A line that the next only rearranges gives way to it, and hands on its reason."""
    kept: list[Link] = []
    for link in links:
        while any(is_rearranged(earlier.node, link.node) for earlier in kept):
            link = link._replace(rule=kept.pop().rule)
        if link.node is not start:
            kept.append(link)
    return Step((), start, tuple(kept))


def lines_of(operator: Operator, expression: Node) -> Iterator[Link]:
    formula = expression
    while formula.op == "name" and (definition := operator.definition(formula)):
        formula = definition
    formula = with_indices(operator, scalars_in_front(operator.lowering.opener.visit(formula)))
    if not any(free in operator.chain.tangents for free in formula.free):
        yield Link("=", operator.value(formula), (expression, " does not change with ", operator.variable))
        return
    for formula, why in prepared(operator, formula):  # noqa: B020
        yield Link("=", operator.open(formula), why)
    if formula.op in ("map", "call") and expression.op == "name":
        operator.names[formula] = expression
    if not operator.varies(formula):
        yield Link(
            "=",
            operator.value(formula),
            ("it is locally constant",) if formula.contains("compare", "map") else ("a constant",),
        )
        return
    line = operator.spread(formula)
    opened = operator.opened_in(line)
    is_split = len(opened) > 1 or any(part.reads_locals for part in opened)
    is_tabled = all(map(operator.is_tabled, opened))
    is_polynomial = is_tabled and operator.variable.is_scalar
    if not opened or (is_split and not is_tabled):
        yield Link("=", line, ("term by term" if opened else "linearity",))
    elif len(opened) == 1 and operator.definition(opened[0]) and line not in operator.opened:
        yield Link("=", line, ("chain rule through ", opened[0]))
    yield from lines_from(operator, line, is_polynomial)


def lines_from(operator: Operator, line: Node, is_polynomial: bool = False) -> Iterator[Link]:
    """The lines that follow this one, until no derivative is left open."""
    for count in range(_MOST_LINES + 1):
        if not operator.opened_in(line):
            return
        following, reasons = _next_line(operator, line, finish=count == _MOST_LINES)
        if operator.length(following) > _LONGEST_LINE:
            following, reasons = _next_line(operator, line, finish=True)
        line = operator.tidy.visit(following) if is_polynomial else constants_first(operator, following)
        yield Link(
            "=", line, listed(reasons, "; ", "; ") if len(reasons) <= _MOST_REASONS else ("the rule for each part",)
        )


def _shared_words(reasons: list[Phrase]) -> list[Phrase]:
    """The reasons, with "derivative of sin" and "derivative of cos" as "derivatives of sin and cos"."""
    for noun in ("derivative", "gradient"):
        alike = [
            reason for reason in reasons if str(reason[0]).startswith(f"{noun} of ") and "rule" not in str(reason[0])
        ]
        if len(alike) > 1:
            joined = (f"{noun}s of ", *listed([(str(reason[0]).partition(" of ")[2],) for reason in alike]))
            reasons = [joined if reason is alike[0] else reason for reason in reasons if reason not in alike[1:]]
    return reasons


def _next_line(operator: Operator, line: Node, finish: bool) -> tuple[Node, list[Phrase]]:
    operator.reasons.clear()
    opened = dict(operator.opened)

    def advanced(part: Node) -> Node:
        if part in opened:
            return operator.looked_up(opened[part]) if finish else operator.rewritten(opened[part])
        return rebuilt(part, [advanced(arg) for arg in part.args]) if part.name != DIFFERENTIAL else part

    following = advanced(line)
    # An inner derivative, which is an equation, comes after the rules that called for it.
    reasons = sorted(operator.reasons, key=lambda reason: len(reason) == 1 and isinstance(reason[0], Node))
    return following, _shared_words(reasons) or [("linearity",)]

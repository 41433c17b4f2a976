"""Slips of continuing from a stated value: a given in conflict, or an earlier line of the same working."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from derive.answers.checks import Conflict, Outcome
from derive.core.steps import Phrase, listed
from derive.core.tree import Node
from derive.teaching.causes.route import Route, SlippedRoute
from derive.teaching.causes.slip import Slip


def conflicting_givens(route: Route, conflicts: Sequence[Conflict]) -> Iterator[Slip]:
    read = [conflict.outcome for conflict in conflicts if conflict.name in route.formulas]
    for group in [[outcome] for outcome in read] + [read] * (len(read) > 1):
        clause = _used_clause(group, ", in conflict with the other givens")
        yield Slip("given", clause, 0.5, route.subject, values=_values(group))


def earlier_lines(route: Route, earlier: Sequence[Outcome]) -> Iterator[tuple[Slip, list[Outcome]]]:
    """Pairs of a slip and the wrong lines that it uses, nearest first. With no wrong line, it only rounds early."""
    latest = {outcome.check.subject: outcome for outcome in earlier if _states_a_value(outcome)}
    read = [node for name in reversed(route.formulas) if (node := route.sheet.node(name)) in latest]
    lines = [latest[node] for node in read if node is not route.subject]
    wrong = [line for line in lines if line.verdict == "wrong"]
    right = [line for line in lines if line.verdict == "right"]
    tried = []
    for group in (wrong, right, lines, *([line] for line in lines)):
        used = _lines_used(route, group)
        if used and (checks := [line.check for line in used]) not in tried:
            tried.append(checks)
            carried = [line for line in used if line.verdict == "wrong"]
            clause = _used_clause(used, " as stated" if carried else " with only the digits stated")
            kind = "given" if carried else "rounded-early"
            yield Slip(kind, clause, 0.3, route.subject, values=_values(used)), carried


def _states_a_value(outcome: Outcome) -> bool:
    check = outcome.check
    return check.subject.op == "name" and check.upper is None and outcome.expectation.fits(outcome.value)


def _lines_used(route: Route, lines: list[Outcome]) -> list[Outcome]:
    """The lines whose values the subject would use; one value may hide another that lies behind it."""
    slipped = SlippedRoute(route, Slip("given", (), 0, route.subject, values=_values(lines)))
    slipped.expand(slipped.subject)
    return [line for line in lines if line.check.subject.name in slipped.values_used]


def _values(lines: Sequence[Outcome]) -> dict[str, Node]:
    return {line.check.subject.name: line.check.stated for line in lines}


def _used_clause(lines: Sequence[Outcome], how: str) -> Phrase:
    names: Phrase = listed([(line.check.subject, f" from line {line.check.place.line}") for line in lines], " and ")
    return (*names, f" {'is' if len(lines) == 1 else 'are'} used{how}")

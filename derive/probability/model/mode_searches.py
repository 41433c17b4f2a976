"""Recognises a search for the greatest density as a `mode` query."""

from __future__ import annotations

from derive.core.dependencies import Dependencies
from derive.core.queries import Query
from derive.core.sheet import Sheet
from derive.core.tree import Node


def as_mode(typed: Sheet, search: Node) -> Query | None:
    """argmax(density(x = t | …), t) as the mode of x, where nothing else reads or restricts t."""
    t, objective = search.args
    while inner := (objective.args[0] if objective.function == "log" else typed.formula_or_given(objective.name)):
        objective = inner
    if (objective.op, objective.name, objective.subject_count) != ("query", "density", 1):
        return None
    query = Query.of(objective)
    x, value = query.subjects[0].args
    others = [x, *query.conditions, *[draw.law for draw in typed.draws]]
    others += [condition.node for condition in typed.assumptions]
    reads = Dependencies(typed.formula_or_given)
    if value is not t or any(t in part.free or t.name in reads.of(part) for part in others):
        return None
    is_positive = any(draw.targets == (x,) and draw.law.name in ("Beta", "Gamma") for draw in typed.draws)
    is_free = not search.domain or (is_positive and search.domain in ("positive", "nonnegative"))
    return Query("mode", (x,), query.conditions) if is_free and x.shape.is_column else None

"""Logarithms in the base that a query names, and what else the measures share."""

from __future__ import annotations

from collections.abc import Sequence

from derive.core import build
from derive.core.queries import Query, is_event
from derive.core.tree import Node

_FUNCTIONS = {None: "log", build.TWO: "log2", build.number(10): "log10"}
_UNITS = {None: ", in nats", build.TWO: ", in bits"}


def logarithm(x: Node, base: Node | None) -> Node:
    return build.entrywise(_FUNCTIONS[base], x) if base in _FUNCTIONS else from_nats(build.entrywise("log", x), base)


def from_nats(nats: Node, base: Node | None) -> Node:
    return build.div(nats, build.entrywise("log", base)) if base else nats


def with_unit(caption: str, query: Query) -> str:
    return caption + _UNITS.get(query.base, "")


def split_conditions(query: Query) -> tuple[tuple[Node, ...], tuple[Node, ...]]:
    """The events, and the bare conditions."""
    events = tuple(filter(is_event, query.conditions))
    return events, tuple(part for part in query.conditions if part not in events)


def entropy_of(query: Query, subjects: Sequence[Node], conditions: Sequence[Node]) -> Query:
    """In the query's base."""
    return Query("entropy", tuple(dict.fromkeys(subjects)), tuple(dict.fromkeys(conditions)), query.base)

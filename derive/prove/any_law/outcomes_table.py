"""A distribution with a few outcomes. On it, each query is a plain formula, straight from its definition."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from functools import reduce
from typing import NamedTuple

from derive.core import build
from derive.core.caching import cached_method
from derive.core.queries import Query, is_event
from derive.core.tree import Node
from derive.probability.model.common_formulas import all_of, outer


class Outcome(NamedTuple):
    weight: Node
    values: Mapping[Node, Node]


class Table:
    """The weights are positive and add up to 1. It shares no rule with the prover."""

    def __init__(self, outcomes: Sequence[Outcome]) -> None:
        self.outcomes = outcomes

    @cached_method
    def at(self, node: Node, row: int = 0) -> Node:
        """The node in one outcome."""
        values = self.outcomes[row].values
        if node in values:
            return values[node]
        if node.op == "query":
            query = Query.of(node)
            return self._answer(query, row if not all(map(is_event, query.conditions)) else 0)
        return build.rebuild(node, [self.at(arg, row) for arg in node.args])

    @cached_method
    def _answer(self, query: Query, row: int) -> Node:
        kind, subjects, given, base = query
        if kind in ("P", "density"):
            return self._mean([self._occur(subjects, k, k) for k in self._rows], given, row)
        if kind == "E":
            return self._mean([self.at(subjects[0], k) for k in self._rows], given, row)
        if kind in ("Var", "Cov"):
            u, v = (build.sub(part, Query("E", (part,), given).node) for part in (subjects[0], subjects[-1]))
            return self._mean([self.at(outer(u, v), k) for k in self._rows], given, row)
        if kind == "information":
            a, b, both = (
                query._replace(kind="entropy", subjects=s).node for s in (subjects[:1], subjects[1:], subjects)
            )
            return self.at(build.sub(build.add(a, b), both))
        assert kind == "entropy"
        events = tuple(filter(is_event, given))
        chances = [self._mean([self._occur(subjects, j, k) for j in self._rows], given, k) for k in self._rows]
        # Outside the conditions a chance may be 0, and counts for nothing.
        logs = [build.make("cases", self._occur(events, k, k), _log(chances[k]), build.ZERO) for k in self._rows]
        nats = build.neg(self._mean(logs, events, 0))
        return build.div(nats, _log(base)) if base else nats

    @property
    def _rows(self) -> range:
        return range(len(self.outcomes))

    def _occur(self, parts: Sequence[Node], row: int, like: int) -> Node:
        """Whether in one outcome the events occur, and the other parts are as in another."""
        pairs = [(self.at(part, row), self.at(part, like)) for part in parts if not is_event(part)]
        tests = [self.at(part, row) for part in parts if is_event(part)]
        tests += [build.compare("=", *pair) for pair in pairs if pair[0] is not pair[1]]
        return all_of(tests) if tests else build.ONE

    def _mean(self, values: Sequence[Node], given: Sequence[Node], row: int) -> Node:
        weights = [outcome.weight for outcome in self.outcomes]
        if given:
            weights = [build.mul(weight, self._occur(given, k, row)) for k, weight in enumerate(weights)]
        # Outcomes that share a value share a term.
        shares: dict[Node, list[Node]] = {}
        for value, weight in zip(values, weights):
            shares.setdefault(value, []).append(weight)
        total = _sum([build.mul(_sum(own), value) for value, own in shares.items()])
        return build.div(total, _sum(weights)) if given else total


def _sum(terms: Sequence[Node]) -> Node:
    half = len(terms) // 2
    return reduce(build.add, terms) if half < 16 else build.add(_sum(terms[:half]), _sum(terms[half:]))


def _log(node: Node) -> Node:
    return build.entrywise("log", node)

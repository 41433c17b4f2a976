"""Makes and compares the queries that the rules of expectation work on."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from itertools import combinations

from derive.algebra.written import key, multiplied, product
from derive.core import build
from derive.core.queries import Query, is_event
from derive.core.tree import Node
from derive.probability.general.general_model import Group
from derive.probability.model.common_formulas import covariance_query

MOST_FACTORS = 6
CHANCES, COVARIANCES = ("P", "density"), ("Var", "Cov")
# A new formula for a query, and the reason.
Rewritten = tuple[Node, str] | None
SHORTCUT = "the covariance is the mean product less the product of the means"
SHORTCUTS = (SHORTCUT, "the variance is the mean square less the square of the mean")


def expected(subject: Node, conditions: Group = ()) -> Node:
    """E of an event is its probability."""
    parts = [base for base, _ in product(subject).scalars]
    if subject.is_scalar and parts and all(map(is_event, parts)) and key(multiplied(parts)) == key(subject):
        return Query("P", tuple(parts), conditions).node
    return Query("E", (subject,), conditions).node


def covariance(u: Node, v: Node, conditions: Group = ()) -> Node:
    if key(u) != key(v) and v.order < u.order:
        mirror = covariance(v, u, conditions)
        return mirror if mirror.is_scalar else build.transpose(mirror)
    return covariance_query(u, u if key(u) == key(v) else v, conditions)


def deviation(u: Node, conditions: Group = ()) -> Node:
    return build.sub(u, expected(u, conditions))


def query_key(node: Node) -> tuple[object, ...]:
    """The same for queries that differ only in the order of what has none."""
    kind, subjects, conditions, base = Query.of(node)
    names = [key(part) for part in subjects]
    is_ordered = kind == "KL" or not node.is_scalar
    return kind, tuple(names) if is_ordered else frozenset(names), frozenset(map(key, conditions)), base


def on_queries(node: Node, change: Callable[[Node], Node]) -> Node:
    """The node with `change` applied to each query that is inside no other."""
    if node.op == "query":
        return change(node)
    return build.rebuild(node, [on_queries(arg, change) for arg in node.args]) if node.contains("query") else node


def queries_in(*nodes: Node) -> list[Node]:
    return list(dict.fromkeys(part for node in nodes for part in node.walk() if part.op == "query"))


def fixed_by(event: Node, varies: Callable[[Node], object]) -> Node | None:
    """The x of a condition that is a bare x, or x = 1."""
    if not is_event(event):
        return event
    return event.args[0] if event.relation == "=" and not varies(event.args[1]) else None


def splits(parts: Sequence[Node]) -> Iterator[tuple[Group, Group]]:
    for count in range(len(parts) + 1 if len(parts) <= MOST_FACTORS else 2):
        for places in combinations(range(len(parts)), count):
            yield tuple(parts[k] for k in places), tuple(part for k, part in enumerate(parts) if k not in places)


def untransposed(node: Node) -> Node:
    return node.args[0] if node.op == "transpose" else node


def is_deviation(node: Node, query: Query) -> bool:
    return node.op == "sub" and node.args[1].op == "query" and node is deviation(node.args[0], query.conditions)

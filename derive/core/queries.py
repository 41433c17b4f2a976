"""Random variables, and what is asked of them. `probability` turns each query into a plain formula."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import NamedTuple

from derive.core import build
from derive.core.errors import Place
from derive.core.tree import Node


class Draw(NamedTuple):
    """A `~` line."""

    # A name, or an entry, a row or a column of one. Only `Empirical` has several.
    targets: tuple[Node, ...]
    # A `law` node.
    law: Node
    # The index and the range of each `for`.
    loops: tuple[tuple[Node, Node], ...]
    place: Place


class Query(NamedTuple):
    """What a `query` node asks."""

    # P, E, Var, Cov, density, distribution, mode, entropy, information or KL; or count, of a table's rows.
    kind: str
    # Events for P, equations for density, and otherwise expressions.
    subjects: tuple[Node, ...]
    # Events, and bare expressions, on which the result then depends.
    conditions: tuple[Node, ...] = ()
    # Of the logarithms; None for nats.
    base: Node | None = None

    @classmethod
    def of(cls, node: Node) -> Query:
        base, *parts = node.args
        count = node.subject_count
        return cls(node.name, tuple(parts[:count]), tuple(parts[count:]), None if base is build.ONE else base)

    @property
    def node(self) -> Node:
        parts = (self.base or build.ONE, *self.subjects, *self.conditions)
        return build.make("query", *parts, name=self.kind, subject_count=len(self.subjects))


def law(name: str, parameters: Sequence[Node]) -> Node:
    return build.make("law", *parameters, name=name)


def bases_of(nodes: Iterable[Node]) -> set[Node | None]:
    """The bases of the entropies, informations and divergences among the nodes."""
    return {
        Query.of(node).base for node in nodes if node.op == "query" and node.name in ("entropy", "information", "KL")
    }


def is_event(node: Node) -> bool:
    return node.op in ("compare", "logic")


def as_value(node: Node) -> Node:
    """A bare condition. One that is a truth value is made 1 or 0, as it would pass for an event that holds."""
    return build.make("cases", node, build.ONE, build.ZERO) if is_event(node) else node


def indicated(node: Node) -> Node:
    """The inverse of `as_value`."""
    return node.args[0] if node.op == "cases" and as_value(node.args[0]) is node else node


def whole(target: Node) -> Node:
    """The name of which the node is an entry, a row or a column; any other node itself."""
    return target.args[0] if target.op == "index" else target

"""A search with several unknowns or with constraints. Each of its results is one `joint` node."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from typing import NamedTuple

from derive.core import build
from derive.core.tree import Node

# The constraint that each word of a declaration makes.
SCALAR_DOMAINS: dict[str, Callable[[Node], Node]] = {
    "positive": lambda unknown: build.compare(">", unknown, build.ZERO),
    "nonnegative": lambda unknown: build.compare(">=", unknown, build.ZERO),
    "integer": lambda unknown: build.compare("=", build.entrywise("floor", unknown), unknown),
}


class Programme(NamedTuple):
    """What a `joint` node asks. Constraints are comparisons, which hold at every entry."""

    # argmin, argmax, solve or solutions.
    goal: str
    unknowns: tuple[Node, ...]
    # Zero where the goal is to solve.
    objective: Node
    # The equations to solve, or the constraints after `where`, each of whose entries has a multiplier.
    stated: tuple[Node, ...]
    # What else the unknowns must keep to: their declarations, and the assumptions, which may be any conditions.
    implied: tuple[Node, ...]

    @classmethod
    def of(cls, node: Node) -> Programme:
        """The programme of a `joint` node, or of a plain search."""
        if node.op != "joint":
            unknown, *sides = node.args
            declared = tuple(SCALAR_DOMAINS[word](unknown) for word in node.domain.split())
            if sides[1:]:
                return cls(node.op, (unknown,), build.ZERO, (build.compare("=", *sides),), declared)
            return cls(node.op, (unknown,), sides[0], (), declared)
        objective, stated, implied, *unknowns = node.args
        goal = "argmin" if node.goal == "multipliers" else node.goal
        return cls(goal, tuple(unknowns), objective, conjuncts(stated), conjuncts(implied))

    def result(self, position: int) -> Node:
        """The value of the unknown at that position, from 0. Of `solutions`, a row of all unknowns for each."""
        return self._node(self.goal, position)

    def multipliers(self) -> Node:
        return self._node("multipliers", 0)

    def in_print(self) -> Node:
        """All its results together. It is only printed."""
        return self._node(self.goal, -1)

    def like(self, node: Node) -> Node:
        """The result that the node is of its own programme."""
        return self._node(node.goal, node.position) if node.op == "joint" else self.result(0)

    def _node(self, goal: str, position: int) -> Node:
        parts = (self.objective, _conjunction(self.stated), _conjunction(self.implied), *self.unknowns)
        return build.make("joint", *parts, goal=goal, position=position)


def is_identity(node: Node) -> bool:
    """Whether it seeks the values that make equations hold for all values of a variable."""
    return node.op == "joint" and any(stated.op == "every" for stated in node.args[1].args)


def conjuncts(condition: Node) -> tuple[Node, ...]:
    """The conditions that must all hold."""
    if condition.op == "logic" and condition.kind == "and":
        return tuple(part for arg in condition.args for part in conjuncts(arg))
    return () if condition is build.ALWAYS else (condition,)


def _conjunction(conditions: Iterable[Node]) -> Node:
    parts = tuple(conditions)
    return build.make("logic", *parts, kind="and") if parts else build.ALWAYS

"""A search with several unknowns or with constraints. Each of its results is one `joint` node."""

from __future__ import annotations

from collections.abc import Iterable
from typing import NamedTuple

from derive.core import build
from derive.core.tree import Node


class Programme(NamedTuple):
    """What a `joint` node asks. Constraints are comparisons, which hold at every entry."""

    # argmin, argmax, solve or solutions.
    goal: str
    unknowns: tuple[Node, ...]
    # Zero where the goal is to solve.
    objective: Node
    # The equations to solve, or the constraints after `where`, each of whose entries has a multiplier.
    stated: tuple[Node, ...]
    # What else the unknowns must keep to, such as their declarations.
    implied: tuple[Node, ...]

    @classmethod
    def of(cls, node: Node) -> Programme:
        objective, stated, implied, *unknowns = node.args
        goal = "argmin" if node.goal == "multipliers" else node.goal
        return cls(goal, tuple(unknowns), objective, conjuncts(stated), conjuncts(implied))

    def result(self, position: int) -> Node:
        """The value of the unknown at that position, from 0. Of `solutions`, a row of all unknowns for each."""
        return self._node(self.goal, position)

    def multipliers(self) -> Node:
        return self._node("multipliers", 0)

    def _node(self, goal: str, position: int) -> Node:
        parts = (self.objective, _conjunction(self.stated), _conjunction(self.implied), *self.unknowns)
        return build.make("joint", *parts, goal=goal, position=position)


def conjuncts(condition: Node) -> tuple[Node, ...]:
    """The conditions that must all hold."""
    if condition.op == "logic" and condition.kind == "and":
        return tuple(part for arg in condition.args for part in conjuncts(arg))
    return () if condition is build.ALWAYS else (condition,)


def _conjunction(conditions: Iterable[Node]) -> Node:
    parts = tuple(conditions)
    return build.make("logic", *parts, kind="and") if parts else build.ALWAYS

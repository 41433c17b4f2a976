"""What a rule for bounds is given, and what it returns."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from typing import NamedTuple

from derive.core.steps import Link, Phrase
from derive.core.tree import Node
from derive.prove.bounding.bench import Bench
from derive.prove.bounding.reshaping import Loops

UP, DOWN = 1, -1
# The lines that follow a part. One is an inequality, or they only rewrite the part.
Lines = tuple[Link, ...]


class Known(NamedTuple):
    """An inequality that may be quoted."""

    smaller: Node
    larger: Node
    is_strict: bool
    reason: Phrase


class Hints(NamedTuple):
    known: tuple[Known, ...]
    # The parts of the claim, which say what is worth aiming at.
    parts: tuple[Node, ...]
    # The triangle inequality may not be quoted in its own proof.
    is_triangle: bool

    def has(self, function: str) -> bool:
        return any(part.function == function for part in self.parts)


class Spot(NamedTuple):
    """A scalar part of a formula, and the way in which it may move."""

    bench: Bench
    hints: Hints
    node: Node
    side: int
    loops: Loops

    def to(self, node: Node, *reason: str | Node, is_strict: bool = False) -> Link:
        return Link(("<" if self.side == UP else ">") + "=" * (not is_strict), node, reason)


Rule = Callable[[Spot], Iterator[Lines]]

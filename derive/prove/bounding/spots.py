"""What a rule for bounds is given, and what it returns."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator
from typing import NamedTuple

from derive.core.steps import Link, Phrase
from derive.core.tree import Node
from derive.prove.bounding.bench import Bench
from derive.prove.bounding.reshaping import Loops
from derive.prove.trusted.facts import Fact

UP, DOWN = 1, -1
# The lines that follow a part. One is an inequality, or they only rewrite the part.
Lines = tuple[Link, ...]
Instances = Callable[[], Iterable[Fact | None]]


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
    ends: tuple[Node, Node]

    @property
    def wants_lengths(self) -> bool:
        """Whether a bound by Euclidean lengths could lead anywhere: not among maximum norms or eigenvalues alone."""
        parts = [*self.parts, *[part for known in self.known for side in known[:2] for part in side.walk()]]
        powers = [part.args[1] for part in parts if part.op == "pow"]
        if any(part.op in ("norm", "spectral_norm") or part.function == "sqrt" for part in parts):
            return True
        is_other = any(part.kind in ("max", "min") for part in parts) or any(power.free for power in powers)
        return not is_other or not all(power.free for power in powers)

    def has(self, function: str) -> bool:
        return any(part.function == function for part in self.parts)


class Spot(NamedTuple):
    """A scalar part of a formula, and the way in which it may move."""

    bench: Bench
    hints: Hints
    node: Node
    side: int
    loops: Loops

    def to(self, node: Node, *reason: str | Node, is_strict: bool = False, by: Instances | None = None) -> Link:
        """The line that puts `node` in its place. `by` makes the instances of a theorem that justify it."""
        self.bench.instances |= {frozenset((self.node, node)): by} if by else {}
        return Link(("<" if self.side == UP else ">") + "=" * (not is_strict), node, reason)


Rule = Callable[[Spot], Iterator[Lines]]

"""A printed step as data, so that tests can evaluate every line."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from typing import NamedTuple, TypeVar

from derive.core.tree import Node

# Running text, with mathematics in it. Strings are plain text, never markup.
Phrase = tuple[str | Node, ...]
_Part = TypeVar("_Part")
FLIPPED = {"<": ">", ">": "<", "<=": ">=", ">=": "<=", "=": "=", "!=": "!="}


class Link(NamedTuple):
    """The next line of a step: a relation (= ≈ < <= > >= != or →, which claims nothing) and what follows it."""

    relation: str
    node: Node
    # Why it holds, printed beside or above the line.
    rule: Phrase = ()


class Assertion(NamedTuple):
    """What a sentence says, as data. `assertions.WORDS` lists the kinds and their parts."""

    kind: str
    parts: tuple[Node, ...]


class Step(NamedTuple):
    """`start = … = …` under a caption. With no `start` it is a sentence. Sub-steps are printed before the chain."""

    caption: Phrase
    start: Node | None = None
    links: tuple[Link, ...] = ()
    substeps: tuple[Step, ...] = ()
    # What the caption asserts, and the conditions under which the step speaks.
    asserts: tuple[Assertion, ...] = ()
    supposes: tuple[Node, ...] = ()

    @property
    def lines(self) -> list[Node]:
        return [line for line in (self.start, *[link.node for link in self.links]) if line]

    def with_lines(self, change: Callable[[Node], Node]) -> Step:
        """The step with `change` applied to each of its lines."""
        start = self.start and change(self.start)
        return self._replace(start=start, links=tuple(link._replace(node=change(link.node)) for link in self.links))

    def with_nodes(self, change: Callable[[Node], Node]) -> Step:
        """As `with_lines`, and in its words too."""

        def worded(phrase: Phrase) -> Phrase:
            return tuple(change(part) if isinstance(part, Node) else part for part in phrase)

        links = tuple(link._replace(rule=worded(link.rule)) for link in self.links)
        return self._replace(caption=worded(self.caption), links=links).with_lines(change)


def chained(start: Node, links: Sequence[Link]) -> Step:
    """The step from `start` to the last of the lines, without any detour that comes back to a line."""
    kept = [Link("", start)]
    for link in links:
        lines = [earlier.node for earlier in kept]
        kept = kept[: lines.index(link.node) + 1] if link.node in lines else [*kept, link]
    return Step((), start, tuple(kept[1:]))


def listed(items: Sequence[tuple[_Part, ...]], between: str = ", ", last: str = " and ") -> tuple[_Part | str, ...]:
    """The phrases as one: a, b and c."""
    parts: list[_Part | str] = []
    for joint, item in zip(["", *[between] * (len(items) - 2), last], items):
        parts += [joint, *item]
    return tuple(part for part in parts if part != "")


def enumerated(items: Iterable[str | Node]) -> Phrase:
    """Each item once: a, b and c, or with semicolons if they are clauses."""
    phrases: list[Phrase] = [(item,) for item in dict.fromkeys(items)]
    are_clauses = any(isinstance(item, str) and len(item) > 12 for (item,) in phrases)
    return listed(phrases, "; ", "; ") if are_clauses else listed(phrases)


def with_commas(phrases: Iterable[Phrase]) -> Phrase:
    return listed(list(phrases), last=", ")

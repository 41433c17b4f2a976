"""What the closure rules hand back: the steps of an argument, and whom they ask about a sign."""

from __future__ import annotations

from collections.abc import Callable
from typing import NamedTuple

from derive.algebra.normal.matrices import Matrix
from derive.algebra.normal.poly import Atom, GiveUp, Poly
from derive.algebra.normal.readback import Writer
from derive.core import build
from derive.core.steps import Assertion, Step
from derive.core.tree import Node
from derive.syntax.assertions import sentence

# A tuple is of blocks, one above another.
Subject = Node | Poly | Atom | tuple[Matrix, ...]


class Said(NamedTuple):
    """An `Assertion` whose parts may still be in normal form."""

    kind: str
    parts: tuple[Subject, ...]


class Remark(NamedTuple):
    """A sentence with polynomials in it, which are written out only if it is printed."""

    parts: tuple[str | Said, ...]

    def written(self, writer: Writer) -> Step:
        def shown(part: Subject) -> Node:
            try:
                return _written(writer, part)
            except GiveUp:
                return build.words("this part")

        return sentence(
            *[
                Assertion(part.kind, tuple(map(shown, part.parts))) if isinstance(part, Said) else part
                for part in self.parts
            ]
        )


def _written(writer: Writer, part: Subject) -> Node:
    if isinstance(part, Node):
        return part
    if isinstance(part, Poly):
        return writer.factored(part)
    if isinstance(part, Atom):
        return writer.local(part) if part.kind == "index" else writer.variable(part)
    return build.make("vcat", *map(writer.matrix, part))


# Remarks, and whatever the oracle gave as its reasons.
Argument = tuple[object, ...]
# Why a polynomial is never negative, or None.
Oracle = Callable[[Poly], Argument | None]


def that(kind: str, *parts: Subject) -> Said:
    return Said(kind, parts)


def say(*parts: str | Said) -> Argument:
    return (Remark(parts),)


def because(premises: list[Argument | None], *parts: str | Said) -> Argument | None:
    """The premises and then the conclusion, if each premise was shown."""
    return together([*premises, say(*parts)])


def together(premises: list[Argument | None]) -> Argument | None:
    """Each step once, as parts that are shared are argued once."""
    return None if None in premises else tuple({step: None for premise in premises for step in premise or ()})

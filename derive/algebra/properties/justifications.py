"""The arguments that the closure rules return, and the oracle that they ask about signs."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING, NamedTuple, TypeAlias

if TYPE_CHECKING:
    from derive.algebra.normal.matrices import Matrix
    from derive.algebra.normal.poly import Atom, Poly
    from derive.core.tree import Node

# A tuple is of blocks, one above another.
Subject: TypeAlias = "Node | Poly | Atom | Several | tuple[Matrix, ...]"


class Several(NamedTuple):
    """A direction for each of several variables."""

    atoms: tuple[Atom, ...]


class Said(NamedTuple):
    """An `Assertion` whose parts may still be in normal form."""

    kind: str
    parts: tuple[Subject, ...]


class Remark(NamedTuple):
    """A sentence with polynomials in it, which are written out only if it is printed."""

    parts: tuple[str | Node | Said, ...]


# Remarks, and whatever the oracle gave as its reasons.
Argument = tuple[object, ...]
# Why a polynomial is never negative, or None.
Oracle = Callable[["Poly"], Argument | None]


def that(kind: str, *parts: Subject) -> Said:
    return Said(kind, parts)


def say(*parts: str | Node | Said) -> Argument:
    return (Remark(parts),)


def because(premises: list[Argument | None], *parts: str | Node | Said) -> Argument | None:
    """The premises and then the conclusion, if each premise was shown."""
    return together([*premises, say(*parts)])


def together(premises: list[Argument | None]) -> Argument | None:
    """Each step once, as parts that are shared are argued once."""
    return None if None in premises else tuple({step: None for premise in premises for step in premise or ()})

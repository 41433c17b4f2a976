"""What the closure rules hand back: the steps of an argument, and whom they ask about a sign."""

from __future__ import annotations

from collections.abc import Callable
from typing import NamedTuple

from derive.algebra.normal.poly import GiveUp, Poly
from derive.algebra.normal.readback import Writer
from derive.language.steps import Step
from derive.language.tree import Node


class Remark(NamedTuple):
    """A sentence with polynomials in it, which are written out only if it is printed."""

    parts: tuple[str | Node | Poly, ...]

    def written(self, writer: Writer) -> Step:
        def shown(part: str | Node | Poly) -> str | Node:
            try:
                return writer.factored(part) if isinstance(part, Poly) else part
            except GiveUp:
                return "this part"

        return Step(tuple(map(shown, self.parts)))


# Remarks, and whatever the oracle gave as its reasons.
Argument = tuple[object, ...]
# Why a polynomial is never negative, or None.
Oracle = Callable[[Poly], Argument | None]


def say(*parts: str | Node | Poly) -> Argument:
    return (Remark(parts),)


def because(premises: list[Argument | None], *parts: str | Node | Poly) -> Argument | None:
    """The premises and then the conclusion, if each premise was shown."""
    return together([*premises, say(*parts)])


def together(premises: list[Argument | None]) -> Argument | None:
    """Each step once, as parts that are shared are argued once."""
    return None if None in premises else tuple({step: None for premise in premises for step in premise or ()})

"""A box together with how tightly it binds, which settles where brackets go."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

from derive.render.layout.boxes import Box, Fence, Glyph, Row, Scripts
from derive.render.layout.rows import listed

# From the loosest to the tightest. LOOSE is for ⊙, a slash and an evaluation bar, which no reader can rank against a
# product, so they are always bracketed beside one. OPERATOR is for ∑, ∇ and their kin.
OR, AND, RELATION, SUM, LOOSE, PRODUCT, OPERATOR, FRACTION, POWER, ATOM = range(10)


class Form(NamedTuple):
    box: Box
    level: int = ATOM
    # If it begins with a minus sign: how it is written after another operator, as (−2)·1 is.
    guarded: Box | None = None
    # It ends in an operator that would take in a factor written after it.
    is_open: bool = False
    # It is a product with a matrix product in it.
    has_matmul: bool = False

    def leading(self, level: int) -> Form:
        """As an operand with nothing before it, where a minus sign needs no brackets."""
        return self if self.level >= level else self.bracketed()

    def following(self, level: int) -> Form:
        if self.level < level:
            return self.bracketed()
        return self._replace(box=self.guarded, guarded=None) if self.guarded else self

    def enclosed(self, level: int) -> Form:
        """As the operand of something that binds tighter than a sign."""
        return self if self.level >= level and not self.guarded else self.bracketed()

    def bracketed(self) -> Form:
        return Form(Fence(self.box))

    def raised(self, exponent: Box) -> Form:
        base = self.enclosed(ATOM).box
        if isinstance(base, Scripts):
            return Form(
                Scripts(Fence(base), sup=exponent) if base.sup else Scripts(base.base, base.sub, exponent), POWER
            )
        return Form(Scripts(base, sup=exponent), POWER)

    def lowered(self, subscript: Box) -> Form:
        base = self.enclosed(ATOM).box
        if isinstance(base, Scripts):
            return Form(Scripts(Fence(base), subscript) if base.sub else Scripts(base.base, subscript, base.sup))
        return Form(Scripts(base, subscript))


def signed(box: Box, level: int = PRODUCT, is_open: bool = False, has_matmul: bool = False) -> Form:
    return Form(box, level, Fence(box), is_open, has_matmul)


def applied(function: Box | str, arguments: Sequence[Box]) -> Form:
    head = Glyph(function, "function") if isinstance(function, str) else function
    return Form(Row(head, Fence(listed(arguments))))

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
    # Set if the box begins with a minus sign: the box to use after another operator, such as (−2)·1.
    after_operator: Box | None = None
    # Ends in an operator, such as ∑, whose scope would include a factor written after it.
    is_open: bool = False
    # Is a product that contains a matrix product.
    has_matmul: bool = False

    def first_operand(self, level: int) -> Form:
        """Bracketed if it binds more loosely than `level`. A minus sign at its start needs no brackets."""
        return self if self.level >= level else self.bracketed()

    def later_operand(self, level: int) -> Form:
        """As `first_operand`, but a negative first factor is bracketed too."""
        if self.level < level:
            return self.bracketed()
        return self._replace(box=self.after_operator, after_operator=None) if self.after_operator else self

    def operand(self, level: int) -> Form:
        """Bracketed if it binds more loosely than `level` or begins with a minus sign."""
        return self if self.level >= level and not self.after_operator else self.bracketed()

    def bracketed(self) -> Form:
        return Form(Fence(self.box))

    def with_superscript(self, exponent: Box) -> Form:
        base = self.operand(ATOM).box
        if isinstance(base, Scripts) and not base.sup:
            return Form(Scripts(base.base, base.sub, exponent), POWER)
        return Form(Scripts(Fence(base) if isinstance(base, Scripts) else base, sup=exponent), POWER)

    def with_subscript(self, subscript: Box) -> Form:
        base = self.operand(ATOM).box
        if isinstance(base, Scripts):
            return Form(Scripts(Fence(base), subscript) if base.sub else Scripts(base.base, subscript, base.sup))
        return Form(Scripts(base, subscript))


def negative_form(box: Box, level: int = PRODUCT, is_open: bool = False, has_matmul: bool = False) -> Form:
    return Form(box, level, Fence(box), is_open, has_matmul)


def function_call(function: Box | str, arguments: Sequence[Box]) -> Form:
    head = Glyph(function, "function") if isinstance(function, str) else function
    return Form(Row(head, Fence(listed(arguments))))

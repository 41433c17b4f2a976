"""One box for each entry of an answer, and the numbers that it accepts."""

from __future__ import annotations

from decimal import Context, Decimal, localcontext
from typing import NamedTuple

from derive.answers.found import Answer
from derive.core import limits
from derive.core.tree import Node
from derive.teaching.causes.result_slips import entry_nodes

# Wide enough that no arithmetic on printed digits rounds.
_EXACT = Context(prec=2 * limits.PRINTED_DIGITS, Emax=10**9, Emin=-(10**9))


class Field(NamedTuple):
    """The box for one entry. It accepts `low` to `high`: each rounding of the true value to these digits or more."""

    label: Node
    digits: str
    below: Decimal
    above: Decimal

    @property
    def low(self) -> Decimal:
        return _EXACT.subtract(Decimal(self.digits), self.below)

    @property
    def high(self) -> Decimal:
        return _EXACT.add(Decimal(self.digits), self.above)

    @property
    def last_place(self) -> int:
        """The power of ten of the last digit."""
        return int(Decimal(self.digits).as_tuple().exponent)

    def margins(self) -> list[tuple[str, str]]:
        """The accepted range as (centre, tolerance) pairs, the key's own digits first."""
        first = (self.digits, decimal_text(min(self.below, self.above)))
        if self.below == self.above:
            return [first]
        with localcontext(_EXACT):
            return [first, (decimal_text((self.low + self.high) / 2), decimal_text((self.high - self.low) / 2))]


def fields(answer: Answer) -> list[Field]:
    """A field for each entry of the answer, row by row; none for a formula."""
    if answer.digits is None:
        return []
    labels = entry_nodes(answer.node, *answer.shape) if len(answer.digits) != 1 else [answer.node]
    in_figures = answer.precision.significant
    return [Field(label, digits, *_slack(digits, in_figures)) for label, digits in zip(labels, answer.digits)]


def decimal_text(number: Decimal) -> str:
    number = number.normalize(_EXACT)
    return f"{number:f}" if abs(number.adjusted()) < 20 else f"{number:e}"


def _slack(digits: str, in_figures: bool) -> tuple[Decimal, Decimal]:
    """How far below and above its rounding the true value may lie."""
    number = Decimal(digits)
    sign, figures, exponent = number.as_tuple()
    half = Decimal((0, (5,), int(exponent) - 1))
    if not (in_figures or "e" in digits):
        return half, half
    if not number:
        return Decimal(0), Decimal(0)
    # The neighbours of 1.000 are 0.9999 and 1.001.
    inner = half.scaleb(-1, _EXACT) if figures[0] == 1 and not any(figures[1:]) else half
    return (half, inner) if sign else (inner, half)

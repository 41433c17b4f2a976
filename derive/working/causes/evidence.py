"""How much a stated value says: about one in how many unrelated numbers would match it by chance."""

from __future__ import annotations

from fractions import Fraction
from functools import cached_property
from math import prod

from derive.evaluate.value import Value
from derive.working.causes.slip import Slip
from derive.working.checks import Outcome
from derive.working.expectation import Target

# A slip is blamed only if its likelihood, times the rarity of a chance match, comes to this.
_CONVINCING = 1.5
# A short number that is met exactly, not just after rounding, counts as one digit longer, within these bounds.
_EXACT_LEAST, _EXACT_MOST = 50, 500
# A formula, or an irrational number, is hardly met by chance.
_UNMISTAKABLE = 10**9
_NEAR = 0.05
_ROUNDING_KINDS = ("truncated", "rounded-early")


class Evidence:
    """Only the entries that are wrong count, and entries of one size count once, as in a symmetric matrix."""

    def __init__(self, outcome: Outcome) -> None:
        self.expectation = expectation = outcome.expectation
        self._true = outcome.value
        targets = expectation.targets
        if expectation.fits(outcome.value) and len(targets) > 1:
            verdicts = expectation.entry_verdicts(outcome.value)
            targets = [target for target, verdict in zip(targets, verdicts) if not verdict]
        counts = {_units(target) for target in targets} or {_UNMISTAKABLE}
        self.rounded = min(prod(counts), _UNMISTAKABLE)
        self.exact = min(
            prod(max(count, min(max(10 * count, _EXACT_LEAST), _EXACT_MOST)) for count in counts), _UNMISTAKABLE
        )

    @cached_property
    def is_near_miss(self) -> bool:
        stated, true = self.expectation.stated, self._true
        if stated.is_formula or true.is_formula or not self.expectation.fits(true):
            return False
        gap = max(abs(a - b) for a, b in zip(stated.floats(), true.floats()))
        return gap <= _NEAR * max(map(abs, true.floats()))

    def could_convict(self, slip: Slip) -> bool:
        return slip.likelihood * (self.rounded if slip.kind in _ROUNDING_KINDS else self.exact) >= _CONVINCING

    def convicts(self, slip: Slip, value: Value) -> bool:
        """Whether the value that the slip leads to is the stated one, and that is unlikely to be chance."""
        expectation = self.expectation
        if not expectation.fits(value):
            return False
        if not expectation.targets:
            return value.equals(expectation.stated) is True
        if not expectation.judge(value):
            return False
        return slip.likelihood * self.rounded >= _CONVINCING or (
            self.could_convict(slip) and value.equals(expectation.stated) is True
        )


def _units(target: Target) -> int:
    """The size of the stated entry, in units of its own last digit."""
    if target.number is not None and target.unit is not None:
        return max(int(abs(target.number) / target.unit), 1)
    if target.upper is not None:
        low, high = (Fraction(0 if end.is_formula else end.floats()[0]) for end in (target.value, target.upper))
        return max(int(max(abs(low), abs(high)) / (high - low)), 1) if high > low else 1
    exact = target.value.fractions()
    return max(abs(exact[0].numerator) * exact[0].denominator, 1) if exact else _UNMISTAKABLE

"""How strong a match with a stated value is as evidence: one in how many unrelated numbers would match by chance."""

from __future__ import annotations

from fractions import Fraction
from functools import cached_property
from math import isqrt, prod

from derive.answers.checks import Outcome
from derive.answers.expectation import Target
from derive.exact.numbers.value import Value
from derive.teaching.causes.slip import Slip

# A slip is blamed only if its likelihood, times the rarity of a chance match, is at least this.
_CONVINCING = 1.5
# A short number that is met exactly, not just after rounding, counts as one digit longer, within these bounds.
_EXACT_LEAST, _EXACT_MOST = 100, 500
# A formula, or an irrational number, is hardly met by chance.
_UNMISTAKABLE = 10**9
_LARGEST = 1e300
_FLOAT_ERROR = 1e-7
_NEAR = 0.05
_ROUNDING_KINDS = ("truncated", "rounded-early")


class Evidence:
    """Only the entries that are wrong count, and entries of one size count once, as in a symmetric matrix."""

    def __init__(self, outcome: Outcome) -> None:
        self.expectation = expectation = outcome.expectation
        self._true = outcome.value
        targets = expectation.targets
        sizes = [0.0] * len(targets)
        verdicts: list[bool | None] = [False] * len(targets)
        if expectation.fits(self._true) and len(targets) == self._true.rows * self._true.cols:
            verdicts = list(expectation.entry_verdicts(self._true))
            sizes = sizes if self._true.is_formula else [abs(entry) for entry in self._true.floats()]
        wrong = {_rarities(target, size) for target, size, is_right in zip(targets, sizes, verdicts) if not is_right}
        # How rare a chance match is after rounding, and how rare an exact one.
        self.rounded, self.exact = (
            min(prod(rarities), _UNMISTAKABLE) for rarities in zip(*wrong or [(_UNMISTAKABLE, _UNMISTAKABLE)])
        )

    @cached_property
    def is_near_miss(self) -> bool:
        stated, true = self.expectation.stated, self._true
        if stated.is_formula or true.is_formula or not self.expectation.fits(true):
            return False
        gap = max(abs(a - b) for a, b in zip(stated.floats(), true.floats()))
        return gap <= _NEAR * max(map(abs, true.floats()))

    def could_explain(self, slip: Slip) -> bool:
        return slip.likelihood * (self.rounded if slip.kind in _ROUNDING_KINDS else self.exact) >= _CONVINCING

    def is_close(self, floats: list[float]) -> bool:
        """Whether a value in floating point is near enough to the stated one to be worth certifying."""
        targets = self.expectation.targets
        if self.expectation.stated.is_formula or len(floats) != len(targets):
            return False
        for entry, target in zip(floats, targets):
            low, high = (end.floats()[0] for end in (target.value, target.upper or target.value))
            slack = float(min(target.unit or 0, Fraction(_LARGEST))) + _FLOAT_ERROR * (abs(low) or 1)
            if not low - slack <= entry <= high + slack:
                return False
        return True

    def is_met_by(self, value: Value) -> bool:
        stated = self.expectation
        return stated.fits(value) and (stated.judge(value) if stated.targets else value.equals(stated.stated)) is True

    def explains(self, slip: Slip, value: Value) -> bool:
        """Whether the value that the slip leads to is the stated one, and that is unlikely to be chance."""
        if not self.could_explain(slip) or not self.is_met_by(value):
            return False
        return slip.likelihood * self.rounded >= _CONVINCING or value.equals(self.expectation.stated) is True


def _rarities(target: Target, true_size: float) -> tuple[int, int]:
    """A stated entry far smaller than the true one, such as 0.0000, says more than its own digits do."""
    stated = _units(target)
    true = min(Fraction(min(true_size, _LARGEST)) // target.unit, _UNMISTAKABLE) if target.unit else 0
    return max(stated, isqrt(stated * true)), max(stated, true, min(max(10 * stated, _EXACT_LEAST), _EXACT_MOST))


def _units(target: Target) -> int:
    """The size of the stated entry, in units of its own last digit."""
    if target.number is not None and target.unit is not None:
        return max(int(abs(target.number) / target.unit), 1)
    if target.upper is not None:
        low, high = (Fraction(0 if end.is_formula else end.floats()[0]) for end in (target.value, target.upper))
        return max(int(max(abs(low), abs(high)) / (high - low)), 1) if high > low else 1
    exact = target.value.fractions()
    return max(abs(exact[0].numerator) * exact[0].denominator, 1) if exact else _UNMISTAKABLE

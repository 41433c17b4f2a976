"""Sets of signs, and their arithmetic."""

from __future__ import annotations

from collections.abc import Callable, Collection
from fractions import Fraction
from functools import cache

# A set of signs is the sum of its members.
NEGATIVE, NIL, POSITIVE = 1, 2, 4
NONPOSITIVE, NONZERO, NONNEGATIVE, ANY = 3, 5, 6, 7
_MEMBERS = {NEGATIVE: (-2, -1), NIL: (0,), POSITIVE: (1, 2)}


def of_number(value: int | Fraction) -> int:
    return POSITIVE if value > 0 else NEGATIVE if value < 0 else NIL


def _combined(a: int, b: int, operation: Callable[[int, int], int]) -> int:
    left, right = ([x for sign, values in _MEMBERS.items() if sign & mask for x in values] for mask in (a, b))
    return sum({of_number(operation(x, y)) for x in left for y in right})


@cache
def plus(a: int, b: int) -> int:
    return _combined(a, b, int.__add__)


@cache
def times(a: int, b: int) -> int:
    return _combined(a, b, int.__mul__)


def raised(signs: int, exponent: int | Fraction) -> int:
    """Of a power that has a value."""
    if exponent < 0:
        signs &= NONZERO
    if exponent % 2 != 1 and signs & NEGATIVE:
        signs = signs & NIL | POSITIVE
    return signs or ANY


def declared(properties: Collection[str]) -> int:
    return POSITIVE if "positive" in properties else NONNEGATIVE if "nonnegative" in properties else ANY


def side(signs: int) -> int:
    """1 if none of the signs is negative, else -1 if none is positive, else 0."""
    return 1 if not signs & NEGATIVE else -1 if not signs & POSITIVE else 0

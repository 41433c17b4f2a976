"""Sets of signs, and their arithmetic."""

from __future__ import annotations

import operator
from collections.abc import Callable, Collection
from fractions import Fraction
from functools import cache, partial, reduce

from derive.core.functions import FUNCTIONS, Interval, Monotony, Parity
from derive.syntax.record_formulas import evaluated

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
    """The signs of a power, where it has a value, from those of its base."""
    if exponent < 0:
        signs &= NONZERO
    if exponent % 2 != 1 and signs & NEGATIVE:
        signs = signs & NIL | POSITIVE
    return signs or ANY


def declared(properties: Collection[str]) -> int:
    signs = POSITIVE if "positive" in properties else NONNEGATIVE if "nonnegative" in properties else ANY
    return signs & NONPOSITIVE if "nonpositive" in properties else signs


def side(signs: int) -> int:
    """1 if none of the signs is negative, else -1 if none is positive, else 0."""
    return 1 if not signs & NEGATIVE else -1 if not signs & POSITIVE else 0


@cache
def of_function(name: str, *arguments: int) -> int:
    """The signs of a function's value, from its record and the signs of its arguments."""
    function = FUNCTIONS[name]
    if function.branch and not all(lies_in(signs, function.branch) for signs in arguments):
        return ANY
    found = reduce(operator.and_, [plus(_of_text(end), beyond) for end, beyond in _ends(function.range)], ANY)
    reaches_zero = all(lies_in(NIL, part) for part in (function.domain, function.branch) if part)
    if function.monotony is Monotony.NEITHER or len(arguments) > 1 or function.regular or not reaches_zero:
        return found
    # It moves from its value at 0 the way that its argument does.
    start = NIL if function.parity is Parity.ODD else _of_text(function.values[0]) if 0 in function.values else found
    return found & plus(start, arguments[0] | (0 if function.monotony is Monotony.INCREASING else NIL))


def lies_in(signs: int, interval: Interval) -> bool:
    """Whether the interval holds every number that has one of these signs."""
    return not any(plus(signs, times(_of_text(end), NEGATIVE)) & ~beyond for end, beyond in _ends(interval))


def _ends(interval: Interval) -> list[tuple[str, int]]:
    """Each finite end, with the signs that a member less that end can have."""
    ends = [(interval.low, POSITIVE | NIL * interval.has_low), (interval.high, NEGATIVE | NIL * interval.has_high)]
    return [end for end in ends if end[0]]


def _of_text(text: str) -> int:
    """The signs of a constant that a record gives as text."""
    rules: dict[str, Callable[..., int]] = {"pi": lambda: POSITIVE, "neg": partial(times, NEGATIVE), "div": times}
    return evaluated(text, of_number, lambda name, *args: rules[name](*args) if name in rules else ANY)

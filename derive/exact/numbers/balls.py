"""Ball arithmetic: each result encloses the function's value at every point of its arguments."""

from __future__ import annotations

import operator
from collections.abc import Callable, Iterable
from functools import partial
from math import inf

from flint import arb, ctx, fmpq, fmpz

from derive.core import functions
from derive.core.errors import Unsettled
from derive.syntax.record_formulas import evaluated

UNKNOWN = arb.nan()
UNIT_INTERVAL = arb(0.5, 0.5)
_ZERO, _ONE = arb(0), arb(1)
_MOST_FRACTION_BITS = 2**22
_FAR_LEFT = arb(-(2**20))


class Imprecise(Unsettled):
    """A ball is too wide to decide something. A narrower one may do."""

    def __init__(self, message: str = "a value is too close to call") -> None:
        super().__init__(message)


# A `with` block in which FLINT's balls have so many bits.
working_precision = ctx.workprec


def ball_sign(x: arb) -> int | None:
    if x > _ZERO:
        return 1
    if x < _ZERO:
        return -1
    return 0 if x.is_zero() else None


def magnitude(x: arb) -> float:
    """A whole number of bits that bounds log2 |x| from above."""
    if not x.is_finite():
        return inf
    mantissa, exponent = x.abs_upper().man_exp()
    return int(exponent) + mantissa.bit_length() if mantissa else -inf


def midpoint(x: arb) -> fmpq:
    """The centre as a rational. Its size is tested first, as FLINT aborts if it would not fit in memory."""
    middle = x.mid()
    if not middle.is_zero() and not abs(magnitude(middle)) < _MOST_FRACTION_BITS:
        raise Imprecise("a value is too large or too small for the limit on working precision")
    return middle.fmpq()


def dot(left: Iterable[arb], right: Iterable[arb | fmpz]) -> arb:
    return sum(map(operator.mul, left, right), _ZERO)


def sigmoid(x: arb) -> arb:
    if x < _FAR_LEFT:
        small = x.exp()
        return small / (_ONE + small)
    return _ONE / (_ONE + (-x).exp())


def power(base: arb, exponent: arb | fmpq) -> arb:
    """base^exponent, also for a base that holds zero, on which FLINT's own power gives up."""
    if ball_sign(base) is not None or not exponent > 0:
        return base**exponent
    radius = (base.abs_upper() ** exponent).abs_upper()
    is_odd = isinstance(exponent, fmpq) and exponent.q == 1 and exponent.p % 2
    return arb(0, radius) if is_odd else _ZERO.union(radius).nonnegative_part()


def square_root(x: arb) -> arb:
    """The square root of a number that is known not to be negative, though its ball may reach below zero."""
    return x.sqrt() if x > _ZERO else power(x, fmpq(1, 2))


def _sign(x: arb) -> arb:
    sign = ball_sign(x)
    return arb(0, 1) if sign is None else arb(sign)


def by_formula(text: str, x: arb, y: arb = UNKNOWN) -> arb:
    """The value of a formula from a function's record, such as its derivative, at x and y."""
    return evaluated(text, arb, _applied, x=x, y=y)


def _applied(name: str, *operands: arb) -> arb:
    if name == "pow":
        base, exponent = operands
        return power(base, exponent.fmpq() if exponent.is_exact() else exponent)
    return (ARITHMETIC.get(name) or FUNCTIONS[name])(*operands)


ARITHMETIC: dict[str, Callable[..., arb]] = {
    **{name: getattr(operator, name) for name in ("add", "sub", "mul", "neg")},
    "div": operator.truediv,
    "pi": arb.pi,
}
FUNCTIONS: dict[str, Callable[..., arb]] = {
    **{name: f.on_balls() or partial(by_formula, f.definition) for name, f in functions.FUNCTIONS.items()},
    "factorial": lambda x: (x + 1).gamma(),
    "sqrt": square_root,
    "abs": lambda x: abs(x).nonnegative_part(),
    "sign": _sign,
    "sigmoid": sigmoid,
    "relu": lambda x: x.max(_ZERO).nonnegative_part(),
    "step": lambda x: _ONE if x > _ZERO else _ZERO if x < _ZERO else UNIT_INTERVAL,
}

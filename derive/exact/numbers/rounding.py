"""Correct rounding, with ties away from zero. A value that is not zero never prints as zero."""

from __future__ import annotations

from math import floor, log10
from typing import NamedTuple

from flint import fmpq, fmpz

from derive.core import limits
from derive.core.errors import TooLarge, Unsettled
from derive.exact.numbers import certain
from derive.exact.numbers.balls import magnitude
from derive.exact.numbers.reals import HALF, Number

# With more digits than this before the point, or zeros after it, a number prints with an exponent.
_MOST_WHOLE_DIGITS = 60
_MOST_LEADING_ZEROS = 4
_TEN = fmpq(10)


class Precision(NamedTuple):
    """Decimal places, or significant figures."""

    count: int = 4  # type: ignore[assignment]
    significant: bool = False


def decimal(x: Number, precision: Precision) -> str:
    sign = certain.sign(x)
    if sign == 0:
        return "0" if precision.significant else _positional(0, precision.count)
    return "-" + _unsigned(-x, precision) if sign < 0 else _unsigned(x, precision)


def rounded(x: Number, places: int) -> fmpq:
    """The nearest multiple of 10^-places, which may be zero."""
    sign = certain.sign(x)
    return sign * _nearest(sign * x, places) / _TEN**places


def _unsigned(x: Number, precision: Precision) -> str:
    exponent = _least_exponent(x)
    if not precision.significant and -precision.count - 4 < exponent < _MOST_WHOLE_DIGITS:
        digits = _nearest(x, precision.count)
        if digits:
            return _positional(digits, precision.count)
    figures = max(precision.count, 1)
    while (digits := _nearest(x, figures - 1 - exponent)) > 10**figures:
        exponent += 1
    if digits == 10**figures:
        digits, exponent = digits // 10, exponent + 1
    if precision.significant and -_MOST_LEADING_ZEROS - 1 <= exponent < figures:
        return _positional(digits, figures - 1 - exponent)
    return f"{_positional(digits, figures - 1)}e{exponent:+}"


def _least_exponent(x: Number) -> int:
    """The power of ten of the first digit of a positive number, or a little less."""
    bits = x.p.bit_length() - x.q.bit_length() if type(x) is fmpq else magnitude(certain.narrow(x, 8)) - 1
    if abs(bits) > limits.MAGNITUDE_DIGITS / log10(2):
        size = "large: it has more than {:,} digits" if bits > 0 else "small: it starts with more than {:,} zeros"
        raise TooLarge(f"the value is too {size.format(limits.MAGNITUDE_DIGITS)}, which is the limit")
    return floor((bits - 1) * log10(2))


def _nearest(x: Number, places: int) -> int:
    try:
        return certain.floor(x * _TEN**places + HALF)
    except Unsettled as error:
        raise Unsettled("the rounding of a value could not be certified; ask for more or fewer digits") from error


def _positional(digits: int, places: int) -> str:
    text = str(fmpz(digits)).rjust(places + 1, "0")
    return f"{text[:-places]}.{text[-places:]}" if places > 0 else text + "0" * -places

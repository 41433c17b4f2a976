"""Certain decisions about numbers. An enclosure shows that a number is not zero; only algebra shows that it is."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from functools import cmp_to_key
from typing import Any

from flint import arb, fmpq

from derive.core.errors import Undefined, Unsettled
from derive.core.rationals import as_fmpq, as_fraction
from derive.exact.numbers.balls import Imprecise, ball_sign, magnitude, working_precision
from derive.exact.numbers.canonical import DEEP, PRINTED, SHALLOW, Reader
from derive.exact.numbers.identities import evident_sign
from derive.exact.numbers.polynomials import FormTooLarge
from derive.exact.numbers.reals import FIRST_BITS, HAS_KINK, MOST_BITS, ZERO, Number, Real, Symbolic, ball_at, collected

_EFFORT = 1_500_000
_GUESSED_BITS = 40
_OUT_OF_PRECISION = "the digits of a value could not be certified within the limit on working precision"
# The algebra to try when an enclosure of so many bits still holds zero.
_ALGEBRA = {
    FIRST_BITS: (SHALLOW, _EFFORT // 100),
    2 * FIRST_BITS: (SHALLOW, _EFFORT),
    8 * FIRST_BITS: (DEEP, _EFFORT // 2),
}


def precisions(least: int = FIRST_BITS, most: int = MOST_BITS) -> Iterator[int]:
    """The working precisions to try, doubling. All callers use the same ones, so that enclosures are shared."""
    bits = FIRST_BITS
    while bits <= most:
        if bits >= least:
            yield bits
        bits *= 2


def cancelled(x: Number) -> Number:
    """The number without the symbols and kinks that it does not depend on."""
    if type(x) is not Real or not x.flags:
        return x
    for depth in (PRINTED, DEEP):
        with suppress(FormTooLarge):
            number = Reader(depth, _EFFORT // 50).number(x)
            flags = number.flags if type(number) is Real else 0
            if flags != x.flags:
                return cancelled(number)
    return x


def determined(x: Number) -> Number:
    """As `cancelled`, but raises Undefined if the number still depends on the derivative at a kink."""
    x = cancelled(x)
    if type(x) is Real and x.flags & HAS_KINK:
        raise Undefined(
            "no derivative can be given here: relu, abs, max, min or a function by cases is exactly at its kink, "
            "where the slopes on the two sides differ"
        )
    return x


def quick_sign(x: Number) -> int | None:
    """The sign if a first enclosure shows it, else None."""
    if isinstance(x, fmpq):
        return 0 if not x else 1 if x > ZERO else -1
    if type(x) is Real:
        return None if x.flags else ball_sign(ball_at(x))
    return ball_sign(x if isinstance(x, arb) else x.value)


def sign(x: Number) -> int:
    """The certain sign: -1, 0 or 1. Raises Unsettled, or its kinds Imprecise (a ball) and Symbolic (a formula)."""
    found = quick_sign(x)
    if found is not None:
        return found
    if type(x) is not Real:
        raise Imprecise
    if x.flags:
        return _formula_sign(x)
    with suppress(Unsettled):
        for bits in precisions():
            found = ball_sign(ball_at(x, bits))
            if found is None and bits in _ALGEBRA:
                found = _algebraic_sign(x, Reader(*_ALGEBRA[bits]), bits)
            if found is not None:
                return found
    if not magnitude(x.enclosure) < 0:
        raise Unsettled(_OUT_OF_PRECISION)
    raise Unsettled("a value is too close to zero to tell its sign, and no identity shows that it is zero")


def _is_shown_zero(x: Real, reader: Reader) -> bool:
    with suppress(FormTooLarge):
        if reader.is_zero(x):
            x.simplified, x.enclosure, x.bits = ZERO, arb(0), MOST_BITS
            return True
    return False


def _algebraic_sign(x: Real, reader: Reader, bits: int) -> int | None:
    if _is_shown_zero(x, reader):
        return 0
    with suppress(FormTooLarge):
        number = reader.number(x)
        found = ball_sign(ball_at(number, bits))
        if found is not None:
            x.simplified, x.bits = None if number is x else number, 0
        return found
    return None


def _formula_sign(x: Real) -> int:
    if x.flags & HAS_KINK:
        return sign(determined(x))
    for depth in (SHALLOW, DEEP):
        reader = Reader(depth, _EFFORT // 10)
        with suppress(FormTooLarge), reader.budget:
            form = reader.form(collected(x))
            found = evident_sign(form)
            if found is not None:
                return found
            if type(number := form.number) is not Real or not number.flags:
                return sign(number)
    raise Symbolic


def is_zero(x: Number) -> bool:
    """A formula counts as zero only if it is so for all values of its symbols."""
    try:
        return sign(x) == 0
    except Symbolic:
        return False


def are_zero(numbers: Sequence[Number]) -> bool:
    """Whether all are zero. Every enclosure is tried before any algebra. Raises as `sign` does."""
    return not any(map(quick_sign, numbers)) and not any(map(sign, numbers))


def compare_lists(a: Iterable[Number], b: Iterable[Number]) -> int:
    """The sign of the first difference that is not zero."""
    return next((found for x, y in zip(a, b) if x is not y and (found := sign(x - y))), 0)


BY_VALUE: Callable[[Number], Any] = cmp_to_key(lambda a, b: sign(a - b))


def narrow(x: Number, bits: int) -> arb:
    """An enclosure of a number that is not zero, with so many correct bits."""
    for attempt in precisions(bits + 8):
        enclosure = ball_at(x, attempt)
        if enclosure.is_finite() and enclosure.rel_accuracy_bits() >= bits:
            return enclosure
    raise Unsettled(_OUT_OF_PRECISION)


def floor(x: Number) -> int:
    if type(x) is fmpq:
        return int(x.floor())
    for bits in precisions():
        enclosure = ball_at(x, bits)
        if not enclosure.is_finite() or magnitude(enclosure) > bits - 8:
            continue
        with working_precision(bits):
            whole = enclosure.floor().unique_fmpz()
            if whole is not None:
                return int(whole)
            if magnitude(enclosure.rad()) < -40:
                whole = enclosure.unique_fmpz()
        if whole is not None:
            return int(whole) - (sign(x - fmpq(whole)) < 0)
    raise Unsettled(_OUT_OF_PRECISION)


def simple_rational(enclosure: arb) -> fmpq | None:
    """A guess: the rational in a narrow ball, if its denominator is short."""
    bits = _GUESSED_BITS
    if not enclosure.is_finite() or magnitude(enclosure.rad()) > -2 * bits - 10 or magnitude(enclosure) > 4 * bits:
        return None
    if enclosure.contains(0):
        return ZERO
    if magnitude(enclosure) < -bits:
        return None
    middle = enclosure.mid().fmpq()
    guess = as_fmpq(as_fraction(middle).limit_denominator(2 << bits))
    return guess if arb(abs(guess - middle)).lower() <= enclosure.rad() else None


def simplified_if_rational(x: Number) -> Number:
    return x if (value := hidden_rational(x)) is None else value


def hidden_rational(x: Number) -> fmpq | None:
    """The number as a rational, if it can be proved equal to a short one."""
    x = cancelled(x)
    if type(x) is fmpq:
        return x
    if type(x) is not Real or x.flags:
        return None
    if type(x.simplified) is fmpq:
        return x.simplified
    with suppress(Unsettled):
        guess = simple_rational(ball_at(x))
        if guess is not None and type(gap := x - guess) is Real:
            is_shown = any(_is_shown_zero(gap, Reader(depth, _EFFORT // 5)) for depth in (SHALLOW, DEEP))
            return guess if is_shown else None
    return None

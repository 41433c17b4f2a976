"""A ball together with enclosures of its partial derivatives, for the mean value form of an iteration."""

from __future__ import annotations

from typing import final

from flint import arb, arb_poly, fmpq

from derive.core.functions import FUNCTIONS, Smoothness
from derive.exact.numbers import balls
from derive.exact.numbers.balls import Imprecise
from derive.exact.numbers.reals import Number, Real, ball

_ONE = arb(1)


def _constant(x: fmpq | Real | arb | int) -> fmpq | arb | int:
    return ball(x) if type(x) is Real else x


@final
class Jet:
    """`partials` is a vector. It is kept as a polynomial because FLINT adds and scales those in one call."""

    __slots__ = ("value", "partials")

    def __init__(self, value: arb, partials: arb_poly) -> None:
        self.value = value
        self.partials = partials

    def __add__(self, other: Number | int) -> Jet:
        if type(other) is Jet:
            return Jet(self.value + other.value, self.partials + other.partials)
        return Jet(self.value + _constant(other), self.partials)

    __radd__ = __add__

    def __sub__(self, other: Number | int) -> Jet:
        if type(other) is Jet:
            return Jet(self.value - other.value, self.partials - other.partials)
        return Jet(self.value - _constant(other), self.partials)

    def __rsub__(self, other: fmpq | arb | int) -> Jet:
        return Jet(other - self.value, -self.partials)

    def __neg__(self) -> Jet:
        return Jet(-self.value, -self.partials)

    def __mul__(self, other: Number | int) -> Jet:
        if type(other) is Jet:
            return Jet(self.value * other.value, self.partials * other.value + other.partials * self.value)
        factor = _constant(other)
        return Jet(self.value * factor, self.partials * factor)

    __rmul__ = __mul__

    def __truediv__(self, other: Number | int) -> Jet:
        return self * (_ONE / other)

    def __rtruediv__(self, other: fmpq | arb | int) -> Jet:
        inverse = _ONE / self.value
        value = inverse * other
        return Jet(value, self.partials * (-value * inverse))

    def __pow__(self, exponent: fmpq | arb) -> Jet:
        derivative = exponent * balls.power(self.value, exponent - 1)
        return Jet(balls.power(self.value, exponent), self.partials * derivative)

    def through(self, function: str) -> Jet:
        """The chain rule. At a kink it takes all the derivatives between the two sides; a jump has no derivative."""
        record = FUNCTIONS[function]
        if not record.derivative or record.smoothness is Smoothness.JUMPING:
            raise Imprecise
        value = balls.FUNCTIONS[function](self.value)
        return Jet(value, self.partials * balls.by_formula(record.derivative, self.value, value))

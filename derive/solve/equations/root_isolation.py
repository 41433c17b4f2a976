"""All the zeros of a smooth function on an open interval, by enclosures and bisection."""

from __future__ import annotations

from contextlib import suppress

from flint import arb, arb_mat, fmpq

from derive.core.errors import TooLarge, Undefined, Unsettled
from derive.core.tree import Node
from derive.exact.numbers import balls, certain
from derive.exact.numbers.balls import Imprecise, ball_sign, midpoint, working_precision
from derive.exact.numbers.reals import FIRST_BITS, ZERO, Number, ball, ball_at
from derive.solve.equations.tails import Tail
from derive.solve.interval_newton import Box, EnclosedZero, newton_image, width
from derive.solve.scalarised import Scalars

_BITS = 2 * FIRST_BITS
_MOST_BOXES = 20_000
_MOST_MULTIPLICITY = 6
_NARROW = fmpq(1, 2**24)
# Off centre, so that a cut does not fall on a zero at a round number.
_CUT = fmpq(1021, 2048)
_TAIL_STARTS = [fmpq(2**bits) for bits in (*range(2, 12), *range(12, 40, 4), 48, 64, 96)]


def end_sign(
    scalars: Scalars, node: Node, x: Node, end: Number | None, inward: int, other: Number | None
) -> tuple[int, fmpq]:
    """The sign that the function keeps from an end of an interval (None if infinite) to a point, and that point."""
    with working_precision(_BITS):
        for start in _TAIL_STARTS:
            edge = fmpq(-inward) * start if end is None else end + inward / start
            # A rational just on the end's side of the edge.
            cut = midpoint(ball(edge).lower() if inward > 0 else ball(edge).upper())
            if other is not None and not (ball(other) - cut) * inward > 0:
                continue
            if end is not None and not (cut - ball(end)) * inward > 0:
                break
            origin, direction, power = (ZERO, -inward, 1) if end is None else (end, inward, -1)
            with suppress(Imprecise, Undefined, TooLarge):
                if sign := Tail(scalars, x, origin, direction, power, start).sign(node):
                    return sign, cut
    where = "far out" if end is None else "near the edge of its domain"
    raise Unsettled(f"the sign of a function {where} could not be settled, so there may be more zeros than were found")


def isolated_zeros(scalars: Scalars, node: Node, x: Node, low: Number | None, high: Number | None) -> list[Number]:
    first = end_sign(scalars, node, x, low, 1, high)[1]
    last = end_sign(scalars, node, x, high, -1, first)[1]
    with working_precision(_BITS):
        return _Bisection(scalars, node, x).zeros(first, last)


class _Bisection:
    def __init__(self, scalars: Scalars, node: Node, x: Node) -> None:
        self.scalars, self.node, self.x = scalars, node, x
        self.derivative = scalars.derivative(node, x)

    def enclosure(self, node: Node, box: arb) -> arb:
        try:
            return ball(self.scalars.value(node, {self.x: box}))
        except (Imprecise, TooLarge):
            return balls.UNKNOWN

    def zeros(self, first: fmpq, last: fmpq) -> list[Number]:
        """The zeros between two points, at neither of which the function is zero."""
        found: list[Number] = []
        pending = [(first, last)]
        for _ in range(_MOST_BOXES):
            if not pending:
                return found
            low, high = pending.pop()
            box = arb(low).union(arb(high))
            if ball_sign(self.enclosure(self.node, box)):
                continue
            derivative = self.enclosure(self.derivative, box)
            if ball_sign(self.enclosure(self.node, box.mid()) + derivative * (box - box.mid())):
                continue
            ends = [ball_sign(self.enclosure(self.node, arb(end))) for end in (low, high)]
            if ball_sign(derivative) and ends[0] and ends[1]:
                found += [self._simple_zero(low, high, ends[0])] if ends[0] != ends[1] else []
            elif (multiple := self._multiple_zero(low, high, box)) is not None:
                found.append(multiple)
            elif (high - low) * 2**100 < abs(low) + fmpq(1, 2**100):
                break
            else:
                cut = low + (high - low) * _CUT
                pending += [(cut, high), (low, cut)]
        raise Unsettled("the zeros of a function could not be told apart; one may be a multiple zero")

    def _multiple_zero(self, low: fmpq, high: fmpq, box: arb) -> fmpq | None:
        """A rational zero that is alone in the box: its first nonzero derivative keeps its sign there (Taylor)."""
        guess, node = simplest_between(low, high), self.node
        if guess.q > 1000 or not self.enclosure(node, arb(guess)).contains(0):
            return None
        for _ in range(_MOST_MULTIPLICITY):
            if not self._vanishes(node, guess):
                break
            node = self.scalars.derivative(node, self.x)
            if ball_sign(self.enclosure(node, box)):
                return guess
        return None

    def _vanishes(self, node: Node, point: fmpq) -> bool:
        with suppress(Unsettled):
            return certain.sign(self.scalars.value(node, {self.x: point})) == 0
        return False

    def _simple_zero(self, low: fmpq, high: fmpq, low_sign: int) -> Number:
        def residual(box: Box) -> list[arb]:
            return [self.enclosure(self.node, box[0])]

        def jacobian(box: Box) -> arb_mat:
            return arb_mat(1, 1, [self.enclosure(self.derivative, box[0])])

        for _ in range(4 * _BITS):
            box = [arb(low).union(arb(high))]
            is_narrow = high - low < _NARROW * (abs(low) + _NARROW)
            with suppress(Imprecise):
                if is_narrow and width(newton_image(residual, jacobian, box)) < width(box) - 8:
                    break
            cut = low + (high - low) * _CUT
            sign = ball_sign(self.enclosure(self.node, arb(cut)))
            if not sign:
                raise Unsettled("a zero could not be enclosed")
            low, high = (cut, high) if sign == low_sign else (low, cut)
        enclosed = EnclosedZero(residual, jacobian, box, lambda at: [self.scalars.value(self.node, {self.x: at[0]})])
        (zero,) = enclosed.point
        guess = certain.simple_rational(ball_at(zero, _BITS))
        return guess if guess is not None and low < guess < high and self._vanishes(self.node, guess) else zero


def simplest_between(low: fmpq, high: fmpq) -> fmpq:
    """The rational with the least denominator strictly between the two, and of those the nearest to 0."""
    if low < 0:
        return ZERO if high > 0 else -simplest_between(-high, -low)
    whole = fmpq(low.floor())
    if whole + 1 < high:
        return whole + 1
    if low == whole:
        return whole + 1 / fmpq((1 / (high - whole)).floor() + 1)
    return whole + 1 / simplest_between(1 / (high - whole), 1 / (low - whole))

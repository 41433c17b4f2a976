"""The interval Newton method: it shows that a box holds exactly one zero of a function, and narrows it."""

from __future__ import annotations

from collections.abc import Callable, Sequence

from flint import arb, arb_mat

from derive.exact.numbers.balls import Imprecise, magnitude
from derive.exact.numbers.reals import Block, Number

Box = Sequence[arb]
Residual = Callable[[Box], Box]
Jacobian = Callable[[Box], arb_mat]
ExactResidual = Callable[[Sequence[Number]], Sequence[Number]]


def newton_image(residual: Residual, jacobian: Jacobian, box: Box) -> list[arb]:
    """One interval Newton step. The image holds all the box's zeros; if it is inside the box, there is exactly one."""
    centre = [side.mid() for side in box]
    try:
        step = jacobian(box).solve(arb_mat(len(box), 1, list(residual(centre))))
    except ZeroDivisionError:
        raise Imprecise from None
    return [x - move for x, move in zip(centre, step.entries())]


def width(box: Box) -> float:
    """The binary exponent of the greatest radius."""
    return max(magnitude(side.rad()) if side.is_finite() else magnitude(side) for side in box)


class EnclosedZero(Block):
    """`point` is the one zero in the box, to as many digits as anyone asks.

    `exact_residual` gives what is exactly zero there, so that whatever follows from it linearly is known to be zero.
    """

    most_bits = 2**14

    def __init__(self, residual: Residual, jacobian: Jacobian, box: Box, exact_residual: ExactResidual) -> None:
        self._residual, self._jacobian, self._box, self._exact_residual = residual, jacobian, box, exact_residual
        self.point: Sequence[Number] = [self.entry(position) for position in range(len(box))]

    def enclose(self) -> Box:
        while width(image := newton_image(self._residual, self._jacobian, self._box)) < width(self._box) - 1:
            self._box = image
        return self._box

    def known_zeros(self, key: None) -> Sequence[Number]:
        return self._exact_residual(self.point)

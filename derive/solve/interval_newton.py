"""The interval Newton method: it shows that a box holds exactly one zero of a function, and narrows it."""

from __future__ import annotations

from collections.abc import Callable, Sequence

from flint import arb, arb_mat

from derive.exact.numbers.algebraic import enclosed_value
from derive.exact.numbers.balls import Imprecise, magnitude
from derive.exact.numbers.reals import Number
from derive.exact.numbers.value import Value

Box = Sequence[arb]
Residual = Callable[[Box], Box]
Jacobian = Callable[[Box], arb_mat]
Vanishing = Callable[[Value], Value]
_MOST_BITS = 2**14


def newton_image(residual: Residual, jacobian: Jacobian, box: Box) -> list[arb]:
    """It holds every zero that the box holds. If it lies inside the box, the box holds exactly one."""
    centre = [side.mid() for side in box]
    try:
        step = jacobian(box).solve(arb_mat(len(box), 1, list(residual(centre))))
    except ZeroDivisionError:
        raise Imprecise from None
    return [x - move for x, move in zip(centre, step.entries())]


def width(box: Box) -> float:
    """In bits."""
    return max(magnitude(side.rad()) if side.is_finite() else magnitude(side) for side in box)


def lazy_zero(residual: Residual, jacobian: Jacobian, box: Box, vanishing: Vanishing) -> Sequence[Number]:
    """The one zero in the box, to as many digits as anyone asks."""
    known = list(box)

    def enclose(_: int) -> list[arb]:
        while width(image := newton_image(residual, jacobian, known)) < width(known) - 1:
            known[:] = image
        return list(known)

    return enclosed_value(len(box), 1, enclose, vanishing, _MOST_BITS).cells

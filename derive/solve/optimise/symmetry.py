"""Makes exact what a symmetry forces on a minimiser, such as a bias of 0, so that it can be told from a near miss."""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import suppress

from flint import arb, arb_mat

from derive.core.errors import Undefined, Unsettled
from derive.exact.linalg import dense, elimination, symmetries
from derive.exact.numbers import certain
from derive.exact.numbers.balls import magnitude, working_precision
from derive.exact.numbers.elementary import FUNCTIONS
from derive.exact.numbers.reals import FIRST_BITS, ONE, Number, are_known, ball, ball_at, dot, total
from derive.exact.numbers.value import Value
from derive.solve.interval_newton import EnclosedZero, newton_image
from derive.solve.optimise.smooth import Smooth

_MOST_RELATED = 12
_MOST_LOG_BITS = 6


def exact_minimiser(smooth: Smooth, box: list[arb]) -> Sequence[Number]:
    """The gradient's one zero in the box, exact where that can be proved. Relations are guessed, then proved."""
    count = len(box)
    point = EnclosedZero(smooth.gradient, smooth.hessian, box, smooth.exact_gradient).point
    with suppress(Unsettled, Undefined):
        for guess in (_as_rational, _as_logarithm):
            guesses: Sequence[Number | None] = list(map(guess, point))
            if are_known(guesses) and not any(map(certain.sign, smooth.exact_gradient(guesses))):
                return guesses
        if count <= _MOST_RELATED:
            with working_precision(next(certain.precisions(symmetries.bits_to_relate(count + 1) + 40))):
                guessed = symmetries.guess_relations([[*map(ball, point), arb(1)]])
                if 0 < guessed.rows < count:
                    return _Plane(smooth, guessed).minimiser(point) or point
    return point


def _as_rational(x: Number) -> Number | None:
    return certain.simple_rational(ball_at(x, 2 * FIRST_BITS))


def _as_logarithm(x: Number) -> Number | None:
    """A guess of the number as the logarithm of a rational, as the weights of a logistic fit to counts are."""
    odds = _as_rational(FUNCTIONS["exp"](x)) if magnitude(ball_at(x)) < _MOST_LOG_BITS else None
    return FUNCTIONS["log"](odds) if odds else None


class _Plane:
    """The points that satisfy some linear relations, by their free entries."""

    def __init__(self, smooth: Smooth, guessed: Value) -> None:
        self.smooth = smooth
        *directions, self.origin = elimination.null_vectors(guessed)
        self.free = [max(place for place, x in enumerate(vector) if x) for vector in directions]
        self.along = dense.from_columns(guessed.cols - 1, [vector[:-1] for vector in directions])
        self.back = dense.transpose(self.along)

    def point_at(self, coordinates: Sequence[Number]) -> list[Number]:
        return [dot(row, coordinates) + shift for row, shift in zip(dense.rows_of(self.along), self.origin)]

    def _gradient(self, coordinates: Sequence[arb]) -> list[arb]:
        return self.smooth.gradient([ball(x) for x in self.point_at(coordinates)])

    def _residual(self, coordinates: Sequence[arb]) -> list[arb]:
        return (self.back.enclosed() * arb_mat(self.along.rows, 1, self._gradient(coordinates))).entries()

    def _exact_residual(self, coordinates: Sequence[Number]) -> list[Number]:
        gradient = self.smooth.exact_gradient(self.point_at(coordinates))
        return [dot(row, gradient) for row in dense.rows_of(self.back)]

    def _jacobian(self, coordinates: Sequence[arb]) -> arb_mat:
        hessian = self.smooth.hessian([ball(x) for x in self.point_at(coordinates)])
        return self.back.enclosed() * hessian * self.along.enclosed()

    def minimiser(self, near: Sequence[Number]) -> list[Number] | None:
        """The minimiser on the plane, if the gradient across the plane is zero there too."""
        centre = [ball(near[place]).mid() for place in self.free]
        if self.origin[-1] != ONE or not self._is_flat_across(centre):
            return None
        box = [x + arb(0, arb(2) ** int(max(0, magnitude(x)) - 90)) for x in centre]
        if not all(map(arb.contains_interior, box, newton_image(self._residual, self._jacobian, box))):
            return None
        return self.point_at(EnclosedZero(self._residual, self._jacobian, box, self._exact_residual).point)

    def _is_flat_across(self, centre: list[arb]) -> bool:
        """Whether, all over the plane, the derivative is zero along a set of directions that complement it."""
        samples = [
            self._gradient([x + arb(2 + place + sample * len(centre)).log() / 1024 for place, x in enumerate(centre)])
            for sample in range(len(centre) + 1)
        ]
        across = symmetries.guess_relations(samples)
        spanning = Value(across.rows + self.back.rows, self.along.rows, [*across.cells, *self.back.cells])
        if elimination.rank(spanning) < self.along.rows:
            return False
        anywhere = self.point_at(self.smooth.scalars.symbols[: len(centre)])
        derivatives = [self.smooth.derivatives_along(anywhere, direction) for direction in dense.rows_of(across)]
        return all(certain.is_zero(total(map(certain.cancelled, terms))) for terms in derivatives)

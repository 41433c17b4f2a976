"""A sheet at one point, where expressions have certified values."""

from __future__ import annotations

from collections.abc import Callable
from fractions import Fraction

from flint import fmpq

from derive.calculus.derived import Derived
from derive.core.rationals import as_fmpq, as_fraction
from derive.core.tree import Node
from derive.exact.numbers import balls, reals
from derive.exact.numbers.reals import Number
from derive.exact.numbers.value import Value
from derive.refute.points import Grid, Point
from derive.solve.evaluator import Evaluator

# Past this many bits before or after the point, a number's size no longer guides the search.
_RANGE = 4000


class Scene:
    def __init__(self, derived: Derived, point: Point, prepare: Callable[[Node], Node]) -> None:
        self.prepare = prepare
        values = {name: Value.of(size) for name, size in point.sizes.items()}
        self.values = values | {name: _value(derived, grid) for name, grid in point.grids.items()}
        self.evaluator = Evaluator(derived, self.values)

    def value(self, node: Node) -> Value:
        return self.evaluator.value(self.prepare(node))

    def holds(self, condition: Node) -> bool:
        return self.evaluator.holds(self.prepare(condition)) is True


def _value(derived: Derived, grid: Grid) -> Value:
    fractions = grid.fractions
    if fractions is None:
        return Evaluator(derived).value(grid.node())
    return Value(grid.rows, grid.cols, list(map(as_fmpq, fractions)))


def estimate(number: Number) -> Fraction:
    """A fraction close to the number. It guides the search and decides nothing."""
    if type(number) is fmpq and number.height_bits() < 400:
        return as_fraction(number)
    ball = reals.ball_at(number if type(number) is not fmpq else reals.long_rational(number), 2 * reals.FIRST_BITS)
    size = balls.magnitude(ball.mid())
    if not ball.is_finite() or size < -_RANGE or balls.ball_sign(ball) is None:
        return Fraction(0)
    if size > _RANGE:
        return Fraction(2**_RANGE if ball > 0 else -(2**_RANGE))
    return as_fraction(balls.midpoint(ball))

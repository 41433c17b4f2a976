"""Compares SymPy's values of a claim's parts with the exact ones. Importing this module imports SymPy."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from typing import Any

import mpmath

from derive.core.errors import SheetError
from derive.refute.points import Point
from derive.refute.trials import Trials
from derive.sympy_bridge.explicit.reading import Formulas, numbers_of
from derive.sympy_bridge.explicit.straight_line import Unreadable

# Entries that SymPy may build for one set of sizes; and in all, after which it stops if it has confirmed a point.
_MOST_WORK, _ENOUGH_WORK = 12_000, 600
_SETTING_UP = 150
_BITS = 192
# A point is left out if it makes numbers larger than 2 to this power, or nearer to zero than its reciprocal.
_WIDEST_RANGE = 4_000
_NO_VALUE = (ArithmeticError, ValueError, TypeError, IndexError, NameError, Unreadable, SheetError)


def second_opinion(trials: Trials, points: Iterable[Point]) -> tuple[int, Point | None]:
    """The number of points at which SymPy agrees, and the first at which it disagrees, if any."""
    # Consecutive points of the same sizes share their formulas.
    agreed, spent, sizes, function = 0, 0, None, None
    for point in points:
        if not all(grid.fractions for grid in point.grids.values()) or trials.entry_count(point.sizes) > _MOST_WORK:
            continue
        if point.sizes != sizes or (function and not function.formulas.holds_at_other_points):
            if spent > (_ENOUGH_WORK if agreed else _MOST_WORK):
                break
            sizes, function = point.sizes, None
            formulas = Formulas(trials.derived, point, _MOST_WORK)
            with suppress(*_NO_VALUE), mpmath.workprec(_BITS):
                function = _LambdifiedGoal(trials, formulas)
            spent += _SETTING_UP + _MOST_WORK - formulas.program.work
        verdict = None
        with suppress(*_NO_VALUE):
            verdict = function and function.agrees(point)
        if verdict is False:
            return agreed, point
        agreed += verdict is True
    return agreed, None


class _LambdifiedGoal:
    """The parts of a goal, lambdified, with the assumptions that a wrong derivative could make a point meet."""

    def __init__(self, trials: Trials, formulas: Formulas) -> None:
        self.trials, self.formulas = trials, formulas
        self.nodes = [
            *trials.goal.parts,
            *[node for node in trials.goal.assumptions if trials.derived.has_derivative(trials.prepare(node))],
        ]
        self.parts = [formulas.of(trials.prepare(node)) for node in self.nodes]
        self.entries = [entry for part in self.parts for entry in part.flat()]
        self.function = formulas.program.lambdified(formulas.arguments, self.entries)

    def agrees(self, point: Point) -> bool | None:
        """Whether the values match. None if rounding, or a search with another result, could explain a difference."""
        values = list(map(self.trials.scene(point).value, self.nodes))
        if [len(value.cells) for value in values] != list(map(len, self.parts)):
            return None if self.formulas.has_guess else False
        balls = [ball for value in values for ball in value.balls(2 * _BITS)]
        if not all(ball.is_finite() and ball.rad() < (1 + abs(ball.mid())) * 2.0**-_BITS for ball in balls):
            return None
        exact = [mpmath.mp.make_mpf(mpmath.libmp.from_man_exp(*map(int, ball.mid().man_exp()))) for ball in balls]
        if _are_close(exact, _evaluate(self.function, point, _BITS)):
            return True
        program = self.formulas.program
        scales = _evaluate(program.lambdified(self.formulas.arguments, program.scales(self.entries)), point, _BITS)
        width = max((abs(mpmath.mag(number)) for number in scales if number), default=0)
        if width > _WIDEST_RANGE:
            return None
        fine, finer = (_evaluate(self.function, point, times * (_BITS + 4 * width)) for times in (1, 2))
        if _are_close(exact, finer):
            return True
        return False if _are_close(fine, finer) and not self.formulas.has_guess else None


def _evaluate(function: Callable[..., list[Any]], point: Point, bits: int) -> list[Any]:
    with mpmath.workprec(bits):
        numbers = list(map(mpmath.mpf, function(*numbers_of(point))))
    if not all(map(mpmath.isfinite, numbers)):
        raise ArithmeticError
    return numbers


def _are_close(first: Sequence[Any], second: Sequence[Any]) -> bool:
    """To 24 figures, or both within 1e-36 of zero."""
    return all(abs(a - b) <= abs(a) * 2.0**-80 + 2.0**-120 for a, b in zip(first, second))

"""Directions in which a convex function never rises. Along one, it has no minimiser or no single one."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from fractions import Fraction
from itertools import combinations

from flint import arb

from derive.core.rationals import as_fmpq
from derive.core.tree import Node
from derive.exact.linalg import elimination
from derive.exact.numbers import balls, certain
from derive.exact.numbers.reals import ZERO, Number, ball, dot
from derive.exact.numbers.value import Value
from derive.solve.optimise.composition import Curvature
from derive.solve.optimise.smooth import Smooth
from derive.solve.scalarised import product

Vector = Sequence[Number]


class Recession:
    def __init__(self, curvature: Curvature, smooth: Smooth, node: Node) -> None:
        scalars = curvature.scalars
        self.count = len(curvature.order)
        self.linear: Vector = [ZERO] * self.count
        # Each log-sum-exp's weight and exponents.
        self.soft_maxima: list[tuple[Number, list[list[Number]]]] = []
        # Forms that must not grow along the direction, and forms that must not change.
        self.falling: list[Vector] = []
        self.fixed: list[Vector] = []
        for (coefficient, factors), (_, _, slots) in zip(scalars.summands(node), smooth.terms):
            term = product(factors)
            inner = scalars.affine(term.args[0], curvature.order) if term.function in ("exp", "log") else None
            if form := scalars.affine(term, curvature.order):
                self.linear = [x + coefficient * y for x, y in zip(self.linear, form)]
            elif certain.sign(coefficient) > 0 and (exponents := curvature.exponents(term)):
                self.soft_maxima.append((coefficient, exponents))
            elif inner and (certain.sign(coefficient) > 0) == (term.function == "exp"):
                self.falling.append(inner if term.function == "exp" else [-x for x in inner])
            else:
                self.fixed += [smooth.forms[place] for place in slots.values()]
        gaps = [[y - x for x, y in zip(a, b)] for _, forms in self.soft_maxima for a, b in combinations(forms, 2)]
        self._nonlinear_forms = [form[: self.count] for form in (*gaps, *self.falling, *self.fixed)]

    def trend(self, direction: Vector) -> int | None:
        """-1 if the function falls along the direction from every point, 0 if it is level, else None."""
        rates = [certain.sign(dot(form, direction)) for form in self.falling]
        if 1 in rates or any(certain.sign(dot(form, direction)) for form in self.fixed):
            return None
        derivative, is_curved = dot(self.linear, direction), -1 in rates
        for weight, exponents in self.soft_maxima:
            growths = [dot(form, direction) for form in exponents]
            top = max(growths, key=certain.BY_VALUE)
            derivative += weight * top
            is_curved = is_curved or any(certain.sign(top - growth) for growth in growths)
        sign = certain.sign(derivative)
        return None if sign > 0 else -1 if sign or is_curved else 0

    def affine_directions(self) -> list[Vector]:
        """A basis of the directions along which the function is affine."""
        return self._null_space(self._nonlinear_forms)

    def _null_space(self, forms: Sequence[Vector]) -> list[Vector]:
        return elimination.null_vectors(Value(len(forms), self.count, [x for form in forms for x in form]))

    def descent_direction(self, step: Sequence[arb]) -> Vector | None:
        """An exact direction of endless descent near a step that Newton's method took, if one can be shown."""
        return next((guess for guess in self._guesses(step) if self.trend(guess) == -1), None)

    def _guesses(self, step: Sequence[arb]) -> Iterator[Vector]:
        sizes = [float(abs(balls.dot(map(ball, form), step)).mid()) for form in self._nonlinear_forms]
        level = [form for form, size in zip(self._nonlinear_forms, sizes) if size <= 1e-6 * max(sizes)]
        basis = self._null_space(level)
        # A basis vector from elimination is 1 in its own free place, where the others are 0.
        free = [max(place for place, x in enumerate(vector) if certain.sign(x)) for vector in basis]
        longest = max((abs(float(step[place])) for place in free), default=0.0)
        for denominator in (1, 10, 1000, 10**6, 10**12) if longest else ():
            shares = [Fraction(float(step[place]) / longest).limit_denominator(denominator) for place in free]
            yield [dot(map(as_fmpq, shares), column) for column in zip(*basis)]

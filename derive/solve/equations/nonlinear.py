"""All the real solutions of equations that are not linear."""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import suppress
from functools import cmp_to_key, reduce

from flint import fmpq

from derive.core import build
from derive.core.errors import Undefined, Unsettled
from derive.core.names import scratch
from derive.core.tree import Node
from derive.exact.numbers import certain
from derive.exact.numbers.reals import Number, Symbolic
from derive.solve.equations.analytic import Piece
from derive.solve.equations.zeros import Line, between
from derive.solve.outcomes import plain, quoted
from derive.solve.scalarised import MOST_DEGREE, Scalars, places, product

Solution = dict[Node, Number]


class Solver:
    """Some of what it finds may lie outside the equations' domain or the declared one: the caller checks."""

    def __init__(self, scalars: Scalars) -> None:
        self.scalars = scalars
        self.bisected = False

    def solutions(self, equations: Sequence[Node], unknowns: list[Node]) -> list[Solution]:
        scalars = self.scalars
        moving = [equation for equation in equations if scalars.moves(equation)]
        try:
            if any(certain.sign(scalars.value(equation)) for equation in equations if not scalars.moves(equation)):
                return []
        except Undefined:
            return []
        if not unknowns:
            return [{}]
        if not moving:
            raise Undefined(f"every {plain((scalars.labels[unknowns[0]],))} is a solution")
        if len(unknowns) > 1 and (found := self._polynomial(moving, unknowns)) is not None:
            return found
        for equation in moving:
            if len(own := scalars.unknowns_in(equation)) == 1:
                others = [other for other in moving if other is not equation]
                options = map(scalars.constant, self._zeros(equation, own[0]))
                return [solution for option in options for solution in self._with(others, unknowns, own[0], option)]
        for equation in moving:
            for unknown in scalars.unknowns_in(equation):
                derivative = scalars.derivative(equation, unknown)
                if not scalars.moves(derivative) and not certain.is_zero(scalars.value(derivative)):
                    formula = scalars.tidy.visit(
                        build.div(build.neg(scalars.put(equation, {unknown: build.ZERO})), derivative)
                    )
                    return self._with([other for other in moving if other is not equation], unknowns, unknown, formula)
        if scalars.has_symbols:
            raise Symbolic
        raise Unsettled(
            "not all the solutions of these equations can be certified: they are not polynomial, "
            "and none gives one unknown in terms of the others"
        )

    def _with(self, equations: list[Node], unknowns: list[Node], unknown: Node, formula: Node) -> list[Solution]:
        rest = [other for other in unknowns if other is not unknown]
        found = []
        for solution in self.solutions(
            [self.scalars.put(equation, {unknown: formula}) for equation in equations], rest
        ):
            with suppress(Undefined):
                found.append({**solution, unknown: self.scalars.value(formula, solution)})
        return found

    def _zeros(self, equation: Node, unknown: Node) -> list[Number]:
        scalars, line = self.scalars, Line(self.scalars, unknown)
        if scalars.has_symbols:
            found = line.candidates(Piece(None, None, equation))
            if found is None:
                raise Undefined(f"every {plain((scalars.labels[unknown],))} is a solution")
            return found
        points, stretches = line.zeros(equation)
        self.bisected |= line.bisected
        for low, high, _ in stretches:
            example = plain(quoted([between(low, high)])[1:])
            raise Undefined(f"there are infinitely many solutions: a whole interval of them around {example}")
        return points

    def _polynomial(self, equations: list[Node], unknowns: list[Node]) -> list[Solution] | None:
        scalars, order = self.scalars, places(unknowns)
        polynomials, divisors = [], {}
        for equation in equations:
            coefficient, factors = scalars.split(scalars.factorised(equation))
            factors = tuple(factor for factor in factors if not scalars.evident_sign(factor[0]))
            divisors.update({base: 1 for base, exponent in factors if exponent < 0})
            if not certain.is_zero(coefficient):
                polynomials.append(
                    scalars.polynomial(
                        product(tuple((base, 1) for base, power in factors if power > 0)), order, MOST_DEGREE
                    )
                )
        if divisors:
            # A further unknown that is 1 over the denominators keeps them from zero.
            inverse = build.local(scratch("inverse"))
            order[inverse] = len(order)
            cleared = build.sub(reduce(build.mul, divisors, inverse), build.ONE)
            polynomials.append(scalars.polynomial(scalars.tidy.visit(cleared), order, MOST_DEGREE))
        rational = [{key: x for key, x in part.items() if type(x) is fmpq} for part in polynomials if part]
        if rational != polynomials:
            return None
        from derive.solve.equations.polynomial_systems import real_solutions

        return [dict(zip(unknowns, solution)) for solution in real_solutions(rational, len(order))]


def in_order(points: list[list[Number]]) -> list[list[Number]]:
    """Ascending and without repeats. Formulas that cannot be compared stay as they are."""
    with suppress(Symbolic):
        ordered = sorted(points, key=cmp_to_key(certain.compare_lists))
        return ordered[:1] + [b for a, b in zip(ordered, ordered[1:]) if certain.compare_lists(a, b)]
    return points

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
from derive.core.unparse import brief
from derive.exact.numbers import certain
from derive.exact.numbers.reals import Number, Symbolic
from derive.solve.equations.analytic import Piece
from derive.solve.equations.zeros import Line, between
from derive.solve.quoting import format_point
from derive.solve.scalarised import MOST_DEGREE, Scalars, places, product

Solution = dict[Node, Number]


class Solver:
    """Finds candidates, which may lie outside the equations' domain or the declared one: the caller checks."""

    def __init__(self, scalars: Scalars) -> None:
        self.scalars = scalars
        self.bisected = False

    def solutions(self, equations: Sequence[Node], unknowns: list[Node]) -> list[Solution]:
        scalars = self.scalars
        varying = [equation for equation in equations if scalars.varies(equation)]
        try:
            if any(certain.sign(scalars.value(equation)) for equation in equations if not scalars.varies(equation)):
                return []
        except Undefined:
            return []
        if not unknowns:
            return [{}]
        if not varying:
            raise Undefined(f"every {brief(scalars.labels[unknowns[0]])} is a solution")
        if len(unknowns) > 1 and (found := self._polynomial(varying, unknowns)) is not None:
            return found
        for equation in varying:
            if len(own := scalars.unknowns_in(equation)) == 1:
                others = [other for other in varying if other is not equation]
                options = map(scalars.constant, self._zeros(equation, own[0]))
                branches = [self._substitute(others, unknowns, own[0], option) for option in options]
                return [solution for branch in branches for solution in branch]
        for equation in varying:
            for unknown in scalars.unknowns_in(equation):
                derivative = scalars.derivative(equation, unknown)
                if not scalars.varies(derivative) and not certain.is_zero(scalars.value(derivative)):
                    formula = scalars.tidy.visit(scalars.linear_root(equation, unknown, derivative))
                    others = [other for other in varying if other is not equation]
                    return self._substitute(others, unknowns, unknown, formula)
        if scalars.has_symbols:
            raise Symbolic
        raise Unsettled(
            "not all the solutions of these equations can be certified: they are not polynomial, "
            "and none gives one unknown in terms of the others"
        )

    def _substitute(self, equations: list[Node], unknowns: list[Node], unknown: Node, formula: Node) -> list[Solution]:
        rest = [other for other in unknowns if other is not unknown]
        reduced, found = [self.scalars.substituted(equation, {unknown: formula}) for equation in equations], []
        for solution in self.solutions(reduced, rest):
            with suppress(Undefined):
                found.append({**solution, unknown: self.scalars.value(formula, solution)})
        return found

    def _zeros(self, equation: Node, unknown: Node) -> list[Number]:
        scalars, line = self.scalars, Line(self.scalars, unknown)
        if scalars.has_symbols:
            found = line.candidates(Piece(None, None, equation))
            if found is None:
                raise Undefined(f"every {brief(scalars.labels[unknown])} is a solution")
            return found
        points, stretches = line.zeros(equation)
        self.bisected |= line.bisected
        for low, high, _ in stretches:
            example = format_point([between(low, high)])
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
                numerator = product(tuple((base, 1) for base, power in factors if power > 0))
                polynomials.append(scalars.polynomial(numerator, order, MOST_DEGREE))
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

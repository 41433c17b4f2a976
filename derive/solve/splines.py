"""Writes a continuous function by cases of one affine form with ramps, in which the methods for convex sums know it."""

from __future__ import annotations

from contextlib import suppress
from itertools import pairwise
from math import factorial

from derive.core import build
from derive.core.errors import Undefined, Unsettled
from derive.core.names import scratch
from derive.core.substitute import replaced, substitute
from derive.core.tree import Node
from derive.exact.numbers import certain
from derive.exact.numbers.reals import Number
from derive.solve.equations.zeros import Line
from derive.solve.scalarised import Scalars, places

_FORM = build.local(scratch("form"))
_MOST_DEGREE = 4


def with_ramps(scalars: Scalars, blend: Node) -> Node:
    """The blend of cases as a polynomial plus powers of ramps, such as max(1 − u, 0); itself if it is no spline."""
    if scalars.domain and len(scalars.unknowns) == 1:
        return blend
    gaps = [part.args[0] for part in blend.walk() if part.function == "sign"]
    for form in (part for gap in gaps[:1] for part in gap.walk() if scalars.varies(part)):
        profile = replaced(blend, form, _FORM)
        if not scalars.unknowns_in(profile) and scalars.affine(scalars.tidy.visit(form), places(scalars.unknowns)):
            if profile not in scalars.splines:
                scalars.splines[profile] = None
                with suppress(Unsettled, Undefined):
                    scalars.splines[profile] = _spline(scalars, scalars.tidy.visit(profile))
            return substitute(scalars.splines[profile] or profile, {_FORM: form})
    return blend


def _spline(scalars: Scalars, profile: Node) -> Node | None:
    line = Line(scalars, _FORM)
    line.start = None
    pieces = line.pieces(profile)
    polynomials = [scalars.coefficients(piece.node, _FORM) for piece in pieces]
    if len(pieces) != len(line.breakpoints(profile)) + 1 or any(
        p is None or p[_MOST_DEGREE + 1 :] for p in polynomials
    ):
        return None
    # At each knot, the Taylor coefficients of what the piece on its right adds.
    knots: list[tuple[Number, list[Number]]] = []
    for left, right in pairwise(pieces):
        assert right.low is not None
        change, added = build.sub(right.node, left.node), []
        for order in range(_MOST_DEGREE + 1):
            added.append(scalars.value(change, {_FORM: right.low}) / factorial(order))
            change = scalars.derivative(change, _FORM)
        value = line.at(profile, right.low)
        if value is None or not certain.are_zero([added[0], value - scalars.value(left.node, {_FORM: right.low})]):
            return None
        knots.append((right.low, added))

    def ramps(start: int) -> list[tuple[Number, Node]]:
        """The terms to add to one piece, going out from it on both sides."""
        found = []
        for place, (knot, added) in enumerate(knots):
            sides = (_FORM, scalars.constant(knot))
            ramp = build.entrywise("relu", build.sub(*sides[:: 1 if place >= start else -1]))
            for order, weight in enumerate(added):
                if certain.sign(weight):
                    found.append(
                        (weight if place >= start or order % 2 else -weight, build.power(ramp, build.number(order)))
                    )
        return found

    start = min(range(len(pieces)), key=lambda start: sum(certain.sign(weight) < 0 for weight, _ in ramps(start)))
    terms = [build.mul(scalars.constant(weight), ramp) for weight, ramp in ramps(start)]
    return build.signed_sum((True, term) for term in (pieces[start].node, *terms))


def with_slacks(scalars: Scalars, node: Node, unknowns: list[Node]) -> tuple[Node, list[Node]]:
    """The sum with no squared ramp taken away, and the further unknowns over which it is to be minimised.

    A square that turns into a line, as Huber's loss does, is r(u)² − r(u − c)² for the ramp r and some c > 0. That is
    the least of r(u − s)² + 2c|s| over s.
    """
    summands, order, slacks = scalars.summands(node), places(unknowns), list[Node]()
    ramps = {
        place: form
        for place, (_, factors) in enumerate(summands)
        if len(factors) == 1 and factors[0][0].function == "relu" and factors[0][1] == 2
        if (form := scalars.affine(factors[0][0].args[0], order))
    }
    for late in [place for place in ramps if certain.sign(summands[place][0]) < 0]:
        weight = -summands[late][0]
        for early, form in ramps.items():
            *slopes, lead = (a - b for a, b in zip(form, ramps[late]))
            if certain.are_zero(slopes) and certain.sign(lead) > 0 and certain.sign(summands[early][0] - weight) >= 0:
                slacks.append(slack := build.local(scratch("slack", len(slacks))))
                ramp = summands[early][1][0][0]
                summands[early] = (summands[early][0] - weight, summands[early][1])
                summands[late] = (weight, ((build.entrywise("relu", build.sub(ramp.args[0], slack)), 2),))
                summands.append((2 * weight * lead, ((build.entrywise("abs", slack), 1),)))
                # It now stands for the pair, and is no partner for another.
                ramps = {place: own for place, own in ramps.items() if place != late}
                break
    return scalars.joined(summands), slacks

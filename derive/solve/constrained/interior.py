"""The minimiser of a smooth convex problem.

An interior-point method proposes the active set. Interval Newton then shows that the KKT equations of that set have
just one solution nearby, with positive multipliers.
"""

from __future__ import annotations

from collections.abc import Collection, Iterator, Sequence
from contextlib import suppress
from fractions import Fraction
from functools import partial

from flint import arb, arb_mat, fmpq

from derive.algebra.properties.convexity import CONCAVE, CONVEX
from derive.core import build
from derive.core.errors import TooLarge, Undefined, Unsettled
from derive.core.rationals import as_fmpq
from derive.core.tree import Node
from derive.exact.linalg import dense
from derive.exact.numbers import balls, certain
from derive.exact.numbers.balls import Imprecise, magnitude, working_precision
from derive.exact.numbers.elementary import FUNCTIONS
from derive.exact.numbers.reals import FIRST_BITS, ONE, ZERO, Number, are_known, ball, ball_at, dot
from derive.exact.numbers.value import Value
from derive.solve.interval_newton import Box, EnclosedZero, newton_image
from derive.solve.optimise import polyhedra
from derive.solve.optimise.composition import Curvature, positive_parts
from derive.solve.optimise.polyhedra import Face
from derive.solve.optimise.smooth import Smooth
from derive.solve.scalarised import Scalars

_MOST_STEPS, _MOST_HALVINGS, _MOST_UNKNOWNS = 200, 60, 120
_NO_VALUE = (Imprecise, Undefined, TooLarge, ZeroDivisionError)


def convex_minimiser(
    scalars: Scalars, node: Node, limits: Sequence[Node], unknowns: list[Node], positive: frozenset[Node]
) -> tuple[list[Number], list[int]] | None:
    """The one minimiser, and the places of the limits that hold it back. `positive` is what they keep from below 0.

    A curved equation is loosened to an inequality, which must then hold the minimiser back.
    """
    curvature = Curvature(scalars, node, unknowns)
    curvature.positive |= positive
    if len(unknowns) > _MOST_UNKNOWNS or not curvature.has(node, CONVEX):
        return None
    gaps, equations, loosened = [limit.args[0] for limit in limits], set(), set()
    for own, (limit, gap) in enumerate(zip(limits, gaps)):
        curvature = Curvature(scalars, gap, unknowns)
        curvature.positive |= positive
        if scalars.affine(gap, curvature.order):
            equations |= {own} if limit.relation == "=" else set()
            continue
        loosened |= {own} if limit.relation == "=" else set()
        if own in loosened and curvature.has(gap, CONCAVE):
            gaps[own] = scalars.tidy.visit(build.neg(gap))
        elif not curvature.has(gap, CONVEX):
            return None
    system = _System(scalars, node, gaps, unknowns)
    with working_precision(2 * FIRST_BITS):
        near = system.proposed(equations)
        certified = near and system.certified(*near, equations)
    if not certified or not loosened <= set(certified[1]):
        return None
    point, active = certified
    for own in set(range(len(gaps))) - set(active):
        sign = certain.sign(scalars.value(gaps[own], dict(zip(unknowns, point))))
        if sign > 0 or (sign and own in equations):
            return None
    return point, active


class _System:
    """The KKT equations of the gaps at some places. Their variables are the unknowns, then a multiplier for each."""

    def __init__(self, scalars: Scalars, node: Node, gaps: list[Node], unknowns: list[Node]) -> None:
        self.scalars, self.node, self.gaps, self.unknowns, self.count = scalars, node, gaps, unknowns, len(unknowns)
        self.objective = Smooth(scalars, node, unknowns)
        self.forms = [scalars.affine(gap, self.objective.order) for gap in gaps]
        self.curved = {own: Smooth(scalars, gap, unknowns) for own, gap in enumerate(gaps) if not self.forms[own]}

    def _normals(self, x: Box, places: Sequence[int]) -> arb_mat:
        rows = [map(ball, form[:-1]) if (form := self.forms[own]) else self.curved[own].gradient(x) for own in places]
        return arb_mat(len(places), self.count, [entry for row in rows for entry in row])

    def _gap(self, own: int, x: Box) -> arb:
        form = self.forms[own]
        return balls.dot(map(ball, form), [*x, arb(1)]) if form else self.curved[own].value(x)

    def _residual(self, both: Box, places: Sequence[int]) -> list[arb]:
        x, weights = both[: self.count], arb_mat(1, len(places), list(both[self.count :]))
        self.objective.value(x)  # A logarithm's derivative has a value where it has none.
        pull = (weights * self._normals(x, places)).entries()
        return [*[a + b for a, b in zip(self.objective.gradient(x), pull)], *[self._gap(own, x) for own in places]]

    def _hessian(self, both: Box, places: Sequence[int]) -> arb_mat:
        x, weighted = both[: self.count], zip(places, both[self.count :])
        parts = [self.curved[own].hessian(x) * weight for own, weight in weighted if own in self.curved]
        return sum(parts, self.objective.hessian(x))

    def _start(self, equations: Collection[int]) -> list[arb] | None:
        """A point well inside the linear inequalities, at which the logarithms' linear arguments are positive."""
        inside = sorted(
            {part for node in (self.node, *self.gaps) for part in positive_parts(node)}, key=lambda n: n.order
        )
        forms = [*self.forms, *[self.scalars.affine(build.neg(part), self.objective.order) for part in inside]]
        faces = [
            Face([*form[:-1], fmpq(own not in equations)], form[-1], own in equations)
            for own, form in enumerate(forms)
            if form and any(form[:-1])
        ]
        margin = polyhedra.unit(self.count, self.count + 1)
        slight = polyhedra.diagonal(self.count + 1, fmpq(1, 10**9))
        found = polyhedra.minimum(slight, [-x for x in margin], [*faces, Face(margin, -ONE)])
        if found is None:
            return None
        *point, room = map(ball, found.point)
        # A norm has its kink at 0, and a point close by has not.
        return [(x + room * arb(place + 2).sqrt() / 10**4).mid() for place, x in enumerate(point)]

    def proposed(self, equations: Collection[int]) -> tuple[list[arb], list[arb], list[arb]] | None:
        """A point near the minimiser, with its multipliers and slacks: Newton's method on the central path."""
        count, places = self.count, range(len(self.gaps))
        unequal = [own for own in places if own not in equations]

        def residuals(state: list[arb], target: arb) -> tuple[list[arb], list[arb], list[arb]]:
            found, weights, slacks = self._residual(state[: -len(places)], places), *split(state)[1:]
            centring = [weights[own] * slacks[own] - target * (own not in equations) for own in places]
            return found[:count], [gap + slack for gap, slack in zip(found[count:], slacks)], centring

        def split(state: list[arb]) -> tuple[list[arb], list[arb], list[arb]]:
            return state[:count], state[count : -len(places)], state[-len(places) :]

        def error(state: list[arb], target: arb) -> arb:
            with suppress(*_NO_VALUE):
                return sum((x * x for part in residuals(state, target) for x in part), arb(0)).mid()
            return balls.UNKNOWN

        if (start := self._start(equations)) is None:
            return None
        with suppress(*_NO_VALUE):
            rooms = [-self._gap(own, start).mid() for own in places]
            slacks = [arb(0) if own in equations else room if room > 0 else arb(1) for own, room in enumerate(rooms)]
            state = [*start, *[arb(own not in equations) for own in places], *slacks]
            for _ in range(_MOST_STEPS):
                x, weights, slacks = split(state)
                if error(state, arb(0)) < 1e-50:
                    return x, weights, slacks
                target = balls.dot(weights, slacks).mid() / (10 * len(places))
                step, level = self._direction(split(state), residuals(state, target), equations), error(state, target)
                signed = [count + shift + own for own in unequal for shift in (0, len(places))]
                share = min([arb(1), *[(-0.99 * state[k] / step[k]).mid() for k in signed if step[k] < 0]])
                for _ in range(_MOST_HALVINGS):
                    trial = [(entry + share * move).mid() for entry, move in zip(state, step)]
                    if error(trial, target) < level:
                        break
                    share /= 2
                else:
                    return None
                state = trial
        return None

    def _direction(self, parts: Sequence[Box], residuals: Sequence[Box], equations: Collection[int]) -> list[arb]:
        """Newton's step, with the slacks and the multipliers eliminated. An equation is a very stiff inequality."""
        (x, weights, slacks), (pull, gaps, centring), places = parts, residuals, range(len(self.gaps))
        stiffness = [arb(2) ** 100 if own in equations else weights[own] / slacks[own] for own in places]
        offsets = [gaps[own] - (0 if own in equations else centring[own] / weights[own]) for own in places]
        normals, column = self._normals(x, places).mid(), partial(arb_mat, len(places), 1)
        scaled = arb_mat([[factor * entry for entry in row] for factor, row in zip(stiffness, normals.tolist())])
        matrix = self._hessian([*x, *weights], places) + normals.transpose() * scaled
        matrix += dense.identity(self.count).enclosed() / arb(2) ** 100
        right = arb_mat(self.count, 1, list(pull)) + scaled.transpose() * column(offsets)
        move = -matrix.mid().solve(right.mid(), algorithm="approx").mid()
        rates = (normals * move).entries()
        changes = [factor * (rate + offset) for factor, rate, offset in zip(stiffness, rates, offsets)]
        loosening = [arb(0) if own in equations else -gaps[own] - rates[own] for own in places]
        return [entry.mid() for entry in (*move.entries(), *changes, *loosening)]

    def _independent(self, x: Box, candidates: Sequence[int]) -> Iterator[int]:
        basis: list[list[arb]] = []
        for own, normal in zip(candidates, self._normals(x, candidates).mid().tolist()):
            size = balls.dot(normal, normal)
            for other in basis:
                share = balls.dot(normal, other) / balls.dot(other, other)
                normal = [(a - share * b).mid() for a, b in zip(normal, other)]
            if balls.dot(normal, normal) > 1e-18 * size:
                basis.append(normal)
                yield own

    def certified(
        self, x: Box, weights: Box, slacks: Box, equations: Collection[int]
    ) -> tuple[list[Number], list[int]] | None:
        pressed = [own for own in range(len(self.gaps)) if own not in equations and weights[own] > 1e6 * slacks[own]]
        active = sorted(self._independent(x, [*equations, *sorted(pressed, key=lambda own: -float(weights[own]))]))
        # The unknown for a kink in a slack constraint may be anywhere, so it is held where it is.
        read = {free for node in (self.node, *[self.gaps[own] for own in active]) for free in node.free}
        idle = [place for place, unknown in enumerate(self.unknowns) if unknown not in read]
        if any(self.unknowns[place] not in self.scalars.auxiliary for place in idle):
            return None
        held = {place: as_fmpq(Fraction(float(x[place])).limit_denominator(10**9)) for place in idle}

        def residual(both: Box) -> list[arb]:
            return [both[k] - held[k] if k in held else r for k, r in enumerate(self._residual(both, active))]

        def jacobian(both: Box) -> arb_mat:
            normals = self._normals(both[: self.count], active)
            upper = zip(self._hessian(both, active).tolist(), normals.transpose().tolist())
            rows = [*[a + b for a, b in upper], *[row + [arb(0)] * len(active) for row in normals.tolist()]]
            return arb_mat(
                [[arb(1) if i == j and i in held else e for j, e in enumerate(row)] for i, row in enumerate(rows)]
            )

        def exact_residual(both: Sequence[Number]) -> list[Number]:
            point = both[: self.count]
            normals, gaps = self._exact(point, active)
            pull = [dot(both[self.count :], column) for column in zip(*normals)] or [ZERO] * self.count
            return [*[a + b for a, b in zip(self.objective.exact_gradient(point), pull)], *gaps]

        with suppress(*_NO_VALUE):
            both = [*x, *[weights[own] for own in active]]
            for _ in range(6):
                both = [side.mid() for side in newton_image(residual, jacobian, both)]
            box = [side + arb(0, arb(2) ** int(max(magnitude(side), -40) - 90)) for side in both]
            is_pressed = all(own in equations or weight > 0 for own, weight in zip(active, box[self.count :]))
            if is_pressed and all(map(arb.contains_interior, box, newton_image(residual, jacobian, box))):
                point = list(EnclosedZero(residual, jacobian, box, exact_residual).point[: self.count])
                return self._in_closed_form(point, active), active
        return None

    def _exact(self, point: Sequence[Number], active: Sequence[int]) -> tuple[list[list[Number]], list[Number]]:
        normals = [form[:-1] if (form := self.forms[own]) else self.curved[own].exact_gradient(point) for own in active]
        return normals, self.scalars.values([self.gaps[own] for own in active], dict(zip(self.unknowns, point)))

    def _guesses(self, point: list[Number], active: list[int]) -> Iterator[Sequence[Number | None]]:
        """Rationals; and as in a softmax, multiples of exponentials of rationals that meet a linear constraint."""
        yield [certain.simple_rational(ball_at(x, 2 * FIRST_BITS)) for x in point]
        if len(active) == 1 and (form := self.forms[active[0]]) and all(ball_at(x) > 0 for x in point):
            powers = [certain.simple_rational(ball_at(FUNCTIONS["log"](x / point[0]), 2 * FIRST_BITS)) for x in point]
            shares = list(map(FUNCTIONS["exp"], powers)) if are_known(powers) else []
            if shares and certain.quick_sign(size := dot(form, shares)):
                yield [-form[-1] * share / size for share in shares]

    def _in_closed_form(self, point: list[Number], active: list[int]) -> list[Number]:
        """The point as it is, unless a guess inside its enclosure meets the same equations exactly."""
        for guess in self._guesses(point, active):
            with suppress(Unsettled, Undefined):
                if are_known(guess) and all(ball_at(x).overlaps(ball_at(y)) for x, y in zip(guess, point)):
                    (normals, gaps), gradient = self._exact(guess, active), self.objective.exact_gradient(guess)
                    weights = polyhedra.least_squares(gradient, Value.of(normals)) if active else []
                    left = [x + dot(weights, [normal[k] for normal in normals]) for k, x in enumerate(gradient)]
                    if certain.are_zero([*gaps, *left]):
                        return list(guess)
        return point

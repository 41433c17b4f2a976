"""The minimiser of a smooth convex function: found by Newton's method, then certified by its interval form."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import suppress

from flint import arb, arb_mat, fmpq

from derive.algebra.properties.convexity import CONVEX
from derive.core.errors import TooLarge, Undefined
from derive.core.steps import Step
from derive.core.tree import Node
from derive.exact.linalg import dense
from derive.exact.numbers import balls, certain
from derive.exact.numbers.balls import Imprecise, magnitude, working_precision
from derive.exact.numbers.reals import FIRST_BITS, ONE, ZERO, Number, Real, ball
from derive.solve.interval_newton import newton_image
from derive.solve.optimise.composition import Curvature
from derive.solve.optimise.pivoting import quadratic_program
from derive.solve.optimise.profiles import is_convex_profile
from derive.solve.optimise.recession import Recession, Vector
from derive.solve.optimise.smooth import Smooth
from derive.solve.optimise.symmetry import exact_minimiser
from derive.solve.outcomes import ManyOptima, NoOptimum, Optimum, Wording
from derive.solve.quoting import format_point, sentence, short_form
from derive.solve.scalarised import Factors, Scalars, is_in_domain

_BITS = 2 * FIRST_BITS
_MOST_STEPS = 200
_MOST_HALVINGS = 120


def minimise_convex(
    scalars: Scalars, node: Node, unknowns: list[Node], words: Wording, is_convex: bool = False
) -> Optimum | None:
    curvature = Curvature(scalars, node, unknowns)
    if scalars.has_symbols:
        return None
    smooth = Smooth(scalars, node, unknowns)
    if not (is_convex or curvature.has(node, CONVEX) or _is_convex_form_by_form(curvature, smooth, node)):
        return None
    recession = Recession(curvature, smooth, node)
    lineality = [[sign * x for x in vector] for vector in recession.affine_directions() for sign in (1, -1)]
    for direction in lineality:
        _refuse_descent(scalars, recession, direction, words)
    with working_precision(_BITS):
        start = _start(curvature, smooth)
        box = start and _descend(smooth, recession, start, words)
    if not box:
        return None
    if lineality:
        shift = format_point(lineality[0])
        raise ManyOptima(f"adding any multiple of {shift} changes nothing; a penalty would single one out")
    point = exact_minimiser(smooth, box)
    if not all(is_in_domain(scalars.domain, x) for x in point):
        return None

    def explain() -> Iterator[Step]:
        yield sentence(
            f"The {words.subject} is {words.convex}{scalars.where}, as each of its terms is, "
            f"so a point where the gradient is zero is a global {words.optimiser}."
        )
        relation, shown = short_form(point)
        if all(type(x) is not Real or x.op == "log" for x in point):
            unique = "The Hessian is invertible there, so there is no other such point."
            yield sentence("The gradient is exactly zero at ", shown, f". {unique}")
        else:
            opening = "Set the gradient to zero. No closed form was found, so solve numerically: Newton's method gives "
            yield sentence(opening + "about " * (relation == "≈"), shown, ".")

    return Optimum(dict(zip(unknowns, point)), explain)


def _is_convex_form_by_form(curvature: Curvature, smooth: Smooth, node: Node) -> bool:
    """Terms that read the same one affine form may be convex only together."""
    scalars, rest = curvature.scalars, []
    profiles: dict[int, list[tuple[Number, Factors]]] = {}
    for summand, (coefficient, formula, slots) in zip(scalars.summands(node), smooth.terms):
        if len(slots) != 1 or formula in slots:
            rest.append(summand)
            continue
        ((slot, place),) = slots.items()
        profiles.setdefault(place, []).append((coefficient, ((formula, 1),)))
    distinct = dict.fromkeys(map(scalars.joined, profiles.values()))
    is_each_convex = bool(distinct) and all(is_convex_profile(scalars, profile, slot) for profile in distinct)
    return is_each_convex and curvature.has(scalars.joined(rest), CONVEX)


def _refuse_descent(scalars: Scalars, recession: Recession, direction: Vector | None, words: Wording) -> None:
    is_allowed = direction and (not scalars.domain or all(certain.sign(x) >= 0 for x in direction))
    if direction and is_allowed and recession.trend(direction) == -1:
        hint = ", as a likelihood does when the classes are linearly separable" * bool(recession.soft_maxima)
        raise NoOptimum(f"it {words.falls} for ever along the direction {format_point(direction)}{hint}")


def _value(smooth: Smooth, point: Sequence[arb]) -> arb:
    try:
        return smooth.value(point)
    except (Imprecise, Undefined, TooLarge):
        return balls.UNKNOWN


def _start(curvature: Curvature, smooth: Smooth) -> list[arb] | None:
    """A point at which the function has a value."""
    count = len(smooth.order)
    for entry in (ZERO, ONE, fmpq(1, 2 * count))[bool(curvature.scalars.domain) :]:
        if _value(smooth, [arb(entry)] * count).is_finite():
            return [arb(entry).mid()] * count
    inside = sorted(curvature.positive, key=lambda part: part.order)
    forms = [form for part in inside if (form := curvature.scalars.affine(part, smooth.order))]
    # The greatest margin, up to 1, by which the arguments of the logarithms can all be positive.
    rows = [[*form[:-1], *[-x for x in form[:-1]], -ONE] for form in forms] + [[*[ZERO] * 2 * count, -ONE]]
    flat = [[ZERO] * (2 * count + 1)] * (2 * count + 1)
    found = quadratic_program(flat, rows[-1], rows, [*[-form[-1] for form in forms], -ONE])
    point = [ball(found[place] - found[count + place]).mid() for place in range(count)] if found else None
    return point if point and _value(smooth, point).is_finite() else None


def _descend(smooth: Smooth, recession: Recession, point: list[arb], words: Wording) -> list[arb] | None:
    """Damped Newton steps, until a box around the point is certain to hold a zero of the gradient."""
    count, level = len(point), _value(smooth, point)
    lineality = dense.from_columns(count, recession.affine_directions())
    # Where the function is level in some directions, the zero is sought across them.
    across = dense.product(lineality, dense.transpose(lineality)).enclosed()
    for iteration in range(_MOST_STEPS):
        try:
            gradient = arb_mat(count, 1, smooth.gradient(point)).mid()
            hessian = (smooth.hessian(point) + across).mid()
        except (Imprecise, Undefined):
            # The point is at a kink; one close by is not.
            point = [(x + arb(place + 1).sqrt() / 1000).mid() for place, x in enumerate(point)]
            level = _value(smooth, point)
            continue
        step = [-x.mid() for x in _newton_direction(hessian, gradient).entries()]
        size = max(0, *map(magnitude, point))
        if max(map(magnitude, step)) < size - 50:
            return _certified(smooth, [(x + move).mid() for x, move in zip(point, step)], size, across)
        if iteration % 10 == 9:
            direction = recession.descent_direction(step) or recession.descent_direction(point)
            _refuse_descent(smooth.scalars, recession, direction, words)
        for _ in range(_MOST_HALVINGS):
            trial = [(x + move).mid() for x, move in zip(point, step)]
            if (value := _value(smooth, trial)) < level:
                break
            step = [move / 2 for move in step]
        else:
            return None
        point, level = trial, value
    return None


def _newton_direction(hessian: arb_mat, gradient: arb_mat) -> arb_mat:
    try:
        return hessian.solve(gradient)
    except ZeroDivisionError:
        return (hessian + dense.identity(hessian.nrows()).enclosed() / 1024).solve(gradient, algorithm="approx")


def _certified(smooth: Smooth, point: list[arb], size: float, across: arb_mat) -> list[arb] | None:
    for bits in (70, 55, 90):
        box = [x + arb(0, arb(2) ** int(size - bits)) for x in point]
        with suppress(Imprecise, Undefined):
            image = newton_image(smooth.gradient, lambda near: smooth.hessian(near) + across, box)
            if all(outer.contains_interior(inner) for outer, inner in zip(box, image)):
                return box
    return None

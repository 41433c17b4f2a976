"""The global minimum of a polynomial: the best of its stationary points, once it is known to have a minimum."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator
from fractions import Fraction
from itertools import islice, product
from math import prod

from flint import arb, fmpq

from derive.core.steps import Step
from derive.core.tree import Node
from derive.exact.numbers import balls, certain
from derive.exact.numbers.reals import ZERO, Number, ball
from derive.solve.equations.nonlinear import Solver, in_order
from derive.solve.outcomes import ManyOptima, NoOptimum, Optimum, Wording
from derive.solve.quoting import about, format_point, listed, plain_text, sentence, short_form
from derive.solve.scalarised import MOST_DEGREE, Polynomial, Scalars, degree, places

_MOST_BOXES = 20_000
_MOST_DIRECTIONS = 5_000


def minimise_polynomial(scalars: Scalars, node: Node, unknowns: list[Node], words: Wording) -> Optimum | None:
    found = scalars.polynomial(node, places(unknowns), MOST_DEGREE)
    if found is None or scalars.has_symbols:
        return None
    polynomial = {monomial: x for monomial, x in found.items() if certain.sign(x)}
    if direction := _falling_direction(polynomial, len(unknowns), is_free=not scalars.domain):
        raise NoOptimum(f"it {words.falls} without bound along the direction {format_point(direction)}")
    if scalars.domain or scalars.limits:
        return None
    solutions = Solver(scalars).solutions([scalars.derivative(node, unknown) for unknown in unknowns], unknowns)
    points = in_order([[solution[unknown] for unknown in unknowns] for solution in solutions])
    if not points:
        raise NoOptimum("its gradient is never zero")
    values = [scalars.value(node, dict(zip(unknowns, point))) for point in points]
    lowest = min(values, key=certain.BY_VALUE)
    floor = certain.hidden_rational(lowest)
    is_sum_of_squares = floor is not None and scalars.evident_sign(scalars.minus(node, floor), strict=False) == 1
    if not is_sum_of_squares and not is_coercive(polynomial, len(unknowns)):
        return None
    best = [point for point, value in zip(points, values) if not certain.sign(value - lowest)]
    if len(best) > 1:
        raise ManyOptima(plain_text(listed([short_form(point)[1:] for point in best])))

    def explain() -> Iterator[Step]:
        pairs = [(*about([words.sign * value]), " at ", *about(point)) for point, value in zip(points, values)]
        yield sentence(f"Where the gradient is zero, the {words.subject} is ", *listed(pairs), ".")
        at_best = about(best[0])
        if is_sum_of_squares:
            yield sentence("It is made of squares that are all zero at ", *at_best, f", so it is {words.least} there.")
        else:
            yield sentence(
                f"It {words.rises} without bound in every direction, so it is {words.least} at ", *at_best, "."
            )

    return Optimum(dict(zip(unknowns, best[0])), explain)


def _falling_direction(polynomial: Polynomial, count: int, is_free: bool) -> list[fmpq] | None:
    entries = (1, -1, 0, 2, -2) if is_free else (1, 2, 3)
    for direction in islice(product(entries, repeat=count), _MOST_DIRECTIONS):
        along: list[Number] = [ZERO] * (degree(polynomial) + 1)
        for monomial, x in polynomial.items():
            along[len(monomial)] += x * prod(direction[place] for place in monomial)
        if next((sign for x in reversed(along[1:]) if (sign := certain.sign(x))), 0) < 0:
            return [fmpq(entry) for entry in direction]
    return None


def is_coercive(polynomial: Polynomial, count: int) -> bool:
    """Whether its leading part, with each unknown weighted by its own highest power, is positive on a cube's faces."""
    tops = [max((len(term) for term in polynomial if set(term) == {place}), default=0) for place in range(count)]
    if not all(tops):
        return False
    weights = {monomial: sum(Fraction(1, tops[place]) for place in monomial) for monomial in polynomial}
    if max(weights.values()) > 1:
        return False
    leading = [(Counter(monomial), ball(x)) for monomial, x in polynomial.items() if weights[monomial] == 1]
    faces = product(range(count), (1, -1))
    pending = [[arb(side) if other == place else arb(0, 1) for other in range(count)] for place, side in faces]
    for _ in range(_MOST_BOXES):
        if not pending:
            return True
        box = pending.pop()
        terms = [x * prod(balls.power(box[k], fmpq(power)) for k, power in powers.items()) for powers, x in leading]
        if not sum(terms) > 0:
            widest = max(range(count), key=lambda place: float(box[place].rad()))
            half = box[widest].rad() / 2
            for side in (1, -1):
                pending.append([*box[:widest], box[widest].mid() + arb(side * half, half), *box[widest + 1 :]])
    return False

"""Linear separability, decided by the nearest points of the two classes' convex hulls."""

from __future__ import annotations

from collections.abc import Sequence
from functools import reduce
from typing import NamedTuple

from flint import fmpq

from derive.core import build
from derive.core.errors import SheetError
from derive.core.steps import Link, Step
from derive.core.tree import Node
from derive.exact.linalg import dense
from derive.exact.numbers import certain
from derive.exact.numbers.reals import HALF, ONE, ZERO, Number, Symbolic, dot
from derive.exact.numbers.value import Value, scalar
from derive.solve.equations.zeros import ascending, between
from derive.solve.optimise.pivoting import quadratic_program
from derive.solve.quoting import sentence, short_form

_MOST_SHOWN_POINTS = 12


class Separability(NamedTuple):
    """Either `weights`, bias last, that are positive exactly on the greater label, or `mixture`.

    `mixture` has a share for each point. They add up to 1 in each class, and both classes average to the same point.
    """

    weights: Value | None
    mixture: Value | None
    steps: tuple[Step, ...]


def separability(points: Value, labels: Value) -> Separability:
    """Decides whether the points, as rows, are linearly separable. Raises SheetError for more than two labels."""
    if points.is_formula or labels.is_formula:
        raise Symbolic
    if len(labels.cells) != points.rows:
        raise SheetError(f"there are {points.rows} points, one in each row, but {len(labels.cells)} labels")
    kinds = ascending(labels.cells)
    if len(kinds) > 2:
        raise SheetError(f"separating needs two classes, but the labels take {len(kinds)} values")
    rows = dense.rows_of(points)
    if len(kinds) < 2:
        bias = ONE if kinds and certain.sign(kinds[0]) > 0 else -ONE
        step = sentence("All the labels are the same, so a bias alone puts every point on one side.")
        return Separability(Value(points.cols + 1, 1, [*[ZERO] * points.cols, bias]), None, (step,))
    sides = [1 if certain.sign(label - kinds[0]) else -1 for label in labels.cells]
    shares, gap = _nearest(rows, sides)
    if not any(map(certain.sign, gap)):
        mixture = [shares.get(place, ZERO) for place in range(len(rows))]
        return Separability(None, Value(len(rows), 1, mixture), _shared_point_steps(rows, sides, shares))
    weights = _short_weights(rows, sides, gap)
    return Separability(Value(len(weights), 1, weights), None, _separated_steps(rows, weights))


def _nearest(rows: Sequence[Sequence[Number]], sides: list[int]) -> tuple[dict[int, Number], list[Number]]:
    """The shares of the nearest points of the hulls, and the vector between them.

    It solves for a few points at a time, and takes in the one that most improves on them, until the vector separates.
    """
    chosen = [sides.index(1), sides.index(-1)]
    while True:
        signed = [[sides[place] * x for x in rows[place]] for place in chosen]
        members = [[fmpq(sign * (sides[place] == side)) for place in chosen] for side in (1, -1) for sign in (1, -1)]
        gram = [[dot(a, b) for b in signed] for a in signed]
        solution = quadratic_program(gram, [ZERO] * len(chosen), members, [ONE, -ONE, ONE, -ONE])
        assert solution is not None
        shares = {place: share for place, share in zip(chosen, solution) if certain.sign(share)}
        gap = [dot(solution, column) for column in zip(*signed)]
        heights = [side * dot(row, gap) for row, side in zip(rows, sides)]
        worst = [
            min((p for p, own in enumerate(sides) if own == side), key=lambda p: certain.BY_VALUE(heights[p]))
            for side in (1, -1)
        ]
        if not certain.sign(dot(gap, gap)) or certain.sign(heights[worst[0]] + heights[worst[1]] - dot(gap, gap)) >= 0:
            return shares, gap
        chosen = list(dict.fromkeys([*shares, *worst]))


def _short_weights(rows: Sequence[Sequence[Number]], sides: list[int], direction: list[Number]) -> list[Number]:
    """Small whole numbers, near the direction of the widest margin, that still separate."""
    longest = max((x * certain.sign(x) for x in direction), key=certain.BY_VALUE)
    scale = 1
    while True:
        weights = [fmpq(certain.floor(x * scale / longest + HALF)) for x in direction]
        heights = [dot(row, weights) for row in rows]
        above = min((height for height, side in zip(heights, sides) if side > 0), key=certain.BY_VALUE)
        below = max((height for height, side in zip(heights, sides) if side < 0), key=certain.BY_VALUE)
        if certain.sign(above - below) > 0:
            bias = -between(below, above)
            assert type(bias) is fmpq, "only formulas have no rational between them"
            return [weight * bias.q for weight in (*weights, bias)]
        scale += 1 + scale // 8


def _separated_steps(rows: Sequence[Sequence[Number]], weights: list[Number]) -> tuple[Step, ...]:
    shown = short_form(weights)[1]
    apart = "The convex hulls of the two classes do not meet."
    found = sentence(f"{apart} The weights ", shown, ", bias last, lie between them.")
    claim = "The response is positive exactly on the greater label"
    augmented = Value(len(rows), len(weights), [x for row in rows for x in (*row, ONE)]).exact()
    if len(rows) > _MOST_SHOWN_POINTS or augmented is None:
        return found, sentence(f"{claim}; that was checked exactly at all {len(rows)} points.")
    responses = [dot((*row, ONE), weights) for row in rows]
    return found, Step((f"{claim}:",), build.times(augmented, shown), (Link(*short_form(responses)),))


def _shared_point_steps(
    rows: Sequence[Sequence[Number]], sides: list[int], shares: dict[int, Number]
) -> tuple[Step, ...]:
    steps = []
    for side, label in ((1, "greater"), (-1, "other")):
        caption = f"An average of points with the {label} label"
        own = sorted(place for place in shares if sides[place] == side)
        average = [dot([shares[place] for place in own], column) for column in zip(*[rows[place] for place in own])]
        terms = [_share_of(shares[place], rows[place]) for place in own]
        if None in terms:
            steps.append(sentence(f"{caption} is about ", short_form(average)[1], "."))
        else:
            steps.append(Step((caption,), reduce(build.add, filter(None, terms)), (Link(*short_form(average)),)))
    reason = (
        "Separating weights would be positive on the first average and negative on the second. "
        "They are the same point, so there are no such weights."
    )
    return (*steps, sentence(reason))


def _share_of(share: Number, point: Sequence[Number]) -> Node | None:
    factor, vector = scalar(share).exact(), Value(len(point), 1, point).exact()
    return build.mul(factor, vector) if factor and vector else None

"""The points of an audit: a fixed number at which the claim has a value, unless they take seconds."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from fractions import Fraction
from itertools import cycle, islice
from math import floor

from derive.refute.points import Grid, Point
from derive.refute.stages import Refuter
from derive.refute.trials import Exhausted

POINTS = 24
# How many draws may go to each point, as few of them may meet the assumptions.
_DRAWS = 3
# How many times the same sizes, one of them 1, may fail to give any point.
_FRUITLESS = 2
# Sizes that differ from each other come first, as they show a missing transpose.
_SMALL = (((2, 3), 4), ((3, 2), 4), ((1, 1), 3), ((1, 2), 1), ((2, 1), 1), ((4, 4), 1), ((3, 3), 2))
_STYLES = ("fractions", "proper", "plain", "positive", "special", "deficient", "scattered", "probabilities")
_MOST_CONSTANTS = 6
# In the units of `core.cost`: the limit for one trial at a size past a constant of the claim, and for all trials.
_TRIAL_LIMIT, _TOTAL_LIMIT = 150_000, 3_000_000


def audited_points(refuter: Refuter) -> list[Point]:
    """The points at which the goal holds. Raises Found if it fails at one."""
    trials, points = refuter.trials, dict[object, Point]()
    trials.allowance = _TOTAL_LIMIT
    styles, fruitless = cycle(_STYLES), Counter[object]()
    with suppress(Exhausted):
        for sizes, count in islice(_plans(refuter), 2 * POINTS):
            # No vector of length 1 has both labels, say, and each try at one is costly.
            if points and 1 in sizes.values() and fruitless[tuple(sizes.items())] >= _FRUITLESS:
                continue
            fruitless[key := tuple(sizes.items())] += 1
            for _ in range(_DRAWS):
                point = refuter.sampler.point(sizes, next(styles))
                point = point and _with_integers(refuter, point, count)
                if point and point.key not in points:
                    trials.margin(point)
                    if trials.outcomes.get(point.key):
                        points[point.key], fruitless[key] = point, -2 * POINTS
                        break
            if len(points) == POINTS or not (trials.unknowns or trials.size_names):
                break
    trials.allowance = 0
    return list(points.values())


def _plans(refuter: Refuter) -> Iterator[tuple[dict[str, int], int | None]]:
    """Pairs of sizes and a value for the integer symbols, or None to draw those at random."""
    for lengths, count in _SMALL:
        yield from [(refuter.plan(*lengths), None)] * count
    past = sorted({floor(constant) + 1 for constant in refuter.sampler.constants if constant >= 2})
    for size in past[:_MOST_CONSTANTS]:
        if not refuter.has_layout and size < _TRIAL_LIMIT and refuter.trials.cost(refuter.plan(size)) < _TRIAL_LIMIT:
            yield refuter.plan(size), size
    while True:
        yield refuter.random_plan(4), None


def _with_integers(refuter: Refuter, point: Point, count: int | None) -> Point:
    for unknown in refuter.trials.unknowns:
        if count and unknown.node.is_scalar and "integer" in unknown.properties:
            point = point.with_grid(unknown.node.name, Grid(1, 1, (Fraction(count),)))
    return point

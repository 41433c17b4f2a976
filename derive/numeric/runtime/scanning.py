"""Finds the roots of a function of one number, on a grid that is made fine wherever something happens."""

from __future__ import annotations

from collections.abc import Callable
from functools import cache
from typing import Any

import numpy as np

Curve = Callable[[Any], Any]
MANY_SOLUTIONS = "the equation has infinitely many solutions, which floating point cannot list"


def wide_grid() -> list[Any]:
    steps = (1e-300, 1e-20, 15), (1e-12, 0.04, 40), (10.3, 1e4, 150), (2e4, 1e30, 80), (1e40, 1e300, 27)
    side = np.sort(np.concatenate([np.arange(1, 201) / 20, *[np.geomspace(*step) for step in steps]]))
    return list(np.array([*-side[::-1], 0, *side], float))


def boundary(test: Callable[[Any], Any], inside: Any, outside: Any) -> tuple[Any, Any]:
    """Neighbouring numbers, of which the first passes the test and the second does not."""
    for _ in range(80 - 4 * int(np.log(np.finfo(float).eps))):
        middle = (inside + outside) / 2
        if middle in (inside, outside):
            break
        inside, outside = (middle, outside) if test(middle) else (inside, middle)
    return inside, outside


def sign_changes(f: Curve, grid: list[Any]) -> list[tuple[Any, Any]]:
    """The steps of the grid over which f changes its sign, each from its negative end."""
    points = [(x, value) for x in grid if (value := f(x)) != 0]
    return [(a, b) if u < 0 else (b, a) for (a, u), (b, v) in zip(points, points[1:]) if u < 0 < v or v < 0 < u]


def crossing(f: Curve, below: Any, above: Any) -> Any:
    return min(boundary(lambda x: f(x) < 0, below, above), key=lambda x: abs(f(x)))


def dips(f: Curve, grid: list[Any]) -> list[tuple[Any, Any]]:
    """The pairs of steps over which f nears zero and turns back."""
    values = list(map(f, grid))
    return [
        (a, b)
        for a, b, left, middle, right in zip(grid, grid[2:], values, values[1:], values[2:])
        if (0 < middle < left and middle <= right) or (0 > middle > left and middle >= right)
        if abs(middle) < 0.999 * max(abs(left), abs(right))
    ]


def bottom(f: Curve, low: Any, high: Any) -> Any:
    reach = min((high - low) / 8, np.finfo(float).eps ** (1 / 3) * max(abs(low), abs(high)))
    side = np.sign(f(low))
    return boundary(lambda x: side * f(x + reach) < side * f(x - reach), low, high)[1]


def with_landmarks(f: Curve, grid: list[Any]) -> list[Any]:
    """The grid, with points that close in on where f crosses zero, nears it or loses its value."""
    changes, lows = sign_changes(f, grid), dips(f, grid)
    edges = [(a, b) if f(a) == f(a) else (b, a) for a, b in zip(grid, grid[1:]) if (f(a) == f(a)) != (f(b) == f(b))]
    marks = [boundary(lambda x: f(x) == f(x), *edge)[0] for edge in edges if abs(edge[0]) < 1e30][:12]
    # An oscillating function has too many to be of help.
    if len(changes) + len(lows) <= 24:
        marks += [crossing(f, *change) for change in changes] + [bottom(f, *low) for low in lows]
    marks += [x for a, x, b in zip(grid, grid[1:], grid[2:]) if f(x) == 0 != f(a) and f(b) != 0][:12]
    shares = [0.0, *np.geomspace(1e-15, 0.03, 20), *-np.geomspace(1e-15, 0.03, 20)]
    return sorted({*grid, *[mark + mark * share for mark in marks for share in shares]})


def noise_in(values: list[Any]) -> Any:
    """The rounding error of evenly spaced values, which high differences keep while they remove a smooth trend."""
    return abs(np.diff(np.array(values, float), 6)).max() / 16


def noise_at(f: Curve, x: Any) -> Any:
    spacing = x * np.finfo(float).eps ** 0.7
    noises = [noise_in([f(x + side * step * spacing) for step in range(1, 13)]) for side in (1, -1)]
    return max([noise for noise in noises if noise < np.inf], default=0)


def size_near(f: Curve, x: Any, distance: Any) -> Any:
    return max([size for side in (1, -1) if (size := abs(f(x + side * distance))) < np.inf], default=0)


def zero_runs(f: Curve, scale: Curve, grid: list[Any]) -> list[Any]:
    """A root for each short run of zeros. A long one is values too small for floating point, or else all roots."""
    is_zero = np.array([False, *[f(x) == 0 for x in grid], False])
    ends, roots = np.flatnonzero(is_zero[1:] != is_zero[:-1]), []
    for start, stop in zip(ends[::2], ends[1::2]):
        low, high = grid[start], grid[stop - 1]
        if high - low <= 1e-3 * max(abs(low), 1):
            roots.append(min(grid[start:stop], key=abs) if low * high <= 0 else grid[(start + stop) // 2])
            continue
        rims = [(x, grid[place]) for x, place in ((low, start - 1), (high, stop)) if 0 <= place < len(grid)]
        rims = [boundary(lambda x: f(x) == 0, *rim)[0] for rim in rims if abs(rim[0]) < 1e7]
        is_cut_off = any(size_near(f, x, 1e-3 * (abs(x) + 1)) > 1e-9 * scale(x) + 1e-100 for x in rims)
        if is_cut_off or sum(0.04 < abs(x) <= 10 for x in grid[start:stop]) > 100:
            raise ValueError(MANY_SOLUTIONS)
        roots += [0 * low] * bool(low < 0 < high)
    return roots


def are_one_root(f: Curve, a: Any, b: Any) -> bool:
    """Whether the function is no more than rounding error all the way between two roots."""
    if b - a > 0.01 * max(abs(a), 1):
        return False
    if b - a <= 64 * np.finfo(float).eps * abs(a):
        return True
    values = [f(a + (b - a) * step / 13) for step in range(14)]
    return bool(max(map(abs, values)) <= 8 * max(noise_at(f, a), noise_at(f, (a + b) / 2), noise_at(f, b)))


def scalar_roots(sides: Callable[[Any], list[Any]], slope: Curve) -> list[Any]:
    """`sides` gives the two sides of an equation, and then inner parts of them. The zeros of the parts are where
    poles, corners, narrow peaks and the edges of the domain lie."""
    sides, slope, grid = cache(sides), cache(slope), wide_grid()

    def f(x: Any) -> Any:
        return sides(x)[0] - sides(x)[1]

    def scale(x: Any) -> Any:
        return abs(sides(x)[0]) + abs(sides(x)[1])

    def touches(x: Any) -> bool:
        eps = np.finfo(float).eps
        return abs(f(x)) <= 4 * (eps * scale(x) + noise_at(f, x)) + abs(size_near(f, x, 4 * eps * x) - abs(f(x)))

    def stands_out(x: Any) -> bool:
        # Near a root the gap is far larger than at it; near a pole, a jump, or in a sea of rounding error it is not.
        around = max(size_near(f, x, share * (abs(x) + 1e-6)) for share in (1e-9, 1e-3, 0.1))
        return abs(f(x)) <= 1e-7 * around and 100 * noise_at(f, x) <= around

    def is_crossed(x: Any) -> bool:
        ulp = np.finfo(float).eps * x
        return stands_out(x) or 100 * noise_at(f, x) < size_near(f, x, 2**20 * ulp) > 1.2 * size_near(f, x, 2 * ulp)

    for place in range(2, max(len(sides(x)) for x in grid)):
        grid = with_landmarks(lambda x, k=place: sides(x)[k] if k < len(sides(x)) else np.nan, grid)  # type: ignore[misc]
    for curve in (f, slope, slope):
        grid = with_landmarks(curve, grid)
    turns = [crossing(slope, *change) for change in sign_changes(slope, grid)]
    flats = [bottom(slope, *low) for low in dips(slope, grid)]
    grid = sorted({*grid, *turns})
    changes = sign_changes(f, grid)
    roots = [x for x in (crossing(f, *change) for change in changes) if is_crossed(x)]
    roots += [x for x in zero_runs(f, scale, grid) if stands_out(x)]
    if sum(abs(x) > 1e4 for x in roots) > 40:
        raise ValueError(MANY_SOLUTIONS)
    found = [(x, 0) for x in roots]
    found += [(x, order) for order in (1, 2) for x in (turns, flats)[order - 1] if stands_out(x) and touches(x)]
    clusters: list[list[tuple[Any, int]]] = []
    for x, order in sorted(found):
        if not clusters or not are_one_root(f, clusters[-1][-1][0], x):
            clusters.append([])
        clusters[-1].append((x, order))
    return list(map(pinned, clusters))


def pinned(cluster: list[tuple[Any, int]]) -> Any:
    """Rounding blurs a repeated root, but not the highest derivative that vanishes there."""
    if any(x == 0 for x, _ in cluster):
        return 0 * cluster[0][0]
    for wanted in (2, 1, 0):
        points = [x for x, order in cluster if order == wanted]
        if points and points[-1] - points[0] <= 1e-9 * abs(points[0]):
            return points[len(points) // 2]
    raise ValueError(f"rounding error hides where a repeated root lies, near {np.float64(cluster[0][0]):.3g}")

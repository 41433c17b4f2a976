"""Finds the roots of a function of one number, on a grid that is made fine wherever something happens."""

from __future__ import annotations

from collections.abc import Callable
from functools import cache
from itertools import pairwise
from typing import Any

import numpy as np

from derive.codegen.runtime.arguments import PrecisionError

Curve = Callable[[Any], Any]
MANY_SOLUTIONS = "the equation has infinitely many solutions, which floating point cannot list"


def wide_grid() -> list[Any]:
    steps = (1e-300, 1e-20, 15), (1e-12, 0.04, 40), (10.3, 1e4, 150), (2e4, 1e30, 80), (1e40, 1e300, 27)
    side = np.sort(np.concatenate([np.arange(1, 201) / 20, *[np.geomspace(*step) for step in steps]]))
    return list(np.array([*-side[::-1], 0, *side], float))


def boundary(test: Callable[[Any], Any], inside: Any, outside: Any) -> tuple[Any, Any]:
    """By bisection, neighbouring numbers of which the first passes the test and the second does not."""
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


def dip_bottom(f: Curve, low: Any, high: Any, is_blurred: bool = False) -> Any:
    """Where a dip comes nearest to zero. One that rounding blurs is judged from farther off."""
    reach, side = np.finfo(float).eps ** (1 / 3) * max(abs(low), abs(high)), np.sign(f(low))
    low, high, reach = (low - reach, high + reach, reach) if is_blurred else (low, high, min((high - low) / 8, reach))
    return boundary(lambda x: side * f(x + reach) < side * f(x - reach), low, high)[1]


def edges(f: Curve, grid: list[Any]) -> list[Any]:
    """The last points at which f has a value."""
    steps = [(a, b) for a, b in pairwise(grid) if (f(a) == f(a)) != (f(b) == f(b)) and abs(a) < 1e30]
    return [boundary(lambda x: f(x) == f(x), *step[:: 1 if f(step[0]) == f(step[0]) else -1])[0] for step in steps[:12]]


def landmarks(f: Curve, grid: list[Any]) -> list[Any]:
    """Where f is zero, nears zero or loses its value. An oscillating function has too many to be of help."""
    changes, lows = sign_changes(f, grid), dips(f, grid)
    marks = [x for a, x, b in zip(grid, grid[1:], grid[2:]) if f(x) == 0 != f(a) and f(b) != 0][:12]
    if len(changes) + len(lows) <= 24:
        marks += [crossing(f, *change) for change in changes] + [dip_bottom(f, *low) for low in lows]
    return marks + edges(f, grid)


def refined_grid(grid: list[Any], marks: list[Any]) -> list[Any]:
    shares = [0.0, *np.geomspace(1e-15, 0.03, 20), *-np.geomspace(1e-15, 0.03, 20)]
    return sorted({*grid, *[mark + mark * share for mark in marks for share in shares]})


def first_entries(arrays: list[Any]) -> list[Any]:
    """As many entries of the short arrays as are worth a scan each."""
    return [entry for array in arrays if np.size(array) <= 64 for entry in np.ravel(array)][:64]


def grid_for(parts: Callable[[Any], list[Any]], grid: list[Any]) -> tuple[list[Any], list[Any]]:
    """The grid made fine about the landmarks of each of several functions, and the zeros among those."""
    parts, zeros = cache(parts), []
    for place in range(max(len(parts(x)) for x in grid)):

        def part(x: Any, place: int = place) -> Any:
            return parts(x)[place] if place < len(parts(x)) else np.nan

        marks = landmarks(part, grid)
        zeros += [x for x in marks if abs(part(x)) <= 1e-6 * size_near(part, x, 1e-3 * (abs(x) + 1e-6))]
        grid = refined_grid(grid, marks)
    return grid, zeros


def noise_in(values: list[Any]) -> Any:
    """The rounding error of evenly spaced values, which high differences keep while they remove a smooth trend."""
    return abs(np.diff(np.array(values, float), 6)).max() / 16


def noise_at(f: Curve, x: Any) -> Any:
    spacing = x * np.finfo(float).eps ** 0.7
    noises = [noise_in([f(x + side * step * spacing) for step in range(1, 13)]) for side in (1, -1)]
    return max([noise for noise in noises if noise < np.inf], default=0)


def size_near(f: Curve, x: Any, distance: Any) -> Any:
    return max([size for side in (1, -1) if (size := abs(f(x + side * distance))) < np.inf], default=0)


def is_removable(f: Curve, x: Any) -> bool:
    """Whether f settles on the way to a point at which it has no value."""
    return any(
        abs(f(x + h * x / 1e4) - f(x + h * x / 1e3)) < abs(f(x + h * x / 10) - f(x + h * x)) / 10 for h in (1e-3, -1e-3)
    )


def zero_runs(f: Curve, scale: Curve, grid: list[Any]) -> list[Any]:
    """A root for each short run of zeros. A long one is values too small for floating point, or else all roots."""
    is_zero = np.array([False, *[f(x) == 0 for x in grid], False])
    ends, roots = np.flatnonzero(is_zero[1:] != is_zero[:-1]), []
    for start, stop in zip(ends[::2], ends[1::2]):
        low, high = grid[start], grid[stop - 1]
        if high - low <= 1e-3 * max(abs(low), 1):
            roots.append(min(grid[start:stop], key=abs) if low * high <= 0 else grid[(start + stop) // 2])
            continue
        steps = [(x, grid[place]) for x, place in ((low, start - 1), (high, stop)) if 0 <= place < len(grid)]
        rims = [boundary(lambda x: f(x) == 0, *rim)[0] for rim in steps if abs(rim[0]) < 1e7]
        is_cut_off = any(size_near(f, x, 1e-3 * (abs(x) + 1)) > 1e-9 * scale(x) + 1e-100 for x in rims)
        if is_cut_off or sum(0.04 < abs(x) <= 10 for x in grid[start:stop]) > 100:
            raise ValueError(MANY_SOLUTIONS)
        roots += [0 * low] * bool(low < 0 < high)
    return roots


def are_one_root(f: Curve, scale: Curve, a: Any, b: Any) -> bool:
    """Whether the function is no more than rounding error all the way between two roots."""
    if b - a > 0.01 * max(abs(a), 1):
        return False
    if b - a <= 64 * np.finfo(float).eps * abs(a):
        return True
    values = [f(a + (b - a) * step / 13) for step in range(14)]
    noise = max(noise_at(f, x) + np.finfo(float).eps * scale(x) / 4 for x in (a, (a + b) / 2, b))
    return bool(max(map(abs, values)) <= 8 * noise)


def scalar_roots(sides: Callable[[Any], tuple[Any, ...]], derivative: Curve, grid: list[Any]) -> list[Any]:
    """The roots of an equation in one unknown. `sides` gives its two sides, their divisors and their inner sums, at
    whose zeros lie poles, corners, narrow peaks and the edges of the domain."""
    sides, derivative = cache(sides), cache(derivative)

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
        is_small = abs(f(x)) <= max(1e-7 * around, min(np.finfo(float).eps * scale(x), around / 100))
        return is_small and 100 * noise_at(f, x) <= around

    def is_crossed(x: Any) -> bool:
        ulp = np.finfo(float).eps * x
        return stands_out(x) or 100 * noise_at(f, x) < size_near(f, x, 2**20 * ulp) > 1.2 * size_near(f, x, 2 * ulp)

    def is_hole(x: Any) -> bool:
        # The sides of sin(x)/x = 1 meet only where there is no value.
        blur = 100 * (noise_at(f, x) + np.finfo(float).eps * scale(x))
        return (0 in sides(x)[2] and not f(x)) or any(
            size_near(f, x, (x - hole) / 2) <= blur or (abs(x - hole) <= 1e-9 * abs(x) and is_removable(f, hole))
            for hole in holes
            if abs(x - hole) <= 1e-5 * max(abs(x), 1)
        )

    grid, zeros = grid_for(lambda x: sides(x)[3], grid)
    grid, holes = grid_for(lambda x: sides(x)[2], grid)
    for curve in (f, derivative, derivative):
        grid = refined_grid(grid, landmarks(curve, grid))
    if any(x != 0 == scale(x) == scale(x * 1.01) == scale(x / 1.01) for x in zeros):
        raise PrecisionError("both sides of the equation underflow where it may have a root")
    extrema = [crossing(derivative, *change) for change in sign_changes(derivative, grid)]
    flats = [dip_bottom(derivative, *low, is_blurred=True) for low in dips(derivative, grid)]
    grid = sorted({*grid, *extrema})
    changes = sign_changes(f, grid)
    if sum(1e4 < abs(x) < 1e30 and abs(f(x)) > 1e-3 * scale(x) for x, _ in changes) > 20:
        raise ValueError(MANY_SOLUTIONS)
    roots = [x for x in (crossing(f, *change) for change in changes) if is_crossed(x)]
    roots += [x for x in zero_runs(f, scale, grid) if stands_out(x)]
    roots += [x for x in edges(f, grid) if x and abs(f(x)) <= size_near(f, x, 2**20 * np.finfo(float).eps * x) / 100]
    found = [(x, 0) for x in roots]
    found += [(x, order) for order in (1, 2) for x in (extrema, flats)[order - 1] if stands_out(x) and touches(x)]
    found = [(x, order) for x, order in found if not is_hole(x)]
    clusters: list[list[tuple[Any, int]]] = []
    for x, order in sorted(found):
        if not clusters or not are_one_root(f, scale, clusters[-1][-1][0], x):
            clusters.append([])
        clusters[-1].append((x, order))
    return list(map(cluster_root, clusters))


def cluster_root(cluster: list[tuple[Any, int]]) -> Any:
    """The root that a cluster stands for: rounding blurs a repeated root, but not its highest vanishing derivative."""
    if any(x == 0 for x, _ in cluster):
        return 0 * cluster[0][0]
    for wanted in (2, 1, 0):
        points = [x for x, order in cluster if order == wanted]
        if points and points[-1] - points[0] <= 1e-9 * abs(points[0]):
            return points[len(points) // 2]
    raise PrecisionError(f"rounding error hides where a root lies, near {np.float64(cluster[0][0]):.3g}")

"""Solves equations, and separates labelled points. Solutions come as the rows of a matrix, in ascending order."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

from derive.numeric.runtime.minima import Function, by_differences, is_finite, starting_points, tolerant
from derive.numeric.runtime.systems import least_squares, normal_equations

MANY_SOLUTIONS = "the equation has infinitely many solutions, which floating point cannot list"


def allowed_roots(roots: list[np.ndarray], size: int, domain: str) -> np.ndarray:
    """The distinct roots that lie in the domain."""
    kept: list[np.ndarray] = []
    for root in sorted(roots, key=lambda root: [round(entry, 9) for entry in root]):
        if domain.endswith("integer"):
            whole = np.array([round(entry) for entry in root], float)
            if abs(root - whole).max() > 1e-9:
                continue
            root = whole
        if (domain.startswith("positive") and root.min() <= 0) or (domain.startswith("nonneg") and root.min() < -1e-14):
            continue
        if all(abs(root - other).max() > 1e-7 * abs(root).max() + 1e-12 for other in kept):
            kept.append(root)
    return np.array(kept, float).reshape(len(kept), size)


def only_root(roots: np.ndarray) -> np.ndarray:
    if len(roots) == 0:
        raise ValueError("no real solution of the equation was found")
    if len(roots) > 1:
        listed = ", ".join(str([round(float(entry), 6) for entry in root]) for root in roots[:6])
        raise ValueError(f"the equation has several solutions: {listed}")
    return roots[0]


def linear_roots(matrix: np.ndarray, right: np.ndarray, domain: str) -> np.ndarray:
    try:
        solution, is_unique = normal_equations(matrix, right), True
    except np.linalg.LinAlgError:
        solution, is_unique = least_squares(matrix, right), False
    if (
        abs(matrix @ solution - right).max()
        > np.finfo(float).eps ** 0.7 * (abs(matrix) @ abs(solution) + abs(right)).max()
    ):
        return allowed_roots([], len(solution), domain)
    if not is_unique:
        raise ValueError(MANY_SOLUTIONS)
    return allowed_roots([solution], len(solution), domain)


def sign_change(f: Callable[[Any], Any], low: Any, high: Any) -> Any:
    """Where f changes its sign between the two."""
    rises = f(low) < 0
    for _ in range(80 - 4 * int(np.log(np.finfo(float).eps))):
        middle = (low + high) / 2
        if middle in (low, high) or (value := f(middle)) == 0:
            break
        low, high = (middle, high) if (value < 0) == rises else (low, middle)
    return middle


def scalar_roots(gap: Function, slopes: Function) -> list[np.ndarray]:
    """Candidates: where the gap changes its sign on a wide grid, and where it turns, as it may touch zero there."""

    def f(x: Any) -> Any:
        return np.ravel(gap(np.array([x], float)))[0]

    def slope(x: Any) -> Any:
        return np.ravel(slopes(np.array([x], float)))[0]

    side = np.concatenate(
        [
            np.geomspace(1e-12, 0.04, 40),
            np.arange(1, 201) / 20,
            np.geomspace(10.3, 1e4, 150),
            np.geomspace(2e4, 1e30, 80),
        ]
    )
    grid = list(np.array([*-side[::-1], 0, *side], float))
    tilts = list(map(slope, grid))
    turns = [
        sign_change(slope, a, b) for a, b, left, right in zip(grid, grid[1:], tilts, tilts[1:]) if left * right < 0
    ]
    grid = sorted(grid + turns)
    values = list(map(f, grid))
    if sum(value == 0 for x, value in zip(grid, values) if 0.04 < abs(x) <= 10) > 100:
        raise ValueError(MANY_SOLUTIONS)
    crossings = [
        sign_change(f, a, b)
        for a, b, left, right in zip(grid, grid[1:], values, values[1:])
        if np.sign(left) * np.sign(right) < 0
    ]
    # A run of zeros is a value too small for floating point, not a root.
    zeros = [
        x
        for x, before, value, after in zip(grid[1:], values, values[1:], values[2:])
        if value == 0 and (x == 0 or (before and after))
    ]
    return [np.array([x], float) for x in zeros + crossings + turns]


def newton_root(gap: Function, slopes: Function, x: np.ndarray) -> np.ndarray:
    residual = gap(x)
    for _ in range(100):
        jacobian = slopes(x)
        if not (is_finite(residual) and is_finite(jacobian)):
            break
        step = np.linalg.lstsq(jacobian, residual)[0]
        for share in 0.5 ** np.arange(20):
            if np.sum((moved := gap(x - share * step)) ** 2) < np.sum(residual**2):
                break
        else:
            break
        x, residual = x - share * step, moved
    return x


def find_roots(sides: Function, jacobian: Function | None, size: int, domain: str) -> np.ndarray:
    """The points found at which the two sides agree."""
    gap = tolerant(lambda x: np.subtract(*sides(x)))
    slopes = tolerant(jacobian or by_differences(gap))

    def is_root(x: np.ndarray) -> bool:
        # Next to a root the gap is far larger than at it; next to a pole, a jump or a near miss it is not.
        nudges = np.eye(size) * (1e-3 * abs(x) + 1e-9)
        around = [np.max(np.abs(gap(x + sign * nudge))) for nudge in nudges for sign in (1, -1)]
        return np.max(np.abs(gap(x))) <= 1e-7 * max([near for near in around if is_finite(near)], default=0)

    with np.errstate(all="ignore"):
        if size == 1:
            candidates = scalar_roots(gap, slopes)
        else:
            starts = [
                np.zeros(size),
                *starting_points(size, 60 if size <= 10 else 6, domain.startswith(("pos", "non"))),
            ]
            candidates = [newton_root(gap, slopes, start) for start in starts]
        return allowed_roots(list(filter(is_root, candidates)), size, domain)


def separating_weights(points: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """Weights, bias last, that are positive exactly on the greater label."""
    from scipy.optimize import linprog

    if len(set(labels)) > 2:
        raise ValueError("a separator needs labels of two kinds")
    signs = np.where(labels > min(labels), 1.0, -1.0) if len(set(labels)) == 2 else np.where(labels > 0, 1.0, -1.0)
    rows = np.column_stack([points, labels * 0 + 1]).astype(np.float64) * signs[:, None]
    found = linprog([0] * rows.shape[1], A_ub=-rows, b_ub=[-1] * len(rows), bounds=(None, None))
    if not found.success:
        raise ValueError("the points are not linearly separable, so no separator exists")
    return np.array(found.x, float)

"""Solves equations, and separates labelled points. Solutions come as the rows of a matrix, in ascending order."""

from __future__ import annotations

from contextlib import suppress
from functools import partial
from typing import Any

import numpy as np

from derive.codegen.runtime.arguments import PrecisionError
from derive.codegen.runtime.minima import Function, by_differences, is_finite, or_nan, starting_points
from derive.codegen.runtime.scanning import MANY_SOLUTIONS, first_entries, scalar_roots, wide_grid
from derive.codegen.runtime.systems import factorise, solution_and_rank


def allowed_roots(roots: list[np.ndarray], size: int, domain: str) -> np.ndarray:
    """The distinct roots that lie in the domain."""
    kept: list[np.ndarray] = []
    for root in sorted(roots, key=lambda root: [round(entry, 9) if size > 1 else entry for entry in root]):
        if domain.endswith("integer"):
            whole = np.array([round(entry) for entry in root], float)
            if abs(root - whole).max() > 1e-9:
                continue
            root = whole
        if (domain.startswith("positive") and root.min() <= 0) or (domain.startswith("nonneg") and root.min() < -1e-14):
            continue
        if all(np.any(abs(root - other) > (1e-7 * abs(root) + 1e-12) * (size > 1)) for other in kept):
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
    height, width = matrix.shape
    if height == width:
        with suppress(np.linalg.LinAlgError):
            return allowed_roots([factorise(matrix)(right)], width, domain)
    solution, rank = solution_and_rank(matrix, right)
    eps, overall = np.finfo(float).eps, (abs(matrix) @ abs(solution) + abs(right)).max()
    each = np.minimum(abs(matrix).sum(1) * abs(solution).max() + abs(right), overall)
    if np.any(abs(matrix @ solution - right) > eps**0.7 * each + 16 * eps * min(overall, 1000)):
        return allowed_roots([], width, domain)
    if rank < width:
        raise ValueError(MANY_SOLUTIONS)
    return allowed_roots([solution], width, domain)


def newton_root(gap: Function, derivative: Function, x: np.ndarray) -> np.ndarray:
    residual = gap(x)
    for _ in range(100):
        jacobian = derivative(x)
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


def find_roots(
    sides: Function, jacobian: Function | None, size: int, domain: str, wants_all: bool = False, steps: bool = False
) -> np.ndarray:
    """The points found at which two sides agree. `sides` gives them, and for one unknown their divisors and sums.

    With `wants_all`, a list that may be incomplete is an error. `steps` says that the sides hold a step function.
    """
    gap = or_nan(lambda x: np.subtract(*sides(x)[:2]))
    derivative = or_nan(jacobian or by_differences(gap))

    def is_root(x: np.ndarray) -> bool:
        # Next to a root the gap is far larger than at it; next to a pole, a jump or a near miss it is not.
        nudges = np.eye(size) * (1e-3 * abs(x) + 1e-9)
        around = [abs(gap(x + sign * nudge)) for nudge in nudges for sign in (1, -1)]
        near = np.max([0 * gap(x), *filter(is_finite, around)], axis=0)
        return is_finite(gap(x)) and bool(np.all(abs(gap(x)) <= 1e-9 * near))

    def entries(x: Any, row: int) -> tuple[Any, Any, list[Any], list[Any]]:
        try:
            left, right, divisors, sums = sides(np.array([x], float))
        except (ArithmeticError, ValueError):
            return np.nan, np.nan, [], []
        return left[row], right[row], first_entries(divisors), first_entries(sums)

    def along(row: int, grid: list[Any]) -> np.ndarray:
        roots = scalar_roots(
            partial(entries, row=row), lambda x: np.resize(derivative(np.array([x], float)), row + 1)[row], grid
        )
        points = [np.array([x], float) for x in roots]
        return allowed_roots([x for x in points if np.size(gap(x)) == 1 or is_root(x)], size, domain)

    def require_all(row: int, roots: np.ndarray) -> None:
        # A grid that misses roots finds other ones when it is moved.
        again = along(row, [x * 1.0137 for x in wide_grid()])
        if again.shape != roots.shape or np.any(abs(again - roots) > 1e-6 * (1 + abs(roots))):
            raise ValueError("the equation has more solutions than floating point can find")
        far = [entries(x, row)[:2] for x in wide_grid() if 1 < abs(x) < 1e30 and (x > 0 or domain in ("", "integer"))]
        if any(left == right and abs(left) == np.inf for left, right in far):
            raise PrecisionError("both sides of the equation overflow where it may have a root")

    with np.errstate(all="ignore"):
        starts = [np.zeros(size), *starting_points(size, 60 if size <= 10 else 6, domain.startswith(("pos", "non")))]
        if size > 1:
            if wants_all:
                raise ValueError("floating point cannot list the solutions of a nonlinear system; solve finds one")
            found = [x for start in starts if is_root(x := newton_root(gap, derivative, start))]
            roots = allowed_roots(found, size, domain)
            if len(roots) == 1 and is_tangent(derivative, roots[0]):
                raise PrecisionError(
                    "the equations are tangent at the root, so floating point finds only half its digits"
                )
        else:
            # Of several equations in one unknown, one that does not hold everywhere gives the candidates.
            failures = np.sum([np.ravel(gap(x)) != 0 for x in starts if is_finite(gap(x))] or [[1]], axis=0)
            roots = along(row := int(np.argmax(failures)), wide_grid())
            if wants_all:
                require_all(row, roots)
        if steps and any(jumps_at(gap, x) for x in roots):
            raise ValueError("the equation seems to hold at a kink, where a derivative in it has no value")
    return roots


def is_tangent(jacobian: Function, x: np.ndarray) -> bool:
    """Whether the Jacobian is far nearer to singular at x than beside it."""
    beside = x + np.diag(1e-3 * abs(x) + 1e-9)
    matrices = [np.array(jacobian(point), np.float64) for point in (x, *beside)]
    least = [np.linalg.norm(matrix, -2) if is_finite(matrix) else np.nan for matrix in matrices]
    return any(least[0] < other / 100 for other in least[1:])


def jumps_at(gap: Function, x: np.ndarray) -> bool:
    """Whether the gap fails to shrink on the way to a root."""
    nudges = np.diag(abs(x) + 1e-6)
    return any(abs(gap(x + 1e-10 * way)).max() > abs(gap(x + 1e-7 * way)).max() / 2 for way in (*nudges, *-nudges))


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

"""Searches with constraints. A `kind` is 0 for an equation, 1 for a weak inequality and 2 for a strict one."""

from __future__ import annotations

from typing import Any

import numpy as np

from derive.codegen.runtime.minima import Function, by_differences, is_finite, or_nan, starting_points


def central_path(gradient: Function, hessian: Function, x: np.ndarray, unequal: np.ndarray, f: Function) -> Any:
    """A point near one that meets the KKT conditions, with its multipliers, and which constraints are active there."""
    size, weights = len(x), np.array(unequal, float)
    rooms = -gradient(np.concatenate([x, weights]))[size:]
    slacks = np.where(rooms > 0, rooms, 1) * unequal
    for _ in range(150):
        both = np.concatenate([x, weights])
        residual, matrix = gradient(both), hessian(both)
        if not (is_finite(residual) and is_finite(matrix)):
            return None
        normals, gaps, products = matrix[size:, :size], residual[size:] + slacks, weights * slacks
        pull, reach = 1 + (abs(weights) @ abs(normals)).max(), 1 + abs(x).max()
        errors = abs(residual[:size]).max() / pull, (abs(gaps) / (1 + abs(normals).sum(1) * reach)).max()
        is_close = max(errors) < 1e-7 and np.all(np.minimum(weights / pull, slacks / reach)[unequal] < 1e-7)
        if is_close or abs(both).max() > 1e14:
            break
        centring = products - unequal * products.sum() / (10 * max(unequal.sum(), 1))
        # An equation is a very stiff inequality. Where the curvature is negative, the step goes downhill all the same.
        stiffness = np.where(unequal, weights / (slacks + ~unequal), 1e6 * pull / (1 + (normals**2).sum(1)))
        offsets = gaps - centring / np.where(unequal, weights, 1)
        values, vectors = np.linalg.eigh(matrix[:size, :size] + (normals.T * stiffness) @ normals)
        values = np.maximum(abs(values), 1e-15 * abs(values).max() + 1e-30)
        move = -vectors @ (vectors.T @ (residual[:size] + normals.T @ (stiffness * offsets)) / values)
        changes, loosening = stiffness * (normals @ move + offsets), -(gaps + normals @ move) * unequal
        falls = [*(-changes[unequal] / weights[unequal]), *(-loosening[unequal] / slacks[unequal])]
        share = 1 / max(1, abs(move).max() / reach, *[fall / 0.99 for fall in falls])
        share = next((part for part in share * 0.5 ** np.arange(40) if is_finite(f(x + part * move))), 0)
        x, weights, slacks = x + share * move, weights + share * changes, slacks + share * loosening
    return np.concatenate([x, weights]), ~unequal | (weights / pull > slacks / reach)


def kkt_point(gradient: Function, hessian: Function, both: np.ndarray, active: np.ndarray, unequal: np.ndarray) -> Any:
    """The local minimiser and multipliers for an active set, and which of their entries are not unique; or None."""
    size, eps = len(both) - len(active), np.finfo(float).eps
    kept = np.concatenate([np.ones(size, bool), active])
    both = both * kept
    for _ in range(30):
        residual, matrix = gradient(both), hessian(both)
        if not (is_finite(residual) and is_finite(matrix)):
            return None
        scales = np.sqrt(abs(matrix[kept][:, kept]).max(1))
        scales = scales + (scales == 0)
        values, vectors = np.linalg.eigh(matrix[kept][:, kept] / scales / scales[:, None])
        is_flat = abs(values) <= eps**0.75 * abs(values).max()
        step = vectors[:, ~is_flat] @ (vectors[:, ~is_flat].T @ (residual[kept] / scales) / values[~is_flat]) / scales
        both[kept] -= step
        if abs(step).max() <= eps**0.7 * (1 + abs(both).max()):
            break
    else:
        return None
    residual, noise = gradient(both), 1e-9 * (abs(matrix) @ abs(both) + 1e-3)
    # Far along a flat direction, the noise would hide a slope in it.
    is_met = np.all(np.where(kept, abs(residual), residual) <= noise) and not (is_flat.any() and abs(both).max() > 1e6)
    is_pressed = np.all(both[size:][unequal] >= -1e-9 * (1 + abs(both[size:]).max()))
    # At a minimum, each negative eigenvalue belongs to an independent active constraint.
    normals = matrix[size:, :size][active] / scales[size:, None] / scales[:size]
    grams = np.linalg.eigh(normals @ normals.T)[0] if active.any() else np.zeros(1)
    is_minimum = (values[~is_flat] < 0).sum() <= (grams > eps**0.75 * grams.max()).sum()
    is_loose = np.zeros(len(both)) != 0
    is_loose[kept] = (vectors[:, is_flat] ** 2).sum(1) > 1e-10
    return (both, is_loose) if is_met and is_pressed and is_minimum else None


def constrained_minimum(
    lagrangian: Function,
    gradient: Function | None,
    hessian: Function | None,
    count: int,
    kinds: np.ndarray,
    wanted: np.ndarray,
    convex: bool,
) -> np.ndarray:
    """The best unknowns found, then their multipliers; the functions take both. The `wanted` entries must be unique."""
    size, unequal = count - len(kinds), kinds > 0
    found: list[Any] = []
    ends: list[np.ndarray] = []
    grad = gradient or by_differences(lagrangian)
    grad, curvature = or_nan(grad), or_nan(hessian or by_differences(grad))
    f = or_nan(lambda x: lagrangian(np.concatenate([x, np.zeros(len(kinds))])))
    scattered = starting_points(size, 16 if size <= 20 else 4, False)
    with np.errstate(all="ignore"):
        for start in [
            np.array([1] * size, float),
            np.array([0.5 / size] * size, float),
            *scattered,
            *map(abs, scattered),
        ]:
            has_value = is_finite(f(start)) and is_finite(grad(np.concatenate([start, np.zeros(len(kinds))])))
            near = central_path(grad, curvature, start, unequal, f) if has_value else None
            ends += [near[0]] if near else []
            found += filter(None, [near and kkt_point(grad, curvature, near[0], near[1], unequal)])
            if len(found) >= (1 if convex else 16 if size <= 20 else 2) or (convex and len(ends) > 2):
                break
    if not found:
        raise ValueError("no optimum was found: the problem may be infeasible, unbounded, or not smooth at its optimum")
    (both, is_loose), *others = sorted(found, key=lambda pair: f(pair[0][:size]))
    least = f(both[:size])
    for end in ends:
        gaps = grad(end)[size:]
        if f(end[:size]) < least - 1e-3 * (1 + abs(least)) and np.all(np.where(unequal, gaps, abs(gaps)) <= 1e-7):
            raise ValueError("no optimum was found: the objective goes on improving past the best local one")
    for other, _ in others:
        if f(other[:size]) - least <= 1e-11 * (1 + abs(least)):
            is_loose = is_loose | (abs(other - both) > 1e-6 * (1 + abs(both)))
    if np.any(is_loose & (wanted != 0)):
        raise ValueError("there is no single optimum" if wanted[0] else "the multipliers are not unique")
    if np.any((kinds == 2) & (grad(both)[size:] > -1e-13 * (1 + abs(both[:size]).max()))):
        raise ValueError("there is no optimum: a strict inequality rules out the best point")
    return both + 0


def feasible_roots(roots: np.ndarray, gaps: Function, kinds: np.ndarray) -> np.ndarray:
    """The roots that meet the constraints, to within rounding."""
    margins = [1e-11 * (1 + abs(root).max()) * np.where(kinds == 2, -1, 1) for root in roots]
    return roots[[bool(np.all(or_nan(gaps)(root) <= margin)) for root, margin in zip(roots, margins)]]

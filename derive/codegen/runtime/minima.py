"""Minimises a function of a vector: by Newton's method where it is smooth and convex, else from several starts."""

from __future__ import annotations

import itertools
from collections.abc import Callable
from typing import Any

import numpy as np

from derive.codegen.runtime.blocks import Sample
from derive.codegen.runtime.scanning import first_entries, grid_for, wide_grid

Function = Callable[[np.ndarray], Any]
NO_OPTIMUM = (
    "there is no optimum: the objective goes on improving towards the edge of its domain, so no minimiser or "
    "maximiser exists (as when the data of a classifier are separable)"
)


def or_nan(function: Function) -> Function:
    """The function, with nan where it has no value."""

    def evaluate(x: np.ndarray) -> Any:
        try:
            return function(x)
        except (ArithmeticError, ValueError):
            return np.nan

    return evaluate


def by_differences(function: Function) -> Function:
    """The derivative by central differences, for a function whose formula is not known."""

    def derivative(x: np.ndarray) -> np.ndarray:
        steps = np.finfo(float).eps ** (1 / 3) * np.maximum(abs(x), 1)
        moves = np.eye(len(x)) * steps
        return np.array([(function(x + move) - function(x - move)) / (2 * step) for move, step in zip(moves, steps)]).T

    return derivative


def starting_points(size: int, count: int, positive: bool) -> list[np.ndarray]:
    """The same scattered points every time, near the origin and far from it."""
    spread = (np.arange(1, count * size + 1) ** 2 * 0.6180339887 % 1).reshape(count, size) * 2 - 1
    scales = [(1, 3, 10, 0.3, 100)[place // 2 % 5] * (-1) ** place for place in range(count)]
    points = [np.array(point * scale, float) for point, scale in zip(spread, scales)]
    return [abs(point) for point in points] if positive else points


def is_finite(value: Any) -> bool:
    return bool(np.all(abs(value) < np.inf))


def inverse_curvature(hessian: np.ndarray) -> np.ndarray | None:
    """The pseudo-inverse of a Hessian, so that flat directions are left alone. None if it curves down anywhere."""
    if not is_finite(hessian) or np.any(hessian.diagonal() < 0):
        return None
    noise = 16 * len(hessian) * np.finfo(float).eps
    if np.all(hessian.diagonal() > 0):
        scales = np.sqrt(hessian.diagonal())
        values, vectors = np.linalg.eigh(hessian / scales / scales[:, None])
        if values[0] > noise * values[-1]:
            vectors = vectors / scales[:, None]
            return (vectors / values) @ vectors.T
    values, vectors = np.linalg.eigh(hessian)
    kept = values > noise * abs(values).max()
    if values[0] < -1e-8 * values[-1]:
        return None
    return (vectors[:, kept] / values[kept]) @ vectors[:, kept].T if kept.any() else hessian * 0


def lbfgs_step(inverse: Function, pairs: list[tuple[np.ndarray, np.ndarray]], grad: np.ndarray) -> np.ndarray:
    """The Newton step from an old Hessian, corrected by the (move, change of gradient) pairs seen since: L-BFGS."""
    shares = []
    for move, change in reversed(pairs):
        shares.append(move @ grad / (move @ change))
        grad = grad - shares[-1] * change
    step = inverse(grad)
    if pairs:
        move, change = pairs[-1]
        step = step * (move @ change / (change @ inverse(change)))
    for (move, change), share in zip(pairs, reversed(shares)):
        step = step + move * (share - change @ step / (move @ change))
    return -step


def backtrack(f: Function, gradient: Function, x: np.ndarray, grad: np.ndarray, step: np.ndarray, bounded: bool) -> Any:
    """A point along the step at which f is lower and has a gradient, with that gradient; None if there is none."""
    value = f(x)
    for share in 0.5 ** np.arange(40):
        moved = np.maximum(x + share * step, 0 * x) if bounded else x + share * step
        if f(moved) <= value + 1e-4 * (grad @ (moved - x)) + 8 * np.finfo(float).eps * abs(value):
            new_grad = gradient(moved)
            if is_finite(new_grad):
                return moved, new_grad
    return None


def newton_descent(
    f: Function, gradient: Function, hessian: Function, x: np.ndarray, bounded: bool, roughly: bool = False
) -> tuple[np.ndarray, bool] | None:
    """A minimiser near x and whether it converged fast, or None. With `bounded`, entries stay at zero or above.

    A Hessian of many unknowns costs many gradients, so it is kept for a while; of very many, it is first done without.
    """
    eps, grad = np.finfo(float).eps, gradient(x)
    if not is_finite(grad):
        return None
    reuses = len(x) > 6 and not bounded and x.dtype != object
    first, reach, last, hessians = abs(grad), 0.0, np.inf, 0
    pairs: list[tuple[np.ndarray, np.ndarray]] = []
    inverse: Any = (lambda vector: vector / first.max()) if reuses and len(x) > 100 and first.any() else None
    for iteration in range(200 + len(x)):
        free = (x > 0) | (grad < 0) if bounded else np.ones(len(x), bool)
        if inverse is None or not reuses or len(pairs) > max(12, len(x) // 4):
            if (matrix := inverse_curvature(hessian(x) * np.outer(free, free))) is None:
                return None
            inverse, pairs, hessians = matrix.dot, [], hessians + 1
        step = lbfgs_step(inverse, pairs[-40:], grad)
        length, reach = abs(step).max(), max(reach, abs(x).max())
        if roughly and length <= reach / 200:
            return x + step, iteration <= 25
        # Near the end, steps that have stopped shrinking are rounding noise.
        has_stalled = not pairs and last <= length <= eps**0.4 * reach
        if has_stalled or length <= (eps**0.6 if reuses else 2**15 * eps) * reach:
            level = eps**0.4 * max(first.max(), eps**0.2) if hessians else 1e-8 * np.median(first)
            if abs(grad * free).max() <= level:
                # Where there is no minimiser, the steps keep their length until the gradient underflows.
                is_fast = iteration <= 15 or (reuses and 0 < length <= last < 1e-7 * reach and hessians <= 1)
                return np.maximum(x + step, 0 * x) if bounded else x + step, is_fast
            if hessians and not pairs:
                return None
            inverse = None
            continue
        moved, new_grad = x + step, gradient(x + step) if reuses else np.nan
        # A gradient that has shrunk this much is progress enough, and spares the objective.
        if not (is_finite(new_grad) and new_grad @ inverse(new_grad) <= 0.8 * grad @ inverse(grad)):
            if (found := backtrack(f, gradient, x, grad, step, bounded)) is None:
                return None
            moved, new_grad = found
        move, change = moved - x, new_grad - grad
        if move @ change > 0 and change @ inverse(change) > 0:
            pairs.append((move, change))
        x, grad, last = moved, new_grad, length
    return None


def convex_descent(
    f: Function, gradient: Function, hessian: Function, x: np.ndarray, bounded: bool
) -> tuple[np.ndarray, bool] | None:
    """Newton's method. Where there are many rows, a sample of them gives the start and the first Hessian."""
    sample, strides = Sample(16), [4]
    sample.run(gradient, x)
    is_sampled = sample.was_taken and not bounded
    rough = sample.run(newton_descent, f, gradient, hessian, x, False, True) if is_sampled else None

    def sampled_once(x: np.ndarray) -> np.ndarray:
        return Sample(strides.pop() if strides else 1).run(hessian, x)

    found = newton_descent(f, gradient, sampled_once, rough[0], False) if rough and rough[1] else None
    return found or newton_descent(f, gradient, hessian, x, bounded)


def bfgs_descent(f: Function, gradient: Function, x: np.ndarray) -> np.ndarray:
    """BFGS with a weak Wolfe search, until no step helps. It copes with kinks and with downward curvature."""
    value, grad, inverse = f(x), gradient(x), np.eye(len(x))
    for _ in range((300 + 100 * len(x)) if is_finite(grad) else 0):
        step = -(inverse @ grad)
        low, high, share, best = 0.0, np.inf, 1.0, None
        for _ in range(120 if grad @ step < 0 else 0):
            new_value = f(x + share * step)
            new_grad = gradient(x + share * step) if new_value < value + 1e-8 * share * (grad @ step) else np.nan
            if new_value == -np.inf:
                return x + share * step
            if not is_finite(new_grad):
                high = share
            else:
                low, best = share, (share * step, new_value, new_grad)
                if new_grad @ step >= 0.9 * (grad @ step):
                    break
            share = 2 * low if high == np.inf else (low + high) / 2
        if best is None or abs(x).max() > 1e30:
            break
        move, change = best[0], best[2] - grad
        x, value, grad = x + move, best[1], best[2]
        if move @ change > 0:
            pull = inverse @ change / (move @ change)
            inverse = inverse + np.outer(move, move) * ((1 + change @ pull) / (move @ change))
            inverse = inverse - np.outer(pull, move) - np.outer(move, pull)
    return x


def is_diverging(f: Function, hessian: Function | None, start: np.ndarray, x: np.ndarray) -> bool:
    """Whether the search stopped only because the objective has become too flat to follow."""
    value, ways = f(x), [x - start, x]
    if not is_finite(value) or abs(x).max() > 1e29:
        return True
    if hessian is None:
        return False
    first, curvature = hessian(start), hessian(x)
    if is_finite(curvature) and is_finite(first):
        values, vectors = np.linalg.eigh(curvature)
        flat = vectors[:, abs(values) < 1e-9 * max(abs(values).max(), abs(first).max())]
        ways += [flat @ (flat.T @ ways[0])] if flat.size else []
    noise = 1e-13 * (abs(value) + abs(f(start)))
    return any(
        f(x + way) <= value + noise and f(x + 9 * way) <= value + noise < f(x - way) - 1e6 * noise for way in ways
    )


def nearest_whole(f: Function, x: np.ndarray, least: float) -> np.ndarray:
    """Whole numbers near x that no small move improves."""
    size = len(x)
    along_axes = [[0] * size, *np.eye(size), *-np.eye(size)]
    moves = list(itertools.product((0, -1, 1, -2, 2), repeat=size)) if size <= 4 else along_axes
    x = np.array([max(round(entry), least) for entry in x], float)
    for _ in range(10_000):
        points = [x + np.array(move) for move in moves if (x + np.array(move)).min() >= least]
        best = min(points, key=lambda point: value if is_finite(value := f(point)) else np.inf)
        if best is points[0]:
            return x
        x = best
    raise ValueError(NO_OPTIMUM)


def minimise(
    objective: Function,
    gradient: Function | None,
    hessian: Function | None,
    size: int,
    convex: bool,
    smooth: bool,
    domain: str = "",
    sums: Function | None = None,
) -> np.ndarray:
    """The least point found. `domain` may say positive or nonnegative, and integer. For one unknown, `sums` gives the
    objective's inner sums, near whose zeros it is searched closely."""
    bounded = domain.startswith(("positive", "nonnegative"))
    f = or_nan(objective)
    grad = or_nan(gradient or by_differences(objective))
    curvature = or_nan(hessian or by_differences(grad)) if smooth else None
    origin = np.array([bounded] * size, float)
    with np.errstate(all="ignore"):
        found = convex_descent(f, grad, curvature, origin, bounded) if convex and curvature else None
        ends = [(origin, found[0])] if found else multistart(f, grad, curvature, origin, bounded, convex, sums)
        if not ends:
            objective(origin)
            raise ValueError("the objective has no value at any point that was tried")
        start, x = ends[0]
        if (not found or not found[1]) and is_diverging(f, curvature, start, x):
            raise ValueError(NO_OPTIMUM)
        x = x if found else snap_to_zero(f, grad, x)
        x = x if smooth else along_kinks(f, grad, x)
        if domain.endswith("integer"):
            return nearest_whole(f, x, 1 if domain.startswith("positive") else 0 if bounded else -np.inf)
        if any(is_tie(f, x, other) for _, other in ends[1:]):
            raise ValueError("there is no single optimum: the objective is as good at points that are far apart")
    if domain == "positive" and x.min() <= 0:
        raise ValueError(NO_OPTIMUM)
    return x


def is_tie(f: Function, x: np.ndarray, other: np.ndarray) -> bool:
    """Whether f is as low at another point as at x, to within rounding."""
    if abs(other - x).max() <= 1e-3 * (1 + abs(x).max()):
        return False
    least, between = f(x), f(x + 0.382 * (other - x))
    return bool(f(other) - least <= 8 * np.finfo(float).eps * abs(least) + 1e-13 * max(0, between - least))


def grid_minima(f: Function, sums: Function, bounded: bool) -> list[np.ndarray]:
    """The lowest few local minima on a grid, for one unknown."""

    def parts(x: Any) -> list[Any]:
        found = sums(np.array([x], float))
        return first_entries(found) if isinstance(found, list) else []

    grid = [x for x in grid_for(parts, wide_grid())[0] if abs(x) < 1e15 and (x >= 0 or not bounded)]
    values = [value if is_finite(value := f(np.array([x], float))) else np.inf for x in grid]
    lows = [(v, x) for x, u, v, w in zip(grid[1:], values, values[1:], values[2:]) if u > v <= w]
    return [np.array([x], float) for _, x in sorted(lows)[:8]]


def snap_to_zero(f: Function, gradient: Function, x: np.ndarray) -> np.ndarray:
    """x with the entries that lie next to a kink or an edge at 0, as a lasso's do, set to 0."""
    for level in (1e-7, 1e-10, 1e-14):
        free = abs(x) > level * max(abs(x).max(), 1)
        # A tiny entry at which the derivative vanishes is real.
        is_pressed = abs(gradient(x)) > 1e-3 * abs(gradient(x * (2 - free)) - gradient(x))
        if f(x * free) <= f(x) + 8 * np.finfo(float).eps * abs(f(x)) and np.all(is_pressed | free | (x == 0)):
            return x * free + 0
    return x


def along_kinks(f: Function, gradient: Function, x: np.ndarray) -> np.ndarray:
    """x refined by Newton's method along the kinks that it lies on, where the objective gives half the digits."""
    ways, size = np.eye(len(x))[x != 0], abs(x).max()

    def jumps(share: float) -> np.ndarray:
        changes = [np.resize(gradient(x + way) - gradient(x - way), len(x)) for way in ways * share * size]
        return np.array(changes) @ ways.T

    if not len(ways) or not is_finite(gradient(x)) or not is_finite(near := jumps(1e-11)):
        return x
    values, vectors = np.linalg.eigh(near.T @ near)
    basis = ways.T @ vectors[:, values < 1e-8 * abs(jumps(1e-5)).max() ** 2]
    fixed = x - basis @ (basis.T @ x)

    def grad(z: np.ndarray) -> np.ndarray:
        return np.resize(gradient(fixed + basis @ z), len(x)) @ basis

    found = basis.size and newton_descent(lambda z: f(fixed + basis @ z), grad, by_differences(grad), x @ basis, False)
    moved = fixed + basis @ found[0] if found else x
    return moved if f(moved) <= f(x) + 1e-14 * abs(f(x)) and abs(moved - x).max() < 1e-5 * size else x


def multistart(
    f: Function,
    gradient: Function,
    hessian: Function | None,
    origin: np.ndarray,
    bounded: bool,
    convex: bool,
    sums: Function | None,
) -> list[tuple[Any, Any]]:
    """The (start, end) of a descent from each of several points, the lowest end first."""
    starts = [start for start in starting_points(len(origin), 20, bounded) if is_finite(f(start))]
    starts = starts[: 2 if convex else 20 if len(origin) <= 20 else 4]
    starts += grid_minima(f, or_nan(sums), bounded) if sums and not (convex and starts) else []
    ends = []
    for start in starts:
        if bounded:
            x = abs(bfgs_descent(lambda x: f(abs(x)), lambda x: gradient(abs(x)) * np.sign(x), start))
            x[x < 1e-13 * abs(start).max()] *= 0
        else:
            x = bfgs_descent(f, gradient, start)
        value = f(x)
        polished = newton_descent(f, gradient, hessian, x, bounded) if hessian else None
        if polished and f(polished[0]) <= value + 1e-12 * abs(value):
            x = polished[0]
        ends.append((value if is_finite(value) else -np.inf, start, x))
    return [end[1:] for end in sorted(ends, key=lambda end: end[0])]

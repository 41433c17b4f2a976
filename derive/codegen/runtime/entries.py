"""Functions of entries, and the pieces of loops."""

from __future__ import annotations

from typing import Any

import numpy as np
import scipy  # noqa: F401
from scipy.special import binom, expit, gammaln  # noqa: F401
from scipy.special import gamma as gamma_function

from derive.codegen.runtime.arguments import PrecisionError


def log_sigmoid(u: Any) -> Any:
    return np.minimum(u, 0.0) - np.log1p(np.exp(-abs(u)))


def finite_exp(u: Any) -> Any:
    if np.any(u > 709):
        raise PrecisionError("an exponential overflows; if it is part of a softmax, write that as softmax(u)")
    return np.exp(u)


def off_poles(x: Any, last: int, name: str, depth: int = 0) -> Any:
    if depth and np.any(x <= -depth):
        raise ValueError(f"the argument of {name} is too far below zero; the limit is {depth:,}")
    if np.any((x <= last) & (x % 1 == 0)):
        raise ValueError(f"{name} has a pole at each integer from {last} down")
    return x


def range_checked(value: Any, has_zeros: bool = True) -> Any:
    """SciPy overflows and underflows silently, so NumPy is made to report it, as it does for its own functions."""
    if np.any(abs(value) == np.inf):
        np.exp(1000.0)
    if not has_zeros and np.any(value == 0):
        np.exp(-1000.0)
    return value


def log_of(function: Any, logarithm: Any, x: Any, last_pole: int, name: str) -> Any:
    """log(function(x)). Past the poles it is `logarithm`, which does not overflow."""
    return logarithm(x) if np.all(x > last_pole) else np.log(function(off_poles(x, last_pole, name)))


def factorial_of(n: Any) -> Any:
    if np.any((n < 0) & (n % 1 == 0)):
        raise ValueError("a negative integer has no factorial")
    return range_checked(gamma_function(n + 1), False)


def log_factorial_of(n: Any) -> Any:
    return gammaln(n + 1) if np.all(n > -1) else np.log(factorial_of(n))


def greatest_exponent(exponents: np.ndarray, axes: tuple[int, ...]) -> Any:
    """The shift that keeps a sum of exponentials in range."""
    greatest = exponents.max(axes, initial=-np.inf)
    # With no term left, the sum is 0 whatever the shift.
    return np.where(greatest > -np.inf, greatest, np.zeros(1)[0])[()]


def winning_margin(extreme: Any, entries: Any, depth: int) -> Any:
    """Half the way to the runner-up along the first `depth` axes, but wide enough for a tie that rounding split."""
    if not depth:
        return 1024 * np.finfo(float).eps * abs(extreme)
    gaps = abs(entries - extreme).reshape(-1, *np.shape(extreme))
    half = np.partition(gaps, 1, axis=0)[1] / 2 if len(gaps) > 1 else np.inf
    return np.maximum(half, 4 * np.finfo(float).eps * abs(extreme))


def added_at(size: int, offsets: Any, values: np.ndarray) -> np.ndarray:
    """Zeros, with each row of the values added at its offset."""
    result = np.zeros((size, *values.shape[np.ndim(offsets) :]))
    np.add.at(result, offsets, values)
    return result


def in_batches(order: np.ndarray, size: int) -> list[np.ndarray]:
    return [order[start : start + size] for start in range(0, len(order), size)]


def as_rows(history: Any) -> np.ndarray:
    """The states of an iteration, a row each. The history is a pair: the earlier history and the last state."""
    rows = []
    while history:
        history, state = history
        rows.append(np.ravel(state))
    return np.array(rows[::-1], float)

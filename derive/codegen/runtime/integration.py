"""Integrals and infinite sums that have no closed form, in floating point."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np
from scipy.integrate import quad


def definite_integral(f: Callable[[float], float], low: float, high: float) -> float:
    with np.errstate(under="ignore"):
        value, error, _, *warning = quad(f, low, high, epsabs=0, epsrel=1e-11, limit=500, full_output=True)
    if not np.isfinite(value) or (warning and error > 1e-9 * max(abs(value), 1e-3)):
        raise ValueError("the integral does not settle; it may diverge")
    return value


def infinite_sum(term: Callable[[float], float], first: float) -> float:
    """Adds terms until a long run of them has changed nothing."""
    total, idle = term(first), 0
    for k in range(1, 100_000):
        total, before = total + term(first + k), total
        idle = idle + 1 if total == before != 0 else 0
        if idle > 30:
            return total
    raise ValueError("the sum does not settle; it may diverge")

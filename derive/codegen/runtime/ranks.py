"""The rank of a matrix, judged so that the units of its rows and columns do not matter."""

from __future__ import annotations

import numpy as np

UNCLEAR_RANK = (
    "floating point can't tell the rank of a matrix, as it is nearly singular or has a row or column that may be only "
    "rounding error; rescale it, add a ridge, or use the exact route"
)


def negligible_columns(matrix: np.ndarray) -> np.ndarray:
    """Which columns are small enough to be what rounding left of zeros, as of sin(π·i)."""
    sizes = abs(matrix).max(0, initial=0)
    return (sizes > 0) & (sizes < min(max(matrix.shape) * np.finfo(float).eps * sizes.max(initial=0), 1e-9))


def without_residue(matrix: np.ndarray) -> np.ndarray:
    """Clears each negligible row or column of few bits: cancellation leaves such, as when a constant is centred."""
    matrix = matrix.copy()
    for side in (matrix, matrix.T):
        columns = np.flatnonzero(negligible_columns(side))
        side[:, columns[(np.frexp(side[:, columns])[0] * 4096 % 1 == 0).all(0)]] = 0
    return matrix


def balanced(matrix: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The matrix with its columns and then its rows scaled by powers of 2 to about 1, and the columns' divisors."""
    matrix = without_residue(matrix)
    scales = 2.0 ** (np.frexp(abs(matrix).max(0, initial=0))[1] - 1)
    matrix /= scales
    return matrix / 2.0 ** np.frexp(abs(matrix).max(1, initial=0))[1][:, None], scales


def count_significant(singular_values: np.ndarray, size: int) -> int:
    return int(np.sum(singular_values > size * np.finfo(float).eps * singular_values.max(initial=0)))


def rank_of(matrix: np.ndarray, singular_values: np.ndarray | None = None) -> int:
    """The numerical rank. Raises LinAlgError where that may be an effect of rounding."""
    values = np.linalg.svd(matrix, compute_uv=False) if singular_values is None else singular_values
    unscaled = count_significant(values, max(matrix.shape))
    if unscaled in (0, len(values)):
        return unscaled
    values, cleared = np.linalg.svd(balanced(matrix)[0], compute_uv=False), without_residue(matrix)
    rank = max(count_significant(values, max(matrix.shape)), unscaled)
    rests_on_noise = rank > unscaled and (negligible_columns(cleared).any() or negligible_columns(cleared.T).any())
    if rests_on_noise or (rank < len(values) and values[rank - 1] < 1000 * values[rank]):
        raise np.linalg.LinAlgError(UNCLEAR_RANK)
    return rank

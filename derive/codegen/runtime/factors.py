"""The Cholesky factor, the semidefinite root and the singular value decomposition, with the language's conventions."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from derive.codegen.runtime.ranks import rank_of
from derive.codegen.runtime.spectra import check_symmetric, fixed_basis, tidy_eigenvalues, with_positive_leads


class SingularTriples(NamedTuple):
    left: np.ndarray
    values: np.ndarray
    right: np.ndarray


def cholesky_of(matrix: np.ndarray) -> np.ndarray:
    factor = np.linalg.cholesky(check_symmetric(matrix, "the argument of cholesky"))
    if (factor.diagonal() ** 2 <= 4 * len(matrix) * np.finfo(float).eps * matrix.diagonal()).any():
        raise np.linalg.LinAlgError("the argument of cholesky is singular to within rounding")
    return factor


def semidefinite_root_of(matrix: np.ndarray) -> np.ndarray:
    ascending, vectors = np.linalg.eigh(check_symmetric(matrix, "a matrix to the power 1/2"))
    values = tidy_eigenvalues(ascending, matrix)[::-1]
    if (values < 0).any():
        raise np.linalg.LinAlgError("a matrix to the power 1/2 must be positive semidefinite")
    half = vectors * np.sqrt(np.sqrt(values))
    return half @ half.T


def singular_values_of(matrix: np.ndarray, values: np.ndarray | None = None) -> np.ndarray:
    """With 0 for mere rounding error."""
    values = np.linalg.svd(matrix, compute_uv=False) if values is None else values
    return values * (np.arange(len(values)) < rank_of(matrix, values))


def completed_basis(columns: np.ndarray, count: int) -> np.ndarray:
    """Orthonormal columns, and then what Gram-Schmidt makes of e₁, e₂, …, up to `count` in all."""
    for position in range(len(columns)):
        if columns.shape[1] == count:
            break
        vector = (np.arange(len(columns)) == position) - columns @ columns[position]
        vector = vector - columns @ (vector @ columns)
        if vector @ vector > np.finfo(float).eps:
            columns = np.column_stack([columns, vector / np.sqrt(vector @ vector)])
    return columns


def singular_triples_of(matrix: np.ndarray) -> SingularTriples:
    left, values, right = np.linalg.svd(matrix, full_matrices=False)
    values = singular_values_of(matrix, values)
    rank = int((values > 0).sum())
    left, right, kept = left[:, :rank].copy(), right[:rank].T, values[:rank]
    rounding = np.minimum(16 * np.finfo(float).eps * values.max(initial=0), kept[1:] / 1000)
    gaps = np.flatnonzero(kept[:-1] - kept[1:] > rounding) + 1
    chosen = right.copy()
    for start, stop in zip([0, *gaps], [*gaps, rank]) if rank else ():
        block = right[:, start:stop]
        chosen[:, start:stop] = with_positive_leads(fixed_basis(block) if stop - start > 1 else block)
        left[:, start:stop] = left[:, start:stop] @ (block.T @ chosen[:, start:stop])
    left, right = (completed_basis(side, len(values)) for side in (left, chosen))
    left, right = (np.where(abs(side) > 4 * np.finfo(float).eps, side, 0 * abs(side)) for side in (left, right))
    return SingularTriples(left, values, right)

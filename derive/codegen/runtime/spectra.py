"""Determinants, eigenvectors and null spaces, with the language's conventions."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np
from scipy.linalg import lapack

from derive.codegen.runtime.blocks import slices_of
from derive.codegen.runtime.ranks import UNCLEAR_RANK, balanced, count_significant, rank_of


class Eigenpairs(NamedTuple):
    values: np.ndarray
    vectors: np.ndarray


def log_determinant_of(matrix: np.ndarray) -> Any:
    """The sign of the determinant, and the logarithm of its magnitude."""
    if matrix.dtype != object and len(matrix) > 200 and is_symmetric(matrix):
        factor, failed = lapack.dpotrf(matrix.T if matrix.flags.c_contiguous else matrix, lower=1, clean=0)
        if not failed:
            return 1.0, 2 * np.log(factor.diagonal()).sum()
    return np.linalg.slogdet(matrix)


def is_symmetric(matrix: np.ndarray, tolerance: float = 0) -> bool:
    """Whether the matrix equals its transpose, compared tile by tile to stay in the cache."""
    parts = slices_of(len(matrix), 192)
    return all(
        abs(matrix[rows, columns] - matrix[columns, rows].T).max() <= tolerance
        for place, rows in enumerate(parts)
        for columns in parts[: place + 1]
    )


def is_nearly_symmetric(matrix: np.ndarray) -> bool:
    is_exact = len(matrix) < 30 and matrix.tobytes() == matrix.T.tobytes()
    return is_exact or is_symmetric(matrix, np.finfo(float).eps ** 0.57 * max(matrix.max(), -matrix.min()))


def check_symmetric(matrix: np.ndarray, name: str) -> np.ndarray:
    """The matrix itself; a ValueError unless it is symmetric to within rounding."""
    if not is_nearly_symmetric(matrix):
        raise np.linalg.LinAlgError(f"{name} must be symmetric")
    return matrix


def tidy_eigenvalues(ascending: np.ndarray, matrix: np.ndarray) -> np.ndarray:
    """The eigenvalues in descending order, with 0 for mere rounding error, so that their square roots exist."""
    values = ascending[::-1].copy()
    zeros = len(values) - count_significant(abs(values), 4 * len(values))
    sizes = abs(matrix).max(0) if zeros and matrix.dtype != object else np.zeros(1)
    if sizes.max() > 1e4 * sizes[sizes > 0].min(initial=np.inf):
        # Where the units differ, an eigenvalue far below the greatest may be real.
        scaled = np.linalg.svd(balanced(matrix)[0], compute_uv=False)
        zeros = min(zeros, len(values) - count_significant(scaled, 4 * len(values)))
    values[np.argsort(abs(values))[:zeros]] *= 0
    return values + 0


def with_positive_leads(vectors: np.ndarray) -> np.ndarray:
    """The columns, each with its first non-zero entry positive."""
    leading = np.argmax(abs(vectors) > np.finfo(float).eps ** 0.65, axis=0)
    return vectors * np.sign(vectors[leading, np.arange(len(leading))])


def unsymmetric_eigenpairs(matrix: np.ndarray) -> Eigenpairs:
    """Rounding splits a repeated eigenvalue widely, so only those that are plainly distinct are given."""
    values, vectors = np.linalg.eig(matrix)
    if any(value.imag for value in values):
        raise np.linalg.LinAlgError("the matrix has eigenvalues that are complex, or too close to tell from complex")
    order, room = np.argsort(-values), np.finfo(float).eps ** 0.3
    values, vectors = values[order], vectors[:, order] / np.sqrt((vectors[:, order] ** 2).sum(0))
    are_close = (values[:-1] - values[1:] <= room**2 * abs(matrix).max()).any()
    if are_close or np.linalg.svd(vectors, compute_uv=False)[-1] < room:
        raise np.linalg.LinAlgError("floating point can't tell the eigenvalues apart; use the exact route")
    return Eigenpairs(values, with_positive_leads(vectors))


def eigenvalues_of(matrix: np.ndarray) -> np.ndarray:
    if is_nearly_symmetric(matrix):
        return tidy_eigenvalues(np.linalg.eigvalsh(matrix), matrix)
    if not (np.tril(matrix, -1).any() and np.triu(matrix, 1).any()):
        return np.sort(matrix.diagonal())[::-1]
    return unsymmetric_eigenpairs(matrix).values


def eigenpairs_of(matrix: np.ndarray) -> Eigenpairs:
    if not is_nearly_symmetric(matrix):
        return unsymmetric_eigenpairs(matrix)
    ascending, vectors = np.linalg.eigh(matrix)
    if not matrix.size:
        return Eigenpairs(ascending, vectors)
    values, vectors = tidy_eigenvalues(ascending, matrix), vectors[:, ::-1].copy()
    rounding = np.minimum(16 * np.finfo(float).eps * abs(values).max(), abs(values[1:]) / 1000)
    gaps = np.flatnonzero(values[:-1] - values[1:] > rounding) + 1
    for start, stop in zip([0, *gaps], [*gaps, len(values)]):
        if stop - start > 1 and len(values) <= 200:
            vectors[:, start:stop] = fixed_basis(vectors[:, start:stop])
    return Eigenpairs(values, with_positive_leads(vectors))


def leading_eigenpairs(matrix: np.ndarray, count: int) -> Eigenpairs:
    """At least the first `count` pairs. Lanczos's method may pass over a repeated eigenvalue, so it is run again with
    those found taken out, to see that none is left above them."""
    if len(matrix) <= max(200, 20 * count) or matrix.dtype == object or not is_nearly_symmetric(matrix):
        return eigenpairs_of(matrix)
    from scipy.sparse.linalg import ArpackError, LinearOperator, eigsh

    starts = np.random.default_rng(0).normal(size=(2, len(matrix)))
    try:
        values, vectors = eigsh(matrix, count, which="LA", v0=starts[0], maxiter=30)
        rest = LinearOperator(matrix.shape, lambda x: matrix @ x - vectors @ (values * (vectors.T @ x)), dtype=float)
        (following,), _ = eigsh(rest, 1, which="LA", v0=starts[1], maxiter=30, tol=1e-4)
    except ArpackError:
        return eigenpairs_of(matrix)
    if not values[0] > max(following * 1.001, 1e-8 * values[-1], 0):
        return eigenpairs_of(matrix)
    return Eigenpairs(values[::-1].copy(), with_positive_leads(vectors[:, ::-1]))


def fixed_basis(columns: np.ndarray) -> np.ndarray:
    """The basis that Gram-Schmidt makes of the projections of e₁, e₂, … on the space of these orthonormal columns."""
    found = columns[:0]
    for vector in columns:
        for _ in range(2 if len(found) else 0):
            vector = vector - (found @ vector) @ found
        if vector @ vector > np.finfo(float).eps:
            found = np.vstack([found, vector / np.sqrt(vector @ vector)])
    return columns @ found.T


def echelon_form(matrix: np.ndarray, tolerances: np.ndarray) -> tuple[np.ndarray, list[int]]:
    """The rows of the reduced row echelon form that are not zero, and the column of each pivot."""
    rows, pivots = matrix.copy(), []  # type: np.ndarray, list[int]
    for column in range(rows.shape[1]):
        done = len(pivots)
        if done == len(rows):
            break
        rows[done:, column] *= abs(rows[done:, column]) > tolerances[done:, column]
        best = done + int(np.argmax(abs(rows[done:, column])))
        if not rows[best, column]:
            continue
        pivot = rows[best] / rows[best, column]
        rows[best], tolerances[best] = rows[done], tolerances[done]
        rows -= np.outer(rows[:, column], pivot)
        rows[done] = pivot
        pivots.append(column)
    return rows[: len(pivots)], pivots


def null_basis(matrix: np.ndarray) -> np.ndarray:
    """A column for each free column of the reduced row echelon form."""
    scaled, scales = balanced(matrix) if matrix.dtype != object else (matrix, np.ones(matrix.shape[1]))
    noise = 16 * max(matrix.shape) * np.finfo(float).eps * abs(scaled).sum(1).max()
    # An entry that only the scaling made small is not rounding error.
    rows, pivots = echelon_form(scaled, np.where(abs(matrix) > 1e-9, np.minimum(noise, 1e-6 * abs(scaled)), noise))
    if len(pivots) != rank_of(matrix):
        raise np.linalg.LinAlgError(UNCLEAR_RANK)
    free = [column for column in range(matrix.shape[1]) if column not in pivots]
    basis = np.eye(matrix.shape[1])[:, free]
    basis[pivots] = 0 - rows[:, free] * scales[free] / scales[pivots, None]
    return basis

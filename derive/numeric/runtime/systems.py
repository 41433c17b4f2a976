"""Linear systems and least squares. Each fast route checks its own conditioning, and yields to a careful one."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np
from scipy.linalg import blas, lapack

from derive.numeric.runtime.blocks import dot_of, on_threads, slices_of, sum_blocks
from derive.numeric.runtime.spectra import is_symmetric

Solver = Callable[[np.ndarray], np.ndarray]


def plus_diagonal(matrix: np.ndarray, entries: Any, overwrite: bool = False) -> np.ndarray:
    result = matrix if overwrite else matrix.copy()
    result.flat[:: len(result) + 1] += entries
    return result


def factorise(matrix: np.ndarray, symmetric: bool = False) -> Solver:
    """A function that solves matrix·x = b, by Cholesky's factors where they exist and else by LU."""
    if len(matrix) > 64 and (symmetric or is_symmetric(matrix)):
        solve = cholesky_solver(matrix, 1e-13)
        if solve:
            return solve
    factors, pivots, _ = lapack.dgetrf(matrix)
    if lapack.dgecon(factors, lapack.dlange("1", matrix))[0] > 1e-13:
        return lambda right: lapack.dgetrs(factors, pivots, right)[0]

    def carefully(right: np.ndarray) -> np.ndarray:
        # This driver scales the rows and columns first, so mere differences of units do not count as singular.
        *_, solution, condition, _, _, _ = lapack.dgesvx(matrix, right.reshape(len(right), -1))
        if condition < np.finfo(float).eps:
            raise np.linalg.LinAlgError(
                "a matrix is singular to working precision, so it is not invertible; pinv takes any"
            )
        return solution.reshape(right.shape)

    return carefully


def cholesky_solver(matrix: np.ndarray, least_condition: float) -> Solver | None:
    """None unless the symmetric matrix is positive definite, with a reciprocal condition number above the least."""
    matrix = np.asfortranarray(matrix.T if matrix.flags.c_contiguous else matrix)
    factor, failed = lapack.dpotrf(matrix, lower=1, clean=0)
    if failed or not lapack.dpocon(factor, lapack.dlange("1", matrix), uplo="L")[0] > least_condition:
        return None
    return lambda right: lapack.dpotrs(factor, right, lower=1)[0]


def solve_once(matrix: np.ndarray, right: np.ndarray, symmetric: bool = False) -> np.ndarray:
    if len(matrix) > 800 and right.ndim == 1:
        symmetric = symmetric or is_symmetric(matrix)
        solution = refined_solution(matrix, right) if symmetric else None
        if solution is not None:
            return solution
    return factorise(matrix, symmetric)(right)


def refined_solution(matrix: np.ndarray, right: np.ndarray) -> np.ndarray | None:
    """Factorises in single precision, at twice the speed, and refines until the residual is as small as double
    precision leaves it. None where that does not happen quickly. Only SciPy's BLAS is called: NumPy's has threads
    of its own, which would go on spinning and take the cores."""
    matrix = np.asfortranarray(matrix.T if matrix.flags.c_contiguous else matrix)
    scale, size = matrix.diagonal().max(), len(matrix)
    if not 1e-15 < scale < 1e15:
        return None
    single = np.zeros((size, size), np.float32, order="F")

    def convert(columns: slice) -> float:
        part = matrix[columns.start :, columns]
        # The addition lifts tiny entries clear of the subnormal numbers, which some processors are slow with.
        with np.errstate(all="ignore"):
            np.add(part, 1e-14 * scale, out=single[columns.start :, columns], casting="unsafe")
        return abs(matrix[:, columns.start]).sum()

    norm = max(on_threads(convert, slices_of(size, 128)))
    factor, failed = lapack.spotrf(single, lower=1, clean=0, overwrite_a=1)
    solution, residual, last = np.zeros(size), right, np.inf
    while not failed and 0 < (length := abs(residual).max()) < last / 16:
        half = blas.strsv(factor, (residual / length).astype(np.float32), lower=1)
        solution += length * blas.strsv(factor, half, lower=1, trans=1).astype(float)
        residual, last = blas.dsymv(-1.0, matrix, solution, beta=1.0, y=right, lower=1), length
        if abs(residual).max() <= 2 * np.finfo(float).eps * norm * abs(solution).max():
            return solution
    return None


def inverse_of(matrix: np.ndarray) -> np.ndarray:
    return factorise(matrix)(np.eye(len(matrix)))


def pseudo_inverse_of(matrix: np.ndarray) -> np.ndarray:
    if matrix.shape[0] < matrix.shape[1]:
        return pseudo_inverse_of(matrix.T).T
    if matrix.size > 20_000 and len(matrix) > 2 * matrix.shape[1] and 1e-100 < max(matrix.max(), -matrix.min()) < 1e100:
        values, vectors = np.linalg.eigh(matrix.T @ matrix)
        # Only here does squaring the condition number cost no digit that matters.
        if values[-1] < 100 * values[0]:
            return (vectors / values) @ vectors.T @ matrix.T
    return np.linalg.pinv(matrix, max(matrix.shape) * np.finfo(float).eps)


def matrix_power(matrix: np.ndarray, exponent: int) -> np.ndarray:
    if exponent == 0:
        return np.eye(len(matrix))
    return np.linalg.matrix_power(inverse_of(matrix) if exponent < 0 else matrix.copy(), abs(exponent))


def least_squares(matrix: np.ndarray, right: np.ndarray) -> np.ndarray:
    """pinv(matrix)·right, with the rank judged as numpy.linalg.lstsq judges it."""
    height, width = matrix.shape
    solution = None
    if matrix.size > 20_000 and height == width and is_symmetric(matrix):
        solve = cholesky_solver(matrix, 16 * height * np.finfo(float).eps)
        return solve(right) if solve else spectral_solution(matrix, right)
    if matrix.size > 20_000 and height > width:
        solution = normal_solution([(matrix, right, 1.0)])
    elif matrix.size > 20_000 and height < width:
        with np.errstate(all="ignore"):
            gram = matrix @ matrix.T
        solve = cholesky_solver(gram, 1e-7) if 1e-280 < gram.diagonal().max() < np.inf else None
        if solve:
            solution = matrix.T @ solve(right)
            solution += matrix.T @ solve(right - matrix @ solution)
    return careful_solution(matrix, right) if solution is None else solution


def careful_solution(matrix: np.ndarray, right: np.ndarray) -> np.ndarray:
    """From lstsq. Unequal columns cost it digits, so a matrix of full rank is then scaled and solved again."""
    if not np.isfinite(matrix).all():
        raise ValueError("least squares needs finite numbers, but its matrix holds nan or inf")
    solution, _, rank, values = np.linalg.lstsq(matrix, right)
    if rank == matrix.shape[1] and values[0] > 1e4 * values[-1]:
        scales = 2.0 ** np.frexp(abs(matrix).max(0))[1]
        if scales.max() > 100 * scales.min():
            return (np.linalg.lstsq(matrix / scales, right, rcond=0)[0].T / scales).T
    return solution


def spectral_solution(matrix: np.ndarray, right: np.ndarray) -> np.ndarray:
    values, vectors = np.linalg.eigh(matrix)
    kept = abs(values) > len(values) * np.finfo(float).eps * abs(values).max()
    return (vectors[:, kept] / values[kept]) @ (vectors[:, kept].T @ right)


def normal_solution(parts: list[tuple[np.ndarray, np.ndarray, Any]]) -> np.ndarray | None:
    """The x that minimises the sum of weight·‖A·x - b‖² over the parts (A, b, weight), from the normal equations.

    They square the condition number, so x is refined against the residual of the data until that no longer matters.
    None if the columns are too close to dependent for that, or so unequal that lstsq would drop one.
    """
    width, height = parts[0][0].shape[1], sum(len(part[0]) for part in parts)

    def products(A: np.ndarray, b: np.ndarray, weight: Any, x: np.ndarray | None) -> np.ndarray:
        def block(rows: slice) -> np.ndarray:
            weighted = A[rows].T * weight[rows] if np.ndim(weight) else A[rows].T
            if x is not None:
                return dot_of(weighted, b[rows] - dot_of(A[rows], x))
            return np.column_stack([dot_of(weighted, A[rows]), dot_of(weighted, b[rows])])

        total = sum_blocks(block, len(A), width, width * width if x is None else 0)
        return total if np.ndim(weight) else weight * total

    with np.errstate(all="ignore"):
        both = sum(products(*part, None) for part in parts)
        lengths = np.sqrt(np.diagonal(both))
        scaled = both[:, :width] / lengths / lengths[:, None]  # type: ignore[index]
    if not np.isfinite(scaled).all() or lengths.min() < 1e-140:
        return None
    values, vectors = np.linalg.eigh(scaled)
    condition = values[-1] / max(values[0], 1e-300)
    if condition > 1e10 or np.sqrt(condition) * lengths.max() / lengths.min() * height * np.finfo(float).eps > 0.1:
        return None
    vectors = vectors / lengths[:, None]
    solution = (vectors / values) @ (vectors.T @ both[:, width:]).reshape(width, *parts[0][1].shape[1:])  # type: ignore[index]
    for _ in range(1 if condition < 1e6 else 3):
        solution += (vectors / values) @ (vectors.T @ sum(products(*part, solution) for part in parts))
    return solution


def fit_squares(*parts: tuple[np.ndarray, np.ndarray, Any]) -> np.ndarray:
    """The x of least norm that minimises the sum of weight·(A·x - b)² over the rows of the parts (A, b, weight)."""
    if any(np.any(weight < 0) for _, _, weight in parts):
        hessian = sum((A.T * weight) @ A for A, _, weight in parts)
        right = sum((A.T * weight) @ b for A, b, weight in parts)
        solution, values = np.linalg.lstsq(hessian, right)[0], np.linalg.eigvalsh(hessian)
        if values[0] < -1e-12 * abs(values).max() or abs(hessian @ solution - right).max() > 1e-8 * np.max(
            np.abs(right)
        ):
            raise ValueError("there is no optimum: the objective is unbounded, so no minimiser or maximiser exists")
        return solution
    if len(parts) == 1 and not np.ndim(parts[0][2]) and parts[0][2]:
        return least_squares(*parts[0][:2])
    solution = normal_solution(list(parts)) if sum(A.size for A, _, _ in parts) > 20_000 else None
    if solution is not None:
        return solution
    matrix = np.concatenate([(A.T * np.sqrt(weight)).T for A, _, weight in parts])
    return careful_solution(matrix, np.concatenate([b * np.sqrt(weight) for _, b, weight in parts]))


def normal_equations(matrix: np.ndarray, right: np.ndarray) -> np.ndarray:
    """inv(AᵀA)·Aᵀ·b, as accurately as a least-squares solver gives it."""
    solution = normal_solution([(matrix, right, 1.0)]) if matrix.size > 20_000 else None
    if solution is not None:
        return solution
    lengths = abs(matrix).max(0)
    if lengths.all():
        solution, _, rank, _ = np.linalg.lstsq(matrix / lengths, right)
        if rank == len(lengths):
            return (solution.T / lengths).T
    raise np.linalg.LinAlgError("a matrix is singular to working precision, so it is not invertible; pinv takes any")

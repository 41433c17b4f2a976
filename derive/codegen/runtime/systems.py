"""Linear systems and least squares. Each fast route checks its own conditioning, and yields to a careful one."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from scipy.linalg import blas, lapack, qr, solve_triangular

from derive.codegen.runtime.blocks import dot_of, on_threads, slices_of, sum_blocks
from derive.codegen.runtime.ranks import UNCLEAR_RANK, rank_of
from derive.codegen.runtime.spectra import is_symmetric

Solver = Callable[[np.ndarray], np.ndarray]
SINGULAR = "a matrix is singular to working precision, so it is not invertible; pinv takes any"


def plus_diagonal(matrix: np.ndarray, entries: Any, overwrite: bool = False) -> np.ndarray:
    result = matrix if overwrite else matrix.copy()
    result.flat[:: len(result) + 1] += entries
    return result


def factorise(matrix: np.ndarray, symmetric: bool = False) -> Solver:
    """A function that solves matrix·x = b, by Cholesky's factors where they exist and else by LU."""
    if not matrix.size:
        return matrix.dot
    if len(matrix) > 64 and (symmetric or is_symmetric(matrix)):
        solve = cholesky_solver(matrix, 1e-13)
        if solve:
            return solve
    factors, pivots, _ = lapack.dgetrf(matrix)
    if lapack.dgecon(factors, lapack.dlange("1", matrix))[0] > 1e-13:
        return lambda right: lapack.dgetrs(factors, pivots, right)[0]
    # Mere differences of units do not count as singular.
    rows, columns, *_, failed = lapack.dgeequb(matrix)
    scaled = matrix * rows[:, None] * columns
    factors, pivots, _ = lapack.dgetrf(scaled)
    if failed or lapack.dgecon(factors, lapack.dlange("1", scaled))[0] < np.finfo(float).eps:
        raise np.linalg.LinAlgError(SINGULAR)
    return lambda right: (lapack.dgetrs(factors, pivots, (right.T * rows).T)[0].T * columns).T


def cholesky_solver(matrix: np.ndarray, least_condition: float) -> Solver | None:
    """A solver for a symmetric matrix; None unless it is positive definite and 1/condition is above the least."""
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
    """Factorises in single precision, at twice the speed, and refines until each equation's residual is as small as
    double precision leaves it. None where that does not happen quickly. Only SciPy's BLAS is called: NumPy's has
    threads of its own, which would go on spinning and take the cores."""
    matrix = np.asfortranarray(matrix.T if matrix.flags.c_contiguous else matrix)
    least, size = matrix.diagonal().min(), len(matrix)
    if not 1e-15 < least <= matrix.diagonal().max() < min(1e15, 1e6 * least):
        return None
    single, strips = np.zeros((size, size), np.float32, order="F"), slices_of(size, 128)

    def convert(columns: slice) -> None:
        # The addition lifts tiny entries clear of the subnormal numbers, which some processors are slow with.
        with np.errstate(all="ignore"):
            np.add(matrix[columns.start :, columns], 1e-14 * least, out=single[columns.start :, columns])

    def rounding_of(x: np.ndarray) -> np.ndarray:
        sizes = on_threads(lambda part: np.einsum("ij,i", abs(matrix[:, part]), abs(x)), slices_of(size, 32))
        return np.finfo(float).eps * (np.concatenate(sizes) + abs(right))

    on_threads(convert, strips)
    factor, failed = lapack.spotrf(single, lower=1, clean=0, overwrite_a=1)
    # A singular matrix leaves a small residual too, where the equations are consistent, but also a small pivot.
    if failed or not (factor.diagonal() ** 2 / matrix.diagonal()).min() > 1e-6 * size:
        return None
    solution, residual, last, rounding = np.zeros(size), right, np.inf, None
    while 0 < (length := abs(residual).max()) < last / 16:
        half = blas.strsv(factor, (residual / length).astype(np.float32), lower=1)
        step = length * blas.strsv(factor, half, lower=1, trans=1).astype(float)
        solution += step
        residual, last = blas.dsymv(-1.0, matrix, solution, beta=1.0, y=right, lower=1), length
        if rounding is None and abs(step).max() < 1e-7 * abs(solution).max():
            rounding = rounding_of(solution)
        if rounding is not None and (abs(residual) <= 4 * rounding).all():
            return solution
    return None


def inverse_of(matrix: np.ndarray) -> np.ndarray:
    return factorise(matrix)(np.eye(len(matrix)))


def pseudo_inverse_of(matrix: np.ndarray) -> np.ndarray:
    if matrix.shape[0] > matrix.shape[1]:
        return pseudo_inverse_of(matrix.T).T
    left, values, right = np.linalg.svd(matrix, full_matrices=False)
    if values.size and values[0] < 100 * values[-1]:
        return (right.T / values) @ left.T
    return solution_and_rank(matrix, np.eye(len(matrix)))[0]


def matrix_power(matrix: np.ndarray, exponent: int) -> np.ndarray:
    if exponent == 0:
        return np.eye(len(matrix))
    return np.linalg.matrix_power(inverse_of(matrix) if exponent < 0 else matrix.copy(), abs(exponent))


def least_squares(matrix: np.ndarray, right: np.ndarray) -> np.ndarray:
    """pinv(matrix)·right."""
    height, width = matrix.shape
    solution = None
    if matrix.size > 20_000 and height == width and is_symmetric(matrix):
        solve = cholesky_solver(matrix, 16 * height * np.finfo(float).eps)
        solution = solve(right) if solve else None
    elif matrix.size > 20_000 and height > width:
        solution = normal_solution([(matrix, right, 1.0)])
    elif matrix.size > 20_000 and height < width:
        with np.errstate(all="ignore"):
            gram = matrix @ matrix.T
        solve = cholesky_solver(gram, 1e-7) if 1e-280 < gram.diagonal().max() < np.inf else None
        if solve:
            solution = matrix.T @ solve(right)
            solution += matrix.T @ solve(right - matrix @ solution)
    return solution_and_rank(matrix, right)[0] if solution is None else solution


def solution_and_rank(matrix: np.ndarray, right: np.ndarray) -> tuple[np.ndarray, int]:
    """pinv(matrix)·right and the rank: by lstsq, or by QR where unequal rows or columns would cost digits."""
    if not np.isfinite(matrix).all():
        raise ValueError("least squares needs finite numbers, but its matrix holds nan or inf")
    solution, _, used, values = np.linalg.lstsq(matrix, right)
    rank = rank_of(matrix, values)
    if 0 < rank == len(values) and values[0] > 100 * values[-1]:
        return full_rank_solution(matrix, right), rank
    if rank != used:
        raise np.linalg.LinAlgError(UNCLEAR_RANK)
    return solution, rank


def full_rank_solution(matrix: np.ndarray, right: np.ndarray) -> np.ndarray:
    """pinv(matrix)·right by QR with sorted rows and pivoted columns, which is accurate in each row and column."""
    tall = matrix if len(matrix) >= matrix.shape[1] else matrix.T
    sizes = abs(tall).max(1)
    rows = np.argsort(-sizes, kind="stable")
    Q, R, columns = qr(tall[rows], mode="economic", pivoting=True)
    back = partial(solve_triangular, R, check_finite=False)
    if tall is not matrix:
        return (Q @ back(right[columns], trans="T"))[np.argsort(rows)]
    A, b = matrix[np.ix_(rows, columns)], right[rows]
    x = back(Q.T @ b)
    if sizes.max() < 1e10 * np.median(sizes):
        # A large residual brings in the square of the condition number. Björck's refinement takes it out again.
        residual = b - Q @ (Q.T @ b) if len(A) > len(R) else 0 * b
        x += back(Q.T @ (precise_product(A.T, -x, b) - residual) + back(precise_product(A, residual, 0), trans="T"))
    return x[np.argsort(columns)]


def precise_product(left: np.ndarray, right: np.ndarray, start: Any) -> np.ndarray:
    """start + leftᵀ·right with extra bits: the columns' leading parts are so short that their product is exact."""

    def leading(columns: np.ndarray) -> np.ndarray:
        places = np.frexp(abs(columns).max(0))[1] - (53 - len(left).bit_length()) // 2
        return np.ldexp(np.rint(np.ldexp(columns, -places)), places)

    first, second = leading(left), leading(right)
    return (start + first.T @ second) + (first.T @ (right - second) + (left - first).T @ right)


def normal_solution(parts: list[tuple[np.ndarray, np.ndarray, Any]]) -> np.ndarray | None:
    """The x that minimises the sum of weight·‖A·x - b‖² over the parts (A, b, weight), from the normal equations.

    They square the condition number, so x is refined against the residual of the data until that no longer matters.
    None if the columns are too close to dependent for that, or so unequal that one may be rounding error.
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
        hessian: Any = sum((A.T * weight) @ A for A, _, weight in parts)
        right: Any = sum((A.T * weight) @ b for A, b, weight in parts)
        best, values = solution_and_rank(hessian, right)[0], np.linalg.eigvalsh(hessian)
        if values[0] < -1e-12 * abs(values).max() or abs(hessian @ best - right).max() > 1e-8 * np.max(np.abs(right)):
            raise ValueError("there is no optimum: the objective is unbounded, so no minimiser or maximiser exists")
        return best
    if len(parts) == 1 and not np.ndim(parts[0][2]) and parts[0][2]:
        return least_squares(*parts[0][:2])
    solution = normal_solution(list(parts)) if sum(A.size for A, _, _ in parts) > 20_000 else None
    if solution is not None:
        return solution
    matrix = np.concatenate([(A.T * np.sqrt(weight)).T for A, _, weight in parts])
    return solution_and_rank(matrix, np.concatenate([b * np.sqrt(weight) for _, b, weight in parts]))[0]


def normal_equations(matrix: np.ndarray, right: np.ndarray) -> np.ndarray:
    """inv(AᵀA)·Aᵀ·b, as accurately as a least-squares solver gives it."""
    solution = normal_solution([(matrix, right, 1.0)]) if matrix.size > 20_000 else None
    if solution is not None:
        return solution
    solution, rank = solution_and_rank(matrix, right)
    if rank < matrix.shape[1]:
        raise np.linalg.LinAlgError(SINGULAR)
    return solution

"""Ranks and null spaces. Enclosures bound a rank from below and exact null vectors from above: no tolerance decides."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import NamedTuple

from flint import arb, arb_mat, ctx

from derive.core.errors import TooLarge, Unsettled
from derive.exact.linalg import dense
from derive.exact.numbers import certain
from derive.exact.numbers.balls import Imprecise, working_precision
from derive.exact.numbers.reals import FIRST_BITS, ONE, ZERO, Number, Symbolic, are_known, ball
from derive.exact.numbers.value import BALL, FORMULA, RATIONAL, Value

Rows = Sequence[Sequence[Number]]
_MOST_ELIMINATED = 30_000
_MOST_RANK_BITS = 2048
_MOST_PLAIN_SIDE = 200


class Echelon(NamedTuple):
    """The reduced rows, the column of each one's pivot, and the product of the pivots with the sign of the swaps."""

    rows: list[list[Number]]
    pivots: list[int]
    scale: Number


def eliminate(a: Value, columns: int | None = None) -> Echelon:
    """Gauss-Jordan elimination on the first so many columns. A formula is a pivot unless it is always zero."""
    if a.rows * a.cols * min(a.rows, a.cols) > _MOST_ELIMINATED and a.kind < BALL:
        raise TooLarge(f"a {dense.size(a)} matrix with such entries is past the limit of exact elimination")
    return _eliminate(dense.rows_of(a), a.cols if columns is None else columns, _exact_pivot)


def _eliminate(given: Rows, columns: int, choose: Callable[[list[Number]], int | None]) -> Echelon:
    rows = [list(row) for row in given]
    scale: Number = ONE
    pivots: list[int] = []
    for column in range(columns):
        done = len(pivots)
        offset = choose([row[column] for row in rows[done:]]) if done < len(rows) else None
        if offset is None:
            for row in rows[done:]:
                row[column] = ZERO
            continue
        rows[done], rows[done + offset] = rows[done + offset], rows[done]
        pivot = rows[done][column]
        scale *= -pivot if offset else pivot
        tail = [x / pivot for x in rows[done][column + 1 :]]
        for position, row in enumerate(rows):
            if position != done:
                factor = row[column]
                row[column:] = [ZERO, *[x - factor * y for x, y in zip(row[column + 1 :], tail)]]
        rows[done][column:] = [ONE, *tail]
        pivots.append(column)
    return Echelon(rows, pivots, scale)


def _exact_pivot(candidates: list[Number]) -> int | None:
    tests = (certain.quick_sign, lambda x: not certain.is_zero(x))
    return next((position for is_nonzero in tests for position, x in enumerate(candidates) if is_nonzero(x)), None)


def _largest_pivot(candidates: list[Number]) -> int | None:
    sizes = [ball(x).abs_lower() for x in candidates]
    best = max(range(len(sizes)), key=sizes.__getitem__)
    return best if sizes[best] > 0 else None


def _basis(rows: Rows, pivots: list[int], width: int) -> Value:
    columns = []
    for free in sorted(set(range(width)) - set(pivots)):
        vector: list[Number] = [ZERO] * width
        vector[free] = ONE
        for row, pivot in zip(rows, pivots):
            vector[pivot] = -row[free]
        columns.append(vector)
    return dense.from_columns(width, columns)


def spare_bits(side: int) -> int:
    """The bits that LU in balls may lose. Up to some size, more bits are cheaper than preconditioning."""
    return 2 * side if side <= _MOST_PLAIN_SIDE else 0


def ball_solution(a: arb_mat, b: arb_mat) -> arb_mat:
    """The x with a·x = b. Success shows that every matrix in the ball `a` is invertible."""
    is_plain = 0 < spare_bits(a.nrows()) <= ctx.prec - FIRST_BITS
    for algorithm in ("lu", "precond") if is_plain else (None,):
        with suppress(ZeroDivisionError):
            return a.solve(b, algorithm=algorithm)
    raise Imprecise("a matrix may be singular")


def _has_full_column_rank(a: Value) -> bool:
    with working_precision(ctx.prec + spare_bits(a.cols)), suppress(Imprecise):
        enclosed = a.enclosed()
        square = enclosed if a.rows == a.cols else enclosed.transpose() * enclosed
        return all(x.is_finite() for x in ball_solution(square, arb_mat(a.cols, 1, [1] * a.cols)).entries())
    return False


def null_space(a: Value) -> Value:
    """A basis, as columns: one for each free column of the reduced row echelon form."""
    if a.kind == RATIONAL:
        reduced, count = a.packed.rref()
        rows: list[list[Number]] = [[reduced[i, j] for j in range(a.cols)] for i in range(count)]
        return _basis(rows, [next(j for j, x in enumerate(row) if x) for row in rows], a.cols)
    if a.kind == FORMULA:
        raise Symbolic
    if a.kind >= BALL:
        if a.rows < a.cols or len(eliminate(a).pivots) < a.cols:
            raise Imprecise
        return Value(a.cols, 0, [])
    if (found := rational_null_space(a)) is not None:
        return found
    if a.rows * a.cols * min(a.rows, a.cols) > _MOST_ELIMINATED:
        raise Unsettled(f"the rank of a {dense.size(a)} matrix could not be certified")
    rows, pivots, _ = eliminate(a)
    return _basis(rows, pivots, a.cols)


def null_vectors(a: Value) -> list[Sequence[Number]]:
    """The columns of `null_space`. A long rational table has the null space of its smaller Gram matrix."""
    is_long = a.rows > 2 * a.cols and a.kind == RATIONAL
    return dense.rows_of(dense.transpose(null_space(dense.product(dense.transpose(a), a) if is_long else a)))


def rational_null_space(a: Value) -> Value | None:
    """The null space of a matrix of Reals, if it has a rational basis: guessed from enclosures, then proved."""
    for bits in certain.precisions(2 * FIRST_BITS, _MOST_RANK_BITS):
        with working_precision(bits), suppress(Unsettled):
            if a.rows >= a.cols and _has_full_column_rank(a):
                return Value(a.cols, 0, [])
            rows, pivots, _ = _eliminate(a.enclosed().tolist(), a.cols, _largest_pivot)
            basis = _basis(rows, pivots, a.cols)
            guess: Sequence[Number | None] = [certain.simple_rational(x) if type(x) is arb else x for x in basis.cells]
            if are_known(guess):
                basis = Value(basis.rows, basis.cols, guess)
                if not basis.cols or certain.are_zero(dense.product(a, basis).cells):
                    return basis
            elif len(pivots) == a.rows:
                return None
    return None


def rank(a: Value) -> int:
    if a.kind == RATIONAL:
        return a.packed.rank()
    tall = a if a.rows >= a.cols else dense.transpose(a)
    return tall.cols - null_space(tall).cols

"""Convex quadratic and linear programs, solved exactly by Lemke's pivoting method."""

from __future__ import annotations

from collections.abc import Sequence
from functools import cmp_to_key

from derive.core.errors import TooLarge
from derive.exact.numbers import certain
from derive.exact.numbers.reals import ONE, ZERO, Number

Rows = Sequence[Sequence[Number]]
MOST_SIZE = 500
_MOST_PIVOTS = 20 * MOST_SIZE


def quadratic_program(
    hessian: Rows, linear: Sequence[Number], rows: Rows, bounds: Sequence[Number]
) -> list[Number] | None:
    """An x ≥ 0 with rows·x ≥ bounds that minimises x'·hessian·x/2 + linear'·x, for a positive semidefinite Hessian.

    None if no x is allowed, or the objective has no lower bound.
    """
    count = len(linear)
    if count + len(rows) > MOST_SIZE:
        raise TooLarge(f"this search has too many unknowns and corners to be done exactly: the limit is {MOST_SIZE}")
    matrix = [[*hessian[i], *[-row[i] for row in rows]] for i in range(count)]
    matrix += [[*row, *[ZERO] * len(rows)] for row in rows]
    solution = _complementary(matrix, [*linear, *[-bound for bound in bounds]])
    return solution and solution[:count]


def _complementary(matrix: Rows, offset: Sequence[Number]) -> list[Number] | None:
    """A z ≥ 0 with w = matrix·z + offset ≥ 0 and w'z = 0. Columns: the constant, w, z and an artificial z₀."""
    size = len(offset)
    if all(certain.sign(number) >= 0 for number in offset):
        return [ZERO] * size
    table = [
        [offset[i], *[ONE if i == j else ZERO for j in range(size)], *[-x for x in matrix[i]], -ONE]
        for i in range(size)
    ]
    basis, artificial = list(range(1, size + 1)), 2 * size + 1
    entering, row = artificial, _lexicographic_ratio_test(table, dict.fromkeys(range(size), ONE))
    for _ in range(_MOST_PIVOTS):
        _pivot(table, row, entering)
        leaving, basis[row] = basis[row], entering
        if leaving == artificial:
            values = {column: line[0] for column, line in zip(basis, table)}
            return [values.get(size + 1 + place, ZERO) for place in range(size)]
        entering = leaving + size if leaving <= size else leaving - size
        limiting = {place: line[entering] for place, line in enumerate(table) if certain.sign(line[entering]) > 0}
        if not limiting:
            return None
        row = _lexicographic_ratio_test(table, limiting)
    raise TooLarge(f"this search needs more than {_MOST_PIVOTS:,} pivots, which is the limit")


def _lexicographic_ratio_test(table: Rows, divisors: dict[int, Number]) -> int:
    """The row that is lexicographically least once divided, a choice that cannot cycle."""

    def order(a: int, b: int) -> int:
        return certain.compare_lists((x / divisors[a] for x in table[a]), (x / divisors[b] for x in table[b]))

    return min(divisors, key=cmp_to_key(order))


def _pivot(table: list[list[Number]], row: int, column: int) -> None:
    pivot = table[row][column]
    table[row] = [number / pivot for number in table[row]]
    table[row][column] = ONE
    filled = [(place, number) for place, number in enumerate(table[row]) if number]
    for place, line in enumerate(table):
        factor = line[column]
        if place != row and factor:
            for other, number in filled:
                line[other] -= factor * number
            line[column] = ZERO

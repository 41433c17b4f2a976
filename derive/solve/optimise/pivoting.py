"""Convex quadratic and linear programs, solved exactly by Lemke's pivoting method.

For a large or irrational one, the same method in floating point proposes the last basis, and exact arithmetic tests it.
"""

from __future__ import annotations

from collections.abc import Collection, Iterator, Sequence
from contextlib import suppress
from functools import cmp_to_key

from flint import fmpq

from derive.core.errors import TooLarge, Undefined, Unsettled
from derive.exact.linalg import dense, elimination, inversion
from derive.exact.numbers import certain
from derive.exact.numbers.reals import ONE, ZERO, Number, ball
from derive.exact.numbers.value import FORMULA, RATIONAL, Packed, Value

Rows = Sequence[Sequence[Number]]
Pair = tuple[list[Number], list[Number]]
# In unknowns and constraints together.
MOST_SIZE = 1_200
_MOST_PIVOTED, _LEAST_PROPOSED = 500, 30
_MOST_PIVOTS = 10_000


def quadratic_program(
    hessian: Rows, linear: Sequence[Number], rows: Rows, bounds: Sequence[Number]
) -> list[Number] | None:
    """An x ≥ 0 with rows·x ≥ bounds that minimises x'·hessian·x/2 + linear'·x, for a positive semidefinite Hessian.

    None if no x is allowed, or the objective has no lower bound.
    """
    found = optimal_pair(hessian, linear, rows, bounds)
    return found[0][: len(linear)] if found else None


def optimal_pair(
    hessian: Rows, linear: Sequence[Number], rows: Rows, bounds: Sequence[Number], free: Collection[int] = ()
) -> Pair | None:
    """As `quadratic_program`, but x is followed by the multipliers, and beside them is the slack of each.

    At the places in `free` these may be negative and have no slack: a free unknown, or an equation.
    """
    count, size = len(linear), len(linear) + len(rows)
    check_size(size)
    matrix = [[*hessian[i], *[-row[i] for row in rows]] for i in range(count)]
    matrix += [[*row, *[ZERO] * len(rows)] for row in rows]
    offset = [*linear, *[-bound for bound in bounds]]
    table = Value(size, size + 1, [x for row, last in zip(matrix, offset) for x in (*row, last)])
    # What is free is the difference of two numbers that are not negative.
    parts = [(place, 1) for place in range(size)] + [(place, -1) for place in sorted(free)]
    if table.kind != FORMULA and (size > _LEAST_PROPOSED or table.kind != RATIONAL):
        for basis in _proposed(table, parts):
            with suppress(ZeroDivisionError, Undefined, Unsettled):
                if found := _tested(table, basis, free):
                    return found
    check_size(len(parts), _MOST_PIVOTED)
    split = [[matrix[i][j] if a == b else -matrix[i][j] for j, b in parts] for i, a in parts]
    found = _complementary(split, [a * offset[i] for i, a in parts])
    if found is None:
        return None
    values, slacks = found[0][:size], found[1][:size]
    for (place, _), below in zip(parts[size:], found[0][size:]):
        values[place], slacks[place] = values[place] - below, ZERO
    return values, slacks


def check_size(size: int, most: int = MOST_SIZE) -> None:
    if size > most:
        raise TooLarge(f"this search has too many unknowns and corners to be done exactly: the limit is {most:,}")


def _proposed(table: Value, parts: list[tuple[int, int]]) -> Iterator[list[int]]:
    """Guesses of the places that have no slack. A small loosening of each row keeps the pivots from cycling."""
    import numpy as np

    floats = np.array([float(x if type(x) is fmpq else ball(x)) for x in table.cells]).reshape(table.rows, -1)
    (places, signs), size = np.array(parts).T, len(parts)
    matrix, offset = floats[np.ix_(places, places)] * np.outer(signs, signs), floats[places, -1] * signs
    for loosening in (1e-9, 1e-12, 1e-6) if np.isfinite(floats).all() else ():
        right = offset + loosening * abs(offset).max() * (1 + np.arange(size) ** 2 * 0.6180339887 % 1)
        inverse, basis = np.eye(size), list(range(size))
        entering, row, column = 2 * size, int(right.argmin()), -np.ones(size)
        for _ in range(10 * size if right.min() < 0 else 0):
            step, line, touched = right[row] / column[row], inverse[row] / column[row], np.flatnonzero(column)
            right -= step * column
            inverse[touched] -= np.outer(column[touched], line)
            right[row], inverse[row] = step, line
            leaving, basis[row] = basis[row], entering
            if leaving == 2 * size:
                break
            entering = (leaving + size) % (2 * size)
            column = inverse[:, entering].copy() if entering < size else -inverse @ matrix[:, entering - size]
            column[abs(column) <= 1e-11 * abs(column).max()] = 0
            if not len(limiting := np.flatnonzero(column > 0)):
                break
            row = int(limiting[(right[limiting] / column[limiting]).argmin()])
        yield sorted({parts[member - size][0] for member in basis if size <= member < 2 * size})


def _tested(table: Value, basis: list[int], free: Collection[int]) -> Pair | None:
    """The solution that has no slack at these places and is zero at the others, if it has the right signs."""
    rows, size = dense.rows_of(table), table.rows
    system = Value(len(basis), len(basis), [rows[i][j] for i in basis for j in basis])
    right = Value(len(basis), 1, [-rows[i][-1] for i in basis])
    if table.kind == RATIONAL or not basis:
        solved = dict(zip(basis, Packed(system.packed.solve(right.packed)).cells))
    elif elimination.rank(system) == len(basis):
        solved = dict(zip(basis, inversion.solve(system, right).cells))
    else:
        return None
    values = [solved.get(place, ZERO) for place in range(size)]
    slacks = dense.product(table, Value(size + 1, 1, [*values, ONE])).cells
    slacks = [ZERO if place in solved else slack for place, slack in enumerate(slacks)]
    for place, (value, slack) in enumerate(zip(values, slacks)):
        if certain.sign(slack) if place in free else certain.sign(value) < 0 or certain.sign(slack) < 0:
            return None
    return values, slacks


def _complementary(matrix: Rows, offset: Sequence[Number]) -> Pair | None:
    """A z ≥ 0 with w = matrix·z + offset ≥ 0 and w'z = 0. Columns: the constant, w, z and an artificial z₀."""
    size = len(offset)
    if all(certain.sign(number) >= 0 for number in offset):
        return [ZERO] * size, list(offset)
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
            both = [values.get(column, ZERO) for column in range(1, artificial)]
            return both[size:], both[:size]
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

"""Finds a vector v with v'Mv < 0, by elimination on close approximations. The caller certifies it."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from fractions import Fraction
from itertools import combinations

from flint import arb, arb_mat

from derive.core.errors import Unsettled
from derive.core.rationals import as_fraction
from derive.exact.numbers.balls import midpoint, working_precision
from derive.exact.numbers.reals import FIRST_BITS, Number, ball_at
from derive.refute.scenes import estimate

_BITS = 2 * FIRST_BITS
# What elimination can tell from zero, beside the largest entry.
_NOISE_BITS = 150
_Rows = Sequence[Sequence[Number]]


def least_pivot(rows: _Rows) -> Fraction:
    """Negative if the symmetric matrix is not positive semidefinite, and else a measure of how far it is from that."""
    with working_precision(_BITS):
        pivots, _ = _ldl(_scaled(rows), arb(2) ** -_NOISE_BITS)
        return as_fraction(midpoint(min(pivots)))


def negative_directions(rows: _Rows) -> Iterator[tuple[Fraction, ...]]:
    """Likely directions, the simplest first."""
    side, entries = len(rows), [[estimate(entry) for entry in row] for row in rows]
    for i in range(side):
        if entries[i][i] < 0:
            yield tuple(Fraction(k == i) for k in range(side))
    for i, j in combinations(range(side), 2):
        if entries[i][i] + entries[j][j] < 2 * abs(entries[i][j]):
            sign = -1 if entries[i][j] > 0 else 1
            yield tuple(Fraction((k == i) + sign * (k == j)) for k in range(side))
    direction = _steep_direction(rows)
    largest = max(direction, key=abs)
    for scale in (1, 2, 3, 4, 5, 7, *[10**power for power in (1, 2, 3, 4, 6, 9, 15, 25, 40)]):
        yield tuple(Fraction(round(entry / largest * scale)) for entry in direction)


def _scaled(rows: _Rows) -> list[list[arb]]:
    """The midpoints of the entries, divided by the largest."""
    if not all(ball_at(entry, _BITS).is_finite() for row in rows for entry in row):
        raise Unsettled("an entry of the matrix is too large to work with")
    entries = [[ball_at(entry, _BITS).mid() for entry in row] for row in rows]
    largest = max(abs(entry) for row in entries for entry in row)
    noise = largest * arb(2) ** (-2 * _BITS)
    return [[(entry / largest).mid() if abs(entry) > noise else arb(0) for entry in row] for row in entries]


def _ldl(matrix: list[list[arb]], shift: arb) -> tuple[list[arb], list[list[arb]]]:
    """The pivots of matrix + shift·I up to the first that is not positive, and the rows of the triangular factor."""
    pivots: list[arb] = []
    factor: list[list[arb]] = []
    for row, entries in enumerate(matrix):
        scaled: list[arb] = []
        ratios: list[arb] = []
        for column in range(row):
            scaled.append((entries[column] - _dot(scaled, factor[column])).mid())
            ratios.append((scaled[column] / pivots[column]).mid())
        pivots.append((entries[row] + shift - _dot(scaled, ratios)).mid())
        factor.append(ratios)
        if not pivots[-1] > 0:
            break
    return pivots, factor


def _dot(left: list[arb], right: list[arb]) -> arb:
    return (arb_mat(1, len(left), left) * arb_mat(len(right), 1, right))[0, 0] if left else arb(0)


def _steep_direction(rows: _Rows) -> list[Fraction]:
    """A direction that stays negative under the largest possible shift of the matrix, so that it survives rounding."""
    with working_precision(_BITS):
        matrix = _scaled(rows)
        weak, strong = -_NOISE_BITS, len(rows).bit_length() + 1
        while strong - weak > 1:
            middle = (weak + strong) // 2
            is_positive = _ldl(matrix, arb(2) ** middle)[0][-1] > 0
            weak, strong = (weak, middle) if is_positive else (middle, strong)
        _, factor = _ldl(matrix, arb(2) ** weak)
        direction = [arb(0)] * (len(factor) - 1) + [arb(1)]
        for row in reversed(range(1, len(factor))):
            for column in range(row):
                direction[column] = (direction[column] - factor[row][column] * direction[row]).mid()
        return [estimate(midpoint(entry)) for entry in direction] + [Fraction(0)] * (len(rows) - len(factor))

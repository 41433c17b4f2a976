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
        return as_fraction(midpoint(min(_pivots(_scaled(rows) + arb(2) ** -_NOISE_BITS))))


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


def _scaled(rows: _Rows) -> arb_mat:
    """The midpoints of the entries, divided by the largest."""
    if not all(ball_at(entry, _BITS).is_finite() for row in rows for entry in row):
        raise Unsettled("an entry of the matrix is too large to work with")
    entries = [[ball_at(entry, _BITS).mid() for entry in row] for row in rows]
    largest = max(abs(entry) for row in entries for entry in row)
    noise = largest * arb(2) ** (-2 * _BITS)
    return arb_mat([[entry / largest if abs(entry) > noise else 0 for entry in row] for row in entries]).mid()


def _pivots(matrix: arb_mat) -> list[arb]:
    """The pivots of symmetric elimination, up to the first that is not positive."""
    side, pivots = matrix.nrows(), []
    for place in range(side):
        pivots.append(matrix[place, place].mid())
        if not pivots[-1] > 0:
            break
        column = arb_mat(side, 1, [matrix[row, place] for row in range(side)])
        matrix = (matrix - column / pivots[-1] * column.transpose()).mid()
    return pivots


def _steep_direction(rows: _Rows) -> list[Fraction]:
    """A direction that stays negative under the largest possible shift of the matrix, so that it survives rounding."""
    with working_precision(_BITS):
        matrix = _scaled(rows)
        weak, strong = -_NOISE_BITS, len(rows).bit_length() + 1
        while strong - weak > 1:
            middle = (weak + strong) // 2
            is_positive = _pivots(matrix + arb(2) ** middle)[-1] > 0
            weak, strong = (weak, middle) if is_positive else (middle, strong)
        matrix += arb(2) ** weak
        # It ends at the pivot that fails, and its earlier entries make the form least.
        last = len(_pivots(matrix)) - 1
        block = arb_mat(last, last, [matrix[i, j] for i in range(last) for j in range(last)])
        earlier = block.solve(arb_mat(last, 1, [-matrix[i, last] for i in range(last)]), algorithm="approx")
        return [
            *map(estimate, map(midpoint, earlier.entries())),
            *(Fraction(k == last) for k in range(last, len(rows))),
        ]

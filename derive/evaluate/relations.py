"""Guesses the linear relations that a symmetry forces on some numbers. The caller proves them before it uses them."""

from __future__ import annotations

from collections.abc import Sequence

from flint import arb, fmpq_mat, fmpz_mat

from derive.evaluate.balls import magnitude
from derive.evaluate.reals import Number, dot
from derive.evaluate.value import Packed, Value

MOST_RELATED = 80
_COEFFICIENT_BITS = 14


def bits_to_relate(count: int) -> int:
    return 100 + min(count, 24) * (_COEFFICIENT_BITS + 6)


def guess_relations(vectors: Sequence[Sequence[arb]]) -> Value:
    """Short rational rows, in reduced echelon form, whose product with each of the vectors may be zero."""
    count = len(vectors[0])
    bits = bits_to_relate(count) - 40
    scaled = []
    for vector in vectors:
        size = max(map(magnitude, vector))
        if not all(x.is_finite() for x in vector):
            return Value(0, count, [])
        if size > -1e6:
            scaled.append([(x.mid() * arb(2) ** (bits - int(size))).mid().fmpq().floor() for x in vector])
    lattice = fmpz_mat([[int(i == j) for j in range(count)] + [column[i] for column in scaled] for i in range(count)])
    found = [
        row[:count]
        for row in lattice.lll().tolist()
        if max(x.bit_length() for x in row[:count]) <= _COEFFICIENT_BITS
        and all(dot(vector, row[:count]).contains(0) for vector in vectors)
    ]
    return Packed(fmpq_mat(found).rref()[0]) if found else Value(0, count, [])


def solved(relations: Value, numbers: Sequence[Number]) -> dict[int, Number]:
    """The number at each relation's pivot, in terms of the others."""
    result = {}
    for start in range(0, len(relations.cells), relations.cols):
        row = relations.cells[start : start + relations.cols]
        pivot = next(position for position, x in enumerate(row) if x)
        result[pivot] = -dot(row[pivot + 1 :], numbers[pivot + 1 :])
    return result

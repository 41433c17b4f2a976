"""Guesses the linear relations that a symmetry forces on some numbers. The caller proves them before it uses them."""

from __future__ import annotations

from collections.abc import Sequence

from flint import arb, fmpq_mat, fmpz, fmpz_mat

from derive.exact.linalg.dense import product
from derive.exact.numbers import balls, certain
from derive.exact.numbers.balls import magnitude, working_precision
from derive.exact.numbers.reals import Number, ball_at, dot
from derive.exact.numbers.value import Packed, Value

MOST_RELATED = 128
_COEFFICIENT_BITS = 14


def bits_to_relate(count: int) -> int:
    return 100 + min(count, 24) * (_COEFFICIENT_BITS + 6)


def guess_for(numbers: Sequence[Number]) -> Value:
    if len(numbers) > MOST_RELATED:
        return Value(0, len(numbers), [])
    bits = bits_to_relate(len(numbers))
    for attempt in certain.precisions(bits):
        enclosures = [ball_at(x, attempt) for x in numbers]
        if max(magnitude(x.rad()) for x in enclosures) < max(map(magnitude, enclosures)) - bits:
            break
    with working_precision(attempt):
        return guess_relations([enclosures])


def maps_into(matrix: Value, vectors: Value, relations: Value) -> bool:
    """Whether the relations hold, exactly, for the image of each of the vectors."""
    images = product(relations, product(matrix, vectors)).cells
    return not any(map(certain.quick_sign, images)) and not any(map(certain.sign, images))


def guess_relations(vectors: Sequence[Sequence[arb]]) -> Value:
    """Short rational rows, in reduced echelon form, whose product with each of the vectors may be zero."""
    count = len(vectors[0])
    bits = bits_to_relate(count) - 40
    scaled: list[list[int | fmpz]] = []
    for vector in vectors:
        size = max(map(magnitude, vector))
        if not all(x.is_finite() for x in vector):
            return Value(0, count, [])
        if size > -1e6:
            shifted = [(x.mid() * arb(2) ** (bits - int(size))).mid() for x in vector]
            scaled.append([x.fmpq().floor() if magnitude(x) > 0 else 0 for x in shifted])
    lattice = fmpz_mat(
        [[*[int(i == j) for j in range(count)], *[column[i] for column in scaled]] for i in range(count)]
    )
    found = [
        row[:count]
        for row in lattice.lll().tolist()
        if max(x.bit_length() for x in row[:count]) <= _COEFFICIENT_BITS
        and all(balls.dot(vector, row[:count]).contains(0) for vector in vectors)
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

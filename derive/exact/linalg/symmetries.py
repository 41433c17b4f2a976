"""Guesses the linear relations that a symmetry forces on some numbers. The caller proves them before it uses them."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from contextlib import suppress

from flint import arb, fmpq_mat, fmpz, fmpz_mat

from derive.core.errors import Unsettled
from derive.exact.linalg.dense import product, rows_of
from derive.exact.numbers import balls, certain
from derive.exact.numbers.balls import magnitude, working_precision
from derive.exact.numbers.reals import Number, ball_at, dot
from derive.exact.numbers.value import Packed, Value

MOST_RELATED = 128
_COEFFICIENT_BITS = 14


class DependentEntries(dict[int, dict[int, Number]]):
    """For each vector of a block, the entries that `prove` gives in terms of its others. Each proof is tried once."""

    def __init__(self, prove: Callable[[int], dict[int, Number]]) -> None:
        self._prove = prove

    def __missing__(self, which: int) -> dict[int, Number]:
        self[which] = {}  # The proof may ask for these very entries.
        with suppress(Unsettled):
            self[which] = self._prove(which)
        return self[which]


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
    return certain.are_zero(product(relations, product(matrix, vectors)).cells)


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
    lattice = [[*[int(i == j) for j in range(count)], *[column[i] for column in scaled]] for i in range(count)]
    found = [
        row[:count]
        for row in fmpz_mat(lattice).lll().tolist()
        if max(x.bit_length() for x in row[:count]) <= _COEFFICIENT_BITS
        and all(balls.dot(vector, row[:count]).contains(0) for vector in vectors)
    ]
    return Packed(fmpq_mat(found).rref()[0]) if found else Value(0, count, [])


def solved(relations: Value, numbers: Sequence[Number]) -> dict[int, Number]:
    """The number at each relation's pivot, in terms of the others."""
    result = {}
    for row in rows_of(relations):
        pivot = next(position for position, x in enumerate(row) if x)
        result[pivot] = -dot(row[pivot + 1 :], numbers[pivot + 1 :])
    return result

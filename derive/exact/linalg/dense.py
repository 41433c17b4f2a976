"""Products and rearrangements of matrices, each by the fastest means that its kind of entry allows."""

from __future__ import annotations

from collections.abc import Sequence
from fractions import Fraction
from functools import cached_property
from itertools import chain
from operator import mul

from flint import arb, arb_mat, arb_poly, fmpq, fmpq_mat, fmpz_mat

from derive.core import limits
from derive.core.errors import TooLarge
from derive.exact.numbers.elementary import EXACT_BITS, bounded
from derive.exact.numbers.jets import Jet
from derive.exact.numbers.reals import ONE, ZERO, Block, Number, dot
from derive.exact.numbers.value import BALL, FORMULA, JET, RATIONAL, REAL, Deferred, Packed, Value

# Products of up to so many multiplications are done in Python, entry by entry.
_BY_HAND = {RATIONAL: 8, REAL: 500, BALL: 2, JET: 24}
_WORTH_DEFERRING = 4_000
# What a multiplication costs, against one of balls.
_COSTS = {RATIONAL: 0.1, REAL: 1, FORMULA: 400, BALL: 1, JET: 40}


def size(a: Value) -> str:
    return f"{a.rows}×{a.cols}"


def check_entries(rows: int, cols: int) -> None:
    if max(rows * cols, rows, cols) > limits.ENTRIES:
        shown = f"{rows:,}×{cols:,}" if max(rows, cols) < 10**15 else "this"
        raise TooLarge(f"a matrix of size {shown} is too large: the limit is {limits.ENTRIES:,} entries")


def filled(rows: int, cols: int, number: Number) -> Value:
    check_entries(rows, cols)
    return Value(rows, cols, [number] * (rows * cols))


class Diagonal(Value):
    def __init__(self, diagonal: Sequence[Number]) -> None:
        self.rows = self.cols = len(diagonal)
        self.diagonal = diagonal
        self._kind = Value(self.rows, 1, diagonal).kind

    @cached_property
    def cells(self) -> list[Number]:  # type: ignore[override]
        check_entries(self.rows, self.cols)
        cells: list[Number] = [ZERO] * self.rows**2
        cells[:: self.rows + 1] = self.diagonal
        return cells


def identity(side: int) -> Value:
    check_entries(side, side)
    return Diagonal([ONE] * side)


def row(a: Value, position: int) -> Sequence[Number]:
    return a.cells[position * a.cols : (position + 1) * a.cols]


def column(a: Value, position: int) -> Sequence[Number]:
    return a.cells[position :: a.cols]


def rows_of(a: Value) -> list[Sequence[Number]]:
    return [row(a, position) for position in range(a.rows)]


def from_columns(rows: int, columns: Sequence[Sequence[Number]]) -> Value:
    return Value(rows, len(columns), list(chain.from_iterable(zip(*columns))))


def augmented(a: Value, b: Value) -> Value:
    """The augmented matrix [a b]."""
    return Value(a.rows, a.cols + b.cols, [x for i in range(a.rows) for x in (*row(a, i), *row(b, i))])


def is_packed(a: Value) -> bool:
    """Whether whole-matrix arithmetic in FLINT is the cheaper way."""
    return a.rows * a.cols > 64 and a.kind == RATIONAL and "cells" not in vars(a)


def transpose(a: Value) -> Value:
    if type(a) is not Value:
        if isinstance(a, Diagonal):
            return a
        if is_packed(a):
            return Packed(a.packed.transpose())
    if a.rows == 1 or a.cols == 1:
        return Value(a.cols, a.rows, a.cells)
    return from_columns(a.cols, rows_of(a))


def add(a: Value, b: Value, factor: fmpq = ONE) -> Value:
    """a + factor·b."""
    if a.kind == b.kind == RATIONAL:
        return Packed(a.packed + b.packed * factor)
    return Value(a.rows, a.cols, [x + factor * y for x, y in zip(a.cells, b.cells)])


def kronecker(a: Value, b: Value) -> Value:
    check_entries(a.rows * b.rows, a.cols * b.cols)
    cells = [x * y for left in rows_of(a) for right in rows_of(b) for x in left for y in right]
    return Value(a.rows * b.rows, a.cols * b.cols, cells)


def kept_short(a: Value) -> Value:
    """The matrix with its very long rationals made Reals, so that repeated squaring cannot fill the memory."""
    if type(a) is not Value:
        if not isinstance(a, Packed) or not a.rows * a.cols:
            return a
        if max(a.packed[k % a.rows, k % a.cols].height_bits() for k in range(min(a.rows * a.cols, 8))) <= EXACT_BITS:
            return a
    for cell in a.cells:
        if type(cell) is fmpq and cell.height_bits() > EXACT_BITS:
            return Value(a.rows, a.cols, list(map(bounded, a.cells)))
    return a


def product(a: Value, b: Value) -> Value:
    kind = max(a.kind, b.kind)
    if type(a) is not Value or type(b) is not Value:
        if isinstance(a, Diagonal):
            factors = a.diagonal
            return Value(b.rows, b.cols, [factors[i] * x for i in range(b.rows) for x in row(b, i)])
        if isinstance(b, Diagonal):
            return Value(a.rows, a.cols, [x for i in range(a.rows) for x in map(mul, row(a, i), b.diagonal)])
        if isinstance(a, Deferred) and kind <= REAL and b.cols <= a.cols and _multiplies_lazily(a, b):
            return a.times(b)
    work = a.rows * a.cols * b.cols
    if kind <= REAL and work > _WORTH_DEFERRING and b.cols > 1:
        deferred = Deferred(a.rows, b.cols, kind, lambda: _product(a, b, kind), lambda c: product(a, product(b, c)))
        deferred.factors = [factor for side in (a, b) for factor in getattr(side, "factors", None) or [side]]
        return deferred
    return _product(a, b, kind)


def _multiplies_lazily(a: Deferred, b: Value) -> bool:
    """Whether to multiply without writing `a` out. A rational matrix that is used often is written out once."""
    a.uses += 1
    return a.kind == REAL or (b.kind == RATIONAL and a.uses <= 3 and "whole" not in vars(a))


def _product(a: Value, b: Value, kind: int) -> Value:
    work = a.rows * a.cols * b.cols
    if work > _BY_HAND.get(kind, 0):
        check_entries(a.rows, b.cols)
        if work * _COSTS[kind] > limits.MULTIPLICATIONS:
            raise TooLarge(f"the product of a {size(a)} and a {size(b)} matrix is past the limit of exact arithmetic")
        if kind == RATIONAL:
            return Packed(a.packed * b.packed)
        if kind == BALL:
            return from_balls(a.enclosed() * b.enclosed())
        if kind == REAL and (a.rows, b.cols) != (1, 1):
            return entries_of(_Product(a, b), a.rows, b.cols)
        if kind == JET and a.kind < JET:
            return _times_jets(a, b)
        if kind == JET and b.kind < JET:
            return transpose(_times_jets(transpose(b), transpose(a)))
    columns = [column(b, position) for position in range(b.cols)]
    return Value(a.rows, b.cols, [dot(left, right) for left in rows_of(a) for right in columns])


def from_balls(matrix: arb_mat) -> Value:
    value = Value(matrix.nrows(), matrix.ncols(), matrix.entries())
    value._kind = BALL
    return value


def entries_of(block: Block, rows: int, cols: int) -> Value:
    return Value(rows, cols, [block.entry(position) for position in range(rows * cols)])


def bits_within(work: int) -> int:
    """The precision at which so many multiplications of balls take some seconds."""
    return max(512, min(Block.most_bits, int(1000 * (3e7 / (work + 1)) ** 0.6)))


class _Product(Block):
    def __init__(self, a: Value, b: Value) -> None:
        self.a, self.b = a, b
        self.most_bits = bits_within(a.rows * a.cols * b.cols)
        self.is_writable = a.cols <= 12

    def enclose(self) -> Sequence[arb]:
        return (self.a.enclosed() * self.b.enclosed()).entries()

    def expand(self, position: int, thorough: bool) -> Number:
        return dot(row(self.a, position // self.b.cols), column(self.b, position % self.b.cols))


def _times_jets(a: Value, b: Value) -> Value:
    """A constant matrix acts on the values and on each partial derivative alike, so FLINT does them all at once."""
    lines = [[cell.value, *cell.partials.coeffs()] if type(cell) is Jet else [cell] for cell in b.cells]
    width = max(map(len, lines))
    padded = [x for line in lines for x in (line if len(line) == width else line + [ZERO] * (width - len(line)))]
    flat = (a.enclosed() * Value(b.rows, b.cols * width, padded).enclosed()).entries()
    cells = [Jet(flat[start], arb_poly(flat[start + 1 : start + width])) for start in range(0, len(flat), width)]
    return Value(a.rows, b.cols, cells)


def matrix_power(a: Value, exponent: int) -> Value:
    """a^exponent, for an exponent that is not negative."""
    if exponent < 2:
        return a if exponent else identity(a.rows)
    even_part = matrix_power(_written_product(a, a), exponent // 2)
    return _written_product(a, even_part) if exponent % 2 else even_part


def _written_product(a: Value, b: Value) -> Value:
    return kept_short(_product(a, b, max(a.kind, b.kind)))


def from_decimals(rows: int, cols: int, cells: Sequence[str]) -> Value:
    """Decimals such as '-1.25' or '3e-4', exactly."""
    check_entries(rows, cols)
    joined = " ".join(cells)
    if "e" in joined or "E" in joined:
        return Value.of([[Fraction(cell) for cell in cells[i * cols : (i + 1) * cols]] for i in range(rows)])
    wholes = list(map(int, joined.replace(".", "").split()))
    places = [len(cell.partition(".")[2]) for cell in cells]
    most = max(places, default=0)
    if min(places, default=0) < most:
        scales = [10 ** (most - count) for count in range(most + 1)]
        wholes = [whole * scales[count] for whole, count in zip(wholes, places)]
    return Packed(fmpq_mat(fmpz_mat(rows, cols, wholes)) / 10**most)

"""A matrix as a rule for its entries, and as an atom."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from functools import cache
from itertools import product as pairs

from derive.algebra.normal import scalars, signs, sums
from derive.algebra.normal.context import Context
from derive.algebra.normal.poly import HALF, ONE, ZERO, Atom, GiveUp, Poly

LARGEST_EXPANDED = 5
_IMPLIED = {
    "positive definite": ("positive semidefinite", "invertible"),
    "positive semidefinite": ("symmetric",),
    "diagonal": ("symmetric",),
    "orthogonal": ("invertible",),
    "invertible": ("full row rank", "full column rank"),
}


class Matrix:
    def __init__(self, ctx: Context, rows: Poly, cols: Poly, rule: Callable[[Poly, Poly], Poly]) -> None:
        self.ctx, self.rows, self.cols, self.rule = ctx, rows, cols, rule

    def at(self, row: Poly = ONE, col: Poly = ONE) -> Poly:
        return self.ctx.cached((self, row, col), lambda: self.rule(row, col))

    @property
    def transposed(self) -> Matrix:
        return Matrix(self.ctx, self.cols, self.rows, lambda i, j: self.at(j, i))

    def as_column(self) -> Matrix:
        if ONE not in (self.rows, self.cols):
            raise GiveUp
        return self if self.cols == ONE else self.transposed

    def map(self, function: Callable[[Poly], Poly]) -> Matrix:
        return Matrix(self.ctx, self.rows, self.cols, lambda i, j: function(self.at(i, j)))

    def __matmul__(self, other: Matrix) -> Matrix:
        def rule(i: Poly, j: Poly) -> Poly:
            return sums.over(self.ctx, self.cols, lambda k: self.at(i, k) * other.at(k, j))

        return Matrix(self.ctx, self.rows, other.cols, rule)

    def __add__(self, other: Matrix) -> Matrix:
        return Matrix(self.ctx, self.rows, self.cols, lambda i, j: self.at(i, j) + other.at(i, j))

    def __sub__(self, other: Matrix) -> Matrix:
        return self + other * -ONE

    def __mul__(self, scale: Poly) -> Matrix:
        return self.map(lambda p: p * scale)

    def total(self) -> Poly:
        return sums.over(self.ctx, self.rows, lambda i: sums.over(self.ctx, self.cols, lambda j: self.at(i, j)))

    def squared_norm(self) -> Poly:
        return self.map(lambda p: p * p).total()

    def norm(self) -> Poly:
        square = self.ctx.settle(self.squared_norm())
        signs.learn_everywhere(self.ctx, square, signs.NONNEGATIVE, signs.SQUARES)
        return scalars.power(self.ctx, square, HALF)

    def trace(self) -> Poly:
        return sums.over(self.ctx, self.rows, lambda i: self.at(i, i))

    def entries(self) -> Iterator[Poly]:
        """One entry at free indices for each symbolic size, and every entry of a size that is written out."""
        ctx = self.ctx
        if not ctx.block_sizes.keys() & {self.rows, self.cols}:
            return (self.at(i, j) for i, j in pairs(positions(ctx, self.rows), positions(ctx, self.cols)))
        for rows, cols in pairs(_in_any_blocks(ctx, self.rows), _in_any_blocks(ctx, self.cols)):
            with suppress(sums.OtherBlocks):
                return iter([self.at(i, j) for i, j in pairs(rows, cols)])
        raise GiveUp

    def is_zero(self) -> bool:
        return all(self.ctx.vanishes(p) for p in self.entries())

    def is_symmetric(self) -> bool:
        return self.rows == self.cols and (self - self.transposed).is_zero()


def positions(ctx: Context, size: Poly) -> list[Poly]:
    """Each of 1..size if the size is written out, and else one fresh index."""
    return [Poly.of(k + 1) for k in range(int(size.constant))] if ctx.is_written_out(size) else [ctx.position(size)]


def _in_any_blocks(ctx: Context, size: Poly) -> list[list[Poly]]:
    """The positions, for each way in which the size has been cut into blocks."""
    return [
        [(a - 1) * length + b for a, b in pairs(*parts)]
        for count, length in ctx.block_sizes.get(size, ())
        for parts in pairs(_in_any_blocks(ctx, count), _in_any_blocks(ctx, length))
    ] or [positions(ctx, size)]


def in_blocks(ctx: Context, position: Poly, count: Poly, length: Poly) -> tuple[Poly, Poly]:
    """The whole numbers a and b with position = (a − 1)·length + b, and b in 1..length."""
    if ONE in (count, length):
        return (ONE, position) if count == ONE else (position, ONE)
    for outer, inner in ctx.block_sizes.get(length, ()):
        with suppress(sums.OtherBlocks):
            rest, last = in_blocks(ctx, position, count * outer, inner)
            first, middle = in_blocks(ctx, rest, count, outer)
            return first, (middle - 1) * inner + last
    fixed = Poly.of((position.constant - 1) % length.constant + 1) if length.is_number else ONE
    for b in [*[index.poly for index in position.indices], fixed]:
        if signs.within(ctx, b, length):
            a = scalars.lowest_terms(ctx, scalars.divide(ctx, position - b, length)) + 1
            if signs.is_integer(a):
                return a, b
    raise sums.OtherBlocks


def _same_position(ctx: Context, i: Poly, j: Poly, size: Poly) -> Poly:
    for count, length in ctx.block_sizes.get(size, ()):
        with suppress(sums.OtherBlocks):
            (a, b), (c, d) = (in_blocks(ctx, position, count, length) for position in (i, j))
            return _same_position(ctx, a, c, count) * _same_position(ctx, b, d, length)
    return scalars.delta(ctx, i - j)


def scalar(ctx: Context, value: Poly) -> Matrix:
    return Matrix(ctx, ONE, ONE, lambda i, j: value)


def identity(ctx: Context, size: Poly) -> Matrix:
    return Matrix(ctx, size, size, lambda i, j: _same_position(ctx, i, j, size))


def diagonal(ctx: Context, size: Poly, value: Callable[[Poly], Poly]) -> Matrix:
    def rule(i: Poly, j: Poly) -> Poly:
        on = _same_position(ctx, i, j, size)
        return on * value(i) if on else ZERO

    return Matrix(ctx, size, size, rule)


def listed(ctx: Context, values: Sequence[Poly], columns: int) -> Matrix:
    """The matrix with these entries, row by row."""

    def rule(i: Poly, j: Poly) -> Poly:
        picks = (scalars.delta(ctx, i - 1 - k // columns) * scalars.delta(ctx, j - 1 - k % columns) for k in count)
        return Poly.total(pick * value for pick, value in zip(picks, values))

    count = range(len(values))
    return Matrix(ctx, Poly.of(len(values) // max(columns, 1)), Poly.of(columns), rule)


def stacked(ctx: Context, blocks: Sequence[Matrix]) -> Matrix:
    """The blocks one above another."""

    def rule(i: Poly, j: Poly) -> Poly:
        parts, start = [], ZERO
        for block in blocks:
            inside = scalars.at_least(ctx, i - start - 1) - scalars.at_least(ctx, i - start - block.rows - 1)
            if inside:
                parts.append(inside * block.at(ONE if block.rows == ONE else i - start, j))
            start += block.rows
        return Poly.total(parts)

    return Matrix(ctx, Poly.total(block.rows for block in blocks), blocks[0].cols, rule)


def side_by_side(ctx: Context, blocks: Sequence[Matrix]) -> Matrix:
    return stacked(ctx, [block.transposed for block in blocks]).transposed


def block(m: Matrix, top: Poly, height: Poly, left: Poly, width: Poly) -> Matrix:
    return Matrix(m.ctx, height, width, lambda i, j: m.at(top + i, left + j))


def quarters(m: Matrix) -> list[Matrix]:
    """The blocks A, B, C and D of a square matrix whose size is cut, in the order that makes A the pivot."""
    cut = m.ctx.cuts[m.rows]
    parts = ((ZERO, cut), (cut, m.rows - cut))[:: m.ctx.pivot]
    return [block(m, *down, *across) for down, across in pairs(parts, parts)]


def minor(m: Matrix, rows: tuple[int, ...], cols: tuple[int, ...]) -> Poly:
    """The determinant of these rows and columns, by cofactors."""

    @cache
    def expand(left: tuple[int, ...]) -> Poly:
        if not left:
            return ONE
        row = Poly.of(rows[-len(left)])
        cofactors = (expand(left[:k] + left[k + 1 :]) * (-1) ** k for k in range(len(left)))
        return Poly.total(m.at(row, Poly.of(col)) * cofactor for col, cofactor in zip(left, cofactors))

    if len(rows) > LARGEST_EXPANDED:
        raise GiveUp
    return expand(cols)


def adjugate(m: Matrix) -> Matrix:
    places = range(1, int(m.rows.constant) + 1)
    others = {k: tuple(place for place in places if place != k) for k in places}
    cofactors = [minor(m, others[j], others[i]) * (-1) ** (i + j) for i in places for j in places]
    return listed(m.ctx, cofactors, len(places))


def with_implied(properties: frozenset[str] | set[str], square: bool) -> frozenset[str]:
    found = set(properties)
    if square and found & {"full row rank", "full column rank"}:
        found.add("invertible")
    if "invertible" in found and "positive semidefinite" in found:
        found.add("positive definite")
    for name, implied in _IMPLIED.items():
        found.update(implied if name in found else ())
    return frozenset(found)


def named(ctx: Context, kind: str, rows: Poly, cols: Poly, *operands: Atom, name: str = "", has: set[str]) -> Atom:
    """A matrix atom with these properties."""
    args = [operand.poly for operand in operands]
    return ctx.atom(kind, rows, cols, *args, name=name, properties=with_implied(has, rows == cols))


def arbitrary(ctx: Context, rows: Poly, cols: Poly = ONE, has: frozenset[str] = frozenset()) -> Atom:
    """A matrix that nothing mentions yet."""
    return named(ctx, "letter", rows, cols, name=f"h{len(ctx.atoms)}", has=set(has))


def entry(ctx: Context, matrix: Atom, row: Poly, col: Poly) -> Poly:
    if matrix.kind in ("table", "grid"):
        return view(ctx, matrix).at(row, col)
    if "diagonal" in matrix.properties:
        return scalars.delta(ctx, row - col) * ctx.atom("entry", matrix.poly, row, row).poly
    if "symmetric" in matrix.properties and col.order < row.order:
        row, col = col, row
    return ctx.atom("entry", matrix.poly, row, col).poly


def table(m: Matrix, tidy: Callable[[Poly], Poly] | None = None) -> Atom:
    """The matrix as an atom, so that it can be the operand of a function."""
    ctx, tidy = m.ctx, tidy or m.ctx.settle
    if ctx.is_written_out(m.rows) and ctx.is_written_out(m.cols):
        return ctx.atom("grid", m.rows, m.cols, *[tidy(p) for p in m.entries()])
    indices = [ctx.index(m.rows), ctx.index(m.cols)]
    body = tidy(m.at(*[ONE if index.arg == ONE else index.poly for index in indices]))
    return sums.binder(ctx, "table", indices, [m.rows, m.cols, body])


def origin(ctx: Context, letter: Atom) -> Poly:
    """The zero matrix, as a value to substitute for the letter."""
    return table(view(ctx, letter) * ZERO).poly


def view(ctx: Context, atom: Atom) -> Matrix:
    """The entries of a table, a grid or a matrix atom."""
    rows, cols = atom.args[:2]
    if atom.kind == "grid":
        return listed(ctx, atom.args[2:], int(cols.constant))
    if atom.kind == "table":
        return Matrix(ctx, rows, cols, lambda *at: ctx.substitute(atom.args[2], dict(zip(atom.bound, at))))
    return Matrix(ctx, rows, cols, lambda i, j: entry(ctx, atom, i, j))

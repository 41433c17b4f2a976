"""Kronecker products and vec. A position among mn is read as (a − 1)n + b, for a among m and b among n."""

from __future__ import annotations

from collections.abc import Callable

from derive.algebra.normal import inverses, matrices, named_functions
from derive.algebra.normal.context import Context
from derive.algebra.normal.matrices import Matrix
from derive.algebra.normal.poly import ONE, Poly


class Kronecker(Matrix):
    def __init__(self, ctx: Context, a: Matrix, b: Matrix) -> None:
        def rule(i: Poly, j: Poly) -> Poly:
            (row, down), (col, across) = (
                matrices.in_blocks(ctx, i, a.rows, b.rows),
                matrices.in_blocks(ctx, j, a.cols, b.cols),
            )
            return a.at(row, col) * b.at(down, across)

        super().__init__(ctx, _blocks(ctx, a.rows, b.rows), _blocks(ctx, a.cols, b.cols), rule)
        self.a, self.b = a, b

    @property
    def transposed(self) -> Matrix:
        return Kronecker(self.ctx, self.a.transposed, self.b.transposed)

    def __matmul__(self, other: Matrix) -> Matrix:
        if isinstance(other, Kronecker) and (self.a.cols, self.b.cols) == (other.a.rows, other.b.rows):
            return Kronecker(self.ctx, self.a @ other.a, self.b @ other.b)
        return super().__matmul__(other)

    def __mul__(self, scale: Poly) -> Matrix:
        return Kronecker(self.ctx, self.a * scale, self.b)


def _blocks(ctx: Context, count: Poly, length: Poly) -> Poly:
    size = count * length
    if ONE not in (count, length) and not ctx.is_written_out(size):
        ctx.block_sizes.setdefault(size, {})[count, length] = None
    return size


def vec(ctx: Context, a: Matrix) -> Matrix:
    return Matrix(
        ctx, _blocks(ctx, a.cols, a.rows), ONE, lambda k, _: a.at(*matrices.in_blocks(ctx, k, a.cols, a.rows)[::-1])
    )


def _determinant(ctx: Context, a: Matrix, b: Matrix) -> Poly:
    power = named_functions.ARITHMETIC["pow"]
    return power(ctx, ctx.determinant(a), b.rows) * power(ctx, ctx.determinant(b), a.rows)


_OF_FACTORS: dict[str, Callable[[Context, Matrix, Matrix], Matrix | Poly]] = {
    "inv": lambda ctx, a, b: Kronecker(ctx, inverses.inverse(ctx, a), inverses.inverse(ctx, b)),
    "pinv": lambda ctx, a, b: Kronecker(ctx, inverses.pseudoinverse(ctx, a), inverses.pseudoinverse(ctx, b)),
    "rank": lambda ctx, a, b: inverses.rank(ctx, a) * inverses.rank(ctx, b),
    "det": _determinant,
}
OPS = frozenset(_OF_FACTORS)


def of_factors(op: str, m: Matrix) -> Matrix | Poly | None:
    """The operation on a Kronecker product, from the same operation on its factors."""
    if not isinstance(m, Kronecker) or (op in ("inv", "det") and (m.a.rows, m.b.rows) != (m.a.cols, m.b.cols)):
        return None
    m.ctx.note("the mixed-product rule")
    return _OF_FACTORS[op](m.ctx, m.a, m.b)

"""Where a claim mentions the factors of a matrix, the matrix is their product: LLᵀ, or U diag(s) Vᵀ."""

from __future__ import annotations

from collections.abc import Sequence

from derive.algebra.normal import inverses, matrices, reduction, scalars, signs
from derive.algebra.normal.matrices import Matrix
from derive.algebra.normal.poly import HALF, ONE, ZERO, GiveUp, Poly
from derive.algebra.normal.translate import Translator
from derive.core import build
from derive.core.operations import SINGULAR
from derive.core.tree import Node

_DEFINITE = {"symmetric", "positive definite", "positive semidefinite", "invertible"}
_RANKS = {"invertible", "full row rank", "full column rank"}


def _letter(reader: Translator, node: Node, rows: Poly, cols: Poly, *has: str) -> Matrix:
    atom = matrices.arbitrary(reader.ctx, rows, cols, frozenset(has))
    reader.ctx.variables[atom] = node
    reader.stand_ins[node] = matrices.view(reader.ctx, atom)
    return reader.stand_ins[node]


def _write_as(reader: Translator, source: Node, product: Matrix, shown: set[str]) -> None:
    """A name is replaced by the product, if that shows all that is declared of it."""
    if source.op == "name" and source not in reader.stand_ins and reader.properties(source) <= shown:
        reader.stand_ins[source] = product
        reader.ctx.scope.memory.clear()
    else:
        reduction.assume_null(product - reader.matrix(source))


def _written_out(m: Matrix) -> Matrix:
    """The Cholesky factor by its formulas, which hold wherever it has a value."""

    def rule(i: Poly, j: Poly) -> Poly:
        before = map(Poly.of, range(1, int(j.constant)))
        rest = m.at(i, j) - Poly.total(factor.at(i, k) * factor.at(j, k) for k in before)
        return scalars.power(m.ctx, rest, HALF) if i == j else scalars.divide(m.ctx, rest, factor.at(j, j))

    factor, places = Matrix(m.ctx, m.rows, m.cols, rule), matrices.positions(m.ctx, m.rows)
    entries = [factor.at(i, j) if i.constant >= j.constant else ZERO for i in places for j in places]
    return matrices.listed(m.ctx, entries, len(places))


def cholesky(reader: Translator, source: Node) -> None:
    ctx, m = reader.ctx, reader.matrix(source)
    if ctx.is_written_out(m.rows):
        # Its roots are taken only when it is read, once the assumptions have given the signs.
        reader.stand_ins[build.make("cholesky", source)] = Matrix(
            ctx, m.rows, m.rows, lambda i, j: _written_out(m).at(i, j)
        )
        return
    if not inverses.is_definite(m):
        raise GiveUp
    factor = _letter(reader, build.make("cholesky", source), m.rows, m.rows, "invertible")
    ctx.note("the Cholesky factorisation")
    _write_as(reader, source, factor @ factor.transposed, _DEFINITE)
    for place in matrices.positions(ctx, m.rows):
        signs.learn(ctx, factor.at(place, place), signs.POSITIVE, place.indices, "a Cholesky factor's diagonal")
    diagonal = build.make("reduce", build.make("diagonal", build.make("cholesky", source)), kind="prod")
    volume = ctx.determinant(factor)
    if volume.atom:
        signs.learn(ctx, volume, signs.POSITIVE, (), "a Cholesky factor's diagonal")
        ctx.scope.replacements.append((volume, reader.scalar(diagonal)))


def _shorter_side(reader: Translator, source: Node, m: Matrix, assumed: Sequence[Node]) -> Poly:
    ctx, has = reader.ctx, reader.properties(source)
    rows, cols = build.rows(source), build.cols(source)
    ordered = {
        test.args[:: 1 if "<" in test.relation else -1] for test in assumed if test.relation in ("<", "<=", ">", ">=")
    }
    if "full column rank" in has or (cols, rows) in ordered or signs.holds(ctx, m.rows - m.cols, signs.NONNEGATIVE):
        return m.cols
    if "full row rank" in has or (rows, cols) in ordered or signs.holds(ctx, m.cols - m.rows, signs.NONNEGATIVE):
        return m.rows
    if not all(signs.holds(ctx, side, signs.POSITIVE) for side in (m.rows, m.cols)):
        raise GiveUp
    least = build.entrywise("min", *sorted((rows, cols), key=lambda node: node.order))
    if least not in reader.stand_ins:
        atom = ctx.atom("symbol", name=f"k{len(ctx.atoms)}′", properties={"integer", "positive"})
        ctx.variables[atom] = least
        for side in (m.rows, m.cols):
            signs.learn(ctx, side - atom.poly, signs.NONNEGATIVE, (), "it is the shorter side")
        return atom.poly
    return reader.scalar(least)


def singular(reader: Translator, source: Node, assumed: Sequence[Node]) -> None:
    ctx, m = reader.ctx, reader.matrix(source)
    count = _shorter_side(reader, source, m, assumed)
    for sides in ((build.rows(source), build.cols(source)), (build.cols(source), build.rows(source))):
        reader.stand_ins[build.entrywise("min", *sides)] = matrices.scalar(ctx, count)
    left, middle, right = (build.make(op, source) for op in SINGULAR)
    is_full = reader.properties(source) & {*_RANKS, "positive definite", "orthogonal"}
    values = _letter(reader, middle, count, ONE, "positive" if is_full else "nonnegative")
    u, v = (
        _letter(reader, node, side, count, "orthogonal" if side == count else "full column rank")
        for node, side in ((left, m.rows), (right, m.cols))
    )
    ctx.note("the singular value decomposition")
    _write_as(reader, source, u @ matrices.diagonal(ctx, count, values.at) @ v.transposed, _RANKS)
    for vectors in (u, v):
        if vectors.rows != count:
            reduction.assume_null(vectors.transposed @ vectors - matrices.identity(ctx, count))
    reader.stand_ins[build.make("spectral_norm", source)] = matrices.scalar(ctx, values.at())
    for place in matrices.positions(ctx, count):
        for gap in (values.at(ONE) - values.at(place), values.at(place) - values.at(count)):
            signs.learn(ctx, gap, signs.NONNEGATIVE, place.indices, "the singular values descend")

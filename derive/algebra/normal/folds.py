"""Reads the loops of a tree: sums, products, maxima and comprehensions, with their ranges and filters."""

from __future__ import annotations

from collections.abc import Callable
from functools import reduce
from typing import TYPE_CHECKING, NamedTuple

from derive.algebra.normal import matrices, rebuild, scalars, signs, sums
from derive.algebra.normal.context import Context
from derive.algebra.normal.matrices import Matrix
from derive.algebra.normal.poly import HALF, ONE, ZERO, Atom, GiveUp, Poly, multiply
from derive.core import build
from derive.core.tree import Node

if TYPE_CHECKING:
    from derive.algebra.normal.translate import Locals, Translator


class Range(NamedTuple):
    """The index takes value(k) for each k in 1..size at which `taken` of that value is 1."""

    size: Poly
    value: Callable[[Poly], Poly]
    taken: Callable[[Poly], Poly]


def range_of(reader: Translator, loop: Node, known: Locals) -> Range:
    ctx, (variable, source, _, condition) = reader.ctx, loop.args

    def passes(value: Poly) -> Poly:
        return ONE if condition is build.ALWAYS else reader.truth(condition, {**known, variable: value})

    if source.op != "span":
        column = reader.matrix(source, known).as_column()
        return Range(column.rows, column.at, passes)
    first, last = (reader.scalar(end, known) for end in source.args)
    if not (signs.is_integer(first) and signs.is_integer(last)):
        raise GiveUp
    if not (last - first).indices:
        size = last - first + 1
        return Range(ZERO if signs.holds(ctx, size, signs.NONPOSITIVE) else size, lambda k: first + k - 1, passes)
    # A range that depends on an outer index is a filter on the widest range that it can have.
    low, high = _extreme(first, 0), _extreme(last, 1)
    low = ONE if low.is_number and low.constant > 1 else low
    high -= min(high.constant, 0) if not high.is_number else 0
    return Range(
        high - low + 1,
        lambda k: low + k - 1,
        lambda value: scalars.at_least(ctx, value - first) * scalars.at_least(ctx, last - value) * passes(value),
    )


def bind_index(reader: Translator, loop: Node, known: Locals) -> Locals:
    """`known`, with the loop's variable bound to its value at a fresh index."""
    loop_range = range_of(reader, loop, known)
    index, variable = reader.ctx.index(loop_range.size), loop.args[0]
    value = loop_range.value(index.poly)
    if (offset := value - index.poly).is_number:
        # A sentence about a term of the loop must call the index what the term does.
        reader.ctx.index_names[index] = build.sub(variable, build.number(offset.constant)) if offset else variable
    return {**known, variable: value}


def _extreme(p: Poly, side: int) -> Poly:
    for index in p.indices:
        line = p.linear_in(index)
        if line is None or not line[0].is_number:
            raise GiveUp
        p = line[1] + line[0] * (index.arg if (line[0].constant > 0) == side else ONE)
    return p


def of_fold(reader: Translator, node: Node, known: Locals) -> Matrix:
    ctx, loop_range = reader.ctx, range_of(reader, node, known)

    def body(k: Poly) -> Matrix:
        return reader.matrix(node.args[2], {**known, node.args[0]: loop_range.value(k)})

    def taken(k: Poly) -> Poly:
        return loop_range.taken(loop_range.value(k))

    if ctx.is_written_out(loop_range.size):
        places = [k for k in matrices.positions(ctx, loop_range.size) if taken(k)]
        if places and all(taken(k) == ONE for k in places):
            return _of_list(ctx, node.kind, [body(k) for k in places])
        if not places and node.kind in ("sum", "prod"):
            rows, cols = map(reader.size, node.shape)
            return Matrix(ctx, rows, cols, lambda i, j: ZERO if node.kind == "sum" else ONE)
    probe = ctx.index(loop_range.size).poly
    sample, is_filtered = body(probe), taken(probe) != ONE
    if node.kind in ("vcat", "hcat"):
        down = node.kind == "vcat"
        if is_filtered or (sample.rows if down else sample.cols) != ONE:
            raise GiveUp
        if not signs.holds(ctx, loop_range.size, signs.NONNEGATIVE):
            raise GiveUp
        if down:
            return Matrix(ctx, loop_range.size, sample.cols, lambda i, j: body(i).at(ONE, j))
        return Matrix(ctx, sample.rows, loop_range.size, lambda i, j: body(j).at(i, ONE))

    def rule(i: Poly, j: Poly) -> Poly:
        index = ctx.index(loop_range.size)
        return _over(ctx, node.kind, index, body(index.poly).at(i, j), taken(index.poly))

    return Matrix(ctx, sample.rows, sample.cols, rule)


def _over(ctx: Context, kind: str, index: Atom, body: Poly, taken: Poly) -> Poly:
    if taken != ONE:
        if kind == "sum" and signs.is_total(ctx, body):
            return sums.summed(ctx, [index], body * taken)
        if kind == "prod" and signs.is_total(ctx, body) and signs.holds(ctx, body, signs.POSITIVE):
            return scalars.exp(ctx, sums.summed(ctx, [index], scalars.log(ctx, body) * taken))
        left_out = (1 - taken).atom
        if kind == "prod" and left_out and left_out.kind == "delta" and signs.is_total(ctx, body):
            place = sums.zero_of(left_out.arg, index)
            if place and signs.within(ctx, place, index.arg) and signs.holds(ctx, body, signs.NONZERO):
                factor = rebuild.substitute(ctx, body, {index: place})
                return scalars.divide(ctx, sums.multiplied(ctx, index, body), factor)
        return sums.binder(ctx, "filtered", [index], [body, taken], kind).poly
    if kind == "sum":
        return sums.summed(ctx, [index], body)
    if kind == "prod":
        return sums.multiplied(ctx, index, body)
    side = 1 if kind == "max" else -1
    return sums.greatest(ctx, [index], body * side) * side


def _combine(ctx: Context, kind: str, values: list[Poly]) -> Poly:
    if kind in ("sum", "prod"):
        return Poly.total(values) if kind == "sum" else multiply(values)
    if not values:
        raise GiveUp
    side = 1 if kind == "max" else -1
    return reduce(lambda a, b: (a + b + scalars.absolute(ctx, a - b) * side) * HALF, values)


def _of_list(ctx: Context, kind: str, parts: list[Matrix]) -> Matrix:
    if kind in ("vcat", "hcat"):
        return (matrices.stacked if kind == "vcat" else matrices.side_by_side)(ctx, parts)
    return Matrix(ctx, parts[0].rows, parts[0].cols, lambda i, j: _combine(ctx, kind, [m.at(i, j) for m in parts]))


def of_reduction(m: Matrix, kind: str) -> Poly:
    """The sum, product, maximum or minimum of all the entries."""
    ctx = m.ctx

    def along(size: Poly, body: Callable[[Poly], Poly]) -> Poly:
        if ctx.is_written_out(size):
            return _combine(ctx, kind, [body(k) for k in matrices.positions(ctx, size)])
        index = ctx.index(size)
        return _over(ctx, kind, index, body(index.poly), ONE)

    return along(m.rows, lambda i: along(m.cols, lambda j: m.at(i, j)))

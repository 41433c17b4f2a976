"""Partitioned matrices: where a claim slices a size in two, each array of that size is read as its blocks."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress

from derive.algebra.normal import inverses, matrices, signs
from derive.algebra.normal.matrices import Matrix
from derive.algebra.normal.poly import ONE, GiveUp
from derive.algebra.normal.translate import Translator
from derive.core import build
from derive.core.tree import Node

_OF_ENTRIES = {"positive", "nonnegative", "integer"}
_OF_CORNERS = {"symmetric", "positive semidefinite", "positive definite"}


def cuts_in(nodes: Iterable[Node]) -> Iterator[tuple[Node, Node]]:
    """Each symbolic size that a slice or a stack divides, with the size of its first part."""
    for node in (node for node in nodes if not node.reads_locals):
        for axis, size in enumerate((build.rows, build.cols)):
            if node.op == ("vcat", "hcat")[axis] and len(node.args) == 2 and size(node).free:
                yield size(node), size(node.args[0])
            if node.op != "index" or not (whole := size(node.args[0])).free:
                continue
            pick = node.args[1 + axis]
            first, last = pick.args if pick.op == "span" else (pick, pick)
            if first is build.ONE and pick.op == "span":
                yield whole, last
            elif build.to_size(last) == build.to_size(whole):
                yield whole, build.sub(first, build.ONE)


def partition(reader: Translator, trees: Sequence[Node]) -> None:
    ctx = reader.ctx
    for total, first in cuts_in(node for tree in trees for node in tree.walk()):
        with suppress(GiveUp):
            size, cut = reader.scalar(total), reader.scalar(first)
            if signs.is_integer(cut) and all(signs.holds(ctx, part, signs.POSITIVE) for part in (cut, size - cut)):
                ctx.cuts.setdefault(size, cut)
    for variable in dict.fromkeys(free for tree in trees for free in tree.free if not free.shape.unknown):
        if any(reader.size(size) in ctx.cuts for size in variable.shape):
            reader.stand_ins[variable] = _in_blocks(reader, variable)
            if has := reader.properties(variable) & {"positive semidefinite", "positive definite"}:
                reader.semidefinite[variable] = "positive definite" in has
    ctx.scope.memory.clear()
    for node in (node for tree in trees for node in tree.walk() if node.op in ("inv", "det")):
        if reader.semidefinite.get(node.args[0]) and (whole := reader.matrix(node.args[0])).rows in ctx.cuts:
            a, b, c, d = matrices.quarters(whole)
            if inverses.is_invertible(a):
                inverses.take_as_definite(d - c @ inverses.inverse(ctx, a) @ b)


def picks(reader: Translator, size: Node) -> list[Node]:
    """The subscript that selects each part of a size."""
    whole = reader.scalar(size)
    if whole not in reader.ctx.cuts:
        return [build.ONE if whole == ONE else build.ALL]
    cut = reader.ctx.cuts[whole]
    terms = [(reader.ctx.variables[term[0][0]], int(count)) for term, count in cut.terms.items() if term]
    end = build.to_size(build.number(cut.constant))
    for name, count in terms:
        end = end.plus(build.to_size(name), count)
    ends = ((build.ONE, build.size_node(end)), (build.size_node(end.plus(build.to_size(build.ONE))), size))
    return [a if count == ONE else build.span(a, b) for (a, b), count in zip(ends, (cut, whole - cut))]


def _in_blocks(reader: Translator, variable: Node) -> Matrix:
    ctx, has = reader.ctx, matrices.with_implied(reader.properties(variable), False)
    down, across = (picks(reader, size(variable)) for size in (build.rows, build.cols))
    blocks: dict[tuple[int, int], Matrix] = {}
    for i, row in enumerate(down):
        for j, column in enumerate(across):
            if j < i and "symmetric" in has:
                blocks[i, j] = blocks[j, i].transposed
                continue
            node = build.index(variable, row, column)
            inherited = has & (_OF_ENTRIES | _OF_CORNERS if i == j else _OF_ENTRIES)
            part = build.local(f"{variable.name} {i} {j}", node.shape)
            reader.declared[part] = inherited
            blocks[i, j] = reader.matrix(part)
            ctx.variables[reader.atom(part)] = node
    rows = [matrices.side_by_side(ctx, [blocks[i, j] for j in range(len(across))]) for i in range(len(down))]
    return matrices.stacked(ctx, rows)

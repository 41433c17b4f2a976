"""The rules for indices, stacks and loops over an index."""

from __future__ import annotations

import operator
from collections.abc import Callable, Sequence
from functools import reduce
from itertools import chain

from flint import fmpq

from derive.core import build
from derive.core.errors import Undefined
from derive.core.tree import Node
from derive.core.unparse import brief
from derive.exact.environment import Environment
from derive.exact.linalg import dense
from derive.exact.linalg.dense import size
from derive.exact.mirror import is_mirrored
from derive.exact.numbers import elementary
from derive.exact.numbers.elementary import FUNCTIONS
from derive.exact.numbers.reals import ONE, ZERO, Number, total
from derive.exact.numbers.value import Value

_TERMS_BETWEEN_REPORTS = 4096
_RUN = 256


def side_length(env: Environment, node: Node) -> int:
    count = env.whole(node, "a size")
    if count < 0:
        raise Undefined(f"a size cannot be negative, and {brief(node)} is {elementary.format_number(fmpq(count))}")
    return count


def combined(kind: str, numbers: Sequence[Number]) -> Number:
    """The sum, prod, max or min of the numbers."""
    if kind == "sum":
        # Short runs keep the denominators of a long sum of fractions small for as long as they can be.
        runs = [total(numbers[start : start + _RUN]) for start in range(0, len(numbers), _RUN)]
        return runs[0] if len(runs) == 1 else _in_pairs(operator.add, runs or [ZERO])
    if kind == "prod":
        return _in_pairs(lambda a, b: elementary.bounded(a * b), numbers) if numbers else ONE
    if not numbers:
        raise Undefined(f"{kind} of nothing has no value: the list is empty")
    return reduce(FUNCTIONS[kind], numbers)


def _in_pairs(combine: Callable[[Number, Number], Number], numbers: Sequence[Number]) -> Number:
    """Combines the numbers as a balanced tree, which keeps the operands of a long product short."""
    middle = len(numbers) // 2
    return combine(_in_pairs(combine, numbers[:middle]), _in_pairs(combine, numbers[middle:])) if middle else numbers[0]


def stacked(kind: str, blocks: Sequence[Value]) -> Value:
    blocks = [block for block in blocks if (block.rows if kind == "vcat" else block.cols)] or blocks
    first = blocks[0]
    sides = [block.cols if kind == "vcat" else block.rows for block in blocks]
    if other := next((block for block, side in zip(blocks, sides) if side != sides[0]), None):
        need = "columns" if kind == "vcat" else "rows"
        raise Undefined(
            f"{kind} needs blocks with equal numbers of {need}, but their sizes are {size(first)} and {size(other)}"
        )
    rows = sum(block.rows for block in blocks) if kind == "vcat" else first.rows
    cols = first.cols if kind == "vcat" else sum(block.cols for block in blocks)
    dense.check_entries(rows, cols)
    if kind == "vcat" or rows == 1:
        return Value(rows, cols, [x for block in blocks for x in block.cells])
    return Value(rows, cols, list(chain.from_iterable(chain.from_iterable(zip(*map(dense.rows_of, blocks))))))


def span_vector(env: Environment, node: Node) -> Value:
    span = env.span(node)
    dense.check_entries(max(span.stop - span.start, 0), 1)
    return Value(len(span), 1, list(map(fmpq, span)))


def _positions(env: Environment, node: Node, axis: int, a: Value) -> list[int]:
    limit = a.rows if axis == 1 else a.cols
    positions = []
    for cell in env.get(node.args[axis]).cells:
        position = int(cell.p) if type(cell) is fmpq and cell.q == 1 else elementary.whole_number(cell, "an index")
        if not 1 <= position <= limit:
            noun = "entries" if a.cols == 1 and axis == 1 else "rows" if axis == 1 else "columns"
            raise Undefined(
                f"index {elementary.format_number(fmpq(position))} is out of range: indices start at 1, "
                f"and the number of {noun} of {brief(node.args[0])} is {limit}"
            )
        positions.append(position - 1)
    return positions


def _selected_scaled_columns(env: Environment, node: Node) -> Value | None:
    """`A*diag(f(v))`, with zeros in the columns that the index leaves out, where `f` need have no value.

    So the leading scores of an indefinite kernel can be had, though a later eigenvalue has no square root.
    """
    whole = node.args[0]
    while whole.op == "name" and (meaning := env.interpreter.meaning(whole.name)) is not None:
        whole = meaning
    if whole.op != "matmul" or whole.args[1].op != "diag":
        return None
    scales = whole.args[1].args[0]
    if scales.op != "map" or len(scales.args) != 1:
        return None
    a, v = env.get(whole.args[0]), env.get(scales.args[0])
    if (v.rows, v.cols) != (a.cols, 1):
        return None
    selected, function = set(_positions(env, node, 2, a)), FUNCTIONS[scales.function]
    return dense.product(a, dense.Diagonal([function(x) if j in selected else ZERO for j, x in enumerate(v.cells)]))


def indexed(env: Environment, node: Node) -> Value:
    whole, down, across = node.args
    try:
        a = env.get(whole)
    except Undefined:
        if across is build.ALL or (selected := _selected_scaled_columns(env, node)) is None:
            raise
        a = selected
    cells, width = a.cells, a.cols
    rows = range(a.rows) if down is build.ALL else _positions(env, node, 1, a)
    cols = list(range(width)) if across is build.ALL else _positions(env, node, 2, a)
    if len(rows) > a.rows or len(cols) > width:
        dense.check_entries(len(rows), len(cols))
    return Value(len(rows), len(cols), [cells[i * width + j] for i in rows for j in cols])


def folded(env: Environment, node: Node) -> Value:
    index, source, body, condition = node.args
    if is_mirrored(node):
        return _symmetric_fold(env, node)
    terms, entries = [], 0
    for inner in env.loop(index, source, condition):
        term = inner.get(body)
        terms.append(term)
        entries += term.rows * term.cols
        if len(terms) % _TERMS_BETWEEN_REPORTS == 0 or term.rows * term.cols > 50:
            dense.check_entries(entries, 1)
            env.report("terms", len(terms), inner.terms)
    if not terms:
        return _empty_fold(env, node)
    if node.kind in ("vcat", "hcat"):
        return stacked(node.kind, terms)
    first = terms[0]
    if other := next((term for term in terms if term.rows != first.rows or term.cols != first.cols), None):
        raise Undefined(f"the terms of a {node.kind} must be of one size, but {size(first)} and {size(other)} occur")
    return Value(first.rows, first.cols, [combined(node.kind, cells) for cells in zip(*[term.cells for term in terms])])


def _symmetric_fold(env: Environment, node: Node) -> Value:
    index, source, (inner_index, _, body, _), condition = *node.args[:2], node.args[2].args, node.args[3]
    side = env.index_values(source)[0]
    cells: list[Number] = []
    for row, outer in enumerate(env.loop(index, source, condition)):
        cells += cells[row::side]
        cells += [inner.get(body).cells[0] for inner in outer.loop(inner_index, source, condition, skip=row)]
        env.report("entries", row, side)
    return Value(side, side, cells)


def _empty_fold(env: Environment, node: Node) -> Value:
    rows, cols = (0 if side.unknown else side_length(env, build.size_node(side)) for side in node.shape)
    if node.kind in ("vcat", "hcat"):
        return Value(0, cols, []) if node.kind == "vcat" else Value(rows, 0, [])
    return dense.filled(rows, cols, combined(node.kind, []))

"""The rules for what runs over an index. A sum or a comprehension gives its index an axis, and so takes all its
values at once; it falls back on a Python loop only where a size, a filter or a search depends on that index."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from itertools import takewhile
from typing import NamedTuple

from derive.codegen.arrays import array_terms
from derive.codegen.arrays.arithmetic import add, all_of, compare, plain, real, sub, truth
from derive.codegen.arrays.array_operations import OTHER, TRUTH, WHOLE
from derive.codegen.arrays.array_terms import (
    ONE,
    ZERO,
    Axis,
    Tensor,
    Term,
    arange,
    arranged,
    code,
    labelled,
    placeholders,
    variable,
)
from derive.codegen.translate.matrix_terms import reduced
from derive.codegen.translate.tensors import CodeScope, Matrix, NeedsLoop, is_index_free, merged, unit_axis
from derive.core import build
from derive.core.build import ALWAYS
from derive.core.functions import FUNCTIONS
from derive.core.idioms import split_and
from derive.core.tree import Node

# Operations that have a value whatever their operands are, so that a filter may be applied after them.
_TOTAL_MAPS = {f.name for f in FUNCTIONS.values() if f.is_total and not f.may_overflow}
_TOTAL_MAPS |= {"add", "sub", "neg", "mul", "root"}
# What stands in for the terms that a filter leaves out.
_NEUTRAL = {"sum": ZERO, "prod": ONE, "max": Tensor(code("-np.inf")), "min": Tensor(code("np.inf"))}


class Source(NamedTuple):
    """Something that Python can loop over, and the kind and the number of dimensions of what it yields."""

    term: Term
    kind: str
    ndim: int
    # For batches of a range, which are slices: it yields where each starts, and these are the size and the end.
    batch: tuple[Tensor, Tensor] | None = None


def function(scope: CodeScope, parameters: Sequence[Term], result: Term) -> Term:
    """A nested function of the generated code, which makes the scope's checks and returns `result`."""
    return Term("function", (*scope.checks, result), tuple(parameters), kind=OTHER)


def _clauses(condition: Node) -> list[Node]:
    return [clause for clause in split_and(condition) if clause is not ALWAYS]


def _holds(scope: CodeScope, node: Node) -> Tensor:
    matrix = scope.value(node)
    if matrix.tensor.term.is_map("where") and node.op == "compare":
        term = matrix.tensor.term
        scope.require(Tensor(code("np.all({0} == {0})", term, kind=TRUTH)), "a side of a condition has no value")
    entries = truth(matrix.tensor)
    return truth(reduced("min", entries, matrix.axes)) if matrix.axes else entries


def logic(scope: CodeScope, node: Node) -> Matrix:
    first = _holds(scope, node.args[0])
    if node.kind == "not":
        return Matrix(plain("=", first, ZERO, kind=TRUTH))
    for position, arg in enumerate(node.args[1:], 1):
        item = variable("_", scope.level + 1)
        inner = scope.nested(scope.guards(node.args[:position], item))
        other = _holds(inner, arg)
        if item in other.term.free and not _is_total(other.term, item):
            later = function(inner, [item], Matrix(other).single().tensor.term)
            earlier = Matrix(first).single().tensor.term
            first = Tensor(code(f"({{0}} {node.kind} {{1}}(None))", earlier, later, kind=TRUTH))
            continue
        other = _holds(scope, arg)
        if first.axes and not _is_total(other.term):
            raise NeedsLoop(first.axes[0])
        first = plain(node.kind, first, other, kind=TRUTH)
    return Matrix(first)


def _is_total(term: Term, guard: Term | None = None) -> bool:
    def is_total(part: Term) -> bool:
        if part.op == "map":
            is_scaling = part.is_map("div") and not part.args[1].ndim and guard is None
            is_power = part.is_map("pow") and part.args[1].detail > 0
            return part.is_map(*_TOTAL_MAPS) or part.kind == TRUTH or is_scaling or is_power
        return part.op != "slice" and (part.op != "code" or bool(part.wiring))

    return all(is_total(part) for part in array_terms.walk(term) if (guard in part.free if guard else part.ndim))


def _index_values(scope: CodeScope, node: Node, owned: list[Axis]) -> tuple[Tensor, list[Node]]:
    """The values that pass the filter, on an axis of their own, and the clauses that depend on outer indices too."""
    index, source, _, condition = node.args
    entries = scope.value(source).flat()
    axis = Axis(entries.row.size) if entries.row else unit_axis()
    owned.append(axis)
    values = scope.fit(entries, axis if entries.row else None, None)
    left: list[Node] = []
    for clause in _clauses(condition):
        passes = _holds(scope.within({index.key: Matrix(values)}), clause)
        if left or set(passes.axes + values.axes) - {axis}:
            left.append(clause)
            continue
        arrays = arranged(values, [axis]), arranged(truth(passes), [axis])
        values = labelled(code("{0}[np.flatnonzero({1})]", *arrays, dims=[None], kind=values.term.kind))
        owned.append(axis := values.axes[0])
    return values, left


def _vectorised(scope: CodeScope, node: Node, owned: list[Axis], checks: dict[Term, None]) -> Matrix:
    index, _, body, _ = node.args
    values, clauses = _index_values(scope, node, owned)
    inner = CodeScope(scope.context, scope, {index.key: Matrix(values)}, checks, scope.level)
    matrix = inner.value(body)
    masks = [_holds(inner, clause) for clause in clauses]
    if not masks:
        return _gathered(node.kind, matrix, owned[-1])
    if node.kind not in _NEUTRAL or not all(_is_total(tensor.term) for tensor in (matrix.tensor, *masks[1:])):
        raise NeedsLoop(next((axis for axis in array_terms.axes_of([*masks, values]) if axis not in owned), owned[0]))
    masked = plain("where", all_of(masks), real(matrix.tensor), real(_NEUTRAL[node.kind]))
    result = _gathered(node.kind, matrix._replace(tensor=masked), owned[-1])
    if node.kind in ("max", "min"):
        is_bounded = Tensor(code("np.all(abs({0}) < np.inf)", result.tensor.term, kind=TRUTH))
        inner.require(is_bounded, f"{node.kind} needs at least one term")
    return result


def _gathered(kind: str, matrix: Matrix, axis: Axis) -> Matrix:
    if kind == "hcat":
        return _gathered("vcat", matrix.transposed, axis).transposed
    if kind != "vcat":
        return matrix._replace(tensor=reduced(kind, matrix.tensor, [axis]))
    if matrix.row is None:
        return matrix._replace(row=axis)
    return Matrix(*merged(matrix.tensor, axis, matrix.row), matrix.column)


def _loop_scope(scope: CodeScope, index: Node, source: Source, guarded: Sequence[Node]) -> tuple[CodeScope, Term]:
    """The scope of a loop's body, and the variable that Python loops with."""
    item = variable(index.name, scope.level + 1, (None,) * source.ndim, source.kind)
    tensor = labelled(item)
    if source.batch:
        size, end = source.batch
        count = code("min({0}, {1})", size.term, sub(end, tensor).term, kind=WHOLE)
        tensor = labelled(arange(item, count))
    return scope.nested({**scope.guards(guarded, item), index.key: Matrix(tensor, *tensor.axes)}), item


def _source(scope: CodeScope, index: Node, node: Node, condition: Node) -> Source:
    def vector(part: Node) -> Term:
        entries = scope.value(part).flat().single()
        return arranged(entries.tensor, entries.axes or [unit_axis()])

    if node.op == "groups":
        groups = [real(labelled(vector(arg))).term for arg in node.args]
        template = "[" + placeholders(len(groups)) + "]"
        source = Source(code(template, *groups, kind=OTHER), "real", 1)
    elif node.op == "batches":
        order, size = vector(node.args[0]), scope.count(node.args[1])
        scope.require(compare(">=", size, ONE), "a batch holds at least one entry, but its size is {0}", size)
        source = Source(code("in_batches({0}, {1})", order, size.term, kind=OTHER), order.kind, 1)
        if order.op == "range":
            end = add(*map(Tensor, order.args))
            starts = code("range({0}, {1}, {2})", order.args[0], end.term, size.term, kind=OTHER)
            source = Source(starts, WHOLE, 0, (size, end))
    else:
        entries = vector(node)
        entries = real(labelled(entries)).term if entries.kind == TRUTH else entries
        source = Source(entries, entries.kind, 0)
        if entries.op == "range":
            end = add(*map(Tensor, entries.args))
            source = source._replace(term=code("range({0}, {1})", entries.args[0], end.term, kind=OTHER))
    if scope.context.watched:
        source = source._replace(term=code("within_limit({0})", source.term, kind=OTHER))
    for clause in (clauses := _clauses(condition)):
        inner, item = _loop_scope(scope, index, source, clauses[: clauses.index(clause)])
        passes = function(inner, [item], Matrix(_holds(inner, clause)).single().tensor.term)
        source = source._replace(term=code("list(filter({0}, {1}))", passes, source.term, kind=OTHER))
    return source


def _looped(scope: CodeScope, node: Node) -> Matrix:
    index, typed_source, body, condition = node.args
    source = _source(scope, index, typed_source, condition)
    inner, item = _loop_scope(scope, index, source, [typed_source, *_clauses(condition)])
    matrix = inner.value(body)
    matrix = matrix.transposed if node.kind == "hcat" else matrix
    each = function(inner, [item], matrix.array())
    sizes = [None if item in axis.size.free else axis.size for axis in matrix.axes]
    if node.kind == "sum" and matrix.axes:
        start = arranged(real(ZERO), matrix.axes) if all(sizes) else ZERO.term
        tensor = labelled(code("sum(map({0}, {1}), {2})", each, source.term, start, dims=sizes))
        axes = iter(tensor.axes)
        return Matrix(tensor, matrix.row and next(axes), matrix.column and next(axes))
    if matrix.row:
        stacked = Matrix.of(code("np.concatenate(list(map({0}, {1})))", each, source.term, dims=[None, *sizes[1:]]))
    elif matrix.column:
        template = "np.array(list(map({0}, {1})) or np.zeros((0, {2})), float)"
        stacked = Matrix.of(code(template, each, source.term, sizes[0] or ZERO.term, dims=[None, *sizes]))
    else:
        stacked = Matrix.of(code("np.array(list(map({0}, {1})), float)", each, source.term, dims=[None]))
    if node.kind in ("vcat", "hcat"):
        return stacked.transposed if node.kind == "hcat" else stacked
    return Matrix(reduced(node.kind, stacked.tensor, stacked.axes))


def _with_filters_outermost(node: Node) -> Node:
    """The double sum, with any filter on the first index alone moved to that index."""
    index, source, body, condition = node.args
    if node.kind not in ("sum", "prod") or (body.op, body.kind) != ("fold", node.kind):
        return node
    clauses = _clauses(body.args[3])
    early = list(takewhile(lambda clause: body.args[0] not in clause.free, clauses))
    if not early:
        return node
    inner = build.rebuild(body, [*body.args[:3], _conjunction(clauses[len(early) :])])
    return build.fold(node.kind, index, source, inner, _conjunction(_clauses(condition) + early))


def _conjunction(clauses: list[Node]) -> Node:
    return build.make("logic", *clauses, kind="and") if clauses else ALWAYS


def _needs_empty_range(node: Node) -> bool:
    """Whether only an empty range may keep an index in bounds, as for x[i - 1] in a sum over j in 2..i."""
    index, source, body, condition = node.args
    outer = {free for free in (*source.free, *condition.free) if free.op == "local" and free is not index}
    selectors = [selector for part in body.walk() if part.op == "index" for selector in part.args[1:]] if outer else []
    return any(part.args and index not in part.free and not outer.isdisjoint(part.free) for part in selectors)


def fold(scope: CodeScope, node: Node) -> Matrix:
    node = _with_filters_outermost(node)
    is_switched = any(map(is_index_free, _clauses(node.args[3])))
    if node.args[1].op not in ("groups", "batches") and not (is_switched or _needs_empty_range(node)):
        owned: list[Axis] = []
        # The checks of the body are kept apart until the attempt has succeeded.
        checks: dict[Term, None] = {}
        try:
            matrix = _vectorised(scope, node, owned, checks)
        except NeedsLoop as need:
            if need.axis not in owned:
                raise
        else:
            scope.checks.update(checks)
            return matrix
    return _looped(scope, node)


def iteration(scope: CodeScope, node: Node) -> Matrix:
    """`iterate` and `iterates`. The latter carries its history along as one more state."""
    starts = [scope.value(start) for _, start, _ in node.states]
    values = [start.array() for start in starts]

    def step(inner: CodeScope, states: list[Term]) -> list[Term]:
        updates = [
            start._replace(tensor=inner.fit(inner.value(update), start.row, start.column)).array()
            for start, (_, _, update) in zip(starts, node.states)
        ]
        return updates + [code("({0}, {1})", history, updates[0], kind=OTHER) for history in states[len(starts) :]]

    if node.op == "iterate":
        return starts[0].holding(_nested_loops(scope, node, node.loops, starts, values, step)[0])
    values.append(code("(None, {0})", values[0], kind=OTHER))
    history = _nested_loops(scope, node, node.loops, starts, values, step)[-1]
    entries = starts[0].flat().row
    return Matrix.of(code("as_rows({0})", history, dims=[None, entries.size if entries else ONE.term]))


def _nested_loops(
    scope: CodeScope,
    node: Node,
    loops: Sequence[tuple[Node, Node, Node]],
    shapes: list[Matrix],
    values: list[Term],
    step: Callable[[CodeScope, list[Term]], list[Term]],
) -> list[Term]:
    """The states after these loops, one inside another."""
    (index, typed_source, condition), *deeper = loops
    source = _source(scope, index, typed_source, condition)
    inner, item = _loop_scope(scope, index, source, [typed_source, condition])
    names = [state.name for state, _, _ in node.states] + ["history"]
    states = [
        variable(name, inner.level, tuple(map(value.size, range(value.ndim))), value.kind)
        for name, value in zip(names, values)
    ]
    if deeper:
        updates = _nested_loops(inner, node, deeper, shapes, states, step)
    else:
        bound = {typed.key: shape.holding(state) for (typed, _, _), shape, state in zip(node.states, shapes, states)}
        updates = step(inner.within(bound), states)
    iterable = code("watch({0})", source.term, kind=OTHER) if scope.context.watched else source.term
    loop = Term("loop", (iterable, *values, *inner.checks, *updates), (item, *states), kind=OTHER)
    return [Term("state", (loop,), position, state.dims, state.kind) for position, state in enumerate(states)]

"""The table of an iteration's steps."""

from __future__ import annotations

from collections.abc import Iterable
from contextlib import suppress
from fractions import Fraction
from typing import TYPE_CHECKING

from derive.core import build, detail
from derive.core.document import Grid
from derive.core.errors import SheetError
from derive.core.operations import SPREADING
from derive.core.steps import Phrase, with_commas
from derive.core.tree import Node, reachable
from derive.exact.iteration.trajectory import Trajectory
from derive.exact.numbers.rounding import Precision
from derive.exact.numbers.value import Value
from derive.explain.worked.calculation import Task
from derive.explain.worked.numerals import as_rounded, exact_number, laid_out, rational
from derive.explain.worked.quantity import Quantity
from derive.explain.worked.scope import Scope, whole_numbers

if TYPE_CHECKING:
    from derive.explain.worked.planner import Planner

# Up to this many steps, the table has them all; beyond it, the first few and the last.
_ALL_ROWS = 12
_FIRST_ROWS = 5
_MOST_COLUMNS = 4


def all_rows() -> int:
    return detail.shown(_ALL_ROWS, detail.FULL_STEPS)


def index_node(value: Value) -> Node:
    exact = value.fractions()
    if exact is None:
        raise SheetError("the index is not a rational number")
    numbers = [exact_number(entry, decimals=True) for entry in exact]
    return build.scalar_or_matrix(numbers)


def table_of(
    planner: Planner, task: Task, result: Quantity, path: Trajectory, objective: Node | None, is_summary: bool
) -> Grid:
    node, scope = task.node, task.scope
    variables = [variable for variable, _, _ in node.states]
    used = {free for _, _, update in node.states for free in update.free}
    indices = [k for k, (index, _, _) in enumerate(node.loops) if index in used and not _counts_steps(node)]

    shown = path.steps if path.steps <= all_rows() else detail.shown(_FIRST_ROWS, detail.FULL_STEPS)
    states = {step: path.state(step) for step in range(shown + 1)}
    if shown < path.steps:
        # The last row is taken from the answer, so that a long iteration is not run again.
        first = path.state(0)[0]
        states[path.steps] = (Value(first.rows, first.cols, result.value.cells[-first.rows * first.cols :]),)

    columns: list[tuple[Phrase, dict[int, Phrase]]] = [(("Step",), {step: (build.number(step),) for step in states})]
    taken = [step for step in states if 0 < step <= _ALL_ROWS]
    for k in indices:
        columns.append(((node.loops[k][0],), {step: batch(index_node(path.indices(step)[k])) for step in taken}))
    measured: list[tuple[Node, dict[int, Value]]] = []
    for side in _tested(node):
        with suppress(SheetError):
            measured.append((side, {step: _before(side, node, scope, path, step) for step in taken if step <= shown}))
    for k, variable in enumerate(variables):
        values = {step: state[k] for step, state in states.items() if k < len(state)}
        if values[0].cols == 1 and 1 < values[0].rows <= _MOST_COLUMNS:
            for i in range(values[0].rows):
                measured.append((build.entry(variable, i, 0), {step: v.entry(i, 0) for step, v in values.items()}))
        else:
            measured.append((variable, values))
    is_exact = shown == path.steps and all(_is_exact(values.values(), planner.precision) for _, values in measured)
    if objective is not None:
        at = {step: objective_at(objective, variables[0], state[0], scope) for step, state in states.items()}
        measured.append((objective, at))
    columns += [((heading,), _column(values, planner.precision)) for heading, values in measured]

    rows = [tuple(cells.get(step, ()) for _, cells in columns) for step in states]
    if shown < path.steps:
        rows.insert(-1, ((build.dots("⋮"),),) * len(columns))
    caption = "In summary:" if is_summary else "The other steps go the same way:"
    caption = caption if is_exact or is_summary else caption.replace(":", ", each from unrounded values:")
    return Grid(tuple(heading for heading, _ in columns), tuple(rows), (caption,))


def _tested(node: Node) -> list[Node]:
    """What an update compares with a number to decide whether it moves, as the perceptron does its margin."""
    outer = reachable([node.states[0][2]], lambda part: part.args if part.op in (*SPREADING, "matmul") else ())
    tests = [part for part in outer if part.op == "compare" and part.is_scalar]
    return [side for test in tests for side in test.args if side.op != "index" and side.args and side.free][:1]


def _before(side: Node, node: Node, scope: Scope, path: Trajectory, step: int) -> Value:
    """The value that a part of the update has when this step is taken."""
    variables = [variable for variable, _, _ in (*node.states, *node.loops)]
    values = dict(zip(variables, (*path.state(step - 1), *path.indices(step))))
    return scope.evaluator.value(side, {**scope.values, **values})


def _is_exact(values: Iterable[Value], precision: Precision) -> bool:
    """Whether the digits that are printed of the values are all that they have."""
    return all(
        (exact := value.fractions()) is not None and exact == list(map(Fraction, value.decimal(precision) or ()))
        for value in values
    )


def _column(values: dict[int, Value], precision: Precision) -> dict[int, Phrase]:
    """The cells of a column. If any is rounded, all keep their zeros, so that the digits line up."""
    is_whole = all(whole_numbers(value) for value in values.values())
    is_exact = _is_exact(values.values(), precision)

    def cell(value: Value) -> Node:
        def rounded(i: int, j: int) -> Node:
            entry = value.entry(i, j)
            exact = rational(entry) if is_exact or is_whole else None
            return build.number(exact) if is_whole and exact is not None else as_rounded(entry, precision, exact)

        if value.cols == 1:
            return laid_out(1, value.rows, lambda _, i: rounded(i, 0), (1, 6))
        return laid_out(value.rows, value.cols, rounded, (4, 5))

    return {step: (cell(value),) for step, value in values.items()}


def batch(index: Node) -> Phrase:
    return ("{", *with_commas((entry,) for entry in index.args), "}") if index.op == "matrix" else (index,)


def _counts_steps(node: Node) -> bool:
    (_, source, condition), *others = node.loops
    return not others and source.op == "span" and source.args[0] is build.ONE and condition is build.ALWAYS


def objective_at(objective: Node, variable: Node, state: Value, scope: Scope) -> Value:
    return scope.evaluator.value(objective, {**scope.values, variable: state})

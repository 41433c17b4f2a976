"""An iteration: its first step in full, a table of the rest, and how it behaves where that is certain."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from contextlib import suppress
from fractions import Fraction
from itertools import pairwise
from typing import TYPE_CHECKING

from derive.core import build, detail
from derive.core.document import Grid
from derive.core.errors import SheetError
from derive.core.steps import Phrase, Step, listed
from derive.core.operations import SPREADING
from derive.core.tree import Node, reachable
from derive.exact.numbers.rounding import Precision
from derive.exact.iteration.trajectory import Trajectory
from derive.exact.numbers.value import Value
from derive.explain.phrases import with_commas
from derive.explain.worked.calculation import Task
from derive.explain.worked.linearity import coefficients, prepare_constants
from derive.explain.worked.numerals import as_rounded, exact_number, laid_out, rational
from derive.explain.worked.quantity import Quantity
from derive.explain.worked.scope import Scope, fixed_shape, whole_numbers

if TYPE_CHECKING:
    from derive.explain.worked.planner import Planner

# Up to this many steps, the table has them all; beyond it, the first few and the last.
_ALL_ROWS = 12
_FIRST_ROWS = 5
_MOST_COLUMNS = 4


def by_iterating(planner: Planner, task: Task, result: Quantity) -> None:
    node, scope = task.node, task.scope
    variables = [variable for variable, _, _ in node.states]
    prepare_constants(planner, task, variables)
    path = scope.evaluator.trajectory(node, scope.values, first=_all_rows())
    if not path.steps or result.value.is_formula:
        return planner.calculate(task, result)
    if path.steps == 1 and node.op == "iterate":
        inner, update = _first_scope(node, scope, path), node.states[0][2]
        planner.prepare(update, inner)
        return planner.plan_from(task.then(update, inner), result)
    title = task.caption or ("Iteration",)
    planner.note(Step(title, substeps=(Step(_rule(node, scope, path.steps)),)), minor=False)
    _first_step(planner, node, scope, path)
    objective = _objective(planner, node, scope)
    if path.steps > 1:
        planner.note(_table(planner, task, result, path, objective), minor=False)
        if remarks := list(_behaviour(planner, node, scope, path, objective)):
            planner.note(Step(listed(remarks, " ", " ")), minor=False)
    if node.op == "iterates":
        return planner.calculate(task, result)
    last = _iterate_label(variables[0], path.steps, result.size)
    if task.minor:
        scope.labels.results[task.label] = last
    label = task.label if task.label.op == "name" else last
    caption = () if task.minor else (f"After {_count(path.steps)}",)
    return planner.calculate(Task(label, last, planner.root, caption, task.minor), result)


def _all_rows() -> int:
    return detail.shown(_ALL_ROWS, detail.FULL_STEPS)


def _count(steps: int) -> str:
    return "one step" if steps == 1 else f"{steps:,} steps"


def _iterate_label(variable: Node, steps: int, size: tuple[int, int]) -> Node:
    return build.name(f"{variable.name}^({steps})", fixed_shape(*size))


def _rule(node: Node, scope: Scope, steps: int) -> Phrase:
    """The sentence that states the updates and the loops."""
    words = with_commas((variable, " ← ", update) for variable, _, update in node.states)
    used = {free for _, _, update in node.states for free in update.free}
    for position, (index, source, condition) in enumerate(node.loops):
        if index in used or len(node.loops) > 1:
            words += (" and " if position else " for ", index, *_range(scope.shown(source)))
            words += () if condition is build.ALWAYS else (" if ", condition)
    words += (" all at once" if len(node.states) > 1 else "",)
    for bound in scope.changes(node):
        words += (", with ", bound.shown, " in place of ", bound.variable)
    return (f"Take {_count(steps)} of ", *words, ". The first, in full:" if steps > 1 else ".")


def _range(source: Node) -> Phrase:
    if source.op == "span":
        first, last = source.args
        is_pair = first.op == last.op == "number" and last.value - first.value == 1
        return (" = ", first, ", " if is_pair else ", …, ", last)
    if source.op in ("matrix", "groups"):
        return (" = ", *with_commas(map(_batch, source.args)))
    return (" in ", source)


def _first_scope(node: Node, scope: Scope, path: Trajectory) -> Scope:
    bindings = [scope.alias(variable, start) for variable, start, _ in node.states if start is not variable]
    for (index, _, _), value in zip(node.loops, path.indices(1)):
        bindings.append(scope.alias(index, _index_node(value)))
    return scope.within(*bindings, tag=scope.tag or "(0)")


def _first_step(planner: Planner, node: Node, scope: Scope, path: Trajectory) -> None:
    inner = _first_scope(node, scope, path)
    for (variable, _, update), state in zip(node.states, path.state(1)):
        planner.prepare(update, inner)
        if update.op != "name":
            label = _iterate_label(variable, 1, (state.rows, state.cols))
            caption = ("First iterate",) if len(node.states) == 1 else ("First iterate of ", variable)
            planner.work(Task(label, update, inner, caption))


def _index_node(value: Value) -> Node:
    exact = value.fractions()
    if exact is None:
        raise SheetError("the index is not a rational number")
    numbers = [exact_number(entry, decimals=True) for entry in exact]
    return build.scalar_or_matrix(numbers)


def _objective(planner: Planner, node: Node, scope: Scope) -> Node | None:
    """The scalar whose gradient the update takes, if there is exactly one."""
    variable, _, update = node.states[0]
    trees = [update, *filter(None, map(planner.formula, planner.derived.depends_on(update)))]
    gradients = [part for tree in trees for part in tree.walk() if part.op in ("grad", "diff")]
    found = {part.args[0] for part in gradients if part.args[1].name == variable.name and part.args[0].is_scalar}
    objective = found.pop() if len(found) == 1 and len(node.states) == 1 else None
    if objective is None or any(free.op == "local" and not scope.binding(free) for free in objective.free):
        return None
    return objective


def _table(planner: Planner, task: Task, result: Quantity, path: Trajectory, objective: Node | None) -> Grid:
    node, scope = task.node, task.scope
    variables = [variable for variable, _, _ in node.states]
    used = {free for _, _, update in node.states for free in update.free}
    indices = [k for k, (index, _, _) in enumerate(node.loops) if index in used and not _counts_steps(node)]

    shown = path.steps if path.steps <= _all_rows() else detail.shown(_FIRST_ROWS, detail.FULL_STEPS)
    states = {step: path.state(step) for step in range(shown + 1)}
    if shown < path.steps:
        # The last row is taken from the answer, so that a long iteration is not run again.
        first = path.state(0)[0]
        states[path.steps] = [Value(first.rows, first.cols, result.value.cells[-first.rows * first.cols :])]

    columns: list[tuple[Phrase, dict[int, Phrase]]] = [(("Step",), {step: (build.number(step),) for step in states})]
    taken = [step for step in states if 0 < step <= _ALL_ROWS]
    for k in indices:
        columns.append(((node.loops[k][0],), {step: _batch(_index_node(path.indices(step)[k])) for step in taken}))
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
        at = {step: _objective_at(objective, variables[0], state[0], scope) for step, state in states.items()}
        measured.append((objective, at))
    columns += [((heading,), _column(values, planner.precision)) for heading, values in measured]

    rows = [tuple(cells.get(step, ()) for _, cells in columns) for step in states]
    if shown < path.steps:
        rows.insert(-1, ((build.dots("⋮"),),) * len(columns))
    caption = "The other steps go the same way" + (":" if is_exact else ", each from unrounded values:")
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


def _batch(index: Node) -> Phrase:
    return ("{", *with_commas((entry,) for entry in index.args), "}") if index.op == "matrix" else (index,)


def _counts_steps(node: Node) -> bool:
    (_, source, condition), *others = node.loops
    return not others and source.op == "span" and source.args[0] is build.ONE and condition is build.ALWAYS


def _objective_at(objective: Node, variable: Node, state: Value, scope: Scope) -> Value:
    return scope.evaluator.value(objective, {**scope.values, variable: state})


def _behaviour(
    planner: Planner, node: Node, scope: Scope, path: Trajectory, objective: Node | None
) -> Iterator[Phrase]:
    """Remarks, where they are certain: whether the objective falls, and whether the iterates converge or oscillate."""
    if len(node.states) > 1:
        return
    variable, _, update = node.states[0]
    states = [path.state(step)[0] for step in range(path.steps + 1)] if path.steps <= _ALL_ROWS else []
    # An update that reads the function itself, as Newton's for a root does, is not out to lower it.
    if objective is not None and states and objective.name not in planner.derived.depends_on(update):
        values = [_objective_at(objective, variable, state, scope) for state in states]
        signs = [later.compare(earlier) for earlier, later in pairwise(values)]
        if set(signs) in ({-1}, {1}):
            yield ("The value of ", objective, " falls at every step." if signs[0] == -1 else " rises at every step.")
        elif 1 in signs:
            yield ("The value of ", objective, f" does not always fall: it rises at step {signs.index(1) + 1}.")
    if remark := _linear_behaviour(planner, node, scope):
        yield remark
    elif len(states) > 3 and states[0].cols == 1:
        old, new = (build.local(name, fixed_shape(states[0].rows, 1)) for name in ("old", "new"))
        evaluate, overlap = scope.evaluator.value, build.total(build.mul(old, new))
        moves = [evaluate(build.sub(new, old), {old: a, new: b}) for a, b in pairwise(states)]
        if all(evaluate(overlap, {old: a, new: b}).sign() == -1 for a, b in pairwise(moves)):
            yield ("Each step turns back on the one before: the iterates oscillate.",)


def _linear_behaviour(planner: Planner, node: Node, scope: Scope) -> Phrase:
    """If the update is Jw + c, each step is J times the one before, and a symmetric J's eigenvalues settle the rest."""
    variable, _, update = node.states[0]
    reads_index = any(index in update.free for index, _, _ in node.loops)
    if reads_index or (linear := coefficients(planner, update, variable, scope)) is None:
        return ()
    matrix = linear[0]
    if scope.size(matrix)[0] > 8 or not scope.value(matrix).equals(scope.value(build.transpose(matrix))):
        return ()
    values = planner.new_quantity(matrix, scope.value(build.make("eigenvalues", matrix)), True)
    last = 0 if values.entry(0, 0).equals(values.entry(values.size[0] - 1, 0)) else values.size[0] - 1
    greatest, least = values.entry(0, 0), values.entry(last, 0)
    above, below, negative = greatest.compare(Value.of(1)), least.compare(Value.of(-1)), least.sign()
    if None in (above, below, negative):
        return ()
    about = "" if values.stays_exact and all(values.is_unrounded(i, 0) for i in (0, last)) else "about "
    factor: Phrase = (about,) if about else ()
    if last:
        factor = (f"a matrix with eigenvalues from {about}", values.rounded(last, 0), " to ")
    start = "every start but the fixed point" if not last else "almost every start"
    if above == 1 or below == -1:
        outcome = f"the iteration {'oscillates and ' if below == -1 else ''}diverges from {start}"
    elif below == 0:
        outcome = f"the iteration oscillates without settling, from {start}"
    elif above == -1:
        oscillates = negative == -1 and not last
        outcome = "the iteration converges from every start" + ", oscillating as it does" * oscillates
    else:
        return ()
    return ("Each change in ", variable, " is the one before times ", *factor, values.rounded(0, 0), f", so {outcome}.")

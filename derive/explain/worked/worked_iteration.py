"""An iteration: its first step in full, a table of the rest, and how it behaves where that is certain."""

from __future__ import annotations

from collections.abc import Iterator
from itertools import pairwise
from typing import TYPE_CHECKING

from derive.algebra.simplify.as_written import product
from derive.answers.found import open_iteration
from derive.core import build, detail
from derive.core.operations import DERIVATIVES, ITERATIONS
from derive.core.steps import Link, Phrase, Step, listed, with_commas
from derive.core.substitute import substitute
from derive.core.tree import Node
from derive.core.unparse import unparse
from derive.exact.iteration.trajectory import Trajectory
from derive.exact.numbers.value import Value
from derive.explain.worked.calculation import Task
from derive.explain.worked.iteration_table import all_rows, batch, index_node, objective_at, table_of
from derive.explain.worked.linearity import coefficients, prepare_constants
from derive.explain.worked.numerals import with_literals
from derive.explain.worked.quantity import Quantity
from derive.explain.worked.scope import Binding, Scope, fixed_shape

if TYPE_CHECKING:
    from derive.explain.worked.planner import Planner

# Two or three steps are all worked in full, if together they take no more than so many lines.
_MOST_WORKED, _MOST_LINES = 3, 12
_ORDINALS = ("First", "Second", "Third", "Fourth", "Fifth", "Sixth", "Seventh", "Eighth", "Ninth", "Tenth")
_MOST_LISTED = 5


def by_iterating(planner: Planner, task: Task, result: Quantity) -> None:
    node, scope = task.node, task.scope
    variables = [variable for variable, _, _ in node.states]
    prepare_constants(planner, task, variables)
    if node.op == "iterate" and scope is planner.root and open_iteration(result.value):
        return _by_unrolling(planner, task, result)
    path = scope.evaluator.trajectory(node, scope.values, first=all_rows())
    if not path.steps or result.value.is_formula:
        return planner.calculate(task, result)
    if path.steps == 1 and node.op == "iterate":
        inner, update = _first_scope(node, scope, path), node.states[0][2]
        planner.prepare(update, inner)
        return planner.plan_from(task.then(update, inner), result)
    if planner.iteration_depth:
        return _by_inner_steps(planner, task, result, path)
    lead = ". The first, in full:" if path.steps > 1 else "."
    opening = Step(task.caption or ("Iteration",), substeps=(Step((*_rule(node, scope, path.steps), lead)),))
    planner.note(opening, minor=False)
    at = len(planner.items)
    # What was worked from another iteration's w^(1) must not be taken for this one's.
    is_first = not any(planner.knows(_iterate_label(variable, 1, (1, 1)), planner.root) for variable in variables)
    states = _take_step(planner, node, _first_scope(node, scope, path), path, 1)
    is_short = 1 < path.steps <= detail.shown(_MOST_WORKED, len(_ORDINALS))
    is_short &= path.steps * (len(planner.items) - at) <= detail.shown(_MOST_LINES, 500)
    is_nested = any(part.op in ITERATIONS for part in planner.derived.parts(*[update for *_, update in node.states]))
    is_all = is_short and is_first and not (scope.bound or is_nested)
    if is_all:
        opening = opening._replace(substeps=(Step((*_rule(node, scope, path.steps), ".")),))
        planner.items[at - 1] = planner.items[at - 1]._replace(block=opening)  # type: ignore[union-attr]
        for step in range(2, path.steps + 1):
            states = _take_step(planner, node, _later_scope(planner, task, path, step, states), path, step)
    objective = _objective(planner, node, scope)
    if path.steps > 1:
        if not is_all or objective is not None:
            planner.note(table_of(planner, task, result, path, objective, is_all), minor=False)
        if remarks := list(_behaviour(planner, node, scope, path, objective)):
            planner.note(Step(listed(remarks, " ", " ")), minor=False)
    if node.op == "iterates":
        return planner.calculate(task._replace(caption=() if task.minor else ("The iterates",)), result)
    last = _iterate_label(variables[0], path.steps, result.size)
    if task.minor:
        scope.labels.results[task.label] = last
    label = task.label if task.label.op == "name" else last
    caption = () if task.minor else (f"After {_count(path.steps)}",)
    if is_all and label is last and not task.minor:
        return None
    return planner.calculate(Task(label, last, planner.root, caption, task.minor), result)


def _by_unrolling(planner: Planner, task: Task, result: Quantity) -> None:
    """For a number of steps that is a symbol: one step, the first few iterates, and the pattern that they follow."""
    from derive.prove.recurrences import added, raised, recurrence, tidied

    node, derived, whole = task.node, planner.derived, result.value.exact() or task.node

    def named(steps: object) -> Node:
        return build.name(f"{node.args[0].name}^({steps})", node.shape)

    first = with_literals(derived.unfold(node.args[1]), result.decimals)
    ending = (", and call the result ", task.label) if task.label.op == "name" else ()
    rule = ("Starting from ", build.compare("=", named(0), first), *_rule(node, task.scope, 0), *ending, ".")
    if not (found := recurrence(derived, whole)):
        return planner.conclude(task._replace(caption=rule))
    ((variable, start, _),), ((index, source, _),) = whole.states, whole.loops
    update, a, b = node.states[0][2], found.factor, found.offset
    planner.remark(*rule)
    for part in update.walk():
        if part.op in DERIVATIVES and not part.reads_locals:
            planner.add_derivation(*derived.derivation(part))

    def note(caption: Phrase, label: Node, *lines: Node) -> None:
        if links := [Link("=", with_literals(line, result.decimals)) for line in lines if line is not label]:
            planner.note(Step(caption, label, tuple(dict.fromkeys(links))))

    note(("The update is",), update, added(product(a, variable), b))
    terms = [start]
    for step in (1, 2, 3):
        k = derived.tidied(build.add(source.args[0], build.number(step - 1)))
        terms.append(tidied(derived, substitute(b, {index: k})))
        total = added(*[product(raised(a, build.number(step - j)), term) for j, term in enumerate(terms)])
        total = derived.tidied(total) if (a is build.ONE and index not in b.free) or not total.free else total
        stepped = added(product(a, named(step - 1) if step > 1 else start), terms[-1])
        note(("The first iterates are",) * (step == 1), named(step), stepped, total)
    count = tidied(derived, build.add(build.sub(source.args[1], source.args[0]), build.ONE))
    label = task.label if task.label.op == "name" else named(unparse(count).replace(" ", ""))
    series = [found.summed] * (a is not build.ONE or index in b.free)
    note(("In general, by induction on the number of steps,",), label, *series, found.closed)
    return planner.conclude(task)


def _by_inner_steps(planner: Planner, task: Task, result: Quantity, path: Trajectory) -> None:
    """An iteration inside the first step of another has no headings or table. Its iterates are w^(1,1), w^(1,2), …"""
    node, scope = task.node, task.scope
    planner.remark("Within this step, ", *_rule(node, scope, path.steps, "take"), ":")
    _take_step(planner, node, _first_scope(node, scope, path), path, 1)
    variable, depth = node.states[0][0], planner.iteration_depth
    for step in range(2, path.steps) if path.steps <= _MOST_LISTED else ():
        state = path.state(step)[0]
        label = _iterate_label(variable, step, (state.rows, state.cols), depth)
        planner.calculate(
            Task(label, label, planner.root, minor=True), planner.new_quantity(label, state, result.decimals)
        )
    if node.op == "iterates":
        return planner.calculate(task, result)
    last = _iterate_label(variable, path.steps, result.size, depth)
    if task.label.op != "name":
        scope.labels.results[task.label] = last
    label = task.label if task.label.op == "name" else last
    return planner.calculate(Task(label, last, planner.root, task.caption, task.minor), result)


def _count(steps: int) -> str:
    return "one step" if steps == 1 else f"{steps:,} steps"


def _iterate_label(variable: Node, steps: int, size: tuple[int, int], depth: int = 0) -> Node:
    return build.name(f"{variable.name}^({'1,' * depth}{steps})", fixed_shape(*size))


def _rule(node: Node, scope: Scope, steps: int, verb: str = "Take") -> Phrase:
    """The sentence that states the updates and the loops. `steps` is 0 where it is a symbol."""
    words = with_commas((variable, " ← ", update) for variable, _, update in node.states)
    used = {free for _, _, update in node.states for free in update.free}
    for position, (index, source, condition) in enumerate(node.loops):
        if index in used or not steps or len(node.loops) > 1:
            words += (" and " if position else " for ", index, *_range(scope.shown(source)))
            words += () if condition is build.ALWAYS else (" if ", condition)
    words += (" all at once" if len(node.states) > 1 else "",)
    for bound in scope.changes(node):
        words += (", with ", bound.shown, " in place of ", bound.variable)
    return (f"{verb} {_count(steps)} of " if steps else ", repeat ", *words)


def _range(source: Node) -> Phrase:
    if source.op == "span":
        first, last = source.args
        is_pair = first.op == last.op == "number" and last.value - first.value == 1
        return (" = ", first, ", " if is_pair else ", …, ", last)
    if source.op in ("matrix", "groups"):
        return (" = ", *with_commas(map(batch, source.args)))
    return (" in ", source)


def _first_scope(node: Node, scope: Scope, path: Trajectory) -> Scope:
    bindings = [scope.alias(variable, start) for variable, start, _ in node.states if start is not variable]
    for (index, _, _), value in zip(node.loops, path.indices(1)):
        bindings.append(scope.alias(index, index_node(value)))
    return scope.within(*bindings, tag=scope.tag or "(0)")


def _later_scope(planner: Planner, task: Task, path: Trajectory, step: int, states: list[Quantity]) -> Scope:
    node, scope, bindings = task.node, task.scope, []
    for (variable, _, _), state in zip(node.states, states):
        label = _iterate_label(variable, step - 1, state.size)
        if state.label is not label:
            planner.remember(label, state)
            # The update was a name of the sheet, which the next step needs for its own result.
            planner.note(Step((f"Step {step} starts from ", build.compare("=", label, state.label), ".")), minor=False)
        bindings.append(Binding(variable, label, state.value, state))
    indices = [scope.alias(index, index_node(value)) for (index, _, _), value in zip(node.loops, path.indices(step))]
    return scope.within(*bindings, *indices, tag=f"({step - 1})")


def _take_step(planner: Planner, node: Node, inner: Scope, path: Trajectory, step: int) -> list[Quantity]:
    """Works one step in full, and returns the new value of each variable."""
    depth, states = planner.iteration_depth, []
    with planner.within_iteration():
        for (variable, _, update), state in zip(node.states, path.state(step)):
            planner.prepare(update, inner)
            if update.op == "name":
                states.append(planner.quantity(update, inner))
                continue
            label = _iterate_label(variable, step, (state.rows, state.cols), depth)
            caption = (f"{_ORDINALS[step - 1]} iterate", *(" of ", variable) * (len(node.states) > 1))
            states.append(planner.work(Task(label, update, inner, () if depth else caption, minor=bool(depth))))
    return states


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


def _behaviour(
    planner: Planner, node: Node, scope: Scope, path: Trajectory, objective: Node | None
) -> Iterator[Phrase]:
    """Remarks, where they are certain: whether the objective falls, and whether the iterates converge or oscillate."""
    if len(node.states) > 1:
        return
    variable, _, update = node.states[0]
    states = [path.state(step)[0] for step in range(path.steps + 1)] if path.steps <= all_rows() else []
    # An update that reads the function itself, as Newton's for a root does, is not out to lower it.
    if objective is not None and states and objective.name not in planner.derived.depends_on(update):
        values = [objective_at(objective, variable, state, scope) for state in states]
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

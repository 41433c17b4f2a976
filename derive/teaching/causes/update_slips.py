"""Slips in updating: one step too few or too many, and a value used after its update or kept past it."""

from __future__ import annotations

from collections.abc import Iterator

from derive.core import build
from derive.core.operations import DERIVATIVES, ITERATIONS
from derive.core.steps import Phrase
from derive.core.substitute import replaced, substitute
from derive.core.tree import Node
from derive.teaching.causes.confusions import shifted
from derive.teaching.causes.route import Route
from derive.teaching.causes.slip import Slip, normalised

# Nobody updates a longer vector one entry at a time by hand.
_MOST_ENTRIES = 6


def miscounts(route: Route) -> list[Slip]:
    return normalised(0.1, [*_loop_counts(route), *_repeated_updates(route)])


def _loop_counts(route: Route) -> Iterator[Slip]:
    for name, loop in route.parts(ITERATIONS):
        for position, (index, source, _) in enumerate(loop.loops):
            for amount, other in _other_sources(source):
                changed = build.with_argument(loop, 3 * (loop.state_count + position) + 1, other)
                over: Phrase = (" over ", index) if len(loop.loops) > 1 else ()
                clause: Phrase = ("the iteration of ", loop.args[0], f" takes one step too {amount}", *over)
                yield route.slip("steps", clause, 1, route.edited(name, loop, changed))


def _other_sources(source: Node) -> Iterator[tuple[str, Node]]:
    if source.op == "span":
        first, last = source.args
        yield "few", build.span(first, shifted(last, -1))
        yield "many", build.span(first, shifted(last, 1))
    elif source.op in ("matrix", "groups") and len(source.args) > 1:
        shorter = source.args[:-1]
        yield "few", build.matrix(shorter) if source.op == "matrix" else build.make("groups", *shorter)


def _repeated_updates(route: Route) -> Iterator[Slip]:
    """An update that is written out, with no loop, is skipped or made twice."""
    for name, formula in route.computations():
        if name and (state := _old_state(route, name)) and not any(route.parts(ITERATIONS)):
            twice = build.at(formula, {state: formula})
            yield route.slip("steps", (route.named(name), " takes one step too many"), 0.5, {name: twice})
            if route.named(name) is not route.subject:
                yield route.slip("steps", ("the step to ", route.named(name), " is left out"), 0.5, {name: state})
    for name, later, state, update in _later_updates(route):
        for amount, other in (("few", later.args[0]), ("many", build.at(later, {state: update}))):
            clause = (route.named(name), f" takes one step too {amount}")
            yield route.slip("steps", clause, 1, route.edited(name, later, other))


def _later_updates(route: Route) -> Iterator[tuple[str, Node, Node, Node]]:
    """(name, node, state, update) for each at(…, state = update) in a formula, where `update` is the next `state`."""
    for name, part in route.parts(("at",)):
        for state, value in part.bindings:
            if value.op == "name" and _old_state(route, value.name) is state:
                yield name, part, state, value


def misordered_updates(route: Route) -> Iterator[Slip]:
    """Slips in the order of updates, with likelihoods relative to other formula slips."""
    yield from _early_updates(route)
    for name, later, state, update in _later_updates(route):
        if later.args[0] is update:
            repeated = build.add(update, build.sub(update, state))
            clause: Phrase = (route.named(name), " repeats the first step, which is not worked out again")
            yield route.slip("formula", clause, 6, route.edited(name, later, repeated))
    for name, loop in route.parts(ITERATIONS):
        for clause, other in _other_loops(loop):
            yield route.slip("formula", (route.named(name), *clause), 4, route.edited(name, loop, other))


def _other_loops(loop: Node) -> Iterator[tuple[Phrase, Node]]:
    """Each change is worked out at the start, as for a full batch; or the data are visited from the other end."""
    state, start, update = loop.states[0]
    if len(loop.states) == 1 and loop.op == "iterate":
        total = build.at(build.sub(update, state), {state: start})
        for index, source, condition in reversed(loop.loops):
            total = build.fold("sum", index, source, total, condition)
        yield (" works out each step at the first value of ", state), build.add(start, total)
    index, source, _ = loop.loops[-1]
    if source.op == "span" and index in update.free:
        mirrored = build.sub(build.add(*source.args), index)
        args = list(loop.args)
        for position, (_, _, other) in enumerate(loop.states):
            args[3 * position + 2] = substitute(other, {index: mirrored})
        yield (" takes the values of ", index, " in reverse order"), build.rebuild(loop, args)


def _early_updates(route: Route) -> Iterator[Slip]:
    """Updates that should be made at once are made one after another."""
    updates = {node: state for node in route.quantities if (state := _old_state(route, node.name))}
    for new, old in updates.items():
        reads = route.derived.depends_on(new)
        for name, formula in route.computations():
            if name in reads or _old_state(route, name) is old or old.name not in route.derived.depends_on(formula):
                continue
            clause: Phrase = (route.named(name), " uses ", old, " after its update to ", new)
            if old in formula.free:
                yield route.slip("formula", clause, 6, {name: substitute(formula, {old: new})})
            if _old_state(route, name):
                yield route.slip("formula", clause, 4, {name: build.at(formula, {old: new})})
        if new.name in route.formulas:
            for clause, changed in _parts_in_sequence(route, old, route.formulas[new.name], new):
                yield route.slip("formula", clause, 4, {new.name: changed})
    for name, loop in route.parts(ITERATIONS):
        for clause, other in _states_in_sequence(route, loop, route.named(name)):
            yield route.slip("formula", clause, 6, route.edited(name, loop, other))


def _states_in_sequence(route: Route, loop: Node, owner: Node) -> Iterator[tuple[Phrase, Node]]:
    for position, (variable, _, update) in enumerate(loop.states):
        changes: list[tuple[Phrase, Node]] = [
            ((owner, " updates ", variable, " with ", other, " after its update"), changed)
            for other, _, new in loop.states
            if other is not variable
            for changed in (substitute(update, {other: new}), build.at(update, {other: new}))
        ]
        for clause, changed in (*changes, *_parts_in_sequence(route, variable, update, owner)):
            yield clause, build.with_argument(loop, 3 * position + 2, changed)


def _parts_in_sequence(route: Route, state: Node, update: Node, owner: Node) -> Iterator[tuple[Phrase, Node]]:
    """One block of the state is updated before the rest, or its entries are updated one at a time."""
    for part in update.walk():
        if part.op == "index" and part.args[0] is state and not part.reads_locals:
            updated = build.rebuild(part, [update, *part.args[1:]])
            yield (owner, " uses ", part, " after its update"), replaced(update, part, updated)
    rows, cols = route.size(state)
    if cols == 1 and rows is not None and 1 < rows <= _MOST_ENTRIES:
        result = state
        for moved in range(rows, 0, -1):
            entries = (build.index(update if row == moved else state, build.number(row)) for row in range(1, rows + 1))
            result = build.at(result, {state: build.matrix(entries)})
        yield (owner, " uses each entry of ", state, " after its update, for the entries that follow"), result


def _old_state(route: Route, name: str) -> Node | None:
    """The name that `name` updates, if its formula is that name plus or minus a change that depends on it."""
    formula = route.derived.meaning(name) if name else None
    if formula is None or formula.op not in ("add", "sub"):
        return None
    state, change = formula.args
    if state.op != "name" or state.is_scalar != formula.is_scalar or state.name not in route.derived.depends_on(change):
        return None
    # A residual such as y - X*w_star has that form too, but neither a step size nor a derivative.
    while change.op in ("matmul", "div"):
        change = change.args[0]
    typed = [route.sheet.formula_or_given(other) for other in route.typed_reads.of(route.sheet.node(name))]
    has_derivative = any(node.contains(*DERIVATIVES) for node in typed if node)
    return state if has_derivative or (change.op == "mul" and change.args[0].is_scalar) else None

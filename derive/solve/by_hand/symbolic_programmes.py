"""A programme with symbols: the method that suits it, and the formula for each of its results."""

from __future__ import annotations

from collections.abc import Iterator

from derive.algebra.properties.degree import degree, named
from derive.algebra.simplify.log_expansion import LogExpander
from derive.algebra.simplify.terms import filled
from derive.core import build
from derive.core.names import GREEK
from derive.core.programme import Programme
from derive.core.steps import Link, Step, listed
from derive.core.substitute import substitute, with_parts
from derive.core.tree import Node
from derive.solve.by_hand import small_systems
from derive.solve.by_hand.extreme_directions import extreme_direction
from derive.solve.by_hand.lagrangians import Task, under_constraints
from derive.solve.by_hand.one_at_a_time import best, solved_together
from derive.solve.by_hand.plain_conditions import tests_for
from derive.solve.by_hand.provisos import Stuck, needs_of
from derive.solve.by_hand.textbook_order import in_order
from derive.solve.by_hand.workroom import NOTHING, Tests, Worked, Workroom, reading, without
from derive.solve.by_hand.write_up import in_words, rewritten, strict
from derive.solve.outcomes import WORDINGS


def work_out(outside: Workroom, programme: Programme, names_of_multipliers: list[str]) -> Worked:
    """The multipliers are keyed by the programme's own constraints."""
    goal, sheet = programme.goal, outside.sheet
    names = {x: build.name(x.name, x.shape) for x in programme.unknowns}
    unknowns, objective = tuple(names.values()), substitute(programme.objective, names)
    room = outside.with_names({name: _declared(x, programme) for x, name in names.items()})
    typed = {test: room.opened(substitute(test, names)) for test in (*programme.stated, *programme.implied)}
    if goal == "solutions" or any(test.op != "compare" for test in typed.values()):
        raise Stuck
    stated, implied = (tuple(typed[test] for test in part) for part in (programme.stated, programme.implied))
    fixed = without(typed.values(), reading(typed.values(), unknowns))
    if goal == "solve":
        found = _solution(room, unknowns, stated, without(implied, fixed))
    else:
        letters = tuple(name for name in names_of_multipliers if name in GREEK and not stated[1:])
        constraints = tuple(dict.fromkeys(part for test in without(typed.values(), fixed) for part in _two_sided(test)))
        found = _optimum(Task(room, goal, unknowns, objective, (), letters), constraints)
    found = found.then(Worked({}, (*fixed, *room.derivations.needs), tuple(room.derivations.needs), ()))
    back = {name: x for x, name in names.items() if x is not name}

    def outer(node: Node) -> Node:
        return in_order(sheet, with_parts(node, back))

    found = found._replace(steps=tuple(_joined(found.steps))).changed(outer, outer)
    return found._replace(
        values={back.get(x, x): value for x, value in found.values.items()},
        multipliers={test: found.multipliers[own] for test, own in typed.items() if own in found.multipliers},
    )


def _declared(unknown: Node, programme: Programme) -> list[str]:
    """What may be taken of it at every point where a derivative is taken."""
    tests = {*programme.stated, *programme.implied}
    if build.compare(">", unknown, build.ZERO) in tests:
        return ["positive"]
    is_square = unknown.shape.is_matrix and unknown.shape.rows == unknown.shape.cols
    return ["positive definite"] * (is_square and tests.issuperset(build.definiteness(unknown, is_strict=True).args))


def _joined(steps: tuple[Step, ...]) -> Iterator[Step]:
    """A sentence that leads into equations with no caption becomes their caption."""
    for step, following in zip(steps, (*steps[1:], None)):
        if step.substeps and not step.caption:
            continue
        yield (
            step._replace(substeps=following.substeps)
            if following and following.substeps and not following.caption
            else step
        )


def _two_sided(test: Node) -> list[Node]:
    """|x| ≤ c as −c ≤ x and x ≤ c."""
    size, limit = test.args[:: -1 if ">" in test.relation else 1]
    size = size.args[0] if (size.op, size.kind) == ("reduce", "max") else size
    if size.function != "abs" or test.relation in ("=", "!="):
        return [test]
    relation, (x,) = test.relation.replace(">", "<"), size.args
    return [build.compare(relation.replace("<", ">"), x, build.neg(limit)), build.compare(relation, x, limit)]


def _solution(room: Workroom, unknowns: Tests, equations: Tests, bounds: Tests) -> Worked:
    if any(test.relation == "=" for test in bounds):
        equations += tuple(test for test in bounds if test.relation == "=")
        bounds = without(bounds, equations)
    if all(x.is_scalar for x in unknowns):
        tidy, whole = room.algebra(()).tidy, equations
        equations = tuple(
            build.rebuild(one, [tidy.visit(build.entry(side, row, 0)) for side in one.args]) if row >= 0 else one
            for one in whole
            for row in (range(one.shape.rows.fixed or 0) if one.shape.is_column and not one.is_scalar else [-1])
        )
    said = listed([(equation,) for equation in equations])
    opening = ("The equations are ", *said, ".") if equations[1:] else ("Solve for ", unknowns[0], ":")
    found = solved_together(room, unknowns, equations, bounds, ())
    is_read_off = all(found.values.get(equation.args[0]) is equation.args[1] for equation in equations)
    return (found._replace(steps=()) if is_read_off and equations[1:] else found).after(Step(opening))


def _is_bound(task: Task, test: Node) -> bool:
    """Whether it keeps one unknown, or each entry of one, to an interval; or keeps a matrix definite."""
    own = [x for x in task.unknowns if x in test.free]
    if own[1:] or test in build.definiteness(own[0], is_strict=True).args and not own[0].is_scalar:
        return not own[1:]
    is_by_entry = own[0].is_scalar or (own[0] in test.args and len(reading(test.args, own)) == 1)
    return test.relation not in ("=", "!=") and is_by_entry and degree(build.sub(*test.args), named(own[0].name)) <= 1


def _optimum(task: Task, constraints: Tests) -> Worked:
    if (pair := _as_numbers(task, constraints)) is not None:
        return pair
    bounds = tuple(test for test in constraints if _is_bound(task, test))
    others = without(constraints, bounds)
    task, opening = _with_covariances(task._replace(bounds=bounds))
    typed = task.objective
    task, logarithm = _in_logarithms(task)
    if not others:
        found = best(task.room, task.goal, task.unknowns, task.objective, task.bounds, ())
        found = found._replace(multipliers=dict(_of_bounds(task, found)))
    else:
        closed = tuple(test for test in bounds if test is not strict(test))
        task = task._replace(bounds=without(task.bounds, closed))
        found = extreme_direction(task, others + closed) or under_constraints(task, others + closed)
        found = found._replace(
            multipliers={test: filled("zeros", test) for test in task.bounds} | {**found.multipliers}
        )
    found = opening.then(logarithm).then(found)
    if task.objective is not typed:
        return found._replace(multipliers={}).without_names({task.objective: typed})
    return found


def _as_numbers(task: Task, constraints: Tests) -> Worked | None:
    """A short vector that is read only as v[1], v[2], … is so many numbers."""
    vector, *more = task.unknowns
    objective = task.room.opened(task.objective)
    if more or not all(small_systems.is_by_entries(part, vector) for part in (objective, *constraints)):
        return None
    entries = small_systems.entries(vector)
    letters = {entry: task.room.new_name([f"{vector.name}{place}"]) for place, entry in enumerate(entries, 1)}
    room, back = task.room.with_names(dict.fromkeys(letters.values(), ())), {x: own for own, x in letters.items()}
    in_letters = {with_parts(test, letters): test for test in constraints}
    found = _optimum(
        task._replace(room=room, unknowns=tuple(back), objective=with_parts(objective, letters)), tuple(in_letters)
    )
    value = build.matrix([found.at_values(letter) for letter in back])

    def in_entries(node: Node) -> Node:
        if node.op == "logic" and node.args[0].args[0] in back:
            # A line that holds at one entry's value is said of the whole vector with that entry.
            cases = [{case.args[0]: case.args[1]} for case in node.args]
            points = [build.matrix([substitute(letter, case) for letter in back]) for case in cases]
            node = build.make("logic", *[build.compare("=", vector, point) for point in points], kind="or")
        return with_parts(node, back)

    conditions, doubts = (tuple(map(found.at_values, part)) for part in found[1:3])
    steps = tuple(rewritten(step, in_entries) for step in found.steps)
    multipliers = {in_letters[test]: found.at_values(own) for test, own in found.multipliers.items()}
    return Worked({vector: value}, conditions, doubts, steps, tuple(map(in_entries, found.region)), multipliers)


def _with_covariances(task: Task) -> tuple[Task, Worked]:
    """A matrix whose determinant is taken is sought among the definite ones, also while it is held."""
    parts = set(task.room.opened(task.objective).walk())
    plain = [x for x in task.unknowns if not x.is_scalar and not task.room.sheet.properties(x.name)]
    sought = [x for x in plain if x.shape.rows == x.shape.cols and build.make("det", x) in parts]
    room = task.room.with_names(dict.fromkeys(sought, ["positive definite"])) if sought else task.room
    region = tuple(build.definiteness(x, is_strict=True).args[1] for x in sought)
    return task._replace(room=room), NOTHING._replace(region=region)


def _in_logarithms(task: Task) -> tuple[Task, Worked]:
    """A likelihood's logarithm is taken once, for all the unknowns."""
    room, objective = task.room, task.room.opened(task.objective)
    algebra, tidy = room.algebra(task.bounds), room.algebra(()).tidy
    terms = tidy.terms(objective)
    factors = [base for base, _ in terms[0].factors if reading([base], task.unknowns)] if len(terms) == 1 else []
    is_product = any(base.kind == "prod" or base.op == "pow" or base.function == "exp" for base in factors)
    if task.goal != "argmax" or not is_product:
        return task, NOTHING
    expander = LogExpander(tidy, lambda node: bool(reading([node], task.unknowns)))
    whole = build.entrywise("log", objective)
    form = tidy.visit(expander.expanded(whole))
    tests = [
        plain for test in expander.positive if not algebra.provisos.holds(test) for plain in tests_for(algebra, test)
    ]
    tests = list(dict.fromkeys(tests))
    region, name = reading(tests, task.unknowns), room.new_name(["ell", "l", "F"])
    if not all(test.op == "compare" and _is_bound(task, test) for test in region):
        raise Stuck
    if not room.algebra((*task.bounds, *tests)).provisos.same(whole, form):
        raise Stuck
    caption = ("The logarithm is increasing, so maximise it instead:",)
    steps = [Step(caption, name, (Link("=", build.entrywise("log", task.objective)), Link("=", form)))]
    steps[:0] = [Step(("Take ", *in_words(region), ", where every factor is positive."))] * bool(region)
    task = task._replace(room=room.with_names({}, {name: form}), objective=name, bounds=task.bounds + region)
    return task, Worked({}, without(tests, region), without(tests, region), tuple(steps), region)


def _of_bounds(task: Task, found: Worked) -> Iterator[tuple[Node, Node]]:
    """A bound's multiplier is the push of the objective against it. Two bounds on one side could share that."""
    algebra = task.room.algebra(map(found.at_values, found.conditions))
    closed = [test for test in task.bounds if test is not strict(test)]
    sides = {test: test.args[:: 1 if ">" in test.relation else -1] for test in closed}
    for test in task.bounds:
        if test not in closed or algebra.provisos.holds(found.at_values(strict(test))):
            yield test, filled("zeros", test)
            continue
        place = int(sides[test][0] not in task.unknowns)
        x, end = sides[test][place], sides[test][1 - place]
        rivals = [other for other in reading(closed, [x]) if other is not test and sides[other][1 - place] is not x]
        if x in task.unknowns and x.shape == test.shape and not rivals:
            gradient = task.room.opened(build.make("diff" if x.is_scalar else "grad", task.objective, x))
            push = build.mul(build.number((1 - 2 * place) * WORDINGS[task.goal].sign), gradient)
            # With one number to find, the push may be measured at the bound itself.
            if x.is_scalar and not task.unknowns[1:] and not reading(needs_of(push), [x]):
                push = substitute(push, {x: end})
            yield test, build.entrywise("max", build.ZERO, algebra.neat(found.at_values(push)))

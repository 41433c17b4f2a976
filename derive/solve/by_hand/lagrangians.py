"""Lagrange's method. A point that is best for the Lagrangian and meets the constraints is best under them."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import suppress
from functools import reduce
from typing import NamedTuple

from derive.algebra.properties.degree import degree, named
from derive.algebra.simplify.terms import filled
from derive.calculus.programmes import gap
from derive.core import build
from derive.core.steps import Link, Phrase, Step, listed
from derive.core.substitute import with_parts
from derive.core.tree import Node
from derive.solve.by_hand.one_at_a_time import best, put_in, solved_together
from derive.solve.by_hand.plain_conditions import tests_for
from derive.solve.by_hand.provisos import FAILURES, Stuck
from derive.solve.by_hand.workroom import NOTHING, Tests, Worked, Workroom, reading, results, without
from derive.solve.by_hand.write_up import in_words, rewritten, strict
from derive.solve.outcomes import WORDINGS

_LETTERS = ("lambda", "nu", "mu", "gamma", "eta", "kappa")


class Task(NamedTuple):
    room: Workroom
    goal: str
    unknowns: Tests
    objective: Node
    # Strict bounds, which say where the unknowns are sought and have no multiplier.
    bounds: Tests
    # The letters that the sheet has for multipliers.
    letters: tuple[str, ...]

    def degree(self, node: Node) -> float:
        return degree(self.room.opened(node), named(*[unknown.name for unknown in self.unknowns]))


def under_constraints(task: Task, constraints: Tests) -> Worked:
    """The equations are kept, and the inequalities are met by the result, but for one that may be active."""
    equations = tuple(test for test in constraints if test.relation == "=")
    inequalities, free = without(constraints, equations), None
    with suppress(*FAILURES):
        free = _with_active(task, equations, ())
    open_ones = _unmet(task, free, inequalities) if free else inequalities
    if free and all(test.relation not in ("<=", ">=") for test in open_ones):
        needed = tuple(free.at_values(test) for test in open_ones)
        return _with_slack(task, free.then(Worked({}, needed, needed, ())), inequalities)
    candidates = [test for test in open_ones if test.relation in ("<=", ">=") and test.is_scalar]
    if len(candidates) != 1:
        raise Stuck
    (active,), others = candidates, without(inequalities, candidates)
    test = free and _plain(task, build.rebuild(active, [free.at_values(side) for side in active.args]), free)
    broken = (build.compare(">" if test.relation == "<=" else "<", *test.args),) if test else ()
    found = _with_active(task, (*equations, active), broken)
    if _unmet(task, found, others) or (free and open_ones != (active,)):
        raise Stuck
    if not free or not test:
        sign = build.compare(">=", found.multipliers[active], build.ZERO)
        if _unmet(task, found, (sign,)):
            raise Stuck
        said = ("The multiplier of ", active, " is not negative, as that of an inequality must be.")
        return _with_slack(task, found.then(NOTHING.after(Step(said))), others)
    free = _with_slack(task, free, (active,), is_said=False)
    # The constraint's excess falls as its multiplier rises, so one that is broken at 0 is met at a positive multiplier.
    joint = (
        *("If ", test, ", this point meets ", active, ", whose multiplier is then 0. "),
        "Otherwise that constraint is active: it holds with equality, and its multiplier is positive.",
    )
    both = free.after(Step(("First leave out ", active, "."))).then(found.after(Step(joint)))
    values = {x: _cases(test, free.at_values(x), found.at_values(x)) for x in task.unknowns}
    shared = {key: _cases(test, free.multipliers[key], value) for key, value in found.multipliers.items()}
    both = both.then(NOTHING.after(results(("The two cases together are",), values)))
    return _with_slack(task, both._replace(values=values, multipliers=shared), others)


def _cases(test: Node, first: Node, second: Node) -> Node:
    return build.make("cases", test, first, second)


def _plain(task: Task, test: Node, found: Worked) -> Node:
    return build.rebuild(test, [task.room.simplified(side, found.conditions) for side in test.args])


def _unmet(task: Task, found: Worked, tests: Tests) -> Tests:
    provisos = task.room.algebra(map(found.at_values, found.conditions)).provisos
    return tuple(test for test in tests if not provisos.holds(found.at_values(test)))


def _with_slack(task: Task, found: Worked, met: Tests, is_said: bool = True) -> Worked:
    """An inequality that the result meets anyway has the multiplier 0, and no other if it is alone or not tight."""
    tight = _unmet(task, found, tuple(map(strict, met))) if is_said and found.multipliers else ()
    sure = [test for test in met if strict(test) not in tight]
    said = (Step(("This point also meets ", *in_words(met), ".")),) if met and is_said else ()
    return found.then(Worked({}, (), (), said, (), {test: filled("zeros", test) for test in sure}))


def _with_active(task: Task, constraints: Tests, known: Tests) -> Worked:
    """The optimum with each of the constraints as an equation."""
    if not constraints:
        return best(task.room, task.goal, task.unknowns, task.objective, task.bounds, known)
    for method in (_by_multipliers, _by_eliminating):
        with suppress(*FAILURES):
            found = method(task, constraints, known)
            return found._replace(doubts=found.conditions)
    raise Stuck


def _squared(constraint: Node) -> Node:
    """‖w‖ = r as ‖w‖² = r², which has a derivative everywhere."""
    if constraint.args[0].op != "norm":
        return constraint
    return build.rebuild(constraint, [x if x is build.ONE else build.power(x, build.TWO) for x in constraint.args])


def _lagrangian(task: Task, multipliers: dict[Node, Node]) -> Node:
    total = task.objective
    for letter, constraint in multipliers.items():
        if not constraint.shape.is_column:
            raise Stuck
        term = build.times(letter if letter.is_scalar else build.transpose(letter), gap(constraint))
        total = (build.add if task.goal == "argmin" else build.sub)(total, term)
    return total


def _letters(task: Task, constraints: Tests) -> Iterator[Node]:
    taken: list[Node] = []
    for constraint in constraints:
        own = [letter for letter in task.letters if not constraints[1:] and _squared(constraint) is constraint]
        shape = constraint.shape
        taken.append(build.name(own[0], shape) if own else task.room.new_name(_LETTERS, shape, taken))
        yield taken[-1]


def _by_multipliers(task: Task, constraints: Tests, known: Tests) -> Worked:
    smooth = dict(zip(_letters(task, constraints), map(_squared, constraints)))
    letters, lagrangian, words = tuple(smooth), _lagrangian(task, smooth), WORDINGS[task.goal]
    radii = [build.compare(">", test.args[1], build.ZERO) for test in constraints if test is not _squared(test)]
    radii = list(_unmet(task, NOTHING._replace(conditions=known), tuple(radii)))
    name = task.room.new_name("LFG")
    room = task.room.with_names(dict.fromkeys(letters, ()), {name: lagrangian})
    # A linear objective leaves the Lagrangian curved only by its constraint, and so only one sign will do.
    is_flat = not letters[1:] and letters[0].is_scalar and task.degree(task.objective) <= 1
    signs = (build.compare(">", letters[0], build.ZERO),) * is_flat
    known = (*known, *radii)
    inner = best(room, task.goal, task.unknowns, name, task.bounds, (*known, *signs))
    apart = room.algebra((*known, *signs, *inner.conditions), letters[0]).factors_apart
    inner = inner._replace(values={x: apart(value) for x, value in inner.values.items()})
    on_letters = (*signs, *reading(inner.conditions, letters))
    limits = tuple(test for test in on_letters if test.is_scalar and test.op == "compare" and test.args[0].op != "det")
    known = (*known, *without(inner.conditions, on_letters))
    equations = [build.compare("=", *map(inner.at_values, test.args)) for test in smooth.values()]
    equations = [build.rebuild(one, [room.simplified(x, (*known, *limits)) for x in one.args]) for one in equations]
    outer = solved_together(room, letters, tuple(equations), limits, known)
    known = (*known, *outer.conditions)
    values = {x: _without_letters(room, inner.at_values(x), outer, known) for x in task.unknowns}
    algebra = room.algebra(known)
    late = [outer.at_values(inner.at_values(test)) for test in without(on_letters, limits)]
    late = [plain for test in late if not algebra.provisos.holds(test) for plain in tests_for(algebra, test)]
    if outer.region:
        raise Stuck

    kind = f"the multiplier{'s' * (len(letters) > 1 or not letters[0].is_scalar)} "
    names = listed([(letter,) for letter in letters])
    squaring = (Step(("Write the constraint as ", *in_words(list(smooth.values())), ".")),)
    steps = (
        *squaring * (tuple(smooth.values()) != constraints),
        Step((f"With {kind}", *names, ", the Lagrangian is"), name, (Link("=", lagrangian),)),
        *[Step(("Take ", sign, f", without which it has no single {words.optimiser}.")) for sign in signs],
        *inner.steps,
        Step(_fixing(list(smooth.values()), equations, names, limits)),
        *outer.steps,
        results(("Substitute back:",), values),
        Step(_why_best(task, name, constraints)),
    )
    as_locals = {node: build.local(node.name, node.shape) for node in (name, *letters)}
    multipliers = {
        test: room.simplified(outer.at_values(_rescaled(letter, test)), known)
        for test, letter in zip(constraints, letters)
    }
    return Worked(
        values,
        tuple(dict.fromkeys([*radii, *without(inner.conditions, on_letters), *outer.conditions, *late])),
        (),
        tuple(rewritten(step, lambda node: with_parts(node, as_locals)) for step in steps),
        inner.region,
        multipliers,
    )


def _rescaled(letter: Node, constraint: Node) -> Node:
    """The multiplier of the constraint as it was typed, from that of its square."""
    return letter if _squared(constraint) is constraint else reduce(build.mul, [build.TWO, constraint.args[1], letter])


def _fixing(constraints: list[Node], equations: list[Node], letters: Phrase, limits: Tests) -> Phrase:
    letters += (", given that ", *in_words(limits)) if limits else ()
    if equations[1:]:
        return ("The constraints fix ", *letters, ". They become ", *listed([(one,) for one in equations]), ".")
    return ("The constraint ", build.compare("=", *constraints[0].args), " fixes ", *letters, ":")


def _why_best(task: Task, lagrangian: Node, constraints: Tests) -> Phrase:
    words, objective = WORDINGS[task.goal], task.objective if task.objective.op == "name" else "the objective"
    relation = "equals" if all(test.relation == "=" for test in constraints) else "is no worse than"
    return (
        *("Here ", lagrangian, f" is {words.least}", *(" and equals ", objective) * (relation != "equals")),
        *(
            f", and at every allowed point it {relation} ",
            objective,
            f". So this is the constrained {words.optimiser}.",
        ),
    )


def _without_letters(room: Workroom, value: Node, outer: Worked, known: Tests) -> Node:
    """A line on the way to a multiplier, such as one for exp(−λ), may be a shorter way back than its value."""
    lines = [line for step in outer.steps for line in step.substeps if line.start and not outer.steps[1:]]
    forms = [with_parts(value, {line.lines[0]: line.lines[1]}) for line in lines]
    forms = [form for form in forms if not reading([form], outer.values)]
    forms = [room.simplified(form, known) for form in dict.fromkeys([*forms[:1], outer.at_values(value)])]
    return min(forms, key=room.algebra(()).tidy.weight)


def _by_eliminating(task: Task, constraints: Tests, known: Tests) -> Worked:
    """The first equation gives the last unknown, a number, in terms of the others."""
    room, (*others, last), (constraint, *more) = task.room, task.unknowns, constraints
    if not others or not last.is_scalar or not constraint.is_scalar or any(t.relation != "=" for t in constraints):
        raise Stuck
    own = reading(task.bounds, [last])
    first = room.search(build.make("solve", last, *constraint.args), own, (*known, *without(task.bounds, own)))
    narrowing = reading(first.conditions, others)
    if first.region or reading(first.doubts, others) or (narrowing and (others[1:] or not others[0].is_scalar)):
        raise Stuck
    first = first._replace(conditions=without(first.conditions, narrowing))
    bounds, known = (*without(task.bounds, own), *narrowing), (*known, *first.conditions)
    objective = build.at(task.objective, first.values) if last in room.opened(task.objective).free else task.objective
    smaller = task._replace(unknowns=tuple(others), objective=objective, bounds=bounds, letters=())
    rest = _with_active(smaller, tuple(put_in(room, test, first, known) for test in more), known)
    back = {last: room.simplified(rest.at_values(first.values[last]), (*known, *rest.conditions))}
    found = first.after(Step(("Solve ", constraint, " for ", last, ":"))).then(rest)
    found = found.then(NOTHING.after(results(("Then",), back)))._replace(values=rest.values | back, multipliers={})
    # The Lagrangian's derivative by the last unknown is zero.
    slopes = [room.opened(build.make("diff", part, last)) for part in (task.objective, gap(constraint))]
    above, below = (room.simplified(found.at_values(slope), found.conditions) for slope in slopes)
    if more or not room.algebra(found.conditions).provisos.side(below):
        return found
    ratio = build.div(build.mul(build.number(-WORDINGS[task.goal].sign), above), below)
    return found._replace(multipliers={constraint: room.simplified(ratio, found.conditions)})

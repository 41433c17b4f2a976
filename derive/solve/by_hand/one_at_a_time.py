"""Several unknowns, found one at a time: the best value of one, for all values of the rest, can be put in."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from functools import partial

from derive.algebra.properties.degree import degree, named
from derive.core import build
from derive.core.steps import Link, Phrase, Step, listed
from derive.core.substitute import substitute
from derive.core.tree import Node
from derive.solve.by_hand.centring import profile
from derive.solve.by_hand.entry_terms import entry_by_entry
from derive.solve.by_hand.plain_conditions import require, tests_for
from derive.solve.by_hand.provisos import FAILURES, Stuck, needs_of
from derive.solve.by_hand.rearranging import over
from derive.solve.by_hand.small_systems import determinant
from derive.solve.by_hand.workroom import NOTHING, Tests, Worked, Workroom, reading, results, without
from derive.solve.outcomes import WORDINGS

_ORDINALS = ("first", "second", "third", "fourth", "fifth", "sixth")
# How many first moves are followed up, at each stage.
_MOST_TRIES = 2


def best(room: Workroom, goal: str, unknowns: Tests, objective: Node, bounds: Tests, known: Tests) -> Worked:
    """The optimum, where each bound is on one unknown."""
    if not unknowns[1:]:
        return _alone(room, goal, unknowns[0], objective, bounds, known)
    for _, (unknown, first) in zip(range(_MOST_TRIES), _first_moves(room, goal, unknowns, objective, bounds, known)):
        others, value, own = without(unknowns, [unknown]), first.values[unknown], reading(bounds, [unknown])
        held, so_far = listed([(other,) for other in others]), (*known, *first.conditions)
        opening = Step(("Hold ", *held, " fixed, and find the best ", unknown, "."))
        with suppress(*FAILURES):
            if not reading([value], others):
                words = ("This does not depend on ", *listed([(other,) for other in others], last=" or "))
                joint = Step((*words, ", so keep ", unknown, " at this value."))
                rest = best(room, goal, others, objective, without(bounds, own), (*so_far, *own, *first.region))
                return first.after(opening).then(rest.after(joint))
            if first.region:
                raise Stuck
            inner = profile(room, objective, unknown, value, others)
            verb = WORDINGS[goal].optimiser[:-1]
            joint = Step(
                ("This is the best ", unknown, " for any ", *held, f", so put it in, and {verb} what is left.")
            )
            rest = best(inner.room, goal, others, inner.objective, without(bounds, own), so_far)
            whole = first.after(opening).then(rest.after(joint, *inner.steps))
            value = inner.value
            if value.is_scalar and not rest.at_values(value).contains("fold", "reduce", "matmul"):
                value = room.simplified(rest.at_values(value), (*so_far, *rest.conditions))
                whole = whole.then(NOTHING.after(results(("Substitute back:",), {unknown: value})))
            return whole._replace(values=rest.values | {unknown: value}).without_names(inner.meanings)
    raise Stuck


def _first_moves(
    room: Workroom, goal: str, unknowns: Tests, objective: Node, bounds: Tests, known: Tests
) -> Iterator[tuple[Node, Worked]]:
    """The unknowns whose best value is known for all values of the others. Those that need none of them come first."""
    later: list[tuple[Node, Worked]] = []
    weight, opened = room.algebra(()).tidy.weight, room.opened(objective)
    # In a quadratic each of two unknowns needs the other or neither does, so the smaller may as well go first.
    is_quadratic = degree(opened, named(*[unknown.name for unknown in unknowns])) <= 2
    for unknown in sorted(unknowns, key=_order) if is_quadratic else unknowns:
        if is_quadratic and later and _order(later[0][0]) < _order(unknown):
            break
        own, others = reading(bounds, [unknown]), without(unknowns, [unknown])
        try:
            found = _alone(room, goal, unknown, objective, own, (*known, *without(bounds, own)))
        except FAILURES:
            continue
        # What holds wherever the objective has a value is no condition.
        if narrowing := reading(found.conditions, others):
            given = room.algebra((*known, *bounds, *needs_of(opened))).provisos
            if not all(map(given.holds, narrowing)):
                continue
            conditions, doubts = (without(part, reading(part, others)) for part in (found.conditions, found.doubts))
            found = found._replace(conditions=conditions, doubts=doubts)
        if reading(found.region, others):
            continue
        if reading(found.values.values(), others):
            later.append((unknown, found))
        elif not narrowing:
            yield unknown, found
    yield from sorted(later, key=lambda move: (_order(move[0]), weight(move[1].values[move[0]])))


def _order(unknown: Node) -> int:
    return 0 if unknown.is_scalar else 1 + unknown.shape.is_matrix


def _alone(room: Workroom, goal: str, unknown: Node, objective: Node, bounds: Tests, known: Tests) -> Worked:
    search = build.make(goal, unknown, objective)
    if unknown.is_scalar:
        return room.search(search, bounds, known)
    if "positive definite" in room.sheet.properties(unknown.name):
        # Only a covariance is sought among such matrices, and it is said to be definite.
        found, definite = room.search(search, (), known), build.definiteness(unknown, is_strict=True).args
        if definite[1] not in found.region or without(bounds, definite):
            raise Stuck
        return found._replace(region=without(found.region, definite))
    methods: list[Callable[..., Worked]] = [partial(entry_by_entry, room), *[room.search] * (not bounds)]
    is_by_entries = any(
        part.is_scalar and part.op == "index" and part.args[0] is unknown for part in room.opened(objective).walk()
    )
    for method in methods[:: 1 if is_by_entries else -1]:
        with suppress(*FAILURES):
            return method(search, bounds, known)
    raise Stuck


def solved_together(room: Workroom, unknowns: Tests, equations: Tests, bounds: Tests, known: Tests) -> Worked:
    """The one solution. An equation gives an unknown in terms of the rest, which goes into the other equations."""
    if len(equations) != len(unknowns) or len(unknowns) > len(_ORDINALS):
        raise Stuck
    if not unknowns[1:]:
        search = build.make("solve", *unknowns, *equations[0].args)
        with suppress(*FAILURES if not search.is_scalar else ()):
            return room.search(search, bounds, known)
        return entry_by_entry(room, search, bounds, known)
    # An equation that is used up must still have a value.
    bounds = tuple(dict.fromkeys((*bounds, *reading(needs_of(*equations), unknowns))))
    moves = _eliminations(room, unknowns, equations, bounds, known)
    for _, (equation, unknown, first) in zip(range(_MOST_TRIES), moves):
        # A pivot that may be zero would bring in a condition that the solution does not need.
        if first.doubts and (found := _by_determinants(room, unknowns, equations, bounds, known)):
            return found
        others, value = without(unknowns, [unknown]), first.values[unknown]
        narrowing = reading(first.conditions, others)
        first = first._replace(conditions=without(first.conditions, narrowing))
        so_far = (*known, *first.conditions)
        coupled = [substitute(test, first.values) for test in reading(bounds, others)]
        limits = tuple(dict.fromkeys((*coupled, *narrowing)))
        with suppress(*FAILURES):
            left = [put_in(room, other, first, (*so_far, *limits)) for other in without(equations, [equation])]
            if len(reading(limits, others)) < len(limits):
                fixed = without(limits, reading(limits, others))
                first, limits = first._replace(conditions=first.conditions + fixed), without(limits, fixed)
            rest = solved_together(room, others, tuple(left), limits, so_far)
            opening = Step((f"Solve the {_ORDINALS[equations.index(equation)]} equation for ", unknown, ":"))
            if _gives(equation, unknown):
                opening = Step((f"The {_ORDINALS[equations.index(equation)]} equation gives ", unknown, "."))
                first = first._replace(steps=())
            remaining = list(_remaining(left, without(equations, [equation]), others))
            if left == list(without(equations, [equation])) and not left[1:] and _gives(left[0], others[0]):
                remaining, rest = [Step(("The other gives ", others[0], "."))], rest._replace(steps=())
            whole = first.after(opening).then(rest.after(*remaining))
            if not reading([value], others):
                return whole
            back = {unknown: room.simplified(rest.at_values(value), (*so_far, *rest.conditions))}
            return whole.then(NOTHING.after(results(("Substitute back:",), back)))._replace(values=rest.values | back)
    raise Stuck


def _gives(equation: Node, unknown: Node) -> bool:
    """Whether it is already solved for the unknown."""
    return equation.args[0] is unknown and unknown not in equation.args[1].free


def _by_determinants(room: Workroom, unknowns: Tests, equations: Tests, bounds: Tests, known: Tests) -> Worked | None:
    """Cramer's rule, for up to three linear equations in numbers."""
    gaps, algebra = [build.sub(*equation.args) for equation in equations], room.algebra(known)
    leaves = named(*[unknown.name for unknown in unknowns])
    if unknowns[3:] or not all(part.is_scalar and degree(part, leaves) <= 1 for part in (*gaps, *unknowns)):
        return None
    rows = [[algebra.neat(room.opened(build.make("diff", gap, x))) for x in unknowns] for gap in gaps]
    constants = [
        room.simplified(build.neg(substitute(gap, dict.fromkeys(unknowns, build.ZERO))), known) for gap in gaps
    ]
    below, values = algebra.neat(determinant(rows)), {}
    require(algebra, below, "!=")
    for place, unknown in enumerate(unknowns):
        above = determinant([[*row[:place], own, *row[place + 1 :]] for row, own in zip(rows, constants)])
        values[unknown] = over(algebra.neat(above), below)
    doubts = algebra.provisos.conditions()
    for test in bounds:
        for plain in tests_for(algebra, substitute(test, values)):
            algebra.provisos.require(plain)
    matrix = build.make("det", build.matrix([cell for row in rows for cell in row], len(rows)))
    steps = Step(("They are linear, and their determinant is",), matrix, (Link("=", below),))
    return Worked(values, algebra.provisos.conditions(), doubts, (steps, results(("By Cramer's rule,",), values)))


def _eliminations(
    room: Workroom, unknowns: Tests, equations: Tests, bounds: Tests, known: Tests
) -> Iterator[tuple[Node, Node, Worked]]:
    """An equation, an unknown, and the one value that it gives that whatever the others are; the plainest first."""
    weight = room.algebra(()).tidy.weight

    def difficulty(choice: tuple[Node, Node]) -> tuple[float, ...]:
        equation, unknown = choice
        gap = build.sub(*equation.args)
        count = sum(x in gap.free for x in unknowns)
        return count, degree(gap, named(unknown.name)), not _gives(equation, unknown), weight(gap)

    choices = [(equation, x) for equation in equations for x in unknowns if x in equation.free]
    for equation, unknown in sorted(choices, key=difficulty):
        others = without(unknowns, [unknown])
        held = without(bounds, reading(bounds, [unknown]))
        own = without(bounds, reading(bounds, others))
        try:
            found = room.search(build.make("solve", unknown, *equation.args), own, (*known, *held))
        except FAILURES:
            continue
        if not found.region and not reading(found.doubts, others):
            yield equation, unknown, found


def put_in(room: Workroom, equation: Node, found: Worked, known: Tests) -> Node:
    if not reading([equation], found.values):
        return equation
    return build.rebuild(equation, [room.simplified(found.at_values(side), known) for side in equation.args])


def _remaining(left: Sequence[Node], before: Sequence[Node], unknowns: Tests) -> Iterator[Step]:
    is_changed = list(left) != list(before)
    if left[1:]:
        said: Phrase = ("With this put in, the other equations are " if is_changed else "The other equations are ",)
        yield Step((*said, *listed([(equation,) for equation in left]), "."))
    else:
        said = ("Put this into the other equation, and solve" if is_changed else "Solve the other equation",)
        yield Step((*said, " for ", unknowns[0], ":"))

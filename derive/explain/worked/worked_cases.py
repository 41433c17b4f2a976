"""The working of a value by cases, of a sorted list and of a median."""

from __future__ import annotations

from typing import TYPE_CHECKING

from derive.core import build
from derive.core.by_cases import negation, rows_of, tests_in
from derive.core.steps import Link, Phrase, listed
from derive.core.tree import Node
from derive.explain.worked.calculation import Task
from derive.explain.worked.counting import say_which, selected
from derive.explain.worked.quantity import Quantity
from derive.explain.worked.scope import Scope

if TYPE_CHECKING:
    from derive.explain.worked.planner import Planner


def is_settled(node: Node, scope: Scope) -> bool:
    """Whether it is by cases, and one condition on numbers settles the case for all of it."""
    return node.op == "cases" and node.args[0].is_scalar and not scope.value(node.args[0]).is_formula


def taken(planner: Planner, node: Node, scope: Scope) -> tuple[Node, Phrase]:
    """The branch that the numbers select, and why. What the conditions compare is worked first."""
    reasons: list[Node] = []
    for condition, branch in rows_of(node):  # noqa: B007
        if condition is None:
            break
        reasons.append(_deciding(planner, condition, scope))
        if scope.holds(condition):
            del reasons[:-1]
            break
    shown = [scope.shown(reason) for reason in reasons]
    return branch, ("as ", *listed([(reason,) for reason in shown])) if any(reason.free for reason in shown) else ()


def _deciding(planner: Planner, condition: Node, scope: Scope) -> Node:
    """The part of the condition, or of its negation, that holds and settles it."""
    holds = scope.holds(condition)
    if condition.op == "logic":
        parts = condition.args
        if condition.kind != ("and" if holds else "or"):
            parts = (next(part for part in parts if condition.kind == "not" or scope.holds(part) == holds),)
        reasons = [_deciding(planner, part, scope) for part in parts]
        return build.make("logic", *reasons, kind="and") if reasons[1:] else reasons[0]
    _work_sides(planner, condition, scope)
    return condition if holds else negation(condition)


def _work_sides(planner: Planner, condition: Node, scope: Scope) -> None:
    """The size of a number, or its negative, needs no line."""
    for side in (side for test in tests_in(condition) if test.relation for side in test.args):
        while side.op == "neg" or side.function == "abs":
            side = side.args[0]
        binding = scope.binding(side) if side.is_variable else None
        if scope.shown(side).free and (not planner.expander.is_ready(side, scope) or binding):
            source = binding.source if binding and not isinstance(binding.source, Quantity) else (side, scope)
            if not planner.expander.is_ready(*source):
                planner.quantity(*source)


def by_the_case(planner: Planner, task: Task, result: Quantity) -> None:
    """The formula of the case that applies, with the reason, and then its numbers."""
    scope = task.scope
    branch, why = taken(planner, task.node, scope)
    if branch.is_scalar and not task.node.is_scalar:
        branch = build.mul(branch, build.make("ones", *map(build.number, result.size)))
        branch = build.make("zeros", *branch.args[1].args) if branch.args[0] is build.ZERO else branch
    reasons = (*task.reasons, Link("=", scope.shown(branch), why))
    # The brace of a function stands with its definition, and is not repeated at each call.
    rest = task._replace(node=branch) if task.minor or scope.bound else task.then(branch)
    planner.plan_from(
        rest._replace(reasons=reasons, is_stated=False, point=task.point or why * (not scope.shown(branch).free)),
        result,
    )


def branch_of_entry(planner: Planner, node: Node, scope: Scope, i: int, j: int) -> Node:
    """The branch that one entry takes. For a vector, a sentence says which entries meet the condition."""
    condition, then, otherwise = node.args[:3]
    if condition.is_scalar:
        branch, why = taken(planner, node, scope)
        if why and not scope.is_in_loop and scope.shown(condition) not in planner.selections:
            planner.selections.add(scope.shown(condition))
            planner.remark("Here ", *why[1:], ".")
        return branch
    if selection := selected(condition, scope):
        say_which(planner, selection)
    else:
        _work_sides(planner, condition, scope)
    return then if scope.integers(condition)[i * scope.size(condition)[1] + j] else otherwise


def by_sorting(planner: Planner, task: Task, result: Quantity) -> None:
    vector = task.node.args[0]
    if not planner.expander.is_ready(vector, task.scope):
        planner.quantity(vector, task.scope)
    planner.calculate(task, result)


def by_the_middle(planner: Planner, task: Task, result: Quantity) -> None:
    """A median: the list in order, and then its middle entry, or the mean of its middle two."""
    ordered = planner.quantity(build.make("sort", task.node.args[2]), task.scope)
    count = ordered.size[0] * ordered.size[1]
    places = dict.fromkeys([(count - 1) // 2, count // 2])
    middle = [planner.slots.entry(ordered, *divmod(place, ordered.size[1])) for place in places]
    line = build.div(build.add(*middle), build.TWO) if middle[1:] else middle[0]
    which = " and ".join(str(place + 1) for place in places)
    why = f"the mean of entries {which}" if middle[1:] else f"entry {which}"
    planner.calculate(task._replace(point=(f"{why} of the {count}, in order",)), result, [line], line)

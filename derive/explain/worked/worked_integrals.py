"""The working of integrals, infinite sums and limits, and of formulas in them."""

from __future__ import annotations

from collections.abc import Iterable
from typing import TYPE_CHECKING

from derive.core.idioms import is_taylor
from derive.core.operations import DERIVATIVES, LIMITING
from derive.core.steps import Link, Step, chained
from derive.core.tree import Node
from derive.exact.numbers.reals import Symbolic
from derive.explain.worked.calculation import Task
from derive.explain.worked.formulas import has_givens
from derive.explain.worked.quantity import Quantity

if TYPE_CHECKING:
    from derive.explain.worked.planner import Planner

_BY_DIGITS = {
    "integral": "No closed form was found, so the integral is computed by quadrature, with a bound on its error.",
    "series": "No closed form was found, so the terms are added until the rest is too small to matter.",
}


def by_closing(planner: Planner, task: Task, result: Quantity) -> None:
    """The lines down to a closed form, into which any numbers then go."""
    scope, derived = task.scope, planner.derived
    node = derived.lower(task.node)
    _prepare(planner, task)
    try:
        _, closed, is_general = scope.evaluator.taken(derived.guarded(task.node), scope.values)
    except Symbolic:
        closed, is_general = derived.integrals.closed(derived.integrals.opened(node)), True
    if closed is None or not closed.steps:
        if not result.value.is_formula and node.op in _BY_DIGITS:
            planner.remark(_BY_DIGITS[node.op])
        return planner.calculate(task, result)
    *earlier, last = closed.steps
    has_numbers = is_general and (has_givens(derived, closed.formula) or bool(scope.bound))
    is_short = result.is_short_rational and not closed.formula.args
    is_nested = last.lines[0].args[1].contains(*LIMITING) and last.links[0].rule == ("from above",)
    links = [Link("=", form) for form in (task.node, node, *last.lines[: not is_nested])] + list(last.links)
    substeps = _unseen(planner, [*earlier, *last.substeps])
    if not scope.bound and (is_short or (result.value.is_formula and not has_numbers)):
        planner.closed.add(_key(last))
        chain = chained(task.label, [*[Link("=", form) for form in task.forms], *links])
        return planner.note(chain._replace(caption=task.caption, substeps=substeps), task.minor)
    chain = last if scope.bound and not is_general else chained(task.node if scope.bound else task.label, links)
    for step in (*substeps, *[chain._replace(substeps=())] * (_key(last) not in planner.closed)):
        planner.note(step)
    planner.closed.add(_key(last))
    return planner.plan_from(
        task._replace(node=closed.formula, forms=(), scope=scope if is_general else planner.root), result
    )


def in_closed_forms(planner: Planner, task: Task, result: Quantity) -> bool:
    """Plans a formula in symbols that reads integrals: each is worked, put in, and the whole simplified."""
    derived, scope = planner.derived, task.scope
    if task.node.op in LIMITING or scope.bound or not result.value.is_formula or is_taylor(task.node):
        return False
    if not (stated := derived.in_closed_form(task.node)) or has_givens(derived, task.node):
        return False
    _prepare(planner, task)
    lowered = derived.lower(task.node)
    derivatives = [part for part in task.node.walk() if part.op in DERIVATIVES and not part.reads_locals]
    steps = list(derived.derivation(derivatives[0])) if derivatives else []
    own = steps.pop().links if derivatives and derivatives[0] is task.node else ()
    closed = derived.integrals.closed(derived.integrals.opened(lowered))
    links = [*[Link("=", form) for form in (*task.forms, task.node)], *own]
    links += [Link("=", closed.formula, ("from above",)), Link("=", stated.formula, ("simplify",))]
    substeps = (*steps, *_unseen(planner, closed.steps))
    planner.note(chained(task.label, links)._replace(caption=task.caption, substeps=substeps), task.minor)
    return True


def _prepare(planner: Planner, task: Task) -> None:
    """Works the names that the node reads and that its variable does not change."""
    derived, scope = planner.derived, task.scope
    changed = {part.args[0].name for part in derived.parts(derived.lower(task.node)) if part.op in LIMITING}
    for name in derived.depends_on(task.node):
        node = planner.sheet.node(name)
        is_constant = changed.isdisjoint(derived.depends_on(node)) and derived.meaning(name)
        if is_constant and node in derived.lower(task.node).free:
            planner.prepare(node, scope)


def _key(step: Step) -> Node:
    return Node("roots", (step.lines[0], step.lines[-1], *step.supposes))


def _unseen(planner: Planner, steps: Iterable[Step]) -> tuple[Step, ...]:
    """The steps, each after those that it rests on, without any that the page has already."""
    found: list[Step] = []
    for step in steps:
        if _key(step) not in planner.closed:
            planner.closed.add(_key(step))
            found += [step] if step.caption else [*_unseen(planner, step.substeps), step._replace(substeps=())]
    return tuple(found)

"""The working of integrals, infinite sums and limits, and of formulas in them."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING

from derive.core.operations import LIMITING
from derive.core.steps import Link, Step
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
        if not result.value.is_formula:
            planner.remark(_BY_DIGITS[node.op])
        return planner.calculate(task, result)
    *earlier, last = closed.steps
    has_numbers = is_general and (has_givens(derived, closed.formula) or bool(scope.bound))
    is_final = not scope.bound and (
        result.value.is_formula and not has_numbers or result.is_short_rational and not closed.formula.args
    )
    label = task.node if scope.bound else task.label
    lines = [
        Link("=", form)
        for form in (
            *task.forms * (not scope.bound),
            task.node,
            node if derived.has_derivative(task.node) else task.node,
        )
    ]
    is_nested = last.lines[0].args[1].contains(*LIMITING) and last.links[0].rule == ("from above",)
    opening = [] if is_nested else [Link("=", last.lines[0])]
    chain = _chain(label, [*(lines if is_general or not scope.bound else ()), *opening, *last.links])
    if scope.bound and not is_general:
        chain = last
    for step in (*earlier, *last.substeps):
        _note_once(planner, step)
    if is_final:
        return planner.note(chain._replace(caption=task.caption), task.minor)
    _note_once(planner, chain._replace(substeps=()))
    return planner.plan_from(
        task._replace(node=closed.formula, forms=(), scope=scope if is_general else planner.root), result
    )


def in_closed_forms(planner: Planner, task: Task, result: Quantity) -> bool:
    """Plans a formula in symbols that reads integrals: each is worked, put in, and the whole simplified."""
    derived, scope = planner.derived, task.scope
    if task.node.op in LIMITING or scope.bound or not result.value.is_formula:
        return False
    if not (stated := derived.in_closed_form(task.node)) or has_givens(derived, task.node):
        return False
    _prepare(planner, task)
    for part in task.node.walk():
        if part.op in ("diff", "grad") and part.args[0].is_scalar:
            planner.prepare(part.args[0], scope)
    lowered = derived.lower(task.node)
    closed = derived.integrals.closed(derived.integrals.opened(lowered))
    for step in closed.steps:
        _note_once(planner, step)
    links = [Link("=", form) for form in (*task.forms, task.node)]
    if lowered.contains(*LIMITING):
        links.append(Link("=", derived.tidied(lowered), ("Leibniz's rule",)) if lowered is not task.node else links[-1])
    links += [Link("=", closed.formula, ("from above",)), Link("=", stated.formula, ("simplify",))]
    planner.note(_chain(task.label, links)._replace(caption=task.caption), task.minor)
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


def _note_once(planner: Planner, step: Step) -> None:
    """A step is left out if an earlier one has gone from the same integral to the same result."""
    key = Node("roots", (step.lines[0], step.lines[-1], *step.supposes))
    if key not in planner.derivations:
        planner.derivations[key] = step
        for part in step.substeps if not step.caption else ():
            _note_once(planner, part)
        planner.note(step if step.caption else step._replace(substeps=()))


def _chain(start: Node, links: Iterable[Link], substeps: Sequence[Step] = ()) -> Step:
    lines = {start: Link("", start)}
    for link in links:
        lines.setdefault(link.node, link)
    return Step((), start, tuple(lines.values())[1:], tuple(substeps))

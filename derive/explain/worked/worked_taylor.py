"""The working of a Taylor polynomial: each derivative, its value at the point, and the sum."""

from __future__ import annotations

from contextlib import suppress
from typing import TYPE_CHECKING

from derive.algebra.simplify.rational_functions import TooBig
from derive.answers.taylor_forms import taylor_form
from derive.core.errors import SheetError
from derive.core.steps import Link, Step
from derive.core.tree import Node
from derive.explain.worked.calculation import Task
from derive.explain.worked.expansions import expansion
from derive.explain.worked.quantity import Quantity
from derive.explain.worked.worked_derivatives import with_its_point
from derive.solve.evaluator import Evaluator

if TYPE_CHECKING:
    from derive.explain.worked.planner import Planner


def by_derivatives(planner: Planner, task: Task, result: Quantity) -> None:
    derived, body = planner.derived, task.node.args[0]
    if task.scope.bound or not (form := taylor_form(task.scope.evaluator, task.node)):
        return planner.plan_from(task._replace(node=body), result)
    for there, value in form.values.items():
        derivative = there.args[0]
        if there is not next(iter(form.values)):
            planner.note(Step((), derivative, (Link("=", derived.final_form(derived.lower(derivative))),)))
        planner.note(Step((), with_its_point(derived, there), (Link("=", value),)))
    last = stated_polynomial(task.scope.evaluator, task.node) or form.formula
    lines = [line for line in dict.fromkeys([task.node, form.substituted, last]) if line is not task.label]
    return planner.conclude(task, task.label, *[Link("=", line) for line in lines])


def stated_polynomial(evaluator: Evaluator, node: Node) -> Node | None:
    """A Taylor polynomial in a short vector is written out in its entries."""
    form = taylor_form(evaluator, node)
    if form and node.is_scalar and form.formula.contains("matrix"):
        with suppress(SheetError, TooBig):
            step = expansion(evaluator.derived, node.args[0])
            return step.lines[-1] if step else evaluator.value(node).exact()
    return form and form.formula

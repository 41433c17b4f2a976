"""A programme with symbols is worked once, by its derivation. Each of its results is then stated."""

from __future__ import annotations

from contextlib import suppress
from typing import TYPE_CHECKING

from derive.core import build
from derive.core.errors import SheetError
from derive.core.programme import Programme, is_identity
from derive.core.steps import Link, listed
from derive.core.tree import Node
from derive.explain.worked.calculation import Task
from derive.explain.worked.quantity import Quantity
from derive.explain.worked.scope import Scope
from derive.explain.worked.worked_lagrange import MOST_UNKNOWNS

if TYPE_CHECKING:
    from derive.explain.worked.planner import Planner


def is_derived(planner: Planner, node: Node, scope: Scope) -> bool:
    if node.op != "joint" or scope.bound:
        return False
    is_needed = scope.value(node).is_formula or node in scope.evaluator.by_formula
    # The bounds on a family's parameters are no reason to bring in multipliers.
    is_fit = node.goal in ("argmax", "solve") and is_likelihood(planner, node)
    if not (is_needed or is_fit or is_identity(node) or _is_curved(planner, node, scope)):
        return False
    found = scope.evaluator.derivations.of(planner.derived.lower(node))
    with suppress(SheetError):
        return found is not None and (is_needed or bool(scope.value(found.answers[0]).equals(scope.value(node))))
    return False


def _is_curved(planner: Planner, node: Node, scope: Scope) -> bool:
    """Whether a curved problem with one equation is better worked in symbols than by cases on its numbers."""
    programme = Programme.of(node)
    if programme.goal not in ("argmin", "argmax") or [test.relation for test in programme.stated] != ["="]:
        return False
    search = scope.evaluator.joint_search(planner.derived.guarded(node), scope.values)
    used = {part.function or part.kind for part in planner.derived.parts(programme.objective, *programme.stated)}
    is_by_terms = not programme.unknowns[0].is_scalar and not used.isdisjoint(("log", "prod"))
    return not search.quadratic and (is_by_terms or "exp" in used or not 1 < search.count <= MOST_UNKNOWNS)


def is_likelihood(planner: Planner, node: Node) -> bool:
    labels = planner.sheet.labels
    return bool(labels) and any(
        name in labels and labels[name].name in ("P", "density") for name in planner.derived.depends_on(node)
    )


def by_deriving_programme(planner: Planner, task: Task, result: Quantity) -> None:
    search = planner.derived.lower(task.node)
    derivations = task.scope.evaluator.derivations
    programme, found = derivations.asked(search), derivations.of(search)
    assert found is not None
    if programme not in planner.programmes:
        planner.programmes.add(programme)
        for step in found.steps:
            is_heading = step.caption == ("Solve for ", programme.unknowns[0], ":") and step.substeps
            planner.note(step._replace(caption=("The equation is",)) if is_heading else step)
        names = listed([(unknown,) for unknown in programme.unknowns])
        subject = (programme.objective, " ") if programme.objective.op == "name" else ()
        verb = {"argmin": "Minimise ", "argmax": "Maximise "}.get(programme.goal)
        planner.conclude(task._replace(caption=(verb, *subject, "over ", *names) if verb else ("Solve for ", *names)))
    if search.goal == "multipliers" and any(test.relation != "=" for test in programme.stated):
        planner.remark("A multiplier is 0 unless its constraint is tight, and makes the Lagrangian's derivative zero.")
    for test in programme.stated if search.goal == "multipliers" else ():
        if test.args[0].op == "norm":
            twice = build.TWO if test.args[1] is build.ONE else build.mul(build.TWO, test.args[1])
            planner.remark("The multiplier of ", test, " is ", twice, " times that of its square.")
    # The results are boxed below, but a multiplier or a name on the way to an answer is not plain from the working.
    if not result.value.is_formula:
        planner.prepare(found.answers[0], task.scope)
        planner.plan_from(task._replace(node=found.answers[0]), result)
    elif search.goal == "multipliers" or task.label not in planner.asked:
        caption = ("Multiplier" + "s" * (not search.is_scalar),) if search.goal == "multipliers" else task.caption
        planner.conclude(task._replace(caption=caption), task.label, Link("=", found.answers[0]))

"""argmin, solve and their kin. A linear condition is solved in print; any other shows how the search certified it."""

from __future__ import annotations

from typing import TYPE_CHECKING

from derive.algebra.simplify import simplify
from derive.language import build
from derive.language.steps import Step
from derive.language.tree import Node
from derive.working.worked.calculation import Task
from derive.working.worked.linearity import coefficients, prepare_constants
from derive.working.worked.quantity import Quantity
from derive.working.worked.systems import solve_system

if TYPE_CHECKING:
    from derive.working.worked.planner import Planner


def by_optimising(planner: Planner, task: Task, result: Quantity) -> None:
    variable, objective = task.node.args
    prepare_constants(planner, task, [variable])
    slope = build.make("diff" if variable.is_scalar else "grad", objective, variable)
    if "integer" not in task.node.name:
        planner.say(*planner.derived.derivation(slope))
    system = None if task.node.name else _linear_system(planner, slope, variable, flipped=task.node.op == "argmax")
    if system is None:
        return by_searching(planner, task, result)
    kind = "convex quadratic, so it is least" if task.node.op == "argmin" else "concave quadratic, so it is greatest"
    slope_name = "derivative" if variable.is_scalar else "gradient"
    equations = _equations(task, system, variable)
    planner.note(Step((f"The objective is a {kind} where this {slope_name} is zero: ", equations, ".")))
    return solve_system(planner, task, result, *system, variable, stated=True)


def by_solving_equation(planner: Planner, task: Task, result: Quantity) -> None:
    variable, left, right = task.node.args
    prepare_constants(planner, task, [variable])
    for part in dict.fromkeys([*left.walk(), *right.walk()]):
        if part.op in ("diff", "grad"):
            planner.say(*planner.derived.derivation(part))
    system = None if task.node.name else _linear_system(planner, build.sub(left, right), variable)
    if system is None or (task.node.op == "solutions" and variable.is_scalar):
        return by_searching(planner, task, result)
    planner.note(Step(("The equation is linear in ", variable, ": ", _equations(task, system, variable), ".")))
    return solve_system(planner, task, result, *system, variable, stated=True)


def by_searching(planner: Planner, task: Task, result: Quantity) -> None:
    from derive.evaluate.search import search_steps

    scope = task.scope
    if task.node.op == "separator":
        planner.prepare(task.node, scope)
    for step in search_steps(scope.evaluator, planner.derived.lower(task.node), scope.values):
        planner.note(step)
    planner.calculate(task, result)


def _equations(task: Task, system: tuple[Node, Node], variable: Node) -> Node:
    matrix, constants = map(task.scope.shown, system)
    return build.compare("=", build.times(matrix, variable), constants)


def _linear_system(planner: Planner, zero: Node, variable: Node, flipped: bool = False) -> tuple[Node, Node] | None:
    """A and b such that `zero` vanishes exactly where A·variable = b, if it is linear in the variable."""
    linear = coefficients(planner, zero, variable)
    if linear is None:
        return None
    matrix, offset = linear
    return (simplify(build.neg(matrix)), offset) if flipped else (matrix, simplify(build.neg(offset)))

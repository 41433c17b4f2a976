"""What stays fixed while a variable changes, and whether an expression is linear in that variable."""

from __future__ import annotations

from contextlib import suppress
from math import inf
from typing import TYPE_CHECKING

from derive.algebra.properties.degree import degree, named
from derive.algebra.simplify import simplify
from derive.calculus.linear_system import LinearSystem
from derive.core.errors import SheetError
from derive.core.names import is_stated
from derive.core.operations import SEARCHES
from derive.core.tree import Node
from derive.exact.numbers.value import Formula
from derive.explain.worked.calculation import Task
from derive.explain.worked.scope import Scope

if TYPE_CHECKING:
    from derive.explain.worked.planner import Planner


def prepare_constants(planner: Planner, task: Task, variables: list[Node]) -> None:
    """Gives their steps to what stays fixed while the variables change, and to determinants in an unknown."""
    for name in _constants(planner, task.node, variables):
        if name in planner.sheet.definitions and is_stated(name):
            planner.prepare(planner.sheet.node(name), task.scope)
    unknown, scope = variables[0], task.scope
    if not scope.bound and not planner.derived.meaning(unknown.name):
        for side in task.node.args[1:] if task.node.op in SEARCHES else ():
            if planner.derived.in_closed_form(side):
                planner.quantity(side, scope)
    if task.node.op not in SEARCHES or not unknown.is_scalar or scope.bound or planner.derived.meaning(unknown.name):
        return
    for part in task.node.walk():
        if part.op == "det" and all(free is unknown or free.op == "name" for free in part.free):
            with suppress(SheetError):
                if not isinstance(scope.value(part.args[0]), Formula):
                    planner.quantity(part, scope)


def is_cut_off(scope: Scope, node: Node, variable: Node) -> bool:
    """Whether an `at` fixes a name through which the node depends on the variable, which breaks the chain rule."""
    fixed = [binding.variable for binding in scope.changes(node) if binding.variable.name != variable.name]
    return any(variable.name in scope.derived.depends_on(name) for name in fixed)


def coefficients(planner: Planner, node: Node, variable: Node, scope: Scope) -> tuple[Node, Node] | None:
    """A and c, in the sheet's names, if the node is A·variable + c."""
    derived = planner.derived
    if is_cut_off(scope, node, variable):
        return None
    if not variable.shape.is_column or not node.shape.is_column or variable.op != "name":
        return None
    # Sizes stay names, so that the variable's shape, and with it its node, stays as it is.
    constants = [*_constants(planner, node, [variable]), *filter(planner.sheet.is_size, planner.sheet.symbols)]
    expression = derived.unfold(node, keep=[*constants, variable.name])
    # Higher powers may cancel, so the derivative decides.
    if degree(expression, named(variable.name)) == inf:
        return None
    system = LinearSystem.of_equation(derived, expression, variable)
    if variable.name in derived.depends_on(system.matrix):
        return None
    matrix, offset = map(simplify, system.at_origin())
    return matrix, offset


def _constants(planner: Planner, node: Node, variables: list[Node]) -> list[str]:
    derived, changing = planner.derived, {variable.name for variable in variables}
    return [
        name for name in derived.depends_on(node) if changing.isdisjoint(derived.depends_on(planner.sheet.node(name)))
    ]

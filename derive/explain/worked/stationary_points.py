"""Where an equation sets a gradient to zero: what the Hessian says of each solution."""

from __future__ import annotations

from contextlib import suppress
from typing import TYPE_CHECKING

from derive.core import build
from derive.core.errors import SheetError
from derive.core.steps import Link, Step
from derive.core.tree import Node
from derive.exact.numbers.value import Value
from derive.explain.worked.calculation import Task
from derive.explain.worked.numerals import is_unevaluated, with_literals
from derive.explain.worked.quantity import Quantity

if TYPE_CHECKING:
    from derive.explain.worked.planner import Planner

_MOST_POINTS, _LONGEST_ENTRY = 6, 12
# By the signs of the eigenvalues.
_KINDS = {
    frozenset({1}): ("positive", "a local minimum"),
    frozenset({-1}): ("negative", "a local maximum"),
}


def points_of(search: Node, value: Value) -> list[Value]:
    """The solutions that a value lists, each as a column."""
    if search.op != "solutions":
        return [value]
    starts = range(0, len(value.cells), value.cols)
    return [Value(value.cols, 1, value.cells[start : start + value.cols]) for start in starts]


def classify(planner: Planner, task: Task, result: Quantity) -> None:
    """Adds the second derivative test at each solution, where the points and their Hessians have short forms."""
    search, scope = task.node, task.scope
    if search.op not in ("solve", "solutions") or result.value.is_formula or scope.bound or task.minor:
        return
    variable, left, right = search.args
    left = (planner.formula(left.name) if left.op == "name" else None) or left
    is_zero = right.op == "zeros" or all(part.op == "matrix" or part is build.ZERO for part in right.walk())
    if left.op not in ("diff", "grad") or left.args[1] is not variable or not is_zero or not left.args[0].is_scalar:
        return
    if not variable.shape.is_column or len(points := points_of(search, result.value)) > _MOST_POINTS:
        return
    second = build.make("diff", left, variable) if variable.is_scalar else build.make("hessian", left.args[0], variable)
    with suppress(SheetError):
        tests = [_test(task, second, point) for point in points]
        if tests and all(tests):
            caption = (f"To classify the points, take the {'second derivative' if variable.is_scalar else 'Hessian'}:",)
            planner.note(Step(caption, second, (Link("=", planner.derived.lower(second)),)))
            for step in (step for steps in tests for step in steps):
                planner.note(step)


def _test(task: Task, second: Node, point: Value) -> list[Step]:
    variable, scope = task.node.args[0], task.scope

    def written(value: Value) -> Node | None:
        form = None if value.is_formula else value.written(_LONGEST_ENTRY)
        return None if form is None or is_unevaluated(form) else with_literals(form, scope.in_decimals(task.node))

    where = written(point)
    matrix = where and written(scope.value(build.at(second, {variable: where})))
    if where is None or matrix is None:
        return []
    spectrum = scope.value(matrix if matrix.is_scalar else build.make("eigenvalues", matrix))
    signs = frozenset(entry.sign() for entry in spectrum.entries())
    if None in signs:
        return []
    at = ("At ", build.compare("=", variable, where))
    if signs in _KINDS:
        sign, kind = _KINDS[signs]  # type: ignore[index]
        verdict = f"{sign}{'' if matrix.is_scalar else ' definite'}, so this is {kind}."
    elif {1, -1} <= signs:
        verdict = "indefinite, so this is a saddle point."
    else:
        verdict = f"{'zero' if matrix.is_scalar else 'singular'}, so the test says nothing."
    if matrix.is_scalar:
        return [Step((*at, " it is ", *((matrix, ", which is ") if signs != {0} else ()), verdict))]
    if len(matrix.args) == 4:
        determinant, trace = (written(scope.value(build.make(op, matrix))) for op in ("det", "tr"))
        facts = (
            determinant
            and trace
            and ("Its determinant is ", determinant, *(" and its trace is ", trace) * (len(signs) == 1))
        )
    else:
        facts = (values := written(spectrum)) and ("Its eigenvalues are the entries of ", values)
    return [Step((*at, " it is ", matrix, ". ", *((*facts, ". ") if facts else ()), f"It is {verdict}"))]

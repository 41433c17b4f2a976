"""Where an equation sets a gradient to zero: what the Hessian says of each solution."""

from __future__ import annotations

from contextlib import suppress
from typing import TYPE_CHECKING, NamedTuple

from derive.calculus.derived import Derived
from derive.core import build
from derive.core.errors import SheetError
from derive.core.steps import Link, Step
from derive.core.tree import Node
from derive.exact.numbers.value import Value
from derive.explain.worked.calculation import Task
from derive.explain.worked.numerals import is_unevaluated, with_literals
from derive.explain.worked.quantity import Quantity
from derive.explain.worked.scope import Scope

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


class Test(NamedTuple):
    """What a point is, such as 'a saddle point' or '' for unknown, and why."""

    kind: str
    step: Step


def classify(planner: Planner, task: Task, result: Quantity) -> None:
    """Adds the second derivative test at each solution, unless the points are only candidates for something else."""
    derived, scope = planner.derived, task.scope
    second = None if scope.bound or task.minor else _second_derivative(derived, task.node)
    others = [part for node in planner.asked if node is not task.label for part in derived.parts(node)]
    if second is None or (task.label not in planner.asked and any(part.op == "vcat" for part in others)):
        return
    if not (steps := [test.step for test in tests_at(scope, task.node, result.value)]):
        return
    typed = [derived.formula_of(node) for node in planner.asked]
    if any(second in formula.walk() for formula in typed):
        planner.closing.append(Step(("Classify the stationary points",), substeps=tuple(steps)))
        return
    planner.remark(f"To classify the points, take the {'second derivative' if second.op == 'diff' else 'Hessian'}:")
    derivation = derived.derivation(second) if second.op == "diff" else ()
    planner.add_derivation(*derivation or [Step((), second, (Link("=", derived.lower(second)),))])
    for step in steps:
        planner.note(step)


def _second_derivative(derived: Derived, search: Node) -> Node | None:
    """That of the function whose stationary points are sought, if they are."""
    if search.op not in ("solve", "solutions"):
        return None
    variable, left, right = search.args
    left = derived.formula_of(left)
    is_zero = right.op == "zeros" or all(part.op == "matrix" or part is build.ZERO for part in right.walk())
    if left.op not in ("diff", "grad") or left.args[1] is not variable or not is_zero or not left.args[0].is_scalar:
        return None
    if variable.is_scalar:
        return build.make("diff", left, variable)
    return build.make("hessian", left.args[0], variable) if variable.shape.is_column else None


def tests_at(scope: Scope, search: Node, value: Value) -> list[Test]:
    """A test for each stationary point, if all the points and their Hessians have short forms."""
    second = None if value.is_formula else _second_derivative(scope.derived, search)
    if second and len(points := points_of(search, value)) <= _MOST_POINTS:
        with suppress(SheetError):
            tests = [test for point in points if (test := _test(scope, search, second, point))]
            return tests if len(tests) == len(points) else []
    return []


def _test(scope: Scope, search: Node, second: Node, point: Value) -> Test | None:
    def written(value: Value) -> Node | None:
        form = None if value.is_formula else value.written(_LONGEST_ENTRY)
        return None if form is None or is_unevaluated(form) else with_literals(form, scope.in_decimals(search))

    variable, where, kind = search.args[0], written(point), ""
    matrix = where and written(scope.value(build.at(second, {variable: where})))
    if where is None or matrix is None:
        return None
    spectrum = scope.value(matrix if matrix.is_scalar else build.make("eigenvalues", matrix))
    signs = frozenset(entry.sign() for entry in spectrum.entries())
    if None in signs:
        return None
    at = ("At ", build.compare("=", variable, where))
    if signs in _KINDS:
        sign, kind = _KINDS[signs]  # type: ignore[index]
        verdict = f"{sign}{'' if matrix.is_scalar else ' definite'}, so this is {kind}."
    elif {1, -1} <= signs:
        kind = "a saddle point"
        verdict = f"indefinite, so this is {kind}."
    else:
        verdict = f"{'zero' if matrix.is_scalar else 'singular'}, so the test says nothing."
    if matrix.is_scalar:
        value = (matrix, ", which is ") if signs != {0} else ()
        return Test(kind, Step((*at, " the second derivative is ", *value, verdict)))
    if len(matrix.args) == 4:
        determinant, trace = (written(scope.value(build.make(op, matrix))) for op in ("det", "tr"))
        facts = (
            determinant
            and trace
            and ("Its determinant is ", determinant, *(" and its trace is ", trace) * (len(signs) == 1))
        )
    else:
        facts = (values := written(spectrum)) and ("Its eigenvalues are the entries of ", values)
    return Test(kind, Step((*at, " it is ", matrix, ". ", *((*facts, ". ") if facts else ()), f"It is {verdict}")))

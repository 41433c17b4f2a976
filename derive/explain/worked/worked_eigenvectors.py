"""Eigenvectors, from the null space of A − λI for each eigenvalue."""

from __future__ import annotations

from functools import reduce
from itertools import groupby, pairwise
from math import lcm
from typing import TYPE_CHECKING

from derive.core import build
from derive.core.operations import SINGULAR
from derive.core.steps import Link, Phrase, Step
from derive.core.tree import Node
from derive.exact.numbers.value import Value
from derive.explain.worked import eigen_statements as statements
from derive.explain.worked.calculation import Task
from derive.explain.worked.eigen_statements import MOST_ROWS, Space
from derive.explain.worked.numerals import rational
from derive.explain.worked.quantity import Quantity
from derive.explain.worked.scope import Scope, fixed_shape
from derive.explain.worked.worked_eigen import show_real_roots
from derive.explain.worked.worked_elimination import as_matrix, eliminate

if TYPE_CHECKING:
    from derive.explain.worked.planner import Planner


def by_eigenspaces(planner: Planner, task: Task, result: Quantity) -> None:
    source = statements.matrix_of(task.node)
    if (spaces := statements.spaces_of(task.scope, source)) is None:
        planner.remark("The columns are a basis of each eigenspace in turn, from the largest real eigenvalue down.")
        return planner.calculate(task, result)
    _show_spaces(planner, task, spaces)
    if task.label.op == "name" or task.minor:
        planner.remark("As columns, each with its free unknown at 1, these vectors give:")
        task = task._replace(is_stated=True)
        return planner.calculate(task, result)
    return planner.conclude(task)


def _show_spaces(planner: Planner, task: Task, spaces: list[Space]) -> None:
    source, scope = statements.matrix_of(task.node), task.scope
    matrix = planner.quantity(source, scope)
    if sum(len(space.places) for space in spaces) == matrix.size[0]:
        planner.quantity(build.make("eigenvalues", source), scope)
    else:
        show_real_roots(planner, matrix)
    for space in spaces:
        stated = statements.space_stated(scope, task.node, space, spaces)
        assert stated.start
        is_vector = stated.start.op == "local"
        unknown = stated.start if is_vector else planner.unused_letter("v", fixed_shape(matrix.size[0], 1))
        _solve_for(planner, matrix, space.value, unknown)
        free = "One unknown is" if len(space.basis) == 1 else f"{len(space.basis)} unknowns are"
        planner.remark(f"{free} free, so the solutions are" + (" the multiples of" if is_vector else ":"))
        planner.note(stated)


def _solve_for(planner: Planner, matrix: Quantity, value: Node, unknown: Node) -> None:
    label = statements.shifted(matrix.label, matrix.size[0], value)
    numbers = planner.slots.true_value(statements.shifted(planner.slots.whole(matrix), matrix.size[0], value))
    shifted = planner.new_quantity(label, numbers, matrix.decimals)
    opening = ("For the eigenvalue ", value, ", solve ", build.compare("=", build.times(label, unknown), build.ZERO))
    if earlier := planner.reductions.get((matrix, value)):
        planner.note(Step((*opening, ", with the rows as they were reduced above:"), as_matrix(earlier.rows)))
    elif shifted.is_short_rational:
        planner.reductions[matrix, value] = eliminate(planner, (*opening, ":"), shifted, keeps_caption=True)
    else:
        relation = "=" if shifted.has_closed_form else "≈"
        planner.note(Step((*opening, ":"), label, (Link(relation, shifted.exact_form()),)))


def by_null_spaces(planner: Planner, task: Task, result: Quantity) -> None:
    source = task.node.args[0]
    if statements.is_wanted_as_spaces(task.scope, task.node) and (spaces := statements.spaces_of(task.scope, source)):
        _show_spaces(planner, task, spaces)
        return planner.conclude(task)
    matrix = planner.quantity(source, task.scope)
    values = planner.quantity(build.make("eigenvalues", source), task.scope)
    size = matrix.size[0]
    is_worked = 1 < size <= MOST_ROWS and matrix.is_short_rational and not result.value.is_formula
    if size == 2 and not values.value.is_formula and values.fraction(0, 0) is None and matrix.entry(0, 1).sign():
        return _normalise(planner, task, result, from_first_row(planner, source, task.scope, values))
    if is_worked and matrix.is_diagonal:
        planner.remark("The coordinate axes are eigenvectors of a diagonal matrix.")
    elif is_worked and values.has_closed_form:
        directions = [direction_of(planner, result, position) for position in range(size)]
        if all(each.has_closed_form for each in directions):
            solve_for_each(planner, matrix, values, directions)
            return _normalise(planner, task, result, directions)
    planner.remark("Each column is a unit eigenvector, in the same order, with its first non-zero entry positive.")
    if remark := repeated_eigenvalue(values.value):
        planner.note(Step(remark))
    return planner.calculate(task, result)


def repeated_eigenvalue(values: Value) -> Phrase:
    """A warning that the eigenvectors are not the only ones, if some eigenvalue certainly repeats."""
    for k, (larger, smaller) in enumerate(pairwise(values.entries()), 1):
        if larger.equals(smaller):
            advice = "Any other orthonormal basis of a repeated eigenvalue's eigenspace serves as well as the one given"
            return (f"Eigenvalues {k} and {k + 1} are equal. {advice} here.",)
    return ()


def _new_direction(planner: Planner, place: int, size: int) -> Node:
    """uᵢ, unless that would pass for a left singular vector."""
    sheet = planner.sheet
    is_taken = "U" in {*sheet.definitions, *sheet.symbols} or any(
        part.op in SINGULAR for part in planner.derived.parts(*planner.asked)
    )
    return planner.new_letter(f"{'w' if is_taken else 'u'}{place}", fixed_shape(size, 1))


def from_first_row(planner: Planner, source: Node, scope: Scope, values: Quantity, count: int = 2) -> list[Quantity]:
    """For a 2×2 matrix, the first row of (A − λI)v = 0 gives each direction."""
    is_named = values.label.name in planner.sheet.definitions and scope is planner.root
    roots = values.label if is_named else build.make("eigenvalues", source)
    corner, beside = (build.index(source, build.ONE, column) for column in (build.ONE, build.TWO))
    planner.remark("For each eigenvalue, the first row of the eigenvector equation gives the direction:")
    directions = []
    for position in range(1, count + 1):
        root = build.index(roots, build.number(position))
        is_positive = scope.value(beside).sign() == 1
        entries = (beside, build.sub(root, corner)) if is_positive else (build.neg(beside), build.sub(corner, root))
        letter = _new_direction(planner, position, 2)
        directions.append(planner.work(Task(letter, build.matrix(entries), scope, minor=True)))
    return directions


def direction_of(planner: Planner, vectors: Quantity, position: int) -> Quantity:
    """An eigenvector scaled as a hand would find it: to whole numbers, or else to start with 1."""
    column = [planner.slots.entry(vectors, i, position) for i in range(vectors.size[0])]
    first = next((entry for entry in column if planner.slots.true_value(entry).sign()), build.ONE)
    value = planner.slots.true_value(build.div(build.matrix(column), first))
    exact = [entry for entry in map(rational, value.entries()) if entry is not None]
    if len(exact) == len(column):
        common = lcm(*[entry.denominator for entry in exact])
        value = planner.root.value(build.matrix([build.number(entry * common) for entry in exact]))
    return planner.new_quantity(first, value, False)


def solve_for_each(planner: Planner, matrix: Quantity, values: Quantity, directions: list[Quantity]) -> None:
    """For each eigenvalue, the solutions of (A − λI)u = 0."""
    for position, direction in enumerate(directions):
        direction.label = _new_direction(planner, position + 1, matrix.size[0])
    for value, group in groupby(enumerate(directions), key=lambda pair: values.quoted(pair[0], 0, exactly=True)[0]):
        found = [direction for _, direction in group]
        _solve_for(planner, matrix, value, found[0].label)
        if found[1:]:
            planner.remark(f"With {len(found)} free unknowns, any {len(found)} orthogonal solutions serve:")
        for direction in found:
            direction.shows_closed_form = True
            planner.note(Step((), direction.label, (Link("=", direction.exact_form()),)))


def _normalise(planner: Planner, task: Task, result: Quantity, directions: list[Quantity]) -> None:
    planner.remark("Divide each by its length, to get the unit eigenvectors as columns.")
    scope = reduce(Scope.with_quantity, directions, task.scope)
    columns = [build.div(direction.label, build.make("norm", direction.label)) for direction in directions]
    planner.plan_from(task.then(build.make("hcat", *columns), scope), result)

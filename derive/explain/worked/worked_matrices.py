"""Inverses, determinants, powers, ranks and null spaces of small matrices."""

from __future__ import annotations

from typing import TYPE_CHECKING

from derive.core import build
from derive.core.steps import Link, Step, listed
from derive.core.tree import Node
from derive.explain.worked.calculation import Task
from derive.explain.worked.eigen_statements import is_operand, span_of, whole_columns
from derive.explain.worked.listings import stated_in_symbols
from derive.explain.worked.named_methods import names_method
from derive.explain.worked.numerals import laid_out, scaled
from derive.explain.worked.quantity import Quantity
from derive.explain.worked.worked_determinants import minor_of
from derive.explain.worked.worked_elimination import (
    ROW_REDUCTION,
    Rows,
    as_matrix,
    determinant,
    eliminate,
    is_small,
    operand,
    rows_of,
)
from derive.explain.worked.worked_systems import inverted, null_directions, say_if_nonzero

if TYPE_CHECKING:
    from derive.explain.worked.planner import Planner

# The highest power that is multiplied out, and that of a matrix with up to three rows.
_MOST_FACTORS, _MOST_SQUARED = 4, 12
_MOST_INVERTED = 5
_ADJUGATE = "adjugate|adjoint|cofactor"


def by_inverting(planner: Planner, task: Task, result: Quantity) -> None:
    matrix = planner.quantity(task.node.args[0], task.scope)
    size, whole = matrix.size[0], planner.slots.whole(matrix)
    if size == 1:
        return planner.calculate(task, result, [build.div(build.ONE, whole)], build.div(build.ONE, whole))
    is_reducible = not matrix.value.is_formula and is_small(matrix) and size <= _MOST_INVERTED
    is_chosen = is_reducible and names_method(planner.sheet, ROW_REDUCTION, task.label)
    if 0 < size <= 8 and matrix.is_diagonal and not is_chosen:
        inverses = [build.div(build.ONE, row[i]) for i, row in enumerate(rows_of(planner, matrix))]
        line = as_matrix([[inverses[i] if i == j else build.ZERO for j in range(size)] for i in range(size)])
        return planner.calculate(task, result, [line], line)
    if size == 2 and not is_chosen:
        rows = rows_of(planner, matrix)
        if matrix.value.is_formula:
            divisor = determinant(rows)
            say_if_nonzero(planner, planner.new_quantity(divisor, planner.slots.true_value(divisor), matrix.decimals))
        line = _by_formula(rows)
        return planner.calculate(task, result, [line], line)
    if size == 3 and (
        matrix.value.is_formula or (matrix.stays_exact and names_method(planner.sheet, _ADJUGATE, task.label))
    ):
        return _by_adjugate(planner, task, result, matrix)
    if not is_reducible:
        return planner.calculate(task, result, [], build.make("inv", whole))
    identity = [[build.number(int(i == j)) for j in range(size)] for i in range(size)]
    caption = ("Reduce ", matrix.label, " to the identity; the same row operations turn the identity into its inverse:")
    reduced = eliminate(planner, caption, matrix, identity)
    if size == 2 and matrix.stays_exact and names_method(planner.sheet, "formula|ad *[-−] *bc", task.label):
        planner.remark("The right half is the inverse. The formula for a 2×2 matrix agrees:")
        return planner.calculate(task, result, [_by_formula(rows_of(planner, matrix))])
    return planner.calculate(task, result, [], as_matrix([row[size:] for row in reduced.rows]))


def _by_formula(rows: Rows) -> Node:
    (a, b), (c, d) = rows
    return build.mul(build.div(build.ONE, determinant(rows)), as_matrix([[d, build.neg(b)], [build.neg(c), a]]))


def _by_adjugate(planner: Planner, task: Task, result: Quantity, matrix: Quantity) -> None:
    """With a symbol in the matrix, a pivot might be 0, so the inverse comes from the cofactors."""
    volume = planner.quantity(build.make("det", task.node.args[0]), task.scope)
    rows, divisor = rows_of(planner, matrix), planner.slots.whole(volume)

    def cofactor(i: int, j: int) -> Node:
        return scaled(build.number((-1) ** (i + j)), build.make("det", as_matrix(minor_of(rows, i, j))))

    minors = laid_out(*matrix.size, lambda i, j: cofactor(j, i))
    adjugate = planner.new_quantity(minors, planner.slots.true_value(minors), matrix.decimals)
    planner.remark("The inverse is the transposed matrix of cofactors, divided by the determinant.")
    say_if_nonzero(planner, volume)
    lines = [build.mul(build.div(build.ONE, divisor), part) for part in (minors, planner.slots.whole(adjugate))]
    planner.calculate(task, result, lines if adjugate.has_closed_form else lines[:1])


def by_pseudo_inverting(planner: Planner, task: Task, result: Quantity) -> None:
    matrix, scope = task.node.args[0], task.scope
    (rows, cols), shown = scope.size(matrix), scope.shown(matrix)
    rank = scope.integers(build.make("rank", matrix))[0] if min(rows, cols) <= 8 else None
    transposed = build.flipped(matrix)
    if rank == rows == cols:
        reason, formula = " is invertible.", build.make("inv", matrix)
    elif rank == cols:
        reason = " has independent columns."
        formula = build.make("matmul", build.make("inv", build.make("matmul", transposed, matrix)), transposed)
    elif rank == rows:
        reason = " has independent rows."
        formula = build.make("matmul", transposed, build.make("inv", build.make("matmul", matrix, transposed)))
    elif rank == 1:
        reason, formula = " has rank 1.", build.div(transposed, build.power(build.make("norm", matrix), build.TWO))
    else:
        return planner.calculate(task, result)
    planner.remark(shown, reason)
    return planner.plan_from(task.then(formula), result)


def by_powering(planner: Planner, task: Task, result: Quantity) -> None:
    if inverted(task.node):
        return by_inverting(planner, task, result)
    matrix, (power,) = task.node.args[0], task.scope.integers(task.node.args[1])
    if not 2 <= power <= (_MOST_SQUARED if task.scope.size(matrix)[0] <= 3 else _MOST_FACTORS):
        whole = planner.slots.whole(planner.quantity(matrix, task.scope))
        line = build.make("matpow", whole, build.number(power))
        return planner.calculate(task, result, [line], line)
    parts = (power - 1, 1) if power % 2 else (power // 2,) * 2
    factors = [matrix if part == 1 else build.make("matpow", matrix, build.number(part)) for part in parts]
    return planner.plan_from(task.then(build.make("matmul", *factors)), result)


def by_rank_and_nullity(planner: Planner, task: Task, result: Quantity) -> None:
    matrix, scope = task.node.args[0].args[0], task.scope
    if result.value.is_formula or planner.knows(task.node.args[0], scope):
        return planner.calculate(task, result)
    formula = build.sub(build.number(scope.size(matrix)[1]), build.make("rank", matrix))
    reason = Link("=", scope.shown(formula), ("rank–nullity: the number of columns less the rank",))
    return planner.plan_from(task.then(formula)._replace(reasons=(reason,)), result)


def by_reducing(planner: Planner, task: Task, result: Quantity) -> None:
    """The rank counts the pivots, and the null space has a direction for each other column."""
    is_plain = result.value.is_formula and not task.scope.bound
    if is_plain and (found := task.scope.evaluator.derivations.of(task.node)):
        planner.add_derivation(*found.steps)
        return planner.conclude(task, *stated_in_symbols(task.label, found.answers[0]))
    if task.node.op == "rank" and planner.knows(
        other := build.make("rank", build.flipped(task.node.args[0])), task.scope
    ):
        reason = Link("=", task.scope.shown(other), ("row rank equals column rank",))
        if reason.node is not task.scope.shown(task.node):
            return planner.calculate(task.then(other)._replace(reasons=(reason,)), result)
    matrix = operand(planner, task.node.args[0], task.scope)
    if matrix.value.is_formula or 0 in matrix.size or not is_small(matrix):
        return planner.calculate(task, result)
    if (matrix,) not in planner.reductions:
        planner.reductions[matrix,] = eliminate(planner, ("Reduce the rows of ", matrix.label, ":"), matrix)
    reduced = planner.reductions[matrix,]
    count, width = len(reduced.pivots), matrix.size[1]
    pivots = "There is one pivot" if count == 1 else f"There are {count or 'no'} pivots"
    if task.node.op == "rank":
        planner.remark(f"{pivots}.")
        return planner.calculate(task, result)
    free = [(str(column + 1),) for column in range(width) if column not in reduced.pivots]
    if not free:
        planner.remark("Every column has a pivot, so only the zero vector is sent to zero.")
    elif len(free) == 1:
        planner.remark(f"Column {free[0][0]} has no pivot. Set its unknown to 1, and the rows give the others.")
    else:
        rule = "Set one of their unknowns to 1 and the rest to 0, in turn, and the rows give the others."
        planner.remark("Columns ", *listed(free), f" have no pivot. {rule}")
    columns = whole_columns(result.value) if free else []
    if columns is not None and not task.forms:
        kernel, span = task.scope.shown(task.node), span_of(columns)
        if not free or not is_operand(task.scope, task.node):
            entries = result.value.fractions() or []
            if any(entry.denominator > 1 for entry in entries):
                vectors = [(build.matrix(map(build.number, entries[j :: len(free)])),) for j in range(len(free))]
                planner.remark(
                    "That gives ", *listed(vectors), ". Any multiple serves as well, so clear the fractions."
                )
            return planner.conclude(task, task.label, *[Link("=", kernel)] * (task.label is not kernel), span)
        if task.label is not kernel:
            planner.note(Step((), kernel, (span,)))
            planner.remark("The basis that the rows give, as a matrix, is" if free[1:] else "The rows give the vector")
            task = task._replace(is_stated=True)
    return planner.calculate(task, result, [], null_directions(reduced, width))

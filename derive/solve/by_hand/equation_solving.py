"""solve and solutions: the method that suits an equation in a number, a few entries or a matrix."""

from __future__ import annotations

from derive.algebra.simplify.terms import write
from derive.core import build
from derive.core.tree import Node
from derive.solve.by_hand import by_pieces, matrix_equations, small_systems
from derive.solve.by_hand.plain_conditions import require
from derive.solve.by_hand.provisos import Stuck
from derive.solve.by_hand.scalar_equations import Line, solved
from derive.solve.by_hand.write_up import Derivation, WriteUp


def solve_equation(work: WriteUp, left: Node, right: Node) -> Derivation:
    search, unknown, residual, algebra = work.search, work.unknown, build.sub(left, right), work.algebra
    if unknown.is_scalar and residual.is_scalar and residual.contains("cases") and by_pieces.joints(work, residual):
        return by_pieces.inverted(work, *((left, right) if algebra.varies(left) else (right, left)))
    work.admit(left, right)
    for base in work.loose_powers(residual):
        if work.provisos.varies(base) or base.reads_locals:
            raise Stuck
        require(algebra, base, ">")
    if unknown.is_scalar and residual.is_scalar:
        found = solved(algebra, Line(left, right))
        work.equations((), found.lines)
        answers = work.allowed(found, unknown)
        for answer in answers:
            work.place(answer, residual)
    elif small_systems.is_by_entries(residual, unknown) and residual.shape.is_column:
        rows = range(residual.shape.rows.fixed or 0)
        lefts, rights = ([algebra.tidy.visit(build.entry(side, row, 0)) for row in rows] for side in (left, right))
        lines = [Line(a, b) for a, b in zip(lefts, rights)]
        answers = small_systems.solve(work, ("The equations are",), lines)
    elif search.op == "solve" and (lines := matrix_equations.solved_between(algebra, left, right)):
        work.equations((), [Line(left, right), *lines])
        answers = [lines[-1].right]
        work.place(answers[0], residual)
    else:
        form = matrix_equations.linear_form(algebra, residual)
        if search.op == "solutions" or form.matrix.shape.rows != form.matrix.shape.cols:
            raise Stuck
        require(algebra, write([form.scale]), "!=")
        lines = matrix_equations.solved_linear(algebra, form)
        is_repeat = algebra.tidy.visit(lines[0].left) is algebra.tidy.visit(left)
        work.equations((), [*[Line(left, right)] * (not is_repeat), *lines])
        answers = [lines[-1].right]
        work.place(answers[0], residual)
    if search.op == "solve" and len(answers) > 1:
        raise Stuck
    return work.finished(answers)

"""The rank and the null space of a matrix in symbols, where it is definite, invertible or an outer product."""

from __future__ import annotations

from derive.algebra.properties.definiteness import factors_of
from derive.algebra.simplify.terms import write
from derive.core import build
from derive.core.steps import Link, Step, listed
from derive.core.tree import SINGLE, Node, Shape
from derive.solve.by_hand.matrix_equations import is_invertible
from derive.solve.by_hand.provisos import Stuck
from derive.solve.by_hand.rearranging import Algebra
from derive.solve.by_hand.write_up import Derivation


def _without_invertible_ends(algebra: Algebra, matrix: Node) -> Node | None:
    """rank(B), for the matrix PBQ with P and Q invertible."""
    factors = list(
        factors_of((matrix.op == "name" and algebra.provisos.background.sheet.formula_or_given(matrix.name)) or matrix)
    )
    count = len(factors)
    for end in (0, -1):
        while (
            factors[1:]
            and factors[end].shape.rows == factors[end].shape.cols
            and algebra.provisos.holds(is_invertible(factors[end]))
        ):
            del factors[end]
    return build.make("rank", factors[0]) if len(factors) == 1 < count else None


def rank_or_null_space(algebra: Algebra, node: Node) -> Derivation:
    """A null space comes to that of one row, or to a basis of no vectors."""
    provisos, matrix = algebra.provisos, node.args[0]
    opened = algebra.tidy.visit(provisos.background.opened(matrix))
    x = provisos.background.new_letter("xvuy", Shape(matrix.shape.cols, SINGLE))
    is_square = matrix.shape.rows == matrix.shape.cols
    if is_square and ((kind := provisos.definiteness(opened)) == "definite" or provisos.holds(is_invertible(opened))):
        reason = " is positive definite, so invertible" if kind == "definite" else " is invertible"
        if node.op == "rank":
            return Derivation((build.cols(matrix),), (), (Step((matrix, f"{reason}. Its columns are independent.")),))
        vanishes = build.compare("=", build.times(matrix, x), build.ZERO)
        step = Step((matrix, f"{reason}. So ", vanishes, " only for ", build.compare("=", x, build.ZERO), "."))
        return Derivation((build.make("zeros", build.cols(matrix), build.ZERO),), (), (step,))
    if node.op == "rank" and (kept := _without_invertible_ends(algebra, matrix)):
        caption = ("Multiplying by an invertible matrix does not change the rank:",)
        if count := provisos.background.exact(provisos.background.opened(kept)):
            return Derivation((count,), (), (Step(caption, node, (Link("=", kept), Link("=", count))),))
    scalars, rest = algebra.tidy.term(opened).split_scalars()
    column, *others = factors_of(write([rest]))
    if len(others) != 1 or not column.shape.is_column or not provisos.side(write([scalars])):
        raise Stuck
    row, vectors = others[0], dict.fromkeys([column, algebra.tidy.visit(build.transpose(others[0]))])
    if not all(provisos.side(build.times(build.transpose(v), v)) == 1 for v in vectors):
        raise Stuck
    inner = build.times(row, x)
    image = build.mul(
        inner if not scalars.factors and scalars.coefficient == 1 else build.mul(write([scalars]), inner), column
    )
    steps = [Step(("For any ", x, ","), build.times(matrix, x), (Link("=", image),))]
    if node.op == "rank":
        multiple = ("Every column of ", matrix, " is a multiple of ", column, ", and not all are zero, as ")
        nonzero = listed([(build.compare("!=", v, build.ZERO),) for v in vectors])
        return Derivation((build.ONE,), (), (Step((*multiple, *nonzero, ".")),))
    said = (
        "As ",
        build.compare("!=", column, build.ZERO),
        ", this is zero just when ",
        build.compare("=", inner, build.ZERO),
    )
    dimension = build.sub(build.cols(matrix), build.ONE)
    steps.append(Step((*said, ". These vectors form a subspace of dimension ", dimension, ".")))
    return Derivation((build.make("nullspace", row),), (), tuple(steps))

"""A quadratic form on the unit sphere is greatest at its first eigenvector, and least at its last."""

from __future__ import annotations

from derive.algebra.simplify.terms import filled, write
from derive.core import build
from derive.core.steps import Link, Step
from derive.solve.by_hand.lagrangians import Task
from derive.solve.by_hand.matrix_equations import linear_form
from derive.solve.by_hand.provisos import Stuck
from derive.solve.by_hand.workroom import Tests, Worked, results, without
from derive.solve.outcomes import WORDINGS


def extreme_direction(task: Task, constraints: Tests) -> Worked | None:
    """None unless the programme is of this kind. Both signs do equally well, so the first entry is taken positive."""
    room, (w, *more), words = task.room, task.unknowns, WORDINGS[task.goal]
    if more or w.is_scalar or not w.shape.is_column or task.bounds or task.degree(task.objective) != 2:
        return None
    algebra, square = room.algebra((), w), build.times(build.transpose(w), w)
    signs = [build.compare(relation, build.index(w, build.ONE), build.ZERO) for relation in (">", ">=")]
    sphere, *others = without(constraints, signs) or signs
    length = sphere.args[0]
    is_length = length is build.make("norm", w)
    if others or (sphere.relation, sphere.args[1]) != ("=", build.ONE):
        return None
    if not is_length and not algebra.provisos.same(length, square):
        return None
    gradient = room.opened(build.make("grad", task.objective, w))
    form = linear_form(algebra, gradient, 1)
    if not algebra.provisos.same(form.right, filled("zeros", form.right)):
        return None
    # The sign and the scale stay outside, so that the matrix is the one that the sheet has.
    turn = -1 if all(term.coefficient < 0 for term in algebra.tidy.terms(form.matrix)) else 1
    matrix, scale = algebra.tidy.visit(build.mul(build.number(turn), form.matrix)), write([form.scale.scaled(turn)])
    scale = algebra.neat(build.div(scale, build.TWO))
    quadratic = build.times(build.times(build.transpose(w), matrix), w)
    if matrix.is_scalar or not algebra.provisos.same(room.opened(task.objective), build.mul(scale, quadratic)):
        raise Stuck
    is_first, size = algebra.provisos.side(scale) * words.sign < 0, build.rows(w)
    place, neighbour = (build.ONE, build.TWO) if is_first else (size, algebra.neat(build.sub(size, build.ONE)))
    values, vector = (
        build.make("eigenvalues", matrix),
        build.index(build.make("eigenvectors", matrix), build.ALL, place),
    )
    extreme, letter = build.index(values, place), build.local(room.new_name(("lambda", "nu", "mu")).name)
    name, end = build.local(room.new_name("LFG").name), "greatest" if is_first else "least"
    lagrangian = build.sub(quadratic, build.mul(letter, build.sub(square, build.ONE)))
    image, multiple = build.times(matrix, w), build.mul(letter, w)
    slope = build.sub(build.mul(build.TWO, image), build.mul(build.TWO, multiple))
    steps = (
        *[Step((f"The objective is {words.least} where ", quadratic, f" is {end}."))] * (scale is not build.ONE),
        Step(("With the multiplier ", letter, ", the Lagrangian is"), name, (Link("=", lagrangian),)),
        Step(("Differentiate with respect to ", w, ":"), build.make("grad", name, w), (Link("=", slope),)),
        Step(
            (
                "The sphere is closed and bounded, so there is an optimum, and there this is zero: ",
                *(build.compare("=", image, multiple), ". So ", w, " is a unit eigenvector, at which "),
                *(build.compare("=", quadratic, letter), f". The {end} eigenvalue is therefore best."),
            )
        ),
        Step(("Both ", w, " and ", build.neg(w), " do equally well. Take the one with ", signs[0], ".")),
        results(("So",), {w: vector}),
    )
    conditions = (
        build.compare(">" if is_first else "<", extreme, build.index(values, neighbour)),
        build.compare(">", build.index(vector, build.ONE), build.ZERO),
    )
    multiplier = algebra.neat(build.mul(build.mul(build.number(-words.sign * (1 + is_length)), scale), extreme))
    multipliers = {sphere: multiplier, **dict.fromkeys(signs, build.ZERO)}
    return Worked({w: vector}, conditions, conditions, steps, (signs[0],) * (not constraints[1:]), multipliers)

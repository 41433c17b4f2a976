"""An equation whose unknown is inside vectors or matrices: each side is worked out, and then it is solved."""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import suppress
from functools import reduce
from typing import TYPE_CHECKING

from derive.algebra.simplify.as_written import letters_of
from derive.algebra.simplify.rational_functions import TooBig
from derive.algebra.simplify.terms import write
from derive.core import build
from derive.core.steps import Phrase, Step, listed
from derive.core.substitute import substitute
from derive.core.tree import Node
from derive.exact.numbers.value import Formula
from derive.explain.worked.calculation import Calculation, Task
from derive.explain.worked.numerals import by_degree, typed_entries
from derive.explain.worked.quantity import Quantity
from derive.explain.worked.scope import SEALED, Scope
from derive.explain.worked.stationary_points import points_of

if TYPE_CHECKING:
    from derive.explain.worked.planner import Planner
    from derive.solve.by_hand.write_up import Derivation

_MOST_EQUATIONS = 6
Sides = tuple[Node, Node]


def written_out(planner: Planner, task: Task, result: Quantity) -> Derivation | None:
    """Plans the working of each side, and returns that of the scalar equations if they can be solved by hand."""
    from derive.solve.by_hand.provisos import Stuck
    from derive.solve.equations.minors import stated_rank

    (unknown, left, right), scope = task.node.args, task.scope
    parts = [part for side in (left, right) for part in planner.derived.parts(side)]
    if scope.bound or unknown.op != "name" or planner.derived.meaning(unknown.name):
        return None
    is_whole = any(unknown in part.args and not (part.op == "index" and part.is_scalar) for part in parts)
    is_whole = unknown in (left, right) or is_whole
    if all(part.is_scalar for part in parts) or (is_whole and not unknown.is_scalar):
        return None
    rank = stated_rank(left, right)
    values = [scope.value(side) for side in ([rank[0]] if rank else (left, right))]
    if any(isinstance(value, Formula) or not (rank or value.rows * value.cols <= _MOST_EQUATIONS) for value in values):
        return None
    if rank:
        caption, equations = _minors(planner, task, *rank)
    else:
        lefts, rights = (_worked(planner, task, side) for side in (left, right))
        # A characteristic polynomial that was asked for has been left in factors.
        is_factorised = left.op == "name" and left in planner.asked and any(part.op == "det" for part in parts)
        if is_factorised and right is build.ZERO and unknown.is_scalar and left.is_scalar:
            with suppress(Stuck, TooBig):
                lefts = [write([scope.evaluator.derivations.algebra(unknown).factorised(lefts[0])])]
        count = max(len(lefts), len(rights))
        equations = list(zip(lefts * (count // len(lefts)), rights * (count // len(rights))))
        stated = build.compare("=", left, right)
        caption = ("So ", stated, " becomes") if count == 1 else ("Entry by entry, ", stated, " says")
    others = {free for side in equations[0] for free in side.free if free.name != unknown.name} if equations else ()
    if len(equations) == len(others) == 1 and result.value.rows and not result.value.is_formula:
        caption, equations = _by_coefficients(planner, equations[0], *others) or (caption, equations)
    equations = [sides for sides in dict.fromkeys(equations) if not scope.value(sides[0]).equals(scope.value(sides[1]))]
    return _solved(planner, task, result, caption, equations, rank) if equations else None


def by_multiplying(planner: Planner, task: Task, result: Quantity) -> bool:
    """AX = C, XB = C or AXB = C in numbers, for a matrix X: each factor is undone from its own side."""
    (unknown, *sides), scope = task.node.args, task.scope
    if task.node.op != "solve" or unknown.shape.is_column or scope.bound or result.value.is_formula:
        return False
    product, known = sides if unknown in sides[0].free else sides[::-1]
    letters = list(letters_of(product))
    others = [part for part in (*letters, known) if part is not unknown]
    if product.op != "matmul" or len(others) != len(letters):
        return False
    if any(part.is_scalar or unknown.name in planner.derived.depends_on(part) for part in others):
        return False
    place = letters.index(unknown)
    undoing = {
        side: _undoing(scope, reduce(build.times, factors), side)
        for side, factors in (("left", letters[:place]), ("right", letters[place + 1 :]))
        if factors
    }
    formula = known
    for side, (inverse, _) in undoing.items():
        formula = build.times(inverse, formula) if side == "left" else build.times(formula, inverse)
    if not scope.value(formula).equals(result.value):
        return False
    # Where R = solve(Q*M = A, M), the letter M has no other use.
    name = task.label if task.label.op == "name" else unknown
    stated = build.compare("=", *[substitute(side, {unknown: name}) for side in sides])
    planner.prepare(formula, scope)
    for count, (side, (inverse, why)) in enumerate(undoing.items()):
        planner.remark(
            *why, ", so multiply ", *((stated, " ") if not count else ()), f"on the {side} by ", inverse, "."
        )
    caption = ("Solve for ", name) if task.caption == ("Solve for ", unknown) else task.caption
    planner.plan_from(task._replace(node=formula, caption=caption), result)
    return True


def _undoing(scope: Scope, factor: Node, side: str) -> tuple[Node, Phrase]:
    """What undoes a factor on that side of the unknown, and why. With dependent lines it has no value."""
    flipped, lines = build.transpose(factor), "columns" if side == "left" else "rows"
    gram = build.times(flipped, factor) if side == "left" else build.times(factor, flipped)
    identity = build.make("eye", build.number(scope.size(gram)[0]))
    if scope.value(gram).equals(scope.value(identity)):
        return flipped, (f"The {lines} of ", factor, " are orthonormal: ", build.compare("=", gram, identity))
    if len(set(scope.size(factor))) == 1:
        return build.make("inv", factor), ("The matrix ", factor, " is invertible")
    parts = (build.make("inv", gram), flipped)
    return build.times(*parts[:: 1 if side == "left" else -1]), (f"The {lines} of ", factor, " are independent")


def _has_arrays(node: Node) -> bool:
    return not all(part.is_scalar for part in node.walk())


def _worked(planner: Planner, task: Task, side: Node) -> list[Node]:
    """The entries of a side, in terms of the unknown."""
    scope = task.scope
    planner.prepare(side, scope)
    # A name with no givens behind it has had no step, though it may hide a sum or a product.
    for name in side.free:
        formula = planner.formula(name.name) if name.is_scalar and name not in planner.asked else None
        has_step = any(isinstance(item, Calculation) and item.task.label is name for item in planner.items)
        if formula and not has_step and not formula.contains(*SEALED) and _has_arrays(formula):
            planner.work(Task(name, formula, scope, minor=True))
    is_plain = side.op in ("ones", "zeros", "eye") or not _has_arrays(side)
    if not side.args or typed_entries(side) or (is_plain and not side.contains("det", "call", "at", "fold")):
        quantity = planner.new_quantity(side, scope.value(side), scope.in_decimals(task.node))
    else:
        quantity = planner.quantity(side, scope)
    entries = [by_degree(quantity.quoted(*cell, exactly=True)[0]) for cell in quantity.cells]
    # A search is left as a formula in the names of the data, such as their mean.
    derivations = scope.evaluator.derivations
    found = side.op == "name" and derivations.reads_search(side) and derivations.closed_form(side, True)
    if found and _has_arrays(found.formula):
        planner.plan_from(Task(side, found.formula, scope, minor=True, is_stated=True), quantity)
    return entries


def _minors(planner: Planner, task: Task, matrix: Node, rank: int) -> tuple[Phrase, list[Sides]]:
    from derive.solve.equations.minors import minors

    (rows, cols), order = task.scope.size(matrix), rank + 1
    planner.prepare(matrix, task.scope)
    if rows == cols == order:
        planner.remark(f"With rank {rank}, ", matrix, " is not invertible, so its determinant is 0.")
        found = [build.make("det", matrix)]
    else:
        entries = _worked(planner, task, matrix)
        planner.remark(f"With rank {rank}, every {order}×{order} minor of ", matrix, " is 0.")
        found = minors([entries[start : start + cols] for start in range(0, len(entries), cols)], order)
    varying = [minor for minor in found if task.scope.value(minor).sign() != 0][:_MOST_EQUATIONS]
    return ("So",), [(_worked(planner, task, minor)[0], build.ZERO) for minor in varying]


def _by_coefficients(planner: Planner, sides: Sides, letter: Node) -> tuple[Phrase, list[Sides]] | None:
    """Two polynomials in a letter on which the solution does not depend."""
    from derive.solve.by_hand.scalar_equations import coefficients

    algebra = planner.root.evaluator.derivations.algebra(letter)
    first, second = (coefficients(algebra, side) for side in sides)
    if not (first and second and first[0] is second[0] is letter):
        return None
    powers = sorted({*first[1], *second[1]}, reverse=True)
    pairs = [(write(first[1].get(power, [])), write(second[1].get(power, []))) for power in powers]
    return ("The two polynomials in ", letter, " must have the same coefficients. Those that differ give"), pairs


def _solved(
    planner: Planner,
    task: Task,
    result: Quantity,
    caption: Phrase,
    equations: list[Sides],
    rank: tuple[Node, int] | None,
) -> Derivation | None:
    from derive.solve.by_hand.write_up import Derivation

    unknown, scope = task.node.args[0], task.scope
    stated = listed([(build.compare("=", *sides),) for sides in equations])
    if not result.value.rows and any(not left.free and not right.free for left, right in equations):
        verdict = "which is false" if len(equations) == 1 else "which cannot all hold"
        return Derivation((), (), (Step((*caption, " ", *stated, f", {verdict}, whatever ", unknown, " is.")),))
    used = equations[:1] if unknown.is_scalar else equations
    left, right = (build.scalar_or_matrix(list(side), 1) for side in zip(*used))
    found = scope.evaluator.derivations.of(build.make("solutions", unknown, left, right, domain=task.node.domain))
    if found is None or (found.conditions and not result.value.is_formula):
        return None
    first, *rest = found.steps
    if used == equations:
        steps = [first._replace(caption=caption), *rest]
    else:
        steps = [Step((*caption, " ", *stated, ".")), first._replace(caption=("Solve the first:",)), *rest]
    points = points_of(task.node, result.value) if result.value.rows else []
    kept = [answer for answer in found.answers if any(scope.value(answer).equals(point) for point in points)]
    dropped = [answer for answer in found.answers if answer not in kept]
    if len(kept) != len(points) or (dropped and used == equations and not rank):
        return None

    def at(answers: Sequence[Node]) -> Phrase:
        return listed([(build.compare("=", unknown, answer),) for answer in answers])

    if rank:
        for answer in dropped:
            (there,) = scope.integers(build.at(build.make("rank", rank[0]), {unknown: answer}))
            steps.append(Step(("At ", *at([answer]), f" the rank is {there}, so that is no solution.")))
    if used != equations and kept:
        others = "The other equations hold" if equations[2:] else "The other equation holds"
        steps.append(Step((f"{others} {'only ' * bool(dropped and not rank)}at ", *at(kept), ".")))
    elif dropped and not rank:
        steps.append(Step(("But the equations do not all hold at ", *at(dropped), ".")))
    if kept and rank and rank[1]:
        reason = (rank[0], " is not zero") if rank[1] == 1 else (f"some {rank[1]}×{rank[1]} minor is not zero",)
        steps.append(Step(("At ", *at(kept), ", ", *reason, f", so the rank is {rank[1]}.")))
    return Derivation(tuple(kept), found.conditions, tuple(steps))

"""The dual of a linear programme, or of a quadratic one that is strictly convex in some unknowns and linear in the rest."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from functools import reduce
from typing import TYPE_CHECKING

from derive.algebra.simplify import Simplifier
from derive.algebra.simplify.terms import Term, filled, write
from derive.calculus.programmes import Lagrangian, column
from derive.core import build
from derive.core.steps import Link, Step, listed
from derive.core.substitute import fresh_local, substitute
from derive.core.tree import Node
from derive.exact.linalg import dense, elimination
from derive.exact.numbers.value import Value, scalar
from derive.explain.worked.listings import phrase

if TYPE_CHECKING:
    from derive.explain.worked.worked_programmes import Page

_MOST_WRITTEN = 4


def problem_lines(goal: str, objective: Node, constraints: Sequence[Node]) -> Iterator[Step]:
    yield Step((), phrase(f"{goal} ", objective))
    if constraints:
        yield Step((), phrase("subject to ", *listed([(part,) for part in constraints], last=", ")))


def dual_steps(page: Page, lagrangian: Lagrangian, name: Node, slopes: Mapping[Node, Node]) -> list[Step]:
    """`slopes` are the Lagrangian's derivatives. There are no steps unless the dual's optimum is the primal's."""
    tidy, shown = Simplifier(page.planner.sheet), page.scope.shown
    origin = {unknown: filled("zeros", unknown) for unknown in slopes}
    curved = [unknown for unknown, slope in slopes.items() if not slopes.keys().isdisjoint(slope.free)]
    dual, steps = tidy.visit(substitute(lagrangian.function, origin)), []
    if curved:
        pull = tidy.visit(build.neg(substitute(column([slopes[unknown] for unknown in curved]), origin)))
        if (found := _least(page, tidy, curved, slopes[curved[0]], pull)) is None:
            return []
        best, fall = found
        dual = build.neg(fall) if dual is build.ZERO else build.sub(dual, fall)
        steps.append(Step((name, " is least at ", build.compare("=", column(curved), shown(best)), ".")))
    levels = {unknown: slope for unknown, slope in slopes.items() if unknown not in curved}
    if levels:
        tests = listed([(shown(_balanced("=", tidy.terms(slope))),) for slope in levels.values()])
        names = listed([(unknown,) for unknown in levels])
        steps.append(Step((name, " is linear in ", *names, ", so it has a lower bound only if ", *tests, ".")))
    constraints = _constraints(tidy, dual, list(levels.values()), [weight for weight, _ in lagrangian.inequalities])
    is_least = lagrangian.programme.goal == "argmin"
    dual, objective = dual if is_least else tidy.visit(build.neg(dual)), lagrangian.programme.objective
    if not page.value(dual).equals(value := page.value(objective)):
        return []
    steps.append(Step(("What is then left of it gives the dual problem:",)))
    steps += problem_lines("maximise" if is_least else "minimise", dual, constraints)
    optimum = page.stated(dual, value)
    steps.append(Step(("The multipliers above solve it, and there is no duality gap:",)))
    return [*steps, optimum._replace(links=(*[Link("=", objective)] * (objective is not dual), *optimum.links))]


def _least(page: Page, tidy: Simplifier, curved: list[Node], slope: Node, pull: Node) -> tuple[Node, Node] | None:
    """Where x'Hx/2 − pull'x is least, and how far below 0 it is there."""
    problem, quadratic = page.problem, page.search.quadratic
    places = [k for k, label in enumerate(problem.labels) if (label.args or [label])[0] in curved]
    assert quadratic is not None
    hessian = Value.of([[quadratic[0][i][j] for j in places] for i in places])
    if elimination.rank(hessian) < len(places):
        return None
    size = scalar(hessian.cells[0])
    if (factor := size.exact()) and hessian.equals(_scaled_identity(size, len(places))):
        (term, *others), half = tidy.terms(pull), build.mul(build.TWO, factor)
        best = tidy.visit(build.div(pull, factor))
        if others or pull.is_scalar or not (products := _inner_products(term)):
            square = build.power(pull if pull.is_scalar else build.make("norm", pull), build.TWO)
            return best, tidy.visit(build.div(square, half))
        return best, build.mul(tidy.visit(build.div(build.number(term.coefficient**2), half)), products)
    if len(curved) == 1 and curved[0].shape.is_column:
        matrix = page.planner.derived.lower(build.make("jacobian", slope, curved[0]))
    elif len(places) > _MOST_WRITTEN or not (matrix := hessian.exact()):
        return None
    inverse = build.make("inv", page.planner.derived.final_form(matrix))
    return build.times(inverse, pull), build.div(
        build.times(build.times(build.transpose(pull), inverse), pull), build.TWO
    )


def _scaled_identity(size: Value, count: int) -> Value:
    return Value(count, count, [size.cells[0] * x for x in dense.identity(count).cells])


def _inner_products(term: Term) -> Node | None:
    """‖Xᵀ(λ ⊙ y)‖² as Σᵢ Σⱼ λᵢλⱼyᵢyⱼ xᵢᵀxⱼ, which reads the rows of X only through their inner products."""
    product = write([term._replace(coefficient=build.ONE.value)])
    if product.op != "matmul" or product.args[0].op != "transpose" or product.args[1].op != "mul":
        return None
    points, weights = product.args[0].args[0], product.args[1]
    if any(factor.is_scalar or factor.args for factor in weights.args) or points.args:
        return None
    i = fresh_local("i", product)
    j, rows = fresh_local("j", product, i), build.span(build.ONE, build.rows(points))
    factors = [build.index(factor, k) for factor in sorted(weights.args, key=lambda part: part.op) for k in (i, j)]
    inner = build.times(build.index(points, i, build.ALL), build.transpose(build.index(points, j, build.ALL)))
    return build.fold("sum", i, rows, build.fold("sum", j, rows, reduce(build.mul, [*factors, inner])))


def _constraints(tidy: Simplifier, dual: Node, levels: list[Node], signed: list[Node]) -> list[Node]:
    """A multiplier that only takes up the slack of one equation makes that an inequality, and goes."""
    found, signed = [], list(signed)
    for level in levels:
        terms, relation = tidy.terms(level), "="
        for term in terms:
            weight, rest = write([term._replace(coefficient=build.ONE.value)]), [t for t in terms if t is not term]
            elsewhere = [dual, write(rest), *[other for other in levels if other is not level]]
            if (
                rest
                and weight in signed
                and weight.shape == level.shape
                and all(weight not in n.walk() for n in elsewhere)
            ):
                terms, relation = [t.scaled(1 if term.coefficient > 0 else -1) for t in rest], "<="
                signed.remove(weight)
                break
        found.append(_balanced(relation, terms))
    return [*found, *[build.compare(">=", weight, build.ZERO) for weight in signed]]


def _balanced(relation: str, terms: Sequence[Term]) -> Node:
    """The sum compared with 0, with no term negative and the multipliers on the left."""
    left, right = (write([term.scaled(sign) for term in terms if sign * term.coefficient > 0]) for sign in (1, -1))
    if any(free.op == "local" for free in left.free):
        return build.compare(relation, left, right)
    return build.compare(relation.replace("<", ">"), right, left)

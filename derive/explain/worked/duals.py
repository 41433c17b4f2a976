"""The dual of a linear programme, or of a quadratic one that is strictly convex wherever it is not linear."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from functools import reduce
from typing import TYPE_CHECKING

from derive.algebra.simplify import Simplifier
from derive.algebra.simplify.terms import Term, filled, write
from derive.calculus.programmes import Lagrangian, column
from derive.core import build
from derive.core.steps import Link, Step, listed
from derive.core.substitute import fresh_local, substitute, transform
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
    is_least, objective = lagrangian.programme.goal == "argmin", lagrangian.programme.objective
    constant = substitute(lagrangian.function, origin)
    dual, steps = _constant_part(tidy, constant if is_least else build.neg(constant)), []
    if curved:
        start = tidy.visit(substitute(column([slopes[unknown] for unknown in curved]), origin))
        if (found := _least(page, tidy, curved, slopes[curved[0]], start)) is None:
            return []
        best, fall = found
        dual = build.signed_sum([*[(True, dual)] * (dual is not build.ZERO), (not is_least, fall)])
        steps.append(Step((name, " is least at ", build.compare("=", column(curved), shown(best)), ".")))
    levels = {unknown: slope for unknown, slope in slopes.items() if unknown not in curved}
    if levels:
        tests = listed([(shown(_balanced("=", tidy.terms(slope))),) for slope in levels.values()])
        names = listed([(unknown,) for unknown in levels])
        steps.append(Step((name, " is linear in ", *names, ", so it has a lower bound only if ", *tests, ".")))
    constraints = _constraints(tidy, dual, list(levels.values()), [weight for weight, _ in lagrangian.inequalities])
    if not page.value(dual).equals(value := page.value(objective)):
        return []
    least = "Its least value" if is_least else "Minus its least value"
    steps.append(Step((f"{least} is the dual function, so the dual problem is:",)))
    steps += problem_lines("maximise" if is_least else "minimise", dual, constraints)
    optimum = page.stated(dual, value)
    steps.append(Step(("The multipliers above solve it, and there is no duality gap:",)))
    return [*steps, optimum._replace(links=(*[Link("=", objective)] * (objective is not dual), *optimum.links))]


def _constant_part(tidy: Simplifier, node: Node) -> Node:
    """The Lagrangian at the origin, with Σ λᵢ for λᵀ1, and bᵀλ for λᵀb."""

    def plainer(part: Node) -> Node:
        if part.op == "norm" and part.args[0].op == "zeros":
            return build.ZERO
        if part.op != "matmul" or not part.is_scalar or part.args[0].op != "transpose":
            return part
        weights, other = part.args[0].args[0], part.args[1]
        if weights.op != "local":
            return part
        return build.total(weights) if other.op == "ones" else build.times(build.transpose(other), weights)

    return transform(tidy.visit(transform(tidy.visit(node), plainer)), plainer)


def _least(page: Page, tidy: Simplifier, curved: list[Node], slope: Node, start: Node) -> tuple[Node, Node] | None:
    """Where x'Hx/2 + start'x is least, and how far below 0 it is there."""
    problem, quadratic = page.problem, page.search.quadratic
    places = [k for k, label in enumerate(problem.labels) if (label.args or [label])[0] in curved]
    assert quadratic is not None
    hessian = Value.of([[quadratic[0][i][j] for j in places] for i in places])
    if elimination.rank(hessian) < len(places):
        return None
    size, pull = scalar(hessian.cells[0]), tidy.visit(build.neg(start))
    is_positive = sum(term.coefficient > 0 for term in tidy.terms(pull)) * 2 >= len(tidy.terms(pull))
    plain = pull if is_positive else start
    if (factor := size.exact()) and hessian.equals(_scaled_identity(size, len(places))):
        (term, *others), half = tidy.terms(pull), build.mul(build.TWO, factor)
        best = tidy.visit(build.div(pull, factor))
        if others or pull.is_scalar or not (products := _inner_products(tidy, term)):
            parts = plain.args if plain.op == "matrix" else [plain if plain.is_scalar else build.make("norm", plain)]
            square = reduce(build.add, [build.power(part, build.TWO) for part in parts])
            return best, tidy.visit(build.div(square, half))
        return best, build.mul(tidy.visit(build.div(build.number(term.coefficient**2), half)), products)
    if len(curved) == 1 and curved[0].shape.is_column:
        matrix = page.planner.derived.lower(build.make("jacobian", slope, curved[0]))
    elif len(places) <= _MOST_WRITTEN and (numbers := hessian.exact()):
        matrix = numbers
    else:
        return None
    inverse = build.make("inv", page.planner.derived.final_form(matrix))
    best, form = build.times(inverse, plain), reduce(build.times, [build.transpose(plain), inverse, plain])
    return best if is_positive else build.neg(best), build.div(form, build.TWO)


def _scaled_identity(size: Value, count: int) -> Value:
    return Value(count, count, [size.cells[0] * x for x in dense.identity(count).cells])


def _inner_products(tidy: Simplifier, term: Term) -> Node | None:
    """‖Xᵀ(λ ⊙ y)‖² as Σᵢ Σⱼ λᵢλⱼyᵢyⱼ xᵢᵀxⱼ, which reads the rows of X only through their inner products."""
    product = write([term._replace(coefficient=build.ONE.value)])
    if product.op == "matmul" and product.args[0].op == "transpose":
        points, i = product.args[0].args[0], fresh_local("i", product)
        row = build.transpose(build.index(points, i, build.ALL))
        body = build.mul(build.entry_of_operands(product.args[1], i), row)
        product = build.fold("sum", i, build.span(build.ONE, build.rows(points)), body)
    if product.kind != "sum" or product.op != "fold" or product.args[3] is not build.ALWAYS:
        return None
    (i, rows, body, _), j = product.args, fresh_local("j", product, product.args[0])
    weights, point = (write([part]) for part in tidy.term(body).split_scalars())
    scalars = [substitute(x, {i: k}) for x in _factors(weights) for k in (i, j)]
    inner = build.times(build.flipped(point), substitute(point, {i: j}))
    is_usual = len(scalars) > 2 and all(x.op == "index" for x in scalars) and point.op in ("transpose", "index")
    pairs = reduce(build.mul, [*sorted(scalars, key=lambda x: x.args[0].op), inner]) if is_usual else None
    return pairs and build.fold("sum", i, rows, build.fold("sum", j, rows, pairs))


def _factors(node: Node) -> list[Node]:
    return [part for arg in node.args for part in _factors(arg)] if node.op == "mul" else [node]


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
                and weight.is_scalar == level.is_scalar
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

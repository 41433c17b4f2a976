"""solve and solutions."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import chain, combinations

from derive.algebra.simplify.rational_functions import is_sum
from derive.calculus.linear_system import LinearSystem
from derive.core import build
from derive.core.errors import Undefined, Unsettled
from derive.core.steps import Phrase, Step
from derive.core.tree import Node
from derive.exact.linalg import elimination
from derive.exact.numbers import certain
from derive.exact.numbers.reals import ZERO, Number, Symbolic
from derive.exact.numbers.value import Value
from derive.solve import linear_problems
from derive.solve.equations.factorising import polynomial_steps
from derive.solve.equations.minors import minors, stated_rank
from derive.solve.equations.nonlinear import Solver, in_order
from derive.solve.optimise.convex import minimise_convex
from derive.solve.outcomes import WORDINGS, Explanation, Found, NoOptimum
from derive.solve.problem import Problem
from derive.solve.quoting import format_point, listed, plain_text, sentence, stated
from derive.solve.scalarised import Scalars, is_in_domain

Points = list[list[Number]]


def solution(problem: Problem) -> Found:
    wants_all = problem.node.op == "solutions"
    if problem.body.op == "sub" and (rank := stated_rank(*problem.body.args)):
        return _allowed_solutions(problem, *_of_rank(problem, *rank))
    if problem.degree(problem.body) <= 1:
        system = LinearSystem.of_equation(problem.interpreter.derived, problem.body, problem.unknown)
        family = linear_problems.linear_solutions(problem, system)
        if family and family[1].cols and (only := problem.within_limits(*family)) is not None:
            return _allowed_solutions(problem, only, lambda: ())
        if family and family[1].cols:
            if kind := problem.domain:
                raise Unsettled(f"the equation has infinitely many solutions, and the {kind} ones can't be listed")
            general = linear_problems.general_solution(problem, *family)
            if not wants_all:
                shown = format_point(general.cells)
                raise Undefined(f"there are infinitely many solutions, {shown}; solutions(…) gives them all")
            return Found(general, lambda: ())
        candidates: Points = [list(family[0].cells)] if family else []
        return _allowed_solutions(problem, candidates, lambda: ())
    return _allowed_solutions(problem, *_nonlinear(problem))


def _allowed_solutions(problem: Problem, candidates: Points, method: Explanation) -> Found:
    """The candidates that the domain allows: all of them, or the only one."""
    points = in_order([point for point in candidates if _is_allowed(problem, point)])
    kind = problem.kind

    def explain() -> Iterator[Step]:
        yield from method()
        if dropped := [point for point in candidates if not _is_allowed(problem, point)]:
            yield sentence(
                "The constraints rule out " if kind == "feasible" else "The domain rules out ",
                *stated(problem.label, *dropped, columns=problem.size[1]),
                ".",
            )
        found = stated(problem.label, *points, columns=problem.size[1])
        if points and not _are_certain(problem, candidates):
            caveat = "For some values of the symbols there may be more solutions or fewer."
            yield sentence("This gives ", *found, f". {caveat}")
        elif points:
            opening = f"The {kind} solutions are " if len(points) > 1 else f"The only {kind} solution is "
            yield sentence(opening, *found, ".")
        else:
            yield sentence(f"There is no {kind} solution.")

    if problem.node.op == "solutions":
        value = Value(len(points), problem.count, [x for point in points for x in point])
        return Found(value, explain, _are_certain(problem, candidates))
    if not points:
        raise Undefined("the equation has no real solution" + f" that is {kind}" * (kind != "real"))
    if len(points) > 1:
        if not _are_certain(problem, candidates):
            raise Symbolic
        found = plain_text(stated(problem.label, *points, columns=problem.size[1]))
        count = f"{len(points)} {kind}".removesuffix(" real")
        raise Undefined(f"the equation has {count} solutions, {found}; solutions(…) gives them all")
    return Found(Value(*problem.size, list(map(certain.determined, points[0]))), explain)


def _are_certain(problem: Problem, candidates: Points) -> bool:
    """Whether all values of the symbols leave the candidates real, apart, in one order, and in or out of the domain."""
    if not candidates or not problem.has_symbols:
        return True
    degree, leading = problem.degree(problem.body), problem.body
    try:
        for x in chain.from_iterable(candidates):
            is_in_domain(problem.domain, x)
        if degree <= 1:
            system = LinearSystem.of_equation(problem.interpreter.derived, leading, problem.unknown)
            return elimination.rank(problem.at(system.matrix)) == problem.count
        if degree != len(candidates) or not (leading.is_scalar and problem.variable.is_scalar):
            return False
        for _ in candidates:
            leading = problem.derivative("diff", leading)
        gaps = [a[0] - b[0] for a, b in combinations(candidates, 2)]
        return all(map(certain.sign, [*problem.at(leading).cells, *gaps]))
    except Symbolic:
        return False


def _of_rank(problem: Problem, matrix: Node, rank: int) -> tuple[Points, Explanation]:
    """The points at which the larger minors are zero, without those at which the rank is lower still."""
    rows, cols = (problem.at(side(matrix)).fractions() for side in (build.rows, build.cols))
    if problem.has_symbols or not rows or not cols:
        raise Unsettled("an equation for a rank can be solved only if all but its unknown is a number")
    entries = [[build.entry(matrix, i, j) for j in range(int(cols[0]))] for i in range(int(rows[0]))]
    if rank > min(len(entries), len(entries[0])):
        return [], lambda: ()
    scalars, equations = problem.written_out(build.scalar_or_matrix([build.ZERO, *minors(entries, rank + 1)], 1))
    if not (equations := [equation for equation in equations if equation is not build.ZERO]):
        raise Unsettled(f"the rank is never above {rank}; solve for a lower rank to find where it is not {rank}")
    found = Solver(scalars).solutions(equations, scalars.unknowns)
    points = [[point[unknown] for unknown in scalars.unknowns] for point in found]
    step = sentence(f"The rank is {rank} where every minor of order {rank + 1} is 0 and one of order {rank} is not.")
    return [point for point in points if problem.at(problem.body, point).sign() == 0], lambda: [step]


def _nonlinear(problem: Problem) -> tuple[Points, Explanation]:
    scalars, equations = problem.written_equations()
    solver = Solver(scalars)
    try:
        found = solver.solutions(equations, scalars.unknowns)
    except Unsettled:
        if stationary := _stationary_point(problem):
            return stationary
        raise
    points = [[point[unknown] for unknown in scalars.unknowns] for point in found]
    return points, lambda: _method_steps(scalars, equations, solver.bisected)


def _method_steps(scalars: Scalars, equations: list[Node], bisected: bool) -> Iterator[Step]:
    def written(sides: Sequence[tuple[Node, Number]]) -> list[Node]:
        pairs = [(scalars.printed(left), scalars.printed(scalars.constant(right))) for left, right in sides]
        shown = [build.compare("=", left, right) for left, right in pairs if left and right]
        return shown if len(shown) == len(sides) else []

    equations = [equation for equation in dict.fromkeys(equations) if equation is not build.ZERO] or equations
    is_single = len(equations) == len(scalars.unknowns) == 1
    if is_single and (steps := polynomial_steps(scalars, equations[0])):
        yield from steps
    elif stated_plainly := written([(equation, ZERO) for equation in equations]):
        factorised = written([(scalars.in_factors(equation), ZERO) for equation in equations])
        is_product = is_single and factorised and not is_sum(factorised[0].args[0]) and is_sum(equations[0])
        ending: Phrase = (", that is, ", *factorised) if is_product else ()
        yield sentence(
            "The equation is " if len(equations) == 1 else "Entry by entry, the equations are ",
            *listed([(part,) for part in stated_plainly]),
            *ending,
            ".",
        )
    if len(scalars.unknowns) > 1:
        yield sentence("Eliminate the unknowns one by one, and solve what is left.")
    if bisected:
        yield sentence(f"No closed form was found, so solve it numerically{scalars.where}.")


def _stationary_point(problem: Problem) -> tuple[Points, Explanation] | None:
    """Where the equation sets the gradient of a convex or concave function to zero, its optimum is the solution."""
    derived = problem.interpreter.derived
    for operand in derived.differentiated(problem.node):
        gradient = operand.is_scalar and derived.lower(build.make("grad", operand, problem.variable))
        sides = {problem.opened(side) for side in problem.node.args[1:]}
        if gradient and sides == {problem.opened(gradient), build.ZERO} and not problem.domain:
            for words in WORDINGS.values():
                scalars, (node,) = problem.written_out(build.mul(build.number(words.sign), problem.opened(operand)))
                try:
                    optimum = minimise_convex(scalars, node, scalars.unknowns, words)
                except NoOptimum:
                    return [], lambda: [sentence("The function has no optimum, so its gradient is never zero.")]
                if optimum:
                    return [[optimum.point[unknown] for unknown in scalars.unknowns]], optimum.explain
    return None


def _is_allowed(problem: Problem, point: Sequence[Number]) -> bool:
    """Whether the point is in the domain and the equation has a value there. A formula passes unless it cannot."""
    for x in point:
        with suppress(Symbolic):
            if not is_in_domain(problem.domain, x):
                return False
    try:
        problem.require_value(point)
    except Undefined:
        return False
    return True

"""argmin and argmax."""

from __future__ import annotations

from derive.calculus.linear_system import LinearSystem
from derive.core import build
from derive.core.errors import Undefined, Unsettled
from derive.core.tree import Node
from derive.core.unparse import brief
from derive.exact.numbers.value import Value
from derive.solve import linear_problems
from derive.solve.optimise.minimum import minimise
from derive.solve.outcomes import WORDINGS, Found, ManyOptima, NoOptimum, Wording
from derive.solve.problem import Problem


def optimiser(problem: Problem) -> Found:
    words, name = WORDINGS[problem.node.op], brief(problem.node.args[1])
    objective = problem.body if words.sign > 0 else build.neg(problem.body)
    wanted = words.optimiser + f" that is {problem.domain}" * bool(problem.domain)
    try:
        found = _minimise(problem, objective, words)
    except NoOptimum as reason:
        raise Undefined(f"{name} has no {wanted}: {reason}") from None
    except ManyOptima as which:
        raise Undefined(f"{name} has no single {wanted}: {which}") from None
    if not found.value.is_formula:
        # Tidying may have widened the domain, as when x/x became 1.
        try:
            problem.require_value(found.value.cells)
        except Undefined as error:
            why = f"at the best point, {error.message}"
            raise Unsettled(f"no {words.optimiser} of {name} could be certified: {why}") from None
    return found


def _minimise(problem: Problem, objective: Node, words: Wording) -> Found:
    # A norm is least where its square is.
    squared = build.power(objective, build.TWO) if objective.op == "norm" else objective
    if not problem.domain and problem.degree(squared) <= 2:
        system = LinearSystem.of_quadratic(problem.interpreter.derived, squared, problem.unknown)
        return linear_problems.minimise_quadratic(problem, system, words)
    scalars, (node,) = problem.written_out(objective)
    optimum = minimise(scalars, node, scalars.unknowns, words)
    return Found(Value(*problem.size, [optimum.point[unknown] for unknown in scalars.unknowns]), optimum.explain)

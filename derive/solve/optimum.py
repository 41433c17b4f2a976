"""argmin and argmax."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from derive.calculus.linear_system import LinearSystem
from derive.core import build
from derive.core.errors import Undefined, Unsettled
from derive.core.tree import Node
from derive.core.unparse import brief
from derive.exact.numbers.reals import Number
from derive.exact.numbers.value import Value
from derive.solve import linear_problems
from derive.solve.optimise.minimum import minimise
from derive.solve.outcomes import WORDINGS, Found, ManyOptima, NoOptimum, Wording
from derive.solve.problem import Problem


def optimiser(problem: Problem) -> Found:
    words = WORDINGS[problem.node.op]
    with reported(problem, words):
        found = _minimise(problem, problem.body if words.sign > 0 else build.neg(problem.body), words)
    if not found.value.is_formula:
        require_value(problem, found.value.cells, words)
    return found


@contextmanager
def reported(problem: Problem, words: Wording) -> Iterator[None]:
    """Turns the reasons why there is no one optimum into errors of the sheet."""
    wanted = words.optimiser + {"real": "", "feasible": " under the constraints"}.get(
        problem.kind, f" that is {problem.kind}"
    )
    try:
        yield
    except NoOptimum as reason:
        raise Undefined(f"{brief(problem.subject)} has no {wanted}: {reason}") from None
    except ManyOptima as which:
        raise Undefined(f"{brief(problem.subject)} has no single {wanted}: {which}") from None


def require_value(problem: Problem, point: Sequence[Number], words: Wording) -> None:
    """Tidying may have widened the domain, as when x/x became 1."""
    try:
        problem.require_value(point)
    except Undefined as error:
        why = f"at the best point, {error.message}"
        raise Unsettled(f"no {words.optimiser} of {brief(problem.subject)} could be certified: {why}") from None


def _minimise(problem: Problem, objective: Node, words: Wording) -> Found:
    # A norm is least where its square is.
    squared = build.power(objective, build.TWO) if objective.op == "norm" else objective
    if not problem.domain and problem.degree(squared) <= 2:
        system = LinearSystem.of_quadratic(problem.interpreter.derived, squared, problem.unknown)
        return linear_problems.minimise_quadratic(problem, system, words)
    scalars, (node,) = problem.written_out(objective)
    optimum = minimise(scalars, node, scalars.unknowns, words)
    return Found(Value(*problem.size, [optimum.point[unknown] for unknown in scalars.unknowns]), optimum.explain)

"""argmin and argmax."""

from __future__ import annotations

from derive.evaluate.reals import Symbolic
from derive.evaluate.search import linear
from derive.evaluate.search.formulas import Formulas
from derive.evaluate.search.minimum import least
from derive.evaluate.search.outcomes import WORDS, Found, ManyOptima, NoOptimum, Words
from derive.evaluate.search.problem import Problem
from derive.evaluate.value import Value
from derive.language import build
from derive.language.errors import Undefined, Unsettled
from derive.language.tree import Node
from derive.language.unparse import brief


def optimiser(problem: Problem) -> Found:
    words, name = WORDS[problem.node.op], brief(problem.node.args[1])
    objective = problem.body if words.sign > 0 else build.neg(problem.body)
    wanted = words.optimiser + f" that is {problem.domain}" * bool(problem.domain)
    try:
        found = _search(problem, objective, words)
    except NoOptimum as reason:
        raise Undefined(f"{name} has no {wanted}: {reason}") from None
    except ManyOptima as which:
        raise Undefined(f"{name} has no single {wanted}: {which}") from None
    if not found.value.is_formula:
        # Tidying may have widened the domain, as when x/x became 1.
        try:
            problem.require_value(found.value.cells)
        except Undefined as error:
            raise Unsettled(
                f"no {words.optimiser} of {name} could be certified: at the best point, {error.message}"
            ) from None
    return found


def _search(problem: Problem, objective: Node, words: Words) -> Found:
    squared = _without_root(objective)
    if not problem.domain and problem.degree(squared) <= 2:
        try:
            return linear.least_quadratic_form(problem, squared, words)
        except Symbolic:
            return Formulas(problem).least_quadratic(squared, words)
    try:
        scalars, (node,) = problem.written_out(objective)
    except Symbolic:
        return Formulas(problem).least_positive(objective, words)
    optimum = least(scalars, node, scalars.unknowns, words)
    return Found(Value(*problem.size, [optimum.point[unknown] for unknown in scalars.unknowns]), optimum.account)


def _without_root(objective: Node) -> Node:
    """A length is least where its square is."""
    if objective.op == "norm":
        return build.power(objective, build.TWO)
    return objective

"""Certified searches: argmin and argmax, solve and solutions, and separator."""

from __future__ import annotations

from collections.abc import Mapping
from typing import TYPE_CHECKING

from derive.algebra.simplify.rational_functions import TooBig
from derive.core.errors import TooLarge, Undefined, Unsettled
from derive.core.steps import Step
from derive.core.tree import Node
from derive.exact.numbers.reals import Symbolic
from derive.exact.numbers.value import Value
from derive.solve.optimise.separation import Separability, separability
from derive.solve.optimum import optimiser
from derive.solve.outcomes import Found
from derive.solve.problem import Problem
from derive.solve.solutions import solution

if TYPE_CHECKING:
    from derive.exact.evaluator import Evaluator

__all__ = ["Separability", "listed_solutions", "search_steps", "search_value", "separability"]
_REMEMBERED = 16


def search_value(evaluator: Evaluator, node: Node, bindings: Mapping[Node, Value]) -> Value:
    found = _search(evaluator, node, bindings)
    if not found.is_certain:
        raise Symbolic
    return found.value


def listed_solutions(evaluator: Evaluator, node: Node) -> Value | None:
    """Where the node is `solutions` with symbols: a row for each formula that may be one, in no certain order."""
    node = evaluator.derived.guarded(node)
    while node.op == "name" and (meaning := evaluator.meaning(node.name)):
        node = meaning
    try:
        value = _search(evaluator, node, {}).value if node.op == "solutions" else None
    except Symbolic:
        return None
    if value is not None:
        value.sheet = evaluator.sheet
    return value


def search_steps(evaluator: Evaluator, node: Node, bindings: Mapping[Node, Value]) -> tuple[Step, ...]:
    """How the value was found and certified."""
    try:
        return tuple(_search(evaluator, node, bindings).account())
    except Symbolic:
        return ()


def _search(evaluator: Evaluator, node: Node, bindings: Mapping[Node, Value]) -> Found:
    """The last few searches stay with their evaluator, so that asking for the steps does not repeat them."""
    recent: dict[tuple, Found] = vars(evaluator).setdefault("recent_searches", {})
    key = (node, frozenset(bindings.items()))
    if key not in recent:
        recent[key] = _searched(evaluator, node, bindings)
        if len(recent) > _REMEMBERED:
            del recent[next(iter(recent))]
    return recent[key]


def _searched(evaluator: Evaluator, node: Node, bindings: Mapping[Node, Value]) -> Found:
    if node.op == "separator":
        weights, _, steps = separability(*[evaluator.value(arg, bindings) for arg in node.args])
        if weights is None:
            raise Undefined("the classes are not linearly separable; `disprove separable(…)` shows why")
        return Found(weights, lambda: steps)
    problem = Problem(evaluator, node, bindings)
    try:
        return (optimiser if node.op in ("argmin", "argmax") else solution)(problem)
    except TooBig:
        raise TooLarge(
            f"this {node.op} is too large to be done exactly; --numpy finds it without a certificate"
        ) from None
    except Symbolic:
        if problem.has_symbols:
            raise
        raise Unsettled(
            f"{node.op} can't be certified here, because its variable passes through an operation with no formula "
            "for each entry, such as a filter, an index, pinv, eigenvalues or another search"
        ) from None

"""Hands each kind of search to its solver."""

from __future__ import annotations

from derive.algebra.simplify.rational_functions import TooBig
from derive.core.errors import TooLarge, Undefined, Unsettled
from derive.core.tree import Node
from derive.exact.interpreter import Bindings, Interpreter
from derive.exact.numbers.reals import Symbolic
from derive.solve.optimise.separation import separability
from derive.solve.optimum import optimiser
from derive.solve.outcomes import Found
from derive.solve.problem import Problem
from derive.solve.solutions import solution


def search(interpreter: Interpreter, node: Node, bindings: Bindings) -> Found:
    """The certified value of an argmin, argmax, solve, solutions or separator node, and how it was found."""
    if node.op == "separator":
        weights, _, steps = separability(*[interpreter.value(arg, bindings) for arg in node.args])
        if weights is None:
            raise Undefined("the classes are not linearly separable; `disprove separable(…)` shows why")
        return Found(weights, lambda: steps)
    if node.op == "joint":
        raise Symbolic
    problem = Problem(interpreter, node, bindings)
    try:
        return (optimiser if node.op in ("argmin", "argmax") else solution)(problem)
    except TooBig:
        hint = "--numpy finds it without a certificate"
        raise TooLarge(f"this {node.op} is too large to be done exactly; {hint}") from None
    except Symbolic:
        if problem.has_symbols:
            raise
        raise Unsettled(
            f"{node.op} can't be certified here, because its variable passes through an operation with no formula "
            "for each entry, such as a filter, an index, pinv, eigenvalues or another search"
        ) from None

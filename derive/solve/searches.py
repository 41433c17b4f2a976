"""Hands each kind of search to its solver."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING

from derive.algebra.simplify.rational_functions import TooBig
from derive.core.errors import TooLarge, Undefined, Unsettled
from derive.core.tree import Node
from derive.exact.interpreter import Bindings, Interpreter
from derive.exact.numbers.reals import Symbolic
from derive.solve.optimise.separability import separability
from derive.solve.optimum import optimiser
from derive.solve.outcomes import Found
from derive.solve.problem import Problem
from derive.solve.solutions import solution

if TYPE_CHECKING:
    from derive.solve.constrained.joint_search import JointSearch


def search(
    interpreter: Interpreter, node: Node, bindings: Bindings, joint_search: Callable[[Node, Bindings], JointSearch]
) -> Found:
    """The certified value of a search or a separator, and how it was found."""
    if node.op == "separator":
        weights, _, steps = separability(*[interpreter.value(arg, bindings) for arg in node.args])
        if weights is None:
            raise Undefined("the classes are not linearly separable; `disprove separable(…)` shows why")
        return Found(weights, lambda: steps)
    joint = joint_search(node, bindings) if node.op == "joint" else None
    problem, goal = joint.problem if joint else Problem(interpreter, node, bindings), node.goal or node.op
    try:
        return joint.found(node) if joint else (optimiser if goal in ("argmin", "argmax") else solution)(problem)
    except TooBig:
        hint = "--numpy finds it without a certificate"
        raise TooLarge(f"this {goal} is too large to be done exactly; {hint}") from None
    except Symbolic:
        if problem.has_symbols:
            raise
        raise Unsettled(
            f"{goal} can't be certified here, because its variable passes through an operation with no formula "
            "for each entry, such as a filter, an index, pinv, eigenvalues or another search"
        ) from None

"""The linear system that an affine equation, or the zero gradient of a quadratic, comes to."""

from __future__ import annotations

from typing import NamedTuple

from derive.algebra.simplify.terms import filled
from derive.calculus.derived import Derived
from derive.core import build
from derive.core.substitute import substitute
from derive.core.tree import Node


class LinearSystem(NamedTuple):
    """matrix·x + offset = 0, with both trees taken at x = 0. The entries of a matrix x count row by row."""

    variable: Node
    matrix: Node
    offset: Node

    @staticmethod
    def of_equation(derived: Derived, residual: Node, variable: Node) -> LinearSystem:
        """The Jacobian of a residual that is affine in the variable, and the residual."""
        return LinearSystem(variable, derived.lower(build.make("jacobian", residual, variable)), residual)

    @staticmethod
    def of_quadratic(derived: Derived, objective: Node, variable: Node) -> LinearSystem:
        """The Hessian and the gradient of an objective that is at most quadratic in the variable."""
        hessian, gradient = (derived.lower(build.make(op, objective, variable)) for op in ("hessian", "grad"))
        return LinearSystem(variable, hessian, gradient)

    def at_origin(self) -> list[Node]:
        """The matrix and the offset with zero put in. No definition may stand between them and the variable."""
        name, origin = self.variable.name, filled("zeros", self.variable)
        trees = (self.matrix, self.offset)
        return [substitute(tree, {free: origin for free in tree.free if free.name == name}) for tree in trees]

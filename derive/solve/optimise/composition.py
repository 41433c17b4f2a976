"""Shows that a function of the unknowns is convex, on a convex domain, from the way that it is composed."""

from __future__ import annotations

from fractions import Fraction

from derive.algebra.simplify.rational_functions import is_sum
from derive.core.tree import Node
from derive.exact.numbers import certain
from derive.exact.numbers.reals import ZERO, Number
from derive.solve.optimise.piecewise import is_semidefinite, quadratic_parts
from derive.solve.scalarised import Scalars, places, product

CONVEX, CONCAVE = 1, -1
Factors = tuple[tuple[Node, int], ...]


def positive_parts(node: Node) -> frozenset[Node]:
    """What is positive wherever the node has a value, because its logarithm is taken."""
    return frozenset(part.args[0] for part in node.walk() if part.op == "map" and part.function == "log")


class Curvature:
    def __init__(self, scalars: Scalars, whole: Node, unknowns: list[Node]) -> None:
        self.scalars = scalars
        self.order = places(unknowns)
        self.positive = positive_parts(whole)

    def has(self, node: Node, kind: int) -> bool:
        """Whether the node is CONVEX, or CONCAVE."""
        polynomial_terms = []
        for coefficient, factors in self.scalars.summands(node):
            if not self._product_has(factors, kind * certain.sign(coefficient)):
                polynomial_terms.append((coefficient, factors))
        if not polynomial_terms:
            return True
        # Cross terms are convex only together with the squares.
        terms = [term for term in self.scalars.summands(node) if self._is_quadratic(term[1])]
        if not all(self._is_quadratic(factors) for _, factors in polynomial_terms):
            return False
        polynomial = self.scalars.polynomial(self.scalars.joined(terms), self.order, 2) or {}
        return is_semidefinite([[kind * x for x in row] for row in quadratic_parts(polynomial, len(self.order))[0]])

    def exponents(self, node: Node) -> list[list[Number]] | None:
        """The affine exponents of log(c₁·exp(a₁) + c₂·exp(a₂) + …), with each c positive."""
        if node.function != "log":
            return None
        found = []
        for coefficient, factors in self.scalars.summands(node.args[0]):
            if certain.sign(coefficient) <= 0 or any(base.function != "exp" for base, _ in factors):
                return None
            exponent: list[Number] = [ZERO] * (len(self.order) + 1)
            for base, power in factors:
                if (form := self.scalars.affine(base.args[0], self.order)) is None:
                    return None
                exponent = [x + power * y for x, y in zip(exponent, form)]
            found.append(exponent)
        return found

    def _is_quadratic(self, factors: Factors) -> bool:
        return self.scalars.polynomial(product(factors), self.order, 2) is not None

    def _is_affine(self, node: Node) -> bool:
        return self.scalars.polynomial(node, self.order, 1) is not None

    def _is_positive(self, node: Node, strict: bool = True) -> bool:
        return node in self.positive or self.scalars.evident_sign(node, self.positive, strict) == 1

    def _product_has(self, factors: Factors, kind: int) -> bool:
        if not factors or not kind:
            return True
        if len(factors) == 1:
            base, exponent = factors[0]
            return self._letter_has(base, kind) if exponent == 1 else self._power_has(base, exponent, kind)
        if all(exponent < 0 for _, exponent in factors):
            # Each such power has a convex logarithm, and so has their product.
            return all(self._power_has(base, exponent, kind) for base, exponent in factors)
        if len(factors) > 2 or kind != CONVEX:
            return False
        for (a, p), (b, q) in (factors, factors[::-1]):
            is_entropy = p == q == 1 and b.function == "log" and b.args[0] is a
            if self._is_affine(a) and (
                is_entropy or ((p, q) == (2, -1) and self._is_affine(b) and self._is_positive(b))
            ):
                return True
        return False

    def _power_has(self, base: Node, exponent: int | Fraction, kind: int) -> bool:
        if exponent < 0:
            return kind == CONVEX and self._is_positive(base) and self.has(base, CONCAVE)
        if exponent < 1:
            return kind == CONCAVE and self.has(base, CONCAVE)
        if self._is_affine(base):
            return kind == CONVEX and (exponent % 2 != 1 or self._is_positive(base, strict=False))
        return kind == CONVEX and self._is_positive(base, strict=False) and self.has(base, CONVEX)

    def _letter_has(self, node: Node, kind: int) -> bool:
        if node in self.order:
            return True
        if is_sum(node):
            return self.has(node, kind)
        if node.op == "pow":
            return node.args[1].op == "number" and self._power_has(node.args[0], node.args[1].value, kind)
        match node.function, kind:
            case ("exp" | "relu" | "max", 1) | ("log" | "sqrt" | "min", -1):
                return all(self.has(arg, kind) for arg in node.args)
            case "log", 1:
                return self.exponents(node) is not None
            case "abs", 1:
                return self._is_affine(node.args[0])
            case "sqrt", 1:
                return all(
                    certain.sign(coefficient) > 0
                    and (not factors or (len(factors) == 1 and factors[0][1] == 2 and self._is_affine(factors[0][0])))
                    for coefficient, factors in self.scalars.summands(node.args[0])
                )
        return False

"""Shows that a function of the unknowns is convex, on a convex domain, from the way that it is composed."""

from __future__ import annotations

from derive.algebra.properties.convexity import CONVEX, Composition, Loops, Rule
from derive.algebra.properties.justifications import Argument
from derive.algebra.simplify.terms import atom
from derive.core import build
from derive.core.tree import Node
from derive.exact.numbers import certain
from derive.exact.numbers.reals import ZERO, Number
from derive.solve.optimise.piecewise import is_semidefinite, quadratic_parts
from derive.solve.scalarised import Factors, Scalars, places, product


def positive_parts(node: Node) -> frozenset[Node]:
    """The arguments of the node's logarithms, which are positive wherever it has a value."""
    return frozenset(part.args[0] for part in node.walk() if part.op == "map" and part.function == "log")


class Curvature(Composition):
    """Convexity term by term, with rules for some products that are convex though their factors do not show it."""

    def __init__(self, scalars: Scalars, whole: Node, unknowns: list[Node]) -> None:
        super().__init__(unknowns)
        self.scalars = scalars
        self.order = places(unknowns)
        self.positive = positive_parts(whole)

    def _signs(self, node: Node, loops: Loops) -> int:
        return self.scalars.signs(node, self.positive)

    def _rules(self, node: Node) -> list[Rule]:
        is_letter = self.scalars.tidy.terms(node) == [atom(node)]
        return [self._by_form, self._with_weights_joined] if is_letter else [self._by_terms]

    def _by_terms(self, node: Node, side: int, loops: Loops) -> Argument | None:
        summands = self.scalars.summands(node)
        left = [factors for number, factors in summands if not self._product_has(factors, side * certain.sign(number))]
        if not left:
            return ()
        # Cross terms are convex only together with the squares.
        if not all(map(self._is_quadratic, left)):
            return None
        terms = [term for term in summands if self._is_quadratic(term[1])]
        polynomial = self.scalars.polynomial(self.scalars.joined(terms), self.order, 2) or {}
        hessian = quadratic_parts(polynomial, len(self.order))[0]
        return () if is_semidefinite([[side * x for x in row] for row in hessian]) else None

    def _with_weights_joined(self, node: Node, side: int, loops: Loops) -> Argument | None:
        """A norm or a log of exponentials, whose terms may be written with signs and divisors that cancel."""
        if node.function == "log":
            return () if side == CONVEX and self.exponents(node) is not None else None
        if node.function != "sqrt":
            return self._as_norm(node, side, loops)
        inner = self.scalars.joined(self.scalars.summands(node.args[0]))
        return self._as_norm(build.rebuild(node, [inner]), side, loops)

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

    def _is_logarithm(self, node: Node, of: Node) -> bool:
        """Whether it is a positive multiple of that logarithm, plus a constant."""
        terms = [(certain.sign(number), *factors) for number, factors in self.scalars.summands(node) if factors]
        return terms == [(1, (build.entrywise("log", of), 1))]

    def _product_has(self, factors: Factors, side: int) -> bool:
        if not factors or not side:
            return True
        if len(factors) == 1 and factors[0][1] == 1:
            return self.has(factors[0][0], side)
        if len(factors) == 1 or all(exponent < 0 for _, exponent in factors):
            # Negative powers have convex logarithms, and so has their product.
            return all(self._of_power(base, base, exponent, side, ()) is not None for base, exponent in factors)
        if len(factors) > 2 or side != CONVEX:
            return False
        for (a, p), (b, q) in (factors, factors[::-1]):
            is_entropy = p == q == 1 and self._is_logarithm(b, a)
            is_quotient = (p, q) == (2, -1) and self._is_affine(b) and self._sign(b, ()) == 1
            if self._is_affine(a) and (is_entropy or is_quotient):
                return True
        return False

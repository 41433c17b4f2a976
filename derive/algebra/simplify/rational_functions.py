"""Entry-by-entry arithmetic as a quotient of polynomials, whose letters are all the other nodes in it."""

from __future__ import annotations

from typing import Any

from flint import fmpq_mpoly_ctx

from derive.algebra.simplify.simplifier import Simplifier
from derive.algebra.simplify.terms import UNIT, Term, atom, write
from derive.core.rationals import as_fmpq, as_fraction
from derive.core.tree import Node


class TooBig(Exception):
    """The polynomials have more terms, or a higher degree, than was allowed."""


def is_sum(node: Node) -> bool:
    return node.op in ("add", "sub")


def letters_in(tidy: Simplifier, node: Node) -> list[Node]:
    """Each letter, as often as it occurs."""
    bases = [base for term in tidy.terms(node) for base, _ in term.factors]
    return [letter for base in bases for letter in (letters_in(tidy, base) if is_sum(base) else [base])]


class RationalFunctions:
    def __init__(self, tidy: Simplifier, letters: list[Node], most_degree: int, most_terms: int) -> None:

        self.tidy = tidy
        self.letters = letters
        self.ring = fmpq_mpoly_ctx.get(("x", max(len(letters), 1)))
        self.has_decimals = False
        self._most_degree, self._most_terms = most_degree, most_terms
        self._generators = dict(zip(letters, self.ring.gens()))
        # The sums as they were written, for factors to be written the same way round.
        self._sums = UNIT

    @classmethod
    def of(
        cls, tidy: Simplifier, node: Node, most_letters: int, most_degree: int, most_terms: int
    ) -> RationalFunctions:
        """Those in the node's own letters. Raises TooBig if it has too many."""
        letters = list(dict.fromkeys(letters_in(tidy, node)))
        if len(letters) > most_letters:
            raise TooBig
        return cls(tidy, letters, most_degree, most_terms)

    def fraction(self, node: Node) -> tuple[Any, Any]:
        """The numerator and denominator, with no common factor."""
        constant = self.ring.constant
        if node in self._generators:
            return self._generators[node], constant(1)
        if is_sum(node):
            self._sums = self._sums.times(atom(node))
        above, below = constant(0), constant(1)
        for term in self.tidy.terms(node):
            self.has_decimals |= term.decimal
            top, bottom = constant(as_fmpq(term.coefficient)), constant(1)
            for base, exponent in term.factors:
                a, b = self.fraction(base)[:: 1 if exponent > 0 else -1]
                if abs(exponent) > self._most_degree:
                    raise TooBig
                for _ in range(abs(exponent)):
                    top, bottom = self._bounded(top * a), self._bounded(bottom * b)
            if bottom.is_zero():
                raise TooBig
            above, below = self._bounded(above * bottom + top * below), self._bounded(below * bottom)
            common = above.gcd(below)
            above, below = above / common, below / common
        return above, below

    def terms(self, polynomial: Any) -> list[Term]:
        return [
            Term(as_fraction(coefficient), tuple((letter, int(k)) for letter, k in zip(self.letters, powers) if k))
            for powers, coefficient in polynomial.terms()
        ]

    def factors(self, polynomial: Any) -> Term:
        constant, factors = polynomial.factor()
        result = UNIT.scaled(as_fraction(constant))
        for factor, exponent in sorted(factors, key=lambda pair: (len(pair[0]), str(pair[0]))):
            terms = self.terms(factor)
            written = terms[0] if len(terms) == 1 else self.tidy.as_factor_of(self._sums, write(terms))
            result = result.times(written.raised(int(exponent)))
        return result

    def _bounded(self, polynomial: Any) -> Any:
        if len(polynomial) > self._most_terms or polynomial.total_degree() > self._most_degree:
            raise TooBig
        return polynomial

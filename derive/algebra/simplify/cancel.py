"""Cancels and factorises entry-by-entry arithmetic, as a rational function of everything else in it."""

from __future__ import annotations

from fractions import Fraction
from typing import Any

from derive.algebra.simplify.simplifier import ARITHMETIC, Simplifier
from derive.algebra.simplify.terms import UNIT, Term, atom, is_jump, write
from derive.language import build
from derive.language.tree import DERIVATIVES, Node

# Past these sizes a formula is left as it is.
_MOST_WEIGHT = 250
_MOST_LETTERS = 12
_MOST_DEGREE = 16
_MOST_MONOMIALS = 300
# A factorised form hides how a formula arose, so it has to be clearly shorter.
_WORTH_IT = Fraction(4, 5)


class _TooBig(Exception):
    pass


class Canceller:
    def __init__(self, tidy: Simplifier) -> None:
        self.tidy = tidy
        self._done: dict[Node, Node] = {}

    def visit(self, node: Node) -> Node:
        """The tidy node, with each part replaced by its factorised form where that is shorter."""
        node = self.tidy.visit(node)
        if not node.args or node.op in DERIVATIVES:
            return node
        if node not in self._done:
            result = self.tidy.visit(build.rebuild(node, [self.visit(arg) for arg in node.args]))
            self._done[node] = self._shortest(result) if result.op in ("add", "sub", "mul", "div") else result
        return self._done[node]

    def _shortest(self, node: Node) -> Node:
        tidy = self.tidy
        if tidy.weight(node) > _MOST_WEIGHT:
            return node
        letters = self._letters(node)
        repeated = len(set(letters)) < len(letters)
        if not repeated or len(set(letters)) > _MOST_LETTERS or any(map(is_jump, letters)):
            return node
        try:
            factorised = _Fractions(tidy, list(dict.fromkeys(letters))).factorised(node)
        except _TooBig:
            return node
        return factorised if tidy.weight(factorised) <= _WORTH_IT * tidy.weight(node) else node

    def _letters(self, node: Node) -> list[Node]:
        bases = [base for term in self.tidy.terms(node) for base, _ in term.factors]
        return [letter for base in bases for letter in (self._letters(base) if _is_sum(base) else [base])]


def _is_sum(node: Node) -> bool:
    return node.op in ("add", "sub")


class _Fractions:
    def __init__(self, tidy: Simplifier, letters: list[Node]) -> None:
        from flint import fmpq, fmpq_mpoly_ctx

        self.tidy, self.letters, self.rational = tidy, letters, fmpq
        self.ring = fmpq_mpoly_ctx.get(("x", len(letters)))
        self.decimal = False

    def factorised(self, node: Node) -> Node:
        above, below = self._fraction(node)
        term = self._factors(above).times(self._factors(below).raised(-1))
        return self.tidy.visit(self.tidy.write([term._replace(decimal=self.decimal)] * bool(term.coefficient), node))

    def _fraction(self, node: Node) -> tuple[Any, Any]:
        if node in self.letters or node.op not in ARITHMETIC:
            return self.ring.gen(self.letters.index(node)), self.ring.constant(1)
        above, below = self.ring.constant(0), self.ring.constant(1)
        for term in self.tidy.terms(node):
            self.decimal |= term.decimal
            top = self.ring.constant(self.rational(term.coefficient.numerator, term.coefficient.denominator))
            bottom = self.ring.constant(1)
            for base, exponent in term.factors:
                a, b = self._fraction(base)[:: 1 if exponent > 0 else -1]
                if abs(exponent) > _MOST_DEGREE or max(len(a), len(b)) ** min(abs(exponent), 4) > _MOST_MONOMIALS:
                    raise _TooBig
                top, bottom = _bounded(top * a ** abs(exponent)), _bounded(bottom * b ** abs(exponent))
            above, below = _bounded(above * bottom + top * below), _bounded(below * bottom)
            if below.is_zero():
                raise _TooBig
            common = above.gcd(below)
            above, below = above / common, below / common
        return above, below

    def _factors(self, polynomial: Any) -> Term:
        constant, factors = polynomial.factor()
        result = UNIT.scaled(_exact(constant))
        for factor, exponent in sorted(factors, key=lambda pair: (len(pair[0]), str(pair[0]))):
            terms = [
                Term(
                    _exact(coefficient),
                    tuple((letter, int(power)) for letter, power in zip(self.letters, powers) if power),
                )
                for powers, coefficient in factor.terms()
            ]
            result = result.times((terms[0] if len(terms) == 1 else atom(write(terms))).raised(int(exponent)))
        return self._leading_constants(result)

    def _leading_constants(self, term: Term) -> Term:
        """-z*(z - 1) as z*(1 - z)."""
        for base, exponent in term.factors:
            parts = self.tidy.terms(base)
            if term.coefficient < 0 and exponent % 2 and any(not p.factors and p.coefficient < 0 for p in parts):
                flipped = atom(write([part.scaled(-1) for part in parts])).scaled(-1)
                return term.times(flipped.times(atom(base).raised(-1)).raised(exponent))
        return term


def _bounded(polynomial: Any) -> Any:
    if len(polynomial) > _MOST_MONOMIALS or polynomial.total_degree() > 2 * _MOST_DEGREE:
        raise _TooBig
    return polynomial


def _exact(number: Any) -> Fraction:
    return Fraction(int(number.p), int(number.q))

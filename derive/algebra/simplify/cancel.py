"""Cancels and factorises entry-by-entry arithmetic, where that makes it shorter."""

from __future__ import annotations

from fractions import Fraction

from derive.algebra.simplify.rational_functions import RationalFunctions, TooBig, is_sum, letters_in
from derive.algebra.simplify.simplifier import OPAQUE, Simplifier
from derive.algebra.simplify.terms import Term, alphabetical, atom, is_jump, write
from derive.core import build
from derive.core.tree import Node

# Past these sizes a formula is left as it is.
_MOST_WEIGHT = 250
_MOST_LETTERS = 12
_MOST_DEGREE = 24
_MOST_TERMS = 300
_MOST_PARTIAL_SUMS = 5
_LONG = 12
# A factorised form hides how a formula arose, so it has to be clearly shorter.
_WORTH_IT = Fraction(4, 5)


class Canceller:
    def __init__(self, tidy: Simplifier) -> None:
        self.tidy = tidy
        self._done: dict[Node, Node] = {}

    def visit(self, node: Node) -> Node:
        node = self.tidy.visit(node)
        if not node.args or node.op in OPAQUE:
            return node
        if self._is_polynomial(node):
            # A part of it in factors, as in x(x - 4) + 2, is no textbook's form.
            return self._done.get(node) or self._done.setdefault(node, self._shortest(node))
        if node.function == "exp" and self._is_polynomial(node.args[0]):
            return node
        if node not in self._done and len(terms := self.tidy.terms(node)) > _MOST_PARTIAL_SUMS:
            parts = [part for term in terms for part in self.tidy.terms(self.visit(write([term])))]
            self._done[node] = self._shortest(self.tidy.visit(write(parts, node)))
        if node not in self._done:
            result = self.tidy.visit(build.rebuild(node, [self.visit(arg) for arg in node.args]))
            result = self._multiplied_in(result)
            self._done[node] = self._shortest(result) if result.op in ("add", "sub", "mul", "div") else result
        return self._done[node]

    def collected(self, node: Node) -> Node:
        """The whole of a long node in factors, if that is shorter. It keeps repeated derivatives from swelling."""
        return self._shortest(self.tidy.visit(node), _LONG)

    def by_functions(self, node: Node) -> Node:
        """Terms with the same functions as one, in factors: 2x(2x + y)cos u + y(2x + y)cos u as (2x + y)²cos u."""
        groups: dict[tuple, list[Term]] = {}
        for term in self.tidy.terms(node):
            groups.setdefault(tuple(pair for pair in term.factors if pair[0].op == "map"), []).append(term)
        if not any(functions and len(group) > 1 for functions, group in groups.items()):
            return node
        parts = [self._shortest(self.tidy.visit(write(group))) for group in groups.values()]
        return self.tidy.write([term for part in parts for term in self.tidy.terms(part)], node)

    def _is_polynomial(self, node: Node) -> bool:
        factors = [factor for term in self.tidy.terms(node) for factor in term.factors] if is_sum(node) else []
        return bool(factors) and all(alphabetical(base) and power > 0 for base, power in factors)

    def _multiplied_in(self, node: Node) -> Node:
        """(a/s^4 - n/s^2)*s as a/s^3 - n/s, where a factor cancels in every term."""
        tidy, term = self.tidy, self.tidy.term(node)
        sums = [base for base, power in term.factors if is_sum(base) and power == 1]
        if len(sums) != 1 or len(term.factors) < 2 or not node.is_scalar:
            return node
        _, outside = term.split(sums)
        parts = [
            part.times(outside).scaled(term.coefficient)._replace(decimal=term.decimal or part.decimal)
            for part in tidy.terms(sums[0])
        ]
        return min(node, tidy.visit(write(parts)), key=tidy.weight)

    def _shortest(self, node: Node, allowance: int = 1) -> Node:
        tidy = self.tidy
        if tidy.weight(node) > allowance**2 * _MOST_WEIGHT:
            return node
        occurrences = letters_in(tidy, node)
        letters = list(dict.fromkeys(occurrences))
        if len(letters) == len(occurrences) or len(letters) > _MOST_LETTERS or any(map(is_jump, letters)):
            return node
        functions = RationalFunctions(tidy, letters, allowance * _MOST_DEGREE, allowance * _MOST_TERMS)
        try:
            above, below = map(functions.factors, functions.fraction(node))
        except TooBig:
            return node
        term = self._constants_first(above.times(below.raised(-1)))._replace(decimal=functions.has_decimals)
        factorised = tidy.visit(tidy.write([term] if term.coefficient else [], node))
        return factorised if tidy.weight(factorised) <= _WORTH_IT * tidy.weight(node) else node

    def _constants_first(self, term: Term) -> Term:
        """-z*(z - 1) as z*(1 - z)."""
        for base, exponent in term.factors:
            parts = self.tidy.terms(base)
            if term.coefficient < 0 and exponent % 2 and any(not p.factors and p.coefficient < 0 for p in parts):
                flipped = atom(write([part.scaled(-1) for part in parts])).scaled(-1)
                return term.times(flipped.times(atom(base).raised(-1)).raised(exponent))
        return term

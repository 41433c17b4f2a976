"""Writes a formula as coefficients times known functions of some variables, such as 1, x, xxᵀ and log x."""

from __future__ import annotations

from collections.abc import Sequence
from fractions import Fraction
from functools import reduce
from typing import TYPE_CHECKING

from derive.algebra.properties.degree import degree, named
from derive.algebra.simplify.as_written import product
from derive.algebra.simplify.terms import filled, is_jump
from derive.core import build
from derive.core.functions import FUNCTIONS, Smoothness
from derive.core.names import scratch
from derive.core.substitute import substitute, transform
from derive.core.tree import Node

if TYPE_CHECKING:
    from derive.calculus.lowering import Lowering

MOST_DEGREE = 12
_ANALYTIC = {name for name, record in FUNCTIONS.items() if record.smoothness is Smoothness.ANALYTIC}
# The letters of one term, each as often as its power.
Monomial = tuple[Node, ...]


class Basis:
    """It has a letter for each variable and each function of one. With `by_entries`, also for an array's powers."""

    def __init__(self, lowering: Lowering, variables: Sequence[Node], by_entries: bool) -> None:
        self.lowering, self.tidy, self.variables, self.by_entries = lowering, lowering.tidy, variables, by_entries
        self.functions: dict[Node, Node] = {}
        for variable in variables:
            self._letter(variable)

    def _letter(self, function: Node) -> Node:
        known = next((letter for letter, other in self.functions.items() if other is function), None)
        letter = known or build.local(scratch("basis", len(self.functions)), function.shape)
        self.functions[letter] = function
        return letter

    def _in_letters(self, node: Node) -> Node:
        if all(variable not in node.free for variable in self.variables):
            return node
        if node in self.variables:
            return self._letter(node)
        picks = {part.args[1:] for part in node.walk() if part.op == "index" and part.args[0] in self.variables}
        whole = transform(node, lambda part: part.args[0] if part.op == "index" else part) if picks else node
        is_power = node.op == "pow" and (not node.args[1].is_integer or (self.by_entries and not whole.is_scalar))
        is_known = len(picks) < 2 and [free.shape for free in whole.free] == [whole.shape]
        if (is_power or node.function in _ANALYTIC) and is_known:
            return build.index(self._letter(whole), *picks.pop()) if picks else self._letter(whole)
        return build.rebuild(node, [self._in_letters(arg) for arg in node.args])

    def coefficients(self, node: Node) -> dict[Monomial, Node] | None:
        """By Taylor's formula at 0 in the letters. None if the node is no polynomial in them that can be read."""
        polynomial = self._in_letters(node)
        letters = list(self.functions)
        top = degree(polynomial, named(*[letter.name for letter in letters]))
        if top > (1 if self.by_entries else MOST_DEGREE):
            return None
        origin = {letter: filled("zeros", letter) for letter in letters}
        found: dict[Monomial, Node] = {}
        pending: list[tuple[Monomial, Node]] = [((), polynomial)]
        for monomial, part in pending:
            if self.tidy.terms(value := self.tidy.visit(transform(substitute(part, origin), self._evaluated))):
                found[monomial] = value
            first = letters.index(monomial[-1]) if monomial else 0
            for letter in (letter for letter in letters[first:] if letter in part.free and len(monomial) < top):
                if (slope := self._derivative(part, letter)) is None:
                    return None
                share = build.number(Fraction(1, monomial.count(letter) + 1))
                pending.append(((*monomial, letter), self.tidy.visit(build.mul(share, slope))))
        return found

    def _evaluated(self, node: Node) -> Node:
        """The node without the traces that putting 0 for a letter leaves."""
        if is_jump(node) or (node.op == "matrix" and not any(map(self.tidy.terms, node.args))):
            return filled("zeros", node)
        if node.op in ("mul", "div") and sorted(arg.op for arg in node.args) == ["matrix", "number"]:
            (table,) = (arg for arg in node.args if arg.op == "matrix")
            return build.rebuild(table, [substitute(node, {table: entry}) for entry in table.args])
        return node

    def _derivative(self, node: Node, letter: Node) -> Node | None:
        if letter.is_scalar or node.is_scalar:
            return self.lowering.derivative(node, letter)
        return self.lowering.jacobian(node, letter) if node.shape.is_column and letter.shape.is_column else None

    def order(self, monomial: Monomial) -> tuple[int, list[int]]:
        """A sort key that puts the highest powers first."""
        powers = sum(self.functions[letter].op == "pow" for letter in monomial)
        return -len(monomial) - powers, [list(self.functions).index(letter) for letter in monomial]

    def term(self, monomial: Monomial, coefficient: Node, is_scalar: bool) -> Node:
        """The coefficient times the monomial, as cx², bᵀx or xᵀAx."""
        scalars, term = self.tidy.term(coefficient).split_scalars()
        arrays = [self.functions[letter] for letter in monomial if not letter.is_scalar]
        outside, core = self.tidy.write([scalars]), self.tidy.write([term], coefficient)
        if arrays and arrays[0].shape.is_matrix:
            core = build.make("tr", build.times(build.flipped(core), arrays[0]))
        elif arrays:
            row = build.transpose(arrays[0]) if arrays[1:] else build.flipped(core) if is_scalar else core
            core = build.times(build.times(row, core) if arrays[1:] else row, arrays[-1])
        powers = {self.functions[letter]: monomial.count(letter) for letter in monomial if letter.is_scalar}
        factors = [base if k == 1 else build.power(base, build.number(k)) for base, k in powers.items()]
        return product(*([outside, core] if arrays else [coefficient]), *factors)

    def is_independent(self, monomials: Sequence[Monomial], labels: Sequence[Node]) -> bool:
        """Whether no combination of the monomials vanishes everywhere. A label takes only the values 0 and 1."""
        used = [[self.functions[letter] for letter in monomial] for monomial in monomials]
        if any(sum(label in part.free for part in term) > (label in term) for term in used for label in labels):
            return False
        if all(part in self.variables for term in used for part in term):
            return True
        from derive.sympy_bridge.independence import are_independent

        scalars = {variable: build.local(variable.name) for variable in self.variables}
        return are_independent([substitute(reduce(build.mul, term, build.ONE), scalars) for term in used])

"""Answers as formulas, where sizes or signs are symbols. Each raises Symbolic where it has none to give."""

from __future__ import annotations

from contextlib import suppress
from functools import reduce

from derive.algebra.properties.sign import sign
from derive.algebra.sign_sets import NIL, NONNEGATIVE, POSITIVE, declared, side
from derive.algebra.simplify import Simplifier
from derive.algebra.simplify.rational_functions import RationalFunctions, is_sum, letters_in
from derive.algebra.simplify.terms import Term, atom, write
from derive.calculus.linear_system import LinearSystem
from derive.core import build
from derive.core.substitute import transform
from derive.core.tree import Node
from derive.exact.numbers import certain
from derive.exact.numbers.reals import Symbolic
from derive.solve.outcomes import Found, Wording
from derive.solve.problem import Problem
from derive.solve.quoting import sentence

_MOST_DEGREE, _MOST_TERMS = 12, 200


class Formulas:
    def __init__(self, problem: Problem) -> None:
        self.problem = problem
        self.sheet = problem.interpreter.sheet
        self.tidy = Simplifier(self.sheet)

    def _found(self, answer: Node, reason: str) -> Found:
        value = self.problem.interpreter.value(self.tidy.visit(answer), self.problem.bindings)
        return Found(value, lambda: [sentence(reason)])

    def _at_origin(self, system: LinearSystem) -> list[Node]:
        if not system.variable.shape.is_column:
            raise Symbolic
        return list(map(self.tidy.visit, system.at_origin()))

    def _is_declared(self, matrix: Node, properties: frozenset[str]) -> bool:
        """Whether the matrix is a positive multiple of a name with one of the properties."""
        multiple, rest = self.tidy.term(matrix).split_scalars()
        name = write([rest])
        return self.sign([multiple]) == 1 and name.op == "name" and bool(self.sheet.properties(name.name) & properties)

    def _left_divided(self, right: Node, matrix: Node, inverse: str) -> Node:
        number = build.number(self.tidy.term(matrix).coefficient or 1)
        right, matrix = build.div(right, number), build.div(matrix, number)
        return build.div(right, matrix) if matrix.is_scalar else build.times(build.make(inverse, matrix), right)

    def linear_solution(self, system: LinearSystem) -> Found:
        matrix, offset = self._at_origin(system)
        if matrix.shape.rows != matrix.shape.cols or self.problem.domain:
            raise Symbolic
        reason = "The equation is linear, and has one solution exactly where its matrix is invertible."
        return self._found(self._left_divided(build.neg(offset), matrix, "inv"), reason)

    def minimise_quadratic(self, objective: Node, system: LinearSystem, words: Wording) -> Found:
        hessian, gradient = self._at_origin(system)
        is_strict = self._is_declared(hessian, frozenset({"positive definite"}))
        terms = self._multiplied_out(self.with_sums_split(objective))
        varying = [term for term in terms if self.problem.varies(write([term]))]
        # A quadratic with a lower bound is convex, and reaches its least value.
        if not is_strict and self.sign(varying) != 1:
            raise Symbolic
        reason = f"The objective is a {words.convex} quadratic, so it is {words.least} where its gradient is zero."
        found = self._found(self._left_divided(build.neg(gradient), hessian, "inv" if is_strict else "pinv"), reason)
        if hessian.is_scalar and not is_strict and self._has_cancelled(hessian, found.value.exact()):
            return self._found(build.neg(build.mul(build.make("pinv", hessian), gradient)), reason)
        return found

    def _has_cancelled(self, divisor: Node, quotient: Node | None) -> bool:
        """Whether a divisor that may be 0 has cancelled. Where it is 0 all points tie, and the answer is 0."""
        problem = self.problem
        with suppress(Symbolic):
            if certain.sign(problem.interpreter.value(divisor, problem.bindings).cells[0]):
                return False
        if quotient is None or quotient is build.ZERO:
            return False
        return not any(part.op == "div" and part.args[1].free for part in quotient.walk())

    def minimise_positive(self, objective: Node, words: Wording) -> Found:
        """The minimiser over a positive scalar t, where the derivative is (a·t^k - b) over something positive."""
        t, tidy = self.problem.unknown, self.tidy
        if not t.is_scalar or self.problem.domain != "positive":
            raise Symbolic
        inner = tidy.visit(build.neg(objective))
        if inner.kind == "prod" and self.sign(tidy.terms(inner.args[-2 if inner.op == "fold" else 0])) == 1:
            objective = build.neg(build.entrywise("log", inner))
        derivative = self.with_sums_split(self.problem.derivative("diff", objective))
        others = [letter for letter in dict.fromkeys(letters_in(tidy, derivative)) if letter is not t]
        if any(map(self.problem.varies, others)):
            raise Symbolic
        fractions = RationalFunctions(tidy, [t, *others], _MOST_DEGREE, _MOST_TERMS)
        above, below = map(fractions.terms, fractions.fraction(derivative))
        by_power: dict[int, list[Term]] = {}
        for term in above:
            by_power.setdefault(dict(term.factors).get(t, 0), []).append(term.split([t])[1].scaled(term.coefficient))
        low, high = min(by_power, default=0), max(by_power, default=0)
        below_sign = self.sign(below)
        if not below_sign or [self.sign(by_power[power]) for power in sorted(by_power)] != [-below_sign, below_sign]:
            raise Symbolic
        ratio = build.div(write([term.scaled(-1) for term in by_power[low]]), write(by_power[high]))
        exponent = build.div(build.ONE, build.number(high - low))
        root = build.entrywise("sqrt", ratio) if high - low == 2 else build.power(ratio, exponent)
        reason = f"The objective {words.falls} until its derivative is zero, and {words.rises} from there on."
        return self._found(root, reason)

    def with_sums_split(self, node: Node) -> Node:
        """Σ(t·a + b) as t·Σa + Σb."""

        def rule(part: Node) -> Node:
            if part.kind != "sum" or not part.is_scalar or not self.problem.varies(part):
                return part
            place = 2 if part.op == "fold" else 0
            body = part.args[place]
            sums = []
            for term in self._multiplied_out(body):
                is_fixed = [base for base, _ in term.factors if base.is_scalar and part.args[0] not in base.free]
                outside, inside = term.split(is_fixed)
                summand = write([inside], body if part.op == "reduce" else None)
                sums.append(build.mul(write([outside]), build.with_argument(part, place, summand)))
            return reduce(build.add, sums or [build.ZERO])

        return self.tidy.visit(transform(self.tidy.visit(node), rule))

    def _multiplied_out(self, node: Node) -> list[Term]:
        found = []
        for term in self.tidy.terms(node):
            sums = (base for base, power in term.factors if power == 1 and is_sum(base) and self.problem.varies(base))
            if (inner := next(sums, None)) is None:
                found.append(term)
                continue
            rest = term.times(atom(inner).raised(-1))
            for part in self.tidy.terms(inner):
                found += self._multiplied_out(write([rest.times(part)]))
        return found

    def sign(self, terms: list[Term]) -> int:
        """1 for a sum that is never negative, -1 for one that is never positive, else 0."""
        found = sign(write(terms), self._known_sign)
        return 0 if found == NIL else side(found)

    def _known_sign(self, node: Node) -> int | None:
        if node is self.problem.unknown:
            return declared(self.problem.domain.split())
        if node.op == "name":
            return POSITIVE if self.sheet.is_size(node.name) else declared(self.sheet.properties(node.name))
        is_square = node.op == "matmul" and self.tidy.visit(build.transpose(node.args[1])) is node.args[0]
        return NONNEGATIVE if is_square and node.is_scalar else None

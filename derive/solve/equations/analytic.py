"""The zeros of a function on an interval where it is analytic: in closed form if it can be inverted, else enclosed."""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import suppress
from functools import reduce
from typing import NamedTuple

from flint import fmpq, fmpq_poly

from derive.core import build, functions
from derive.core.errors import Undefined, Unsettled
from derive.core.names import scratch
from derive.core.substitute import transform, with_parts
from derive.core.tree import Node
from derive.exact.numbers import certain, elementary
from derive.exact.numbers.algebraic import real_roots
from derive.exact.numbers.elementary import FUNCTIONS
from derive.exact.numbers.reals import ONE, ZERO, Number, Symbolic, are_rational
from derive.solve.equations.root_isolation import isolated_zeros
from derive.solve.logarithms import as_exponentials
from derive.solve.scalarised import Scalars
from derive.syntax.record_formulas import formula

_MOST_EXPONENTIAL_DEGREE = 24
_INVERTIBLE = {name for name, record in functions.FUNCTIONS.items() if record.inverse and not record.branch}


class Piece(NamedTuple):
    """An open interval on which a function is analytic, and its formula there. An infinite end is None."""

    low: Number | None
    high: Number | None
    node: Node

    def contains(self, x: Number) -> bool:
        return all(end is None or certain.sign(x - end) == side for end, side in ((self.low, 1), (self.high, -1)))


class Analytic:
    def __init__(self, scalars: Scalars, x: Node) -> None:
        self.scalars = scalars
        self.x = x
        # Whether any zero had to be found by bisection.
        self.bisected = False

    def candidates(self, piece: Piece) -> list[Number] | None:
        """The zeros on the piece, and perhaps some points outside it; None if the function is zero throughout."""
        coefficient, factors = self.scalars.split(self.scalars.factorised(piece.node))
        if certain.is_zero(coefficient):
            return None
        found = []
        for factor, exponent in factors:
            if exponent > 0 and not self.scalars.evident_sign(factor):
                zeros = self._of_factor(piece._replace(node=factor))
                if zeros is None:
                    return None
                found += zeros
        return found

    def _of_factor(self, piece: Piece) -> list[Number] | None:
        scalars, node = self.scalars, piece.node
        letters = scalars.varying_letters(node)
        coefficients = scalars.coefficients(node, letters[0]) if len(letters) == 1 else None
        if coefficients == []:
            return None
        closed = None
        if coefficients and (values := polynomial_roots(coefficients)) is not None:
            closed = self._preimages(piece._replace(node=letters[0]), values)
        closed = self._by_two_exponentials(piece) if closed is None else closed
        closed = self._by_one_exponential(node) if closed is None else closed
        closed = self._by_one_logarithm(piece) if closed is None else closed
        closed = self._by_squaring(piece, letters) if closed is None else closed
        if closed is not None:
            return closed
        if any(elementary.is_formula(scalars.constants.get(part, ZERO)) for part in node.free):
            raise Symbolic
        self.bisected = True
        return isolated_zeros(scalars, node, self.x, piece.low, piece.high)

    def _preimages(self, piece: Piece, values: list[Number]) -> list[Number] | None:
        """The points at which `piece.node`, the unknown or a function of it, takes one of the values; or None."""
        letter = piece.node
        if letter is self.x:
            return values
        if letter.function in ("sin", "cos") and (piece.low is None or piece.high is None):
            is_periodic = len(self.scalars.coefficients(letter.args[0], self.x) or ()) > 1
            if is_periodic and any(certain.sign(value * value - 1) <= 0 for value in values):
                raise Unsettled(f"{letter.function} repeats, so there are infinitely many solutions")
        if letter.op != "pow" and letter.function not in _INVERTIBLE:
            return None
        found = []
        for value in values:
            with suppress(Undefined):
                inner = self._inverse(letter, value)
                zeros = self.candidates(piece._replace(node=self.scalars.minus(letter.args[0], inner)))
                if zeros is None:
                    return None
                found += zeros
        return found

    def _inverse(self, letter: Node, value: Number) -> Number:
        """The argument at which a function or a fractional power takes the value. Raises Undefined if there is none."""
        if letter.op == "pow":
            if elementary.is_formula(exponent := self.scalars.value(letter.args[1])):
                raise Symbolic
            if certain.sign(value) < 0:
                raise Undefined("a root is not negative")
            return elementary.power(value, ONE / exponent)
        record = functions.FUNCTIONS[letter.function]
        # An inverse that is a logarithm has no value outside the range, so it serves for a formula too.
        is_logarithm = any(part.function == "log" for part in formula(record.inverse, y=build.PI).walk())
        if not is_logarithm and not elementary.is_inside(value, record.range):
            raise Undefined(f"{record.name} does not take this value")
        return elementary.by_formula(record.inverse, y=value)

    def _by_two_exponentials(self, piece: Piece) -> list[Number] | None:
        """a·exp(f) + b·exp(g) = 0, as f - g = log(-b/a)."""
        summands = self.scalars.summands(piece.node)
        if len(summands) != 2 or any(base.function != "exp" for _, factors in summands for base, _ in factors):
            return None
        (a, f), (b, g) = summands
        if certain.is_zero(a):
            return None
        powers = [*f, *[(base, -power) for base, power in g]]
        parts = [build.mul(build.number(power), base.args[0]) for base, power in powers]
        try:
            level = FUNCTIONS["log"](-b / a)
        except Undefined:
            return []
        return self.candidates(piece._replace(node=self.scalars.minus(reduce(build.add, parts), level)))

    def _by_one_exponential(self, node: Node) -> list[Number] | None:
        """A function of exp(x), exp(-x), sigmoid(2x) and the like is a rational function of one exponential."""
        scalars = self.scalars
        node = scalars.tidy.visit(as_exponentials(node))
        forms = {
            letter: letter.function == "exp" and scalars.affine(letter.args[0], {self.x: 0})
            for letter in scalars.varying_letters(node)
        }
        lines = {letter: form for letter, form in forms.items() if form}
        if not lines or len(lines) < len(forms) or any(certain.is_zero(rate) for rate, _ in lines.values()):
            return None
        first = next(iter(lines.values()))[0]
        ratios = [ratio for rate, _ in lines.values() if (ratio := certain.hidden_rational(rate / first)) is not None]
        unit = reduce(fmpq.gcd, ratios)
        if len(ratios) < len(lines) or max(abs(ratio / unit) for ratio in ratios) > _MOST_EXPONENTIAL_DEGREE:
            return None
        t = build.local(scratch("t"))
        powers = {
            letter: build.mul(scalars.constant(FUNCTIONS["exp"](shift)), build.power(t, scalars.constant(ratio / unit)))
            for (letter, (_, shift)), ratio in zip(lines.items(), ratios)
        }
        _, factors = scalars.split(scalars.factorised(with_parts(node, powers)))
        found = []
        for factor, exponent in factors:
            coefficients = scalars.coefficients(factor, t) if exponent > 0 else [ONE]
            roots = polynomial_roots(coefficients) if coefficients else None
            if roots is None:
                return None
            for root in roots:
                with suppress(Undefined):
                    found.append(FUNCTIONS["log"](root) / (unit * first))
        return found

    def _by_squaring(self, piece: Piece, letters: list[Node]) -> list[Number] | None:
        """a + b·sqrt(g) = 0, as those zeros of a² - b²·g at which a and b do not have the same sign."""
        scalars = self.scalars
        roots = [letter for letter in letters if letter is not self.x]
        if len(roots) != 1 or roots[0].function != "sqrt" or scalars.has_symbols:
            return None
        s = build.local(scratch("s"))
        outer = transform(piece.node, lambda part: s if part is roots[0] else part)
        a, b = scalars.substituted(outer, {s: build.ZERO}), scalars.derivative(outer, s)
        squared = scalars.tidy.visit(build.sub(build.mul(a, a), build.mul(build.mul(b, b), roots[0].args[0])))
        coefficients = None if s in b.free else scalars.coefficients(squared, self.x)
        found = polynomial_roots(coefficients) if coefficients else None
        return found and [z for z in found if certain.sign(scalars.value(build.mul(a, b), {self.x: z})) <= 0]

    def _by_one_logarithm(self, piece: Piece) -> list[Number] | None:
        """a·log(f) + b·log(g) + c = 0, with a/b rational, as f^a·g^b = exp(-c)."""
        summands = self.scalars.summands(piece.node)
        logs = [(number, factors[0][0]) for number, factors in summands if factors]
        are_logs = all(factors == ((factors[0][0], 1),) for _, factors in summands if factors)
        are_logs = are_logs and all(log.function == "log" for _, log in logs)
        weights: Sequence[Number] = [number for number, _ in logs]
        if len(logs) < 2 or not are_logs or not are_rational(weights):
            return None
        unit = reduce(fmpq.gcd, weights)
        if sum((abs(weight / unit) for weight in weights), ZERO) > _MOST_EXPONENTIAL_DEGREE:
            return None
        powers = [build.power(log.args[0], self.scalars.constant(number / unit)) for number, log in logs]
        level = FUNCTIONS["exp"](-sum((number for number, factors in summands if not factors), ZERO) / unit)
        return self.candidates(piece._replace(node=self.scalars.minus(reduce(build.mul, powers), level)))


def polynomial_roots(coefficients: Sequence[Number]) -> list[Number] | None:
    """The distinct real roots, in any order; None where they have no form that can be worked with exactly."""
    if len(coefficients) > 2 and certain.is_zero(coefficients[0]):
        rest = list(coefficients[1:])
        while certain.is_zero(rest[0]):
            rest.pop(0)
        others = polynomial_roots(rest)
        return None if others is None else [ZERO, *others]
    degree = len(coefficients) - 1
    if degree < 2:
        return [-coefficients[0] / coefficients[1]] if degree else []
    if degree > 2 and all(map(certain.is_zero, coefficients[1:-1])):
        power = -coefficients[0] / coefficients[-1]
        sign = certain.sign(power)
        root = elementary.power(sign * power, fmpq(1, degree))
        return [sign * root] if degree % 2 else [-root, root] * (sign > 0)
    if are_rational(coefficients):
        return real_roots(fmpq_poly(list(coefficients)))
    if degree > 2:
        return None
    middle = -coefficients[1] / (2 * coefficients[2])
    square = middle * middle - coefficients[0] / coefficients[2]
    try:
        return [middle] if certain.is_zero(square) else [middle + sign * FUNCTIONS["sqrt"](square) for sign in (-1, 1)]
    except Undefined:
        return []

"""Integrals over a vector of any size: a quadratic times a Gaussian, or over a cube."""

from __future__ import annotations

from contextlib import suppress
from functools import reduce
from typing import TYPE_CHECKING

from derive.algebra.normal import inverses
from derive.algebra.normal.poly import GiveUp
from derive.algebra.normal.readback import Writer
from derive.algebra.properties import conditions
from derive.algebra.properties.degree import degree
from derive.algebra.sign_sets import POSITIVE
from derive.algebra.simplify.terms import filled, write
from derive.calculus.integrals.circumstances import Circumstances, Stuck
from derive.calculus.integrals.written_lines import Working
from derive.core import build
from derive.core.build import INF, ONE, TWO, ZERO, add, div, entrywise, make, mul, neg, sub, times, transpose
from derive.core.steps import Link, Step
from derive.core.substitute import substitute, transform
from derive.core.tree import Node

if TYPE_CHECKING:
    from derive.calculus.lowering import Lowering


def shortest(lowering: Lowering, around: Circumstances, node: Node) -> Node:
    """The shorter of the node tidied and its normal form."""
    tidy = lowering.tidy
    forms = [lowering.canceller.visit(tidy.visit(node))]
    with suppress(GiveUp):
        reader = around.reader()
        normal = Writer(reader.ctx, [free.name for free in node.free]).matrix(reader.matrix(node), settled=True)
        forms += [tidy.visit(normal)] if normal.shape == node.shape else []
    return min(
        forms,
        key=lambda form: (
            tidy.weight(form) + 5 * sum(part.op == "zeros" or part.function == "exp" for part in form.walk())
        ),
    )


class OverVector:
    def __init__(self, lowering: Lowering, around: Circumstances, node: Node, work: Working) -> None:
        self.lowering, self.tidy, self.around, self.node, self.work = lowering, lowering.tidy, around, node, work
        self.x, self.body, self.low, self.high = node.args
        self.size = build.rows(self.x)

    def value(self) -> Node:
        with suppress(Stuck):
            return self._gaussian()
        return self._cube()

    def degree(self, node: Node) -> float:
        return degree(node, lambda part: 0 if self.x not in part.free else 1 if part is self.x else None)

    def simplified(self, node: Node) -> Node:
        return shortest(self.lowering, self.around, node)

    def at(self, node: Node, point: Node) -> Node:
        return self.simplified(substitute(node, {self.x: point}))

    def mean(self, polynomial: Node, centre: Node, covariance: Node) -> Node:
        """The mean of a polynomial of degree 2 at most, from the mean and the covariance of x."""
        if self.degree(polynomial) <= 1:
            return self.at(polynomial, centre)
        if self.degree(polynomial) > 2:
            raise Stuck
        if polynomial.is_scalar:
            spread = div(make("tr", times(self.simplified(self.lowering.hessian(polynomial, self.x)), covariance)), TWO)
        elif polynomial.op == "matmul" and polynomial.args[0].shape.is_column:
            left, right = (
                self.lowering.jacobian(part, self.x) for part in (polynomial.args[0], build.flipped(polynomial.args[1]))
            )
            spread = times(times(left, covariance), transpose(right))
        else:
            raise Stuck
        if self.x in spread.free:
            raise Stuck
        return add(self.at(polynomial, centre), self.simplified(spread))

    def _gaussian(self) -> Node:
        x, work = self.x, self.work
        if (self.low, self.high) != (neg(INF), INF):
            raise Stuck
        term = self.tidy.term(transform(self.body, self._logarithm_split))
        bells, rest = term.split(b for b, _ in term.factors if b.function == "exp" and b.is_scalar and x in b.free)
        fixed, rest = rest.split(base for base, _ in rest.factors if x not in base.free and base.is_scalar)
        constant = write([fixed._replace(coefficient=term.coefficient)])
        powers = [mul(build.number(power), base.args[0]) for base, power in bells.factors]
        if not powers or self.degree(exponent := self.tidy.visit(reduce(add, powers))) != 2:
            raise Stuck
        polynomial, origin = write([rest]), filled("zeros", x)
        precision = self.simplified(neg(self.lowering.hessian(exponent, x)))
        slope = self.at(self.lowering.gradient(exponent, x), origin)
        if x in precision.free:
            raise Stuck
        self._require_definite(precision)
        scale = self.tidy.term(precision).split_scalars()
        is_round = [base.op for base, _ in scale[1].factors] == ["eye"]
        if is_round:
            covariance = mul(write([scale[0].raised(-1)]), make("eye", self.size))
            volume = build.power(self.tidy.visit(div(mul(TWO, build.PI), write([scale[0]]))), div(self.size, TWO))
        else:
            covariance = precision.args[0] if precision.op == "inv" else make("inv", precision)
            whole = build.power(mul(TWO, build.PI), div(self.size, TWO))
            root = entrywise("sqrt", make("det", covariance if precision.op == "inv" else precision))
            volume = (mul if precision.op == "inv" else div)(whole, root)
        centre = self.simplified(times(covariance, slope))
        top = self.simplified(add(self.at(exponent, origin), div(times(transpose(slope), centre), TWO)))
        gap = x if centre.op == "zeros" else sub(x, centre)
        square = neg(div(times(times(transpose(gap), precision), gap), TWO))
        if top is not ZERO:
            work.substeps.append(Step(("Complete the square",), exponent, (Link("=", add(square, top)),)))
            constant = self.tidy.visit(mul(constant, entrywise("exp", top)))
        bell = entrywise("exp", square)
        inside = build.with_argument(self.node, 1, bell if polynomial is ONE else mul(polynomial, bell))
        if top is not ZERO or constant is not ONE:
            work.then(inside if constant is ONE else mul(constant, inside), "take out the constant factor")
        line = volume if constant is ONE else mul(constant, volume)
        if polynomial is ONE:
            work.then(line, "the Gaussian integral")
            return line
        mean = self.mean(polynomial, centre, covariance)
        moments = (" and covariance ", covariance) if self.degree(polynomial) > 1 else ()
        work.then(mul(line, mean), "a Gaussian with mean ", centre, *moments)
        return mul(self.simplified(line), self.simplified(mean))

    def _logarithm_split(self, node: Node) -> Node:
        """log(c exp(q)) as log c + q."""
        if node.function != "log" or self.x not in node.free or not node.is_scalar:
            return node
        term = self.tidy.term(node.args[0])
        bells, rest = term.split(base for base, _ in term.factors if base.function == "exp")
        constant = write([rest._replace(coefficient=term.coefficient)])
        if self.x in constant.free:
            return node
        powers = [mul(build.number(power), base.args[0]) for base, power in bells.factors]
        return reduce(add, powers, ZERO if constant is ONE else entrywise("log", constant))

    def _require_definite(self, matrix: Node) -> None:
        with suppress(GiveUp):
            if inverses.is_definite(self.around.reader().matrix(self.around.opened(matrix))):
                return None
        scale, rest = self.tidy.term(matrix).split_scalars()
        if [base.op for base, _ in rest.factors] == ["eye"]:
            if conditions.constant(write([scale])) is not None and scale.coefficient < 0:
                raise Stuck
            return self.around.ask(build.compare(">", write([scale]), ZERO))
        is_scaled = self.around.sign(write([scale])) == POSITIVE
        return self.around.ask(build.definiteness(write([rest]) if is_scaled else matrix, True))

    def _cube(self) -> Node:
        if self.low.contains("inf") or self.high.contains("inf"):
            raise Stuck
        width = self.tidy.visit(sub(self.high, self.low))
        centre = self.tidy.visit(mul(div(add(self.low, self.high), TWO), filled("ones", self.x)))
        variance = self.tidy.visit(div(build.power(width, TWO), build.number(12)))
        mean = self.mean(self.body, centre, mul(variance, make("eye", self.size)))
        value = mean if width is ONE else mul(build.power(width, self.size), mean)
        each = self.tidy.visit(div(add(self.low, self.high), TWO))
        self.work.then(value, "the entries are uncorrelated, with mean ", each, " and variance ", variance)
        return value

"""Certified digits of an integral or an infinite sum: FLINT's quadrature or a partial sum, and a bound on each tail."""

from __future__ import annotations

import operator
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from math import inf

from flint import acb, arb, ctx, fmpq

from derive.core import build
from derive.core.errors import Undefined, Unsettled
from derive.core.functions import FUNCTIONS, Smoothness
from derive.core.substitute import substitute, transform
from derive.core.tree import Node
from derive.exact.numbers import certain
from derive.exact.numbers.balls import Imprecise, magnitude, working_precision
from derive.exact.numbers.reals import ONE, ZERO, Block, Number, ball
from derive.solve.equations.tails import Tail
from derive.solve.logarithms import normalised
from derive.solve.scalarised import Scalars
from derive.syntax.record_formulas import formula

_EVALUATIONS_PER_BIT = 300
_MOST_TERMS, _FIRST_TERMS = 2**12, 2**10
# The divisor of each derivative in the Euler–Maclaurin formula. The last bounds its remainder too.
_CORRECTIONS = {0: -2, 1: -12, 3: 720, 5: -30240}
_NO_VALUE = acb(arb.nan(), arb.nan())
Integrand = Callable[[acb, bool], acb]
_ARITHMETIC = {"add": operator.add, "sub": operator.sub, "mul": operator.mul, "div": operator.truediv}
# FLINT's own extensions of these refuse a ball that meets a kink, where they must be analytic.
_KINKED = {"abs": "real_abs", "sign": "real_sgn", "floor": "real_floor", "max": "real_max", "min": "real_min"}
# Where the real function has a value, and the complex one is analytic.
_INSIDE: dict[str, Callable[[acb], bool]] = {
    **dict.fromkeys(("log", "sqrt"), lambda z: z.real > 0),
    "asin": lambda z: abs(z.real) < 1,
    "atan": lambda z: abs(z.imag) < 1 or not z.real.contains(0),
}


class Quadrature(Block):
    """The integral of `f` from `low` up to `high`, or the sum from `low` on. None is an infinite end."""

    most_bits = 1024

    def __init__(self, scalars: Scalars, f: Node, low: Number | None, high: Number | None, is_sum: bool) -> None:
        self.scalars, self.x, self.low, self.high, self.is_sum = scalars, scalars.unknowns[0], low, high, is_sum
        self.f = transform(f, _by_definition)
        # The power of 2, from 0 down, of which the errors are small fractions. A likelihood may be tiny throughout.
        self.scale = 0

    def enclose(self) -> Sequence[arb]:
        return [self.within(ctx.prec * 5 // 8)]

    def within(self, bits: int, effort: int = _EVALUATIONS_PER_BIT) -> arb:
        """An enclosure that aims at an error of 2^-bits. Raises Undefined if it diverges, or Imprecise."""
        with working_precision(2 * bits + 32):
            if self.is_sum:
                return self._sum(bits)
            low, high = self.low, self.high
            first = low if low is not None else -ONE if high is None else high - 2
            last = high if high is not None else first + 2
            width, ends, tails = (last - first) / 4, [], []
            for end, given, way in ((first, low, -1), (last, high, 1)):
                origin, outwards = self.scalars.constant(end), build.number(way)
                if given is None:
                    tails.append(
                        self._moved(
                            self.f, build.add(origin, build.mul(outwards, build.sub(self.x, build.ONE))), build.ONE
                        )
                    )
                elif not self._integrand(self.f)(acb(ball(end) + arb(0, 2.0**-bits)), False).is_finite():
                    # x = end ∓ width/t sends a singular end to ∞.
                    gap = build.div(self.scalars.constant(width), self.x)
                    tails.append(
                        self._moved(self.f, build.sub(origin, build.mul(outwards, gap)), build.div(gap, self.x))
                    )
                    end -= way * width
                ends.append(ball(end))
            f = self._integrand(self.f)
            sizes = [magnitude(f(acb(ball(first + (last - first) * fmpq(k, 16))), False).real) for k in range(1, 16)]
            self.scale = int(min(0, max([size for size in sizes if abs(size) < inf], default=0)))
            cuts = [self._cut(g, bits) for g in tails]
            total = self._integral(f, ends[0], ends[1], bits, effort)
            for g, (start, bound) in zip(tails, cuts):
                total += self._integral(self._in_logarithm(g), arb(0), arb(start).log(), bits, effort) + arb(0, bound)
            return total

    def _moved(self, f: Node, path: Node, speed: Node) -> Node:
        moved = self.scalars.tidy.visit(build.mul(substitute(f, {self.x: path}), speed))
        return transform(normalised(self.scalars, normalised(self.scalars, moved)), _by_definition)

    def _in_logarithm(self, g: Node) -> Integrand:
        """g(eˢ)eˢ, with each power as an exponential, which a wide ball does not spoil."""

        def rule(part: Node) -> Node:
            is_root = part.op == "pow" and not part.args[1].is_integer and self.scalars.varies(part)
            return formula("exp(z*log(x))", x=part.args[0], z=part.args[1]) if is_root else part

        rise = build.entrywise("exp", self.x)
        return self._integrand(self._moved(transform(g, rule), rise, rise))

    def _integral(self, f: Integrand, low: arb, high: arb, bits: int, effort: int) -> arb:
        tolerance = arb(2) ** -bits
        found = acb.integral(
            f, low, high, rel_tol=tolerance, abs_tol=tolerance * arb(2) ** self.scale, eval_limit=effort * bits
        )
        if not found.is_finite():
            raise Imprecise
        return found.real

    def _cut(self, g: Node, bits: int, most: int | None = None) -> tuple[int, arb]:
        """A point, and a bound on the integral or the sum of |g| beyond it."""
        best = None
        for start in _starts():
            if most and start > most:
                break
            with suppress(Unsettled):
                bound = Tail(self.scalars, self.x, ZERO, 1, 1, fmpq(start)).beyond(g)
                if bound is None:
                    raise Undefined(
                        f"the {'sum' if self.is_sum else 'integral'} diverges, by comparison with that of 1/x"
                    )
                best = start, bound
                if magnitude(bound) < self.scale - bits:
                    break
        if best is None:
            raise Imprecise
        return best

    def _sum(self, bits: int) -> arb:
        assert isinstance(self.low, fmpq)
        last, bound = self._cut(self._by_stirling(self.f), bits, _MOST_TERMS)
        if abs(self.low) > _MOST_TERMS:
            raise Imprecise
        rest = arb(0, bound)
        if (
            magnitude(bound) > -bits
            and self.low < _FIRST_TERMS
            and all(part.function != "Gamma" for part in self.f.walk())
        ):
            last, rest = self._euler_maclaurin(bits)
        terms = (
            self.scalars.value(self.f, {self.x: fmpq(k) if k < 64 else arb(k)}) for k in range(int(self.low), last + 1)
        )
        return sum(map(ball, terms), rest)

    def _euler_maclaurin(self, bits: int) -> tuple[int, arb]:
        """A point, and the sum past it of terms that fall slowly: their integral, and its corrections."""
        scalars, x = self.scalars, self.x
        derivatives = [self.f]
        for _ in range(6):
            derivatives.append(scalars.derivative(derivatives[-1], x))
        last = _FIRST_TERMS
        bound = Tail(scalars, x, ZERO, 1, 1, fmpq(last)).beyond(derivatives[6])
        if bound is None or any(part.function in _KINKED for part in self.f.walk()):
            raise Imprecise
        corrections = [ball(scalars.value(derivatives[k], {x: arb(last)})) / by for k, by in _CORRECTIONS.items()]
        whole = Quadrature(scalars, self.f, fmpq(last), None, False).within(bits)
        return last, sum(corrections, whole) + arb(0, bound / abs(_CORRECTIONS[5]))

    def _by_stirling(self, f: Node) -> Node:
        """f with each Γ(u) as exp((u − ½) log u − u + θ), where θ is from 0.9 to 1 for u ≥ 2."""
        scalars, theta = self.scalars, build.local("Stirling's remainder")
        scalars.constants[theta] = arb(0.96, 0.05)

        def rule(part: Node) -> Node:
            if part.function != "Gamma" or not scalars.varies(part):
                return part
            line = scalars.coefficients(part.args[0], self.x)
            if not line or len(line) != 2 or not all(certain.sign(x) > 0 for x in (line[1], line[0] + 4 * line[1] - 2)):
                raise Imprecise
            own = build.local(f"{theta.name} {len(scalars.constants)}")
            scalars.constants[own] = scalars.constants[theta]
            return build.entrywise("exp", build.add(formula("(x - 1/2)*log(x) - x", x=part.args[0]), own))

        return normalised(scalars, normalised(scalars, transform(f, rule)))

    def _integrand(self, f: Node) -> Integrand:
        """f on complex balls. It has no value where the real function has none."""
        scalars = self.scalars
        parts = sorted(
            (part for part in f.walk() if scalars.varies(part) and part is not self.x), key=lambda part: part.depth
        )
        constants = {
            arg: acb(ball(scalars.value(arg)))
            for part in (*parts, Node("roots", (f,)))
            for arg in part.args
            if not scalars.varies(arg)
        }
        rules = [(part, _rule(part)) for part in parts]

        def integrand(z: acb, analytic: bool) -> acb:
            done = {**constants, self.x: z}
            for part, rule in rules:
                done[part] = rule(analytic, *[done[arg] for arg in part.args])
            return done[f]

        return integrand


def _starts() -> Iterator[int]:
    yield from (2**k for k in range(2, 14))
    yield from (2 ** (2**k) for k in range(4, 13))


def _by_definition(node: Node) -> Node:
    """A function that FLINT lacks on complex balls, in terms of those that it has."""
    if node.function == "factorial":
        return build.entrywise("Gamma", build.add(node.args[0], build.ONE))
    if node.op != "map" or node.function in ("abs", "tanh", "sinh", "cosh") or not FUNCTIONS[node.function].definition:
        return node
    record = FUNCTIONS[node.function]
    return transform(formula(record.definition, **dict(zip(record.parameters, node.args))), _by_definition)


def _rule(node: Node) -> Callable[..., acb]:
    if node.op in _ARITHMETIC:
        return lambda _, a, b: _ARITHMETIC[node.op](a, b)
    if node.op == "neg":
        return lambda _, a: -a
    if node.op == "pow":
        power = int(node.args[1].value) if node.args[1].is_integer else None
        return lambda _, a, b: a**power if power is not None else a**b if a.real > 0 else _NO_VALUE
    if node.op != "map":
        raise Imprecise
    record = FUNCTIONS[node.function]
    if record.smoothness is not Smoothness.ANALYTIC:
        return lambda analytic, a: getattr(a, _KINKED[record.name])(analytic)
    method, is_inside = getattr(acb, record.name_in("arb") or ""), _INSIDE.get(record.name, lambda _: True)
    return lambda _, a: method(a, *[record.order] * bool(record.order)) if is_inside(a) else _NO_VALUE

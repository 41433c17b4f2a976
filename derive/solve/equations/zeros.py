"""All the real zeros of a function of one unknown: in closed form where it can be inverted, else by enclosures."""

from __future__ import annotations

from collections.abc import Iterable
from functools import reduce
from itertools import pairwise
from typing import NamedTuple

from flint import arb, fmpq

from derive.core import build
from derive.core.caching import cached_method
from derive.core.errors import Undefined, Unsettled
from derive.core.functions import FUNCTIONS, NONNEGATIVE, POSITIVE, Smoothness
from derive.core.substitute import transform
from derive.core.tree import Node
from derive.exact.numbers import certain, elementary
from derive.exact.numbers.balls import midpoint, working_precision
from derive.exact.numbers.reals import TWO, ZERO, Number, ball_at
from derive.solve.equations.analytic import Analytic, Piece
from derive.solve.equations.root_isolation import simplest_between
from derive.solve.scalarised import Scalars

# Those with one break, where the argument is 0 or the two are equal. Any other that has breaks has infinitely many.
_KINKED = ("abs", "relu", "max", "min", "sign", "step")


class Zeros(NamedTuple):
    points: list[Number]
    # Where the function is zero throughout.
    stretches: list[Piece]


def ascending(numbers: Iterable[Number]) -> list[Number]:
    ordered = sorted(numbers, key=certain.BY_VALUE)
    return ordered[:1] + [b for a, b in pairwise(ordered) if certain.sign(a - b)]


def between(low: Number | None, high: Number | None) -> Number:
    """A simple point strictly inside an interval, whose infinite ends are None."""
    if low is None:
        if high is None:
            return ZERO
        low = high - TWO
    elif high is None:
        high = low + TWO
    if not elementary.is_formula(low) and not elementary.is_formula(high):
        for bits in certain.precisions():
            with working_precision(bits):
                # The margin keeps a tiny end from becoming a vast fraction.
                margin = arb(2) ** (-2 * bits)
                first = low if type(low) is fmpq else midpoint((ball_at(low, bits) + margin).upper())
                last = high if type(high) is fmpq else midpoint((ball_at(high, bits) - margin).lower())
            if first < last:
                return simplest_between(first, last)
    return (low + high) / 2


class Line(Analytic):
    """Functions of the unknown `x`, on the part of the real line that its declaration allows."""

    def __init__(self, scalars: Scalars, x: Node, is_limited: bool = True) -> None:
        super().__init__(scalars, x)
        self.start = ZERO if "positive" in scalars.domain or "nonnegative" in scalars.domain else None
        self._limits = [limit for limit in scalars.limits if is_limited and scalars.unknowns_in(limit) == [x]]
        whole, gaps = Line(scalars, x, False) if self._limits else self, [limit.args[0] for limit in self._limits]
        self._ends = [end for gap in gaps for end in (*whole.breakpoints(gap), *whole.zeros(gap).points)]

    def at(self, node: Node, point: Number) -> Number | None:
        """The function's value at the point, or None if it has none or the limits rule the point out."""
        try:
            if not all(self.scalars.value(limit, {self.x: point}) for limit in self._limits):
                return None
            return certain.determined(self.scalars.value(node, {self.x: point}))
        except Undefined:
            return None

    def breakpoints(self, node: Node) -> list[Number]:
        """The allowed points at which the function may stop being analytic."""
        edges = dict.fromkeys(edge for part in node.walk() if (edge := self._edge(part)))
        points = [point for edge in edges for point in self.zeros(edge).points]
        return ascending(points + self._ends + [ZERO] * ("nonnegative" in self.scalars.domain))

    def _edge(self, part: Node) -> Node | None:
        """The expression that is zero where this operation is not analytic, if there is one."""
        edge = None
        if part.op == "div":
            edge = part.args[1]
        elif part.op == "pow":
            base, exponent = part.args
            edge = None if exponent.is_integer and exponent.value >= 0 else base
        elif part.op == "map" and self.scalars.varies(part):
            record = FUNCTIONS[part.function]
            if part.function in _KINKED or record.domain in (POSITIVE, NONNEGATIVE):
                edge = reduce(build.sub, part.args)
            elif record.domain[:2] == ("-1", "1"):
                edge = build.sub(build.ONE, build.power(part.args[0], build.TWO))
            elif not record.is_total or record.smoothness is not Smoothness.ANALYTIC:
                raise Unsettled(f"a search can't go through {part.function}, which has infinitely many breaks")
        return edge if edge and self.scalars.varies(edge) and not self.scalars.evident_sign(edge) else None

    def pieces(self, node: Node) -> list[Piece]:
        """The intervals on which the function is defined and analytic, from left to right."""
        breakpoints = [cut for cut in self.breakpoints(node) if self.start is None or certain.sign(cut)]
        found = []
        for low, high in pairwise([self.start, *breakpoints, None]):
            sample = between(low, high)
            if self.at(node, sample) is not None:
                found.append(Piece(low, high, self._branch(node, sample)))
        return found

    def _branch(self, node: Node, sample: Number) -> Node:
        def rule(part: Node) -> Node:
            if part.op == "div" and part.args[0] is build.ZERO:
                return build.ZERO
            if part.op != "map" or part.function not in _KINKED:
                return part
            sign = certain.sign(self.scalars.value(reduce(build.sub, part.args), {self.x: sample}))
            if part.function in ("max", "min"):
                return part.args[(sign > 0) == (part.function == "min")]
            factor = build.number(sign if part.function in ("abs", "sign") else int(sign > 0))
            return build.mul(factor, part.args[0]) if part.function in ("abs", "relu") else factor

        return self.scalars.tidy.visit(transform(node, rule))

    @cached_method
    def zeros(self, node: Node) -> Zeros:
        node = self.scalars.tidy.visit(node)
        values = [(cut, self.at(node, cut)) for cut in self.breakpoints(node)]
        points = [cut for cut, value in values if value is not None and not certain.sign(value)]
        stretches = []
        for piece in self.pieces(node):
            inside = self.zeros_on(piece)
            stretches += [piece] * (inside is None)
            points += inside or []
        return Zeros(ascending(points), stretches)

    def zeros_on(self, piece: Piece) -> list[Number] | None:
        """The zeros inside the piece, ascending; None if the function is zero throughout."""
        found = self.candidates(piece)
        return None if found is None else ascending(filter(piece.contains, found))

"""Writes a number as an expression that a sheet can read back."""

from __future__ import annotations

from collections import Counter
from contextlib import suppress
from fractions import Fraction
from functools import reduce

from flint import fmpq

from derive.core import build
from derive.core.rationals import as_fraction
from derive.core.tree import Node, reachable
from derive.exact.numbers import certain
from derive.exact.numbers.canonical import PRINTED, Reader
from derive.exact.numbers.polynomials import FormTooLarge
from derive.exact.numbers.reals import ONE, Block, Number, Real

# Sizes count the symbols of the written expression, and one more for every few digits.
USEFUL_SIZE = 250
_BITS_PER_SYMBOL = 14
_PARTS_PER_SYMBOL = 8
_EFFORT_PER_SYMBOL = 40


class _Unwritable(Exception):
    pass


def closed_form(x: Number, size: int = USEFUL_SIZE, roots: dict[Node, Real] | None = None) -> Node | None:
    """The shorter of the number as it was made and its normal form. `roots` collects the algebraic numbers in it."""
    x = certain.simplified_if_rational(x)
    if type(x) is fmpq:
        return build.number(as_fraction(x)) if x.height_bits() <= size * _BITS_PER_SYMBOL // 2 else None
    if type(x) is not Real or not _is_worth_writing(x, size * _PARTS_PER_SYMBOL):
        return None
    sizes: dict[Node, int] = {}
    for candidate, bonus in _candidates(x, size):
        with suppress(_Unwritable):
            node = _Writer(size, {} if roots is None else roots).write(candidate)
            sizes.setdefault(node, written_size(node) - bonus)
    return min(sizes, key=sizes.__getitem__, default=None)


def _candidates(x: Real, size: int) -> list[tuple[Number, int]]:
    """The number's normal form and the number itself, each with a bonus that is taken off its size."""
    if x.op not in ("exp", "sigmoid", "tanh") or type(x.args[0]) is not fmpq:
        reader = Reader(PRINTED, size * _EFFORT_PER_SYMBOL)
        with suppress(FormTooLarge), reader.budget:
            form = reader.form(x)
            number = form.number
            # 2√2 is preferred to √8, but a product of symbols or sigmoids is not improved by multiplying it out.
            bonus = 0 if x.flags else -1 if any(atom.kind == "sigmoid" for atom in form.atoms) else 3
            return [(number, bonus), (x, 0)]
    return [(x, 0)]


def written_size(node: Node) -> int:
    """The symbols that it takes to print the tree."""
    sizes: dict[Node, int] = {}
    for part in sorted(node.walk(), key=lambda part: part.depth):
        sizes[part] = 1 + (part.value.denominator > 1) + sum([sizes[arg] for arg in part.args])
    return sizes[node]


def _is_worth_writing(x: Real, most: int) -> bool:
    """Whether the number has at most `most` distinct parts, and each block in it may have a closed form."""
    parts = enumerate(reachable([x], lambda real: [arg for arg in real.args if type(arg) is Real]), 1)
    return all(count <= most and (real.op != "entry" or real.detail[0].is_writable) for count, real in parts)


class _Writer:
    def __init__(self, room: int, roots: dict[Node, Real]) -> None:
        self.room = room
        self.roots = roots

    def write(self, x: Number) -> Node:
        if type(x) is fmpq:
            top, bottom = int(x.p), int(x.q)
            self._use(1 + (bottom > 1) + (top.bit_length() + bottom.bit_length()) // _BITS_PER_SYMBOL)
            return build.number(Fraction(top, bottom))
        (negative, result), *rest = self._terms(x, False)
        if negative:
            result = _negated(result)
        for negative, term in rest:
            result = (build.sub if negative else build.add)(result, term)
        return result

    def _use(self, symbols: int) -> None:
        self.room -= symbols
        if self.room < 0:
            raise _Unwritable

    def _terms(self, x: Number, negative: bool) -> list[tuple[bool, Node]]:
        if type(x) is fmpq:
            return [(negative != (x < 0), self.write(abs(x)))]
        assert type(x) is Real
        self._use(1)
        if x.op in ("add", "sum"):
            return [term for arg in x.args for term in self._terms(arg, negative)]
        if x.op == "sub":
            return self._terms(x.args[0], negative) + self._terms(x.args[1], not negative)
        if x.op == "neg":
            return self._terms(x.args[0], not negative)
        above: list[Node] = []
        below: list[Node] = []
        coefficient = self._factors(x, above, below)
        logs = [part for part in above if part.function == "log"]
        if len(logs) == 1 and (two := build.entrywise("log", build.TWO)) in below:
            above[above.index(logs[0])] = build.entrywise("log2", *logs[0].args)
            below.remove(two)
        for whole, side in ((abs(coefficient.p), above), (coefficient.q, below)):
            if whole != 1:
                side.insert(0, self.write(fmpq(whole)))
        term = build.div(_product(above), _product(below)) if below else _product(above)
        return [(negative != (coefficient < 0), term)]

    def _factors(self, x: Number, above: list[Node], below: list[Node]) -> fmpq:
        """Puts each factor above or below the line, and returns the rational one."""
        if type(x) is fmpq:
            return x
        assert type(x) is Real
        self._use(1)
        match x.op, x.args:
            case "mul", (a, b):
                return self._factors(a, above, below) * self._factors(b, above, below)
            case "div", (a, b):
                return self._factors(a, above, below) / self._factors(b, below, above)
            case "neg", (a,):
                return -self._factors(a, above, below)
            case "log", (a,) if type(a) is Real and a.op == "sigmoid":
                above.append(build.entrywise("log", self._logistic_denominator(a.args[0])))
                return -ONE
            case "sigmoid", (a,):
                below.append(self._logistic_denominator(a))
            case "pow", (base, exponent) if type(base) is Real and base.op == "sigmoid" and type(exponent) is fmpq:
                denominator = self._logistic_denominator(base.args[0])
                if abs(exponent) != 1:
                    denominator = build.power(denominator, self.write(abs(exponent)))
                (below if exponent > 0 else above).append(denominator)
            case "entry", _ if x.detail[0].closed_form(x.detail[1]) is None:
                return self._factors(_expansion(*x.detail), above, below)
            case _:
                above.append(self._factor(x))
        return ONE

    def _logistic_denominator(self, x: Number) -> Node:
        self._use(3)
        return build.add(build.ONE, build.entrywise("exp", self.write(-x)))

    def _factor(self, x: Real) -> Node:
        match x.op:
            case "add" | "sub" | "sum":
                return self.write(x)
            case "pi":
                return build.PI
            case "symbol":
                return x.detail.node
            case "long":
                return self.write(x.detail)
            case "entry":
                node = x.detail[0].closed_form(x.detail[1])
                self.roots[node] = x
                self._use(written_size(node))
                return node
            case "kink":
                raise _Unwritable
        parts = map(self.write, x.args)
        return build.power(*parts) if x.op == "pow" else build.entrywise(x.op, *parts)


def _expansion(block: Block, position: int) -> Number:
    expansion = block.expand(position, thorough=True) if block.is_writable else None
    if expansion is None:
        raise _Unwritable
    return expansion


def _product(factors: list[Node]) -> Node:
    powers = [x if count == 1 else build.power(x, build.number(count)) for x, count in Counter(factors).items()]
    return reduce(build.mul, powers or [build.ONE])


def _negated(node: Node) -> Node:
    if node.op == "number":
        return build.number(-node.value)
    return build.mul(_negated(node.args[0]), node.args[1]) if node.op == "mul" else build.neg(node)

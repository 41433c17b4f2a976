"""Writes a number as an expression that a sheet can read back."""

from __future__ import annotations

from collections import Counter
from contextlib import suppress
from fractions import Fraction
from functools import reduce

from flint import fmpq

from derive.evaluate import signs
from derive.evaluate.normal import DEEP, PRINTED, SHALLOW, Reader
from derive.evaluate.polynomials import Swollen
from derive.evaluate.reals import ONE, Block, Number, Real
from derive.language import build
from derive.language.tree import Node

# Sizes count the symbols of the written expression, and one more for every few digits.
USEFUL_SIZE = 250
_BITS_PER_SYMBOL = 14
_PARTS_PER_SYMBOL = 8
_EFFORT_PER_SYMBOL = 40


class _Unwritable(Exception):
    pass


def fraction(x: fmpq) -> Fraction:
    return Fraction(int(x.p), int(x.q))


def closed_form(x: Number, size: int = USEFUL_SIZE, roots: dict[Node, Real] | None = None) -> Node | None:
    """The shorter of the number as it was made and its normal form. `roots` collects the algebraic numbers in it."""
    is_worth_writing = type(x) is Real and _is_worth_writing(x, size * _PARTS_PER_SYMBOL)
    if (plain := signs.hidden_rational(x, (SHALLOW, DEEP) if is_worth_writing else (SHALLOW,))) is not None:
        x = plain
    if type(x) is fmpq:
        return build.number(fraction(x)) if x.height_bits() <= size * _BITS_PER_SYMBOL // 2 else None
    if not is_worth_writing:
        return None
    candidates = [(x, 0)]
    reader = Reader(PRINTED, size * _EFFORT_PER_SYMBOL)
    with suppress(Swollen), reader.budget:
        form = reader.form(x)
        # 2√2 is preferred to √8, but a product of sigmoids is not improved by multiplying it out.
        candidates.insert(0, (form.number(), -1 if any(atom.kind == "sigmoid" for atom in form.atoms) else 3))
    written = []
    for candidate, favour in candidates:
        with suppress(_Unwritable):
            node = _Writer(size, {} if roots is None else roots).write(candidate)
            written.append((written_size(node) - favour, node))
    return min(written, key=lambda pair: pair[0])[1] if written else None


def written_size(node: Node) -> int:
    """The symbols that it takes to print the tree."""
    sizes: dict[Node, int] = {}
    for part in sorted(node.walk(), key=lambda part: part.depth):
        sizes[part] = 1 + (part.value.denominator > 1) + sum([sizes[arg] for arg in part.args])
    return sizes[node]


def _is_worth_writing(x: Real, most: int) -> bool:
    seen, pending = {x}, [x]
    while pending:
        real = pending.pop()
        if len(seen) > most or (real.op == "entry" and not real.detail[0].is_writable):
            return False
        fresh = {arg for arg in real.args if type(arg) is Real} - seen
        seen |= fresh
        pending += fresh
    return True


class _Writer:
    def __init__(self, room: int, roots: dict[Node, Real]) -> None:
        self.room = room
        self.roots = roots

    def write(self, x: Number) -> Node:
        if type(x) is fmpq:
            self._use(1 + (x.q != 1) + (x.p.bit_length() + x.q.bit_length()) // _BITS_PER_SYMBOL)
            return build.number(fraction(x))
        terms = self._terms(x, False)
        negative, result = terms[0]
        if negative:
            result = _negated(result)
        for negative, term in terms[1:]:
            result = (build.sub if negative else build.add)(result, term)
        return result

    def _use(self, symbols: int) -> None:
        self.room -= symbols
        if self.room < 0:
            raise _Unwritable

    def _terms(self, x: Number, negative: bool) -> list[tuple[bool, Node]]:
        if type(x) is fmpq:
            return [(negative != (x < 0), self.write(abs(x)))]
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
        for whole, side in ((abs(coefficient.p), above), (coefficient.q, below)):
            if whole != 1:
                side.insert(0, self.write(fmpq(whole)))
        node = build.div(_product(above), _product(below)) if below else _product(above)
        return [(negative != (coefficient < 0), node)]

    def _factors(self, x: Number, above: list[Node], below: list[Node]) -> fmpq:
        """Puts each factor above or below the line, and returns the rational one."""
        if type(x) is fmpq:
            return x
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
            case "held":
                return self.write(x.detail)
            case "pow":
                return build.power(*map(self.write, x.args))
            case "entry":
                return self._entry(x, *x.detail)
            case "kink":
                raise _Unwritable
        return build.entrywise(x.op, *map(self.write, x.args))

    def _entry(self, x: Real, block: Block, position: int) -> Node:
        node = block.closed_form(position)
        if node is None:
            expansion = block.expand(position, thorough=True) if block.is_writable else None
            if expansion is None:
                raise _Unwritable
            return self.write(expansion)
        self._use(sum(1 + len(part.args) for part in node.walk()))
        self.roots[node] = x
        return node


def _product(factors: list[Node]) -> Node:
    powers = [
        node if count == 1 else build.power(node, build.number(count)) for node, count in Counter(factors).items()
    ]
    return reduce(build.mul, powers or [build.ONE])


def _negated(node: Node) -> Node:
    if node.op == "number":
        return build.number(-node.value)
    return build.rebuild(node, [_negated(node.args[0]), node.args[1]]) if node.op == "mul" else build.neg(node)

"""Real numbers that remember how they were made, and give enclosures of any precision on demand.

A `Number` is a rational (`fmpq`), a `Real`, or, inside a run at one working precision, a ball (`arb`) or a `Jet`.
All four mix under `+ - * /`. Nothing here checks a domain: `elementary` does that before it makes a `Real`.
"""

from __future__ import annotations

import operator
from collections.abc import Callable, Hashable, Iterable, Sequence
from functools import cached_property
from heapq import heappop, heappush
from itertools import count
from typing import TYPE_CHECKING, Any, NamedTuple, TypeAlias, TypeGuard, final

from flint import arb, ctx, fmpq

from derive.core import limits
from derive.core.errors import Unsettled
from derive.core.tree import Node
from derive.core.unparse import brief
from derive.exact.numbers import balls
from derive.exact.numbers.balls import Imprecise, working_precision

if TYPE_CHECKING:
    from derive.exact.numbers.jets import Jet

Number: TypeAlias = "fmpq | Real | arb | Jet"
ZERO, ONE, TWO, HALF = fmpq(0), fmpq(1), fmpq(2), fmpq(1, 2)
FIRST_BITS = 128
MOST_BITS = limits.PRECISION_BITS

# What keeps a Real from being one number.
HAS_SYMBOL, HAS_KINK = 1, 2
_SERIALS = count()


class Symbolic(Unsettled):
    """The work needs a number where there is only a symbol."""

    def __init__(self, message: str = "this depends on a symbol that has no value") -> None:
        super().__init__(message)


class Unknown(NamedTuple):
    """A scalar symbol, or an entry of a symbolic matrix."""

    node: Node
    # Of positive, nonnegative, integer, and `tied` for a symbol that other conditions bind as well.
    properties: frozenset[str] = frozenset()


@final
class Real:
    """`op` applied to `args`. The leaves are pi, symbol, kink, long (a long rational) and entry (of a Block)."""

    __slots__ = ("op", "args", "detail", "flags", "bits", "enclosure", "simplified", "forms", "serial")
    flags: int
    detail: Any

    def __init__(self, op: str, args: Sequence[Number] = (), detail: Any = None, flags: int = 0) -> None:
        self.serial = next(_SERIALS)
        for arg in args:
            if type(arg) is Real:
                flags |= arg.flags
        self.op = op
        self.args = args
        self.detail = detail
        self.flags = flags
        self.bits = 0
        self.enclosure = balls.UNKNOWN
        # The same number, written so that less of it cancels.
        self.simplified: Number | None = None
        self.forms: dict[Any, Any] | None = None

    def __add__(self, other: Number | int) -> Number:
        if type(other) not in _EXACT:
            return ball(self) + other
        return Real("add", (self, _exact(other))) if other else self

    def __radd__(self, other: Number | int) -> Number:
        if type(other) not in _EXACT:
            return other + ball(self)
        return Real("add", (_exact(other), self)) if other else self

    def __sub__(self, other: Number | int) -> Number:
        if type(other) not in _EXACT:
            return ball(self) - other
        if other is self:
            return ZERO
        return Real("sub", (self, _exact(other))) if other else self

    def __rsub__(self, other: Number | int) -> Number:
        if type(other) not in _EXACT:
            return other - ball(self)
        if self.op == "sigmoid" and other == ONE:
            return Real("sigmoid", (-self.args[0],))
        return Real("sub", (_exact(other), self)) if other else -self

    def __mul__(self, other: Number | int) -> Number:
        if type(other) is Real:
            return self.args[0] if other is self and self.op == "sqrt" else Real("mul", (self, other))
        if type(other) not in _EXACT:
            return ball(self) * other
        if not other:
            return ZERO
        return self if other == ONE else Real("mul", (_exact(other), self))

    __rmul__ = __mul__

    def __truediv__(self, other: Number | int) -> Number:
        if type(other) is Real:
            return ONE if other is self else Real("div", (self, other))
        return self * (ONE / other) if type(other) in _EXACT else ball(self) / other

    def __rtruediv__(self, other: Number | int) -> Number:
        if type(other) not in _EXACT:
            return other / ball(self)
        return Real("div", (_exact(other), self)) if other else ZERO

    def __neg__(self) -> Number:
        return self.args[0] if self.op == "neg" else Real("neg", (self,))


_EXACT = frozenset({fmpq, Real, int, bool})
PI = Real("pi")


def _exact(x: Number | int) -> Number:
    return fmpq(x) if isinstance(x, int) else x


class Block:
    """Several real numbers that are enclosed together: a matrix product, a solution, the states of an iteration."""

    # The precision that costs hardly more than any lower one.
    least_bits = 0
    # The precision past which `enclose` would take too long.
    most_bits = MOST_BITS
    # A monic polynomial, constant term first, of which the entries are distinct roots.
    polynomial: Sequence[Number] | None = None
    # Whether `expand` or `closed_form` can lead to a closed form.
    is_writable = False
    _bits = 0
    _balls: Sequence[arb] | None = None

    @cached_property
    def relations(self) -> dict[Any, Any]:
        """The `Reader`'s cache of `known_zeros`, in echelon form."""
        return {}

    def enclose(self) -> Sequence[arb]:
        """The entries at the working precision. It may raise Imprecise."""
        raise NotImplementedError

    def expand(self, position: int, thorough: bool) -> Number | None:
        """The entry in terms of other numbers, if that is cheap or `thorough` asks for it."""
        return None

    def relation_key(self, positions: Sequence[int]) -> Hashable:
        """A key that selects the known zeros relevant to these entries, where there are too many to try them all."""
        return None

    def known_zeros(self, key: Any) -> Sequence[Number]:
        """Expressions in the entries that are known to be exactly zero."""
        return ()

    def closed_form(self, position: int) -> Node | None:
        return None

    def entry(self, position: int) -> Real:
        return Real("entry", (), (self, position))

    def ball(self, position: int) -> arb:
        if self._bits < ctx.prec:
            if self._bits >= self.most_bits:
                raise Unsettled("more precision would take too long")
            bits = max(ctx.prec, self.least_bits)
            try:
                with working_precision(bits):
                    self._balls = self.enclose()
            except Imprecise:
                self._balls = None
            self._bits = bits
        return balls.UNKNOWN if self._balls is None else self._balls[position]


def symbol(unknown: Unknown) -> Real:
    return Real("symbol", (), unknown, HAS_SYMBOL)


def kink() -> Real:
    """The derivative at a kink: some number from 0 to 1, and another at each kink."""
    return Real("kink", (), object(), HAS_KINK)


def long_rational(x: fmpq) -> Real:
    """The rational as a Real, so that arithmetic on it is put off and its digits stop growing."""
    return Real("long", (), x)


def are_rational(numbers: Sequence[Number | None]) -> TypeGuard[Sequence[fmpq]]:
    return all(type(x) is fmpq for x in numbers)


def are_known(numbers: Sequence[Number | None]) -> TypeGuard[Sequence[Number]]:
    return all(x is not None for x in numbers)


def total(terms: Iterable[Number]) -> Number:
    plain: Number = ZERO
    lazy = []
    for term in terms:
        if type(term) is Real:
            lazy.append(term)
        else:
            plain += term
    if len(lazy) < 3:
        return sum(lazy[1:], lazy[0]) + plain if lazy else plain
    return Real("sum", lazy) + plain


def dot(left: Iterable[Number], right: Iterable[Number]) -> Number:
    return total(map(operator.mul, left, right))


def collected(x: Real) -> Number:
    """The same number with like terms collected. Parents go first, so that parts that cancel are never visited."""
    weights = {x: ONE}
    pending = [(-x.serial, x)]
    terms = []
    while pending:
        real = heappop(pending)[1]
        weight = weights[real]
        if not weight:
            continue
        if real.op == "mul" and type(real.args[0]) is fmpq:
            parts = [(real.args[1], weight * real.args[0])]
        elif real.op in ("add", "sum"):
            parts = [(arg, weight) for arg in real.args]
        elif real.op in ("sub", "neg"):
            parts = [*[(arg, weight) for arg in real.args[:-1]], (real.args[-1], -weight)]
        else:
            terms.append(real * weight)
            continue
        for arg, share in parts:
            if type(arg) is not Real:
                terms.append(arg * share)
            elif arg in weights:
                weights[arg] += share
            else:
                weights[arg] = share
                heappush(pending, (-arg.serial, arg))
    return total(terms)


def ball(x: Number) -> arb:
    """An enclosure at the working precision. It may be as wide as the whole line."""
    if type(x) is not Real:
        if isinstance(x, arb):
            return x
        if isinstance(x, fmpq):
            return +arb(x)
        raise Imprecise("a ball would lose the derivatives of a jet")
    bits = ctx.prec
    pending = [x]
    while pending:
        real = pending.pop()
        if real.bits >= bits:
            continue
        parts = []
        waiting = len(pending)
        for arg in real.args if real.simplified is None else (real.simplified,):
            if type(arg) is not Real:
                parts.append(arb(arg))  # type: ignore[arg-type]  # A Real is made only of exact numbers.
            elif arg.bits >= bits:
                parts.append(arg.enclosure)
            else:
                pending.append(arg)
        if len(pending) > waiting:
            pending.insert(waiting, real)
            continue
        if real.simplified is not None:
            real.enclosure = parts[0]
        elif real.op in _OPERATIONS:
            real.enclosure = _OPERATIONS[real.op](*parts)
        else:
            real.enclosure = _SPECIAL[real.op](real, parts)
        real.bits = bits
    return x.enclosure


def ball_at(x: Number, bits: int = FIRST_BITS) -> arb:
    if type(x) is Real and x.bits >= bits:
        return x.enclosure
    with working_precision(bits):
        return ball(x)


def _power(real: Real, parts: list[arb]) -> arb:
    exponent = real.args[1]
    return balls.power(parts[0], exponent if type(exponent) is fmpq else parts[1])


def _no_value(real: Real, _: list[arb]) -> arb:
    raise Symbolic(f"{brief(real.detail.node)} has no value")


_OPERATIONS: dict[str, Callable[..., arb]] = {
    **balls.FUNCTIONS,
    **balls.ARITHMETIC,
    "sum": lambda *parts: sum(parts[1:], parts[0]),
    "kink": lambda: balls.UNIT_INTERVAL,
}
_SPECIAL: dict[str, Callable[[Real, list[arb]], arb]] = {
    "pow": _power,
    "long": lambda real, _: +arb(real.detail),
    "entry": lambda real, _: real.detail[0].ball(real.detail[1]),
    "symbol": _no_value,
}

"""The real roots of polynomials, as numbers that can be enclosed to any precision."""

from __future__ import annotations

from collections.abc import MutableMapping, Sequence
from math import gcd
from typing import cast
from weakref import WeakValueDictionary

from flint import acb, acb_poly, arb, ctx, fmpq, fmpq_poly

from derive.core import build
from derive.core.rationals import as_fraction
from derive.core.tree import Node
from derive.exact.numbers import certain, elementary
from derive.exact.numbers.balls import Imprecise
from derive.exact.numbers.reals import MOST_BITS, ONE, Block, Number, are_rational, ball

_MOST_WRITTEN_BITS = 100
_MOST_ISOLATING_BITS = 4096
_KNOWN_ROOTS: WeakValueDictionary[tuple[Number, ...], Roots] = WeakValueDictionary()


def real_roots(polynomial: fmpq_poly) -> list[Number]:
    """The distinct real roots, ascending."""
    roots = []
    for monic, _ in rational_factors(polynomial):
        power = gcd(*[k for k, x in enumerate(monic) if x])
        # A linear or quadratic equation for a power is solved in radicals.
        is_pure = 2 < len(monic) - 1 <= 2 * power
        roots += [x for y in roots_of(monic[::power]) for x in pure_roots(y, power)] if is_pure else roots_of(monic)
    return sorted(roots, key=certain.BY_VALUE)


def pure_roots(x: Number, power: int) -> list[Number]:
    """The real numbers that have x as this power, ascending."""
    if power == 1 or not (sign := certain.sign(x)):
        return [x]
    root = elementary.square_root(sign * x) if power == 2 else elementary.power(sign * x, fmpq(1, power))
    return [sign * root] if power % 2 else [-root, root] * (sign > 0)


def rational_factors(polynomial: fmpq_poly) -> list[tuple[list[Number], int]]:
    """The monic irreducible factors, and how often each divides it."""
    return [([*(factor / factor[factor.degree()]).coeffs()], int(count)) for factor, count in polynomial.factor()[1]]


def roots_of(monic: Sequence[Number]) -> list[Number]:
    """The real roots, ascending, of a square-free polynomial. If a coefficient is irrational, all must be real."""
    if len(monic) == 2:
        return [-monic[0]]
    if len(monic) > 3:
        # One block for each rational polynomial, so that a root that is met twice is known to be the same.
        known: MutableMapping[tuple[Number, ...], Roots] = _KNOWN_ROOTS if are_rational(monic) else {}
        block = known.get(tuple(monic)) or known.setdefault(tuple(monic), Roots(monic))
        return [block.entry(position) for position in range(block.count)]
    middle = -monic[1] / 2
    square = middle * middle - monic[0]
    if type(square) is fmpq and square < 0:
        return []
    radius = elementary.square_root(square)
    return [middle - radius, middle + radius]


class Roots(Block):
    def __init__(self, monic: Sequence[Number]) -> None:
        self.polynomial: Sequence[Number] = monic
        self._rationals = list(monic) if are_rational(monic) else []
        self.is_writable = are_rational(monic) and all(part.height_bits() <= _MOST_WRITTEN_BITS for part in monic)
        self.most_bits = MOST_BITS if self._rationals else _MOST_ISOLATING_BITS
        self.count = len(self.enclose()) if self._rationals else len(monic) - 1
        # The closed form of each root that has a better one than `solutions` of its polynomial.
        self.closed_forms: dict[int, Node] = {}

    def enclose(self) -> Sequence[arb]:
        if self._rationals:
            # FLINT's stub leaves out that each root comes with its multiplicity.
            pairs = cast("list[tuple[acb, int]]", fmpq_poly(self._rationals).numer().complex_roots())
            roots = [root for root, _ in pairs if root.imag.is_zero()]
        else:
            roots = self._complex_roots()
        ordered = sorted((root.real for root in roots), key=arb.mid)
        if any(a.overlaps(b) for a, b in zip(ordered, ordered[1:])):
            raise Imprecise
        return ordered

    def _complex_roots(self) -> list[acb]:
        polynomial = acb_poly([ball(part) for part in self.polynomial])
        if not all(part.is_finite() for part in polynomial.coeffs()):
            raise Imprecise
        try:
            return polynomial.roots(tol=arb(2) ** (-ctx.prec // 2), maxprec=2 * ctx.prec)
        except ValueError:
            raise Imprecise from None

    def closed_form(self, position: int) -> Node | None:
        if not self.is_writable:
            return None
        if position in self.closed_forms:
            return self.closed_forms[position]
        # Sheets use x for their data, and the form must read back inside them.
        x = build.local("xi")
        (top, _), *lower = [(degree, part) for degree, part in enumerate(self._rationals) if part][::-1]
        left = _term(x, top, ONE)
        for degree, part in lower:
            left = (build.add if part > 0 else build.sub)(left, _term(x, degree, abs(part)))
        return build.index(build.make("solutions", x, left, build.ZERO), build.number(position + 1))


def _term(x: Node, degree: int, coefficient: fmpq) -> Node:
    number = build.number(as_fraction(coefficient))
    power = x if degree == 1 else build.power(x, build.number(degree))
    return number if degree == 0 else power if coefficient == ONE else build.mul(number, power)

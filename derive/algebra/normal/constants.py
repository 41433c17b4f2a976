"""Signs that arithmetic settles: of constants by enclosure, and of polynomials in one atom by their roots."""

from __future__ import annotations

from math import lcm
from typing import cast

import flint

from derive.algebra.normal import factoring
from derive.algebra.normal.poly import Poly
from derive.core.functions import FUNCTIONS, Smoothness
from derive.core.rationals import as_fmpq

BITS = 256
_FUNCTIONS = {
    **{
        name: on_balls
        for name, record in FUNCTIONS.items()
        if record.smoothness is Smoothness.ANALYTIC and not record.definition and (on_balls := record.on_balls())
    },
    "base": lambda x: x,
    "abs": abs,
    "log": lambda x: abs(x).log(),
}


def is_constant(p: Poly) -> bool:
    return all(atom.kind == "pi" or atom.operation in _FUNCTIONS for own in p.atoms for atom in own.support)


def sign_of_constant(p: Poly) -> int | None:
    if not is_constant(p):
        return None
    with flint.ctx.workprec(BITS):
        value = _enclosure(p)
        return 1 if value > 0 else -1 if value < 0 else None


def _enclosure(p: Poly) -> flint.arb:
    total = flint.arb(0)
    for term, coefficient in p.terms.items():
        value = flint.arb(as_fmpq(coefficient))
        for atom, exponent in term:
            inner = flint.arb.pi() if atom.kind == "pi" else _FUNCTIONS[atom.operation](_enclosure(atom.arg))
            value *= inner ** flint.arb(as_fmpq(exponent))
        total += value
    return total


def sign_without_roots(p: Poly, may_be_negative: bool) -> int | None:
    """The one sign of a polynomial in a single atom, if it has no root among the values that the atom can take."""
    powers = {term[0][1] if term else 0: coefficient for term, coefficient in p.terms.items()}
    scale = lcm(*[exponent.denominator for exponent in powers])
    if min(powers) != 0 or max(powers) * scale > factoring.LARGEST_DEGREE:
        return None
    coefficients = [flint.fmpq(0)] * int(max(powers) * scale + 1)
    for exponent, coefficient in powers.items():
        coefficients[int(exponent * scale)] = as_fmpq(coefficient)
    # FLINT's stub leaves out that each root comes with its multiplicity.
    for root, _ in cast("list[tuple[flint.acb, int]]", flint.fmpq_poly(coefficients).complex_roots()):
        if root.imag.contains(0) and (may_be_negative or not root.real < 0):
            return None
    return 1 if powers[0] > 0 else -1

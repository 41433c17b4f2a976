"""A polynomial as a product: over a common denominator, then in irreducible factors."""

from __future__ import annotations

from fractions import Fraction
from math import gcd, lcm

import flint

from derive.algebra.normal.context import Context
from derive.algebra.normal.poly import Atom, GiveUp, Monomial, Number, Poly, monomial, ratio
from derive.core.rationals import as_fmpq

Factors = tuple[Number, dict[Poly, Number]]
LARGEST_DEGREE = 60
MOST_TERMS = 400
# Whole numbers are split into primes only up to this many bits.
PRIME_BITS = 80


def split_common(p: Poly) -> tuple[Monomial, Poly]:
    """p as one term times a polynomial that has no denominator and no atom common to its terms."""
    outside: list[tuple[Atom, Number]] = []
    while p:
        powers = [dict(term) for term in p.terms]
        lowest = [(atom, low) for atom in p.atoms if (low := min(term.get(atom, 0) for term in powers))]
        if not lowest:
            break
        outside += lowest
        p = p * Poly({monomial((atom, -exponent) for atom, exponent in lowest): 1})
    return monomial(outside), p


def numerator(p: Poly) -> Poly:
    """p times its denominators, none of which is zero."""
    while True:
        lowest: dict[Atom, Number] = {}
        for term in p.terms:
            for atom, exponent in term:
                if exponent < lowest.get(atom, 0) and atom.kind != "exp":
                    lowest[atom] = exponent
        if not lowest:
            return p
        # The newest first: opening it may bring out older ones.
        atom = max(lowest, key=lambda atom: atom.serial)
        p = p * Poly({((atom, -lowest[atom]),): 1})


def factor(ctx: Context, p: Poly) -> Factors:
    """p as a number and the exponent of each irreducible factor. One with a fractional exponent is not negative."""
    if ("factors", p) not in ctx.memory:
        outside, rest = split_common(p)
        coefficient, inside = (rest.constant, []) if rest.is_number else _irreducible(ctx, rest)
        exponents: dict[Poly, Number] = {}
        whole = [(atom.arg if atom.kind == "base" else atom.poly, exponent) for atom, exponent in outside]
        for part, exponent in [*whole, *inside]:
            if -part in exponents and exponent.denominator == 1:
                part, coefficient = -part, coefficient * (-1) ** int(exponent % 2)
            exponents[part] = exponents.get(part, 0) + exponent
        ctx.memory["factors", p] = coefficient, {part: exponent for part, exponent in exponents.items() if exponent}
    return ctx.memory["factors", p]


def _irreducible(ctx: Context, p: Poly) -> tuple[Number, list[tuple[Poly, Number]]]:
    ctx.spend(2 * len(p.terms))
    atoms, powers = p.atoms, [dict(term) for term in p.terms]
    units = [_unit(atom, [term.get(atom, 0) for term in powers]) for atom in atoms]
    degrees = [tuple(int(term.get(atom, 0) / unit) for atom, unit in zip(atoms, units)) for term in powers]
    if len(powers) > MOST_TERMS or max(map(max, degrees)) > LARGEST_DEGREE or 1 in map(sum, zip(*degrees)):
        content = _content(p)
        return content, [(p / content, 1)]
    ring = flint.fmpq_mpoly_ctx.get(("x", len(atoms)), "lex")
    whole = ring.from_dict({key: as_fmpq(c) for key, c in zip(degrees, p.terms.values())})
    leading, pieces = whole.factor()
    coefficient = ratio(int(leading.p), int(leading.q))
    factors: list[tuple[Poly, Number]] = []
    for piece, count in pieces:
        part = Poly.total(
            Poly.product(zip(atoms, [int(k) * unit for k, unit in zip(key, units)]), ratio(int(c.p), int(c.q)))
            for key, c in piece.terms()
        )
        coefficient *= _content(part) ** int(count)
        factors.append((part / _content(part), int(count)))
    return coefficient, factors


def _unit(atom: Atom, exponents: list[Number]) -> Number:
    """The power of the atom that serves as a variable: 1 + exp(3x) is better left whole."""
    top = gcd(*[exponent.numerator for exponent in exponents]) if atom.kind == "exp" else 1
    return ratio(top, lcm(*[exponent.denominator for exponent in exponents]))


def _content(p: Poly) -> Number:
    values = p.terms.values()
    size = ratio(gcd(*[c.numerator for c in values]), lcm(*[c.denominator for c in values]))
    return size if p.lead > 0 else -size


def primes(value: Number) -> list[tuple[int, int]]:
    """The primes of a positive number, with their exponents."""
    value = Fraction(value)
    if max(value.numerator, value.denominator).bit_length() > 50 * PRIME_BITS:
        raise GiveUp
    found = []
    for whole, side in ((flint.fmpz(value.numerator), 1), (flint.fmpz(value.denominator), -1)):
        factors = whole.factor() if whole.bit_length() <= PRIME_BITS else whole.factor(trial_limit=100)
        found += [(int(prime), side * int(count)) for prime, count in factors]
    return found

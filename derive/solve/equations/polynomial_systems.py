"""The real solutions of polynomial equations with rational coefficients, through a Gröbner basis."""

from __future__ import annotations

from collections import Counter
from collections.abc import Mapping, Sequence
from functools import reduce
from itertools import count as counting
from math import prod
from typing import Any

import sympy
from flint import fmpq, fmpq_mat, fmpq_poly
from sympy.polys.groebnertools import groebner

from derive.core.errors import TooLarge, Unsettled
from derive.core.rationals import as_fmpq
from derive.exact.numbers import certain
from derive.exact.numbers.algebraic import real_roots
from derive.exact.numbers.reals import ONE, ZERO, Number, ball_at
from derive.solve.scalarised import degree

# The product of the degrees, which bounds the number of solutions.
MOST_SOLUTIONS = 250
MOST_UNKNOWNS = 8


def real_solutions(equations: Sequence[Mapping[tuple[int, ...], fmpq]], count: int) -> list[list[Number]]:
    if count > MOST_UNKNOWNS or prod(sorted(max(degree(part), 1) for part in equations)[-count:]) > MOST_SOLUTIONS:
        limit = f"{MOST_UNKNOWNS} unknowns, with degrees that multiply to {MOST_SOLUTIONS}"
        raise TooLarge(f"these polynomial equations are too large to solve exactly: the limit is {limit}")
    ring, *letters = sympy.ring([f"x{place}" for place in range(count)], sympy.QQ, sympy.grevlex)
    given = [
        ring({tuple(Counter(monomial)[place] for place in range(count)): _rational(x) for monomial, x in part.items()})
        for part in equations
    ]
    basis = groebner([part for part in given if part], ring)
    if ring.one in basis:
        return []
    # With the square-free part of each unknown's own polynomial added, every solution is simple.
    own = [_square_free(matrix.charpoly()) for matrix in _multiplications(ring, basis)]
    for part, letter in zip(own, letters):
        basis.append(sum(_rational(x) * letter**power for power, x in enumerate(part.coeffs())))
    actions = _multiplications(ring, groebner(basis, ring))
    for weight in counting(1):
        mixed = reduce(lambda so_far, matrix: so_far * weight + matrix, actions)
        if (polynomial := mixed.charpoly()) == _square_free(polynomial):
            break
    formulas = _in_powers(mixed, actions)
    choices, roots = list(map(_paired_roots, own)), real_roots(polynomial)
    return [[_matching(_horner(formula, root), among) for formula, among in zip(formulas, choices)] for root in roots]


def _paired_roots(polynomial: fmpq_poly) -> list[Number]:
    """Where the roots come in pairs ±r, both are written with r, so that whatever is even in them is seen to tie."""
    roots = real_roots(polynomial)
    if any(polynomial.coeffs()[::2]) and any(polynomial.coeffs()[1::2]):
        return roots
    return [-roots[-1 - place] if 2 * place + 1 < len(roots) else root for place, root in enumerate(roots)]


def _rational(x: fmpq) -> Any:
    return sympy.QQ(int(x.p), int(x.q))


def _square_free(polynomial: fmpq_poly) -> fmpq_poly:
    return polynomial // polynomial.gcd(polynomial.derivative())


def _multiplications(ring: Any, basis: list[Any]) -> list[fmpq_mat]:
    """Multiplying by each unknown, as a matrix on the monomials that the basis leaves. The first of those is 1."""
    leading = [part.LM for part in basis]
    if not all(any(0 < powers[place] == sum(powers) for powers in leading) for place in range(ring.ngens)):
        raise Unsettled("these equations have infinitely many complex solutions, so the real ones can't be listed")
    monomials = [ring.one]
    for monomial in monomials:
        grown = [monomial * letter for letter in ring.gens]
        standard = [m for m in grown if not any(ring.monomial_div(m.LM, top) for top in leading)]
        monomials += [m for m in standard if m not in monomials]
    actions = []
    for letter in ring.gens:
        images = [(letter * monomial).rem(basis) for monomial in monomials]
        entries = [image.get(monomial.LM, ring.domain.zero) for monomial in monomials for image in images]
        actions.append(fmpq_mat(len(images), len(images), [as_fmpq(x) for x in entries]))
    return actions


def _in_powers(mixed: fmpq_mat, actions: list[fmpq_mat]) -> list[list[fmpq]]:
    """Each unknown as a polynomial in a linear combination that separates the solutions."""
    size = mixed.nrows()
    powers = [fmpq_mat(size, 1, [ONE, *[ZERO] * (size - 1)])]
    while len(powers) < size:
        powers.append(mixed * powers[-1])
    columns = fmpq_mat([power.entries() for power in powers]).transpose()
    return [columns.solve(action * powers[0]).entries() for action in actions]


def _horner(coefficients: Sequence[fmpq], x: Number) -> Number:
    value: Number = ZERO
    for coefficient in reversed(coefficients):
        value = value * x + coefficient
    return value


def _matching(number: Number, choices: list[Number]) -> Number:
    """The one of the choices that equals the number; they have simpler forms."""
    for bits in certain.precisions():
        choices = [choice for choice in choices if ball_at(choice, bits).overlaps(ball_at(number, bits))]
        if len(choices) == 1:
            return choices[0]
    return number

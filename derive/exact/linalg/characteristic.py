"""The factors of a matrix's characteristic polynomial, with each atom of its entries taken as a variable."""

from __future__ import annotations

import operator
from collections.abc import Sequence
from functools import reduce
from math import comb, prod

from flint import fmpq_mpoly

from derive.exact.numbers import polynomials
from derive.exact.numbers.algebraic import rational_factors
from derive.exact.numbers.canonical import SHALLOW, Reader
from derive.exact.numbers.polynomials import UNIT, FormTooLarge, Polynomial, Ring
from derive.exact.numbers.quotients import Form
from derive.exact.numbers.reals import Number
from derive.exact.numbers.value import RATIONAL, Value

# Monic, with the constant term first, and how often each divides it.
Factors = list[tuple[list[Number], int]]
_MOST_SIDE = 25
_MOST_TERMS = 3_000
_EFFORT = 2_000_000


def characteristic_factors(matrix: Value) -> Factors | None:
    if matrix.kind == RATIONAL:
        return rational_factors(matrix.packed.charpoly())
    if matrix.rows > _MOST_SIDE:
        return None
    try:
        reader = Reader(SHALLOW, _EFFORT)
        with reader.budget:
            return _factors([reader.form(cell) for cell in matrix.cells], matrix.rows)
    except FormTooLarge:
        return None


def _factors(entries: list[Form], side: int) -> Factors:
    scale = Form(UNIT)
    for entry in entries:
        scale *= Form((entry * scale).bottom)
    tops = [(entry * scale).top for entry in entries]
    if any((entry * scale).bottom is not UNIT for entry in entries):
        raise FormTooLarge
    # The matrix is multiplied by `scale` to make its entries polynomials, and so are its eigenvalues.
    lowest = polynomials.common_monomial({term: part for top in tops for term, part in top.items()})
    shift = polynomials.inverted(tuple(power for power in lowest if power[1] < 0))
    tops, scale = [polynomials.shifted(top, shift) for top in tops], scale * Form({shift: UNIT[()]})
    ring = Ring(tops, spare=1)
    elements = [ring.element(top) for top in tops]
    degrees = [max(int(degree), 0) for degree in map(max, zip(*[element.degrees() for element in elements]))]
    monomials = len({term for top in tops for term in top})
    dense = prod(side * degree + 1 for degree in degrees)
    if min(dense, comb(monomials + side, side)) > _MOST_TERMS or side * max(degrees) > _MOST_TERMS:
        raise FormTooLarge
    coefficients = _coefficients([elements[i * side : (i + 1) * side] for i in range(side)])
    x = ring.context.gens()[-1]
    whole = sum((_reduced(ring, part) * x ** (side - k) for k, part in enumerate(coefficients, 1)), x**side)
    return [(_monic(ring, factor, scale), int(count)) for factor, count in whole.factor()[1]]


def _coefficients(rows: list[list[fmpq_mpoly]]) -> list[fmpq_mpoly]:
    """The characteristic polynomial's coefficients after the leading one, by Newton's identities."""
    side = len(rows)
    powers = [rows]
    while 2 * len(powers) < side:
        powers.append([[_dot(row, column) for column in zip(*rows)] for row in powers[-1]])
    flat = [[x for row in power for x in row] for power in powers]
    flipped = [[x for column in zip(*power) for x in column] for power in powers]
    traces = [reduce(operator.add, [rows[i][i] for i in range(side)])]
    traces += [_dot(flat[k // 2 - 1], flipped[(k + 1) // 2 - 1]) for k in range(2, side + 1)]
    coefficients = [-traces[0]]
    for k, trace in enumerate(traces[1:], 1):
        coefficients.append(-(trace + _dot(coefficients, traces[:k][::-1])) / (k + 1))
    return coefficients


def _dot(a: Sequence[fmpq_mpoly], b: Sequence[fmpq_mpoly]) -> fmpq_mpoly:
    return reduce(operator.add, map(operator.mul, a, b))


def _reduced(ring: Ring, element: fmpq_mpoly) -> fmpq_mpoly:
    if all(atom.base is None for atom in ring.atoms):
        return element
    polynomial = polynomials.reduced(ring.polynomial(element))
    is_in_ring = all(
        atom in ring.scales and exponent >= 0 and exponent * ring.scales[atom] % 1 == 0
        for term in polynomial
        for atom, exponent in term
    )
    return ring.element(polynomial) if is_in_ring else element


def _monic(ring: Ring, factor: fmpq_mpoly, scale: Form) -> list[Number]:
    degree = int(factor.degrees()[-1])
    layers: list[dict] = [{} for _ in range(degree + 1)]
    for exponents, coefficient in factor.terms():
        layers[exponents[-1]][exponents] = coefficient
    parts: list[Polynomial] = [polynomials.reduced(ring.polynomial(ring.context.from_dict(layer))) for layer in layers]
    return [(Form(part) / (Form(parts[-1]) * scale ** (degree - k))).number for k, part in enumerate(parts)]

"""Sines and cosines, as polynomials in the sine and cosine of single terms."""

from __future__ import annotations

from fractions import Fraction
from math import lcm

from derive.algebra.normal import scalars
from derive.algebra.normal.context import Context
from derive.algebra.normal.poly import HALF, ONE, ZERO, GiveUp, Number, Poly

CosSin = tuple[Poly, Poly]
LARGEST_MULTIPLE = 24


def cos_sin(ctx: Context, angle: Poly) -> CosSin:
    """The cosine and the sine of the angle."""
    result = ONE, ZERO
    angle = ctx.canonical(angle)
    for term, coefficient in angle.terms.items():
        result = _of_sum(result, _of_multiple(ctx, Poly({term: 1}), coefficient))
    if len(angle.terms) > 1:
        ctx.note("the addition formulas")
    return result


def _of_sum(a: CosSin, b: CosSin) -> CosSin:
    return a[0] * b[0] - a[1] * b[1], a[1] * b[0] + a[0] * b[1]


def _of_multiple(ctx: Context, unit: Poly, coefficient: Number) -> CosSin:
    if coefficient < 0:
        cosine, sine = _of_multiple(ctx, unit, -coefficient)
        return cosine, -sine
    atom = unit.atom
    if atom and atom.kind == "pi" and 12 % coefficient.denominator == 0:
        root2, root6 = (scalars.power(ctx, Poly.of(k), HALF) / 4 for k in (2, 6))
        step, count = (root6 + root2, root6 - root2), coefficient * 12 % 24
    elif atom and (atom.kind, atom.name) == ("function", "atan") and coefficient.denominator == 1:
        cosine = scalars.power(ctx, 1 + atom.arg * atom.arg, -HALF)
        step, count = (cosine, cosine * atom.arg), coefficient
    elif atom and (atom.kind, atom.name) == ("function", "asin") and coefficient.denominator == 1:
        step, count = (scalars.power(ctx, 1 - atom.arg * atom.arg, HALF), atom.arg), coefficient
    else:
        parts = lcm(ctx.angle_parts.get(unit, 1), coefficient.denominator)
        if coefficient * parts > LARGEST_MULTIPLE:
            return _as_atoms(ctx, unit * coefficient)
        ctx.angle_parts[unit] = parts
        step, count = _as_atoms(ctx, unit * Fraction(1, parts)), coefficient * parts
        if count > 1:
            ctx.note("the addition formulas")
    if count > LARGEST_MULTIPLE:
        raise GiveUp
    result = ONE, ZERO
    for _ in range(int(count)):
        result = _of_sum(result, step)
    return result


def _as_atoms(ctx: Context, angle: Poly) -> CosSin:
    sine, cosine = ctx.atom("sin", angle), ctx.atom("cos", angle)
    cosine.overflow = 2, 1 - sine.poly * sine.poly
    return cosine.poly, sine.poly

"""The entry-by-entry functions of polynomials: by their own identities, or else by their records."""

from __future__ import annotations

from collections.abc import Callable
from math import factorial, floor

from derive.algebra.normal import scalars, signs, trigonometry
from derive.algebra.normal.context import Context
from derive.algebra.normal.poly import HALF, ONE, ZERO, Poly, magnitude
from derive.core.functions import FUNCTIONS, Function
from derive.syntax.record_formulas import evaluated

_LARGEST_FACTORIAL = 500
_MOST_SHIFTS = 20
ARITHMETIC: dict[str, Callable[..., Poly]] = {
    "add": lambda ctx, a, b: a + b,
    "sub": lambda ctx, a, b: a - b,
    "neg": lambda ctx, a: -a,
    "mul": lambda ctx, a, b: a * b,
    "div": scalars.divide,
    "pow": scalars.raised,
}
_RULES: dict[str, Callable[..., Poly]] = {
    **ARITHMETIC,
    "pi": lambda ctx: ctx.atom("pi").poly,
    "exp": scalars.exp,
    "log": scalars.log,
    "sqrt": lambda ctx, p: scalars.power(ctx, p, HALF),
    "abs": scalars.absolute,
    "sign": scalars.signum,
    "cos": lambda ctx, p: trigonometry.cos_sin(ctx, p)[0],
    "sin": lambda ctx, p: trigonometry.cos_sin(ctx, p)[1],
    "sigmoid": lambda ctx, p: scalars.power(ctx, 1 + scalars.exp(ctx, -p), -1),
}


def applied(ctx: Context, name: str, *args: Poly) -> Poly:
    """The normal form of an arithmetic operation, or of any function that has a record."""
    if name in _RULES:
        return _RULES[name](ctx, *args)
    record = FUNCTIONS[name]
    if record.definition:
        return by_formula(ctx, record.definition, **dict(zip(record.parameters, args)))
    return function(ctx, name, *args)


def by_formula(ctx: Context, text: str, **values: Poly) -> Poly:
    """The normal form of a formula from a function's record, at these values of its variables."""
    return evaluated(text, Poly.of, lambda name, *args: applied(ctx, name, *args), **values)


def function(ctx: Context, name: str, p: Poly) -> Poly:
    """A function that stays an atom, and is not opened even if it has a definition. pinv is 1/p, with 0 for 0."""
    if name == "pinv":
        if signs.holds(ctx, p, signs.NIL):
            return ZERO
        is_nonzero = signs.holds(ctx, p, signs.NONZERO)
        return scalars.power(ctx, p, -1) if is_nonzero else ctx.atom("function", p, name=name).poly
    p, record = ctx.canonical(p), FUNCTIONS[name]
    if name == "floor":
        return _floor(ctx, p)
    if record.definition:
        return ctx.atom("function", p, name=name).poly
    if record.parity and p and p.lead < 0:
        return function(ctx, name, -p) * int(record.parity)
    if p.is_number and p.constant in record.values:
        return by_formula(ctx, record.values[p.constant])
    if name == "factorial" and magnitude(p.constant) <= _LARGEST_FACTORIAL and _is_whole_from(ctx, p, 0):
        return _factorial(ctx, p)
    if record.at_integers and record.last_pole is not None and _is_whole_from(ctx, p, record.last_pole + 1):
        return by_formula(ctx, record.at_integers, x=p)
    shifted = _by_recurrence(ctx, record, p)
    return ctx.atom("function", p, name=name).poly if shifted is None else shifted


def _is_whole_from(ctx: Context, p: Poly, least: int) -> bool:
    return signs.is_integer(p) and signs.holds(ctx, p - least, signs.NONNEGATIVE)


def _by_recurrence(ctx: Context, record: Function, p: Poly) -> Poly | None:
    """f(p) from f(p ± 1), towards a constant term in [0, 1), or a number just past the last pole.

    f(x) and f(x + 1) both have a value or neither has, provided that x is not the last pole.
    """
    if not record.recurrence or record.last_pole is None or magnitude(p.constant) > _MOST_SHIFTS:
        return None
    if p.is_number:
        is_high, is_low = p.constant > record.last_pole + 1, p.constant <= record.last_pole
    else:
        is_high, is_low = p.constant >= 1, p.constant < 0
    x = p - 1 if is_high else p
    if not (is_high or is_low) or not signs.holds(ctx, x - record.last_pole, signs.NONZERO):
        return None
    if is_high:
        return by_formula(ctx, record.recurrence, x=x, y=function(ctx, record.name, x))
    at_0, at_1 = (by_formula(ctx, record.recurrence, x=x, y=y) for y in (ZERO, ONE))
    return scalars.divide(ctx, function(ctx, record.name, x + 1) - at_0, at_1 - at_0)


def _floor(ctx: Context, p: Poly) -> Poly:
    whole = Poly.total(part for part in (p - p.constant).parts() if signs.is_integer(part)) + floor(p.constant)
    if (p - whole).is_number:
        return whole
    return whole + ctx.atom("function", p - whole, name="floor", properties=["integer"]).poly


def _factorial(ctx: Context, p: Poly) -> Poly:
    """p!, for a whole number p ≥ 0."""
    if p.is_number:
        return Poly.of(factorial(int(p.constant)))
    if signs.holds(ctx, p - 1, signs.NONNEGATIVE) and p.constant > 0:
        return p * _factorial(ctx, p - 1)
    if p.constant < 0:
        return scalars.divide(ctx, _factorial(ctx, p + 1), p + 1)
    return ctx.atom("function", p, name="factorial", properties=["positive", "integer"]).poly

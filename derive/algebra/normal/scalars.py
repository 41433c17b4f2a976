"""Powers, roots, exponentials, logarithms, absolute values and indicators, each written in one way."""

from __future__ import annotations

from derive.algebra.normal import factoring, signs
from derive.algebra.normal.context import Context
from derive.algebra.normal.poly import HALF, ONE, ZERO, Atom, GiveUp, Number, Poly, magnitude, multiply, ratio

LARGEST_EXPONENT = 200
_TWO_VALUED = ("delta", "above")


def _reducing_atom(ctx: Context, kind: str, p: Poly, step: int, value: Poly | None = None) -> Atom:
    """An atom whose `step`-th power is rewritten to `value`, or by default to the atom itself."""
    atom = ctx.atom(kind, p)
    atom.overflow = step, atom.poly if value is None else value
    return atom


def _factors(ctx: Context, p: Poly) -> factoring.Factors:
    return factoring.factor(ctx, ctx.settle(p))


def power(ctx: Context, p: Poly, exponent: Number) -> Poly:
    """p to a rational power. Under a root it stands for |p|, which is p wherever the root has a value."""
    if magnitude(exponent) > LARGEST_EXPONENT and not (len(p.terms) == 1 and magnitude(p.lead) == 1):
        raise GiveUp
    if exponent >= 0 and exponent.denominator == 1:
        return p ** int(exponent)
    coefficient, factors = _factors(ctx, p)
    if not coefficient:
        if exponent < 0:
            raise GiveUp
        return ZERO
    if exponent.denominator != 1:
        return _abs_power(ctx, coefficient, factors, exponent)
    whole = multiply(_factor_power(ctx, part, count * exponent) for part, count in factors.items())
    return whole * ratio(1, (Poly.of(coefficient) ** int(-exponent)).constant)


def _abs_power(ctx: Context, coefficient: Number, factors: dict[Poly, Number], exponent: Number) -> Poly:
    if exponent.denominator == 1:
        parts = [power(ctx, Poly.of(magnitude(coefficient)), exponent)]
    else:
        primes = factoring.primes(magnitude(coefficient))
        parts = [_factor_power(ctx, Poly.of(prime), k * exponent) for prime, k in primes]
    for part, count in factors.items():
        if count * exponent % 2 == 0 or count.denominator != 1 or signs.holds(ctx, part, signs.NONNEGATIVE):
            size = part
        elif signs.holds(ctx, part, signs.NONPOSITIVE):
            size = -part
        else:
            part = part if part.lead > 0 else -part
            size = _reducing_atom(ctx, "abs", part, 2, part * part).poly
        parts.append(_factor_power(ctx, size, count * exponent))
    return multiply(parts)


def _factor_power(ctx: Context, part: Poly, exponent: Number) -> Poly:
    """A power of an irreducible factor, which is not negative if the exponent is a fraction."""
    if exponent >= 0 and exponent.denominator == 1:
        return part ** int(exponent)
    atom = part.atom
    if atom is None and exponent.denominator == 1:
        if part.is_number:
            return Poly.of(ratio(1, (part ** int(-exponent)).constant))
        # A denominator is kept the way round in which it is positive, if there is one.
        if _is_better_negated(ctx, part) or (-part).atom:
            flipped = (-part).atom or _reducing_atom(ctx, "base", -part, 1, -part)
            return _factor_power(ctx, flipped.poly, exponent) * (-1) ** int(exponent % 2)
    atom = atom or _reducing_atom(ctx, "base", part, 1, part)
    if atom.kind in _TWO_VALUED:
        return atom.poly
    if exponent < 0 and atom.overflow and (atom.kind == "abs" or atom.overflow[1].is_number):
        step, value = atom.overflow
        return Poly.product([(atom, exponent % step)]) * power(ctx, value, exponent // step)
    return Poly.product([(atom, exponent)])


def divide(ctx: Context, a: Poly, b: Poly) -> Poly:
    return a * power(ctx, b, -1)


def lowest_terms(ctx: Context, p: Poly) -> Poly:
    """p with the factors that its numerator and denominator share cancelled."""
    coefficient, factors = factoring.factor(ctx, p)
    return multiply(_factor_power(ctx, part, exponent) for part, exponent in factors.items()) * coefficient


def absolute(ctx: Context, p: Poly) -> Poly:
    if signs.holds(ctx, p, signs.NONNEGATIVE):
        return p
    return -p if signs.holds(ctx, p, signs.NONPOSITIVE) else _abs_power(ctx, *_factors(ctx, p), 1)


def signum(ctx: Context, p: Poly) -> Poly:
    values = {signs.POSITIVE: ONE, signs.NEGATIVE: -ONE, signs.NIL: ZERO}
    if signs.sign(ctx, p) in values:
        return values[signs.sign(ctx, p)]
    coefficient, factors = _factors(ctx, p)
    result = values[signs.of_number(coefficient)]
    for part, count in factors.items():
        known = values.get(signs.sign(ctx, part))
        if known is None:
            side = 1 if part.lead > 0 else -1
            inner = part.atom.arg if part.atom and part.atom.kind == "abs" else None
            known = signum(ctx, inner) ** 2 if inner else _reducing_atom(ctx, "sign", part * side, 3).poly * side
        if count % 2 != 1:
            known = ONE if signs.holds(ctx, part, signs.NONZERO) or count < 0 else known * known
        result *= known
    return result


def exp(ctx: Context, p: Poly) -> Poly:
    p = ctx.canonical(p)
    if len(p.terms) > 1:
        ctx.note("exp(a + b) = exp(a) exp(b)")
    parts = []
    for term, coefficient in p.terms.items():
        unit = Poly({term: 1})
        if unit.atom and unit.atom.kind == "log":
            ctx.note("exp undoes log")
            parts.append(_abs_power(ctx, *_factors(ctx, unit.atom.arg), coefficient))
        else:
            parts.append(Poly.product([(ctx.atom("exp", unit), coefficient)]))
    return multiply(parts)


def log(ctx: Context, p: Poly) -> Poly:
    """The logarithm of |p|, which splits over products whatever the signs of the factors."""
    coefficient, factors = _factors(ctx, p)
    if not coefficient:
        raise GiveUp
    parts: list[tuple[Poly, Number]] = [(Poly.of(prime), k) for prime, k in factoring.primes(magnitude(coefficient))]
    parts += factors.items()
    if len(parts) > 1:
        ctx.note("the log of a product is the sum of the logs")
    return Poly.total(_log_of_factor(ctx, part) * count for part, count in parts)


def _log_of_factor(ctx: Context, part: Poly) -> Poly:
    atom = part.atom or (-part).atom
    match atom and atom.kind:
        case "exp" if atom:
            ctx.note("log undoes exp")
            return atom.arg
        case "abs" if atom:
            return log(ctx, atom.arg)
        case "prod" if atom:
            ctx.note("the log of a product is the sum of the logs")
            indices, body = ctx.opened(atom)
            return ctx.summed(indices, log(ctx, body))
        case "power" if atom and signs.holds(ctx, atom.arg, signs.NONZERO):
            return atom.args[1] * log(ctx, atom.arg)
    return ctx.atom("log", -part if _is_better_negated(ctx, part) else part).poly


def _is_better_negated(ctx: Context, p: Poly) -> bool:
    sign = signs.sign(ctx, p)
    return bool(sign & signs.NEGATIVE) and (not sign & signs.POSITIVE or p.lead < 0)


def raised(ctx: Context, base: Poly, exponent: Poly) -> Poly:
    """A power with any exponent. 0⁰ is 1."""
    if exponent.is_number:
        return power(ctx, base, exponent.constant)
    if signs.holds(ctx, base, signs.POSITIVE):
        return exp(ctx, exponent * log(ctx, base))
    # As c·(m − 1) + …, each piece of the exponent is a count, so the power splits even where the base is zero.
    pieces = [(Poly({term: 1}) - 1, count) for term, count in exponent.terms.items() if term]
    rest = sum(exponent.terms.values())
    counts = rest >= 0 and all(count > 0 and signs.holds(ctx, piece, signs.NONNEGATIVE) for piece, count in pieces)
    if not (base and signs.is_integer(exponent) and (counts or signs.holds(ctx, base, signs.NONZERO))):
        if not base and signs.holds(ctx, exponent, signs.POSITIVE):
            return ZERO
        return ctx.atom("power", base, exponent).poly
    parts = [power(ctx, _to_whole_power(ctx, base, piece), count) for piece, count in pieces]
    return multiply(parts) * power(ctx, base, rest)


def _to_whole_power(ctx: Context, base: Poly, exponent: Poly) -> Poly:
    coefficient, factors = _factors(ctx, base)
    if not coefficient:
        return ctx.atom("power", ZERO, exponent).poly
    parts = [raised(ctx, Poly.of(magnitude(coefficient)), exponent)]
    if coefficient < 0:
        alternating = ctx.atom("power", -ONE, exponent)
        alternating.overflow = 2, ONE
        parts.append(alternating.poly)
    for part, count in factors.items():
        positive = signs.holds(ctx, part, signs.POSITIVE)
        whole = raised(ctx, part, exponent) if positive else ctx.atom("power", part, exponent).poly
        parts.append(power(ctx, whole, count))
    return multiply(parts)


def delta(ctx: Context, p: Poly) -> Poly:
    """1 where the whole number p is zero, else 0."""
    sign = signs.sign(ctx, p)
    if sign == signs.NIL or not sign & signs.NIL:
        return ONE if sign == signs.NIL else ZERO
    return _reducing_atom(ctx, "delta", p if p.lead > 0 else -p, 2).poly


def at_least(ctx: Context, p: Poly) -> Poly:
    """1 where the whole number p is not negative, else 0."""
    if signs.holds(ctx, p, signs.NONNEGATIVE):
        return ONE
    if signs.holds(ctx, p, signs.NEGATIVE):
        return ZERO
    gap = p - p.constant
    if p.constant in (0, -1) and sorted(gap.terms.values()) == [-1, 1] and set(gap.atoms) == set(gap.indices):
        # In this form, exchanging the two indices only changes a sign.
        return (1 + order(ctx, gap) + delta(ctx, gap) * (1 if p.constant == 0 else -1)) * HALF
    return _reducing_atom(ctx, "above", p, 2).poly if p.lead > 0 else 1 - _reducing_atom(ctx, "above", -p - 1, 2).poly


def order(ctx: Context, gap: Poly) -> Poly:
    """The sign of a difference of two indices."""
    if signs.sign(ctx, gap) != signs.ANY or len(gap.indices) != 2 or gap.constant:
        if signs.holds(ctx, gap, signs.NONNEGATIVE):
            return 1 - delta(ctx, gap)
        if signs.holds(ctx, gap, signs.NONPOSITIVE):
            return delta(ctx, gap) - 1
        if len(gap.indices) != 2 or gap.constant:
            return at_least(ctx, gap) - at_least(ctx, -gap)
    side = 1 if gap.lead > 0 else -1
    square = 1 - _reducing_atom(ctx, "delta", gap * side, 2).poly
    return _reducing_atom(ctx, "order", gap * side, 2, square).poly * side


def indicator(ctx: Context, p: Poly, relation: str) -> Poly:
    """1 where p stands in this relation to zero, else 0."""
    allowed = signs.OF_RELATION[relation]
    if signs.holds(ctx, p, allowed) or signs.holds(ctx, p, signs.ANY - allowed):
        return ONE if signs.holds(ctx, p, allowed) else ZERO
    if relation in ("<", "<="):
        return indicator(ctx, -p, relation.replace("<", ">"))
    if relation == "!=":
        return 1 - indicator(ctx, p, "=")
    if signs.is_integer(p):
        return delta(ctx, p) if relation == "=" else at_least(ctx, p - (relation == ">"))
    sign = signum(ctx, p)
    return {"=": 1 - sign * sign, ">": (sign * sign + sign) * HALF, ">=": 1 + (sign - sign * sign) * HALF}[relation]

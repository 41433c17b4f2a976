"""What a formula tends to. SymPy proposes, and values ever nearer to the point must bear it out."""

from __future__ import annotations

from typing import Any

import mpmath
import sympy
from sympy import S

from derive.algebra.sign_sets import NEGATIVE, NIL, NONZERO, POSITIVE
from derive.calculus.integrals.circumstances import Fork, Stuck
from derive.calculus.integrals.scalar_letters import Letters, in_numbers
from derive.calculus.integrals.stretches import Stretch

_CALLS = 400_000
_FAR = sympy.Dummy("t", positive=True)
_NEAR, _NEARER = 8, 24


def end_value(stretch: Stretch, f: Any, is_high: bool) -> Any:
    """The limit at an end of a stretch on which f is analytic. It may be ±∞, or NaN where f oscillates."""
    letters, x = stretch.letters, stretch.x
    end = stretch.high if is_high else stretch.low
    if is_regular_at(stretch, f, end):
        return f.subs(x, end)
    if letters.sign(stretch.high - stretch.low) & NEGATIVE:
        raise Stuck
    t = _FAR
    g = f.subs(x, _path(stretch, is_high)[0])
    if g in letters.limits:
        return letters.limits[g]
    found = _at_infinity(letters, _dominated(letters, g, t), t)
    for constant in _coefficients(g, t) if found.is_finite is not False else ():
        if letters.sign(constant) & NIL and not _holds_at_zero(letters, g, t, constant, found):
            letters.require(constant, NONZERO, is_needed=False)
    _confirm(letters, g, t, found)
    letters.limits[g] = found
    return found


def _path(stretch: Stretch, is_high: bool) -> tuple[Any, Any]:
    """x in terms of a variable that grows as x nears the end, and that variable in terms of x."""
    end, way = (stretch.high, 1) if is_high else (stretch.low, -1)
    return (way * _FAR, way * stretch.x) if end.is_infinite else (end - way / _FAR, way / (end - stretch.x))


def with_largest_taken_out(stretch: Stretch, f: Any, is_high: bool) -> Any:
    path, back = _path(stretch, is_high)
    g = f.subs(stretch.x, path)
    return f if (taken := _dominated(stretch.letters, g, _FAR)) == g else taken.subs(_FAR, back)


def _dominated(letters: Letters, g: Any, t: Any) -> Any:
    """g with the fastest exponential taken out of each sum of them, so that the rest of the sum has a finite limit."""

    def taken_out(whole: Any) -> Any:
        parts = [term.as_independent(t, as_Add=False)[1] for term in whole.args]
        rates = [S.Zero if part == 1 else part.exp.diff(t) if part.func is sympy.exp else t for part in parts]
        if any(rate.has(t) for rate in rates):
            return whole
        top = rates[0]
        for rate in rates[1:]:
            if (found := letters.sign(rate - top)) not in (POSITIVE, NEGATIVE, NIL):
                _forked(letters, top - rate if (rate - top).could_extract_minus_sign() else rate - top)
            top = rate if found == POSITIVE else top
        rest = sympy.Add(*[sympy.powsimp(term * sympy.exp(-top * t)) for term in whole.args])
        return sympy.exp(top * t) * rest.replace(sympy.exp, lambda power: sympy.exp(sympy.collect(power, t)))

    def split(inside: Any) -> Any:
        powers = [factor.exp for factor in sympy.Mul.make_args(inside) if factor.func is sympy.exp]
        return sympy.Add(*powers) + sympy.log(sympy.powsimp(inside / sympy.exp(sympy.Add(*powers))))

    taken = g.replace(lambda part: part.is_Add and part.has(t), taken_out)
    if taken == g:
        return g
    taken = sympy.powsimp(taken.replace(sympy.log, split), combine="exp")
    return sympy.expand_mul(taken, deep=False) if taken.has(sympy.log) else taken


def is_regular_at(stretch: Stretch, f: Any, point: Any) -> bool:
    """Whether f is analytic at the point itself."""
    needs = ((S(part).subs(stretch.x, point), signs) for part, signs in stretch.needs(f))
    return not point.is_infinite and all(not stretch.letters.sign(part) & ~signs for part, signs in needs)


def _at_infinity(letters: Letters, g: Any, t: Any) -> Any:
    """SymPy knows a sign only from a symbol, so each rate of growth is replaced by one."""
    rates: dict[Any, Any] = {}

    def signed(rate: Any) -> Any:
        if rate.is_positive or rate.is_negative or rate.is_number:
            return rate
        if not (side := letters.side(rate)):
            gap = rate.args[0] - 1 if rate.func is sympy.log else rate
            if letters.sign(gap) == NIL:
                return S.Zero
            raise Fork(letters.visit(-gap if gap.could_extract_minus_sign() else gap), is_continuous=False)
        return side * rates.setdefault(side * rate, sympy.Dummy(positive=True))

    def exponential(power: Any) -> Any:
        constant, power = sympy.expand_mul(power).as_independent(t, as_Add=True)
        terms: dict[Any, Any] = {}
        for rate, growth in (term.as_independent(t, as_Add=False) for term in sympy.Add.make_args(power)):
            terms[growth] = terms.get(growth, 0) + rate
        is_growing = {growth: not growth.is_Pow or not growth.exp.is_negative for growth in terms}
        return sympy.exp(constant + sum((signed(c) if is_growing[k] else c) * k for k, c in terms.items()))

    def rule(part: Any) -> Any:
        base, power = part.as_base_exp()
        if not power.has(t):
            return base ** signed(power)
        if base.has(t):
            return part
        if letters.sign(base) != POSITIVE:
            # It tends to 0 where its size does.
            small = letters.require(1 - base) and letters.require(1 + base)
            if small and letters.side(power.diff(t)) == 1 and not power.diff(t).has(t):
                return sympy.exp(-rates.setdefault(base, sympy.Dummy(positive=True)) * t)
            raise Stuck
        return exponential(power * sympy.log(base))

    plain = g.replace(lambda part: (part.is_Pow or part.func is sympy.exp) and part.has(t), rule)
    found = plain.xreplace({t: S.Infinity})
    has_tower = any(part.base.has(t) and part.exp.has(t) for part in plain.atoms(sympy.Pow))
    if has_tower or found.has(S.NaN, S.ComplexInfinity, sympy.AccumBounds) or not (found.is_finite or found.is_Atom):
        found = letters.budget.run(_CALLS, lambda: sympy.limit(plain, t, S.Infinity))
    if found is None or found.has(sympy.Limit, S.ComplexInfinity, S.NaN, S.ImaginaryUnit, sympy.Piecewise):
        raise Stuck
    if found.has(sympy.AccumBounds):
        if found.free_symbols:
            raise Stuck
        return S.NaN
    found = found.xreplace({letter: rate for rate, letter in rates.items()})
    found = found.replace(sympy.sign, lambda constant: S(letters.side(constant)) or _forked(letters, constant))
    if found.has(S.Infinity, S.NegativeInfinity) and found not in (S.Infinity, S.NegativeInfinity):
        side = letters.side(found.xreplace({S.Infinity: 1, S.NegativeInfinity: -1})) if found.is_Mul else 0
        if not side:
            raise Stuck
        return side * S.Infinity
    return found


def _forked(letters: Letters, constant: Any) -> Any:
    raise Fork(letters.visit(constant), is_continuous=False)


def _coefficients(g: Any, t: Any) -> list[Any]:
    """The coefficients of the terms of each sum. SymPy takes none of them to be 0."""
    found: dict[tuple[Any, Any], Any] = {}
    for whole in sorted(g.atoms(sympy.Add), key=sympy.default_sort_key):
        for term in sympy.Add.make_args(sympy.expand_mul(whole)) if whole.has(t) else ():
            constant, growth = term.as_independent(t, as_Add=False)
            found[whole, growth] = found.get((whole, growth), 0) + constant
    factors = [factor for constant in found.values() for factor in sympy.Mul.make_args(sympy.factor(constant))]
    bases = [factor.base if factor.is_Pow and factor.exp.is_positive else factor for factor in factors]
    return [base for base in dict.fromkeys(bases) if base.free_symbols and not base.is_Pow]


def _holds_at_zero(letters: Letters, g: Any, t: Any, constant: Any, found: Any) -> bool:
    for letter in sorted(constant.free_symbols, key=str):
        if (slope := constant.diff(letter)).is_number and slope:
            root = {letter: sympy.expand(letter - constant / slope)}
            there = found.xreplace(root)
            try:
                return (
                    there.is_finite is not False
                    and sympy.expand(_at_infinity(letters, g.xreplace(root), t) - there) == 0
                )
            except (Stuck, Fork):
                return False
    return False


def _confirm(letters: Letters, g: Any, t: Any, found: Any) -> None:
    point = letters.sample(g, found)
    try:
        with mpmath.workdps(12 * _NEARER):
            function = in_numbers(g, t, point)
            has_tower = any(part.exp.has(sympy.exp) for part in g.atoms(sympy.exp))
            near, nearer = (function(mpmath.mpf(10) ** power) for power in ((1, 2) if has_tower else (_NEAR, _NEARER)))
            if found is S.NaN or found.is_infinite:
                is_borne_out = found is S.NaN or (nearer - near) * int(sympy.sign(found)) > 0.1 * abs(near)
            else:
                value = in_numbers(found, t, point)(0)
                is_borne_out = abs(nearer - value) <= abs(near - value) / 2 + 1e-100
    except (ArithmeticError, ValueError, TypeError, NameError):
        raise Stuck from None
    if not is_borne_out:
        raise Stuck

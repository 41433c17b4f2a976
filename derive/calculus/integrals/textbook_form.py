"""The last tidying of a scalar closed form. SymPy offers equal forms, and the shortest is taken."""

from __future__ import annotations

from functools import lru_cache, partial
from typing import Any

import sympy

from derive.sympy_bridge.bounded import bounded

_CALLS = 600_000
_SHORT, _MOST_LETTERS = 6, 7
_RECURRENT = (sympy.gamma, sympy.polygamma)


@lru_cache(maxsize=512)
def neat(formula: Any) -> Any:
    is_left = formula.is_Atom or len(formula.free_symbols) > _MOST_LETTERS
    found = None if is_left else bounded(_CALLS, partial(_neat, formula))
    return formula if found is None else found


def _length(formula: Any) -> int:
    return sum(1 + (part.is_Rational and part.q > 1) for part in sympy.preorder_traversal(formula) if part != -1)


def _shortest(*forms: Any) -> Any:
    return min(forms, key=_length)


def _neat(formula: Any) -> Any:
    formula = formula.replace(sympy.exp, lambda power: sympy.exp(_rational(sympy.expand(power))))
    formula = formula.replace(lambda part: part.is_Mul, _with_roots_cancelled)
    opened = formula.replace(
        lambda part: part.func in _RECURRENT, lambda part: part.expand(func=True, deep=False, mul=False)
    )
    opened = opened.replace(sympy.log, lambda inside: sympy.expand_log(sympy.log(inside)))
    # Each function and symbolic power is held as a letter, or its argument would be multiplied out.
    parts = [part for part in opened.atoms(sympy.Function, sympy.Pow) if not part.is_Pow or not part.exp.is_Integer]
    held: dict[Any, Any] = {}
    letters: dict[Any, Any] = {}
    for part in sorted(parts, key=sympy.default_sort_key):
        base, power = part.as_base_exp()
        whole = power.as_coeff_Add()[0] // 1 if part.is_Pow else 0
        times = sympy.S((power - whole).as_coeff_Mul(rational=True)[0].p if part.func is sympy.exp else 1)
        times = abs(times if abs(times) < _SHORT else 1) * (-1 if (power - whole).could_extract_minus_sign() else 1)
        held[part] = base**whole * letters.setdefault(base ** ((power - whole) / times), sympy.Dummy()) ** times
    back = {letter: part for part, letter in letters.items()}
    above, below = sympy.cancel(opened.xreplace(held)).as_numer_denom()
    below, functions = sympy.factor(below).as_independent(*back, as_Add=False) if back else (below, 1)
    groups = sympy.Poly(above, *back).terms() if back else [((), above)]
    terms = [
        (_rational(own / below), (sympy.Mul(*map(pow, back, powers)) / functions).xreplace(back))
        for powers, own in groups
    ]
    # A sum with a term for each product of functions, or factors.
    forms = [sympy.Add(*[a * b for a, b in _with_logarithms_joined(terms)]), formula]
    if (terms[1:] or functions != 1) and not formula.has(sympy.log):
        forms.insert(0, (sympy.factor(above) / below / functions).xreplace(back))
    if any(part.args[0].is_integer for part in formula.atoms(sympy.gamma)):
        forms = [
            form.replace(sympy.gamma, _as_factorial)
            for form in (sympy.gammasimp(formula.rewrite(sympy.factorial, sympy.gamma)), *forms)
        ]
    return _shortest(*[_with_turned_factors(sympy.powsimp(form, combine="exp")) for form in forms])


def _with_roots_cancelled(product: Any) -> Any:
    roots = [
        factor for factor in product.args if factor.is_Pow and abs(factor.exp) is sympy.S.Half and factor.base.args
    ]
    if len(roots) < 2:
        return product
    joined = sympy.sqrt(sympy.factor(sympy.Mul(*[root**2 for root in roots])))
    return _shortest(product, product / sympy.Mul(*roots) * joined)


def _as_factorial(x: Any) -> Any:
    return sympy.factorial(x - 1) if x.is_integer else sympy.gamma(x)


def _rational(formula: Any) -> Any:
    factored = sympy.factor(formula)
    if _length(factored) <= _SHORT:
        return factored
    by_denominator: dict[Any, Any] = {}
    for term in sympy.Add.make_args(sympy.expand(formula)):
        below = term.as_coeff_Mul()[1].as_numer_denom()[1]
        by_denominator[below] = by_denominator.get(below, 0) + term
    apart = sympy.Add(
        *[_shortest(_squared(sympy.together(part)), sympy.factor(part), part) for part in by_denominator.values()]
    )
    return _shortest(apart, factored)


def _squared(formula: Any) -> Any:
    """s + a² − 2ab + b² as s + (a − b)²."""
    rest = max(sympy.Mul.make_args(formula), key=lambda factor: factor.is_Add and len(factor.args))
    front, terms = formula / rest, sympy.Add.make_args(rest)
    if not 3 < len(terms) < 6 or not rest.has(sympy.Pow):
        return formula
    forms = [sympy.Add(sympy.factor(rest - term), term) for term in terms]
    return front * _shortest(*forms)


def _with_logarithms_joined(terms: list[tuple[Any, Any]]) -> list[tuple[Any, Any]]:
    """c log a ± c log b as one logarithm."""
    joined: dict[Any, Any] = {}
    others = []
    for coefficient, part in terms:
        if part.func is sympy.log and part.args[0].as_numer_denom()[0] == 1:
            coefficient, part = -coefficient, sympy.log(1 / part.args[0])
        if part.func is not sympy.log or not part.args[0].is_positive:
            others.append((coefficient, part))
        elif -coefficient in joined:
            joined[-coefficient] /= part.args[0]
        else:
            joined[coefficient] = joined.get(coefficient, 1) * part.args[0]
    for coefficient, inside in joined.items():
        is_turned = coefficient.could_extract_minus_sign() and inside.as_numer_denom()[1] != 1
        others.append((-coefficient, sympy.log(1 / inside)) if is_turned else (coefficient, sympy.log(inside)))
    return others


def _with_turned_factors(formula: Any) -> Any:
    """−p(p − 1) as p(1 − p)."""
    if formula.is_Add:
        return sympy.Add(*map(_with_turned_factors, formula.args))
    number, factors = formula.as_coeff_mul()
    for place, factor in enumerate(factors if number < 0 else ()):
        base, power = factor.as_base_exp()
        if base.is_Add and power.is_odd and any(term.could_extract_minus_sign() for term in base.args):
            return sympy.Mul(*factors[:place], (-base) ** power, *factors[place + 1 :]) * -number
    return formula

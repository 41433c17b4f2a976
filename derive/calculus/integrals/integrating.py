"""The integral of an analytic function: by the Gaussian, Gamma or Beta integral, or by an antiderivative from SymPy."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import mpmath
import sympy
from sympy import S, oo

from derive.algebra.sign_sets import NEGATIVE, NIL, POSITIVE
from derive.calculus.integrals.antiderivatives import by_antiderivative
from derive.calculus.integrals.circumstances import Diverges, Stuck
from derive.calculus.integrals.scalar_letters import agree, held, in_numbers
from derive.calculus.integrals.stretches import Stretch
from derive.calculus.integrals.tending import end_value
from derive.calculus.integrals.textbook_form import neat
from derive.calculus.integrals.written_lines import Working, added, kernel_parts, monomials
from derive.core import build
from derive.core.steps import Link, Phrase, Step
from derive.core.tree import Node

_CALLS = 160_000


Rule = Callable[[Working, Stretch, Any, Any], Any]


def integral(work: Working, on: Stretch, f: Any) -> Any:
    """The value, which the last line gives, though not yet tidily."""
    if not on.is_analytic(f):
        raise Stuck
    if (split := on.with_logarithms_split(f)) != f:
        work.then(on.shown(f := _gathered(on, split)), "the laws of logarithms")
    groups = on.by_kernels(f)
    if len(groups) == 1:
        ((kernel, polynomial),) = groups.items()
        for rule in _STANDARD:
            with work.attempt(on):
                return rule(work, on, polynomial, kernel)
    methods = [by_antiderivative, term_by_term][: len(groups)]
    for method in (_even_part, *methods[:: -1 if on.low.is_infinite or on.high.is_infinite else 1], _as_proposed):
        with work.attempt(on):
            return method(work, on, f)
    raise Stuck


def _even_part(work: Working, on: Stretch, f: Any) -> Any:
    """Between −a and a, an odd function that can be integrated gives 0."""
    if on.low != -on.high or f.is_polynomial(on.x) or (mirrored := f.subs(on.x, -on.x)) == f:
        raise Stuck
    even = S.Zero if mirrored == -f else neat((f + mirrored) / 2)
    if 3 * sympy.count_ops(even) > 2 * sympy.count_ops(f):
        raise Stuck
    for is_high in (True, False):
        if not end_value(on, f * on.x**2 if on.high.is_infinite else f, is_high).is_finite:
            raise Stuck
    work.then(on.shown(even) if even != 0 else build.ZERO, "the odd part gives 0" if even != 0 else "an odd function")
    return integral(work, on, even) if even != 0 else even


def _gathered(on: Stretch, f: Any) -> Any:
    """f with its like terms collected, if that leaves fewer kinds of term."""
    groups = {kernel: sympy.expand(polynomial) for kernel, polynomial in on.by_kernels(f).items()}
    whole = sympy.Add(*[kernel * polynomial for kernel, polynomial in groups.items()])
    return whole if len(whole.atoms(sympy.log)) < len(f.atoms(sympy.log)) else f


def term_by_term(work: Working, on: Stretch, f: Any, method: Callable[..., Any] = integral) -> Any:
    terms = [polynomial * kernel for kernel, polynomial in on.by_kernels(f).items()]
    values = []
    for term in terms:
        own = Working()
        try:
            values.append(neat(method(own, on, term)))
        except Diverges:
            raise Stuck from None  # The terms may cancel.
        own.then(on.letters.visit(values[-1]))
        work.substeps.append(own.step(on.shown(term)))
    work.then(added([on.shown(term) for term in terms]), "linearity")
    work.then(added([on.letters.visit(value) for value in values]), "from above")
    return sympy.Add(*values)


def summed(work: Working, on: Stretch, constant: Any, terms: list[tuple[Any, Any]], *rule: str | Node) -> Any:
    """The line for a constant times a sum of coefficients times standard forms, and its value."""
    tree = on.letters.visit
    line = added([tree(c) if form == 1 else on.scaled(c, tree(form)) for c, form in terms])
    work.then(tree(constant) if line is build.ONE else on.scaled(constant, line), *rule)
    value = constant * sympy.Add(*[coefficient * form for coefficient, form in terms])
    return value.replace(sympy.Function("Gamma"), sympy.gamma).replace(sympy.Function("factorial"), sympy.factorial)


def _substituted(work: Working, on: Stretch, f: Any, x_of: Callable[[Any], Any], low: Any, high: Any) -> Any:
    """The integral in a new variable u, which runs upwards from `low` to `high` as x covers the stretch."""
    letters = on.letters
    u = letters.new_variable(**({"positive": True} if letters.sign(low) in (NIL, POSITIVE) else {}))
    inner = Stretch(letters, u, low, high)
    slope = x_of(u).diff(u)
    g = f.subs(on.x, x_of(u)) * (-slope if slope == -1 else slope)
    g = g.replace(sympy.exp, lambda power: sympy.exp(neat(power)))
    g = g.replace(lambda part: part.is_Pow and part.base.is_Add, lambda part: _refactored(inner, *part.args))
    work.then(inner.shown(g), "substitute ", build.compare("=", letters.visit(on.x), letters.visit(x_of(u))))
    return integral(work, inner, g)


def _refactored(on: Stretch, base: Any, power: Any) -> Any:
    constant, rest = sympy.factor(base).as_independent(on.x, as_Add=False)
    side = on.letters.side(constant)
    return (side * constant) ** power * (side * rest) ** power if side and not power.is_Integer else base**power


def _gaussian(work: Working, on: Stretch, polynomial: Any, kernel: Any) -> Any:
    x, letters, tree = on.x, on.letters, on.letters.visit
    exponent, powers = kernel_parts(kernel)
    if exponent.has(sympy.log(x)) and on.low == 0 and set(powers) <= {x}:
        return _substituted(work, on, polynomial * kernel, sympy.exp, -oo, sympy.log(on.high))
    wave = sympy.Mul(*[base**power for base, power in powers.items()])
    is_wave = wave.func in (sympy.sin, sympy.cos) and not wave.args[0].diff(x).has(x) and not polynomial.has(x)
    if (powers and not is_wave) or not (quadratic := exponent.as_poly(x)) or quadratic.degree() != 2:
        raise Stuck
    a, b, c = quadratic.all_coeffs()
    is_whole = (on.low, on.high) == (-oo, oo)
    if not letters.require(-a, is_needed=on.low.is_infinite or on.high.is_infinite):
        raise Diverges("the integrand grows without bound") if is_whole and letters.sign(a) == POSITIVE else Stuck
    variance, centre, top = neat(-1 / (2 * a)), neat(-b / (2 * a)), neat(c - b**2 / (4 * a))
    if is_wave:
        if not is_whole:
            raise Stuck
        height = sympy.exp(top - variance * wave.args[0].diff(x) ** 2 / 2) * wave.subs(x, centre)
        return summed(
            work, on, polynomial, [(height, sympy.sqrt(2 * S.Pi * variance))], "the Fourier transform of a Gaussian"
        )
    if centre != 0 or top != 0:
        square = -((x - centre) ** 2) / (2 * variance)
        if sympy.factor_terms(exponent) != sympy.factor_terms(square) and exponent != square + top:
            completed = added([tree(square), *[tree(top)] * (top != 0)])
            work.substeps.append(Step(("Complete the square",), tree(exponent), (Link("=", completed),)))
        f = polynomial * sympy.exp(top)
        if centre != 0:
            constant, rest = f.as_independent(x, as_Add=False)
            bell = sympy.exp(square)
            return _substituted(
                work, on, constant * rest * bell, lambda u: centre + u, on.low - centre, on.high - centre
            )
        polynomial = f
    if not is_whole:
        raise Stuck
    constant, terms = monomials(on, polynomial)
    whole = sympy.sqrt(2 * S.Pi * variance)
    bell = on.shown(sympy.exp(-(x**2) / (2 * variance)))
    if [powers for powers, _ in terms] == [(0,)]:
        return summed(work, on, constant, [(terms[0][1], whole)], "the Gaussian integral")
    moments = {k: S.Zero if k % 2 else sympy.factorial2(k - 1) * variance ** (k // 2) for (k,), _ in terms}
    for k in sorted({0, *moments}):
        rule = (
            ("an odd function",)
            if k % 2
            else (f"by parts{', repeatedly' * (k > 2)}" if k else "the Gaussian integral",)
        )
        value = on.scaled(moments[k], tree(whole)) if moments.get(k) else build.ZERO if k else tree(whole)
        start = build.with_argument(bell, 1, tree(x**k * sympy.exp(-(x**2) / (2 * variance))))
        work.substeps.append(Step((), start, (Link("=", value, rule),)))
    even = [(coefficient, moments[k]) for (k,), coefficient in terms if not k % 2]
    bracket = added([tree(coefficient * moment) for coefficient, moment in even])
    work.then(on.scaled(constant, build.mul(tree(whole), bracket)) if even else build.ZERO, "term by term, from above")
    return constant * whole * sympy.Add(*[coefficient * moment for coefficient, moment in even])


def _from_zero(work: Working, on: Stretch, f: Any) -> Any:
    """The integral over a half-line, or over the line of an even or odd function, as one from 0 to ∞."""
    if on.low.is_infinite and on.high.is_infinite:
        if (mirrored := sympy.expand_power_base(f.subs(on.x, -on.x))) != f:
            raise Stuck
        u = on.letters.variable(on.letters.visit(on.x), positive=True)
        half = on._replace(x=u, low=S.Zero)
        work.then(half.shown(2 * mirrored.subs(on.x, u)), "an even function")
        return integral(work, half, 2 * f.subs(on.x, u))
    if not (on.low.is_infinite or on.high.is_infinite):
        raise Stuck
    return _substituted(work, on, f, lambda u: on.high - u if on.low.is_infinite else on.low + u, S.Zero, oo)


def _converges(on: Stretch, power: Any, coefficient: Any, where: str) -> None:
    if not on.letters.require(power):
        raise Diverges(f"the integrand is too large {where}") if not on.letters.sign(coefficient) & NIL else Stuck


def _gamma(work: Working, on: Stretch, polynomial: Any, kernel: Any) -> Any:
    """∫ x^(s − 1) exp(−r x^p) from 0 to ∞. Each logarithm is a derivative by s."""
    x, letters = on.x, on.letters
    exponent, powers = kernel_parts(kernel)
    if exponent == 0 or not (on.low.is_infinite or on.high.is_infinite):
        raise Stuck
    if not powers and polynomial.is_polynomial(x) and sympy.degree(polynomial, x) == 0 and not exponent.diff(x).has(x):
        raise Stuck  # An antiderivative is plainer.
    if (on.low, on.high) != (0, oo):
        is_whole = on.low.is_infinite and on.high.is_infinite
        if not is_whole and (exponent.diff(x).has(x) or any(base.diff(x).has(x) for base in powers)):
            raise Stuck
        return _from_zero(work, on, polynomial * kernel)
    top, rest = sympy.expand(exponent).as_independent(x, as_Add=True)
    rate, growth = sympy.factor_terms(-rest).as_independent(x, as_Add=False)
    base, p = sympy.powsimp(growth).as_base_exp()
    if base != x or p.has(x) or set(powers) - {x} or powers.get(x, S.Zero).has(x) or not (side := letters.side(p)):
        raise Stuck
    if not letters.require(rate := neat(rate)):
        raise Diverges("the integrand grows without bound") if letters.sign(rate) == NEGATIVE else Stuck
    constant, terms = monomials(on, polynomial * sympy.exp(top), sympy.log(x))
    s, shift = sympy.Dummy(positive=True), powers.get(x, S.Zero) + 1
    forms = []
    for (k, logarithms), coefficient in sorted(terms, key=lambda term: side * term[0][0]):
        _converges(on, side * (shift + k), constant * coefficient, "near 0" if side > 0 else "towards ∞")
        factor = (sympy.gamma(s / p) * rate ** (-s / p)).diff(s, logarithms) / sympy.gamma(s / p) * rate ** (s / p)
        order = sympy.expand((shift + k) / p)
        factor = sympy.expand(factor).subs(s, shift + k) if logarithms else 1
        forms.append((coefficient, held("Gamma", order) * rate**-order * factor / (side * p)))
    reason: Phrase = ("the Gamma integral", *(", and its derivative by the power",) * any(k[1] for k, _ in terms))
    return summed(work, on, constant, forms[::-1], *reason, *((", in ", letters.visit(x**p)) if p != 1 else ()))


def _beta_form(a: Any, b: Any, by_a: int = 0, by_b: int = 0) -> Any:
    s, t = sympy.Dummy(), sympy.Dummy()
    whole = sympy.gamma(s) * sympy.gamma(t) / sympy.gamma(s + t)
    factor = sympy.expand(whole.diff(s, by_a, t, by_b) / whole).subs({s: a, t: b}) if by_a or by_b else 1
    return held("Gamma", a) * held("Gamma", b) / held("Gamma", a + b) * factor


def _beta(work: Working, on: Stretch, polynomial: Any, kernel: Any) -> Any:
    """∫ x^(a − 1) (1 − x)^(b − 1) from 0 to 1."""
    x = on.x
    exponent, powers = kernel_parts(kernel)
    if exponent != 0 or on.low.is_infinite or on.high.is_infinite or any(power.has(x) for power in powers.values()):
        raise Stuck
    whole = {b: k for b, k in map(sympy.Expr.as_base_exp, sympy.Mul.make_args(polynomial)) if b.has(x)}
    if (on.low, on.high) != (0, 1):
        ends = sorted([b.subs(x, end).expand() == 0 for end in (on.low, on.high)] for b in powers if b.as_poly(x))
        if ends != [[False, True], [True, False]] or len(powers) > 2:
            raise Stuck
        return _substituted(work, on, polynomial * kernel, lambda u: on.low + (on.high - on.low) * u, S.Zero, S.One)
    if set(powers) - {x, 1 - x} or not (1 - x in powers or whole.get(1 - x, 0) > 1 or polynomial.has(sympy.log)):
        raise Stuck
    a, b = (powers.get(base, 0) + whole.get(base, 0) + S.One for base in (x, 1 - x))
    rest = polynomial / x ** whole.get(x, 0) / (1 - x) ** whole.get(1 - x, 0)
    constant, terms = monomials(on, rest, sympy.log(x), sympy.log(1 - x))
    if (
        any(k[2] for k, _ in terms)
        and not on.letters.side(a) == 1
        or any(k[1] for k, _ in terms)
        and on.letters.side(b) != 1
    ):
        raise Stuck  # log x is 0 at 1, and may make up for a pole there.
    _converges(on, b, rest.subs(x, 1) if not rest.has(sympy.log) else S.Zero, "near 1")
    for (k, *_), coefficient in terms[::-1]:
        _converges(on, a + k, constant * coefficient, "near 0")
    forms = [(coefficient, _beta_form(a + k, b, *logarithms)) for (k, *logarithms), coefficient in terms]
    return summed(
        work, on, constant, forms, "the Beta integral", *(", and its derivatives by the powers",) * rest.has(sympy.log)
    )


def _heavy_tailed(work: Working, on: Stretch, polynomial: Any, kernel: Any) -> Any:
    """∫ x^(s − 1) (c + r x^p)^(−n) from 0 to ∞, which is a Beta integral too."""
    x, letters = on.x, on.letters
    exponent, powers = kernel_parts(kernel)
    shift = powers.pop(x, S.Zero) + 1
    if exponent != 0 or len(powers) != 1 or kernel.is_rational_function(x) or shift.has(x):
        raise Stuck
    ((base, power),) = powers.items()
    if (on.low, on.high) == (-oo, oo):
        return _from_zero(work, on, polynomial * kernel)
    c, rest = base.as_independent(x, as_Add=True)
    r, growth = rest.as_independent(x, as_Add=False)
    p = growth.as_base_exp()[1]
    if (on.low, on.high) != (0, oo) or growth != x**p or S(p + power).has(x) or {*map(letters.side, (c, r, p))} != {1}:
        raise Stuck
    constant, terms = monomials(on, polynomial)
    forms = []
    for (k,), coefficient in terms:
        a = (shift + k) / p
        _converges(on, -power - a, constant * coefficient, "towards ∞")
        _converges(on, a, constant * coefficient, "near 0")
        forms.append((coefficient, c**power * (c / r) ** a * _beta_form(a, sympy.expand(-power - a)) / p))
    return summed(work, on, constant, forms, "the Beta integral, in ", letters.visit(rest / base))


_STANDARD: tuple[Rule, ...] = (_gaussian, _gamma, _beta, _heavy_tailed)


def _as_proposed(work: Working, on: Stretch, f: Any) -> Any:
    """A value from SymPy's tables, if it needs no condition and quadrature agrees."""
    x = on.x
    if not (on.low.is_infinite or on.high.is_infinite):
        raise Stuck
    found = on.letters.budget.run(_CALLS, lambda: sympy.integrate(f, (x, on.low, on.high), meijerg=True))
    if found is None or found.has(sympy.Integral, sympy.Piecewise, S.NaN, S.ComplexInfinity, oo, -oo):
        raise Stuck
    line, point = on.letters.visit(found), on.letters.sample(f, found, on.low, on.high)
    with mpmath.workdps(20):
        value, *ends = (in_numbers(part, x, point)(0) for part in (found, on.low, on.high))
        if not agree(value, mpmath.quad(in_numbers(f, x, point), ends, maxdegree=7)):
            raise Stuck
    work.then(line, "a standard integral")
    return found

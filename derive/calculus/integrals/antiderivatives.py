"""An integral by an antiderivative, which must be analytic between the limits and have the right derivative."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import suppress
from functools import partial
from typing import Any

import mpmath
import sympy
from sympy import S, oo
from sympy.integrals import manualintegrate as manual
from sympy.simplify.fu import TR5, TR7, TR8

from derive.algebra.sign_sets import NEGATIVE, NONZERO
from derive.calculus.integrals.circumstances import Diverges, Stuck
from derive.calculus.integrals.scalar_letters import agree, in_numbers
from derive.calculus.integrals.stretches import Stretch
from derive.calculus.integrals.tending import end_value
from derive.calculus.integrals.textbook_form import neat
from derive.calculus.integrals.written_lines import Working, kernel_parts, monomials
from derive.core import build
from derive.core.errors import SheetError
from derive.core.steps import Phrase

_CALLS = 130_000
# With more, a single call of SymPy's can take seconds.
_MOST_LETTERS = 4


def by_antiderivative(work: Working, on: Stretch, f: Any) -> Any:
    x, letters, tree = on.x, on.letters, on.letters.visit
    constant, f = f.as_independent(x, as_Add=False)
    for found, reason in _antiderivatives(on, f):
        with work.attempt(on):
            # log|u| is log(−u) where u is negative.
            found = found.replace(sympy.log, lambda u: sympy.log(-u if on.sign(u) == NEGATIVE else u))
            found = found.as_independent(x, as_Add=True)[1]
            front = constant
            if sympy.count_ops(constant * found) < sympy.count_ops(found):
                front, found = S.One, constant * found
            between = build.make("between", tree(x), tree(found), tree(on.low), tree(on.high))
            if not on.is_analytic(found):
                raise Stuck
            ends = [end_value(on, found, is_high) for is_high in (True, False)]
            for power in found.atoms(sympy.Pow):
                if power.exp.is_negative and not power.has(x) and not letters.require(power.base, NONZERO):
                    raise Stuck
            _confirm_derivative(on, found * front, f * constant)
            for end, place in zip(ends, (on.high, on.low)):
                if end is S.NaN or end.is_infinite:
                    place = {oo: "∞", -oo: "-∞"}.get(place) or str(place).replace("**", "^")
                    raise Diverges(f"its antiderivative has no finite limit at {place}")
            work.then(on.scaled(front, between), *reason)
            ends = [neat(end) for end in ends]
            work.then(on.scaled(front, build.sub(*map(tree, ends))), "put in the limits")
            return front * (ends[0] - ends[1])
    raise Stuck


def _antiderivatives(on: Stretch, f: Any) -> Iterator[tuple[Any, Phrase]]:
    """Proposals, each with its reason."""
    x, run = on.x, on.letters.budget.run
    base, power = f.as_base_exp()
    if base.is_Add and power != -1 and not (slope := base.diff(x) * (power + 1)).has(x) and on.letters.side(slope):
        yield base ** (power + 1) / slope, ("the power rule",)
    plain = run(_CALLS, lambda: TR8(TR7(TR5(f)))) if f.has(sympy.sin, sympy.cos) else f
    tabled = [_tabled(on, *pair) for pair in on.by_kernels(f if plain is None else plain).items()]
    if None not in tabled:
        reasons = {reason for _, reason in filter(None, tabled)}
        reason = "by parts" if "by parts" in reasons else "term by term" if len(reasons) > 1 else reasons.pop()
        yield sympy.Add(*[found for found, _ in filter(None, tabled)]), (reason,)
    if len(f.free_symbols) > _MOST_LETTERS:
        (kernel, polynomial), *others = on.by_kernels(f).items()
        if not others and polynomial.is_polynomial(x) and len(kernel.free_symbols) <= _MOST_LETTERS:
            constant, terms = monomials(on, polynomial)
            found = run(
                3 * _CALLS, lambda: sum(c * sympy.integrate(x**k * kernel, x, meijerg=False) for (k,), c in terms)
            )
            yield from [] if found is None else [(constant * _usual_branch(found), ("term by term",))]
        return
    u = sympy.Dummy(positive=True)
    for rise in sorted((spread := sympy.expand_power_exp(f)).atoms(sympy.exp), key=sympy.default_sort_key):
        if rise.has(x) and not (rate := rise.exp.diff(x)).has(x) and not (g := spread.subs(rise, u)).has(x):
            if (found := run(_CALLS, partial(sympy.integrate, g / u, u))) is not None:
                yield sympy.expand_log(found.subs(u, rise)) / rate, ("by substitution for ", on.letters.visit(rise))
            break
    # The rules as they are taught give a reason too, but often take far longer.
    rule = run(_CALLS // 2, lambda: manual.integral_steps(f, x))
    if rule and not rule.contains_dont_know() and (found := run(_CALLS, rule.eval)) is not None:
        yield _usual_branch(found), _reason(on, rule)
    if (found := run(2 * _CALLS, lambda: sympy.integrate(f, x, meijerg=False))) is not None:
        is_by_parts = any(factor.func in (sympy.log, sympy.atan, sympy.erf) for factor in sympy.Mul.make_args(f))
        reason = "by partial fractions" if f.is_rational_function(x) else "an antiderivative"
        yield _usual_branch(found), ("by parts" if is_by_parts else reason,)


def _tabled(on: Stretch, kernel: Any, polynomial: Any) -> tuple[Any, str] | None:
    """The antiderivative of a polynomial times a power, a bell or a damped wave. SymPy is slow at these."""
    x, (exponent, powers) = on.x, kernel_parts(kernel)
    if not polynomial.is_polynomial(x):
        return None
    constant, terms = monomials(on, polynomial)
    top, rate = max([k for (k,), _ in terms], default=0), exponent.diff(x)
    if rate == 0 and set(powers) <= {x} and not (p := powers.get(x, S.Zero)).has(x):
        parts = [c * (x ** (p + k + 1) / (p + k + 1) if p + k + 1 != 0 else sympy.log(x)) for (k,), c in terms]
        return constant * sympy.Add(*parts), "the power rule" if terms[1:] or p + top != -1 else "an antiderivative"
    if not powers and not (rate / x).has(x) and on.letters.side(rate / x) < 0:
        # Each comes by parts from that with the power two less.
        v = -x / rate
        found = [kernel.subs(x, 0) * sympy.sqrt(S.Pi * v / 2) * sympy.erf(x / sympy.sqrt(2 * v)), -v * kernel]
        for k in range(2, top + 1):
            found.append(v * ((k - 1) * found[k - 2] - x ** (k - 1) * kernel))
        return constant * sympy.Add(
            *[c * found[k] for (k,), c in terms]
        ), "by parts" if top > 1 else "an antiderivative"
    wave = sympy.Mul(*[base**power for base, power in powers.items()])
    is_wave = wave.func in (sympy.sin, sympy.cos)
    speed = wave.args[0].diff(x) if is_wave else S.Zero
    if rate.has(x) or speed.has(x) or not (is_wave or wave == 1):
        return None
    total, own = S.Zero, wave
    for k in range(top + 1):
        own = (rate * own - own.diff(x)) / (rate**2 + speed**2)
        total += (-1) ** k * polynomial.diff(x, k) * own
    return kernel / wave * total, "by parts" if top or (is_wave and rate != 0) else "an antiderivative"


def _usual_branch(found: Any) -> Any:
    return found.replace(
        sympy.Piecewise, lambda *cases: next((e for e, test in cases if not test.has(sympy.Eq)), S.NaN)
    )


def _reason(on: Stretch, rule: Any) -> Phrase:
    while isinstance(rule, manual.AlternativeRule | manual.ConstantTimesRule):
        rule = rule.alternatives[0] if isinstance(rule, manual.AlternativeRule) else rule.substep
    if isinstance(rule, manual.PartsRule | manual.CyclicPartsRule):
        return ("by parts",)
    if isinstance(rule, manual.URule) and rule.u_func.diff(on.x).has(on.x):
        with suppress(SheetError):
            return ("by substitution for ", on.letters.visit(rule.u_func))
    is_split = isinstance(rule, manual.RewriteRule) and rule.integrand.is_rational_function(on.x)
    return ("by partial fractions",) if is_split and rule.rewritten.is_Add else ("an antiderivative",)


def _confirm_derivative(on: Stretch, found: Any, f: Any) -> None:
    """Differences of the antiderivative must give the integrand. Both are analytic, so one point speaks for all."""
    if not f.is_polynomial(on.x):
        point = on.letters.sample(found, f, on.low, on.high)
        with mpmath.workdps(40):
            whole, own, inside = (in_numbers(part, on.x, point) for part in (found, f, on.inside()))
            if not agree(own(place := mpmath.mpf(inside(0))), mpmath.diff(whole, place), 1e-20):
                raise Stuck

"""The integral of an analytic function: by the Gaussian, Gamma or Beta integral, or by an antiderivative from SymPy."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from typing import Any

import mpmath
import sympy
from sympy import S, oo
from sympy.integrals import manualintegrate as manual

from derive.algebra.sign_sets import NEGATIVE, NIL, NONZERO, POSITIVE
from derive.calculus.integrals.circumstances import Diverges, Stuck
from derive.calculus.integrals.scalar_letters import agree, held, in_numbers
from derive.calculus.integrals.stretches import Stretch
from derive.calculus.integrals.tending import end_value
from derive.calculus.integrals.textbook_form import neat
from derive.core import build
from derive.core.errors import SheetError
from derive.core.steps import Link, Phrase, Step, chained
from derive.core.tree import Node

_CALLS = 160_000
_MOST_DEGREE = 60


@dataclass
class Working:
    """The lines that follow an integral, a sum or a limit, and the steps that come before them."""

    links: list[Link] = field(default_factory=list)
    substeps: list[Step] = field(default_factory=list)

    def then(self, line: Node, *rule: str | Node) -> None:
        self.links.append(Link("=", line, rule))

    def step(self, start: Node) -> Step:
        return chained(start, self.links)._replace(substeps=tuple(dict.fromkeys(self.substeps)))

    @contextmanager
    def attempt(self, stretch: Stretch) -> Iterator[None]:
        """A block that leaves no line and no condition behind if it gets stuck."""
        asked = stretch.letters.circumstances.asked
        links, substeps, conditions = len(self.links), len(self.substeps), len(asked)
        try:
            yield
        except (Stuck, SheetError):
            del self.links[links:], self.substeps[substeps:]
            while len(asked) > conditions:
                asked.popitem()
            stretch.letters.circumstances.forget()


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
    methods = [_by_antiderivative, term_by_term][: len(groups)]
    for method in (*methods[:: -1 if on.low.is_infinite or on.high.is_infinite else 1], _as_proposed):
        with work.attempt(on):
            return method(work, on, f)
    raise Stuck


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


def added(terms: list[Node]) -> Node:
    return build.signed_sum((term.op != "neg", term.args[0] if term.op == "neg" else term) for term in terms)


def monomials(on: Stretch, polynomial: Any, *logarithms: Any) -> tuple[Any, list[tuple[tuple[int, ...], Any]]]:
    """The constant factor; and the powers of x and of the logarithms in each term of the rest, with its coefficient."""
    constant, rest = polynomial.as_independent(on.x, as_Add=False)
    marks = {logarithm: sympy.Dummy() for logarithm in logarithms}
    marked = rest.xreplace(marks)
    if not marked.is_polynomial(on.x) or any(
        power.exp.is_Integer and power.exp > _MOST_DEGREE for power in marked.atoms(sympy.Pow)
    ):
        raise Stuck
    terms = sympy.Poly(marked, on.x, *marks.values()).terms()
    return constant, [(powers, neat(coefficient)) for powers, coefficient in terms if coefficient != 0]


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


def _parts(kernel: Any) -> tuple[Any, dict[Any, Any]]:
    """The exponent of the kernel's exponential, and the power of each other factor."""
    exponent, powers = S.Zero, {}
    for base, power in (factor.as_base_exp() for factor in sympy.Mul.make_args(kernel) if factor != 1):
        if any(symbol.name[0] == "~" for symbol in base.free_symbols):
            powers[base] = power
        else:
            exponent += power * sympy.log(base)
    return exponent, powers


def _gaussian(work: Working, on: Stretch, polynomial: Any, kernel: Any) -> Any:
    x, letters, tree = on.x, on.letters, on.letters.visit
    exponent, powers = _parts(kernel)
    if exponent.has(sympy.log(x)) and on.low == 0 and set(powers) <= {x}:
        return _substituted(work, on, polynomial * kernel, sympy.exp, -oo, sympy.log(on.high))
    if powers or not (quadratic := exponent.as_poly(x)) or quadratic.degree() != 2:
        raise Stuck
    a, b, c = quadratic.all_coeffs()
    is_whole = (on.low, on.high) == (-oo, oo)
    if not letters.require(-a, is_needed=on.low.is_infinite or on.high.is_infinite):
        raise Diverges("the integrand grows without bound") if is_whole and letters.sign(a) == POSITIVE else Stuck
    variance, centre, top = neat(-1 / (2 * a)), neat(-b / (2 * a)), neat(c - b**2 / (4 * a))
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
        if (mirrored := f.subs(on.x, -on.x)) != f or not f.has(sympy.Pow):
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
    exponent, powers = _parts(kernel)
    if exponent == 0 or not (on.low.is_infinite or on.high.is_infinite):
        raise Stuck
    if not powers and polynomial.is_polynomial(x) and sympy.degree(polynomial, x) == 0 and not exponent.diff(x).has(x):
        raise Stuck  # An antiderivative is plainer.
    if (on.low, on.high) != (0, oo):
        if not (exponent.diff(x).is_polynomial(x) and not exponent.diff(x).has(x)):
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
    exponent, powers = _parts(kernel)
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
    exponent, powers = _parts(kernel)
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


def _by_antiderivative(work: Working, on: Stretch, f: Any) -> Any:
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
    x = on.x
    (kernel, polynomial), *others = on.by_kernels(f).items()
    exponent, powers = _parts(kernel)
    if not (others or powers) and polynomial.is_polynomial(x) and (rate := exponent.diff(x)) != 0 and not rate.has(x):
        count = max([k for (k,), _ in monomials(on, polynomial)[1]], default=0)
        parts = [(-1) ** k * polynomial.diff(x, k) / rate ** (k + 1) for k in range(count + 1)]
        yield kernel * sympy.Add(*parts), ("by parts" + ", repeatedly" * (count > 1) if count else "an antiderivative",)
    bend = exponent.diff(x) / x
    if not (others or powers) and polynomial.is_polynomial(x) and not bend.has(x) and on.letters.side(bend) < 0:
        # The integrals of x^k times the bell, each by parts from that of x^(k − 2).
        v, (constant, terms) = -1 / bend, monomials(on, polynomial)
        found = [kernel.subs(x, 0) * sympy.sqrt(S.Pi * v / 2) * sympy.erf(x / sympy.sqrt(2 * v)), -v * kernel]
        for k in range(2, max([k for (k,), _ in terms], default=0) + 1):
            found.append(v * ((k - 1) * found[k - 2] - x ** (k - 1) * kernel))
        yield (
            constant * sympy.Add(*[c * found[k] for (k,), c in terms]),
            ("by parts" if found[2:] else "an antiderivative",),
        )
    if f.is_polynomial(x):
        base, power = f.as_base_exp()
        if base.is_Add and power > 1 and not (slope := base.diff(x)).has(x) and on.letters.side(slope):
            yield base ** (power + 1) / ((power + 1) * slope), ("the power rule",)
        constant, terms = monomials(on, f)
        yield constant * sympy.Add(*[c * x ** (k + 1) / (k + 1) for (k,), c in terms]), ("the power rule",)
    rule = on.letters.budget.run(_CALLS, lambda: manual.integral_steps(f, x))
    if rule and not rule.contains_dont_know() and (found := on.letters.budget.run(_CALLS, rule.eval)) is not None:
        yield _usual_branch(found), _reason(on, rule)
    if f.is_rational_function(x) and (found := on.letters.budget.run(2 * _CALLS, lambda: sympy.integrate(f, x))) is not None:
        yield _usual_branch(found), ("an antiderivative",)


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

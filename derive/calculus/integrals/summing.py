"""Infinite sums: a polynomial times the terms of a geometric, exponential or binomial series, or as SymPy proposes."""

from __future__ import annotations

from typing import Any

import mpmath
import sympy
from sympy import S, oo
from sympy.functions.combinatorial.numbers import stirling

from derive.algebra.sign_sets import NIL, NONNEGATIVE, POSITIVE
from derive.calculus.integrals.circumstances import Diverges, Stuck
from derive.calculus.integrals.integrating import term_by_term
from derive.calculus.integrals.scalar_letters import agree, in_numbers
from derive.calculus.integrals.stretches import Stretch
from derive.calculus.integrals.textbook_form import neat
from derive.calculus.integrals.written_lines import Working, added, monomials
from derive.core import build
from derive.core.steps import Link, Step

_CALLS = 250_000
_MOST_SKIPPED = 30


def series(work: Working, on: Stretch, f: Any) -> Any:
    # Every term must have a value, the first too.
    needs = [(part, signs) for part, signs in on.needs(f) if part.has(on.x)]
    if any((on.sign(part) | on.letters.sign(part.subs(on.x, on.low))) & ~signs for part, signs in needs):
        raise Stuck
    if (split := on.with_logarithms_split(f)) != f:
        logarithms = {part: sympy.Dummy() for part in split.atoms(sympy.log) if part.has(on.x)}
        groups = on.by_kernels(split.xreplace(logarithms))
        f = sympy.Add(*[kernel * sympy.collect(sympy.expand(own), on.x) for kernel, own in groups.items()])
        f = f.xreplace({letter: part for part, letter in logarithms.items()})
        work.then(on.shown(f), "the laws of logarithms")
    groups = on.by_kernels(f)
    with work.attempt(on):
        if len(groups) > 1:
            return term_by_term(work, on, f, series)
        ((kernel, polynomial),) = groups.items()
        return _standard(work, on, polynomial, kernel)
    return _as_proposed(work, on, f)


def _standard(work: Working, on: Stretch, polynomial: Any, kernel: Any) -> Any:
    """By the ratio of consecutive terms, which is r, r/(n + 1) or r(n + a)/(n + 1) when n counts from 0."""
    k, letters, tree = on.x, on.letters, on.letters.visit
    constant, terms = monomials(on, polynomial)
    if not terms:
        return S.Zero
    ratio = on.letters.budget.run(
        _CALLS,
        lambda: sympy.factor(sympy.combsimp(sympy.powsimp(sympy.expand_power_base(kernel.subs(k, k + 1) / kernel)))),
    )
    if ratio is None:
        raise Stuck
    ratio = ratio.replace(sympy.exp, lambda power: sympy.exp(sympy.expand(power)))
    r, varying = ratio.as_independent(k, as_Add=False)
    above, below = (part.as_poly(k) for part in varying.as_numer_denom())
    if above is None or below is None or not above.degree() <= below.degree() <= 1:
        raise Stuck
    r *= above.LC() / below.LC()
    is_logarithmic = above.monic().as_expr() == k and below.monic().as_expr() == k + 1 and on.low == 1
    if is_logarithmic and not polynomial.has(k) and letters.require(1 - r) and letters.require(1 + r, NONNEGATIVE):
        work.then(tree(value := -polynomial * kernel.subs(k, 1) / r * sympy.log(1 - r)), "the series of the logarithm")
        return value
    first = 1 - below.monic().TC() if below.degree() else on.low
    skipped = on.low - first
    if not (skipped.is_Integer and 0 <= skipped <= _MOST_SKIPPED):
        raise Stuck
    is_exponential = below.degree() > above.degree()
    a = above.monic().TC() + first if above.degree() else S.One
    if not is_exponential and not (letters.require(1 - r) and letters.require(1 + r)):
        is_certain = not below.degree() and not any(letters.sign(part) & NIL for part in (constant, terms[0][1]))
        raise Diverges("its terms do not tend to 0") if is_certain else Stuck
    if kernel.subs(k, first).has(S.NaN, S.ComplexInfinity):
        kernel = sympy.combsimp(kernel.replace(sympy.factorial, lambda n: sympy.gamma(n + 1)))
    start = kernel.subs(k, first)
    if start.has(S.NaN, S.ComplexInfinity):
        raise Stuck
    name = "the exponential series" if is_exponential else "the geometric series" if a == 1 else "the binomial series"
    whole = on._replace(low=first)
    # Counted from its first term, the polynomial is a sum of falling factorials, each from one derivative by r.
    shifted = sympy.Poly((polynomial / constant).subs(k, k + first), k).terms()
    values = []
    for j in range(terms[0][0][0] + 1):
        if coefficient := neat(sympy.Add(*[c * stirling(power, j) for (power,), c in shifted])):
            total = sympy.exp(r) if is_exponential else sympy.rf(a, j) * (1 - r) ** (-a - j)
            values.append((coefficient, whole.shown(_falling(k - first, j) * kernel), start * r**j * total, j))
    head = [term for i in range(skipped) if (term := (polynomial * kernel).subs(k, first + i)) != 0]

    def line(place: int) -> Any:
        parts = [on.scaled(row[0], tree(row[2]) if place else row[1]) for row in values]
        return added([on.scaled(constant, added(parts)), *[tree(-term) for term in head]])

    if [row[3] for row in values] == [0]:
        work.then(line(0), *("add the first terms, and take them off",) if head else ())
        work.then(line(1), name, *(", with ratio ", tree(r)) if a == 1 and not is_exponential else ())
    else:
        for _, shown, value, j in values:
            how = name + ("" if not j else ", differentiated" + ("", " twice", f" {j} times")[min(j - 1, 2)])
            how = f"{name}, once the factors cancel" if is_exponential and j else how
            work.substeps.append(Step((), shown, (Link("=", tree(value), (how,)),)))
        parts = [on.scaled(c, tree(_falling(k - first, j))) if j else tree(c) for c, _, _, j in values]
        work.then(line(0), *("as ", build.compare("=", tree(polynomial / constant), added(parts))) * (len(values) > 1))
        work.then(line(1), "from above")
    return constant * sympy.Add(*[row[0] * row[2] for row in values]) - sympy.Add(*head)


def _falling(n: Any, count: int) -> Any:
    return sympy.Mul(*[n - i for i in range(count)])


def _as_proposed(work: Working, on: Stretch, f: Any) -> Any:
    k, letters = on.x, on.letters
    if f.is_rational_function(k) and f.free_symbols == {k}:
        above, below = (sympy.degree(part, k) for part in sympy.together(f).as_numer_denom())
        if above - below > -2:
            raise Diverges("its terms fall no faster than those of the harmonic series")
    n = sympy.Dummy(integer=True, **({"nonnegative": True} if on.low.is_nonnegative else {}))
    has_logarithm = any(part.has(k) for part in f.atoms(sympy.log))
    found = (
        None if has_logarithm else on.letters.budget.run(_CALLS, lambda: sympy.summation(f.subs(k, n), (n, on.low, oo)))
    )
    if found is None:
        raise Stuck

    def first_case(case: Any, *_: Any) -> Any:
        for test in sympy.And.make_args(case[1]):
            if not isinstance(test, sympy.core.relational._Inequality):
                raise Stuck
            gap = test.gts - test.lts
            sizes = list(gap.atoms(sympy.Abs))
            for side in [gap.xreplace({sizes[0]: s * sizes[0].args[0]}) for s in (1, -1)] if sizes else [gap]:
                if not letters.require(side, NONNEGATIVE if "=" in test.rel_op else POSITIVE):
                    raise Stuck
        return case[0]

    found = found.replace(sympy.Piecewise, first_case)
    if found.has(sympy.Sum, S.NaN, S.ComplexInfinity, oo, -oo):
        raise Stuck
    line, point = letters.visit(found), letters.sample(f, found, on.low)
    with mpmath.workdps(15):
        value, first = (in_numbers(part, k, point)(0) for part in (found, on.low))
        term = in_numbers(f, k, point)
        # Acceleration gives a divergent series a value too.
        falls = abs(term(mpmath.mpf(10**5))) < 1e-2 * max(abs(term(mpmath.mpf(first + i))) for i in range(3))
        if not falls or not agree(value, mpmath.nsum(term, [first, mpmath.inf], maxterms=200), 1e-7):
            raise Stuck
    work.then(line, "a standard series")
    return found

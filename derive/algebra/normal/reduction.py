"""Brings a polynomial to its simplest form under the equations in force, and takes on new equations."""

from __future__ import annotations

from functools import partial

from derive.algebra.normal import factoring, matching, matrices, rebuild, scalars, signs, sums
from derive.algebra.normal.context import Context
from derive.algebra.normal.poly import ZERO, Atom, Monomial, Number, Poly, rank, ratio

MOST_PASSES = 6


def settle(ctx: Context, p: Poly) -> Poly:
    """p after the assumed equations, the Kronecker deltas and the rules for inverses."""
    for _ in range(MOST_PASSES):
        ctx.spend(len(p.terms) / 4)
        before = p
        for old, new in ctx.scope.replacements:
            p = _replace(ctx, p, old, new)
        if any(atom.kind == "delta" for atom in p.atoms):
            p = Poly.total(_on_diagonal(ctx, term) * c for term, c in p.terms.items())
        if ctx.scope.relations or any(atom.kind == "sum" for atom in p.atoms):
            p = Poly.total(matching.reduced(ctx, term) * c for term, c in p.terms.items())
        if p == before or not ctx.scope.replacements:
            break
    return p


def canonical(ctx: Context, p: Poly) -> Poly:
    """p settled and in partial fractions, inside its sums too."""
    return in_partial_fractions(ctx, settle(ctx, p))


def _replace(ctx: Context, p: Poly, old: Poly, new: Poly) -> Poly:
    before = p
    if old.atom:
        p = rebuild.substitute(ctx, p, {old.atom: new})
    else:
        (wanted,) = old.terms
        while term := next((term for term in p.terms if _divides(wanted, term)), None):
            ctx.spend()
            p += Poly.product([*term, *_inverted(wanted)], p.terms[term]) * (new - old)
    if p != before and (old, new) in ctx.scopes[0].replacements:
        ctx.note(signs.ASSUMED)
    return p


def _inverted(term: Monomial) -> list[tuple[Atom, Number]]:
    return [(atom, -exponent) for atom, exponent in term]


def _divides(small: Monomial, term: Monomial) -> bool:
    powers = dict(term)
    return all(powers.get(atom, 0) >= exponent for atom, exponent in small)


def _on_diagonal(ctx: Context, term: Monomial) -> Poly:
    """The term with j replaced by i wherever it has the factor [i = j]."""
    for atom, _ in term:
        if atom.kind == "delta" and atom.indices:
            index = max(atom.indices, key=lambda index: index.serial)
            rest = Poly({tuple(pair for pair in term if pair[0] is not atom): 1})
            if index in rest.indices and (value := sums.zero_of(atom.arg, index)) is not None:
                moved = atom.poly * rebuild.substitute(ctx, rest, {index: value})
                return Poly.total(_on_diagonal(ctx, other) * c for other, c in moved.terms.items())
    return Poly({term: 1})


def in_partial_fractions(ctx: Context, p: Poly) -> Poly:
    """Each numerator is reduced by its denominator, so that eᵘ/(1 + eᵘ) is 1 − 1/(1 + eᵘ)."""
    if not p.has_kind("base"):
        return p
    return Poly.total(
        ctx.cached(("fractions", term), partial(_term_in_fractions, ctx, term)) * c for term, c in p.terms.items()
    )


def _term_in_fractions(ctx: Context, term: Monomial) -> Poly:
    ctx.spend(3)
    whole = Poly({term: 1})
    for atom, exponent in term:
        lowered = None
        if atom.kind == "base" and exponent < 0:
            lowered = _reduced_by(term, atom)
        elif atom.kind == "sum" and exponent >= 1 and any(inner.kind == "base" for inner in atom.arg.atoms):
            indices, body = ctx.opened(atom)
            if (simpler := in_partial_fractions(ctx, body)) != body:
                lowered = Poly.product([*term, (atom, -1)]) * sums.summed(ctx, indices, simpler)
        if lowered is not None and lowered != whole:
            return in_partial_fractions(ctx, lowered)
    return whole


def _reduced_by(term: Monomial, base: Atom) -> Poly | None:
    """The term, with one end of the denominator written as the denominator less its other terms."""
    p = base.arg
    for pivot in sorted(p.atoms, key=lambda atom: (len(atom.indices), atom.outline, atom.serial), reverse=True):
        powers = p.by_powers(pivot)
        if len(powers[max(powers)].terms) != 1 or pivot.overflow:
            continue
        exponent = dict(term).get(pivot, 0)
        degree = max(powers) if exponent >= max(powers) else 0 if exponent < 0 else None
        if degree not in powers or len(powers[degree].terms) != 1:
            return None
        end = powers[degree] * Poly.product([(pivot, degree)])
        (wanted,) = end.terms
        if not _divides(tuple(pair for pair in wanted if pair[0].kind != "exp"), term):
            return None
        quotient = [*term, *_inverted(wanted)]
        return (Poly.product([*quotient, (base, 1)]) - Poly.product(quotient) * (p - end)) / end.lead
    return None


def assume_zero(ctx: Context, p: Poly) -> None:
    """Takes it as a fact that the scalar p is zero."""
    p = settle(ctx, p)
    if not p:
        return
    _, factors = factoring.factor(ctx, p)
    parts = [part for part, k in factors.items() if k > 0 and not signs.holds(ctx, part, signs.NONZERO)]
    p = parts[0] if len(parts) == 1 else factoring.numerator(p)
    if not p:
        return
    if p.atom and p.atom.kind == "abs":
        p = p.atom.arg
    if solution := _solve(ctx, p):
        old, new = solution
        facts = [(old, signs.sign(ctx, old)), *[known[:2] for known in ctx.scope.known if not known.general]]
        if old.atom:
            facts += [(gap, signs.NONNEGATIVE) for gap in signs.gaps_to_bounds(old.atom)]
        ctx.scope.replacements.append((old, new))
        for fact, allowed in facts:
            if allowed != signs.ANY and (moved := _replace(ctx, fact, old, new)) != fact:
                signs.learn(ctx, moved, allowed)
    signs.learn(ctx, p, signs.NIL)
    ctx.scope.memory.clear()
    for atom in p.atoms:
        if atom.kind in ("base", "abs") and (line := _in_root(p, atom)):
            exponent, value = line
            assume_zero(ctx, atom.arg ** (2 if atom.kind == "abs" else 1) - value ** int(exponent))


def _in_root(p: Poly, atom: Atom) -> tuple[Number, Poly] | None:
    """(k, v) such that p = 0 implies u = vᵏ for the root of u, or u² = vᵏ for |u|."""
    powers = p.by_powers(atom)
    top = max(powers)
    is_binomial = len(powers) == 2 and 0 in powers and not powers[0].mentions(atom)
    if not is_binomial or not powers[top].is_number or top.numerator != 1:
        return None
    return (2 if atom.kind == "abs" else 1) * top.denominator, powers[0] / -powers[top].constant


def _solve(ctx: Context, p: Poly) -> tuple[Poly, Poly] | None:
    """Solves p = 0 for one atom or term: that term, and its value."""

    def preference(atom: Atom) -> tuple:
        return atom.kind == "index", "integer" not in atom.properties, atom.kind in ("sum", "symbol"), atom.serial

    for atom in sorted(p.atoms, key=preference, reverse=True):
        powers = p.by_powers(atom)
        top, rest = max(powers), powers.get(0, ZERO)
        if set(powers) - {0, top} or top <= 0 or any(part.mentions(atom) for part in powers.values()):
            continue
        if atom.kind in ("pi", "base", "exp") or not signs.holds(ctx, powers[top], signs.NONZERO):
            continue
        value = -scalars.divide(ctx, rest, powers[top])
        if signs.is_integer(atom.poly) and atom.kind in ("index", "symbol") and not signs.is_integer(value):
            continue
        if top == 1 or (top.numerator == 1 and atom.kind != "abs"):
            return atom.poly, scalars.power(ctx, value, ratio(1, top))
    lead = max(p.terms, key=lambda term: (sum(exponent for _, exponent in term), rank(term)))
    if not lead or any(exponent < 0 for _, exponent in lead):
        return None
    return Poly({lead: 1}), Poly({lead: 1}) - p / p.terms[lead]


def assume_null(m: matrices.Matrix) -> None:
    """Takes it as a fact that every entry of the matrix is zero."""
    ctx = m.ctx
    if not all(signs.holds(ctx, size, signs.POSITIVE) for size in (m.rows, m.cols)):
        return
    for p in m.entries():
        if not p.indices:
            assume_zero(ctx, p)
            continue
        ctx.scope.relations += [m] * (m not in ctx.scope.relations)
        signs.learn(ctx, p, signs.NIL, p.indices)
    ctx.scope.memory.clear()

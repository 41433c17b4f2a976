"""Gathers inequalities that bear on the goal, and looks for a combination of them that is the goal."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from itertools import combinations, combinations_with_replacement, islice

from derive.algebra.normal import matrices, reduction, scalars, signs
from derive.algebra.normal.context import Context
from derive.algebra.normal.poly import ONE, Atom, Monomial, Poly, magnitude, monomial, ratio
from derive.prove.tactics import declared_bounds, lemmas, simplex, weighting
from derive.prove.tactics.subgoal import Subgoal
from derive.prove.trusted import facts, theorems
from derive.prove.trusted.facts import Fact

MOST_CANDIDATES = 150
MOST_KNOWN = 12


def of_known_facts(goal: Subgoal) -> Fact | None:
    """The goal as a combination of the facts in force and their pairwise products."""
    ctx, known = goal.ctx, _known(goal)
    if not known:
        return None
    products = [facts.product(ctx, pair) for pair in combinations_with_replacement(known, 2)]
    products += _squared(ctx, known)
    return _combine(goal, known, False) or _combine(goal, [*known, *lemmas.absolute_bounds(goal), *products], True)


def after_an_assumption(goal: Subgoal) -> Fact | None:
    """Takes away the multiple of a known inequality that cancels a term, and proves what is left."""
    ctx, p = goal.ctx, goal.p
    for fact in _known(goal):
        known = reduction.settle(ctx, fact.poly)
        shares = [ratio(p.terms[term], c) for term, c in known.terms.items() if term and p.terms.get(term, 0) * c > 0]
        if shares and (len(known.terms) > 2 or known.has_kind("max", "sum")):
            share = min(shares, key=lambda share: (len((p - known * share).terms), -share))
            rest, scale = p - known * share, facts.by_signs(ctx, Poly.of(share))
            # A term of either sign that nothing else in the goal can offset has to go, whatever that brings in.
            loose = (atom for atom in p.atoms if atom.poly in (part / part.lead for part in p.parts()))
            frees = any(not rest.mentions(atom) and signs.sign(ctx, atom.poly) == signs.ANY for atom in loose)
            if scale and (frees or len(rest.terms) <= len(p.terms)) and (left := goal.prove_step(rest, goal.is_strict)):
                return facts.total(ctx, [facts.product(ctx, [scale, fact]), left])
    return None


def of_hints(goal: Subgoal) -> Fact | None:
    """The goal as a combination of bounds on the ranks, eigenvalues, norms and products that the claim mentions."""
    found = _from_lemmas(goal, lemmas.rank_facts, lemmas.spectral_bounds, lemmas.operator_bounds, lemmas.norms_in_claim)
    return found or _from_lemmas(goal, lemmas.product_bounds)


def of_theorems(goal: Subgoal) -> Fact | None:
    scalar = (lemmas.triangles, lemmas.parts_of_sums, lemmas.tangents, lemmas.cauchy_schwarz_for_sums, lemmas.squares)
    return _from_lemmas(goal, *scalar, lemmas.cauchy_schwarz_for_vectors)


def of_declarations(goal: Subgoal) -> Fact | None:
    return _from_lemmas(goal, declared_bounds.between_points, lemmas.squares)


def of_forms(goal: Subgoal) -> Fact | None:
    return _from_lemmas(goal, lemmas.log_determinants, lemmas.forms)


def of_schur_forms(goal: Subgoal) -> Fact | None:
    return _from_lemmas(goal, lemmas.schur_forms, lemmas.solution_forms, lemmas.residual_forms)


def of_assumed_products(goal: Subgoal) -> Fact | None:
    """A goal in scalars alone, from assumptions on vectors that Cauchy–Schwarz links."""
    ctx, known = goal.ctx, _known(goal)
    letters = list(dict.fromkeys(atom for fact in known for atom in fact.poly.nested("letter")))[: lemmas.MOST_VECTORS]
    if len(letters) < 2 or any(atom.kind != "symbol" for atom in goal.p.atoms):
        return None
    links = (theorems.cauchy_schwarz(ctx, *[matrices.view(ctx, x) for x in pair]) for pair in combinations(letters, 2))
    found = [*known, *_squared(ctx, known), *filter(None, links)]
    for scale in (ONE, *[atom.poly for atom in goal.p.atoms if signs.holds(ctx, atom.poly, signs.POSITIVE)]):
        fact = _combine(goal._replace(p=goal.p * scale), found, True)
        if fact and (back := facts.by_signs(ctx, scalars.power(ctx, scale, -1))):
            return facts.product(ctx, [back, fact])
    return None


def of_sums(goal: Subgoal) -> Fact | None:
    """The goal as a combination of bounds on each term, summed."""
    return _from_lemmas(goal, weighting.geometric_sums, weighting.weighted_sums)


def _from_lemmas(goal: Subgoal, *sources: Callable[[Subgoal], Iterator[Fact | None]]) -> Fact | None:
    found = _known(goal)
    found += _squared(goal.ctx, [fact for fact in found if any(k % 1 for term in fact.poly.terms for _, k in term)])
    for source in sources:
        new = [fact for fact in islice(source(goal), MOST_CANDIDATES) if fact]
        found += new
        if new and (fact := _combine(goal, found, True)):
            return fact
    return None


def _squared(ctx: Context, known: list[Fact]) -> list[Fact]:
    """From a ≥ b ≥ 0 comes a² ≥ b²."""
    sums = (Poly({term: magnitude(c) for term, c in fact.poly.terms.items()}) for fact in known)
    return [facts.product(ctx, [both, fact]) for p, fact in zip(sums, known) if (both := facts.by_signs(ctx, p))]


def _known(goal: Subgoal) -> list[Fact]:
    ctx = goal.ctx
    lines = [known.poly for known in signs.instances(ctx, goal.p) if known.signs in (signs.POSITIVE, signs.NONNEGATIVE)]
    lines += [gap for atom in goal.p.atoms for gap in signs.gaps_to_bounds(atom)]
    shared = {inner for atom in goal.p.atoms for inner in atom.support}
    lines.sort(key=lambda line: shared.isdisjoint(line.atoms))
    return [*goal.given, *filter(None, (facts.by_signs(ctx, line) for line in list(dict.fromkeys(lines))[:MOST_KNOWN]))]


def _combine(goal: Subgoal, candidates: list[Fact], with_multiples: bool) -> Fact | None:
    ctx = goal.ctx
    columns = {reduction.settle(ctx, fact.poly): fact for fact in reversed(candidates)}
    if with_multiples:
        for p, fact in list(columns.items()):
            for scale in _multipliers(ctx, p, goal.p):
                if len(columns) < 2 * MOST_CANDIDATES:
                    columns.setdefault(reduction.settle(ctx, p * scale.poly), facts.product(ctx, [scale, fact]))
    ctx.spend(len(columns))
    for term in dict.fromkeys(term for p in [goal.p, ONE, *columns] for term in p.terms):
        for side in (1, -1):
            plain = facts.by_signs(ctx, Poly({term: side}))
            if plain and (plain.is_strict or not columns.get(plain.poly, plain).is_strict):
                columns[plain.poly] = plain
    polys, found = list(columns)[::-1], list(columns.values())[::-1]
    strict = [place for place, fact in enumerate(found) if fact.is_strict] if goal.is_strict else None
    weights = simplex.weights(ctx, goal.p, polys, strict)
    if weights is None:
        return None
    scales = {place: facts.by_signs(ctx, Poly.of(weight)) for place, weight in weights.items()}
    return facts.total(ctx, [facts.product(ctx, [scale, found[place]]) for place, scale in scales.items() if scale])


def _multipliers(ctx: Context, p: Poly, goal: Poly) -> Iterator[Fact]:
    """Terms that are not negative and that turn a term of p into one of the goal."""
    below = monomial({atom: -k for term in p.terms for atom, k in term if k < 0 and atom.kind == "symbol"}.items())
    quotients: dict[Monomial, None] = {below: None} if below else {}
    ctx.spend(len(p.terms) * len(goal.terms) // 2)
    for own, c in p.terms.items():
        for term, d in goal.terms.items():
            quotient = monomial([*term, *[(atom, -k) for atom, k in own]])
            if quotient and c * d > 0 and all(k > 0 or _may_divide(ctx, atom) for atom, k in quotient):
                quotients[quotient] = None
    return (fact for quotient in quotients if (fact := facts.by_signs(ctx, Poly({quotient: 1}))))


def _may_divide(ctx: Context, atom: Atom) -> bool:
    return atom.kind in ("symbol", "exp", "sum") and signs.holds(ctx, atom.poly, signs.POSITIVE)

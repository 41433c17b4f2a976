"""An inequality that holds in each entry, times multipliers that are not negative, summed over the entries."""

from __future__ import annotations

from collections.abc import Iterator

from derive.algebra.normal import matrices, rebuild, reduction, signs, sums
from derive.algebra.normal.context import Context
from derive.algebra.normal.poly import ONE, Atom, Poly, ratio
from derive.prove.tactics.subgoal import Subgoal
from derive.prove.trusted import facts, theorems
from derive.prove.trusted.facts import Fact

MOST_MULTIPLIERS = 5
MOST_ATOMS = 4


def _of_each_entry(goal: Subgoal) -> Iterator[tuple[Atom, Fact | None]]:
    ctx = goal.ctx
    for known in list(ctx.scope.known):
        # That a long formula is greatest at one place is seldom of use, and dear to multiply out.
        is_idle = known.reason != signs.ASSUMED and len(known.poly.nested("sum", "entry")) > MOST_ATOMS
        if len(known.general) == 1 and not is_idle and known.signs in (signs.POSITIVE, signs.NONNEGATIVE):
            index = ctx.index(known.general[0].arg)
            yield index, facts.by_signs(ctx, rebuild.substitute(ctx, known.poly, {known.general[0]: index.poly}))
    for greatest in goal.p.nested("max"):
        if len(greatest.bound) == 1:
            index = ctx.index(greatest.bound[0].arg)
            yield index, theorems.below_maximum(ctx, greatest, index.poly)


def _without_bars(ctx: Context, fact: Fact) -> Iterator[Fact | None]:
    """The fact, and from c ≥ |t| also c ≥ t, c ≥ −t and c² ≥ t²."""
    found = [fact]
    for atom in fact.poly.atoms:
        if atom.kind == "abs" and fact.poly.terms.get(((atom, 1),)) == -1:
            found += [facts.total(ctx, [fact, theorems.absolute_bound(ctx, atom.arg * side)]) for side in (1, -1)]
            if both := facts.by_signs(ctx, fact.poly + atom.poly * 2):
                found.append(facts.product(ctx, [fact, both]))
    # In a case, some other bars may be gone.
    return (facts.restated(ctx, rebuild.refresh(ctx, each.poly), each) for each in found)


def _multipliers(goal: Subgoal, index: Atom, bound: Poly) -> list[Fact]:
    """The factors that stand beside the index in the goal's sums, and the entries of the sheet's arrays."""
    ctx, found = goal.ctx, [ONE]
    for atom in (atom for atom in goal.p.atoms if atom.kind == "sum"):
        indices, body = ctx.opened(atom)
        for own in (own for own in indices if own.arg == index.arg):
            (term,) = body.terms
            beside = [pair for pair in term if set(pair[0].indices) & set(indices) == {own}]
            moved = rebuild.substitute(ctx, Poly.product(beside), {own: index.poly})
            factors = [pair for term in moved.terms for pair in term if pair[0] not in bound.atoms]
            found.append(Poly.product(pair for pair in factors if not signs.of_term(ctx, (pair,)) & signs.NEGATIVE))
    for letter in ctx.variables:
        if letter.kind == "letter" and letter.properties & {"positive", "nonnegative"}:
            for m in (matrices.view(ctx, letter), matrices.view(ctx, letter).transposed):
                places = [place for place in goal.p.positions if place != ONE and signs.within(ctx, place, m.cols)]
                found += [m.at(index.poly, j) for j in ([ONE] if m.cols == ONE else places) if m.rows == index.arg]
    return [fact for p in list(dict.fromkeys(found))[:MOST_MULTIPLIERS] if (fact := facts.by_signs(ctx, p))]


def weighted_sums(goal: Subgoal) -> Iterator[Fact | None]:
    ctx = goal.ctx
    bounds = list(_of_each_entry(goal))
    for index, fact in bounds:
        others = [
            theorems.at_place(ctx, own, other, index.poly)
            for own, other in bounds
            if other
            and own is not index
            and not any(bound.poly.has_kind("sum", "abs") for bound in (other, fact or other))
        ]
        for each in filter(None, _without_bars(ctx, fact) if fact else ()):
            for weight in (*_multipliers(goal, index, each.poly), *filter(None, others[:2])):
                yield facts.summed(ctx, [index], facts.product(ctx, [weight, each]))
            for place in dict.fromkeys([ONE, *goal.p.positions]) if not each.poly.has_kind("sum") else ():
                yield theorems.at_place(ctx, index, each, place)


def geometric_sums(goal: Subgoal) -> Iterator[Fact | None]:
    """The differences of neighbouring terms add up to the last less the first."""
    ctx = goal.ctx
    for atom in goal.p.atoms:
        if atom.kind == "sum" and len(atom.bound) == 1 and not atom.arg.has_kind("entry"):
            (index,), body = ctx.opened(atom)
            yield from (theorems.telescoped(ctx, index, body * side) for side in (1, -1))


def by_duality(goal: Subgoal) -> Fact | None:
    """Weak duality: takes away each constraint times its multiplier, and proves what is left."""
    ctx, parts = goal.ctx, []
    if not any(known.general and known.reason == signs.ASSUMED for known in ctx.scope.known):
        return None
    rest = goal.p
    for index, fact in _of_each_entry(goal):
        for weight in _multipliers(goal, index, fact.poly)[::-1] if fact else ():
            product = facts.product(ctx, [weight, fact or weight])
            terms = reduction.settle(ctx, sums.summed(ctx, [index], product.poly)).terms
            shares = [ratio(rest.terms[term], c) for term, c in terms.items() if rest.terms.get(term, 0) * c > 0]
            scale = facts.by_signs(ctx, Poly.of(min(shares))) if shares else None
            if scale and (whole := facts.summed(ctx, [index], facts.product(ctx, [scale, product]))):
                parts.append(whole)
                rest = reduction.settle(ctx, rest - whole.poly)
                break
    left = goal.prove_step(rest, goal.is_strict) if parts else None
    return left and facts.total(ctx, [*parts, left])

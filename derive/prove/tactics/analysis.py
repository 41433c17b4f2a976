"""Tactics from calculus: the slope in one variable, Jensen's inequality and the tangent at the mean."""

from __future__ import annotations

from collections.abc import Iterator
from functools import partial
from itertools import islice

from derive.algebra.normal import differentiation, factoring, rebuild, reduction, scalars, signs, sums, zero
from derive.algebra.normal.context import Context
from derive.algebra.normal.poly import HALF, ONE, ZERO, Atom, GiveUp, Poly, magnitude
from derive.prove.closed_forms import roots
from derive.prove.tactics.subgoal import Goal
from derive.prove.trusted import facts, theorems
from derive.prove.trusted.facts import Fact

MOST_VARIABLES = 3
MOST_STARTS = 2
_CURVED = ("exp", "log", "sin", "cos", "function", "base")


def by_slope(goal: Goal) -> Fact | None:
    ctx, p = goal.ctx, goal.p
    curved = [atom for atom in p.nested(*_CURVED) if not atom.arg.is_number]
    variables = [atom for atom in p.nested("symbol", "entry", "sum") if not signs.is_integer(atom.poly)]
    if curved:
        variables = [x for x in variables if any(x in atom.support for atom in curved)]
    elif len(variables) > 2 or any(x.kind == "sum" for x in variables):
        return None
    # The newest come first: they are the points on the way in an earlier use of this tactic.
    for x in sorted(variables, key=lambda x: (-len(x.indices), -x.serial))[:MOST_VARIABLES]:
        for start in islice(_starts(ctx, p, x, variables, curved), MOST_STARTS):
            if fact := _from(goal, x, start):
                return fact
    return None


def by_ends(goal: Goal) -> Fact | None:
    """What is linear in a bounded variable is least at one end of its range."""
    ctx = goal.ctx
    for x in goal.p.atoms if goal.p.nested(*_CURVED) else ():
        line = goal.p.linear_in(x) if x.kind in ("symbol", "entry") else None
        bounds = [x.poly, *[known.poly for known in signs.instances(ctx, x.poly)]] if line else []
        gaps = {}
        for bound in bounds:
            own = bound.linear_in(x)
            if own and own[0].is_number and signs.holds(ctx, bound, signs.NONNEGATIVE):
                gaps[own[0].constant > 0] = bound / magnitude(own[0].constant)
        if line and len(gaps) == 2:
            at_end = partial(_from_end, goal, line[0], gaps)
            return facts.by_cases(ctx, goal.p, goal.is_strict, line[0], [signs.NONNEGATIVE, signs.NEGATIVE], at_end)
    return None


def _from_end(goal: Goal, slope: Poly, gaps: dict[bool, Poly], p: Poly, is_strict: bool) -> Fact | None:
    ctx = goal.ctx
    rises = signs.holds(ctx, slope, signs.NONNEGATIVE)
    rate, gap = facts.by_signs(ctx, slope if rises else -slope), facts.by_signs(ctx, gaps[rises])
    if rate is None or gap is None:
        return None
    rise = facts.product(ctx, [rate, gap])
    rest = goal.deeper(p - rise.poly, is_strict)
    return rest and facts.total(ctx, [rest, rise])


def _from(goal: Goal, x: Atom, start: Poly) -> Fact | None:
    ctx = goal.ctx

    def along(p: Poly, is_strict: bool) -> Fact | None:
        if not p.mentions(x):
            return goal.deeper(p, is_strict)
        return facts.by_signs(ctx, p, is_strict) or theorems.mean_value(ctx, p, is_strict, x, start, goal.deeper)

    gap = x.poly - start
    if signs.sign(ctx, gap) & signs.NONZERO != signs.NONZERO:
        return along(goal.p, goal.is_strict)
    return facts.by_cases(ctx, goal.p, goal.is_strict, gap, [signs.NONNEGATIVE, signs.NEGATIVE], along)


def _starts(ctx: Context, p: Poly, x: Atom, variables: list[Atom], curved: list[Atom]) -> Iterator[Poly]:
    """Where p is zero or stationary, and then the ends of the variable's range."""
    ends = [
        root
        for known in signs.instances(ctx, x.poly)
        for root in _roots(ctx, known.poly, x)
        if known.signs != signs.NONZERO
    ]
    plain = [ZERO, ONE, *[other.poly for other in variables if other is not x and x not in other.support]]
    inner = [root for atom in curved for shift in (0, 1) for root in _roots(ctx, atom.arg - shift, x)]
    seen = set()
    try:
        stationary = [
            root for part in factoring.factor(ctx, differentiation.slope(ctx, p, x))[1] for root in _roots(ctx, part, x)
        ]
    except GiveUp:
        stationary = []
    for start in dict.fromkeys([*stationary, *plain, *ends, *inner, -ONE, ONE * HALF]):
        try:
            value = rebuild.substitute(ctx, p, {x: start})
            if zero.vanishes(ctx, value, 0) or (start in stationary and not signs.holds(ctx, value, signs.NEGATIVE)):
                seen.add(start)
                yield start
        except GiveUp:
            ctx.spend()
    yield from (start for start in dict.fromkeys([*ends, ZERO]) if start not in seen and _is_end(ctx, x, start))


def _is_end(ctx: Context, x: Atom, start: Poly) -> bool:
    return signs.sign(ctx, x.poly - start) & signs.NONZERO != signs.NONZERO


def _roots(ctx: Context, p: Poly, x: Atom) -> list[Poly]:
    holders = [atom for atom in p.atoms if x in atom.support]
    if len(holders) != 1:
        return []
    powers = p.by_powers(holders[0])
    if not signs.holds(ctx, powers[max(powers, key=magnitude)], signs.NONZERO):
        return []
    try:
        return [root for root in roots(ctx, p, x) if signs.is_total(ctx, root)]
    except GiveUp:
        ctx.spend()
        return []


def _single_sums(goal: Goal) -> Iterator[tuple[list[Atom], Poly]]:
    """The terms that are one sum, times what has no sum in it, as a sum over one index or two."""
    chosen = Poly.total(
        part
        for part in goal.p.parts()
        if [k for term in part.terms for atom, k in term if atom.kind == "sum" and k > 0] == [1]
    )
    yield from islice(zero.summands(goal.ctx, chosen, 1), 2)
    atoms = [atom for atom in chosen.atoms if atom.kind == "sum" and len(atom.bound) == 2]
    if atoms:
        indices = [goal.ctx.index(label.arg) for label in atoms[0].bound]
        values = {label: index.poly for label, index in zip(atoms[0].bound, indices)}
        alike = [atom for atom in atoms if [label.arg for label in atom.bound] == [index.arg for index in indices]]
        bodies = [
            rebuild.substitute(goal.ctx, atom.arg, dict(zip(atom.bound, values.values())))
            * chosen.by_powers(atom).get(1, ZERO)
            for atom in alike
        ]
        yield indices, Poly.total(bodies)


def by_jensen(goal: Goal) -> Fact | None:
    ctx = goal.ctx
    if not any(inner.kind == "log" for atom in goal.p.atoms for inner in atom.support):
        return None
    for indices, body in _single_sums(goal):
        logs = [
            part for part in body.parts() if any(a.kind == "log" and set(a.indices) & set(indices) for a in part.atoms)
        ]
        for part in dict.fromkeys([*logs[:1], *list(body.parts())[:2]]):
            (term,) = part.terms
            plain = [
                (atom, k) for atom, k in term if atom.kind != "log" and signs.holds(ctx, atom.poly, signs.POSITIVE)
            ]
            weight = Poly.product(plain, magnitude(part.lead))
            x = scalars.divide(ctx, body, weight)
            x = Poly.total(piece for piece in x.parts() if all(k > 0 for term in piece.terms for _, k in term))
            bound = theorems.jensen(ctx, indices, weight, x)
            if bound and (rest := goal.deeper(goal.p - bound.poly, goal.is_strict)):
                return facts.total(ctx, [bound, rest])
    return None


def by_tangent(goal: Goal) -> Fact | None:
    """Jensen's inequality for any function: each term is compared with the tangent at the weighted mean."""
    ctx = goal.ctx
    replaced = [atom for old, _ in ctx.scope.replacements for atom in old.atoms if atom.kind == "sum"]
    for indices, body in islice(_single_sums(goal), 1):
        closed = goal.p - sums.summed(ctx, indices, body)
        for total in [atom for atom in [*goal.p.nested("sum"), *replaced] if _is_over(atom, indices)][:MOST_VARIABLES]:
            summand = rebuild.substitute(ctx, total.arg, {total.bound[0]: indices[0].poly})
            for x in [atom for atom, k in next(iter(summand.terms)) if atom.kind == "entry" and k == 1]:
                attempt = partial(_against_tangent, goal, indices[0], body, closed, x, summand.by_powers(x)[1])
                if closed and (fact := attempt()):
                    return fact
    return None


def _is_over(total: Atom, indices: list[Atom]) -> bool:
    return [label.arg for label in total.bound] == [index.arg for index in indices] and len(indices) == 1


def _against_tangent(goal: Goal, index: Atom, body: Poly, closed: Poly, x: Atom, weight: Poly) -> Fact | None:
    ctx = goal.ctx
    whole = reduction.settle(ctx, sums.summed(ctx, [index], weight))
    if not (signs.holds(ctx, weight, signs.NONNEGATIVE) and signs.holds(ctx, whole, signs.POSITIVE)):
        return None
    mean = scalars.divide(ctx, reduction.settle(ctx, sums.summed(ctx, [index], weight * x.poly)), whole)
    each = body + scalars.divide(ctx, closed * weight, whole)
    tangent = rebuild.substitute(ctx, differentiation.slope(ctx, each, x), {x: mean}) * (x.poly - mean)
    gap = goal._replace(p=each - tangent)
    fact = facts.by_signs(ctx, gap.p) or _from(gap, x, mean)
    return fact and facts.summed(ctx, [index], fact)

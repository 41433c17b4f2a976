"""Tactics from calculus: the derivative in one variable, Jensen's inequality and the tangent at the mean."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import suppress
from functools import partial
from itertools import islice

from derive.algebra.normal import differentiation, factoring, rebuild, reduction, scalars, signs, sums, zero
from derive.algebra.normal.context import Context
from derive.algebra.normal.poly import HALF, ONE, ZERO, Atom, GiveUp, Poly, magnitude
from derive.prove.closed_forms import roots
from derive.prove.tactics.subgoal import Subgoal
from derive.prove.trusted import facts, theorems
from derive.prove.trusted.facts import Fact

MOST_VARIABLES = 3
MOST_STARTS = 2
_NONLINEAR = ("exp", "log", "sin", "cos", "function", "base")


def by_derivative(goal: Subgoal) -> Fact | None:
    ctx, p = goal.ctx, goal.p
    nonlinear = [atom for atom in p.nested(*_NONLINEAR) if not atom.arg.is_number]
    variables = [atom for atom in p.nested("symbol", "entry", "sum") if not signs.is_integer(atom.poly)]
    if nonlinear:
        variables = [x for x in variables if any(x in atom.support for atom in nonlinear)]
    elif len(variables) > 2 or any(x.kind == "sum" for x in variables):
        return None
    # The newest come first: they are the points on the way in an earlier use of this tactic.
    for x in sorted(variables, key=lambda x: (-len(x.indices), -x.serial))[:MOST_VARIABLES]:
        for start in islice(_starts(ctx, p, x, variables, nonlinear), MOST_STARTS):
            if fact := _by_mean_value(goal, x, start):
                return fact
    return None


def by_ends(goal: Subgoal) -> Fact | None:
    """A goal that is linear in a bounded variable is least at one end of the variable's range."""
    ctx = goal.ctx
    for x in goal.p.atoms if goal.p.nested(*_NONLINEAR) else ():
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


def _from_end(goal: Subgoal, slope: Poly, gaps: dict[bool, Poly], p: Poly, is_strict: bool) -> Fact | None:
    ctx = goal.ctx
    rises = signs.holds(ctx, slope, signs.NONNEGATIVE)
    rate, gap = facts.by_signs(ctx, slope if rises else -slope), facts.by_signs(ctx, gaps[rises])
    if rate is None or gap is None:
        return None
    rise = facts.product(ctx, [rate, gap])
    rest = goal.prove_step(p - rise.poly, is_strict)
    return rest and facts.total(ctx, [rest, rise])


def _by_mean_value(goal: Subgoal, x: Atom, start: Poly) -> Fact | None:
    ctx = goal.ctx

    def along(p: Poly, is_strict: bool) -> Fact | None:
        if not p.mentions(x):
            return goal.prove_step(p, is_strict)
        return facts.by_signs(ctx, p, is_strict) or theorems.mean_value(ctx, p, is_strict, x, start, goal.prove_step)

    if _is_end(ctx, x, start):
        return along(goal.p, goal.is_strict)
    return facts.by_cases(ctx, goal.p, goal.is_strict, x.poly - start, [signs.NONNEGATIVE, signs.NEGATIVE], along)


def _starts(ctx: Context, p: Poly, x: Atom, variables: list[Atom], nonlinear: list[Atom]) -> Iterator[Poly]:
    """Starts for the mean value theorem: zeros and stationary points of p, then the ends of x's range."""
    ends = []
    for known in signs.instances(ctx, x.poly):
        ends += [root for root in _roots(ctx, known.poly, x) if known.signs != signs.NONZERO]
    plain = [ZERO, ONE, *[other.poly for other in variables if other is not x and x not in other.support]]
    inner = [root for atom in nonlinear for shift in (0, 1) for root in _roots(ctx, atom.arg - shift, x)]
    seen = set()
    stationary = []
    with suppress(GiveUp):
        _, factors = factoring.factor(ctx, differentiation.derivative(ctx, p, x))
        stationary = [root for part in factors for root in _roots(ctx, part, x)]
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


def _single_sums(goal: Subgoal) -> Iterator[tuple[list[Atom], Poly]]:
    """The terms of the goal that have exactly one sum as a factor, as (indices, summand) over one index or two."""

    def is_single(part: Poly) -> bool:
        return [k for term in part.terms for atom, k in term if atom.kind == "sum" and k > 0] == [1]

    chosen = goal.p.select(is_single)
    yield from islice(zero.summands(goal.ctx, chosen, 1), 2)
    atoms = [atom for atom in chosen.atoms if atom.kind == "sum" and len(atom.bound) == 2]
    if atoms:
        indices = [goal.ctx.index(label.arg) for label in atoms[0].bound]
        places = [index.poly for index in indices]
        alike = [atom for atom in atoms if [label.arg for label in atom.bound] == [index.arg for index in indices]]
        bodies = [
            goal.ctx.substitute(atom.arg, dict(zip(atom.bound, places))) * chosen.by_powers(atom).get(1, ZERO)
            for atom in alike
        ]
        yield indices, Poly.total(bodies)


def by_jensen(goal: Subgoal) -> Fact | None:
    ctx = goal.ctx
    if not goal.p.has_kind("log"):
        return None
    for indices, body in _single_sums(goal):
        logs = [p for p in body.parts() if any(a.kind == "log" and set(a.indices) & set(indices) for a in p.atoms)]
        for part in dict.fromkeys([*logs[:1], *list(body.parts())[:2]]):
            (term,) = part.terms
            positive = [(a, k) for a, k in term if a.kind != "log" and signs.holds(ctx, a.poly, signs.POSITIVE)]
            weight = Poly.product(positive, magnitude(part.lead))
            x = scalars.divide(ctx, body, weight).select(lambda p: all(k > 0 for term in p.terms for _, k in term))
            bound = theorems.jensen(ctx, indices, weight, x)
            if bound and (rest := goal.prove_step(goal.p - bound.poly, goal.is_strict)):
                return facts.total(ctx, [bound, rest])
    return None


def by_tangent(goal: Subgoal) -> Fact | None:
    """Jensen's inequality for any function: each term is compared with the tangent at the weighted mean."""
    ctx = goal.ctx
    replaced = [atom for old, _ in ctx.scope.replacements for atom in old.atoms if atom.kind == "sum"]
    for indices, body in islice(_single_sums(goal), 1):
        outside = goal.p - sums.summed(ctx, indices, body)
        single = [atom for atom in [*goal.p.nested("sum"), *replaced] if len(atom.bound) == len(indices) == 1]
        for total in [atom for atom in single if atom.bound[0].arg == indices[0].arg][:MOST_VARIABLES]:
            summand = rebuild.substitute(ctx, total.arg, {total.bound[0]: indices[0].poly})
            for x in [atom for atom, k in next(iter(summand.terms)) if atom.kind == "entry" and k == 1]:
                weight = summand.by_powers(x)[1]
                if outside and (fact := _against_tangent(goal, indices[0], body, outside, x, weight)):
                    return fact
    return None


def _against_tangent(goal: Subgoal, index: Atom, body: Poly, outside: Poly, x: Atom, weight: Poly) -> Fact | None:
    ctx = goal.ctx
    whole = reduction.settle(ctx, sums.summed(ctx, [index], weight))
    if not (signs.holds(ctx, weight, signs.NONNEGATIVE) and signs.holds(ctx, whole, signs.POSITIVE)):
        return None
    mean = scalars.divide(ctx, reduction.settle(ctx, sums.summed(ctx, [index], weight * x.poly)), whole)
    each = body + scalars.divide(ctx, outside * weight, whole)
    tangent = rebuild.substitute(ctx, differentiation.derivative(ctx, each, x), {x: mean}) * (x.poly - mean)
    gap = goal._replace(p=each - tangent)
    fact = facts.by_signs(ctx, gap.p) or _by_mean_value(gap, x, mean)
    return fact and facts.summed(ctx, [index], fact)

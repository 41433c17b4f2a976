"""Tactics for declared functions that are convex or monotone. Jensen's inequality is the tangent at the mean."""

from __future__ import annotations

from collections.abc import Iterator
from functools import partial
from itertools import combinations, permutations, product

from derive.algebra.normal import scalars, signs, sums
from derive.algebra.normal.context import Context
from derive.algebra.normal.function_atoms import SHAPED, Application, application
from derive.algebra.normal.poly import Atom, Poly
from derive.core import declared
from derive.prove.tactics.subgoal import Subgoal
from derive.prove.trusted import declared_facts, facts
from derive.prove.trusted.facts import Fact

MOST_POINTS = 5


def _shaped(ctx: Context, atom: Atom) -> Application | None:
    is_shaped = SHAPED in (atom.matrix if atom.kind == "entry" else atom).properties
    return application(ctx, atom) if is_shaped else None


def bears_on(goal: Subgoal) -> bool:
    return any(signature.properties & declared.SHAPING for signature in goal.ctx.signatures.values())


def _points(goal: Subgoal) -> list[Application]:
    """The functions at the points where the goal or a fact has them or their derivatives."""
    ctx, found = goal.ctx, dict[Application, None]()
    known = [
        *[known.poly for known in ctx.scope.known if not known.general],
        *[old for old, _ in ctx.scope.replacements],
    ]
    for p in (goal.p, *known):
        atoms = sorted({inner for atom in p.atoms for inner in atom.support}, key=lambda atom: atom.serial)
        for own in filter(None, map(partial(_shaped, ctx), atoms)):
            if all(index in p.indices for arg in own.args for index in arg.indices):
                found[Application(own.function, (), own.args)] = None
                found |= {own: None} if own.by and not own.places else {}
    return list(found)[: 2 * MOST_POINTS]


def between_points(goal: Subgoal) -> Iterator[Fact | None]:
    """Each tangent, and each order that is plain, between two points of one function."""
    ctx = goal.ctx
    for a, b in permutations(_points(goal), 2):
        yield from (declared_facts.tangent(ctx, a, b, side) for side in declared.curvatures(a.properties(ctx)))
        for is_strict in {False, goal.is_strict}:
            yield declared_facts.monotone(ctx, a, b, is_strict, partial(facts.by_signs, ctx))
        yield declared_facts.ordered(ctx, a, b)


def _values(goal: Subgoal) -> Iterator[tuple[Application, Poly, list[Atom]]]:
    """Each value in which the goal is linear, with its weight and the indices of the sums around it."""
    ctx, p = goal.ctx, goal.p
    bodies: list[tuple[list[Atom], Poly]] = [([], p)]
    for term, coefficient in p.terms.items():
        if any(atom.kind == "sum" and SHAPED in inner.properties for atom, _ in term for inner in atom.support):
            indices, body = sums.flattened(ctx, term)
            bodies += [(indices, body * coefficient)] * bool(indices)
    for indices, body in bodies:
        for atom in body.atoms:
            own, powers = _shaped(ctx, atom), body.by_powers(atom)
            is_inside = not indices or not set(indices).isdisjoint(atom.indices)
            if own and not own.places and is_inside and set(powers) <= {0, 1}:
                yield own, powers[1], indices


def _weighted(goal: Subgoal, fact: Fact | None, weight: Poly, indices: list[Atom]) -> Fact | None:
    scale = fact and (facts.by_signs(goal.ctx, weight) or goal.prove_step(weight, False))
    whole = fact and scale and facts.product(goal.ctx, [scale, fact])
    return facts.summed(goal.ctx, indices, whole) if whole and indices else whole


def _with_rest(goal: Subgoal, bounds: list[Fact]) -> Fact | None:
    """The goal as the sum of the bounds and of what they leave."""
    whole = facts.total(goal.ctx, bounds)
    rest = goal.prove_step(goal.p - whole.poly, goal.is_strict and not whole.is_strict)
    return rest and facts.total(goal.ctx, [*bounds, rest])


def by_tangents(goal: Subgoal) -> Fact | None:
    """Puts the tangent at one point in place of every other value that it bounds on the right side."""
    ctx, values = goal.ctx, list(_values(goal))
    for centre in _points(goal)[:MOST_POINTS]:
        for side in declared.curvatures(centre.properties(ctx)):
            others = [(own, weight, indices) for own, weight, indices in values if own[:2] == centre[:2]]
            if any(own == centre and signs.holds(ctx, weight * side, signs.POSITIVE) for own, weight, _ in others):
                continue
            bounds = [
                _weighted(goal, declared_facts.tangent(ctx, centre, own, side), weight * side, indices)
                for own, weight, indices in others
                if own != centre and not signs.holds(ctx, weight * side, signs.NONPOSITIVE)
            ]
            if any(bounds) and (fact := _with_rest(goal, list(filter(None, bounds)))):
                return fact
    return None


def by_chords(goal: Subgoal) -> Fact | None:
    """Puts the chord between two other points in place of a value that lies between them."""
    ctx, points = goal.ctx, _points(goal)
    for own, weight, indices in list(_values(goal))[:MOST_POINTS]:
        sides = [side for side in declared.curvatures(own.properties(ctx)) if not indices]
        others = [point for point in points if point[:2] == own[:2] and point != own]
        for side, (a, b) in product(sides, combinations(others, 2)):
            if signs.holds(ctx, weight * side, signs.NONPOSITIVE) and (share := _share(ctx, own, a, b)):
                bound = _weighted(goal, declared_facts.chord(ctx, own, a, b, share, side), weight * -side, [])
                if bound and (fact := _with_rest(goal, [bound])):
                    return fact
    return None


def _share(ctx: Context, middle: Application, a: Application, b: Application) -> Poly | None:
    """How far `middle` is on the way from b to a, going by the first entry of the first argument."""
    x, first, second = (point.arguments(ctx)[0].at() for point in (middle, a, b))
    if not (way := first - second):
        return None
    for atom in way.atoms:
        lines = (x - second).linear_in(atom), way.linear_in(atom)
        if lines[0] and lines[1] and lines[1][0].is_number:
            share = lines[0][0] / lines[1][0].constant
            if share * way == x - second:
                return share
    return scalars.divide(ctx, x - second, way) if signs.holds(ctx, way, signs.NONZERO) else None


def by_monotony(goal: Subgoal) -> Fact | None:
    """Puts a smaller value of the function in place of one that the goal adds, or a larger for one it takes away."""
    ctx, points = goal.ctx, _points(goal)
    for own, weight, indices in list(_values(goal))[:MOST_POINTS]:
        if not declared.directions(own.properties(ctx)):
            continue
        side = -1 if signs.holds(ctx, weight, signs.NONPOSITIVE) else 1
        for other in (point for point in points if point[:2] == own[:2] and point != own):
            for is_strict in dict.fromkeys([goal.is_strict, False]):
                low, high = (other, own)[::side]
                order = declared_facts.monotone(ctx, low, high, is_strict, goal.prove_step)
                if (bound := _weighted(goal, order, weight * side, indices)) and (fact := _with_rest(goal, [bound])):
                    return fact
    return None

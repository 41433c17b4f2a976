"""Bounds on powers: geometric sums, weighted means and Hölder's inequality."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from functools import partial
from itertools import product

from derive.algebra.normal import scalars
from derive.algebra.normal.poly import Poly, magnitude
from derive.algebra.written import is_sigma
from derive.core import build
from derive.core.steps import Link, enumerated, listed
from derive.core.substitute import substitute
from derive.core.tree import Node
from derive.prove.bounding import reshaping
from derive.prove.bounding.bench import Bench, Change
from derive.prove.bounding.reshaping import Loops, added, factors
from derive.prove.bounding.spots import DOWN, UP, Lines, Rule, Spot
from derive.prove.trusted import facts, theorems
from derive.prove.trusted.facts import Fact

MOST_TERMS = 4


def _is_plain_sum(node: Node) -> bool:
    return is_sigma(node) and node.args[1].op == "span" and node.args[3] is build.ALWAYS


def _geometric(spot: Spot) -> Iterator[Lines]:
    bench, node = spot.bench, spot.node
    if not _is_plain_sum(node):
        return
    t, source, term, _ = node.args
    whole, inside = factors(term), (*spot.loops, node)
    moving = [part for part in (*whole.above, *whole.below) if t in part.free]
    if len(moving) != 1 or moving[0].op != "pow" or t in moving[0].args[0].free or moving[0] in whole.below:
        return
    base, exponent = moving[0].args
    rise = bench.value(build.sub(substitute(exponent, {t: build.add(t, build.ONE)}), exponent), inside)
    is_small = bench.is_nonnegative(base, spot.loops) and bench.is_positive(build.sub(build.ONE, base), spot.loops)
    if not (rise and rise.is_number and is_small):
        return
    r = base if magnitude(rise.constant) == 1 else build.power(base, build.number(magnitude(rise.constant)))
    least = bench.tidy(substitute(exponent, {t: source.args[rise.constant < 0]}))
    first = [] if least is build.ZERO else [base if least is build.ONE else build.power(base, least)]
    rest = whole.without(whole.above.index(moving[0])).node
    limit = reshaping.product(rest, *first, build.div(build.ONE, build.sub(build.ONE, r)))
    tail = build.power(r, build.rows(source))
    total = reshaping.product(limit, build.sub(build.ONE, tail))
    summed = spot.to(total, "a geometric sum with ratio ", r, by=list)._replace(relation="=")
    if spot.side == UP and bench.is_nonnegative(term, inside):
        yield (
            summed,
            Link("<=", limit, (build.compare(">=", tail, build.ZERO), " and ", build.compare("<", r, build.ONE))),
        )
    yield (summed,)


def _means_gap(bench: Bench, loops: Loops, points: Sequence[Node], weights: Sequence[Node]) -> list[Fact]:
    """Σ wx − Π x^w ≥ 0, as exp lies above its tangent at the logarithm of the geometric mean."""
    ctx, parts = bench.ctx, []
    pairs = [(scalars.log(ctx, bench.value(x, loops)), bench.value(w, loops)) for x, w in zip(points, weights)]
    centre = Poly.total(level * weight for level, weight in pairs)
    for level, weight in pairs:
        if scale := facts.by_signs(ctx, scalars.exp(ctx, centre) * weight):
            parts.append(facts.product(ctx, [scale, theorems.exp_above_tangent(ctx, level - centre)]))
    return [facts.total(ctx, parts)]


def _are_weighted(bench: Bench, loops: Loops, points: Sequence[Node], weights: Sequence[Node]) -> bool:
    are_positive = all(bench.is_positive(x, loops) for x in (*points, *weights))
    return are_positive and bench.same(added(weights), build.ONE, loops)


def _weighted_means(spot: Spot) -> Iterator[Lines]:
    """Σ wx ≥ Π x^w, where the weights add up to 1."""
    terms = [factors(term) for term in reshaping.summands(spot.node)] if spot.side == DOWN else []
    has_powers = any(part.op == "pow" and not part.args[1].is_integer for part in spot.hints.parts)
    if not has_powers or not 1 < len(terms) <= MOST_TERMS:
        return
    for places in product(*[range(len(term.above))[-2:] for term in terms]):
        points = [term.above[place] for term, place in zip(terms, places)]
        weights = [term.without(place).node for term, place in zip(terms, places)]
        if _are_weighted(spot.bench, spot.loops, points, weights):
            each = [listed([(part,) for part in parts]) for parts in (points, weights)]
            words = ("the weighted AM–GM inequality for ", *each[0], ", with weights ", *each[1])
            mean = reshaping.product(*map(build.power, points, weights))
            yield (spot.to(mean, *words, by=partial(_means_gap, spot.bench, spot.loops, points, weights)),)


def _normalised(spot: Spot) -> Iterator[Lines]:
    """(Σa)^u (Σb)^v as itself times a weighted mean of a/Σa and b/Σb, which is how Hölder's inequality is proved."""
    bench, node = spot.bench, spot.node
    powers = [part for part in node.args if part.op == "pow" and _is_plain_sum(part.args[0])]
    if spot.side == UP or node.op != "mul" or len(powers) != 2:
        return
    sums, weights = zip(*[part.args for part in powers])
    i, source = bench.fresh("ijkl"), sums[0].args[1]
    points = [build.div(substitute(each.args[2], {each.args[0]: i}), each) for each in sums]
    mean = build.fold("sum", i, source, added(map(reshaping.product, weights, points)))
    inside = (*spot.loops, mean)
    if sums[1].args[1] is not source or not _are_weighted(bench, inside, points, weights):
        return
    lower = build.with_argument(mean, 2, build.mul(*map(build.power, points, weights)))
    first, second = build.mul(node, mean), build.mul(node, lower)
    bench.changes[frozenset((first, second))] = Change(first, 1, lower, mean)
    bench.changes[frozenset((mean, lower))] = Change(mean, 2, lower.args[2], mean.args[2])
    bench.instances[frozenset((mean.args[2], lower.args[2]))] = partial(_means_gap, bench, inside, points, weights)
    yield (
        Link("=", first, ("the last factor is ", build.compare("=", added(weights), build.ONE))),
        Link(">=", second, ("the weighted AM–GM inequality in each term, with weights ", *enumerated(weights))),
    )


RULES: tuple[Rule, ...] = (_geometric, _weighted_means, _normalised)

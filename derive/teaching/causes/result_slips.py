"""Slips in a finished result: it is truncated, reordered, negated or scaled, or it is another quantity."""

from __future__ import annotations

from collections.abc import Iterator
from itertools import product
from math import log10

from derive.answers.expectation import Expectation, Target
from derive.core import build
from derive.core.tree import Node
from derive.teaching.causes.rounding_slips import round_node
from derive.teaching.causes.route import Route
from derive.teaching.causes.slip import Slip, normalised

# Larger results are not taken apart entry by entry.
_MOST_ENTRIES = 400
_MOST_RARITY = 10**9


def truncations(route: Route, stated: Expectation) -> Iterator[Slip]:
    """Each wrong entry is cut off at its last digit. The right ones may have been rounded."""
    if not (entries := _entries(route, stated)) or not stated.fits(route.value):
        return
    results = []
    for entry, target, is_right in zip(entries, stated.targets, stated.entry_verdicts(route.value)):
        if (places := stated_places(target)) is None and not is_right:
            return
        results.append(entry if is_right or places is None else round_node(entry, places, truncating=True))
    clause = ("the digits of ", route.subject, " are cut off, not rounded")
    yield Slip("truncated", clause, 0.2, build.scalar_or_matrix(results, route.value.cols))


def entry_signs(route: Route, stated: Expectation) -> Iterator[Slip]:
    if not (entries := _entries(route, stated)) or not stated.fits(route.value):
        return
    verdicts = list(stated.entry_verdicts(route.value))
    wrong = [entry for entry, is_right in zip(entries, verdicts) if not is_right]
    signed = [entry if is_right else build.neg(entry) for entry, is_right in zip(entries, verdicts)]
    which = (wrong[0],) if len(wrong) == 1 else (f"{len(wrong)} entries of ", route.subject)
    yield Slip("sign", ("the sign of ", *which, " is reversed"), 0.02, build.scalar_or_matrix(signed, route.value.cols))


def permutations(route: Route, stated: Expectation) -> Iterator[Slip]:
    """The one arrangement that could match: the true entries, ranked by size as the stated ones are."""
    if len(entries := _entries(route, stated)) < 2:
        return
    true, claimed = route.value.floats(), stated.stated.floats()
    places = range(len(entries))
    source = dict(zip(sorted(places, key=claimed.__getitem__), sorted(places, key=true.__getitem__)))
    moved = build.scalar_or_matrix([entries[source[place]] for place in places], stated.stated.cols)
    yield Slip("order", ("the entries of ", route.subject, " are listed in another order"), 0.02, moved)


def reversals(route: Route) -> Iterator[Slip]:
    subject, rows, cols = route.subject, route.value.rows, route.value.cols
    yield Slip("sign", ("the sign of ", subject, " is reversed"), 0.05, build.neg(subject))
    if subject.is_scalar or (rows, cols) == (1, 1):
        return
    yield Slip("order", (subject, " is transposed"), 0.03, build.transpose(subject))
    if cols == 1 and isinstance(rows, int) and rows <= _MOST_ENTRIES:
        backwards = build.index(subject, build.matrix(build.number(row) for row in range(rows, 0, -1)))
        yield Slip("order", ("the entries of ", subject, " are listed in reverse order"), 0.02, backwards)


def common_factors(route: Route) -> Iterator[Slip]:
    """A half, and the number of observations or features: a sum for a mean."""
    yield from _scalings(route, build.TWO, 0.04)
    sizes = {side for name in route.formulas for side in route.size(route.sheet.node(name)) if side and side > 2}
    for size in sorted(sizes):
        yield from _scalings(route, build.number(size), 0.02 / len(sizes))


def rare_factors(route: Route) -> Iterator[Slip]:
    for factor in (*map(build.number, (10, 100, 1000, 3, 4)), build.entrywise("sqrt", build.TWO)):
        yield from _scalings(route, factor, 0.002)


def reciprocals(route: Route) -> Iterator[Slip]:
    if route.subject.is_scalar:
        reciprocal = build.div(build.ONE, route.subject)
        yield Slip("formula", ("the formula for ", route.subject, " is upside down"), 0.005, reciprocal)


def rescalings(route: Route, stated: Expectation) -> Iterator[Slip]:
    """All entries are off by one factor, as in an eigenvector that is not normalised. The plainest entry fixes it."""
    if len(entries := _entries(route, stated)) < 2 or not stated.fits(route.value):
        return
    numbers = zip(stated.stated.fractions() or (), entries)
    pivots = [(abs(number.numerator) * number.denominator, number, entry) for number, entry in numbers if number]
    if len({abs(number) for _, number, _ in pivots}) > 1:
        rarity, number, entry = min(pivots, key=lambda pivot: pivot[0])
        clause = (route.subject, " is scaled so that ", entry, " is ", build.number(number))
        scaled = build.mul(build.div(build.number(number), entry), route.subject)
        yield Slip("factor", clause, 0.02 / min(rarity, _MOST_RARITY), scaled)


def other_quantities(route: Route, like: Node) -> list[Slip]:
    subject = route.subject
    others = dict.fromkeys([*route.quantities, *(find.node for find in route.sheet.finds)])
    picked = route.formulas.get(subject.name, subject) if subject.op == "name" else route.lowered
    if picked.op == "index" and picked.is_scalar:
        rows, cols = route.size(whole := picked.args[0])
        if rows and cols and rows * cols <= _MOST_ENTRIES:
            others |= dict.fromkeys(entry_nodes(whole, rows, cols))
    slips = [
        Slip("other-quantity", (other, " is taken for ", subject), 1, other)
        for other in others
        if other not in (subject, picked) and route.sheet.may_match(other.shape, like.shape)
    ]
    return normalised(0.15, slips, most=0.025)


def entry_nodes(node: Node, rows: int, cols: int) -> list[Node]:
    return [build.entry(node, row, column) for row, column in product(range(rows), range(cols))]


def _scalings(route: Route, factor: Node, likelihood: float) -> Iterator[Slip]:
    subject = route.subject
    yield Slip("factor", (subject, " is too large by a factor of ", factor), likelihood, build.mul(factor, subject))
    yield Slip("factor", (subject, " is too small by a factor of ", factor), likelihood, build.div(subject, factor))


def _entries(route: Route, stated: Expectation) -> list[Node]:
    """The subject's entries, if they are numbers and as many as were stated."""
    value = route.value
    if value.is_formula or stated.stated.is_formula or stated.check.upper is not None:
        return []
    if not len(stated.targets) == value.rows * value.cols <= _MOST_ENTRIES:
        return []
    return entry_nodes(route.subject, value.rows, value.cols)


def stated_places(target: Target) -> int | None:
    """The decimal places to which the entry is stated; a whole number has none, and a fraction is exact."""
    if target.unit is not None:
        return round(log10(target.unit.denominator) - log10(target.unit.numerator))
    exact = target.value.fractions()
    return 0 if exact and exact[0].denominator == 1 else None

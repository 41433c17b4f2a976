"""A probability or a mean as a sum or an integral over the support of one variable."""

from __future__ import annotations

from collections.abc import Sequence
from functools import reduce
from math import ceil, floor

from derive.algebra.properties.sign import constant
from derive.algebra.simplify import simplify
from derive.algebra.simplify.as_written import negative
from derive.algebra.simplify.terms import filled
from derive.core import build
from derive.core.programme import conjuncts
from derive.core.queries import is_event, whole
from derive.core.sheet import Condition
from derive.core.steps import FLIPPED
from derive.core.substitute import fresh_local, replaced, substitute
from derive.core.tree import Node
from derive.core.unparse import brief
from derive.probability.model.common_formulas import negation, only_if, settled
from derive.probability.model.stated_laws import Law
from derive.probability.moments.derived_laws import affine_part, random_part
from derive.probability.moments.model_view import MOST_WRITTEN_OUT, ModelView, Rewrite

Ends = tuple[Node | None, Node | None]
BY_DEFINITION = ("the definition of the mean", "the density of ")

BELOW, ABOVE = ("<", "<="), (">", ">=")


def random_on_left(view: ModelView, event: Node) -> tuple[Node, str, Node]:
    """A comparison, with all that is random on the left."""
    a, b = event.args
    if not view.units(b):
        return a, event.relation, b
    return (build.sub(a, b), event.relation, build.ZERO) if view.units(a) else (b, FLIPPED[event.relation], a)


def unscaled(view: ModelView, u: Node, relation: str, t: Node) -> tuple[Node, str, Node]:
    """ax + b < t as x < (t − b)/a."""
    scale, core, shift = affine_part(view, u)
    if core is u or not (core.is_scalar and u.is_scalar) or not (side := view.facts.side(scale)):
        return u, relation, t
    gap, size = (build.sub(t, shift), scale) if side > 0 else (build.sub(shift, t), negative(scale))
    return core, relation if side > 0 else FLIPPED[relation], simplify(build.div(gap, size))


def _whole_end(view: ModelView, t: Node, relation: str) -> Node:
    """The nearest whole number that stands in this relation to t."""
    function, step = {">": ("floor", 1), ">=": ("ceil", 0), "<": ("ceil", -1), "<=": ("floor", 0)}[relation]
    if (value := constant(t)) is not None:
        return build.number((floor if function == "floor" else ceil)(value) + step)
    is_whole = view.facts.holds(build.compare("=", t, build.entrywise("floor", t)))
    return simplify(build.add(t if is_whole else build.entrywise(function, t), build.number(step)))


def _interval(view: ModelView, x: Node, law: Law, events: Sequence[Node], support: Ends) -> Ends | None:
    """The ends of the part of the support in which the events hold, if each is a bound on x."""
    ends = list(support)
    for event in events:
        if event.op != "compare" or not event.is_scalar or law.values is not None:
            return None
        u, relation, t = random_on_left(view, event)
        u, relation, t = (u, relation, t) if u is x else unscaled(view, u, relation, t)
        if u is not x or relation == "!=" or (relation == "=" and not law.is_discrete):
            return None
        for own in (">=", "<=") if relation == "=" else (relation,):
            side, end = int(own in BELOW), _whole_end(view, t, own) if law.is_discrete else t
            old, tighter = ends[side], ("<=" if side else ">=")
            if old and not view.facts.holds(build.compare(tighter, end, old)):
                is_looser = view.facts.holds(build.compare(tighter, old, end))
                end = old if is_looser else build.entrywise("min" if side else "max", end, old)
            ends[side] = end
    return ends[0], ends[1]


def _sum_or_integral(view: ModelView, x: Node, law: Law, value: Node, events: Sequence[Node]) -> Node:
    """The sum or the integral of the value times the density, over where the events hold."""
    ends = _interval(view, x, law, events, law.support)
    if ends is None:
        value, ends = only_if(events, value), law.support
    elif value is build.ONE and not law.is_discrete and not events[1:] and (found := _by_ranges(view, x, law, events)):
        return found
    return _between(view, x, law, value, ends, may_be_empty=True)


def _by_ranges(view: ModelView, x: Node, law: Law, events: Sequence[Node]) -> Node | None:
    """A cumulative distribution, or its complement, where the bound may lie below, in or above the support."""
    (low, high), holds = law.support, view.facts.holds
    bounds = _interval(view, x, law, events, (None, None))
    if not bounds or not events or not (t := bounds[0] or bounds[1]):
        return None
    before, after = (build.ONE, build.ZERO) if bounds[0] else (build.ZERO, build.ONE)
    if (low and holds(build.compare("<=", t, low))) or (high and holds(build.compare(">=", t, high))):
        return None
    found = _between(view, x, law, build.ONE, (t, high) if bounds[0] else (low, t), may_be_empty=False)
    if high and not holds(inside := build.compare("<=", t, high)):
        found = build.make("cases", inside, found, after)
    if low and not holds(build.compare(">=", t, low)):
        found = build.make("cases", build.compare("<", t, low), before, found)
    return found


def _between(view: ModelView, x: Node, law: Law, value: Node, ends: Ends, may_be_empty: bool) -> Node:
    low, high = ends
    tests = [build.compare("<=", low, high)] if may_be_empty and low and high and ends != law.support else []
    if tests and view.facts.holds(negation(tests[0])):
        return filled("zeros", value)
    tests = [test for test in tests if not view.facts.holds(test)]
    if value is build.ONE and (cumulative := law.moments.cumulative):
        before = low and (simplify(build.sub(low, build.ONE)) if law.is_discrete else low)
        upper = build.ONE if high is law.support[1] else law.formula(cumulative, high or x)
        lower = None if low is law.support[0] else law.formula(cumulative, before or x)
        return only_if(tests, settled(build.sub(upper, lower) if lower else upper))
    is_tail = (
        high is law.support[1]
        and low is not law.support[0]
        and (not high or (low and low.is_integer and low.value < 3 and high.free))
    )
    if value is build.ONE and law.is_discrete and low and is_tail and law.node.name != "Categorical":
        return build.sub(build.ONE, _sum_or_integral(view, x, law, value, [build.compare("<", x, low)]))
    t = fresh_local("k" if law.is_discrete else "t", law.node, *value.walk(), *filter(None, ends))
    weight = settled(law.density(t)) if law.values is None else build.index(law.node.args[0], t)
    outcome = replaced(value, x, t if law.values is None else build.index(law.values, t))
    term = weight if value is build.ONE else build.mul(outcome, weight)
    is_short = low and high and low.is_integer and high.is_integer and high.value - low.value < MOST_WRITTEN_OUT
    if law.is_discrete and low and high and is_short:
        terms = [settled(substitute(term, {t: build.number(k)})) for k in range(int(low.value), int(high.value) + 1)]
        return reduce(build.add, terms) if terms else filled("zeros", value)
    return only_if(tests, law.over_support(t, term, ends))


def of_one_variable(view: ModelView, *events: Node) -> Rewrite | None:
    if not all(event.is_scalar for event in events):
        return None
    events = tuple(
        build.compare(own[1], own[0], own[2])
        if event.op == "compare" and (own := random_on_left(view, event))
        else event
        for event in events
    )
    if not (found := random_part(view, *events)):
        return None
    x, law, reason = found
    first = events[0]
    u, relation, t = unscaled(view, *random_on_left(view, first)) if first.op == "compare" else (first, "", first)
    if relation == "=" and u is x and not events[1:] and law.is_discrete:
        return density_in_support(view, law, t), reason
    if any(event.relation == "=" for event in events) and not law.is_discrete:
        return (
            (build.ZERO, ("a continuous variable takes no one value with positive probability",))
            if relation == "=" and u is x and view.law(x)
            else None
        )
    return _sum_or_integral(view, x, law, build.ONE, events), reason


def defining_sum(view: ModelView, u: Node) -> Rewrite | None:
    if not (found := random_part(view, u)):
        return None
    x, law, reason = found
    events: Sequence[Node] = ()
    if u.op == "cases" and u.args[2] is build.ZERO and u.is_scalar and is_event(u.args[0]):
        events, u = conjuncts(u.args[0]), u.args[1]
    elif u.op == "mul" and u.is_scalar and is_event(u.args[1]):
        events, u = conjuncts(u.args[1]), u.args[0]
    return _sum_or_integral(view, x, law, u, events), ("the definition of the mean",) if view.law(x) else reason


def remaining_tests(view: ModelView, tests: Sequence[Node], may_assume: bool) -> list[Node] | None:
    """The tests on an observed value that stay in its density; None if one fails. Symbols are taken to lie in range."""
    kept = []
    for test in tests:
        t, end = test.args
        # What is said of one entry of the data is taken of all.
        is_entry = t.op == "index" and not view.facts.is_fixed(t) and (end.is_scalar or test.relation == "=")
        general = replaced(test, t, t.args[0]) if is_entry else test
        facts = view.facts
        if facts.holds(general):
            continue
        truth = facts.truth(general)
        if truth:
            view.work.require(general, f"an observed value is out of range: it needs {brief(general)}")
        elif test.is_scalar and facts.holds(negation(test)):
            return None
        elif truth is False or not (may_assume and not whole(t).args and facts.is_fixed(general)):
            kept.append(test)
        elif test.relation != "=" and all(general is not own.node for own in view.work.required):
            # The page states it with the sheet's own assumptions, as other answers may come to rest on it.
            view.work.required.append(Condition(general, view.work.place))
    return kept


def density_in_support(view: ModelView, law: Law, t: Node) -> Node:
    tests = list(law.within_support(t))
    # Under a condition this may be one part of a mixture, whose range is not that of the whole.
    is_whole = not view.conditions or bool(law.family and set(law.family.support) <= {"", "0", "1"})
    kept = remaining_tests(view, tests, is_whole)
    return build.ZERO if kept is None else only_if(kept, settled(law.density(t)))

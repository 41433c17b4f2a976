"""A probability or a mean as a sum or an integral over the support of one variable."""

from __future__ import annotations

from collections.abc import Sequence
from math import ceil, floor

from derive.algebra.properties.sign import constant
from derive.algebra.simplify import simplify
from derive.algebra.simplify.as_written import negative
from derive.core import build
from derive.core.programme import conjuncts
from derive.core.queries import is_event, whole
from derive.core.sheet import Condition
from derive.core.steps import FLIPPED
from derive.core.substitute import replaced
from derive.core.tree import Node
from derive.core.unparse import brief
from derive.probability.model.common_formulas import negation, only_if, settled
from derive.probability.model.stated_laws import Law
from derive.probability.moments.derived_laws import affine_part, random_part
from derive.probability.moments.event_rules import Ends, _between, _by_ranges
from derive.probability.moments.model_view import ModelView, Rewrite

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

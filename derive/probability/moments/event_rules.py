"""The rules for P and density, and the sum or the integral that defines a mean."""

from __future__ import annotations

from collections.abc import Sequence
from functools import reduce
from math import ceil, floor

from derive.algebra.properties.sign import constant
from derive.algebra.simplify import simplify
from derive.algebra.simplify.as_written import negative, plus, product, summands
from derive.algebra.simplify.terms import filled
from derive.core import build
from derive.core.functions import FUNCTIONS, Monotony
from derive.core.programme import conjuncts
from derive.core.queries import is_event, whole
from derive.core.sheet import Condition
from derive.core.steps import FLIPPED
from derive.core.substitute import fresh_local, replaced, substitute
from derive.core.tree import Node
from derive.core.unparse import brief
from derive.probability.model.common_formulas import inclusion_exclusion, negation, only_if, settled
from derive.probability.model.stated_laws import Law
from derive.probability.moments.derived_laws import affine_part, core_of, law_of, zones
from derive.probability.moments.viewpoint import MOST_WRITTEN_OUT, Rewrite, Viewpoint
from derive.syntax.record_formulas import formula

BY_DEFINITION = ("the definition of the mean", "the density of ")
_CHANGE = ("change of variable",)
_BELOW, _ABOVE = ("<", "<="), (">", ">=")
Ends = tuple[Node | None, Node | None]


def _oriented(view: Viewpoint, event: Node) -> tuple[Node, str, Node]:
    """A comparison, with all that is random on the left."""
    a, b = event.args
    if not view.units(b):
        return a, event.relation, b
    return (build.sub(a, b), event.relation, build.ZERO) if view.units(a) else (b, FLIPPED[event.relation], a)


def _unscaled(view: Viewpoint, u: Node, relation: str, t: Node) -> tuple[Node, str, Node]:
    """ax + b < t as x < (t − b)/a."""
    scale, core, shift = affine_part(view, u)
    if core is u or not (core.is_scalar and u.is_scalar) or not (side := view.facts.side(scale)):
        return u, relation, t
    gap, size = (build.sub(t, shift), scale) if side > 0 else (build.sub(shift, t), negative(scale))
    return core, relation if side > 0 else FLIPPED[relation], simplify(build.div(gap, size))


def logic(view: Viewpoint, *events: Node) -> Rewrite | None:
    def chance(*parts: Node) -> Node:
        return view.query("P", *[own for part in parts for own in conjuncts(part)]) if parts else build.ONE

    for event in events:
        rest = [other for other in events if other is not event]
        if not view.units(event):
            if view.facts.holds(event):
                return chance(*rest), (event, " holds")
            return only_if([event], chance(*rest)), (event, " is not random")
        if event.kind == "or":
            return inclusion_exclusion(event, chance, rest), ("inclusion and exclusion",)
        if event.op != "compare":
            return (
                (build.sub(chance(*rest), chance(event.args[0], *rest)), ("the complement",))
                if event.kind == "not"
                else None
            )
        if found := zones(view, event):
            kept = [(path, view.facts.holds(test)) for path, test in found]
            if all(is_kept or view.facts.holds(negation(test)) for (_, is_kept), (_, test) in zip(kept, found)):
                return plus(chance(*path, *rest) for path, is_kept in kept if is_kept) or build.ZERO, ("by cases",)
        u, relation, t = _oriented(view, event)
        if not event.is_scalar:
            continue
        u, relation, t = _unscaled(view, u, relation, t)
        inner = (
            _BELOW
            if u.function in ("abs", "max") or u.kind == "max"
            else _ABOVE
            if "min" in (u.function, u.kind)
            else ()
        )
        if relation == "!=" or (inner and relation not in (*inner, "=")):
            return build.sub(chance(*rest), chance(negation(event), *rest)), ("the complement",)
        if relation in inner and u.op == "map":
            parts = [build.compare(relation, arg, t) for arg in u.args]
            parts += [build.compare(FLIPPED[relation], u.args[0], negative(t))] * (u.function == "abs")
            return chance(*parts, *rest), ("the same event",)
        fold = view.as_fold(u)
        if (
            inner
            and relation == "="
            and u.op != "map"
            and all(view.typical_law(own).is_discrete for own in view.units(u))
        ):
            strict, weak = (chance(build.compare(own, u, t), *rest) for own in inner)
            return build.sub(weak, strict), ("a difference of two events",)
        if relation in inner and not rest and fold.op == "fold" and fold.args[1].op == "span":
            i = fresh_local("i", event)
            body, condition = (substitute(part, {fold.args[0]: i}) for part in fold.args[2:])
            if view.is_own(body, i) and not view.units(condition):
                each = chance(build.compare(relation, body, t))
                reason = f"the {fold.kind}imum is so exactly when every draw is; independence"
                return build.fold("prod", i, fold.args[1], each, condition), (reason,)
    return None


def _factorised(view: Viewpoint, kind: str, events: Sequence[Node]) -> Rewrite | None:
    """By independence, or by the product rule."""
    events = list(dict.fromkeys(events))
    if not events[1:]:
        found = events[0].relation != "!=" and view.entries(events[0])
        if found and view.is_own(found[2], found[0]):
            data = events[0].args[1]
            if data.op == "matrix" and len(data.args) <= 2 * MOST_WRITTEN_OUT:
                each = [settled(substitute(found[2], {found[0]: build.number(k + 1)})) for k in range(len(data.args))]
                return reduce(build.mul, [view.query(kind, event) for event in each]), ("independence",)
            return _by_counts(view, found) or (
                build.fold("prod", *found[:2], view.query(kind, found[2])),
                ("independence",),
            )
        return _over_plate(view, events[0]) if kind == "density" else None
    for event in events:
        own = [other for other in events if other is event or not view.are_independent(event, other)]
        rest = [other for other in events if other not in own]
        if rest and view.are_independent(*[build.make("logic", *part, kind="and") for part in (own, rest)]):
            return build.mul(view.query(kind, *own), view.query(kind, *rest)), ("independence",)
    for event in (event for event in events if event.relation == "=" and not view.units(event.args[1])):
        x, rest = event.args[0], [other for other in events if other is not event]
        law = view.law(x)
        is_whole = (law and law.is_discrete) or (kind == "density" and (law or x.op == "name"))
        is_apart = kind == "P" or not any(x in other.walk() for other in rest)
        if is_whole and is_apart and Viewpoint(view.facts, (event, *view.conditions)).is_closed(*rest):
            return build.mul(view.query(kind, event), view.query(kind, *rest, given=[event])), ("the product rule",)
    return None


def _by_counts(view: Viewpoint, entries: tuple[Node, Node, Node]) -> Rewrite | None:
    """The likelihood of like draws from a table: each probability to the power of how often it is seen."""
    i, source, event = entries
    law = view.law(event.args[0]) if event.relation == "=" and not view.units(event.args[1]) else None
    if (
        not law
        or law.node.name != "Categorical"
        or law.values is not None
        or law.node.reads_locals
        or view.units(law.node)
    ):
        return None
    if _taken(view, list(law.within_support(event.args[1])), True) != []:
        return None
    k, (table,) = fresh_local("k", event, i, law.node), law.node.args
    values = build.span(build.ONE, build.rows(table))
    counts = build.fold("vcat", k, values, build.fold("sum", i, source, build.compare("=", event.args[1], k)))
    letter = view.facts.provisos().background.new_letter("Nc", counts.shape)
    count = build.index(view.work.define(letter, counts, "Counts"), k)
    reason = ("independence, with ", build.compare("=", count, counts.args[2]))
    return build.fold("prod", k, values, build.power(build.index(table, k), count)), reason


def _over_plate(view: Viewpoint, event: Node) -> Rewrite | None:
    """The density of a matrix that is drawn by rows, columns or entries."""
    name, data = event.args
    plate = view.facts.plate(name) if name.op == "name" and data.shape == name.shape else None
    if not plate or view.units(data) or not all(view.is_own(plate.node, index) for index, _ in plate.loops):
        return None
    found = view.query("density", build.compare("=", plate.node, build.with_argument(plate.node, 0, data)))
    for index, source in reversed(plate.loops):
        found = build.fold("prod", index, source, found)
    return found, ("independence",)


def joint_probability(view: Viewpoint, *events: Node) -> Rewrite | None:
    return _factorised(view, "P", events)


def joint_density(view: Viewpoint, *events: Node) -> Rewrite | None:
    return _factorised(view, "density", events)


def _whole_end(view: Viewpoint, t: Node, relation: str) -> Node:
    """The nearest whole number that stands in this relation to t."""
    function, step = {">": ("floor", 1), ">=": ("ceil", 0), "<": ("ceil", -1), "<=": ("floor", 0)}[relation]
    if (value := constant(t)) is not None:
        return build.number((floor if function == "floor" else ceil)(value) + step)
    is_whole = view.facts.holds(build.compare("=", t, build.entrywise("floor", t)))
    return simplify(build.add(t if is_whole else build.entrywise(function, t), build.number(step)))


def _interval(view: Viewpoint, x: Node, law: Law, events: Sequence[Node], support: Ends) -> Ends | None:
    """The ends of the part of the support in which the events hold, if each is a bound on x."""
    ends = list(support)
    for event in events:
        if event.op != "compare" or not event.is_scalar or law.values is not None:
            return None
        u, relation, t = _oriented(view, event)
        u, relation, t = (u, relation, t) if u is x else _unscaled(view, u, relation, t)
        if u is not x or relation == "!=" or (relation == "=" and not law.is_discrete):
            return None
        for own in (">=", "<=") if relation == "=" else (relation,):
            side, end = int(own in _BELOW), _whole_end(view, t, own) if law.is_discrete else t
            old, tighter = ends[side], ("<=" if side else ">=")
            if old and not view.facts.holds(build.compare(tighter, end, old)):
                is_looser = view.facts.holds(build.compare(tighter, old, end))
                end = old if is_looser else build.entrywise("min" if side else "max", end, old)
            ends[side] = end
    return ends[0], ends[1]


def _total(view: Viewpoint, x: Node, law: Law, value: Node, events: Sequence[Node]) -> Node:
    """The sum or the integral of the value times the density, over where the events hold."""
    ends = _interval(view, x, law, events, law.support)
    if ends is None:
        value, ends = only_if(events, value), law.support
    elif value is build.ONE and not law.is_discrete and not events[1:] and (found := _by_ranges(view, x, law, events)):
        return found
    return _between(view, x, law, value, ends, may_be_empty=True)


def _by_ranges(view: Viewpoint, x: Node, law: Law, events: Sequence[Node]) -> Node | None:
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


def _between(view: Viewpoint, x: Node, law: Law, value: Node, ends: Ends, may_be_empty: bool) -> Node:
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
        return build.sub(build.ONE, _total(view, x, law, value, [build.compare("<", x, low)]))
    t = fresh_local("k" if law.is_discrete else "t", law.node, *value.walk(), *filter(None, ends))
    weight = settled(law.density(t)) if law.values is None else build.index(law.node.args[0], t)
    outcome = replaced(value, x, t if law.values is None else build.index(law.values, t))
    term = weight if value is build.ONE else build.mul(outcome, weight)
    is_short = low and high and low.is_integer and high.is_integer and high.value - low.value < MOST_WRITTEN_OUT
    if law.is_discrete and low and high and is_short:
        terms = [settled(substitute(term, {t: build.number(k)})) for k in range(int(low.value), int(high.value) + 1)]
        return reduce(build.add, terms) if terms else filled("zeros", value)
    return only_if(tests, law.over_support(t, term, ends))


def of_one_variable(view: Viewpoint, *events: Node) -> Rewrite | None:
    if not all(event.is_scalar for event in events):
        return None
    events = tuple(
        build.compare(own[1], own[0], own[2]) if event.op == "compare" and (own := _oriented(view, event)) else event
        for event in events
    )
    if not (found := core_of(view, *events)):
        return None
    x, law, reason = found
    first = events[0]
    u, relation, t = _unscaled(view, *_oriented(view, first)) if first.op == "compare" else (first, "", first)
    if relation == "=" and u is x and not events[1:] and law.is_discrete:
        return _in_support(view, law, t), reason
    if any(event.relation == "=" for event in events) and not law.is_discrete:
        return (
            (build.ZERO, ("a continuous variable takes no one value with positive probability",))
            if relation == "=" and u is x and view.law(x)
            else None
        )
    return _total(view, x, law, build.ONE, events), reason


def defining_sum(view: Viewpoint, u: Node) -> Rewrite | None:
    if not (found := core_of(view, u)):
        return None
    x, law, reason = found
    events: Sequence[Node] = ()
    if u.op == "cases" and u.args[2] is build.ZERO and u.is_scalar and is_event(u.args[0]):
        events, u = conjuncts(u.args[0]), u.args[1]
    elif u.op == "mul" and u.is_scalar and is_event(u.args[1]):
        events, u = conjuncts(u.args[1]), u.args[0]
    return _total(view, x, law, u, events), ("the definition of the mean",) if view.law(x) else reason


def _taken(view: Viewpoint, tests: Sequence[Node], may_assume: bool) -> list[Node] | None:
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


def _in_support(view: Viewpoint, law: Law, t: Node) -> Node:
    tests = list(law.within_support(t))
    # Under a condition this may be one part of a mixture, whose range is not that of the whole.
    is_whole = not view.conditions or bool(law.family and set(law.family.support) <= {"", "0", "1"})
    kept = _taken(view, tests, is_whole)
    return build.ZERO if kept is None else only_if(kept, settled(law.density(t)))


def known_density(view: Viewpoint, *events: Node) -> Rewrite | None:
    if events[1:] or all(map(view.units, events[0].args)):
        return None
    u, _, t = _oriented(view, events[0])
    if not (found := law_of(view, u)) or t.shape != u.shape:
        return None
    return _in_support(view, found[0], t if t.shape.is_column else build.flipped(t)), found[1]


def change_of_variable(view: Viewpoint, *events: Node) -> Rewrite | None:
    """The density of a function of one scalar, or of a sum of two."""
    if events[1:] or all(map(view.units, events[0].args)) or not events[0].is_scalar:
        return None
    u, _, t = _oriented(view, events[0])
    laws = [view.typical_law(unit) for unit in view.units(u)]
    if not laws:
        return None
    if all(law.is_discrete for law in laws) and not view.law(u):
        return view.query("P", *events), ("the variable is discrete",)

    def density(x: Node, value: Node) -> Node:
        return view.query("density", build.compare("=", x, simplify(value)))

    if any(law.is_discrete for law in laws):
        discrete = [unit for unit, law in zip(view.units(u), laws) if law.is_discrete and unit.is_scalar]
        if not discrete or view.law(u) or view.layer_above(u) or view.degree(u) > 2:
            return None
        return view.averaged("density", events, discrete), ("the law of total probability",)
    scale, core, shift = affine_part(view, u)
    if core is not u and core.is_scalar:
        side = view.facts.side(scale)
        stretch = build.entrywise("abs", scale) if not side else scale if side > 0 else negative(scale)
        found = density(core, build.div(build.sub(t, shift), scale))
        return product(simplify(build.div(build.ONE, stretch)), found), _CHANGE
    if (terms := summands(u))[1:] and (last := view.units(terms[-1])) and view.are_independent(u.args[0], terms[-1]):
        if view.layer_above(u) or not all(map(view.law, last)) or u.args[0] is not plus(terms[:-1]):
            return None
        rest = build.compare("=", u.args[0], build.sub(t, terms[-1]))
        return view.query("E", view.query("density", rest, given=last)), ("convolution",)
    s = fresh_local("s", u, t)
    if not (inverted := _inverses(view, u, s)):
        return None
    inner, branches, tests = inverted
    slope = simplify(view.work.derived.lower(build.make("diff", branches[0], s)))
    side = view.facts.provisos(*tests).side(slope)
    size = slope if side > 0 else negative(slope) if side else build.entrywise("abs", slope)
    if (kept := _taken(view, [substitute(test, {s: t}) for test in tests], not view.conditions)) is None:
        return build.ZERO, (u, " never takes this value")
    terms = [density(inner, substitute(branch, {s: t})) for branch in branches]
    return only_if(kept, product(substitute(size, {s: t}), reduce(build.add, terms))), _CHANGE


def _inverses(view: Viewpoint, u: Node, t: Node) -> tuple[Node, list[Node], list[Node]] | None:
    """For u = g(x): x, its values at which u is t, and the tests that t is in the range of g."""
    varying = [arg for arg in u.args if view.units(arg)]
    if len(varying) != 1 or not (x := varying[0]).is_scalar:
        return None
    positive = [build.compare(">", t, build.ZERO)]
    if u.op == "pow" and x is u.args[0] and view.is_surely(build.compare(">=", x, build.ZERO)):
        return (x, [build.power(t, build.div(build.ONE, u.args[1]))], positive) if view.facts.side(u.args[1]) else None
    if u.function == "abs" or (u.op == "pow" and u.args[1] is build.TWO):
        root = t if u.function else build.entrywise("sqrt", t)
        return x, [root, build.neg(root)], positive
    if u.op == "div" and x is u.args[1]:
        return x, [build.div(u.args[0], t)], []
    record = FUNCTIONS.get(u.function)
    if not record or record.monotony is not Monotony.INCREASING or not record.inverse or record.branch:
        return None
    domain = [(">=", record.domain.low), ("<=", record.domain.high)]
    if not all(view.is_surely(build.compare(sign, x, formula(end))) for sign, end in domain if end):
        return None
    ends = [(">", record.range.low), ("<", record.range.high)]
    return x, [formula(record.inverse, y=t)], [build.compare(sign, t, formula(end)) for sign, end in ends if end]


def total_probability(view: Viewpoint, *events: Node, kind: str = "P") -> Rewrite | None:
    above = view.layer_above(*events)
    if kind == "density" and any(unit in event.walk() for unit in above for event in events):
        return None
    return (view.averaged(kind, events, above), ("the law of total probability",)) if above else None


def total_density(view: Viewpoint, *events: Node) -> Rewrite | None:
    return total_probability(view, *events, kind="density")

"""The rules that take events apart: logic, independence, the product rule and total probability."""

from __future__ import annotations

from collections.abc import Sequence
from functools import reduce

from derive.algebra.simplify.as_written import negative, plus
from derive.core import build
from derive.core.programme import conjuncts
from derive.core.steps import FLIPPED
from derive.core.substitute import fresh_local, substitute
from derive.core.tree import Node
from derive.probability.model.common_formulas import inclusion_exclusion, negation, only_if, settled
from derive.probability.moments.derived_laws import constant_cases
from derive.probability.moments.model_view import MOST_WRITTEN_OUT, ModelView, Rewrite
from derive.probability.moments.univariate_rules import (
    ABOVE,
    BELOW,
    random_on_left,
    remaining_tests,
    unscaled,
)


def logic(view: ModelView, *events: Node) -> Rewrite | None:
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
        if found := constant_cases(view, event):
            kept = [(path, view.facts.holds(test)) for path, test in found]
            if all(is_kept or view.facts.holds(negation(test)) for (_, is_kept), (_, test) in zip(kept, found)):
                return plus(chance(*path, *rest) for path, is_kept in kept if is_kept) or build.ZERO, ("by cases",)
        u, relation, t = random_on_left(view, event)
        if not event.is_scalar:
            continue
        u, relation, t = unscaled(view, u, relation, t)
        inner = (
            BELOW if u.function in ("abs", "max") or u.kind == "max" else ABOVE if "min" in (u.function, u.kind) else ()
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
            if view.is_per_draw(body, i) and not view.units(condition):
                each = chance(build.compare(relation, body, t))
                reason = f"the {fold.kind}imum is so exactly when every draw is; independence"
                return build.fold("prod", i, fold.args[1], each, condition), (reason,)
    return None


def _factorised(view: ModelView, kind: str, events: Sequence[Node]) -> Rewrite | None:
    """By independence, or by the product rule."""
    events = list(dict.fromkeys(events))
    if not events[1:]:
        found = events[0].relation != "!=" and view.entries(events[0])
        if found and view.is_per_draw(found[2], found[0]):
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
        if is_whole and is_apart and ModelView(view.facts, (event, *view.conditions)).is_closed(*rest):
            return build.mul(view.query(kind, event), view.query(kind, *rest, given=[event])), ("the product rule",)
    return None


def _by_counts(view: ModelView, entries: tuple[Node, Node, Node]) -> Rewrite | None:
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
    if remaining_tests(view, list(law.within_support(event.args[1])), True) != []:
        return None
    k, (table,) = fresh_local("k", event, i, law.node), law.node.args
    values = build.span(build.ONE, build.rows(table))
    counts = build.fold("vcat", k, values, build.fold("sum", i, source, build.compare("=", event.args[1], k)))
    letter = view.facts.provisos().background.new_letter("Nc", counts.shape)
    count = build.index(view.work.define(letter, counts, "Counts"), k)
    reason = ("independence, with ", build.compare("=", count, counts.args[2]))
    return build.fold("prod", k, values, build.power(build.index(table, k), count)), reason


def _over_plate(view: ModelView, event: Node) -> Rewrite | None:
    """The density of a matrix that is drawn by rows, columns or entries."""
    name, data = event.args
    plate = view.facts.plate(name) if name.op == "name" and data.shape == name.shape else None
    if not plate or view.units(data) or not all(view.is_per_draw(plate.node, index) for index, _ in plate.loops):
        return None
    found = view.query("density", build.compare("=", plate.node, build.with_argument(plate.node, 0, data)))
    for index, source in reversed(plate.loops):
        found = build.fold("prod", index, source, found)
    return found, ("independence",)


def joint_probability(view: ModelView, *events: Node) -> Rewrite | None:
    return _factorised(view, "P", events)


def joint_density(view: ModelView, *events: Node) -> Rewrite | None:
    return _factorised(view, "density", events)


def total_probability(view: ModelView, *events: Node, kind: str = "P") -> Rewrite | None:
    above = view.conditioning_set(*events)
    if kind == "density" and any(unit in event.walk() for unit in above for event in events):
        return None
    return (view.averaged(kind, events, above), ("the law of total probability",)) if above else None


def total_density(view: ModelView, *events: Node) -> Rewrite | None:
    return total_probability(view, *events, kind="density")

"""The entropy and information of variables with a family or a density, and the rules that lead to them."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress

from derive.algebra.simplify import simplify
from derive.algebra.simplify.as_written import negative, plus, summands, unsigned
from derive.core import build
from derive.core.build import ONE, ZERO
from derive.core.errors import Unsettled
from derive.core.information_formulas import INFORMATION
from derive.core.operations import LIMITING
from derive.core.queries import Query, is_event
from derive.core.steps import Link, Step
from derive.core.substitute import fresh_local, substitute, transform
from derive.core.tree import Node
from derive.core.unparse import brief
from derive.probability.gaussian.gaussian_queries import normal, normal_law
from derive.probability.inference import Inference, Method, Reduction
from derive.probability.information.law_formulas import (
    by_record,
    chain,
    fixed_law,
    has_density,
    marginal,
    surprise,
    weighted,
    with_moments,
)
from derive.probability.information.of_tables import gain
from derive.probability.information.units import entropy_of, from_nats, logarithm, split_conditions, with_unit
from derive.probability.model.common_formulas import column, determinant, stack
from derive.probability.model.stated_laws import Law
from derive.probability.moments import derived_laws
from derive.probability.moments.model_view import Facts, ModelView
from derive.probability.posteriors import posterior_queries
from derive.solve.by_hand.provisos import Stuck


def _with_view(rule: Callable[[ModelView, Query], Reduction | None]) -> Method:
    """For a rule that reads the graph. It is tried only where each event gives a variable a value."""

    def method(work: Inference, query: Query) -> Reduction | None:
        plain, (events, given) = ModelView(work.kept(Facts)), split_conditions(query)
        with suppress(Stuck, Unsettled):
            variables = [*given, *[event.args[0] for event in events]]
            has_values = all(event.relation == "=" and not work.is_random(event.args[1]) for event in events)
            if has_values and all(plain.units(own) == (own,) for own in variables):
                return rule(ModelView(plain.facts, events), query)
        return None

    return method


def _caption(own: Law, query: Query) -> str:
    return with_unit("Entropy" if own.is_discrete else "Differential entropy", query)


def _entropy(work: Inference, query: Query, own: Law, u: Node) -> Reduction | None:
    if own.values is not None:
        return None
    if own.family and INFORMATION[own.node.name].entropy:
        formula, steps = by_record(work, query, own, None, u)
        guards = has_density(work, u, own.node.args[1]) if own.is_normal else ()
        return Reduction(formula, _caption(own, query), steps, guards)
    t = fresh_local("t", own.node)
    if own.family and own.is_discrete:
        # Only the terms with factorials need the sum: the others are linear in the variable.
        terms, mean = summands(surprise(own, t)), own.formula(own.family.mean)
        curved = [term for term in terms if any(part.op == "map" and t in part.free for part in term.walk())]
        is_negative, inside = unsigned(plus(curved) or build.ZERO)
        total = own.over_support(t, build.mul(own.density(t), inside))
        linear = [simplify(substitute(term, {t: mean})) for term in terms if term not in curved]
        total = plus([*linear, negative(total) if is_negative else total]) or total
        said = (
            "Average minus the log of the probability, with ",
            Query("E", (u,), query.conditions).node,
            " = ",
            mean,
            ".",
        )
        return Reduction(from_nats(total, query.base), _caption(own, query), (Step(said),))
    total = own.over_support(t, weighted(own.density(t), surprise(own, t)))
    return Reduction(from_nats(total, query.base), _caption(own, query))


def of_one_law(work: Inference, query: Query) -> Reduction | None:
    events, given = split_conditions(query)
    if given or any(part.shape.is_matrix or is_event(part) for part in query.subjects):
        return None
    u = stack([column(part) for part in query.subjects])
    own = fixed_law(work, u, events)
    return own and _entropy(work, query, own, u)


def updated(work: Inference, query: Query) -> Reduction | None:
    """Of a conjugate posterior."""
    return None if split_conditions(query)[1] else posterior_queries.updated(work, query)


@_with_view
def given_parents(view: ModelView, query: Query) -> Reduction | None:
    """Where all of a variable's parents are given and none of its descendants, it is the mean of its law's entropy."""
    (u, *others), (events, given) = query.subjects, split_conditions(query)
    own = view.law(u)
    if others or not own or not given or not view.is_closed(u, *given) or u in view.ancestry(*given):
        return None
    if not set(view.parents(u)) <= set(given) or not (found := _entropy(view.work, query, own, u)):
        return None
    if view.work.is_random(found.formula):
        return Reduction(
            view.work.expectation(found.formula, events), "Conditional entropy, as a mean over the parents"
        )
    return found._replace(steps=(Step(("Whatever is given, ", build.make("drawn", u, own.node), ".")),))


@_with_view
def of_a_plate(view: ModelView, query: Query) -> Reduction | None:
    (u, *others) = query.subjects
    plate = view.facts.plate(u) if u.op == "name" and not others and not query.conditions else None
    if not plate or view.parents(u) or plate.loops[1:]:
        return None
    ((i, source),) = plate.loops
    is_same = i not in substitute(plate.law.node, {plate.node: ZERO}).free
    each = view.work.ask(query._replace(subjects=(substitute(plate.node, {i: ONE} if is_same else {}),)))
    total = build.mul(build.rows(source), each) if is_same else build.fold("sum", i, source, each)
    return Reduction(total, "The entropies of independent variables add")


@_with_view
def by_chain_rule(view: ModelView, query: Query) -> Reduction | None:
    """Of variables that are all discrete or all continuous; given its descendants, by Bayes' rule."""
    work, (events, given) = view.work, split_conditions(query)
    parts = [own for part in query.subjects for own in (part.args if part.op == "matrix" else [part])]
    laws = [view.law(part) for part in parts]
    if len({own and own.is_discrete for own in laws}) > 1 or None in laws or len(set(parts)) < len(parts):
        return None
    *rest, last = sorted(parts, key=lambda part: len(view.ancestry(part)))
    if rest:
        both = [entropy_of(query, rest, query.conditions), entropy_of(query, [last], (*rest, *query.conditions))]
        return Reduction(build.add(*map(work.ask, both)), "The chain rule for entropy")
    if len(given) != 1 or given[0] is last or last not in view.ancestry(*given):
        return None
    shared = work.ask(Query("information", (last, given[0]), events, query.base))
    return Reduction(build.sub(work.ask(entropy_of(query, [last], events)), shared), "Less the mutual information")


@_with_view
def of_a_multiple(view: ModelView, query: Query) -> Reduction | None:
    """ax + b, for a continuous x."""
    (u, *others), work = query.subjects, view.work
    if others or not u.is_scalar or not view.units(u):
        return None
    scale, core, _ = derived_laws.affine_part(view, u)
    own = view.law(core) if core is not u and core.is_scalar else None
    if not own or own.is_discrete:
        return None
    inner = work.ask(query._replace(subjects=(core,)))
    formula = inner if scale is ONE else build.add(inner, logarithm(build.entrywise("abs", scale), query.base))
    return Reduction(formula, "A shift keeps a differential entropy, and a factor a adds log |a|")


def by_its_density(work: Inference, query: Query) -> Reduction | None:
    (u, *others), t = query.subjects, fresh_local("t", query.node)
    if others or split_conditions(query)[1] or not u.is_scalar:
        return None
    if found := marginal(work, u, query.conditions, t):
        own, density = found
        total = own.over_support(t, build.mul(density, logarithm(density, query.base)))
        return Reduction(build.neg(total), _caption(own, query))
    read = work.model.read_by(u)
    is_continuous = read and not any(own.law.is_discrete for own in read) and not u.contains("cases", "compare")
    if not is_continuous or any(event.relation == "=" for event in query.conditions):
        return None
    density = with_moments(work, work.ask(Query("density", (build.compare("=", u, t),), query.conditions)))
    if density.contains(*LIMITING):
        return None
    total = build.make(
        "integral", t, weighted(density, logarithm(density, query.base)), build.neg(build.INF), build.INF
    )
    return Reduction(build.neg(total), with_unit("Differential entropy", query))


def _spread_given(work: Inference, u: Node, events: Sequence[Node], given: Sequence[Node]) -> Node | None:
    """The covariance of a normal expression given others. It is the same whatever their values, so take their means."""
    means = [normal_law(work, part, events) for part in given]
    if None in means:
        return None
    observed = {build.compare("=", column(part), own[0]): part for part, own in zip(given, means) if own}
    known = len(work.labels)
    moments = normal_law(work, u, (*events, *observed))
    for name in list(work.labels)[known:]:
        if work.labels[name].name in ("Var", "Cov"):
            work.labels[name] = transform(work.labels[name], lambda part: observed.get(part, part))
    return moments and moments[1]


def conditional_normal(work: Inference, query: Query) -> Reduction | None:
    events, given = split_conditions(query)
    if not given or any(part.shape.is_matrix or is_event(part) for part in (*query.subjects, *given)):
        return None
    u = stack([column(part) for part in query.subjects])
    if not (spread := _spread_given(work, u, events, given)):
        return None
    own = Law(normal(u, spread), u)
    line = from_nats(own.formula(INFORMATION[own.node.name].entropy), query.base)
    formula, steps = chain(work, query, Link("=", line))
    caption = with_unit("Differential entropy of a conditional normal", query)
    return Reduction(formula, caption, steps, has_density(work, u, spread))


def _in_order(work: Inference, query: Query) -> Iterator[tuple[Node, Node]]:
    """The subjects in each order, the cause before its effect first."""
    u, v = query.subjects
    above, below = (set(work.unrolled.ancestry(side)) for side in (u, v))
    yield from [(v, u), (u, v)] if above > below else [(u, v), (v, u)]


def normal_information(work: Inference, query: Query) -> Reduction | None:
    events, given = split_conditions(query)
    if any(part.shape.is_matrix or is_event(part) for part in (*query.subjects, *given)):
        return None
    if not all(normal_law(work, part, events) for part in query.subjects):
        return None
    u, v = next(_in_order(work, query))
    before, after = (_spread_given(work, v, events, known) for known in (given, (u, *given)))
    if not (before and after):
        return None
    formula = build.div(logarithm(build.div(determinant(before), determinant(after)), query.base), build.TWO)
    difference = build.sub(
        *[entropy_of(query, [v], known).node for known in (query.conditions, (u, *query.conditions))]
    )
    reason = ("as a normal variable has the entropy ½ log det(2πe Σ), and the constants cancel",)
    formula, steps = chain(work, query, Link("=", difference, ("the definition",)), Link("=", formula, reason))
    singular = f"{brief(v)} has a singular covariance, so it has no entropy to take the information from"
    infinite = f"the information is infinite: {brief(u)} settles {'some of ' * (not v.is_scalar)}{brief(v)} exactly"
    guards = (*has_density(work, v, before, singular), *has_density(work, v, after, infinite))
    return Reduction(formula, with_unit("Mutual information", query), steps, guards)


@_with_view
def if_independent(view: ModelView, query: Query) -> Reduction | None:
    is_apart = not query.conditions and view.are_independent(*query.subjects)
    return Reduction(ZERO, "Independent variables share no information") if is_apart else None


def by_entropies(work: Inference, query: Query) -> Reduction | None:
    """In one order only, as the entropy given a descendant is found from the information."""
    with suppress(Unsettled):
        return gain(work, query, *next(_in_order(work, query)))
    return None

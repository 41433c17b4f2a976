"""The measures of variables with a family or a density, and the rules that lead to them."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress

from derive.algebra.simplify import simplify
from derive.algebra.simplify.as_written import negative, plus, summands
from derive.core import build
from derive.core.build import ONE, ZERO
from derive.core.errors import Undefined, Unsettled
from derive.core.information_formulas import INFORMATION
from derive.core.programme import conjuncts
from derive.core.queries import Query, is_event
from derive.core.steps import Link, Phrase, Step, chained, listed
from derive.core.substitute import fresh_local, substitute, transform, unfold
from derive.core.tree import Node
from derive.core.unparse import brief
from derive.probability import derived_laws, posterior_queries
from derive.probability.affine_terms import column
from derive.probability.finite.specialising import entry
from derive.probability.gaussian_network import stack
from derive.probability.gaussian_queries import normal, normal_law
from derive.probability.inference import Inference, Method, Reduction
from derive.probability.information.of_tables import gain
from derive.probability.information.units import (
    entropy_of,
    from_nats,
    logarithm,
    must_hold,
    split_conditions,
    with_unit,
)
from derive.probability.stated_laws import Law
from derive.probability.viewpoint import Facts, Viewpoint, settled
from derive.solve.by_hand.provisos import Stuck


def _with_view(rule: Callable[[Viewpoint, Query], Reduction | None]) -> Method:
    """For a rule that reads the graph. It is tried only where each event gives a variable a value."""

    def method(work: Inference, query: Query) -> Reduction | None:
        plain, (events, given) = Viewpoint(work.kept(Facts)), split_conditions(query)
        with suppress(Stuck, Unsettled):
            variables = [*given, *[event.args[0] for event in events]]
            has_values = all(event.relation == "=" and not work.is_random(event.args[1]) for event in events)
            if has_values and all(plain.units(own) == (own,) for own in variables):
                return rule(Viewpoint(plain.facts, events), query)
        return None

    return method


def _law(work: Inference, u: Node, events: Sequence[Node]) -> Law | None:
    """Of an expression given the events, if it has nothing random in it."""
    plain = Viewpoint(work.kept(Facts))
    with suppress(Stuck):
        own = None if events else plain.law(u)
        # A matrix that is written out in the model reads better under the name of its moment.
        is_long = own and own.node.name == "MultivariateNormal" and any(part.op == "matrix" for part in own.node.args)
        if own and not is_long and not plain.parents(u):
            return own
    if moments := normal_law(work, u, events):
        return Law(normal(*moments), column(u))
    with suppress(Stuck):
        if all(event.relation == "=" and plain.units(event) == event.args[:1] for event in events):
            view = Viewpoint(plain.facts, events)
            if view.units(u) and view.is_closed(u) and (found := derived_laws.law_of(view, u)):
                return found[0]
    return None


def _regular(work: Inference, u: Node, spread: Node, cause: str = "") -> tuple[Node, ...]:
    cause = cause or f"{brief(u)} has a singular covariance, so it has no density and its entropy is infinite, −∞"
    return must_hold(work, build.compare(">", _determinant(spread), ZERO), cause)


def _determinant(spread: Node) -> Node:
    return spread if spread.is_scalar else build.make("det", spread)


def _surprise(own: Law, x: Node) -> Node:
    """Minus the log density."""
    record = INFORMATION.get(own.node.name)
    if record and record.surprise:
        return settled(own.formula(record.surprise, x))
    return plus(map(negative, summands(settled(posterior_queries.log_density(own, x) or ZERO)))) or ZERO


def _chain(work: Inference, query: Query, *links: Link) -> tuple[Node, Step]:
    """The last line, and the step to it. Where all is in symbols, the moments are put in and the line is tidied."""
    last = links[-1].node
    read = [work.definitions.get(name) for name in work.derived.depends_on(last)]
    if work.derived.free_symbols(last) and not any(own and own.given for own in read) and not work.is_random(last):
        opened = transform(last, lambda part: _moment(work, part))
        links += (Link("=", simplify(opened)),) * (opened is not last or last.contains("eye", "zeros"))
    return links[-1].node, chained(query.node, links)


def _moment(work: Inference, node: Node) -> Node:
    """The formula of a name that stands for a query, if nothing guards it."""
    own = work.definitions.get(node.name) if node.op == "name" and node.name in work.labels else None
    if not own or not own.formula or work.guards.get(node.name):
        return node
    return transform(own.formula, lambda part: _moment(work, part))


def _by_record(work: Inference, query: Query, own: Law, other: Law | None, x: Node) -> tuple[Node, Step]:
    """The family's formula, and the step to it from the mean of the logarithm."""
    record = INFORMATION[own.node.name]

    def formula(text: str) -> Node:
        return settled(own.formula(text, x, other))

    def mean(node: Node) -> Node:
        return Query("E", (node,), query.conditions).node

    if other:
        ratio = formula(record.log_ratio) if record.log_ratio else build.sub(_surprise(other, x), _surprise(own, x))
        first = Link("=", from_nats(mean(ratio), query.base), ("the mean of the log ratio of the two distributions",))
    else:
        first = Link("=", from_nats(mean(_surprise(own, x)), query.base), ("the mean of minus the log density",))
    uses = [(mean(formula(text)), " = ", formula(value)) for text, value in record.uses if other or "m2" not in text]
    reason: Phrase = ("as ", *listed(list(dict.fromkeys(uses)))) if uses else ()
    result = from_nats(formula(record.divergence if other else record.entropy), query.base)
    return _chain(work, query, first, Link("=", result, reason))


def _coordinate(own: Law, i: Node) -> Law | None:
    """The law of entry i of a normal vector whose covariance is written as a diagonal matrix."""
    if own.node.name != "MultivariateNormal":
        return None
    mean, spread = own.node.args
    if spread.op not in ("eye", "diag") or not spread.args[0].shape.is_column:
        return None
    variance = ONE if spread.op == "eye" else entry(spread.args[0], i)
    return Law(normal(ZERO if mean.op == "zeros" else entry(mean, i), variance), own.variable)


def _total(own: Law, t: Node, term: Node) -> Node:
    """The sum or the integral over the law's support."""
    low, high = own.support
    if own.is_discrete and low and high:
        return build.fold("sum", t, build.span(low, high), term)
    return build.make(
        "series" if own.is_discrete else "integral", t, term, low or build.neg(build.INF), high or build.INF
    )


def _weighted(density: Node, log: Node) -> Node:
    """A density by cases may be 0 on part of its interval."""
    if density.op == "cases":
        return build.make("cases", build.compare(">", density, ZERO), build.mul(density, log), ZERO)
    return build.mul(density, log)


def _caption(own: Law, query: Query) -> str:
    return with_unit("Entropy" if own.is_discrete else "Differential entropy", query)


def _entropy(work: Inference, query: Query, own: Law, u: Node) -> Reduction | None:
    if own.values is not None:
        return None
    if own.family and INFORMATION[own.node.name].entropy:
        formula, step = _by_record(work, query, own, None, u)
        guards = _regular(work, u, own.node.args[1]) if own.node.name.endswith("Normal") else ()
        return Reduction(formula, _caption(own, query), (step,), guards)
    t = fresh_local("t", own.node)
    total = _total(own, t, _weighted(own.density(t), _surprise(own, t)))
    return Reduction(from_nats(total, query.base), _caption(own, query))


def of_one_law(work: Inference, query: Query) -> Reduction | None:
    events, given = split_conditions(query)
    if given or any(part.shape.is_matrix or is_event(part) for part in query.subjects):
        return None
    u = stack([column(part) for part in query.subjects])
    own = _law(work, u, events)
    return own and _entropy(work, query, own, u)


def updated(work: Inference, query: Query) -> Reduction | None:
    """Of a conjugate posterior."""
    return None if split_conditions(query)[1] else posterior_queries.updated(work, query)


@_with_view
def given_parents(view: Viewpoint, query: Query) -> Reduction | None:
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
def of_a_plate(view: Viewpoint, query: Query) -> Reduction | None:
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
def by_chain_rule(view: Viewpoint, query: Query) -> Reduction | None:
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
def of_a_multiple(view: Viewpoint, query: Query) -> Reduction | None:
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


def _marginal(work: Inference, u: Node, events: Sequence[Node], t: Node) -> tuple[Law, Node] | None:
    """A variable's own law, for its kind and its fixed support, and its density at t with its parents summed out."""
    with suppress(Stuck):
        own = Viewpoint(work.kept(Facts)).law(u)
        is_fixed = own and own.values is None and not any(end and work.is_random(end) for end in own.support)
        if own and is_fixed and u.is_scalar and not any(u in event.walk() for event in events):
            density = work.ask(Query("density", (build.compare("=", u, t),), tuple(events)))
            # The sum keeps to the support, so a test for that can go.
            opened = unfold(transform(density, lambda part: _moment(work, part)), lambda _: None)
            is_tested = opened.op == "cases" and set(conjuncts(opened.args[0])) <= set(own.within_support(t))
            return own, opened.args[1] if is_tested else density
    return None


def by_its_density(work: Inference, query: Query) -> Reduction | None:
    t = fresh_local("t", query.node)
    found = (
        None
        if query.subjects[1:] or split_conditions(query)[1]
        else _marginal(work, *query.subjects, query.conditions, t)
    )
    if not found:
        return None
    own, density = found
    return Reduction(
        build.neg(_total(own, t, build.mul(density, logarithm(density, query.base)))), _caption(own, query)
    )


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
    formula, step = _chain(work, query, Link("=", line))
    caption = with_unit("Differential entropy of a conditional normal", query)
    return Reduction(formula, caption, (step,), _regular(work, u, spread))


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
    formula = build.div(logarithm(build.div(_determinant(before), _determinant(after)), query.base), build.TWO)
    difference = build.sub(
        *[entropy_of(query, [v], known).node for known in (query.conditions, (u, *query.conditions))]
    )
    reason = ("a normal variable has the entropy ½ log det(2πe Σ), and the constants cancel",)
    formula, step = _chain(work, query, Link("=", difference, ("the definition",)), Link("=", formula, reason))
    singular = f"{brief(v)} has a singular covariance, so it has no entropy to take the information from"
    infinite = f"the information is infinite: {brief(u)} settles {'some of ' * (not v.is_scalar)}{brief(v)} exactly"
    guards = (*_regular(work, v, before, singular), *_regular(work, v, after, infinite))
    return Reduction(formula, with_unit("Mutual information", query), (step,), guards)


@_with_view
def if_independent(view: Viewpoint, query: Query) -> Reduction | None:
    is_apart = not query.conditions and view.are_independent(*query.subjects)
    return Reduction(ZERO, "Independent variables share no information") if is_apart else None


def by_entropies(work: Inference, query: Query) -> Reduction | None:
    """In one order only, as the entropy given a descendant is found from the information."""
    with suppress(Unsettled):
        return gain(work, query, *next(_in_order(work, query)))
    return None


def _covering(work: Inference, query: Query, own: Law, other: Law) -> tuple[Node, ...]:
    """The guards that y can take every value that x can."""
    x, y = map(brief, query.subjects)
    cause = f"KL({x}, {y}) is infinite: {x} can take values that {y} can't"
    if own.is_discrete != other.is_discrete:
        raise Undefined(f"KL({x}, {y}) is infinite: one is discrete and the other continuous")
    guards: list[Node] = []
    for relation, end, limit in zip((">=", "<="), own.support, other.support):
        if limit and not end:
            raise Undefined(cause)
        if limit and end and limit is not end:
            test = build.compare(relation, end, limit)
            if not work.derived.free_symbols(test):
                guards += must_hold(work, test, cause)
            elif not work.kept(Facts).holds(test):
                raise Unsettled(f"KL({x}, {y}) is infinite unless {brief(test)}; add that after 'assume'")
    for stated, part in zip((own, other), query.subjects):
        if stated.node.name.endswith("Normal"):
            singular = f"KL({x}, {y}) needs densities, but {brief(part)} has a singular covariance, so it has none"
            guards += _regular(work, part, stated.node.args[1], singular)
    return tuple(guards)


def divergence(work: Inference, query: Query) -> Reduction | None:
    (x, y), t, caption = query.subjects, fresh_local("t", query.node), with_unit("KL divergence", query)
    laws = [_law(work, part, query.conditions) for part in (x, y)]
    found = [(own, None) if own else _marginal(work, part, query.conditions, t) for own, part in zip(laws, (x, y))]
    if not (found[0] and found[1]) or found[0][0].values is not None or found[1][0].values is not None:
        return None
    (own, p), (other, q) = found[0], found[1]
    guards = _covering(work, query, own, other)
    i = fresh_local("i", query.node, own.node, other.node)
    if (
        (first := _coordinate(own, i))
        and (second := _coordinate(other, i))
        and first.node.args[1] is not second.node.args[1]
    ):
        term = settled(first.formula(INFORMATION["Normal"].divergence, other=second))
        total = from_nats(build.fold("sum", i, build.span(ONE, build.rows(column(x))), simplify(term)), query.base)
        said = Step(("The entries are independent normal variables under both laws, so their divergences add.",))
        return Reduction(total, caption, (said,), guards)
    if own.family and own.family is other.family and not (p or q):
        needs = INFORMATION[own.node.name].needs
        test = needs and own.formula(f"assume {needs}", other=other)
        if not test or test.args[0] is test.args[1] or work.kept(Facts).holds(test):
            formula, step = _by_record(work, query, own, other, column(x))
            return Reduction(formula, caption, (step,), guards)
    if not x.is_scalar:
        return None
    if own.family and INFORMATION[own.node.name].entropy and not (p or q):
        with suppress(Unsettled):
            cross = from_nats(work.expectation(_surprise(other, x), query.conditions), query.base)
            formula = build.sub(cross, work.ask(entropy_of(query, [x], query.conditions)))
            formula, step = _chain(work, query, Link("=", formula, ("the cross-entropy, less the entropy",)))
            return Reduction(formula, caption, (step,), guards)
    less, more = (
        build.neg(build.entrywise("log", known)) if known else _surprise(stated, t)
        for stated, known in ((own, p), (other, q))
    )
    total = _total(own, t, _weighted(p or own.density(t), build.sub(more, less)))
    return Reduction(from_nats(total, query.base), caption, guards=guards)

"""The law of an expression, and the formulas and steps that the measures make from a law."""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import suppress

from derive.algebra.simplify import simplify
from derive.algebra.simplify.as_written import negative, plus, summands
from derive.core import build
from derive.core.build import ZERO
from derive.core.information_formulas import INFORMATION
from derive.core.programme import conjuncts
from derive.core.queries import Query
from derive.core.steps import Link, Phrase, Step, chained, listed
from derive.core.substitute import replaced, transform, unfold
from derive.core.tree import Node
from derive.core.unparse import brief
from derive.probability.gaussian.gaussian_queries import normal, normal_law
from derive.probability.inference import Inference
from derive.probability.information.units import from_nats
from derive.probability.model.common_formulas import column, determinant, settled
from derive.probability.model.stated_laws import Law
from derive.probability.moments import derived_laws
from derive.probability.moments.model_view import Facts, ModelView
from derive.probability.posteriors import posterior_queries
from derive.solve.by_hand.provisos import Stuck


def fixed_law(work: Inference, u: Node, events: Sequence[Node]) -> Law | None:
    """Of an expression given the events, if it has nothing random in it."""
    plain = ModelView(work.kept(Facts))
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
            view = ModelView(plain.facts, events)
            if view.units(u) and view.is_closed(u) and (found := derived_laws.law_of(view, u)):
                view.require_possible()
                return found[0]
    return None


def has_density(work: Inference, u: Node, spread: Node, cause: str = "") -> tuple[Node, ...]:
    cause = cause or f"{brief(u)} has a singular covariance, so it has no density and its entropy is infinite, −∞"
    return work.guard(build.compare(">", determinant(spread), ZERO), cause)


def surprise(own: Law, x: Node) -> Node:
    """Minus the log density."""
    record = INFORMATION.get(own.node.name)
    if record and record.surprise:
        return settled(own.formula(record.surprise, x))
    return plus(map(negative, summands(settled(posterior_queries.log_density(own, x) or ZERO)))) or ZERO


def chain(work: Inference, query: Query, *links: Link) -> tuple[Node, tuple[Step, ...]]:
    """The last line, and the steps to it. Where all is in symbols, the moments are put in and the line is tidied."""
    last = links[-1].node
    read = [work.definitions.get(name) for name in work.derived.depends_on(last)]
    if work.derived.free_symbols(last) and not any(own and own.given for own in read) and not work.is_random(last):
        opened = transform(last, lambda part: _moment(work, part))
        links += (Link("=", simplify(opened)),) * (opened is not last or last.contains("eye", "zeros"))
    elif links[1:]:
        # The numbers go into the formula on a line of their own, so it is not stated here too.
        reason = links[-1].rule
        said = [Step(("This gives the formula below, ", *reason, "."))] if reason else []
        return last, (chained(query.node, links[:-1]), *said)
    return links[-1].node, (chained(query.node, links),)


def _moment(work: Inference, node: Node) -> Node:
    """The formula of a name that stands for a query, if nothing guards it."""
    own = work.definitions.get(node.name) if node.op == "name" and node.name in work.labels else None
    if not own or not own.formula or work.guards.get(node.name):
        return node
    return transform(own.formula, lambda part: _moment(work, part))


def by_record(work: Inference, query: Query, own: Law, other: Law | None, x: Node) -> tuple[Node, tuple[Step, ...]]:
    """The family's formula, and the step to it from the mean of the logarithm."""
    record = INFORMATION[own.node.name]

    def formula(text: str) -> Node:
        return settled(own.formula(text, x, other))

    def mean(node: Node) -> Node:
        return Query("E", (node,), query.conditions).node

    if other:
        ratio = formula(record.log_ratio) if record.log_ratio else build.sub(surprise(other, x), surprise(own, x))
        first = Link("=", from_nats(mean(ratio), query.base), ("the mean of the log ratio of the two distributions",))
    else:
        first = Link("=", from_nats(mean(surprise(own, x)), query.base), ("the mean of minus the log density",))
    uses: list[Phrase] = [
        (mean(formula(text)), " = ", formula(value)) for text, value in record.uses if other or "m2" not in text
    ]
    reason: Phrase = ("as ", *listed(list(dict.fromkeys(uses)))) if uses else ()
    result = from_nats(formula(record.divergence if other else record.entropy), query.base)
    return chain(work, query, first, Link("=", result, reason))


def weighted(density: Node, log: Node) -> Node:
    """A density by cases may be 0 on part of its interval."""
    choice = next((part for part in density.walk() if part.op == "cases"), None)
    if choice is None:
        return build.mul(density, log)
    test, *branches = choice.args
    pieces = [[settled(replaced(part, choice, branch)) for part in (density, log)] for branch in branches]
    return build.make("cases", test, *[ZERO if simplify(piece[0]) is ZERO else weighted(*piece) for piece in pieces])


def marginal(work: Inference, u: Node, events: Sequence[Node], t: Node) -> tuple[Law, Node] | None:
    """A variable's own law, for its kind and its fixed support, and its density at t with its parents summed out."""
    with suppress(Stuck):
        own = ModelView(work.kept(Facts)).law(u)
        is_fixed = own and own.values is None and not any(end and work.is_random(end) for end in own.support)
        if own and is_fixed and u.is_scalar and not any(u in event.walk() for event in events):
            density = work.ask(Query("density", (build.compare("=", u, t),), tuple(events)))
            # The sum keeps to the support, so a test for that can go.
            opened = with_moments(work, density)
            is_tested = opened.op == "cases" and set(conjuncts(opened.args[0])) <= set(own.within_support(t))
            return own, opened.args[1] if is_tested else density
    return None


def with_moments(work: Inference, answer: Node) -> Node:
    return unfold(transform(answer, lambda part: _moment(work, part)), lambda _: None)

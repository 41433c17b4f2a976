"""The KL divergence between variables that each have a family or a density."""

from __future__ import annotations

from contextlib import suppress

from derive.algebra.simplify import simplify
from derive.core import build
from derive.core.build import ONE, ZERO
from derive.core.errors import Undefined, Unsettled
from derive.core.information_formulas import INFORMATION
from derive.core.queries import Query
from derive.core.steps import Link, Step
from derive.core.substitute import fresh_local
from derive.core.tree import Node
from derive.core.unparse import brief
from derive.probability.finite.specialising import entry
from derive.probability.gaussian.gaussian_queries import normal
from derive.probability.inference import Inference, Reduction
from derive.probability.information.law_formulas import (
    by_record,
    chain,
    fixed_law,
    has_density,
    marginal,
    surprise,
    weighted,
)
from derive.probability.information.units import entropy_of, from_nats, with_unit
from derive.probability.model.common_formulas import column, settled
from derive.probability.model.stated_laws import Law
from derive.probability.moments.model_view import Facts


def _coordinate(own: Law, i: Node) -> Law | None:
    """The law of entry i of a normal vector whose covariance is written as a diagonal matrix."""
    if own.node.name != "MultivariateNormal":
        return None
    mean, spread = own.node.args
    if spread.op not in ("eye", "diag") or not spread.args[0].shape.is_column:
        return None
    variance = ONE if spread.op == "eye" else entry(spread.args[0], i)
    return Law(normal(ZERO if mean.op == "zeros" else entry(mean, i), variance), own.variable)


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
                guards += work.guard(test, cause)
            elif not work.kept(Facts).holds(test):
                raise Unsettled(f"KL({x}, {y}) is infinite unless {brief(test)}; add that after 'assume'")
    for stated, part in zip((own, other), query.subjects):
        if stated.is_normal:
            singular = f"KL({x}, {y}) needs densities, but {brief(part)} has a singular covariance, so it has none"
            guards += has_density(work, part, stated.node.args[1], singular)
    return tuple(guards)


def divergence(work: Inference, query: Query) -> Reduction | None:
    (x, y), t, caption = query.subjects, fresh_local("t", query.node), with_unit("KL divergence", query)
    laws = [fixed_law(work, part, query.conditions) for part in (x, y)]
    found = [(own, None) if own else marginal(work, part, query.conditions, t) for own, part in zip(laws, (x, y))]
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
            formula, steps = by_record(work, query, own, other, column(x))
            return Reduction(formula, caption, steps, guards)
    if not x.is_scalar:
        return None
    if own.family and not (p or q):
        with suppress(Unsettled):
            cross = from_nats(work.expectation(surprise(other, x), query.conditions), query.base)
            formula = build.sub(cross, work.ask(entropy_of(query, [x], query.conditions)))
            formula, steps = chain(work, query, Link("=", formula, ("the cross-entropy, less the entropy",)))
            return Reduction(formula, caption, steps, guards)
    less, more = (
        build.neg(build.entrywise("log", known)) if known else surprise(stated, t)
        for stated, known in ((own, p), (other, q))
    )
    total = own.over_support(t, weighted(p or own.density(t), build.sub(more, less)))
    return Reduction(from_nats(total, query.base), caption, guards=guards)

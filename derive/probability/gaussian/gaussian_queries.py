"""Queries on a linear-Gaussian model: moments of affine expressions, densities, and the rest by a normal law."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import suppress

from derive.core import build
from derive.core.build import ONE
from derive.core.errors import Unsettled
from derive.core.queries import Query, law
from derive.core.steps import Step
from derive.core.substitute import substitute, with_parts
from derive.core.tree import SINGLE, Node, Size
from derive.core.unparse import brief
from derive.probability.gaussian.affine_terms import NotLinear
from derive.probability.gaussian.gaussian_network import GaussianNet
from derive.probability.inference import Inference, Reduction
from derive.probability.model.common_formulas import column, stack
from derive.probability.model.stated_laws import Law
from derive.probability.model.variables import Variable
from derive.probability.moments.model_view import Facts
from derive.probability.updated_model import Updated


def normal_law(work: Inference, node: Node, conditions: Sequence[Node] = ()) -> tuple[Node, Node] | None:
    """The mean (a column) and the covariance of an opened expression given the conditions, if it is normal."""
    network: GaussianNet = work.kept(GaussianNet)
    given, node = tuple(conditions), column(node)
    try:
        if not network.upstream((node,)) or node.shape.is_matrix:
            return None
        network.upstream(given)
        return network.mean(node, given), network.covariance(node, node, given)
    except NotLinear:
        return None


def normal(mean: Node, covariance: Node) -> Node:
    return law("Normal" if mean.is_scalar else "MultivariateNormal", (mean, covariance))


def answer(work: Inference, query: Query) -> Reduction | None:
    network: GaussianNet = work.kept(GaussianNet)
    try:
        network.upstream(query.conditions)
    except NotLinear:
        return None
    for rule in (_linear, _density, _by_its_law):
        with suppress(NotLinear, Unsettled):
            if found := rule(network, query):
                return network.guarded(found, query.conditions)
    return None


def _linear(network: GaussianNet, query: Query) -> Reduction | None:
    if query.kind not in ("E", "Var", "Cov") or query.subjects[0].shape.is_matrix:
        return None
    if any(part.op in ("compare", "logic") for part in query.subjects) or not network.upstream(query.subjects):
        return None
    u, v = query.subjects[0], query.subjects[-1]
    return (
        network.mean_rule(u, query.conditions) if query.kind == "E" else network.covariance_rule(u, v, query.conditions)
    )


def _density(network: GaussianNet, query: Query) -> Reduction | None:
    """Of the latest observation given the earlier ones, times theirs."""
    if query.kind != "density":
        return None
    network.upstream(query.subjects)
    observed, value, earlier = network.split(query.subjects)
    given = (*query.conditions, *earlier)
    mean, covariance = network.mean(observed, given), network.covariance(observed, observed, given)
    density = Law(normal(mean, covariance), observed).density(value)
    for part in density.walk():
        if part.op == "inv":
            network.work.failures[part] = f"{brief(observed)} has a singular covariance, so it has no density"
    if not earlier:
        return Reduction(density, "Normal density")
    before = Query("density", earlier, query.conditions)
    last = Query("density", (build.compare("=", observed, value),), given)
    factors = [
        network.work.once(before.node, lambda: _density(network, before) or Reduction(ONE)),
        network.work.once(last.node, lambda: Reduction(density, "Normal density")),
    ]
    return Reduction(build.mul(*factors), "Product rule")


def _cores(network: GaussianNet, node: Node) -> Iterator[Node]:
    """The largest affine parts of the node."""
    with suppress(NotLinear):
        yield from [node] * bool(network.reader.terms(node))
        return
    if not node.args or node.op == "index" or node.reads_locals:
        raise NotLinear
    for arg in node.args:
        yield from _cores(network, arg)


def _by_its_law(network: GaussianNet, query: Query) -> Reduction | None:
    """A query that reads normal expressions is asked again of one variable that has their joint law."""
    work = network.work

    def one_sided(event: Node) -> Node:
        if event.op != "compare" or not all(map(work.is_random, event.args)):
            return event
        return build.compare(event.relation, build.sub(*event.args), build.ZERO)

    subjects = tuple(map(one_sided, query.subjects))
    cores = list(dict.fromkeys(core for subject in subjects for core in _cores(network, subject)))
    blocks = network.upstream(tuple(cores))
    if len(cores) > 1:
        cores = list(dict.fromkeys(block for core in cores for block in network.blocks(core)))
    if not cores or not all(core.shape.is_column for core in cores):
        return None
    joint = stack(cores)
    if cores[1:] and query.kind not in ("E", "Var", "Cov"):
        return None
    if not query.conditions and (cores[1:] or (joint in work.model.variables and len(blocks) == 1)):
        return None
    name, values, before = work.stand_for(joint), {}, Size(0)
    for core in cores:
        first, before = build.size_node(before.plus(SINGLE)), before.plus(core.shape.rows)
        last = build.size_node(before)
        values[core] = build.index(name, first if core.is_scalar else build.span(first, last)) if cores[1:] else name
    stated = normal(network.mean(joint, query.conditions), network.covariance(joint, joint, query.conditions))
    subjects = tuple(with_parts(subject, values) for subject in subjects)
    if any(free is not name and work.is_random(free) for subject in subjects for free in subject.free):
        return None
    asked, (mean, spread), facts = query._replace(subjects=subjects, conditions=()), stated.args, Facts(work)
    # With variance 0 it is a constant, which does take one value with positive probability.
    at_mean = asked._replace(subjects=tuple(substitute(subject, {name: mean}) for subject in subjects)).node
    inner = Updated(work, [Variable(name, Law(stated, name), (), work.place)], query.conditions)
    if joint.is_scalar and query.kind != "density" and facts.holds(build.compare("=", spread, build.ZERO)):
        found = inner.stated(inner.reduced(at_mean))
        return found._replace(steps=(Step(("As its variance is 0, ", joint, " is equal to its mean.")),))
    found = inner.stated(inner.reduced(asked.node))
    has_event = joint.is_scalar and query.kind != "density" and any(part.contains("compare") for part in subjects)
    if has_event and not facts.holds(varies := build.compare(">", spread, build.ZERO)):
        formula = build.make("cases", varies, found.formula, inner.reduced(at_mean).formula)
        return Reduction(formula, "A normal variable is a constant if its variance is 0", guards=found.guards)
    given = " given the observations" * bool(query.conditions)
    said = Step(("As a linear function of jointly normal variables, ", joint, f" is normal{given}."))
    return found._replace(steps=(said, *found.steps))

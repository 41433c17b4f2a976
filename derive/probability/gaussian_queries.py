"""Queries on a linear-Gaussian model: moments of affine and quadratic expressions, densities, and the rest by a law."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import suppress

from derive.algebra.simplify.as_written import negative, plus, product
from derive.core import build
from derive.core.build import ONE
from derive.core.queries import Query, law
from derive.core.steps import Step
from derive.core.substitute import replaced
from derive.core.tree import Node
from derive.core.unparse import brief
from derive.probability.affine_terms import NotLinear, column
from derive.probability.gaussian_network import Network, transposed
from derive.probability.inference import Inference, Reduction
from derive.probability.model import Variable
from derive.probability.stated_laws import Law
from derive.probability.updated_model import Updated


def normal_law(work: Inference, node: Node, conditions: Sequence[Node] = ()) -> tuple[Node, Node] | None:
    """The mean (a column) and the covariance of an opened expression given the conditions, if it is normal."""
    network: Network = work.kept(Network)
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
    network: Network = work.kept(Network)
    try:
        network.upstream(query.conditions)
    except NotLinear:
        return None
    for rule in (_linear, _quadratic, _density, _by_its_law):
        with suppress(NotLinear):
            if found := rule(network, query):
                return network.guarded(found, query.conditions)
    return None


def _linear(network: Network, query: Query) -> Reduction | None:
    if query.kind not in ("E", "Var", "Cov") or query.subjects[0].shape.is_matrix:
        return None
    if any(part.op in ("compare", "logic") for part in query.subjects) or not network.upstream(query.subjects):
        return None
    u, v = query.subjects[0], query.subjects[-1]
    return (
        network.mean_rule(u, query.conditions) if query.kind == "E" else network.covariance_rule(u, v, query.conditions)
    )


def _inner_products(network: Network, node: Node, scale: Node = ONE) -> Iterator[tuple[Node, Node, Node | None]]:
    """A scalar as terms c*u'*v, with affine u and v. A term that is itself affine has no v."""
    is_random = network.work.is_random
    with suppress(NotLinear):
        network.reader.terms(node)
        yield from [(scale, node, None)]
        return
    match node.op, node.args:
        case "add" | "sub", (a, b):
            yield from _inner_products(network, a, scale)
            yield from _inner_products(network, b, scale if node.op == "add" else negative(scale))
        case "neg", (a,):
            yield from _inner_products(network, a, negative(scale))
        case "mul", (a, b) if not (is_random(a) and is_random(b)):
            fixed, rest = (b, a) if is_random(a) else (a, b)
            yield from _inner_products(network, rest, product(scale, fixed))
        case "div", (a, b) if not is_random(b):
            yield from _inner_products(network, a, build.div(scale, b))
        case "mul" | "matmul", (a, b):
            yield scale, column(a), b
        case "pow", (a, build.TWO):
            yield (scale, *[column(a.args[0]) if a.op == "norm" else a] * 2)  # type: ignore[misc]
        case "reduce", (a,) if node.kind == "sum" and a.op == "pow" and a.args[1] is build.TWO:
            yield scale, column(a.args[0]), column(a.args[0])
        case _:
            raise NotLinear


def _quadratic(network: Network, query: Query) -> Reduction | None:
    if query.kind not in ("E", "Var", "Cov") or not all(subject.is_scalar for subject in query.subjects):
        return None
    left, right = (list(_inner_products(network, query.subjects[side])) for side in (0, -1))
    factors = tuple(factor for _, *pair in (*left, *right) for factor in pair if factor)
    if any(factor.op in ("compare", "logic") or factor.shape.is_matrix for factor in factors):
        return None
    network.upstream(factors)

    def mean(u: Node) -> Node:
        return network.mean(u, query.conditions) if network.blocks(u) else u

    def cov(u: Node, v: Node) -> Node:
        return network.covariance(u, v, query.conditions)

    def trace(*matrices: Node) -> Node:
        whole = product(*matrices)
        return whole if whole.is_scalar else build.make("tr", whole)

    terms = []
    if query.kind == "E":
        for c, u, v in left:
            both = build.add(trace(cov(u, v)), product(transposed(mean(u)), mean(v))) if v else mean(u)
            terms.append(product(c, both))
        return Reduction(plus(terms) or build.ZERO, "Mean of a quadratic form")
    for c, u, v in left:
        for d, p, q in right:
            # A term varies by each factor's deviation times the other's mean, and by the product of the deviations.
            slopes = [[(mean(b), a), (mean(a), b)] if b else [(ONE, a)] for a, b in ((u, v), (p, q))]
            parts = [product(transposed(m), cov(a, b), n) for m, a in slopes[0] for n, b in slopes[1]]
            if v and q:
                parts += [trace(cov(u, p), cov(q, v)), trace(cov(u, q), cov(p, v))]
            counted = [product(build.number(parts.count(part)), part) for part in dict.fromkeys(parts)]
            terms.append(product(c, d, plus(counted) or build.ZERO))
    return Reduction(plus(terms) or build.ZERO, "Isserlis' theorem, for the moments of normal variables")


def _density(network: Network, query: Query) -> Reduction | None:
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


def _cores(network: Network, node: Node) -> Iterator[Node]:
    """The largest affine parts of the node."""
    with suppress(NotLinear):
        yield from [node] * bool(network.reader.terms(node))
        return
    if not node.args or node.op == "index" or node.reads_locals:
        raise NotLinear
    for arg in node.args:
        yield from _cores(network, arg)


def _by_its_law(network: Network, query: Query) -> Reduction | None:
    """A query that reads one normal expression is asked again of a variable that has its law."""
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
    if len(cores) != 1 or not cores[0].shape.is_column:
        return None
    (core,) = cores
    if core in work.model.variables and len(blocks) == 1 and not query.conditions:
        return None
    stated = normal(network.mean(core, query.conditions), network.covariance(core, core, query.conditions))
    name = work.stand_for(core)
    inner = Updated(work, [Variable(name, Law(stated, name), (), work.place)], query.conditions)
    asked = query._replace(subjects=tuple(replaced(subject, core, name) for subject in subjects), conditions=())
    found = inner.stated(inner.reduced(asked.node))
    said = Step(("As a linear function of jointly normal variables, ", core, " is normal", *given_words(query), "."))
    return found._replace(steps=(said, *found.steps))


def given_words(query: Query) -> tuple[str, ...]:
    return (" given the observations",) * bool(query.conditions)

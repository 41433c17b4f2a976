"""Queries with evidence on a parameter, which are asked again of the updated model; named distributions; modes."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress

from derive.algebra.simplify.as_written import negative, plus, product
from derive.core import build
from derive.core.conjugate_forms import MODES, SCORES
from derive.core.errors import Unsettled
from derive.core.programme import Programme, conjuncts
from derive.core.queries import Query, is_event, law
from derive.core.sheet import Symbol
from derive.core.steps import Step
from derive.core.substitute import fresh_local, fresh_name, substitute
from derive.core.tree import Node
from derive.core.unparse import brief
from derive.probability.conjugate_updates import Posterior, Update
from derive.probability.gaussian_network import stack
from derive.probability.gaussian_queries import normal, normal_law
from derive.probability.inference import Inference, Reduction
from derive.probability.observations import Evidence, evidence_in, range_tests, remaining, require, truth
from derive.probability.stated_laws import Law
from derive.probability.updated_model import Updated

Way = Callable[[Update], Posterior | None]


class _Updates:
    """Each set of events is taken in once, however many queries have it."""

    def __init__(self, work: Inference) -> None:
        self.work = work
        self._known: dict[tuple, tuple[Posterior | None, Updated] | None] = {}

    def of(self, evidence: Evidence, way: Way) -> tuple[Posterior | None, Updated] | None:
        key = (evidence.unknown, evidence.events, way)
        if key not in self._known:
            posterior = way(Update(self.work, evidence)) if evidence.unknown else None
            variables = [
                own._replace(law=posterior.law) if posterior and own.node is posterior.law.variable else own
                for own in remaining(self.work, evidence)
            ]
            is_known = posterior or not evidence.unknown
            self._known[key] = (posterior, Updated(self.work, variables, evidence.events)) if is_known else None
        return self._known[key]


def _require_possible(work: Inference, evidence: Evidence) -> None:
    cause = f"the condition {' and '.join(map(brief, evidence.events))} is impossible"
    for seen in evidence.observations:
        for test in range_tests(seen):
            if not work.is_random(test):
                require(work, test, f"{cause}: {seen.law.node.name} never gives such a value")
        if seen.law.is_discrete and not work.is_random(seen.law.node):
            least = seen.over_all("min", seen.law.density(seen.value))
            require(work, build.compare(">", least, build.ZERO), f"{cause}: it has probability 0")


def _asked_again(work: Inference, query: Query, way: Way, wanted: Callable[[Evidence], bool]) -> Reduction | None:
    for evidence in filter(wanted, evidence_in(work, query.conditions, query.subjects)):
        if found := work.kept(_Updates).of(evidence, way):
            rest = [evidence.put_in(event) for event in query.conditions if event not in evidence.events]
            asked = query._replace(subjects=tuple(map(evidence.put_in, query.subjects)), conditions=tuple(rest))
            _require_possible(work, evidence)
            with suppress(Unsettled):
                return found[1].stated(found[1].reduced(asked.node))
    return None


def _is_read(work: Inference, evidence: Evidence, nodes: Sequence[Node]) -> bool:
    return evidence.unknown in work.model.ancestry(*nodes)


def conjugate(work: Inference, query: Query) -> Reduction | None:
    def wanted(evidence: Evidence) -> bool:
        # A normal parameter with more evidence to come is part of a network, which is worked as a whole.
        is_normal = evidence.unknown and evidence.unknown.law.node.name.endswith("Normal")
        return bool(evidence.unknown) and not (is_normal and len(evidence.events) < len(query.conditions))

    return _asked_again(work, query, Update.conjugate, wanted)


def marginal(work: Inference, query: Query) -> Reduction | None:
    return _evidence(work, query, Update.conjugate)


def with_values(work: Inference, query: Query) -> Reduction | None:
    """Observed variables with no unknown above them only give their values to their children."""
    return _asked_again(work, query, Update.conjugate, lambda evidence: not evidence.unknown)


def by_integrals(work: Inference, query: Query) -> Reduction | None:
    found = _asked_again(work, query, Update.by_integral, lambda evidence: bool(evidence.unknown))
    return found or _evidence(work, query, Update.by_integral)


def _evidence(work: Inference, query: Query, way: Way) -> Reduction | None:
    """The density of observations, with the parameter that they share integrated out."""
    if query.kind not in ("P", "density") or query.conditions:
        return None
    for evidence in evidence_in(work, query.subjects, ()):
        first, *others = evidence.observations
        if not evidence.unknown or (query.kind == "P" and not all(own.law.is_discrete for own in (first, *others))):
            continue
        is_single = not (others or first.loops)
        is_normal = evidence.unknown.law.node.name.endswith("Normal") and way is Update.conjugate
        if is_normal and (not first.loops or len(evidence.events) < len(query.subjects)):
            continue
        tests = Update(work, evidence).range_tests()
        if broken := next((test for test in tests if truth(work, test) is False), None):
            work.require(build.compare("=", broken, build.ZERO), "this was worked for a value that is out of range")
            return Reduction(build.ZERO, "The value is out of range")
        rest = [evidence.put_in(event) for event in query.subjects if event not in evidence.events]
        if is_single and not rest and (mean := _chance(work, first.law, first.value)):
            found = mean
        elif update := work.kept(_Updates).of(evidence, way):
            found = update[0].evidence()
            if rest:
                own = work.once(query._replace(subjects=evidence.events).node, update[0].evidence)
                found = Reduction(build.mul(own, update[1].ask(query._replace(subjects=tuple(rest)))), "Product rule")
        else:
            continue
        for test in tests:
            require(work, test, "a value is outside the range of its distribution")
        return found
    return None


def _chance(work: Inference, own: Law, value: Node) -> Reduction | None:
    """The probability of a class is the mean of its parameter."""
    caption = "Total probability"
    if own.node.name == "Categorical" and own.values is None:
        return Reduction(build.index(work.expectation(own.node.args[0]), value), caption)
    if own.node.name == "Bernoulli" and value in (build.ZERO, build.ONE):
        mean = work.expectation(own.node.args[0])
        return Reduction(mean if value is build.ONE else build.sub(build.ONE, mean), caption)
    return None


def _named_law(work: Inference, subject: Node, conditions: Sequence[Node]) -> Law | None:
    own = work.model.variables.get(subject)
    if own and not own.loops and not conditions:
        stated = own.law.node
        if not work.model.parents(own) and stated.name not in ("Any", "Empirical"):
            return own.law
        if stated.name in ("Bernoulli", "Categorical") and not any(map(work.is_random, stated.args[1:])):
            return Law(build.with_argument(stated, 0, work.expectation(stated.args[0])), subject)
    if subject.op == "index" and subject.is_scalar and not conditions and not work.is_random(subject.args[1]):
        above = work.model.variables.get(subject.args[0])
        if above and above.law.node.name == "Dirichlet" and not work.model.parents(above):
            share = build.index(above.law.node.args[0], subject.args[1])
            return Law(law("Beta", (share, build.sub(build.total(above.law.node.args[0]), share))), subject)
    moments = normal_law(work, subject, conditions)
    return moments and Law(normal(*moments), subject)


def distribution(work: Inference, query: Query) -> Reduction | None:
    """Its value is its parameters, and it prints as its law."""
    own = _named_law(work, query.subjects[0], query.conditions)
    if not own or not own.family:
        return None
    parameters = own.node.args
    value = stack(parameters) if all(part.is_scalar for part in parameters) or not parameters[1:] else None
    return Reduction(work.define(own.node, value or build.make("hcat", *parameters)), "The distribution")


def as_density(work: Inference, query: Query) -> Reduction:
    """A distribution with no name is its density at a new symbol."""
    (subject,) = query.subjects
    t = build.name(fresh_name("t", {*work.symbols, *work.definitions, *work.typed.functions}), subject.shape)
    work.symbols[t.name] = Symbol(t, work.place)
    return Reduction(work.ask(Query("density", (build.compare("=", subject, t),), query.conditions)))


def mode(work: Inference, query: Query) -> Reduction | None:
    columns = [subject for subject in query.subjects if subject.shape.is_column]
    if len(columns) < len(query.subjects) or any(map(is_event, columns)):
        return None
    own = _named_law(work, stack(columns), query.conditions)
    if not own or own.node.name not in MODES:
        return None
    formula, needs = MODES[own.node.name]
    family = "normal" if own.node.name.endswith("Normal") else own.node.name
    tests = conjuncts(own.formula(f"assume {needs}")) if needs else ()
    for test in tests:
        require(work, test, f"the density of {brief(own.variable)} has no one greatest value, so it has no mode")
    unsettled = [test for test in tests if truth(work, test) is None]
    steps = [Step(("The mode has this formula where ", _all(unsettled), "."))] if unsettled else []
    if own.node.name in SCORES:
        score = own.formula(SCORES[own.node.name], own.variable)
        said = ("The log of the density has the derivative ", score, ", which is positive only below the mode.")
        steps.append(Step(said))
    return Reduction(own.formula(formula), f"Mode of the {family} distribution", tuple(steps))


def _all(tests: Sequence[Node]) -> Node:
    return build.make("logic", *tests, kind="and") if tests[1:] else tests[0]


def by_search(work: Inference, query: Query) -> Reduction | None:
    """The maximiser of the log of the prior times the likelihood. The evidence is a constant, and is left out."""
    theta = work.model.variables.get(query.subjects[0])
    if not theta or query.subjects[1:] or theta.loops or work.model.parents(theta) or theta.law.is_discrete:
        return None
    evidence = Evidence(theta, (), (), {})
    if query.conditions:
        offers = evidence_in(work, query.conditions, query.subjects)
        whole = (own for own in offers if own.unknown == theta and len(own.events) == len(query.conditions))
        evidence = next(whole, evidence)
    update = Update(work, evidence)
    if len(evidence.events) < len(query.conditions) or not (found := update.joint()):
        return None
    if theta.law.node.name in ("Any", "Empirical", "Dirichlet"):
        return None
    _require_possible(work, evidence)
    logs = [seen.over_all("sum", _log(seen.law, seen.value)) for seen in update.observations]
    t = fresh_local("t", found[0], shape=theta.node.shape)
    objective = substitute(plus([_log(theta.law, theta.node), *logs]) or build.ZERO, {theta.node: t})
    ends = [build.compare(relation, t, end) for relation, end in zip((">=", "<="), found[1:]) if end]
    search = (
        Programme("argmax", (t,), objective, (), tuple(ends)).result(0) if ends else build.make("argmax", t, objective)
    )
    return Reduction(
        search, "Maximise the log of the prior times the likelihood" if logs else "Maximise the log density"
    )


def _log(own: Law, x: Node) -> Node:
    """Of the density. The factors of a family's are not negative, so each has its own logarithm."""

    def terms(node: Node) -> Iterator[Node]:
        if node.op in ("mul", "div"):
            yield from terms(node.args[0])
            yield from (term if node.op == "mul" else negative(term) for term in terms(node.args[1]))
        elif node.function == "exp":
            yield node.args[0]
        elif node.op == "pow":
            yield product(node.args[1], build.entrywise("log", node.args[0]))
        elif node is not build.ONE:
            yield build.entrywise("log", node)

    if not own.family or own.values:
        return build.entrywise("log", own.density(x))
    letters = [build.local(f"parameter {k}", part.shape) for k, part in enumerate(own.node.args)]
    logs = plus(terms(own._replace(node=build.rebuild(own.node, letters)).density(x))) or build.ZERO
    return substitute(logs, dict(zip(letters, own.node.args)))

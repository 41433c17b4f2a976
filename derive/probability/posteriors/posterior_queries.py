"""Queries with evidence on a parameter, which are asked again of the updated model; named distributions; modes."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress

from derive.algebra.simplify.as_written import negative, plus, product, summands
from derive.core import build
from derive.core.conjugate_forms import MODES, SCORES
from derive.core.errors import Undefined, Unsettled
from derive.core.programme import Programme, conjuncts
from derive.core.queries import Query, is_event, law, whole
from derive.core.sheet import Symbol
from derive.core.steps import Step
from derive.core.substitute import fresh_name, replaced, substitute
from derive.core.tree import Node
from derive.core.unparse import brief
from derive.probability.gaussian.gaussian_queries import normal, normal_law
from derive.probability.inference import Inference, Reduction
from derive.probability.model.common_formulas import all_of, only_if, settled, stack
from derive.probability.model.stated_laws import Law
from derive.probability.model.variables import Variable
from derive.probability.moments.derived_laws import law_of
from derive.probability.moments.model_view import Facts, ModelView
from derive.probability.posteriors.conjugate_updates import Posterior, Update
from derive.probability.posteriors.observations import Evidence, Observation, evidence_in, range_tests, remaining
from derive.probability.updated_model import Updated
from derive.solve.by_hand.provisos import Stuck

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
                Variable(posterior.law.variable, posterior.law, (), own.place)
                if posterior and own == evidence.unknown
                else own
                for own in remaining(self.work, evidence)
            ]
            is_known = posterior or not evidence.unknown
            self._known[key] = (posterior, Updated(self.work, variables, evidence.events)) if is_known else None
        return self._known[key]


def _possible(work: Inference, evidence: Evidence) -> Iterator[Node]:
    """The guards that the observations can happen."""
    cause = f"the condition {' and '.join(map(brief, evidence.events))} is impossible"
    for seen in evidence.observations:
        for test in range_tests(seen):
            if not work.is_random(test):
                yield from work.guard(test, f"{cause}: {seen.law.node.name} never gives such a value")
        for test in Facts(work).weight_tests(seen.law, seen.value) if not work.is_random(seen.law.node) else ():
            yield from work.guard(seen.over_all("min", test), f"{cause}: it has probability 0")


def _asked_again(work: Inference, query: Query, way: Way, wanted: Callable[[Evidence], bool]) -> Reduction | None:
    for evidence in filter(wanted, evidence_in(work, query.conditions, query.subjects)):
        if found := work.kept(_Updates).of(evidence, way):
            rest = [evidence.put_in(event) for event in query.conditions if event not in evidence.events]
            asked = query._replace(subjects=tuple(map(evidence.put_in, query.subjects)), conditions=tuple(rest))
            with suppress(Unsettled):
                answer = found[1].stated(found[1].reduced(asked.node))
                guards = (*_possible(work, evidence), *answer.guards)
                if work.labels.get(answer.formula.name, asked.node).name == "density" and query.kind == "distribution":
                    work.guards[answer.formula.name] += guards
                return answer._replace(guards=guards)
    return None


def updated(work: Inference, query: Query) -> Reduction | None:
    """Updates a conjugate prior; or any prior, where all the evidence depends on it and holds a plate."""

    def is_plate(evidence: Evidence) -> bool:
        is_all = evidence.unknown and evidence.events == query.conditions
        return bool(is_all) and query.kind != "mode" and any(seen.loops for seen in evidence.observations)

    def wanted(evidence: Evidence) -> bool:
        # A normal parameter with more evidence to come is part of a network, which is worked as a whole.
        is_normal = evidence.unknown and evidence.unknown.law.is_normal
        return bool(evidence.unknown) and not (is_normal and len(evidence.events) < len(query.conditions))

    if not query.conditions:
        return _evidence(work, query, Update.by_integral, _moves_an_end)
    found = _asked_again(work, query, Update.conjugate, wanted)
    return found or _asked_again(work, query, Update.by_integral, is_plate)


def marginal(work: Inference, query: Query) -> Reduction | None:
    return _evidence(work, query, Update.conjugate)


def with_values(work: Inference, query: Query) -> Reduction | None:
    """Observed variables with no unknown above them only give their values to their children."""
    return _asked_again(work, query, Update.conjugate, lambda evidence: not evidence.unknown)


def by_integrals(work: Inference, query: Query) -> Reduction | None:
    found = _asked_again(work, query, Update.by_integral, lambda evidence: bool(evidence.unknown))
    return found or _evidence(work, query, Update.by_integral)


def given_their_sum(work: Inference, query: Query) -> Reduction | None:
    """One of several independent Poisson variables is binomial, given their sum."""
    if len(query.conditions) != 1 or (event := query.conditions[0]).relation != "=" or work.is_random(event.args[1]):
        return None
    view, (total, count) = ModelView(Facts(work)), event.args
    with suppress(Stuck, Unsettled):
        units = list(dict.fromkeys(unit for subject in query.subjects for unit in view.units(subject)))
        found, terms = units and law_of(view, total), summands(total)
        if not found or found[0].node.name != "Poisson" or not count.is_scalar or not (own := view.law(x := units[0])):
            return None
        if x is total or not (x in terms or (total.op == "reduce" and total.args[0] is whole(x))):
            return None
        other = {term: build.sub(count, x) for term in terms if term is not x and len(terms) == 2}
        if any(unit not in other for unit in units[1:]):
            return None
        name, share = work.stand_for(x), build.div(own.node.args[0], found[0].node.args[0])
        stated = Law(law("Binomial", (count, share)), name)
        inner = Updated(work, [Variable(name, stated, (), work.place)], query.conditions)
        subjects = tuple(replaced(substitute(subject, other), x, name) for subject in query.subjects)
        answer = inner.stated(inner.reduced(Query(query.kind, subjects).node))
        tests = range_tests(Observation(found[0], count))
        guards = [guard for test in tests for guard in work.guard(test, f"the condition {brief(event)} is impossible")]
        said = Step(("Given the sum of independent Poisson variables, each is binomial: ", x, " is ", stated.node, "."))
        return answer._replace(steps=(said, *answer.steps), guards=(*guards, *answer.guards))
    return None


def _moves_an_end(evidence: Evidence) -> bool:
    """Whether the unknown moves an end of a plate's range, as that of a uniform sample is."""
    ends = [end for seen in evidence.observations if seen.loops for end in seen.law.support]
    return any(end and evidence.unknown and evidence.unknown.node in end.free for end in ends)


def _evidence(work: Inference, query: Query, way: Way, wanted: Callable[[Evidence], bool] = bool) -> Reduction | None:
    """The density of observations, with the parameter that they share integrated out."""
    if query.kind not in ("P", "density") or query.conditions:
        return None
    for evidence in filter(wanted, evidence_in(work, query.subjects, ())):
        first, *others = evidence.observations
        if not evidence.unknown or (query.kind == "P" and not all(own.law.is_discrete for own in (first, *others))):
            continue
        is_single = not (others or first.loops)
        is_normal = evidence.unknown.law.is_normal and way is Update.conjugate
        if is_normal and (not first.loops or len(evidence.events) < len(query.subjects)):
            continue
        tests = Update(work, evidence).range_tests()
        if broken := next((test for test in tests if work.truth_by_givens(test) is False), None):
            still = work.guard(
                build.compare("=", broken, build.ZERO), "this was worked for a value that is out of range"
            )
            return Reduction(build.ZERO, "The value is out of range", guards=still)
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
        if changing := [test for test in tests if work.is_stand_in(test)]:
            return found._replace(formula=only_if(changing, found.formula))
        cause = "a value is outside the range of its distribution"
        return found._replace(guards=tuple(guard for test in tests for guard in work.guard(test, cause)))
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
    moments = normal_law(work, subject, conditions)
    if moments or conditions:
        return moments and Law(normal(*moments), subject)
    with suppress(Stuck):
        found = law_of(ModelView(Facts(work)), subject)
        return found and found[0]
    return None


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
    taken = {*work.symbols, *work.definitions, *work.typed.functions}
    t = build.name(next((letter for letter in "tuv" if letter not in taken), fresh_name("t", taken)), subject.shape)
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
    family = "normal" if own.is_normal else own.node.name
    tests = conjuncts(own.formula(f"assume {needs}")) if needs else ()
    cause = f"the density of {brief(own.variable)} has no one greatest value, so it has no mode"
    guards = tuple(guard for test in tests for guard in work.guard(test, cause))
    unsettled = [test for test in tests if work.truth_by_givens(test) is None]
    steps = [Step(("The mode has this formula where ", all_of(unsettled), "."))] if unsettled else []
    work.conditions[own.formula(formula)] = tuple(test for test in unsettled if not Facts(work).holds(test))
    if own.node.name == "Poisson" and work.truth_by_givens(own.formula("assume r = floor(r) and r > 0")) is not False:
        rate = own.node.args[0]
        steps.append(Step(("Where the rate ", rate, " is a whole number, it is a mode too. The lesser is taken.")))
    if own.node.name in SCORES:
        score = own.formula(SCORES[own.node.name], own.variable)
        said = ("The log of the density has the derivative ", score, ", which is positive only below the mode.")
        steps.append(Step(said))
    return Reduction(own.formula(formula), f"Mode of the {family} distribution", tuple(steps), guards)


def by_search(work: Inference, query: Query) -> Reduction | None:
    """The maximiser of the log of the prior times the likelihood. The evidence is a constant, and is left out."""
    theta = query.subjects[0]
    drawn = work.model.named(theta)
    if len(drawn) != 1 or query.subjects[1:] or work.model.parents(own := drawn[0]):
        return None
    offers = evidence_in(work, query.conditions, query.subjects) if query.conditions else [Evidence(own, (), (), {})]
    evidence = next((each for each in offers if (each.unknown, each.events) == (own, query.conditions)), None)
    if not evidence or not (ends := (update := Update(work, evidence)).ends()):
        return None
    factors = [Observation(own.law, own.node, own.loops), *update.observations]
    terms = {seen: log_density(seen.law, seen.value, theta) for seen in factors}
    logs = plus(seen.over_all("sum", settled(term)) for seen, term in terms.items() if term) or build.ZERO
    if theta not in logs.free:
        raise Undefined(f"the density of {brief(theta)} is flat, so it has no one mode")
    t = build.local(theta.name, theta.shape)
    objective = substitute(logs, {theta: t})
    bounds = tuple(build.compare(relation, t, end) for relation, end in zip((">=", "<="), ends) if end)
    search = (
        Programme("argmax", (t,), objective, (), bounds).result(0) if bounds else build.make("argmax", t, objective)
    )
    caption = (
        "Maximise the log of the "
        + ("prior times the likelihood" if query.conditions else "density")
        + ", less a constant"
    )
    return Reduction(search, caption, guards=tuple(_possible(work, evidence)))


def log_density(own: Law, x: Node, theta: Node | None = None) -> Node | None:
    """With `theta`, only the terms that read it. A family's factors are not negative, so each has a logarithm."""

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
    logs = terms(own._replace(node=build.rebuild(own.node, letters)).density(x))
    logs = (substitute(term, dict(zip(letters, own.node.args))) for term in logs)
    return plus(term for term in logs if not theta or theta in term.free)

"""The posterior of one unknown: in its prior's family where that is conjugate, and otherwise by Bayes' rule."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import NamedTuple

from derive.algebra.simplify.as_written import plus, product
from derive.algebra.simplify.terms import filled
from derive.core import build
from derive.core.build import ONE, ZERO
from derive.core.conjugate_forms import CONJUGATES, LIKELIHOODS, PRIORS
from derive.core.idioms import inverse_of
from derive.core.queries import Query, law, whole
from derive.core.steps import Link, Step
from derive.core.substitute import fresh_local, fresh_name, substitute, transform
from derive.core.tree import Node
from derive.probability.gaussian.affine_terms import AffineReader, NotLinear, Term
from derive.probability.gaussian.gaussian_network import GaussianNet, is_invertible
from derive.probability.gaussian.gaussian_queries import normal
from derive.probability.inference import Inference, Reduction
from derive.probability.model.common_formulas import at_own_values, flipped, is_zero, settled
from derive.probability.model.stated_laws import Law
from derive.probability.moments.model_view import Facts
from derive.probability.posteriors.observations import Evidence, Observation, range_tests


class Posterior(NamedTuple):
    law: Law
    # The density of the observations. It is made only if it is asked for.
    evidence: Callable[[], Reduction]


class Update:
    def __init__(self, work: Inference, evidence: Evidence) -> None:
        assert evidence.unknown
        self.work, self.events, self.tidy = work, evidence.events, work.derived.tidy
        self.theta, self.unknown = whole(evidence.unknown.node), evidence.unknown
        self.prior = _in_family(evidence.unknown.law)
        self.observations = [seen for seen in evidence.observations if self.theta in seen.law.node.free]
        self.others = [seen for seen in evidence.observations if seen not in self.observations]

    def likelihood(self, observations: Sequence[Observation]) -> Node:
        return product(ONE, *[seen.over_all("prod", settled(seen.law.density(seen.value))) for seen in observations])

    def conjugate(self) -> Posterior | None:
        if self.prior.is_normal:
            with suppress(NotLinear):
                self.prior = Law(normal(*self.work.kept(GaussianNet).block(self.theta)), self.theta)
                return self._normal()
        if self.unknown.loops or self.prior.is_normal:
            return None
        name, said = self.prior.node.name, list[Step]()
        if not (found := self._statistics(name)):
            return None
        if (typed := self.prior.node.args[0]).op == "matrix":
            (letter,) = self._letters(["alpha"], [typed], "prior")
            self.prior = self.prior._replace(node=law(name, [self.work.define(letter, typed)]))
            said.append(Step(("Write ", letter, " for the prior's parameters, ", typed, ".")))
        gains, constant = found
        totals = [plus(pair) or ZERO for pair in zip(self.prior.node.args, gains)]
        form = PRIORS[name]
        collected = Law(law(name, totals), self.theta).formula(form.kernel, self.theta)
        letters = self._letters(["alpha"] if name == "Dirichlet" else ["a", "b"], totals)
        steps = (*said, *self._working(collected, law(name, letters)))
        captions = ("The posterior", f"The posterior's {'rate' if name == 'Gamma' else 'second parameter'}")
        names = [self.work.define(*each, steps) for each in zip(letters, totals, captions)]
        posterior = Law(law(name, names), self.theta)
        ratio = build.div(posterior.formula(form.normaliser), self.prior.formula(form.normaliser))
        caption = "Evidence: the posterior's normalising constant over the prior's"
        return Posterior(posterior, lambda: Reduction(product(constant, self.likelihood(self.others), ratio), caption))

    def _statistics(self, family: str) -> tuple[list[Node], Node] | None:
        """What the observations add to each parameter of a conjugate prior, and the likelihood's factor with no θ."""
        gains, constants = [], []
        for seen in self.observations:
            if not (unit := self._at_one(seen, family)):
                return None
            record = CONJUGATES[unit.node.name]
            gains.append([self._summed(seen, self._gain(unit, text, seen.value)) for text in record.gains])
            constants.append(seen.over_all("prod", self.tidy.visit(settled(unit.formula(record.constant, seen.value)))))
        return [plus(each) or ZERO for each in zip(*gains)], product(*constants)

    def _at_one(self, seen: Observation, family: str) -> Law | None:
        """The likelihood's law at θ = 1, if θ stands in it as a conjugate prior needs."""
        record, parameters = CONJUGATES.get(seen.law.node.name), list(seen.law.node.args)
        if not record or record.prior != family:
            return None
        if (values := seen.law.values) is not None:
            # A value that is listed twice has the sum of two probabilities, which is not conjugate.
            k = fresh_local("k", values)
            times = build.total(build.compare("=", values, build.index(values, k)))
            most = build.fold("max", k, build.span(ONE, build.rows(values)), times)
            if not Facts(self.work).holds(build.compare("=", most, ONE)):
                return None
        if (own := parameters[record.position]) is not self.theta:
            if record.prior != "Gamma":
                return None
            own = self.tidy.visit(build.div(own, build.power(self.theta, build.number(record.power))))
        elif record.power != 1:
            return None
        parameters[record.position] = filled("ones", own) if own is self.theta else own
        unit = build.rebuild(seen.law.node, parameters)
        return None if self.theta in unit.free else seen.law._replace(node=unit)

    def _gain(self, unit: Law, text: str, value: Node) -> Node:
        return build.compare("=", unit.values, value) if unit.values else settled(unit.formula(text, value))

    def _summed(self, seen: Observation, term: Node) -> Node:
        """Over the plate, as n − Σ xᵢ and as a list of counts."""
        if not seen.loops:
            return term
        if term.op == "sub" and ONE in term.args:
            return build.sub(*[self._summed(seen, side) for side in term.args])
        if term.kind == "vcat":
            return build.with_argument(term, 2, self._summed(seen, term.args[2]))
        return self.tidy.visit(seen.over_all("sum", term))

    def _normal(self) -> Posterior:
        """Precisions add, and so do precision-weighted means."""
        theta, (mean, covariance) = self.theta, self.prior.node.args
        if not (theta.is_scalar or is_invertible(self.work, covariance)):
            raise NotLinear
        precisions, shifts = [self._over(covariance, None)], [self._over(covariance, mean)] * (not is_zero(mean))
        reader = AffineReader(self.work, lambda node: Term(ONE, node) if node is theta else None)
        for seen in self.observations:
            precision, shift = self._normal_gains(reader, seen)
            precisions.append(precision)
            shifts.append(shift)
        precision = plus(precisions) or ZERO
        shift = plus(shifts) or filled("zeros", mean)
        if theta.is_scalar:
            square, line = product(precision, build.power(theta, build.TWO)), product(shift, theta)
        else:
            square, line = product(flipped(theta), precision, theta), product(flipped(theta), shift)
        collected = build.entrywise("exp", build.add(build.div(build.neg(square), build.TWO), line))
        letters = self._letters(["m", "v" if theta.is_scalar else "S"], (mean, covariance))
        steps = self._working(collected, law(self.prior.node.name, letters))
        spread = self.work.define(letters[1], inverse_of(precision), "The posterior, in which precisions add", steps)
        centre = self.work.define(letters[0], product(spread, shift), "The posterior's mean", steps)
        posterior = Law(law(self.prior.node.name, (centre, spread)), theta)

        def evidence() -> Reduction:
            joint = product(self.likelihood([*self.observations, *self.others]), self.prior.density(theta))
            height = posterior.formula(PRIORS[posterior.node.name].normaliser)
            caption = "Evidence: likelihood times prior over posterior, at the posterior's mean"
            return Reduction(product(height, substitute(joint, {theta: centre})), caption)

        return Posterior(posterior, evidence)

    def _over(self, covariance: Node, factor: Node | None, left: Node = ONE) -> Node:
        """left*inv(covariance)*factor."""
        if covariance.is_scalar:
            top = product(left, factor or ONE)
            if covariance.op == "div" and covariance.args[0] is ONE:
                return product(covariance.args[1], top)
            return top if covariance is ONE else build.div(top, covariance)
        inverse = inverse_of(covariance)
        return product(left, inverse if covariance.op == "matrix" else self.tidy.visit(inverse), factor or ONE)

    def _normal_gains(self, reader: AffineReader, seen: Observation) -> tuple[Node, Node]:
        theta = self.theta
        if not seen.law.is_normal or theta in seen.law.node.args[1].free:
            raise NotLinear
        mean, noise = seen.law.node.args
        if not (noise.is_scalar or is_invertible(self.work, noise)):
            raise NotLinear
        offset = self.tidy.visit(transform(mean, lambda part: filled("zeros", part) if part is theta else part))
        gap = build.sub(seen.value, offset) if self.tidy.terms(offset) else seen.value
        is_design = len(seen.loops) == 1 and mean.is_scalar and not theta.is_scalar
        terms = reader.listed(mean, *seen.loops[0]) if is_design else reader.terms(mean)
        if any(term.source is not theta for term in terms):
            raise NotLinear
        is_seen_directly = all(term.coefficient.is_scalar for term in terms) and not theta.is_scalar
        if is_seen_directly and (is_design or not seen.loops) and len(self.observations) == 1:
            raise NotLinear  # As of a Gaussian process, where the course takes the Schur complement.
        design = self._design(terms)
        if is_design:
            index, source = seen.loops[0]
            gap = reader.vector(gap, index, source)
            noise = build.make("diag", reader.vector(noise, index, source)) if index in noise.free else noise
        gains = [self._over(noise, factor, flipped(design)) for factor in (design, gap)]
        if design.is_scalar and design is not ONE and noise.is_scalar:
            gains[0] = self._over(noise, build.power(design, build.TWO))
        precision, shift = gains if is_design else [self._summed(seen, gain) for gain in gains]
        return precision, shift

    def _design(self, terms: Sequence[Term]) -> Node:
        if all(term.picks.is_integer for term in terms) and (width := self.work.whole_number(build.rows(self.theta))):
            columns = {int(term.picks.value): term.coefficient for term in terms}
            if build.rows(self.theta).is_integer and max(columns) <= width and min(columns) >= 1:
                blank = filled("zeros", terms[0].coefficient)
                return build.make("hcat", *[columns.get(k + 1, blank) for k in range(width)])
        return plus(term.whole_matrix for term in terms) or ZERO

    def _letters(self, stems: Sequence[str], likes: Sequence[Node], mark: str = "post") -> list[Node]:
        sheet = self.work.typed
        taken = {*sheet.definitions, *sheet.symbols, *[label.name for label in self.work.labels.values()]}
        mark = fresh_name(mark, {name.partition("_")[2] for name in taken if name.partition("_")[0] in stems})
        return [build.name(f"{stem}_{mark}", like.shape) for stem, like in zip(stems, likes)]

    def _bayes(self, kernel: Node) -> Step:
        theta = self.theta
        at_theta = at_own_values([theta])
        factors = [Query("density", at_theta).node, Query("density", self.events, (theta,)).node]
        links = (
            Link("∝", build.mul(*factors), ("Bayes' rule",)),
            Link("∝", build.mul(kernel, self.likelihood(self.observations)), ("the prior times the likelihood",)),
        )
        return Step((), Query("density", at_theta, self.events).node, links)

    def _working(self, collected: Node, stated: Node) -> tuple[Step, ...]:
        bayes = self._bayes(settled(self.prior.formula(PRIORS[self.prior.node.name].kernel, self.theta)))
        family = "normal" if stated.name.endswith("Normal") else stated.name
        said = (f"That is a {family} density but for its constant, so the posterior is ", stated, ".")
        return bayes._replace(links=(*bayes.links, Link("∝", collected, ("collect the powers",)))), Step(said)

    def ends(self) -> tuple[Node | None, Node | None] | None:
        """Of the range of θ in which the observations are possible, if it is an interval that can be read off."""
        laws = [self.prior, *[seen.law for seen in (*self.observations, *self.others)]]
        if self.prior.is_discrete or any(own.node.name in ("Any", "Empirical", "Dirichlet") for own in laws):
            return None
        theta, (low, high) = self.theta, self.prior.support
        if any(end and end.reads_locals for end in (low, high)):
            return None
        for seen in self.observations:
            for end, is_upper in zip(seen.law.support, (False, True)):
                if not end or theta not in end.free:
                    continue
                if theta in (offset := self.tidy.visit(build.sub(end, theta))).free:
                    return None
                kind = "max" if is_upper else "min"
                bound = seen.over_all(kind, settled(build.sub(seen.value, offset)))
                if is_upper:
                    low = build.entrywise(kind, low, bound) if low else bound
                else:
                    high = build.entrywise(kind, high, bound) if high else bound
        return low, high

    def by_integral(self) -> Posterior | None:
        if self.unknown.loops or not self.theta.is_scalar or not (found := self.ends()):
            return None
        prior, (low, high) = settled(self.unknown.law.density(self.theta)), found
        bayes, likelihood = self._bayes(prior), self.likelihood(self.observations)
        for family, kernel in LIKELIHOODS.items():
            if any(seen.loops for seen in self.observations) and (statistics := self._statistics(family)):
                gains, constant = statistics
                letters = self._letters(["a", "b"], gains, "data")
                names = [self.work.define(*pair, "A statistic of the data") for pair in zip(letters, gains)]
                likelihood = product(constant, Law(law(family, names), self.theta).formula(kernel, self.theta))
                collected = Link("∝", product(prior, likelihood), ("collect the powers",))
                bayes = bayes._replace(links=(*bayes.links, collected))
        joint = product(prior, likelihood)
        ends = (low or build.neg(build.INF), high or build.INF)
        t = build.local(self.theta.name)
        area = build.make("integral", t, substitute(joint, {self.theta: t}), *ends)
        if low and high and found != self.prior.support:
            area = build.make("cases", build.compare("<", low, high), area, ZERO)
        rest = self.likelihood(self.others)
        found_area = Reduction(product(rest, area), "The posterior, and its normalising constant", (bayes,))
        total = self.work.once(Query("density", self.events).node, lambda: found_area)
        density = self.work.conditional(product(rest, joint), total, self.events)
        return Posterior(Law(law("Density", (density, *ends)), self.theta), lambda: found_area)

    def range_tests(self) -> list[Node]:
        tests = [test for seen in (*self.observations, *self.others) for test in range_tests(seen)]
        return [test for test in tests if self.theta not in test.free]


def _in_family(prior: Law) -> Law:
    """Uniform(0, 1) as a Beta, and an Exponential as a Gamma."""
    if prior.node is law("Uniform", (ZERO, ONE)):
        return prior._replace(node=law("Beta", (ONE, ONE)))
    if prior.node.name == "Exponential":
        return prior._replace(node=law("Gamma", (ONE, *prior.node.args)))
    return prior

"""Finite variables that switch between other models: each case is put to the other methods, and then weighted."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from contextlib import suppress

from derive.core import build
from derive.core.errors import Unsettled
from derive.core.queries import Query, is_event, whole
from derive.core.steps import Step, listed
from derive.core.tree import Node
from derive.probability.finite.entries_read import NotFinite
from derive.probability.finite.finite_queries import page_of, restated
from derive.probability.finite.network import FINITE, Events, equations
from derive.probability.finite.specialising import combined, specialised
from derive.probability.inference import Inference, Reduction
from derive.probability.model.common_formulas import outer, with_positions
from derive.probability.updated_model import Submodel, with_conditions

_MOST_CASES = 32


def by_cases(work: Inference, query: Query) -> Reduction | None:
    if {variable.law.node.name in FINITE for variable in work.model.variables.values()} == {True, False}:
        with suppress(NotFinite):
            return Mixture(work, query).answer()
    return None


class Mixture:
    def __init__(self, work: Inference, query: Query) -> None:
        self.work, self.query, self.page = work, query, page_of(work)
        model, parts = self.page.model, (*query.subjects, *query.conditions)
        if not all(map(is_event, query.conditions)):
            raise NotFinite
        # Given the finite variables that they read, the others are independent of all the finite ones.
        self.finite: set[Node] = set()
        self.others = []
        for variable in model.ancestry(*parts):
            is_finite = variable.law.node.name in FINITE and not variable.loops
            if is_finite and all(parent.node in self.finite for parent in model.parents(variable)):
                self.finite.add(variable.node)
            else:
                self.others.append(variable)
        self.asked, self.subjects = (
            self._apart(query.subjects) if query.kind in ("P", "density") else ((), query.subjects)
        )
        self.known, self.evidence = self._apart(query.conditions)
        switches = self._read(*[variable.law.node for variable in self.others])
        is_linked = switches or query.kind not in ("E", "Var", "Cov") or self.evidence
        switches = list(dict.fromkeys([*switches, *self._read(*self.subjects, *self.evidence)]))
        observed, _ = self.page.observations(self.page.events(self.known))
        self.fixed = {switch: observed[switch] for switch in switches if switch in observed}
        self.switches = [switch for switch in switches if switch not in observed]
        if not (self.others and switches and is_linked) or self.page.count(self.switches) > _MOST_CASES:
            raise NotFinite
        if any(variable.law.node.name in ("Any", "Empirical") for variable in self.others):
            raise NotFinite

    def _read(self, *nodes: Node) -> list[Node]:
        return [variable.node for variable in self.page.model.read_by(*nodes) if variable.node in self.finite]

    def _apart(self, events: Sequence[Node]) -> tuple[Events, Events]:
        """Those on the finite variables alone, and the others."""
        names = {whole(node).name for node in self.finite}
        is_finite = {
            event: all(own.node in self.finite for own in self.page.model.read_by(event))
            and self.work.random_names.intersection(free.name for free in event.free) <= names
            for event in events
        }
        return tuple(own for own in events if is_finite[own]), tuple(own for own in events if not is_finite[own])

    def answer(self) -> Reduction | None:
        work, query = self.work, self.query
        if not self.subjects:
            return self._posterior()
        if not self.switches and not self.asked:
            found = self._in_case(query.kind, self.subjects, self.evidence, {})
            guard = work.conditional(build.ZERO, work.probability(self.known), self.known)
            return restated(work, found, guard)
        if query.kind not in ("P", "density", "E", "Var", "Cov"):
            return None
        weighted = self._weights(self.asked, query.conditions)

        def mixed(term: Mapping[int, Node]) -> Node:
            return combined("sum", [build.mul(weight, term[place]) for place, (_, weight) in enumerate(weighted)])

        def each(kind: str, subjects: Sequence[Node]) -> dict[int, Node]:
            return dict(enumerate(self._in_case(kind, subjects, self.evidence, case) for case, _ in weighted))

        own, guards = each(query.kind, self.subjects), self.page.guards()
        if query.kind not in ("Var", "Cov"):
            return Reduction(mixed(own), "Total expectation" if query.kind == "E" else "Total probability", (), guards)
        sides = (self.subjects[0], self.subjects[-1])
        means = [(each("E", [side]), work.expectation(side, query.conditions)) for side in sides]
        for place in own:
            u, v = (build.sub(inner[place], mean) for inner, mean in means)
            own[place] = build.add(own[place], outer(u, v))
        return Reduction(mixed(own), "Total variance" if query.kind == "Var" else "Total covariance", (), guards)

    def _weights(self, events: Events, conditions: Sequence[Node]) -> list[tuple[dict[Node, Node], Node]]:
        """The cases that can occur, each with the probability of it and the events."""
        found = []
        for case in self.page.cases(self.switches):
            if any(specialised(event, case) is build.ZERO for event in events):
                continue
            rest = [event for event in events if specialised(event, case) is not build.ONE]
            weight = self.work.probability((*equations(case), *rest), conditions) if case or rest else build.ONE
            # What is asked within an impossible case may have no value.
            with suppress(Unsettled):
                if self.evidence and self.work.evaluator.truth(is_zero := build.compare("=", weight, build.ZERO)):
                    self.page.pins[is_zero] = None
                    continue
            found.append((case, weight))
        return found

    def _posterior(self) -> Reduction:
        """Of events on the finite variables."""
        work, kind = self.work, self._kind_of_evidence()
        terms = [
            build.mul(self._in_case(kind, self.evidence, (), case), weight)
            for case, weight in self._weights(self.asked, self.known)
        ]
        total = work.ask(Query(kind, self.evidence, self.known))
        quotient = work.conditional(combined("sum", terms), total, self.query.conditions)
        return Reduction(quotient, "Bayes' rule", (), self.page.guards())

    def _kind_of_evidence(self) -> str:
        levels = [self._is_continuous(event) for event in self.evidence if event.relation == "="]
        has_level = any(
            part.relation == "=" and self._is_continuous(part) for own in self.evidence for part in own.walk()
        )
        if has_level and len(levels) < len(self.evidence):
            raise NotFinite
        return "density" if has_level else "P"

    def _is_continuous(self, node: Node) -> bool:
        return not all(variable.law.is_discrete for variable in self.page.model.read_by(node))

    def _in_case(self, kind: str, subjects: Sequence[Node], conditions: Events, case: dict[Node, Node]) -> Node:
        work, values = self.work, self.fixed | case
        levels = [event for event in (*(subjects if kind == "density" else ()), *conditions) if event.relation == "="]
        # A probability in one case can't be weighed against a density in another.
        if any(self._is_continuous(event) and not self._is_continuous(specialised(event, values)) for event in levels):
            raise NotFinite
        asked, given = (tuple(specialised(part, values) for part in parts) for parts in (subjects, conditions))
        # A plate that is read as a whole, as in sum(z), has not had its values put in.
        if self._read(*asked, *given):
            raise NotFinite
        query = Query(kind, asked, tuple(event for event in given if event is not build.ONE))
        if kind == "P" and not work.is_random(test := build.make("logic", *query.subjects, kind="and")):
            return specialised(test, {})
        if not all(map(is_event, query.conditions)):
            raise NotFinite
        known = len(work.labels)
        answer = self._model_in(values).ask(query)
        supposed = equations(values)

        def under(node: Node) -> Node:
            return work.as_stated(with_conditions(node, supposed))

        for name in list(work.labels)[known:]:
            work.labels[name] = under(work.labels[name])
            if steps := work.steps.get(name):
                opening = Step(("Take the case ", *listed([(event,) for event in supposed]), "."))
                work.steps[name] = (opening, *[step.with_nodes(under) for step in steps])
        return answer

    def _model_in(self, values: dict[Node, Node]) -> Inference:
        """The other variables alone, with these values in their laws."""
        work, key = self.work, (*values.items(), *self.others)
        cases = self.page.models
        if key not in cases:
            names = {whole(variable.node) for variable in self.others}
            rolled = [variable for node, variable in work.model.variables.items() if whole(node) in names]
            is_whole = all(own.op == "name" for own in values) and names.isdisjoint(map(whole, self.finite))
            variables = [
                own._replace(law=own.law._replace(node=with_positions(specialised(own.law.node, values))))
                for own in (rolled if is_whole else self.others)
            ]
            cases[key] = Submodel(work, variables)
        return cases[key]

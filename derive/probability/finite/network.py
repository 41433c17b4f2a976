"""A model as a Bayesian network: the values of each variable, its table, and what bears on a query."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from itertools import product
from math import prod
from typing import TYPE_CHECKING, NamedTuple

from flint import fmpq

from derive.core import build
from derive.core.build import ONE, ZERO
from derive.core.caching import cached_method
from derive.core.rationals import as_fmpq
from derive.core.tree import Node, reachable
from derive.probability.finite.entries_read import NotFinite, Reader
from derive.probability.finite.factor_tables import Entry, Factor, check_size, eliminated, multiplied
from derive.probability.finite.specialising import combined, entry, folded, specialised
from derive.probability.model.stated_laws import Law

if TYPE_CHECKING:
    from derive.probability.inference import Inference

FINITE = ("Bernoulli", "Binomial", "Categorical")
# A formula with more cases than this is taken apart: each partial sum, say, is then a variable.
_MOST_CASES = 256
Events = tuple[Node, ...]


class Problem(NamedTuple):
    """Events, given the values of some variables that descend from none of its own."""

    # Its own variables, parents first: those that it reads and their ancestors, as far as the given ones.
    variables: list[Node]
    # With the given ones.
    observed: dict[Node, Node]
    tests: Events
    given: Events

    @property
    def hidden(self) -> list[Node]:
        return [variable for variable in self.variables if variable not in self.observed]


def equations(values: Mapping[Node, Node]) -> Events:
    return tuple(build.compare("=", variable, value) for variable, value in values.items())


class BayesNet(Reader):
    def __init__(self, work: Inference) -> None:
        super().__init__(work)
        self._numbers: dict[object, Node] = {0: ZERO, 1: ONE}
        # The parts of formulas that count as variables, each with the factor that ties it to what it reads.
        self._parts: dict[Node, Factor] = {}
        self._supports: dict[object, Law] = {}
        self._open: set[Node] = set()

    @cached_method
    def law(self, variable: Node) -> Node:
        stated = self.variables[variable]
        for end in (end for own in self.work.model.variables.values() for _, span in own.loops for end in span.args):
            if variable.op == "index" and self.work.whole_number(end) is not None:
                self.whole_number(end)
        if stated.law.node.name == "Any":
            raise NotFinite
        return self.written_out(stated.law.node)

    @cached_method
    def parents(self, variable: Node) -> tuple[Node, ...]:
        law = self.law(variable)
        return tuple(other for other in self.read(law) if other is not variable or law.name != "Density")

    @cached_method
    def _rank(self, variable: Node) -> tuple[int, int]:
        if variable in self._open:
            raise NotFinite
        self._open.add(variable)
        return 1 + max([self._rank(parent)[0] for parent in self.parents(variable)], default=0), self.positions[
            variable
        ]

    def ancestry(self, variables: Iterable[Node], stop: Collection[Node] = ()) -> list[Node]:
        found = reachable(variables, lambda variable: () if variable in stop else self.parents(variable))
        return sorted((variable for variable in found if variable not in stop), key=self._rank)

    def is_finite(self, variable: Node) -> bool:
        return variable in self._parts or self.variables[variable].law.node.name in FINITE

    def _canonical(self, value: Node) -> Node:
        """0.5 and 1/2 are one value."""
        return self._numbers.setdefault(value.value, value) if value.op == "number" else value

    @cached_method
    def values(self, variable: Node) -> tuple[Node, ...]:
        if variable in self._parts:
            return tuple(dict.fromkeys(key[-1] for key in self._parts[variable].table))
        law = self.law(variable)
        if law.name not in FINITE:
            raise NotFinite
        if law.name == "Bernoulli":
            return ZERO, ONE
        if law.name == "Categorical" and not law.args[1:]:
            return tuple(build.number(k + 1) for k in range(self.whole_number(build.rows(law.args[0]))))
        listed = law.args[law.name == "Categorical"]
        cases = [specialised(listed, case) for case in self.cases(self.read(listed))]
        found = {self._canonical(self.settled(part)) for case in cases for part in self.entries(case)}
        if any(value.op != "number" for value in found):
            raise NotFinite
        if law.name == "Binomial":
            return tuple(map(build.number, range(check_size(int(max(value.value for value in found)) + 1))))
        return tuple(sorted(found, key=lambda value: value.value))

    def size(self, variable: Node) -> int:
        return len(self.values(variable))

    def count(self, variables: Iterable[Node]) -> int:
        return prod(map(self.size, variables))

    def cases(self, variables: Sequence[Node]) -> Iterator[dict[Node, Node]]:
        check_size(self.count(variables))
        return (dict(zip(variables, values)) for values in product(*map(self.values, variables)))

    @cached_method
    def operands(self, node: Node) -> tuple[Node, ...]:
        """Variables that settle the node: those that it reads, or parts of it that have fewer values."""
        if self.count(self.read(node)) <= _MOST_CASES or node in self.variables:
            return self.read(node)
        found: list[Node] = []
        for part in node.args:
            inner = self.operands(part)
            if inner[1:] and part.is_scalar and not part.reads_locals and part not in self._parts:
                keys = [(*case.values(), self.outcome(part, case)) for case in self.cases(inner)]
                if len({key[-1] for key in keys}) < len(keys):
                    self._parts[part] = Factor((*inner, part), dict.fromkeys(keys, fmpq(1)), part)
            found += [part] if part in self._parts else inner
        return tuple(dict.fromkeys(found))

    def outcome(self, node: Node, case: Mapping[Node, Node]) -> Node:
        value = specialised(node, case)
        return self._canonical(self.settled(value) if value.is_scalar and not value.free else value)

    def truth(self, test: Node, case: Mapping[Node, Node]) -> Node:
        """1, 0, or a comparison of symbols."""
        return self.settled(specialised(test, case))

    @cached_method
    def chance(self, law: Node, variable: Node, value: Node) -> Node:
        """The probability or the density at a value, by a law that has nothing random left in it."""
        stated, first = Law(law, variable), law.args[0]
        if (listed := stated.values) is not None:
            tests = [self.truth(build.compare("=", own, value), {}) for own in self.entries(listed)]
            pairs = [(test, p) for test, p in zip(tests, self.entries(first)) if test is not ZERO]
            return specialised(combined("sum", [p if test is ONE else build.mul(p, test) for test, p in pairs]), {})
        if law.name == "Bernoulli" and value in (ZERO, ONE):
            return first if value is ONE else folded(build.sub(ONE, first))
        inside = self._is_inside(self._support(law), value)
        if inside is ZERO:
            return ZERO
        density = entry(first, value) if law.name == "Categorical" else stated.density(value)
        return density if inside is ONE else build.make("cases", inside, density, ZERO)

    @cached_method
    def _support(self, law: Node) -> Law:
        """One law for all that have the same values."""
        stated = Law(law, ZERO)
        return self._supports.setdefault((stated.support, stated.is_discrete), stated)

    @cached_method
    def _is_inside(self, law: Law, value: Node) -> Node:
        tests = list(law.within_support(value))
        inside = specialised(build.make("logic", *tests, kind="and"), {}) if tests else ONE
        if value.is_integer and law.is_discrete and inside.op != "number":
            inside = specialised(build.make("logic", *tests[:-1], kind="and"), {})
        is_symbol = self.work.derived.free_symbols(value) and not self.work.is_stand_in(value)
        return ONE if is_symbol else self.settled(inside)

    def _entry(self, node: Node) -> Entry:
        node = node if node.free else self.settled(node)
        return as_fmpq(node.value) if node.op == "number" else node

    @cached_method
    def _factor(self, owner: Node, node: Node, value: Node | None) -> Factor:
        """Of a law, at the variable's value if it is observed; or of a test."""
        scope, table = self.operands(node), {}
        is_hidden = node.op == "law" and value is None
        check_size(self.count(scope) * (self.size(owner) if is_hidden else 1))
        for case in self.cases(scope):
            key = tuple(case.values())
            if node.op != "law":
                table[key] = self.truth(node, case)
                continue
            law = specialised(node, case)
            for own in [value] if value else self.values(owner):
                table[(*key, own) if is_hidden else key] = self.chance(
                    law, owner if law.name == "Density" else ZERO, own
                )
        entries = {key: self._entry(found) for key, found in table.items()}
        entries = {key: found for key, found in entries.items() if type(found) is Node or found}
        return Factor((*scope, owner) if is_hidden else scope, entries, owner)

    def factors(self, problem: Problem, kept: Sequence[Node] = ()) -> list[Factor]:
        observed = problem.observed
        found = [
            self._factor(own, specialised(self.law(own), observed), observed.get(own)) for own in problem.variables
        ]
        found += [self._factor(test, specialised(test, observed), None) for test in problem.tests]
        read = [*kept, *[variable for factor in found for variable in factor.scope]]
        parts = reachable(read, lambda part: self._parts[part].scope if part in self._parts else ())
        return [*found, *[self._parts[part] for part in parts if part in self._parts]]

    def weight(self, events: Events, given: Events = ()) -> Entry:
        """The probability, with no working."""
        factors = self.factors(self.problem(events, given))
        left, _ = eliminated(factors, scope_of(factors), self.size)
        return multiplied(left).table.get((), fmpq(0))

    @cached_method
    def observations(self, events: Events) -> tuple[dict[Node, Node], Events]:
        """The values that the events give to variables, and the other events."""
        observed, tests = {}, []
        for event in dict.fromkeys(events):
            variable, value = event.args if event.relation == "=" else (event, event)
            if variable in self.variables and variable not in observed and not self.read(value):
                observed[variable] = self._canonical(value)
            else:
                tests.append(event)
        return observed, tuple(tests)

    def problem(self, events: Events, given: Events = (), asked: Sequence[Node] = ()) -> Problem:
        """Barren variables, which are no ancestors of what is read, sum to 1 and are left out."""
        observed, tests = self.observations((*given, *events))
        named = self.read_by((*asked, *events))
        variables = self.ancestry(named, {event.args[0] for event in given})
        read = {*named, *[other for own in variables for other in self.parents(own)]} if given else set()
        found = Problem(variables, observed, tests, tuple(event for event in given if event.args[0] in read))
        if not all(map(self.is_finite, found.hidden)):
            raise NotFinite
        return found

    @cached_method
    def relevant(self, asked: tuple[Node, ...], conditions: Events) -> tuple[Events, Events]:
        """The conditions that are evidence on the variables, and those that only select their tables."""
        observed, tests = self.observations(conditions)
        groups = {own: (own, *self.parents(own)) for own in self.ancestry((*asked, *self.read_by(conditions)))}
        groups |= {test: self.read(test) for test in tests}
        owners: dict[Node, list[Node]] = defaultdict(list)
        for owner, group in groups.items():
            for variable in group:
                owners[variable] += [owner] * (variable not in observed)
        starts = [variable for variable in asked if variable not in observed]
        kept = set(reachable(starts, lambda owner: [other for own in groups[owner] for other in owners[own]]))
        read = {*asked, *[variable for owner in kept for variable in groups[owner]]}
        given = {variable: value for variable, value in observed.items() if variable in read and variable not in kept}
        if not kept.isdisjoint(self.ancestry(given)):
            return conditions, ()
        return tuple(event for event in conditions if (event if event in tests else event.args[0]) in kept), equations(
            given
        )


def scope_of(factors: Iterable[Factor]) -> list[Node]:
    return list(dict.fromkeys(variable for factor in factors for variable in factor.scope))

"""The methods for queries on a finite model. Observed variables may be of any kind."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from functools import cached_property, cmp_to_key
from typing import NamedTuple

from derive.algebra.simplify.as_written import summands
from derive.calculus import lexical
from derive.core import build
from derive.core.build import ONE, ZERO
from derive.core.errors import TooLarge
from derive.core.idioms import extreme_position, extreme_sought
from derive.core.queries import Query
from derive.core.steps import Step, enumerated
from derive.core.tree import Node
from derive.probability import by_definition
from derive.probability.finite import bayes_rule, shown_elimination
from derive.probability.finite.bayes_rule import MOST_TERMS
from derive.probability.finite.chains import chain_of, value_at
from derive.probability.finite.entries_read import NotFinite
from derive.probability.finite.factor_tables import multiplied
from derive.probability.finite.named_tables import Page
from derive.probability.finite.network import FINITE, Events, Problem, equations, scope_of
from derive.probability.finite.specialising import combined, specialised
from derive.probability.inference import Inference, Method, Reduction
from derive.probability.model.common_formulas import at_own_values
from derive.probability.moments.model_view import Facts

_MOST_TIES = 12


class FiniteQuery:
    """Expressions under conditions, with only the conditions that bear on them."""

    def __init__(self, page: Page, subjects: Sequence[Node], conditions: Sequence[Node]) -> None:
        self.page, self.typed, self.conditions = page, tuple(conditions), page.events(conditions)
        self.read = page.read_by(subjects)
        self.evidence, self.given = page.relevant(self.read, self.conditions)
        self.observed, _ = page.observations(self.conditions)
        self.subjects = [specialised(subject, self.observed) for subject in subjects]
        self.guards: tuple[Node, ...] = ()
        if len(self.evidence) < len(self.conditions):
            # Conditions that cancel must still be possible.
            self.must_be_possible(page.node(page.weight(self.conditions)))

    @cached_property
    def problem(self) -> Problem:
        return self.page.problem(self.evidence, self.given, self.read)

    def must_be_possible(self, weight: Node) -> None:
        if self.typed and not weight.value:
            self.guards += (self.page.work.conditional(ZERO, build.add(weight, ZERO), self.typed),)

    def probability(self, events: Events) -> Node:
        page, conditions = self.page, (*self.evidence, *self.given)
        if not self.evidence and isinstance(name := bayes_rule.conditional(page, events, (), self.given, ()), Node):
            return name
        return page.named(
            events, conditions, lambda: bayes_rule.conditional(page, events, self.evidence, self.given, self.typed)
        )

    def cases(self) -> list[tuple[tuple[Node, ...], Node]]:
        """The values of the subjects in each case of what they read, with its probability."""
        page = self.page
        variables = page.operands(Node("roots", tuple(self.subjects)))
        cases = list(page.cases(variables))
        outcomes = [tuple(page.outcome(part, case) for part in self.subjects) for case in cases]
        if len(cases) > MOST_TERMS >= len(found := dict.fromkeys(outcomes)) and self._is_worked_by_value(found):
            rows = sorted(found, key=lambda row: [value.value for value in row])
            return [
                (row, self.probability(tuple(map(build.compare, "=" * len(row), self.subjects, row)))) for row in rows
            ]
        if not variables:
            self.must_be_possible(page.node(page.weight(self.conditions)))
            chances = [ONE]
        elif len(cases) <= MOST_TERMS and all(own in page.variables for own in variables):
            chances = [self.probability(equations(case)) for case in cases]
        else:
            column = shown_elimination.table(page, variables, self.evidence, self.given, self.read)
            if self.evidence:
                label = page.label(at_own_values(variables), self.conditions)
                column = page.define(label, page.work.conditional(column, build.total(column), self.typed), "Normalise")
            chances = [build.entry(column, place, 0) for place in range(len(cases))]
            if len(cases) <= MOST_TERMS:
                chances = [
                    page.quoted(page.label(equations(case), self.conditions), p) for case, p in zip(cases, chances)
                ]
        return list(zip(outcomes, chances))

    def _is_worked_by_value(self, outcomes: Iterable[tuple[Node, ...]]) -> bool:
        """Whether P(e = v) is a short sum for each value v, as for two dice."""
        tests = tuple(build.compare("=", subject, ZERO) for subject in self.subjects)
        are_numbers = all(value.op == "number" for row in outcomes for value in row)
        return are_numbers and bayes_rule.is_short(
            self.page, self.problem._replace(tests=(*self.problem.tests, *tests))
        )

    def finished(self, found: Reduction) -> Reduction:
        """With the guards, and with the reason for any conditions that were left out."""
        page, steps = self.page, found.steps
        used = {*self.evidence, *self.given}
        dropped = tuple(event for event in self.conditions if event not in used)
        if dropped and self.read:
            kept = page.shortened((*self.given, *self.evidence))
            about = [own for own in self.read if own not in self.observed]
            opening = ("Given ", *enumerated(kept), ", ") if kept else ("Here ",)
            verb = " are" if about[1:] else " is"
            words = (
                *opening,
                *enumerated(page.shortened(tuple(about))),
                f"{verb} independent of the condition ",
                *enumerated(page.shortened(dropped)),
                ".",
            )
            steps = (Step(words), *steps) if about else steps
        return found._replace(steps=steps, guards=(*self.guards, *page.guards()))


def page_of(work: Inference) -> Page:
    return work.kept(Page)


def page_if_finite(work: Inference) -> Page | None:
    return page_of(work) if any(draw.law.name in FINITE for draw in work.typed.draws) else None


def on_a_network(rule: Callable[[Page, Query], Reduction | None], linked_only: bool = False) -> Method:
    """With `linked_only`, models with no finite parent are left to the methods that know their formulas."""

    def method(work: Inference, query: Query) -> Reduction | None:
        drawn = work.model.variables.values()
        among = (parent for own in drawn for parent in work.model.parents(own)) if linked_only else drawn
        if not any(variable.law.node.name in FINITE for variable in among):
            return None
        # The laws of moments may need no table.
        with suppress(NotFinite, *[TooLarge] * (query.kind in ("E", "Var", "Cov") and not query.conditions)):
            page = page_of(work)
            is_event = query.kind in ("P", "density")
            parts = page.events(query.subjects) if is_event else [page.written_out(part) for part in query.subjects]
            asked = page.read_by(parts)
            variables = page.ancestry((*asked, *page.read_by(page.events(query.conditions))))
            if query.kind == "P" and not all(page.variables[own].law.is_discrete for own in asked):
                return None
            parents = [parent for own in variables for parent in page.parents(own)]
            if any(map(page.is_finite, parents if linked_only else variables)):
                return rule(page, query)
        return None

    return method


def probability(page: Page, query: Query) -> Reduction:
    events = page.events(query.subjects)
    _, tests = page.observations((*page.events(query.conditions), *events))
    if not all(page.variables[own].law.is_discrete for own in page.read_by(test for test in tests if test in events)):
        raise NotFinite
    # Given its own value, a continuous variable has no density.
    known, _ = page.observations(page.events(query.conditions))
    if not all(page.variables[own].law.is_discrete for own in page.read_by(events) if own in known):
        raise NotFinite
    asked = FiniteQuery(page, events, query.conditions)
    name = asked.probability(events)
    if {*asked.evidence, *asked.given} != {*asked.conditions}:
        return asked.finished(
            Reduction(name, "Conditional independence" if asked.evidence or asked.given else "Independence")
        )
    if asked.guards:
        return asked.finished(restated(page.work, name))
    page.guard(name)
    page.work.labels[name.name] = query.node
    return Reduction(name)


def restated(work: Inference, answer: Node, *guards: Node) -> Reduction:
    """The answer's own formula and working, for a query that differs from it only by guards."""
    own = work.definitions.get(answer.name)
    if own is None or own.formula is None or answer.name not in work.labels:
        return Reduction(answer, guards=guards)
    caption = own.caption or "From the model"
    return Reduction(own.formula, caption, work.steps[answer.name], (*guards, *work.guards[answer.name]))


def expectation(page: Page, query: Query) -> Reduction:
    subject = page.written_out(query.subjects[0])
    total = subject.args[0] if subject.op == "div" and not page.read(subject.args[1]) else subject
    if (parts := summands(total))[1:] and page.count(page.read(subject)) > bayes_rule.MOST_OUTCOMES:
        terms = [page.work.expectation(part, query.conditions) for part in parts]
        page.work_two_of(terms)
        formula = combined("sum", terms)
        formula = formula if total is subject else build.with_argument(subject, 0, formula)
        return Reduction(formula, "Linearity; each term is found as the first ones are", (), page.guards())
    asked = FiniteQuery(page, [subject], query.conditions)
    cases = [(value, p) for (value,), p in asked.cases() if ZERO not in (value, page.work.derived.formula_of(p))]
    terms = [value if p is ONE else build.mul(value, p) for value, p in cases]
    if not terms:
        asked.must_be_possible(page.node(page.weight(asked.conditions)))
    return asked.finished(Reduction(combined("sum", terms), "Each value times its probability"))


def covariance(page: Page, query: Query) -> Reduction | None:
    read = page.read_by(map(page.written_out, query.subjects))
    page.problem(page.events(query.conditions), (), read)
    if page.count(read) > bayes_rule.MOST_OUTCOMES:
        return None
    return by_definition.covariance(page.work, query)._replace(
        caption="Variance" if query.kind == "Var" else "Covariance"
    )


class JointTable(NamedTuple):
    # For each expression, its values in ascending order.
    values: list[list[Node]]
    # For each choice of values that an outcome gives, its probability. That may still be 0.
    probabilities: dict[tuple[Node, ...], Node]


def joint_table(work: Inference, expressions: Sequence[Node], conditions: Sequence[Node] = ()) -> JointTable | None:
    """Of opened expressions, given events; None if they are not finite. A vector counts as its entries."""
    with suppress(NotFinite):
        page = page_of(work)
        asked = FiniteQuery(page, _scalars(page, expressions), conditions)
        table = _joint_table(asked)
        for name in table.probabilities.values():
            page.guard(name)
        for guard in asked.guards:
            work.require(build.compare("!=", guard.args[1], ZERO), work.failures[guard])
        return table
    return None


def _scalars(page: Page, expressions: Sequence[Node]) -> list[Node]:
    return [part for expression in expressions for part in page.entries(page.written_out(expression))]


def _joint_table(asked: FiniteQuery) -> JointTable:
    page, cases = asked.page, asked.cases()

    def compared(a: Node, b: Node) -> int:
        a, b = page.settled(a), page.settled(b)
        above, below = (page.whole_truth(build.compare(relation, a, b)) for relation in "><")
        return above - below

    values, names = [], []
    for axis in range(len(asked.subjects)):
        found: list[Node] = []
        same = {}
        for value in sorted(dict.fromkeys(own[axis] for own, _ in cases), key=cmp_to_key(compared)):
            found += [page.settled(value)] * (not found or compared(found[-1], value) != 0)
            same[value] = found[-1]
        values.append(found)
        names.append(same)
    terms: dict[tuple[Node, ...], list[Node]] = {}
    for own, p in cases:
        terms.setdefault(tuple(same[value] for same, value in zip(names, own)), []).append(p)
    places = [{value: place for place, value in enumerate(found)} for found in values]
    probabilities = {}
    for key in sorted(terms, key=lambda key: [place[value] for place, value in zip(places, key)]):
        probabilities[key] = total = combined("sum", terms[key])
        if total.op != "name":
            label = Query("P", tuple(map(build.compare, "=" * len(key), asked.subjects, key)), asked.typed).node
            is_worked = total.op == "add" and terms[key][0].op == "name"
            probabilities[key] = page.shared(label, total, "Sum over the outcomes in the event" * is_worked)
    return JointTable(values, probabilities)


def distribution(page: Page, query: Query) -> Reduction:
    asked = FiniteQuery(page, _scalars(page, query.subjects), query.conditions)
    rows = [part for key, p in _joint_table(asked).probabilities.items() for part in (*key, p)]
    return asked.finished(Reduction(build.matrix(rows, len(asked.subjects) + 1), "Each value, and its probability"))


def mode(page: Page, query: Query) -> Reduction:
    """Of equally likely values it takes the first, at each choice."""
    subjects = _scalars(page, query.subjects)
    if not all(subject.shape.is_column for subject in query.subjects):
        raise NotFinite
    asked = FiniteQuery(page, subjects, query.conditions)
    variables, problem = page.read_by(asked.subjects), asked.problem
    is_plain = all(own in page.variables or not page.read(own) for own in asked.subjects)
    chain = chain_of(page, problem) if is_plain and set(variables) == set(problem.hidden) else None
    if chain:
        positions, best = chain.best_path()
        values = build.scalar_or_matrix(_values_at(asked, positions))
        found = Reduction(values, "The likeliest path")
    elif is_plain and page.count(variables) > MOST_TERMS:
        found, best = _by_max_product(asked, variables)
    else:
        table = _joint_table(asked).probabilities
        asked.must_be_possible(page.node(page.weight(asked.conditions)) if len(table) < 2 else ONE)
        said = ties(page, table)
        return asked.finished(Reduction(likeliest(page, query, table), "Take the greatest probability", said))
    asked.must_be_possible(best)
    typed = {part for root in lexical.expressions(page.work.typed) for part in root.walk()}
    typed.update(part for draw in page.work.typed.draws for part in draw.law.walk())
    choices = [
        own for part in page.work.derived.parts(found.formula) if part not in typed and (own := extreme_sought(part))
    ]
    if any(_greatest(page, own.args[0])[1:] for own in choices if not own.reads_locals):
        found = found._replace(steps=(*found.steps, Step(("The mode is not unique; the first is taken at each tie.",))))
    return asked.finished(found)


def likeliest(page: Page, query: Query, table: Mapping[tuple[Node, ...], Node]) -> Node:
    """The name of the values that have the greatest entry of the table."""
    place = extreme_position("max", build.matrix(table.values())) if len(table) > 1 else ONE
    values = build.scalar_or_matrix(value_at(column, place) for column in zip(*table))
    joint = Query("P", at_own_values(query.subjects), query.conditions).node
    return page.quoted(build.make("over", joint, *query.subjects, kind="argmax"), values)


def _greatest(page: Page, scores: Node) -> list[int]:
    """The places of the greatest entries, where the sheet's numbers settle them."""
    facts, best = page.work.kept(Facts), build.make("reduce", scores, kind="max")
    places = range(page.work.whole_number(build.rows(scores)) or 0)
    return [k for k in places if facts.truth(build.compare("=", build.entry(scores, k, 0), best))]


def ties(page: Page, table: Mapping[tuple[Node, ...], Node]) -> tuple[Step, ...]:
    keys = list(table)
    tied = [keys[k] for k in _greatest(page, build.matrix(table.values()))] if keys[1:] else []
    if not tied[1:]:
        return ()
    values = (
        enumerated([build.scalar_or_matrix(key) for key in tied])
        if len(tied) <= _MOST_TIES
        else (f"{len(tied)} values",)
    )
    return (Step(("There is a tie: ", *values, " are equally likely, and each is a mode. The first is taken.")),)


def _values_at(asked: FiniteQuery, positions: dict[Node, Node]) -> list[Node]:
    return [value_at(asked.page.values(own), positions[own]) if own in positions else own for own in asked.subjects]


def _by_max_product(asked: FiniteQuery, variables: Sequence[Node]) -> tuple[Reduction, Node]:
    page = asked.page
    tables = shown_elimination.Tables(page, asked.problem)
    tables.eliminate([own for own in scope_of(tables.left) if own not in variables])
    positions: dict[Node, Node] = {}
    for variable, used, result in reversed(tables.eliminate(variables, "max")):
        scores = shown_elimination.laid_out(page, multiplied(used), (variable, *result.scope))
        column = ONE
        for other in result.scope:
            column = build.add(build.mul(build.sub(column, ONE), build.number(page.size(other))), positions[other])
        scores = build.index(scores, build.ALL, column) if result.scope else scores
        positions[variable] = extreme_position("max", scores) if page.size(variable) > 1 else ONE
    joint = page.label((*page.stated(asked.read, asked.problem), *asked.evidence), asked.given)
    label = build.make("over", joint, *page.shortened(asked.read), kind="argmax")
    values = page.quoted(label, build.scalar_or_matrix(_values_at(asked, positions)), tables.shown[-1:])
    caption = "Go back through the tables, and take the values that gave each maximum"
    return Reduction(values, caption, tables.said()), page.node(multiplied(tables.left).table.get((), ZERO))

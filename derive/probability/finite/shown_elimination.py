"""The working of a larger network: its factorisation, and the table that each elimination leaves."""

from __future__ import annotations

from collections.abc import Sequence

from derive.core import build
from derive.core.steps import Link, Step
from derive.core.tree import Node
from derive.probability.finite.chains import chain_of
from derive.probability.finite.factor_tables import Elimination, Factor, eliminated, multiplied
from derive.probability.finite.named_tables import Page
from derive.probability.finite.network import Events, Problem, equations, scope_of
from derive.probability.finite.specialising import combined
from derive.probability.inference import Reduction
from derive.probability.model.common_formulas import at_own_values

_MOST_ENTRIES = 32
_MOST_TABLES = 45
_MOST_FACTORS = 14
_CAPTION = "Variable elimination"
_LAYOUT = (
    "Take out one variable at a time, from the factors that hold it. A table has a row for each value of its first "
    "variable, in ascending order, and its columns run through the values of the others, the last fastest."
)


class Tables:
    """Eliminations, with the names and the steps that show them."""

    def __init__(self, page: Page, problem: Problem, kept: Sequence[Node] = ()) -> None:
        self.page, self.problem = page, problem
        self.left = page.factors(problem, kept)
        self.shown: list[Node] = []
        self._labels: dict[int, tuple[Factor, Node]] = {}
        # What waits to be said before the next name.
        self.steps = [self._factorisation()]
        # Tables over partial sums would need names of their own, so they are not shown.
        self._is_in_parts = not all(variable in page.variables for variable in scope_of(self.left))
        self._typed = [
            factor for factor in self.left if factor.owner in page.variables or factor.owner in problem.tests
        ]
        self._summed: list[Node] = []

    def remainder(self, value: Node, kept: Sequence[Node] = ()) -> Reduction:
        """The product of the factors that are left, which has this value."""
        page = self.page
        if not self._is_in_parts:
            product = page.quoted(self.product(self.left), value, self.shown[-1:])
            return Reduction(product, _CAPTION if self.shown or self.steps[1:] else "Product rule", self.said())
        summed = page.shortened(tuple(sorted(self._summed, key=page.positions.__getitem__)))
        label = build.make("over", self.product(self._typed), *summed, kind="sum")
        words = "Take in one variable at a time, and keep only the distribution of the partial result."
        is_plain = all(variable in page.variables for variable in kept)
        product = page.quoted(label if is_plain else build.words("the table so found"), value)
        return Reduction(product, _CAPTION, (*self.said(), Step((words,))))

    def _factorisation(self) -> Step:
        page, problem = self.page, self.problem
        labels = [page.label_of(factor, problem) for factor in self.left[: len(problem.variables)]]
        labels = labels if len(labels) <= _MOST_FACTORS else [*labels[:3], build.dots(), *labels[-2:]]
        start = page.label(page.stated(problem.variables, problem), problem.given)
        is_pruned = len(problem.variables) + len(problem.given) < len(page.variables)
        caption = "Factorise over the variables that matter here" if is_pruned else "Factorise the joint distribution"
        return Step((caption,), start, (Link("=", combined("prod", labels)),)) if labels[1:] else Step(())

    def product(self, factors: Sequence[Factor]) -> Node:
        labels = [
            self._labels[id(own)][1] if own.owner is None else self.page.label_of(own, self.problem) for own in factors
        ]
        return combined("prod", labels if len(labels) <= 8 else [*labels[:3], build.dots(), *labels[-2:]])

    def eliminate(self, variables: Sequence[Node], kind: str = "sum") -> list[Elimination]:
        page = self.page
        self.left, steps = eliminated(self.left, variables, page.size, kind)
        if self._is_in_parts:
            self._summed += [variable for variable in variables if variable in page.variables]
            return steps
        self.steps += [Step((_LAYOUT,))] * bool(steps and not page.table_count)
        for count, (variable, used, result) in enumerate(steps):
            page.table_count += 1
            scope = sorted(result.scope, key=lambda own: page.positions.get(own, -1))
            letter = f"tau_{page.table_count}"
            label = Node("apply", tuple(scope), letter) if scope else build.local(letter)
            self._labels[id(result)] = result, label
            if len(steps) > _MOST_TABLES and 3 <= count < len(steps) - 2:
                self.steps += [Step((f"The next {len(steps) - 5} variables go in the same way.",))] * (count == 3)
                continue
            formula = build.make("over", self.product(used), variable, kind=kind)
            if page.count(scope) > _MOST_ENTRIES:
                self.steps.append(Step((), label, (Link("=", formula),)))
                continue
            value = page.quoted(formula, laid_out(page, result, scope), self.shown[-1:])
            self.shown.append(page.define(label, value, _CAPTION, self.said()))
        return steps

    def said(self) -> tuple[Step, ...]:
        steps, self.steps = self.steps, []
        return tuple(step for step in steps if step.caption or step.start)


def laid_out(page: Page, factor: Factor, scope: Sequence[Node]) -> Node:
    """A row for each value of the first variable."""
    return build.scalar_or_matrix(page.laid_out(factor, scope), page.count(scope[1:]))


def probability(page: Page, events: Events, problem: Problem) -> Reduction:
    if chain := chain_of(page, problem):
        return chain.likelihood()
    tables = Tables(page, problem)
    tables.eliminate(scope_of(tables.left))
    value = page.node(multiplied(tables.left).table.get((), build.ZERO))
    return tables.remainder(value)


def table(page: Page, variables: Sequence[Node], evidence: Events, given: Events, read: Sequence[Node] = ()) -> Node:
    """The name of the column of P(variables, evidence | given), with an entry for each case."""
    problem = page.problem(evidence, given, (*variables, *read))

    def rule() -> Reduction:
        if not variables[1:] and (chain := chain_of(page, problem)) and variables[0] in problem.hidden:
            return chain.marginal(variables[0])
        tables = Tables(page, problem, variables)
        tables.eliminate([own for own in scope_of(tables.left) if own not in variables])
        entries = page.laid_out(multiplied(tables.left), variables)
        return tables.remainder(build.scalar_or_matrix(entries), variables)

    return page.named((*at_own_values(variables), *evidence), problem.given, rule)


def name_cases(page: Page, variables: Sequence[Node], evidence: Events, given: Events) -> None:
    """Names P(case, evidence | given) for each case of the variables, from one run."""
    given = page.problem(evidence, given, variables).given
    cases = [(*equations(case), *evidence) for case in page.cases(variables)]
    if all(page.knows(events, given) for events in cases):
        return
    column = table(page, variables, evidence, given)
    for place, events in enumerate(cases):
        page.named(events, given, lambda: page.quoted(page.label(events, given), build.entry(column, place, 0)))  # noqa: B023

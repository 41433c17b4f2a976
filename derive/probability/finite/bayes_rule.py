"""Probabilities as the course works them: Bayes' rule, total probability and the product rule, while they are short."""

from __future__ import annotations

from derive.core import build
from derive.core.build import ONE, ZERO
from derive.core.tree import Node
from derive.probability.finite import shown_elimination
from derive.probability.finite.chains import chain_of
from derive.probability.finite.named_tables import Page
from derive.probability.finite.network import Events, Problem, equations
from derive.probability.finite.specialising import combined
from derive.probability.inference import Reduction
from derive.probability.model.common_formulas import all_of

# The most terms of a sum that is written out, and the most cases that are searched for them.
MOST_TERMS = 12
MOST_OUTCOMES = 256
_MOST_FACTORS = 12
_MOST_IN_A_TERM = 3


def conditional(page: Page, events: Events, evidence: Events, given: Events, typed: Events) -> Reduction | Node:
    """P(events | evidence, given). `typed` are the conditions as an error names them."""
    both = (*events, *[event for event in evidence if event not in events])
    observed, _ = page.observations((*given, *evidence))
    asked = [variable for variable in page.read_by(events) if variable not in observed]
    is_few = asked and all(map(page.is_finite, asked)) and page.count(asked) <= MOST_TERMS
    whole = page.problem(evidence, given, asked) if is_few and evidence else page.problem(both, given)
    is_long = is_few and not is_short(page, whole) and (evidence or not asked[1:])
    if is_long:
        shown_elimination.name_cases(page, asked, evidence, given)
    if not evidence:
        return joint(page, events, given)
    if is_long or (is_few and not asked[1:] and _is_upstream(page, events, evidence)):
        page.named(evidence, page.problem(evidence, given).given, lambda: _over(page, asked, evidence, given))
    quotient = page.work.conditional(_term(page, both, given), joint(page, evidence, given), typed)
    return Reduction(quotient, "Bayes' rule" if _is_upstream(page, events, evidence) else "Conditional probability")


def _is_upstream(page: Page, events: Events, evidence: Events) -> bool:
    return set(page.read_by(events)) <= set(page.ancestry(page.read_by(evidence))) - set(page.read_by(evidence))


def is_short(page: Page, problem: Problem) -> bool:
    """Whether it is worked by the rules, with no tables. The outcomes in an event are searched apart."""
    listed = [own for own in page.read_by(problem.tests) if own not in problem.observed]
    others = [own for own in problem.hidden if own not in listed]
    is_few = page.count(listed) <= MOST_OUTCOMES and page.count(others) <= MOST_TERMS
    if not is_few or len(problem.variables) > _MOST_FACTORS:
        return False
    return not (chain := chain_of(page, problem)) or sum(map(bool, chain.evidence.values())) < 2


def joint(page: Page, events: Events, given: Events) -> Node:
    """The name of P(events | given)."""
    problem = page.problem(events, given)
    if len(problem.variables) == 1 and not problem.hidden and not problem.tests:
        return page.table_entry(problem.variables[0], problem)
    return page.named(events, problem.given, lambda: _rule(page, events, problem))


def _term(page: Page, events: Events, given: Events) -> Node:
    """As `joint`, but a short product is written out."""
    problem = page.problem(events, given)
    is_product = not problem.hidden and not problem.tests and len(problem.variables) <= _MOST_IN_A_TERM
    if is_product and not page.knows(events, problem.given) and not _is_outside(page, problem):
        return _product(page, problem)
    return joint(page, events, given)


def _product(page: Page, problem: Problem) -> Node:
    """The likelihood stands before the prior."""
    is_parent = {parent for own in problem.variables for parent in page.parents(own)}
    leaves = [own for own in problem.variables if own not in is_parent]
    order = [*leaves, *[own for own in reversed(problem.variables) if own in is_parent]]
    return combined("prod", [page.table_entry(own, problem) for own in order])


def _is_outside(page: Page, problem: Problem) -> bool:
    """Whether a variable is given a value that it never takes, so that its children have no table for it."""
    parents = {parent for own in problem.variables for parent in page.parents(own)}
    observed = [(own, value) for own, value in problem.observed.items() if own in parents and page.is_finite(own)]
    return any(value.op == "number" and value not in page.values(own) for own, value in observed)


def _over(page: Page, variables: list[Node], events: Events, given: Events) -> Reduction:
    terms = [_term(page, (*equations(case), *events), given) for case in page.cases(variables)]
    return Reduction(combined("sum", terms), "Total probability")


def _rule(page: Page, events: Events, problem: Problem) -> Reduction | Node:
    given = problem.given
    if _is_outside(page, problem):
        return Reduction(ZERO, "An impossible value")
    if problem.hidden and 1 < len(groups := _independent(page, events, problem)) <= MOST_TERMS:
        return Reduction(combined("prod", [joint(page, group, given) for group in groups]), "Independence")
    if not is_short(page, problem) and not (problem.tests and _are_named(page, events, problem)):
        return shown_elimination.probability(page, events, problem)
    if problem.tests:
        return _by_outcomes(page, events, problem) or shown_elimination.probability(page, events, problem)
    if not problem.hidden:
        is_linked = any(parent in problem.variables for own in problem.variables for parent in page.parents(own))
        return Reduction(_product(page, problem), "Product rule" if is_linked else "Independence")
    parents = {parent for own in problem.variables for parent in page.parents(own)}
    leaves = [own for own in problem.variables if own not in parents]
    summed = [own for own in problem.hidden if any(own in page.parents(leaf) for leaf in leaves)]
    terms = []
    for case in page.cases(summed):
        rest = (*equations(case), *[event for event in events if event.args[0] not in leaves])
        # A table need not make sense for parents that never occur.
        if type(weight := page.weight(rest, given)) is Node or weight:
            known = problem._replace(observed=problem.observed | case)
            whole = (*equations(case), *events)
            if summed and len(problem.variables) > _MOST_IN_A_TERM and len(leaves) >= _MOST_IN_A_TERM:
                terms.append(joint(page, whole, given))
            else:
                factors = [page.table_entry(leaf, known) for leaf in leaves]
                terms.append(_times(factors, _term(page, rest, given)))
    return Reduction(combined("sum", terms), "Total probability" if summed else "Product rule")


def _times(factors: list[Node], last: Node) -> Node:
    return (
        build.mul(_times(factors, last.args[0]), last.args[1])
        if last.op == "mul"
        else combined("prod", [*factors, last])
    )


def _independent(page: Page, events: Events, problem: Problem) -> list[Events]:
    """The events, in groups that have no ancestor in common."""
    if len(events) > _MOST_FACTORS:
        return [events]
    stop = {event.args[0] for event in problem.given}
    groups: list[tuple[Events, set[Node]]] = []
    for event in events:
        own: Events = (event,)
        read = set(page.ancestry(page.read(event), stop))
        for other in [group for group in groups if group[1] & read]:
            groups.remove(other)
            own, read = (*other[0], *own), read | other[1]
        groups.append((own, read))
    return [own for own, _ in groups]


def _listed(page: Page, events: Events, problem: Problem) -> tuple[list[Node], Events]:
    """The hidden variables that the tests read, and the other events."""
    listed = [own for own in page.read_by(problem.tests) if own not in problem.observed]
    return listed, tuple(event for event in events if event not in problem.tests)


def _are_named(page: Page, events: Events, problem: Problem) -> bool:
    listed, rest = _listed(page, events, problem)
    is_few = page.count(listed) <= MOST_TERMS
    return is_few and all(page.knows((*equations(case), *rest), problem.given) for case in page.cases(listed))


def _by_outcomes(page: Page, events: Events, problem: Problem) -> Reduction | None:
    listed, rest = _listed(page, events, problem)
    test = all_of(problem.tests)
    cases = [(equations(case), page.truth(test, problem.observed | case)) for case in page.cases(listed)]
    inside, outside = ([case for case in cases if case[1] is not excluded] for excluded in (ZERO, ONE))
    is_complement = not rest and 0 < 2 * len(outside) + 2 < len(inside) and len(inside) + len(outside) == len(cases)
    if len(chosen := outside if is_complement else inside) > MOST_TERMS:
        return None
    terms = []
    for case, truth in chosen:
        term = _term(page, (*case, *rest), problem.given) if case or rest else ONE
        terms.append(term if truth.op == "number" else build.mul(term, truth))
    if not terms:
        return (
            Reduction(ONE, "The event is certain") if is_complement else Reduction(ZERO, "No outcome is in the event")
        )
    if is_complement:
        return Reduction(build.signed_sum([(True, ONE), *[(False, term) for term in terms]]), "The complement")
    return Reduction(combined("sum", terms), "Sum over the outcomes in the event")

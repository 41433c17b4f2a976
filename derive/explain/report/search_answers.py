"""The answers as they are finally stated. A formula comes with its conditions, and an unfinished one is not boxed."""

from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING

from derive.answers.found import Answer
from derive.core import build
from derive.core.document import Block, Equations, Notice, Paragraph
from derive.core.operations import ALL_SEARCHES
from derive.core.programme import Programme
from derive.core.steps import Link, Phrase, Step, listed
from derive.core.tree import Node
from derive.explain.report.matrix_answers import matrix_answer
from derive.explain.report.results import answer_step
from derive.explain.report.sizes_found import size_of, sizes_asked
from derive.explain.worked import listings
from derive.explain.worked.formulas import has_givens
from derive.explain.worked.numerals import tree_size
from derive.explain.worked.worked_searches import is_any_number, label_for
from derive.explain.worked.worked_taylor import stated_polynomial

if TYPE_CHECKING:
    from derive.teaching.solution import Solution

_LONGEST_QUOTED = 40
Tests = tuple[Node, ...]


def stated_answers(solution: Solution, answers: list[Answer], boxed: bool) -> Iterator[Block]:
    steps: list[Step] = []
    restated: list[Phrase] = []
    provided: dict[tuple[Tests, Tests], list[Phrase]] = {}
    measures = sizes_asked(solution.sheet)
    for answer in answers:
        if answer.name in measures:
            steps.append(Step((), size_of(measures[answer.name])))
        elif answer.finished:
            own, conditions = _steps(solution, answer, in_full=not boxed)
            if boxed and answer.value.is_formula and own == [Step((), answer.node, (Link("=", answer.node),))]:
                restated.append((answer.node,))
                continue
            steps += own
            if conditions:
                searches = [part for part in solution.derived.parts(answer.node) if part.op in ALL_SEARCHES]
                unknowns = {unknown for search in searches for unknown in Programme.of(search).unknowns}
                held = set(solution.derived.depends_on(answer.node))
                sought = {unknown for unknown in unknowns if unknown.name not in held}
                region = tuple(test for test in conditions if not sought.isdisjoint(test.free))
                bounded = [test.args[0] for test in region if test.relation == "<" and test.args[0] in sought]
                positive = [own for own in bounded if "positive" in solution.sheet.properties(own.name)]
                region = tuple(dict.fromkeys([*[build.compare(">", own, build.ZERO) for own in positive], *region]))
                others = tuple(test for test in conditions if test not in region)
                provided.setdefault((region, others), []).append(((own[0].links and own[0].start) or answer.node,))
    if steps:
        # An eigenvalue that is stated again beside its vector is stated only there.
        yield Equations(tuple(reversed(dict.fromkeys(reversed(steps)))), boxed=boxed)
    for (region, conditions), labels in provided.items():
        yield Paragraph(_proviso(labels if len(labels) < len(answers) else [], len(steps), region, conditions))
    if restated:
        yield Paragraph(("No simpler form was found for ", *listed(restated), "."))
    yield from unfinished(solution, answers)


def _proviso(labels: list[Phrase], count: int, region: Tests, conditions: Tests) -> Phrase:
    """`labels` are the answers that it speaks of, unless it speaks of all."""
    from derive.solve.by_hand.write_up import in_words

    subject: Phrase = ("These hold" if count > 1 else "This holds",)
    if labels:
        subject = (
            ("The formulas for ", *listed(labels), " hold")
            if labels[1:]
            else ("The formula for ", *labels[0], " holds")
        )
    over = " where " if any(test.contains("eigenvalues") for test in region) else " on the range "
    where = (over, *in_words(region), "," * bool(conditions)) if region else ()
    return (*subject, *where, *((" provided that ", *in_words(conditions)) if conditions else ()), ".")


def unfinished(solution: Solution, answers: list[Answer]) -> Iterator[Block]:
    for answer in answers:
        if answer.ignores_assumptions:
            yield Notice(
                "unsure", "Unfinished", ("No way was found to work out ", answer.node, " from what is assumed.")
            )
        elif not answer.finished:
            left = solution.derived.final_form(answer.closed_form() or answer.node)
            is_quoted = (
                tree_size(left) <= _LONGEST_QUOTED and left.op not in ALL_SEARCHES and not left.contains("iterate")
            )
            reached = (" It comes to ", left, ".") if is_quoted and answer.node.op == "name" else ()
            yield Notice("unsure", "Unfinished", ("No closed form was found for ", answer.node, ".", *reached))


def _steps(solution: Solution, answer: Answer, in_full: bool) -> tuple[list[Step], tuple[Node, ...]]:
    """The lines of an answer, in the form in which its derivation ends, and the conditions of that form."""
    derived, node = solution.derived, answer.node
    if answer.is_deduced:
        return [answer_step(solution, answer, in_full)], ()
    asked = derived.formula_of(node)
    is_open = asked.op == "nullspace" and not solution.use_numpy and solution.value_of(node).is_formula
    if is_open and (space := solution.evaluator.derivations.of(asked)):
        label, link = listings.stated_in_symbols(node, space.answers[0])
        return [Step((), label, (link,))], ()
    if not solution.use_numpy and asked.op == "solutions" and is_any_number(derived, asked, solution.value_of(node)):
        always = listings.phrase(build.compare("=", *asked.args[1:]), " for every real ", asked.args[0])
        return [Step((), always)], ()
    if polynomial := stated_polynomial(solution.evaluator, asked):
        return [Step((), node, (Link("=", polynomial),))], ()
    if answer.value.is_formula and derived.in_closed_form(node) and (form := answer.closed_form()):
        return [Step((), node, (Link("=", form),))], answer.conditions
    if steps := matrix_answer(solution, answer, in_full):
        return steps, ()
    plain = answer_step(solution, answer, in_full)
    plain = plain._replace(start=label_for(derived, plain.start or node))
    if not any(part.op in ALL_SEARCHES for part in derived.parts(node)) or not derived.free_symbols(node):
        is_plain = answer.value.is_formula and not any(part.op == "iterate" for part in derived.parts(node))
        is_plain &= not derived.sheet.query_conditions
        return [plain], () if is_plain else answer.conditions
    if has_givens(derived, node):
        return [plain._replace(links=plain.links[-1:])], answer.conditions
    typed = derived.lower(derived.formula_of(node))
    derivations = solution.evaluator.derivations
    if typed.op == "solutions" and (found := derivations.of(typed)):
        labels = listings.labels_of(derived, node, len(found.answers))
        items = [listings.item(label, [Link("=", root)]) for label, root in zip(labels, found.answers)]
        return [Step((), listings.joined(derived, node, items))], found.conditions
    if closed := derivations.closed_form(node, True):
        jumps = answer.conditions if derived.has_derivative(node) and not answer.value.is_formula else ()
        conditions = tuple(dict.fromkeys((*closed.conditions, *jumps)))
        return [plain._replace(links=(Link("=", closed.formula),))], conditions
    return [plain], answer.conditions

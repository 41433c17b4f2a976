"""The steps that lead to the answers, and to where a conflicting given would have led."""

from __future__ import annotations

from typing import TYPE_CHECKING

from derive.answers.checks import Conflict
from derive.calculus.derived import Derived
from derive.core import build
from derive.core.document import Block, Heading, Paragraph
from derive.core.errors import SheetError
from derive.core.operations import DERIVATIVES
from derive.core.steps import Link, Step
from derive.core.tree import Node
from derive.explain.report.abridging import brief_working
from derive.explain.report.results import value_links
from derive.explain.worked.calculation import Task
from derive.explain.worked.captions import caption_for
from derive.explain.worked.planner import Planner

if TYPE_CHECKING:
    from derive.teaching.solution import Solution

_DIVIDE = Heading(())


def working(solution: Solution) -> tuple[list[Block], list[Block]]:
    """The steps that lead to the answers, and those that show where each conflicting given would have led."""
    sheet = solution.sheet
    asked = list(dict.fromkeys([*[find.node for find in sheet.finds], *[check.subject for check in sheet.checks]]))
    if solution.use_numpy:
        led = [_floating_consequences(solution, conflict, asked) for conflict in solution.conflicts]
        return _formulas(solution, asked), [block for blocks in led for block in blocks]
    planner = Planner(solution.derived, solution.evaluator, solution.precision)
    planner.ask([*asked, *[conflict.outcome.check.subject for conflict in solution.conflicts]])
    planner.note(_DIVIDE, minor=False)
    for conflict in solution.conflicts:
        _consequences(planner, conflict, asked)
    blocks = brief_working(planner.blocks()) if solution.detail == "brief" else planner.blocks()
    divide = next(position for position, block in enumerate(blocks) if block is _DIVIDE)
    return blocks[:divide], blocks[divide + 1 :]


def _consequences(planner: Planner, conflict: Conflict, asked: list[Node]) -> None:
    root, check = planner.root, conflict.outcome.check
    root.labels.marks[root.shown(check.stated)] = "given"
    for node in _affected(planner.derived, conflict, asked):
        changed = build.at(node, {check.subject: check.stated})
        try:
            root.value(changed).decimal(planner.precision)
        except SheetError:
            continue
        planner.work(Task(changed, changed, root, ("Where the given ", check.subject, " would have led")))


def _floating_consequences(solution: Solution, conflict: Conflict, asked: list[Node]) -> list[Block]:
    check, blocks = conflict.outcome.check, list[Block]()
    for node in _affected(solution.derived, conflict, asked):
        changed = build.at(node, {check.subject: check.stated})
        try:
            links = value_links(solution, changed, solution.value_of(changed))
        except SheetError as error:
            blocks.append(Paragraph(("With the given ", check.subject, f", {error.message}.")))
        else:
            blocks.append(Step(("Where the given ", check.subject, " would have led"), changed, links))
    return blocks


def _affected(derived: Derived, conflict: Conflict, asked: list[Node]) -> list[Node]:
    if not conflict.outcome.expectation.fits(conflict.outcome.value):
        return []
    subject = conflict.outcome.check.subject
    return [node for node in asked if node is not subject and conflict.name in derived.depends_on(node)]


def _formulas(solution: Solution, asked: list[Node]) -> list[Block]:
    """With NumPy the data are too large to write out, so the working is the formulas that were run."""
    derived, steps = solution.derived, dict[Step, None]()
    for name in dict.fromkeys(name for node in asked for name in derived.depends_on(node)):
        formula, definition = derived.typed(name), solution.sheet.definitions.get(name)
        if formula is None or definition is None or formula is definition.given:
            continue
        derivations = [step for part in formula.walk() if part.op in DERIVATIVES for step in derived.derivation(part)]
        forms = dict.fromkeys([formula, derived.formula(name) or formula])
        caption = (definition.caption,) if definition.caption else caption_for(definition.node, formula)
        links = tuple(Link("=", form) for form in forms)
        steps[Step(caption, definition.node, links, tuple(dict.fromkeys(derivations)))] = None
    return list(steps)

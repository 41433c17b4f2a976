"""The steps that lead to the answers, and to where a conflicting given would have led."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, NamedTuple

from derive.answers.checks import Conflict
from derive.calculus.derived import Derived
from derive.core import build
from derive.core.document import Block, Heading, Paragraph
from derive.core.errors import SheetError
from derive.core.names import is_typed
from derive.core.operations import DERIVATIVES
from derive.core.steps import Link, Step
from derive.core.tree import Node
from derive.exact.linalg.eigen import asymmetry
from derive.explain.report.abridging import brief_working
from derive.explain.report.matrix_answers import is_diagonal
from derive.explain.report.results import value_links
from derive.explain.report.sections import sections
from derive.explain.report.sizes_found import size_steps, sizes_asked
from derive.explain.worked.calculation import Task
from derive.explain.worked.captions import caption_for, under_shared_captions
from derive.explain.worked.named_methods import names_method
from derive.explain.worked.numerals import typed_entries
from derive.explain.worked.planner import Planner
from derive.explain.worked.worked_elimination import ROW_REDUCTION

if TYPE_CHECKING:
    from derive.prove.verdicts import Verdict
    from derive.teaching.solution import Solution

_DIVIDE = Heading(())
_COPYING = ("name", "number", "index", "all", "transpose", "eye", "ones", "zeros")


class Working(NamedTuple):
    # For each run of finds. Checks are worked with the last.
    to_answers: list[list[Block]]
    # Where each conflicting given would have led.
    of_conflicts: list[Block]
    # The arithmetic of each claim that is about numbers alone.
    of_claims: Sequence[list[Block]] = ()


def working(solution: Solution) -> Working:
    sheet, order = solution.sheet, sections(solution.sheet)
    measures = sizes_asked(sheet)
    finds = [[sheet.finds[at] for at in positions] for kind, positions in order if kind == "finds"]
    runs = [[find.node for find in run if find.label not in measures] for run in finds]
    runs[-1] += [check.subject for check in sheet.checks]
    asked = list(dict.fromkeys(node for run in runs for node in run))
    if solution.use_numpy:
        led = [_floating_consequences(solution, conflict, asked) for conflict in solution.conflicts]
        return Working([_formulas(solution, run) for run in runs], [block for blocks in led for block in blocks])
    planner = Planner(solution.derived, solution.evaluator, solution.precision)
    stated = [check.stated for check in sheet.checks if check.stated.free and _takes_arithmetic(planner, check.stated)]
    runs[-1] += [*stated, *[conflict.outcome.check.subject for conflict in solution.conflicts]]
    found: dict[str, list[list[Block]]] = {"finds": [], "conflicts": [], "claims": []}
    parts: list[list[Block]] = []

    def begin(kind: str) -> None:
        planner.note(_DIVIDE, minor=False)
        parts.append([])
        found[kind].append(parts[-1])

    for kind, positions in order:
        if kind == "finds":
            begin(kind)
            measured = [measures[find.label] for find in finds.pop(0) if find.label in measures]
            for step in dict.fromkeys(step for node in measured for step in size_steps(solution.derived, node)):
                planner.note(step, minor=False)
            planner.ask(list(dict.fromkeys(runs.pop(0))))
            if not runs:
                begin("conflicts")
                for conflict in solution.conflicts:
                    _consequences(planner, conflict, asked)
        for at in positions if kind == "claims" else ():
            begin(kind)
            planner.ask(_sides_in_numbers(planner, solution.verdicts[at]))
    current = -1
    for block in brief_working(planner.blocks()) if solution.detail == "brief" else planner.blocks():
        if block is _DIVIDE:
            current += 1
        else:
            parts[current].append(block)
    return Working(found["finds"], found["conflicts"][0], [list(under_shared_captions(p)) for p in found["claims"]])


def _sides_in_numbers(planner: Planner, verdict: Verdict) -> list[Node]:
    """What a student would work out to settle a claim about the givens. A proof in symbols needs none of it."""
    claim = verdict.claim
    if verdict.verdict == "undecided" or claim.is_general or claim.kind not in ("chain", "psd", "pd"):
        return []
    if any(map(planner.derived.free_symbols, claim.parts)):
        return []
    sides = list(claim.parts)
    if claim.kind != "chain":
        # Leading minors, and a direction in which the form is negative, come with their own arithmetic.
        outcome = verdict.exhibit.failure.kind if verdict.exhibit else claim.kind
        sides = [
            build.make(op, *sides) for kind, op in (("psd", "eigenvalues"), ("singular", "det")) if kind == outcome
        ]
    if not all(_is_numeric(planner, side) for side in sides):
        return []
    if claim.predicate and sides[0].op == "cols":
        return [claim.predicate[0] if is_diagonal(planner.root, claim.predicate[0]) else sides[0].args[0]]
    if claim.predicate and names_method(planner.sheet, ROW_REDUCTION):
        return [build.make("inv" if verdict.verdict == "proved" else "rank", claim.predicate[0]), sides[0]]
    if claim.kind == "psd" and asymmetry(planner.root.value(claim.parts[0])):
        return []
    return [side for side in sides if side.op == "name" or _takes_arithmetic(planner, side)]


def _takes_arithmetic(planner: Planner, node: Node) -> bool:
    is_copied = all(part.op in _COPYING for part in node.walk()) or typed_entries(node, strictly=True)
    return not is_copied and _is_numeric(planner, node)


def _is_numeric(planner: Planner, node: Node) -> bool:
    if any(map(is_typed, planner.derived.free_symbols(node))):
        return False
    try:
        return planner.root.value(node).decimal(planner.precision) is not None
    except SheetError:
        return False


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

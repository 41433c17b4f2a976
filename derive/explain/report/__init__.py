"""Puts a solution's parts in order, for each kind of report."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator
from pathlib import PurePath
from typing import TYPE_CHECKING

from derive.calculus.lexical import has_one_variable
from derive.core import build
from derive.core.detail import showing
from derive.core.document import Block, Heading, Notice, Prose, Report
from derive.core.names import is_typed
from derive.core.sheet import Sheet
from derive.core.steps import Step
from derive.core.tree import Node
from derive.explain.report import notices, question
from derive.explain.report.results import basis_remarks
from derive.explain.report.search_answers import stated_answers, unfinished
from derive.explain.report.sections import sections
from derive.explain.report.sizes_found import sizes_asked
from derive.explain.report.stated_values import quotes

if TYPE_CHECKING:
    from derive.teaching.solution import Solution

_ONLY_FALSE = re.compile(r"(so )?((the statement|the claim|it|this) is )?false\.?", re.I)
NOTHING_TO_VERIFY = Notice("unsure", "Nothing to verify", ("The sheet has no prove or check line.",))


def write_report(solution: Solution, kind: str) -> Report:
    """The report of one `kind`: solve, verify, key or paper."""
    sheet = solution.sheet
    sizes = {
        name: sheet.bound_size(build.to_size(symbol.node)) for name, symbol in sheet.symbols.items() if symbol.is_size
    }
    with showing(solution.detail):
        blocks = tuple(_KINDS[kind](solution))
    return Report(
        title=sheet.title or (PurePath(sheet.file).stem if sheet.file.endswith(".drv") and kind != "paper" else ""),
        blocks=blocks,
        notation=sheet.notation,
        row_gradients=sheet.row_gradients,
        sizes={name: size for name, size in sizes.items() if size is not None and not is_typed(name)},
        quotes=quotes(solution, with_comments=kind in ("solve", "key")),
        formulas=frozenset(name for name, entry in sheet.definitions.items() if entry.formula and entry.formula.free),
        spaces=frozenset(
            name for name, entry in sheet.definitions.items() if entry.formula and entry.formula.op == "nullspace"
        ),
        gradients=_named_gradients(sheet),
        is_untitled=not sheet.title and kind == "solve",
        has_one_variable=has_one_variable(sheet),
        labels=sheet.labels,
        in_full=solution.detail == "full",
        audits=notices.audits(solution) if kind == "solve" else (),
    )


def _named_gradients(sheet: Sheet) -> dict[str, Node]:
    """The names such as `gradient` and `grad_f` that are the gradient of f, or a column of its partial derivatives."""
    found: dict[Node, list[str]] = {}
    for name, entry in sheet.definitions.items():
        if not entry.formula or entry.model or sheet.row_gradients:
            continue
        is_listed = entry.formula.op in ("matrix", "vcat") and entry.formula.shape.is_column
        parts = entry.formula.args if is_listed else (entry.formula,)
        if parts and all(part.op == ("diff" if is_listed else "grad") for part in parts):
            function, *others = {part.args[0] for part in parts}
            is_named = re.fullmatch(rf"gradient|(grad|gradient|nabla)_?{re.escape(function.name)}", name)
            if is_named and function.op == "name" and not others:
                found.setdefault(function, []).append(name)
    return {names[0]: function for function, names in found.items() if not names[1:]}


def _solve(solution: Solution) -> Iterator[Block]:
    from derive.explain.report.working import working

    runs, conflicts, arithmetic = working(solution)
    opening, bodies = question.with_working(solution, runs)
    yield from _cautions(solution)
    yield from opening
    worked: list[Block] = []
    after = [*_figures(solution), *_comparisons(solution, conflicts)]
    is_open, done = False, 0
    for position, (kind, places) in enumerate(sections(solution.sheet)):
        if kind == "claims":
            if done == len(runs):
                yield from after
                after = []
            yield from notices.claims(solution, places, with_lines=False, worked=worked, arithmetic=arithmetic)
            is_open = False
            continue
        body = bodies[done] if kind == "finds" else _comments(solution, places)
        # Any comment but the first goes on from the claim or the answer that it follows.
        if not is_open and (body or places and runs[1:]) and (kind == "finds" or not position):
            yield Heading(("Solution",))
            is_open = True
        yield from body
        if kind == "finds":
            worked += runs[done]
            done += 1
            if places:
                finds, sizes = [solution.sheet.finds[at] for at in places], sizes_asked(solution.sheet)
                asked = {sizes.get(find.label) or find.label for find in finds}
                # More working may follow, and would then stand under this heading.
                yield (Step if runs[1:] else Heading)(("Answer" if len(asked) == 1 else "Answers",))
            yield from stated_answers(solution, [solution.answers[at] for at in places], boxed=True)
    yield from after


def _comments(solution: Solution, places: list[int]) -> list[Block]:
    """The `answer:` lines, but for one that only says again that the sheet's one statement is false."""
    messages = [solution.sheet.comments[at].message for at in places]
    is_said = [(each.verdict, each.claim.expects_proof) for each in solution.verdicts] == [("refuted", False)]
    return [Prose(message) for message in messages if not (is_said and _ONLY_FALSE.fullmatch(message))]


def _comparisons(solution: Solution, conflicts: list[Block]) -> Iterator[Block]:
    if solution.conflicts:
        yield Heading(("A given that conflicts with the others",))
    yield from notices.givens(solution)
    yield from conflicts
    yield from notices.checks(solution, with_lines=False, after_conflicts=bool(conflicts))


def _verify(solution: Solution) -> Iterator[Block]:
    yield from _cautions(solution, is_handout=False)
    if solution.sheet.claims:
        yield from question.setting(solution, [part for claim in solution.sheet.claims for part in claim.parts])
    yield from question.replacements(solution.sheet)
    yield from notices.givens(solution)
    yield from notices.checks(solution, with_lines=True)
    yield from notices.claims(solution, range(len(solution.verdicts)), with_lines=True)
    yield from unfinished(solution, solution.answers)
    if not (solution.checks or solution.verdicts or solution.comparisons):
        yield NOTHING_TO_VERIFY


def _key(solution: Solution) -> Iterator[Block]:
    yield from _cautions(solution)
    for kind, places in sections(solution.sheet):
        if kind == "finds":
            yield from stated_answers(solution, [solution.answers[at] for at in places], boxed=False)
        else:
            yield from _comments(solution, places) if kind == "comments" else notices.in_brief(solution, places)
    yield from basis_remarks(solution)
    yield from notices.givens(solution)
    yield from notices.failed_checks(solution)


def _cautions(solution: Solution, is_handout: bool = True) -> Iterator[Block]:
    if solution.use_numpy:
        yield Notice("unsure", "Not certified", ("These values come from NumPy, so their digits are not certified.",))
    for warning in solution.warnings:
        yield Notice("unsure", "Warning", (f"Line {warning.place.line}: {warning.message}",), is_aside=is_handout)


def _figures(solution: Solution) -> Iterator[Block]:
    for plot in solution.sheet.plots:
        from derive.explain.plot_data import figure

        yield figure(solution, plot)


_KINDS: dict[str, Callable[[Solution], Iterator[Block]]] = {
    "solve": _solve,
    "verify": _verify,
    "key": _key,
    "paper": question.paper,
}

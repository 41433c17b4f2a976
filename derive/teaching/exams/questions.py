"""A sheet as it is set to a student: one variant, perhaps with choices."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

from derive.calculus.derived import Derived
from derive.core.document import Block, Choices, Heading, Paragraph, Report
from derive.core.errors import Place, SheetError
from derive.core.host_state import guarded
from derive.core.names import canonical
from derive.core.tree import Node
from derive.core.unparse import unparse
from derive.exact.numbers.rounding import Precision
from derive.explain.report import NOTHING_TO_VERIFY
from derive.teaching.exams.choices import LETTERS, Option, multiple_choice, right_letter
from derive.teaching.exams.variants import draw_variants, omitted_checks
from derive.teaching.solution import Solution


@dataclass(frozen=True)
class Question:
    solution: Solution
    # The sheet's place in the exam, from 1.
    number: int
    # From 1; None for a sheet with the numbers as typed.
    variant: int | None
    givens: dict[str, Node]
    # The options for each answer; empty unless it is multiple choice.
    options: tuple[list[Option], ...] = ()
    # The checks that a variant leaves out, as they hold only for the typed numbers, judged with those numbers.
    typed: Solution | None = None

    @property
    def status(self) -> int:
        return worst_status({self.solution.status, self.typed.status if self.typed else 0})

    def report(self, kind: str = "solve", title: str | None = None) -> Report:
        report = self.statement() if kind == "paper" else self.solution.report(kind)
        if title is None and self.variant:
            title = f"{report.title} (variant {self.variant})" if report.title else f"Variant {self.variant}"
        blocks = [*report.blocks, *self._choice_blocks(kind)]
        if self.typed and kind != "paper":
            blocks = [block for block in blocks if block != NOTHING_TO_VERIFY]
            blocks += [Heading(("With the numbers as typed",)), *self.typed.report("verify").blocks]
        report = report._replace(title=title, is_untitled=False) if title else report
        return report._replace(blocks=tuple(blocks))

    def statement(self) -> Report:
        """The question as a student gets it, without its choices."""
        solution = self.solution
        report, definitions = solution.report("paper"), solution.sheet.definitions
        for name in map(canonical, report.quotes):
            asked = [find for find in solution.sheet.finds if name in (free.name for free in find.node.free)]
            if asked and definitions[name].formula and name not in solution.derived.used_givens:
                message = f"the prose quotes {name}, which would put an answer on the paper; quote only givens"
                raise SheetError(message, asked[0].place)
        return report

    def record(self) -> dict[str, Any]:
        record = self.solution.record()
        if self.variant:
            record |= {"variant": self.variant, "givens": {name: unparse(node) for name, node in self.givens.items()}}
        if self.typed:
            typed = self.typed.record()
            for field in ("checks", "conflicts"):
                added = [entry | {"typed": True} for entry in typed[field] if entry not in record[field]]
                record[field] = sorted(record[field] + added, key=lambda entry: entry["line"])
        for answer, options in zip(record["answers"], self.options):
            answer["choices"] = [option.record() for option in options]
        return record

    def _choice_blocks(self, kind: str) -> Iterator[Block]:
        if not self.options or kind == "verify":
            return
        if kind == "solve":
            yield Heading(("The choices",))
        for answer, options in zip(self.solution.answers, self.options):
            if kind == "paper":
                yield Paragraph(("Which of these is ", answer.node, "?"))
                yield Choices(tuple((option.value,) for option in options))
                continue
            yield Paragraph(("The right choice for ", answer.node, f" is ({right_letter(options)})."))
            if kind == "solve":
                yield Choices(tuple((option.value, ". ", *option.feedback) for option in options))


def worst_status(statuses: set[int]) -> int:
    return 1 if 1 in statuses else max(statuses)


@guarded
def questions(
    derived: Derived,
    *,
    variants: int | None = None,
    seed: int = 0,
    choices: int | None = None,
    precision: Precision | None = None,
    use_numpy: bool = False,
    detail: str = "normal",
    number: int = 1,
    verifying: bool = False,
) -> list[Question]:
    """One question for each variant or, if `variants` is None, one with the numbers as typed.

    What variants leave out is judged once with the typed numbers, and reported if it fails or if `verifying`.
    """
    if choices is not None and (use_numpy or not 2 <= choices <= len(LETTERS)):
        fault = "are worked out exactly, so not with --numpy" if use_numpy else f"number from 2 to {len(LETTERS)}"
        raise SheetError(f"choices {fault}", Place(derived.sheet.file, 1))

    def pose(drawn: Derived, variant: int | None, givens: dict[str, Node]) -> Question:
        solution = Solution(drawn, precision, use_numpy, detail)
        options = tuple(_options(solution, choices, f"{seed}/{variant}")) if choices else ()
        return Question(solution, number, variant, givens, options)

    if variants is None:
        return [pose(derived, None, {})]
    posed = draw_variants(derived, variants, seed, pose)
    omitted = omitted_checks(derived, posed[0].solution.derived)
    if omitted and ((typed := Solution(omitted, precision, use_numpy)).status or verifying):
        return [replace(question, typed=typed) for question in posed]
    return posed


def _options(solution: Solution, count: int, key: str) -> Iterator[list[Option]]:
    for answer, find in zip(solution.answers, solution.sheet.finds):
        # The digits are in the seed so that two questions that ask for the same name don't share a letter.
        seed = f"{key}/{answer.name}/{answer.digits}"
        yield solution.sheet.located(find.place, multiple_choice, solution, answer, count, seed)

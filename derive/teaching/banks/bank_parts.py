"""A question, cut into the parts that a platform can mark."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from decimal import Decimal
from itertools import groupby
from typing import NamedTuple

from derive.answers.found import Answer
from derive.core.document import Heading
from derive.core.errors import Place, SheetError, TooLarge
from derive.core.tree import Node
from derive.render.snippets import prose_text
from derive.teaching.banks.fields import Field, fields
from derive.teaching.banks.markup import PlatformWriter, Typesetter
from derive.teaching.exams.papers import rounding_rule
from derive.teaching.exams.questions import Question

_MOST_FIELDS = 400
# Platforms mark in doubles, and Moodle allows for their errors from the 14th figure on.
_MOST_FIGURES = 13
_LARGEST_PLACE = 300


class Numbers(NamedTuple):
    """Boxes to fill in: for each answer, its rows of entries."""

    answers: list[list[list[Field]]]

    @property
    def fields(self) -> list[Field]:
        return [field for rows in self.answers for row in rows for field in row]


class Choice(NamedTuple):
    html: str
    is_right: bool
    feedback: str


class MultipleChoice(NamedTuple):
    label: str
    prompt: str
    choices: list[Choice]


class Essay(NamedTuple):
    """A proof, a formula or a number that a platform can't mark, which a person marks."""

    prompt: str


Part = Numbers | MultipleChoice | Essay


class HtmlQuestion:
    """A question in one platform's HTML."""

    def __init__(self, question: Question, typeset: Typesetter, finest_place: int) -> None:
        self.source = question
        self._finest_place = finest_place
        self._writer = PlatformWriter(typeset)
        self._paper = question.statement()
        self.statement = self._writer.write([self._paper])
        self.parts = list(self._parts())

    @property
    def group(self) -> str:
        """The title that all variants of a sheet share, as plain text."""
        title = prose_text(self._paper.title, self._paper)
        return f"Question {self.source.number}" + (f". {title}" if title else "")

    @property
    def name(self) -> str:
        return self.group + (f" (variant {self.source.variant})" if self.source.variant else "")

    def report_html(self, kind: str) -> str:
        """The "solve" or "key" report, without its restatement of the question."""
        report = self.source.solution.report(kind)
        start = next((place for place, block in enumerate(report.blocks) if isinstance(block, Heading)), 0)
        return self._writer.write([report._replace(title="", blocks=report.blocks[start:])])

    def phrase(self, *phrase: str | Node) -> str:
        return self._writer.phrase(phrase, self._paper)

    def rounding(self, asked: Sequence[Field]) -> str:
        precision = self.source.solution.precision
        rule = f"Type each number as a decimal, {rounding_rule(precision)}."
        if not precision.significant and any("e" in field.digits for field in asked):
            figures = max(precision.count, 1)
            rule += f" Write a very small or very large one like 1.234e-11, to {figures} figures or more."
        return f"<p>{rule}</p>"

    def prompt(self, field: Field) -> str:
        return f"{self.rounding([field])}<p>{self.phrase('Give ', field.label, '.')}</p>"

    def _can_mark(self, answer: Answer) -> bool:
        return bool(answer.digits) and all(
            self._finest_place <= field.last_place
            and Decimal(field.digits).adjusted() < min(field.last_place + _MOST_FIGURES, _LARGEST_PLACE)
            for field in fields(answer)
        )

    def _parts(self) -> Iterator[Part]:
        question, solution = self.source, self.source.solution
        for answer, options in zip(solution.answers, question.options):
            choices = [Choice(self.phrase(one.value), not one.slip, self.phrase(*one.feedback)) for one in options]
            yield MultipleChoice(answer.name, f"<p>{self.phrase('Which of these is ', answer.node, '?')}</p>", choices)
        asked = [] if question.options else solution.answers
        if numbers := [_in_rows(answer) for answer in asked if self._can_mark(answer)]:
            part = Numbers(numbers)
            if len(part.fields) > _MOST_FIELDS:
                message = f"the answers have {len(part.fields):,} entries; the limit for a bank is {_MOST_FIELDS}"
                raise TooLarge(message, solution.sheet.finds[0].place)
            yield part
        for answer in asked:
            if not self._can_mark(answer):
                rule = f", {rounding_rule(solution.precision)}." if answer.digits else "."
                yield Essay(f"<p>{self.phrase('Write down ', answer.node, rule)}</p>")
        if solution.sheet.claims:
            yield Essay("<p>Write out your argument.</p>")


def by_sheet(questions: Sequence[Question], typeset: Typesetter, finest_place: int) -> list[list[HtmlQuestion]]:
    """The variants of each sheet. A sheet that asks nothing, such as a model, is left out."""
    formatted = (HtmlQuestion(question, typeset, finest_place) for question in questions)
    sheets = groupby(formatted, key=lambda question: question.source.number)
    found = [variants for _, group in sheets if (variants := [question for question in group if question.parts])]
    if not found:
        place = Place(questions[0].solution.sheet.file, 1) if questions else None
        raise SheetError("there is nothing to put in a bank; add a find or a prove line", place)
    return found


def _in_rows(answer: Answer) -> list[list[Field]]:
    entries, width = fields(answer), answer.value.cols
    return [entries[start : start + width] for start in range(0, len(entries), width)]

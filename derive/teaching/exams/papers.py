"""An exam: paper k holds variant k of each sheet, and its solutions and its part of the key carry the same numbers."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from derive.calculus.derived import Derived
from derive.core.document import Paragraph, Report
from derive.core.errors import Place, SheetError
from derive.exact.numbers.rounding import Precision
from derive.teaching.exams.questions import Question, questions, worst_status


@dataclass(frozen=True)
class Exam:
    # Each paper's questions, in order.
    papers: list[list[Question]]

    @property
    def questions(self) -> list[Question]:
        """The questions sheet by sheet, for a bank. A question that is the same on every paper comes once."""
        columns = zip(*self.papers)
        return [question for column in columns for question in (column if column[0].givens else column[:1])]

    @property
    def status(self) -> int:
        return worst_status({question.status for question in self.questions})

    def paper(self, number: int) -> list[Report]:
        first = self.papers[number - 1][0]
        rule = Paragraph((f"Give each number {rounding_rule(first.solution.precision)}.",))
        return [Report(f"Paper {number}", () if first.options else (rule,), {}), *self._reports(number, "paper")]

    def solutions(self, number: int) -> list[Report]:
        return [Report(f"Solutions to paper {number}", (), {}), *self._reports(number, "solve")]

    def key(self) -> list[Report]:
        return [
            question.report("key", _titled(f"Paper {number}, question {question.number}", question))
            for number, paper in enumerate(self.papers, 1)
            for question in paper
        ]

    def _reports(self, number: int, kind: str) -> list[Report]:
        paper = self.papers[number - 1]
        return [question.report(kind, _titled(f"Question {question.number}", question)) for question in paper]


def exam(sheets: Sequence[Derived], *, variants: int = 1, **settings: Any) -> Exam:
    """A paper for each variant; `settings` go to `questions`. A sheet that does not vary is the same on all papers."""
    if not sheets:
        raise SheetError("an exam needs at least one sheet")
    if variants > 1 and not any(derived.sheet.varies for derived in sheets):
        message = f"nothing varies, so all {variants} papers would be alike; add a vary line"
        raise SheetError(message, Place(sheets[0].sheet.file, 1))
    columns = []
    for number, derived in enumerate(sheets, 1):
        sheet = derived.sheet
        if not (sheet.finds or sheet.claims):
            raise SheetError("the sheet asks nothing; add a find or a prove line", Place(sheet.file, 1))
        count = variants if sheet.varies else None
        drawn = questions(derived, variants=count, number=number, **settings)
        columns.append(drawn if count else drawn * variants)
    return Exam([list(paper) for paper in zip(*columns)])


def rounding_rule(precision: Precision) -> str:
    unit = "significant figure" if precision.significant else "decimal place"
    return f"exact or rounded to at least {precision.count} {unit}{'s' * (precision.count != 1)}"


def _titled(label: str, question: Question) -> str:
    title = question.solution.sheet.title
    return f"{label}. {title}" if title else label

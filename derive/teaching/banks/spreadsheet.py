"""The key as a table, with a row for each entry of each answer."""

from __future__ import annotations

import csv
import re
from collections.abc import Iterator, Sequence
from io import StringIO
from itertools import zip_longest

from derive.core.unparse import unparse
from derive.render.characters import printable
from derive.teaching.banks.fields import decimal_text, fields
from derive.teaching.exams.choices import right_letter
from derive.teaching.exams.questions import Question

_COLUMNS = "question variant file title givens name row column exact decimal low high choice"
_NUMBER = re.compile(r"-?\d+(\.\d+)?(e[-+]?\d+)?")
# Where a spreadsheet would see a formula: at the start of a cell, or after a semicolon, where some locales part cells.
_FORMULA = re.compile(r'(^|;)(?=[\s"]*[=+@\-＝＋＠－])')


def spreadsheet(questions: Sequence[Question]) -> bytes:
    buffer = StringIO()
    writer = csv.DictWriter(buffer, _COLUMNS.split())
    writer.writeheader()
    for question in questions:
        sheet = question.solution.sheet
        givens = ", ".join(f"{name} = {unparse(value)}" for name, value in question.givens.items())
        shared = {"question": question.number, "variant": question.variant, "file": sheet.file, "title": sheet.title}
        for row in _rows(question):
            cells = {**shared, "givens": givens, **row}
            writer.writerow({column: _inert(str(cell)) for column, cell in cells.items() if cell is not None})
    text = buffer.getvalue()
    # Excel reads UTF-8 as such only behind a byte order mark.
    return text.encode("ascii" if text.isascii() else "utf-8-sig")


def _rows(question: Question) -> Iterator[dict[str, object]]:
    solution = question.solution
    for answer, options in zip_longest(solution.answers, question.options):
        shared: dict[str, object] = {"name": answer.name, "choice": options and right_letter(options)}
        if answer.conditions:
            shared["name"] = f"{answer.name} (provided that {' and '.join(map(unparse, answer.conditions))})"
        entries = (answer.exact_entries() or []) if answer.finished else ["unfinished"]
        for position, (exact, field) in enumerate(zip_longest(entries, fields(answer))):
            row, column = divmod(position, answer.value.cols) if position else (0, 0)
            cells = {**shared, "row": row + 1, "column": column + 1, "exact": exact}
            if field:
                cells |= {"decimal": field.digits, "low": decimal_text(field.low), "high": decimal_text(field.high)}
            yield cells
    for verdict in solution.verdicts:
        yield {"name": f"claim on line {verdict.claim.place.line}", "exact": verdict.verdict}


def _inert(cell: str) -> str:
    """An apostrophe keeps text from being run as a formula. A number, negative or not, stays a number."""
    return cell if _NUMBER.fullmatch(cell) else _FORMULA.sub(r"\1'", printable(cell))

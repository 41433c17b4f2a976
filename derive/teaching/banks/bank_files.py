"""Question banks, and all the files of an exam."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import PurePosixPath

from derive.core.document import Report
from derive.render.formats import render_files
from derive.teaching.banks.canvas import canvas_bank
from derive.teaching.banks.moodle import moodle_bank
from derive.teaching.banks.spreadsheet import spreadsheet
from derive.teaching.exams.papers import Exam
from derive.teaching.exams.questions import Question

_WRITERS = {"csv": spreadsheet, "xml": moodle_bank, "zip": canvas_bank}
_BANK_FILES = {"csv": "key.csv", "xml": "moodle.xml", "zip": "canvas.zip"}


def bank(questions: Sequence[Question], format: str) -> bytes:
    """csv, xml (Moodle) or zip (QTI 1.2, for Canvas). The variants of a sheet must stand together."""
    return _WRITERS[format](questions)


def exam_files(exam: Exam, format: str = "pdf") -> dict[str, bytes]:
    """The exam's files by relative path. The papers have a folder of their own, to be handed out whole."""
    documents: dict[str, list[Report]] = {}
    width = len(str(len(exam.papers)))
    for number in range(1, len(exam.papers) + 1):
        documents[f"papers/paper-{number:0{width}}"] = exam.paper(number)
        documents[f"solutions/solutions-{number:0{width}}"] = exam.solutions(number)
    documents["key"] = exam.key()
    files = {}
    for name, reports in documents.items():
        path = PurePosixPath(name)
        files[f"{name}.{format}"], companions = render_files(reports, format, path.name)
        files |= {str(path.with_name(figure)): content for figure, content in companions.items()}
    return files | {name: bank(exam.questions, kind) for kind, name in _BANK_FILES.items()}

"""The commands that work on sheets: solve, verify, key, exam and code."""

from __future__ import annotations

import json
import shutil
from argparse import Namespace
from collections import Counter
from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from derive.calculus.derived import Derived
from derive.cli import BAD_INPUT
from derive.cli.batch import Outcome, each_sheet
from derive.cli.options import BANK_FORMATS
from derive.cli.progress_line import showing_progress
from derive.cli.sources import Source, find_sources, inputs_of
from derive.cli.terminal import complain, emit
from derive.core.errors import Place, SheetError
from derive.core.host_state import guarded
from derive.exact.numbers.rounding import Precision
from derive.saving import refuse_inputs, report_files, write_files

if TYPE_CHECKING:
    from derive.teaching.exams.questions import Question
    from derive.teaching.solution import Solution

# Exit statuses, the gravest first.
_GRAVITY = (BAD_INPUT, 1, 3, 0)
_WIDEST_TEXT = 120


class _Done(NamedTuple):
    status: int
    warnings: list[str]
    # What the format is written from: records, questions or reports. Empty once they are in `files`.
    parts: list
    files: dict[Path, bytes]


def _status(outcomes: Iterable[Outcome], statuses: Iterable[int] = ()) -> int:
    return min([0, *statuses, *(BAD_INPUT for outcome in outcomes if outcome.error)], key=_GRAVITY.index)


def _precision(options: Namespace) -> Precision:
    if options.sig:
        return Precision(options.sig, significant=True)
    return Precision() if options.digits is None else Precision(options.digits)


def _is_folder(output: str | None) -> bool:
    return output is not None and (output.endswith(("/", "\\")) or Path(output).is_dir())


def _target(source: Source, options: Namespace, form: str) -> Path:
    target = Path(options.output or f"sheet.{form}")
    return target / f"{source.stem}.{form}" if _is_folder(options.output) else target


def _format(options: Namespace) -> str:
    if options.output is None or _is_folder(options.output):
        if options.output is None and options.format in ("pdf", "zip"):
            raise SheetError(f"a {options.format} file needs a name; add -o FILE.{options.format}")
        return str(options.format or ("tex" if options.output else "txt"))
    extension = Path(options.output).suffix.lower().removeprefix(".")
    if extension not in options.formats:
        known = ", ".join(f".{name}" for name in options.formats)
        mend = "; derive key writes question banks" if extension in BANK_FORMATS else ""
        raise SheetError(f"{options.output}: derive {options.command} writes {known}, or into a folder/{mend}")
    if options.format not in (None, extension):
        raise SheetError(f"{options.output} is not a name for a {options.format} file")
    return extension


def _solved(derived: Derived, number: int, options: Namespace, form: str) -> list[Question] | list[Solution]:
    if options.variants or options.choices or form in BANK_FORMATS:
        from derive.teaching.exams.questions import questions

        asked = {"variants": options.variants, "seed": options.seed, "choices": options.choices, "number": number}
        asked["verifying"] = options.command == "verify"
        return questions(derived, precision=_precision(options), use_numpy=options.numpy, **asked)
    from derive.teaching.solution import Solution

    return [Solution(derived, _precision(options), options.numpy)]


def report(options: Namespace) -> int:
    form = _format(options)
    if options.watch:
        from derive.cli.watch import watch

        watch(options.sheets, lambda sources: _report(sources, options, form))
    return _report(find_sources(options.sheets), options, form)


def _report(sources: list[Source], options: Namespace, form: str) -> int:
    stem, count = Counter(source.stem for source in sources).most_common(1)[0]
    if count > 1 and _is_folder(options.output):
        raise SheetError(f"two sheets would both be written to {stem}.{form}; rename one")
    # A file for each sheet is written along with the solving, but not a PDF: Ctrl-C would leave its temporary files.
    apart = _is_folder(options.output) and form != "pdf"

    def work(source: Source, derived: Derived, number: int) -> _Done:
        solved = _solved(derived, number, options, form)
        status = _status([], [one.status for one in solved])
        warnings = [f"{remark.place}: warning: {remark.message}" for remark in derived.sheet.warnings]
        sheet = derived.sheet
        if not (sheet.finds or sheet.checks or sheet.claims or sheet.plots or derived.compared_givens):
            complain(f"{Place(source.name, 1)}: warning: the sheet asks for nothing; add a find, check or prove line")
        parts: list = solved
        if form not in BANK_FORMATS:
            parts = [one.record() if form == "json" else one.report(options.command) for one in solved]
        if apart:
            return _Done(status, warnings, [], _written(parts, _target(source, options, form), form, options))
        return _Done(status, warnings, parts, {})

    outcomes = each_sheet(sources, options, work, portable=apart or form not in BANK_FORMATS)
    files: dict[Path, bytes] = {}
    documents: dict[Path, list] = {}
    for source, done, error in outcomes:
        for warning in done.warnings if done and options.output else ():
            complain(warning)
        if done and done.files:
            files |= done.files
        elif done or form == "json":
            documents.setdefault(_target(source, options, form), []).extend(
                done.parts if done else [_failure(source, error)]
            )
    with showing_progress() as progress:
        for target, parts in documents.items():
            progress.start_task(f"writing {target}")
            files |= _written(parts, target, form, options)
    _deliver(files, sources, options)
    return _status(outcomes, [outcome.result.status for outcome in outcomes if outcome.result])


def _failure(source: Source, error: SheetError | None) -> dict:
    assert error and error.place
    inside = error.place.file == source.name
    fault = {"line": error.place.line, "column": error.place.column, "message": error.message if inside else str(error)}
    return {"file": source.name, "answers": [], "claims": [], "checks": [], "conflicts": [], "error": fault}


@guarded
def _written(parts: list, target: Path, form: str, options: Namespace) -> dict[Path, bytes]:
    if form == "json":
        return {target: ("[" + ",\n ".join(map(json.dumps, parts)) + "]\n").encode()}
    if form in BANK_FORMATS:
        from derive.teaching.banks.bank_files import bank

        return {target: bank(parts, form)}
    if options.output:
        return report_files(parts, target, form, options.fragment)
    from derive.render.formats import render

    width = min(shutil.get_terminal_size((100, 24)).columns, _WIDEST_TEXT)
    return {target: render(parts, form, fragment=options.fragment, width=width)}


def _deliver(files: dict[Path, bytes], sources: list[Source], options: Namespace) -> None:
    if options.output is None:
        emit(b"".join(files.values()))
    else:
        refuse_inputs(files, inputs_of(sources, files))
        write_files(files)


def exam(options: Namespace) -> int:
    from derive.teaching.banks.bank_files import exam_files
    from derive.teaching.exams.papers import exam as set_exam

    sources = find_sources(options.sheets)
    outcomes = each_sheet(sources, options, lambda _, derived, __: derived)
    if _status(outcomes):
        raise SheetError("no exam was written, as it would lack a question")
    sheets = [outcome.result for outcome in outcomes if outcome.result]
    with showing_progress() as progress:
        progress.start_task("setting the exam")
        asked = {"variants": options.variants or 1, "seed": options.seed, "choices": options.choices}
        papers = guarded(set_exam)(sheets, precision=_precision(options), use_numpy=options.numpy, **asked)
        written = guarded(exam_files)(papers, options.format)
    files = {Path(options.output, name): content for name, content in written.items()}
    folders = {path.parent for path in files} - {Path(options.output)}
    for folder, prefix in sorted({(path.parent, path.name.split("-")[0]) for path in files if path.parent in folders}):
        if stale := sorted(set(folder.glob(f"{prefix}-[0-9]*")) - files.keys()):
            raise SheetError(f"{stale[0]} is of another exam, and would not match the new key; use an empty folder")
    _deliver(files, sources, options)
    return papers.status


def code(options: Namespace) -> int:
    from derive.codegen.module import module_source

    sources = find_sources(options.sheets)
    if len(sources) > 1 or not (options.output or ".py").endswith(".py"):
        raise SheetError("derive code turns one sheet into one .py file")
    outcomes = each_sheet(sources, options, lambda _, derived, __: module_source(derived))
    if source := outcomes[0].result:
        _deliver({Path(options.output or "sheet.py"): source.encode()}, sources, options)
    return _status(outcomes)

"""The commands that work on sheets: solve, verify, key, exam and code."""

from __future__ import annotations

import json
import shutil
from argparse import Namespace
from collections import Counter
from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

from derive.calculus.derived import Derived
from derive.cli import BAD_INPUT
from derive.cli.batch import Attempt, each_sheet
from derive.cli.options import BANK_FORMATS
from derive.cli.progress_line import showing_progress
from derive.cli.sources import Source, find_sources, inputs_of
from derive.cli.terminal import print_error, write_stdout
from derive.core.errors import Place, SheetError
from derive.core.host_state import guarded
from derive.exact.numbers.rounding import Precision
from derive.saving import refuse_inputs, report_files, write_files

if TYPE_CHECKING:
    from derive.teaching.exams.questions import Question
    from derive.teaching.solution import Solution

# Exit statuses, the worst first.
_SEVERITY = (BAD_INPUT, 1, 3, 0)
_WIDEST_TEXT = 120


class _Output(NamedTuple):
    status: int
    warnings: list[str]
    # What the format is written from: records, questions or reports. Empty once they are in `files`.
    parts: list
    files: dict[Path, bytes]


def _status(results: Iterable[Attempt], statuses: Iterable[int] = ()) -> int:
    return min([0, *statuses, *(BAD_INPUT for one in results if one.error)], key=_SEVERITY.index)


def _precision(options: Namespace) -> Precision | None:
    if options.sig:
        return Precision(options.sig, significant=True)
    return None if options.digits is None else Precision(options.digits)


def _settings(options: Namespace) -> dict[str, Any]:
    """The keywords that `questions` and `exam` share."""
    settings = {name: getattr(options, name) for name in ("seed", "choices", "detail")}
    return settings | {"precision": _precision(options), "use_numpy": options.numpy}


def _is_folder(output: str | None) -> bool:
    return output is not None and (output.endswith(("/", "\\")) or Path(output).is_dir())


def _target(source: Source, options: Namespace, format: str) -> Path:
    target = Path(options.output or f"sheet.{format}")
    return target / f"{source.stem}.{format}" if _is_folder(options.output) else target


def _format(options: Namespace) -> str:
    if options.output is None or _is_folder(options.output):
        if options.output is None and options.format in ("pdf", "zip"):
            raise SheetError(f"a {options.format} file needs a name; add -o FILE.{options.format}")
        return str(options.format or ("tex" if options.output else "txt"))
    extension = Path(options.output).suffix.lower().removeprefix(".")
    if extension not in options.formats:
        known = ", ".join(f".{name}" for name in options.formats)
        hint = "; derive key writes question banks" if extension in BANK_FORMATS else ""
        raise SheetError(f"{options.output}: derive {options.command} writes {known}, or into a folder/{hint}")
    if options.format not in (None, extension):
        raise SheetError(f"{options.output} is not a name for a {options.format} file")
    return extension


def _solve(derived: Derived, number: int, options: Namespace, format: str) -> list[Question] | list[Solution]:
    if options.variants or options.choices or format in BANK_FORMATS:
        from derive.teaching.exams.questions import questions

        verifying = options.command == "verify"
        return questions(derived, variants=options.variants, number=number, verifying=verifying, **_settings(options))
    from derive.teaching.solution import Solution

    return [Solution(derived, _precision(options), options.numpy, options.detail)]


def report(options: Namespace) -> int:
    format = _format(options)
    if options.watch:
        from derive.cli.watch import watch

        watch(options.sheets, lambda sources: _report(sources, options, format))
    return _report(find_sources(options.sheets), options, format)


def _report(sources: list[Source], options: Namespace, format: str) -> int:
    stem, count = Counter(source.stem for source in sources).most_common(1)[0]
    if count > 1 and _is_folder(options.output):
        raise SheetError(f"two sheets would both be written to {stem}.{format}; rename one")
    # A file for each sheet is written along with the solving, but not a PDF: Ctrl-C would leave its temporary files.
    file_per_sheet = _is_folder(options.output) and format != "pdf"

    def work(source: Source, derived: Derived, number: int) -> _Output:
        solved = _solve(derived, number, options, format)
        status = _status([], [one.status for one in solved])
        sheet = derived.sheet
        warnings = [f"{remark.place}: warning: {remark.message}" for remark in sheet.warnings]
        if not (
            sheet.finds or sheet.checks or sheet.claims or sheet.plots or sheet.comments or derived.compared_givens
        ):
            hint = "add a find, check or prove line"
            print_error(f"{Place(source.name, 1)}: warning: the sheet asks for nothing; {hint}")
        parts: list = solved
        if format not in BANK_FORMATS:
            parts = [one.record() if format == "json" else one.report(options.command) for one in solved]
        if file_per_sheet:
            files = _render_files(parts, _target(source, options, format), format, options)
            return _Output(status, warnings, [], files)
        return _Output(status, warnings, parts, {})

    results = each_sheet(sources, options, work, picklable=file_per_sheet or format not in BANK_FORMATS)
    shows_warnings = not options.output and (format in ("txt", "json") or options.command == "verify")
    files: dict[Path, bytes] = {}
    documents: dict[Path, list] = {}
    for source, done, error in results:
        for warning in done.warnings if done and not shows_warnings else ():
            print_error(warning)
        if done and done.files:
            files |= done.files
        elif done or format == "json":
            parts = done.parts if done else [_error_record(source, error)]
            documents.setdefault(_target(source, options, format), []).extend(parts)
    with showing_progress() as progress:
        for target, parts in documents.items():
            progress.start_task(f"writing {target}")
            files |= _render_files(parts, target, format, options)
    _deliver(files, sources, options)
    return _status(results, [one.value.status for one in results if one.value])


def _error_record(source: Source, error: SheetError | None) -> dict:
    assert error and error.place
    inside = error.place.file == source.name
    fault = {"line": error.place.line, "column": error.place.column, "message": error.message if inside else str(error)}
    return {"file": source.name, "answers": [], "claims": [], "checks": [], "conflicts": [], "error": fault}


@guarded
def _render_files(parts: list, target: Path, format: str, options: Namespace) -> dict[Path, bytes]:
    if format == "json":
        return {target: ("[" + ",\n ".join(map(json.dumps, parts)) + "]\n").encode()}
    if format in BANK_FORMATS:
        from derive.teaching.banks.bank_files import bank

        return {target: bank(parts, format)}
    if options.output:
        return report_files(parts, target, format, options.fragment)
    from derive.render.formats import render

    width = min(shutil.get_terminal_size((100, 24)).columns, _WIDEST_TEXT)
    return {target: render(parts, format, fragment=options.fragment, width=width)}


def _deliver(files: dict[Path, bytes], sources: list[Source], options: Namespace) -> None:
    if options.output is None:
        write_stdout(b"".join(files.values()))
    else:
        refuse_inputs(files, inputs_of(sources, files))
        write_files(files)


def exam(options: Namespace) -> int:
    from derive.teaching.banks.bank_files import exam_files
    from derive.teaching.exams.papers import exam as set_exam

    sources = find_sources(options.sheets)
    results = each_sheet(sources, options, lambda _, derived, __: derived)
    if _status(results):
        raise SheetError("no exam was written, as it would lack a question")
    sheets = [one.value for one in results if one.value]
    with showing_progress() as progress:
        progress.start_task("setting the exam")
        papers = guarded(set_exam)(sheets, variants=options.variants or 1, **_settings(options))
        written = guarded(exam_files)(papers, options.format)
    files = {Path(options.output, name): content for name, content in written.items()}
    numbered = {(path.parent, path.name.split("-")[0]) for path in files if path.parent != Path(options.output)}
    for folder, prefix in sorted(numbered):
        if stale := sorted(set(folder.glob(f"{prefix}-[0-9]*")) - files.keys()):
            raise SheetError(f"{stale[0]} is of another exam, and would not match the new key; use an empty folder")
    _deliver(files, sources, options)
    return papers.status


def code(options: Namespace) -> int:
    from derive.codegen.module import module_source

    sources = find_sources(options.sheets)
    if len(sources) > 1 or not (options.output or ".py").endswith(".py"):
        raise SheetError("derive code turns one sheet into one .py file")
    results = each_sheet(sources, options, lambda _, derived, __: module_source(derived))
    if source := results[0].value:
        _deliver({Path(options.output or "sheet.py"): source.encode()}, sources, options)
    return _status(results)

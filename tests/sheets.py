"""Short ways to a sheet's answers through the public interface. In a sheet's text, ' | ' separates lines."""

import json
from contextlib import chdir, redirect_stderr, redirect_stdout
from decimal import Decimal
from fractions import Fraction
from io import BytesIO, StringIO, TextIOWrapper
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

import pytest

import derive
from derive.cli import main


def parse(text):
    return derive.parse(text.replace(" | ", "\n"))


def solve(text, **options):
    return parse(text).solve(**options)


def answer(expression, givens="", **options):
    return solve(f"{givens}\nfind {expression}", **options).answers[0]


def digits(expression, givens="", figures=15):
    """The entries row by row, correctly rounded. An entry is 0 only if it is exactly zero."""
    return list(map(Decimal, answer(expression, givens, sig=figures).decimal()))


def floats(expression, givens=""):
    return list(map(float, digits(expression, givens, 17)))


def sign(expression, givens=""):
    (entry,) = digits(expression, givens, 5)
    return (entry > 0) - (entry < 0)


def fractions(expression, givens=""):
    return list(map(Fraction, answer(expression, givens).record()["exact"]))


def exact(expression, givens=""):
    """The closed form as one expression, or None if there is none."""
    record = answer(expression, givens).record()
    entries, width = record["exact"], record["shape"][1]
    if entries is None or len(entries) == 1:
        return entries and entries[0]
    if width > 1:
        entries = [typed(entries[start : start + width]) for start in range(0, len(entries), width)]
    return typed(entries)


def typed(entries):
    """Nested lists, as a sheet writes them."""
    return f"[{', '.join(map(typed, entries))}]" if isinstance(entries, list) else str(entries)


def check_verdicts(text, **options):
    return derive.Verdicts(solve(text, **options)).checks


def one_line(report):
    """The printed text, with each run of white space as one space."""
    return " ".join(str(report).split())


def raises(kind, match=None):
    """Expects a SheetError of one kind: "Undefined", "Unsettled" or "TooLarge"; or "SheetError" for any."""
    return pytest.raises(
        derive.SheetError, match=match, check=lambda error: kind in [base.__name__ for base in type(error).__mro__]
    )


class Run(NamedTuple):
    status: int
    errors: str
    output: bytes | dict[str, bytes]


def command(name, *texts, written=None, **options):
    """Runs `derive NAME` on sheets. Gives the status, the errors, and the output: with `written`, that of `-o written`,
    where a folder's is a dictionary of its files."""
    with TemporaryDirectory() as scratch, chdir(scratch):
        paths = [Path(f"q{number}.drv") for number in range(1, len(texts) + 1)]
        for path, text in zip(paths, texts):
            path.write_text(text, encoding="utf-8")
        target = written and Path(written)
        flags = [f"--{key}" if value is True else f"--{key}={value}" for key, value in options.items()]
        with redirect_stdout(TextIOWrapper(BytesIO())) as out, redirect_stderr(StringIO()) as errors:
            status = main([name, *map(str, paths), *flags, *(["-o", str(target)] if target else [])])
        if target and target.is_dir():
            files = filter(Path.is_file, target.rglob("*"))
            output = {path.relative_to(target).as_posix(): path.read_bytes() for path in files}
        else:
            output = target.read_bytes() if target and target.exists() else out.buffer.getvalue()
    return Run(status, errors.getvalue(), output)


def records(*texts, **options):
    """What `derive key --json` prints of good sheets: a record for each variant."""
    run = command("key", *texts, json=True, **options)
    assert run.status == 0, run.errors
    return json.loads(run.output)


def refusal(text, **options):
    """The line and the message with which `derive key` refuses a sheet."""
    run = command("key", text, json=True, **options)
    (record,) = json.loads(run.output)
    assert run.status == 2
    return record["error"]["line"], record["error"]["message"]


def printed(text, name="solve", **options):
    """What a command prints of a sheet, on one line, less the title that a key takes from the file."""
    run = command(name, text, **options)
    assert run.status != 2, run.errors
    return one_line(run.output.decode()).removeprefix("q1 ══ ")

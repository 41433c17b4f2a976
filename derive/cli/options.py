"""The commands and their options."""

from __future__ import annotations

import argparse
from collections.abc import Callable, Sequence
from pathlib import Path

from derive.core import limits
from derive.core.detail import DETAILS
from derive.saving import REPORT_FORMATS

BANK_FORMATS = ("csv", "xml", "zip")

_OVERVIEW = """\
examples:
  derive new neuron -o step.drv      start a sheet from a built-in model
  derive solve step.drv              the worked solution, in the terminal
  derive solve step.drv -o step.pdf  the same as a PDF
  derive verify proofs/              verdicts on every sheet in a folder

exit status:
  0 all is well, 1 something is refuted, wrong or in conflict, 2 bad input, 3 something is undecided
"""
_EXAMPLES = {
    "solve": [
        "derive solve step.drv -o step.pdf --watch",
        "derive solve step.drv -o step.tex --fragment --detail brief",
        "derive solve problems/ -o reports/ --format html",
        "derive solve large-fit.drv --numpy",
    ],
    "verify": ["derive verify gradient.drv", "derive verify submissions/ --json"],
    "key": ["derive key step.drv --sig 10", "derive key exam/ --variants 30 --seed 1 -o moodle.xml"],
    "exam": ["derive exam exam/ --variants 30 --seed 1 -o final/"],
    "code": ["derive code ridge.drv -o ridge.py"],
    "models": ["derive models", "derive models neuron"],
    "new": ["derive new regression -o fit.drv"],
}


def _integer(least: int, most: int) -> Callable[[str], int]:
    def number(text: str) -> int:
        if not (text.isascii() and text.isdigit() and len(text) < 20 and least <= int(text) <= most):
            raise argparse.ArgumentTypeError(f"expected a whole number from {least} to {most:,}")
        return int(text)

    return number


def _add_sheets(command: argparse.ArgumentParser, count: str | int = "+") -> None:
    command.add_argument("sheets", nargs=count, metavar="SHEET", help="a .drv file, a folder of them, or - for stdin")
    reach = "let read and use reach under this folder too"
    command.add_argument("--allow", action="append", default=[], type=Path, metavar="FOLDER", help=reach)
    patience = f"give up on a sheet after this long ({limits.SHEET_SECONDS} where there are several); 0 is never"
    command.add_argument("--time-limit", type=_integer(0, 10**8), metavar="SECONDS", help=patience)


def _add_solving(command: argparse.ArgumentParser) -> None:
    _add_sheets(command)
    digits = command.add_mutually_exclusive_group()
    digits.add_argument("--digits", type=_integer(0, limits.PRINTED_DIGITS), metavar="N", help="decimal places (4)")
    digits.add_argument("--sig", type=_integer(1, limits.PRINTED_DIGITS), metavar="N", help="significant figures")
    command.add_argument("--numpy", action="store_true", help="use floating point, for large data; not certified")
    command.add_argument("--detail", choices=DETAILS, default="normal", help="how much working to show (normal)")
    command.add_argument("--variants", type=_integer(1, limits.VARIANTS), metavar="N", help="draw N variants of each")
    command.add_argument("--seed", type=int, default=0, metavar="S", help="the same seed gives the same variants (0)")
    command.add_argument("--choices", type=_integer(2, 10), metavar="K", help="multiple choice, with K options")


def _add_report(command: argparse.ArgumentParser, formats: Sequence[str]) -> None:
    _add_solving(command)
    target = f"write FILE ({' '.join(f'.{name}' for name in formats)}), or a file for each sheet into FOLDER/"
    command.add_argument("-o", "--output", metavar="FILE", help=target)
    choice = command.add_mutually_exclusive_group()
    choice.add_argument("--format", choices=formats, help="the format for stdout (txt) or for a folder (tex)")
    choice.add_argument("--json", dest="format", action="store_const", const="json", help="print the results as JSON")
    command.add_argument("--fragment", action="store_true", help="LaTeX to \\input, or HTML to embed")
    command.add_argument("--watch", action="store_true", help="do it again whenever a file is saved")
    command.set_defaults(formats=(*formats, "json"))


def parse_arguments(arguments: Sequence[str] | None) -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        prog="derive",
        description="Worked solutions, verified derivations and exact answer keys from a short text sheet.",
        epilog=_OVERVIEW,
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    parser.add_argument("--version", action="store_true", help="print the version")
    parser.set_defaults(run=("starting", "version"))
    commands = parser.add_subparsers(title="commands", dest="command", metavar="COMMAND")

    def command(name: str, summary: str, module: str, function: str) -> argparse.ArgumentParser:
        examples = "examples:\n" + "".join(f"  {line}\n" for line in _EXAMPLES[name])
        added = commands.add_parser(
            name, help=summary, description=summary, epilog=examples, formatter_class=parser.formatter_class
        )
        added.set_defaults(run=(module, function))
        return added

    _add_report(command("solve", "worked solutions: every step, every proof", "commands", "report"), REPORT_FORMATS)
    _add_report(command("verify", "verdicts on the prove and check lines", "commands", "report"), REPORT_FORMATS)
    _add_report(command("key", "answers only, or a question bank", "commands", "report"), REPORT_FORMATS + BANK_FORMATS)

    exam = command("exam", "question papers, solutions, a key and banks, numbered to match", "commands", "exam")
    _add_solving(exam)
    exam.add_argument("-o", "--output", required=True, metavar="FOLDER", help="where the files go")
    exam.add_argument("--format", choices=REPORT_FORMATS, default="pdf", help="of the papers and solutions (pdf)")

    code = command("code", "the generated NumPy functions, as a module that stands alone", "commands", "code")
    _add_sheets(code, 1)
    code.add_argument("-o", "--output", metavar="FILE", help="write FILE.py")

    models = command("models", "list the built-in models, or show one with its formulas", "starting", "models")
    models.add_argument("model", nargs="?", metavar="MODEL")

    new = command("new", "write a sheet to start from", "starting", "new")
    new.add_argument("model", metavar="MODEL")
    new.add_argument("-o", "--output", metavar="FILE", help="write FILE.drv, which must not exist yet")

    options = parser.parse_args(arguments)
    if not (options.command or options.version):
        parser.print_help()
        parser.exit(2)
    return options

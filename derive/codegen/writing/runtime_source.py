"""The source of the runtime's functions, for the module that stands alone and for the mpmath backend."""

from __future__ import annotations

import ast
import re
from collections.abc import Iterable
from functools import cache
from importlib import import_module
from pathlib import Path
from typing import Any, NamedTuple

from derive.core.tree import reachable

_PACKAGE = "derive.codegen.runtime"
_FILES = (
    "arguments",
    "entries",
    "blocks",
    "distances",
    "ranks",
    "systems",
    "spectra",
    "factors",
    "scanning",
    "minima",
    "barriers",
    "roots",
    "integration",
)
# The built-in functions that a generated body calls, and the other names that it reads besides the helpers.
BUILT_INS = ("float", "int", "range", "max", "min", "abs", "sum", "map", "filter", "list", "ValueError")
OWN_VARIABLES = ("other_inputs", "GIVENS", "INPUTS", "watch", "within_limit", "within_entries", "exactly")


class Helper(NamedTuple):
    """A name that a runtime file defines, or imports from a library."""

    file: str
    source: str
    is_import: bool = False


@cache
def helpers() -> dict[str, Helper]:
    """Each helper by its name, found by pattern, as parsing every file takes longer than generating a function."""
    found = {}
    for file in _FILES:
        text = (Path(__file__).parent.parent / "runtime" / f"{file}.py").read_text(encoding="utf-8")
        for match in re.finditer(r"^(?:def |class |(?=\w+ = ))(\w+).*\n(?:(?:[ )].*)?\n)*", text, re.MULTILINE):
            found[match[1]] = Helper(file, match[0].rstrip())
        for match in re.finditer(r"^(from (?!derive|__future__)\S+ import|import) ([\w, ]*\w)", text, re.MULTILINE):
            for name in match[2].split(", "):
                found[name.split()[-1]] = Helper(file, f"{match[1]} {name}", is_import=True)
    return found


def names_in(source: str) -> set[str]:
    return {node.id for node in ast.walk(ast.parse(source)) if isinstance(node, ast.Name)}


def needed_by(names: Iterable[str]) -> dict[str, Helper]:
    """The helpers that these names reach, in the order of their files."""
    reached = set(reachable(names, lambda name: list(names_in(helpers()[name].source)) if name in helpers() else []))
    return {name: helper for name, helper in helpers().items() if name in reached}


def imported(names: Iterable[str]) -> dict[str, Any]:
    """The helpers themselves. A file is imported only if it is needed, as SciPy takes a while to load."""
    files = {name: "arguments" if name == "np" else helpers()[name].file for name in names if name in helpers()}
    return {name: getattr(import_module(f"{_PACKAGE}.{file}"), name) for name, file in files.items()}

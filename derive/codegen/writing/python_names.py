"""Python identifiers for a sheet's names. Nothing else that a user typed becomes code."""

from __future__ import annotations

import keyword
import re
import unicodedata
from collections.abc import Iterable
from itertools import count


class Names:
    """Hands out identifiers, no two alike."""

    def __init__(self, reserved: Iterable[str]) -> None:
        self.taken = {*reserved, *keyword.kwlist, "__debug__"}

    def unique(self, name: str) -> str:
        """The name itself where Python allows it; else with an underscore after it, as in `lambda_`."""
        py_name = identifier(name)
        while py_name in self.taken:
            py_name += "_"
        self.taken.add(py_name)
        return py_name

    def numbered(self, name: str) -> str:
        stem = identifier(name)
        options = (f"{stem}{'_' * stem[-1].isdigit()}{number}" if number > 1 else stem for number in count(1))
        return self.unique(next(option for option in options if option not in self.taken))


def identifier(name: str) -> str:
    letters = (letter if f"_{letter}".isidentifier() else " " for letter in unicodedata.normalize("NFKC", name))
    py_name = "_".join("".join(letters).split())
    return py_name if py_name.isidentifier() and not py_name.startswith("__") else f"x_{py_name}"


def docstring(lines: Iterable[str]) -> list[str]:
    """A docstring that holds any text as text."""
    safe = ["".join(letter if letter.isprintable() else " " for letter in line).rstrip() for line in lines]
    first, *rest = (re.sub(r'\\|"(?=")|(?<=")"', r"\\\g<0>", line) for line in safe)
    first = f" {first}" if first.startswith('"') else first
    return [f'"""{first}', *rest, '"""']

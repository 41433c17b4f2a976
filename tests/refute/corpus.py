"""The claims that the tests and the benchmark share."""

from pathlib import Path
from typing import NamedTuple

from tests.internals import Derived, checked


class Case(NamedTuple):
    text: str
    link: int | None

    def __str__(self):
        return self.text.replace("\n", " | ")

    def read(self):
        sheet = checked(self.text)
        return Derived(sheet), sheet.claims[0]


def cases(name):
    marked = [line.split(None, 1) for line in lines_of(Path(__file__).parent / f"{name}.txt")]
    return [Case(text.replace(" | ", "\n"), int(mark[1:]) if mark[1:] else None) for mark, text in marked]


def lines_of(path):
    return [line for line in path.read_text(encoding="utf-8").splitlines() if not line.startswith("#")]


def true_claims():
    """The prover's corpus, a sheet on each line."""
    return lines_of(Path(__file__).parents[1] / "prove" / "true_claims.txt")

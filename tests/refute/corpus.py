"""The claims that the tests and the benchmark share."""

from pathlib import Path
from typing import NamedTuple

from derive.calculus.derived import Derived
from derive.syntax.reader import parse


class Case(NamedTuple):
    text: str
    link: int | None

    def __str__(self):
        return self.text.replace("\n", " | ")

    def read(self):
        sheet = parse(self.text)
        return Derived(sheet), sheet.claims[0]


def cases(name):
    lines = (Path(__file__).parent / f"{name}.txt").read_text().splitlines()
    marked = [line.split(None, 1) for line in lines if not line.startswith("#")]
    return [Case(text.replace(" | ", "\n"), int(mark[1:]) if mark[1:] else None) for mark, text in marked]

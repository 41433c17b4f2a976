"""Plants slips by editing the text of a sheet and solving it afresh, sharing nothing with the search for causes."""

from __future__ import annotations

import random
import re
from collections.abc import Callable, Iterator
from decimal import ROUND_DOWN, ROUND_HALF_UP, Decimal
from importlib.resources import files
from pathlib import Path
from typing import NamedTuple

from derive.calculus.derived import Derived
from derive.core.errors import SheetError
from derive.syntax.reader import parse
from derive.teaching.causes.diagnosis import Cause
from derive.teaching.solution import Solution

PLACES = 4
_ORDERS = ("find", "check", "prove", "disprove", "plot", "vary", "require", "title:", "text:")
_DEFINITION = re.compile(
    r"^(?P<head>(?P<name>\w+)(?:\([^=]*\))?) = (?P<body>[^\"#\n]+(?:\"[^\"]*\"\)[^\"#\n]*)?)", re.M
)
# A pattern in a formula's text, and what a slip of the pen makes of it.
_TYPOS = (
    (r" - ", " + "),
    (r" \+ ", " - "),
    (r"(?:^|(?<=\())-", ""),
    (r"/\w+(?![\w(\[^])", ""),
    (r"(?<![\w.^'\])*/])\w+\*(?!\*)", ""),
    (r"'", ""),
    (r"\.?\^2", ""),
    (r" [-+] \w+(?=\)|$)", ""),
    (r"\bsqrt(?=\()", ""),
    (r"\bmean(?=\()", "sum"),
)
Rows = list[list[Decimal]]
# The definition that slips, the sheet, and the answer that the slip leads to.
_Attempts = Iterator[tuple[str, str, Rows | None]]


class Planted(NamedTuple):
    kind: str
    # The definition that holds the slip, or the other quantity.
    site: str
    # A whole sheet, whose last line is the wrong check.
    text: str
    file: str

    def cause(self) -> Cause | None:
        return solve(self.text, self.file).causes[-1]

    def is_named_by(self, cause: Cause | None) -> bool:
        """A slip may be reported as a sign or a factor, so long as its definition or quantity is named too."""
        if cause and self.kind == "formula":
            return f"the formula for {self.site} " in cause.message
        if cause and self.kind == "other-quantity" and f" {self.site} is given" in cause.message:
            return True
        return cause is not None and cause.kind == self.kind


def solve(text: str, file: str) -> Solution:
    return Solution(Derived(parse(text, file, folder=Path(file).parent)))


class Planter:
    def __init__(self, path: Path, chance: random.Random) -> None:
        self.file, self.chance = str(path), chance
        whole = path.read_text(encoding="utf-8")
        self.text = "".join(line for line in whole.splitlines(keepends=True) if not line.startswith(_ORDERS)) + "\n"
        self.solution = solve(self.text, self.file)
        labels = [find.label for find in parse(whole, self.file, folder=path.parent).finds]
        self.answers = {label: rows for label in labels if (rows := self._value(self.text, label))}
        self.definitions = {
            match["name"]: match for text in (*_models(whole), self.text) for match in _DEFINITION.finditer(text)
        }

    def plant(self, kind: str) -> Planted | None:
        """One slip of this kind that changes some answer as printed; None if the sheet has no room for one."""
        for label in self._shuffled(list(self.answers)):
            for site, text, rows in _KINDS[kind](self, label):
                if rows and _rounded(rows) != _rounded(self.answers[label]) and any(map(any, _rounded(rows))):
                    text += f"check {label} = {_literal(_rounded(rows))}\n"
                    # An eigenvector with the other sign is no slip.
                    if solve(text, self.file).checks[-1].verdict == "wrong":
                        return Planted(kind, site, text, self.file)
        return None

    def guess(self) -> Planted | None:
        """An answer with four significant digits in each entry, drawn from half to twice the true one."""
        label = self.chance.choice(list(self.answers))

        def near(entry: Decimal) -> Decimal:
            return Decimal(f"{float(entry or 1) * 2 ** self.chance.uniform(-1, 1):.3e}")

        stated = _literal([[near(entry) for entry in row] for row in self.answers[label]])
        text = f"{self.text}check {label} = {stated}\n"
        return Planted("", "", text, self.file) if solve(text, self.file).status else None

    def _truncated(self, label: str) -> _Attempts:
        yield "", self.text, _rounded(self.answers[label], PLACES, ROUND_DOWN)

    def _sign(self, label: str) -> _Attempts:
        yield "", self.text, self._value(self.text, f"-({label})")

    def _factor(self, label: str) -> _Attempts:
        yield "", self.text, self._value(self.text, f"({label}){self.chance.choice(['*2', '/2'])}")

    def _order(self, label: str) -> _Attempts:
        rows = self.answers[label]
        yield "", self.text, [list(column) for column in zip(*rows)] if len(rows[0]) > 1 else self._shuffled(rows)

    def _other_quantity(self, label: str) -> _Attempts:
        for name in self._shuffled(list(self.definitions)):
            rows = self._value(self.text, name)
            if rows and list(map(len, rows)) == list(map(len, self.answers[label])):
                yield name, self.text, rows

    def _steps(self, label: str) -> _Attempts:
        for match in self._shuffled(list(re.finditer(r"iterates?\(.* for \w+ in 1\.\.(\w+)", self.text))):
            text = f"{self.text[: match.start(1)]}({match[1]} {self.chance.choice('+-')} 1){self.text[match.end(1) :]}"
            yield "", self.text, self._value(text, label)

    def _rounded_early(self, label: str) -> _Attempts:
        for name in self._computed(label):
            if rows := self._value(self.text, name):
                short = _literal(_rounded(rows, self.chance.choice([2, 3])))
                yield "", self.text, self._value(self.text, f"at({label}, {name} = {short})")

    def _given(self, label: str) -> _Attempts:
        for name in self._computed(label):
            if self.definitions[name].string is not self.text and (rows := self._value(self.text, name)):
                wrong = _literal(
                    _rounded([[entry * Decimal("0.9") + Decimal("0.013") for entry in row] for row in rows])
                )
                yield "", f"{self.text}{name} = {wrong}\n", self._value(self.text, f"at({label}, {name} = {wrong})")

    def _formula(self, label: str) -> _Attempts:
        typos = [
            (name, body[: match.start()] + typo + body[match.end() :])
            for name, definition in self.definitions.items()
            for body in [definition["body"].strip()]
            if re.search("[a-zA-Z]", body)
            for pattern, typo in _TYPOS
            for match in re.finditer(pattern, body)
        ]
        for name, body in self._shuffled(typos):
            yield name, self.text, self._value(self._redefined(name, body), label)

    def _computed(self, label: str) -> list[str]:
        """The names that the answer is worked from, if each has one value. In a loop or a search it has many."""
        if label not in self.definitions:
            return []
        names = self.solution.derived.depends_on(self.solution.sheet.node(label))
        names = [name for name in names if name in self.definitions]
        if any(re.search(r"\b(at|iterates?|argm..|solve)\(", self.definitions[name]["body"]) for name in names):
            return []
        return self._shuffled(names[:-1])

    def _redefined(self, name: str, body: str) -> str:
        match = self.definitions[name]
        if match.string is self.text:
            return self.text[: match.start("body")] + body + " " + self.text[match.end("body") :]
        return f"{self.text}{match['head']} = {body}\n"

    def _value(self, text: str, expression: str) -> Rows | None:
        try:
            (answer,) = solve(f"{text}find {expression}\n", self.file).answers
            digits, width = answer.decimal(figures=30), answer.shape[1]
        except SheetError:
            return None
        if not digits or any(abs(Decimal(entry)) > 10**12 for entry in digits):
            return None
        return [list(map(Decimal, digits[start : start + width])) for start in range(0, len(digits), width)]

    def _shuffled(self, items: list) -> list:
        return self.chance.sample(items, len(items))


_KINDS: dict[str, Callable[[Planter, str], _Attempts]] = {
    "truncated": Planter._truncated,
    "rounded-early": Planter._rounded_early,
    "sign": Planter._sign,
    "factor": Planter._factor,
    "order": Planter._order,
    "other-quantity": Planter._other_quantity,
    "given": Planter._given,
    "steps": Planter._steps,
    "formula": Planter._formula,
}
KINDS = tuple(_KINDS)


def _models(text: str) -> Iterator[str]:
    for name in re.findall(r"^use (\w+)$", text, re.M):
        model = (files("derive") / "models" / f"{name}.drv").read_text(encoding="utf-8")
        yield from (*_models(model), model)


def _rounded(rows: Rows, places: int = PLACES, mode: str = ROUND_HALF_UP) -> Rows:
    return [[entry.quantize(Decimal(10) ** -places, mode) + 0 for entry in row] for row in rows]


def _literal(rows: Rows) -> str:
    if len(rows[0]) > 1:
        return "[" + ", ".join("[" + ", ".join(f"{entry:f}" for entry in row) + "]" for row in rows) + "]"
    return f"{rows[0][0]:f}" if len(rows) == 1 else "[" + ", ".join(f"{row[0]:f}" for row in rows) + "]"

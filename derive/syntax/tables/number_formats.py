"""Numbers as tables format them: with a decimal point or comma, and with or without thousands marks."""

from __future__ import annotations

import re
from collections.abc import Iterable

PLAIN = re.compile(r"-?(?:[0-9]{1,2000}\.?[0-9]{0,2000}|\.[0-9]{1,2000})(?:[eE][-+]?[0-9]{1,4})?")
_TIDY = str.maketrans(
    dict(zip("０１２３４５６７８９．，", "0123456789.,"))
    | dict.fromkeys("−–－", "-")
    | dict.fromkeys("\u00a0\u202f\u2009'’", " ")
    | {"\u200b": None, "\ufeff": None}
)


class Stored(str):
    """A number that a workbook holds as a number, so that the choice of decimal mark does not affect it."""

    def strip(self, _: str | None = None) -> Stored:
        return self


def _pattern(mark: str, thousands: str) -> re.Pattern[str]:
    whole = rf"[0-9]*|[1-9][0-9]{{0,2}}(?:[{thousands} ][0-9]{{3}})+"
    return re.compile(rf"([-+]?)({whole})(?:[{mark}]([0-9]*))?([eE][-+]?[0-9]+)?")


_FORMATS = {".": _pattern(".", ","), ",": _pattern(",", ".")}


def read_number(cell: str, mark: str) -> str | None:
    """The cell in the form that `Decimal` reads, if it is a number with that decimal mark."""
    if isinstance(cell, Stored):
        return cell if PLAIN.fullmatch(cell) else None
    match = _FORMATS[mark].fullmatch(cell.translate(_TIDY).strip())
    if not match:
        return None
    sign, whole, fraction, exponent = match.groups("")
    plain = sign.strip("+") + re.sub(r"\D", "", whole) + (f".{fraction}" if fraction else "") + exponent
    return plain if PLAIN.fullmatch(plain) else None


def is_number(cell: str) -> bool:
    return any(read_number(cell, mark) for mark in _FORMATS)


def marks_shown(cells: Iterable[str]) -> set[str]:
    """The decimal marks that the cells prove: each is the only one with which some cell can be read."""
    shown = set()
    for cell in cells:
        if "," in cell or "." in cell:
            fitting = [mark for mark in _FORMATS if read_number(cell, mark)]
            if len(fitting) == 1:
                shown.add(fitting[0])
    return shown

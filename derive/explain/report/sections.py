"""The order of a solution, which is that of the sheet's finds, claims and `answer:` lines."""

from __future__ import annotations

from itertools import groupby
from typing import NamedTuple

from derive.core.sheet import Sheet


class Section(NamedTuple):
    """A run of finds, which share their working, or of claims or comments, by their positions among their kind."""

    kind: str
    positions: list[int]


def sections(sheet: Sheet) -> list[Section]:
    lines = [(find.place.line, "finds", at) for at, find in enumerate(sheet.finds)]
    lines += [(claim.place.line, "claims", at) for at, claim in enumerate(sheet.claims)]
    lines += [(comment.place.line, "comments", at) for at, comment in enumerate(sheet.comments)]
    found = [Section(kind, [at for *_, at in run]) for kind, run in groupby(sorted(lines), key=lambda line: line[1])]
    if not sheet.finds:
        # Checks and conflicts have working too.
        has_opening = any(section.kind == "comments" for section in found[:1])
        found.insert(has_opening, Section("finds", []))
    return found

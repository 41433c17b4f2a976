"""Reads a sheet, and answers its queries on random variables, so that only plain formulas are left."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from pathlib import Path

from derive.core.sheet import Sheet
from derive.syntax import reader


def parse(
    text: str,
    file: str = "<sheet>",
    *,
    folder: Path = Path(),
    givens: Mapping[str, object] | None = None,
    allow: Iterable[Path] = (),
) -> Sheet:
    sheet = reader.parse(text, file, folder=folder, givens=givens, allow=allow)
    if not sheet.is_random:
        return sheet
    # A sheet with nothing random starts faster without the package.
    from derive.probability.lowered_sheet import lowered

    return lowered(sheet)

"""The cells of a workbook's sheet."""

from __future__ import annotations

import re
import warnings
import zipfile
from collections.abc import Iterator
from functools import cache
from pathlib import Path
from typing import Any

import openpyxl

from derive.core import limits
from derive.core.errors import Place, SheetError, TooLarge
from derive.syntax.tables.grid import UNSAVED, Grid, Record
from derive.syntax.tables.number_formats import Stored

# How a program that writes formulas without working them out asks a spreadsheet to do so.
_UNCALCULATED = re.compile(rb'fullCalcOnLoad="(1|true)"')


def workbook_grid(path: Path, wanted: str, place: Place) -> Grid:
    try:
        with warnings.catch_warnings(action="ignore"), path.open("rb") as stream:
            sheets = _sheets(stream, wanted, path.name, place)
    except SheetError:
        raise
    # A damaged workbook fails anywhere in the ZIP, XML and spreadsheet readers, each with errors of its own.
    except Exception as error:
        message = f"{path.name} is not a workbook that can be read; save it again as .xlsx or CSV"
        raise SheetError(message, place) from error
    filled = [title for title, records in sheets.items() if records]
    if len(filled) > 1:
        raise SheetError(f'{path.name} has the sheets {", ".join(filled)}; add sheet = "{filled[0]}" to read(…)', place)
    if wanted and not sheets:
        raise SheetError(f"{path.name} has no sheet {wanted}", place)
    return Grid(path.name, "").fill(sheets[filled[0]] if filled else [])


def _sheets(stream: Any, wanted: str, name: str, place: Place) -> dict[str, list[Record]]:
    with zipfile.ZipFile(stream) as archive:
        if sum(member.file_size for member in archive.infolist()) > limits.WORKBOOK_BYTES:
            raise TooLarge(f"{name} is too large; the limit is {limits.WORKBOOK_BYTES:,} bytes unpacked", place)
        indexes = [archive.read(member) for member in archive.namelist() if member.endswith("workbook.xml")]
    is_calculated = not any(map(_UNCALCULATED.search, indexes))

    # openpyxl gives a formula or its saved value, never both.
    @cache
    def book(saved: bool) -> Any:
        return openpyxl.load_workbook(stream, read_only=True, data_only=saved)

    def rows(title: str, saved: bool) -> Iterator[tuple]:
        sheet, count = book(saved)[title], 0
        sheet.reset_dimensions()
        for cells in sheet.iter_rows():
            if (count := count + len(cells) + 1) > limits.WORKBOOK_CELLS:
                raise TooLarge(f"{name} is too large; the limit is {limits.WORKBOOK_CELLS:,} cells", place)
            yield cells

    def records(title: str) -> list[Record]:
        table, formulas = [], {}
        for row, cells in enumerate(rows(title, saved=False)):
            table.append([_as_text(cell.value) for cell in cells])
            if columns := [column for column, cell in enumerate(cells) if cell.data_type == "f"]:
                formulas[row] = columns
        for row, cells in enumerate(rows(title, saved=True) if formulas else ()):
            for column in formulas.get(row, ()):
                table[row][column] = _result(cells[column], is_calculated)
        return [(row, cells) for row, cells in enumerate(table, 1) if any(cells)]

    return {sheet.title: records(sheet.title) for sheet in book(False).worksheets if wanted in ("", sheet.title)}


def _result(cell: Any, is_calculated: bool) -> str:
    """A formula's saved value. Empty text has the type `str`; XlsxWriter saves 0 for a result it does not know."""
    is_unsaved = (cell.value is None and cell.data_type != "str") or (not cell.value and not is_calculated)
    return UNSAVED if is_unsaved else _as_text(cell.value)


def _as_text(value: object) -> str:
    """A cell as text. A float gets the 15 figures that a spreadsheet keeps; more would be binary rounding error."""
    if isinstance(value, float):
        return Stored(f"{value:.15g}".replace("+", ""))
    return "" if value is None else str(value)

"""The numbers under some headers of a grid. No cell is guessed at, skipped or read as zero."""

from __future__ import annotations

import re
import unicodedata
from functools import cached_property
from itertools import chain
from typing import TYPE_CHECKING

from derive.language.errors import Place, SheetError
from derive.language.tables.grid import HEAD, Grid
from derive.language.tables.numbers import PLAIN, is_number, marks_shown, read_number

if TYPE_CHECKING:
    import numpy

_MISSING = re.compile(r"|-+|\?|\.|n/?a|nan|null|none|missing|-?inf|#[a-z/0]+[!?]?", re.IGNORECASE)
_SUMMARY = re.compile(r"(grand )?totals?:?|sum(me)?:?|mean:?|average:?", re.IGNORECASE)


def _heading(cell: str) -> str:
    return " ".join(unicodedata.normalize("NFKC", cell).replace("\ufeff", "").removeprefix("# ").split())


class Columns:
    def __init__(self, grid: Grid, headers: list[str], decimal: str, place: Place) -> None:
        self.grid = grid
        self.decimal = decimal
        self.place = place
        self.is_whole = not headers
        head = [grid.record(position) for position in range(min(HEAD, len(grid.rows)))]
        found = self._named_header(head, headers[0]) if headers else self._any_header(head)
        self.header = [] if found is None else [_heading(cell) for cell in head[found]]
        self.start = self._first_with_number(head) if found is None else found + 1
        self.width = len(self.header) or max(map(len, head[self.start :]))
        self.stop = self._end_of_data()
        self.picked = [self._position(header) for header in headers] or self._filled(head[self.start :])
        grid.wanted.update(self.picked)
        self.rows, self.cols = self.stop - self.start, len(self.picked)
        if not self.rows:
            raise self._error("has no numbers under its header")

    def _error(self, cause: str, position: int | None = None) -> SheetError:
        where = " " if position is None else f", row {self.grid.rows[position]}"
        return SheetError(f"{self.grid.name}{where}{cause}", self.place)

    def _first_with_number(self, head: list[list[str]]) -> int:
        first = next((position for position, cells in enumerate(head) if any(map(is_number, cells))), None)
        if first is None:
            raise self._error("holds no numbers" if head else "is empty")
        return first

    def _any_header(self, head: list[list[str]]) -> int | None:
        first = self._first_with_number(head)
        words = [
            position for position in range(first) if not all(_MISSING.fullmatch(c.strip()) for c in head[position])
        ]
        if not words and first:
            raise self._error(": a cell is missing", 0)
        if not words:
            return None
        count, data = (len([cell for cell in head[position] if cell.strip()]) for position in (words[-1], first))
        if count > 1 or data == 1:
            return words[-1]
        if self.grid.delimiter == "," and all(re.fullmatch(r"-?\d+(,\d+)?", ",".join(row)) for row in head[first:]):
            cause = "could be two columns under a title, or one with decimal commas; add a header for each column"
            raise self._error(f": {','.join(head[first])} {cause}, or use decimal points", first)
        if words[-1] + 1 < first:
            raise self._error(": a cell is missing", words[-1] + 1)
        return None

    def _named_header(self, head: list[list[str]], wanted: str) -> int:
        numbers = (position for position, cells in enumerate(head) if any(map(is_number, cells)))
        first = next(numbers, len(head))
        for fold in (str, str.casefold):
            holding = [
                at for at, cells in enumerate(head) if fold(_heading(wanted)) in (fold(_heading(c)) for c in cells)
            ]
            if holding:
                return max((position for position in holding if position < first), default=holding[0])
        if first == 0 and head:
            raise self._error(f'has no header row, so no column "{wanted}"; read it whole, and index its columns')
        if not head:
            raise self._error("is empty")
        return first - 1

    def _position(self, wanted: str) -> int:
        for fold in (str, str.casefold):
            matches = [position for position, cell in enumerate(self.header) if fold(cell) == fold(_heading(wanted))]
            if len(matches) > 1:
                raise self._error(f'has two columns headed "{wanted}"')
            if matches:
                return matches[0]
        listed = ", ".join(f'"{cell[:30]}"' for cell in self.header[:20] if cell)
        mend = "; it is not UTF-8, so save it as 'CSV UTF-8'" if "\ufffd" in listed else ""
        raise self._error(f'has no column "{wanted}"; its headers are {listed}{mend}')

    def _end_of_data(self) -> int:
        """Notes under the table are left out. A row of totals is refused, as it would pass for data."""
        stop = len(self.grid.rows)
        while stop > self.start:
            filled = [cell.strip() for cell in self.grid.record(stop - 1) if cell.strip()]
            if len(filled) > 1 and _SUMMARY.fullmatch(filled[0]):
                raise self._error(f': "{filled[0]}" looks like a summary, not data; delete that row', stop - 1)
            if self.width == 1 or len(filled) > 1 or len(filled[0].split()) < 3 or is_number(filled[0]):
                break
            stop -= 1
        return stop

    def _filled(self, sample: list[list[str]]) -> list[int]:
        """Every column but the empty ones that a spreadsheet leaves at the sides."""
        headed = [position for position, cell in enumerate(self.header) if cell]
        holding = [at for at in range(self.width) if any(at < len(cells) and cells[at].strip() for cells in sample)]
        if self.header and (bare := [position for position in holding if position not in headed]):
            raise self._error(
                f"has no header over column {bare[0] + 1}, which may be row numbers; read columns by name"
            )
        return headed or list(range(holding[0], holding[-1] + 1))

    def _column(self, position: int) -> list[str]:
        records = self.grid.cells[self.start : self.stop]
        cells = [record[position].strip() if position < len(record) else "" for record in records]
        if self.decimal != "," and self.grid.delimiter != ";" and all(map(PLAIN.fullmatch, cells)):
            return cells
        mark = self.decimal or self._mark(cells, position)
        numbers = [read_number(cell, mark) for cell in cells]
        if None in numbers:
            row = numbers.index(None)
            cause = "the cell is missing" if _MISSING.fullmatch(cells[row]) else f'"{cells[row][:30]}" is not a number'
            if is_number(cells[row]):
                cause = f'"{cells[row][:30]}" does not have the decimal mark "{mark}" of the other cells'
            elif not any(numbers) and self.is_whole:
                cause += "; read the columns that you need by their headers"
            raise self._error(f", {self._named(position)}: {cause}", self.start + row)
        return [number for number in numbers if number]

    def _named(self, position: int) -> str:
        return f'column "{self.header[position]}"' if self.header else f"column {position + 1}"

    def _mark(self, cells: list[str], position: int) -> str:
        """The decimal mark that the column shows, or failing that the file."""
        shown = marks_shown(cells)
        doubtful = [row for row, cell in enumerate(cells) if "," in cell or "." in cell]
        if len(shown) == 1 or not doubtful:
            return shown.pop() if shown else "."
        if shown:
            return next(mark for cell in cells for mark in marks_shown([cell]))
        shown = marks_shown(chain.from_iterable(self.grid.cells[self.start : self.stop]))
        if len(shown) == 1 or not is_number(cell := cells[doubtful[0]]):
            return shown.pop() if shown else "."
        readings = " or ".join(str(read_number(cell, mark)) for mark in ".,")
        cause = f'{cell} could be {readings}; add decimal = "." or decimal = "," to read(…)'
        raise self._error(f", {self._named(position)}: {cause}", self.start + doubtful[0])

    @cached_property
    def _cells(self) -> list[str]:
        for position in range(self.start, self.stop):
            cells = self.grid.cells[position]
            if len(cells) > self.width and any(map(str.strip, cells[self.width :])):
                cause = (
                    f": {len(cells)} cells, where there are {self.width} columns; a comma inside a cell needs quotes"
                )
                raise self._error(cause, position)
        return list(chain.from_iterable(zip(*map(self._column, self.picked))))

    def cells(self) -> list[str]:
        return self._cells

    def floats(self) -> numpy.ndarray:
        import numpy

        plain = None if self.decimal == "," else self.grid.plain_floats(self.start, self.stop, self.width, self.picked)
        if plain is not None:
            return plain
        return numpy.array(self._cells, dtype=float).reshape(self.rows, self.cols)

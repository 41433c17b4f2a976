"""The numbers under some headers of a grid. No cell is guessed at, skipped or read as zero."""

from __future__ import annotations

import re
import unicodedata
from functools import cached_property
from itertools import chain
from typing import TYPE_CHECKING

from derive.core.errors import Place, SheetError
from derive.syntax.tables.grid import HEAD, UNSAVED, Grid
from derive.syntax.tables.number_formats import PLAIN, Stored, is_number, marks_shown, read_number

if TYPE_CHECKING:
    import numpy

MISSING = re.compile(
    r"|[-–—]+|\?|\.|<?n[/.]?a[.>]?|na[nt]|null|none|missing|[-+]?inf(inity)?|#[a-z/0]+[!?]?", re.IGNORECASE
)
# What is meant as a value though it is no number: <0.5, 12%, $5, 3 kg, a date, a sign alone.
_VALUE = re.compile(r"[\W_]*+(\d[\W\d_]*+([^\W\d_]{1,3}[\W\d_]*+)?)?|true|false", re.IGNORECASE)
_SUMMARY = re.compile(
    r"((grand |sub)?totals?|sum(me)?|gesamt|mean|average|avg|median|variance|sd|std?\.? ?(dev\.?)?)( ?\(.*\))?:?",
    re.IGNORECASE,
)
_EXTREME = re.compile(r"(min|max)(imum)?:?|count:?", re.IGNORECASE)
_UNSAVED_CAUSE = "a formula has no saved value; open the workbook in a spreadsheet, and save it"
_NOTE = re.compile(r"\*|[^\W\d]+:")


def _filled_cells(cells: list[str]) -> list[str]:
    return [cell.strip() for cell in cells if cell.strip()]


def _has_words(cells: list[str]) -> bool:
    return not all(MISSING.fullmatch(cell) or _VALUE.fullmatch(cell) for cell in _filled_cells(cells))


def heading(cell: str) -> str:
    return " ".join(unicodedata.normalize("NFKC", cell).replace("\ufeff", "").removeprefix("# ").split())


class Columns:
    """A `core.sheet.Table` of the columns with these headers, or of all columns if none is named."""

    def __init__(self, grid: Grid, headers: list[str], decimal: str, has_header: str, place: Place) -> None:
        self.grid = grid
        self.decimal = decimal
        self.place = place
        self.is_whole = not headers
        head = [grid.record(position) for position in range(min(HEAD, len(grid.rows)))]
        if not head:
            raise self._error("is empty")
        if has_header:
            self.start, is_headed = int(has_header == "yes"), has_header == "yes"
        else:
            self.start, is_headed = self._named_start(head, headers[0]) if headers else self._any_start(head)
        if headers and not is_headed:
            raise self._error(f'has no header row, so no column "{headers[0]}"; read it whole, and index its columns')
        self.header = [heading(cell) for cell in head[self.start - 1]] if is_headed else []
        self.width = len(self.header) or max(map(len, head[self.start :]), default=0)
        self.stop = self._end_of_data()
        self.picked = [self._position(header) for header in headers] or self._filled_columns(head[self.start :])
        grid.wanted.update(self.picked)
        self.rows, self.cols = self.stop - self.start, len(self.picked)
        if not self.rows:
            raise self._error("has no numbers under its header")
        if len(_filled_cells(self.header) or self.picked) == 1:
            self._refuse_blank_rows()

    def _error(self, cause: str, position: int | None = None) -> SheetError:
        where = " " if position is None else f", row {self.grid.rows[position]}"
        return SheetError(f"{self.grid.name}{where}{cause}", self.place)

    def _any_start(self, head: list[list[str]]) -> tuple[int, bool]:
        """Where the data start, and whether a header stands above them."""
        first = next((position for position, cells in enumerate(head) if any(map(is_number, cells))), None)
        if first is None:
            unsaved = any(UNSAVED in cells for cells in head)
            raise self._error("holds no numbers" + f"; {_UNSAVED_CAUSE}" * unsaved)
        start = next((position + 1 for position in reversed(range(first)) if _has_words(head[position])), 0)
        width = max(len(_filled_cells(cells)) for cells in head[first:])
        is_headed = start > 0 and (width == 1 or len(_filled_cells(head[start - 1])) > 1)
        self._refuse_second_header(head, start - is_headed, width)
        if is_headed:
            return start, True
        if (top := _filled_cells(head[start])) == [str(column) for column in range(width)]:
            cause = 'could be data, or the header that pandas writes; add header = "no" or header = "yes" to read(…)'
            raise self._error(f": {','.join(top)[:30]} {cause}", start)
        joined = [self.grid.delimiter.join(cells) for cells in head[start:]]
        if start and self.grid.delimiter in (",", " ") and all(map(is_number, joined)):
            cause = "could be two columns under a title, or one number, as with decimal commas"
            raise self._error(f': {joined[0]} {cause}; add a header for each column, or decimal = ","', start)
        return start, False

    def _refuse_second_header(self, head: list[list[str]], top: int, width: int) -> None:
        """A row above the table is a title only if it is narrower, or a blank row sets it apart."""
        for position in reversed(range(top)):
            if self.grid.blank_before(position + 1) or not _filled_cells(head[position + 1]):
                return
            cells = _filled_cells(head[position])
            if len(cells) >= width and not head[position][0].startswith("# "):
                above, below = (",".join(_filled_cells(head[at]))[:30] for at in (position, position + 1))
                cause = f'"{below}" is not a number, or else "{above}" is a title; then put a blank row under it'
                raise self._error(f": {cause}, or read the columns by their headers", position + 1)

    def _named_start(self, head: list[list[str]], wanted: str) -> tuple[int, bool]:
        """Where the data start, found by a header that is `wanted`, and whether a header stands above them."""
        first = next((position for position, cells in enumerate(head) if any(map(is_number, cells))), len(head))
        # Further down, a number is data and no header.
        candidates = head[: first + 1] if is_number(wanted) else head
        for fold in (str, str.casefold):
            name = fold(heading(wanted))
            holding = [at for at, cells in enumerate(candidates) if name in (fold(heading(cell)) for cell in cells)]
            if holding:
                found = max((position for position in holding if position < first), default=holding[0])
                above = head[found - 1] if found and not self.grid.blank_before(found) else []
                if len(above) == len(head[found]) and all(map(is_number, above)):
                    raise self._error(": numbers stand above the header; move them under it, or delete them", found - 1)
                return found + 1, True
        return first, first > 0

    def _position(self, wanted: str) -> int:
        for fold in (str, str.casefold):
            matches = [position for position, cell in enumerate(self.header) if fold(cell) == fold(heading(wanted))]
            if len(matches) > 1:
                raise self._error(f'has two columns headed "{wanted}"')
            if matches:
                return matches[0]
        listed = ", ".join(f'"{cell[:30]}"' for cell in self.header[:20] if cell)
        hint = "; it is not UTF-8, so save it as 'CSV UTF-8'" if "\ufffd" in listed else ""
        raise self._error(f'has no column "{wanted}"; its headers are {listed}{hint}')

    def _end_of_data(self) -> int:
        """Where the data stop, before any notes. A row of totals is refused, as it would pass for data."""
        stop = end = len(self.grid.rows)
        while end > self.start + 1:
            filled = _filled_cells(self.grid.record(end - 1))
            if len(filled) != 1 or len(filled[0].split()) < 3 or not _has_words(filled):
                break
            end -= 1
            # Otherwise it may be a row with a long name and no values, or in one column a remark in place of a value.
            if _NOTE.match(filled[0]) or (self.width > 1 and self.grid.blank_before(end)):
                stop = end
        for position in reversed(range(self.start, stop)):
            label, *values = _filled_cells(self.grid.record(position)) or [""]
            if values and self._is_summary(label, position):
                raise self._error(f': "{label}" looks like a summary, not data; delete that row', position)
            if not _EXTREME.fullmatch(label):
                break
        return stop

    def _is_summary(self, label: str, position: int) -> bool:
        return bool(_SUMMARY.fullmatch(label))

    def _refuse_blank_rows(self) -> None:
        """In a table of one column, a blank row is how a spreadsheet saves an empty cell."""
        rows, top = self.grid.rows, self.start - bool(self.header)
        if rows[self.stop - 1] - rows[top] >= self.stop - top:
            for row in filter(None, map(self.grid.blank_before, range(top + 1, self.stop))):
                message = f"{self.grid.name}, row {row}: the cell is missing; fill it in, or delete the row"
                raise SheetError(message, self.place)

    def _filled_columns(self, sample: list[list[str]]) -> list[int]:
        """Every column but the empty ones that a spreadsheet leaves at the sides."""
        headed = [position for position, cell in enumerate(self.header) if cell]
        holding = [at for at in range(self.width) if any(at < len(cells) and cells[at].strip() for cells in sample)]
        if self.header and (bare := [position for position in holding if position not in headed]):
            raise self._error(
                f"has no header over column {bare[0] + 1}, which may be row numbers; read columns by name"
            )
        return headed or list(range(min(holding, default=0), max(holding, default=0) + 1))

    def _column(self, position: int) -> list[str]:
        records = self.grid.cells[self.start : self.stop]
        cells = [record[position].strip() if position < len(record) else "" for record in records]
        has_points = self.decimal == "." or not (self.decimal or self.grid.delimiter == ";" or self._shows_commas)
        if has_points and all(map(PLAIN.fullmatch, cells)):
            return cells
        mark = self.decimal or self._decimal_mark(cells, position)
        numbers = [read_number(cell, mark) for cell in cells]
        if None in numbers:
            row = numbers.index(None)
            cause = "the cell is missing" if MISSING.fullmatch(cells[row]) else f'"{cells[row][:30]}" is not a number'
            if cells[row] == UNSAVED:
                cause = _UNSAVED_CAUSE
            elif is_number(cells[row]):
                cause = f'"{cells[row][:30]}" does not have the decimal mark "{mark}" of the other cells'
            elif not any(numbers) and self.is_whole:
                cause += "; read the columns that you need by their headers"
            raise self._error(f", {self._column_name(position)}: {cause}", self.start + row)
        return [number for number in numbers if number]

    @cached_property
    def _shows_commas(self) -> bool:
        records = self.grid.cells[self.start : self.stop]
        return "," in marks_shown(cell for cells in records if "," in "".join(cells) for cell in cells if "," in cell)

    def _column_name(self, position: int) -> str:
        return f'column "{self.header[position]}"' if self.header else f"column {position + 1}"

    def _decimal_mark(self, cells: list[str], position: int) -> str:
        """The decimal mark that the column shows, or failing that the file."""
        shown = marks_shown(cells)
        doubtful = [
            row for row, cell in enumerate(cells) if ("," in cell or "." in cell) and not isinstance(cell, Stored)
        ]
        if len(shown) == 1 or not doubtful:
            return shown.pop() if shown else "."
        if shown:
            return next(mark for cell in cells for mark in marks_shown([cell]))
        shown = marks_shown(chain.from_iterable(self.grid.cells[self.start : self.stop]))
        # Only semicolons vouch for a file in which another column's comma makes 1.234 a thousand and more.
        cell = cells[doubtful[0]]
        is_settled = shown == {"."} or (shown == {","} and ("," in cell or self.grid.delimiter == ";"))
        if is_settled or not is_number(cell):
            return shown.pop() if shown else "."
        readings = " or ".join(str(read_number(cell, mark)) for mark in ".,")
        cause = f'{cell} could be {readings}; add decimal = "." or decimal = "," to read(…)'
        raise self._error(f", {self._column_name(position)}: {cause}", self.start + doubtful[0])

    @cached_property
    def _cells(self) -> list[str]:
        unread = sorted(set(range(self.width)).difference(self.picked)) if self.is_whole else []
        for position in range(self.start, self.stop):
            cells = self.grid.cells[position]
            if len(cells) > self.width and any(map(str.strip, cells[self.width :])):
                hint = "a comma inside a cell needs quotes"
                raise self._error(f": {len(cells)} cells, where there are {self.width} columns; {hint}", position)
            if len(cells) < self.width and self.grid.delimiter == " ":
                raise self._error(f": a cell is missing, as there are {self.width} columns", position)
            if cells[0].startswith("# "):
                raise self._error(f': "{cells[0][:30]}" could start a comment or a row; delete it, or its #', position)
            if unread and any(cells[at].strip() for at in unread if at < len(cells)):
                raise self._error(": a cell stands outside the table's columns", position)
        return list(chain.from_iterable(zip(*map(self._column, self.picked))))

    def cells(self) -> list[str]:
        return self._cells

    def floats(self) -> numpy.ndarray:
        import numpy

        is_plain = self.decimal != "," and not (self.is_whole and self.cols < self.width)
        plain = self.grid.plain_floats(self.start, self.stop, self.width, self.picked) if is_plain else None
        if plain is not None:
            return plain
        return numpy.array(self._cells, dtype=float).reshape(self.rows, self.cols)

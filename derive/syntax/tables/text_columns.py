"""A table whose columns may hold named categories. A column is all numbers or all words, and none has a gap."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Callable, Sequence
from functools import cached_property
from itertools import zip_longest
from typing import TYPE_CHECKING

from derive.core import categories
from derive.core.errors import Place, SheetError
from derive.syntax.tables.columns import MISSING, Columns, heading
from derive.syntax.tables.grid import HEAD, UNSAVED, Grid
from derive.syntax.tables.number_formats import is_number

if TYPE_CHECKING:
    import numpy

# With so many columns and rows, a first row of words that no other row has is a header.
_TELLING_COLUMNS, _TELLING_ROWS = 3, 8


def _key(text: str) -> str:
    return re.sub(r"[\W_]", "", heading(text).casefold())


class TextColumns(Columns):
    """`names` are what the sheet calls the columns, if it says."""

    def __init__(
        self, grid: Grid, headers: list[str], decimal: str, has_header: str, place: Place, names: Sequence[str]
    ) -> None:
        self.names, self.wanted = list(map(_key, names)), headers
        super().__init__(grid, headers, decimal, has_header, place)

    def _any_start(self, head: list[list[str]]) -> tuple[int, bool]:
        filled = [{at: heading(cell) for at, cell in enumerate(cells) if cell.strip()} for cells in head]
        width = Counter(map(len, filled[len(filled) // 2 :])).most_common(1)[0][0]
        # A title has one cell. A row with more is the table's, though it may have a gap.
        top = next(at for at, cells in enumerate(filled) if len(cells) >= min(width, 2))
        if width == 1:
            top = next((at for at, cells in enumerate(filled[:3]) if [*map(_key, cells.values())] == self.names), top)
        first, below = filled[top], filled[top + 1 :]
        columns = {at: [cells[at] for cells in below if at in cells] for at in first}
        recurs = [first[at] in column for at, column in columns.items()]
        if numeric := [at for at, column in columns.items() if column and all(map(is_number, column))]:
            if list(first.values()) != [str(at) for at in range(width)]:
                is_headed = not any(is_number(first[at]) for at in numeric)
                return top + is_headed, is_headed
        elif self.names == [*map(_key, first.values())] and not all(recurs):
            return top + 1, True
        elif all(recurs) and self.names != [*map(_key, first.values())]:
            return top, False
        is_telling = width >= _TELLING_COLUMNS and len(below) >= _TELLING_ROWS
        if not any(recurs) and (is_telling or not {*map(_key, first.values())}.isdisjoint(self.names)):
            return top + 1, True
        cause = 'could be data or a header; add header = "no" or header = "yes" to read(…)'
        raise self._error(f": {','.join(first.values())[:40]} {cause}", top)

    def _named_start(self, head: list[list[str]], wanted: str) -> tuple[int, bool]:
        """The first row that has the most of the headers: further down, such a word is a category."""
        names = {heading(header).casefold() for header in self.wanted}
        rows = [[heading(cell).casefold() for cell in cells if cell.strip()] for cells in head]
        found = max(range(len(rows)), key=lambda at: (len(rows[at]) > 1, len(names.intersection(rows[at]))))
        return found + 1, True

    def _is_summary(self, label: str, position: int) -> bool:
        """A word such as "average" is a category if an earlier row starts with it too."""
        earlier = (cell.strip() for cells in self.grid.cells[self.start : position] for cell in cells)
        return super()._is_summary(label, position) and label not in earlier

    def _words(self, position: int) -> list[str] | None:
        """The column's categories; None if it is one of numbers."""
        records = self.grid.cells[self.start : self.stop]
        cells = [categories.spelling(record[position]) if position < len(record) else "" for record in records]
        kinds = set(cells)
        if any(map(is_number, kinds)) or UNSAVED in kinds or all(map(MISSING.fullmatch, kinds)):
            return None
        spellings: dict[str, str] = {}
        for row, cell in enumerate(cells):
            cause = ""
            if MISSING.fullmatch(cell) and cell.casefold() != "none" and not (cell == "-" and "+" in kinds):
                cause = "the cell is missing" + f'; if "{cell}" is a category, give it another name' * bool(cell)
            elif "\ufffd" in cell:
                cause = "the file is not UTF-8, so save it as 'CSV UTF-8'"
            elif re.search(r"[\x00-\x1f\x7f-\x9f]", cell):
                cause = "the cell holds a control character; delete it"
            elif (other := spellings.setdefault(heading(cell).casefold().rstrip("."), cell)) != cell:
                cause = f'"{cell[:30]}" and "{other[:30]}" differ only in case or form; spell them alike'
            if cause:
                raise self._error(f", {self._column_name(position)}: {cause}", self.start + row)
        return cells

    @cached_property
    def _text(self) -> dict[int, list[str] | None]:
        for position in range(self.start, self.stop):
            if self.width > 1 and [*map(heading, self.grid.cells[position])] == self.header:
                raise self._error(": the header stands here again; delete that row", position)
        return {position: self._words(position) for position in self.picked}

    @property
    def holds(self) -> tuple[frozenset[str], ...]:
        """The categories of each column, with '' for numbers."""
        return tuple(frozenset(self._text[position] or [""]) for position in self.picked)

    def _column(self, position: int) -> list[str]:
        if (words := self._text[position]) is None:
            return super()._column(position)
        codes = {word: str(categories.code_of(word)) for word in set(words)}
        return [codes[word] for word in words]

    def floats(self) -> numpy.ndarray:
        import numpy

        return numpy.array(self._cells, dtype=float).reshape(self.rows, self.cols)


def with_words(
    grid: Callable[[bool], Grid], headers: list[str], decimal: str, has_header: str, place: Place, names: Sequence[str]
) -> Columns:
    """A table with no column of words is read, or refused, as any other is."""
    try:
        table = Columns(grid(False), headers, decimal, has_header, place)
        table.cells()
    except SheetError:
        records = grid(True).cells[:HEAD]
        later = zip_longest(
            *[cells for cells in records[len(records) // 3 :] if cells[1:] or not records[-1][1:]], fillvalue=""
        )
        if not any(
            not all(MISSING.fullmatch(cell.strip()) for cell in column) and not any(map(is_number, column))
            for column in later
        ):
            raise
        table = TextColumns(grid(True), headers, decimal, has_header, place, names)
        table.cells()
    _refuse_crossed_names(table, names)
    return table


def _refuse_crossed_names(table: Columns, names: Sequence[str]) -> None:
    """A name that is the header of another column is a slip in the order."""
    headers = [_key(table.header[position]) for position in table.picked] if table.header else []
    for place, name in enumerate(names if len(names) == len(headers) else ()):
        if _key(name) in headers and headers[place] != _key(name):
            found = f"has {name} in column {headers.index(_key(name)) + 1}, but the name stands in place {place + 1}"
            raise table._error(
                f"{found} before '~'; put the names in the order of the columns, or read those by header"
            )

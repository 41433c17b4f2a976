"""The cells of a table as text, and how they are read from a CSV file."""

from __future__ import annotations

import csv
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from functools import cached_property
from itertools import islice, repeat
from pathlib import Path
from typing import TYPE_CHECKING

from derive.core import limits
from derive.core.errors import Place, SheetError
from derive.syntax.files import decode, read_bytes
from derive.syntax.tables.number_formats import is_number, read_number

if TYPE_CHECKING:
    import numpy

Record = tuple[int, list[str]]
# Enough lines to hold any title, the header and a fair sample of the data.
HEAD = 200
# Stands for a workbook's formula that has no saved value.
UNSAVED = "=…"
_BLANK = ' \t,;|"\u00a0'


class Grid:
    """Records that are not blank, each with its row in the file."""

    def __init__(self, name: str, delimiter: str = ",") -> None:
        self.name = name
        self.delimiter = delimiter
        # The lines of a file with no quoted cell, which NumPy can read without making a string of each cell.
        self.lines: list[str] | None = None
        self.rows: Sequence[int] = []
        self.comments: set[int] = set()
        # Every column that the sheet reads, so that one pass over a large file serves them all.
        self.wanted: set[int] = set()
        self._parsed: dict[tuple[int, int, int], numpy.ndarray | None] = {}

    @cached_property
    def cells(self) -> list[list[str]]:
        return [self._split(line) for line in self.lines or ()]

    def _split(self, line: str) -> list[str]:
        return line.split() if self.delimiter == " " else line.split(self.delimiter)

    def record(self, position: int) -> list[str]:
        return self.cells[position] if self.lines is None else self._split(self.lines[position])

    def blank_before(self, position: int) -> int | None:
        """A blank row between this record and the one before."""
        rows = range(self.rows[position - 1] + 1, self.rows[position]) if position else ()
        return next((row for row in rows if row not in self.comments), None)

    def plain_floats(self, start: int, stop: int, width: int, picked: list[int]) -> numpy.ndarray | None:
        """The columns by NumPy's reader; None unless the rows are regular and every wanted cell is a plain number."""
        import numpy

        wanted, key = sorted(self.wanted), (start, stop, width)
        if self.lines is not None and self.delimiter in (",", "\t", "|") and key not in self._parsed:
            lines = self.lines[start:stop]
            self._parsed[key] = None
            has_marks = self.delimiter != "," and any("," in line for line in lines)
            if not has_marks and max(map(str.count, lines, repeat(self.delimiter))) < width:
                with suppress(ValueError):
                    values = numpy.loadtxt(lines, delimiter=self.delimiter, usecols=wanted, ndmin=2, comments=None)
                    self._parsed[key] = values if numpy.isfinite(values).all() else None
        parsed = self._parsed.get(key)
        return parsed if parsed is None or picked == wanted else parsed[:, [wanted.index(one) for one in picked]]

    def fill(self, records: Iterable[Record]) -> Grid:
        kept = []
        for row, cells in records:
            if cells and _is_comment(cells):
                self.comments.add(row)
            # "" alone is how a missing cell is written where an empty line would be overlooked.
            elif any(map(str.strip, cells)) or cells == [""]:
                kept.append((row, cells))
        self.rows, self.cells = [row for row, _ in kept], [cells for _, cells in kept]
        return self


def _is_comment(cells: list[str]) -> bool:
    """Not a cell such as #N/A or #3, nor the header that NumPy writes after '# '."""
    return cells[0].startswith("# ") and len(cells) == 1


def text_grid(path: Path, sheet: str, decimal: str, place: Place, has_words: bool = False) -> Grid:
    text = decode(read_bytes(path, limits.TABLE_BYTES, place))
    if "\0" in text:
        raise SheetError(f"{path.name} is not a text table; save it as CSV in UTF-8, or as .xlsx", place)
    if sheet:
        raise SheetError(f"{path.name} is not a workbook, so it has no sheets", place)
    # Python's csv module on Windows doubles the carriage return.
    for ending in ("\r\r\n", "\r\n", "\r") if "\r" in text else ():
        text = text.replace(ending, "\n")
    lines = text.rstrip("\x1a\n").split("\n")
    if stated := re.fullmatch(r'"?sep=(.)"?', lines[0]):
        lines[0] = ""
    grid = Grid(path.name, stated[1] if stated else (has_words and _between_words(lines)) or _delimiter(lines, decimal))
    if '"' in text or "#" in text:
        try:
            return grid.fill(_quoted(lines, grid.delimiter))
        except csv.Error as error:
            raise SheetError(f"{path.name} has a stray quotation mark ({error})", place) from error
    grid.rows, grid.lines = range(1, len(lines) + 1), lines
    if not all(map(str.strip, lines, repeat(_BLANK))):
        grid.rows = [row for row, line in enumerate(lines, 1) if line.strip(_BLANK)]
        grid.lines = [lines[row - 1] for row in grid.rows]
    return grid


def _quoted(lines: list[str], delimiter: str) -> Iterator[Record]:
    padding = re.compile(f'" +(?={re.escape(delimiter)})')
    tidy = (padding.sub('"', line.strip(" ")) + "\n" for line in lines)
    reader = csv.reader(tidy, delimiter=delimiter, skipinitialspace=True, strict=True)
    for cells in reader:
        line = lines[reader.line_num - 1]
        # Split at spaces, a comment would look like cells.
        yield reader.line_num, [line] if delimiter == " " and line.startswith("# ") else cells


def _between_words(lines: list[str]) -> str:
    """As `_delimiter`, where a line need hold no digit. A space is never taken, as a category may have one."""
    sample = [re.sub(r'"[^"]*"', "0", line) for line in islice(lines, HEAD) if line.strip() and line[:2] != "# "]
    sample = [re.sub(r"([,;])\t", r"\1", line) for line in sample]
    return next((sign for sign in "\t;|," if 2 * sum(sign in line for line in sample) > len(sample)), "")


def _delimiter(lines: list[str], decimal: str) -> str:
    """The sign that parts most lines into equally many cells. A comma may be decimal, so it comes after the others."""
    sample = [
        re.sub(r'"[^"]*"', "0", line) for line in islice(lines, HEAD) if re.search(r"\d", line) and line[0] != "#"
    ]
    if decimal == "," and sample and all(read_number(line, ",") for line in lines[len(lines) // 2 :][:HEAD] if line):
        return ";"  # One column, whose commas are decimal.
    for sign in "\t;|,":
        counts = Counter(line.count(sign) for line in sample)
        if sample and counts[0] * 2 <= len(sample) and sign in sample[len(sample) // 2]:
            return sign
    spaced = [line.split() for line in sample]
    return " " if sum(len(cells) > 1 and all(map(is_number, cells)) for cells in spaced) * 2 > len(sample) else ","

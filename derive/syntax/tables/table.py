"""The tables that one sheet reads."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from derive.core.errors import Place, SheetError
from derive.core.sheet import Table
from derive.core.tree import Node, Shape, Size
from derive.syntax.files import Folders
from derive.syntax.parse_tree import Syntax

if TYPE_CHECKING:
    from derive.syntax.tables.grid import Grid


_OPTIONS = ("decimal", "sheet", "header")


class Tables:
    def __init__(self, folders: Folders, homes: Mapping[str, Path]) -> None:
        self.folders = folders
        self.homes = homes
        self.opened: dict[str, Table] = {}
        self.grids: dict[tuple[Path, str, str, bool], Grid] = {}
        # The calls whose tables a `~` line draws from, and so may hold words; with its names for their columns.
        self.drawn_from: Mapping[Place, Sequence[str]] = {}

    def node(self, key: str) -> Node:
        table = self.opened[key]
        return Node("table", label=key, shape=Shape(Size(table.rows), Size(table.cols)))

    def read(self, call: Syntax) -> Node:
        """`read("file", "column", …, decimal = ",", sheet = "name", header = "no")`."""
        texts, options = [], {}
        for arg in call.args:
            if arg.kind == "string":
                texts.append(arg.text)
            elif arg.text == "=" and arg.args[0].text in _OPTIONS and arg.args[1].kind == "string":
                if arg.args[0].text in options:
                    raise SheetError(f"{arg.args[0].text} is stated twice", arg.place)
                options[arg.args[0].text] = arg.args[1].text
            else:
                raise SheetError(
                    'read takes a file and headers in quotation marks, as in read("data.csv", "x")', arg.place
                )
        if not texts or options.get("decimal", ".") not in (".", ","):
            raise SheetError('write read("data.csv"), with decimal = "," or decimal = "." if need be', call.place)
        if options.get("header", "yes") not in ("yes", "no"):
            raise SheetError('write header = "yes" or header = "no"', call.place)
        typed = [f'"{text}"' for text in texts] + [f'{option} = "{text}"' for option, text in options.items()]
        key = f"read({', '.join(typed)})"
        from derive.syntax.tables.columns import Columns

        path = self.folders.find(texts[0], self.homes[call.place.file], call.args[0].place)
        sheet, decimal, header = (options.get(option, "") for option in ("sheet", "decimal", "header"))

        def grid(has_words: bool) -> Grid:
            if (path, sheet, decimal, has_words) not in self.grids:
                self.grids[path, sheet, decimal, has_words] = _open_grid(path, sheet, decimal, call.place, has_words)
            return self.grids[path, sheet, decimal, has_words]

        if call.place in self.drawn_from:
            from derive.syntax.tables.text_columns import with_words

            table = with_words(grid, texts[1:], decimal, header, call.place, self.drawn_from[call.place])
        else:
            table = Columns(grid(False), texts[1:], decimal, header, call.place)
        earlier = self.opened.setdefault(key, table)
        if isinstance(earlier, Columns) and earlier.grid is not table.grid:
            raise SheetError(f"two folders each have a file {texts[0]}; rename one", call.place)
        return self.node(key)


def _open_grid(path: Path, sheet: str, decimal: str, place: Place, has_words: bool) -> Grid:
    if path.suffix.lower() in (".xlsx", ".xlsm"):
        from derive.syntax.tables.workbook import workbook_grid

        return workbook_grid(path, sheet, place)
    from derive.syntax.tables.grid import text_grid

    return text_grid(path, sheet, decimal, place, has_words)

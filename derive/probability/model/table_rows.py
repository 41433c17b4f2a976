"""`Empirical` as one hidden variable, the row that is drawn. Each column is a formula in it."""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

from derive.core import build
from derive.core.document import Grid
from derive.core.names import scratch
from derive.core.queries import Draw, law
from derive.core.sheet import Sheet
from derive.core.steps import Phrase
from derive.core.substitute import with_parts
from derive.core.tree import Node


class DrawnRow(NamedTuple):
    row: Node
    line: Draw

    @property
    def table(self) -> Node:
        return self.line.law.args[0]

    @property
    def weights(self) -> Node:
        stated = self.line.law.args[1:]
        return stated[0] if stated else build.make("ones", build.rows(self.table), build.ONE)

    @property
    def is_weighted(self) -> bool:
        return bool(self.line.law.args[1:])

    @property
    def total(self) -> Node:
        return build.total(self.weights) if self.is_weighted else build.rows(self.table)


class TableRows:
    """`draws` are the sheet's, with a `Categorical` for each `Empirical`."""

    def __init__(self, sheet: Sheet) -> None:
        self.draws: list[Draw] = []
        self.rows: dict[Node, DrawnRow] = {}
        self.columns: dict[str, Node] = {}
        self._names: dict[Node, Node] = {}
        for line in sheet.draws:
            self.draws.append(self._lowered(line) if line.law.name == "Empirical" else line)

    def _lowered(self, line: Draw) -> Draw:
        row = build.name(scratch("row", len(self.rows) + 1))
        drawn = self.rows[row] = DrawnRow(row, line)
        chances = build.div(drawn.weights, drawn.total)
        if line.targets[0].op != "name":
            return line._replace(law=law("Categorical", [chances, drawn.table]))
        for place, target in enumerate(line.targets):
            self.columns[target.name] = build.index(drawn.table, row, build.number(place + 1))
            self._names[self.columns[target.name]] = target
        return Draw((row,), law("Categorical", [chances]), (), line.place)

    def labels(self) -> dict[str, Node]:
        return {
            row.name: build.words(f"row {k}" if len(self.rows) > 1 else "row") for k, row in enumerate(self.rows, 1)
        }

    def requirements(self) -> Iterator[tuple[Node, str, Draw]]:
        for drawn in self.rows.values():
            if drawn.is_weighted:
                yield build.compare(">=", drawn.weights, build.ZERO), "no weight of a row may be negative", drawn.line
                yield build.compare(">", drawn.total, build.ZERO), "some row must have a positive weight", drawn.line

    def named(self, node: Node) -> Node:
        """The node as it prints, with each column under its own name."""
        return with_parts(node, self._names) if self._names else node

    def in_grid(self, grid: Grid) -> Grid:
        def worded(phrase: Phrase) -> Phrase:
            return tuple(self.named(part) if isinstance(part, Node) else part for part in phrase)

        rows = tuple(tuple(map(worded, row)) for row in grid.rows)
        return Grid(tuple(map(worded, grid.header)), rows, worded(grid.caption))

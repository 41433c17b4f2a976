"""A point at which a claim is tried: a number for each size, and a matrix for each symbol."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping
from decimal import Context, Decimal
from fractions import Fraction
from typing import NamedTuple

from derive.core import build
from derive.core.tree import Node

# A fraction, or a constant such as sqrt(2).
Entry = Fraction | Node
_MOST_WRITTEN = 9


class Grid(NamedTuple):
    rows: int
    cols: int
    entries: tuple[Entry, ...]

    @staticmethod
    def tabulated(rows: int, cols: int, entry: Callable[[int, int], Entry]) -> Grid:
        return Grid(rows, cols, tuple([entry(row, column) for row in range(rows) for column in range(cols)]))

    def at(self, row: int, column: int) -> Entry:
        return self.entries[row * self.cols + column]

    @property
    def fractions(self) -> list[Fraction] | None:
        found = [entry for entry in self.entries if isinstance(entry, Fraction)]
        return found if len(found) == len(self.entries) else None

    def node(self) -> Node:
        nodes = [entry if isinstance(entry, Node) else fraction_node(entry) for entry in self.entries]
        if len(nodes) == 1:
            return nodes[0]
        if len(nodes) > _MOST_WRITTEN and len(set(nodes)) == 1:
            sides = build.number(self.rows), build.number(self.cols)
            level = build.make("zeros" if nodes[0] is build.ZERO else "ones", *sides)
            return level if nodes[0] in (build.ZERO, build.ONE) else build.mul(nodes[0], level)
        if len(nodes) > _MOST_WRITTEN and self == Grid.tabulated(self.rows, self.rows, lambda i, j: Fraction(i == j)):
            return build.make("eye", build.number(self.rows))
        return build.matrix(nodes, self.cols)


class Unknown(NamedTuple):
    node: Node
    properties: frozenset[str] = frozenset()
    # A value near which it is best looked for, as a better point is near a claimed minimiser.
    near: Node | None = None
    # Whether its columns are points, to be laid out in patterns as well as at random.
    is_layout: bool = False

    @property
    def is_symmetric(self) -> bool:
        return not self.properties.isdisjoint(("symmetric", "positive definite", "positive semidefinite"))


class Point(NamedTuple):
    sizes: Mapping[str, int]
    grids: Mapping[str, Grid]

    @property
    def key(self) -> tuple[object, ...]:
        return (*self.sizes.values(), *self.grids.values())

    def entry(self, unknown: Unknown, position: int) -> Entry:
        return self.grids[unknown.node.name].entries[position]

    def with_grid(self, name: str, grid: Grid) -> Point:
        return Point(self.sizes, {**self.grids, name: grid})

    def with_entry(self, unknown: Unknown, position: int, entry: Entry) -> Point:
        """The point with one entry changed, and its mirror image in a symmetric matrix."""
        grid = self.grids[unknown.node.name]
        entries = list(grid.entries)
        entries[position] = entry
        if unknown.is_symmetric:
            entries[position % grid.cols * grid.cols + position // grid.cols] = entry
        return self.with_grid(unknown.node.name, grid._replace(entries=tuple(entries)))

    def free_positions(self, unknown: Unknown) -> Iterator[int]:
        """The positions of the entries that can be chosen; symmetry or a diagonal shape fixes the others."""
        grid = self.grids[unknown.node.name]
        for position in range(len(grid.entries)):
            row, column = divmod(position, grid.cols)
            if row == column or ("diagonal" not in unknown.properties and (row < column or not unknown.is_symmetric)):
                yield position


def fraction_node(value: Fraction) -> Node:
    """As a person would write it: 1/7 and 3/4, but 0.249 and 1e30."""
    digits = _decimal(value)
    is_whole = value.denominator == 1
    if digits is None or value.denominator in (2, 4, 8) or (is_whole and digits.as_tuple().exponent in range(7)):
        return build.number(value)
    return build.decimal(f"{digits:f}" if digits.adjusted() > -7 and not is_whole else f"{digits:e}".replace("+", ""))


def _decimal(value: Fraction) -> Decimal | None:
    """The value as a decimal with no trailing zeros; None if its expansion does not terminate."""
    if pow(10, value.denominator.bit_length(), value.denominator):
        return None
    exact = Context(prec=value.numerator.bit_length() + value.denominator.bit_length() + 1)
    return exact.divide(value.numerator, value.denominator).normalize(exact)


def complexity(entry: Entry) -> tuple[int, Fraction, bool]:
    """Orders entries from the easiest to compute with by hand. The first part counts the digits that matter."""
    if isinstance(entry, Node):
        return 2, Fraction(10**9), False
    above, below = abs(entry.numerator), entry.denominator
    count = sum(Decimal(part).adjusted() + 1 for part in (above, below) if part > 1)
    if max(above, below) > 9 and (digits := _decimal(entry)) is not None:
        count = len(digits.as_tuple().digits) + (below > 1)
    return count, above + Fraction(3, 2) * (below - 1), entry < 0

"""Gauss–Jordan elimination, with the row operations beside each arrow."""

from __future__ import annotations

from typing import TYPE_CHECKING, NamedTuple

from derive.core import build
from derive.core.errors import Unsettled
from derive.core.steps import Link, Phrase, Step, with_commas
from derive.core.tree import Node
from derive.explain.worked.lines import Demand
from derive.explain.worked.numerals import as_decimal
from derive.explain.worked.quantity import Quantity
from derive.explain.worked.scope import Scope

if TYPE_CHECKING:
    from derive.explain.worked.planner import Planner

Rows = list[list[Node]]
# The most rows and columns that are reduced in print, with exact entries and with rounded ones.
_MOST_EXACT = 5
_MOST_ROUNDED = 3
# With small whole entries: the most on the shorter side, and on the longer.
_MOST_WHOLE = (6, 8)
_SMALL_ENTRY = 12
# The words by which a caption asks for it.
ROW_REDUCTION = r"gauss(?!ian)|eliminat|row.(reduc|operation)|triangular form"
_ARRANGING = ("index", "span", "hcat", "vcat", "transpose")


class Reduced(NamedTuple):
    """A reduced row echelon form, as templates, and its pivot columns."""

    rows: Rows
    pivots: list[int]


def is_small(matrix: Quantity) -> bool:
    if max(matrix.size) <= _MOST_EXACT:
        return max(matrix.size) <= _MOST_ROUNDED or matrix.stays_exact
    fits = all(side <= most for side, most in zip(sorted(matrix.size), _MOST_WHOLE))
    exact = matrix.value.fractions() if fits else None
    return exact is not None and all(entry.denominator == 1 and abs(entry) <= _SMALL_ENTRY for entry in exact)


def operand(planner: Planner, node: Node, scope: Scope) -> Quantity:
    """A matrix that the next line writes out. Blocks of exact ones, or A − λI, need no line of their own."""
    is_arranged = node.args and all(part.op in _ARRANGING or not part.args for part in node.walk())
    is_shifted = node.op in ("add", "sub") and node.args[0].op == "name" and node.args[1].op == "mul"
    is_shifted = is_shifted and not node.args[1].args[0].args and node.args[1].args[1].op == "eye"
    if (is_arranged or is_shifted) and not planner.knows(node, scope):
        block = planner.new_quantity(scope.shown(node), scope.value(node), scope.in_decimals(node))
        if is_small(block) and block.stays_exact and block.has_closed_form:
            planner.prepare(node, scope)
            planner.remember(block.label, block)
    return planner.quantity(node, scope)


def rows_of(planner: Planner, quantity: Quantity) -> Rows:
    """The quantity's entries as slots, row by row."""
    height, width = quantity.size
    quantity.is_quoted_rounded = True
    return [[planner.slots.entry(quantity, i, j) for j in range(width)] for i in range(height)]


def as_matrix(rows: Rows) -> Node:
    return build.matrix([entry for row in rows for entry in row], len(rows[0]))


def determinant(rows: Rows) -> Node:
    """The cofactor expansion along the first row."""
    total = rows[0][0]
    if len(rows) == 1:
        return total
    for column, entry in enumerate(rows[0]):
        term = build.mul(entry, determinant([row[:column] + row[column + 1 :] for row in rows[1:]]))
        total = term if column == 0 else (build.sub if column % 2 else build.add)(total, term)
    return total


def eliminate(
    planner: Planner, caption: Phrase, left: Quantity, right: Rows | None = None, keeps_caption: bool = False
) -> Reduced:
    """Row-reduces `left`, augmented with `right` if given, and plans the step that shows it."""
    height, width = left.size
    rows = [a + b for a, b in zip(rows_of(planner, left), right or [[]] * height)]

    def drawn(stage: Rows) -> Node:
        if right is None:
            return as_matrix(stage)
        return build.make(
            "augmented", as_matrix([row[:width] for row in stage]), as_matrix([row[width:] for row in stage])
        )

    start, links, pivots = drawn(rows), list[Link](), list[int]()
    earlier, is_swapped = len(planner.demands), False
    for column in range(width):
        top = len(pivots)
        below = [i for i in range(top, height) if not _equals(planner, rows[i][column], 0)]
        if not below:
            continue
        source = next((i for i in below if _divides(planner, rows[i][column], rows[i])), below[0])
        pivots.append(column)
        # Operations that share an arrow are independent of one another.
        for stage in (_swapped, _divided, _cleared):
            rows, operations = stage(planner, rows, top, source if stage is _swapped else column)
            if operations:
                rows, rule = _evaluated(planner, rows, left.decimals), with_commas(operations)
                if links and stage is _divided and left.is_diagonal and not is_swapped:
                    rule = (*links.pop().rule, ", ", *rule)
                is_swapped |= stage is _swapped
                links.append(Link("→", drawn(rows), rule))
    if not links and right is None:
        reduced = ("The rows of ", left.label, " are already reduced:")
        caption = (*caption[:-1], ". ", *reduced) if keeps_caption else reduced
    planner.note(Step(caption, start, tuple(links)), demands=planner.demands[earlier:])
    return Reduced(rows, pivots)


def _swapped(_: Planner, rows: Rows, top: int, source: int) -> tuple[Rows, list[Phrase]]:
    rows = list(rows)
    rows[top], rows[source] = rows[source], rows[top]
    return rows, [(row_name(top), " ↔ ", row_name(source))] if source != top else []


def _divided(planner: Planner, rows: Rows, top: int, column: int) -> tuple[Rows, list[Phrase]]:
    """The rows with a 1 at the pivot."""
    if _equals(planner, pivot := rows[top][column], 1):
        return rows, []
    row = [build.ONE if j == column else build.div(entry, pivot) for j, entry in enumerate(rows[top])]
    return [*rows[:top], row, *rows[top + 1 :]], [(row_name(top), " ← ", build.make("div", row_name(top), pivot))]


def _cleared(planner: Planner, rows: Rows, top: int, column: int) -> tuple[Rows, list[Phrase]]:
    """The rows with zeros above and below the pivot."""
    rows, operations = list(rows), list[Phrase]()
    for i, row in enumerate(rows):
        if i != top and not _equals(planner, factor := row[column], 0):
            rows[i] = [build.sub(entry, build.mul(factor, above)) for entry, above in zip(row, rows[top])]
            operations.append((row_name(i), " ← ", build.sub(row_name(i), build.mul(factor, row_name(top)))))
    return [[*row[:column], build.number(int(i == top)), *row[column + 1 :]] for i, row in enumerate(rows)], operations


def _evaluated(planner: Planner, rows: Rows, decimals: bool) -> Rows:
    """The rows as slots of a new quantity that holds their values. Among decimals, fractions only keep it exact."""
    recipe = as_matrix(rows)
    value = planner.slots.true_value(recipe)
    exact = value.fractions()
    stage = planner.new_quantity(recipe, value, decimals and (exact is None or all(map(as_decimal, exact))))
    planner.demands.append(Demand(recipe, stage))
    slots = rows_of(planner, stage)
    return [[build.ZERO if planner.slots.true_value(slot).sign() == 0 else slot for slot in row] for row in slots]


def _divides(planner: Planner, pivot: Node, row: list[Node]) -> bool:
    """Whether the row stays whole when it is divided by its pivot, so that it brings in no fractions."""
    exact = planner.slots.true_value(build.div(build.matrix(row), pivot)).fractions()
    return exact is not None and all(entry.denominator == 1 for entry in exact)


def _equals(planner: Planner, entry: Node, number: int) -> bool:
    sign = planner.slots.true_value(build.sub(entry, build.number(number))).sign()
    if sign is None:
        raise Unsettled("a pivot cannot be settled")
    return sign == 0


def row_name(position: int) -> Node:
    return build.local(f"R{position + 1}")

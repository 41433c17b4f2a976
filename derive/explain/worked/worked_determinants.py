"""Determinants: by cofactors along a line with zeros, or by row operations down to a triangle."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from fractions import Fraction
from functools import reduce
from itertools import product
from typing import TYPE_CHECKING

from derive.core import build
from derive.core.steps import Link, Phrase, Step, with_commas
from derive.core.substitute import transform
from derive.core.tree import Node
from derive.explain.worked.calculation import Task
from derive.explain.worked.named_methods import names_method
from derive.explain.worked.numerals import as_decimal, exact_number, scaled, signed_sum
from derive.explain.worked.quantity import Quantity
from derive.explain.worked.worked_elimination import (
    ROW_REDUCTION,
    Rows,
    as_matrix,
    determinant,
    is_small,
    operand,
    row_name,
    rows_of,
)

if TYPE_CHECKING:
    from derive.explain.worked.planner import Planner

IsZero = Callable[[Node], bool]
# Whether it is a column, and its position from 0.
Line = tuple[int, int]
_MOST_ROWS, _MOST_CHOSEN = 6, 4
_ORDINALS = ("first", "second", "third", "fourth")
_STATED_LINE = (
    r"(?:along|down|across|by|about) (?:the |its )?"
    rf"(?:(?P<word>{'|'.join(_ORDINALS)}|last|[1-9]\w\w) (?:row|column)|(?:row|column) (?P<number>[1-9]))\b"
)
# How often a column is reduced by whole multiples of a row before fractions are let in.
_WHOLE_ATTEMPTS = 2
# The 2×2 minors that an expansion may end in: where row operations would serve too, and where they would not.
_FEW_MINORS, _MOST_MINORS = 3, 12


def by_determinant(planner: Planner, task: Task, result: Quantity) -> None:
    matrix = operand(planner, task.node.args[0], task.scope)
    size, whole = matrix.size[0], build.make("det", planner.slots.whole(matrix))
    if not 1 < size <= _MOST_ROWS:
        return planner.calculate(task, result, [whole] * (size > 1), whole)
    rows, is_zero = rows_of(planner, matrix), zero_test(planner)
    exact = matrix.value.fractions() if is_small(matrix) and matrix.stays_exact else None
    by_rows = exact and size > 2 and names_method(planner.sheet, ROW_REDUCTION, task.label)
    chosen = list(_chosen_methods(planner, task, rows))
    for sentence, lines in chosen:
        planner.remark(sentence)
        is_last = sentence == chosen[-1][0] and not by_rows
        planner.calculate(task if is_last else task._replace(caption=(), minor=True), result, [whole, *lines], whole)
    if chosen and not by_rows:
        return None
    if size > 2 and is_triangular(rows, is_zero):
        planner.remark("The matrix is triangular, so its determinant is the product of its diagonal entries.")
        return planner.calculate(task, result, [whole, reduce(build.mul, _diagonal(rows))], whole)
    minors = _minor_count(rows, is_zero)
    if exact and (by_rows or minors > _FEW_MINORS):
        return _by_triangle(planner, task, result, matrix, exact)
    if minors > _MOST_MINORS:
        return planner.calculate(task, result, [whole], whole)
    if size > 2:
        planner.remark(expansion_in_words(rows, _best_line(rows, is_zero)))
    return planner.calculate(task, result, [whole, *expansions(whole, is_zero)], whole)


def _chosen_methods(planner: Planner, task: Task, rows: Rows) -> Iterator[tuple[str, list[Node]]]:
    """A sentence and the lines for each expansion that the caption asks for."""
    size, is_zero = len(rows), zero_test(planner)
    if not 2 < size <= _MOST_CHOSEN:
        return
    line = None
    if stated := names_method(planner.sheet, _STATED_LINE, task.label):
        place = (stated["word"] or stated["number"]).lower()
        position = size - 1 if place == "last" else _ORDINALS.index(place) if place in _ORDINALS else int(place[0]) - 1
        line = (int("column" in stated[0].lower()), position) if position < size else None
    if line or names_method(planner.sheet, "laplace|cofactor expansion", task.label):
        line = line or _best_line(rows, is_zero)
        yield expansion_in_words(rows, line), list(expansions(build.make("det", as_matrix(rows)), is_zero, line))
    if size == 3 and names_method(planner.sheet, "sarrus", task.label):
        down, up = (
            [reduce(build.mul, [rows[i][(start + way * i) % 3] for i in range(3)]) for start in starts]
            for way, starts in ((1, (0, 1, 2)), (-1, (2, 0, 1)))
        )
        rule = "By Sarrus's rule, add the products down the three diagonals and subtract those up the other three."
        yield rule, [reduce(build.sub, up, reduce(build.add, down))]


def is_triangular(rows: Rows, is_zero: IsZero) -> bool:
    return any(all(is_zero(x) for i, row in enumerate(side) for x in row[:i]) for side in (rows, _columns(rows)))


def zero_test(planner: Planner) -> IsZero:
    """Whether an entry of a template is certainly 0."""
    return lambda entry: planner.slots.true_value(entry).fractions() == [Fraction(0)]


def expansion_in_words(rows: Rows, line: Line) -> str:
    is_column, position = line
    minors = ", and each minor along its row or column with the most zeros" * (len(rows) > 3)
    return f"Expand along {'column' if is_column else 'row'} {position + 1}{minors}."


def expansions(line: Node, is_zero: IsZero, first: Line | None = None) -> Iterator[Node]:
    """Each line expands the determinants of the one before, until none is left. `first` is the line to begin along."""

    def expanded(part: Node) -> Node:
        if part.op != "det":
            return part
        entries, size = part.args[0].args, part.args[0].columns
        rows = [list(entries[start : start + size]) for start in range(0, len(entries), size)]
        if size == 2:
            return determinant(rows)
        terms = []
        for sign, entry, minor in _cofactors(rows, is_zero, first):
            unit = next((unit for unit in (1, -1) if is_zero(build.sub(entry, build.number(unit)))), None)
            term = build.make("det", as_matrix(minor))
            terms.append(scaled(build.number(sign * (unit or 1)), term if unit else build.mul(entry, term)))
        return signed_sum(terms or [build.ZERO])

    while line.contains("det"):
        yield (line := transform(line, expanded))
        first = None


def minor_of(rows: Rows, i: int, j: int) -> Rows:
    return [row[:j] + row[j + 1 :] for row in rows[:i] + rows[i + 1 :]]


def _columns(rows: Rows) -> Rows:
    return list(map(list, zip(*rows)))


def _diagonal(rows: Rows) -> list[Node]:
    return [row[i] for i, row in enumerate(rows)]


def _best_line(rows: Rows, is_zero: IsZero) -> Line:
    """The first of the lines with most zeros."""
    zeros = [sum(map(is_zero, line)) for line in (*rows, *_columns(rows))]
    return divmod(zeros.index(max(zeros)), len(rows))


def _cofactors(rows: Rows, is_zero: IsZero, line: Line | None = None) -> list[tuple[int, Node, Rows]]:
    """The sign, the entry and the minor at each place that does not hold 0, of the line or the best one."""
    is_column, position = line or _best_line(rows, is_zero)
    places = [(k, position) if is_column else (position, k) for k in range(len(rows))]
    return [((-1) ** (i + j), rows[i][j], minor_of(rows, i, j)) for i, j in places if not is_zero(rows[i][j])]


def _minor_count(rows: Rows, is_zero: IsZero) -> int:
    total = int(len(rows) == 2)
    for *_, minor in _cofactors(rows, is_zero) if len(rows) > 2 else ():
        if (total := total + _minor_count(minor, is_zero)) > _MOST_MINORS:
            break
    return total


def _is_plain(ratio: Fraction, decimals: bool) -> bool:
    return ratio.denominator == 1 or (decimals and as_decimal(ratio) is not None)


def _by_triangle(planner: Planner, task: Task, result: Quantity, matrix: Quantity, entries: list[Fraction]) -> None:
    size, sign = matrix.size[0], 1
    rows = [entries[start : start + size] for start in range(0, len(entries), size)]

    def written() -> Rows:
        return [[exact_number(entry, matrix.decimals) for entry in row] for row in rows]

    def add_stage(operations: list[Phrase]) -> None:
        stage = scaled(build.number(sign), build.make("det", as_matrix(written())))
        links.append(Link("=", stage, with_commas(operations)))

    links = [Link("=", build.make("det", as_matrix(written())))]
    for top, attempt in product(range(size - 1), range(_WHOLE_ATTEMPTS + 1)):
        below = [i for i in range(top, size) if rows[i][top]]
        if not below or below == [top]:
            continue
        # The least pivot, and whole multiples of it, bring in no fractions and leave a smaller pivot still.
        is_whole = attempt < _WHOLE_ATTEMPTS and not matrix.decimals
        divisors = [k for k in below if all(_is_plain(rows[i][top] / rows[k][top], matrix.decimals) for i in below)]
        source = divisors[0] if divisors else min(below, key=lambda k: abs(rows[k][top]))
        operations = list[Phrase]()
        if source != top:
            rows[top], rows[source], sign = rows[source], rows[top], -sign
            add_stage([(row_name(top), " ↔ ", row_name(source))])
        for i in range(top + 1, size):
            ratio = rows[i][top] / rows[top][top]
            if factor := Fraction(round(ratio)) if is_whole else ratio:
                rows[i] = [entry - factor * above for entry, above in zip(rows[i], rows[top])]
                multiple = scaled(exact_number(-factor, matrix.decimals), row_name(top))
                operations.append((row_name(i), " ← ", signed_sum([row_name(i), multiple])))
        if operations:
            add_stage(operations)
    swaps = ", and a swap changes its sign" * any(" ↔ " in link.rule for link in links)
    caption = f"Reduce to triangular form. Adding a multiple of one row to another keeps the determinant{swaps}:"
    planner.note(Step((caption,), build.make("det", matrix.label), tuple(links)))
    planner.remark("The determinant of a triangular matrix is the product of its diagonal entries.")
    planner.calculate(task, result, [scaled(build.number(sign), reduce(build.mul, _diagonal(written())))])

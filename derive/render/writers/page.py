"""Fits steps and tables to a width. The writers only format the result."""

from __future__ import annotations

import re
from collections.abc import Sequence
from itertools import groupby, pairwise
from typing import NamedTuple

from derive.core.steps import Step
from derive.render.layout.boxes import LINE, Array, Box, Fence, Inline, Row
from derive.render.layout.breaking import Ruler, split_to_fit, wrap
from derive.render.layout.rows import QUAD, words
from derive.render.math_formats.latex_math import Latex
from derive.render.notation.binder_notation import definition_in_words, solution_in_words
from derive.render.notation.condition_notation import relation
from derive.render.notation.matrix_notation import as_row
from derive.render.notation.notation import Notation
from derive.render.notation.reasons import with_symbols

# In ems: a table that is higher goes on under a repeated header, so that a page may break there.
_TABLE_HEIGHT = 32.0
_HIGHEST_KEPT = 10.0
_NARROWEST_COLUMN = 12.0
_WORD = re.compile(r"(?!(log|ln|exp|sinh?|cosh?|tanh?|det|tr|diag|max|min|rank)\b)[A-Za-z][a-z]+\b")


class Line(NamedTuple):
    """A line of a step: `left` ends at the alignment point, `box` starts there, and `rule` is the justification.

    A rule that has no room beside its line follows it, as a line with no box.
    """

    box: Box | None
    rule: Inline = ()
    left: Box | None = None
    # Whether it is the first line of a step that has been merged into the one above.
    starts_statement: bool = False

    @property
    def is_low(self) -> bool:
        """Whether a few such lines fit a page, so that they can be kept together."""
        return all(box.height < _HIGHEST_KEPT for box in (self.box, self.left) if box)


# The start of a step, and its links unbroken.
Sides = tuple[Box, Sequence[Line]]


class Chain(NamedTuple):
    """The lines of a step. With `in_column`, there is room for their rules in a column beside all of them."""

    lines: list[Line]
    in_column: bool

    @property
    def kept_with_next(self) -> list[bool]:
        """For each line, whether no page may end after it: a statement's first and last lines never stand alone."""
        starts = [at for at, line in enumerate(self.lines) if line.box and (not at or line.starts_statement)]
        kept = [line.box is None for line in self.lines[1:]] + [False]
        for start, stop in pairwise([*starts, len(self.lines)]):
            formulas = [at for at in range(start, stop) if self.lines[at].box]
            for upper, lower in (formulas[:2], formulas[-2:]) if formulas[1:] else ():
                if all(line.is_low for line in (self.lines[upper], self.lines[lower])):
                    kept[upper:lower] = [True] * (lower - upper)
        return kept


class Table(NamedTuple):
    """`widths` holds the width at which each column wraps; None where it need not."""

    header: Sequence[Inline]
    rows: Sequence[Sequence[Inline]]
    widths: Sequence[float | None]

    @property
    def aligns(self) -> list[str]:
        """Columns of words are set flush left, and those of numbers and formulas flush right."""

        def has_words(cell: Inline) -> bool:
            return any(isinstance(part, str) and any(map(str.isalpha, part)) for part in cell)

        return [
            "l" if width or any(has_words(row[column]) for row in self.rows) else "r"
            for column, width in enumerate(self.widths)
        ]


def as_box(inline: Inline) -> Row:
    return Row(*[item for part in inline for item in (words(part).items if isinstance(part, str) else (part,))])


def step_sides(step: Step, notation: Notation, in_full: bool = False) -> Sides:
    assert step.start is not None
    nodes = [step.start, *[link.node for link in step.links]]
    if notation.is_row_gradient(step.start.args[0] if step.start.op == "at" else step.start) and step.links:
        nodes = [as_row(node) for node in nodes]
    with notation.binding(step.start.free):
        start, *rest = (notation.formula(node, as_value=bool(step.links), in_full=in_full) for node in nodes)
    lines = [
        Line(Row(relation(link.relation), box), with_symbols(notation.phrase(link.rule), notation))
        for link, box in zip(step.links, rest)
    ]
    if step.start.op == "solve" and [link.relation for link in step.links[:1]] in (["="], ["≈"]):
        start = solution_in_words(notation, step.start)
    elif step.start.op == "name" and [(link.relation, link.node.op) for link in step.links] == [("=", "solve")]:
        return start, [lines[0]._replace(box=definition_in_words(notation, step.links[0].node))]
    # Two trees may print alike, as −(a/b) and (−a)/b do.
    repeats = [link.relation == "=" and _look_alike(*pair) for link, pair in zip(step.links, pairwise([start, *rest]))]
    if step.start.name in notation.report.gradients and step.links[1:] and step.links[0].node.op == "grad":
        repeats[0] = True
    return start, [line for line, is_repeat in zip(lines, repeats) if not is_repeat] or lines[:1]


def _look_alike(first: Box, second: Box) -> bool:
    return abs(first.width - second.width) < 0.01 and Latex().format(first) == Latex().format(second)


def fit_chain(start: Box, links: Sequence[Line], room: float, ruler: Ruler) -> Chain:
    """Breaks a step into lines no wider than `room`, aligned at the relations where that fits."""
    width = ruler.width
    start = Fence(start) if links and _ends_in_cases(start) else start
    widest = max([width(link.box) for link in links if link.box], default=0)
    is_beside = bool(links) and (width(start) <= room / 8 or width(start) + widest <= room)
    chain = _fit_chain(start, links, room, ruler, is_beside, keeps_first=True)
    if _displaced_rules(chain) and ruler.min_scale < 1 and width(start) > room / 6:
        # With the start on a line of its own, the rules may have room.
        return min(
            chain,
            _fit_chain(start, links, room, ruler, False, keeps_first=False),
            key=lambda each: (len(each.lines), _displaced_rules(each)),
        )
    return chain


def _displaced_rules(chain: Chain) -> int:
    return sum(line.box is None for line in chain.lines)


def _fit_chain(
    start: Box, links: Sequence[Line], room: float, ruler: Ruler, is_beside: bool, keeps_first: bool
) -> Chain:
    width = ruler.width
    first_rule: Inline = ()
    if keeps_first and not is_beside and links and links[0].box and width(start) + width(links[0].box) <= room:
        # A long start keeps its first link, and the others hang under it.
        start, first_rule, links = Row(start, links[0].box), links[0].rule, links[1:]
    lines = [] if is_beside else _wrap_line(Line(start, first_rule), room, ruler)
    link_room = room - (width(start) if is_beside else width(QUAD))
    for link in _pack_links(links, link_room, ruler):
        parts = _wrap_line(link, link_room, ruler)
        lines += parts if is_beside else [part._replace(box=Row(QUAD, part.box or Row())) for part in parts]
    if is_beside:
        lines[0] = lines[0]._replace(left=start)
    return _place_rules(lines, link_room if is_beside else room, ruler)


def merge_chains(first: Chain, second: Chain, room: float, ruler: Ruler) -> Chain | None:
    """Two chains as one, so that their rules share a column; None if that would crowd them.

    They are aligned at their relations if their starts are about as wide, and else at the margin.
    """
    lines = [*first.lines, second.lines[0]._replace(starts_statement=True), *second.lines[1:]]
    lefts = [ruler.width(line.left) for line in lines if line.left]
    if not (first.lines[0].left and second.lines[0].left) or max(lefts) - min(lefts) > 2 * ruler.width(QUAD):
        if any(len({line.left is None for line in chain.lines}) > 1 for chain in (first, second)):
            return None
        lines = [
            line._replace(box=Row(line.left, line.box), left=None) if line.left and line.box else line for line in lines
        ]
        lefts = [0]
    room -= max(lefts)
    if any(line.box is None or ruler.width(line.box) > room for line in lines):
        return None
    chain = _place_rules(lines, room, ruler)
    return chain if len(chain.lines) == len(lines) else None


def _pack_links(links: Sequence[Line], room: float, ruler: Ruler) -> list[Line]:
    """Links with no rule share a line while they fit. One may also end the line of a chain's only rule."""
    if len(links) == 2 and links[0].rule and not links[1].rule and not _ends_in_cases(links[0].box):
        both = Line(Row(*[link.box or Row() for link in links]), links[0].rule)
        if len(_place_rules([both], room, ruler).lines) == 1:
            return [both]
    lines: list[Line] = []
    for has_rule, group in groupby(links, key=lambda link: bool(link.rule)):
        if has_rule:
            lines += group
        else:
            boxes = [link.box or Row() for link in group]
            cuts = [0, *[at for at, box in enumerate(boxes[:-1], 1) if _ends_in_cases(box)], len(boxes)]
            for run in (boxes[start:stop] for start, stop in pairwise(cuts)):
                lines += [Line(Row(*run[part])) for part in split_to_fit(list(map(ruler.width, run)), room)]
    return lines


def _ends_in_cases(box: Box | None) -> bool:
    """What followed such a box on its line would seem to belong to one of the conditions."""
    while isinstance(box, Row) and box.items:
        box = box.items[-1]
    return isinstance(box, Array) and (box.open, box.close) == ("{", "")


def _wrap_line(line: Line, room: float, ruler: Ruler) -> list[Line]:
    first, *rest = wrap(line.box or Row(), room, ruler)
    lines = [Line(first), *[Line(Row(QUAD, box)) for box in rest]]
    return [*lines[:-1], lines[-1]._replace(rule=line.rule)]


def _place_rules(lines: list[Line], room: float, ruler: Ruler) -> Chain:
    if not any(line.rule for line in lines):
        return Chain(lines, True)
    gap = 2.5 * ruler.width(QUAD)
    boxes = [ruler.width(line.box or Row()) for line in lines]
    # On paper a rule is in smaller type, and one that does not fit after all is moved down by the typesetter.
    shrink = 1 if ruler.min_scale == 1 else 0.94

    def needed(line: Line) -> float:
        return shrink * ruler.width_in_text(as_box(line.rule)) + gap if line.rule else 0

    def placed(column: float, spare_lines: int) -> list[Line]:
        """The lines with their rules in a column after that width, each under its line if it does not fit beside."""
        found = []
        for line, box in zip(lines, boxes):
            start = box if ruler.min_scale == 1 else column
            stacked = _stack_rule(line, room - start - gap, ruler, spare_lines)
            is_beside = not line.rule or box <= column and start + needed(stacked) <= room
            found += [stacked] if is_beside else [line._replace(rule=()), Line(None, line.rule)]
        return found

    # A line with no rule may reach past the column.
    columns = sorted({box for line, box in zip(lines, boxes) if line.rule}, reverse=True)
    best = min((placed(column, spare) for spare in (1, 2) for column in columns[:8]), key=len)
    return Chain(best, len(best) == len(lines) and max(boxes) + max(map(needed, best)) <= room)


def _stack_rule(line: Line, room: float, ruler: Ruler, spare_lines: int) -> Line:
    """The line, with its rule's clauses stacked if that takes few more lines than the formula has."""
    if not line.box or ruler.min_scale == 1 or as_box(line.rule).width <= room:
        return line
    clauses: list[list[str | Box]] = [[]]
    # Only to keep it from going under its line is it broken inside a clause, and never inside a formula.
    is_fine = spare_lines > 1 and room > _NARROWEST_COLUMN
    pieces = [re.split("(?<= )", part) if isinstance(part, str) else [part] for part in line.rule]
    depth, last = 0, ""
    for part in (piece for each in pieces for piece in each if piece != ""):
        text = part if isinstance(part, str) else ""
        is_between_words = last.endswith(" ") and (_WORD.match(text) or _WORD.match(last))
        if depth <= 0 and (last.endswith((", ", "; ")) or is_fine and is_between_words):
            clauses.append([])
        clauses[-1].append(part)
        depth, last = depth + text.count("(") - text.count(")"), text
    boxes = [as_box(clause) for clause in clauses]
    stack = Array([[Row(*boxes[run])] for run in split_to_fit([box.width for box in boxes], room - 1)], "", "", "l")
    return (
        line._replace(rule=[stack])
        if stack.width <= room and stack.height <= line.box.height + spare_lines * LINE
        else line
    )


def _column_cap(widths: Sequence[float], room: float) -> float:
    """The greatest width to which the widest columns can be cut so that all fit."""
    for position, width in enumerate(sorted(widths)):
        share = room / (len(widths) - position)
        if width > share:
            return share
        room -= width
    return max(widths)


def fit_table(header: Sequence[Inline], rows: Sequence[Sequence[Inline]], room: float, ruler: Ruler) -> list[Table]:
    """A wide table is cut between columns, and each part repeats the rows' labels; a long one is cut between rows."""
    count = max(map(len, [header, *rows]))
    cells = [[*row, *[()] * (count - len(row))] for row in (header, *rows)]
    boxes = [[as_box(cell) for cell in row] for row in cells]
    gap = 1.2 * ruler.width(QUAD)
    natural = [max(map(ruler.width_in_text, column)) for column in zip(*boxes)]
    cap = _column_cap(natural, room - gap * count)
    if cap >= _NARROWEST_COLUMN * ruler.width(QUAD) or cap >= max(natural):
        widths = [min(width, cap) for width in natural]
    else:
        widths = [min(width, room * (0.6 if column else 0.35) - gap) for column, width in enumerate(natural)]
    wraps = [width if width < full else None for width, full in zip(widths, natural)]

    def height(box: Box, wrap: float | None) -> float:
        return box.height + (LINE * 1.3 * (ruler.width_in_text(box) // wrap) if wrap else 0)

    heights = [max(map(height, row, wraps)) for row in boxes[1:]]
    tables = []
    # A lone row needs no label, so its first cell is data.
    labels = int(len(rows) > 1)
    for across in split_to_fit([width + gap for width in widths[labels:]], room - labels * (widths[0] + gap)):
        chosen = [*range(labels), *range(across.start + labels, across.stop + labels)]
        head, *body = ([row[column] for column in chosen] for row in cells)
        for down in split_to_fit(heights, _TABLE_HEIGHT):
            tables.append(Table(head if header else (), body[down], [wraps[column] for column in chosen]))
    return tables

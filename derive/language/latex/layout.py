"""Joins the rows of an `align` into one formula, without their remarks and punctuation."""

from __future__ import annotations

import re
from collections.abc import Sequence

from derive.language.latex.pieces import Piece, Source, spelling

RELATIONS = {"=": "=", "≤": "<=", "≥": ">=", "<": "<", ">": ">", "≠": "!="}
_JOINS = frozenset({*RELATIONS, "+", "-", "⋅", "×", "⊙", "/"})
_CONDITION = re.compile(r"\W*(if|for|when|whenever|where|provided|assuming)\b")


def one_line(found: Sequence[Piece], source: Source) -> list[Piece]:
    rows: list[list[Piece]] = [[]]
    for piece in found:
        if piece.text == "\\\\":
            rows.append([])
        else:
            rows[-1].append(piece)
    line: list[Piece] = []
    for row in rows:
        row = [piece for piece in _without_remark(row, source) if piece.text != "&"]
        if line and row:
            row = _continuation(line, row, source)
        line += row
    return line


def _without_remark(row: list[Piece], source: Source) -> list[Piece]:
    for position, piece in enumerate(row):
        if piece.kind != "word" or not position:
            continue
        if _CONDITION.match(piece.text):
            raise source.error("a condition can't stand in the formula; put it on an `assume` line", piece.start)
        gap = source.text[row[position - 1].end : piece.start]
        is_set_apart = (
            "quad" in gap or row[position - 1].text == "&" and any(p.text in RELATIONS for p in row[:position])
        )
        is_bracketed = position == len(row) - 2 and row[position - 1].text == "(" and row[-1].text == ")"
        if is_bracketed and position > 1 and _is_gap(source, row[position - 2], row[position - 1]):
            row = row[: position - 1]
            break
        if is_set_apart and row[position - 2 if row[position - 1].text == "&" else position - 1].text not in _JOINS:
            if source.text.startswith((r"\text", r"\mbox"), piece.start):
                row = row[:position]
                break
    while row and row[-1].text in (".", ",", ";", "&"):
        row = row[:-1]
    return row


def _is_gap(source: Source, before: Piece, after: Piece) -> bool:
    return before.text == "&" or "quad" in source.text[before.end : after.start]


def _continuation(line: list[Piece], row: list[Piece], source: Source) -> list[Piece]:
    """The row as it goes on from the line. A row that starts with a side of its own must repeat the first side."""
    relation = next((position for position, piece in enumerate(row) if piece.text in RELATIONS), None)
    if relation == 0 and line[-1].text == row[0].text:
        return row[1:]
    is_aligned = bool(relation) and "&" in source.text[row[0].start : row[relation or 0].end + 1]
    if line[-1].text in _JOINS or row[0].text in _JOINS and not is_aligned:
        return row
    only_equal = all(piece.text == "=" for piece in [*line, *row] if piece.text in RELATIONS)
    if relation and only_equal and spelling(row[: relation + 1]) == spelling(line[: relation + 1]):
        return row[relation:]
    raise source.error(
        "this row could go on from the one above or be a formula of its own; "
        "start it with a sign such as = or +, or give it a line of its own",
        row[0].start,
    )

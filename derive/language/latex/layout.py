"""Joins the rows of an `align` into one formula, without their remarks and punctuation."""

from __future__ import annotations

import re
from collections.abc import Sequence
from itertools import accumulate, pairwise

from derive.language import limits
from derive.language.errors import TooLarge
from derive.language.latex.pieces import CLOSERS, OPENERS, Piece, Source, spelling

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
        row = _without_remark(row, source)
        aligned = [tab for tab, sign in pairwise(row) if tab.text == "&" and sign.text in RELATIONS]
        if len(aligned) > 1:
            raise source.error("a second formula starts in this row; is a \\\\ missing before it?", aligned[1].start)
        row = [piece for piece in row if piece.text != "&"]
        line += _continuation(line, row, source) if line and row else row
    return line


def _without_remark(row: list[Piece], source: Source) -> list[Piece]:
    depths = accumulate((piece.text in OPENERS) - (piece.text in CLOSERS) for piece in row)
    for position, (piece, depth) in enumerate(zip(row, depths)):
        if depth > limits.BRACKET_DEPTH:
            raise TooLarge(f"brackets are nested more than {limits.BRACKET_DEPTH} deep", source.locate(piece.start))
        if piece.kind != "word" or not position or depth > (row[position - 1].text == "("):
            continue
        if _CONDITION.match(piece.text):
            raise source.error("a condition can't stand in the formula; put it on an `assume` line", piece.start)
        start = position - (row[position - 1].text == "(")
        if source.text.startswith((r"\text", r"\mbox"), piece.start) and _is_set_apart(row, start, source):
            row = row[:start]
            break
    while row and row[-1].text in (".", ",", ";", "&"):
        row = row[:-1]
    return row


def _is_set_apart(row: list[Piece], start: int, source: Source) -> bool:
    """Whether a wide space or a column parts the rest of the row from a complete formula before it."""
    before = [piece for piece in row[:start] if piece.text != "&"]
    if not before or before[-1].text in _JOINS:
        return False
    gap = source.text[before[-1].end : row[start].start]
    return "quad" in gap or "&" in gap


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

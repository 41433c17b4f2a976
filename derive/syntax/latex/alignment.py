"""Joins the rows of an `align` into one formula, without their remarks, numbers and punctuation."""

from __future__ import annotations

import re
from collections.abc import Collection, Sequence
from itertools import pairwise

from derive.core import limits
from derive.core.errors import TooLarge
from derive.syntax.latex import remarks
from derive.syntax.latex.pieces import RELATIONS, SUBJECT_TO, WIDE, Piece, Source, comparison_key, depths

_JOINS = frozenset({*RELATIONS, "+", "-", "⋅", "×", "⊙", "⊗", "/"})
_STOPS = (".", ",", ";")


def one_line(found: Sequence[Piece], source: Source, names: Collection[str]) -> list[Piece]:
    """The pieces of all the rows as one formula. `names` are words with a meaning, which are never a remark."""
    if at := next((position for position, piece in enumerate(found) if piece.text == SUBJECT_TO), 0):
        # Each row of constraints is one of its own.
        rest = [
            piece._replace(text=",") if piece.text == "\\\\" else piece for piece in found[at:] if piece.text != "&"
        ]
        return [*one_line(found[:at], source, names), *(rest[:-1] if rest[-1].text in _STOPS else rest)]
    rows: list[list[Piece]] = [[]]
    for piece, depth in zip(found, depths(found)):
        if depth > limits.BRACKET_DEPTH:
            raise TooLarge(f"brackets are nested more than {limits.BRACKET_DEPTH} deep", source.locate(piece.start))
        if piece.text == "\\\\":
            rows.append([])
        else:
            rows[-1].append(piece)
    for row in rows:
        aligned = [tab for tab, sign in pairwise(row) if tab.text == "&" and sign.text in RELATIONS]
        if len(aligned) > 1:
            raise source.error("a second formula starts in this row; is a \\\\ missing before it?", aligned[1].start)
    rows = [[piece for piece in row if piece.text != "&"] for row in rows]
    rows = [_without_remark(row, source, names) for row in rows if row]
    line: list[Piece] = []
    for above, row, below in zip([[], *rows], rows, [*rows[1:], []]):
        row = row[:-1] if row[-1].text in _STOPS and len(row) > 1 else row
        line += _continuation(line, above, row, below, source) if line else row
    return line


def _without_remark(row: list[Piece], source: Source, names: Collection[str]) -> list[Piece]:
    """The row up to the wide space that parts a whole formula from its number or a remark."""
    for position, (before, piece, depth) in enumerate(zip(row, row[1:], depths(row)), 1):
        if depth > 0 or before.text in _JOINS or before.kind == "word" and before.text in ("and", "or", "not"):
            continue
        is_apart = source.space(before, piece) >= WIDE or piece.text.partition(" ")[0] in ("if", "for", "when", "where")
        rest = row[position:] if is_apart else []
        rest = rest[:-1] if rest and rest[-1].text in _STOPS else rest
        if rest and remarks.LABEL.fullmatch("".join(part.text for part in rest)):
            return row[:position]
        words = [part for part in rest[:2] if part.kind == "word" and "text" in part.style and part.text not in names]
        if not words or (words[0] is not piece and piece.text not in ("(", "[")):
            continue
        if not _is_remark(rest, names):
            raise source.error(
                "this text could be a remark or a part of the formula; delete a remark, put a condition on an "
                "`assume` line, and give another formula a line of its own",
                piece.start,
            )
        return row[:position]
    return row


def _is_remark(rest: Sequence[Piece], names: Collection[str]) -> bool:
    """Outside its text, a remark has only brackets, equation numbers, and a name as in "definition of L"."""
    marks = "".join(
        "" if part.kind == "word" or part.kind == "letter" and before.text.endswith(" of") else part.text
        for before, part in zip([rest[0], *rest], rest)
    )
    text = " ".join(part.text for part in rest if part.kind in ("word", "letter"))
    is_aside = rest[0].text[0] in "([" and rest[-1].text.rstrip(".")[-1:] in (")", "]")
    return bool(re.fullmatch(r"[][(),]*", remarks.LABEL.sub("", marks))) and remarks.is_remark(text, is_aside, names)


def _continuation(
    line: list[Piece], above: list[Piece], row: list[Piece], below: list[Piece], source: Source
) -> list[Piece]:
    """The pieces that the row adds to the line. A row that starts with a side must repeat the first side."""
    relation = next((position for position, piece in enumerate(row) if piece.text in RELATIONS), None)
    if relation == 0:
        return row[1:] if line[-1].text == row[0].text else row
    if line[-1].text == row[0].text == "-":
        raise source.error("this - could repeat the one above or be a second minus; write it once", row[0].start)
    if line[-1].text in _JOINS:
        return row
    if row[0].text in _JOINS and above[-1].text not in _STOPS and not _could_start(line, row, relation, below, source):
        return row
    only_equal = all(piece.text == "=" for piece in [*line, *row] if piece.text in RELATIONS)
    head = slice((relation or 0) + 1)
    if relation and only_equal and comparison_key(row[head], True) == comparison_key(line[head], True):
        return row[relation:]
    raise source.error(
        "this row could go on from the one above or be a formula of its own; "
        "start it with &= or &\\quad +, or give it a line of its own",
        row[0].start,
    )


def _could_start(line: list[Piece], row: list[Piece], relation: int | None, below: list[Piece], source: Source) -> bool:
    """Whether a row that opens with a sign could be the first side of another formula."""
    if relation and "&" in source.between(row[0], row[relation]):
        return True
    if row[0].text not in ("+", "-") or not any(piece.text in RELATIONS for piece in line):
        return False
    margin = source.between(line[-1], row[0]).rpartition("\\\\")[2]
    is_indented = "quad" in margin or ("&" in margin and "&" not in source.text[: line[0].start])
    return not is_indented and (bool(relation) or bool(below) and below[0].text in RELATIONS and "&" not in margin)

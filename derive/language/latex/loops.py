"""Reads what runs over an index or a variable: sums, products, extrema and lists."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, NamedTuple

from derive.language import build
from derive.language.errors import SheetError
from derive.language.latex import forms, scripts
from derive.language.latex.layout import RELATIONS
from derive.language.latex.pieces import Piece, contents, split, stacked
from derive.language.latex.shapes import size_syntax
from derive.language.syntax import Syntax
from derive.language.unparse import unparse

if TYPE_CHECKING:
    from derive.language.latex.grammar import Grammar


class _Range(NamedTuple):
    """An index with the pieces of its limits or its set. Limits that are missing come from what it picks from."""

    letter: Piece
    low: Sequence[Piece] = ()
    high: Sequence[Piece] = ()
    members: Sequence[Piece] = ()


def big_operator(reader: Grammar) -> Syntax:
    first = reader.take()
    function, below = "sum" if first.text == "∑" else "prod", scripts.script(reader, "_")
    below = below or _unknown_subscript(reader)
    if below is None:
        return forms.call(function, reader.term(), place=reader.place(first))
    return ranged(reader, function, first, below)


def _unknown_subscript(reader: Grammar) -> Piece | None:
    """The i of \\sum x_i: the first letter in a subscript of the term that means nothing yet."""
    pending = list(reversed(split(reader.pieces[reader.position :], "+", "-", *RELATIONS)[0]))
    while pending:
        piece = pending.pop()
        if piece.text == "_" and pending:
            for part in contents(pending[-1]):
                if part.kind == "letter" and part.text not in reader.lexicon and part.text not in reader.indices:
                    return part
        pending += reversed(piece.parts)
    return None


def ranged(reader: Grammar, function: str, first: Piece, below: Piece) -> Syntax:
    place, parts = reader.place(first), contents(below)
    if function in ("min", "max", "argmin", "argmax") and not any(part.text == "=" for part in parts):
        variable = split(parts, "∈", *RELATIONS)[0]
        if len(variable) != 1 or variable[0].text in reader.lexicon.values:
            return _optimum(reader, function, reader.whole(variable))
    body, clauses = _looped(reader, below, reader.term, first)
    if function in ("argmin", "argmax"):
        return forms.call(function, forms.listed([body, *clauses], place))
    reader.closed += [clause.text for clause in clauses]
    later = body.args[1] if body.kind == "binary" and body.text in ("*", "/") else body
    # In \prod_i a_i \prod_j b_j the second product is no factor of the first.
    is_next = function != "sum" and later is not body and later.args and later.args[-1].kind == "for"
    if is_next and not any(forms.mentions(later, clause.text) for clause in clauses):
        return forms.binary(body.text, forms.call(function, body.args[0], *clauses, place=place), later)
    return forms.call(function, body, *clauses, place=place)


def _optimum(reader: Grammar, function: str, variable: Syntax) -> Syntax:
    objective = reader.sum() if function.startswith("arg") else reader.term()
    point = forms.call("arg" + function.removeprefix("arg"), objective, variable)
    return point if function.startswith("arg") else forms.call("at", objective, forms.compared("=", variable, point))


def comprehension(reader: Grammar, inside: Sequence[Piece], first: Piece) -> Syntax:
    """[e]_{i=1}^{n}"""
    reader.take()
    body, clauses = _looped(reader, reader.take(), lambda: reader.whole(inside), first)
    return forms.listed([body, *clauses], reader.place(first))


def _looped(
    reader: Grammar, below: Piece, read_body: Callable[[], Syntax], first: Piece
) -> tuple[Syntax, list[Syntax]]:
    above = scripts.script(reader, "^")
    ranges, filters = _ranges(reader, below)
    highs = split(contents(above), ",") if above else [[]]
    if len(highs) not in (1, len(ranges)):
        raise reader.error("there is one upper limit, or one for each index", above or below)
    ranges = [entry._replace(high=entry.high or high) for entry, high in zip(ranges, highs * len(ranges))]
    indices = [entry.letter.text for entry in ranges]
    outside = reader.last_index
    reader.last_index = outside | {entry.letter.text: entry.high for entry in ranges}
    with reader.binding(indices):
        batches = [
            entry.letter.text for entry in ranges if entry.members and holds_vectors(members(reader, entry.members))
        ]
    with reader.binding(indices, batches):
        body = read_body()
        conditions = [reader.whole(condition) for condition in filters]
    reader.last_index = outside
    clauses = []
    for position, entry in enumerate(ranges):
        with reader.binding(indices[:position]):
            source = _source(reader, entry, body, indices, first)
        condition = None
        for stated in conditions if entry is ranges[-1] else ():
            condition = forms.binary("and", condition, stated) if condition else stated
        clauses.append(forms.clause(entry.letter.text, source, condition))
    return body, clauses


def _ranges(reader: Grammar, below: Piece) -> tuple[list[_Range], list[list[Piece]]]:
    parts = stacked(contents(below))
    ranges: list[_Range] = []
    filters: list[list[Piece]] = []
    # In i, j = 1 the letters before the comma share the range that follows.
    waiting: list[Piece] = []
    for stretch in split(parts, ",", "\\\\", ":", ";"):
        sides = split(stretch, "∈", *RELATIONS)
        signs = [piece.text for piece in stretch if piece.text == "∈" or piece.text in RELATIONS]
        taken = [entry.letter.text for entry in ranges] + [piece.text for piece in waiting]
        is_new = len(sides[0]) == 1 and sides[0][0].kind in ("letter", "word") and sides[0][0].text not in taken
        if not signs and stretch and all(piece.kind == "letter" for piece in stretch):
            waiting += stretch
        elif not signs or not all(sides):
            raise reader.error("expected a range, such as i = 1 or i \\in B", stretch[0] if stretch else below)
        elif is_new and signs in (["="], ["∈"]):
            limits = {"low" if signs == ["="] else "members": sides[1]}
            ranges += [_Range(index, **limits) for index in [*waiting, sides[0][0]]]
            waiting = []
        elif len(signs) > 1 and signs[0] == signs[-1] == "≤" and all(len(side) == 1 for side in sides[1:-1]):
            ranges += [_Range(side[0], sides[0], sides[-1]) for side in sides[1:-1]]
            filters += [stretch[len(sides[0]) + 1 : -len(sides[-1]) - 1]] if len(signs) > 2 else []
        else:
            waiting += _new_indices(reader, stretch, taken)
            filters.append(stretch)
    if not ranges and not waiting:
        raise reader.error("this names no index; write one, as in j = 1, j \\ne i", below)
    return [*ranges, *map(_Range, waiting)], filters


def _new_indices(reader: Grammar, condition: list[Piece], taken: list[str]) -> list[Piece]:
    """The letters that a bare condition runs over: j in j ≠ i where i is known, and both where neither is."""
    if taken:
        return []
    letters = {piece.text: piece for piece in condition if piece.kind == "letter"}
    return [
        piece for text, piece in letters.items() if text not in reader.lexicon.values and text not in reader.indices
    ]


def members(reader: Grammar, pieces: Sequence[Piece]) -> Syntax:
    """What stands after ∈: a list, a list of lists, [n] for 1 to n, or a vector."""
    place = reader.place(pieces[0])
    entries = _listed(pieces)
    if entries is None:
        return reader.whole(pieces)
    if len(entries) == 3 and [piece.text for piece in entries[1]] in (["…"], ["⋯"]):
        return forms.binary("..", reader.whole(entries[0]), reader.whole(entries[2]))
    if len(entries) == 1 and pieces[0].text == "[" and entries[0][0].kind == "letter":
        return forms.binary("..", forms.number("1", place), reader.whole(entries[0]))
    if not any(map(_listed, entries)):
        return forms.listed([reader.whole(entry) for entry in entries], place)
    groups = [
        members(reader, entry) if _listed(entry) else forms.listed([reader.whole(entry)], place) for entry in entries
    ]
    return forms.listed(groups, place)


def _listed(pieces: Sequence[Piece]) -> list[list[Piece]] | None:
    entries = split(pieces[1:-1], ",")
    return (
        entries
        if len(pieces) > 2 and (pieces[0].text, pieces[-1].text) in (("[", "]"), ("{", "}")) and all(entries)
        else None
    )


def holds_vectors(source: Syntax) -> bool:
    """Whether an index that runs over the source is a batch of indices."""
    is_nested = source.kind == "list" and (source.args[0].kind == "list" or source.args[0].text == "..")
    return is_nested or (source.kind, source.text) == ("call", "batches")


def _source(reader: Grammar, entry: _Range, body: Syntax, indices: list[str], first: Piece) -> Syntax:
    place = reader.place(entry.letter)
    if entry.members:
        return members(reader, entry.members)
    low = reader.whole(entry.low) if entry.low else forms.number("1", place)
    if entry.high:
        return forms.binary("..", low, reader.whole(entry.high))
    with reader.binding(indices):
        return forms.binary("..", low, length_of(reader, entry.letter, body, first))


def length_of(reader: Grammar, index: Piece, body: Syntax, first: Piece) -> Syntax:
    """How far an index with no upper limit runs: the length of what it picks from."""
    sizes = reader.shapes.ranges(index.text, body, reader.indices)
    if not sizes and body.kind == "index" and len(body.args) == 2 and not forms.mentions(body.args[0], index.text):
        return forms.call("rows", body.args[0])
    if not sizes:
        raise reader.error(
            f"nothing shows how far {index.text} runs; write its limits, as in \\sum_{{{index.text}=1}}^n", index
        )
    lengths = [size_syntax(size, reader.place(index)) for size in sizes]
    for size, length in zip(sizes[1:], lengths[1:]):
        try:
            # Only the checker knows which sizes the givens make equal.
            reader.shapes.node(
                forms.binary("+", forms.call("ones", lengths[0]), forms.call("ones", length)), reader.indices
            )
        except SheetError:
            one, other = (unparse(build.size_node(size)) for size in (sizes[0], size))
            readings = f"the range of {index.text} is ambiguous: it could mean 1 to {one} or 1 to {other}"
            raise reader.error(f"{readings}, as it picks from both lengths; write its limits", first) from None
    return lengths[0]

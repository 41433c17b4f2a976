"""Reads integrals, limits and ∞."""

from __future__ import annotations

from typing import TYPE_CHECKING

from derive.syntax.latex import forms
from derive.syntax.latex.pieces import RELATIONS, Piece, contents, depths, split
from derive.syntax.parse_tree import Syntax

if TYPE_CHECKING:
    from collections.abc import Sequence

    from derive.syntax.latex.grammar import Grammar


def infinity(reader: Grammar) -> Syntax:
    return Syntax("infinity", reader.place(reader.take()))


def _variable(reader: Grammar, pieces: Sequence[Piece]) -> tuple[Syntax, list[str]]:
    """The variable, and its name again if the sheet has none such."""
    if len(pieces) == 1 and pieces[0].kind in ("letter", "word") and pieces[0].text not in reader.lexicon:
        return forms.name(pieces[0].text, reader.place(pieces[0])), [pieces[0].text]
    return reader.whole(pieces), []


def integral(reader: Grammar) -> Syntax:
    """∫ with its limits, up to its own dx."""
    first = reader.take()
    below = reader.script("_")
    above = reader.script("^")
    below = below or reader.script("_")
    rest, open_signs = reader.pieces[reader.position :], 1
    for place, (piece, depth) in enumerate(zip(rest[:-1], [0, *depths(rest)])):
        if depth < 0 or (not depth and piece.text in RELATIONS):
            break
        is_differential = piece.text == "d" and rest[place + 1].kind in ("letter", "word")
        # A d that is one of the sheet's names needs a space or an upright font to be read as the differential.
        is_marked = "d" not in reader.lexicon or piece.kind == "word" or reader.source.space(rest[place - 1], piece) > 0
        is_marked = is_marked or not any(other.text == "d" for other in rest[place + 1 :])
        open_signs += 0 if depth else (piece.text == "∫") - (is_differential and is_marked)
        if not open_signs:
            end = place + (4 if place + 3 < len(rest) and rest[place + 2].text == "_" else 2)
            variable, new = _variable(reader, rest[place + 1 : end])
            with reader.binding(new):
                body = reader.whole(rest[:place]) if place else forms.number("1", reader.place(first))
            reader.position += end
            return forms.call(
                "integral", body, variable, *_limits(reader, first, below, above), place=reader.place(first)
            )
    raise reader.error("this integral needs its variable at its end, as in \\,dx", first)


def _limits(reader: Grammar, first: Piece, below: Piece | None, above: Piece | None) -> list[Syntax]:
    if below and above:
        return [reader.whole(contents(below)), reader.whole(contents(above))]
    region = split(contents(below), "^")[0] if below and not above else []
    if [piece.text for piece in region] == ["R"] and "R" not in reader.lexicon:
        return [forms.negated(end := Syntax("infinity", reader.place(first))), end]
    if region and (region[0].text, region[-1].text) == ("[", "]") and len(ends := split(region[1:-1], ",")) == 2:
        return [reader.whole(end) for end in ends]
    raise reader.error("an integral needs both its limits, as in \\int_0^1 or \\int_{-\\infty}^{\\infty}", first)


def limit(reader: Grammar, first: Piece, below: Piece) -> Syntax:
    halves = split(contents(below), "→")
    if len(halves) != 2 or not all(halves):
        raise reader.error("a limit has its variable and its point under it, as in \\lim_{x \\to 0}", below)
    variable, new = _variable(reader, halves[0])
    point = halves[1]
    if [part.text for piece in point for part in contents(piece)] == ["0", "^", "+"] and not new:
        if reader.node(forms.call("limit", variable, variable, forms.number("0", variable.place))).domain in (
            "",
            "integer",
        ):
            raise reader.error(f"a limit is taken within the domain; declare {variable.text} positive", below)
        point = point[:1]
    with reader.binding(new):
        body = reader.term()
    reader.closed.append(variable.text)
    return forms.call("limit", body, variable, reader.whole(point), place=reader.place(first))

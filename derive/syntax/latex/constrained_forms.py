r"""Reads an optimum over several unknowns or under constraints: \min_{w, b} f \text{ s.t. } g \le 0."""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial, reduce
from typing import TYPE_CHECKING

from derive.core.errors import SheetError
from derive.syntax.latex import big_operators, forms
from derive.syntax.latex.pieces import RELATIONS, SUBJECT_TO, WIDE, Piece, contents, depths, split, stacked
from derive.syntax.parse_tree import Syntax

if TYPE_CHECKING:
    from derive.syntax.latex.grammar import Grammar

Stretch = Sequence[Piece]
_BREAKS = (",", ";", "and", "∀", "for", "for all", "for each", "for every")
_JOINS = (*RELATIONS, "+", "-", "⋅", "∈")


def optimum(reader: Grammar, function: str, first: Piece, subscript: Piece) -> Syntax | None:
    """The point for arg min and arg max, or the value there. None for an extreme of another kind."""
    if function.removeprefix("arg") not in ("min", "max"):
        return None
    head, *conditions = split(stacked(contents(subscript)), ":")
    items, (objective, *after) = split(head, ",", "\\\\"), split(reader.pieces[reader.position :], SUBJECT_TO)
    unknowns = [split(item, "∈", *RELATIONS)[0] for item in items]
    is_known = len(unknowns[0]) == 1 and unknowns[0][0].text in reader.lexicon.values
    if not after and not (is_known and all(piece.text != "=" for piece in head)):
        return None
    if len(after) > 1 or not all(unknowns) or (after and not objective):
        raise reader.error(r"expected a problem such as \min_{w, b} f \text{ s.t. } g \le 0", first)
    new = [own[0].text for own in unknowns if len(own) == 1 and own[0].text not in reader.lexicon]
    with reader.binding(new):
        names = list(map(reader.whole, unknowns))
        bounds = [item for item, name in zip(items, names) if not _repeats_declaration(reader, name, item)]
        if not (after or conditions or bounds or items[1:]):
            return None
        if after:
            body, reader.position = reader.within(objective, reader.sum), len(reader.pieces)
        else:
            body = reader.sum() if function.startswith("arg") else reader.term()
        parts = [part for stretch in (*conditions, *after, *bounds) for part in _constraints(reader, stretch, first)]
    where = [Syntax("where", parts[0].place, "", (reduce(partial(forms.binary, "and"), parts),))] if parts else []
    search = forms.call("arg" + function.removeprefix("arg"), body, *names, *where, place=reader.place(first))
    if function.startswith("arg"):
        return search
    reader.closed += [name.text for name in names]
    points = [Syntax("result", search.place, f"{place} {len(names)}", (search,)) for place in range(len(names))]
    return forms.call("at", body, *map(partial(forms.compared, "="), names, points))


def _repeats_declaration(reader: Grammar, name: Syntax, item: Stretch) -> bool:
    """Whether what stands beside an unknown, if anything, is what it is declared to be."""
    try:
        big_operators.within_domain(reader, forms.call("argmin", forms.call("sum", name), name), item)
    except SheetError:
        if any(piece.text == "∈" for piece in item):
            raise
        return False
    return True


def _items(reader: Grammar, stretch: Stretch) -> list[Stretch]:
    """The stretch cut at commas and the like, and at each wide space that is not beside an operator."""
    found: list[list[Piece]] = []
    for part in split(stretch, *_BREAKS):
        for before, piece, depth in zip([None, *part], part, [0, *depths(part)]):
            is_inside = before and (depth or before.text in _JOINS or piece.text in _JOINS)
            if not before or (not is_inside and reader.source.space(before, piece) >= WIDE):
                found.append([])
            found[-1].append(piece)
    return list(found)


def _constraints(reader: Grammar, stretch: Stretch, first: Piece) -> list[Syntax]:
    """A constraint with a free index holds for each value of it: those of the next range for it, or all."""
    items, found = _items(reader, stretch), list[Syntax]()
    ranges: dict[str, Syntax] = {}
    unused: dict[str, Piece] = {}
    if not items:
        raise reader.error("a constraint is missing", first)
    while items:
        is_span = len(items) > 2 and big_operators.is_dots(items[-2])
        letter, *rest = item = items[-3] if is_span else items[-1]
        is_index = letter.kind == "letter" and letter.text not in reader.lexicon and letter.text not in reader.indices
        if is_index and is_span and len(rest) > 1 and rest[0].text == "=":
            source = big_operators.dotted_range(reader, [rest[1:], *items[-2:]])
        elif is_span:
            raise reader.error(r"expected a range such as i = 1, \dots, n", letter)
        else:
            source = big_operators.members(reader, rest[1:]) if is_index and rest[1:] and rest[0].text == "∈" else None
        if source or (is_index and not rest):
            ranges.pop(letter.text, None)
            ranges.update({letter.text: source} if source else {})
            unused[letter.text] = letter
        else:
            found.insert(0, _constraint(reader, item, ranges, unused))
        del items[-3 if is_span else -1 :]
    for letter in unused.values():
        raise reader.error(f"no constraint before this has the index {letter.text}", letter)
    return found


def _constraint(reader: Grammar, item: Stretch, ranges: dict[str, Syntax], unused: dict[str, Piece]) -> Syntax:
    outside = dict(reader.free)
    chain = reader.whole(item)
    if chain.kind != "chain":
        raise reader.error("a constraint is a comparison, such as x \\ge 0", item[0])
    if len(chain.args) > 2 and "=" in chain.text.split():
        raise reader.ambiguous(item[0], "more constraints", "the value of the whole problem", "add brackets")
    chain = reader.shapes.completed(chain, reader.indices)
    indices = [letter for name, letter in reader.free.items() if name not in outside]
    chain = big_operators.for_all_indices(reader, chain, indices, ranges) if indices else chain
    for letter in indices:
        unused.pop(letter.text, None)
    reader.free = outside
    return chain

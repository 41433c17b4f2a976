"""Reads what runs over an index or a variable: sums, products, extrema and lists."""

from __future__ import annotations

import re
from collections.abc import Callable, Mapping, Sequence
from functools import partial, reduce
from typing import TYPE_CHECKING, NamedTuple

from derive.core import build
from derive.core.substitute import fresh_name
from derive.core.unparse import unparse
from derive.syntax.latex import forms
from derive.syntax.latex.implied_shapes import size_syntax
from derive.syntax.latex.pieces import RELATIONS, Piece, contents, split, stacked
from derive.syntax.parse_tree import Syntax

if TYPE_CHECKING:
    from derive.syntax.latex.grammar import Grammar

# How the variable of a search may be said to be what it is declared to be, without fonts.
_DOMAINS = {
    "": r"∈R(\^.+)?",
    "positive": r">0|∈R_>0",
    "nonnegative": r"≥0|∈R_≥0",
    "integer": r"∈Z(\^.+)?",
    "positive integer": r"∈Z_>0",
    "nonnegative integer": r"∈Z_≥0",
}


class _Range(NamedTuple):
    """An index with the pieces of its limits or its set. Limits that are missing come from what it picks from."""

    letter: Piece
    low: Sequence[Piece] = ()
    high: Sequence[Piece] = ()
    members: Sequence[Piece] = ()


def big_operator(reader: Grammar) -> Syntax:
    """∑ or ∏, with its range and its term."""
    first = reader.take()
    function, below = "sum" if first.text == "∑" else "prod", reader.script("_")
    if below := below or _unknown_subscript(reader, first):
        return ranged(reader, function, first, below)
    body = reader.term()
    if reader.shape(body).is_scalar or any(forms.mentions(body, index) for index in reader.indices):
        raise reader.error(f"nothing shows what this {function} runs over; write its index and limits", first)
    return forms.call(function, body, place=reader.place(first))


def _unknown_subscript(reader: Grammar, first: Piece) -> Piece | None:
    """The i of \\sum x_i: the letter in a subscript of the term that means nothing yet."""
    pending = list(reversed(split(reader.pieces[reader.position :], "+", "-", *RELATIONS)[0]))
    letters: dict[str, Piece] = {}
    inner: set[str] = set()
    while pending:
        piece = pending.pop()
        if piece.text in ("∑", "∏") and len(pending) > 1 and pending[-1].text == "_":
            inner.update(part.text for part in contents(pending[-2])[:1])
        if piece.text == "_" and pending:
            for part in contents(pending[-1]):
                if part.kind == "letter" and part.text not in reader.lexicon and part.text not in reader.indices:
                    letters.setdefault(part.text, part)
        pending += reversed(piece.parts)
    found = [letter for letter in letters.values() if letter.text not in inner]
    if len(found) > 1:
        raise reader.ambiguous(first, f"over {found[0].text}", f"over {found[1].text}", "write its index")
    return found[0] if found else None


def ranged(reader: Grammar, function: str, first: Piece, below: Piece) -> Syntax:
    r"""A function with the subscript `below`: over an index, as \max_i, or over a variable, as \min_w."""
    place, parts = reader.place(first), contents(below)
    is_bounded = [part.text for part in parts[:2]] == ["1", "≤"] and function.startswith("arg")
    if (
        function in ("min", "max", "argmin", "argmax")
        and not any(part.text == "=" for part in parts)
        and not is_bounded
    ):
        variable = split(parts, "∈", *RELATIONS)[0]
        if len(variable) != 1 or variable[0].text in reader.lexicon.values:
            return _optimum(reader, function, parts, first)
    lasts = []

    def term() -> Syntax:
        body = reader.term()
        lasts.append(reader.last_operand)
        return body

    body, clauses = _looped(reader, below, term, first)
    (last,) = lasts
    reader.closed += [clause.text for clause in clauses]
    if function in ("argmin", "argmax"):
        source = clauses[0].args[0]
        if len(clauses) > 1 or len(clauses[0].args) > 1 or source.text != ".." or source.args[0].text != "1":
            raise reader.ambiguous(first, "the index", "its place in the range", "let one index run from 1")
        return forms.call(function, forms.listed([body, *clauses], place))
    later = body.args[1] if body.kind == "binary" and body.text in ("*", "/") else body
    # In \prod_i a_i \prod_j b_j the second product is no factor of the first.
    is_next = function != "sum" and later is not body and later.args and later.args[-1].kind == "for"
    if is_next and not any(forms.mentions(later, clause.text) for clause in clauses):
        return forms.binary(body.text, forms.call(function, body.args[0], *clauses, place=place), later)
    if function != "sum" and last and not any(forms.mentions(last, clause.text) for clause in clauses):
        raise reader.ambiguous(first, "an operator on the whole term", "one that ends at the sign", "add brackets")
    return forms.call(function, body, *clauses, place=place)


def _optimum(reader: Grammar, function: str, below: Sequence[Piece], first: Piece) -> Syntax:
    variable = reader.whole(split(below, "∈", *RELATIONS)[0])
    objective = reader.sum() if function.startswith("arg") else reader.term()
    point = within_domain(reader, forms.call("arg" + function.removeprefix("arg"), objective, variable), below)
    if not function.startswith("arg"):
        reader.closed.append(variable.text)
        return forms.call("at", objective, forms.compared("=", variable, point))
    later = forms.terms(objective)[1:] if objective is not reader.last_factor else []
    are_constant = later and not any(reader.depends_on(term, variable.text) for term in later)
    if are_constant and reader.shape(variable).is_scalar:
        raise reader.ambiguous(first, "the point for all these terms", "the point, plus a term", "add brackets")
    return point


def within_domain(reader: Grammar, search: Syntax, below: Sequence[Piece]) -> Syntax:
    """The search, after checking that a condition under it, as in x > 0, only repeats the variable's declaration."""
    stated = below[len(split(below, "∈", *RELATIONS)[0]) :]
    if stated:
        domain = reader.node(search).domain
        is_set = stated[0].text != "∈" or len(stated) > 1 and stated[1].text not in reader.lexicon.values
        text = "".join(part.text for piece in stated for part in contents(piece))
        is_bare = len(stated) in (2, 4)
        if not (is_set and is_bare and re.fullmatch(_DOMAINS[domain], text)):
            message = "this is not what the variable is declared to be; write a constraint as a comparison"
            raise reader.error(message, stated[0])
        if text[1:3] in ("R^", "Z^"):
            sizes = [reader.whole(size) for size in split(contents(stated[3]), "×")]
            space, variable = forms.call("ones", *sizes), search.args[1]
            is_given = all(map(forms.is_whole_number, sizes)) and reader.may_be_alike(space, variable)
            if not is_given and reader.shape(space) != reader.shape(variable):
                raise reader.error("the variable is declared with another shape", stated[3])
    return search


def dotted_range(reader: Grammar, entries: Sequence[Sequence[Piece]]) -> Syntax | None:
    """The range 1, …, n; None if the entries have no dots between two ends."""
    if len(entries) != 3 or [piece.text for piece in entries[1]] not in (["…"], ["⋯"]):
        return None
    low, high = reader.whole(entries[0]), reader.whole(entries[2])
    is_count = all(
        forms.is_whole_number(term) or term.kind == "name" or term.text in ("rows", "cols", "length")
        for term in [*forms.terms(low), *forms.terms(high)]
    )
    if forms.is_whole_number(low):
        is_rising = not forms.is_whole_number(high) or float(low.text) < float(high.text)
    else:
        is_rising = not forms.is_whole_number(high) and low.text in (*reader.indices, "+", "-")
    if not (is_count and is_rising):
        hint = "write the vector by its name, a slice such as v_{1:k}, or [v_i]_{i=1}^k"
        raise reader.error(f"these dots could count up in steps of 1 or follow a pattern; {hint}", entries[1][0])
    return forms.binary("..", low, high)


def dotted_list(reader: Grammar, entries: Sequence[Sequence[Piece]]) -> list[Syntax] | None:
    """The body and the `for` clause of x₁, …, xₙ; None unless the ends differ just in an index that counts up."""
    if len(entries) != 3 or not is_dots(entries[1]):
        return None
    place, index = (
        reader.place(entries[1][0]),
        fresh_name("i", {*reader.indices, *reader.lexicon.values, *_letters(entries)}),
    )
    ends: list[tuple[Syntax, Syntax]] = []

    def general(low: Syntax, high: Syntax, may_count: bool) -> Syntax | None:
        if (low.kind, low.text, len(low.args)) != (high.kind, high.text, len(high.args)):
            ends.append((low, high))
            return forms.name(index, place) if may_count and forms.is_whole_number(low) else None
        is_call = low.kind == "call" and low.text in reader.lexicon.functions
        counts = [is_call or at > 0 and (low.kind == "index" or low.text in ("^", ".^")) for at in range(len(low.args))]
        args = list(map(general, low.args, high.args, counts))
        return None if None in args else low._replace(args=tuple(filter(None, args)))

    body = general(reader.whole(entries[0]), reader.whole(entries[2]), False)
    if (
        body is None
        or len({tuple((part.kind, part.text) for end in pair for part in end.walk()) for pair in ends}) != 1
    ):
        return None
    low, high = ends[0]
    is_falling = forms.is_whole_number(high) and int(high.text) < int(low.text)
    return None if is_falling else [body, forms.clause(index, forms.binary("..", low, high))]


def is_dots(pieces: Sequence[Piece]) -> bool:
    return len(pieces) == 1 and pieces[0].text in ("…", "⋯", "⋮")


def _letters(stretches: Sequence[Sequence[Piece]]) -> set[str]:
    return {text for pieces in stretches for piece in pieces for text in (piece.text, *_letters([piece.parts]))}


def blocks_by_rule(reader: Grammar, function: str, block: Sequence[Piece], first: Piece) -> Syntax:
    """[⋯ e ⋯]_{i=1}^{n}, across or down."""
    reader.take()
    body, clauses = _looped(reader, reader.take(), lambda: reader.whole(block), first)
    return forms.call(function, body, *clauses, place=reader.place(first))


def comprehension(reader: Grammar, inside: Sequence[Piece], first: Piece) -> Syntax:
    """[e]_{i=1}^{n}"""
    reader.take()
    body, clauses = _looped(reader, reader.take(), lambda: reader.whole(inside), first)
    if len(clauses) == 1 and clauses[0].text in reader.lexicon.values and not _indexes_by(body, clauses[0].text):
        raise reader.ambiguous(first, "a list of values", "a difference between two limits", "use a new index")
    return forms.listed([body, *clauses], reader.place(first))


def _indexes_by(body: Syntax, index: str) -> bool:
    return any(part.kind == "index" and forms.mentions(part, index) for part in body.walk())


def _looped(
    reader: Grammar, below: Piece, read_body: Callable[[], Syntax], first: Piece
) -> tuple[Syntax, list[Syntax]]:
    """The body that `read_body` reads with the indices in scope, and a `for` clause for each index."""
    above = reader.script("^")
    ranges, filters = _ranges(reader, below)
    highs = split(contents(above), ",") if above else [[]]
    if len(highs) not in (1, len(ranges)):
        raise reader.error("there is one upper limit, or one for each index", above or below)
    if above and any(entry.high or entry.members for entry in ranges):
        raise reader.error("the range under the operator is complete, so it takes no upper limit", above)
    ranges = [entry._replace(high=entry.high or high) for entry, high in zip(ranges, highs * len(ranges))]
    indices = [entry.letter.text for entry in ranges]
    outside = reader.last_index
    reader.last_index = outside | {entry.letter.text: entry.high for entry in ranges}
    with reader.binding(indices):
        sets = [entry for entry in ranges if entry.members]
        batches = [entry.letter.text for entry in sets if holds_vectors(members(reader, entry.members))]
    with reader.binding(indices, batches):
        body = read_body()
        conditions = [reader.whole(condition) for condition in filters]
    reader.last_index = outside
    clauses = []
    for position, entry in enumerate(ranges):
        with reader.binding(indices[:position]):
            source = _source(reader, entry, body, indices, first)
        condition = reduce(partial(forms.binary, "and"), conditions) if conditions and entry is ranges[-1] else None
        clauses.append(forms.clause(entry.letter.text, source, condition))
    return body, clauses


def _ranges(reader: Grammar, below: Piece) -> tuple[list[_Range], list[list[Piece]]]:
    """The ranges and the filters in the subscript of an operator."""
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
            new = _new_indices(reader, stretch)
            if taken and stretch[0] in new and stretch[0].text not in taken:
                message = f"the operator could run over {stretch[0].text} or leave it fixed; write one for each index"
                raise reader.error(message, stretch[0])
            waiting += [] if taken else new
            reader.presumed += new if len(new) > 1 and not taken else []
            filters.append(stretch)
    if not ranges and not waiting:
        raise reader.error("this names no index; write one, as in j = 1, j \\ne i", below)
    return [*ranges, *map(_Range, waiting)], filters


def _new_indices(reader: Grammar, condition: list[Piece]) -> list[Piece]:
    """The letters that a bare condition runs over: j in j ≠ i where i is known, and both where neither is."""
    letters = {piece.text: piece for piece in condition if piece.kind == "letter"}
    return [piece for text, piece in letters.items() if text not in (*reader.lexicon.values, *reader.indices)]


def members(reader: Grammar, pieces: Sequence[Piece], is_inner: bool = False) -> Syntax:
    """What stands after ∈: a list, a list of lists, [n] for 1 to n, or a vector."""
    place = reader.place(pieces[0])
    if pieces[0].text == "batches of" and len(halves := split(pieces[1:], "from")) == 2 and all(halves):
        return forms.call("batches", members(reader, halves[1]), reader.whole(halves[0]))
    entries = _listed(pieces)
    if entries is None:
        return reader.whole(pieces)
    if span := dotted_range(reader, entries):
        return span
    if len(entries) == 1 and pieces[0].text == "[" and entries[0][0].kind == "letter":
        return forms.binary("..", forms.number("1", place), reader.whole(entries[0]))
    if not any(map(_listed, entries)):
        values = [reader.whole(entry) for entry in entries]
        is_either = [value.text for value in values] in (["1"], *([str(low), str(low + 1)] for low in range(9)))
        if pieces[0].text == "[" and not is_inner and len(values) < 3 and not is_either:
            raise reader.error("this could be a range or a list; write \\{1, \\dots, n\\} or \\{1, n\\}", pieces[0])
        return forms.listed(values, place)
    groups = [
        members(reader, entry, True) if _listed(entry) else forms.listed([reader.whole(entry)], place)
        for entry in entries
    ]
    return forms.listed(groups, place)


def _listed(pieces: Sequence[Piece]) -> list[list[Piece]] | None:
    """The entries of a list in [ ] or { }; None if the pieces are no such list."""
    entries = split(pieces[1:-1], ",")
    is_bracketed = len(pieces) > 2 and (pieces[0].text, pieces[-1].text) in (("[", "]"), ("{", "}"))
    return entries if is_bracketed and all(entries) else None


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
    """The upper limit of an index that has none: the length of the arrays that it indexes."""
    sizes = reader.shapes.ranges(index.text, body, reader.indices)
    if not sizes and body.kind == "index" and len(body.args) == 2 and not forms.mentions(body.args[0], index.text):
        return forms.call("rows", body.args[0])
    if not sizes:
        raise reader.error(
            f"nothing shows how far {index.text} runs; write its limits, as in \\sum_{{{index.text}=1}}^n", index
        )
    lengths = [size_syntax(size, reader.place(index)) for size in sizes]
    for size, length in zip(sizes[1:], lengths[1:]):
        if not reader.may_be_alike(forms.call("ones", lengths[0]), forms.call("ones", length)):
            one, other = (unparse(build.size_node(size)) for size in (sizes[0], size))
            readings = f"the range of {index.text} is ambiguous: it could mean 1 to {one} or 1 to {other}"
            raise reader.error(f"{readings}, as it picks from both lengths; write its limits", first)
    return lengths[0]


def for_all_indices(reader: Grammar, chain: Syntax, free: Sequence[Piece], ranges: Mapping[str, Syntax]) -> Syntax:
    """A relation with an index that nothing binds holds for each value of it: its sides are the lists of entries."""
    first = free[0]
    if chain.kind != "chain":
        raise reader.error(f"the index {first.text} has no value here; put it in a sum, or write a number", first)
    one = forms.number("1", chain.place)
    clauses = [
        forms.clause(
            index.text, ranges.get(index.text) or forms.binary("..", one, length_of(reader, index, chain, index))
        )
        for index in free
    ]
    is_table = len(clauses) <= 2 and all(reader.shape(side).is_scalar for side in chain.args)
    sides = []
    for side in chain.args:
        is_constant = not any(forms.mentions(side, index.text) for index in free)
        if reader.shape(side).is_scalar and is_constant:
            sides.append(side)
        else:
            sides.append(forms.listed([side, *clauses], side.place) if is_table else forms.call("hcat", side, *clauses))
    return chain._replace(args=tuple(sides))

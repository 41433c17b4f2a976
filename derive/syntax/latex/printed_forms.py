"""Reads the forms in which reports print solving and iterating: {x : …}, (x such that …), recurrences, (… at …)."""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import ExitStack
from typing import TYPE_CHECKING

from derive.syntax.latex import big_operators, forms
from derive.syntax.latex.pieces import RELATIONS, Piece, comparison_key, contents, split, stacked
from derive.syntax.parse_tree import Syntax

if TYPE_CHECKING:
    from derive.syntax.latex.grammar import Grammar


def solved(reader: Grammar, function: str, variable: Sequence[Piece], equation: Sequence[Piece]) -> Syntax:
    """`solve` or `solutions` of the equation, for the variable, which may come with its domain."""
    unknown = split(variable, "∈", *RELATIONS)[0]
    is_new = len(unknown) == 1 and unknown[0].kind == "letter" and unknown[0].text not in reader.lexicon
    with reader.binding([unknown[0].text] if is_new else []):
        name = reader.whole(unknown)
        search = forms.call(function, reader.whole(equation), name, place=name.place)
    return big_operators.within_domain(reader, search, variable)


def is_worded(inside: Sequence[Piece]) -> bool:
    """Whether a bracket has a word of one of these forms, so that a relation in it is no condition."""
    first, *rest = split(inside, "at", "such that", "where", "after", "throughout")
    return bool(first and rest)


def bracketed(reader: Grammar, inside: Sequence[Piece], first: Piece) -> Syntax | None:
    """A solution or a set of them, an iteration, a null space or a value at a point; None for any other bracket."""
    if first.text == "{" and len(halves := split(inside, ":")) == 2:
        if reader.in_subscript and len(bound := split(halves[0], "≤")) == 2 and len(bound[0]) == 1:
            return _selection(reader, bound[0][0], bound[1], halves[1])
        return solved(reader, "solutions", halves[0], halves[1])
    if len(halves := split(inside, "such that")) == 2:
        return solved(reader, "solve", halves[0], halves[1])
    if len(halves := split(inside, "where")) == 2:
        return _recurrence(reader, split(halves[0], ","), split(halves[1], ","), first)
    for function, word in (("iterate", "after"), ("iterates", "throughout")):
        if len(halves := split(inside, word)) == 2:
            if not all(halves) or comparison_key(halves[0]) != comparison_key(split(halves[1], "←")[0]):
                raise reader.error(f"what stands before '{word}' is the name that is updated first", first)
            return _updated(reader, function, halves[1], first)
    if len(halves := split(inside, "at")) == 2:
        return forms.call("at", reader.whole(halves[0]), *map(reader.whole, split(halves[1], ",")))
    return None


def iteration(reader: Grammar, function: str, first: Piece) -> Syntax:
    """iterate(w ← e for t = 1, …, T if c for B ∈ S)"""
    if not reader.sees("("):
        raise reader.error(f"{function} needs its updates and its steps in brackets", first)
    return _updated(reader, function, reader.enclosed(), first)


def _updated(reader: Grammar, function: str, inside: Sequence[Piece], first: Piece) -> Syntax:
    updates, *ranges = split(inside, "for")
    clauses = []
    with ExitStack() as scope:
        for stretch in ranges:
            steps, *condition = split(stretch, "if")
            if len(steps) < 3 or steps[0].kind != "letter" or steps[1].text not in ("=", "∈"):
                raise reader.error("expected steps such as t = 1, \\dots, T or B \\in S", steps[0] if steps else first)
            if steps[1].text == "∈":
                source = big_operators.members(reader, steps[2:])
            elif span := big_operators.dotted_range(reader, split(steps[2:], ",")):
                source = span
            else:
                raise reader.error("a range of steps is written 1, \\dots, T", first)
            scope.enter_context(reader.binding([steps[0].text], [steps[0].text] * big_operators.holds_vectors(source)))
            clauses.append(forms.clause(steps[0].text, source, reader.whole(condition[0]) if condition else None))
        sides = [split(update, "←", "=") for update in split(stacked(updates), ",", "\\\\")]
        if any(len(pair) != 2 for pair in sides):
            raise reader.error("an update is written w \\leftarrow …", first)
        assignments = [forms.compared("=", reader.whole(name), reader.whole(value)) for name, value in sides]
    return forms.call(function, *assignments, *clauses, place=reader.place(first))


def _selection(reader: Grammar, index: Piece, last: Sequence[Piece], condition: Sequence[Piece]) -> Syntax:
    """{i ≤ n : vᵢ > 0}"""
    place = reader.place(index)
    source = forms.binary("..", forms.number("1", place), reader.whole(last))
    with reader.binding([index.text]):
        clause = forms.clause(index.text, source, reader.whole(condition))
    return forms.listed([forms.name(index.text, place), clause], place)


def _recurrence(
    reader: Grammar, results: Sequence[Sequence[Piece]], equations: Sequence[Sequence[Piece]], first: Piece
) -> Syntax:
    """x⁽ⁿ⁾ where x⁽⁰⁾ = x, x⁽ᵗ⁾ = f(x⁽ᵗ⁻¹⁾)"""
    refusal = reader.error("a recurrence is written x^{(n)} where x^{(0)} = x, x^{(t)} = … x^{(t-1)} …", first)

    def numbered(pieces: Sequence[Piece]) -> tuple[Sequence[Piece], Sequence[Piece]]:
        step = contents(pieces[-1]) if len(pieces) > 2 and pieces[-2].text == "^" else []
        if len(step) < 3 or (step[0].text, step[-1].text) != ("(", ")"):
            raise refusal
        return pieces[:-2], step[1:-1]

    sides = [split(equation, "=") for equation in equations]
    count = len(sides) // 2
    if len(sides) % 2 or any(len(pair) != 2 for pair in sides):
        raise refusal
    names, steps = zip(*[numbered(left) for left, _ in sides])
    (name, last), index = numbered(results[-1]), steps[-1][0]
    keys, key = [*map(comparison_key, names)], comparison_key
    earlier = [key(sides[0][0]), ["…"]] if len(results) > 1 else []
    if (
        [[piece.text for piece in step] for step in steps] != [["0"]] * count + [[index.text]] * count
        or keys != [key(start) for _, start in sides[:count]] * 2
        or (key(name), index.kind) != (keys[0], "letter")
        or [*map(key, results[:-1][:1]), *[[piece.text for piece in dots] for dots in results[1:-1]]] != earlier
    ):
        raise refusal

    marks = []

    def unnumbered(pieces: Sequence[Piece]) -> list[Piece]:
        """The pieces with x for each x⁽ᵗ⁻¹⁾, which may have a subscript."""
        found: list[Piece] = []
        for piece in pieces:
            if [part.text for part in (*found[-1:], *piece.parts)] != ["^", "(", index.text, "-", "1", ")"]:
                found.append(piece._replace(parts=tuple(unnumbered(piece.parts))))
                continue
            bases = [found[:-1], *[found[:-3]] * any(sign.text == "_" for sign in found[-3:-2])]
            if not any(key(base[-len(own) :]) == key(own) for base in bases for own in names):
                raise refusal
            marks.append(piece)
            found[-2:] = [found[-2]._replace(end=piece.end)]
        return found

    source = forms.binary("..", forms.number("1", reader.place(first)), reader.whole(last))
    states = [reader.whole(state) for state in names[:count]]
    with reader.binding([index.text]):
        updates = [reader.whole(unnumbered(update)) for _, update in sides[count:]]
    # A state with no number would be its start, which an update can't read.
    read = [part.text for update in updates for part in update.walk() if part.kind == "name"]
    if len(marks) != sum(read.count(state.text) for state in states):
        raise refusal
    assignments = [forms.compared("=", *pair) for pair in zip(states, updates)]
    return forms.call("iterates" if earlier else "iterate", *assignments, forms.clause(index.text, source))

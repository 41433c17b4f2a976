"""Reads the forms in which reports print solving and iterating: {x : …}, solve_x(…), iterate(… for …), (… at …)."""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import ExitStack
from typing import TYPE_CHECKING

from derive.syntax.latex import big_operators, forms
from derive.syntax.latex.pieces import RELATIONS, Piece, split, stacked
from derive.syntax.parse_tree import Syntax

if TYPE_CHECKING:
    from derive.syntax.latex.grammar import Grammar


def solved(reader: Grammar, function: str, variable: Sequence[Piece], equation: Sequence[Piece]) -> Syntax:
    """`solve` or `solutions` of the equation, for the variable, which may come with its domain."""
    name = reader.whole(split(variable, "∈", *RELATIONS)[0])
    search = forms.call(function, reader.whole(equation), name, place=name.place)
    return big_operators.within_domain(reader, search, variable)


def bracketed(reader: Grammar, inside: Sequence[Piece], first: Piece) -> Syntax | None:
    """A set of solutions, or a value at a point; None for any other bracket."""
    if first.text == "{" and len(halves := split(inside, ":")) == 2:
        return solved(reader, "solutions", halves[0], halves[1])
    if len(halves := split(inside, "at")) == 2:
        return forms.call("at", reader.whole(halves[0]), *map(reader.whole, split(halves[1], ",")))
    return None


def iteration(reader: Grammar, function: str, first: Piece) -> Syntax:
    """iterate(w ← e for t = 1, …, T if c for B ∈ S)"""
    if not reader.sees("("):
        raise reader.error(f"{function} needs its updates and its steps in brackets", first)
    updates, *ranges = split(reader.enclosed(), "for")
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

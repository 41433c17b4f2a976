"""Reads one formula of LaTeX as the sheet language's syntax. The declarations settle what each symbol is."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import suppress

from derive.language import limits
from derive.language.errors import Place, SheetError, TooLarge
from derive.language.latex import forms
from derive.language.latex.grammar import Grammar
from derive.language.latex.layout import one_line
from derive.language.latex.loops import length_of
from derive.language.latex.pieces import Piece, Source, pieces
from derive.language.syntax import Syntax
from derive.language.vocabulary import Vocabulary


def read_latex(text: str, place: Place, vocabulary: Vocabulary) -> Syntax:
    """`place` is where the text starts. What could mean two things is a SheetError that names both."""
    if len(text) > limits.LATEX_CHARACTERS:
        raise TooLarge(f"the formula is too long; the limit is {limits.LATEX_CHARACTERS:,} characters", place)
    source = Source(text, place)
    line = one_line(pieces(source), source)
    grammar = Grammar(source, vocabulary)
    try:
        return _formula(grammar, line)
    except SheetError:
        # A ∇ with no subscript is by the one variable, if there is just one, that makes the shapes fit.
        readings = []
        for variable in grammar.possible_variables:
            with suppress(SheetError):
                reading = _formula(Grammar(source, vocabulary, variable), line)
                vocabulary.node(reading)
                readings.append(reading)
        if len(readings) != 1:
            raise
        return readings[0]


def _formula(grammar: Grammar, line: Sequence[Piece]) -> Syntax:
    grammar.applied.update(_applications(grammar, line))
    syntax = grammar.whole(line)
    if any(depth > limits.EXPRESSION_DEPTH for depth in _depths(syntax)):
        raise TooLarge(f"operations are nested too deeply; the limit is {limits.EXPRESSION_DEPTH}", syntax.place)
    syntax = grammar.shapes.completed(syntax, grammar.indices)
    return _for_all_indices(grammar, syntax) if grammar.free else syntax


def _depths(syntax: Syntax) -> Iterator[int]:
    pending = [(syntax, 1)]
    while pending:
        part, depth = pending.pop()
        yield depth
        pending += [(arg, depth + 1) for arg in part.args]


def _applications(grammar: Grammar, line: Sequence[Piece]) -> Iterator[tuple[str, list[Syntax]]]:
    """Each L(w) in the formula, which shows that an L(w + d) before it is no product either."""
    for position, piece in enumerate(line):
        yield from _applications(grammar, piece.parts)
        texts = [part.text for part in line[position + 1 : position + 4]]
        if texts[::2] == ["(", ")"] and texts[1] in grammar.vocabulary.reads(piece.text):
            yield piece.text, [forms.name(texts[1], grammar.place(piece))]


def _for_all_indices(grammar: Grammar, chain: Syntax) -> Syntax:
    """A relation with an index that nothing binds holds for each value of it: its sides are the lists of entries."""
    first = next(iter(grammar.free.values()))
    if chain.kind != "chain":
        raise grammar.error(f"the index {first.text} has no value here; put it in a sum, or write a number", first)
    one = forms.number("1", chain.place)
    clauses = [
        forms.clause(index.text, forms.binary("..", one, length_of(grammar, index, chain, index)))
        for index in grammar.free.values()
    ]
    is_table = len(clauses) <= 2 and all(grammar.shape(side).is_scalar for side in chain.args)
    sides = []
    for side in chain.args:
        is_constant = not any(forms.mentions(side, index) for index in grammar.free)
        if grammar.shape(side).is_scalar and is_constant:
            sides.append(side)
        else:
            sides.append(forms.listed([side, *clauses], side.place) if is_table else forms.call("hcat", side, *clauses))
    return chain._replace(args=tuple(sides))

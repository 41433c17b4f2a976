"""Reads one formula of LaTeX as the sheet language's syntax. The declarations settle what each symbol is."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING

from derive.core import limits
from derive.core.errors import Place, SheetError, TooLarge
from derive.syntax.latex import forms
from derive.syntax.latex.alignment import one_line
from derive.syntax.latex.big_operators import for_all_indices
from derive.syntax.latex.grammar import Grammar, Options
from derive.syntax.latex.pieces import Piece, Source, pieces
from derive.syntax.latex.stream import Ambiguous
from derive.syntax.parse_tree import Syntax

if TYPE_CHECKING:
    from derive.syntax.checker.checking import Context

_MOST_READINGS = 64


def read_latex(text: str, place: Place, context: Context) -> Syntax:
    """`place` is where the text starts. What could mean two things is a SheetError that names both."""
    if len(text) > limits.LATEX_CHARACTERS:
        raise TooLarge(f"the formula is too long; the limit is {limits.LATEX_CHARACTERS:,} characters", place)
    source = Source(text, place)
    line = one_line(pieces(source), source, {*context.names(), *context.functions(), "and", "or"})
    grammar = Grammar(source, context)
    try:
        return _formula(grammar, line)
    except TooLarge:
        raise
    except SheetError:
        readings = _readings(source, context, line, grammar.options)
        if len(readings) != 1 or readings[0] is None:
            raise
        return readings[0]


def _readings(source: Source, context: Context, line: Sequence[Piece], options: Options) -> list[Syntax | None]:
    """The readings in which the shapes fit, over every way to settle what the symbols leave open.

    None stands for readings that can't be ruled out.
    """
    readings: list[Syntax | None] = []
    pending = [{question: answer} for question, answers in options.items() for answer in answers]
    for _ in range(_MOST_READINGS):
        if not pending or len(readings) > 1:
            return readings
        choices = pending.pop()
        grammar = Grammar(source, context, choices)
        try:
            reading = _formula(grammar, line)
            context.check(reading)
            if _is_balanced(grammar):
                readings.append(None if grammar.is_guess else reading)
        except SheetError as error:
            pending += [choices | {key: answer} for key, answers in grammar.options.items() for answer in answers]
            readings += [None] * (isinstance(error, Ambiguous) and not grammar.options)
    return [None]


def _is_balanced(grammar: Grammar) -> bool:
    """Whether no relation compares a named scalar with an array: authors compare an array only with a numeral."""
    for chain in grammar.chains:
        named = [side for side in chain.args if any(part.kind == "name" for part in side.walk())]
        if len({grammar.shape(side).is_scalar for side in named}) > 1:
            return False
    return True


def _formula(grammar: Grammar, line: Sequence[Piece]) -> Syntax:
    for name, variables in _applications(grammar, line):
        grammar.applied.setdefault(name, variables)
    syntax = grammar.whole(line)
    if any(depth > limits.EXPRESSION_DEPTH for depth in _depths(syntax)):
        raise TooLarge(f"operations are nested too deeply; the limit is {limits.EXPRESSION_DEPTH}", syntax.place)
    for index in grammar.presumed:
        if index.text in grammar.free:
            message = f"the sum could run over {index.text} or leave it fixed, as it is outside; write its limits"
            raise grammar.error(message, index)
    syntax = grammar.shapes.completed(syntax, grammar.indices)
    return for_all_indices(grammar, syntax, list(grammar.free.values()), {}) if grammar.free else syntax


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
        if texts[::2] == ["(", ")"] and texts[1] in grammar.context.reads(piece.text):
            yield piece.text, [forms.name(texts[1], grammar.place(piece))]

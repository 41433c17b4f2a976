"""Short ways to make the syntax that the sheet language's own parser would make."""

from __future__ import annotations

from collections.abc import Sequence
from functools import reduce

from derive.core.errors import Place
from derive.syntax.assembly import mentioned
from derive.syntax.parse_tree import Syntax


def number(text: str, place: Place) -> Syntax:
    return Syntax("number", place, text)


def name(text: str, place: Place) -> Syntax:
    return Syntax("name", place, text)


def binary(operator: str, left: Syntax, right: Syntax, place: Place | None = None) -> Syntax:
    return Syntax("binary", place or right.place, operator, (left, right))


def product(factors: Sequence[Syntax]) -> Syntax:
    return reduce(lambda left, right: binary("*", left, right), factors)


def transposed(operand: Syntax) -> Syntax:
    return Syntax("unary", operand.place, "'", (operand,))


def negated(operand: Syntax, place: Place | None = None) -> Syntax:
    return Syntax("unary", place or operand.place, "-", (operand,))


def call(function: str, *args: Syntax, place: Place | None = None) -> Syntax:
    return Syntax("call", place or args[0].place, function, args)


def compared(relation: str, left: Syntax, right: Syntax) -> Syntax:
    return Syntax("chain", left.place, relation, (left, right))


def indexed(target: Syntax, selectors: Sequence[Syntax]) -> Syntax:
    return Syntax("index", target.place, "", (target, *selectors))


def listed(entries: Sequence[Syntax], place: Place) -> Syntax:
    return Syntax("list", place, "", tuple(entries))


def clause(index: str, source: Syntax, condition: Syntax | None = None) -> Syntax:
    return Syntax("for", source.place, index, (source, condition) if condition else (source,))


def is_whole_number(syntax: Syntax) -> bool:
    return syntax.kind == "number" and syntax.text.isdigit()


def terms(syntax: Syntax) -> list[Syntax]:
    """The operands of a run of + and -."""
    later = []
    while syntax.kind == "binary" and syntax.text in ("+", "-"):
        later.append(syntax.args[1])
        syntax = syntax.args[0]
    return [syntax, *reversed(later)]


def mentions(syntax: Syntax, word: str) -> bool:
    """Whether the name stands in the syntax, other than as the index of a sum or a list inside it."""
    return word in mentioned(syntax, calls=False)

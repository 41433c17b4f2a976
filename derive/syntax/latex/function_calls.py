"""Reads functions and their arguments, which LaTeX often leaves without brackets."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING

from derive.core.functions import FUNCTIONS
from derive.core.names import GREEK
from derive.core.operations import SINGULAR
from derive.syntax.latex import big_operators, constrained_forms, derivative_forms, forms, printed_forms, scripts
from derive.syntax.latex.pieces import RELATIONS, Piece, comparison_key, contents, depths, split
from derive.syntax.parse_tree import Syntax

if TYPE_CHECKING:
    from derive.syntax.latex.grammar import Grammar

# The Greek letters that stand for functions, where the sheet has no such name of its own.
LETTERS = {
    record.latex[1:]: name for name, record in FUNCTIONS.items() if record.latex[1:] in GREEK and not record.order
}
_SYNONYMS = LETTERS | {"logistic": "sigmoid", "sgn": "sign", "rk": "rank", "eig": "eigenvalues", "arg": "arg"}
_SYNONYMS |= {"ker": "nullspace", "chol": "cholesky", **{op.replace("_", ""): op for op in SINGULAR}}
# Built-in functions that nobody writes in a formula, where the same letters are more likely a product.
_UNWRITTEN = frozenset({"at", "dot", "read", "array"})
# Functions that textbooks also apply to a square matrix as a whole, by its power series.
_OF_MATRICES = frozenset({"exp", "log", "ln", "log2", "log10", "sin", "cos", "tan", "sinh", "cosh"})
_OVER_INDICES = frozenset({"max", "min", "hcat", "vcat", "mean", "sum", "prod"})


def is_function(reader: Grammar, word: str) -> bool:
    return word in _SYNONYMS or (reader.context.shared.is_built_in(word.lower()) and word.lower() not in _UNWRITTEN)


def built_in(reader: Grammar, word: str, first: Piece, subscript: Piece | None) -> Syntax:
    """A call of the built-in function that `word` names, with its subscript and arguments."""
    function = _SYNONYMS.get(word) or (word.lower() if reader.context.shared.is_built_in(word.lower()) else word)
    if function == "arg" and reader.peek().text in ("min", "max"):
        function, subscript = function + reader.take().text, reader.script("_")
    if word in LETTERS and (subscript or not _sees_arguments(reader)):
        meaning = "logistic" if function == "sigmoid" else function
        raise reader.error(f"{word} is not defined; declare it, or write \\{word}(u) for the {meaning} function", first)
    if function in ("iterate", "iterates"):
        return printed_forms.iteration(reader, function, first)
    if subscript is None:
        return applied(reader, function, first)
    if function == "solve" and reader.sees("("):
        return printed_forms.solved(reader, function, contents(subscript), reader.enclosed())
    if problem := constrained_forms.optimum(reader, function, first, subscript):
        return problem
    if function in _OVER_INDICES or function in ("argmin", "argmax"):
        return big_operators.ranged(reader, function, first, subscript)
    if function != "log":
        return scripts.subscripted(reader, applied(reader, function, first), subscript, first)
    base = "".join(part.text for part in contents(subscript))
    if base in ("2", "10", "e"):
        return applied(reader, "log" + base.strip("e"), first)
    return forms.binary("/", applied(reader, "log", first), forms.call("log", reader.whole(contents(subscript))))


def _sees_arguments(reader: Grammar) -> bool:
    ahead = 2 if reader.sees("^") else 0
    while reader.peek(ahead).text == "'":
        ahead += 1
    return reader.peek(ahead).text in ("(", "[")


def applied(reader: Grammar, function: str, first: Piece) -> Syntax:
    """The function's value, or that of its derivative or its power, as in \\phi'(u) and \\tanh^2 u."""
    primes = 0
    while reader.accept("'"):
        primes += 1
    power = reader.script("^")
    if power and contents(power) and contents(power)[0].text == "(":
        raise reader.ambiguous(first, "a derivative of that order", "a power", "write primes, or drop the brackets")
    if power and [part.text for part in contents(power)] == ["-", "1"]:
        raise reader.ambiguous(first, "the inverse function", "the reciprocal", "write \\frac{1}{…} for the reciprocal")
    args = _arguments(reader, function, first)
    if function in _OF_MATRICES and function not in reader.lexicon.functions:
        args = [scripts.of_entries(reader, arg, first) for arg in args]
    value = forms.call(function, *args, place=reader.place(first))
    if primes:
        value = derivative_forms.primed(reader, value, primes, first)
    return scripts.raised(reader, value, power, first) if power else value


def _arguments(reader: Grammar, function: str, first: Piece) -> list[Syntax]:
    if reader.sees("(", "[", "{"):
        return [reader.whole(stretch) for stretch in split(reader.enclosed(), ",", ";")]
    parts = reader.peek().parts if reader.peek().kind == "group" else ()
    if len(parts) > 1 and all(depths(parts[:-1])) and parts[0].text in ("(", "["):
        return reader.within(reader.take().parts, lambda: _arguments(reader, function, first))
    if parts:
        return [reader.factor()]
    if function in reader.lexicon.functions or not (reader.starts_factor() or reader.sees("-", "|", "‖")):
        raise reader.error(f"{function} is a function, so it needs its arguments: {reader.typed(first)}(…)", first)
    sign = reader.peek()
    is_negated = reader.accept("-")
    factors = [reader.factor()]
    while reader.starts_factor() and not _sees_function(reader):
        is_plain = reader.peek().kind in ("letter", "command") and (
            reader.is_glued() or factors[0].kind == "number" and reader.space() <= 0
        )
        is_trace = function == "tr" and not reader.shape(factors[0]).is_scalar and reader.peek().kind != "digit"
        factors.append(reader.next_factor(factors[-1]))
        if not is_plain and not is_trace:
            raise reader.ambiguous(first, f"{function} of the whole product", "of its first factor", "add brackets")
    if reader.sees("/") and not _sees_function(reader, 1):
        reader.position += 1 + (reader.peek(1).kind != "end")
        raise reader.ambiguous(first, f"{function} of the quotient", "of what stands before the /", "add brackets")
    argument = forms.product(factors)
    return [forms.negated(argument, reader.place(sign)) if is_negated else argument]


def _sees_function(reader: Grammar, ahead: int = 0) -> bool:
    piece = reader.peek(ahead)
    return piece.kind == "word" and is_function(reader, piece.text) and piece.text not in reader.lexicon


def constant_array(reader: Grammar, function: str, first: Piece, subscript: Piece | None) -> Syntax:
    """I, 1 or 0, sized by its subscript or by the rest of the formula; or an indicator, if a condition follows."""
    place = reader.place(first)
    if subscript and _is_condition(contents(subscript)):
        return reader.whole(contents(subscript))
    if not subscript and reader.sees_arguments("(", "[", "{"):
        start = reader.position
        if _is_condition(inside := reader.enclosed()):
            return reader.whole(inside)
        reader.position = start
    if subscript is None:
        return forms.call(function, reader.shapes.gap(f"{reader.typed(first)}_n", place), place=place)
    stretches = split(contents(subscript), "×", ",")
    sizes = [reader.whole(stretch) for stretch in stretches]
    if any(forms.mentions(size, index) for size in sizes for index in reader.indices):
        raise reader.ambiguous(first, "a size", "an entry", "write the entry as (I)_{ij} or \\delta_{ij}")
    if function == "eye" and len({comparison_key(stretch) for stretch in stretches}) > 1:
        raise reader.error("an identity matrix is square; write I_n", first)
    return forms.call(function, *(sizes[:1] if function == "eye" else sizes), place=place)


def _is_condition(pieces: Sequence[Piece]) -> bool:
    return any(piece.text in RELATIONS for piece in pieces)

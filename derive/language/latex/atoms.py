"""Reads the values that products are made of: numbers, brackets, bars, fractions, roots and matrices."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from itertools import pairwise
from typing import TYPE_CHECKING

from derive.language.errors import SheetError, TooLarge
from derive.language.latex import derivatives, forms, functions, loops, names, scripts, statements, symbols
from derive.language.latex.pieces import Piece, contents, split
from derive.language.syntax import Syntax

if TYPE_CHECKING:
    from derive.language.latex.grammar import Grammar

_BEFORE_GROUP = ("", "+", "=", "<", ">", "≤", "≥", "≠")
_AFTER_GROUP = (*_BEFORE_GROUP, "-")


def atom(reader: Grammar) -> Syntax:
    piece = reader.peek()
    if reader.lexicon.shown(reader.pieces, reader.position):
        return names.symbol(reader)
    if derivatives.sees_inline(reader):
        return derivatives.inline(reader)
    rule = _KINDS.get(piece.kind) or _SIGNS.get(piece.text) or COMMANDS.get(piece.text)
    if piece.text == "." and reader.peek(1).kind == "digit":
        rule = _number
    if rule is None:
        raise reader.unexpected("a value")
    return rule(reader)


def _number(reader: Grammar) -> Syntax:
    first = reader.take()
    digits = first.text
    while reader.is_glued() and (reader.peek().kind == "digit" or reader.sees(".") and "." not in digits):
        digits += reader.take().text
    place = reader.place(first)
    if digits in ("1", "11") and (reader.sees("_") or reader.sees("^") and scripts.is_transpose(reader.peek(1))):
        ones = functions.filled(reader, "ones", first, scripts.script(reader, "_"))
        if digits == "1":
            return ones
        return forms.binary("*", ones, scripts.with_scripts(reader, ones, first))
    if digits == "0" and reader.sees("_"):
        return functions.filled(reader, "zeros", first, scripts.script(reader, "_"))
    if reader.is_glued() and reader.peek().text in ("e", "E") and _sees_exponent(reader):
        reader.position += 2 + (reader.peek(1).kind == "sign")
        raise reader.ambiguous(first, "a power of ten, \\times 10^{…}", "a product with e")
    if "." not in digits and reader.peek().text in symbols.FRACTIONS and all(map(_is_whole, map(reader.peek, (1, 2)))):
        reader.position += 3
        raise reader.ambiguous(first, "a mixed number", "a product", "write + or \\cdot between them")
    return forms.number(digits, place)


def _sees_exponent(reader: Grammar) -> bool:
    length = 2 + (reader.peek(1).text in ("+", "-"))
    return reader.peek(length - 1).kind == "digit" and reader.peek(length - 1).end == reader.peek().start + length


def _is_whole(piece: Piece) -> bool:
    return all(part.kind == "digit" for part in contents(piece))


def _bold_digit(reader: Grammar) -> Syntax:
    first = reader.take()
    subscript = scripts.script(reader, "_")
    if first.text == "1" or (first.text == "0" and subscript):
        return functions.filled(reader, "ones" if first.text == "1" else "zeros", first, subscript)
    return forms.number(first.text, reader.place(first))


def _group(reader: Grammar) -> Syntax:
    before, group = reader.previous, reader.take()
    if len(halves := split(group.parts, r"\over")) == 2:
        return reader.quotient(group, *map(reader.whole, halves))
    is_sum = len(split(group.parts[1:], "+", "-")) > 1 and not any(part.text in "|‖" for part in group.parts)
    if is_sum and not (before.text in _BEFORE_GROUP and reader.peek().text in _AFTER_GROUP):
        raise reader.ambiguous(
            group, "a sum in brackets", "its terms as they print, with none", "write ( ) or no braces"
        )
    return reader.whole(group.parts)


def _bracket(reader: Grammar) -> Syntax:
    first = reader.peek()
    inside = reader.enclosed()
    if first.text == "[" and reader.sees("_") and any(part.text in ("=", "∈") for part in _flat(reader.peek(1))):
        return loops.comprehension(reader, inside, first)
    if special := statements.bracketed(reader, inside, first):
        return special
    if len(inside) == 1 and inside[0].kind == "matrix":
        return reader.whole(inside)
    rows = [split(row, ",") for row in split(inside, ";")]
    if len(rows) == len(rows[0]) == 1:
        rows = [_spaced_out(reader, inside) if first.text == "[" else rows[0]]
        if len(rows[0]) == 1:
            return reader.whole(inside)
    if len(rows) == 1 and len(rows[0]) == 3 and [part.text for part in rows[0][1]] in (["…"], ["⋯"]):
        entries = forms.binary("..", reader.whole(rows[0][0]), reader.whole(rows[0][2]))
    else:
        table = _table(reader, rows, first)
        entries = table.args[0]
        if len(rows) > 1 or not all(reader.shape(entry).is_scalar for entry in entries.args):
            return table
    if reader.in_subscript or first.text == "{":
        return entries
    if reader.sees("^") and scripts.is_transpose(reader.peek(1)):
        reader.position += 2
        return entries
    raise reader.ambiguous(first, "a row", "a column", "write ^\\top after a column, or use bmatrix")


def _spaced_out(reader: Grammar, inside: Sequence[Piece]) -> list[list[Piece]]:
    """The blocks of [A \\quad b]."""
    blocks: list[list[Piece]] = [list(inside[:1])]
    for before, piece in pairwise(inside):
        gap = reader.source.text[before.end : piece.start]
        is_wide = "quad" in gap or gap.count("\\;") + gap.count("\\ ") + gap.count("~") > 1
        blocks += [[]] if is_wide and not {before.text, piece.text} & set("+-⋅") else []
        blocks[-1].append(piece)
    return blocks


def _flat(script: Piece) -> list[Piece]:
    return [inner for part in contents(script) for inner in contents(part)]


def _matrix(reader: Grammar) -> Syntax:
    piece = reader.take()
    rows = [split(row, "&") for row in split(piece.parts, "\\\\") if row]
    if not rows:
        raise reader.error("the matrix has no entries", piece)
    result = _table(reader, rows, piece)
    return forms.call("det", result) if piece.text == "vmatrix" else result


def _table(reader: Grammar, rows: Sequence[Sequence[Sequence[Piece]]], first: Piece) -> Syntax:
    place = reader.place(first)
    blocks = [[reader.whole(cell) for cell in row] for row in rows]
    if any(not reader.shape(block).is_scalar for row in blocks for block in row):
        blocks = [[_block(reader, block) for block in row] for row in blocks]
    return Syntax("rows", place, "", tuple(forms.listed(row, row[0].place) for row in blocks))


def _block(reader: Grammar, block: Syntax) -> Syntax:
    """A 0 takes the size of its place, and a list is certainly a column."""
    if block.kind == "list":
        return forms.call("vcat", block)
    if block.kind != "number" or block.text != "0":
        return block
    return forms.call("zeros", *[reader.shapes.gap("\\mathbf{0}_{m \\times n}", block.place) for _ in range(2)])


def _inner_product(reader: Grammar) -> Syntax:
    first = reader.peek()
    halves = split(reader.enclosed(), ",", "|")
    if len(halves) != 2:
        raise reader.error("an inner product has two arguments, as in \\langle u, v \\rangle", first)
    left, right = map(reader.whole, halves)
    if reader.sees("_") and reader.peek(1).text in ("F", "2"):
        reader.position += 2
    shape = reader.shape(left)
    if shape.is_scalar or shape.is_column:
        return forms.binary("*", forms.transposed(left) if shape.is_column else left, right, reader.place(first))
    return forms.call("sum", forms.binary(".*", left, right, reader.place(first)))


def _rounded(reader: Grammar) -> Syntax:
    function = "floor" if reader.sees("⌊") else "ceil"
    return forms.call(function, reader.whole(reader.enclosed()))


def opens_bar(reader: Grammar) -> bool:
    """Whether a bar that follows a value opens a new pair."""
    piece = reader.peek()
    if piece.text not in ("|", "‖") or scripts.sees_evaluation(reader):
        return False
    return piece.side < 0 or (piece.side == 0 and piece.text != reader.bar[:1])


def _bars(reader: Grammar) -> Syntax:
    first, start = reader.peek(), reader.position
    if first.text == reader.peek(1).text == "|" and first.end == reader.peek(1).start:
        try:
            return _norm(reader, _between(reader, "||"), first)
        except TooLarge:
            raise
        except SheetError as as_norm:
            reader.position = start
            try:
                return _magnitude(reader, _between(reader, "|"), first)
            except TooLarge:
                raise
            except SheetError:
                raise as_norm from None
    inside = _between(reader, first.text)
    return _norm(reader, inside, first) if first.text == "‖" else _magnitude(reader, inside, first)


def _between(reader: Grammar, bar: str) -> Syntax:
    first, outside = reader.peek(), reader.bar
    reader.position += len(bar)
    reader.bar = bar
    try:
        inside = reader.sum()
    finally:
        reader.bar = outside
    if not all(reader.accept(stroke) for stroke in bar):
        raise reader.error(f"this {reader.typed(first, first)} is never closed", first)
    return inside


def _magnitude(reader: Grammar, inside: Syntax, first: Piece) -> Syntax:
    if reader.sees("_"):
        return _norm(reader, inside, first)
    shape = reader.shape(inside)
    if not shape.is_scalar and not shape.is_matrix:
        raise reader.ambiguous(first, "the length, \\|v\\|", "the size of each entry, \\operatorname{abs}(v)")
    return forms.call("abs" if shape.is_scalar else "det", inside, place=reader.place(first))


def _norm(reader: Grammar, inside: Syntax, first: Piece) -> Syntax:
    kind, place = scripts.script(reader, "_"), reader.place(first)
    if kind is None or kind.text in ("F", "Fro", "fro"):
        return forms.call("norm", inside, place=place)
    if reader.shape(inside).is_matrix:
        raise reader.ambiguous(
            first, "an operator norm", "a norm of the entries", "write \\|A\\|_F, or define the other"
        )
    if kind.text == "2":
        return forms.call("norm", inside, place=place)
    if kind.text in ("1", "∞"):
        return forms.call("sum" if kind.text == "1" else "max", forms.call("abs", inside), place=place)
    order = reader.whole(contents(kind))
    if reader.shape(order).is_scalar:
        return forms.call("norm", inside, order, place=place)
    return forms.call("sqrt", forms.product([forms.transposed(inside), order, inside]), place=place)


def _fraction(reader: Grammar) -> Syntax:
    first, above, below = reader.take(), reader.take(), reader.take()
    return derivatives.fraction(reader, contents(above), contents(below), first) or reader.quotient(
        first, reader.whole(contents(above)), reader.whole(contents(below))
    )


def _root(reader: Grammar) -> Syntax:
    place = reader.place(reader.take())
    degree = reader.whole(reader.enclosed()) if reader.sees("[") else None
    radicand = reader.argument()
    if degree is None:
        return forms.call("sqrt", radicand, place=place)
    return forms.binary(".^", radicand, forms.binary("/", forms.number("1", place), degree), place)


def _binomial(reader: Grammar) -> Syntax:
    reader.take()
    return forms.call("binomial", reader.argument(), reader.argument())


def _accented(reader: Grammar) -> Syntax:
    if reader.sees(r"\vec") and reader.peek(1).kind == "digit":
        reader.take()
        return _bold_digit(reader)
    return names.symbol(reader)


_Rule = Callable[["Grammar"], Syntax]
_KINDS: dict[str, _Rule] = {
    "digit": _number,
    "bold": _bold_digit,
    "letter": names.symbol,
    "word": names.symbol,
    "group": _group,
    "matrix": _matrix,
}
_SIGNS: dict[str, _Rule] = {
    **dict.fromkeys("([{", _bracket),
    **dict.fromkeys("|‖", _bars),
    **dict.fromkeys("⌊⌈", _rounded),
    **dict.fromkeys("∑∏", loops.big_operator),
    "⟨": _inner_product,
    "∇": derivatives.nabla,
    "∂": derivatives.partial,
}
COMMANDS: dict[str, _Rule] = {
    **dict.fromkeys(symbols.FRACTIONS, _fraction),
    **dict.fromkeys(symbols.ACCENTS, _accented),
    **dict.fromkeys((r"\binom", r"\dbinom", r"\tbinom"), _binomial),
    r"\sqrt": _root,
}

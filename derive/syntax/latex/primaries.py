"""Reads the values that products are made of: numbers, brackets, bars, fractions, roots and matrices."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from itertools import pairwise
from typing import TYPE_CHECKING

from derive.core.errors import SheetError, TooLarge
from derive.syntax.latex import (
    big_operators,
    command_tables,
    derivative_forms,
    forms,
    function_calls,
    identifiers,
    integral_forms,
    printed_forms,
    probability_forms,
    scripts,
)
from derive.syntax.latex.braces import by_cases
from derive.syntax.latex.pieces import CASES, RELATIONS, WIDE, Piece, contents, depths, split
from derive.syntax.parse_tree import Syntax

if TYPE_CHECKING:
    from derive.syntax.latex.grammar import Grammar

_BEFORE_GROUP = ("", "+", "=", "<", ">", "≤", "≥", "≠")
_AFTER_GROUP = (*_BEFORE_GROUP, "-")
_BETWEEN = frozenset({*RELATIONS, *"+-⋅×⊙⊗/", "and", "or"})
# In ems: the space that is often put between factors.
_THIN = 0.2


def atom(reader: Grammar) -> Syntax:
    """One value without its scripts, by the rule for the piece that comes next."""
    piece = reader.peek()
    if reader.lexicon.shown(reader.pieces, reader.position):
        return identifiers.symbol(reader)
    if (piece.kind, piece.text, reader.peek(1).text) == ("word", "lim", "_"):
        reader.position += 2
        return integral_forms.limit(reader, piece, reader.take())
    if piece.kind in ("letter", "word") and (asked := probability_forms.query(reader)):
        return asked
    if derivative_forms.sees_inline(reader):
        return derivative_forms.inline(reader)
    rule = _KINDS.get(piece.kind) or _SIGNS.get(piece.text) or COMMANDS.get(piece.text)
    if piece.text == "." and reader.peek(1).kind == "digit":
        rule = _number
    if rule is None:
        raise reader.unexpected("a value")
    return rule(reader)


def _number(reader: Grammar) -> Syntax:
    first = reader.take()
    digits = first.text
    while reader.is_glued() and (reader.peek().kind == "digit" or "." not in digits and _sees_point(reader)):
        digits += reader.take().text
    place = reader.place(first)
    if digits in ("1", "11") and (reader.sees("_") or reader.sees("^") and scripts.is_transpose(reader.peek(1))):
        ones = function_calls.constant_array(reader, "ones", first, reader.script("_"))
        if digits == "1":
            return ones
        return forms.binary("*", ones, scripts.with_scripts(reader, ones, first))
    if digits == "0" and reader.sees("_"):
        return function_calls.constant_array(reader, "zeros", first, reader.script("_"))
    if reader.is_glued() and reader.peek().text in ("e", "E") and _sees_exponent(reader):
        reader.position += 2 + (reader.peek(1).kind == "sign")
        raise reader.ambiguous(first, "a power of ten, \\times 10^{…}", "a product with e")
    is_mixed = "." not in digits and reader.peek().text in command_tables.FRACTIONS
    if is_mixed and _is_whole(reader.peek(1)) and _is_whole(reader.peek(2)):
        reader.position += 3
        raise reader.ambiguous(first, "a mixed number", "a product", "write + or \\cdot between them")
    return forms.number(digits, place)


def _sees_point(reader: Grammar) -> bool:
    """Whether a decimal point comes next. A point before a letter, or a space and a digit, could be a full stop."""
    after = reader.peek(1)
    is_decimal = after.kind == "digit" and after.start == reader.peek().end
    return reader.sees(".") and (is_decimal or after.kind == "end" or after.text in (",", "&", ")", "]"))


def _sees_exponent(reader: Grammar) -> bool:
    length = 2 + (reader.peek(1).text in ("+", "-"))
    return reader.peek(length - 1).kind == "digit" and reader.peek(length - 1).end == reader.peek().start + length


def _is_whole(piece: Piece) -> bool:
    return all(part.kind == "digit" for part in contents(piece))


def _bold_digit(reader: Grammar) -> Syntax:
    first = reader.take()
    subscript = reader.script("_")
    if first.text == "1" or (first.text == "0" and subscript):
        return function_calls.constant_array(reader, "ones" if first.text == "1" else "zeros", first, subscript)
    return forms.number(first.text, reader.place(first))


def _group(reader: Grammar) -> Syntax:
    before, group = reader.previous, reader.take()
    if len(halves := split(group.parts, r"\over")) == 2:
        return reader.quotient(group, *map(reader.whole, halves))
    value = reader.whole(group.parts)
    is_factor = value is reader.last_factor
    is_signed = bool(group.parts) and group.parts[0].text in ("+", "-")
    is_sum = not is_factor and (len(forms.terms(value)) > 1 or value.kind == "chain")
    opens_term = before.text in _BEFORE_GROUP
    is_misleading = (
        (is_sum and not (opens_term and reader.peek().text in _AFTER_GROUP))
        or (value.kind == "chain" and not is_factor and len(reader.pieces) > 1)
        or (is_signed and not opens_term and before.text not in ("-", "⋅", "×", "/") and before.kind != "word")
        or (not is_factor and reader.sees("^", "_", "'", "!"))
    )
    if is_misleading:
        raise reader.ambiguous(group, "a value in brackets", "what prints, with none", "write ( ) or no braces")
    return value


def _scope(reader: Grammar) -> Syntax:
    value = reader.whole(reader.take().parts)
    if not scripts.sees_evaluation(reader):
        raise reader.error("this bar needs the point under it, as in |_{w = v}", reader.peek())
    return scripts.evaluated(reader, value, is_scoped=True)


def _bracket(reader: Grammar) -> Syntax:
    first = reader.peek()
    inside = reader.enclosed()
    if first.text == "[" and reader.sees("_") and any(part.text in ("=", "∈", "≤") for part in _flat(reader.peek(1))):
        return big_operators.comprehension(reader, inside, first)
    if special := printed_forms.bracketed(reader, inside, first):
        return special
    if len(inside) == 1 and inside[0].kind == "matrix":
        return reader.whole(inside)
    rows = [split(row, ",") for row in split(inside, ";")]
    if len(rows) == len(rows[0]) == 1:
        rows = [_spaced_out(reader, inside, first)]
        if len(rows[0]) == 1:
            return reader.whole(inside)
    if first.text == "{" and not reader.in_subscript:
        raise reader.ambiguous(first, "a set, which has no order", "a vector", "write (…)^\\top")
    entries = None
    if len(rows) == 1:
        rule = big_operators.dotted_list(reader, rows[0])
        is_vector = rule and reader.shape(reader.whole(rows[0][0])).is_scalar
        entries = (
            forms.listed(rule, reader.place(first))
            if rule and is_vector
            else big_operators.dotted_range(reader, rows[0])
        )
    if entries is None:
        table = _table(reader, rows, first)
        entries = table.args[0]
        if len(rows) > 1 or not all(reader.shape(entry).is_scalar for entry in entries.args):
            return table
    if reader.in_subscript:
        return entries
    if reader.sees("^") and scripts.is_transpose(reader.peek(1)):
        reader.position += 2
        return entries
    raise reader.ambiguous(first, "a row", "a column", "write ^\\top after a column, or use bmatrix")


def _spaced_out(reader: Grammar, inside: Sequence[Piece], first: Piece) -> list[list[Piece]]:
    """The blocks of [A \\quad b]."""
    blocks: list[list[Piece]] = [list(inside[:1])]
    could_be_row = len(split(inside[1:], *_BETWEEN)) == 1 and not any(part.text in ("∑", "∏", "∫") for part in inside)
    for position, ((before, piece), depth) in enumerate(zip(pairwise(inside), depths(inside)), 2):
        is_function = before.kind == "word" and function_calls.is_function(reader, before.text)
        is_joined = depth or is_function or before.text in _BETWEEN or "\\\\" in reader.source.between(before, piece)
        space = 0 if is_joined else reader.source.space(before, piece)
        is_sign = (
            piece.text in ("+", "-") and position < len(inside) and not reader.source.space(piece, inside[position])
        )
        if space > _THIN and (is_sign or could_be_row and space < WIDE):
            raise reader.ambiguous(first, "entries side by side", "one value", "use bmatrix, or take out the space")
        blocks += [[]] if space >= WIDE and first.text == "[" and piece.text not in _BETWEEN else []
        blocks[-1].append(piece)
    return blocks


def _flat(script: Piece) -> list[Piece]:
    return [inner for part in contents(script) for inner in contents(part)]


def _matrix(reader: Grammar) -> Syntax:
    piece = reader.take()
    if piece.text in CASES:
        return by_cases(reader, piece)
    rows = [split(row, "&") for row in split(piece.parts, "\\\\") if row]
    if not rows:
        raise reader.error("the matrix has no entries", piece)
    function, cells = ("hcat", rows[0]) if len(rows) == 1 else ("vcat", [cell for row in rows for cell in row])
    is_line = len(cells) == 3 and len(rows) != 2
    if is_line and big_operators.is_dots(cells[0]) and big_operators.is_dots(cells[2]) and reader.sees("_"):
        result = big_operators.blocks_by_rule(reader, function, cells[1], piece)
    elif is_line and (rule := big_operators.dotted_list(reader, cells)):
        result = forms.call(function, *rule, place=reader.place(piece))
    else:
        result = _table(reader, rows, piece)
    return forms.call("det", result) if piece.text == "vmatrix" else result


def _table(reader: Grammar, rows: Sequence[Sequence[Sequence[Piece]]], first: Piece) -> Syntax:
    place = reader.place(first)
    blocks = [[probability_forms.category_or_formula(reader, cell) for cell in row] for row in rows]
    if any(not reader.shape(block).is_scalar for row in blocks for block in row):
        blocks = [[_block(reader, block) for block in row] for row in blocks]
    return Syntax("rows", place, "", tuple(forms.listed(row, row[0].place) for row in blocks))


def _block(reader: Grammar, block: Syntax) -> Syntax:
    """A block of a matrix: a 0 takes the size of its place, and a list is a column."""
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
    if reader.sees("_") and (reader.peek(1).text == "2" or _is_frobenius(reader, reader.peek(1), left)):
        reader.position += 2
    shape = reader.shape(left)
    if not reader.may_be_alike(left, right):
        raise reader.error("the two arguments of an inner product have one shape", first)
    if shape.is_column:
        return forms.binary("*", left if shape.is_scalar else forms.transposed(left), right, reader.place(first))
    return forms.call("sum", forms.binary(".*", left, right, reader.place(first)))


def _is_frobenius(reader: Grammar, kind: Piece, value: Syntax) -> bool:
    """Whether a subscript means the Frobenius norm. After a vector, an F that the sheet has is the norm's matrix."""
    is_name = kind.kind == "letter" and kind.text in reader.lexicon.values and not reader.shape(value).is_matrix
    return kind.text in ("F", "Fro", "fro") and not is_name


def _floor_or_ceiling(reader: Grammar) -> Syntax:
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
    kind, place = reader.script("_"), reader.place(first)
    if kind and _is_frobenius(reader, kind, inside):
        return forms.call("norm", inside, place=place)
    if kind and kind.text == "2" and reader.shape(inside).is_matrix:
        return forms.call("norm", inside, forms.number("2", place), place=place)
    if reader.shape(inside).is_matrix:
        raise reader.ambiguous(first, "an operator norm", "a norm of the entries", "write \\|A\\|_2 or \\|A\\|_F")
    if kind is None or kind.text == "2":
        return forms.call("norm", inside, place=place)
    if kind.text == "0":
        return forms.call("sum", forms.compared("!=", inside, forms.number("0", place)), place=place)
    if kind.text in ("1", "∞"):
        return forms.call("sum" if kind.text == "1" else "max", forms.call("abs", inside), place=place)
    order = reader.whole(contents(kind))
    if reader.shape(order).is_scalar:
        return forms.call("norm", inside, order, place=place)
    return forms.call("sqrt", forms.product([forms.transposed(inside), order, inside]), place=place)


def _fraction(reader: Grammar) -> Syntax:
    first, above, below = reader.take(), contents(reader.take()), contents(reader.take())
    derivative = derivative_forms.fraction(reader, above, below, first)
    return derivative or reader.quotient(first, reader.whole(above), reader.whole(below))


def _root(reader: Grammar) -> Syntax:
    first = reader.take()
    place, degree = reader.place(first), reader.whole(reader.enclosed()) if reader.sees("[") else None
    radicand = scripts.of_entries(reader, reader.argument(), first)
    if degree is None:
        return forms.call("sqrt", radicand, place=place)
    exponent = forms.binary("/", forms.number("1", place), degree)
    if forms.is_whole_number(degree) and degree.text[-1] in "13579" and radicand.kind != "number":
        # An odd root of a negative number is negative, where the power has no value.
        size = forms.binary(".^", forms.call("abs", radicand), exponent, place)
        return forms.binary(".*", forms.call("sign", radicand), size, place)
    return forms.binary(".^", radicand, exponent, place)


def _binomial(reader: Grammar) -> Syntax:
    first, args = reader.take(), (reader.argument(), reader.argument())
    if not any(reader.shape(arg).is_scalar for arg in args):
        raise reader.ambiguous(first, "a binomial coefficient", "one block above another", "use pmatrix for blocks")
    return forms.call("binomial", *args)


def _accented(reader: Grammar) -> Syntax:
    if reader.sees(r"\vec") and reader.peek(1).kind == "digit":
        reader.take()
        return _bold_digit(reader)
    return identifiers.symbol(reader)


_Rule = Callable[["Grammar"], Syntax]
_KINDS: dict[str, _Rule] = {
    "digit": _number,
    "bold": _bold_digit,
    "letter": identifiers.symbol,
    "word": identifiers.symbol,
    "group": _group,
    "matrix": _matrix,
    "scope": _scope,
}
_SIGNS: dict[str, _Rule] = {
    **dict.fromkeys("([{", _bracket),
    **dict.fromkeys("|‖", _bars),
    **dict.fromkeys("⌊⌈", _floor_or_ceiling),
    **dict.fromkeys("∑∏", big_operators.big_operator),
    "∫": integral_forms.integral,
    "∞": integral_forms.infinity,
    "⟨": _inner_product,
    "∇": derivative_forms.nabla,
    "∂": derivative_forms.partial,
}
COMMANDS: dict[str, _Rule] = {
    **dict.fromkeys(command_tables.FRACTIONS, _fraction),
    **dict.fromkeys(command_tables.ACCENTS, _accented),
    **dict.fromkeys((r"\binom", r"\dbinom", r"\tbinom"), _binomial),
    r"\sqrt": _root,
}

"""Reads a letter with its accents and scripts: a name, an entry or a function's value, as the declarations have it."""

from __future__ import annotations

from typing import TYPE_CHECKING

from derive.language import build
from derive.language.errors import SheetError
from derive.language.latex import derivatives, forms, functions, scripts, symbols
from derive.language.latex.lexicon import marks_of
from derive.language.latex.pieces import Piece, contents, split
from derive.language.latex.shapes import picked_sizes
from derive.language.names import GREEK, nearest
from derive.language.syntax import Syntax

if TYPE_CHECKING:
    from derive.language.latex.grammar import Grammar


def symbol(reader: Grammar) -> Syntax:
    first = reader.peek()
    if shown := reader.lexicon.shown(reader.pieces, reader.position):
        reader.position += shown[1]
        if shown[1] == 1 and first.text != shown[0] and first.text in reader.lexicon:
            raise reader.ambiguous(
                first, f"the name {first.text}", f"{shown[0]}, which is shown so", "show it otherwise"
            )
        return _named(reader, shown[0], first, None)
    stem, accents, inner = _stem(reader)
    if (first.kind, stem) == ("word", "e"):
        return _exponential(reader, first)
    subscript = inner or scripts.script(reader, "_")
    if stem in reader.indices and not accents and not subscript:
        return forms.name(stem, reader.place(first))
    for uses_subscript, raised in _readings(reader, subscript):
        marks = [*accents, *(marks_of(subscript) or [] if subscript and uses_subscript else []), *raised[0]]
        found = reader.lexicon.find(stem, marks) or reader.lexicon.find(stem, [m for m in marks if m != "vec"])
        if not found:
            continue
        reader.position += raised[1]
        if len(found) > 1:
            raise reader.ambiguous(first, found[0], found[1], "rename one of them")
        if subscript and uses_subscript:
            _refuse_if_also_entry(reader, found[0], reader.lexicon.find(stem, [*accents, *raised[0]]), subscript, first)
        return _named(reader, found[0], first, None if uses_subscript else subscript)
    return _undeclared(reader, stem, [accent for accent in accents if accent != "vec"], subscript, first)


def _stem(reader: Grammar) -> tuple[str, list[str], Piece | None]:
    """The letter or word, its accents, and a subscript that stands under an accent."""
    piece = reader.take()
    if piece.text in symbols.ACCENTS:

        def covered() -> tuple[str, list[str], Piece | None]:
            stem, accents, subscript = _stem(reader)
            return stem, [*accents, symbols.ACCENTS[piece.text]], subscript or reader.script("_")

        is_stacked = reader.peek().text in symbols.ACCENTS
        if is_stacked and reader.peek(1).text in symbols.ACCENTS:
            raise reader.error("a name has at most two accents", piece)
        return covered() if is_stacked else reader.within(contents(reader.take()), covered)
    if piece.kind not in ("letter", "word"):
        raise reader.error("an accent stands on a letter; define a name for this", piece)
    return _longest_word(reader, piece) if piece.kind == "letter" else piece.text, [], None


def _longest_word(reader: Grammar, first: Piece) -> str:
    """Letters typed together are one word where the sheet or the language has such a word."""
    word, longest = "", (first.text, 0)
    for count in range(30):
        piece = reader.peek(count - 1)
        is_part = piece.kind == "letter" or (piece.kind == "digit" and count > 0)
        if not is_part or (count and piece.start != reader.peek(count - 2).end) or piece.end - piece.start > 1:
            break
        word += piece.text
        is_function = functions.is_function(word) and (len(word) > 2 or reader.peek(count).text == "(")
        if count and (word in reader.lexicon or is_function):
            longest = word, count
    word, count = longest
    letters = [reader.peek(ahead - 1).text for ahead in range(count + 1)]
    if count and all(letter in reader.lexicon.values or letter in reader.indices for letter in letters):
        if reader.in_subscript:
            return first.text
        reader.position += count
        raise reader.ambiguous(first, f"the word \\mathrm{{{word}}}", f"the product {' '.join(letters)}")
    reader.position += count
    return word


def _readings(reader: Grammar, subscript: Piece | None) -> list[tuple[bool, tuple[list[str], int]]]:
    """Whether the subscript is part of the name, and the marks above it with their count of pieces; longest first."""
    raised: list[tuple[list[str], int]] = [([], 0)]
    if reader.sees("'"):
        raised.insert(0, (["prime"], 1))
    elif reader.sees("^") and (marks := marks_of(script := reader.peek(1))):
        parts = contents(script)
        is_mark = parts[0].text in ("*", "⊥", "(", "[", "+", "-") or (script.kind == "word" and script.text != "T")
        raised.insert(0 if is_mark else 1, (marks, 2))
    spelt = [True, False] if subscript and marks_of(subscript) else [False]
    return [(uses, marks) for marks in raised for uses in spelt]


def _refuse_if_also_entry(reader: Grammar, name: str, wholes: list[str], subscript: Piece, first: Piece) -> None:
    parts = contents(subscript)
    is_index = all(part.kind == "digit" or part.text in reader.indices for part in parts) and parts[0].text != "0"
    # Beside a vector w, only a number called w1 could pass for its entry.
    is_number = (
        wholes
        and is_index
        and name in reader.lexicon.values
        and reader.shape(forms.name(name, reader.place(first))).is_scalar
    )
    if is_number and wholes[0] in reader.lexicon.values:
        shape = reader.shape(forms.name(wholes[0], reader.place(first)))
        if not shape.is_scalar and (len(parts) == 2 or not shape.is_matrix):
            mend = f"write \\mathrm{{{name}}} or ({wholes[0]})_{{…}}".replace("_", "\\_", name.count("_"))
            raise reader.ambiguous(first, f"the name {name}", f"an entry of {wholes[0]}", mend)


def _named(reader: Grammar, name: str, first: Piece, subscript: Piece | None) -> Syntax:
    place = reader.place(first)
    if name in reader.lexicon.functions and name not in reader.lexicon.values:
        return _function_value(reader, name, first, subscript)
    if (slope := derivatives.of_one_variable(reader, forms.name(name, place))).kind == "call":
        return slope
    result = _at_its_arguments(reader, forms.name(name, place), first)
    if numbering := _numbering(reader, is_scalar=reader.sees("^") and reader.shape(result).is_scalar):
        result = scripts.subscripted(reader, result, numbering, first)
    return scripts.subscripted(reader, result, subscript, first) if subscript else result


def _numbering(reader: Grammar, is_scalar: bool = False) -> Piece | None:
    """The i of x^{(i)}, taken. On a scalar, a bracketed exponent that is more than one piece is a power."""
    parts = reader.peek(1).parts
    if not reader.sees("^") or len(parts) < 3 or (parts[0].text, parts[-1].text) not in (("(", ")"), ("[", "]")):
        return None
    if any(part.text in (")", "]") for part in parts[:-1]) or (is_scalar and len(parts) > 3):
        return None
    first = reader.previous
    reader.position += 2
    if is_scalar:
        raise reader.ambiguous(
            first, "a power", "a numbered value, which the sheet does not define", "drop the brackets"
        )
    return reader.previous._replace(parts=parts[1:-1])


def _function_value(reader: Grammar, name: str, first: Piece, subscript: Piece | None) -> Syntax:
    """f(u), or x_i and x^{(i)} where x is a function of an index. A further subscript picks an entry of the value."""
    place, arity = reader.place(first), reader.lexicon.functions[name]
    if len(reader.pieces) == reader.position and not subscript:
        # A function as the argument of another, as in features(k, x).
        return forms.name(name, place)
    if numbering := _numbering(reader):
        value = forms.call(name, *scripts.selectors(reader, numbering, arity), place=place)
    elif subscript and not (reader.sees("(") and not _takes_indices(reader, name, first)):
        selectors = scripts.selectors(reader, subscript, arity + 1)
        value = forms.call(name, *selectors[:arity], place=place)
        return forms.indexed(value, selectors[arity:]) if selectors[arity:] else value
    else:
        value = functions.applied(reader, name, first)
    return scripts.subscripted(reader, value, subscript, first) if subscript else value


def _takes_indices(reader: Grammar, name: str, first: Piece) -> bool:
    place, indices = reader.place(first), [f"#{count}" for count in range(reader.lexicon.functions[name])]
    try:
        node = reader.shapes.node(forms.call(name, *[forms.name(index, place) for index in indices]), indices)
    except SheetError:
        return False
    return any(True for _ in picked_sizes(node, build.local(indices[0])))


def _at_its_arguments(reader: Grammar, name: Syntax, first: Piece) -> Syntax:
    """L(w) is L, and L(v) is L at w = v, where L is a definition. Nobody brackets a lone symbol to multiply by it."""
    if not reader.sees("(") or not (reads := reader.vocabulary.reads(name.text)):
        return name
    start = reader.position
    stretches = split(reader.enclosed(), ",", ";")
    is_variable = len(stretches[0]) == 1 and stretches[0][0].text in reads
    # Brackets with a subscript, as in (W_1)_{ij}, are there for the subscript.
    is_lone = bool(stretches[0]) and _is_lone(stretches[0]) and (is_variable or not reader.sees("_"))
    if not is_lone and len(stretches) == 1 and name.text not in reader.applied:
        reader.position = start
        return name
    values = [reader.whole(stretch) for stretch in stretches]
    if all(value.kind == "name" and value.text in reads for value in values):
        reader.applied[name.text] = values
        return name
    variables = reader.applied.get(name.text) or [_variable_like(reader, name, value, first) for value in values]
    if len(variables) != len(values):
        raise reader.error(f"{name.text} has {len(variables)} arguments elsewhere in the formula", first)
    return forms.call("at", name, *[forms.compared("=", *pair) for pair in zip(variables, values)])


def _is_lone(stretch: list[Piece]) -> bool:
    """Whether the pieces are one symbol with its accents and marks, or one digit."""
    rest = stretch[1:] if stretch[0].text in symbols.ACCENTS else stretch
    is_marked = all(
        sign.text == "_" or (sign.text, mark.text) == ("^", "*") for sign, mark in zip(rest[1::2], rest[2::2])
    )
    return len(rest) % 2 == 1 and rest[0].kind in ("letter", "word", "digit") and is_marked


def _variable_like(reader: Grammar, name: Syntax, value: Syntax, first: Piece) -> Syntax:
    fitting = [
        variable for variable in derivatives.variables_of(reader, name) if reader.shape(variable) == reader.shape(value)
    ]
    if len(fitting) != 1 or reader.shape(value).is_scalar and len(derivatives.variables_of(reader, name)) > 1:
        mend = f"write \\cdot for a product, or \\left. {name.text} \\right|_{{… = …}}"
        raise reader.ambiguous(first, "a product", f"the value of {name.text} at a point", mend)
    return fitting[0]


def _undeclared(reader: Grammar, stem: str, accents: list[str], subscript: Piece | None, first: Piece) -> Syntax:
    """What convention says of a symbol that the sheet does not have."""
    place = reader.place(first)
    if not accents:
        if functions.is_function(stem) or (first.kind == "word" and len(stem) > 1 and (subscript or reader.sees("("))):
            return functions.built_in(reader, stem, first, subscript)
        if stem == "I":
            return functions.filled(reader, "eye", first, subscript)
        if stem == "pi" and not subscript:
            return forms.name("pi", place)
        if stem == "e" and not subscript:
            return _exponential(reader, first)
        if subscript and (conventional := _subscripted_convention(reader, stem, subscript, first)):
            return conventional
        if reader.in_subscript and first.kind == "letter" and not subscript:
            reader.free.setdefault(stem, first)
            return forms.name(stem, place)
    marks = [*accents, *(marks_of(reader.peek(1)) or [] if reader.sees("^") and reader.peek(1).text == "*" else [])]
    name = "_".join([stem, *marks, *(marks_of(subscript) or [] if subscript and subscript.kind == "word" else [])])
    hint = nearest(name, [*reader.lexicon.values, *reader.lexicon.functions]) if len(name) > 1 else None
    mend = f"did you mean {hint}?" if hint and hint != stem else "declare or define it on a line of its own"
    if accents == ["bar"] and stem in reader.lexicon:
        mend = f"define it, as in {name} = mean({stem})"
    raise reader.error(f"{name} is not defined; {mend}", first)


def _exponential(reader: Grammar, first: Piece) -> Syntax:
    place, exponent = reader.place(first), scripts.script(reader, "^")
    return forms.call("exp", reader.whole(contents(exponent)) if exponent else forms.number("1", place), place=place)


def _subscripted_convention(reader: Grammar, stem: str, subscript: Piece, first: Piece) -> Syntax | None:
    place = reader.place(first)
    if stem == "delta" and len(pair := scripts.selectors(reader, subscript, 2)) == 2:
        return forms.compared("=", *pair)
    if stem == "e":
        identity = forms.call("eye", reader.shapes.gap("(I_n)_{:,i}", place))
        return forms.indexed(identity, [Syntax("all", place), *scripts.selectors(reader, subscript, 1)])
    capital = stem.capitalize()
    if (len(stem) > 1 and stem not in GREEK) or capital not in reader.lexicon.values:
        return None
    whole = forms.name(capital, place)
    if not reader.shape(whole).is_matrix:
        return None
    if len(selectors := scripts.selectors(reader, subscript, 2)) == 2:
        return forms.indexed(whole, selectors)
    shape, last = reader.shape(whole), reader.last_index.get(selectors[0].text)
    if last and shape.rows != shape.cols == build.to_size(reader.shapes.node(reader.whole(last), reader.indices)):
        return forms.indexed(whole, [Syntax("all", place), selectors[0]])
    mend = f"define it, as in {stem}(i) = {capital}[:, i]"
    raise reader.ambiguous(first, f"a column of {capital}", f"a row of {capital}", mend)

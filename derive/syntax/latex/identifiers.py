"""Reads a letter with its accents and scripts: a name, an entry or a function's value, as the declarations have it."""

from __future__ import annotations

import re
from collections.abc import Sequence
from typing import TYPE_CHECKING

from derive.core import build
from derive.core.errors import SheetError
from derive.core.names import GREEK, nearest
from derive.syntax.latex import applications, command_tables, derivative_forms, forms, function_calls, scripts
from derive.syntax.latex.implied_shapes import picked_sizes
from derive.syntax.latex.lexicon import marks_of
from derive.syntax.latex.pieces import Piece, contents, fonts
from derive.syntax.parse_tree import Syntax

if TYPE_CHECKING:
    from derive.syntax.latex.grammar import Grammar

# w_next, typed as in the sheet.
_UNBRACED = re.compile(r"\\?[^\W\d_]+_([^\W\d_]{2,})")


def symbol(reader: Grammar) -> Syntax:
    first = reader.peek()
    if shown := reader.lexicon.shown(reader.pieces, reader.position):
        (name, *others), count = shown
        reader.position += count
        if count == 1 and first.text != name and first.text in reader.lexicon and not fonts(first):
            others.append(first.text)
        if others:
            raise reader.ambiguous(first, f"the name {others[0]}", f"{name}, which is shown so", "show it otherwise")
        return _named(reader, name, first, None)
    start = reader.position
    stem, accents, inner = _stem(reader)
    style = _fonts_of(reader.pieces[start : reader.position]) | ({"bold"} if "vec" in accents else set())
    if "double" in style:
        return _blackboard(reader, stem, accents, first)
    stem = next((font[1:] for font in style if font[0] == "\\" and font[1:] in reader.lexicon), stem)
    _refuse_lookalike(reader, stem, first)
    if (first.kind, stem) == ("word", "e"):
        return _exponential(reader, first)
    subscript = inner or reader.script("_")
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
        value = _named(reader, found[0], first, None if uses_subscript else subscript)
        if not reader.in_subscript:
            # The entries of a bold vector are plain, so an entry's font is compared only with another entry's.
            is_part = value.kind == "index" or bool(subscript) and not uses_subscript
            key = found[0], is_part, is_part and reader.shape(value).is_scalar
            if reader.fonts.setdefault(key, style) != style:
                hint = "write it in one font, or give the other a name"
                earlier = f"the {found[0]} that is written otherwise before"
                raise reader.ambiguous(first, earlier, "another symbol", hint)
        return value
    return _undeclared(reader, stem, [accent for accent in accents if accent != "vec"], subscript, first)


def _fonts_of(found: Sequence[Piece]) -> frozenset[str]:
    """The fonts of the letter that stands under any accents."""
    letter = next(piece for piece in found if piece.text not in command_tables.ACCENTS)
    return _fonts_of(letter.parts) if letter.parts else fonts(letter)


def _blackboard(reader: Grammar, stem: str, accents: list[str], first: Piece) -> Syntax:
    if stem == "I" and not accents:
        return function_calls.constant_array(reader, "eye", first, reader.script("_"))
    usual = {"E": "an expectation", "P": "a probability", "V": "a variance"}.get(stem, "a set")
    hint = f"put its operand in brackets, or give a name this font with `show {stem} as …`"
    raise reader.ambiguous(first, usual, f"the name {stem}", hint)


def _refuse_lookalike(reader: Grammar, stem: str, first: Piece) -> None:
    """Refuses what would pass for a product of the sheet's names, and seldom is one."""
    typed = _UNBRACED.match(reader.source.text, first.start)
    if typed and reader.sees("_") and reader.lexicon.find(stem, [typed[1]]):
        while reader.peek().kind != "end" and reader.peek().start < typed.end():
            reader.take()
        raise reader.ambiguous(first, f"{stem}_{{\\text{{{typed[1]}}}}}", "one letter as the subscript, as it prints")
    if (first.kind, stem) == ("word", "d") and reader.starts_factor():
        raise reader.ambiguous(first, "a differential", "the name d", "write a derivative as \\frac{dy}{dx}")


def _stem(reader: Grammar) -> tuple[str, list[str], Piece | None]:
    """The letter or word, its accents, and a subscript that stands under an accent."""
    piece = reader.take()
    if piece.text in command_tables.ACCENTS:

        def covered() -> tuple[str, list[str], Piece | None]:
            stem, accents, subscript = _stem(reader)
            return stem, [*accents, command_tables.ACCENTS[piece.text]], subscript or reader.script("_")

        is_stacked = reader.peek().text in command_tables.ACCENTS
        if is_stacked and reader.peek(1).text in command_tables.ACCENTS:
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
        is_function = function_calls.is_function(reader, word) and (len(word) > 2 or reader.peek(count).text == "(")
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
    """The ways to read the scripts, longest name first: (the subscript is in the name, (marks above, their pieces))."""
    raised: list[tuple[list[str], int]] = [([], 0)]
    if reader.sees("'"):
        raised.insert(0, (["prime"], 1))
    elif reader.sees("^") and (marks := marks_of(script := reader.peek(1))):
        parts = contents(script)
        is_mark = parts[0].text in ("*", "⊥", "(", "[", "+", "-") or (script.kind == "word" and script.text != "T")
        raised.insert(0 if is_mark else 1, (marks, 2))
    in_name = [True, False] if subscript and marks_of(subscript) else [False]
    return [(uses, marks) for marks in raised for uses in in_name]


def _refuse_if_also_entry(reader: Grammar, name: str, wholes: list[str], subscript: Piece, first: Piece) -> None:
    parts = contents(subscript)
    is_index = all(part.kind == "digit" or part.text in reader.indices for part in parts) and parts[0].text != "0"
    # Beside a vector w, only a number called w1 could pass for its entry.
    are_values = wholes and is_index and name in reader.lexicon.values and wholes[0] in reader.lexicon.values
    if are_values and reader.shape(forms.name(name, reader.place(first))).is_scalar:
        shape = reader.shape(forms.name(wholes[0], reader.place(first)))
        if not shape.is_scalar and (len(parts) == 2 or not shape.is_matrix):
            hint = f"write \\mathrm{{{name}}} or ({wholes[0]})_{{…}}".replace("_", "\\_", name.count("_"))
            raise reader.ambiguous(first, f"the name {name}", f"an entry of {wholes[0]}", hint)


def _named(reader: Grammar, name: str, first: Piece, subscript: Piece | None) -> Syntax:
    place = reader.place(first)
    is_number = name == "lambda" and name in reader.lexicon.values and reader.shape(forms.name(name, place)).is_scalar
    if is_number and subscript and (eigenvalue := _eigen_part_or_features(reader, name, subscript)):
        return eigenvalue
    if name in reader.lexicon.functions and name not in reader.lexicon.values:
        return _function_value(reader, name, first, subscript)
    if (derivative := derivative_forms.of_one_variable(reader, forms.name(name, place))).kind == "call":
        return derivative
    result = applications.at_arguments(reader, forms.name(name, place), first)
    if numbering := _numbering(reader, is_scalar=reader.sees("^") and reader.shape(result).is_scalar):
        result = scripts.subscripted(reader, result, numbering, first)
    return scripts.subscripted(reader, result, subscript, first) if subscript else result


def _numbering(reader: Grammar, is_scalar: bool = False) -> Piece | None:
    """Consumes and returns the i of x^{(i)}. On a scalar, a bracketed exponent of several pieces is a power."""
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
        order = "".join(part.text for part in numbering.parts)
        if derivative_forms.is_declared(reader, name) and reader.sees_arguments("(") and order in tuple("123456789"):
            return derivative_forms.primed(reader, function_calls.applied(reader, name, first), int(order), first)
        if reader.sees_arguments("(") and not _takes_indices(reader, name, first):
            raise reader.ambiguous(first, "a derivative of that order", f"a value of {name}", "write primes or \\cdot")
        value = forms.call(name, *scripts.selectors(reader, numbering, arity), place=place)
    elif subscript and not (reader.sees("(") and not _takes_indices(reader, name, first)):
        if arity == 1 and [part.kind == "digit" for part in subscript.parts] in ([True, True], [True, False]):
            raise reader.ambiguous(first, f"{name} of one index", "an entry of a value", f"write {name}(…) or a comma")
        selectors = scripts.selectors(reader, subscript, arity + 1)
        value = forms.call(name, *selectors[:arity], place=place)
        return forms.indexed(value, selectors[arity:]) if selectors[arity:] else value
    else:
        value = function_calls.applied(reader, name, first)
    return scripts.subscripted(reader, value, subscript, first) if subscript else value


def _takes_indices(reader: Grammar, name: str, first: Piece) -> bool:
    place, indices = reader.place(first), [f"#{count}" for count in range(reader.lexicon.functions[name])]
    try:
        node = reader.shapes.node(forms.call(name, *[forms.name(index, place) for index in indices]), indices)
    except SheetError:
        return False
    return any(True for _ in picked_sizes(node, build.local(indices[0])))


def _undeclared(reader: Grammar, stem: str, accents: list[str], subscript: Piece | None, first: Piece) -> Syntax:
    """The conventional meaning of a symbol that the sheet does not have: a function, I, π, e, δ or a new index."""
    place = reader.place(first)
    if not accents:
        if subscript and (part := _eigen_part_or_features(reader, stem, subscript)):
            return part
        # Beside a matrix Psi, \psi_{ij} is an entry. But beside Sigma, \sigma_i may be a singular value.
        is_entry = subscript and stem in GREEK and stem != "sigma" and stem.capitalize() in reader.lexicon.values
        looks_called = first.kind == "word" and len(stem) > 1 and (subscript or reader.sees("("))
        if (function_calls.is_function(reader, stem) and not is_entry) or looks_called:
            return function_calls.built_in(reader, stem, first, subscript)
        if stem == "I":
            return function_calls.constant_array(reader, "eye", first, subscript)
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
    similar = nearest(name, [*reader.lexicon.values, *reader.lexicon.functions]) if len(name) > 1 else None
    hint = f"did you mean {similar}?" if similar and similar != stem else "declare or define it on a line of its own"
    if accents == ["bar"] and stem in reader.lexicon:
        hint = f"define it, as in {name} = mean({stem})"
    raise reader.error(f"{name} is not defined; {hint}", first)


def _eigen_part_or_features(reader: Grammar, stem: str, subscript: Piece) -> Syntax | None:
    """λᵢ(S) and vᵢ(S) of a square matrix, σᵢ(A) of any matrix, and φₖ(x) of a kernel k."""
    if stem not in ("lambda", "sigma", "phi", *"vuqpz") or not reader.sees("("):
        return None
    start, argument = reader.position, reader.whole(reader.enclosed())
    if stem == "phi" and reader.lexicon.functions.get(subscript.text) == 2:
        return forms.call("features", forms.name(subscript.text, argument.place), argument)
    if stem == "sigma" and reader.shape(argument).is_matrix:
        return forms.indexed(forms.call("singular_values", argument), scripts.selectors(reader, subscript, 1))
    if stem not in ("phi", "sigma") and reader.shapes.may_be_square(argument, reader.indices):
        position = scripts.selectors(reader, subscript, 1)
        if stem == "lambda":
            return forms.indexed(forms.call("eigenvalues", argument), position)
        return forms.indexed(forms.call("eigenvectors", argument), [Syntax("all", argument.place), *position])
    reader.position = start
    return None


def _exponential(reader: Grammar, first: Piece) -> Syntax:
    place, exponent = reader.place(first), reader.script("^")
    argument = reader.whole(contents(exponent)) if exponent else forms.number("1", place)
    if exponent and reader.sees("^") and not scripts.is_transpose(reader.peek(1)):
        reader.script("^")
        raise reader.ambiguous(first, "a power of a power", "a power in the exponent", "add brackets")
    return forms.call("exp", scripts.of_entries(reader, argument, first), place=place)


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
    if last and shape.rows != shape.cols == build.to_size(reader.node(reader.whole(last))):
        return forms.indexed(whole, [Syntax("all", place), selectors[0]])
    hint = f"define it, as in {stem}(i) = {capital}[:, i]"
    raise reader.ambiguous(first, f"a column of {capital}", f"a row of {capital}", hint)

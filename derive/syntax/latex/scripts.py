"""Reads what follows a value: subscripts, powers, transposes, factorials and the bar of an evaluation."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING

from derive.core.operations import DERIVATIVES
from derive.syntax.latex import forms
from derive.syntax.latex.pieces import Piece, contents, split, stacked
from derive.syntax.parse_tree import Syntax

if TYPE_CHECKING:
    from derive.syntax.latex.grammar import Grammar

_EVERY = (":", "⋅", "*")


def with_scripts(reader: Grammar, value: Syntax, first: Piece) -> Syntax:
    """The value with all the scripts, primes and factorials that follow it. `first` is where it starts."""
    is_power = False
    while True:
        if subscript := reader.script("_"):
            value = subscripted(reader, value, subscript, first)
        elif superscript := reader.script("^"):
            value = raised(reader, value, superscript, first)
            if is_power and value.kind == "binary":
                raise reader.ambiguous(first, "a power of a power", "a power in the exponent", "add brackets")
            is_power = value.kind == "binary"
        elif reader.accept("'"):
            if reader.shape(value).is_scalar or reader.sees("'") or reader.sole_variable(value):
                raise reader.ambiguous(first, "a derivative", "a transpose", "write \\frac{d…}{d…} or ^\\top")
            value = forms.transposed(value)
        elif reader.sees("!") and not (reader.peek(1).text == "=" and reader.peek(1).start == reader.peek().end):
            reader.take()
            if reader.accept("!"):
                raise reader.ambiguous(first, "a double factorial", "the factorial of a factorial", "add brackets")
            value = forms.call("factorial", value)
        elif reader.sees("[") and reader.is_glued() and (entry := _bracketed_entry(reader, value)):
            value = entry
        else:
            return value


def _bracketed_entry(reader: Grammar, value: Syntax) -> Syntax | None:
    """v[i] and A[i, j], as a program writes them."""
    start = reader.position
    inside = reader.enclosed()
    is_plain = all(part.kind == "digit" or part.text in (",", ":", *reader.indices) for part in inside)
    if inside and is_plain and not reader.shape(value).is_scalar:
        return forms.indexed(value, [_selector(reader, stretch) for stretch in split(inside, ",")])
    reader.position = start
    return None


def subscripted(reader: Grammar, value: Syntax, subscript: Piece, first: Piece) -> Syntax:
    shape = reader.shape(value)
    if shape.is_scalar:
        raise reader.error(f"{reader.typed(first)} is not defined: what has the subscript is a scalar", first)
    if subscript.kind == "word":
        raise reader.error(f"{reader.typed(first)} is not defined; define it on a line of its own", first)
    if [part.text for part in subscript.parts[::2]] == ["(", ")"]:
        raise reader.ambiguous(first, "an entry", "an entry in sorted order", "drop the brackets")
    picked = selectors(reader, subscript, 2 if shape.is_matrix else 1)
    if len(picked) == len(subscript.parts) == 2 and not shape.is_matrix:
        raise reader.ambiguous(first, "two indices, though it is a vector", "their product", "write \\cdot or a comma")
    if shape.is_matrix and len(picked) == 1:
        raise reader.ambiguous(first, "a row, _{i,:}", "a column, _{:,i}")
    return forms.indexed(value, picked)


def selectors(reader: Grammar, subscript: Piece, most: int) -> list[Syntax]:
    """The indices in a subscript. Where two are wanted, ij and 12 are two."""
    parts = contents(subscript)
    stretches = split(parts, ",")
    is_pair = len(parts) == 2 and all(part.kind in ("letter", "digit") or part.text in _EVERY for part in parts)
    if is_pair and (most > 1 or all(part.kind == "letter" for part in parts)):
        stretches = [[part] for part in parts]
    return [_selector(reader, stretch) for stretch in stretches]


def _selector(reader: Grammar, stretch: Sequence[Piece]) -> Syntax:
    if len(stretch) == 1 and stretch[0].text in _EVERY:
        return Syntax("all", reader.place(stretch[0]))
    outside, reader.in_subscript = reader.in_subscript, True
    try:
        ends = [reader.whole(end) for end in split(stretch, ":")]
    finally:
        reader.in_subscript = outside
    if len(ends) > 2:
        raise reader.error("a range has two ends, as in 2:4", stretch[0])
    return ends[0] if len(ends) == 1 else forms.binary("..", ends[0], ends[1])


def is_transpose(script: Piece) -> bool:
    return script.text in ("T", "⊤")


def raised(reader: Grammar, base: Syntax, superscript: Piece, first: Piece) -> Syntax:
    """The base with a superscript: a power, a transpose or a pseudo-inverse."""
    parts, place = contents(superscript), reader.place(superscript)
    texts = [part.text for part in parts]
    is_entry = first.text != "(" and _is_matrix_entry(reader, base)
    if is_entry and (texts[:1] in (["-"], ["†"], ["+"])):
        raise reader.ambiguous(first, "an entry of the inverse, (A^{-1})_{ij}", "the reciprocal of an entry, 1/A_{ij}")
    if texts == ["+"] and (not reader.shape(base).is_matrix or len(forms.terms(base)) > 1):
        raise reader.ambiguous(first, "the positive part, \\max(0, …)", "the pseudo-inverse, ^\\dagger")
    if texts in (["†"], ["+"]):
        return forms.call("pinv", base)
    if texts in (["T"], ["⊤"], ["-", "T"], ["-", "⊤"], ["t"]) and _transposes(reader, base, parts[-1], first):
        if is_entry:
            return forms.indexed(forms.transposed(base.args[0]), base.args[1:])
        return forms.transposed(forms.call("inv", base) if len(parts) == 2 else base)
    if texts[:1] == ["⊙"]:
        return forms.binary(".^", base, reader.whole(parts[1:]), place)
    if texts == ["*"]:
        raise reader.error(f"{reader.typed(first)} is not defined; a starred name is defined as w_star = …", first)
    shape = reader.shape(base)
    if not shape.is_scalar and not shape.is_matrix:
        if base.kind == "name" and base.text == "e" and not all(part.kind == "digit" for part in parts):
            return forms.call("exp", of_entries(reader, reader.whole(parts), first), place=base.place)
        raise reader.ambiguous(first, "a power of the length, \\|v\\|^2", "a power of each entry, v^{\\odot 2}")
    exponent = of_entries(reader, reader.whole(parts), first)
    return forms.binary("^" if reader.shape(exponent).is_scalar else ".^", base, exponent, place)


def of_entries(reader: Grammar, argument: Syntax, first: Piece) -> Syntax:
    """The argument of an entry-by-entry function. Refuses a square matrix, whose matrix function could be meant."""
    if reader.shapes.may_be_square(argument, reader.indices):
        hint = "for each entry, define it outside the LaTeX, as in E = exp(A); a matrix has only powers, A^{1/2}"
        raise reader.ambiguous(first, "the function of the matrix", "of each entry", hint)
    return argument


def _is_matrix_entry(reader: Grammar, base: Syntax) -> bool:
    is_entry = base.kind == "index" and len(base.args) == 3 and reader.shape(base).is_scalar
    return is_entry and reader.pieces[max(reader.position - 4, 0)].text == "_"


def _transposes(reader: Grammar, base: Syntax, mark: Piece, first: Piece) -> bool:
    """Whether a raised T or t is a transpose, though the sheet may have a number of that name."""
    if mark.kind != "letter" and mark.text != "t":
        return True
    if mark.text not in (*reader.lexicon.values, *reader.indices):
        if base.kind in ("name", "number") and reader.shape(base).is_scalar:
            raise reader.ambiguous(first, "a transpose", f"the power {mark.text}, which is not defined")
        return True
    if mark.text == "t":
        return False
    if not reader.shape(forms.name("T", reader.place(mark))).is_scalar:
        return True
    if reader.shapes.may_be_square(base, reader.indices):
        raise reader.ambiguous(first, "the transpose, ^\\top", "the power T, ^{1 \\cdot T}")
    return not reader.shape(base).is_scalar


def sees_evaluation(reader: Grammar) -> bool:
    is_bar = reader.sees("|") and reader.peek().side >= 0 and reader.peek(1).text == "_"
    return is_bar and (not reader.bar or any(part.text == "=" for part in stacked(reader.peek(2).parts)))


def evaluated(reader: Grammar, value: Syntax, is_scoped: bool = False) -> Syntax:
    """The value with any bars after it, as in f |_{w = v}. After a derivative, |_v is enough."""
    while sees_evaluation(reader):
        first = reader.take()
        reader.take()
        bindings = [reader.whole(stretch) for stretch in split(stacked(contents(reader.take())), ",", "\\\\")]
        if len(bindings) == 1 and bindings[0].kind != "chain" and value.kind == "call" and value.text in DERIVATIVES:
            bindings = [forms.compared("=", value.args[1], bindings[0])]
        if reader.sees("^") and not is_transpose(reader.peek(1)):
            reader.script("^")
            raise reader.ambiguous(first, "a difference between two limits", "a power of the value", "add brackets")
        for pieces, variable in reader.differentiating:
            if pieces is reader.pieces:
                refuse_if_also_of(reader, variable, bindings, first)
        value = with_scripts(reader, forms.call("at", value, *bindings), first)
        reader.evaluated = None if is_scoped else (value, bindings)
        if is_scoped:
            break
    return value


def refuse_if_also_of(reader: Grammar, earlier: Syntax, bindings: Sequence[Syntax], first: Piece) -> None:
    """Refuses a bar whose bindings would also change `earlier`, as it is unclear how far back the bar reaches."""
    names = [
        part.text for binding in bindings if binding.args for part in binding.args[0].walk() if part.kind == "name"
    ]
    if earlier.text != "at" and any(reader.depends_on(earlier, name) for name in names):
        hint = "put \\left. where it starts, and brackets round it after a derivative"
        raise reader.ambiguous(first, "the value there of all that is before the bar", "of the last part", hint)

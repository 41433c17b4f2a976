"""Settles whether a bracket after a value is a factor, as in y(1 - y), or the point of the value, as in L(w + u)."""

from __future__ import annotations

import re
from collections.abc import Sequence
from typing import TYPE_CHECKING

from derive.core.errors import SheetError
from derive.core.operations import DERIVATIVES
from derive.syntax.latex import command_tables, forms
from derive.syntax.latex.pieces import RELATIONS, Piece, split
from derive.syntax.parse_tree import Syntax

if TYPE_CHECKING:
    from derive.syntax.latex.grammar import Grammar


def at_arguments(reader: Grammar, name: Syntax, first: Piece) -> Syntax:
    """A name with the bracket after it, if that holds arguments: L(w) is L, and L(v) is L at w = v."""
    if not reader.sees_arguments("(", "["):
        return name
    start, reads, is_scalar = reader.position, reader.context.reads(name.text), reader.shape(name).is_scalar
    is_operator = name.text == "E" and reader.sees("[") or first.kind == "word" or first.style
    if not reads and is_scalar and is_operator and name.text.isupper() and len(name.text) == 1:
        reader.enclosed()
        raise reader.ambiguous(first, "a product", "an operator such as an expectation", "write \\cdot for a product")
    if not reads or reader.sees("[") and not is_scalar:
        return name
    inside = reader.enclosed()
    if len(split(inside, "at", *RELATIONS)) > 1:
        reader.position = start
        return name
    stretches = split(inside, ",", ";")
    is_variable = len(stretches[0]) == 1 and stretches[0][0].text in reads
    # Nobody brackets a lone symbol to multiply by it. But in (W_1)_{ij} the brackets are for the subscript.
    is_argument = len(stretches) > 1 or _is_one_symbol(stretches[0]) and (is_variable or not reader.sees("_"))
    values = [reader.whole(stretch) for stretch in stretches]
    if is_argument and all(value.kind == "name" and value.text in reads for value in values):
        _declare(reader, name, values, first)
        return name
    variables = reader.applied.get(name.text)
    if not is_argument:
        variables = _if_argument(reader, name, values[0], first)
        if not variables:
            reader.position = start
            return name
    variables = variables or [_variable_like(reader, name, value, first) for value in values]
    if len(variables) != len(values):
        raise reader.error(f"{name.text} has {len(variables)} arguments elsewhere in the formula", first)
    return forms.call("at", name, *[forms.compared("=", *pair) for pair in zip(variables, values)])


def _declare(reader: Grammar, name: Syntax, variables: list[Syntax], first: Piece) -> None:
    """Records that the name is written as a function of these variables. Raises if they could be a point instead."""
    earlier = reader.applied.get(name.text, variables)
    others = [one.text for one, other in zip(earlier, variables) if one.text != other.text]
    reads = reader.context.reads(name.text)
    # In L(w^*), where L reads both w and w_star.
    stems = [(variable.text.split("_")[0].rstrip("0123456789"), variable.text) for variable in variables]
    others += [stem for stem, full in stems if stem != full and stem in reads and len(variables) == 1]
    if len(variables) == 1 and not _is_argument_by_custom(variables[0].text) and not _is_varied(reader, variables[0]):
        # In f(c), where f reads both x and c.
        alike = [one for one in reader.variables_of(name) if _is_argument_by_custom(one.text)]
        others += [one.text for one in alike if reader.may_be_alike(one, variables[0])]
    if others:
        hint = f"write {name.text} alone, or \\left. {name.text} \\right|_{{… = …}}"
        raise reader.ambiguous(first, f"{name.text} itself", f"its value at another {others[0]}", hint)
    reader.applied[name.text] = variables


def _is_argument_by_custom(name: str) -> bool:
    return name.split("_")[0].rstrip("0123456789") in ("u", "v", "w", "x", "z", "theta")


def _is_varied(reader: Grammar, variable: Syntax) -> bool:
    """Whether the formula differentiates or optimises by it."""
    operator = r"(\\partial|∂|\bd|\\nabla|∇|min|max)\}?[\s_{]*(\\\w+[\s{]+)?\\?"
    return bool(re.search(rf"{operator}{re.escape(variable.text)}(?![A-Za-z])", reader.source.text))


def _if_argument(reader: Grammar, name: Syntax, value: Syntax, first: Piece) -> list[Syntax]:
    """The variable for which the one value in brackets stands; none if it is a factor."""
    stated = reader.applied.get(name.text, [])
    is_own = reader.shape(value).is_scalar and forms.mentions(value, name.text)
    fitting = _candidate_variables(reader, name, value, stated)
    if stated and (fitting or len(stated) > 1) and not is_own:
        return stated
    if not fitting:
        return []
    if reader.choice(first.start, ["point", "factor"], _product_or_point(reader, name, first)) == "factor":
        return []
    reader.is_guess |= len(fitting) > 1
    return fitting[:1]


def _candidate_variables(reader: Grammar, name: Syntax, value: Syntax, stated: Sequence[Syntax] = ()) -> list[Syntax]:
    """The variables of the definition for which the value could plausibly stand."""
    variables = stated or reader.variables_of(name)
    alike = [variable for variable in variables if reader.may_be_alike(variable, value)]
    if named := [variable for variable in alike if forms.mentions(value, variable.text)]:
        return named
    if reader.shape(value).is_scalar:
        # Not so for y(1 - y), nor where there is no telling which variable would be meant.
        is_plausible = len(variables) == 1 and not forms.mentions(value, name.text)
    else:
        is_plausible = reader.shape(name).is_column
    return alike if is_plausible or stated else []


def _variable_like(reader: Grammar, name: Syntax, value: Syntax, first: Piece) -> Syntax:
    variables = reader.variables_of(name)
    fitting = [variable for variable in variables if reader.shape(variable) == reader.shape(value)]
    if len(fitting) != 1 or reader.shape(value).is_scalar and len(variables) > 1:
        raise _product_or_point(reader, name, first)
    return fitting[0]


def _product_or_point(reader: Grammar, name: Syntax, first: Piece) -> SheetError:
    hint = f"write \\cdot for a product, or \\left. {name.text} \\right|_{{… = …}}"
    return reader.ambiguous(first, "a product", f"the value of {name.text} at a point", hint)


def refuse_if_argument(reader: Grammar, last: Syntax) -> None:
    """Refuses a bracket that could be the argument of the factor before it, as in p(x), L^2(w) or \\frac{df}{dx}(0)."""
    if reader.previous.start in reader.choices:
        return  # It is being tried as a factor.
    first, start, head = reader.peek(), reader.position, last
    is_listed = reader.previous.text in (")", "]") and last.kind in ("name", "number", "index")
    while head.text in ("^", "'") and head.args:
        head = head.args[0]
    inside = reader.enclosed()
    is_derivative = head.kind == "call" and head.text in DERIVATIVES
    # The brackets of (W_1)_{ij} and (w^*)^T are there for the script.
    if _is_one_symbol(inside) and not (reader.sees("_") or reader.sees("^") and len(inside) > 2):
        is_named = head.kind == "name" or is_derivative
        is_applied = is_named or inside[0].kind != "digit" and any(part.kind == "name" for part in last.walk())
        could_be = is_applied and not is_listed and (first.text == "(" or is_named)
    elif len(split(inside, ",", ";")) > 1 or head is last and not is_derivative:
        could_be = False
    elif is_derivative:
        value, variable = reader.whole(inside), head.args[1]
        could_be = forms.mentions(value, variable.text) and reader.may_be_alike(variable, value)
    else:
        is_scalar = head.kind == "name" and reader.context.reads(head.text) and reader.shape(head).is_scalar
        could_be = bool(is_scalar and _candidate_variables(reader, head, reader.whole(inside)))
    if could_be:
        hint = "write \\cdot for a product, or \\left. … \\right|_{… = …}"
        raise reader.ambiguous(first, "a factor", "the argument of what is before it", hint)
    reader.position = start


def _is_one_symbol(stretch: Sequence[Piece]) -> bool:
    """Whether the pieces are one symbol with its accents and marks, or one numeral."""
    if stretch and all(piece.kind == "digit" or piece.text == "." for piece in stretch):
        return True
    rest = stretch[1:] if stretch and stretch[0].text in command_tables.ACCENTS else stretch
    is_marked = all(
        sign.text == "_" or sign.text == "^" and (mark.text == "*" or bool(mark.parts) and mark.parts[0].text in "([")
        for sign, mark in zip(rest[1::2], rest[2::2])
    )
    return len(rest) % 2 == 1 and rest[0].kind in ("letter", "word") and is_marked

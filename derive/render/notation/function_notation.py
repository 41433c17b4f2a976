"""The functions that work entry by entry."""

from __future__ import annotations

from itertools import islice
from typing import TYPE_CHECKING

from derive.core import build
from derive.core.functions import FUNCTIONS
from derive.core.names import GREEK
from derive.core.tree import Node
from derive.render.layout.boxes import Fence, Glyph, Root, Row, Scripts
from derive.render.notation.precedence import (
    ATOM,
    POWER,
    Form,
    function_call,
)

if TYPE_CHECKING:
    from derive.render.notation.notation import Notation

_SPELLINGS = {"relu": "ReLU", "sign": "sgn"}
_BARS = {"abs": "||", "floor": "⌊⌋", "ceil": "⌈⌉"}
# In ems: past this, an exponential is written as a function.
_WIDEST_EXPONENT = 9


def function(notation: Notation, node: Node) -> Form:
    name, argument = node.function, node.args[0]
    if name in notation.shown:
        return function_call(notation.name(name).box, notation.boxes(node.args))
    if name == "exp" and "e" not in notation.names and not notation.in_script and _is_small_exponent(argument):
        euler, exponent = Form(Glyph("e", "word")), notation.script(argument)
        if exponent.width < _WIDEST_EXPONENT:
            return euler if argument is build.ONE else euler.with_superscript(exponent)
    if name == "factorial":
        return Form(Row(notation.form(argument).operand(ATOM).box, Glyph("!")), POWER)
    boxes = notation.boxes(node.args)
    if name == "sqrt":
        # Of a matrix, a radical would be the matrix square root.
        is_plain = node.shape.is_column or node.shape.is_row
        return Form(Root(boxes[0]), POWER) if is_plain else function_call(name, boxes)
    # Bars around a vector or a matrix would be its length or its determinant.
    if name in _BARS and (node.is_scalar or name != "abs"):
        return Form(Fence(boxes[0], *_BARS[name]))
    if name in ("log2", "log10"):
        return function_call(Scripts(Glyph("log", "function"), Glyph(name[3:], "number")), boxes)
    written, order = FUNCTIONS[name].latex[1:], FUNCTIONS[name].order
    if written not in GREEK:
        return function_call(written or _SPELLINGS.get(name, name), boxes)
    if written in notation.names:
        return function_call(name, boxes)
    letter = Glyph(GREEK[written], "letter")
    primes = Glyph("′" * order) if order < 3 else Fence(Glyph(str(order), "number"))
    return function_call(Scripts(letter, None, primes) if order else letter, boxes)


def _is_small_exponent(exponent: Node) -> bool:
    parts = list(islice(exponent.walk(), 12))
    is_flat = not any(part.op in ("fold", "reduce", "matrix") or part.function == "exp" for part in parts)
    return exponent.is_scalar and len(parts) < 12 and is_flat

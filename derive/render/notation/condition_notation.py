"""Comparisons, logic and indicators."""

from __future__ import annotations

from typing import TYPE_CHECKING

from derive.core.by_cases import rows_of
from derive.core.idioms import as_condition
from derive.core.tree import Node
from derive.render.layout.boxes import Array, Fence, Glyph, Row, Scripts
from derive.render.layout.rows import SPACE
from derive.render.notation.precedence import (
    AND,
    ATOM,
    OR,
    RELATION,
    SUM,
    Form,
)

if TYPE_CHECKING:
    from derive.render.notation.notation import Notation

RELATIONS = {"<=": "≤", ">=": "≥", "!=": "≠"}


def relation(sign: str) -> Glyph:
    return Glyph(RELATIONS.get(sign, sign), "relation")


def comparison(notation: Notation, node: Node) -> Form:
    left, right = (notation.form(arg).first_operand(SUM).box for arg in node.args)
    return Form(Row(left, relation(node.relation), right), RELATION)


def logic(notation: Notation, node: Node) -> Form:
    word = Glyph(node.kind, "text")
    if node.kind == "not":
        return Form(Row(word, SPACE, notation.condition(node.args[0]).operand(ATOM).box), RELATION)
    level = AND if node.kind == "and" else OR
    operands = [
        notation.condition(arg).first_operand(level if arg.op == "logic" and arg.kind == node.kind else RELATION).box
        for arg in node.args
    ]
    return Form(Row(*[item for operand in operands for item in (SPACE, word, SPACE, operand)][3:]), level)


def by_cases(notation: Notation, node: Node) -> Form:
    """The values behind a brace, each with its condition."""
    rows = []
    with notation.style(in_matrix=True):
        for condition, value in rows_of(node):
            if condition is None and value.op == "div" and value.args[1].op in ("compare", "logic"):
                value, condition = value.args  # Where this fails too, there is no value.
            words = [Glyph("if", "text"), SPACE, _entry_by_entry(notation, condition).box] if condition else []
            rows.append([notation.form(value).box, Row(*words or [Glyph("otherwise", "text")])])
    return Form(Array(rows, "{", "", "l"), RELATION)


def _entry_by_entry(notation: Notation, condition: Node) -> Form:
    """The product of two arrays of truth values is their `and`, and so on."""
    return notation.condition(as_condition(condition) or condition)


def indicator(notation: Notation, node: Node) -> Form:
    """A condition as a value, 1 or 0."""
    is_delta = node.relation == "=" and all(
        arg.op == "local" and arg.is_scalar and len(arg.name) == 1 for arg in node.args
    )
    if is_delta and "delta" not in notation.names:
        notation.signs_used["δ"] = None
        return Form(Scripts(Glyph("δ", "letter"), Row(*notation.boxes(node.args))))
    notation.signs_used["indicator"] = None
    return Form(Row(Glyph("1", "number", "bold"), Fence(notation.condition(node).box, "[", "]")))

"""An iteration, as a recurrence with its start."""

from __future__ import annotations

from typing import TYPE_CHECKING

from derive.core import build
from derive.core.names import split_label
from derive.core.operations import DERIVATIVES, REBINDERS
from derive.core.tree import Node
from derive.render.layout.boxes import Box, Fence, Glyph, Row
from derive.render.layout.rows import listed, words
from derive.render.notation.condition_notation import relation
from derive.render.notation.matrix_notation import selector
from derive.render.notation.precedence import ATOM, SUM, Form

if TYPE_CHECKING:
    from derive.render.notation.notation import Notation


def iteration(notation: Notation, node: Node) -> Form:
    with notation.binding(node.args[::3]):
        parts = _numbered(notation, node) if _can_be_numbered(notation, node) else _assigned(notation, node)
    return Form(Fence(Row(*parts)))


def _can_be_numbered(notation: Notation, node: Node) -> bool:
    """Whether it counts from 1, and its updates show every place at which they read a state."""
    (index, source, condition), *others = node.loops
    if others or condition is not build.ALWAYS or source.op != "span" or source.args[0] is not build.ONE:
        return False
    states = {state.name for state, _, _ in node.states}
    for _, _, update in node.states:
        hidden = [part.args[0] for part in update.walk() if part.op == "call"]
        if update.contains(*DERIVATIVES, *REBINDERS) or any(
            free.name in states for each in hidden for free in each.free
        ):
            return False
        if any(
            split_label(free.name)[0] in notation.report.formulas for free in update.free if free.name not in states
        ):
            return False
    return index.name not in states and states.isdisjoint(notation.shown) and all("^" not in name for name in states)


def _numbered(notation: Notation, node: Node) -> list[Box]:
    """x⁽ⁿ⁾ where x⁽⁰⁾ = a, x⁽ᵗ⁾ = f(x⁽ᵗ⁻¹⁾)"""
    ((index, source, _),) = node.loops

    def at(state: Node, step: Node) -> Form:
        return notation.name(state.name).with_superscript(Fence(notation.script(step)))._replace(level=ATOM)

    starts = [
        Row(at(state, build.ZERO).box, relation("="), notation.form(start).box) for state, start, _ in node.states
    ]
    with notation.printing({state: at(state, build.sub(index, build.ONE)) for state, _, _ in node.states}):
        updates = [Row(at(state, index).box, relation("="), notation.form(new).box) for state, _, new in node.states]
    first = node.states[0][0]
    earlier = [at(first, build.ZERO).box, Glyph("…")] * (node.op == "iterates")
    result = listed([*earlier, at(first, source.args[1]).box])
    return [result, *words(" where ").items, listed([*starts, *updates])]


def _assigned(notation: Notation, node: Node) -> list[Box]:
    """w after w ← e for t = 1, …, T from w = v"""

    def assigned(sign: str, name: Node, value: Node) -> Box:
        return Row(notation.form(name).box, relation(sign), notation.form(value).first_operand(SUM).box)

    parts = [notation.form(node.states[0][0]).box, *words(" after " if node.op == "iterate" else " throughout ").items]
    parts.append(listed([assigned("←", name, update) for name, _, update in node.states]))
    for variable, source, condition in node.loops:
        if source.op == "span":
            first, last = notation.boxes(source.args)
            values = Row(relation("="), listed([first, Glyph("…"), last]))
        else:
            values = Row(relation("∈"), selector(notation, source))
        parts += [*words(" for ").items, Row(notation.form(variable).box, values)]
        if condition is not build.ALWAYS:
            parts += [*words(" if ").items, notation.condition(condition).box]
    if starts := [assigned("=", name, start) for name, start, _ in node.states if start is not name]:
        parts += [*words(" from ").items, listed(starts)]
    return parts

"""Probabilities, expectations and distributions."""

from __future__ import annotations

from typing import TYPE_CHECKING

from derive.core.queries import Query, bases_of, indicated, is_event
from derive.core.tree import Node
from derive.render.layout.boxes import Box, Fence, Glyph, Row, Scripts
from derive.render.layout.rows import listed, words
from derive.render.notation.condition_notation import relation
from derive.render.notation.precedence import LOOSE, Form, function_call

if TYPE_CHECKING:
    from derive.render.notation.notation import Notation

_LETTERS = {"P": "P", "density": "p", "distribution": "p", "entropy": "H", "information": "I", "count": "N"}
_BETWEEN = {"information": Glyph(";", "comma"), "KL": relation("‖")}


def query(notation: Notation, node: Node) -> Form:
    asked = Query.of(node)
    if not asked.subjects:
        return Form(Glyph(_LETTERS[asked.kind], "letter"))

    def written(part: Node, as_event: bool) -> Box:
        if as_event and part.relation == "=" and part.args[0] is part.args[1]:
            return notation.form(part.args[0]).box
        return (notation.condition(part) if as_event and is_event(part) else notation.form(indicated(part))).box

    subjects = [written(part, asked.kind in ("P", "density", "count")) for part in asked.subjects]
    if asked.kind == "independent":
        return _independence(notation, asked, subjects, [written(part, True) for part in asked.conditions])
    inside = Row(subjects[0], _BETWEEN[asked.kind], subjects[1]) if asked.kind in _BETWEEN else listed(subjects)
    if asked.conditions:
        inside = Row(inside, relation("∣"), listed([written(part, True) for part in asked.conditions]))
    if asked.kind == "variable":
        return Form(inside, LOOSE)
    if asked.kind == "E":
        return Form(Row(Glyph("E", "letter", "double"), Fence(inside, "[", "]")))
    letter = _LETTERS.get(asked.kind)
    # An upright H is not the sheet's own H. In p(x = 1) there is no doubt.
    is_plain = letter not in notation.names or all(
        len(set(part.args)) > 1 and is_event(part) for part in asked.subjects
    )
    head = Glyph(letter, "letter") if letter and is_plain else letter or asked.kind
    # Where a page has both bits and nats, each must say which it is.
    if asked.base and len(bases_of(notation.report.labels.values())) > 1:
        marked = Scripts(Glyph(head, "function") if isinstance(head, str) else head, notation.script(asked.base))
        return function_call(marked, [inside])
    return function_call(head, [inside])


def _independence(notation: Notation, asked: Query, sides: list[Box], given: list[Box]) -> Form:
    for place, side in enumerate(asked.subjects):
        if side.op == "groups":
            sides[place] = Fence(listed(notation.boxes(side.args)))
    if len(sides) == 2:
        return Form(Row(sides[0], relation("⊥"), sides[1], *([relation("∣"), listed(given)] if given else [])), LOOSE)
    opening = words("the entries of ").items * (len(sides) == 1)
    ending = (*words(" given ").items, listed(given)) if given else ()
    return Form(Row(*opening, listed(sides), *words(" are mutually independent").items, *ending), LOOSE)


def law(notation: Notation, node: Node) -> Form:
    is_normal = node.name.endswith("Normal")
    return function_call(Glyph("N", "letter", "script") if is_normal else node.name, notation.boxes(node.args))


def drawn(notation: Notation, node: Node) -> Form:
    """x ∼ law, and the ranges of its indices."""
    target, stated, *ranges = node.args
    if stated.name == "Density":
        density, low, high = notation.boxes(stated.args)
        interval = Fence(listed([low, high]))
        box = Row(notation.form(target).box, *words(" has the density ").items, density, *words(" on ").items, interval)
    elif stated.name == "Empirical":
        table, *weights = notation.boxes(stated.args)
        columns = Fence(listed(notation.boxes(target.args))) if target.op == "matrix" else notation.form(target).box
        ending = [*words(", with the weights ").items, *weights] if weights else []
        box = Row(columns, *words(" is a random row of ").items, table, *ending)
    else:
        box = Row(notation.form(target).box, relation("∼"), notation.form(stated).box)
    if ranges:
        box = Row(*box.items, *words(" for ").items, listed(notation.boxes(ranges)))
    return Form(box, LOOSE)

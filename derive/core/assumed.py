"""Makes each `assume` that mentions a search's unknown a constraint of that search, so that no reading can drop it."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace
from functools import cache

from derive.core import build
from derive.core.dependencies import Dependencies, parts_reached
from derive.core.errors import Place, SheetError
from derive.core.operations import ALL_SEARCHES
from derive.core.programme import Programme, conjuncts
from derive.core.sheet import Sheet
from derive.core.tree import Node
from derive.core.unparse import brief


def with_assumed_constraints(sheet: Sheet) -> Sheet:
    if not sheet.assumptions:
        return sheet
    places = dict(sheet.places)

    @cache
    def constrained(typed: Node) -> Node:
        node = build.rebuild(typed, list(map(constrained, typed.args)))
        if node.op in ALL_SEARCHES and (more := [kept for kept, *_ in _bearing(sheet, node) if kept]):
            programme = Programme.of(node)
            implied = tuple(dict.fromkeys([*programme.implied, *map(constrained, more)]))
            node = programme._replace(implied=implied).like(node)
        if typed in places:
            places.setdefault(node, places[typed])
        return node

    return replace(sheet.mapped(constrained), places=places)


def refuse_unkept_assumptions(sheet: Sheet, search: Node) -> None:
    for kept, condition, place, name in _bearing(sheet, search):
        if kept is None:
            raise SheetError(
                f"this search can't keep to the assumption {brief(condition)} on line {place.line}, which restricts "
                f"{name.name}. Write it in terms of {name.name}, and without a search for {name.name}",
                node=search,
            )


def _bearing(sheet: Sheet, search: Node) -> Iterator[tuple[Node | None, Node, Place, Node]]:
    """Each assumption on an unknown: as a constraint if it can be one, as typed, its place, and the name."""
    formulas = {name: sheet.formula_or_given(name) for name in sheet.definitions}
    typed, unknowns = Dependencies(formulas.get), Programme.of(search).unknowns
    moved: dict[Node, Node | None] = {unknown: None for unknown in unknowns if unknown.op == "name"}
    # A search for an entry reaches its name through an `at`.
    if unknowns[0].op == "local" and "_entry" in unknowns[0].name:
        passed = [pair for part in search.walk() if part.op == "at" for pair in part.bindings[: part.typed_count]]
        moved = {name: value for name, value in passed if name.op == "name" and unknowns[0] in value.free}
    for name, value in moved.items():
        # What is assumed of a symbol restricts each name that is computed from it.
        symbols = {other for other in typed.of(name) if other not in sheet.definitions and not sheet.is_size(other)}
        for condition, place in ((part, place) for whole, place in sheet.assumptions for part in conjuncts(whole)):
            if name.name not in typed.of(condition):
                if not symbols.isdisjoint(typed.of(condition, frozenset(other.name for other in moved))):
                    yield None, condition, place, name
                continue
            inner = [part for part in parts_reached(condition, formulas.get) if part.op in ALL_SEARCHES]
            is_circular = any(name in Programme.of(part).unknowns or (value and name in part.free) for part in inner)
            sides = [build.at(side, {name: value}) if value and side.free else side for side in condition.args]
            yield None if is_circular else build.rebuild(condition, sides), condition, place, name

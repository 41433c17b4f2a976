"""Refuses a search that an `assume` bears on: the search would range over points that the sheet rules out."""

from __future__ import annotations

from derive.core.dependencies import Dependencies
from derive.core.errors import SheetError
from derive.core.sheet import Sheet
from derive.core.tree import Node
from derive.core.unparse import brief


def refuse_assumed_unknown(sheet: Sheet, search: Node) -> None:
    typed = Dependencies({name: definition.formula for name, definition in sheet.definitions.items()}.get)
    unknown = search.args[0]
    # A search for an entry, or for a local, reaches a name through an `at`.
    passed = [pair for part in search.walk() if part.op == "at" for pair in part.bindings[: part.typed_count]]
    moved = [unknown] if unknown.op == "name" else [name for name, value in passed if unknown in value.free]
    for name in moved:
        # What is assumed of a symbol restricts each name that is computed from it.
        symbols = [other for other in typed.of(name) if other not in sheet.definitions and not sheet.is_size(other)]
        for condition, place in sheet.assumptions:
            if name.op == "name" and not typed.of(condition).keys().isdisjoint([name.name, *symbols]):
                raise SheetError(
                    f"{search.op} can't keep to the assumption {brief(condition)} on line {place.line}, which "
                    f"restricts {name.name}. A search keeps only to a declaration: positive, nonnegative or integer",
                    node=search,
                )

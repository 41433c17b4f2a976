"""Replaces each derivative in a tree by its formula."""

from __future__ import annotations

from derive.calculus.dependencies import Dependencies
from derive.language import build
from derive.language.errors import SheetError
from derive.language.sheet import Sheet
from derive.language.steps import Step
from derive.language.tree import DERIVATIVES, Node


class Lowering:
    def __init__(self, sheet: Sheet) -> None:
        self.sheet = sheet
        self.dependencies = Dependencies(self.formula)
        self._lowered: dict[Node, Node] = {}

    def formula(self, name: str) -> Node | None:
        definition = self.sheet.definitions.get(name)
        typed = definition and (definition.formula or definition.given)
        return self.lower(typed) if typed else None

    def lower(self, node: Node) -> Node:
        if not node.args:
            return node
        if node not in self._lowered:
            if node.op in DERIVATIVES:
                raise SheetError("derivatives land in a few minutes", node=node)
            self._lowered[node] = build.rebuild(node, [self.lower(arg) for arg in node.args])
        return self._lowered[node]

    def derivation(self, node: Node) -> tuple[Step, ...]:
        return ()

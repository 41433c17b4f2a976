"""Refuses a sheet that is short as typed but vast once its definitions and functions are put in."""

from __future__ import annotations

from collections.abc import Mapping

from derive.core import limits
from derive.core.caching import cached_method
from derive.core.errors import Place, TooLarge
from derive.core.operations import SUBSTITUTIONS
from derive.core.sheet import Definition
from derive.core.tree import Node, reachable
from derive.syntax.checker.sizes import formula_of


class Growth:
    def __init__(self, definitions: Mapping[str, Definition]) -> None:
        self.definitions = definitions

    def limit(self, node: Node, place: Place) -> None:
        if self._depth(node) > limits.EXPRESSION_DEPTH:
            raise TooLarge(
                f"definitions are nested too deeply; the limit is {limits.EXPRESSION_DEPTH} operations", place
            )
        if self._copies(node) > limits.EXPANDED_CALLS:
            raise TooLarge(f"functions call one another too often; the limit is {limits.EXPANDED_CALLS:,} calls", place)

    @cached_method
    def _depth(self, node: Node) -> int:
        formula = formula_of(node, self.definitions)
        parts = [self._depth(part) for part in ([formula] if formula else node.args)]
        # The arguments of a call go in at the leaves of its body.
        stacked = parts[0] + max(parts[1:]) if node.op in SUBSTITUTIONS else max(parts, default=0)
        return stacked + (node.op != "name")

    @cached_method
    def _copies(self, node: Node) -> int:
        """How many bodies of `call` and `at` the node expands to. Definitions are shared: only the largest counts."""
        parts = list(reachable([node], lambda part: part.args[1:] if part.op in SUBSTITUTIONS else part.args))
        own = sum(1 + self._copies(part.args[0]) for part in parts if part.op in SUBSTITUTIONS)
        formulas = [formula for part in parts if (formula := formula_of(part, self.definitions))]
        return own + max(map(self._copies, formulas), default=0)

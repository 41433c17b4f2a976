"""Estimates the time of an evaluation from the tree and the sizes alone, so that limits fall alike on every machine."""

from __future__ import annotations

from collections.abc import Callable, Container, Iterable
from math import prod

from derive.core.caching import cached_method
from derive.core.dependencies import Meaning
from derive.core.operations import ITERATIONS, OPS, SUBSTITUTIONS
from derive.core.tree import Node, Shape

_PASS = 12
# A loop works out only once what does not depend on its index.
_IN_LOOP = 0.55


class Costs:
    """Costs are in about microseconds. `passes` says how many values a loop takes from its source."""

    def __init__(
        self,
        meaning: Meaning,
        dimensions: Callable[[Shape], tuple[int, int]],
        passes: Callable[[Node], int] | None = None,
    ) -> None:
        self._meaning = meaning
        self._dimensions = dimensions
        self._passes = passes or self._entries

    def of(self, nodes: Iterable[Node], known: Container[Node] = ()) -> float:
        """The cost of the nodes together and of the definitions that they read, with the values of `known` at hand."""
        seen: set[Node] = set()
        return sum(self._of(node, seen, known) for node in nodes)

    @cached_method
    def whole(self, node: Node) -> float:
        """The cost of the node with no value at hand, as under new bindings."""
        return self.of([node])

    def _entries(self, node: Node) -> int:
        rows, cols = self._dimensions(node.shape)
        return max(rows * cols, 1)

    def _of(self, node: Node, seen: set[Node], known: Container[Node]) -> float:
        cost = OPS[node.op].cost
        if node in seen or node in known or not cost.fixed:
            return 0
        seen.add(node)
        entries, operands = self._entries(node), node.args
        own: float = cost.fixed + entries * cost.per_entry
        if node.op == "name":
            meaning = self._meaning(node.name)
            return own + (self._of(meaning, seen, known) if meaning else 2 * entries)
        if node.op == "fold":
            return own + self._passes(node.args[1]) * (self._of(node.args[2], seen, known) * _IN_LOOP + _PASS)
        if node.op in ITERATIONS:
            step = sum(self.whole(update) for _, _, update in node.states)
            return own + step * prod(self._passes(source) for _, source, _ in node.loops)
        if node.op in SUBSTITUTIONS:
            own, operands = own + self.whole(node.args[0]), node.args[2::2]
        if cost.per_product:
            own += entries * self._dimensions(node.args[0].shape)[1] * cost.per_product
        if cost.cubic:
            own += cost.cubic * self._entries(node.args[0]) ** 1.5
        return own + sum(self._of(operand, seen, known) for operand in operands)

"""Counts the work of one trial from the tree and the sizes alone, so that every machine stops at the same trial."""

from __future__ import annotations

from collections.abc import Callable, Iterable

from derive.calculus.derived import Derived
from derive.core.operations import SOLVED
from derive.core.tree import Node, Shape

# In units of about a microsecond on a current machine.
_TRIAL = 60
_NODE = 12
_ENTRY = 1
_FUNCTION_ENTRY = 25
# A loop works out only once what does not depend on its index.
_IN_LOOP = 0.55
_SEARCH = 30_000
_CUBIC = {"inv": 0.1, "det": 0.1, "rank": 0.1, "pinv": 1.0, "matpow": 0.5, "eigenvalues": 40.0, "eigenvectors": 160.0}


class Effort:
    def __init__(self, derived: Derived, dimensions: Callable[[Shape], tuple[int, int]]) -> None:
        self.derived = derived
        self.dimensions = dimensions

    def of_trial(self, nodes: Iterable[Node]) -> int:
        seen: set[Node] = set()
        return _TRIAL + round(sum(self._of(node, seen) for node in nodes))

    def _entries(self, node: Node) -> int:
        rows, cols = self.dimensions(node.shape)
        return max(rows * cols, 1)

    def _of(self, node: Node, seen: set[Node]) -> float:
        if node in seen or node.op in ("number", "local", "all"):
            return 0
        seen.add(node)
        own: float = _NODE + self._entries(node) * (_FUNCTION_ENTRY if node.op in ("map", "norm") else _ENTRY)
        match node.op:
            case "name":
                meaning = self.derived.meaning(node.name)
                return own + (self._of(meaning, seen) if meaning else 2 * self._entries(node))
            case "fold":
                return own + self._entries(node.args[1]) * (self._of(node.args[2], seen) * _IN_LOOP + _NODE)
            case "at" | "call":
                return own + self._of(node.args[0], set()) + sum(self._of(value, seen) for _, value in node.bindings)
            case "iterate" | "iterates":
                step = sum(self._of(update, set()) for _, _, update in node.states)
                for _, source, _ in node.loops:
                    step *= self._entries(source)
                return own + step
            case "matmul":
                own += self._entries(node) * self.dimensions(node.args[0].shape)[1] * 0.06
        own += _CUBIC.get(node.op, 0) * self._entries(node.args[0]) ** 1.5 if node.args else 0
        return own + _SEARCH * (node.op in SOLVED) + sum(self._of(arg, seen) for arg in node.args)

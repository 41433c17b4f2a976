"""Which names an expression reads, through definitions and past the `at` and its kin that rebind them."""

from __future__ import annotations

from derive.core.operations import REBINDERS
from derive.core.substitute import Meaning
from derive.core.tree import Node

_NONE: frozenset[str] = frozenset()


def rebound_names(node: Node) -> list[str]:
    """The names of the sheet to which this very node gives other values."""
    if node.op not in REBINDERS:
        return []
    return [arg.name for arg, bound in zip(node.args, node.scopes()) if bound is None and arg.op == "name"]


class Dependencies:
    def __init__(self, meaning: Meaning) -> None:
        self._meaning = meaning
        self._found: dict[tuple[Node, frozenset[str]], dict[str, None]] = {}
        self._rebinds: dict[Node, bool] = {}

    def of(self, node: Node, cut: frozenset[str] = _NONE) -> dict[str, None]:
        """The names that the node reads, dependencies first. Those in `cut` are neither listed nor looked into."""
        found = self._found.get((node, cut))
        if found is None:
            found = self._found[node, cut] = self._search(node, cut)
        return found

    def rebinds(self, node: Node) -> bool:
        """Whether anything in the tree gives a name another value. It does not look into definitions."""
        if node not in self._rebinds:
            self._rebinds[node] = bool(rebound_names(node)) or any(self.rebinds(arg) for arg in node.args if arg.args)
        return self._rebinds[node]

    def _search(self, node: Node, cut: frozenset[str]) -> dict[str, None]:
        if node.op == "name":
            if node.name in cut:
                return {}
            meaning = self._meaning(node.name)
            return {**(self.of(meaning, cut) if meaning else {}), node.name: None}
        found: dict[str, None] = {}
        if not self.rebinds(node):
            for variable in node.free:
                if variable.op == "name":
                    found.update(self.of(variable, cut))
            return found
        for arg, bound in zip(node.args, node.scopes()):
            if bound is not None:
                found.update(self.of(arg, cut | {variable.name for variable in bound if variable.op == "name"}))
        return found

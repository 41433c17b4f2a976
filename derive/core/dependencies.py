"""What an expression reads, through definitions and past the `at`, iterations and searches that rebind names.

`Dependencies` lists just what is read. `Reads` gives a superset as bits, in constant time a node, for the evaluators.
"""

from __future__ import annotations

import operator
from collections.abc import Callable, Container, Iterator, Sequence
from functools import reduce

from derive.core.caching import cached_method
from derive.core.operations import ALL_SEARCHES, REBINDERS
from derive.core.tree import Node, reachable

# What a name stands for; None for a symbol.
Meaning = Callable[[str], Node | None]
# The bit of `Reads` that every node has, and that the outermost scope binds.
ROOT = 1
_NONE: frozenset[str] = frozenset()


def rebound_names(node: Node) -> list[str]:
    """The names of the sheet to which this very node gives other values."""
    if node.op not in REBINDERS:
        return []
    return [arg.name for arg, bound in zip(node.args, node.scopes()) if bound is None and arg.op == "name"]


def parts_reached(node: Node, meaning: Meaning, known: Container[Node] = ()) -> Iterator[Node]:
    """Each node of the tree and of the definitions that it names, rebound or not, without entering `known`."""

    def inside(part: Node) -> list[Node]:
        definition = meaning(part.name) if part.op == "name" else None
        return [inner for inner in ([definition] if definition else part.args) if inner not in known]

    return reachable([] if node in known else [node], inside)


class Dependencies:
    """What expressions read. `narrowed` may give the parts that count as read in place of a node's arguments."""

    def __init__(self, meaning: Meaning, narrowed: Callable[[Node], Sequence[Node] | None] | None = None) -> None:
        self._meaning = meaning
        self._narrowed = narrowed

    @cached_method
    def of(self, node: Node, cut: frozenset[str] = _NONE) -> dict[str, None]:
        """The names that the node reads, dependencies first. Those in `cut` are neither listed nor looked into."""
        return {v.name: None for v in self.variables(node, cut) if v.op == "name"}

    @cached_method
    def variables(self, node: Node, cut: frozenset[str] = _NONE) -> dict[Node, None]:
        """As `of`, but as nodes, and with the free locals."""
        if node.op == "local":
            return {node: None}
        if node.op == "name":
            if node.name in cut:
                return {}
            meaning = self._meaning(node.name)
            return {**(self.variables(meaning, cut) if meaning else {}), node: None}
        parts = self._narrowed(node) if self._narrowed else None if self.rebinds(node) else node.free
        found: dict[Node, None] = {}
        for part, bound in zip(node.args, node.scopes()) if parts is None else ((part, ()) for part in parts):
            if bound:
                inner = self.variables(part, cut | {variable.name for variable in bound if variable.op == "name"})
                hidden = {variable.key for variable in bound}
                found.update({variable: None for variable in inner if variable.key not in hidden})
            elif bound is not None:
                found.update(self.variables(part, cut))
        return found

    @cached_method
    def rebinds(self, node: Node) -> bool:
        """Whether anything in the tree gives a name another value. It does not look into definitions."""
        return bool(rebound_names(node)) or any(self.rebinds(arg) for arg in node.args if arg.args)


class Reads(dict[Node, int]):
    """For each node, a bit for each variable that its value may depend on, sizes included."""

    def __init__(self, meaning: Meaning) -> None:
        self._meaning = meaning
        self._bits: dict[tuple[str, str], int] = {}

    def bit(self, variable: Node) -> int:
        return self.bit_of(variable.key)

    def bit_of(self, key: tuple[str, str]) -> int:
        return self._bits.setdefault(key, 2 << len(self._bits))

    @cached_method
    def mask(self, variables: tuple[Node, ...]) -> int:
        return reduce(operator.or_, map(self.bit, variables), 0)

    def __missing__(self, node: Node) -> int:
        mask = ROOT
        meaning = self._meaning(node.name) if node.op == "name" else None
        if node.is_variable:
            mask |= self.bit(node)
        if meaning is not None:
            mask |= self[meaning]
        elif node.op in ("name", "apply", "fold") or node.op in ALL_SEARCHES:
            for atom in node.shape.atoms:
                mask |= self[atom]
        elif node.op == "integral":
            mask = reduce(operator.or_, [self[atom] for atom in node.args[0].shape.atoms], mask)
        for arg, bound in zip(node.args, node.scopes()):
            if bound is not None:
                mask |= self[arg] & ~self.mask(bound) if bound else self[arg]
        self[node] = mask
        return mask

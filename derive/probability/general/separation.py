"""d-separation on a directed graph, which is given as the parents of each node."""

from __future__ import annotations

from collections.abc import Collection, Iterator, Mapping, Sequence

from derive.core.tree import Node, reachable

Trail = tuple[Node, ...]


class Graph:
    def __init__(self, parents: Mapping[Node, Sequence[Node]]) -> None:
        self.parents = parents
        self.children: dict[Node, list[Node]] = {node: [] for node in parents}
        for node, own in parents.items():
            for parent in own:
                self.children[parent].append(node)

    def ancestors(self, nodes: Collection[Node]) -> list[Node]:
        """With the nodes themselves."""
        return list(reachable(nodes, self.parents.__getitem__))

    def is_collider(self, before: Node, node: Node, after: Node) -> bool:
        return before in self.parents[node] and after in self.parents[node]

    def blocker(self, trail: Trail, observed: Collection[Node]) -> int | None:
        """The first place at which the trail is blocked."""
        above = self.ancestors(observed)
        for place, node in enumerate(trail[1:-1], 1):
            if node not in above if self.is_collider(*trail[place - 1 : place + 2]) else node in observed:
                return place
        return None

    def open_trail(self, starts: Collection[Node], ends: Collection[Node], observed: Collection[Node]) -> Trail | None:
        """A shortest one. Each node is visited at most twice: from a parent, and from a child."""
        above = set(self.ancestors(observed))
        pending: list[tuple[Trail, bool]] = [((node,), False) for node in starts if node not in observed]
        seen = {(trail[0], False) for trail, _ in pending}
        for trail, is_from_parent in pending:
            node = trail[-1]
            if node in ends and node not in observed:
                return trail
            moves = [(child, True) for child in self.children[node] if node not in observed]
            if node in above if is_from_parent else node not in observed:
                moves += [(parent, False) for parent in self.parents[node]]
            pending += [((*trail, after), way) for after, way in moves if (after, way) not in seen]
            seen.update(moves)
        return None

    def trails(self, starts: Collection[Node], ends: Collection[Node], observed: Collection[Node]) -> Iterator[Trail]:
        """Every trail from a start, as far as an end or the node after the one that blocks it."""
        joined = set(reachable(ends, lambda node: [*self.parents[node], *self.children[node]]))
        pending: list[Trail] = [(node,) for node in starts if node in joined]
        for trail in pending:
            if trail[-1] in ends or self.blocker(trail, observed):
                yield trail
            else:
                neighbours = (*self.parents[trail[-1]], *self.children[trail[-1]])
                pending += [(*trail, node) for node in neighbours if self._leads_on(node, ends, {*trail, *starts})]

    def _leads_on(self, node: Node, ends: Collection[Node], used: Collection[Node]) -> bool:
        def unused(own: Node) -> list[Node]:
            return [other for other in (*self.parents[own], *self.children[own]) if other not in used]

        return node not in used and any(own in ends for own in reachable([node], unused))

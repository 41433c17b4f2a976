"""The graph of a linear-Gaussian model: its variables as vectors, their parents, and the order of observations."""

from __future__ import annotations

from collections.abc import Sequence
from functools import cached_property
from typing import NamedTuple

from derive.algebra.simplify.as_written import plus, product
from derive.algebra.simplify.terms import filled
from derive.core import build
from derive.core.build import ALL, ONE, ZERO
from derive.core.caching import cached_method
from derive.core.idioms import identity_for
from derive.core.queries import whole
from derive.core.substitute import substitute
from derive.core.tree import Node, reachable
from derive.probability.gaussian.affine_terms import AffineReader, NotLinear, Term, parts_of, picked
from derive.probability.inference import Inference
from derive.probability.model.common_formulas import column, filled_with, stack

Conditions = tuple[Node, ...]


class Block(NamedTuple):
    """A variable, or a plate of numbers as one vector: its mean given its parents, and the covariance of its noise."""

    mean: Node
    noise: Node


class Split(NamedTuple):
    """Conditions as the latest observation, its value, and the earlier ones."""

    observed: Node
    value: Node
    earlier: Conditions


class Blocks:
    """Each method raises `NotLinear` where the part of the model that it reads is not linear and Gaussian."""

    def __init__(self, work: Inference) -> None:
        self.work = work
        self.reader = AffineReader(work, self._source)
        self._drawn = work.model.by_name
        self._depths: dict[Node, int | None] = {}

    @cached_method
    def _is_one_block(self, name: Node) -> bool:
        """Whether the name is drawn at once, or as a plate that reads only such names."""
        variable, *others = self._drawn[name]
        if others or variable.node is name:
            return not others and not variable.loops
        above = reachable(self.work.model.parents(variable), self.work.model.parents)
        if variable in above or not self.work.is_all_of_its_name(variable):
            return False
        return all(self._is_one_block(free) for free in variable.law.node.free if free in self._drawn)

    @cached_property
    def _pieces(self) -> dict[Node, dict[int, Node]]:
        """The entries, rows or columns in which each other name is drawn, by their positions."""
        found: dict[Node, dict[int, Node]] = {}
        for node in self.work.unrolled.variables:
            is_line = node.op == "index" and (ALL in node.args or not whole(node).shape.is_matrix)
            if is_line and (place := node.args[_axis(node)]).is_integer:
                found.setdefault(whole(node), {})[int(place.value)] = node
        return found

    def _source(self, node: Node) -> Term | None:
        name = whole(node)
        if name.op != "name":
            return None
        if name not in self._drawn:
            raise NotLinear
        if self._is_one_block(name):
            return Term(ONE, name) if node is name else None
        for variable in self._drawn[name]:
            for end in (end for _, source in variable.loops for end in source.args):
                self.reader.count(end)
        axis, places = self._places(node)
        pieces = self._pieces[name]
        if places is None and not name.shape.is_matrix:
            return None
        if places is None or any(place not in pieces for place in places):
            raise NotLinear
        across = ALL if node is name or not name.shape.is_matrix else node.args[3 - axis]
        if self.work.is_random(across):
            raise NotLinear
        if len(places) == 1:
            return Term(ONE, pieces[places[0]], across)
        return Term(ONE, build.matrix(picked(column(pieces[place]), across) for place in places))

    def _places(self, node: Node) -> tuple[int, Sequence[int] | None]:
        """The argument of an index that counts the name's pieces, and the pieces that the node holds."""
        name = whole(node)
        if name not in self._pieces:
            raise NotLinear
        axis = _axis(next(iter(self._pieces[name].values())))
        pick = ALL if node is name else node.args[axis]
        if pick is ALL or pick.op == "span":
            ends = (ONE, build.size_node(name.shape[axis - 1])) if pick is ALL else pick.args
            first, last = map(self.reader.count, ends)
            return axis, None if first is None or last is None or last < first else range(first, last + 1)
        places = [self.reader.count(entry) for entry in (pick.args if pick.op == "matrix" else [pick])]
        return axis, None if None in places else [place for place in places if place is not None]

    @cached_method
    def block(self, node: Node) -> Block:
        variable = self._drawn[node][0] if node in self._drawn else self.work.unrolled.variables[node]
        if not variable.law.is_normal or self.work.is_random(variable.law.node.args[1]):
            raise NotLinear
        mean, noise = variable.law.node.args
        if not variable.loops:
            return Block(mean, noise)
        ((index, source),) = variable.loops
        fixed = substitute(mean, {name: filled("zeros", name) for name in mean.free if name in self._drawn})
        terms = self.reader.listed(mean, index, source)
        parts = [product(term.coefficient, picked(column(term.source), term.picks)) for term in terms]
        if self.reader.tidy.terms(fixed):
            parts.append(self.reader.vector(self.reader.tidy.visit(fixed), index, source))
        if index in noise.free:
            return Block(
                plus(parts) or filled("zeros", node), build.make("diag", self.reader.vector(noise, index, source))
            )
        return Block(plus(parts) or filled("zeros", node), product(noise, identity_for(node)))

    @cached_method
    def blocks(self, node: Node) -> tuple[Node, ...]:
        """Those that an affine expression reads."""
        if node.shape.is_matrix and whole(node) in self._drawn and (places := self._places(node)[1]):
            pieces = self._pieces[whole(node)]
            if all(place in pieces for place in places):
                return tuple(pieces[place] for place in places)
        sources = [term.source for term in self.reader.terms(node)]
        found = [block for source in sources for part in parts_of(source) for block in self.blocks(part)]
        return tuple(dict.fromkeys([*found, *[source for source in sources if not parts_of(source)]]))

    @cached_method
    def parents(self, block: Node) -> tuple[Node, ...]:
        return self.blocks(self.block(block).mean)

    def depth(self, block: Node) -> int:
        if block not in self._depths:
            self._depths[block] = None
            self._depths[block] = 1 + max(map(self.depth, self.parents(block)), default=0)
        if (depth := self._depths[block]) is None:
            raise NotLinear
        return depth

    @cached_method
    def upstream(self, nodes: tuple[Node, ...]) -> frozenset[Node]:
        """The blocks that the expressions or the conditions read, and their ancestors."""
        sides = [self._sides(node)[0] if node.op in ("compare", "logic") else node for node in nodes]
        read = [block for side in sides for block in self.blocks(side)]
        for block in read:
            self.depth(block)
        return frozenset(reachable(read, self.parents))

    def _sides(self, event: Node) -> tuple[Node, Node]:
        if event.relation != "=" or not self.work.is_random(event):
            raise NotLinear
        a, b = event.args if self.work.is_random(event.args[0]) else event.args[::-1]
        if a.shape != event.shape and a.is_scalar:
            raise NotLinear
        return (build.sub(a, b), ZERO) if self.work.is_random(b) else (a, b)

    @cached_method
    def split(self, conditions: Conditions) -> Split:
        """Observations of the same blocks are taken in together, and those of a chain one at a time."""
        reads = {event: self.blocks(self._sides(event)[0]) for event in conditions}
        last = max(conditions[::-1], key=lambda event: max(map(self.depth, reads[event])))
        observed, value = self._sides(last)
        if whole(observed) in self._drawn and len(reads[last]) > 1:
            axis, places = self._places(observed)
            if isinstance(places, range):
                return self._last_piece(conditions, last, axis, places)
        group = [self._sides(event) for event in conditions if reads[event] == reads[last]]
        if any(side.shape.is_matrix for side, _ in group):
            raise NotLinear
        sides = stack([column(side) for side, _ in group])
        values = stack([column(filled_with(value, side)) for side, value in group])
        return Split(sides, values, tuple(event for event in conditions if reads[event] != reads[last]))

    def _last_piece(self, conditions: Conditions, event: Node, axis: int, places: range) -> Split:
        observed, value = self._sides(event)
        name = whole(observed)
        across = observed.args[3 - axis] if observed is not name else ALL
        is_start = value.op == "index" and value.args[axis].op == "span" and value.args[axis].args[0] is ONE
        if is_start and (value.args[3 - axis] is ALL or value.args[0].shape[2 - axis].fixed == 1):
            value = value.args[0]

        def part(node: Node, first: int, last: int, others: Node = ALL) -> Node:
            pick = build.number(first) if first == last else build.span(build.number(first), build.number(last))
            return picked(node, *((pick, others) if axis == 1 else (others, pick)))

        count = len(places)
        before = build.compare("=", part(name, places[0], places[-2], across), part(value, 1, count - 1))
        piece = part(name, places[-1], places[-1], across)
        earlier = tuple(before if other is event else other for other in conditions)
        return Split(column(piece), column(filled_with(part(value, count, count), piece)), earlier)


def _axis(piece: Node) -> int:
    return 2 if piece.args[1] is ALL or whole(piece).shape.is_row else 1

"""The random variables of a sheet, and which of them each one's law reads."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator
from graphlib import CycleError, TopologicalSorter
from itertools import product
from math import prod
from typing import NamedTuple

from derive.core import build
from derive.core.errors import Place, SheetError, TooLarge, Unsettled
from derive.core.queries import Draw, whole
from derive.core.substitute import substitute
from derive.core.tree import Node, reachable
from derive.core.unparse import unparse
from derive.probability.model.common_formulas import with_positions
from derive.probability.model.stated_laws import Law

MOST_VARIABLES = 5000


class Interleaved(Unsettled):
    """Loops read one another, as a[t] and b[t] may with no cycle. Only their steps can be put in order."""


class Variable(NamedTuple):
    """One random variable; or, with loops, one for each value of their indices."""

    # A name, or an entry, a row or a column of one.
    node: Node
    law: Law
    loops: tuple[tuple[Node, Node], ...]
    place: Place


def drawn_twice(a: Variable, b: Variable) -> SheetError:
    first, second = sorted((a, b), key=lambda variable: variable.place.line)
    where = f"here and on line {first.place.line}" if first.place != second.place else "by two steps of this loop"
    return SheetError(f"{unparse(second.node)} is drawn twice, {where}", second.place)


def in_order(parents: dict[Variable, list[Variable]]) -> list[Variable]:
    """Parents first. A cycle is an error."""
    try:
        return list(TopologicalSorter(parents).static_order())
    except CycleError as error:
        if any(variable.loops for variable in error.args[1]):
            raise Interleaved("loops that read one another need their ranges in numbers") from None
        cycle = " → ".join(unparse(variable.node) for variable in error.args[1])
        raise SheetError(
            f"these variables depend on one another, in the cycle {cycle}", error.args[1][0].place
        ) from None


class Model:
    """Laws hold no definition that is random, so each parent stands in them by name."""

    def __init__(self, variables: Iterable[Variable], whole_number: Callable[[Node], int | None]) -> None:
        self.variables: dict[Node, Variable] = {}
        for variable in variables:
            if (first := self.variables.setdefault(variable.node, variable)) is not variable:
                raise drawn_twice(first, variable)
        self._whole_number = whole_number
        self.by_name: dict[Node, list[Variable]] = {}
        for variable in self.variables.values():
            self.by_name.setdefault(whole(variable.node), []).append(variable)

    @classmethod
    def of(cls, draws: Iterable[Draw], opened: Callable[[Node], Node], count: Callable[[Node], int | None]) -> Model:
        return cls((Variable(x, Law(opened(law), x), loops, place) for (x,), law, loops, place in draws), count)

    def named(self, name: Node) -> list[Variable]:
        """The variables that are the name, or parts of it."""
        return self.by_name.get(name, [])

    def read_by(self, *nodes: Node) -> list[Variable]:
        """The variables that the nodes read. An entry at a position that is not a number may be any."""
        found: dict[Variable, None] = {}
        for part in reachable(nodes, lambda part: part.args[1:] if part in self.variables else part.args):
            if part in self.variables and not self.variables[part].loops:
                found[self.variables[part]] = None
            elif part in self.variables or part.op == "name":
                found.update(dict.fromkeys(self.named(whole(part))))
        return list(found)

    def parents(self, variable: Variable) -> list[Variable]:
        """One with loops may be its own parent, as a chain is."""
        read = self.read_by(*variable.law.node.args)
        return [other for other in read if other is not variable or variable.law.node.name != "Density"]

    def ancestry(self, *nodes: Node) -> list[Variable]:
        """The variables that the nodes read and all their ancestors, parents first."""
        found = {variable: self.parents(variable) for variable in reachable(self.read_by(*nodes), self.parents)}
        graph = {own: [other for other in others if other is not own or not own.loops] for own, others in found.items()}
        order = {variable: place for place, variable in enumerate(self.variables.values())}
        return in_order(dict(sorted(graph.items(), key=lambda item: order[item[0]])))

    def _ranges(self, variable: Variable) -> list[range] | None:
        ends = [[self._whole_number(end) for end in source.args] for _, source in variable.loops]
        ranges = [range(first, last + 1) for first, last in ends if first is not None and last is not None]
        return ranges if len(ranges) == len(ends) else None

    def steps(self, variable: Variable) -> Iterator[dict[Node, Node]]:
        """The values of its loops' indices at each step; none unless every range is in numbers."""
        ranges = self._ranges(variable)
        for steps in () if ranges is None else product(*ranges):
            yield {index: build.number(step) for (index, _), step in zip(variable.loops, steps)}

    def unrolled(self) -> Model:
        """The model with a variable for each step of every loop whose range is in numbers."""
        found: list[Variable] = []
        for variable in self.variables.values():
            if not (ranges := self._ranges(variable)):
                found.append(variable)
                continue
            if len(found) + prod(max(own.stop - own.start, 0) for own in ranges) > MOST_VARIABLES:
                raise TooLarge(f"too many random variables; the limit is {MOST_VARIABLES:,}", variable.place)
            for values in self.steps(variable):
                node = substitute(variable.node, values)
                law = Law(with_positions(substitute(variable.law.node, values)), node)
                found.append(Variable(node, law, (), variable.place))
        return Model(found, self._whole_number)

"""Evaluates one goal at points, and counts the work."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from fractions import Fraction
from functools import cache, cached_property
from math import prod
from typing import NamedTuple

from derive.calculus.derived import Derived
from derive.core import build
from derive.core.cost import Costs
from derive.core.errors import SheetError, TooLarge
from derive.core.functions import FUNCTIONS
from derive.core.operations import FACTORS, OPS, SOLVED, SPECTRAL
from derive.core.sheet import resolve_size
from derive.core.tree import Node, Shape, Size
from derive.exact.linalg.declarations import missing_property
from derive.refute.goals import COUNT, Failure, Goal, Outcome, Semidefiniteness, Separation
from derive.refute.points import Grid, Point, Unknown
from derive.refute.scenes import Scene
from derive.refute.stand_ins import with_stand_ins

# The size that the count of work assumes where only the values settle it.
_USUAL_SIZE = 4
# How large a symbol may be that counts terms, steps or factors.
_LARGEST_COUNT = 1000
_MOST_ENTRIES = 100_000
# Up to so many, the entries of a point are worked on one by one.
FEW_ENTRIES = 1_000
# The cost of a trial, apart from what it evaluates.
_TRIAL_OVERHEAD = 60
# These take far longer on numbers of very different sizes.
_DELICATE = SOLVED | SPECTRAL | FACTORS
_DELICATE_BITS = 90
_MOST_TRIAL_COST = 1_500_000


class Counterexample(NamedTuple):
    trials: Trials
    point: Point
    failure: Failure


class Found(Exception):
    def __init__(self, counterexample: Counterexample) -> None:
        self.counterexample = counterexample


class Exhausted(Exception):
    """The work allowed for a stage of the search is done."""


class Trials:
    def __init__(self, derived: Derived, goal: Goal) -> None:
        """`derived` has been made testable."""
        self.derived = derived
        self.goal = goal
        self.prepare = cache(lambda node: with_stand_ins(node, derived.sheet.signatures))
        self.size_names: list[str] = []
        self.unknowns: list[Unknown] = []
        self.members = [member for member in goal.members if member.properties]
        self._gather([*goal.parts, *goal.assumptions])
        self._lowered = [derived.lower(self.prepare(node)) for node in (*goal.parts, *goal.assumptions)]
        # Every node that a trial may evaluate.
        self.nodes = list(dict.fromkeys(derived.parts(*self._lowered)))
        self.counts = self._counts()
        self._is_delicate = any(node.op in _DELICATE for node in self.nodes)
        self.allowance = 0
        self.outcomes: dict[tuple[object, ...], Outcome | None] = {}
        # The points at which the goal is defined and does not fail.
        self.passed: list[Point] = []
        # Why the first point that was admissible had no value.
        self.obstacle: SheetError | None = None
        self._costs: dict[tuple[tuple[str, int], ...], int] = {}

    def reads(self, node: Node) -> tuple[str, ...]:
        return self.derived.depends_on(self.prepare(node))

    def unknowns_in(self, node: Node) -> list[Unknown]:
        return [unknown for unknown in self.unknowns if unknown.node.name in self.reads(node)]

    @cached_property
    def bearing(self) -> tuple[set[str], list[Node]]:
        """The names and assumptions that bear on the goal. The others belong to the sheet's other claims."""
        names = {name for part in self.goal.parts for name in self.reads(part)}
        symbols = {unknown.node.name for unknown in self.unknowns}
        assumed: list[Node] = []
        for _ in range(len(self.goal.assumptions) + 1):
            shapes = [unknown.node.shape for unknown in self.unknowns if unknown.node.name in names]
            names.update(name for shape in shapes for atom in shape.atoms for name in self.reads(atom))
            read = {node: set(self.reads(node)) for node in self.goal.assumptions}
            assumed = [node for node in read if (read[node] & symbols or read[node]) & names]
            names = names.union(*map(read.__getitem__, assumed))
        return names, assumed

    def _gather(self, nodes: Iterable[Node]) -> None:
        sheet, witnesses = self.derived.sheet, {unknown.node.name: unknown for unknown in self.goal.witnesses}
        names = list(dict.fromkeys([*(name for node in nodes for name in self.reads(node)), *witnesses]))
        count = build.name(COUNT)
        for name in names:
            node = witnesses[name].node if name in witnesses else count if name == COUNT else sheet.node(name)
            names += [new for atom in node.shape.atoms for new in self.reads(atom) if new not in names]
            if name in witnesses:
                continue
            if self.derived.meaning(name) is not None:
                is_promised = sheet.properties(name) and self.derived.meaning(name) is not sheet.definitions[name].given
                self.members += [Unknown(node, sheet.properties(name))] if is_promised else []
            elif name == COUNT or sheet.is_size(name):
                self.size_names.append(name)
            else:
                self.unknowns.append(Unknown(node, sheet.properties(name)))
        order = {name: (symbol.place.line, symbol.place.column) for name, symbol in sheet.symbols.items()}
        self.unknowns.sort(key=lambda unknown: order[unknown.node.name])
        self.unknowns += witnesses.values()
        declared = [atom.name for unknown in self.unknowns for atom in unknown.node.shape.atoms] + self.size_names
        self.size_names.sort(key=lambda name: (name == COUNT, declared.index(name)))

    def _counts(self) -> list[str]:
        """The symbols that say how often something is repeated, whose size decides how long a trial takes."""
        counting = [
            node.args[place]
            for node in self.nodes
            for place in ((0,) if node.function and FUNCTIONS[node.function].recurrence else OPS[node.op].counts)
        ]
        read = {name for node in counting for name in self.derived.depends_on(node)}
        return [unknown.node.name for unknown in self.unknowns if unknown.node.name in read]

    def scene(self, point: Point) -> Scene:
        if self._is_delicate and any(_bits(grid) > _DELICATE_BITS for grid in point.grids.values()):
            raise TooLarge("the numbers were too long for an eigenvalue or a search")
        return Scene(self.derived, point, self.prepare)

    def length(self, size: Size, sizes: Mapping[str, int]) -> int | None:
        size = resolve_size(size, self.derived.sheet.definitions)
        if size.unknown:
            return None
        if all(atom.op == "name" and atom.name in sizes for atom, _ in size.terms):
            return size.constant + sum(count * sizes[atom.name] for atom, count in size.terms)
        try:
            fractions = self.scene(Point(sizes, {})).value(build.size_node(size)).fractions()
        except SheetError:
            return None
        return int(fractions[0]) if fractions else None

    def dimensions(self, shape: Shape, sizes: Mapping[str, int]) -> tuple[int, int]:
        """0 for a size that has no value."""
        return self.length(shape.rows, sizes) or 0, self.length(shape.cols, sizes) or 0

    def cost(self, sizes: Mapping[str, int]) -> int:
        key = tuple(sizes.items())
        if key not in self._costs:

            @cache
            def dimensions(shape: Shape) -> tuple[int, int]:
                is_plain = not any(
                    free.op == "local" or free.name not in sizes and self.derived.meaning(free.name) is None
                    for atom in shape.atoms
                    for free in atom.free
                )
                rows, cols = self.dimensions(shape, sizes) if is_plain else (0, 0)
                return rows or _USUAL_SIZE, cols or shape.cols.fixed or _USUAL_SIZE

            self._costs[key] = _TRIAL_OVERHEAD + round(Costs(self.derived.meaning, dimensions).of(self._lowered))
            for unknown in (*self.unknowns, *self.members):
                rows, cols = dimensions(unknown.node.shape)
                self._costs[key] += len(unknown.properties) * (15 + rows * cols) + unknown.is_symmetric * rows**3
            self._costs[key] += 3000 * isinstance(self.goal, Separation)
            if isinstance(self.goal, Semidefiniteness):
                self._costs[key] += 8 * dimensions(self.goal.parts[0].shape)[0] ** 2
        return self._costs[key]

    def entry_count(self, sizes: Mapping[str, int]) -> int:
        return sum(prod(self.dimensions(unknown.node.shape, sizes)) for unknown in self.unknowns)

    def is_out_of_reach(self, sizes: Mapping[str, int]) -> bool:
        """Whether the symbols are declared so large that even one trial would take too long."""
        entries = self.entry_count(sizes)
        if entries > _MOST_ENTRIES or (entries > FEW_ENTRIES and self.cost(sizes) > _MOST_TRIAL_COST):
            self.obstacle = TooLarge("the symbols were too large to try; give their sizes names, such as n")
            return True
        return False

    def _count_values(self, point: Point) -> dict[str, int]:
        entries = {name: point.grids[name].fractions or [Fraction(1)] for name in self.counts}
        return {name: max(abs(round(entry)) for entry in values) for name, values in entries.items()}

    def is_moderate(self, point: Point) -> bool:
        return all(count <= _LARGEST_COUNT for count in self._count_values(point).values())

    def spend(self, work: int) -> None:
        """Charges work to the allowance, and raises Exhausted once it is spent. The first trial is always allowed."""
        if self.allowance <= 0 and self.outcomes:
            raise Exhausted
        self.allowance -= work

    def outcome(self, point: Point) -> Outcome | None:
        """None if the point is not allowed, or if the goal has no certain value there."""
        key = point.key
        if key in self.outcomes:
            self.spend(100)
            return self.outcomes[key]
        counts = self._count_values(point)
        # Rounded up to a power of two, so that few costs need working out.
        rounded = {name: 2 ** min(count, _LARGEST_COUNT).bit_length() for name, count in counts.items()}
        cost = self.cost({**point.sizes, **rounded})
        is_costly = max(counts.values(), default=0) > _USUAL_SIZE and cost > self.allowance // 4
        if is_costly or not self.is_moderate(point):
            self.spend(100)
            return None
        self.spend(cost)
        outcome = None
        try:
            scene = self.scene(point)
            if self._admits(scene):
                outcome = self.goal.probe(scene)
        except SheetError as error:
            self.obstacle = self.obstacle or error
        if outcome and not outcome.failure:
            self.passed.append(point)
        self.outcomes[key] = outcome
        return outcome

    def _admits(self, scene: Scene) -> bool:
        values = [(scene.values[unknown.node.name], unknown) for unknown in self.unknowns if unknown.properties]
        return (
            not any(missing_property(value, unknown.properties) for value, unknown in values)
            and all(map(scene.holds, self.goal.assumptions))
            and not any(missing_property(scene.value(member.node), member.properties) for member in self.members)
        )

    def margin(self, point: Point) -> Fraction | None:
        """The goal's slack at the point, if it has one. Raises Found if the goal fails there."""
        outcome = self.outcome(point)
        if outcome and outcome.failure:
            raise Found(Counterexample(self, point, outcome.failure))
        return outcome.margin if outcome else None


def _bits(grid: Grid) -> int:
    return max((max(abs(x.numerator), x.denominator).bit_length() for x in grid.fractions or ()), default=0)

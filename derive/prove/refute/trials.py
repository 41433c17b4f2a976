"""Tries one goal at points, and keeps count."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from fractions import Fraction
from functools import cache
from typing import NamedTuple

from derive.calculus.derived import Derived
from derive.evaluate.declarations import missing_property
from derive.language import build
from derive.language.errors import SheetError
from derive.language.sheet import resolve_size
from derive.language.tree import Node, Shape, Size
from derive.prove.refute.effort import Effort
from derive.prove.refute.goals import Failure, Goal, Outcome, Semidefiniteness
from derive.prove.refute.points import Point, Unknown
from derive.prove.refute.scenes import Scene
from derive.prove.refute.stand_ins import with_stand_ins

# The size that the count of work assumes where only the values settle it.
_USUAL_SIZE = 4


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
        self.allowance = 0
        self.outcomes: dict[tuple[object, ...], Outcome | None] = {}
        # The points at which the goal is defined and does not fail.
        self.passed: list[Point] = []
        # Why the last point that was admissible had no value.
        self.obstacle: SheetError | None = None
        self._costs: dict[tuple[int, ...], int] = {}

    def reads(self, node: Node) -> tuple[str, ...]:
        return self.derived.depends_on(self.prepare(node))

    def _gather(self, nodes: Iterable[Node]) -> None:
        sheet, witnesses = self.derived.sheet, {unknown.node.name: unknown for unknown in self.goal.witnesses}
        names = list(dict.fromkeys([*(name for node in nodes for name in self.reads(node)), *witnesses]))
        for name in names:
            node = (
                witnesses[name].node if name in witnesses else sheet.node(name) if name[0] != "#" else build.name(name)
            )
            names += [new for atom in node.shape.atoms for new in self.reads(atom) if new not in names]
            if name in witnesses:
                continue
            if self.derived.meaning(name) is not None:
                is_promised = sheet.properties(name) and self.derived.meaning(name) is not sheet.definitions[name].given
                self.members += [Unknown(node, sheet.properties(name))] if is_promised else []
            elif name[0] == "#" or sheet.is_size(name):
                self.size_names.append(name)
            else:
                self.unknowns.append(Unknown(node, sheet.properties(name)))
        order = {name: (symbol.place.line, symbol.place.column) for name, symbol in sheet.symbols.items()}
        self.unknowns.sort(key=lambda unknown: order[unknown.node.name])
        self.unknowns += witnesses.values()
        declared = [atom.name for unknown in self.unknowns for atom in unknown.node.shape.atoms] + self.size_names
        self.size_names.sort(key=lambda name: (name[0] == "#", declared.index(name)))

    def scene(self, point: Point) -> Scene:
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
        key = tuple(sizes.values())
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

            nodes = [self.derived.lower(self.prepare(node)) for node in (*self.goal.parts, *self.goal.assumptions)]
            self._costs[key] = Effort(self.derived, dimensions).of_trial(nodes)
            if isinstance(self.goal, Semidefiniteness):
                self._costs[key] += 15 * dimensions(self.goal.parts[0].shape)[0] ** 2
        return self._costs[key]

    def spend(self, work: int) -> None:
        if self.allowance <= 0:
            raise Exhausted
        self.allowance -= work

    def outcome(self, point: Point) -> Outcome | None:
        """None if the point is not allowed, or if the goal has no certain value there."""
        key = point.key
        if key in self.outcomes:
            self.spend(100)
            return self.outcomes[key]
        self.spend(self.cost(point.sizes))
        outcome = None
        try:
            scene = self.scene(point)
            if self._admits(scene):
                outcome = self.goal.probe(scene)
        except SheetError as error:
            self.obstacle = error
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
        """Raises Found if the goal fails at the point."""
        outcome = self.outcome(point)
        if outcome and outcome.failure:
            raise Found(Counterexample(self, point, outcome.failure))
        return outcome.margin if outcome else None

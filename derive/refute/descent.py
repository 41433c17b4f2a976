"""Solves for a counterexample: it descends the claim's margin, and visits the zeros of the claim's own parts."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from contextlib import suppress
from fractions import Fraction
from functools import cached_property, partial
from math import inf

from derive.algebra.properties.degree import degree
from derive.core import build
from derive.core.errors import SheetError
from derive.core.functions import FUNCTIONS, Smoothness
from derive.core.substitute import substitute
from derive.core.tree import Node
from derive.refute.goals import Relation, unused_name
from derive.refute.line_search import closed_forms, lowest
from derive.refute.points import Entry, Point, Unknown
from derive.refute.sampler import Sampler, conjuncts, residual
from derive.refute.scenes import estimate

_Height = Callable[[Point], Fraction | None]
_Coordinate = tuple[Unknown, int]
_MOST_PARTS = 6
# With more coordinates than this a descent is rough, as pinning each to many digits would take the whole allowance.
_FEW = 3
_HIGHEST_DEGREE = 12
_ROOT_WORK = 20_000
_BESIDE = (Fraction(1, 10**3), Fraction(1, 10**12))


class Solver:
    def __init__(self, sampler: Sampler) -> None:
        self.sampler = sampler
        self.trials = sampler.trials

    def from_start(self, start: Point) -> None:
        """Raises Found, or Exhausted."""
        self.trials.margin(start)
        carried = start
        for part in self.critical_parts:
            # Each zero is sought from the last too, as a sum of squares fails only where all are zero.
            carried = self._zero(part, carried)
        measured = [point for point in self.trials.passed[-60:] if point.sizes == start.sizes]
        if any(self.trials.margin(point) is not None for point in measured[-3:]):
            self._descend(self.trials.margin, start if start in measured else measured[-1], self.trials.unknowns)

    def at_roots(self, start: Point) -> None:
        """Tries the exact roots of each part that is a polynomial in one number, which may have no closed form."""
        goal, derived = self.trials.goal, self.trials.derived
        gap = [derived.unfold(self.trials.prepare(build.sub(*goal.parts)))] if isinstance(goal, Relation) else []
        root = build.local(unused_name(derived, "t"))
        for part in (*self.critical_parts, *gap):
            unknown = next((unknown for unknown in self.trials.unknowns if list(part.free) == [unknown.node]), None)
            if unknown is None or not 3 <= degree(part, _rational_leaf) <= _HIGHEST_DEGREE:
                continue
            self.trials.spend(_ROOT_WORK)
            roots = build.make("solutions", root, substitute(part, {unknown.node: root}), build.ZERO)
            with suppress(SheetError):
                for row in range(self.trials.scene(start).value(roots).rows):
                    self.trials.margin(start.with_entry(unknown, 0, build.index(roots, build.number(row + 1))))

    @cached_property
    def critical_parts(self) -> list[Node]:
        """The expressions at whose zeros something changes: a divisor, the inside of abs, the edge of an assumption."""
        derived, goal = self.trials.derived, self.trials.goal
        found = [residual(part) or _critical(part) for node in goal.assumptions for part in conjuncts(node)]
        for node in goal.parts:
            with suppress(SheetError):
                found += [_critical(part) for part in derived.unfold(self.trials.prepare(node)).walk()]
        parts = [
            part
            for part in dict.fromkeys(found)
            if part and part.args and part.free and all(variable.op == "name" for variable in part.free)
        ]
        return sorted(parts, key=lambda part: part.depth)[:_MOST_PARTS]

    def _zero(self, part: Node, start: Point) -> Point:
        def size(point: Point) -> Fraction | None:
            self.trials.spend(min(self.trials.cost(point.sizes), 150 + 40 * part.depth))
            if not self.trials.is_moderate(point):
                return None
            with suppress(SheetError):
                return sum(
                    (estimate(number) ** 2 for number in self.trials.scene(point).value(part).cells), Fraction(0)
                )
            return None

        read = [unknown for unknown in self.trials.unknowns if unknown.node.name in self.trials.reads(part)]
        return self._descend(size, start, read[::-1], floor=Fraction(1, 10**36))

    def _descend(
        self, height: _Height, start: Point, unknowns: Sequence[Unknown], floor: Fraction | None = None
    ) -> Point:
        """Powell's method: down along each coordinate, then along the way that the whole round went."""
        coordinates = [
            (unknown, position)
            for unknown in unknowns
            if "orthogonal" not in unknown.properties
            for position in start.free_positions(unknown)
            if isinstance(start.entry((unknown.node.name, position)), Fraction)
        ]
        is_rough = len(coordinates) > _FEW and floor is None
        ways = [[Fraction(k == axis) for k in range(len(coordinates))] for axis in range(len(coordinates))]
        point = start
        for _ in range(1 if len(coordinates) == 1 else 4):
            before = point
            for way in ways:
                point = self._along(height, point, coordinates, way, is_rough)
                if floor and (reached := height(point)) is not None and reached < floor:
                    return self._settle(point, coordinates)
            went = [b - a for a, b in zip(_read(before, coordinates), _read(point, coordinates))]
            if not any(went) or len(coordinates) == 1:
                break
            largest = max(map(abs, went))
            way = [entry / largest for entry in went]
            point = self._along(height, point, coordinates, way, is_rough)
            ways = ways if is_rough else [*ways[1:], way]
        return self._settle(point, coordinates)

    def _along(
        self, height: _Height, point: Point, coordinates: list[_Coordinate], way: list[Fraction], is_rough: bool
    ) -> Point:
        """The line is measured by the coordinate that moves most, so that its round numbers are tried."""
        origin = _read(point, coordinates)
        lead = max(range(len(way)), key=lambda axis: abs(way[axis]))

        def moved(place: Fraction) -> Point:
            step = (place - origin[lead]) / way[lead]
            changes = [(axis, x + step * dx) for axis, (x, dx) in enumerate(zip(origin, way)) if dx]
            return _written(point, [coordinates[axis] for axis, _ in changes], [_short(x) for _, x in changes])

        bottoms = [moved(place) for place in lowest(lambda place: height(moved(place)), origin[lead], is_rough)]
        for other in bottoms[1:]:
            self._settle(other, coordinates)
        return min([*bottoms, point], key=partial(_rank, height))

    def _settle(self, point: Point, coordinates: list[_Coordinate]) -> Point:
        """Tries the claim at the point, at its closed form and on either side of it."""
        entries = _read(point, coordinates)
        exact = _written(point, coordinates, [next(closed_forms(entry), entry) for entry in entries])
        self.trials.margin(exact)
        self.trials.margin(point)
        for coordinate, entry in list(zip(coordinates, entries))[:_FEW]:
            for shift in (sign * step for step in _BESIDE for sign in (1, -1)):
                self.trials.margin(_written(point, [coordinate], [entry + shift]))
        return exact


_TAME = {name for name, f in FUNCTIONS.items() if f.smoothness is Smoothness.ANALYTIC and f.is_total and f.range.high}


def _critical(node: Node) -> Node | None:
    match node.op, node.args:
        case "map", (a, b):
            return build.sub(a, b)
        case "compare", (a, b):
            return build.sub(a, b)
        case "map", (a,) if node.function not in _TAME:
            return a
        case ("pow", (a, _)) | ("norm", (a,)) | ("div", (_, a)):
            return a
        case "inv" | "pinv" | "rank", (a,) if a.shape.rows == a.shape.cols:
            return build.make("det", a)
    return None


def _rational_leaf(node: Node) -> float | None:
    """For the degree of a scalar polynomial with rational coefficients."""
    if node.is_scalar and node.op in ("number", "name"):
        return node.op == "name"
    return None if node.op in ("add", "sub", "neg", "mul", "div", "pow") and node.depth < 20 else inf


def _rank(height: _Height, point: Point) -> tuple[bool, Fraction]:
    value = height(point)
    return value is None, value or Fraction(0)


def _short(value: Fraction) -> Fraction:
    return value if value.denominator.bit_length() < 200 else value.limit_denominator(2**120)


def _read(point: Point, coordinates: list[_Coordinate]) -> list[Fraction]:
    entries = (point.entry((unknown.node.name, position)) for unknown, position in coordinates)
    return [entry for entry in entries if isinstance(entry, Fraction)]


def _written(point: Point, coordinates: Sequence[_Coordinate], entries: Sequence[Entry]) -> Point:
    for (unknown, position), entry in zip(coordinates, entries):
        if "integer" in unknown.properties and isinstance(entry, Fraction):
            entry = Fraction(round(entry))
        point = point.with_entry(unknown, position, entry)
    return point

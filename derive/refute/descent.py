"""Searches for a counterexample by minimising the claim's margin, and by visiting the zeros of its subexpressions."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from contextlib import suppress
from fractions import Fraction
from functools import cached_property
from math import inf

from derive.algebra.properties.degree import degree
from derive.core import build
from derive.core.errors import SheetError
from derive.core.functions import FUNCTIONS, Smoothness
from derive.core.idioms import split_and
from derive.core.substitute import substitute
from derive.core.tree import Node
from derive.refute.goals import Relation, unused_name
from derive.refute.line_search import closed_form, local_minima
from derive.refute.points import Entry, Point, Unknown
from derive.refute.sampler import Sampler, residual
from derive.refute.scenes import estimate

_Objective = Callable[[Point], Fraction | None]
_Coordinate = tuple[Unknown, int]
_MOST_PARTS = 6
# With more coordinates than this a descent is rough, as pinning each to many digits would take the whole allowance.
_FEW = 3
_HIGHEST_DEGREE = 12
_ROOT_WORK = 20_000
_OFFSETS = (Fraction(1, 10**3), Fraction(1, 10**12))


class Descent:
    def __init__(self, sampler: Sampler) -> None:
        self.sampler = sampler
        self.trials = sampler.trials

    def from_start(self, start: Point) -> None:
        """Descends from one point. Raises Found at a counterexample, or Exhausted when the allowance is spent."""
        self.trials.margin(start)
        last_zero = start
        for part in self.critical_parts:
            # Each search starts from the last zero, as a sum of squares fails only where all its terms are zero.
            last_zero = self._find_zero(part, last_zero)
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
        found = [residual(part) or _critical_argument(part) for node in goal.assumptions for part in split_and(node)]
        for node in goal.parts:
            with suppress(SheetError):
                found += [_critical_argument(part) for part in derived.unfold(self.trials.prepare(node)).walk()]
        compound = [part for part in dict.fromkeys(found) if part and part.args and part.free]
        parts = [part for part in compound if not part.reads_locals]
        return sorted(parts, key=lambda part: part.depth)[:_MOST_PARTS]

    def _find_zero(self, part: Node, start: Point) -> Point:
        def size(point: Point) -> Fraction | None:
            self.trials.spend(min(self.trials.cost(point.sizes), 150 + 40 * part.depth))
            if not self.trials.is_moderate(point):
                return None
            with suppress(SheetError):
                cells = self.trials.scene(point).value(part).cells
                return sum((estimate(number) ** 2 for number in cells), Fraction(0))
            return None

        return self._descend(size, start, self.trials.unknowns_in(part)[::-1], floor=Fraction(1, 10**36))

    def _descend(
        self, objective: _Objective, start: Point, unknowns: Sequence[Unknown], floor: Fraction | None = None
    ) -> Point:
        """Powell's method: a line search along each coordinate, then along the net move of that pass."""
        coordinates = [
            (unknown, position)
            for unknown in unknowns
            if "orthogonal" not in unknown.properties
            for position in start.free_positions(unknown)
            if isinstance(start.entry(unknown, position), Fraction)
        ]
        is_rough = len(coordinates) > _FEW and floor is None
        directions = [[Fraction(k == axis) for k in range(len(coordinates))] for axis in range(len(coordinates))]
        point = start
        for _ in range(1 if len(coordinates) == 1 else 4):
            before = point
            for direction in directions:
                point = self._line_search(objective, point, coordinates, direction, is_rough)
                if floor and (reached := objective(point)) is not None and reached < floor:
                    return self._try_around(point, coordinates)
            net_move = [b - a for a, b in zip(_values_at(before, coordinates), _values_at(point, coordinates))]
            if not any(net_move) or len(coordinates) == 1:
                break
            largest = max(map(abs, net_move))
            direction = [entry / largest for entry in net_move]
            point = self._line_search(objective, point, coordinates, direction, is_rough)
            directions = directions if is_rough else [*directions[1:], direction]
        return self._try_around(point, coordinates)

    def _line_search(
        self,
        objective: _Objective,
        point: Point,
        coordinates: list[_Coordinate],
        direction: list[Fraction],
        is_rough: bool,
    ) -> Point:
        """A line search. It is parametrised by the coordinate that moves most, so that its round values are tried."""
        origin = _values_at(point, coordinates)
        lead = max(range(len(direction)), key=lambda axis: abs(direction[axis]))

        def moved(place: Fraction) -> Point:
            step = (place - origin[lead]) / direction[lead]
            changes = {own: _limit_digits(x + step * dx) for own, x, dx in zip(coordinates, origin, direction) if dx}
            return _with_values(point, list(changes), list(changes.values()))

        minima = [moved(place) for place in local_minima(lambda place: objective(moved(place)), origin[lead], is_rough)]
        for other in minima[1:]:
            self._try_around(other, coordinates)
        return min([*minima, point], key=lambda other: inf if (value := objective(other)) is None else value)

    def _try_around(self, point: Point, coordinates: list[_Coordinate]) -> Point:
        """Tries the claim at the point, at its closed form and on either side of it."""
        entries = _values_at(point, coordinates)
        exact = _with_values(point, coordinates, [closed_form(entry) for entry in entries])
        self.trials.margin(exact)
        self.trials.margin(point)
        for coordinate, entry in list(zip(coordinates, entries))[:_FEW]:
            for shift in (sign * step for step in _OFFSETS for sign in (1, -1)):
                self.trials.margin(_with_values(point, [coordinate], [entry + shift]))
        return exact


# Smooth, bounded and defined everywhere, so that no argument is critical.
_REGULAR = {
    name for name, f in FUNCTIONS.items() if f.smoothness is Smoothness.ANALYTIC and f.is_total and f.range.high
}


def _critical_argument(node: Node) -> Node | None:
    match node.op, node.args:
        case "map" | "compare", (a, b):
            return build.sub(a, b)
        case "map", (a,) if node.function not in _REGULAR:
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


def _limit_digits(value: Fraction) -> Fraction:
    return value if value.denominator.bit_length() < 200 else value.limit_denominator(2**120)


def _values_at(point: Point, coordinates: list[_Coordinate]) -> list[Fraction]:
    return [entry for coordinate in coordinates if isinstance(entry := point.entry(*coordinate), Fraction)]


def _with_values(point: Point, coordinates: Sequence[_Coordinate], entries: Sequence[Entry]) -> Point:
    for (unknown, position), entry in zip(coordinates, entries):
        if "integer" in unknown.properties and isinstance(entry, Fraction):
            entry = Fraction(round(entry))
        point = point.with_entry(unknown, position, entry)
    return point

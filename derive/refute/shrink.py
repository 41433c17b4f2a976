"""Makes a counterexample small and plain enough to check by hand."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import suppress
from decimal import ROUND_DOWN, ROUND_UP, Context
from fractions import Fraction
from itertools import product

from derive.core.tree import Node
from derive.refute.points import Entry, Grid, Point, Unknown, complexity
from derive.refute.sampler import Sampler
from derive.refute.stand_ins import is_coefficient
from derive.refute.trials import FEW_ENTRIES, Counterexample, Exhausted, Trials

_SIZE_ALLOWANCE = 300_000
_ENTRY_ALLOWANCE = 60_000
_FRESH_DRAWS = 80
_FEW_DIGITS = 20
_PLAIN_STYLES = ("ones", "zeros", "sparse", "sparse", "binary", "identity", "plain", "uniform")
_WHOLE_STYLES = ("sparse", "sparse", "binary", "binary", "positive", "plain", "ones", "identity", "zeros")
_MOST_TAUGHT_ENTRIES = 40
_PLAIN = tuple(map(Fraction, (0, 1, -1, 2, -2)))


def shrink(counterexample: Counterexample, sampler: Sampler) -> Counterexample:
    shrinker = _Shrinker(counterexample, sampler)
    stages = [(shrinker.entries, _ENTRY_ALLOWANCE), (shrinker.redraw, _SIZE_ALLOWANCE // 2)]
    if counterexample.failure.kind == "shape":
        stages = [(shrinker.to_ones, _ENTRY_ALLOWANCE)]
    for stage, allowance in [(shrinker.sizes, _SIZE_ALLOWANCE), *stages]:
        counterexample.trials.allowance = allowance
        with suppress(Exhausted):
            stage()
        if counterexample.trials.entry_count(shrinker.best.point.sizes) > FEW_ENTRIES:
            break
    return shrinker.best


def for_teaching(counterexample: Counterexample) -> Counterexample:
    """The example that a lecturer would choose, if there is one: vectors that are no mere numbers, and few zeros."""
    trials, point, failure = counterexample
    is_special = any(unknown.is_layout or is_coefficient(unknown.node.name) for unknown in trials.unknowns)
    if is_special or failure.kind == "shape" or trials.entry_count(point.sizes) > _MOST_TAUGHT_ENTRIES:
        return counterexample
    shrinker = _Shrinker(counterexample, Sampler(trials))
    shrinker.is_fussy = True
    for stage, allowance in ((shrinker.redraw_in_the_plane, 2 * _SIZE_ALLOWANCE), (shrinker.entries, _ENTRY_ALLOWANCE)):
        trials.allowance = allowance
        with suppress(Exhausted):
            stage()
    return shrinker.best


def _flaws(trials: Trials, point: Point) -> tuple[int, ...]:
    """What makes an example a poor one to teach from, the worst first."""
    grids = [grid for name, grid in point.grids.items() if name in trials.bearing[0]]
    sizes = [size for name, size in point.sizes.items() if name in trials.bearing[0]]
    awkward = [x for grid in grids for x in grid.entries if isinstance(x, Node) or x.denominator > 1 or abs(x) > 9]
    zeros = [grid for grid in grids if grid.entries[1:] and not any(grid.entries)]
    return sizes.count(1), bool(awkward), sum(sizes), len(zeros)


class _Shrinker:
    # Whether a point must also be no worse to teach from.
    is_fussy = False

    def __init__(self, counterexample: Counterexample, sampler: Sampler) -> None:
        self.sampler = sampler
        self.best = counterexample
        self.trials = counterexample.trials

    def _accept(self, point: Point | None) -> bool:
        """Keeps the point if the claim fails there in the same way."""
        if point and self.is_fussy and _flaws(self.trials, point) > _flaws(self.trials, self.best.point):
            return False
        outcome = self.trials.outcome(point) if point else None
        if point and outcome and outcome.failure and outcome.failure.kind == self.best.failure.kind:
            self.best = Counterexample(self.trials, point, outcome.failure)
            return True
        return False

    def sizes(self) -> None:
        for name in self.trials.size_names[::-1]:
            step = self.best.point.sizes[name] // 2
            while step > 1:
                has_shrunk = self._accept(self._resized(name, step, None))
                step = min(step, self.best.point.sizes[name] // 2) if has_shrunk else step // 2
            while any(self._accept(self._resized(name, 1, place)) for place in self._places(name)):
                pass

    def _places(self, name: str) -> list[int]:
        """Which row or column to try dropping: the last first, and for a kernel each point that has least weight."""
        size, weights = self.best.point.sizes[name], self.best.failure.direction
        places = list(reversed(range(size)))
        if len(weights) == size:
            places.sort(key=lambda place: abs(weights[place]))
        return places[:5] if size > 1 else []

    def _resized(self, name: str, less: int, place: int | None) -> Point | None:
        point = self.best.point
        sizes = {**point.sizes, name: point.sizes[name] - less}
        grids = {}
        for unknown in self.trials.unknowns:
            grid = point.grids[unknown.node.name]
            rows, cols = self.trials.dimensions(unknown.node.shape, sizes)
            if not (0 < rows <= grid.rows and 0 < cols <= grid.cols):
                return None
            places = product(_remaining(grid.rows, rows, place), _remaining(grid.cols, cols, place))
            grids[unknown.node.name] = Grid(rows, cols, tuple(grid.at(i, j) for i, j in places))
        return Point(sizes, grids)

    def entries(self) -> None:
        before = None
        while before is not self.best:
            before = self.best
            for unknown in self.trials.unknowns:
                any(self._accept(point) for point in self._simple_matrices(unknown))
            for unknown in self.trials.unknowns:
                for position in self.best.point.free_positions(unknown):
                    self._simplify(unknown, position)
            if before is not self.best:
                self.sizes()

    def to_ones(self) -> None:
        """Sets every entry to 1, since a mismatch of shapes shows whatever the entries are."""
        self._accept(self.sampler.point(self.best.point.sizes, "ones"))

    def redraw(self) -> None:
        """Draws new simple points at no larger sizes, for when shrinking has stalled at an awkward one."""
        generator = self.sampler.generator
        for _ in range(_FRESH_DRAWS):
            digits_now = _digit_count(self.best.point)
            if digits_now <= _FEW_DIGITS:
                return
            sizes = {name: generator.randint((size + 1) // 2, size) for name, size in self.best.point.sizes.items()}
            point = self.sampler.point(sizes, *_PLAIN_STYLES)
            if point and _digit_count(point) < digits_now and self._accept(point):
                self.sizes()
                self.entries()

    def redraw_in_the_plane(self) -> None:
        """Draws points of small whole numbers with sizes of 2, and keeps the plainest."""
        start, names = self.best.point, self.trials.bearing[0]
        plans = [{name: 2 if name in names else size for name, size in start.sizes.items()}]
        plans += [{name: max(size, plans[0][name]) for name, size in start.sizes.items()}]
        others = {name: grid for name, grid in start.grids.items() if name not in names}

        bound = {name for node in self.trials.goal.assumptions for name in self.trials.reads(node)}
        loose = [unknown for unknown in self.trials.unknowns if unknown.node.name in names - bound and bound]

        def rank(point: Point) -> tuple[int, ...]:
            return *_flaws(self.trials, point), _digit_count(point)

        for attempt in range(_FRESH_DRAWS):
            singles, is_awkward, _, zeros = _flaws(self.trials, self.best.point)
            is_fit = not (singles or is_awkward or zeros) and self.best.point.sizes == plans[0]
            if is_fit and (not bound or attempt >= _FRESH_DRAWS // 4):
                return
            if not (point := self.sampler.point(plans[attempt % 4 // 3], *_WHOLE_STYLES)):
                continue
            kept = {name: grid for name, grid in others.items() if grid[:2] == point.grids[name][:2]}
            point = Point(point.sizes, {**point.grids, **kept})
            # A point that meets the assumptions is dear, so the symbols that they leave free get several draws.
            for style in ("sparse", "plain") * 4 if loose else ("",):
                if rank(point) < rank(self.best.point) and (self._accept(point) or not self.trials.outcome(point)):
                    break
                for unknown in loose:
                    name = unknown.node.name
                    point = point.with_grid(name, self.sampler.draws.grid(unknown, *point.grids[name][:2], style))

    def _simple_matrices(self, unknown: Unknown) -> Iterator[Point]:
        name = unknown.node.name
        grid = self.best.point.grids[name]
        zeros = Grid.tabulated(grid.rows, grid.cols, lambda i, j: Fraction(0))
        identity = Grid.tabulated(grid.rows, grid.cols, lambda i, j: Fraction(i == j))
        ones = Grid.tabulated(grid.rows, grid.cols, lambda i, j: Fraction(1))
        for plain in (zeros,) if is_coefficient(name) else (zeros, identity, ones):
            if len(grid.entries) > 1 and _total_complexity(plain) < _total_complexity(grid):
                yield self.best.point.with_grid(name, plain)

    def _simplify(self, unknown: Unknown, position: int) -> None:
        while any(
            self._accept(self.best.point.with_entry(unknown, position, simpler))
            for simpler in _simpler(self.best.point.entry(unknown, position), unknown)
        ):
            pass


def _remaining(length: int, new_length: int, place: int | None) -> list[int]:
    if place is not None and new_length == length - 1:
        return [position for position in range(length) if position != min(place, length - 1)]
    return list(range(new_length))


def _digit_count(point: Point) -> int:
    """Roughly the digits that a reader must handle."""
    entries = [entry for grid in point.grids.values() for entry in grid.entries]
    fractions = sum(not isinstance(entry, Fraction) or entry.denominator > 1 for entry in entries)
    return len(entries) + 3 * sum(complexity(entry)[0] for entry in entries) + 5 * fractions


def _total_complexity(grid: Grid) -> Fraction:
    return Fraction(sum(part for entry in grid.entries for part in complexity(entry)))


def _simpler(entry: Entry, unknown: Unknown) -> list[Fraction]:
    candidates = list(_PLAIN)
    if isinstance(entry, Fraction) and entry not in _PLAIN:
        for digits in (1, 2, 3, 4, 6, 9, 14):
            for way in (ROUND_DOWN, ROUND_UP):
                candidates.append(Fraction(Context(digits, way).divide(entry.numerator, entry.denominator)))
        leading = candidates[len(_PLAIN)]
        power = Fraction(10) ** (Context(1).divide(leading.numerator, leading.denominator).adjusted() // 2)
        stepped = Fraction(Context(1, ROUND_DOWN).divide(leading.numerator * 99, leading.denominator * 100))
        candidates += [leading / power, leading / 10, leading * 10, stepped]
        candidates += [Fraction(1, 2), Fraction(round(entry)), -entry]
    if not unknown.properties.isdisjoint(("positive", "nonnegative")):
        candidates = [value for value in candidates if value > 0 or value == 0 and "positive" not in unknown.properties]
    limit = complexity(entry)
    return sorted({value for value in candidates if complexity(value) < limit}, key=complexity)

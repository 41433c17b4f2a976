"""The stages of the search for a counterexample. Each is bounded in steps, and every run takes the same ones."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping
from fractions import Fraction
from itertools import cycle, permutations
from math import ceil, isqrt

from derive.calculus.derived import Derived
from derive.refute.descent import Descent
from derive.refute.goals import Goal, Relation
from derive.refute.points import Grid
from derive.refute.sampler import ALL_STYLES, Sampler
from derive.refute.shrink import shrink
from derive.refute.trials import FEW_ENTRIES, Counterexample, Exhausted, Found, Trials

# Allowances of work, in the units of `core.cost`.
GLANCE = 20_000
THOROUGH = 900_000

_FIRST_LOOKS = (
    ((2, 3), "plain"),
    ((3, 2), "proper"),
    ((2, 2), "sparse"),
    ((3, 3), "deficient"),
    ((1, 1), "negative"),
    ((2, 1), "zeros"),
)
_LARGE_SIZES = (5, 6, 8, 12, 17, 25, 40, 65, 101, 200, 500, 1001, 5000)
_LARGE_STYLES = ("ones", "plain", "uniform", "ramp", "spike", "identity", "alternating", "level", "proper")
# How many dimensions, and how many points, a kernel is tried on.
_LAYOUTS = ((1, 3), (2, 4), (1, 5), (2, 5), (3, 7), (2, 9), (4, 9), (1, 10), (3, 8), (6, 13))
_LARGE_LAYOUTS = {
    "lattice": ((1, 12), (2, 16), (3, 8), (4, 16), (3, 27), (2, 36), (5, 32), (2, 64)),
    "cross": ((4, 9), (7, 15), (12, 13), (12, 25), (30, 31)),
    "scatter": ((3, 12), (5, 20), (8, 30)),
}
_SPACINGS = ("7/10", "1/4", "2", "1/20", "1")


class Refuter:
    def __init__(self, derived: Derived, goal: Goal) -> None:
        self.trials = Trials(derived, goal)
        self.sampler = Sampler(self.trials)
        self.has_layout = any(unknown.is_layout for unknown in goal.witnesses)

    def glance(self) -> Counterexample | None:
        """A counterexample among a few quick points, at which most mistakes show."""
        has_freedom = bool(self.trials.unknowns or self.trials.size_names)
        stages = [self._first_looks, self._small, self._large_ones] if has_freedom else [self._first_looks]
        return next(filter(None, (self._run(stage, GLANCE // rank) for rank, stage in enumerate(stages, 1))), None)

    def thorough(self, allowance: int = THOROUGH) -> Counterexample | None:
        """A counterexample among small points, large points and descents, which share the allowance."""
        stages = [(self._small, 1), (self._large, 1), (self._descend, 1)]
        if self.has_layout:
            stages = [(self._small, 2), (self._large_layouts, 14), (self._descend, 1)]
            # Entries of a Gram matrix share more work than the count of it sees.
            allowance = allowance * 7 // 4
        while stages and (self.trials.unknowns or self.trials.size_names):
            share = allowance * stages[0][1] // sum(weight for _, weight in stages)
            if found := self._run(stages.pop(0)[0], share):
                return found
            allowance -= share - self.trials.allowance
        return self._run(self._near_identity, GLANCE * 3) if self.trials.goal.assumptions else None

    def until(self, is_enough: Callable[[], bool]) -> Counterexample | None:
        """Tries points until `is_enough` says so. Returns a counterexample if it meets one first."""

        def stage() -> None:
            for sizes in self._plans_of_all_sizes():
                self._try(sizes, None)
                if is_enough():
                    return

        found = self._run(stage, THOROUGH // 3)
        found = found if found or is_enough() else self._run(self._descend, THOROUGH // 3)
        # Where each trial is a search, sizes that can't meet an assumed equation may have used up everything.
        if found or is_enough():
            return found
        self.trials.allowance = 0
        return self._run(self._at_identity, THOROUGH // 3)

    def _at_identity(self) -> None:
        """Identity matrices; then with longer vectors beside them, as entries of 1 may make an optimum a tie."""
        if point := self.sampler.point(self.plan(2), "identity"):
            self.trials.margin(point)
            for name, (rows, cols, _) in point.grids.items():
                if rows > cols == 1:
                    self.trials.margin(point.with_grid(name, Grid(rows, 1, (Fraction(3),) * rows)))

    def _run(self, stage: Callable[[], None], allowance: int) -> Counterexample | None:
        # A trial that overdrew the last stage is paid for by this one.
        self.trials.allowance = allowance + min(self.trials.allowance, 0)
        try:
            stage()
        except Exhausted:
            pass
        except Found as found:
            return shrink(found.counterexample, self.sampler)
        return None

    def _try(self, sizes: Mapping[str, int], style: str | None) -> None:
        if point := self.sampler.point(sizes, *filter(None, [style])):
            self.trials.margin(point)

    def plan(self, *lengths: int) -> dict[str, int]:
        """Sizes that cycle through `lengths`. For a kernel, the last length is the number of points."""
        names = self.trials.size_names
        if self.has_layout:
            return dict.fromkeys(names, lengths[0]) | {names[-1]: lengths[-1]}
        return dict(zip(names, cycle(lengths)))

    def _first_looks(self) -> None:
        for lengths, style in _FIRST_LOOKS:
            # Symbols that are declared large can't be shrunk, so they start as plain as can be.
            is_large = self.trials.entry_count(self.plan(*lengths)) > FEW_ENTRIES
            self._try(self.plan(*lengths), "ones" if is_large and not self.trials.outcomes else style)

    def _large_ones(self) -> None:
        """Tries all-ones inputs of large sizes, where a bound with a constant tends to fail and the prover is slow."""
        if isinstance(self.trials.goal, Relation) and self.trials.goal.relation != "=" and self.trials.size_names:
            for size in (12, 120, 1200):
                if self.trials.cost(self.plan(size)) < GLANCE:
                    self._try(self.plan(size), "ones")

    def random_plan(self, largest: int) -> dict[str, int]:
        generator = self.sampler.generator
        if self.has_layout:
            return self.plan(*generator.choice(_LAYOUTS[: 2 * largest + 2]))
        if generator.random() < 0.3:
            return self.plan(generator.randint(1, largest))
        return {name: generator.randint(1, largest) for name in self.trials.size_names}

    def _small(self) -> None:
        for attempt in range(400):
            style = self.sampler.generator.choice(ALL_STYLES) if attempt % 2 else None
            self._try(self.random_plan(2 if attempt < 20 else 4), style)

    def _large_plans(self) -> list[dict[str, int]]:
        """Cheapest first. The claim's own numbers hint at the size from which it fails."""
        whole = [ceil(constant) for constant in self.sampler.constants if 2 < constant < 10**7]
        hinted = [size + 1 for c in whole[-3:] for size in (c, 2 * c, c * c, isqrt(c)) if 4 <= size < _LARGE_SIZES[-1]]
        names, plans = self.trials.size_names, []
        for size in sorted({*_LARGE_SIZES, *hinted}):
            plans += [dict.fromkeys(names, size)] * (len(names) > 1)
            plans += [dict.fromkeys(names, 2) | {name: size} for name in names[:4]]
        return sorted(plans, key=self.trials.cost)

    def _large(self) -> None:
        plans = self._large_plans()
        for style in _LARGE_STYLES:
            # No one trial may take so much that the styles after it go untried.
            for sizes in plans:
                if self.trials.cost(sizes) < self.trials.allowance // 6:
                    self._try(sizes, style)

    def _large_layouts(self) -> None:
        """Tries a kernel on many points in many dimensions. Each further spacing of a layout is scheduled later."""
        schedule = [
            (self.trials.cost(sizes := self.plan(*layout)) * 6**rank, f"{pattern} {spacing}", sizes)
            for pattern, layouts in _LARGE_LAYOUTS.items()
            for layout in layouts
            for rank, spacing in enumerate(_SPACINGS)
        ]
        for _, style, sizes in sorted(schedule, key=lambda entry: entry[0]):
            if self.trials.cost(sizes) < self.trials.allowance:
                self._try(sizes, style)

    def _plans_of_all_sizes(self) -> Iterator[dict[str, int]]:
        large = [sizes for sizes in self._large_plans() if self.trials.cost(sizes) < GLANCE]
        for attempt in range(600):
            yield large[attempt // 5 % len(large)] if large and attempt % 5 == 4 else self.random_plan(4)

    def _near_identity(self) -> None:
        """Tilts one unit column of the identity towards another. Such points meet equations that no draw would."""
        if not (start := self.sampler.point(self.plan(2), "identity")):
            return
        for name, (rows, cols, _) in start.grids.items():
            for towards, column in permutations(range(min(rows, cols, 5)), 2):
                tilt = {(towards, column): Fraction(3, 5), (column, column): Fraction(4, 5)}
                entries = [tilt.get((i, j), Fraction(i == j)) for i in range(rows) for j in range(cols)]
                self.trials.margin(start.with_grid(name, Grid(rows, cols, tuple(entries))))

    def _descend(self) -> None:
        descent = Descent(self.sampler)
        for attempt in range(12 if 0 < self.trials.entry_count(self.plan(3)) <= FEW_ENTRIES else 0):
            length = (1, 2, 2, 3)[attempt % 4]
            sizes = self.plan(length, length + 1) if self.has_layout else self.plan(length)
            if start := self.sampler.point(sizes, ("plain", "proper", "fractions")[attempt % 3]):
                descent.from_start(start)
                if attempt == 0:
                    descent.at_roots(start)

"""Draws whole points, and moves them onto the assumptions."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from contextlib import suppress
from fractions import Fraction
from itertools import pairwise
from operator import truediv

from flint import fmpq_mat

from derive.algebra.properties.degree import degree, named
from derive.core import build, limits
from derive.core.errors import SheetError
from derive.core.idioms import split_and
from derive.core.rationals import as_fmpq
from derive.core.tree import Node
from derive.refute.draws import LAYOUTS, STRUCTURES, STYLES, Draws, is_layout
from derive.refute.points import Entry, Grid, Point, Unknown
from derive.refute.scenes import estimate
from derive.refute.stand_ins import is_coefficient
from derive.refute.trials import Trials

ALL_STYLES = (*STYLES, *STRUCTURES, "plain", "plain", "sparse", "deficient", "deficient", "special", "fractions")
_KEPT_BY_SQUARES = {"symmetric", "positive semidefinite", "positive definite", "invertible"}
_REDRAWS = 12
_MOST_SOLVED_ENTRIES = 30


class Sampler:
    def __init__(self, trials: Trials) -> None:
        self.trials = trials
        self.constants = _constants(trials.nodes)
        self.draws = Draws(_around(self.constants))
        self.generator = self.draws.generator

    def point(self, sizes: Mapping[str, int], *styles: str) -> Point | None:
        """A random point, moved towards the assumptions, each symbol in one of the styles. None if too large."""
        self.trials.spend(50)
        if self.trials.is_out_of_reach(sizes):
            return None
        point = Point(sizes, {})
        for unknown in self.trials.unknowns:
            rows, cols = self.trials.dimensions(unknown.node.shape, sizes)
            if rows < 1 or cols < 1:
                return None
            self.trials.spend(20 + 3 * rows * cols)
            point = self._draw(point, unknown, rows, cols, self.generator.choice(styles) if styles else None)
        return self._meet_assumptions(point) if self.trials.goal.assumptions else point

    def _draw(self, point: Point, unknown: Unknown, rows: int, cols: int, style: str | None) -> Point:
        name, generator = unknown.node.name, self.generator
        if is_coefficient(name) and unknown.properties and generator.random() < 0.5:
            # With all its terms, a convex function is too steep to show what a flatter one does.
            return point.with_grid(name, self.draws.grid(unknown, rows, cols, "zeros"))
        same_shape = [grid for grid in point.grids.values() if grid[:2] == (rows, cols) and grid.fractions]
        centre = unknown.near if unknown.near and generator.random() < (0.5 if style else 0.7) else None
        if centre and (nearby := self._nearby(point, unknown, centre)):
            return point.with_grid(name, nearby)
        if same_shape and style is None and generator.random() < 0.15:
            factor = generator.choice((1, 1, -1, 2))
            entries = generator.choice(same_shape).fractions or ()
            return point.with_grid(name, Grid(rows, cols, tuple(factor * x for x in entries)))
        if style is None or (is_layout(style) and not unknown.is_layout):
            style = generator.choice(ALL_STYLES + LAYOUTS * unknown.is_layout)
        return point.with_grid(name, self.draws.grid(unknown, rows, cols, style))

    def _nearby(self, point: Point, unknown: Unknown, centre: Node) -> Grid | None:
        self.trials.spend(self.trials.cost(point.sizes) // 3)
        try:
            value = self.trials.scene(point).value(centre)
            middle = [estimate(number) for number in value.cells]
        except SheetError:
            return None
        is_integer = "integer" in unknown.properties
        step = Fraction(1, 1 if is_integer else self.generator.choice((1, 1, 2, 10, 100, 10**4, 10**8)))
        pattern = Unknown(unknown.node, unknown.properties & {"symmetric", "diagonal"})
        shifts = self.draws.grid(pattern, value.rows, value.cols, "sparse").fractions or ()
        grid = Grid(value.rows, value.cols, tuple((round(x / step) + shift) * step for x, shift in zip(middle, shifts)))
        if unknown.is_symmetric:
            return Grid.tabulated(grid.rows, grid.cols, lambda i, j: grid.at(*sorted((i, j))))
        return grid

    def _meet_assumptions(self, point: Point) -> Point:
        """Redraws or solves for one symbol at a time, of those that a broken assumption reads."""
        conditions = [part for node in self.trials.goal.assumptions for part in split_and(node)]
        for _ in range(_REDRAWS):
            self.trials.spend(60 * len(conditions) + self.trials.cost(point.sizes) * 2 // 3)
            broken = next((node for node in conditions if not self._holds(point, node)), None)
            if broken is None or not (read := self.trials.unknowns_in(broken)):
                break
            unknown = self.generator.choice(read)
            equations = [node for node in conditions if residual(node) and unknown.node.name in self.trials.reads(node)]
            solved = self._as_labels(point, unknown, broken) or self._as_above(point, unknown, broken)
            solved = solved or (self._solve_for(point, unknown, equations) if broken in equations else None)
            rows, cols, _ = point.grids[unknown.node.name]
            is_usable = solved and self._holds(solved, broken) and _is_usable(solved, unknown)
            solved = solved if is_usable else self._as_stochastic(point, unknown, broken)
            point = solved or self._draw(point, unknown, rows, cols, None)
        return point

    def _as_stochastic(self, point: Point, unknown: Unknown, equation: Node) -> Point | None:
        """A matrix with no negative entry most likely meets an equation once its rows, or columns, add up to 1."""
        name = unknown.node.name
        rows, cols, _ = point.grids[name]
        entries = point.grids[name].fractions
        if cols == 1 or not entries or not unknown.properties or unknown.properties - {"positive", "nonnegative"}:
            return None
        across = [sum(entries[k // cols * cols :][:cols]) for k in range(rows * cols)]
        down = [sum(entries[k % cols :: cols]) for k in range(rows * cols)]
        grids = (Grid(rows, cols, tuple(map(truediv, entries, totals))) for totals in (across, down) if all(totals))
        return next((own for grid in grids if self._holds(own := point.with_grid(name, grid), equation)), None)

    def _as_above(self, point: Point, unknown: Unknown, test: Node) -> Point | None:
        """A − B is semidefinite, and only just, at A = B + vvᵀ."""
        gap = test.args[0].args[0] if test.relation == ">=" and test.args[0].op == "eigenvalues" else test
        if (
            not unknown.is_symmetric
            or gap.op != "sub"
            or gap.args[0] is not unknown.node
            or not unknown.properties <= _KEPT_BY_SQUARES
        ):
            return None
        lower = next((own for own in self.trials.unknowns if own.node is gap.args[1]), None)
        if not lower or not unknown.properties <= lower.properties or not point.grids[lower.node.name].fractions:
            return None
        rows, cols, _ = grid = point.grids[lower.node.name]
        v = [self.generator.randint(-1, 2) for _ in range(rows)]
        entries = tuple(entry + v[k // cols] * v[k % cols] for k, entry in enumerate(grid.fractions or ()))
        return point.with_grid(unknown.node.name, Grid(rows, cols, entries)) if rows == cols else None

    def _as_labels(self, point: Point, unknown: Unknown, equation: Node) -> Point | None:
        """A vector that must solve a quadratic entry by entry is most likely one of labels."""
        vector, gap = unknown.node, residual(equation)
        is_own = gap and gap.shape == vector.shape and not vector.is_scalar and vector.shape.is_column
        if not gap or not is_own or unknown.properties or degree(gap, named(vector.name)) != 2:
            return None
        rows, cols, _ = point.grids[vector.name]
        ones = [self.generator.random() < 0.5 for _ in range(rows)]
        grids = (Grid(rows, cols, tuple(Fraction(1 if is_one else low) for is_one in ones)) for low in (0, -1))
        points = (point.with_grid(vector.name, grid) for grid in grids)
        return next((labelled for labelled in points if self._holds(labelled, equation)), None)

    def _holds(self, point: Point, condition: Node) -> bool:
        with suppress(SheetError):
            return self.trials.scene(point).holds(condition)
        return False

    def _solve_for(self, point: Point, unknown: Unknown, equations: Sequence[Node]) -> Point | None:
        """The point that meets the equations, if they are linear in the symbol or give it outright."""
        positions = list(point.free_positions(unknown))[:_MOST_SOLVED_ENTRIES]
        self.generator.shuffle(positions)
        entries = point.grids[unknown.node.name].fractions
        try:
            if stated := self._assign_from(point, unknown, equations[0]):
                return stated
            if entries is None:
                return None
            base = self._residuals(point, equations)
            moved = [self._residuals(point.with_entry(unknown, k, entries[k] + 1), equations) for k in positions]
        except SheetError:
            return None
        system = [[*(column[row] - level for column in moved), -level] for row, level in enumerate(base)]
        reduced, rank = fmpq_mat([list(map(as_fmpq, row)) for row in system]).rref()
        for row in reduced.tolist()[:rank]:
            pivot = next(column for column, entry in enumerate(row) if entry)
            if pivot == len(positions):
                return None
            point = point.with_entry(unknown, positions[pivot], entries[positions[pivot]] + estimate(row[-1]))
        return point

    def _assign_from(self, point: Point, unknown: Unknown, equation: Node) -> Point | None:
        if equation.op != "compare" or unknown.node not in equation.args:
            return None
        other = equation.args[equation.args[0] is unknown.node]
        if unknown.node.name in self.trials.reads(other):
            return None
        value, grid = self.trials.scene(point).value(other), point.grids[unknown.node.name]
        self.trials.spend(0 if value.fractions() else 1000 * len(value.cells))
        entries: list[Entry | None] = [*(value.fractions() or (entry.exact() for entry in value.entries()))]
        known = [entry for entry in entries if entry is not None]
        if len(known) != len(grid.entries):
            return None
        return point.with_grid(unknown.node.name, grid._replace(entries=tuple(known)))

    def _residuals(self, point: Point, equations: Sequence[Node]) -> list[Fraction]:
        self.trials.spend(100 * len(equations) + self.trials.cost(point.sizes) // 2)
        scene = self.trials.scene(point)
        return [estimate(number) for node in equations for number in scene.value(residual(node) or node).cells]


def _is_usable(point: Point, unknown: Unknown) -> bool:
    """Whether a solved value has the declared sign, and is short enough to be typed in a sheet."""
    entries = point.grids[unknown.node.name].fractions or ()
    is_signed = unknown.properties.isdisjoint(("positive", "nonnegative")) or all(entry >= 0 for entry in entries)
    return is_signed and all(max(abs(x.numerator), x.denominator).bit_length() < limits.LITERAL_DIGITS for x in entries)


def residual(condition: Node) -> Node | None:
    """left − right, if the condition is an equation."""
    if condition.op == "at" and (inner := residual(condition.args[0])):
        return build.rebuild(condition, [inner, *condition.args[1:]])
    return build.sub(*condition.args) if (condition.op, condition.relation) == ("compare", "=") else None


def _constants(nodes: Sequence[Node]) -> list[Fraction]:
    found = [abs(node.value) for node in nodes if node.op == "number"]
    quotients = [node.args for node in nodes if node.op == "div" and all(arg.op == "number" for arg in node.args)]
    found += [abs(above.value / below.value) for above, below in quotients if below.value]
    usable = [value for value in found if value.numerator.bit_length() + value.denominator.bit_length() < 400]
    return sorted({Fraction(0), Fraction(1), *usable[:40]})


def _around(constants: Sequence[Fraction]) -> list[Fraction]:
    """The claim's constants, and numbers near and between them."""
    near = [value for c in constants for value in (c, c, c, c + 1, c - 1, 2 * c, c / 2, 1 / c if c else c)]
    near += [(a + b) / 2 for a, b in pairwise(constants) for _ in range(2)]
    return [*near, *near, *(-value for value in near)]

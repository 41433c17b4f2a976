"""Seeded values in many styles, each made to have its symbol's declared properties."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from fractions import Fraction
from itertools import islice, product
from random import Random

from flint import fmpq, fmpq_mat

from derive.core.rationals import as_fmpq, as_fraction
from derive.refute.points import Grid, Unknown

_Entries = Callable[[Random, int], list[Fraction]]


def _pool(text: str, signed: bool = False) -> _Entries:
    choices = [Fraction(word) for word in text.split()]
    choices += [-choice for choice in choices if signed]
    return lambda generator, count: [generator.choice(choices) for _ in range(count)]


def _constant(generator: Random, count: int) -> list[Fraction]:
    return _pool("1/10 1/2 1 2 3 10", signed=True)(generator, 1) * count


def _spike(generator: Random, count: int) -> list[Fraction]:
    entries = [Fraction(generator.choice((0, 1)))] * count
    entries[generator.choice((0, -1))] = Fraction(generator.choice((1, -1, 2, count, 10 * count)))
    return entries


def _unit(generator: Random, count: int) -> list[Fraction]:
    """A rational point of the unit sphere, by stereographic projection."""
    plane = [generator.choice((0, 1, -1, 2, -2)) for _ in range(count - 1)]
    square = sum(entry * entry for entry in plane)
    numerators = [*[2 * entry for entry in plane], generator.choice((1, -1)) * (square - 1)]
    return [Fraction(entry, square + 1) for entry in numerators]


def _probabilities(generator: Random, count: int) -> list[Fraction]:
    weights = [generator.choice((1, 1, 2, 3, 9)) for _ in range(count)]
    return [Fraction(weight, sum(weights)) for weight in weights]


STYLES: dict[str, _Entries] = {
    "plain": _pool("1 2 3", signed=True),
    "positive": _pool("1 2 3 4"),
    "negative": _pool("-1 -2 -3"),
    "sparse": _pool("0 0 0 1 1 -1"),
    "binary": _pool("0 1"),
    "proper": _pool("1/2 1/3 2/3 1/4 3/4 1/5 9/10"),
    "fractions": _pool("1/2 3/2 1/3 5/2 1/4 2 4", signed=True),
    "large": _pool("5 7 10 20 50 100", signed=True),
    "huge": _pool("1000 1e4 1e6 1e12 1e30 1e100", signed=True),
    "tiny": _pool("0.1 0.01 1e-3 1e-6 1e-12 1e-40", signed=True),
    "extreme": _pool("1e300 1e-300 1e1000 1e-1000", signed=True),
    "scattered": _pool("0.01 0.1 1 10 100", signed=True),
    "ones": _pool("1"),
    "zeros": _pool("0"),
    "level": _constant,
    "ramp": lambda _, count: [Fraction(position + 1) for position in range(count)],
    "alternating": lambda _, count: [Fraction((-1) ** position) for position in range(count)],
    "uniform": lambda _, count: [Fraction(1, count)] * count,
    "spike": _spike,
    "unit": _unit,
    "probabilities": _probabilities,
}
# Styles for a whole matrix, and for entries taken from the claim's own constants.
STRUCTURES = ("deficient", "identity", "special")
# A pattern of points, and their spacing.
LAYOUTS = tuple(
    f"{pattern} {spacing}"
    for pattern in ("lattice", "cross", "scatter")
    for spacing in ("1", "1/2", "7/10", "1/4", "1/10", "1/100", "2", "5")
)


class Draws:
    def __init__(self, special: Sequence[Fraction]) -> None:
        self.generator = Random(0)
        self.special = special

    def grid(self, unknown: Unknown, rows: int, cols: int, style: str) -> Grid:
        if is_layout(style):
            return _grid(self._layout(rows, cols, style))
        properties = unknown.properties
        if "orthogonal" in properties and "diagonal" not in properties:
            return _grid(self._orthogonal(rows, unknown.is_symmetric))
        matrix = self._matrix(rows, cols, style)
        if "integer" in properties:
            matrix = fmpq_mat(rows, cols, [x.ceil() for x in matrix.entries()])
        if "positive" in properties or "nonnegative" in properties:
            matrix = fmpq_mat(rows, cols, [abs(x) or int("positive" in properties) for x in matrix.entries()])
        if "diagonal" in properties:
            matrix = _tabulated(rows, cols, lambda i, j: matrix[i, j] * (i == j))
        if "positive definite" in properties or "positive semidefinite" in properties:
            matrix = matrix * matrix.transpose()
        elif "symmetric" in properties:
            matrix = _tabulated(rows, cols, lambda i, j: matrix[min(i, j), max(i, j)])
        needs_rank = not properties.isdisjoint(("invertible", "positive definite", "full row rank", "full column rank"))
        while needs_rank and matrix.rank() < min(rows, cols):
            matrix += _identity(rows, cols)
        return _grid(matrix)

    def _matrix(self, rows: int, cols: int, style: str) -> fmpq_mat:
        if style == "identity":
            return _identity(rows, cols)
        if style == "deficient":
            rank = self.generator.randrange(1, max(min(rows, cols), 2))
            left = self._matrix(rows, rank, "plain")
            return left * self._matrix(rank, cols, self.generator.choice(("plain", "sparse")))
        if style == "special":
            entries = [self.generator.choice(self.special) for _ in range(rows * cols)]
        else:
            entries = STYLES[style](self.generator, rows * cols)
        return fmpq_mat(rows, cols, list(map(as_fmpq, entries)))

    def _orthogonal(self, side: int, is_symmetric: bool) -> fmpq_mat:
        """A product of reflections."""
        matrix = _identity(side, side) * self.generator.choice((1, -1))
        for _ in range(1 if is_symmetric else self.generator.choice((1, 2, 2, 3))):
            normal = self._matrix(side, 1, self.generator.choice(("sparse", "sparse", "binary", "plain")))
            square = (normal.transpose() * normal)[0, 0]
            matrix -= matrix * normal * normal.transpose() * (2 / square if square else 0)
        return matrix

    def _layout(self, dimension: int, count: int, style: str) -> fmpq_mat:
        """Points as columns: a lattice, the origin with the arms of a cross or a corner round it, or a scatter."""
        pattern, spacing = style.split()
        if pattern == "cross" and count <= 2 * dimension + 1:
            signs = (1, -1) if count > dimension + 1 else (1,)
            arms = [tuple(sign * (axis == k) for k in range(dimension)) for axis in range(dimension) for sign in signs]
            points = [(0,) * dimension, *arms]
        elif pattern == "lattice":
            width = next(width for width in range(2, count + 2) if width**dimension >= count)
            points = list(islice(product(range(width), repeat=dimension), count))
        else:
            points = [tuple(self.generator.randint(-3, 3) for _ in range(dimension)) for _ in range(count)]
        return _tabulated(dimension, count, lambda i, j: points[j][i] * fmpq(spacing))


def is_layout(style: str) -> bool:
    return " " in style


def _tabulated(rows: int, cols: int, entry: Callable[[int, int], fmpq | int]) -> fmpq_mat:
    return fmpq_mat(rows, cols, [entry(i, j) for i in range(rows) for j in range(cols)])


def _identity(rows: int, cols: int) -> fmpq_mat:
    return _tabulated(rows, cols, lambda i, j: int(i == j))


def _grid(matrix: fmpq_mat) -> Grid:
    return Grid(matrix.nrows(), matrix.ncols(), tuple([as_fraction(x) for x in matrix.entries()]))

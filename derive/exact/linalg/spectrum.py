"""Eigenvalues and eigenvectors of a symmetric matrix, from its factorised characteristic polynomial.

The basis of an eigenspace is Gram-Schmidt applied to the projections of the first, second, … unit vector on it.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import cache, cached_property, partial, reduce
from typing import NamedTuple

from derive.core import build
from derive.exact.linalg import dense, inversion
from derive.exact.linalg.characteristic import Factors, characteristic_factors
from derive.exact.linalg.frames import Frame
from derive.exact.numbers import certain, elementary
from derive.exact.numbers.algebraic import roots_of
from derive.exact.numbers.reals import ONE, ZERO, Number, Real, ball_at, dot
from derive.exact.numbers.value import RATIONAL, REAL, Value

Vector = Sequence[Number]
_ISOLATING_BITS = 1024


class Eigenspace(NamedTuple):
    value: Number
    multiplicity: int
    basis: Callable[[], list[Vector]]


class Spectrum:
    """`spaces` run from the greatest eigenvalue down."""

    def __init__(self, matrix: Value, spaces: Sequence[Eigenspace], is_symmetric: bool = True) -> None:
        self.is_symmetric = is_symmetric
        self.matrix = matrix
        self.side = matrix.rows
        self.spaces = spaces

    @cached_property
    def values(self) -> Value:
        return Value(self.side, 1, [space.value for space in self.spaces for _ in range(space.multiplicity)])

    @cached_property
    def vectors(self) -> Value:
        columns: Sequence[Vector] = [vector for space in self.spaces for vector in space.basis()]
        if self.is_symmetric and self.matrix.kind <= REAL:
            columns = Frame(self.matrix, self.values.cells, columns).columns
        return dense.from_columns(self.side, columns)


def exact_spectrum(matrix: Value) -> Spectrum | None:
    """The spectrum in algebraic numbers; None where the characteristic polynomial is too large to factorise."""
    factors = characteristic_factors(matrix)
    if factors is None:
        return None
    roots = [(root, count) for monic, count in factors for root in reversed(roots_of(monic))]
    # Square roots among the entries can hide a repeated factor, whose roots then never come apart.
    if matrix.kind == REAL and not all(ball_at(root, _ISOLATING_BITS).is_finite() for root, _ in roots):
        return None
    # The roots of one factor are in order already, even if they are formulas.
    if len(factors) > 1:
        roots.sort(key=lambda root: certain.BY_VALUE(-root[0]))
    if matrix.kind != RATIONAL and any(certain.is_zero(a[0] - b[0]) for a, b in zip(roots, roots[1:])):
        return None
    spectrum = Spectrum(matrix, _eigenspaces(matrix, factors, roots))
    if matrix.kind == RATIONAL and matrix.rows <= 6 and any(len(monic) > 3 for monic, _ in factors):
        _name_roots_as_eigenvalues(matrix, spectrum)
    return spectrum


def _name_roots_as_eigenvalues(matrix: Value, spectrum: Spectrum) -> None:
    if (written := matrix.exact()) is not None:
        for position, value in enumerate(spectrum.values.cells, 1):
            if type(value) is Real and value.op == "entry":
                block, root = value.detail
                block.closed_forms[root] = build.index(build.make("eigenvalues", written), build.number(position))


def orthonormal_basis(projection: Callable[[int], Vector], side: int, count: int) -> list[Vector]:
    """`projection(j)` is a fixed multiple of the j-th column of the projector on a space of `count` dimensions."""
    pivots: list[Number] = []
    found: list[Vector] = []
    for position in range(side):
        if len(found) == count:
            break
        tail = projection(position)[position:]
        for pivot, earlier in zip(pivots, found):
            if earlier[position]:
                factor = pivot * earlier[position]
                tail = [x - factor * y for x, y in zip(tail, earlier[position:])]
        if certain.sign(tail[0]):
            pivots.append(tail[0])
            found.append([*[ZERO] * position, ONE, *[x / tail[0] for x in tail[1:]]])
    lengths = [elementary.square_root(dot(vector, vector)) for vector in found]
    return [[x / length for x in vector] for vector, length in zip(found, lengths)]


def basis_of_span(columns: Value) -> list[Vector]:
    projector = dense.product(columns, inversion.pseudo_inverse(columns))
    return orthonormal_basis(lambda j: dense.row(projector, j), columns.rows, columns.cols)


def _eigenspaces(matrix: Value, factors: Factors, roots: list[tuple[Number, int]]) -> list[Eigenspace]:
    """The minimal polynomial over (x - λ), taken at the matrix, is a multiple of the projector on λ's eigenspace."""
    side = matrix.rows
    minimal = cache(lambda: reduce(_polynomial_product, [monic for monic, _ in factors]))

    @cache
    def krylov_matrix(position: int) -> Value:
        vectors = [Value(side, 1, [ONE if i == position else ZERO for i in range(side)])]
        for _ in minimal()[2:]:
            vectors.append(dense.product(matrix, vectors[-1]))
        return dense.from_columns(side, [vector.cells for vector in vectors])

    def basis(root: Number, count: int) -> list[Vector]:
        quotient: list[Number] = [ONE]
        for coefficient in minimal()[-2:0:-1]:
            quotient.append(coefficient + root * quotient[-1])
        weights = Value(len(quotient), 1, quotient[::-1])
        return orthonormal_basis(lambda j: dense.product(krylov_matrix(j), weights).cells, side, count)

    return [Eigenspace(root, count, partial(basis, root, count)) for root, count in roots]


def _polynomial_product(a: Vector, b: Vector) -> list[Number]:
    result: list[Number] = [ZERO] * (len(a) + len(b) - 1)
    for i, x in enumerate(a):
        for j, y in enumerate(b):
            result[i + j] += x * y
    return result

"""Eigenvectors as opaque numbers, known by their equations, which are simpler than any formula for their entries."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import combinations_with_replacement
from typing import NamedTuple

from flint import arb, fmpq

from derive.exact.linalg import dense, elimination, symmetries
from derive.exact.numbers import certain
from derive.exact.numbers.reals import ONE, ZERO, Block, Number, Real, ball, dot
from derive.exact.numbers.value import Value

_MOST_WRITTEN_SIDE = 6
_MOST_PAIRED = 3
_MOST_SPECTRAL_SIDE = 20


class _RelationKey(NamedTuple):
    vectors: tuple[int, ...]
    # The rows whose products with each other bear on it.
    rows: tuple[int, ...]


class Frame(Block):
    """`columns` are orthonormal eigenvectors. For an irrational eigenvalue, their entries are this block's."""

    def __init__(self, matrix: Value, values: Sequence[Number], columns: Sequence[Sequence[Number]]) -> None:
        self.matrix, self.values, self.explicit = matrix, values, columns
        self.side = side = matrix.rows
        self.is_writable = side <= _MOST_WRITTEN_SIDE
        self.columns = [
            [self.entry(k * side + i) if type(x) is type(value) is Real else x for i, x in enumerate(column)]
            for k, (value, column) in enumerate(zip(values, columns))
        ]
        self._symmetries = symmetries.DependentEntries(self._symmetry)

    def ball(self, position: int) -> arb:
        which, row = divmod(position, self.side)
        return ball(self.explicit[which][row])

    def expand(self, position: int, thorough: bool) -> Number | None:
        which, row = divmod(position, self.side)
        return self.explicit[which][row] if thorough else self._symmetries[which].get(row)

    def _symmetry(self, which: int) -> dict[int, Number]:
        is_simple = sum(value is self.values[which] for value in self.values) == 1
        return symmetry(self.matrix, self.columns[which]) if is_simple else {}

    def relation_key(self, positions: Sequence[int]) -> _RelationKey:
        rows = tuple(sorted({position % self.side for position in positions}))
        vectors = tuple(sorted({position // self.side for position in positions}))
        if len(vectors) > 2 and self.side <= _MOST_SPECTRAL_SIDE:
            # A symmetry writes one row in terms of others, so an entry of V*V' may name any of them.
            return _RelationKey(vectors, tuple(range(self.side)))
        return _RelationKey(vectors, rows if len(rows) <= 2 else ())

    def known_zeros(self, key: _RelationKey) -> Sequence[Number]:
        known = []
        lines = dense.rows_of(self.matrix)
        # The images are the costly part, and a sum over all the vectors has the rows' relations in their place.
        is_whole = key.rows and len(key.vectors) >= max(_MOST_PAIRED + 1, self.side - 1)
        for k in key.vectors:
            vector, value = self.columns[k], self.values[k]
            known.append(dot(vector, vector) - ONE)
            if is_whole:
                continue
            image = [dot(line, vector) for line in lines]
            known.append(dot(vector, image) - value)
            if len(key.vectors) == 1:
                known += [x - value * y for x, y in zip(image, vector)]
                known += [dot(vector, other) for other, own in zip(self.columns, self.values) if type(own) is fmpq]
            elif len(key.vectors) <= _MOST_PAIRED:
                known += [dot(self.columns[j], side) for j in key.vectors if j < k for side in (vector, image)]
        for i, j in combinations_with_replacement(key.rows, 2):
            parts = [column[i] * column[j] for column in self.columns]
            known += [sum(parts, ZERO) - (ONE if i == j else ZERO), dot(self.values, parts) - lines[i][j]]
        return known


def symmetry(matrix: Value, vector: Sequence[Number]) -> dict[int, Number]:
    """The entries of a simple eigenvector that are rational combinations of its others.

    If the matrix maps a subspace into itself, such a vector is either in it or orthogonal to it.
    """
    rows = symmetries.guess_for(vector)
    if not rows.rows:
        return {}
    space = elimination.null_space(rows)
    meets = any(certain.quick_sign(dot(vector, dense.column(space, j))) for j in range(space.cols))
    return symmetries.solved(rows, vector) if meets and symmetries.maps_into(matrix, space, rows) else {}

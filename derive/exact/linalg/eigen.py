"""The spectrum of a matrix. That of an irrational symmetric one is enclosed once the null space is set apart."""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import suppress
from copy import copy
from functools import cached_property, partial
from weakref import WeakKeyDictionary

from flint import arb

from derive.core.errors import Unsettled
from derive.exact.linalg import dense, elimination
from derive.exact.linalg.eigenpairs import isolate
from derive.exact.linalg.frames import symmetry
from derive.exact.linalg.spectrum import Eigenspace, Spectrum, Vector, basis_of_span, exact_spectrum
from derive.exact.linalg.symmetries import DependentEntries
from derive.exact.linalg.unsymmetric import general_spectrum
from derive.exact.numbers import certain, elementary
from derive.exact.numbers.balls import Imprecise
from derive.exact.numbers.reals import FIRST_BITS, ZERO, Block, Number, Symbolic, ball_at
from derive.exact.numbers.value import BALL, FORMULA, RATIONAL, REAL, Deferred, Value

_MOST_ISOLATING_BITS = 2048
# Up to this side, the characteristic polynomial is the quicker way for a rational matrix.
_MOST_RATIONAL_SIDE = 12
# Up to this side an irrational null space is sought too, as is left when a principal component is taken out.
_MOST_DEFLATED_SIDE = 12
# `eigenvalues` and `eigenvectors` of one matrix share their work.
_KNOWN: WeakKeyDictionary[Value, Spectrum] = WeakKeyDictionary()


def asymmetry(a: Value) -> tuple[int, int] | None:
    """The row and column, from 1, of an entry that differs from its mirror image."""
    if a.kind == RATIONAL and a.packed == a.packed.transpose():
        return None
    factors = a.factors if isinstance(a, Deferred) else ()
    if factors and all(left.equals(dense.transpose(right)) for left, right in zip(factors, factors[::-1])):
        return None
    pairs = [(i, j, a.cells[i * a.cols + j] - a.cells[j * a.cols + i]) for i in range(a.rows) for j in range(i)]
    for test in (certain.quick_sign, certain.sign) if a.kind < BALL else (certain.quick_sign,):
        for i, j, difference in pairs:
            if test(difference):
                return j + 1, i + 1
    return None


def spectrum(a: Value) -> Spectrum:
    if a not in _KNOWN:
        _KNOWN[a] = _spectrum(copy(a))
    return _KNOWN[a]


def eigenvalues(a: Value) -> Value:
    try:
        return spectrum(a).values
    except Symbolic:
        if a.rows != 2 or a.kind != FORMULA:
            raise
    # Which root is the larger depends on the symbols, and the quadratic formula puts them in order.
    first, beside, below, last = a.cells
    middle, half = (first + last) / 2, (first - last) / 2
    lengths = [length for length in (half, beside) if not certain.is_zero(length)]
    radius = elementary.square_root(half * half + beside * below)
    if len(lengths) == 1 and certain.is_zero(beside - below):
        radius = elementary.by_formula("abs(x)", x=lengths[0])
    return Value(2, 1, [middle + radius, middle - radius])


def _spectrum(a: Value) -> Spectrum:
    if asymmetry(a):
        return general_spectrum(a)
    if a.kind > BALL:
        raise Imprecise
    if a.kind == BALL:
        return _ball_spectrum(a)
    is_large = a.kind == RATIONAL and elimination.rank(a) > _MOST_RATIONAL_SIDE
    if (a.kind == REAL or is_large) and (found := _enclosed_spectrum(a, 2 * FIRST_BITS)):
        return found
    if found := exact_spectrum(a):
        return found
    if a.kind == FORMULA:
        raise Symbolic
    for allows_clusters in (False, True):
        if found := _enclosed_spectrum(a, _MOST_ISOLATING_BITS, allows_clusters):
            return found
    raise Unsettled("the eigenvalues could not be certified")


def sign_normalised(vector: Vector) -> list[Vector]:
    sign = next(found for found in map(certain.sign, vector) if found)
    return [vector if sign > 0 else [-x for x in vector]]


def _ball_spectrum(a: Value) -> Spectrum:
    pairs = isolate(a.enclosed(), 0)
    return Spectrum(a, [Eigenspace(value, 1, partial(sign_normalised, vector or [])) for value, vector in pairs])


def _enclosed_spectrum(a: Value, most_bits: int, allows_clusters: bool = False) -> Spectrum | None:
    null = elimination.null_space(a) if a.kind == RATIONAL else elimination.rational_null_space(a)
    if null is None and a.rows <= _MOST_DEFLATED_SIDE:
        with suppress(Unsettled):
            null = elimination.null_space(a)
    if null is None:
        return None
    block = _Eigenpairs(a, null.cols, allows_clusters)
    attempts = (ball_at(block.entry(0), bits) for bits in certain.precisions(2 * FIRST_BITS, most_bits))
    if block.count and not any(map(arb.is_finite, attempts)):
        return None
    spaces = [block.space(position) for position in range(block.count)]
    if null.cols:
        above = sum(certain.sign(space.value) > 0 for space in spaces)
        spaces.insert(above, Eigenspace(ZERO, null.cols, lambda: basis_of_span(null)))
    return Spectrum(a, spaces)


class _Undetermined(Block):
    def ball(self, position: int) -> arb:
        raise Unsettled(
            "an eigenvector cannot be certified: its eigenvalue is too close to another to tell them apart, "
            "and could not be shown to equal it"
        )


class _Eigenpairs(Block):
    """The eigenvalues but the known zeros, then their eigenvectors one after another."""

    def __init__(self, matrix: Value, zeros: int, allows_clusters: bool) -> None:
        self.matrix, self.zeros, self.allows_clusters = matrix, zeros, allows_clusters
        # Eigenvalues that were too close to tell apart at any precision that was tried.
        self.clustered: set[int] = set()
        self.least_bits = _MOST_ISOLATING_BITS // 2 if allows_clusters else 0
        self.side = matrix.rows
        self.count = self.side - zeros
        self.most_bits = dense.bits_within(5 * self.side**3)
        self.is_writable = self.side <= 6
        # The entry of each vector that is kept positive, so that all enclosures are of the same vector.
        self.anchors: list[int] = []
        self._symmetries = DependentEntries(lambda which: symmetry(matrix, self.vector(which)))

    def space(self, position: int) -> Eigenspace:
        if position in self.clustered:
            return Eigenspace(self.entry(position), 1, lambda: [dense.entries_of(_Undetermined(), self.side, 1).cells])
        return Eigenspace(self.entry(position), 1, lambda: sign_normalised(self.vector(position)))

    def vector(self, position: int) -> Vector:
        return [self.entry(self.count + position * self.side + i) for i in range(self.side)]

    def enclose(self) -> Sequence[arb]:
        pairs = isolate(self.matrix.enclosed(), self.zeros, self.allows_clusters)
        clustered = {k for k, (_, vector) in enumerate(pairs) if vector is None}
        if not self.anchors:
            self.clustered = clustered
        if not clustered <= self.clustered:
            raise Imprecise
        ones = [arb(1)] * self.side
        vectors = [vector if vector and k not in self.clustered else ones for k, (_, vector) in enumerate(pairs)]
        anchors = self.anchors or [max(range(self.side), key=lambda i: vector[i].abs_lower()) for vector in vectors]
        flips = [certain.sign(vector[anchor]) for vector, anchor in zip(vectors, anchors)]
        self.anchors = anchors
        return [value for value, _ in pairs] + [flip * x for vector, flip in zip(vectors, flips) for x in vector]

    def expand(self, position: int, thorough: bool) -> Number | None:
        which, i = (position, None) if position < self.count else divmod(position - self.count, self.side)
        if thorough and (spaces := self._exact_spaces):
            if i is None:
                return spaces[which].value
            vector = self._exact_vectors[which]
            return vector[i] * certain.sign(vector[self.anchors[which]])
        if i is None or not ball_at(self.entry(position)).contains(0):
            return None
        return self._symmetries[which].get(i)

    @cached_property
    def _exact_spaces(self) -> list[Eigenspace]:
        with suppress(Unsettled):
            if found := exact_spectrum(self.matrix):
                spaces = [space for space in found.spaces if certain.sign(space.value)]
                return spaces if len(spaces) == self.count else []
        return []

    @cached_property
    def _exact_vectors(self) -> list[Vector]:
        return [space.basis()[0] for space in self._exact_spaces]

    def known_zeros(self, key: None) -> Sequence[Number]:
        values = [self.entry(position) for position in range(self.count)]
        return [sum(values, ZERO) - sum(self.matrix.cells[:: self.side + 1], ZERO)]

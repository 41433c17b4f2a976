"""The spectrum of a matrix that need not be symmetric: the roots of its characteristic polynomial, and null spaces."""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial
from itertools import pairwise
from typing import cast

from flint import acb, acb_mat, arb, fmpq_poly

from derive.core.errors import Undefined, Unsettled
from derive.core.unparse import unparse
from derive.exact.linalg import dense, elimination
from derive.exact.linalg.characteristic import Factors, characteristic_factors
from derive.exact.linalg.spectrum import Eigenspace, Spectrum, Vector, basis_of_span
from derive.exact.numbers import certain, elementary
from derive.exact.numbers.algebraic import roots_of
from derive.exact.numbers.balls import Imprecise
from derive.exact.numbers.reals import Block, Number, Symbolic, are_rational, ball_at, dot
from derive.exact.numbers.rounding import Precision
from derive.exact.numbers.value import FORMULA, REAL, Value

_SHOWN = Precision(6, significant=True)
_LONGEST_SHOWN = 12
_MOST_BITS = 1024


def general_spectrum(a: Value) -> Spectrum:
    if a.kind == REAL and not _can_factorise(characteristic_factors(a)):
        return _EnclosedPairs(a).spectrum()
    roots, others = eigenvalues_by_kind(a)
    if others:
        shown = [*others, *[_shown(root) for root, _ in roots]]
        raise Undefined(f"the matrix has complex eigenvalues: they are {', '.join(shown)}")
    return Spectrum(a, [Eigenspace(*pair, partial(_basis, a, *pair)) for pair in roots], is_symmetric=False)


def _can_factorise(factors: Factors | None) -> bool:
    return factors is not None and all(len(monic) <= 3 or are_rational(monic) for monic, _ in factors)


class _EnclosedPairs(Block):
    """Eigenvalues that FLINT can tell apart, and then their eigenvectors, each with one entry held at 1."""

    def __init__(self, matrix: Value) -> None:
        self.matrix, self.side = matrix, matrix.rows
        self.most_bits = dense.bits_within(50 * self.side**3)
        self.anchors: list[int] = []

    def enclose(self) -> Sequence[arb]:
        try:
            values, vectors = acb_mat(self.matrix.enclosed()).eig(right=True)
        except ValueError:
            raise Imprecise from None
        if any(not value.imag.contains(0) for value in values):
            shown = ", ".join(f"{complex(value):.6g}".replace("j", "*i") for value in values)
            raise Undefined(f"the matrix has complex eigenvalues: they are about {shown}")
        # Conjugates would have one real part, so where those are apart all are real.
        order = sorted(range(self.side), key=lambda k: -values[k].real.mid())
        if not all(values[j].real > values[k].real for j, k in pairwise(order)):
            raise Imprecise
        rows = range(self.side)
        self.anchors = self.anchors or [max(rows, key=lambda i: vectors[i, k].abs_lower()) for k in order]
        scaled = [(vectors[i, k] / vectors[anchor, k]).real for k, anchor in zip(order, self.anchors) for i in rows]
        return [*[values[k].real for k in order], *scaled]

    def spectrum(self) -> Spectrum:
        if not any(ball_at(self.entry(0), bits).is_finite() for bits in certain.precisions(most=_MOST_BITS)):
            raise Unsettled("the eigenvalues could not be certified: they are too close to tell apart")

        def basis(k: int) -> list[Vector]:
            vector = [self.entry((k + 1) * self.side + i) for i in range(self.side)]
            length = elementary.square_root(dot(vector, vector)) * next(filter(None, map(certain.sign, vector)))
            return [[x / length for x in vector]]

        spaces = [Eigenspace(self.entry(k), 1, partial(basis, k)) for k in range(self.side)]
        return Spectrum(self.matrix, spaces, is_symmetric=False)


def eigenvalues_by_kind(a: Value) -> tuple[list[tuple[Number, int]], list[str]]:
    """The real eigenvalues, descending, with their multiplicities; and the conjugate pairs, in words."""
    if a.kind == FORMULA:
        raise Symbolic
    factors = characteristic_factors(a) if a.kind <= REAL else None
    if factors is None or not _can_factorise(factors):
        raise Unsettled("the eigenvalues could not be certified, as the matrix is neither symmetric nor rational")
    found: list[tuple[Number, int]] = []
    others: list[str] = []
    for monic, count in factors:
        if len(monic) == 3 and certain.sign(square := monic[0] - monic[1] * monic[1] / 4) > 0:
            others.append(f"{_shown(-monic[1] / 2)} ± {_shown(elementary.square_root(square))}*i")
            continue
        found += [(root, count) for root in roots_of(monic)]
        if len(monic) > 3 and are_rational(monic):
            pairs = cast("list[tuple[acb, int]]", fmpq_poly(list(monic)).numer().complex_roots())
            above = [root for root, _ in pairs if root.imag > 0]
            others += [f"about {float(root.real):.6g} ± {float(root.imag):.6g}*i" for root in above]
    roots: list[tuple[Number, int]] = []
    for root, count in sorted(found, key=lambda pair: certain.BY_VALUE(-pair[0])):
        # Square roots among the entries can hide a repeated factor.
        is_repeat = roots and certain.is_zero(roots[-1][0] - root)
        roots.append((root, count + roots.pop()[1] if is_repeat else count))
    return roots, [pair.replace("± 1*i", "± i").removeprefix("0 ") for pair in others]


def eigenspace(a: Value, root: Number) -> Value:
    """A basis of the solutions of (A − λI)v = 0, as `nullspace` gives it."""
    cells = [x if position % (a.rows + 1) else x - root for position, x in enumerate(a.cells)]
    return elimination.null_space(Value(a.rows, a.cols, cells))


def _basis(a: Value, root: Number, count: int) -> list[Vector]:
    columns = eigenspace(a, root)
    if columns.cols < count:
        raise Undefined(
            f"there are too few eigenvectors: the eigenvalue {_shown(root)} is repeated {count} times, but its "
            f"eigenspace has dimension {columns.cols}; eigenspaces(A) gives those that there are"
        )
    return basis_of_span(columns)


def _shown(number: Number) -> str:
    value = Value(1, 1, [number])
    form = value.written(_LONGEST_SHOWN)
    return unparse(form) if form and not form.contains("solutions") else f"about {(value.decimal(_SHOWN) or [''])[0]}"

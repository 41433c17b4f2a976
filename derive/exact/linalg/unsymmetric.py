"""The spectrum of a matrix that need not be symmetric: the roots of its characteristic polynomial, and null spaces."""

from __future__ import annotations

from functools import partial
from typing import cast

from flint import acb, fmpq_poly

from derive.core.errors import Undefined, Unsettled
from derive.core.unparse import unparse
from derive.exact.linalg import elimination
from derive.exact.linalg.characteristic import characteristic_factors
from derive.exact.linalg.spectrum import Eigenspace, Spectrum, Vector, basis_of_span
from derive.exact.numbers import certain, elementary
from derive.exact.numbers.algebraic import roots_of
from derive.exact.numbers.reals import Number, Symbolic, are_rational
from derive.exact.numbers.rounding import Precision
from derive.exact.numbers.value import FORMULA, REAL, Value

_SHOWN = Precision(6, significant=True)
_LONGEST_SHOWN = 12


def general_spectrum(a: Value) -> Spectrum:
    roots, others = eigenvalues_by_kind(a)
    if others:
        shown = [*others, *[_shown(root) for root, _ in roots]]
        raise Undefined(f"the matrix has complex eigenvalues: they are {', '.join(shown)}")
    return Spectrum(a, [Eigenspace(*pair, partial(_basis, a, *pair)) for pair in roots], is_symmetric=False)


def eigenvalues_by_kind(a: Value) -> tuple[list[tuple[Number, int]], list[str]]:
    """The real eigenvalues, descending, with their multiplicities; and the conjugate pairs, in words."""
    if a.kind == FORMULA:
        raise Symbolic
    factors = characteristic_factors(a) if a.kind <= REAL else None
    if factors is None or any(len(monic) > 3 and not are_rational(monic) for monic, _ in factors):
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

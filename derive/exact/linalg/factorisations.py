"""The Cholesky factor, the semidefinite root and the singular value decomposition."""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import suppress
from itertools import pairwise
from weakref import WeakKeyDictionary

from flint import arb

from derive.core import limits
from derive.core.errors import TooLarge, Undefined
from derive.exact.linalg import dense, eigen, inversion
from derive.exact.linalg.eigenpairs import isolate
from derive.exact.linalg.spectrum import Vector, orthonormal_basis
from derive.exact.numbers import certain
from derive.exact.numbers.elementary import square_root
from derive.exact.numbers.reals import ONE, ZERO, Block, Number, Symbolic, are_rational, ball, dot
from derive.exact.numbers.value import RATIONAL, REAL, Value

# The three parts of one decomposition share a Gram matrix, and so its spectrum.
_GRAMS: WeakKeyDictionary[Value, dict[bool, Value]] = WeakKeyDictionary()
# The square of each root whose entries are opaque.
_SQUARES: WeakKeyDictionary[Value, Value] = WeakKeyDictionary()
# Past these sides, irrational entries are not written out, and a root's equations are not tried.
_MOST_EXPANDED_SIDE, _MOST_RELATED_SIDE = 3, 6
# Up to this many columns, V comes from AᵀA even where AAᵀ is smaller.
_MOST_DIRECT_COLUMNS = 6


def _require_symmetric(a: Value, what: str) -> None:
    if place := eigen.asymmetry(a):
        i, j = place
        raise Undefined(f"{what} needs a symmetric matrix, but entry ({i}, {j}) differs from entry ({j}, {i})")


def _sign(x: Number) -> int:
    """A formula of unknown sign counts as positive, as its root has a value only where it is not negative."""
    with suppress(Symbolic):
        return certain.sign(x)
    return 1


def cholesky(a: Value) -> Value:
    """By way of A = LDLᵀ, which takes no root until the end."""
    _require_symmetric(a, "cholesky")
    unit: list[list[Number]] = []
    pivots: list[Number] = []
    for i, row in enumerate(dense.rows_of(a)):
        scaled: list[Number] = []
        for j in range(i):
            scaled.append(row[j] - dot(scaled, unit[j]))
        unit.append([x / pivot for x, pivot in zip(scaled, pivots)])
        pivots.append(row[i] - dot(scaled, unit[i]))
        if _sign(pivots[i]) <= 0:
            cause = f"its leading {i + 1}×{i + 1} determinant" if i else "its first entry"
            raise Undefined(f"cholesky needs a positive definite matrix, but {cause} is not positive")
    roots = list(map(square_root, pivots))
    rows = [[*[x * r for x, r in zip(row, roots)], root, *[ZERO] * a.rows][: a.rows] for row, root in zip(unit, roots)]
    return Value(a.rows, a.rows, [x for row in rows for x in row])


def semidefinite_root(a: Value) -> Value:
    _require_symmetric(a, "the power 1/2")
    side, diagonal = a.rows, a.cells[:: a.rows + 1]
    if all(certain.quick_sign(x) == 0 for k, x in enumerate(a.cells) if k % (side + 1)):
        return dense.Diagonal(_roots(diagonal))
    if side == 2 and not (a.kind == RATIONAL and eigen.eigenvalues(a).kind == RATIONAL):
        # By Cayley–Hamilton, which avoids the nested roots of the eigenvectors.
        *_, shift = _roots([*diagonal, diagonal[0] * diagonal[1] - a.cells[1] * a.cells[1]])
        scale = square_root(diagonal[0] + diagonal[1] + 2 * shift)
        if _sign(scale):
            return Value(2, 2, [x / scale for x in (diagonal[0] + shift, a.cells[1], a.cells[1], diagonal[1] + shift)])
    spectrum = eigen.spectrum(a)
    roots, rows = _roots(spectrum.values.cells), dense.rows_of(spectrum.vectors)
    scaled = [[x * root for x, root in zip(row, roots)] for row in rows]
    lower = [[dot(scaled[i], rows[j]) for j in range(i + 1)] for i in range(side)]
    entries: Vector = [x for row in lower for x in row]
    if is_opaque := a.kind == RATIONAL != spectrum.values.kind and side <= _MOST_RELATED_SIDE:
        entries = dense.entries_of(_RootEntries(a, entries), len(entries), 1).cells
    root = _from_lower(side, entries)
    if is_opaque:
        _SQUARES[root] = a
    return root


def _from_lower(side: int, entries: Vector) -> Value:
    """The symmetric matrix with these entries on and below its diagonal, row by row."""
    places = [(max(i, j), min(i, j)) for i in range(side) for j in range(side)]
    return Value(side, side, [entries[i * (i + 1) // 2 + j] for i, j in places])


class _RootEntries(Block):
    """A root's entries as opaque numbers, known by its equations, which are simpler than their formulas."""

    def __init__(self, square: Value, formulas: Vector) -> None:
        self.square, self.formulas = square, formulas
        self.is_writable = square.rows <= _MOST_EXPANDED_SIDE

    def ball(self, position: int) -> arb:
        return ball(self.formulas[position])

    def expand(self, position: int, thorough: bool) -> Number | None:
        return self.formulas[position] if thorough else None

    def known_zeros(self, key: None) -> Sequence[Number]:
        s = self.square
        r, product = _from_lower(s.rows, list(map(self.entry, range(len(self.formulas))))), dense.product
        inverse = inversion.pseudo_inverse(s)
        pairs = [(product(r, r), s), (product(r, s), product(s, r))]
        pairs += [(product(product(r, middle), r), product(s, middle)) for middle in (s, inverse)]
        return [x - y for left, right in pairs for x, y in zip(left.cells, right.cells)]


def inverse(a: Value) -> Value:
    """That of a root R of S is RS⁻¹, to which the root's equations apply."""
    return dense.product(a, inversion.inverse(_SQUARES[a])) if a in _SQUARES else inversion.inverse(a)


def _roots(numbers: Vector) -> list[Number]:
    """Of numbers of which none is negative for a semidefinite matrix."""
    signs = list(map(_sign, numbers))
    if -1 in signs:
        raise Undefined("the power 1/2 needs a positive semidefinite matrix, but this one has a negative eigenvalue")
    return [square_root(x) if sign else ZERO for x, sign in zip(numbers, signs)]


def _gram(a: Value, of_rows: bool) -> Value:
    known = _GRAMS.setdefault(a, {})
    if of_rows not in known:
        if (a.rows if of_rows else a.cols) > limits.EIGENVALUE_SIDE:
            raise TooLarge(f"a {dense.size(a)} matrix is too large to decompose exactly; try --numpy")
        gram = dense.product(*(a, dense.transpose(a))[:: 1 if of_rows else -1])
        known[of_rows] = Value(gram.rows, gram.cols, gram.cells)
    return known[of_rows]


def _is_wide(a: Value) -> bool:
    return a.cols > max(a.rows, _MOST_DIRECT_COLUMNS)


def _root_eigenvalues(gram: Value) -> list[Number]:
    squares = eigen.eigenvalues(gram)
    if gram.rows == 2 and gram.kind == RATIONAL != squares.kind:
        trace, product = gram.cells[0] + gram.cells[3], square_root(inversion.determinant(gram))
        if are_rational([product]):
            # (σ₁ ± σ₂)² is then rational, so no root need stand inside another.
            total, gap = square_root(trace + 2 * product), square_root(trace - 2 * product)
            return [(total + gap) / 2, (total - gap) / 2]
    return _roots(squares.cells)


def singular_values(a: Value) -> Value:
    count, is_symbolic = min(a.rows, a.cols), a.is_formula and a.rows < a.cols
    return Value(count, 1, _root_eigenvalues(_gram(a, _is_wide(a) or is_symbolic))[:count])


class _LargestEigenvalue(Block):
    """It needs no algebra to tell the others apart, or from 0."""

    def __init__(self, matrix: Value) -> None:
        self.matrix = matrix

    def enclose(self) -> Sequence[arb]:
        return [isolate(self.matrix.enclosed(), 0, allows_clusters=True)[0][0]]

    def expand(self, position: int, thorough: bool) -> Number | None:
        return eigen.eigenvalues(self.matrix).cells[0] if thorough else None


def spectral_norm(a: Value) -> Value:
    gram = _gram(a, a.rows < a.cols)
    if gram.kind == REAL and gram.rows > _MOST_EXPANDED_SIDE:
        return Value(1, 1, _roots([_LargestEigenvalue(gram).entry(0)]))
    # In balls, the sign of a smaller eigenvalue may be unknown.
    roots = _root_eigenvalues(gram) if a.kind == RATIONAL else _roots(eigen.eigenvalues(gram).cells[:1])
    return Value(1, 1, roots[:1] or [ZERO])


def right_vectors(a: Value) -> Value:
    """The first columns of the eigenvectors of AᵀA."""
    values = singular_values(a).cells
    if _is_wide(a) and all(certain.sign(larger - smaller) for larger, smaller in pairwise([*values, ZERO])):
        images = dense.product(dense.transpose(a), eigen.spectrum(_gram(a, True)).vectors)
        columns = [eigen.sign_normalised([x / s for x in dense.column(images, j)])[0] for j, s in enumerate(values)]
    else:
        vectors = eigen.spectrum(_gram(a, False)).vectors
        columns = [dense.column(vectors, j) for j in range(len(values))]
    return dense.from_columns(a.cols, columns)


def left_vectors(a: Value) -> Value:
    """uᵢ = Avᵢ/σᵢ. Where σᵢ is 0, the basis of the null space of Aᵀ that `eigenvectors` gives for AAᵀ."""
    values, images = singular_values(a).cells, dense.product(a, right_vectors(a))
    columns: list[Vector] = [[x / s for x in dense.column(images, j)] for j, s in enumerate(values) if certain.sign(s)]
    if missing := len(values) - len(columns):
        inverse = inversion.pseudo_inverse(a)

        def projection(j: int) -> Vector:
            return [(ONE if i == j else ZERO) - dot(dense.row(a, i), dense.column(inverse, j)) for i in range(a.rows)]

        columns += orthonormal_basis(projection, a.rows, missing)
    return dense.from_columns(a.rows, columns)

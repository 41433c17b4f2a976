"""Enclosures of the eigenvalues and eigenvectors of a symmetric ball matrix.

Approximations come first, from Lanczos and QL on midpoints (FLINT's general solver is far slower here). Nothing rests
on them: residuals and signs alone certify the result.
"""

from __future__ import annotations

from random import Random

from flint import arb, arb_mat, ctx

from derive.core import progress
from derive.exact.numbers.balls import Imprecise, dot

Balls = list[arb]
_ZERO, _ONE = arb(0), arb(1)
_MOST_SWEEPS = 60


def isolate(matrix: arb_mat, zeros: int, allows_clusters: bool = False) -> list[tuple[arb, Balls | None]]:
    """The eigenvalues, descending, but for so many exact zeros; each with a unit eigenvector, unless in a cluster.

    An eigenvalue lies within the residual of each approximate pair. If those intervals are disjoint they hold one each,
    and a vector is within √2 times its residual over the gap of the true one.
    """
    if not all(x.is_finite() for x in matrix.entries()):
        raise Imprecise
    basis, diagonal, off_diagonal = _tridiagonal(matrix.mid())
    estimates = sorted(_eigenvalues(diagonal, off_diagonal), reverse=True)
    nonzero = sorted(sorted(range(len(estimates)), key=lambda k: abs(estimates[k]))[zeros:])
    guesses = [estimates[k] for k in nonzero]
    if not guesses:
        return []
    vectors = (arb_mat([_eigenvector(diagonal, off_diagonal, guess) for guess in guesses]) * basis).mid()
    residuals, units = [], []
    for guess, vector, image in zip(guesses, vectors.tolist(), (vectors * matrix).tolist()):
        length = _norm(vector)
        residuals.append((_norm([(x - guess * y).abs_upper() for x, y in zip(image, vector)]) / length).abs_upper())
        units.append([x / length for x in vector])
    values = [guess + arb(0, residual) for guess, residual in zip(guesses, residuals)]
    if allows_clusters:
        enclosures = _sturm_bounds(matrix, basis, diagonal, off_diagonal, estimates)
        values = [enclosures[k].union(value) for k, value in zip(nonzero, values)]
    pairs: list[tuple[arb, Balls | None]] = []
    for k, value in enumerate(values):
        neighbours = [*values[max(k - 1, 0) : k], *values[k + 1 : k + 2], *[_ZERO] * bool(zeros)]
        is_clustered = any(map(value.overlaps, neighbours))
        if not value.is_finite() or (zeros and value.contains(0)) or (is_clustered and not allows_clusters):
            raise Imprecise("two eigenvalues may be equal")
        error = sum((abs(2 * residuals[k] / (guesses[k] - other)) for other in neighbours), _ZERO)
        pairs.append((value, None if is_clustered else [x + arb(0, error) for x in units[k]]))
    return pairs


def _norm(entries: Balls) -> arb:
    return dot(entries, entries).sqrt()


def _sturm_bounds(matrix: arb_mat, basis: arb_mat, diagonal: Balls, off_diagonal: Balls, guesses: Balls) -> Balls:
    """Enclosures of all the eigenvalues, descending, however close they lie.

    The signs of pivots count those of the tridiagonal matrix. The theorems of Weyl and Ostrowski bound what changes
    because the basis neither quite gives that matrix nor is quite orthonormal.
    """
    side = len(diagonal)
    misfit, skew = basis * matrix * basis.transpose(), basis * basis.transpose()
    for k in range(side):
        misfit[k, k] -= diagonal[k]
        skew[k, k] -= 1
        if k:
            misfit[k, k - 1] -= off_diagonal[k - 1]
            misfit[k - 1, k] -= off_diagonal[k - 1]
    shift, stretch = (_norm([x.abs_upper() for x in part.entries()]) for part in (misfit, skew))
    radius = (max(map(abs, guesses)) * arb(2) ** (-ctx.prec // 2)).mid()

    def count_above(point: arb) -> int:
        pivots = [diagonal[0] - point]
        for x, y in zip(diagonal[1:], off_diagonal):
            pivots.append(x - point - y * y / pivots[-1])
        if any(pivot.contains(0) for pivot in pivots):
            raise Imprecise
        return sum(pivot > 0 for pivot in pivots)

    if not all(count_above(guess + radius) <= k < count_above(guess - radius) for k, guess in enumerate(guesses)):
        raise Imprecise
    return [(guess + arb(0, radius + shift)) / arb(1, stretch) for guess in guesses]


def _tridiagonal(matrix: arb_mat) -> tuple[arb_mat, Balls, Balls]:
    """An orthonormal basis, as rows, and the matrix in it: its diagonal, and the entries beside that."""
    side = matrix.nrows()
    random = Random(0)
    rows, columns = arb_mat(side, side), arb_mat(side, side)
    diagonal, off_diagonal = [], []
    image = arb_mat(side, 1)
    for k in range(side):
        progress.advance("eigenvalues", k, side)
        vector = _orthogonal_part(image, rows, columns)
        while vector is None:
            vector = _orthogonal_part(arb_mat(side, 1, [random.random() - 0.5 for _ in range(side)]), rows, columns)
        for i, x in enumerate(vector.entries()):
            rows[k, i] = columns[i, k] = x
        off_diagonal.append((vector.transpose() * image)[0, 0].mid())
        image = (matrix * vector).mid()
        diagonal.append((vector.transpose() * image)[0, 0].mid())
    return rows, diagonal, off_diagonal[1:]


def _orthogonal_part(vector: arb_mat, rows: arb_mat, columns: arb_mat) -> arb_mat | None:
    """A unit vector, or None if nothing but rounding error is left."""
    before = _norm(vector.entries()).mid()
    for _ in range(2):
        vector = (vector - columns * (rows * vector).mid()).mid()
    after = _norm(vector.entries()).mid()
    return (vector / after).mid() if after > before * arb(2) ** (16 - ctx.prec) else None


def _eigenvalues(diagonal: Balls, off_diagonal: Balls) -> Balls:
    """Shifted QR sweeps on the squares of the off-diagonal entries, which need no square roots."""
    a, b = list(diagonal), [(x * x).mid() for x in off_diagonal]
    tiny = (max([x * x for x in a] + b, key=arb.mid) * arb(2) ** (8 - 2 * ctx.prec)).mid()
    for last in range(len(a) - 1, 0, -1):
        for _ in range(_MOST_SWEEPS):
            if b[last - 1] <= tiny:
                break
            first = next((k + 1 for k in range(last - 1, -1, -1) if b[k] <= tiny), 0)
            half = (a[last - 1] - a[last]) / 2
            radius = (half * half + b[last - 1]).mid().sqrt()
            wilkinson_shift = a[last] - b[last - 1] / (half + radius if half.mid() > 0 else half - radius)
            _sweep(a, b, first, last, wilkinson_shift.mid())
    return a


def _sweep(a: Balls, b: Balls, first: int, last: int, shift: arb) -> None:
    """The Pal-Walker-Kahan recurrence; `cosine` and `sine` are squares."""
    cosine, sine = _ONE, _ZERO
    gamma = (a[first] - shift).mid()
    pivot = (gamma * gamma).mid()
    for k in range(first, last):
        square = b[k]
        length = pivot + square
        if k > first:
            b[k - 1] = (sine * length).mid()
        old_cosine, old_gamma = cosine, gamma
        cosine, sine = (pivot / length).mid(), square / length
        gamma = (cosine * (a[k + 1] - shift) - sine * old_gamma).mid()
        a[k] = (old_gamma + a[k + 1] - gamma).mid()
        pivot = (old_cosine * square if cosine.is_zero() else gamma * gamma / cosine).mid()
    b[last - 1], a[last] = (sine * pivot).mid(), (shift + gamma).mid()


def _eigenvector(diagonal: Balls, off_diagonal: Balls, value: arb) -> Balls:
    """An approximate eigenvector of the tridiagonal matrix, by a twisted factorisation."""
    shifted = [x - value for x in diagonal]
    tiny = (abs(value) + 2.0**-900).mid() * arb(2) ** -ctx.prec
    down = _pivots(shifted, off_diagonal, tiny)
    up = _pivots(shifted[::-1], off_diagonal[::-1], tiny)[::-1]
    joint = min(range(len(shifted)), key=lambda k: abs(down[k] + up[k] - shifted[k]).mid())
    vector = [_ONE] * len(shifted)
    for k in range(joint - 1, -1, -1):
        vector[k] = (-off_diagonal[k] * vector[k + 1] / down[k]).mid()
    for k in range(joint + 1, len(shifted)):
        vector[k] = (-off_diagonal[k - 1] * vector[k - 1] / up[k]).mid()
    return vector


def _pivots(diagonal: Balls, off_diagonal: Balls, tiny: arb) -> Balls:
    pivots: Balls = []
    for k, x in enumerate(diagonal):
        pivot = (x - off_diagonal[k - 1] * off_diagonal[k - 1] / pivots[-1] if k else x).mid()
        pivots.append(tiny if pivot.is_zero() else pivot)
    return pivots

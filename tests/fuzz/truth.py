"""The mathematics of the fuzzer's truth: arrays of mpmath numbers, and nothing of derive's.

Every value is a 2-D array. An entry that has no value is NaN, so that it spoils only what reads it.
"""

import mpmath as mp
import numpy as np

DIGITS = 160
# Far above the rounding of a search, and far below the smallest step of a difference.
NEGLIGIBLE = mp.mpf("1e-140")
DIFFERENCE_ERROR = mp.mpf("1e-34")


class NoValue(Exception):
    """The expression as a whole has none: an index out of range, a singular matrix, the greatest of nothing."""


class Unsure(Exception):
    """The truth can't tell, or the manual leaves it open, so the sheet is not used."""


def array(entries):
    """A number is 1×1, and a flat list is a column."""
    made = np.array(entries, object)
    return np.frompyfunc(mp.mpf, 1, 1)(made if made.ndim == 2 else made.reshape(made.size, 1))


def filled(rows, cols, entry):
    return np.full((rows, cols), mp.mpf(entry), object)


def eye(size):
    return array(np.eye(size))


def is_defined(a):
    return not any(map(mp.isnan, a.flat))


def defined(a):
    if not is_defined(a):
        raise NoValue
    return a


def each(function):
    """The function entry by entry, with NaN wherever it has no real value."""

    def entry(*numbers):
        try:
            result = mp.nan if any(map(mp.isnan, numbers)) else mp.mpmathify(function(*map(mp.mpf, numbers)))
        except (ZeroDivisionError, NoValue):
            return mp.nan
        return result if isinstance(result, mp.mpf) and mp.isfinite(result) else mp.nan

    return lambda *arrays: np.frompyfunc(entry, len(arrays), 1)(*arrays)


exp, log, sqrt, sin, tanh, absolute = map(each, (mp.exp, mp.log, mp.sqrt, mp.sin, mp.tanh, abs))
sigmoid = each(lambda x: 1 / (1 + mp.exp(-x)))
over, power = each(lambda a, b: a / b), each(lambda a, b: a**b)


def holds(a):
    return all(defined(a).flat)


def total(a):
    return mp.fsum(a.flat)


def norm(a):
    return mp.sqrt(total(a * a))


def extreme(pick, numbers):
    numbers = defined(array([np.ravel(number)[0] for number in numbers]))
    if not numbers.size:
        raise NoValue
    return pick(numbers.flat)


def position(pick, v):
    best = extreme(pick, v.flat)
    places = [place for place, entry in enumerate(v.flat, 1) if abs(entry - best) < NEGLIGIBLE]
    if len(places) > 1:
        raise Unsure
    return places[0]


def take(a, rows=None, cols=None):
    """Indices start at 1, and None takes all."""
    for axis, chosen in enumerate((rows, cols)):
        if chosen is not None:
            chosen = np.array(chosen, int).ravel()
            if ((chosen < 1) | (chosen > a.shape[axis])).any():
                raise NoValue
            a = a.take(chosen - 1, axis)
    return a


def span(first, last):
    return list(range(first, last + 1))


def det(a):
    minors = ((-1) ** j * a[0, j] * det(np.delete(a[1:], j, 1)) for j in range(len(a)))
    return mp.fsum(minors) if len(a) else mp.mpf(1)


def echelon(a):
    """The non-zero rows of the reduced row echelon form, and the columns of their pivots."""
    a, pivots = defined(a).copy(), []
    for col in range(a.shape[1]):
        row = len(pivots)
        best = max(range(row, len(a)), key=lambda i: abs(a[i, col]), default=None)
        if best is not None and abs(a[best, col]) > NEGLIGIBLE:
            a[[row, best]] = a[[best, row]]
            pivot = a[row] / a[row, col]
            a = a - np.outer(a[:, col], pivot)
            a[row] = pivot
            pivots.append(col)
    return a[: len(pivots)], pivots


def inv(a):
    reduced, pivots = echelon(np.hstack([a, eye(len(a))]))
    if pivots != list(range(len(a))):
        raise NoValue
    return reduced[:, len(a) :]


def pinv(a):
    right, pivots = echelon(a)
    left = a[:, pivots]
    return right.T @ inv(right @ right.T) @ inv(left.T @ left) @ left.T if pivots else a.T * 0


def nullspace(a):
    reduced, pivots = echelon(a)
    free = [col for col in range(a.shape[1]) if col not in pivots]
    basis = eye(a.shape[1])[:, free]
    basis[pivots] = -reduced[:, free]
    return basis


def eigenvalues(a):
    matrix = mp.matrix(defined(a).tolist())
    if matrix == matrix.T:
        return array(sorted(mp.eigsy(matrix, eigvals_only=True), reverse=True))
    values = mp.eig(matrix, right=False)
    if any(abs(x - y) < 1e-6 for k, x in enumerate(values) for y in values[:k]):
        raise Unsure
    return array(sorted([x.real if abs(x.imag) < NEGLIGIBLE else mp.nan for x in values], reverse=True))


def eigenspaces(a):
    values = eigenvalues(a)
    if not is_defined(values):
        raise Unsure
    columns = [nullspace(a - eye(len(a)) * value) for value in values.flat]
    if any(column.shape[1] != 1 for column in columns):
        raise Unsure
    return np.hstack(columns)


def eigenvectors(a):
    columns = np.hsplit(eigenspaces(a), len(a))
    return np.hstack([v / norm(v) * next(mp.sign(x) for x in v.flat if abs(x) > NEGLIGIBLE) for v in columns])


def cholesky(a):
    return array(mp.cholesky(mp.matrix(defined(a).tolist())).tolist())


def matrix_root(a):
    values, vectors = mp.eigsy(mp.matrix(defined(a).tolist()))
    return array((vectors * mp.diag([mp.sqrt(x) for x in values]) * vectors.T).tolist())


def singular_values(a):
    return array(list(mp.chop(mp.svd_r(mp.matrix(defined(a).tolist()), compute_uv=False), NEGLIGIBLE))[: min(a.shape)])


def singular_vectors(a):
    values = singular_values(a)
    if min(-np.diff([*values.flat, 0])) < 1e-6:
        raise Unsure
    right = array(mp.svd_r(mp.matrix(a.tolist()))[2].tolist())[: len(values)]
    right = np.column_stack([v * next(mp.sign(x) for x in v if abs(x) > NEGLIGIBLE) for v in right])
    return a @ right / values.T, right


def root(increasing):
    """The zero of an increasing function, which floats bracket and the secant method polishes."""
    low, high = mp.mpf(-50), mp.mpf(50)
    if not increasing(low) < 0 < increasing(high):
        raise Unsure
    with mp.workprec(53):
        for _ in range(25):
            middle = (low + high) / 2
            low, high = (middle, high) if increasing(middle) < 0 else (low, middle)
    return mp.findroot(increasing, (low, high))


def slope(function, level):
    """The derivative at 0 by central differences; NaN at a kink. One inside `level` others takes a finer step."""
    if level > 2:
        raise Unsure
    step = mp.mpf(10) ** (-20 - 15 * level)

    def entry(before, here, after):
        if mp.isnan(here):
            return here
        if mp.isnan(before + after):
            raise Unsure  # On the edge of the domain, a one-sided derivative may be given.
        bend, rise = abs(after - 2 * here + before) / step, (after - before) / (2 * step)
        if 1e-8 < bend < 1e-8 * abs(rise) < 1e7:
            raise Unsure  # A smooth function that is this steep bends as much as a slight kink does.
        return mp.nan if bend > 1e-8 or abs(rise) > 1e15 else rise

    return np.frompyfunc(entry, 3, 1)(function(-step), function(0), function(step))

"""The operations that have no formula for SymPy to build, as mpmath computes them.

Each takes a flat list of numbers and gives one. Where it cannot be sure, it raises ArithmeticError.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import cache
from typing import Any

import mpmath

from derive.core.tree import RELATIONS

Routine = Callable[..., Sequence[Any]]


def chopped(x: Any) -> Any:
    """0 in place of what is only rounding error."""
    return mpmath.chop(x, mpmath.ldexp(1, -mpmath.mp.prec // 2))


def _off_kink(function: Callable[[Any], Any]) -> Callable[[Any], Any]:
    return lambda x, *_: function(x) if chopped(x) else mpmath.nan


# SymPy differentiates Abs to these. At the kink their values are conventions, which prove nothing.
KINKS = {"sign": _off_kink(mpmath.sign), "DiracDelta": _off_kink(lambda _: mpmath.mpf(0))}


def _rounding(rounding: Callable[[Any], Any]) -> Routine:
    return lambda x: [rounding(x) if chopped(x - mpmath.nint(x)) else mpmath.nint(x)]


# The functions that jump, at whose jumps rounding error must not decide.
JUMPS: dict[str, Routine] = {
    "sign": lambda x: [mpmath.sign(chopped(x))],
    "step": lambda x: [(1 + KINKS["sign"](x)) / 2],
    "floor": _rounding(mpmath.floor),
    "ceil": _rounding(mpmath.ceil),
}


@cache
def comparison(relation: str) -> Routine:
    return lambda gap: [mpmath.mpf(RELATIONS[relation](chopped(gap), 0))]


def derivative(routine: Routine, place: int) -> Routine:
    """The routine's numerical derivative by its argument at `place`."""

    def derivatives(*numbers: Any) -> Sequence[Any]:
        def moved(x: Any) -> Any:
            return mpmath.matrix(routine(*numbers[:place], x, *numbers[place + 1 :]))

        return list(mpmath.diff(moved, numbers[place]))

    return derivatives


def _singular_triples(a: Any) -> list[tuple[Any, Any, Any]]:
    u, values, v = mpmath.svd_r(a)
    return [(u[:, k], value, v[k, :]) for k, value in enumerate(values) if chopped(value)]


def _pinv(a: Any) -> Any:
    return sum((v.T * u.T / value for u, value, v in _singular_triples(a)), mpmath.zeros(a.cols, a.rows))


def _symmetric(a: Any) -> Any:
    # A derivative by one entry moves it a little off the symmetric matrices.
    if mpmath.mnorm(a - a.T, 1) > mpmath.mnorm(a, 1) * mpmath.mpf(10) ** -12:
        raise ArithmeticError("the matrix is not symmetric")
    return (a + a.T) / 2


def _spectrum(a: Any) -> tuple[list[Any], list[Any]]:
    values, vectors = mpmath.eigsy(_symmetric(a))
    order = range(a.rows - 1, -1, -1)
    return [chopped(values[k]) for k in order], [list(vectors[:, k]) for k in order]


def _eigenvectors(a: Any) -> list[Any]:
    values, vectors = _spectrum(a)
    if not all(chopped(first - second) for first, second in zip(values, values[1:])):
        raise ArithmeticError("a repeated eigenvalue has many bases")
    signs = [mpmath.sign(next(filter(chopped, vector))) for vector in vectors]
    return [sign * vector[row] for row in range(a.rows) for sign, vector in zip(signs, vectors)]


def _cholesky(a: Any) -> Any:
    if _spectrum(a)[0][-1] <= 0:
        raise ArithmeticError("the matrix is not definite")
    return mpmath.cholesky(_symmetric(a))


def _root(a: Any) -> Any:
    values, vectors = _spectrum(a)
    if values[-1] < 0:
        raise ArithmeticError("the matrix is not semidefinite")
    return mpmath.matrix(vectors).T * mpmath.diag(list(map(mpmath.sqrt, values))) * mpmath.matrix(vectors)


def _singular_values(a: Any) -> list[Any]:
    return list(map(chopped, mpmath.svd_r(a, compute_uv=False)))[: min(a.rows, a.cols)]


def _singular_vectors(a: Any, are_left: bool) -> list[Any]:
    values = _singular_values(a)
    if not all(chopped(first - second) for first, second in zip(values, [*values[1:], 0])):
        raise ArithmeticError("a singular value that is repeated or 0 has many vectors")
    columns = [(u if are_left else v) * mpmath.sign(next(filter(chopped, v))) for u, _, v in _singular_triples(a)]
    return [x for row in zip(*columns) for x in row]


_OF_A_MATRIX: dict[str, Callable[[Any], Any]] = {
    "inv": mpmath.inverse,
    "det": lambda a: [mpmath.det(a)],
    "pinv": _pinv,
    "rank": lambda a: [mpmath.mpf(len(_singular_triples(a)))],
    "eigenvalues": lambda a: _spectrum(a)[0],
    "eigenvectors": _eigenvectors,
    "cholesky": _cholesky,
    "matroot": _root,
    "spectral_norm": lambda a: _singular_values(a)[:1],
    "singular_values": _singular_values,
    "left_singular_vectors": lambda a: _singular_vectors(a, True),
    "right_singular_vectors": lambda a: _singular_vectors(a, False),
}


@cache
def of_a_matrix(op: str, cols: int) -> Routine:
    """A routine that applies the operation to the matrix whose entries it is given row by row."""
    return lambda *x: list(_OF_A_MATRIX[op](mpmath.matrix([x[k : k + cols] for k in range(0, len(x), cols)])))


def newton(equations: Callable[..., list[Any]], count: int) -> Routine:
    """A routine that finds a zero of `equations`, a function of `count` unknowns and the routine's arguments."""

    def root(*parameters: Any) -> Sequence[Any]:
        def residuals(*x: Any) -> list[Any]:
            # mpmath would halve its step for ever.
            if any(map(mpmath.isnan, values := equations(*x, *parameters))):
                raise ArithmeticError("Newton's method has landed on a kink")
            return values

        return list(mpmath.findroot(residuals, [mpmath.mpf(1) / 3] * count, solver="mdnewton", maxsteps=40))

    return root


def _integral(f: Callable[..., Any], _: Any, *parameters: Any) -> Any:
    """To half the working precision, which is enough for a comparison."""
    bits = mpmath.mp.prec // 2

    def integrand(s: Any) -> Any:
        with mpmath.workprec(2 * bits):
            return f(s, *parameters)

    with mpmath.workprec(bits + 4):
        value, error = mpmath.quad(integrand, [0, 1], error=True)
    if not error < mpmath.ldexp(abs(value), 8 - bits):
        raise ArithmeticError("the quadrature has not settled")
    return value


def _series(f: Callable[..., Any], _: Any, *parameters: Any) -> Any:
    """It ends when the program has no more evaluations to spend."""
    terms = [f(mpmath.mpf(k), *parameters) for k in range(20)]
    while max(map(abs, terms[-5:])) > mpmath.ldexp(max(map(abs, terms)), -mpmath.mp.prec // 2):
        terms += [f(mpmath.mpf(k), *parameters) for k in range(len(terms), len(terms) + 20)]
    return mpmath.fsum(terms)


ACCUMULATIONS = {"integral": _integral, "series": _series}

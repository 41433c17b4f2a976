"""The mpmath backend: the same generated code and the same runtime, on arrays of mpmath's numbers.

It runs the runtime's source with `np` and `float` bound to the stand-ins below, and replaces only what calls LAPACK.
"""

from __future__ import annotations

from collections.abc import Callable
from contextvars import ContextVar
from decimal import Decimal
from functools import cache, partial, wraps
from numbers import Rational
from types import SimpleNamespace
from typing import Any

import mpmath
import numpy as np
from mpmath import mp, mpf

from derive.codegen.runtime.arguments import PrecisionError
from derive.codegen.writing.runtime_source import helpers
from derive.core.functions import FUNCTIONS, Smoothness

_GUARD_BITS = 32
# To take exp or sin of a number, mpmath works with as many more bits as the number has before its point.
_MOST_BITS = 4096
# The caller's precision, by which ranks and convergence are judged.
_EPSILON: ContextVar[Any] = ContextVar("epsilon")


class Pending(partial):
    """A given's value, to be worked out at the precision of each call."""


def with_guard_digits(function: Callable[..., Any]) -> Callable[..., Any]:
    @wraps(function)
    def guarded(**arguments: Any) -> Any:
        token = _EPSILON.set(+mp.eps)
        try:
            with mp.extraprec(_GUARD_BITS):
                result = function(**arguments)
        finally:
            _EPSILON.reset(token)
        return _each(lambda entry: +_real(entry))(result)

    return guarded


def as_doubles(function: Callable[[], Any]) -> Any:
    """The result of a generated function, worked out to 50 digits and with no bound on exponents, and then rounded."""
    with mp.workdps(50):
        return np.array(with_guard_digits(function)(), np.float64)[()]


def _real(value: Any) -> Any:
    if isinstance(value, np.generic | np.ndarray):
        value = value.item()
    if isinstance(value, Rational) and not isinstance(value, int):
        return mpf(int(value.numerator)) / int(value.denominator)
    return mpf(str(value) if isinstance(value, Decimal) else value)


def _each(function: Callable[..., Any], count: int = 1) -> Callable[..., Any]:
    return np.frompyfunc(function, count, 1)


def _reals(value: Any) -> np.ndarray:
    return np.asarray(_each(_real)(np.array(value, object)), object)


def _real_valued(name: str, function: Callable[..., Any], count: int = 1) -> Callable[..., Any]:
    def checked(*values: Any) -> Any:
        if not name.startswith(("log", "sqrt")) and mp.inf > mp.mag(_real(values[-1])) > _MOST_BITS:
            raise OverflowError(f"the argument of {name} is too large")
        result = function(*map(_real, values))
        if not isinstance(result, mpf) or (mp.isinf(result) and all(map(mp.isfinite, values))):
            raise ValueError(f"{name} has no real value at {', '.join(mp.nstr(_real(value)) for value in values)}")
        return result

    return _each(checked, count)


def _as_reals(value: Any, name: str) -> np.ndarray:
    if value is None:
        raise TypeError(f"the argument {name} is missing")
    value = value() if isinstance(value, Pending) else value
    try:
        return _reals(value.tolist() if hasattr(value, "tolist") else value)
    except (TypeError, ValueError):
        raise TypeError(f"{name} must hold real numbers only, in rows of equal length") from None


def _array(matrix: Any) -> np.ndarray:
    return _reals(matrix.tolist())


def _eigh(matrix: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    if not matrix.size:
        return matrix.ravel(), matrix
    values, vectors = mp.eigsy(mp.matrix(matrix.tolist()))
    return _array(values)[:, 0], _array(vectors)


def _eig(matrix: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    values, vectors = mp.eig(mp.matrix(matrix.tolist()))
    columns = [vectors[:, k] / max(vectors[:, k], key=abs) for k in range(len(values))]
    real = [value if abs(value.imag) > _EPSILON.get() * abs(matrix).max() else value.real for value in values]
    return np.array(real, object), _reals([[x.real for x in column] for column in columns]).T


def _svd(matrix: np.ndarray, compute_uv: bool = True, full_matrices: bool = False) -> Any:
    left, values, right = map(_array, mp.svd_r(mp.matrix(matrix.tolist())))
    count = min(matrix.shape)
    return (left[:, :count], values[:count, 0], right[:count]) if compute_uv else values[:count, 0]


def _cholesky(matrix: np.ndarray) -> np.ndarray:
    try:
        return _array(mp.cholesky(mp.matrix(matrix.tolist()), tol=mpf(0)))
    except (ValueError, ZeroDivisionError):
        raise np.linalg.LinAlgError("Matrix is not positive definite") from None


def _singular_parts(matrix: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """U, the singular values and Vᵀ, cut to the rank as NumPy would judge it at this precision."""
    if not matrix.size:
        return matrix[:, :0], matrix.ravel(), matrix[:0]
    left, values, right = _svd(matrix)
    kept = np.flatnonzero(values > max(matrix.shape) * _EPSILON.get() * values.max())
    return left[:, kept], values[kept], right[kept]


def _lstsq(matrix: np.ndarray, targets: np.ndarray) -> tuple[np.ndarray, None, int, None]:
    left, values, right = _singular_parts(matrix)
    solution = (right.T / values).dot(left.T.dot(targets)) if len(values) else matrix.T.dot(targets) * 0
    return solution, None, len(values), None


def _factorise(matrix: np.ndarray, symmetric: bool = False) -> Callable[[np.ndarray], np.ndarray]:
    if not matrix.size:
        return matrix.dot
    try:
        inverse = _array(mp.inverse(mp.matrix(matrix.tolist())))
        is_singular = abs(inverse).dot(abs(matrix)).diagonal().max() * _EPSILON.get() > 1
    except (ZeroDivisionError, TypeError):
        is_singular = True
    if is_singular:
        raise np.linalg.LinAlgError(runtime()["SINGULAR"])
    return inverse.dot


def _det(matrix: np.ndarray) -> Any:
    try:
        return _real(mp.det(mp.matrix(matrix.tolist())) if len(matrix) else 1)
    except TypeError:
        # mpmath finds no pivot in a column of zeros.
        return mpf(0)


def _integral(f: Callable[[Any], Any], low: Any, high: Any) -> Any:
    value, error = mp.quad(f, [low, high], error=True)
    if not error <= _EPSILON.get() * max(abs(value), 1e-3):
        raise ValueError("the integral does not settle; it may diverge, or have a kink")
    return value


def _stand_ins(package: str) -> dict[str, Callable[..., Any]]:
    """mpmath's functions, by the names that the records give them in NumPy ('') or in a package of SciPy."""
    found = {}
    for record in FUNCTIONS.values():
        home, _, name = (record.name_in("numpy") or "").rpartition(".")
        if name and home == package and record.name_in("mpmath") and record.smoothness is not Smoothness.KINKED:
            # The code passes any order itself.
            function = getattr(mpmath, record.name_in("mpmath") or "")
            found[name] = _real_valued(record.name, function, 1 + bool(record.order))
            if record.logarithm:
                own, logarithm = record.logarithm
                found[own.rpartition(".")[2]] = _each(getattr(mpmath, logarithm))
    return found


class _Arrays:
    """NumPy, but for the functions that would make or need doubles."""

    def __init__(self) -> None:
        functions = {"expm1": mp.expm1, "log1p": mp.log1p, "log2": lambda x: mp.log(x, 2), "log10": mp.log10}
        vars(self).update(_stand_ins(""), **{name: _real_valued(name, own) for name, own in functions.items()})
        self.sign = _each(mp.sign)
        self.power = _real_valued("the power", lambda base, exponent: base**exponent, 2)
        self.heaviside = _each(lambda x, _: mpf(int(x > 0)), 2)
        self.array = lambda value, kind=None: _reals(value) if kind else np.array(value)
        self.eye = lambda size: _reals(np.eye(size))
        self.zeros = lambda shape: _reals(np.zeros(shape))
        self.diag = lambda entries: _reals(np.diag(entries))
        self.finfo = lambda _: SimpleNamespace(eps=_EPSILON.get())
        self.linalg = SimpleNamespace(
            LinAlgError=np.linalg.LinAlgError,
            multi_dot=np.linalg.multi_dot,
            matrix_power=np.linalg.matrix_power,
            eig=_eig,
            eigh=_eigh,
            eigvalsh=lambda matrix: _eigh(matrix)[0],
            svd=_svd,
            cholesky=_cholesky,
            lstsq=_lstsq,
            det=_det,
            slogdet=lambda matrix: (mp.sign(_det(matrix)), mp.log(abs(_det(matrix)))),
        )

    @property
    def pi(self) -> Any:
        return +mp.pi

    def __getattr__(self, name: str) -> Any:
        return getattr(np, name)


@cache
def runtime() -> dict[str, Any]:
    """The runtime's helpers by name, as they run on mpmath's numbers."""
    namespace: dict[str, Any] = {}
    sources = [h.source for h in helpers().values() if not h.source.startswith(("from scipy", "import scipy"))]
    sources.sort(key=lambda source: not source.startswith(("from ", "import ")))
    exec("\n".join(["from __future__ import annotations", *sources]), namespace)
    namespace.update(
        np=_Arrays(),
        float=_real,
        DOUBLE=None,
        PrecisionError=PrecisionError,
        exactly=lambda numerator, denominator: mpf(numerator) / denominator,
        as_reals=_as_reals,
        expit=_real_valued("sigmoid", lambda u: 1 / (1 + mp.exp(-u))),
        finite_exp=_real_valued("exp", mp.exp),
        binom=_each(mp.binomial, 2),
        scipy=SimpleNamespace(special=SimpleNamespace(**_stand_ins("scipy.special"))),
        gamma_function=_real_valued("factorial", mp.gamma),
        gammaln=_each(mp.loggamma),
        definite_integral=_integral,
        factorise=_factorise,
        refined_solution=lambda *_: None,
        normal_solution=lambda _: None,
        solution_and_rank=lambda matrix, right: _lstsq(matrix, right)[::2],
        pseudo_inverse_of=lambda matrix: _lstsq(matrix, np.eye(len(matrix)))[0],
        rank_of=lambda matrix, *_: len(_singular_parts(matrix)[1]),
        least_squares=lambda matrix, right: _lstsq(matrix, right)[0],
    )
    return namespace

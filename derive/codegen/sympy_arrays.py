"""What an exported formula calls when SymPy's `lambdify` has made a function of it. Every matrix has two axes."""

from __future__ import annotations

import operator
from collections.abc import Callable
from contextlib import nullcontext
from functools import cache, partial, reduce
from typing import Any

import mpmath
import numpy as np

from derive.calculus.derived import Derived
from derive.codegen.generated import lambdify
from derive.core import build
from derive.core.operations import SPECTRAL
from derive.core.unparse import unparse
from derive.syntax import reader

_GUARD_BITS = 32


@cache
def _primitive(name: str, backend: str) -> Callable[..., Any]:
    """The sheet's own operation, so that ranks, orders and signs follow the language's conventions."""
    shape = "n, n" if name in (*SPECTRAL, "det", "inv", "cholesky", "matroot") else "m, n"
    formula = unparse(build.make(name, build.name("M")))
    return lambdify(Derived(reader.parse(f"M : matrix({shape})\nresult = {formula}")), "result", backend)


def _integer(value: Any) -> int:
    if value != int(value):
        raise ValueError(f"a size or an index must be a whole number, and {value} is not")
    return int(value)


def _same_size(matrices: Any) -> Any:
    if len({matrix.shape for matrix in matrices}) > 1:
        raise ValueError(f"these sizes must be equal: {', '.join(str(matrix.shape) for matrix in matrices)}")
    return matrices


class Arrays:
    """The operations of one backend. `convert` makes a number of the backend's, and `kind` is the arrays' dtype."""

    once = staticmethod(cache)
    multiply = staticmethod(lambda *factors: reduce(operator.mul, factors))
    hcat = staticmethod(lambda *blocks: np.hstack(blocks))
    vcat = staticmethod(lambda *blocks: np.vstack(blocks))
    max = staticmethod(partial(np.max, keepdims=True))
    min = staticmethod(partial(np.min, keepdims=True))

    def __init__(self, backend: str, convert: Callable[[Any], Any], kind: type) -> None:
        self.backend, self.convert, self.kind = backend, convert, kind

    def number(self, value: Any) -> Any:
        return self.convert(np.asarray(value, object).item())

    def matrix(self, rows: Any, cols: Any, *entries: Any) -> np.ndarray:
        return np.array(list(map(self.convert, entries)), self.kind).reshape(_integer(rows), _integer(cols))

    def argument(self, value: Any, name: str, is_row: bool, is_column: bool) -> np.ndarray:
        array: np.ndarray = np.array(value.tolist() if isinstance(value, mpmath.matrix) else value, self.kind)
        if array.ndim < 2 and (is_row or is_column or array.size == 1):
            array = array.reshape((-1, 1) if is_column else (1, -1))
        if array.ndim != 2:
            raise ValueError(f"{name} must be a matrix, but it has the shape {array.shape}")
        return self.matrix(*array.shape, *array.flat) if self.kind is object else array

    def sized(self, matrix: np.ndarray, rows: Any, cols: Any, name: str) -> np.ndarray:
        if matrix.shape != (rows, cols):
            raise ValueError(f"{name} must be {int(rows)}×{int(cols)}, but it is {len(matrix)}×{matrix.shape[1]}")
        return matrix

    def run(self, function: Callable[..., Any], *arguments: Any) -> Any:
        with self._extra_bits(_GUARD_BITS):
            value = function(*arguments)
        if self.kind is object and isinstance(value, np.ndarray):
            return mpmath.matrix((+value).tolist()) if value.size else mpmath.matrix(*value.shape)
        return +value

    def _extra_bits(self, bits: int) -> Any:
        return mpmath.extraprec(bits) if self.kind is object else nullcontext()

    def size(self, matrix: np.ndarray, axis: int) -> Any:
        return self.convert(matrix.shape[axis])

    def entry(self, matrix: np.ndarray, i: Any, j: Any) -> Any:
        if i < 0 or j < 0:
            raise IndexError(f"a matrix has no entry {int(i) + 1}, {int(j) + 1}")
        return matrix[_integer(i), _integer(j)]

    def zeros(self, rows: Any, cols: Any) -> np.ndarray:
        return np.full((_integer(rows), _integer(cols)), self.convert(0), self.kind)

    def ones(self, rows: Any, cols: Any) -> np.ndarray:
        return self.zeros(rows, cols) + 1

    def eye(self, side: Any) -> np.ndarray:
        return self.zeros(side, side) + np.eye(_integer(side))

    def span(self, first: Any, last: Any) -> np.ndarray:
        numbers = range(_integer(first), _integer(last) + 1)
        return self.matrix(len(numbers), 1, *numbers)

    def tabulate(self, rows: Any, cols: Any, rule: Callable[..., Any]) -> np.ndarray:
        down, across = (self.span(0, size - 1)[:, 0] for size in (rows, cols))
        return self.matrix(rows, cols, *[rule(i, j) for i in down for j in across])

    def add(self, *terms: np.ndarray) -> np.ndarray:
        return reduce(operator.add, _same_size(terms))

    def product(self, scale: Any, *factors: np.ndarray) -> np.ndarray:
        return reduce(operator.matmul, factors) * self.convert(scale)

    def trace(self, matrix: np.ndarray) -> Any:
        return self.convert(matrix.trace())

    def primitive(self, name: str, matrix: np.ndarray) -> np.ndarray:
        if name in ("det", "inv") and not matrix.size:
            return self.ones(1, 1) if name == "det" else matrix
        # A rank is judged at the caller's precision, so that rounding on the way does not raise it.
        with self._extra_bits(-_GUARD_BITS):
            return self.argument(_primitive(name, self.backend)(M=matrix), name, False, True)

    def determinant(self, matrix: np.ndarray) -> Any:
        return self.primitive("det", matrix)[0, 0]

    def power(self, matrix: np.ndarray, exponent: Any = -1) -> np.ndarray:
        base = self.primitive("inv", matrix) if exponent < 0 else matrix
        return np.linalg.matrix_power(base, abs(_integer(exponent))) * self.convert(1)

    def apply(self, function: Any, name: str, rows: Any, cols: Any, *operands: Any) -> np.ndarray:
        if function is None:
            raise TypeError(
                f"{name} is only declared; pass it to lambdify: modules=[{{{name!r}: …}}, {self.backend!r}]"
            )
        value = function(*[part[:, 0] if np.shape(part)[1:] == (1,) else part for part in operands])
        return self.sized(self.argument(value, name, rows == 1, cols == 1), rows, cols, f"the value of {name}")

    def groups(self, *groups: np.ndarray) -> list[np.ndarray]:
        return [group.reshape(-1, 1) for group in groups]

    def batches(self, order: np.ndarray, size: np.ndarray) -> list[np.ndarray]:
        step = _integer(size.item())
        return self.groups(*[order.ravel()[start : start + step] for start in range(0, order.size, step)])

    def loop(
        self, label: str, rows: Any, cols: Any, levels: list[Any], state: list[Any], update: Any, body: Any
    ) -> Any:
        def loop_values(source: Any) -> Any:
            return source if isinstance(source, list) else source.flat

        def as_values(values: Any) -> list[Any]:
            return [value if np.ndim(value) else self.number(value) for value in values]

        passes: list[tuple[Any, ...]] = [()]
        for source, test in levels:
            passes = [(*outer, x) for outer in passes for x in loop_values(source(*outer)) if test(*outer, x)]
        terms, state = [], as_values(state)
        for indices in passes:
            state = as_values(update(*indices, *state))
            if label != "iterate":
                terms += as_values([body(*indices, *state)])
        terms = [np.atleast_2d(term) for term in (as_values([body(*state)]) if label == "iterate" else terms)]
        if not terms:
            return self.ones(1, 1) if label == "prod" else self.zeros(rows, cols)
        return {"sum": self.add, "prod": self.multiply, "vcat": self.vcat, "iterate": self.vcat}[label](*terms)


numpy_arrays = Arrays("numpy", np.float64, float)
mpmath_arrays = Arrays("mpmath", mpmath.mpmathify, object)

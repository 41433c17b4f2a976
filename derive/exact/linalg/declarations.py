"""Checks that a value has the properties that were declared for it."""

from __future__ import annotations

from collections.abc import Callable, Iterable

from derive.exact.linalg import dense, eigen, elimination
from derive.exact.numbers import certain, elementary
from derive.exact.numbers.reals import ONE, ZERO, Number
from derive.exact.numbers.value import Value


def missing_property(value: Value, properties: Iterable[str]) -> tuple[str, str] | None:
    """The first property that the value lacks, and why. Raises Unsettled if that cannot be told."""
    for name in sorted(properties):
        if name in _NEED_SQUARE and value.rows != value.cols:
            return name, f"it is {dense.size(value)}, which is not square"
        if reason := _FAULTS[name](value):
            return name, reason
    return None


def _first_entry_that(is_wrong: Callable[[int, int, Number], object]) -> Callable[[Value], str | None]:
    def fault(value: Value) -> str | None:
        for position, x in enumerate(value.cells):
            i, j = divmod(position, value.cols)
            if is_wrong(i, j, x):
                where = "it" if len(value.cells) == 1 else f"entry [{i + 1}{f', {j + 1}' * (value.cols > 1)}]"
                return f"{where} is {elementary.format_number(x)}"
        return None

    return fault


def _asymmetry(value: Value) -> str | None:
    place = eigen.asymmetry(value)
    return "entries [{0}, {1}] and [{1}, {0}] differ".format(*place) if place else None


def _low_rank(value: Value, wanted: int) -> str | None:
    rank = elimination.rank(value)
    return f"it is {dense.size(value)} and has rank {rank}" if rank < wanted else None


def _not_orthogonal(value: Value) -> str | None:
    gram = dense.product(dense.transpose(value), value)
    fault = _first_entry_that(lambda i, j, x: certain.sign(x - (ONE if i == j else ZERO)))(gram)
    return fault and f"its columns are not orthonormal: in its transpose times itself, {fault}"


def _indefinite(value: Value, least_sign: int) -> str | None:
    """Why the matrix is not definite (`least_sign` 1) or semidefinite (0), from the pivots of symmetric elimination."""
    if fault := _asymmetry(value):
        return f"it is not symmetric: {fault}"
    rows = dense.rows_of(value)
    while rows:
        (pivot, *first), *rest = rows
        sign = certain.sign(pivot)
        if sign < 0 or (sign == 0 and any(map(certain.sign, first))):
            return "it has a negative eigenvalue"
        if sign < least_sign:
            return "it has an eigenvalue that is not positive"
        scaled = [x / pivot if sign else ZERO for x in first]
        rows = [[x - row[0] * y for x, y in zip(row[1:], scaled)] for row in rest]
    return None


_FAULTS: dict[str, Callable[[Value], str | None]] = {
    "positive": _first_entry_that(lambda i, j, x: certain.sign(x) <= 0),
    "nonnegative": _first_entry_that(lambda i, j, x: certain.sign(x) < 0),
    "integer": _first_entry_that(lambda i, j, x: certain.sign(x - elementary.FUNCTIONS["floor"](x))),
    "diagonal": _first_entry_that(lambda i, j, x: i != j and certain.sign(x)),
    "symmetric": _asymmetry,
    "invertible": lambda value: _low_rank(value, value.rows),
    "full row rank": lambda value: _low_rank(value, value.rows),
    "full column rank": lambda value: _low_rank(value, value.cols),
    "orthogonal": _not_orthogonal,
    "positive definite": lambda value: _indefinite(value, 1),
    "positive semidefinite": lambda value: _indefinite(value, 0),
}
_NEED_SQUARE = frozenset({"symmetric", "invertible", "orthogonal", "positive definite", "positive semidefinite"})

"""Reads the arguments of a generated function, and says what is wrong with them."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from functools import wraps
from typing import Any

import numpy as np


class PrecisionError(ValueError):
    """A value may exist, but double precision cannot reach it."""


def as_reals(value: Any, name: str) -> np.ndarray:
    if value is None:
        raise TypeError(f"the argument {name} is missing")
    try:
        array = np.asarray(value)
        has_gaps = isinstance(value, np.ndarray) and bool(np.any(getattr(value, "mask", False)))
        has_gaps = has_gaps or (array.dtype == object and any(entry is None for entry in array.flat))
        if array.dtype.kind not in "cmM" and not has_gaps:
            return np.asarray(array, float)
    except (TypeError, ValueError):
        pass
    raise TypeError(f"{name} must hold real numbers only, in rows of equal length")


def as_scalar(value: Any, name: str) -> float:
    if type(value) is float:
        return value
    array = as_reals(value, name)
    if array.size != 1:
        raise ValueError(f"{name} must be a scalar, but its shape is {array.shape}")
    return array.item()


def as_vector(value: Any, name: str) -> np.ndarray:
    """A single row or column serves as a vector too."""
    if type(value) is np.ndarray and value.ndim == 1 and value.dtype is DOUBLE:
        return value
    array = as_reals(value, name)
    if array.ndim > 2 or (array.ndim == 2 and 1 not in array.shape):
        raise ValueError(f"{name} must be a vector, but its shape is {array.shape}")
    return array.reshape(-1)


def as_matrix(value: Any, name: str) -> np.ndarray:
    if type(value) is np.ndarray and value.ndim == 2 and value.dtype is DOUBLE:
        return value
    array = as_reals(value, name)
    if array.ndim != 2:
        hint = f"; write {name}[:, None] for one column or {name}[None] for one row" if array.ndim == 1 else ""
        raise ValueError(f"{name} must be a matrix, but its shape is {array.shape}{hint}")
    return array


DOUBLE = np.dtype(np.float64)


def as_whole(value: Any) -> Any:
    """A size or an index, or an array of indices, as integers."""
    if type(value) is not np.ndarray and abs(value) < 2**53 and value % 1 == 0:
        return int(value)
    array = np.asarray(value)
    if not np.all(abs(array) < 2**53) or np.any(array % 1 != 0):
        raise ValueError(f"a size or an index must be a whole number, but this is {value}")
    return array.astype(np.int64) if array.ndim else int(value)


def as_offset(index: Any, size: int) -> Any:
    """Indices that count from 1, as indices that count from 0."""
    low, high = (index.min(initial=1), index.max(initial=0)) if type(index) is np.ndarray else (index, index)
    if low < 1 or high > size:
        raise ValueError(f"the index {low if low < 1 else high} is out of range: indices run from 1 to {size}")
    return index - 1


def as_size(value: Any, name: str, default: int | None, others: Mapping[str, Any], *holders: tuple[str, int]) -> int:
    """A size that no array in use settles: the argument, else that of an array that is passed, else the default."""
    if value is not None:
        if as_whole(as_scalar(value, name)) < 1:
            raise ValueError(f"the size {name} must be at least 1")
        return as_whole(as_scalar(value, name))
    for holder, axis in holders:
        if holder in others:
            return np.size(others[holder]) if axis < 0 else as_matrix(others[holder], holder).shape[axis]
    if default is None:
        raise TypeError(f"the size {name} is missing; pass " + " or ".join([name, *dict(holders)]))
    return default


def shape_error(declared: str, /, **values: Any) -> ValueError:
    found = ", ".join(f"{name} is {len(value)}×{(*value.shape, 1)[1]}" for name, value in values.items())
    return ValueError(f"the shapes do not fit: {found}, but the sheet has {declared}")


def check_sizes(others: Mapping[str, Any], sizes: Mapping[str, int]) -> None:
    for name, size in sizes.items():
        if others.get(name, size) != size:
            raise ValueError(f"the shapes do not fit: {name} is {others[name]}, but the arrays make it {size}")


def check_names(others: Mapping[str, Any], known: tuple[str, ...]) -> None:
    """The other inputs of the sheet may be passed too, so that one dictionary serves all its functions."""
    for name in others:
        if name not in known:
            raise TypeError(f"{name} is not an input of this sheet; its inputs are {', '.join(known) or 'none'}")


def call_declared(function: Callable[..., Any], name: str, ndim: int, outer: int, *arguments: Any) -> Any:
    """Calls a function that was passed in, once for each entry of the first `outer` axes of its arguments."""
    if not callable(function):
        raise TypeError(f"{name} must be a function")
    if outer:
        return np.array([call_declared(function, name, ndim, outer - 1, *part) for part in zip(*arguments)], float)
    result = function(*[argument.copy() if np.ndim(argument) else argument for argument in arguments])
    return (as_scalar, as_vector, as_matrix)[ndim](result, f"the result of {name}")


def within_conditions(function: Callable[..., Any]) -> Callable[..., Any]:
    """A closed form is divided by a 0/1 test of its conditions, so it is not finite where one fails."""

    @wraps(function)
    def checked(**arguments: Any) -> Any:
        try:
            with np.errstate(divide="ignore", invalid="ignore"):
                value = function(**arguments)
        except ZeroDivisionError:
            value = np.inf
        if not np.isfinite(value).all():
            raise ValueError("a condition of the closed form fails at these arguments, or it has no finite value")
        return value

    return checked

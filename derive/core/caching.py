"""A cache for a method, kept with each object."""

from collections.abc import Callable
from functools import cache, cached_property
from types import MethodType
from typing import Any, Concatenate, ParamSpec, TypeVar, cast

_Arguments = ParamSpec("_Arguments")
_Result = TypeVar("_Result")


def cached_method(
    method: Callable[Concatenate[Any, _Arguments], _Result],
) -> cached_property[Callable[_Arguments, _Result]]:
    """The method, with each object remembering its results by their arguments.

    The cache refers back to its object, so only the garbage collector frees them, and a copy of the object would share
    it. It does not suit objects that are copied, hold large values or are made in a hot loop.
    """
    return cached_property(lambda self: cast("Callable[_Arguments, _Result]", cache(MethodType(method, self))))

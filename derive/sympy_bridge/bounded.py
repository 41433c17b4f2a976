"""Bounds SymPy's work in function calls, as some of its algorithms never end. A million take about a second."""

from __future__ import annotations

import sys
from collections.abc import Callable
from inspect import CO_GENERATOR
from types import FrameType
from typing import TypeVar

_Result = TypeVar("_Result")


class _Spent(BaseException):
    """Not an Exception, which SymPy would catch and go on."""


class Budget:
    """The calls that several jobs share."""

    def __init__(self, calls: int) -> None:
        self.calls = calls

    def run(self, most: int, job: Callable[[], _Result]) -> _Result | None:
        """The job's result; None if it takes more calls than `most` or than are left, or if SymPy fails."""
        left = allowed = min(most, self.calls)

        def count(frame: FrameType, *_: object) -> None:
            nonlocal left
            left -= 1
            if (
                left < 0
                and not frame.f_code.co_flags & CO_GENERATOR
                and "sympy." in frame.f_globals.get("__name__", "")
            ):
                # Python removes a hook that raises, and drops what a finaliser raises, so each hook sets up the other.
                sys.settrace(count)
                sys.setprofile(count)
                raise _Spent

        tracer, profiler = sys.gettrace(), sys.getprofile()
        sys.settrace(count)
        try:
            return job()
        except (_Spent, Exception):
            return None
        finally:
            sys.settrace(tracer)
            if sys.getprofile() is count:
                sys.setprofile(profiler)
            self.calls -= allowed - left


def bounded(calls: int, job: Callable[[], _Result]) -> _Result | None:
    return Budget(calls).run(calls, job)

"""Keeps derive's work apart from the program that calls it.

The recursion limit, the precisions of FLINT and mpmath, Matplotlib's settings and the warnings filters belong to the
whole process, so calls are serialised. They run on derive's own thread, as the caller's stack may be too small for
a deep tree. That thread also has its own NumPy error state and `decimal` context.
"""

from __future__ import annotations

import os
import sys
import threading
import warnings
from collections.abc import Callable
from contextlib import suppress
from functools import cached_property, partial, wraps
from queue import SimpleQueue
from types import FunctionType
from typing import Any, ParamSpec, TypeVar

from flint import ctx

from derive.core import limits, progress

_Arguments = ParamSpec("_Arguments")
_Result = TypeVar("_Result")
_Class = TypeVar("_Class", bound=type)

# Every reading of a tree recurses, with a few frames for each level of it.
RECURSION_LIMIT = 25 * limits.EXPRESSION_DEPTH
# Enough that the limit is met first, even if each frame is called through C. Only what is touched takes memory.
_STACK_BYTES = 4096 * RECURSION_LIMIT
_DEFAULT_BITS = 53


class _Stop(BaseException):
    """Raised in the worker when its caller no longer waits."""


class _Worker(threading.Thread):
    """The thread that does the work. It lives on between calls, as FLINT keeps its caches by thread."""

    def __init__(self) -> None:
        super().__init__(name="derive", daemon=True)
        self.jobs: SimpleQueue[Callable[[], None] | None] = SimpleQueue()
        usual = threading.stack_size(_STACK_BYTES)
        try:
            self.start()
        finally:
            threading.stack_size(usual)

    def run(self) -> None:
        with suppress(_Stop):
            while job := self.jobs.get():
                job()
                del job

    def stop(self) -> None:
        from ctypes import c_ulong, py_object, pythonapi

        self.jobs.put(None)
        # Python swallows an exception that lands in a finaliser, so once may not do. A thread that is held in a
        # system call is not waited for; it ends when that returns.
        for _ in range(3):
            if self.is_alive():
                pythonapi.PyThreadState_SetAsyncExc(c_ulong(self.ident or 0), py_object(_Stop))
                self.join(1)


class _Dispatcher:
    def __init__(self) -> None:
        self.reset()

    def reset(self) -> None:
        self.lock = threading.Lock()
        self.worker: _Worker | None = None

    def run(self, job: Callable[[], _Result]) -> _Result:
        with self.lock, warnings.catch_warnings(), ctx.workprec(_DEFAULT_BITS):
            usual = sys.getrecursionlimit()
            try:
                sys.setrecursionlimit(max(usual, RECURSION_LIMIT))
                return self._on_worker(job)
            finally:
                sys.setrecursionlimit(usual)

    def _on_worker(self, job: Callable[[], _Result]) -> _Result:
        outcomes: SimpleQueue[tuple[Any, BaseException | None]] = SimpleQueue()
        listener = progress.listener()

        def attempt() -> None:
            try:
                with progress.listening(listener):
                    outcomes.put((job(), None))
            except BaseException as error:
                outcomes.put((None, error))

        worker = self.worker = self.worker or _Worker()
        try:
            worker.jobs.put(attempt)
            result, error = outcomes.get()
        except BaseException:
            # Ctrl-C or a time limit, which Python raises only in the main thread.
            self.worker = None
            worker.stop()
            raise
        if error:
            raise error
        return result


_DISPATCHER = _Dispatcher()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_DISPATCHER.reset)


def guarded(function: Callable[_Arguments, _Result]) -> Callable[_Arguments, _Result]:
    """The function, run on derive's thread: for each entry point of the API. One guarded function may call another."""

    @wraps(function)
    def call(*arguments: _Arguments.args, **keywords: _Arguments.kwargs) -> _Result:
        if isinstance(threading.current_thread(), _Worker):
            return function(*arguments, **keywords)
        return _DISPATCHER.run(partial(function, *arguments, **keywords))

    return call


class _GuardedCache(cached_property):
    # Python 3.11 locks a cached property while it is worked out, so the dispatcher's lock must be taken first.
    __get__ = guarded(cached_property.__get__)  # type: ignore[assignment]


def guarded_class(owner: _Class) -> _Class:
    """Guards each method and property that the class itself defines."""
    for name, member in list(vars(owner).items()):
        if isinstance(member, FunctionType):
            setattr(owner, name, guarded(member))
        elif isinstance(member, property) and member.fget:
            setattr(owner, name, member.getter(guarded(member.fget)))
        elif isinstance(member, cached_property):
            member.__class__ = _GuardedCache
    return owner

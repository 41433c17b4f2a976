"""Lets long work say how far it is, to whoever listens."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar

Listener = Callable[[str, int, int], None]
_listener: ContextVar[Listener | None] = ContextVar("listener", default=None)


def listener() -> Listener | None:
    return _listener.get()


def advance(what: str, done: int, total: int) -> None:
    if listen := listener():
        listen(what, done, total)


@contextmanager
def listening(listen: Listener | None) -> Iterator[None]:
    token = _listener.set(listen)
    try:
        yield
    finally:
        _listener.reset(token)

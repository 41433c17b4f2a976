"""How much working a report shows. No answer or verdict reads it."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

DETAILS = ("brief", "normal", "full")
# In full: the rows or columns of a matrix and the terms of a sum; the entries with a line each; an iteration's steps.
FULL_SIDE, FULL_ENTRIES, FULL_STEPS = 30, 100, 200
_detail: ContextVar[str] = ContextVar("detail", default="normal")


def shown(normally: int, in_full: int) -> int:
    """A limit on what the report that is being written shows."""
    return max(normally, in_full) if _detail.get() == "full" else normally


@contextmanager
def showing(detail: str) -> Iterator[None]:
    token = _detail.set(detail)
    try:
        yield
    finally:
        _detail.reset(token)

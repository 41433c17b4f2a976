"""The time limit, and Ctrl-C during long work."""

from __future__ import annotations

import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager


class OutOfTime(BaseException):
    """Not an Exception, so that a search which passes over failed trials does not swallow it."""


@contextmanager
def time_limited(seconds: int) -> Iterator[None]:
    """For work that writes no file. Raises OutOfTime after that long, unless it is 0.

    Ctrl-C ends the process at once: Python's own handler would wait for a long FLINT or LAPACK call to return.
    """
    if not hasattr(signal, "SIGALRM") or threading.current_thread() is not threading.main_thread():
        yield
        return

    def expire(*_: object) -> None:
        raise OutOfTime

    on_alarm, on_interrupt = signal.signal(signal.SIGALRM, expire), signal.getsignal(signal.SIGINT)
    if on_interrupt is signal.default_int_handler:
        signal.signal(signal.SIGINT, signal.SIG_DFL)
    signal.alarm(seconds)
    try:
        yield
    finally:
        signal.alarm(0)
        signal.signal(signal.SIGALRM, on_alarm)
        signal.signal(signal.SIGINT, on_interrupt)

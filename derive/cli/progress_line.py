"""A terminal line that shows the progress of long work."""

from __future__ import annotations

import os
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from time import monotonic

from derive.core.progress import listening

_DELAY_SECONDS = 2.0
_REFRESH_SECONDS = 0.2
_CLEAR = "\r\x1b[K"


class ProgressLine:
    """Drawn by a thread, so that it moves during work that never reports."""

    def __init__(self) -> None:
        self.task = ""
        self.detail = ""
        self.finished = threading.Event()

    def start_task(self, task: str) -> None:
        self.task, self.detail = "".join(filter(str.isprintable, task)), ""

    def advance(self, what: str, done: int, total: int) -> None:
        self.detail = f": {what} {done:,} of {total:,}"

    def draw_until_finished(self) -> None:
        start = monotonic()
        if self.finished.wait(_DELAY_SECONDS):
            return
        width = os.get_terminal_size(sys.stderr.fileno()).columns or 80
        while not self.finished.is_set():
            line = f"{self.task}{self.detail} ({monotonic() - start:.0f} s)"
            print(_CLEAR + line[1 - width :], end="", file=sys.stderr, flush=True)
            self.finished.wait(_REFRESH_SECONDS)
        print(_CLEAR, end="", file=sys.stderr, flush=True)


@contextmanager
def showing_progress() -> Iterator[ProgressLine]:
    line = ProgressLine()
    if not sys.stderr.isatty():
        yield line
        return
    thread = threading.Thread(target=line.draw_until_finished, daemon=True)
    thread.start()
    try:
        with listening(line.advance):
            yield line
    finally:
        line.finished.set()
        thread.join()

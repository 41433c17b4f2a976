"""Works on each sheet of a run. A fault in one costs only that one."""

from __future__ import annotations

import os
import signal
import sys
from argparse import Namespace
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Generic, NamedTuple, TypeVar

from derive.calculus.derived import Derived
from derive.cli.progress_line import showing_progress
from derive.cli.sources import STDIN, Source
from derive.cli.stopping import OutOfTime, time_limited
from derive.cli.terminal import print_error
from derive.core import limits
from derive.core.errors import Place, SheetError, TooLarge
from derive.core.host_state import guarded

if TYPE_CHECKING:
    from concurrent.futures import Executor

T = TypeVar("T")
# With fewer sheets than this to do, one more process costs more than it saves.
_SHEETS_PER_PROCESS = 6


class Attempt(NamedTuple, Generic[T]):
    source: Source
    value: T | None
    error: SheetError | None


def each_sheet(
    sources: list[Source], options: Namespace, work: Callable[[Source, Derived, int], T], picklable: bool = False
) -> list[Attempt[T]]:
    """Runs `work(source, sheet, number)` on each sheet. If its values are `picklable`, other processes may run it."""
    seconds = limits.SHEET_SECONDS * (len(sources) > 1) if options.time_limit is None else options.time_limit

    @guarded
    def run(position: int) -> T:
        return work(sources[position], Derived(sources[position].load(options.allow)), position + 1)

    def attempt(position: int) -> Attempt[T]:
        source = sources[position]
        try:
            with time_limited(seconds):
                return Attempt(source, run(position), None)
        except (Exception, OutOfTime) as error:
            return Attempt(source, None, _as_sheet_error(error, Place(source.name, 1), seconds))

    count = _process_count(sources, options) if picklable else 0
    results = []
    with _attempts(attempt, sources, count) as attempts, showing_progress() as progress:
        for number, source in enumerate(sources, 1):
            progress.start_task(f"[{number}/{len(sources)}] {source.name}")
            results.append(next(attempts))
    sources[:] = [one.source for one in results]
    for one in results:
        if one.error:
            print_error(one.error)
    return results


def _process_count(sources: list[Source], options: Namespace) -> int:
    """How many workers to fork, or 0. They use the cores, and isolate a sheet that exhausts memory."""
    # Only on Linux is it safe to fork, which spares each process the imports.
    if sys.platform != "linux" or len(sources) == 1 or any(source.name == STDIN for source in sources):
        return 0
    # Generated NumPy uses the cores by itself.
    cores = 1 if options.numpy else len(os.sched_getaffinity(0))
    return max(1, min(cores, len(sources) // _SHEETS_PER_PROCESS))


def _as_sheet_error(error: BaseException, place: Place, seconds: int) -> SheetError:
    if isinstance(error, SheetError):
        return SheetError(error.message, error.place or place)
    if isinstance(error, OutOfTime):
        return TooLarge(f"the sheet takes too long; the limit is {seconds} s, and --time-limit changes it", place)
    if isinstance(error, MemoryError | RecursionError):
        return TooLarge("the sheet is too large for this machine's memory limit", place)
    cause = f"{type(error).__name__}: {error}"[:200]
    return SheetError(f"derive failed on this sheet, through a fault of its own ({cause})", place)


# A closure can't be pickled, so a forked process is handed it once, at its start.
_inherited: list[Callable[[int], Attempt]] = []


def _inherit(attempt: Callable[[int], Attempt]) -> None:
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    _inherited.append(attempt)


def _attempt_inherited(position: int) -> bytes:
    """Pickled here, as the pool's own pickling has no room for a deep tree."""
    import pickle

    return guarded(pickle.dumps)(_inherited[-1](position))


@contextmanager
def _attempts(attempt: Callable[[int], Attempt], sources: list[Source], count: int) -> Iterator[Iterator[Attempt]]:
    if count == 0:
        yield map(attempt, range(len(sources)))
        return
    import multiprocessing
    import pickle
    from concurrent.futures.process import BrokenProcessPool, ProcessPoolExecutor

    def processes(size: int) -> Executor:
        return ProcessPoolExecutor(size, multiprocessing.get_context("fork"), _inherit, (attempt,))

    def alone(position: int) -> Attempt:
        try:
            with processes(1) as single:
                return pickle.loads(single.submit(_attempt_inherited, position).result())
        except BrokenProcessPool:
            message = "the work on this sheet was killed, most likely for want of memory"
            return Attempt(sources[position], None, SheetError(message, Place(sources[position].name, 1)))

    pool = processes(count)
    try:
        futures = [pool.submit(_attempt_inherited, position) for position in range(len(sources))]
        # When the system kills one process, every unfinished sheet fails with it, and is tried again alone.
        yield (
            alone(position) if future.exception() else pickle.loads(future.result())
            for position, future in enumerate(futures)
        )
    finally:
        for process in multiprocessing.active_children():
            process.kill()
        pool.shutdown()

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
from derive.cli.stopping import OutOfTime, stoppable
from derive.cli.terminal import complain
from derive.core import limits
from derive.core.errors import Place, SheetError, TooLarge
from derive.core.host_state import guarded

if TYPE_CHECKING:
    from concurrent.futures import Executor

T = TypeVar("T")
# With fewer sheets than this to do, one more process costs more than it saves.
_SHEETS_PER_PROCESS = 6


class Outcome(NamedTuple, Generic[T]):
    source: Source
    result: T | None
    error: SheetError | None


def each_sheet(
    sources: list[Source], options: Namespace, work: Callable[[Source, Derived, int], T], portable: bool = False
) -> list[Outcome[T]]:
    """`portable` says that the results can be pickled, so that the work may go to other processes."""
    seconds = limits.SHEET_SECONDS * (len(sources) > 1) if options.time_limit is None else options.time_limit

    @guarded
    def result(position: int) -> T:
        return work(sources[position], Derived(sources[position].load(options.allow)), position + 1)

    def attempt(position: int) -> Outcome[T]:
        source = sources[position]
        try:
            with stoppable(seconds):
                return Outcome(source, result(position), None)
        except (Exception, OutOfTime) as error:
            return Outcome(source, None, _explained(error, Place(source.name, 1), seconds))

    count = _process_count(sources, options) if portable else 0
    outcomes = []
    with _attempts(attempt, sources, count) as results, showing_progress() as progress:
        for number, source in enumerate(sources, 1):
            progress.start_task(f"[{number}/{len(sources)}] {source.name}")
            outcomes.append(next(results))
    sources[:] = [outcome.source for outcome in outcomes]
    for outcome in outcomes:
        if outcome.error:
            complain(outcome.error)
    return outcomes


def _process_count(sources: list[Source], options: Namespace) -> int:
    """Other processes use the cores, and keep a sheet that exhausts memory from taking the rest with it."""
    # Only on Linux is it safe to fork, which spares each process the imports.
    if sys.platform != "linux" or len(sources) == 1 or any(source.name == STDIN for source in sources):
        return 0
    # Generated NumPy uses the cores by itself.
    cores = 1 if options.numpy else len(os.sched_getaffinity(0))
    return max(1, min(cores, len(sources) // _SHEETS_PER_PROCESS))


def _explained(error: BaseException, place: Place, seconds: int) -> SheetError:
    if isinstance(error, SheetError):
        return SheetError(error.message, error.place or place)
    if isinstance(error, OutOfTime):
        return TooLarge(f"the sheet takes too long; the limit is {seconds} s, and --time-limit changes it", place)
    if isinstance(error, MemoryError | RecursionError):
        return TooLarge("the sheet is too large for this machine's memory limit", place)
    cause = f"{type(error).__name__}: {error}"[:200]
    return SheetError(f"derive failed on this sheet, through a fault of its own ({cause})", place)


# A closure can't be pickled, so a forked process is handed it once, at its start.
_inherited: list[Callable[[int], Outcome]] = []


def _inherit(attempt: Callable[[int], Outcome]) -> None:
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    _inherited.append(attempt)


def _attempt_inherited(position: int) -> bytes:
    """Pickled here, as the pool's own pickling has no room for a deep tree."""
    import pickle

    return guarded(pickle.dumps)(_inherited[-1](position))


@contextmanager
def _attempts(attempt: Callable[[int], Outcome], sources: list[Source], count: int) -> Iterator[Iterator[Outcome]]:
    if count == 0:
        yield map(attempt, range(len(sources)))
        return
    import multiprocessing
    import pickle
    from concurrent.futures.process import BrokenProcessPool, ProcessPoolExecutor

    def processes(size: int) -> Executor:
        return ProcessPoolExecutor(size, multiprocessing.get_context("fork"), _inherit, (attempt,))

    def alone(position: int) -> Outcome:
        try:
            with processes(1) as single:
                return pickle.loads(single.submit(_attempt_inherited, position).result())
        except BrokenProcessPool:
            message = "the work on this sheet was killed, most likely for want of memory"
            return Outcome(sources[position], None, SheetError(message, Place(sources[position].name, 1)))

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

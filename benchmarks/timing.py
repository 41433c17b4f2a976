"""What every benchmark shares: a row of the table, and side-by-side timing."""

from __future__ import annotations

from collections.abc import Callable
from time import perf_counter
from typing import NamedTuple


class Row(NamedTuple):
    """With a peer, `target` is the least ratio of its time to ours; with none, the most seconds that we may take."""

    work: str
    seconds: float
    target: float
    peer: str = ""
    peer_seconds: float | None = None
    note: str = ""

    @property
    def met(self) -> bool:
        if self.peer_seconds is None:
            return self.seconds <= self.target
        return self.peer_seconds / self.seconds >= self.target


def best_times(*runs: Callable[[], object], repeats: int = 5) -> list[float]:
    """The least time of each run. They take turns, so that a slow spell of the machine falls on all alike."""
    best = [float("inf")] * len(runs)
    for _ in range(repeats):
        for position, run in enumerate(runs):
            start = perf_counter()
            run()
            best[position] = min(best[position], perf_counter() - start)
    return best

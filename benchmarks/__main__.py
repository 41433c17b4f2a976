"""Prints the table of docs/benchmarks.md: python -m benchmarks [NAME ...]"""

from __future__ import annotations

import sys
from importlib import import_module

from benchmarks.timing import Row

NAMES = ("reports", "exact", "claims", "calculus", "probability", "variants", "generated")


def _duration(seconds: float) -> str:
    for unit, scale in (("s", 1.0), ("ms", 1e-3)):
        if seconds >= scale:
            return f"{seconds / scale:.3g} {unit}"
    return f"{seconds * 1e6:.3g} µs"


def _line(row: Row) -> str:
    if row.peer_seconds is None:
        against = ["", "", f"under {_duration(row.target)}"]
    else:
        ratio = row.peer_seconds / row.seconds
        against = [f"{row.peer}, {_duration(row.peer_seconds)}", f"{ratio:.2f}×", f"{row.target:.2g}×"]
    work = f"{row.work} ({row.note})" if row.note else row.work
    return f"| {' | '.join([work, _duration(row.seconds), *against, 'yes' if row.met else 'no'])} |"


def main() -> int:
    if unknown := set(sys.argv[1:]).difference(NAMES):
        sys.exit(f"there is no benchmark {min(unknown)}; there are {', '.join(NAMES)}")
    print("| Work | derive | Peer | Speed-up | Target | Met |\n|---|---|---|---|---|---|")
    missed = 0
    for name in sys.argv[1:] or NAMES:
        for row in import_module(f"benchmarks.{name}").rows():
            print(_line(row), flush=True)
            missed += not row.met
    return int(missed > 0)


sys.exit(main())

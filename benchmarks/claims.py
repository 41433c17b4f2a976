"""How long a verdict takes, audit included, and how much the audit catches, on the problems' and the tests' claims."""

from __future__ import annotations

from collections.abc import Iterator
from statistics import median
from time import perf_counter

import sympy  # noqa: F401  Its import is no part of any one claim's time.

from benchmarks.timing import Row
from derive.calculus.derived import Derived
from derive.prove.verdicts import decide
from tests.frozen.results import sheets, solved


def rows() -> Iterator[Row]:
    """Each claim is timed once, as SymPy would remember a second run."""
    timed = []
    # A claim about random variables may take another route than `decide`.
    plain = [sheet for sheet in (solved(name).sheet for name in sheets()) if not sheet.is_random]
    for sheet in plain:
        for claim in sheet.claims:
            start = perf_counter()
            verdict = decide(Derived(sheet), claim)
            timed.append((perf_counter() - start, verdict.verdict, verdict.confirmed > 0, sheet, claim))
    proved = [row for row in timed if row[1] == "proved"]
    refuted = [row for row in timed if row[1] == "refuted"]
    # With the prover's word taken for every false claim, only the trials and the audit stand in its way.
    passed = sum(decide(Derived(sheet), claim, is_shown=True).verdict == "proved" for *_, sheet, claim in refuted)
    confirmed, caught = f"SymPy confirms {sum(row[2] for row in proved)}", f"{passed} would pass the audit if proved"
    yield Row(f"Median of {len(proved)} true claims", median(row[0] for row in proved), 0.15, note=confirmed)
    yield Row(f"Median of {len(refuted)} false claims", median(row[0] for row in refuted), 0.15, note=caught)
    yield Row(f"Slowest of {len(timed):,} claims", max(row[0] for row in timed), 3.0)

"""How long a verdict takes, on the claims of problems/ and of the tests."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from statistics import median

from benchmarks.timing import Row, best_times
from derive.calculus.derived import Derived
from derive.core.sheet import Claim, Sheet
from derive.prove.verdicts import decide
from derive.syntax.reader import load
from tests.refute.corpus import cases

PROBLEMS = Path(__file__).parents[1] / "problems"


def _claims() -> Iterator[tuple[Sheet, Claim]]:
    for path in sorted(PROBLEMS.rglob("*.drv")):
        sheet = load(path)
        yield from ((sheet, claim) for claim in sheet.claims)
    for case in (*cases("true_claims"), *cases("false_claims")):
        derived, claim = case.read()
        yield derived.sheet, claim


def _timed(sheet: Sheet, claim: Claim) -> tuple[float, str]:
    """The derivatives are taken anew in each run."""
    verdicts = []
    (seconds,) = best_times(lambda: verdicts.append(decide(Derived(sheet), claim).verdict), repeats=2)
    return seconds, verdicts[0]


def rows() -> Iterator[Row]:
    times, verdicts = zip(*[_timed(sheet, claim) for sheet, claim in _claims()])
    counts = ", ".join(f"{count} {verdict}" for verdict, count in sorted(Counter(verdicts).items()))
    yield Row(f"Median of {len(times)} claims", median(times), 0.05, note=counts)
    yield Row(f"Slowest of {len(times)} claims", max(times), 2.0)

"""Constraints, integrals and decompositions. DERIVE_BENCHMARK_SHEETS names a folder to time in place of problems/."""

from __future__ import annotations

import os
import random
from collections.abc import Iterator
from contextlib import suppress
from functools import partial
from pathlib import Path

import derive
from benchmarks.reports import COURSE, PROBLEMS, without_figures
from benchmarks.timing import Row, best_times

_SVM = """C = 1
w : vector(2)
b : real
xi : vector(100)
w_star, b_star, slack = argmin(norm(w)^2/2 + C*sum(xi), w, b, xi where y .* (X*w + b) >= 1 - xi and xi >= 0)
find w_star, b_star"""


def _typeset(text: str) -> None:
    # Refusing a bad sheet takes time too.
    with suppress(derive.SheetError):
        derive.parse(text).solve().latex()


def _overlapping_classes() -> str:
    draws, labels = random.Random(1), [1, -1] * 50
    points = [[round(draws.gauss(label, 1.2), 2) for _ in range(2)] for label in labels]
    return f"X = {points}\ny = {labels}\n"


def rows() -> Iterator[Row]:
    folder = Path(os.environ.get("DERIVE_BENCHMARK_SHEETS", PROBLEMS))
    paths = [path for path in sorted(folder.rglob("*.drv")) if path.parent.name not in (*COURSE, "exam", "mistakes")]
    texts = without_figures(paths)
    _typeset("x : positive\nfind integral(exp(-x*t), t, 0, inf)\nprove x^2 > 0")
    # Each is timed once, as SymPy would remember a second run.
    timed = sorted(zip(best_times(*[partial(_typeset, text) for text in texts.values()], repeats=1), texts))
    yield Row(f"Median of {len(timed)} further problems and proofs", timed[len(timed) // 2][0], 1.0)
    yield Row("The slowest of those", timed[-1][0], 1.0, note=timed[-1][1])
    sheet = _overlapping_classes() + _SVM
    (seconds,) = best_times(lambda: derive.parse(sheet).solve().latex(), repeats=2)
    yield Row("An exact soft-margin SVM on 100 points, with its working", seconds, 3.0)

"""Exact and certified answers, beside SymPy, bare FLINT and mpmath. Our times start from the text of the sheet."""

from __future__ import annotations

import csv
from collections.abc import Iterator
from decimal import ROUND_HALF_UP, Context, Decimal
from fractions import Fraction
from pathlib import Path
from random import Random
from tempfile import TemporaryDirectory
from typing import Any

import flint
import mpmath
import sympy

from benchmarks.timing import Row, best_times
from derive.calculus.derived import Derived
from derive.core.sheet import Sheet
from derive.exact.numbers.rounding import Precision
from derive.exact.numbers.value import Value
from derive.solve.evaluator import Evaluator
from derive.syntax.reader import load, parse

LEAST_SQUARES = 'D = read("data.csv")\nw = pinv(D[:, 1..30])*D[:, 31]\nfind w\n'
KERNEL_REGRESSION = """use kernel_regression
X = {points}
y = {labels}
x_test = [0.5, 0.25]
k(u, v) = exp(-norm(u - v)^2/2)
find y_hat
"""
DESCENT = """use neuron
A = {points}
y = {labels}
w = [0, 0, 0]
eta = 0.1
w_end = iterate(w = w_next for t in 1..1500)
find w_end
"""


def rows() -> Iterator[Row]:
    yield from least_squares()
    yield kernel_regression()
    yield descent()


def answer(sheet: Sheet) -> Value:
    return Evaluator(Derived(sheet)).value(sheet.finds[0].node)


def typed(entries: list[Any]) -> str:
    return str(entries).replace("'", "")


def least_squares() -> Iterator[Row]:
    random, results = Random(1), {}
    with TemporaryDirectory() as folder:
        table, sheet = Path(folder, "data.csv"), Path(folder, "fit.drv")
        table.write_text("".join(",".join(f"{random.gauss(0, 3):.3f}" for _ in range(31)) + "\n" for _ in range(1000)))
        sheet.write_text(LEAST_SQUARES)

        def records() -> list[list[str]]:
            return list(csv.reader(table.read_text().splitlines()))

        def ours() -> None:
            results["ours"] = answer(load(sheet)).fractions()

        def with_flint() -> None:
            data = [[flint.fmpq(*Decimal(cell).as_integer_ratio()) for cell in record] for record in records()]
            x, y = flint.fmpq_mat([row[:30] for row in data]), flint.fmpq_mat([row[30:] for row in data])
            flipped = x.transpose()
            results["flint"] = [Fraction(int(w.p), int(w.q)) for w in (flipped * x).solve(flipped * y).entries()]

        def with_sympy() -> None:
            data = sympy.Matrix([[sympy.Rational(cell) for cell in record] for record in records()])
            x, y = data[:, :30], data[:, 30]
            results["sympy"] = [Fraction(int(w.p), int(w.q)) for w in (x.T * x).solve(x.T * y)]

        seconds, bare, slow = best_times(ours, with_flint, with_sympy, repeats=3)
    assert results["ours"] == results["flint"] == results["sympy"]
    work = "exact least squares from a 1,000 × 30 CSV"
    yield Row(work, seconds, 10, "SymPy's Matrix.solve", slow)
    yield Row(work, seconds, 0.5, "bare FLINT", bare)


def kernel_regression() -> Row:
    random, results = Random(2), {}
    points = [[f"{random.uniform(-3, 3):.2f}" for _ in range(100)] for _ in range(2)]
    labels = [f"{random.gauss(0, 1):.2f}" for _ in range(100)]
    text = KERNEL_REGRESSION.format(points=typed(points), labels=typed(labels))

    def ours() -> None:
        results["ours"] = answer(parse(text)).decimal(Precision(50, True))

    def with_mpmath() -> None:
        # The system's condition number costs 15 digits or so.
        with mpmath.workdps(70):
            data = [[mpmath.mpf(x) for x in point] for point in zip(*points)]

            def kernel(u: list[Any], v: list[Any]) -> Any:
                return mpmath.exp(-sum((a - b) ** 2 for a, b in zip(u, v)) / 2)

            gram = mpmath.matrix([[kernel(u, v) for v in data] for u in data])
            alpha = mpmath.lu_solve(gram, mpmath.matrix(labels))
            prediction = mpmath.fdot(alpha, [kernel(u, [0.5, 0.25]) for u in data])
            results["mpmath"] = [Context(50, ROUND_HALF_UP).create_decimal(str(prediction))]

    seconds, slow = best_times(ours, with_mpmath, repeats=3)
    assert list(map(Decimal, results["ours"])) == results["mpmath"]
    return Row("Gaussian kernel regression, n = 100, 50 digits", seconds, 10, "mpmath", slow)


def descent() -> Row:
    random = Random(3)
    points = [[random.gauss(0, 1), random.gauss(0, 1)] for _ in range(100)]
    labels = [int(a - b + random.gauss(0, 1) > 0) for a, b in points]
    text = DESCENT.format(points=typed([[f"{x:.2f}" for x in point] for point in points]), labels=labels)
    (seconds,) = best_times(lambda: answer(parse(text)).decimal(Precision(15, True)), repeats=3)
    return Row("1,500 certified descent steps on 100 rows", seconds, 3)

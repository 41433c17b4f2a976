"""A thousand variants of a neuron problem, against a SymPy loop that puts the same numbers into the ready formula."""

from __future__ import annotations

from collections.abc import Iterator

import sympy

from benchmarks.timing import Row, best_times
from derive.calculus.derived import Derived
from derive.syntax.reader import parse
from derive.teaching.exams.questions import Question, questions

COUNT = 1000
SHEET = """
use neuron
A = [[1, 2]]
y = [1]
w = [0.3, -0.2, 0.1]
eta = 1
vary A in -3..3
vary y in [0, 1]
vary w in -0.9..0.9
vary eta in [0.1, 0.5, 1]
find w_next
"""


def _ours() -> list[Question]:
    """From the sheet's text: reading, deriving, drawing and certified digits."""
    return questions(Derived(parse(SHEET)), variants=COUNT, seed=1)


def _ready_formula() -> tuple[tuple[sympy.Symbol, ...], sympy.Matrix]:
    symbols = a1, a2, y, w1, w2, w3, eta = sympy.symbols("a1 a2 y w1 w2 w3 eta")
    x, w = sympy.Matrix([a1, a2, 1]), sympy.Matrix([w1, w2, w3])
    z = 1 / (1 + sympy.exp(-x.dot(w)))
    return symbols, w + eta * (y - z) * z * (1 - z) * x


def rows() -> Iterator[Row]:
    drawn = _ours()
    symbols, formula = _ready_formula()
    points = [
        {
            symbol: sympy.Rational(entry)
            for symbol, entry in zip(
                symbols, [e for name in ("A", "y", "w", "eta") for e in question.solution[name].value.fractions()]
            )
        }
        for question in drawn
    ]

    def peer() -> list[sympy.Matrix]:
        return [formula.subs(point).evalf() for point in points]

    def quicker_peer() -> list[sympy.Matrix]:
        return [formula.evalf(subs=point) for point in points]

    for question, theirs in zip(drawn, peer()):
        assert all(abs(float(a) - b) <= 0.50001e-4 for a, b in zip(question.solution.answers[0].digits, theirs))
    ours, *theirs = best_times(_ours, peer, quicker_peer, repeats=2)
    yield Row(f"{COUNT:,} variants of a neuron step", ours, 2, "SymPy subs and evalf", min(theirs))

"""Every reading gives a name the same value under `at`, iterations, calls, searches and indices that hide it."""

from fractions import Fraction
from inspect import signature

import numpy as np
import pytest

import derive
from derive.refute.points import Point
from derive.sympy_bridge.explicit.reading import Formulas
from tests.explain.audit import Audit

POINT = {"w": 2, "i": 100}
GIVENS = "w = 2\ni = 100\nv = [1, 2, 3]\n"
SYMBOLS = "w, i : real\nv : vector(n)\n"
DEFINITIONS = """
x : real
u = 3*w
f = u + w
g(w) = w + u
s = sum(v)/rows(v) + i
best(c) = argmin((x - c)^2 + x^2, x)
"""
# An expression, and what it is without any binding. The second is worked out by hand, and Python evaluates it.
CASES = {
    "at reaches through definitions, and no further": ("at(f, w = 1) + f", "4 + 4*w"),
    "the inner at wins": ("at(at(f, w = 1), w = 5)", "4"),
    "a rebound definition is held": ("at(at(f, w = 1), u = 10)", "11"),
    "a new value is read outside its at": ("at(at(f, u = w), w = 5)", "10"),
    "at binds all its names at once": ("at(f - 2*u, w = u, u = w)", "2*w"),
    "binding a definition to itself holds it": ("at(at(f, w = 1), u = u)", "3*w + 1"),
    "a parameter hides no name from a definition": ("g(1)", "1 + 3*w"),
    "at reaches into a function, but not its parameter": ("at(g(i), w = 1)", "i + 3"),
    "a call in its own argument": ("g(g(i))", "i + 6*w"),
    "an index hides no name from a definition": ("sum(f*w for w in 1..2)", "12*w"),
    "an index is not captured": ("sum(g(i) + at(f, w = i) for i in 1..2)", "15 + 6*w"),
    "at of an index changes the name that it hides": ("sum(at(f, w = w) for w in 1..2)", "12"),
    "an iteration moves what reads its variable": ("iterate(w = f for t in 1..2) + w", "17*w"),
    "updates are simultaneous": ("iterate(w = w + i, i = w for t in 1..2)", "2*w + i"),
    "an iteration starts from the at around it": ("at(iterate(w = f + t for t in 1..2), w = i)", "16*i + 6"),
    "an at inside a step": ("iterate(w = f + at(f, w = 1) for t in 1..2)", "16*w + 20"),
    "a derivative is taken before at": ("at(diff(f*w, w), w = i)", "8*i"),
    "a search sees the at around it": ("at(argmin((x - f)^2, x), w = i)", "4*i"),
    "a search moves what reads its unknown": ("solve(f = i, w) + w", "i/4 + w"),
    "nested searches have their own unknowns": ("solve(best(x) + x = 3*w, x)", "2*w"),
    "a size follows the new value": ("at(s, v = [w, 3*w])", "2*w + i"),
    "a size changes only inside its at": ("at(rows(v), v = [w, w])*w + at(s, v = [0, 0, 0, 4])", "2*w + 1 + i"),
}


def sheet(expression, head=GIVENS):
    return derive.parse(f"{head}{DEFINITIONS}answer = {expression}\nfind answer")


def exact(expression):
    return Fraction(sheet(expression).solve()["answer"].exact_entries()[0])


def in_floating_point(expression):
    return float(np.ravel(sheet(expression).solve(numpy=True)["answer"].decimal(12))[0])


def by_generated_code(expression):
    function = sheet(expression, SYMBOLS).lambdify("answer")
    return float(function(**{name: POINT[name] for name in signature(function).parameters if name in POINT}))


def by_sympy_export(expression):
    formula = sheet(expression, SYMBOLS).sympy("answer").doit()
    return float(formula.subs({symbol: POINT[symbol.name] for symbol in formula.free_symbols}))


def by_the_audit(expression):
    derived = sheet(expression).solve().derived
    formulas = Formulas(derived, Point({}, {}), 100_000)
    (value,) = formulas.program.lambdified([], formulas.of(derived.sheet.node("answer")).flat())()
    return float(value)


@pytest.mark.parametrize("reading", [exact, in_floating_point, by_generated_code, by_sympy_export, by_the_audit])
@pytest.mark.parametrize("case", CASES)
def test_each_reading_gives_the_value(case, reading):
    expression, plain = CASES[case]
    assert reading(expression) == pytest.approx(eval(plain, {**POINT}), rel=1e-9)


@pytest.mark.parametrize("case", CASES)
def test_the_prover_proves_the_value_and_no_other(case):
    expression, plain = CASES[case]
    claims = f"prove {expression} = {plain}\nprove {expression} = {plain} + w"
    solution = derive.parse(SYMBOLS + DEFINITIONS + claims).solve()
    assert [claim["verdict"] for claim in solution.record()["claims"]] == ["proved", "refuted"]


@pytest.mark.parametrize("case", CASES)
def test_the_printed_working_is_true(case):
    audit = Audit(sheet(CASES[case][0]).solve())
    assert audit.counts["equal"] and not audit.faults


@pytest.mark.parametrize("case", CASES)
def test_the_evaluators_bits_cover_what_is_read(case):
    derived = sheet(CASES[case][0], SYMBOLS).solve().derived
    answer = derived.sheet.node("answer")
    read = derived.depends_on(answer)
    assert {name for name in "wi" if name in CASES[case][1]} <= set(read)
    assert all(derived.reads[answer] & derived.reads.bit_of(("name", name)) for name in read)

"""Sign, degree and convexity, against the values of seeded random formulas."""

from contextlib import suppress
from dataclasses import replace
from fractions import Fraction
from functools import cache
from itertools import product
from math import comb
from random import Random

import mpmath as mp
import pytest
from flint import fmpq

from derive.algebra import sign_sets
from derive.algebra.properties.convexity import CONCAVE, CONVEX, Composition
from derive.algebra.properties.degree import degree, named
from derive.algebra.properties.sign import sign
from derive.calculus.derived import Derived
from derive.core import build
from derive.core.errors import SheetError
from derive.core.functions import FUNCTIONS
from derive.exact.numbers.reals import ball
from derive.solve.optimise.composition import Curvature
from derive.solve.scalarised import Scalars
from derive.syntax.reader import parse
from tests.fuzz import truth
from tests.fuzz.sheets import random_case
from tests.fuzz.terms import GIVENS

TINY = 1e-12


@cache
def sheets():
    """Random sheets, each with its answer as one tree in the givens."""
    found = []
    for seed in range(500):
        case = random_case(f"properties {seed}")
        with suppress(SheetError):
            sheet = parse(case.text())
            found.append((case, Derived(sheet).unfold(sheet.node("answer"), keep=GIVENS)))
    return found


def entries(case, name="", step=0):
    """The true entries of the answer, with a given moved along a line; [] if it has no value."""
    chance = Random(name)
    moved = [[f"{float(x) + step * chance.randint(-9, 9) / 10:.2f}" for x in row] for row in case.givens.get(name, [])]
    try:
        values = list(replace(case, givens=case.givens | ({name: moved} if name else {})).truth().flat)
    except truth.Unsure:
        return []
    return [] if any(map(mp.isnan, values)) else values


def signs_of(values):
    return sum({sign_sets.of_number(x) for x in values})


def given_signs(case, moving=""):
    def leaf(node):
        if node.op != "name" or node.name == moving:
            return None
        return signs_of(Fraction(x) for row in case.givens.get(node.name, [[1]]) for x in row)

    return leaf


def variables(tree):
    return [node for node in tree.free if node.name in GIVENS]


def test_the_sign_of_a_sheet_holds_its_values():
    informative = 0
    for case, tree in sheets():
        found = sign(tree, given_signs(case))
        if found != sign_sets.ANY and (values := entries(case)):
            informative += 1
            assert not signs_of(x for x in values if x == 0 or abs(x) > TINY) & ~found, case.text()
    assert informative > 60


def test_differences_above_the_degree_vanish():
    informative = 0
    for case, tree in sheets():
        for variable in variables(tree):
            order = degree(tree, named(variable.name)) + 1
            if order < 6 and all(line := [entries(case, variable.name, k) for k in range(order + 1)]):
                informative += 1
                for values in zip(*line, strict=True):
                    difference = sum((-1) ** k * comb(order, k) * x for k, x in enumerate(values))
                    assert abs(difference) < 1e-8, case.text()
    assert informative > 100


class ByForm(Composition):
    def __init__(self, case, variable):
        super().__init__([variable])
        self.leaf = given_signs(case, variable.name)

    def _signs(self, node, loops):
        return sign(node, self.leaf)


def test_a_convex_sheet_lies_below_its_chords():
    curved = 0
    for case, tree in sheets():
        for variable, side in product(variables(tree), (CONVEX, CONCAVE)):
            if ByForm(case, variable).has(tree, side) and all(
                line := [entries(case, variable.name, k) for k in (-1, 0, 1)]
            ):
                gaps = [side * (a + c - 2 * b) for a, b, c in zip(*line, strict=True)]
                curved += max(gaps) > 1e-8
                assert min(gaps) > -1e-8, case.text()
    assert curved > 5


def random_formula(chance, unknowns, depth, function=""):
    def part():
        return random_formula(chance, unknowns, depth - 1)

    if not function and depth <= 0:
        return chance.choice([*unknowns, *unknowns, build.number(Fraction(chance.randint(-4, 6), 2))])
    kind = "map" if function else chance.choice(["add", "add", "sub", "mul", "div", "neg", "pow", "pow", "map", "map"])
    if kind == "map":
        record = FUNCTIONS[function or chance.choice(["exp", "log", "sqrt", "abs", chance.choice(sorted(FUNCTIONS))])]
        return build.entrywise(record.name, *[part() for _ in record.parameters])
    if kind == "pow":
        return build.power(part(), build.number(Fraction(chance.choice([-4, -2, -1, 1, 3, 4, 4, 6, 8]), 2)))
    return build.neg(part()) if kind == "neg" else build.make(kind, part(), part())


@pytest.mark.parametrize("function", ["", *FUNCTIONS])
def test_the_optimiser_is_right_about_signs_and_chords(function):
    """It also claims that the points with a value make a convex set."""
    chance, compared = Random(function), 0
    for _ in range(25 if function else 500):
        scalars = Scalars([build.name("x"), build.name("y")], chance.choice(["", "positive"]), False)
        low = 1 if scalars.domain else -30

        def value(node, point, scalars=scalars):
            with suppress(SheetError):
                return ball(scalars.value(node, dict(zip(scalars.unknowns, point))))

        try:
            node = scalars.tidy.visit(random_formula(chance, scalars.unknowns, chance.randint(1, 3), function))
            found, rules = scalars.signs(node), Curvature(scalars, node, scalars.unknowns)
            sides = [side for side in (CONVEX, CONCAVE) if rules.has(node, side)]
        except SheetError:
            continue
        for _ in range(6):
            ends = [[fmpq(chance.randint(low, 30), 11) for _ in "xy"] for _ in range(2)]
            a, b = (value(node, point) for point in ends)
            if a is None or b is None:
                continue
            compared += 1
            assert not (a > 0 and not found & sign_sets.POSITIVE) and not (a < 0 and not found & sign_sets.NEGATIVE), (
                node
            )
            assert not a.is_zero() or found & sign_sets.NIL, node
            for side in sides:
                middle = value(node, [(p + q) / 2 for p, q in zip(*ends)])
                assert middle is not None and not side * (a + b - 2 * middle) < 0, node
    assert compared > 10

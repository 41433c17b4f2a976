"""What the exact interpreter and its numbers offer to the rest of the engine."""

from contextlib import suppress
from fractions import Fraction

import mpmath
import pytest
from flint import arb, arb_poly, fmpq_poly

from derive.core.functions import FUNCTIONS
from derive.exact.linalg import dense
from derive.exact.mirror import is_mirrored
from derive.exact.numbers import balls, elementary
from derive.exact.numbers.algebraic import real_roots
from derive.exact.numbers.balls import Imprecise, working_precision
from derive.exact.numbers.canonical import DEEP, PRINTED, SHALLOW, Reader
from derive.exact.numbers.jets import Jet
from derive.exact.numbers.polynomials import FormTooLarge
from derive.exact.numbers.reals import ball_at
from tests.exact.rounding import rounded
from tests.exact.test_random_numbers import numbers
from tests.internals import Derived, Evaluator, Precision, Value, checked, opened, progress
from tests.sheets import digits


def test_real_roots_are_distinct_and_ascending():
    x = fmpq_poly([0, 1])
    roots = [Value(1, 1, [root]) for root in real_roots((x**3 - 3 * x + 1) * (x - 1) ** 2 * (x**2 + 1))]
    cubic = sorted(2 * mpmath.cospi(mpmath.mpf(k) / 9) for k in (2, 4, 8))
    assert [root.floats()[0] for root in roots] == [float(x) for x in sorted([*cubic, 1])]


def test_an_enclosed_value_knows_its_equation():
    evaluator, residual = opened("omega*exp(omega) - 1", "x : real\nomega = solve(x*exp(x) = 1, x)")
    omega = evaluator.value(evaluator.sheet.node("omega"))
    assert omega.decimal(Precision(60, True)) == [str(rounded([mpmath.lambertw(1)], 60)[0])]
    assert evaluator.value(residual).sign() == 0


def test_rounded_may_be_zero():
    evaluator, node = opened("[exp(-30), -1/8, pi]")
    assert evaluator.value(node).rounded(2).fractions() == [0, Fraction("-0.13"), Fraction("3.14")]


def test_a_settled_iteration_stops_early():
    counts = []
    with progress.listening(lambda what, done, total: counts.append(done)):
        result = digits("iterate(x = cos(x) for t in 1..10^6)", "x = 1")
    assert result == rounded([mpmath.findroot(lambda x: x - mpmath.cos(x), 1)])
    assert 0 < len(counts) < 100


def test_a_trajectory():
    evaluator, node = opened("iterate(a = b + i, b = a*j for i in 1..3, j in i..3 if j != 2)", "a = 1 | b = 2")
    trajectory = evaluator.trajectory(node)
    assert [[index.fractions()[0] for index in trajectory.indices(k + 1)] for k in range(trajectory.steps)] == [
        [1, 1],
        [1, 3],
        [2, 3],
        [3, 3],
    ]
    assert [part.fractions() for part in trajectory.state(2)] == [[2], [9]]
    assert evaluator.trajectory(node, first=2).steps == 4


@pytest.mark.parametrize("name", sorted(name for name, record in FUNCTIONS.items() if record.derivative))
def test_derivatives_match_differences(name):
    with working_precision(300):
        point, gap = arb("0.7").mid(), arb(2) ** -100
        function = elementary.FUNCTIONS[name]
        image = function(Jet(point, arb_poly([1])))
        derivative = image.partials[0] if isinstance(image, Jet) else 0
        difference = (function(point + gap) - function(point - gap)) / (2 * gap)
        assert abs(difference - derivative) < 1e-50 * max(1, abs(derivative))


def test_enclosures_over_a_box():
    evaluator, node = opened("relu(x) + x^2 + log(x + 2)", "x : real")
    x = evaluator.sheet.node("x")
    (box,) = evaluator.value(node, {x: Value.of(arb(0, 1))}).balls(64)
    assert box.contains(0) and box.contains(2 + arb(3).log())
    with pytest.raises(Imprecise):
        evaluator.value(node, {x: Value.of(arb(0, 3))})


@pytest.mark.parametrize(
    ("entry", "mirrored"),
    [
        ("(X[:, i]'*X[:, j] + 1)^2", True),
        ("k(X[:, i], X[:, j])", True),
        ("sum(abs(X[t, i] - X[t, j]) for t in 1..2) + i*j", True),
        ("(X[:, i] - X[:, j])'*(X[:, i] - X[:, j])", True),
        ("(X[:, i] - X[:, j])'*X[:, i]", False),
        ("X[:, i]'*[[1, 2], [3, 4]]*X[:, j]", False),
        ("(X[1, i] - X[1, j])^3", False),
        ("X[1, i]*X[2, j]", False),
        ("k(X[:, i], 2*X[:, j])", False),
        ("sum(i*j for i in 1..2)", False),
    ],
)
def test_half_of_a_symmetric_matrix_is_enough(entry, mirrored):
    givens = "X = [[1, 2, 4], [0, -1, 3]] | k(u, v) = exp(-norm(u - v)^2)"
    whole = f"[{entry} for i in 1..3, j in 1..3]"
    assert is_mirrored(opened(whole, givens)[1]) is mirrored
    assert digits(whole, givens) == digits(f"[{entry} for i in 1..3, j in [1, 2, 3]]", givens)


@pytest.mark.parametrize("cells", [["1", "-2.50", ".5", "7."], ["1e-3", "-0.25", "+2E2", "3"], ["10", "-0", "+3", "4"]])
def test_decimals_are_read_exactly(cells):
    assert dense.from_decimals(2, 2, cells).fractions() == list(map(Fraction, cells))


def test_values_stand_in_for_symbols():
    sheet = checked("x : vector(d)\nphi : vector(d) -> vector(d)\nfind phi(x)'*x + d, x'*x + d")
    values = {"d": Value.of(2), "x": Value.of([1, 2])}
    derived = Derived(sheet)
    assert Evaluator(derived, values).value(sheet.finds[1].node).fractions() == [7]
    assert Evaluator(derived, values).value(sheet.finds[0].node).is_formula


@pytest.mark.parametrize(
    ("condition", "verdict"),
    [("log(4) = 2*log(2)", True), ("[1, 2] > 1", False), ("s + 1 > 0", True), ("a > 0", None), ("exp(-900) > 0", True)],
)
def test_conditions(condition, verdict):
    evaluator, node = opened(f"({condition})", "a : real | s : positive")
    assert evaluator.holds(node) is verdict


def test_the_tables_cover_the_functions():
    assert set(elementary.FUNCTIONS) == set(balls.FUNCTIONS) == set(FUNCTIONS)


@pytest.mark.parametrize("seed", range(10))
def test_a_normal_form_keeps_the_value(seed):
    for text, _ in numbers(seed):
        evaluator, node = opened(text)
        (cell,) = evaluator.value(node).cells
        for depth in (SHALLOW, PRINTED, DEEP):
            with suppress(FormTooLarge):
                assert ball_at(Reader(depth, 2000).number(cell), 400).overlaps(ball_at(cell, 400)), text

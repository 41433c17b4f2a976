import mpmath
from flint import arb, fmpz_poly

from derive.exact.numbers.algebraic import enclosed_value, real_roots
from derive.exact.numbers.rounding import Precision
from derive.exact.numbers.value import Value
from tests.exact.sheets import digits, exact, opened, rounded

FIT = "use neuron | A = [[1], [2], [3], [4], [5]] | y = [0, 1, 0, 1, 1] | fit = argmin(nll, w)"


def test_real_roots_are_distinct_and_ascending():
    x = fmpz_poly([0, 1])
    roots = real_roots(Value.of(((x**3 - 3 * x + 1) * (x - 1) ** 2 * (x**2 + 1)).coeffs()))
    cubic = sorted(2 * mpmath.cospi(mpmath.mpf(k) / 9) for k in (2, 4, 8))
    assert [root.floats()[0] for root in roots] == [float(x) for x in sorted([*cubic, 1])]


def test_a_root_reads_back():
    written = exact("solve(x^3 + x + 1 = 0, x)", "x : real")
    assert digits(written) == rounded([mpmath.findroot(lambda x: x**3 + x + 1, -1)])


def test_an_enclosed_value_knows_its_equation():
    evaluator, residual = opened("x*exp(x) - 1", "x : real")
    x = evaluator.sheet.node("x")
    omega = enclosed_value(1, 1, lambda bits: [arb(1).lambertw()], lambda point: evaluator.value(residual, {x: point}))
    assert omega.decimal(Precision(60, True)) == [str(rounded([mpmath.lambertw(1)], 60)[0])]
    assert evaluator.value(residual, {x: omega}).sign() == 0


def test_the_gradient_at_a_minimum_is_zero():
    assert exact("at(vcat(grad(nll, w), mean(z)), w = fit)", FIT) == "[0, 0, 3/5]"

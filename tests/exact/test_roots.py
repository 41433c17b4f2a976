import mpmath

from tests.exact.rounding import rounded
from tests.sheets import digits, exact

FIT = "use neuron | A = [[1], [2], [3], [4], [5]] | y = [0, 1, 0, 1, 1] | fit = argmin(nll, w)"


def test_a_root_reads_back():
    written = exact("solve(x^3 + x + 1 = 0, x)", "x : real")
    assert digits(written) == rounded([mpmath.findroot(lambda x: x**3 + x + 1, -1)])


def test_the_gradient_at_a_minimum_is_zero():
    assert exact("at(vcat(grad(nll, w), mean(z)), w = fit)", FIT) == "[0, 0, 3/5]"

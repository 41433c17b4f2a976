import numpy
import pytest
from scipy.optimize import linprog

import derive
from derive.solve.optimise.separability import separability
from tests.internals import Value
from tests.sheets import raises
from tests.solve.searching import answer, exact


@pytest.mark.parametrize("seed", range(60))
def test_the_certificate_holds_and_agrees_with_linear_programming(seed):
    chance = numpy.random.default_rng(seed)
    count, width = chance.integers(2, 10), chance.integers(1, 4)
    points, labels = chance.integers(-2, 3, (count, width)), chance.integers(0, 2, count)
    signed = numpy.hstack([points, numpy.ones((count, 1), int)]) * (2 * labels - 1)[:, None]
    is_separable = linprog(numpy.zeros(width + 1), -signed, -numpy.ones(count), bounds=(None, None)).success
    weights, mixture, steps = separability(Value.of(points.tolist()), Value.of(labels.tolist()))
    assert steps and (weights is not None) == is_separable
    if is_separable:
        assert min(signed.astype(object) @ weights.fractions()) > 0
    else:
        shares = mixture.fractions()
        assert min(shares) >= 0 and sum(shares) == 2 and not any(signed.T.astype(object) @ shares)


def test_weights_are_small_whole_numbers():
    assert exact("separator([0, 0; 0, 1; 1, 0; 1, 1], [0, 0, 0, 1])") == "[2, 2, -3]"


def test_irrational_points():
    assert exact("A = exp([1, 2; 3, 1; 2, 3])\nsign(hcat(A, ones(3))*separator(A, [-1, -1, 1]))") == "[-1, -1, 1]"


def test_refusals():
    with raises("Undefined", "not linearly separable"):
        answer("separator([0, 0; 0, 1; 1, 0; 1, 1], [0, 1, 1, 0])")
    with pytest.raises(derive.SheetError, match="two classes"):
        answer("separator([0, 0; 0, 1; 1, 0], [0, 1, 2])")

from random import Random

import mpmath
import pytest

from tests.exact.rounding import rounded
from tests.sheets import check_verdicts, digits, exact, sign, typed


def sigmoid(x):
    return 1 / (1 + mpmath.exp(-x))


def neuron(rows, eta):
    random = Random(rows)
    points = [[f"{random.gauss(1, 2):.1f}", f"{random.gauss(0, 2):.1f}"] for _ in range(rows)]
    labels = [k % 2 for k in range(rows)]
    givens = f"use neuron | A = {typed(points)} | y = {labels} | w = [0, 0, 0] | eta = {eta} | f = nll"

    def step(w, batch=range(rows)):
        data = [[*map(mpmath.mpf, points[i]), 1] for i in batch]
        errors = [labels[i] - sigmoid(mpmath.fdot(x, w)) for i, x in zip(batch, data)]
        return [weight + mpmath.mpf(eta) * mpmath.fdot(errors, column) for weight, column in zip(w, zip(*data))]

    return givens, step


@pytest.mark.parametrize(("steps", "eta"), [(3, "0.1"), (40, "0.01"), (700, "0.1"), (400, "0.5")])
def test_descent(steps, eta):
    givens, step = neuron(8, eta)
    states = [[0, 0, 0]]
    for _ in range(steps):
        states.append(step(states[-1]))
    assert digits(f"iterate(w = w_next for t in 1..{steps})", givens, 30) == rounded(states[-1], 30)
    assert digits(f"iterates(w = w_next for t in 1..{steps})", givens) == rounded([x for w in states for x in w])


def test_batches_in_nested_iterations():
    givens, step = neuron(5, "0.3")
    w = [0, 0, 0]
    for _ in range(150):
        for batch in ([2, 0], [4, 1], [3]):
            w = step(w, batch)
    update, batches = "at(w_next, A = A[B, :], y = y[B])", "B in batches([3, 1, 5, 2, 4], 2)"
    assert digits(f"iterate(w = {update} for epoch in 1..150, {batches})", givens) == rounded(w)
    assert digits(f"iterate(w = iterate(w = {update} for {batches}) for epoch in 1..150)", givens) == rounded(w)


def test_adam():
    x, m, v = map(mpmath.mpf, (3, 0, 0))
    for t in range(1, 301):
        g = 2 * (x - 1) + mpmath.cos(x)
        m, v = (9 * m + g) / 10, (99 * v + g * g) / 100
        x -= (
            m
            / (1 - mpmath.mpf("0.9") ** t)
            / (mpmath.sqrt(v / (1 - mpmath.mpf("0.99") ** t)) + mpmath.mpf("1e-8"))
            / 10
        )
    givens = "x = 3 | m = 0 | v = 0 | g = diff((x - 1)^2 + sin(x), x) | m1 = 0.9*m + 0.1*g | v1 = 0.99*v + 0.01*g^2"
    update = "x = x - 0.1*m1/(1 - 0.9^t)/(sqrt(v1/(1 - 0.99^t)) + 1e-8), m = m1, v = v1"
    assert digits(f"iterate({update} for t in 1..300)", givens) == rounded([x])


def test_a_chaotic_map():
    with mpmath.workdps(1000):
        x = mpmath.mpf("0.3")
        for _ in range(2000):
            x = 4 * x * (1 - x)
    assert digits("iterate(x = 4*x*(1 - x) for t in 1..2000)", "x = 0.3") == rounded([x])


def test_a_converged_iteration_is_not_its_limit():
    assert digits("iterate(w = w/2 + 1 for t in 1..6000) - 2", "w = 1") == rounded([-(mpmath.mpf(2) ** -6000)])
    assert exact("iterate(w = w/2 + 1 for t in 1..6000)", "w = 1") is None
    assert digits("iterate(w = 0.8*w for t in 1..5000)", "w = 1") == rounded([mpmath.mpf("0.8") ** 5000])


SYMMETRIC = "use neuron | A = [[1, 2], [2, 1], [-1, -2], [-2, -1]] | y = [1, 1, 0, 0] | eta = 0.5"


def test_symmetry_holds_weights_exactly():
    givens = SYMMETRIC + " | w = [0.1, 0.1, 0] | end = iterate(w = w_next for t in 1..300)"
    assert digits("[end[3], end[1] - end[2], at(z[1] + z[3], w = end) - 1]", givens) == [0, 0, 0]


def test_a_slightly_broken_symmetry_is_not_taken_for_one():
    givens = SYMMETRIC + " | w = [0.1, 0.1, 1e-300]"
    assert sign("iterate(w = w_next for t in 1..50)[3]", givens) == 1
    late = "iterate(w = w_next + [0, 0, 1e-300*(t = 90)] for t in 1..100)[3]"
    assert sign(late, SYMMETRIC + " | w = [0.1, 0.1, 0]") == 1


def test_a_formula_after_some_steps():
    text = "w = 1 | eta : real | check iterate(w = w - eta*2*w for t in 1..3) = (1 - 2*eta)^3"
    assert check_verdicts(text) == ["right"]

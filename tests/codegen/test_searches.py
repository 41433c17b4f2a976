"""argmin, solve and separator in floating point, where the exact route has nothing to say or takes too long."""

import numpy as np
import pytest
from scipy.optimize import minimize
from scipy.special import expit

from tests.codegen.routes import generated
from tests.sheets import raises

RANDOM = np.random.default_rng(3)
pytestmark = pytest.mark.filterwarnings("error")


@pytest.mark.parametrize("size", [2, 12, 110])
@pytest.mark.parametrize("unit", [1, 1e9])
def test_the_logistic_fit_leaves_no_gradient(size, unit):
    A = RANDOM.normal(size=(900, size)) + 1
    y = RANDOM.random(900) < expit(A @ RANDOM.normal(size=size) / size)
    A[:, 0] *= unit
    w = generated("use neuron;;answer = argmin(nll, w)")(A=A, y=y)
    X = np.column_stack([A, np.ones(900)])
    assert np.abs(X.T @ (expit(X @ w) - y) / np.abs(X).sum(0)).max() < 1e-11


@pytest.mark.parametrize("flaw", ["none", "rare feature", "separable sample", "repeated feature"])
def test_a_sample_of_many_rows_only_starts_the_search(flaw):
    A, unsampled = RANDOM.normal(size=(48_000, 9)), np.arange(48_000) > 46_000
    if flaw == "rare feature":
        A[:, 1] *= unsampled & (RANDOM.random(48_000) < 0.1)
    if flaw == "repeated feature":
        A[:, 1] = A[:, 2]
    y = RANDOM.random(48_000) < expit(A.sum(1))
    y = np.where(unsampled, y, A[:, 0] > 0) if flaw == "separable sample" else y
    w, X = generated("use neuron;;answer = argmin(nll, w)")(A=A, y=y), np.column_stack([A, np.ones(48_000)])
    step = np.linalg.lstsq((X.T * expit(X @ w) * expit(-X @ w)) @ X, X.T @ (expit(X @ w) - y))[0]
    assert np.abs(step).max() < 2e-9 and (flaw != "repeated feature" or w[1] == pytest.approx(w[2]))


def test_a_repeated_feature_shares_its_weight():
    fit, y = generated("use neuron;;answer = argmin(nll, w)"), [0, 1, 0, 1, 1]
    once, twice = fit(A=[[i] for i in range(5)], y=y), fit(A=[[i, i] for i in range(5)], y=y)
    np.testing.assert_allclose(twice, [once[0] / 2, once[0] / 2, once[1]], rtol=1e-10)


@pytest.mark.parametrize(
    ("A", "y"),
    [
        ([[1], [2], [3], [4]], [0, 0, 1, 1]),
        ([[1], [2], [2], [3]], [0, 0, 1, 1]),
        ([[1], [2]], [1, 1]),
        (RANDOM.normal(size=(120, 110)), RANDOM.random(120) < 0.5),
        (
            np.column_stack([RANDOM.normal(size=(600, 101)), np.arange(600) < 3]),
            (RANDOM.random(600) < 0.5) | (np.arange(600) < 3),
        ),
        (data := RANDOM.normal(size=(200, 10)), data[:, 0] > 0),
        (np.column_stack([data, np.arange(200) < 3]), (RANDOM.random(200) < 0.5) | (np.arange(200) < 3)),
    ],
)
def test_separable_data_have_no_fit(A, y):
    with pytest.raises(ValueError, match="no optimum"):
        generated("use neuron;;answer = argmin(nll, w)")(A=A, y=y)


@pytest.mark.parametrize(
    "search",
    [
        "argmin(x^3 - 3*x, x)",
        "argmin(exp(x), x)",
        "argmin(2*x, x)",
        "argmax(x^2, x)",
        "argmin(s, s)",
        "argmin(1/s, s)",
        "argmin(log(s), s)",
        "argmin(w[1]^2 - w[2]^2, w)",
        "argmin(w[1]^2 + w[2], w)",
        "argmin(exp(-x^2), x)",
    ],
)
def test_objectives_with_no_minimum(search):
    with raises("Undefined", "no optimum"):
        generated(f"x : real;;s : positive;;w : vector(2);;answer = {search}")()


@pytest.mark.parametrize(
    ("search", "truth", "tolerance"),
    [
        ("argmin(100*(w[2] - w[1]^2)^2 + (1 - w[1])^2, w)", [1, 1], 1e-12),
        ("argmin((x - 3)^4, x)", 3, 1e-9),
        ("argmin(sum(abs([1, 9, 4, 7, 2] - x)), x)", 4, 1e-9),
        ("argmin(norm(w - [3, 0.2])^2/2 + sum(abs(w)), w)", [2, 0], 1e-7),
        ("argmin(max(x - 1, 5 - 2*x), x)", 2, 1e-9),
        ("argmin(norm(w - [1, 2]), w)", [1, 2], 1e-7),
        ("argmax(s^7*(1 - s)^3*(s < 1), s)", 0.7, 1e-7),
        ("argmax(7*log(x) + 3*log(1 - x), x)", 0.7, 1e-13),
        ("argmin(exp(x - 500) - x, x)", 500, 1e-13),
        ("argmin(log(s) + 1e8/s, s)", 1e8, 1e-12),
        ("argmin(log(s) + 1e-8/s, s)*1e8", 1, 1e-12),
        ("solve([w[1]^3 + w[2], exp(w[2])] = [8, 1], w)", [2, 0], 1e-12),
        ("solve(log(x) = 30, x)", np.exp(30), 1e-13),
        ("solve(x*exp(-x^2) = 0, x)", 0, 0),
    ],
)
def test_hard_searches(search, truth, tolerance):
    found = generated(f"x : real;;s : positive;;w : vector(2);;answer = {search}")()
    np.testing.assert_allclose(found, truth, tolerance, tolerance)


def test_a_matrix_of_unknowns():
    X, Y = RANDOM.normal(size=(4, 60)), np.eye(3)[:, RANDOM.integers(3, size=60)]
    sheet = "X : matrix(d, n);;Y : matrix(c, n);;W : matrix(c, d)"
    sheet += ";;f = norm(W)^2/2 - sum(Y[:, i]'*log(softmax(W*X[:, i])) for i in 1..n);;answer = argmin(f, W)"

    def loss(entries):
        scores = entries.reshape(3, 4) @ X
        return entries @ entries / 2 - (Y * scores).sum() + np.log(np.exp(scores).sum(0)).sum()

    np.testing.assert_allclose(generated(sheet)(X=X, Y=Y).ravel(), minimize(loss, np.zeros(12), tol=1e-9).x, atol=1e-5)


@pytest.mark.parametrize(
    ("equation", "message"),
    [
        ("x^2 = 2, x", r"several solutions: \[-1.414214\], \[1.414214\]"),
        ("x^2 = -1e-12, x", "no real solution"),
        ("1/(x - 0.33) = 0, x", "no real solution"),
        ("exp(x) = 0, x", "no real solution"),
        ("sigmoid(x) = 1, x", "no real solution"),
        ("sign(x - 0.33) = 0.5, x", "no real solution"),
        ("[[1, 1], [1, 1]]*w = [1, 2], w", "no real solution"),
        ("[[1, 1], [1, 1]]*w = [1, 1], w", "infinitely many"),
        ("w'*w = 1, w", "several solutions"),
    ],
)
def test_equations_without_one_solution(equation, message):
    with raises("Undefined", message):
        generated(f"x : real;;w : vector(2);;answer = solve({equation})")()


def test_a_separator_separates():
    separator = generated("A : matrix(n, d);;y : vector(n);;answer = separator(A, y)")
    A = RANDOM.normal(size=(40, 3))
    y = np.where(A @ [1, -2, 3] > 0.5, 1, -1)
    weights = separator(A=A, y=y)
    assert (np.sign(A @ weights[:3] + weights[3]) == y).all()
    with pytest.raises(ValueError, match="not linearly separable"):
        separator(A=[[0, 0], [0, 1], [1, 0], [1, 1]], y=[0, 1, 1, 0])

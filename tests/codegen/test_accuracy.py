"""Each route through linear algebra is as accurate as the plain LAPACK call, on input that is hard for it.

The truth is FLINT's, from the same doubles. Errors are measured in the units of each unknown.
"""

import numpy as np
import pytest
from flint import arb_mat, ctx
from scipy.linalg import hilbert
from scipy.spatial.distance import cdist

from tests.codegen.routes import generated

pytestmark = pytest.mark.filterwarnings("error")
SYSTEM = "A : matrix(n, d);;y : vector(n);;w : vector(d);;answer = "
SQUARE = "A : matrix(n, n);;y, w : vector(n);;answer = "


@pytest.fixture(autouse=True)
def many_bits(monkeypatch):
    monkeypatch.setattr(ctx, "prec", 600)


@pytest.fixture
def random():
    return np.random.default_rng(9)


def precise(array):
    return arb_mat(np.reshape(array, (len(array), -1)).tolist())


def rounded(matrix):
    return np.array([float(entry) for entry in matrix.entries()])


def true_fit(A, y):
    A, y = precise(A), precise(y)
    if A.nrows() < A.ncols():
        return rounded(A.transpose() * (A * A.transpose()).solve(y, algorithm="approx"))
    return rounded((A.transpose() * A).solve(A.transpose() * y, algorithm="approx"))


def hard_matrix(random, flaw, height, width):
    rank = min(height, width)
    left, right = (np.linalg.qr(random.normal(size=(side, rank)))[0] for side in (height, width))
    condition = {"mild": 9, "ill": 2e3, "worse": 5e4, "nearly singular": 1e10}.get(flaw, 2)
    A = (left * np.geomspace(1, 1 / condition, rank)) @ right.T
    if flaw == "columns":
        A *= np.geomspace(1, 1e18, width)
    if flaw == "rows":
        A[:2] *= 1e15
    return {"offset": A + 1e3, "huge": A * 1e150, "tiny": A * 1e-150}.get(flaw, A)


@pytest.mark.parametrize("shape", [(30, 6), (3000, 8), (6, 30), (8, 3000), (12, 12)])
@pytest.mark.parametrize(
    "flaw", ["mild", "ill", "worse", "nearly singular", "columns", "rows", "offset", "huge", "tiny"]
)
@pytest.mark.parametrize("noise", [0, 1])
def test_least_squares(random, shape, flaw, noise):
    A = hard_matrix(random, flaw, *shape)
    units = np.abs(A).max(0) if shape[0] >= shape[1] else 1
    y = A @ (random.normal(size=shape[1]) / units)
    y += noise * np.median(np.abs(y)) * random.normal(size=shape[0])
    truth = true_fit(A, y)

    def error(x):
        return np.abs((x - truth) * units).max() / np.abs(truth * units).max()

    allowed = 1e-10 if flaw in ("columns", "rows") else 5 * error(np.linalg.lstsq(A, y)[0]) + 1e-14
    formulas = ["pinv(A)*y", "argmin(norm(A*w - y)^2, w)"] + ["inv(A'*A)*A'*y"] * (shape[0] >= shape[1])
    for formula in formulas:
        assert error(generated(SYSTEM + formula)(A=A, y=y)) <= allowed, formula


@pytest.mark.parametrize("flaw", ["mild", "ill", "nearly singular", "offset"])
def test_a_whole_pseudo_inverse(random, flaw):
    A = hard_matrix(random, flaw, 3000, 8)
    tall = precise(A)
    truth = rounded((tall.transpose() * tall).solve(tall.transpose(), algorithm="approx")).reshape(8, -1)
    found = generated(SYSTEM + "pinv(A)")(A=A)
    assert np.abs(found - truth).max() <= 5 * np.abs(np.linalg.pinv(A) - truth).max()


@pytest.mark.parametrize("size", [100, 850])
@pytest.mark.parametrize("flaw", ["none", "one row", "graded", "ill", "decaying", "right side", "lopsided"])
def test_square_systems_leave_each_equation_as_small_a_residual_as_lapack_does(random, size, flaw):
    places, y = np.arange(size), random.normal(size=size)
    A = np.exp(-np.abs(places[:, None] - places) / (1e4 if flaw == "ill" else 1)) + np.eye(size) * (flaw != "ill")
    if flaw == "graded":
        A *= np.outer(*[np.geomspace(1, 300, size)] * 2)
    if flaw == "decaying":
        A, y = 2.1 * np.eye(size) - np.eye(size, k=1) - np.eye(size, k=-1), 1.0 * (places == 0)
    A[0, 0] *= 1e17 if flaw in ("one row", "lopsided") else 1
    A[2, 1] += flaw == "lopsided"
    y[0] *= 1e15 if flaw == "right side" else 1

    def error(x):
        return np.max(np.abs(A @ x - y) / (np.abs(A) @ np.abs(x) + np.abs(y)))

    for formula in ("inv(A)*y", "solve(A*w = y, w)"):
        assert error(generated(SQUARE + formula)(A=A, y=y)) <= 4 * error(np.linalg.solve(A, y)) + 1e-15


def test_a_large_singular_system_is_refused_though_it_is_consistent(random):
    X = random.normal(size=(850, 1700))
    for A in (np.cov(X - X.mean(0)), np.eye(850) - 1 / 850):
        with pytest.raises(ValueError, match="singular"):
            generated(SQUARE + "inv(A)*y")(A=A, y=A @ random.normal(size=850))


def test_the_inverse_of_an_ill_conditioned_matrix_serves_in_a_product():
    A, truth = hilbert(10), true_fit(hilbert(10), np.ones(10))
    errors = [np.abs(X.sum(1) / truth - 1).max() for X in (generated(SQUARE + "inv(A)")(A=A), np.linalg.inv(A))]
    assert errors[0] <= 10 * errors[1]


def test_a_polynomial_of_high_degree_keeps_its_rank(random):
    x = random.uniform(-9, -3, 80)
    A, y = np.vander(x, 11), np.sin(x) + random.normal(size=80) / 100
    assert np.linalg.matrix_rank(A) < 11 == generated(SYSTEM + "rank(A)")(A=A)
    np.testing.assert_allclose(generated(SYSTEM + "pinv(A)*y")(A=A, y=y), true_fit(A, y), 1e-6)


@pytest.mark.parametrize("formula", ["pinv(A)", "rank(A)", "nullspace(A)", "argmin(norm(A*w - y)^2, w)"])
@pytest.mark.parametrize("A", [hilbert(16), np.column_stack([np.ones(16), np.sin(np.pi * (np.arange(16) % 4))])])
def test_a_rank_that_rounding_decides_is_refused(formula, A):
    with pytest.raises(ValueError, match="can't tell the rank"):
        generated(SYSTEM + formula)(A=A, y=np.arange(16))


@pytest.mark.parametrize("size", [3, 260])
def test_spectra_in_unequal_units(random, size):
    X = random.normal(size=(size, 2 * size))
    A = X @ X.T / size
    A[0, 0] = 1e20
    # The first row is then all but uncoupled from the others.
    values = generated(SQUARE + "eigenvalues(A)")(A=A)
    np.testing.assert_allclose(values[1:], np.linalg.eigvalsh(A)[-2::-1], 1e-9)
    leading = generated(SQUARE + "eigenvalues(A)[1..3]")(A=A)
    np.testing.assert_allclose(leading, values[:3], 1e-9)
    A[2, 1] += 1
    assert generated(SQUARE + "log(det(A)^2)")(A=A) == pytest.approx(2 * np.linalg.slogdet(A)[1], rel=1e-13)


@pytest.mark.parametrize("size", [5, 70])
@pytest.mark.parametrize("flaw", ["none", "offset", "clusters", "units", "outlier", "huge", "tiny"])
def test_each_distance_keeps_its_digits(random, size, flaw):
    A = random.normal(size=(250, size))
    A += {"offset": 1e9, "clusters": 1e4 * random.integers(3, size=(250, 1))}.get(flaw, 0)
    A *= {"units": np.geomspace(1, 1e12, size), "huge": 1e140, "tiny": 1e-140}.get(flaw, 1)
    A[7] *= 1e9 if flaw == "outlier" else 1
    found = generated(SYSTEM + "[norm(A[i, :] - A[j, :])^2 for i in 1..n, j in 1..n]")(A=A)
    np.testing.assert_allclose(found, cdist(A, A, "sqeuclidean"), 5e-14)


@pytest.mark.parametrize(
    ("formula", "plain"),
    [
        ("sum((y - mean(y)).^2)", lambda A, y: ((y - y.mean()) ** 2).sum()),
        ("sum((y[i] - y[j])^2 for i in 1..n, j in 1..n)", lambda A, y: ((y[:, None] - y) ** 2).sum()),
        ("C = A - ones(n, n)*A/n;;C'*C", lambda A, y: np.cov(A.T) * (len(A) - 1)),
        ("C = (eye(n) - ones(n, n)/n)*A;;C'*C", lambda A, y: np.cov(A.T) * (len(A) - 1)),
        ("C = (eye(n) - ones(n, n)/n)*A;;C'*(y - mean(y))", lambda A, y: (A - A.mean(0)).T @ (y - y.mean())),
        ("C = (eye(n) - ones(n, n)/n)*A;;C*C'*sin(y)", lambda A, y: (C := A - A.mean(0)) @ C.T @ np.sin(y)),
        ("C = (eye(n) - ones(n, n)/n)*A;;tr(C*C')", lambda A, y: A.var(0).sum() * len(A)),
        ("G = eye(n) - ones(n, n)/n;;(G*y)'*(G*y)", lambda A, y: y.var() * len(y)),
        ("G = eye(n) - ones(n, n)/n;;norm(G*A)", lambda A, y: np.linalg.norm(A - A.mean(0))),
        (
            "sum((A[i, :] - A[j, :])*(y[i] - y[j]) for i in 1..n, j in 1..n)",
            lambda A, y: np.einsum("ijk,ij->k", A[:, None] - A, y[:, None] - y),
        ),
    ],
)
def test_data_far_from_the_origin_are_centred_before_they_are_multiplied(random, formula, plain):
    A, y = random.normal(size=(300, 3)) + 1e7, random.normal(size=300) + 1e7
    *lines, last = formula.split(";;")
    found = generated(SYSTEM.replace("answer = ", "") + ";;".join([*lines, f"answer = {last}"]))(A=A, y=y)
    truth = plain(A, y)
    np.testing.assert_allclose(np.ravel(found), np.ravel(truth), 0, 1e-6 * np.abs(truth).max())

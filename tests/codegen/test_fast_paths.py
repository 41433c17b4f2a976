"""The routes for large data give what the plain formulas give, as accurately, and without the large arrays."""

import inspect
import tracemalloc

import mpmath
import numpy as np
import pytest
from scipy.spatial.distance import cdist
from scipy.special import expit, softmax

from tests.codegen.routes import generated

pytestmark = pytest.mark.filterwarnings("error")
FIT = "X : matrix(n, d);;y : vector(n);;w : vector(d);;answer = "
PAIRS = "A : matrix(n, d);;B : matrix(m, d);;y : vector(n);;l : vector(d);;k(u, v) = {};;"
PAIRS += "K = [k(A[i, :]', A[j, :]') for i in 1..n, j in 1..n];;"
PAIRS += "f = [sum(y[i]*k(B[j, :]', A[i, :]') for i in 1..n) for j in 1..m]"


@pytest.fixture
def random():
    return np.random.default_rng(5)


def peak_bytes(run):
    tracemalloc.start()
    run()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak


@pytest.mark.parametrize("formula", ["pinv(X)*y", "argmin(norm(X*w - y)^2, w)", "inv(X'*X)*X'*y"])
@pytest.mark.parametrize("repeats", [1, 400])
@pytest.mark.parametrize("degree", [1, 3, 5, 7, 9])
def test_polynomial_fits_are_as_accurate_as_lstsq(formula, repeats, degree):
    # Every number here is exact in floating point, and the residual is orthogonal to the columns.
    X = np.vander(np.arange(21.0), degree + 1)
    residual = np.array([(-1) ** k * float(mpmath.binomial(20, k)) for k in range(21)]) / 1024
    X, y = np.tile(X, (repeats, 1)), np.tile(X.sum(1) + residual, repeats)
    error = np.abs(generated(FIT + formula)(X=X, y=y) - 1).max()
    assert error <= 4 * np.abs(np.linalg.lstsq(X, y)[0] - 1).max() + 1e-14


def test_a_small_intercept_keeps_its_digits_on_well_conditioned_data():
    x = np.tile(np.round((np.arange(0.0, 1000, 25) + 0.3) * 2**30) / 2**30, 2000)
    X, y = np.column_stack([x**0, x]), x + 2.0**-10
    truth = 2.0**-10
    assert generated(FIT + "pinv(X)*y")(X=X, y=y)[0] == pytest.approx(truth, rel=1e-10)


@pytest.mark.parametrize("shape", [(9, 4), (3000, 12), (12, 3000), (200, 200)])
@pytest.mark.parametrize("flaw", ["none", "repeated", "zero", "residue", "huge", "symmetric"])
def test_rank_is_judged_as_numpy_judges_it(random, shape, flaw):
    X, y = random.normal(size=shape), random.normal(size=shape[0])
    if flaw == "repeated":
        X[:, 0], X[0] = X[:, 1] + X[:, 2], X[1] + X[2]
    X[:, 0] = {"zero": 0, "residue": 0.1 + 0.2 - 0.3}.get(flaw, X[:, 0])
    X *= 1e170 if flaw == "huge" else 1
    X = X[:, :50] @ X[:, :50].T if flaw == "symmetric" and shape[0] == shape[1] else X
    truth = np.linalg.lstsq(X, y)[0]
    np.testing.assert_allclose(generated(FIT + "pinv(X)*y")(X=X, y=y), truth, 0, 1e-10 * np.abs(truth).max())


def test_weighted_ridge(random):
    X, y, c = random.normal(size=(40_000, 10)), random.normal(size=40_000), random.random(40_000)
    fit = generated("c : vector(n);;" + FIT + "argmin(sum(c[i]*(X[i, :]*w - y[i])^2 for i in 1..n) + 3*w'*w, w)")
    np.testing.assert_allclose(
        fit(X=X, y=y, c=c), np.linalg.solve((X.T * c) @ X + 3 * np.eye(10), X.T @ (c * y)), 1e-10
    )


@pytest.mark.parametrize("shift", [1.0, 1e-4, 1e-9, -3.0])
def test_large_symmetric_systems_leave_a_residual_as_small_as_lapack_does(random, shift):
    A, y = random.normal(size=(900, 3)), random.normal(size=900)
    K = np.exp(-cdist(A, A, "sqeuclidean"))
    solution = generated("K : matrix(n, n);;y : vector(n);;s : real;;answer = inv(K + s*eye(n))*y")(K=K, y=y, s=shift)
    K += shift * np.eye(900)
    assert np.abs(K @ solution - y).max() <= 10 * np.abs(K @ np.linalg.solve(K, y) - y).max()


def test_a_matrix_in_unequal_units_is_not_singular():
    solve = generated("A : matrix(n, n);;y : vector(n);;answer = inv(A)*y")
    np.testing.assert_allclose(solve(A=[[1e-20, 2e-20], [1, 1]], y=[3e-20, 2]), [1, 1])


@pytest.mark.parametrize(
    ("kernel", "truth"),
    [
        ("exp(-norm(u - v)^2/8)", lambda A, B, l: np.exp(-cdist(A, B, "sqeuclidean") / 8)),
        ("exp(-(u - v)'*(u - v))", lambda A, B, l: np.exp(-cdist(A, B, "sqeuclidean"))),
        ("exp(-sum(((u - v) ./ l).^2))", lambda A, B, l: np.exp(-(cdist(A, B, "seuclidean", V=l**2) ** 2))),
        ("exp(-norm(u - v))", lambda A, B, l: np.exp(-cdist(A, B))),
        ("exp(-sum(abs(u - v)))", lambda A, B, l: np.exp(-cdist(A, B, "cityblock"))),
        ("prod(exp(-(u - v).^2))", lambda A, B, l: np.exp(-cdist(A, B, "sqeuclidean"))),
        (
            "exp(-(u - v)'*inv(diag(l) + l*l')*(u - v))",
            lambda A, B, l: np.exp(-(cdist(A, B, "mahalanobis", VI=np.linalg.inv(np.diag(l) + np.outer(l, l))) ** 2)),
        ),
    ],
)
@pytest.mark.parametrize("size", [2, 6, 70])
def test_kernels_keep_their_digits_far_from_the_origin(random, kernel, truth, size):
    places = np.concatenate([np.full((250, 1), 1e8), np.full((130, 1), -3e7), 1e6 * random.normal(size=(20, 1))])
    A, y, l = random.normal(size=(400, size)) / size + places, random.normal(size=400), 1 + random.random(size)
    B = A[::-1][:300] + 1e-6
    K, f = (generated(PAIRS.format(kernel), name)(A=A, B=B, y=y, l=l) for name in "Kf")
    np.testing.assert_allclose(K, truth(A, A, l), 0, 2e-14)
    np.testing.assert_allclose(f, truth(B, A, l) @ y, 0, 1e-12)
    assert (K == K.T).all() and (K.diagonal() == 1).all()


def test_a_matrix_of_pairs_that_is_not_symmetric(random):
    A = random.normal(size=(300, 4))
    K = generated(PAIRS.format("tanh(u'*v + u[1])^3"), "K")(A=A)
    np.testing.assert_allclose(K, np.tanh(A @ A.T + A[:, :1]) ** 3, 0, 1e-13)


@pytest.mark.parametrize("kernel", ["exp(-norm(u - v)^2)", "(u'*v + 1)^3", "exp(-sum(abs(u - v)))", "u'*v"])
def test_a_kernel_matrix_that_is_multiplied_away_is_never_held(random, kernel):
    A, predict = random.normal(size=(3000, 3)), generated(PAIRS.format(kernel), "f")
    assert peak_bytes(lambda: predict(A=A, B=A, y=A[:, 0])) < 3000**2 * 8 / 2


@pytest.mark.parametrize(
    ("formula", "truth"),
    [
        ("X*X'*y", lambda X, y: X @ (X.T @ y)),
        ("(eye(n) - ones(n, n)/n)*X", lambda X, y: X - X.mean(0)),
        ("X'*diag(y)*X", lambda X, y: (X.T * y) @ X),
        ("(eye(n) - X*pinv(X))*y", lambda X, y: y - X @ np.linalg.lstsq(X, y)[0]),
        ("diag(X*inv(X'*X)*X')", lambda X, y: (np.linalg.qr(X)[0] ** 2).sum(1)),
        ("tr(X*X')", lambda X, y: (X**2).sum()),
        ("(X*X')[2, :]'", lambda X, y: X @ X[1]),
        ("inv(diag(exp(y)))*X", lambda X, y: X / np.exp(y)[:, None]),
        ("sum(y[i]*y[j]*X[i, :]*X[j, :]' for i in 1..n, j in 1..n)", lambda X, y: ((X.T @ y) ** 2).sum()),
        (
            "at(grad(sum((X[i, :]*w - y[i])^2 for i in 2..n), w), w = ones(d))",
            lambda X, y: 2 * X[1:].T @ (X.sum(1) - y)[1:],
        ),
        (
            "at(grad(sum((y[i + 1] - y[i])^2 for i in 1..n - 1), y), y = y)",
            lambda X, y: -2 * np.diff(np.diff(y), prepend=0, append=0),
        ),
        ("hcat(softmax(X[i, :]') for i in 1..n)", lambda X, y: softmax(X, 1).T),
        (
            "at(hessian(sum(log(1 + exp(X*w))), w), w = ones(d))",
            lambda X, y: (X.T * expit(X.sum(1)) * expit(-X.sum(1))) @ X,
        ),
    ],
)
def test_no_square_of_the_rows_is_built_and_no_row_is_looped_over(random, formula, truth):
    X, y, function = random.normal(size=(200_000, 3)), random.normal(size=200_000), generated(FIT + formula)
    np.testing.assert_allclose(function(X=X, y=y), truth(X, y), 1e-9, 1e-11)
    assert "map(" not in inspect.getsource(function)


@pytest.mark.parametrize("top", [[9, 7, 5], [9, 9, 5], [9, 7, 7], [9, 0, 0]])
def test_the_first_few_eigenpairs_of_a_large_matrix(random, top):
    Q = np.linalg.qr(random.normal(size=(250, 250)))[0]
    S = (Q * [*top, *random.random(247) * top[2] / 5]) @ Q.T
    scores = generated("S : matrix(n, n);;answer = (eigenvectors(S)*diag(sqrt(eigenvalues(S))))[:, 1..2]")
    found = scores(S=S)
    np.testing.assert_allclose(S @ found, found * top[:2], 0, 1e-12)
    np.testing.assert_allclose(found.T @ found, np.diag(top[:2]), 0, 1e-12)
    assert (found[0] > -1e-10).all() and "leading_eigenpairs" in inspect.getsource(scores)


@pytest.mark.parametrize(
    ("entry", "symmetric"),
    [
        ("(x[i] - x[j])^2", True),
        ("(x[i] - x[j])^3", False),
        ("cos(x[i] - x[j]) + x[i] - x[j]", False),
        ("A[i, :]*A[j, :]'", True),
        ("A[i, :]*A'*A*A[j, :]'", None),
        ("A[i, :]*A[1..2, :]*A[j, :]'", False),
        ("x[i]*x[j]^2", False),
        ("x[i]*A[i, :]*A[j, :]'", False),
        ("norm(A[i, :] - 2*A[j, :])", False),
        ("abs(x[i] - 2*x[j])", False),
    ],
)
def test_only_a_symmetric_matrix_is_mirrored(random, entry, symmetric):
    function = generated(f"x : vector(n);;A : matrix(n, 2);;answer = [exp(sin({entry})) for i in 1..n, j in 1..n]")
    assert symmetric in (None, "symmetric=True" in inspect.getsource(function))
    result = function(x=random.normal(size=20), A=random.normal(size=(20, 2)))
    assert np.allclose(result, result.T) == (symmetric is not False)


def test_a_product_that_shares_its_factors_is_not_multiplied_out():
    squares = ";;".join(f"B{k + 1} = B{k}*B{k} + B{k}*B0" for k in range(30))
    function = generated(f"B0 : matrix(n, n);;{squares};;answer = tr(B30) + B30[1, 1] + sum(B30*ones(n))")
    assert function(B0=np.eye(2) / 2) == 2.5


def test_what_does_not_change_is_computed_before_the_loop():
    sheet = "K : matrix(n, n);;w : vector(n);;answer = iterate(w = inv(K'*K + eye(n))*w + exp(K)*w for t in 1..9)"
    before, inside = inspect.getsource(generated(sheet)).split("    for t")
    assert "factorise" in before and "np.exp" in before and "factorise" not in inside and "np.exp" not in inside


def test_a_quadratic_form_of_differences_may_be_indefinite_and_skew(random):
    A, M = random.normal(size=(300, 5)), random.normal(size=(5, 5))
    pairs = generated("M : matrix(d, d);;" + PAIRS.format("-3*(u - v)'*M*(u - v)"), "K")
    gaps = A[:, None] - A
    assert "form_distances" in inspect.getsource(pairs)
    np.testing.assert_allclose(pairs(A=A, M=M), -3 * np.einsum("ijk,kl,ijl->ij", gaps, M, gaps), 1e-13, 1e-12)


@pytest.mark.parametrize("shift", [1, -1e-3])
def test_a_large_symmetric_log_determinant(random, shift):
    X = random.normal(size=(260, 20))
    S = X @ X.T + shift * np.eye(260)
    truth = np.log(np.linalg.eigvalsh(X.T @ X) + shift).sum() + 240 * np.log(abs(shift))
    np.testing.assert_allclose(generated("S : matrix(n, n);;answer = log(det(S))")(S=S), truth, 1e-10)

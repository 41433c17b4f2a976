"""Each spelling is compared with the same formula in mpmath, whose exponents never overflow."""

import numpy as np
import pytest
from mpmath import exp, log, mp, mpf, tanh

from tests.codegen.routes import generated

POINTS = [-800.0, -700.0, -40.0, -1.5, 0.0, 1e-9, 2.0, 40.0, 700.0, 800.0]
SIGMOIDS = [
    "sigmoid(u)",
    "1/(1 + exp(-u))",
    "exp(u)/(exp(u) + 1)",
    "(1 + exp(-u))^-1",
    "1 - 1/(1 + exp(u))",
    "(1 + tanh(u/2))/2",
    "1/(1 + exp(1)^(-u))",
    "exp(u/2)/(exp(u/2) + exp(-u/2))",
]


def logistic(u):
    return 1 / (1 + exp(-u))


def assert_accurate(found, truth, atol=1e-305):
    with mp.workdps(900):
        np.testing.assert_allclose(found, np.array(truth(), float), rtol=2e-13, atol=atol)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("spelling", SIGMOIDS)
@pytest.mark.parametrize(
    ("formula", "truth"),
    [
        ("z", logistic),
        ("1 - z", lambda u: 1 - logistic(u)),
        ("diff(z, u)", lambda u: logistic(u) * logistic(-u)),
        ("z*(1 - z)", lambda u: logistic(u) * logistic(-u)),
        ("z - z^2", lambda u: logistic(u) * logistic(-u)),
        ("-log(z)", lambda u: -log(logistic(u))),
        ("-log(1 - z)", lambda u: -log(logistic(-u))),
        ("diff(log(z), u)", lambda u: logistic(-u)),
        ("diff(log(1 - z), u)", lambda u: -logistic(u)),
    ],
)
def test_the_sigmoid_however_it_is_spelt(spelling, formula, truth):
    function = generated(f"u : real;;z = {spelling};;answer = {formula}")
    assert_accurate([function(u=u) for u in POINTS], lambda: [truth(mpf(u)) for u in POINTS])


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(
    ("formula", "truth"),
    [
        *[(f"diff(log({z}), u, 2)", lambda u: -logistic(u) * logistic(-u)) for z in SIGMOIDS[:4]],
        ("log(1 + exp(u))", lambda u: log(1 + exp(u))),
        ("diff(log(1 + exp(-u)), u)", lambda u: -logistic(-u)),
        ("exp(-u)/(1 + exp(-u))^2", lambda u: logistic(u) * logistic(-u)),
        ("diff(tanh(u), u)", lambda u: 1 - tanh(u) ** 2),
        ("log(cosh(u)) + 1", lambda u: log(mp.cosh(u)) + 1),
        ("1 + sinh(u)/cosh(u)/2", lambda u: 1 + tanh(u) / 2),
        ("exp(-abs(u)) - 1", lambda u: exp(-abs(u)) - 1),
        ("log(1 - sign(u)^2 + 1e-30) + 1", lambda u: log(1 - mp.sign(u) ** 2 + mpf("1e-30")) + 1),
        ("log(1 + u^2)", lambda u: log(1 + u**2)),
        ("log(exp(-u^2/2)/sqrt(2*pi))", lambda u: -(u**2) / 2 - log(2 * mp.pi) / 2),
        ("exp(u)/(1 + exp(u) + exp(2*u))", lambda u: exp(u) / (1 + exp(u) + exp(2 * u))),
        ("log2(1 + exp(u))", lambda u: log(1 + exp(u), 2)),
        ("log(sigmoid(u)^0.25*(1 - sigmoid(u))^0.75)", lambda u: (log(logistic(u)) + 3 * log(logistic(-u))) / 4),
    ],
)
def test_other_scalar_forms(formula, truth):
    function = generated(f"u : real;;answer = {formula}")
    assert_accurate([function(u=u) for u in POINTS], lambda: [truth(mpf(u)) for u in POINTS])


LOSSES = [
    "-sum(y .* log(z) + (1 - y) .* log(1 - z))",
    "-(y'*log(z) + (1 - y)'*log(1 - z))",
    "-sum(y[i]*log(z[i]) + (1 - y[i])*log(1 - z[i]) for i in 1..n)",
    "sum(log(1 + exp(u)) - y .* u)",
    "-log(prod(z[i]^y[i]*(1 - z[i])^(1 - y[i]) for i in 1..n))",
    "sum(log(1 + exp(-(2*y[i] - 1)*X[i, :]*w)) for i in 1..n)",
]


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("activation", ["sigmoid(u)", "1 ./ (1 + exp(-u))", "exp(u) ./ (1 + exp(u))"])
@pytest.mark.parametrize("loss", LOSSES)
def test_the_likelihood_loss_with_its_gradient_and_hessian(loss, activation):
    sheet = f"X : matrix(n, d);;y : vector(n);;w : vector(d);;u = X*w;;z = {activation};;f = {loss}"
    sheet += ";;g = grad(f, w);;H = hessian(f, w)"
    X, y = np.array([[800.0], [800.0], [-800.0], [-800.0], [0.5], [40.0]]), [0, 1, 0, 1, 1, 0]
    rows = [(mpf(x), label) for x, label in zip(X[:, 0], y)]
    f, g, H = (generated(sheet, name)(X=X, y=y, w=[1.0]) for name in "fgH")
    assert_accurate(f, lambda: sum(-log(logistic(x if label else -x)) for x, label in rows))
    assert_accurate(g, lambda: [sum(x * (logistic(x) - label) for x, label in rows)])
    assert_accurate(H, lambda: [[sum(x * x * logistic(x) * logistic(-x) for x, _ in rows)]], 1e-11)


SOFTMAXES = [
    "softmax(u)",
    "exp(u)/sum(exp(u))",
    "[exp(u[i])/sum(exp(u[j]) for j in 1..n) for i in 1..n]",
    "exp(u)/(ones(n)'*exp(u))",
    "exp(u - log(sum(exp(u))))",
]


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("spelling", SOFTMAXES)
@pytest.mark.parametrize(
    ("formula", "truth"),
    [
        ("p", lambda p, y: p),
        ("-y'*log(p)", lambda p, y: -sum(a * log(b) for a, b in zip(y, p))),
        ("-log(p[2])", lambda p, y: -log(p[1])),
        ("grad(-sum(y .* log(p)), u)", lambda p, y: p - y),
        ("grad(norm(p - y)^2/2, u)", lambda p, y: p * (p - y - p @ (p - y))),
        ("jacobian(p, u)", lambda p, y: np.diag(p) - np.outer(p, p)),
        ("grad(log(sum(exp(u))), u)", lambda p, y: p),
    ],
)
def test_softmax_however_it_is_spelt(spelling, formula, truth):
    assert_softmax(spelling, formula, truth)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("spelling", [spelling for spelling in SOFTMAXES if " for " not in spelling])
def test_the_slope_and_the_curvature_of_the_cross_entropy(spelling):
    assert_softmax(spelling, "grad(-log(p[2]), u)", lambda p, y: p - y)
    assert_softmax(spelling, "hessian(-y'*log(p), u)", lambda p, y: np.diag(p) - np.outer(p, p))


def assert_softmax(spelling, formula, truth):
    function, y = generated(f"u, y : vector(n);;p = {spelling};;answer = {formula}"), np.array([0, 1, 0])
    for u in ([800.0, -800.0, 799.0], [-800.0, -801.0, -802.0], [0.0, 800.0, 1.0]):
        powers = np.array([exp(mpf(entry)) for entry in u])
        assert_accurate(function(u=u, y=y), lambda powers=powers: truth(powers / powers.sum(), y), 1e-13)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(
    "loss",
    [
        "-sum(log(softmax(W*X[:, i])[c[i]]) for i in 1..n)",
        "-sum(Y[:, i]'*log(softmax(W*X[:, i])) for i in 1..n)",
        "sum(log(sum(exp(W*X[:, i]))) - W[c[i], :]*X[:, i] for i in 1..n)",
        "-sum(Y .* log(exp(W*X) ./ (ones(k, k)*exp(W*X))))",
        "-sum(Y .* log(exp(W*X)*inv(diag(exp(W*X)'*ones(k)))))",
    ],
)
def test_softmax_regression_with_large_scores(loss):
    sheet = f"X : matrix(d, n);;W : matrix(k, d);;Y : matrix(k, n);;c : vector(n);;f = {loss};;g = grad(f, W)"
    X, W, c = np.array([[800.0, -800.0, 0.5, 800.0]]), np.array([[1.0], [-1.0], [0.999]]), np.array([2, 2, 1, 3])
    Y, powers = np.eye(3)[:, c - 1], np.frompyfunc(exp, 1, 1)(W @ X)
    P = powers / powers.sum(0)
    f, g = (generated(sheet, name)(X=X, W=W, Y=Y, c=c) for name in "fg")
    assert_accurate(f, lambda: -sum(map(log, P[c - 1, range(4)])))
    assert_accurate(g, lambda: (P - Y) @ X.T, 1e-10)


@pytest.mark.filterwarnings("error")
def test_logarithms_of_long_products_and_large_determinants():
    x = np.full(2000, -1e-3)
    assert generated("x : vector(n);;answer = log(prod(x))")(x=x) == pytest.approx(2000 * np.log(1e-3))
    assert generated("S : matrix(n, n);;answer = log(det(S))")(S=1e9 * np.eye(99)) == pytest.approx(99 * np.log(1e9))
    assert generated("k : real;;answer = log(factorial(k))")(k=1000) == pytest.approx(float(mp.loggamma(1001)))
    assert generated("n, k : real;;answer = binomial(n, k)")(n=1000, k=2) == pytest.approx(499_500, rel=1e-11)


@pytest.mark.filterwarnings("error")
def test_a_weighted_mean_far_from_every_point():
    sheet = "x, y : vector(n);;t : real;;k = exp(-(x - t).^2);;answer = k'*y/sum(k)"
    assert generated(sheet)(x=[0, 1], y=[3, 5], t=100) == 5

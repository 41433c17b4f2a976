"""Generated NumPy against the library calls that an expert would pick. Each row first checks that the results agree."""

from __future__ import annotations

import tracemalloc
from collections.abc import Callable, Iterator
from time import sleep
from timeit import timeit
from typing import Any

import numpy as np
from scipy.special import expit
from sklearn.kernel_ridge import KernelRidge
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.preprocessing import KernelCenterer

import derive
from benchmarks.timing import Row, best_times

Run = Callable[[], Any]
GAUSSIAN = "k(u, v) = exp(-gamma*sum((u[l] - v[l])^2 for l in 1..d))"


def function(name: str, *lines: str) -> Callable[..., Any]:
    return derive.parse("\n".join(lines)).lambdify(name)


def race(work: str, target: float, ours: Run, peers: dict[str, Run], tolerance: float = 1e-10, note: str = "") -> Row:
    """The row against the fastest peer. Each run waits until the last one's BLAS threads are asleep."""
    result = ours()
    for peer in peers.values():
        np.testing.assert_allclose(result, peer(), rtol=0, atol=tolerance * np.abs(result).max())
    runs = [run for timed in (ours, *peers.values()) for run in (lambda: sleep(0.15), timed)]
    own, *others = best_times(*runs)[1::2]
    seconds, fastest = min(zip(others, peers))
    return Row(work, own, target, fastest, seconds, note)


def peak_megabytes(run: Run) -> int:
    tracemalloc.start()
    run()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return round(peak / 1e6)


def least_squares(random: np.random.Generator) -> Iterator[Row]:
    X = random.normal(size=(300_000, 40))
    y = X @ random.normal(size=40) + random.normal(size=len(X))
    fit = function("w", "X : matrix(n, d)", "y : vector(n)", "w = pinv(X)*y")
    for work, data in (("", X), (", correlated columns", X @ random.normal(size=(40, 40)) + 3)):
        peers: dict[str, Run] = {
            "lstsq": lambda data=data: np.linalg.lstsq(data, y)[0],
            "LinearRegression": lambda data=data: LinearRegression(fit_intercept=False).fit(data, y).coef_,
        }
        yield race(f"pinv(X)*y, 300,000 × 40{work}", 4, lambda data=data: fit(X=data, y=y), peers)


def kernels(random: np.random.Generator) -> Iterator[Row]:
    A, B, y = random.normal(size=(3000, 12)), random.normal(size=(6000, 12)), random.normal(size=3000)
    sheet = ["A : matrix(n, d)", "B : matrix(m, d)", "y : vector(n)", "gamma, lambda : positive", GAUSSIAN]
    sheet += [
        "K = [k(A[i, :]', A[j, :]') for i in 1..n, j in 1..n]",
        "alpha = inv(K + lambda*eye(n))*y",
        "y_hat = [sum(alpha[i]*k(B[j, :]', A[i, :]') for i in 1..n) for j in 1..m]",
    ]
    gram, predict = function("K", *sheet), function("y_hat", *sheet)
    peers: dict[str, Run] = {"rbf_kernel": lambda: rbf_kernel(A, gamma=0.1)}
    yield race("Gaussian Gram matrix written as sums, 3,000 × 12", 2, lambda: gram(A=A, gamma=0.1), peers)

    def ours() -> np.ndarray:
        return predict(A=A, B=B, y=y, gamma=0.1, lambda_=0.1)

    def peer() -> np.ndarray:
        return KernelRidge(alpha=0.1, kernel="rbf", gamma=0.1).fit(A, y).predict(B)

    note = f"peak memory {peak_megabytes(ours)} MB against {peak_megabytes(peer)} MB"
    yield race("kernel ridge, fit 3,000 and predict 6,000", 2, ours, {"KernelRidge": peer}, note=note)

    K = rbf_kernel(A, gamma=0.1)
    centre = function("C", "K : matrix(n, n)", "G = eye(n) - ones(n, n)/n", "C = G*K*G")
    yield race(
        "G*K*G, 3,000 × 3,000", 1, lambda: centre(K=K), {"KernelCenterer": lambda: KernelCenterer().fit_transform(K)}
    )


def logistic(random: np.random.Generator) -> Iterator[Row]:
    X, w = random.normal(size=(200_000, 40)), random.normal(size=40) / 3
    y = (random.random(len(X)) < expit(X @ w)) * 1.0
    sheet = ["X : matrix(n, d)", "y : vector(n)", "w : vector(d)", "p(i) = sigmoid(X[i, :]*w)"]
    sheet += [
        "L = -sum(y[i]*log(p(i)) + (1 - y[i])*log(1 - p(i)) for i in 1..n)",
        "fit = argmin(L, w)",
        "g = grad(L, w)",
    ]
    fit, gradient = function("fit", *sheet), function("g", *sheet)
    peers: dict[str, Run] = {
        f"LogisticRegression ({solver})": lambda solver=solver: (
            LogisticRegression(C=np.inf, fit_intercept=False, solver=solver, tol=1e-10).fit(X, y).coef_[0]
        )
        for solver in ("lbfgs", "newton-cholesky")
    }
    note = "the peers agree with it to six digits or more"
    yield race("argmin of the logistic likelihood, 200,000 × 40", 2, lambda: fit(X=X, y=y), peers, 1e-6, note)
    by_hand: dict[str, Run] = {"hand-vectorised NumPy": lambda: X.T @ (expit(X @ w) - y)}
    yield race("gradient of a loss written as a sum over rows", 1, lambda: gradient(X=X, y=y, w=w), by_hand)


def small_calls() -> Iterator[Row]:
    X, y, w, w3 = (
        np.array([[2.0, 1.0], [3.0, 1.0]]),
        np.array([1.0, 0.0]),
        np.array([0.5, 0.1]),
        np.array([0.5, 0.1, 2]),
    )
    step, gradient = function("w_next", "use neuron"), function("gradient", "use regression")

    def step_by_hand(A: np.ndarray, y: np.ndarray, w: np.ndarray, eta: float) -> np.ndarray:
        X = np.column_stack([A, np.ones(len(A))])
        z = 1 / (1 + np.exp(-X @ w))
        return w + eta * (X.T @ ((y - z) * z * (1 - z)))

    def gradient_by_hand(X: np.ndarray, y: np.ndarray, w: np.ndarray) -> np.ndarray:
        return X @ (X.T @ w - y)

    for work, ours, peer in (
        ("a neuron's step", lambda: step(A=X, y=y, w=w3, eta=0.5), lambda: step_by_hand(X, y, w3, 0.5)),
        ("a regression gradient", lambda: gradient(X=X, y=y, w=w), lambda: gradient_by_hand(X, y, w)),
    ):
        np.testing.assert_allclose(ours(), peer(), rtol=1e-13)
        own, other = best_times(*[lambda run=run: timeit(run, number=2000) for run in (ours, peer)], repeats=15)
        yield Row(f"one call on a 2 × 2 problem: {work}", own / 2000, 0.5, "hand-written NumPy", other / 2000)


def rows() -> Iterator[Row]:
    for group in (least_squares, kernels, logistic):
        yield from group(np.random.default_rng(0))
    yield from small_calls()

"""The problems on clustering, trees, decisions and margins, against NumPy and SciPy."""

from pathlib import Path

import numpy as np
import pytest
from scipy.cluster.vq import kmeans2
from scipy.stats import entropy, norm

import derive
from tests.sheets import floats

PROBLEMS = Path(__file__).parents[1] / "problems"


def values(path, *names):
    solution = derive.load(PROBLEMS / f"{path}.drv").solve()
    return [np.array(solution[name].decimal(14), float).reshape(solution[name].shape).squeeze() for name in names]


def test_two_rounds_of_k_means():
    points, start, end = values("clustering/two-rounds", "X", "M", "M_end")
    assert end == pytest.approx(kmeans2(points, start, iter=2, minit="matrix")[0])


def test_a_step_of_em():
    x, phi, mu, v, means, variances = values("clustering/em-step", "x", "phi", "mu", "v", "mu_next", "v_next")
    shares = phi * norm.pdf(x[:, None], mu, v**0.5)
    shares /= shares.sum(1, keepdims=True)
    assert means == pytest.approx([np.average(x, weights=share) for share in shares.T])
    assert variances == pytest.approx([float(np.cov(x, aweights=share, ddof=0)) for share in shares.T])


def test_information_gain_is_mutual_information():
    (gain,) = values("trees/information-gain", "gain_sky")
    counts = np.array([[1, 3], [3, 0], [4, 1]])
    parts = [entropy(table, base=2) for table in (counts.sum(0), counts.sum(1), counts.ravel())]
    assert gain == pytest.approx(parts[0] + parts[1] - parts[2])


def test_the_bayes_risk_is_the_least_over_all_rules():
    p, likelihood, loss, risk = values("decisions/bayes-risk", "p", "F", "L", "bayes_risk")
    assert risk == pytest.approx(min((likelihood * p * loss[list(rule)]).sum() for rule in np.ndindex(2, 2)))


def test_value_iteration():
    names = "R", "P1", "P2", "gamma", "V", "V_end", "policy_end"
    rewards, first, second, gamma, v, end, policy = values("decisions/value-iteration", *names)
    for _ in range(4):
        last, q = v, rewards + gamma * np.column_stack([first @ v, second @ v])
        v = q.max(1)
    assert end == pytest.approx(last)
    assert list(policy) == list(q.argmax(1) + 1)


def test_a_hard_margin_is_the_half_gap_between_the_classes():
    givens = "use svm | X = [[3, 4], [6, 5], [0, 0], [-2, 1]] | y = [1, 1, -1, -1]"
    assert floats("vcat(margin, support, sum(alpha))", givens) == pytest.approx([2.5, 1, 3, 4 / 25])

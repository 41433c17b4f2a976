"""Each formula of each family's record, against SciPy and SymPy."""

import math

import numpy as np
import pytest
import sympy
from scipy import stats
from sympy import stats as symbolic

import derive
from derive.core.distributions import FAMILIES

R = sympy.Rational
# The law as typed, SciPy's, SymPy's, and a value in its support.
SCALARS = [
    ("Bernoulli(0.3)", stats.bernoulli(0.3), ("Bernoulli", R(3, 10)), 0),
    ("Binomial(9, 0.3)", stats.binom(9, 0.3), ("Binomial", 9, R(3, 10)), 4),
    ("Poisson(2.5)", stats.poisson(2.5), ("Poisson", R(5, 2)), 3),
    ("Geometric(0.4)", stats.geom(0.4), ("Geometric", R(2, 5)), 3),
    ("Categorical([0.2, 0.5, 0.3])", stats.rv_discrete(values=([1, 2, 3], [0.2, 0.5, 0.3])), None, 2),
    ("Normal(1.5, 4)", stats.norm(1.5, 2), ("Normal", R(3, 2), 2), 0.5),
    ("Uniform(-1, 2.5)", stats.uniform(-1, 3.5), ("Uniform", -1, R(5, 2)), 2),
    ("Exponential(2.5)", stats.expon(scale=0.4), ("Exponential", R(5, 2)), 0.7),
    ("Laplace(1.5, 2)", stats.laplace(1.5, 2), ("Laplace", R(3, 2), 2), 0.5),
    ("Laplace(-1, 0.5)", stats.laplace(-1, 0.5), ("Laplace", -1, R(1, 2)), 0.5),
    ("Gamma(3, 2.5)", stats.gamma(3, scale=0.4), ("Gamma", 3, R(2, 5)), 0.7),
    ("Beta(2, 3.5)", stats.beta(2, 3.5), ("Beta", 2, R(7, 2)), 0.3),
]


def values(model, *queries):
    solution = derive.parse(f"{model}\nfind {', '.join(queries)}").solve()
    return [float(entry) for answer in solution.answers for entry in answer.decimal(figures=14)]


def test_every_family_is_tested():
    assert {law.split("(")[0] for law, *_ in SCALARS} | {"MultivariateNormal", "Dirichlet"} == set(FAMILIES)


@pytest.mark.parametrize(("law", "truth", "twin", "t"), SCALARS, ids=[case[0] for case in SCALARS])
def test_a_scalar_family(law, truth, twin, t):
    height = truth.pdf if hasattr(truth.__dict__.get("dist"), "pdf") else truth.pmf
    wanted = {"E(x)": truth.mean(), "Var(x)": truth.var(), f"P(x <= {t})": truth.cdf(t), f"P(x > {t})": truth.sf(t)}
    wanted |= {f"E(x^{k})": truth.expect(lambda x, k=k: 1.0 * x**k) for k in (3, 4, 5)}
    wanted |= {f"density(x = {at})": height(at) for at in (t, -3, 2.75)}
    wanted["E(exp(x/8))"] = truth.expect(lambda x: np.exp(np.minimum(x / 8, 99)))
    if law.startswith(("Exponential", "Gamma", "Beta")):
        wanted["E(log(x))"] = truth.expect(np.log)
    found = dict(zip(wanted, values(f"x ~ {law}", *wanted)))
    assert found == pytest.approx(wanted, rel=1e-6)
    if twin:
        density = symbolic.density(getattr(symbolic, twin[0])("x", *twin[1:]))
        assert found[f"density(x = {t})"] == pytest.approx(float(density(R(str(t)))))


@pytest.mark.parametrize(
    ("law", "total", "t"),
    [
        ("Bernoulli(0.3)", stats.binom(4, 0.3), 2),
        ("Binomial(3, 0.3)", stats.binom(12, 0.3), 2),
        ("Poisson(1.5)", stats.poisson(6), 2),
        ("Exponential(2)", stats.gamma(4, scale=0.5), 2),
        ("Gamma(1.5, 2)", stats.gamma(6, scale=0.5), 2),
        ("Normal(1, 9)", stats.norm(4, 6), 2),
    ],
)
def test_sums_stay_in_their_family(law, total, t):
    assert values(f"x[i] ~ {law} for i in 1..4", f"P(sum(x) <= {t})") == pytest.approx([total.cdf(t)])


def test_a_normal_vector():
    truth = stats.multivariate_normal([1, -2], [[2, 0.5], [0.5, 1]])
    found = values("x ~ Normal([1, -2], [[2, 0.5], [0.5, 1]])", "E(x)", "Var(x)", "density(x = [0, -1])")
    assert found == pytest.approx([*truth.mean, *truth.cov.flat, truth.pdf([0, -1])])


def test_a_dirichlet():
    truth, point = stats.dirichlet([1.5, 2, 3]), [0.2, 0.3, 0.5]
    queries = ["E(x)", "Var(x)", f"density(x = {point})", "density(x = [0.2, 0.3, 0.4])"]
    found = values("x ~ Dirichlet([1.5, 2, 3])", *queries, "E(x[1]*x[2]*x[3])", "P(x[2] < 0.5)")
    third = math.prod([1.5, 2, 3]) / (6.5 * 7.5 * 8.5)
    wanted = [*truth.mean(), *truth.cov().flat, truth.pdf(point), 0, third, stats.beta(2, 4.5).cdf(0.5)]
    assert found == pytest.approx(wanted)

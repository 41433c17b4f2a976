"""Textbook results on moments, tails and likelihoods, and what must be refused."""

import pytest

import derive
from tests.sheets import one_line, raises

NORMAL = "mu : real; s : positive; x[i] ~ Normal(mu, s) for i in 1..n"
VECTOR = "m, a : vector(d); S : matrix(d, d), positive definite; x ~ Normal(m, S)"
REGRESSION = (
    "X : matrix(n, d), full column rank; w : vector(d); s : positive; y[i] ~ Normal(X[i, :]*w, s) for i in 1..n"
)
WAITING = "r, t : positive; x ~ Exponential(r)"
CAUCHY = "x ~ Density(1/(pi*(1 + x^2)), -inf, inf); y ~ Density(1/(pi*(1 + y^2)), -inf, inf)"


def sheet(text):
    return derive.parse(text.replace("; ", "\n"))


@pytest.mark.parametrize(
    ("model", "query", "answer"),
    [
        (NORMAL, "Var(mean((x - mean(x)).^2))", "2*(n - 1)*s^2/n^2"),
        (NORMAL, "E(exp(sum(x)))", "exp(n*mu + n*s/2)"),
        (VECTOR, "E(x*x'*a*x'*a)", "2*(a'*m)*S*a + (a'*S*a + (a'*m)^2)*m"),
        (REGRESSION, "E(norm(y - X*inv(X'*X)*X'*y)^2)", "(n - d)*s"),
        ("p : positive; w : vector(d); m[j] ~ Bernoulli(p) for j in 1..d", "Var(w'*m/p)", "(1 - p)/p*w'*w"),
        ("b : positive; x[i] ~ Uniform(0, b) for i in 1..n", "E(max(x))", "n*b/(n + 1)"),
        ("A : matrix(d, d); z[i] ~ Categorical([0.5, 0.5], [-1, 1]) for i in 1..d", "E(z'*A*z)", "tr(A)"),
        (WAITING, "E(x | x > t)", "t + 1/r"),
        (WAITING, "density(sqrt(x) = t)", "2*r*t*exp(-r*t^2)"),
        ("x ~ Uniform(0, 1); y ~ Uniform(0, 1)", "density(x + y = 1.25)", "3/4"),
        ("x[i] ~ Normal(0, 1) for i in 1..4", "P(sum(x > 0) = 2)", "3/8"),
        ("x ~ Normal(0, 2); y ~ Normal(0, 2)", "P(x^2 + y^2 > 1)", "exp(-1/4)"),
        (NORMAL, "E(sum((x[i + 1] - x[i])^2 for i in 1..n - 1))", "2*(n - 1)*s"),
        ("x ~ Poisson(1); y ~ Poisson(3)", "P(x = 1 | x + y = 2)", "3/8"),
        ("a : positive; x ~ Density(a*x^(a - 1), 0, 1)", "E(x)", "a/(a + 1)"),
    ],
)
def test_a_textbook_result(model, query, answer):
    assert sheet(f"{model}; found = {query}; check found = {answer}").verify().checks == ["right"]


@pytest.mark.parametrize(
    ("law", "answer"),
    [
        ("Bernoulli(p)", "2/5"),
        ("Binomial(4, p)", "1/10"),
        ("Poisson(p)", "2/5"),
        ("Exponential(p)", "5/2"),
        ("Uniform(0, p)", "1"),
        ("Laplace(0, p)", "2/5"),
        ("Normal(0, p)", "2/5"),
    ],
)
def test_maximum_likelihood(law, answer):
    solution = sheet(
        f"p : real; t = [1, 0, 0, 1, 0]; x[i] ~ {law} for i in 1..5; find argmax(density(x = t), p)"
    ).solve()
    assert solution.answers[0].record()["exact"] == [answer]
    assert "(independence)" in str(solution)
    assert "logarithm" in str(solution) or law.startswith("Uniform")


def test_a_value_outside_the_support_has_density_0_wherever_it_comes_from():
    solution = sheet(
        "t : positive; x ~ Exponential(2); y[i] ~ Poisson(2) for i in 1..2; "
        "find density(x = -1), at(density(x = t), t = -1), density(y = [1, 0.5])"
    ).solve()
    assert [answer.record()["exact"] for answer in solution.answers] == [["0"]] * 3


def test_other_givens_never_give_a_wrong_number():
    tail = sheet("t = 1; x ~ Uniform(0, 4); p = P(x > t); find p")
    assert tail.solve(t=5)["p"].record()["exact"] == ["0"]
    with pytest.raises((derive.SheetError, ValueError)):
        tail.lambdify("p")(t=5)


def test_the_range_that_is_taken_for_symbolic_data_is_stated():
    assert "Assume that t ≥ 0" in one_line(sheet("t : real; x ~ Exponential(2); find density(x = t)").solve())


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (f"{CAUCHY}; find E(x - y)", "does not exist"),
        (f"{CAUCHY}; find Cov(x, y)", "does not exist"),
        ("x ~ Density(2/x^3, 1, inf); find Var(x)", "does not exist"),
        ("x ~ Exponential(1); find E(exp(x))", "does not exist"),
        ("x ~ Density(x^2, 0, 1); find E(x)", "its integral is 1/3"),
        ("c : positive; x ~ Density(c*x, 0, 1); find E(x)", "must integrate to 1"),
        ("x ~ Density(1/x, 1, inf); find E(x)", "must integrate to 1"),
        ("x ~ Density(4*x - 1, 0, 1); find E(x)", "negative"),
        ("x ~ Uniform(0, 1); find E(x | x > 2)", "impossible"),
        ("u ~ Uniform(0, 1); x ~ Poisson(u); find E(x | u = 2)", "impossible"),
    ],
)
def test_a_refusal_gives_its_cause(text, cause):
    with raises("SheetError", cause):
        sheet(text).solve()

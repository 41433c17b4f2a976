"""Answers and working in the form that a textbook gives them."""

import pytest

import derive
from tests.explain.audit import Audit
from tests.sheets import one_line

DRAWS = "b : positive; x[i] ~ Uniform(0, b) for i in 1..n"
FIT = (
    "n : positive integer; p, mu : real; s : positive; x ~ Binomial(n, p); "
    "q(t) = exp(-(t - mu)^2/(2*s))/sqrt(2*pi*s); D = -entropy(x) - E(log(q(x)))"
)
NESTED = "x ~ Categorical(ones(5)/5); y ~ Categorical([if k <= x then 1/x else 0 for k in 1..5])"


def sheet(text):
    return derive.parse(text.replace("; ", "\n"))


def page(text):
    solution = sheet(text).solve()
    assert not Audit(solution).faults
    return one_line(str(solution))


@pytest.mark.parametrize(
    ("model", "query", "answer"),
    [
        (DRAWS, "integral(P(max(x) >= t), t, 0, inf)", "n*b/(n + 1)"),
        (DRAWS, "integral(P(min(x) > t), t, -1, inf)", "1 + b/(n + 1)"),
        (DRAWS, "limit(E(max(x)), n, inf)", "b"),
        (DRAWS, "integral(1 - (if 0 <= min(t, b) then min(t, b)/b else 0)^n, t, 0, inf)", "n*b/(n + 1)"),
        (FIT, "diff(D, mu)", "(mu - n*p)/s"),
        ("r, s : positive; x ~ Poisson(r)", "E(log(s*exp(-s*x)))", "log(s) - s*r"),
        ("x ~ Normal(0, 1)", "E(log(exp(x)/(1 + 1)))", "-log(2)"),
    ],
)
def test_a_result(model, query, answer):
    assert sheet(f"{model}; found = {query}; check found = {answer}").verify().checks == ["right"]


def test_a_cumulative_distribution_has_three_cases():
    found = sheet("z : real; x[i] ~ Uniform(0, 1) for i in 1..n; find P(max(x) <= z)").solve().answers[0]
    assert found.record()["exact"] == ["if z < 0 then 0 else if z <= 1 then z^n else 1"]


@pytest.mark.parametrize("text", ["n = 3; find limit(Var(mean(x)), n, inf)", "find limit(mean(x), n, inf)"])
def test_a_limit_needs_a_formula_in_the_number_of_draws(text):
    with pytest.raises(derive.SheetError, match="size of an array"):
        sheet(f"x[i] ~ Bernoulli(1/2) for i in 1..n; {text}")


def test_a_divergence_uses_the_moments_and_names_the_entropy():
    answer = page(f"{FIT}; find D").split("Answer")[1]
    assert "H(x)" in answer and "np(1 − p) + (np − μ)²" in answer and "!" not in answer
    assert "≠" not in page(f"{FIT}; m, v = argmin(D, mu, s); find m, v")


@pytest.mark.parametrize(
    ("text", "is_tied"),
    [
        ("x ~ Binomial(3, 1/2); find mode(x)", True),
        ("x ~ Binomial(4, 1/2); find mode(x)", False),
        ('x ~ Empirical([["a"], ["b"]]); find mode(x)', True),
        ("x[i] ~ Bernoulli(1/2) for i in 1..5; find mode(x)", True),
        ("x[i] ~ Bernoulli(1/3) for i in 1..5; find mode(x)", False),
    ],
)
def test_a_tie_for_the_mode_is_stated(text, is_tied):
    assert (" tie" in page(text)) == is_tied


def test_like_searches_are_worked_twice_and_tabulated():
    text = f"{NESTED}; f = [argmin(E((a - y)^2 | x = k), a) for k in 1..5]; find f"
    assert page(text).count("Set the derivative to zero") == 2
    assert sheet(text).solve()["f"].record()["exact"] == ["1", "3/2", "2", "5/2", "3"]


def test_a_squared_error_is_taken_given_the_parent():
    said = page("a : real; x ~ Uniform(-3, 3); y ~ Normal(a*x, 2); risk = E((E(y | x) - y)^2); find risk")
    assert "Cov" not in said and said.strip().endswith("risk = 2")

"""Where a rule's usual premise fails: atoms, means that don't exist, impossible conditions, laws that are none."""

import pytest

import derive
from tests.sheets import one_line, raises

NORMALS = "x ~ Normal(0, 1); y ~ Normal(1, 1); s ~ Categorical([1/2, 1/2], [-1, 1]); z ~ Bernoulli(1/3)"
SINGULAR = "x ~ Normal([0, 0], [[1, 1], [1, 1]])"
POISSONS = "x ~ Poisson(2); y ~ Poisson(3); k[i] ~ Poisson(i) for i in 1..3"
CAUCHY = "x ~ Density(1/(pi*(1 + x^2)), -inf, inf); b ~ Bernoulli(1/2); y ~ Normal(0, x^2 + 1)"
GRANDPARENT = "a ~ Bernoulli(1/2); b ~ Bernoulli((1 + a)/2); x[i] ~ Bernoulli((1 + b)/4) for i in 1..3"
NESTED = "t ~ Uniform(0, 2); x ~ Uniform(0, t); y ~ Uniform(0, t)"


def student(freedom):
    return f"tau ~ Gamma({freedom}/2, 1/2); y ~ Normal(0, 1/tau); w ~ Normal(0, 1)"


def solved(text):
    return derive.parse(text.replace("; ", "\n")).solve()


@pytest.mark.parametrize(
    ("model", "query", "wanted"),
    [
        (NORMALS, "P(x + s*x = 0)", "1/2"),
        (NORMALS, "P(x*z != 0)", "1/3"),
        (NORMALS, "P(x - x = 0)", "1"),
        (NORMALS, "P(x = y)", "0"),
        (NORMALS, "P(y = 1 | x + y = 1, x = 0)", "1"),
        (SINGULAR, "P(x[1] = x[2])", "1"),
        (SINGULAR, "P(x[1] > x[2])", "0"),
        (SINGULAR, "E(x[1] | x = [2, 2])", "2"),
        ("c : real; x ~ Normal(0, 1)", "P(c*x = 0)", "if c^2 > 0 then 0 else 1"),
        ("x[i] ~ Normal(0, 1) for i in 1..20", "sum(P(x[i] = x[1]) for i in 1..20)", "1"),
        ("c : real; x ~ Normal(0, 1)", "P(c > 0 or c > 1)", "if c > 0 or c > 1 then 1 else 0"),
        (student(2), "E(y)", "0"),
        (student(4), "E(y^3)", "0"),
        ("w ~ Dirichlet([1, 2, 3]); d ~ Categorical(w, [5, 5, 7])", "P(d = 5)", "1/2"),
        ("b ~ Bernoulli(1/2); x ~ Density(if b = 1 then 2*x else 1, 0, 1)", "E(x)", "7/12"),
        (GRANDPARENT, "P(b = 1, x = [1, 1, 0])", "3/32"),
        (POISSONS, "P(x = 0 | x + y = 2)", "9/25"),
        (POISSONS, "Cov(x, y | x + y = 5)", "-6/5"),
        (POISSONS, "E(k[2] | sum(k) = 6)", "2"),
        ("x, y, z : random real; assume independent(x, y) and independent(y, z)", "Cov(x + z, y)", "0"),
    ],
)
def test_the_answer(model, query, wanted):
    assert solved(f"{model}; find {query}").answers[0].record()["exact"] == [wanted]


@pytest.mark.parametrize(
    ("model", "query", "cause"),
    [
        (student(1), "E(y)", "too heavy"),
        (student(1), "Cov(y, w)", "too heavy"),
        (student(3), "E(y^3)", "too heavy"),
        (CAUCHY, "E(y)", "too heavy"),
        (CAUCHY, "E(if b = 1 then x else -x)", "diverges"),
        (NORMALS, "E(x/y)", "converge"),
        ("n ~ Poisson(4); k ~ Binomial(n, 1/4)", "E(k/n)", "division by zero"),
        ("z ~ Bernoulli(1/2); x ~ Normal(z, 1)", "density(x = 1 | x = 1)", None),
        (SINGULAR, "E(x[1] | x = [1, 2])", "impossible"),
        (NESTED, "mode(t)", "flat"),
        (NESTED, "entropy(x | t = 3)", "impossible"),
        (NESTED, "KL(x, y | t = 3)", "impossible"),
        (POISSONS, "E(x | x + y = 1.5)", None),
        ("w ~ Dirichlet([1, 2]); c ~ Categorical(w)", "E(c | w = [1, 1])", "impossible"),
        ("x ~ Density(if abs(x) < 1 then 0 else 1/2, -2, 2); y ~ Normal(x, 1)", "E(y | x = 0)", "impossible"),
        ("b ~ Bernoulli(1/2); x ~ Density(if b = 1 then 2*x else 3, 0, 1)", "E(x)", "integrate to 1"),
        ("b ~ Bernoulli(1/2); x ~ Density(if b = 1 then 4*x - 1 else 1, 0, 1)", "E(x)", "negative"),
        ("t ~ Uniform(1, 2); x ~ Density(exp(-x^t), 0, inf)", "P(x > 0)", "integrate to 1"),
        ("x[i] ~ Normal(0, 1) for i in 2..4", "E(x[1])", r"x\[1\] is never drawn"),
        ("x[1] ~ Normal(0, 1); x[3] ~ Normal(0, 1)", "E(sum(x))", r"x\[2\] is never drawn"),
    ],
)
def test_the_refusal(model, query, cause):
    with raises("SheetError", cause):
        solved(f"{model}; find {query}")


def test_a_mode_in_symbols_comes_with_its_condition():
    solution = solved("a, b : positive; t : real; x ~ Gamma(a, b); find argmax(density(x = t), t)")
    assert solution.answers[0].record()["where"] == ["a >= 1"]
    assert "a ≥ 1" in one_line(solution).partition("Answer")[2]


def test_a_claim_about_a_mode_states_its_condition():
    verdicts = derive.parse("a, b : positive\nx ~ Gamma(a, b)\nprove mode(x) >= 0").verify()
    assert verdicts.claims == ["proved"]
    assert "a ≥ 1" in one_line(verdicts)


def test_a_declared_whole_number_is_not_tested_again():
    assert "⌊" not in str(solved("n : positive integer; k ~ Binomial(n, 1/2); disprove E(k) = 1/2"))


@pytest.mark.parametrize(
    "sheet",
    [
        "c : real; x ~ Normal(0, 1); u ~ Normal(0, 1); prove P(c*x + c*u < 0) = 1/2",
        "w : vector(d); x ~ Normal(zeros(d), eye(d)); prove P(w'*x < 0) = 1/2",
    ],
)
def test_a_normal_tail_does_not_hold_where_the_variance_is_zero(sheet):
    assert solved(sheet).record()["claims"][0]["verdict"] == "refuted"
    assert solved(sheet.replace("real", "positive").replace("(d);", "(d), positive;")).status == 0


def test_the_density_of_a_fold_is_not_zero_at_its_crease():
    with raises("SheetError", "no method"):
        solved("x ~ Normal(0, 1); find density(abs(x) = 0)")

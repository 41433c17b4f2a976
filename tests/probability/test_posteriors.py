"""Linear-Gaussian models, conjugate posteriors and modes, against NumPy, SciPy and quadrature."""

import random

import numpy as np
import pytest
from scipy import integrate, optimize, special, stats

import derive
from derive.core import build
from derive.exact.numbers.rounding import Precision
from tests.sheets import one_line, raises, typed


def solved(text, **options):
    return derive.parse(text.replace("; ", "\n")).solve(**options)


def values(text, **options):
    return [np.array(answer.decimal(figures=14), dtype=float) for answer in solved(text, **options).answers]


def agree(found, wanted):
    assert len(found) == len(wanted)
    for ours, theirs in zip(found, wanted):
        assert ours == pytest.approx(np.ravel(theirs), rel=1e-7, abs=1e-9)


def conditional(mean, covariance, target, seen, value):
    """The law of target @ z given seen @ z = value."""
    gain = target @ covariance @ seen.T @ np.linalg.pinv(seen @ covariance @ seen.T)
    return target @ mean + gain @ (value - seen @ mean), (target - gain @ seen) @ covariance @ target.T


@pytest.mark.parametrize("seed", range(25))
def test_random_networks_agree_with_their_joint_normal(seed):
    rng, pick = np.random.default_rng(seed), random.Random(seed)
    sizes = [2, *rng.integers(2, 4, 3)]
    starts, total = np.cumsum([0, *sizes]), sum(sizes)
    weights, shift, noise, lines = np.zeros((total, total)), rng.integers(-2, 3, total), np.zeros((total, total)), []
    for k, size in enumerate(sizes):
        own, is_plate = slice(starts[k], starts[k + 1]), pick.random() < 0.5
        lines.append(f"b{k} = {typed(shift[own].tolist())}")
        terms = [f"b{k}[i]" if is_plate else f"b{k}"]
        for j in (j for j in range(k) if pick.random() < 0.7):
            weights[own, starts[j] : starts[j + 1]] = block = rng.integers(-2, 3, (size, sizes[j]))
            lines.append(f"A{k}_{j} = {typed(block.tolist())}")
            terms.append(f"A{k}_{j}{'[i, :]' * is_plate}*z{j}")
        root = np.diag(rng.integers(1, 3, size)) + (not is_plate) * np.tril(rng.integers(-1, 2, (size, size)), -1)
        noise[own, own] = root @ root.T
        lines.append(f"S{k} = {typed((root @ root.T).tolist())}")
        plate = f"z{k}[i] ~ Normal({' + '.join(terms)}, S{k}[i, i]) for i in 1..{size}"
        lines.append(plate if is_plate else f"z{k} ~ Normal({' + '.join(terms)}, S{k})")
    solver = np.linalg.inv(np.eye(total) - weights)
    mean, covariance = solver @ shift, solver @ noise @ solver.T

    def expression(k):
        rows = np.eye(total)[starts[k] : starts[k + 1]]
        forms = {"z": rows, "z[2]": rows[1:2], "z[1..2]": rows[:2], "sum(z)": rows.sum(0, keepdims=True)}
        forms |= {"(3*z[1] - z[2])/2": (3 * rows[:1] - rows[1:2]) / 2, "[z[2], z[1]]": rows[[1, 0]]}
        form = pick.choice([*forms, "z", "z"])
        return form.replace("z", f"z{k}"), forms[form]

    (asked, target), observed = expression(pick.randrange(4)), [expression(k) for k in pick.sample(range(4), 2)]
    points = [rng.integers(-3, 4, len(rows)) for _, rows in observed]
    given = ", ".join(f"{text} = {typed(point.tolist())}" for (text, _), point in zip(observed, points))
    seen, value = np.vstack([rows for _, rows in observed]), np.concatenate(points)
    height = stats.multivariate_normal(seen @ mean, seen @ covariance @ seen.T).pdf(value)
    found = values("; ".join([*lines, f"find E({asked} | {given}), Var({asked} | {given}), density({given})"]))
    agree(found, [*conditional(mean, covariance, target, seen, value), height])


def test_a_chain_of_vectors_is_filtered_and_smoothed():
    steps, data, A = 6, np.array([1, 3, 2, 5, 4, 6]), np.array([[1, 1], [0, 1]])
    solver = np.linalg.inv(np.eye(2 * steps) - np.kron(np.eye(steps, k=-1), A))
    covariance = np.block([[solver @ solver.T, np.zeros((12, 6))], [np.zeros((6, 12)), 2 * np.eye(6)]])
    seen = np.hstack([np.eye(12)[::2], np.eye(6)])
    found = values(
        f"A = [[1, 1], [0, 1]]; data = {data.tolist()}; X[:, 1] ~ Normal([0, 0], eye(2))\n"
        "X[:, t] ~ Normal(A*X[:, t - 1], eye(2)) for t in 2..6; y[t] ~ Normal(X[1, t], 2) for t in 1..6\n"
        "find E(X[:, 6] | y = data), Var(X[:, 6] | y = data), E(X[:, 2] | y = data), Var(X[:, 2] | y = data)"
    )
    laws = [conditional(np.zeros(18), covariance, np.eye(18)[rows], seen, data) for rows in ([10, 11], [2, 3])]
    agree(found, [*laws[0], *laws[1]])


def test_conditional_quadratic_forms_agree_with_simulation():
    x = np.random.default_rng(0).multivariate_normal([1, -1], [[2, 1], [1, 3]], 400_000)
    x -= np.outer(x.sum(1) - 1, [3 / 7, 4 / 7])
    u, v = x[:, 0] * x[:, 1] + x[:, 0], ((x - [0, 2]) ** 2).sum(1)
    found = values(
        "x ~ Normal([1, -1], [[2, 1], [1, 3]]); u = x[1]*x[2] + x[1]; v = norm(x - [0, 2])^2\n"
        "find E(v | sum(x) = 1), Var(u | sum(x) = 1), Var(v | sum(x) = 1), Cov(u, v | sum(x) = 1)"
    )
    assert np.ravel(found) == pytest.approx([v.mean(), u.var(), v.var(), np.cov(u, v)[0, 1]], rel=0.03, abs=0.1)


def test_regression_of_any_size_has_the_precision_form():
    sheet = derive.parse(
        "X : matrix(n, d)\nt : vector(n)\na, b : positive\nw ~ Normal(zeros(d), eye(d)/a)\n"
        "y[i] ~ Normal(X[i, :]*w, 1/b) for i in 1..n\nm = E(w | y = t)\nfind m"
    )
    X, t = np.random.default_rng(1).normal(size=(7, 3)), np.arange(7.0)
    assert "eye(n)" not in sheet.solve().answers[0].exact_entries()[0]
    wanted = np.linalg.solve(X.T @ X + 2 / 5 * np.eye(3), X.T @ t)
    assert np.ravel(sheet.lambdify("m")(X=X, t=t, a=2, b=5)) == pytest.approx(wanted)


PRIORS = {
    "Beta(2, 3)": stats.beta(2, 3),
    "Gamma(2, 1)": stats.gamma(2),
    "Exponential(1)": stats.expon(),
    "Normal(1, 4)": stats.norm(1, 2),
    "Uniform(0, 1)": stats.uniform(),
    "Uniform(0.25, 0.5)": stats.uniform(0.25, 0.25),
    "Uniform(0, 6)": stats.uniform(0, 6),
}
DRAWS = {
    "Bernoulli(p)": stats.bernoulli.pmf,
    "Binomial(4, p)": lambda x, p: stats.binom.pmf(x, 4, p),
    "Geometric(p)": stats.geom.pmf,
    "Poisson(2*p)": lambda x, p: stats.poisson.pmf(x, 2 * p),
    "Exponential(3*p)": lambda x, p: stats.expon.pdf(x, 0, 1 / (3 * p)),
    "Gamma(3, p)": lambda x, p: stats.gamma.pdf(x, 3, 0, 1 / p),
    "Normal(1, 2/p)": lambda x, p: stats.norm.pdf(x, 1, (2 / p) ** 0.5),
    "Laplace(1, 1/p)": lambda x, p: stats.laplace.pdf(x, 1, 1 / p),
    "Normal(2*p + 1, 1)": lambda x, p: stats.norm.pdf(x, 2 * p + 1),
    "Uniform(0, p)": lambda x, p: stats.uniform.pdf(x, 0, p),
}
MODELS = [
    ("Beta(2, 3)", "Bernoulli(p)", [1, 0, 1], "Beta(4, 4)"),
    ("Uniform(0, 1)", "Binomial(4, p)", [3, 1, 4], "Beta(9, 5)"),
    ("Beta(2, 3)", "Geometric(p)", [3, 1, 2], "Beta(5, 6)"),
    ("Gamma(2, 1)", "Poisson(2*p)", [3, 0, 2], "Gamma(7, 7)"),
    ("Exponential(1)", "Exponential(3*p)", [1, 2, 1], "Gamma(4, 13)"),
    ("Gamma(2, 1)", "Gamma(3, p)", [1, 2, 4], "Gamma(11, 8)"),
    ("Gamma(2, 1)", "Normal(1, 2/p)", [1, 3, -1], "Gamma(7/2, 3)"),
    ("Gamma(2, 1)", "Laplace(1, 1/p)", [0, 3, 1], "Gamma(5, 4)"),
    ("Normal(1, 4)", "Normal(2*p + 1, 1)", [1, 3, 2], "Normal(25/49, 4/49)"),
    ("Uniform(0.25, 0.5)", "Bernoulli(p)", [1, 0, 0], None),
    ("Uniform(0, 6)", "Uniform(0, p)", [1, 3, 2], None),
]


def sheet_of(prior, draw, data):
    return f"data = {data}; p ~ {prior}; x[i] ~ {draw} for i in 1..3; z ~ {draw}\n"


@pytest.mark.parametrize(("prior", "draw", "data", "name"), MODELS)
def test_posteriors_agree_with_quadrature(prior, draw, data, name):
    truth, density = PRIORS[prior], DRAWS[draw]

    def joint(p):
        return truth.pdf(p) * np.prod(density(np.array(data), p))

    low, high = np.clip(truth.support(), -8, 25)
    low = max(data) if draw.startswith("Uniform") else low

    def area(f):
        return integrate.quad(lambda p: f(p) * joint(p), low, high, epsabs=0, epsrel=1e-10)[0]

    text, evidence = sheet_of(prior, draw, data), area(lambda p: 1)
    found = values(text + "find density(x = data), E(p | x = data), E(p^2 | x = data), density(z = 1 | x = data)")
    means = [area(f) / evidence for f in (lambda p: p, np.square, lambda p: density(1, p))]
    agree(found, [evidence, *means])
    best = optimize.minimize_scalar(lambda p: -joint(p), bounds=(low, min(high, 6)), options={"xatol": 1e-9}).x
    modes = values(text + "find mode(p | x = data), argmax(density(p = t | x = data), t)")
    assert np.ravel(modes) == pytest.approx([best, best], abs=1e-5)
    if name:
        assert solved(text + "find distribution(p | x = data)").record()["answers"][0]["distribution"] == name


@pytest.mark.parametrize(("prior", "draw", "data"), [model[:3] for model in MODELS[:10]])
def test_lines_said_to_be_proportional_are(prior, draw, data):
    solution = solved(sheet_of(prior, draw, data) + "find E(p | x = data)")
    steps = [step for steps in solution.sheet.query_steps.values() for step in steps]
    (chain,) = {step for step in steps if step.links and step.links[0].relation == "∝"}
    ratio, p = build.div(*chain.lines[-2:]), build.name("p")
    at = [build.at(ratio, {p: build.decimal(point)}) for point in ("0.3", "0.45")]
    assert len({solution.value_of(node).decimal(Precision(20, significant=True))[0] for node in at}) == 1


def test_dirichlet_counts():
    found = values(
        "data = [1, 3, 1, 1]; p ~ Dirichlet([2, 1, 2]); x[i] ~ Categorical(p) for i in 1..4; z ~ Categorical(p)\n"
        "find E(p | x = data), mode(p | x = data), P(z = 2 | x = data), P(x = data)"
    )
    evidence = stats.dirichlet_multinomial.pmf([3, 0, 1], [2, 1, 2], 4) / 4
    agree(found, [stats.dirichlet.mean([5, 1, 3]), [4 / 6, 0, 2 / 6], 1 / 9, evidence])


def test_parts_and_summaries_of_a_plate():
    found = values(
        "p ~ Beta(1, 1); x[i] ~ Bernoulli(p) for i in 1..10; mu ~ Normal(0, 1); y[i] ~ Normal(mu, 4) for i in 1..4\n"
        "find E(p | sum(x) = 7), P(x[4] = 1 | x[1..3] = [1, 0, 1]), P(x[1] = 1 | x[1] = 1)\n"
        "find E(mu | mean(y) = 3)"
    )
    agree(found, [8 / 12, 3 / 5, 1, 1.5])


def test_observations_bound_a_location():
    text = "p ~ Uniform(0, 10); x[i] ~ Uniform(p - 1, p + 1) for i in 1..2; find E(p | x = [3, 4]), density(x = [3, 4])"
    agree(values(text), [3.5, 1 / 40])


def test_the_map_of_logistic_regression():
    X, t = np.array([[1, 2], [1, -1], [1, 0]]), np.array([1, 0, 0])
    best = optimize.root(lambda w: X.T @ (t - special.expit(X @ w)) - w / 2, [0, 0], tol=1e-12).x
    found = values(
        f"X = {X.tolist()}; w[j] ~ Normal(0, 2) for j in 1..2; y[i] ~ Bernoulli(sigmoid(X[i, :]*w)) for i in 1..3\n"
        "find mode(w | y = [1, 0, 0])"
    )
    agree(found, [best])


def test_the_page_names_the_posterior():
    page = one_line(solved("p ~ Beta(2, 2); k ~ Binomial(8, p); find distribution(p | k = 6)"))
    assert "Bayes' rule" in page
    assert page.endswith("p(p ∣ k = 6) = Beta(8, 4)")


SINGULAR = "x ~ Normal([0, 0, 0], [[1, 1, 1], [1, 1, 1], [1, 1, 2]]); "
COIN = "data = [1, 0, 1]; p ~ Beta(1/2, 1/2); x[i] ~ Bernoulli(p) for i in 1..3; m = E(p | x = data); "


def test_redundant_observations_are_allowed():
    agree(values(SINGULAR + "find E(x[3] | x[1..2] = [2, 2]), Var(x[3] | x[1..2] = [2, 2])"), [2, 1])


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (SINGULAR + "find E(x[3] | x[1] = 1, x[2] = 2)", "impossible"),
        (COIN + "find E(p | x = [1, 2, 0])", "impossible"),
        (COIN + "find at(m, data = [1, 5, 1])", "impossible"),
        (COIN + "find mode(p)", "no mode"),
        (COIN + "find 2*distribution(p)", "no number"),
        (
            "T = 3; x[1] ~ Normal(0, 1); x[t] ~ Normal(x[t - 1], 1) for t in 2..T\n"
            "y[t] ~ Normal(x[t], 1) for t in 1..T\n"
            "v = Var(x[T] | y = 1); find at(v, T = 2)",
            "own lengths",
        ),
    ],
)
def test_refusals(text, message):
    with raises("SheetError", message):
        solved(text)


def test_each_case_of_a_mixture_has_its_own_answer_under_a_posterior():
    text = "p ~ Beta(2, 2); x[i] ~ Bernoulli(p) for i in 1..3; z ~ Bernoulli(0.25)"
    text += "; y ~ Normal(if z = 1 then p else 10, 1); find E(y | x = [1, 1, 0])"
    agree(values(text), [0.75 * 10 + 0.25 * 4 / 7])

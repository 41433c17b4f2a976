"""Tables, entropies and divergences, against counting, SciPy and quadrature."""

import random
from collections import Counter
from fractions import Fraction
from math import log

import numpy as np
import pytest
from scipy import integrate, stats

import derive
from tests.explain.audit import Audit, tables
from tests.sheets import one_line, raises


def floats(text, **options):
    return [float(answer.decimal()[0]) for answer in derive.parse(text).solve(sig=13, **options).answers]


def audited(text):
    solution = derive.parse(text).solve(sig=6)
    audit = Audit(solution)
    assert not audit.faults
    return solution


def joint_entropy(rows, weights, *columns):
    counts = Counter()
    for row, weight in zip(rows, weights):
        counts[tuple(column(row) for column in columns)] += weight
    return stats.entropy([float(count) for count in counts.values()])


@pytest.mark.parametrize("seed", range(6))
def test_a_table_against_counting(seed):
    rng = random.Random(seed)
    rows = [[1, 0, 0], *[[rng.randrange(3), rng.randrange(4), rng.randrange(2)] for _ in range(11)]]
    weights = [[1] * 12, [1, *rng.choices(range(4), k=11)], [Fraction(rng.randint(1, 9), 7) for _ in rows]][seed % 3]
    drawn = f"Empirical(D, [{', '.join(map(str, weights))}])" if seed % 3 else "Empirical(D)"
    text = f"""D = {rows}\na, b, y ~ {drawn}\nbig = b > 1
        find entropy(a, y), entropy(y | a), information(b, y | a), information([a, b], y), information(b > 1, y)
        find entropy(y | big), entropy(y | a = 1), P(y = 0 | a = 1), E(b | a = 1)"""
    a, b, y, big = (lambda r: r[0]), (lambda r: r[1]), (lambda r: r[2]), (lambda r: r[1] > 1)
    branch = [weight * (row[0] == 1) for row, weight in zip(rows, weights)]

    def H(*columns):
        return joint_entropy(rows, weights, *columns)

    def mean(value):
        return float(sum(value(row) * weight for row, weight in zip(rows, branch)) / sum(branch))

    expected = [H(a, y), H(a, y) - H(a), H(a, b) + H(a, y) - H(a, b, y) - H(a), H(a, b) + H(y) - H(a, b, y)]
    expected += [H(big) + H(y) - H(big, y), H(big, y) - H(big), joint_entropy(rows, branch, y)]
    expected += [mean(lambda r: r[2] == 0), mean(b)]
    assert floats(text) == pytest.approx(expected, abs=1e-11)
    if seed < 3:
        assert floats(text, numpy=True) == pytest.approx(expected, abs=1e-11)
        audited(text)


SPLIT = "D = [[0, 0], [0, 0], [0, 1], [1, 1], [1, 1]]\na, y ~ Empirical(D)\ngain = information(a, y, base = 2)\n"


def test_the_working_of_a_split_starts_from_its_counts():
    solution = audited(SPLIT + "find gain, P(y = 1 | a = 0)")
    page = one_line(solution)
    assert "a = 0 2 1 3 a = 1 0 2 2 Total 2 3 5" in page
    assert "H(y ∣ a = 1) = -(0/2) log₂(0/2) − (2/2) log₂(2/2) = 0" in page
    assert "(3/5)H(y ∣ a = 0) + (2/5)H(y ∣ a = 1)" in page
    assert len(tables(solution.report())) == 1


def test_other_counts_give_their_own_gain_and_other_values_an_error():
    gain = derive.parse(SPLIT).lambdify("gain")
    assert gain(D=np.array([[0, 0], [1, 1], [1, 1], [0, 0]])) == pytest.approx(1)
    with pytest.raises((derive.SheetError, ValueError)):
        gain(D=np.array([[0, 0], [1, 1], [2, 1]]))
    with raises("Undefined", "laid out"):
        floats(SPLIT + "find at(gain, D = [[0, 0], [1, 1], [2, 1]])")


def test_a_threshold_as_a_parameter():
    text = "t, y ~ Empirical([[1, 0], [2, 0], [3, 1], [4, 1]])\ngain(c) = information(t > c, y, base = 2)\n"
    assert floats(text + "find gain(2.5), gain(1.5)") == pytest.approx([1, 1 - 0.75 * stats.entropy([1, 2], base=2)])


def test_a_channel():
    text = "x ~ Bernoulli(0.2)\ny ~ Bernoulli(if x = 1 then 0.7 else 0)\n"
    joint = np.array([[0.8, 0], [0.06, 0.14]])
    hx, hy, both = (stats.entropy(table) for table in (joint.sum(1), joint.sum(0), joint.ravel()))
    text += "find information(y, x), entropy(x | y), entropy(x, y), KL(y, x), entropy(x + y, base = 3)"
    others = [stats.entropy(joint.sum(0), joint.sum(1)), stats.entropy([0.8, 0.06, 0.14], base=3)]
    assert floats(text) == pytest.approx([hx + hy - both, both - hy, both, *others])
    audited(text)


def test_a_probability_may_be_changed_to_0():
    text = "p = 0.3\nx ~ Bernoulli(p)\nH = entropy(x, base = 2)\nfind at(H, p = 0), at(H, p = 1/2)"
    assert floats(text) == [0, 1]


PAIRS = {
    ("Poisson(2)", "Poisson(3.5)"): (stats.poisson(2), stats.poisson(3.5)),
    ("Geometric(0.6)", "Geometric(0.3)"): (stats.geom(0.6), stats.geom(0.3)),
    ("Binomial(5, 0.3)", "Poisson(2)"): (stats.binom(5, 0.3), stats.poisson(2)),
    ("Normal(1, 4)", "Normal(-1, 9)"): (stats.norm(1, 2), stats.norm(-1, 3)),
    ("Uniform(1, 3)", "Uniform(0, 7)"): (stats.uniform(1, 2), stats.uniform(0, 7)),
    ("Exponential(2)", "Exponential(5)"): (stats.expon(0, 1 / 2), stats.expon(0, 1 / 5)),
    ("Laplace(1, 2)", "Laplace(-1, 3)"): (stats.laplace(1, 2), stats.laplace(-1, 3)),
    ("Gamma(2.5, 2)", "Gamma(4, 3)"): (stats.gamma(2.5, 0, 1 / 2), stats.gamma(4, 0, 1 / 3)),
    ("Beta(2, 3.5)", "Beta(4, 1.5)"): (stats.beta(2, 3.5), stats.beta(4, 1.5)),
    ("Exponential(2)", "Normal(1, 4)"): (stats.expon(0, 1 / 2), stats.norm(1, 2)),
    ("Density(2*x, 0, 1)", "Uniform(0, 2)"): (stats.beta(2, 1), stats.uniform(0, 2)),
}


@pytest.mark.parametrize("laws", PAIRS)
def test_families(laws):
    p, q = PAIRS[laws]
    if hasattr(p, "pmf"):
        points = np.arange(p.support()[0], min(p.support()[1] + 1, 60))
        divergence = (p.pmf(points) * (p.logpmf(points) - q.logpmf(points))).sum()
    else:
        ends = p.ppf([1e-14, 1 - 1e-14])
        divergence = integrate.quad(lambda t: p.pdf(t) * (p.logpdf(t) - q.logpdf(t)), *ends, points=[p.median()])[0]
    found = floats(f"x ~ {laws[0]}\ny ~ {laws[1]}\nfind entropy(x, base = 2), KL(x, y)")
    assert found == pytest.approx([p.entropy() / log(2), divergence], rel=1e-6)


def test_formulas_in_symbols_agree_with_tables():
    for family in ("Binomial(n, {})", "Bernoulli({})"):
        model = f"x ~ {family.format('p')}\ny ~ {family.format('q')}\nK = KL(x, y)\n"
        (general,) = floats(f"n : positive integer\np, q : real\n{model}find at(K, n = 4, p = 0.3, q = 0.6)")
        assert general == pytest.approx((4 if "n," in family else 1) * stats.entropy([0.3, 0.7], [0.6, 0.4]))
    found = floats("x ~ Dirichlet([2, 3.5])\ny ~ Dirichlet([4, 1.5])\nfind entropy(x), KL(x, y)")
    assert found == pytest.approx(floats("x ~ Beta(2, 3.5)\ny ~ Beta(4, 1.5)\nfind entropy(x), KL(x, y)"))


def test_normal_vectors():
    S, T = np.array([[3, 1, 1], [1, 2, 0], [1, 0, 2]]), np.diag([1, 2, 3])

    def H(*kept):
        return stats.multivariate_normal(cov=S[np.ix_(kept, kept)]).entropy()

    gap = np.array([1, 0, -2])
    divergence = -stats.multivariate_normal(cov=T).logpdf(gap) + np.trace(np.linalg.solve(T, S)) / 2 - H(0, 1, 2)
    text = f"""x ~ Normal([1, 0, -2], {S.tolist()})\ny ~ Normal(0, {T.tolist()})
        find entropy(x), entropy(x[1] | x[2]), information(x[2], x[3] | x[1]), information(x[1], x[2..3]), KL(x, y)"""
    expected = [H(0, 1, 2), H(0, 1) - H(1), H(0, 1) + H(0, 2) - H(0, 1, 2) - H(0), H(0) + H(1, 2) - H(0, 1, 2)]
    assert floats(text) == pytest.approx([*expected, divergence])
    audited(text)


def test_a_diagonal_normal_of_any_size():
    text = "m : vector(d)\ns : vector(d), positive\nz ~ Normal(m, diag(s))\nw ~ Normal(0, eye(d))\nK = KL(z, w)"
    m, s = np.array([1, -2, 0.5]), np.array([2, 0.5, 3])
    assert derive.parse(text).lambdify("K")(m=m, s=s) == pytest.approx((s + m**2 - 1 - np.log(s)).sum() / 2)


def test_expressions_in_continuous_variables():
    text = (
        "x ~ Normal(0, 1)\nu ~ Exponential(2)\nfind entropy(abs(x)), entropy(u | u > 1), entropy(3*u), entropy(x > 0)"
    )
    laws = [stats.halfnorm(), stats.expon(1, 1 / 2), stats.expon(0, 3 / 2), stats.bernoulli(1 / 2)]
    assert floats(text) == pytest.approx([law.entropy() for law in laws])


def test_a_parameter_and_its_observation():
    text = "t ~ Uniform(0, 1)\nx ~ Bernoulli(t)\nfind information(t, x), entropy(t | x = 1), entropy(t | x)"
    assert floats(text) == pytest.approx([log(2) - 1 / 2, *[stats.beta(2, 1).entropy()] * 2])


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("x ~ Bernoulli(1/2); y ~ Bernoulli(1); find KL(x, y)", "infinite: x can be 0"),
        ("x ~ Normal(0, 1); y ~ Exponential(1); find KL(x, y)", "infinite"),
        ("x ~ Uniform(0, 2); y ~ Uniform(0, 1); find KL(x, y)", "infinite"),
        ("x ~ Bernoulli(1/2); y ~ Normal(0, 1); find KL(x, y)", "infinite"),
        ("x ~ Poisson(1); y ~ Binomial(3, 1/2); find KL(x, y)", "infinite"),
        ("a, b : positive; x ~ Uniform(0, a); y ~ Uniform(0, b); find KL(x, y)", "infinite unless"),
        ("x ~ Normal(0, 1); find information(x, 2*x)", "infinite"),
        ("x ~ Normal([0, 0], [[1, 1], [1, 1]]); find entropy(x)", "singular"),
        ("x ~ Normal([0, 0], eye(2)); y ~ Normal(0, 1); find KL(x, y)", "one shape"),
        ("a, y ~ Empirical([[1, 2, 3], [4, 5, 6]]); find P(a = 1)", "each column needs a name"),
        ("a, y ~ Empirical([[1, 2], [4, 5]], [1, 2, 3]); find P(a = 1)", "each row needs a weight"),
        ("a, y ~ Empirical([[1, 2], [4, 5]], [2, -1]); find P(a = 1)", "negative"),
        ("a, y ~ Empirical([[1, 2], [4, 5]]); find entropy(y | a = 3)", "a = 3 is impossible"),
    ],
)
def test_what_has_no_value(text, cause):
    with raises("SheetError", cause):
        floats(text.replace("; ", "\n"))

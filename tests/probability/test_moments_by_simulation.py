"""Seeded random models against simulation: the answer; and every line of the chain that leads to it."""

import os
import random

import numpy as np
import pytest

import derive
from derive.core.queries import Query
from derive.probability.inference import Inference
from derive.probability.lowered_sheet import METHODS
from tests.internals import reader

DRAWS, SIZE = 100_000, 3
# The law, with m for a positive parameter, and how NumPy draws from it.
LAWS = {
    "Normal({m}, 0.5)": lambda rng, m: rng.normal(m, 0.5**0.5),
    "Poisson({m})": lambda rng, m: rng.poisson(m),
    "Uniform(0, {m})": lambda rng, m: rng.uniform(0, m),
    "Gamma({m}, 2)": lambda rng, m: rng.gamma(m, 0.5),
    "Laplace({m}, 0.25)": lambda rng, m: rng.laplace(m, 0.25),
}
ROOTS = {
    "Uniform(1, 2)": lambda rng, size: rng.uniform(1, 2, size),
    "Gamma(6, 4)": lambda rng, size: rng.gamma(6, 0.25, size),
    "Categorical([0.3, 0.7])": lambda rng, size: 1.0 + (rng.random(size) < 0.7),
}
# x and z are plates, whose draws NumPy keeps along the first axis.
PARTS = {
    "u": lambda u, y, x, z: u,
    "y": lambda u, y, x, z: y,
    "x[1]": lambda u, y, x, z: x[0],
    "x[2]": lambda u, y, x, z: x[1],
    "z[2]": lambda u, y, x, z: z[1],
    "mean(x)": lambda u, y, x, z: x.mean(0),
    "(c'*x)": lambda u, y, x, z: np.array([1, 0.5, 2]) @ x,
    "(z'*x/3)": lambda u, y, x, z: (z * x).mean(0),
    "(2 - sum(z)/3)": lambda u, y, x, z: 2 - z.mean(0),
    "mean((x - mean(x)).^2)": lambda u, y, x, z: x.var(0),
}


def random_model(seed):
    """A sheet, and simulated terms whose mean is its answer."""
    choose, rng = random.Random(seed).choice, np.random.default_rng(seed)
    (first, second), (third, fourth) = ([choose(list(table)) for _ in range(2)] for table in (ROOTS, LAWS))
    u, z = ROOTS[first](rng, DRAWS), ROOTS[second](rng, (SIZE, DRAWS))
    own = np.array([[1], [0.5], [2]]) * np.ones((SIZE, DRAWS))
    y_reads, y_mean = choose([("u", u), ("1.5", np.full(DRAWS, 1.5))])
    x_reads, x_mean = choose([("u", u + 0 * z), ("z[i]", z), ("c[i]", own), ("1.5", 1.5 + 0 * z)])
    drawn = u, LAWS[third](rng, y_mean), LAWS[fourth](rng, x_mean), z
    lines = [
        *("c : vector(n)", "c = [1, 0.5, 2]", f"u ~ {first}", f"z[i] ~ {second} for i in 1..n"),
        *(f"y ~ {third.format(m=y_reads)}", f"x[i] ~ {fourth.format(m=x_reads)} for i in 1..n"),
    ]
    a, b, other = (choose(list(PARTS)) for _ in range(3))
    sign, combine = choose([("+", np.add), ("-", np.subtract), ("*", np.multiply)])
    left, right = combine(PARTS[a](*drawn), PARTS[b](*drawn)), PARTS[other](*drawn)
    query, terms = choose(
        [
            (f"E(({a} {sign} {b})*{other})", left * right),
            (f"Var({a} {sign} {b})", (left - left.mean()) ** 2),
            (f"Cov({a} {sign} {b}, {other})", (left - left.mean()) * (right - right.mean())),
        ]
    )
    return "\n".join([*lines, f"find {query}"]), terms


@pytest.mark.parametrize("seed", range(int(os.environ.get("DERIVE_FUZZ_ROUNDS", 15))))
def test_a_random_model(seed):
    text, terms = random_model(seed)
    (found,) = derive.parse(text).solve().answers[0].decimal(figures=12)
    assert abs(float(found) - terms.mean()) <= 5 * terms.std() / DRAWS**0.5 + 1e-9, text


def test_a_sum_inside_a_term_keeps_its_own_index():
    text = "x[i] ~ Gamma(2, 1) for i in 1..3\nfind E(sum(exp(-x[i])*sum(x[i] for i in 1..3) for i in 1..3))"
    assert derive.parse(text).solve().answers[0].record()["exact"] == ["15/4"]


@pytest.mark.parametrize(
    "text",
    [
        "x[i] ~ Gamma(2, 3) for i in 1..3\nfind E(mean((x - mean(x)).^2))",
        "u ~ Beta(2, 3)\nk ~ Binomial(4, u)\nfind Var(k + u)",
        "A = [[1, 2], [0, 1]]\nx ~ Normal([1, 2], [[2, 1], [1, 3]])\nfind Var(x'*A*x)",
        "A = [[1, 2], [0, 1]]\nx ~ Normal([1, 2], [[2, 1], [1, 3]])\nfind Cov(A*x + 1, x - A'*x)",
        "x[i] ~ Exponential(2) for i in 1..3\nfind P(max(x) > 1)",
        "x ~ Normal(1, 2)\nfind density(exp(2*x - 1) = 3)",
        "x ~ Poisson(1.25)\nfind P(x < 2 or x > 3)",
    ],
)
def test_each_line_of_a_chain_has_the_value_of_the_answer(text):
    """Each query in a line is asked anew."""
    typed = reader.parse(text)
    work = Inference(typed, METHODS)
    answer = work.ask(Query.of(typed.finds[0].node))
    (chain,) = work.steps[answer.name]
    assert len(chain.links) > 1
    for line in chain.lines:
        plain = work.lowered(line)
        assert work.evaluator.value(plain).equals(work.evaluator.value(answer)), line

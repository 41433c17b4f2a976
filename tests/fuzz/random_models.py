"""Random sheets with random variables. Each has a query `q`, and its truth for any givens, by brute force."""

from itertools import product
from typing import NamedTuple

import numpy
from scipy import stats


class Model(NamedTuple):
    text: str
    # Draws values for the givens; with `resized`, they may have other sizes.
    givens: object
    truth: object


def _chances(generator, count):
    cuts = [0, *sorted(generator.sample(range(1, 20), count - 1)), 20]
    return [(high - low) / 20 for low, high in zip(cuts, cuts[1:])]


def _table(generator, rows, cols):
    return numpy.array([_chances(generator, rows) for _ in range(cols)]).T.tolist()


def _finite_query(generator, names, outcomes):
    """A query on some of the names, and its truth. `outcomes` gives each assignment with its probability."""
    a, b, *rest = generator.sample(names, len(names))
    tests = [f"{name} {generator.choice(['=', '>', '<='])} 1" for name in [b, *rest][: generator.randint(0, 2)]]
    kind, subject = generator.choice([("P", f"{a} = 1"), ("P", f"{a} > {b}"), ("E", f"{a}*{b}"), ("Var", f"{a} + {b}")])

    def value(text, point):
        return eval(text.replace(" = ", " == "), {}, point)

    def truth(givens):
        kept = [(value(subject, at), p) for at, p in outcomes(givens) if all(value(test, at) for test in tests)]
        values, weights = numpy.array(kept, float).T
        mean = numpy.average(values, weights=weights)
        return numpy.average((values - mean) ** 2, weights=weights) if kind == "Var" else mean

    return f"q = {kind}({subject}{' | ' * bool(tests)}{', '.join(tests)})", truth


def network(generator):
    parents = [None, *[generator.randrange(k) for k in range(1, generator.randint(2, 4))]]
    sizes, names = [generator.randint(2, 3) for _ in parents], [f"x{k}" for k in range(len(parents))]
    lines = ["x0 ~ Categorical(p)", *[f"x{k} ~ Categorical(T{k}[:, x{j}])" for k, j in enumerate(parents) if k]]

    def givens(resized):
        own = [generator.randint(2, 4) for _ in sizes] if resized else sizes
        tables = {f"T{k}": _table(generator, own[k], own[j]) for k, j in enumerate(parents) if k}
        return {"p": _chances(generator, own[0]), **tables}

    def outcomes(values):
        tables = [values[f"T{k}"] if k else values["p"] for k in range(len(parents))]
        for xs in product(*[range(len(table)) for table in tables]):
            terms = [tables[k][xs[k]][xs[j]] if k else tables[0][xs[0]] for k, j in enumerate(parents)]
            yield {name: x + 1 for name, x in zip(names, xs)}, numpy.prod(terms)

    query, truth = _finite_query(generator, names, outcomes)
    return Model("\n".join([*lines, query]), givens, truth)


def counts(generator):
    def givens(resized):
        return {"n": generator.randint(2, 6) if resized else 3, "p": _chances(generator, 2)[0]}

    def outcomes(values):
        for k, b in product(range(values["n"] + 1), range(3)):
            yield {"k": k, "b": b}, stats.binom.pmf(k, values["n"], values["p"]) * stats.binom.pmf(b, 2, (k + 1) / 9)

    query, truth = _finite_query(generator, ["k", "b"], outcomes)
    return Model(f"k ~ Binomial(n, p)\nb ~ Binomial(2, (k + 1)/9)\n{query}", givens, truth)


def table(generator):
    def givens(resized):
        rows = [[generator.randint(1, 2 + resized) for _ in range(3)] for _ in range(4 + 3 * resized)]
        return {"D": [*map(list, product((1, 2), repeat=3)), *rows]}

    query, truth = _finite_query(
        generator, [*"abc"], lambda values: [(dict(zip("abc", row)), 1) for row in values["D"]]
    )
    return Model(f"a, b, c ~ Empirical(D)\n{query}", givens, truth)


def plate(generator):
    """A conjugate prior, and data whose length is the plate's or is fixed by the sheet."""
    prior, law, likelihood, grid, data = generator.choice(
        [
            ("Beta", "Bernoulli(t)", stats.bernoulli.pmf, (0, 1), (0, 1)),
            ("Gamma", "Poisson(t)", stats.poisson.pmf, (0, 40), (0, 4)),
            ("Normal", "Normal(t, 1)", stats.norm.pdf, (-20, 20), (-3, 3)),
        ]
    )
    kind, end = generator.choice(["E", "Var"]), generator.choice(["length(d)", "3"])

    def givens(resized):
        seen = [generator.randint(*data) for _ in range(generator.randint(2, 5) if resized else 3)]
        return {"a": generator.randint(2, 4), "b": generator.randint(2, 4), "d": seen}

    def truth(values):
        if end == "3" and len(values["d"]) != 3:
            return numpy.nan
        t = numpy.linspace(*grid, 20001)
        a, b = values["a"], values["b"]
        before = {"Beta": stats.beta(a, b), "Gamma": stats.gamma(a, 0, 1 / b), "Normal": stats.norm(a, b**0.5)}[prior]
        weights = before.pdf(t) * numpy.prod([likelihood(x, t) for x in values["d"]], axis=0)
        mean = numpy.average(t, weights=weights)
        return numpy.average((t - mean) ** 2, weights=weights) if kind == "Var" else mean

    return Model(f"t ~ {prior}(a, b)\nx[i] ~ {law} for i in 1..{end}\nq = {kind}(t | x = d)", givens, truth)


def regression(generator):
    def givens(resized):
        n, d = (generator.randint(2, 4), generator.randint(2, 3)) if resized else (3, 2)
        X = [[generator.randint(-2, 2) for _ in range(d)] for _ in range(n)]
        return {"X": X, "seen": [generator.randint(-3, 3) for _ in range(n)], "s": generator.randint(1, 3)}

    def truth(values):
        X, n = numpy.array(values["X"]), len(values["X"])
        return (X.T @ numpy.linalg.solve(X @ X.T + values["s"] * numpy.eye(n), values["seen"])).sum()

    noise = generator.choice(["y ~ Normal(X*w, s*eye(rows(X)))", "y[i] ~ Normal(X[i, :]*w, s) for i in 1..rows(X)"])
    return Model(f"w ~ Normal(0, eye(cols(X)))\n{noise}\nq = E(sum(w) | y = seen)", givens, truth)


def interval(generator):
    """The answer rests on where a point lies in the support."""
    asked, value = generator.choice(
        [("P(x > c)", lambda law, c: law.sf(c)), ("density(x = c)", lambda law, c: law.pdf(c))]
    )

    def givens(_):
        low = generator.randint(-2, 1)
        return {"a": low, "b": low + generator.randint(1, 3), "c": generator.randint(-2, 2) + 0.5}

    def truth(values):
        return value(stats.uniform(values["a"], values["b"] - values["a"]), values["c"])

    return Model(f"x ~ Uniform(a, b)\nq = {asked}", givens, truth)


# The other queries, on a and b, with their truth from the table of joint probabilities, a row for each value of a.
OF_A_PAIR = {
    "Cov(a, b)": lambda joint: numpy.cov(numpy.indices(joint.shape).reshape(2, -1), aweights=joint.ravel(), ddof=0)[
        0, 1
    ],
    "entropy(b | a)": lambda joint: stats.entropy(joint.ravel()) - stats.entropy(joint.sum(1)),
    "information(a, b)": lambda joint: stats.entropy(joint.ravel(), numpy.outer(joint.sum(1), joint.sum(0)).ravel()),
    "KL(a, b)": lambda joint: stats.entropy(joint.sum(1), joint.sum(0)),
    "mode(b)": lambda joint: joint.sum(0).round(12).argmax() + 1,
    "distribution(b)[2, 2]": lambda joint: joint.sum(0)[1],
}


def pair(asked):
    def kind(generator):
        size = generator.randint(2, 3)

        def givens(resized):
            own = generator.randint(2, 4) if resized else size
            return {"p": _chances(generator, own), "T": _table(generator, own, own)}

        def truth(values):
            return OF_A_PAIR[asked]((numpy.array(values["T"]) * values["p"]).T)

        return Model(f"a ~ Categorical(p)\nb ~ Categorical(T[:, a])\nq = {asked}", givens, truth)

    kind.__name__ = asked.partition("(")[0]
    return kind


KINDS = (network, counts, table, plate, regression, interval, *map(pair, OF_A_PAIR))

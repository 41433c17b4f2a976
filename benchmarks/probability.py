"""Exact queries on a network and a chain, and scalar moments beside sympy.stats."""

from __future__ import annotations

import random
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import sympy
from sympy import stats

import derive
from benchmarks.timing import Row, best_times

a, b = sympy.symbols("a b", positive=True)


def _network(count: int) -> str:
    """Each variable has up to three parents among the eight before it."""
    draws, lines = random.Random(1), []

    def table(parents: list[int]) -> str:
        if not parents:
            return str(draws.randrange(5, 96) / 100)
        return f"(if x{parents[0]} = 1 then {table(parents[1:])} else {table(parents[1:])})"

    for k in range(count):
        earlier = range(max(k - 8, 0), k)
        lines.append(f"x{k} ~ Bernoulli({table(draws.sample(earlier, min(3, len(earlier))))})")
    return "\n".join([*lines, f"find P(x2 = 1 | x{count - 1} = 1, x{count - 2} = 0, x{count // 2} = 1)"])


def _chain(steps: int) -> str:
    draws = random.Random(1)
    return f"""T = [[0.7, 0.1, 0.2], [0.2, 0.6, 0.3], [0.1, 0.3, 0.5]]
rates = [0.9, 0.4, 0.2]
data = {[draws.randrange(2) for _ in range(steps)]}
h[1] ~ Categorical([0.5, 0.3, 0.2])
h[t] ~ Categorical(T[:, h[t - 1]]) for t in 2..{steps}
v[t] ~ Bernoulli(rates[h[t]]) for t in 1..{steps}
find P(h[{steps // 2}] = 1 | v = data)"""


def _diagnosis() -> Any:
    ill, test = stats.Bernoulli("ill", sympy.Rational(1, 100)), stats.Die("test", 20)
    return stats.P(sympy.Eq(ill, 1), test <= 2 + 17 * ill)


# A sheet, and the same query in sympy.stats.
_SCALAR: dict[str, tuple[str, Callable[[], Any]]] = {
    "the variance of a Beta": ("x ~ Beta(a, b)\nfind Var(x)", lambda: stats.variance(stats.Beta("x", a, b))),
    "a Gamma's third moment": ("x ~ Gamma(a, b)\nfind E(x^3)", lambda: stats.E(stats.Gamma("x", a, 1 / b) ** 3)),
    "a Poisson's second moment": ("x ~ Poisson(a)\nfind E(x^2)", lambda: stats.E(stats.Poisson("x", a) ** 2)),
    "a normal tail": ("x ~ Normal(1, 4)\nfind P(x > 4)", lambda: stats.P(stats.Normal("x", 1, 2) > 4)),
    "Bayes' rule": (
        "ill ~ Bernoulli(1/100)\ntest ~ Bernoulli(if ill = 1 then 19/20 else 1/10)\nfind P(ill = 1 | test = 1)",
        _diagnosis,
    ),
}


def _answer(text: str) -> Any:
    return derive.parse("a, b : positive\n" + text).solve().answers[0].exact


def _afresh(job: Callable[[], Any]) -> Any:
    sympy.core.cache.clear_cache()
    return job()


def rows() -> Iterator[Row]:
    for work, sheet in (("a 40-node network", _network(40)), ("a 200-step chain", _chain(200))):
        (seconds,) = best_times(partial(lambda text: derive.parse(text).solve().latex(), sheet), repeats=3)
        yield Row(f"A posterior in {work}, with its working", seconds, 1.0)
    for work, (sheet, peer) in _SCALAR.items():
        gap = (_answer(sheet) - peer()).subs({a: 2, b: 3})
        assert abs(gap.evalf(30)) < 1e-20, work
        ours, theirs = best_times(partial(_afresh, partial(_answer, sheet)), partial(_afresh, peer), repeats=3)
        yield Row(work, ours, 2, "sympy.stats", theirs)

"""What else is known of each family, in the letters of its record in `distributions`."""

from __future__ import annotations

from collections.abc import Callable
from math import comb, factorial
from typing import NamedTuple


class Moments(NamedTuple):
    # E[xᵏ], for a whole k from 1 up.
    power: Callable[[int], str] | None = None
    # E[exp(t·x)] and what it needs, with x for t.
    generating: tuple[str, str] | None = None
    mean_log: str = ""
    # The probability of a value up to x, for an x in the support.
    cumulative: str = ""
    # The same law as one of a family in which the first parameters of independent terms add.
    adds_as: tuple[str, ...] = ()


def _run(first: str, count: int, sign: str = "+") -> str:
    """A rising or a falling factorial."""
    return "*".join(f"({first} {sign} {j})" for j in range(count))


def _from_factorial(moment: Callable[[int], str]) -> Callable[[int], str]:
    """From E[x(x − 1)⋯(x − j + 1)], by Stirling's numbers."""

    def stirling(k: int, j: int) -> int:
        return sum((-1) ** (j - i) * comb(j, i) * i**k for i in range(j + 1)) // factorial(j)

    return lambda k: " + ".join(f"{stirling(k, j)}*{moment(j)}" for j in range(k, 0, -1))


def _about_centre(central: Callable[[int], str]) -> Callable[[int], str]:
    """From the even moments about m; the odd ones are 0."""
    return lambda k: " + ".join(
        [f"m^{k}", *[f"{comb(k, j)}*m^{k - j}*{central(j)}" for j in range(2, k + 1, 2)]]
    ).replace("m^0*", "")


MOMENTS = {
    "Bernoulli": Moments(lambda _: "p", ("1 - p + p*exp(x)", ""), adds_as=("Binomial", "1", "p")),
    "Binomial": Moments(
        _from_factorial(lambda j: f"{_run('n', j, '-')}*p^{j}"),
        ("(1 - p + p*exp(x))^n", ""),
        adds_as=("Binomial", "n", "p"),
    ),
    "Poisson": Moments(_from_factorial(lambda j: f"r^{j}"), ("exp(r*(exp(x) - 1))", ""), adds_as=("Poisson", "r")),
    "Geometric": Moments(
        _from_factorial(lambda j: f"{factorial(j)}{'*(1 - p)' * (j - 1)}/p^{j}"),
        ("p*exp(x)/(1 - (1 - p)*exp(x))", "(1 - p)*exp(x) < 1"),
        cumulative="1 - (1 - p)^x",
    ),
    "Normal": Moments(
        _about_centre(lambda j: f"{factorial(j) // factorial(j // 2) >> j // 2}*v^{j // 2}"),
        ("exp(m*x + v*x^2/2)", ""),
        cumulative="(1 + erf((x - m)/sqrt(2*v)))/2",
    ),
    "Uniform": Moments(lambda k: f"(b^{k + 1} - a^{k + 1})/({k + 1}*(b - a))", cumulative="(x - a)/(b - a)"),
    "Exponential": Moments(
        lambda k: f"{factorial(k)}/r^{k}",
        ("r/(r - x)", "x < r"),
        "digamma(1) - log(r)",
        "1 - exp(-r*x)",
        ("Gamma", "1", "r"),
    ),
    "Laplace": Moments(
        _about_centre(lambda j: f"{factorial(j)}*b^{j}"),
        ("exp(m*x)/(1 - b^2*x^2)", "b^2*x^2 < 1"),
        cumulative="if x < m then exp((x - m)/b)/2 else 1 - exp((m - x)/b)/2",
    ),
    "Gamma": Moments(
        lambda k: f"{_run('a', k)}/b^{k}", ("(b/(b - x))^a", "x < b"), "digamma(a) - log(b)", "", ("Gamma", "a", "b")
    ),
    "Beta": Moments(lambda k: f"{_run('a', k)}/({_run('a + b', k)})", mean_log="digamma(a) - digamma(a + b)"),
}

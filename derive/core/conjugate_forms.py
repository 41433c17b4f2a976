"""Which priors are conjugate to which likelihoods, and the modes, in the letters of the records in `distributions`."""

from __future__ import annotations

from typing import NamedTuple


class Prior(NamedTuple):
    # The density without its constant, and the integral of that.
    kernel: str
    normaliser: str


class Conjugate(NamedTuple):
    """The likelihood's parameter at `position` is θ^power, times a constant if the prior is a Gamma.

    The formulas are in the likelihood's letters, at θ = 1.
    """

    prior: str
    position: int
    # What one observation adds to each parameter of the prior.
    gains: tuple[str, ...]
    # The factor of the likelihood that has no θ in it.
    constant: str = "1"
    power: int = 1


PRIORS = {
    "Beta": Prior("x^(a - 1)*(1 - x)^(b - 1)", "Gamma(a)*Gamma(b)/Gamma(a + b)"),
    "Gamma": Prior("x^(a - 1)*exp(-b*x)", "Gamma(a)/b^a"),
    "Dirichlet": Prior("prod(x .^ (a - 1))", "prod(Gamma(a))/Gamma(sum(a))"),
    "Normal": Prior("exp(-(x - m)^2/(2*v))", "sqrt(2*pi*v)"),
    "MultivariateNormal": Prior("exp(-(x - m)'*inv(S)*(x - m)/2)", "sqrt((2*pi)^d*det(S))"),
}
# The likelihood without its constant, where a and b are what the observations add to that prior's parameters.
LIKELIHOODS = {"Beta": "x^a*(1 - x)^b", "Gamma": "x^a*exp(-b*x)"}
# By the family of the likelihood. A normal mean is apart, as it may be any affine function of θ.
CONJUGATES = {
    "Bernoulli": Conjugate("Beta", 0, ("x", "1 - x")),
    "Binomial": Conjugate("Beta", 1, ("x", "n - x"), "binomial(n, x)"),
    "Geometric": Conjugate("Beta", 0, ("1", "x - 1")),
    "Categorical": Conjugate("Dirichlet", 0, ("[x = k for k in 1..d]",)),
    "Poisson": Conjugate("Gamma", 0, ("x", "r"), "r^x/factorial(x)"),
    "Exponential": Conjugate("Gamma", 0, ("1", "r*x"), "r"),
    "Gamma": Conjugate("Gamma", 1, ("a", "b*x"), "b^a*x^(a - 1)/Gamma(a)"),
    "Normal": Conjugate("Gamma", 1, ("1/2", "(x - m)^2/(2*v)"), "1/sqrt(2*pi*v)", -1),
    "Laplace": Conjugate("Gamma", 1, ("1", "abs(x - m)/b"), "1/(2*b)", -1),
}
# The derivative of the log of the density, where a course finds the mode from it.
SCORES = {"Gamma": "(a - 1)/x - b", "Beta": "(a - 1)/x - (b - 1)/(1 - x)"}
# The point at which the density is greatest, and what that needs.
MODES = {
    "Normal": ("m", ""),
    "MultivariateNormal": ("m", ""),
    "Laplace": ("m", ""),
    "Exponential": ("0", ""),
    "Gamma": ("(a - 1)/b", "a >= 1"),
    "Beta": ("(a - 1)/(a + b - 2)", "a >= 1 and b >= 1 and a + b > 2"),
    "Dirichlet": ("(a - 1)/(sum(a) - d)", "a >= 1 and sum(a) > d"),
    "Poisson": ("ceil(r) - 1", ""),
    "Geometric": ("1", ""),
}

"""One record for each family of distributions, in the sheet language. The variable is `x`."""

from __future__ import annotations

from typing import NamedTuple


class Family(NamedTuple):
    name: str
    # A declaration for each parameter, in order.
    parameters: tuple[str, ...]
    # The probability of x, if it is discrete. It holds on the support.
    density: str
    # The least and the greatest value, of each entry; '' for no end.
    support: tuple[str, str]
    mean: str = ""
    variance: str = ""
    # What the parameters must satisfy, each with what to say if they don't.
    valid: tuple[tuple[str, str], ...] = ()
    is_discrete: bool = False
    variable: str = "x : real"

    @property
    def parameter_names(self) -> list[str]:
        return [declaration.split()[0] for declaration in self.parameters]


def _reals(*names: str) -> tuple[str, ...]:
    return tuple(f"{name} : real" for name in names)


def _positive(**words: str) -> tuple[tuple[str, str], ...]:
    return tuple((f"{name} > 0", f"its {word} must be positive") for name, word in words.items())


_CHANCE = ("p >= 0 and p <= 1", "a probability lies between 0 and 1")
_VECTOR = "x : vector(d)"
_FAMILIES = (
    Family("Bernoulli", _reals("p"), "p^x*(1 - p)^(1 - x)", ("0", "1"), "p", "p*(1 - p)", (_CHANCE,), True),
    Family(
        "Binomial",
        _reals("n", "p"),
        "binomial(n, x)*p^x*(1 - p)^(n - x)",
        ("0", "n"),
        "n*p",
        "n*p*(1 - p)",
        (("n >= 0 and n = floor(n)", "its number of trials is a whole number from 0 up"), _CHANCE),
        True,
    ),
    Family("Poisson", _reals("r"), "r^x*exp(-r)/factorial(x)", ("0", ""), "r", "r", _positive(r="rate"), True),
    Family(
        "Geometric",
        _reals("p"),
        "(1 - p)^(x - 1)*p",
        ("1", ""),
        "1/p",
        "(1 - p)/p^2",
        (("p > 0 and p <= 1", "its probability lies between 0 and 1, and is not 0"),),
        True,
    ),
    Family(
        "Categorical",
        ("p : vector(d)",),
        "p[x]",
        ("1", "d"),
        "sum(k*p[k] for k in 1..d)",
        "sum(k^2*p[k] for k in 1..d) - sum(k*p[k] for k in 1..d)^2",
        (("p >= 0", _CHANCE[1]), ("sum(p) = 1", "its probabilities must add up to 1")),
        True,
    ),
    Family(
        "Normal", _reals("m", "v"), "exp(-(x - m)^2/(2*v))/sqrt(2*pi*v)", ("", ""), "m", "v", _positive(v="variance")
    ),
    Family(
        "MultivariateNormal",
        ("m : vector(d)", "S : matrix(d, d)"),
        "exp(-(x - m)'*inv(S)*(x - m)/2)/sqrt((2*pi)^d*det(S))",
        ("", ""),
        "m",
        "S",
        (("psd(S + 0*eye(d))", "its covariance matrix must be symmetric and positive semidefinite"),),
        variable=_VECTOR,
    ),
    Family(
        "Uniform",
        _reals("a", "b"),
        "1/(b - a)",
        ("a", "b"),
        "(a + b)/2",
        "(b - a)^2/12",
        (("a < b", "its lower end must be below its upper end"),),
    ),
    Family("Exponential", _reals("r"), "r*exp(-r*x)", ("0", ""), "1/r", "1/r^2", _positive(r="rate")),
    Family("Laplace", _reals("m", "b"), "exp(-abs(x - m)/b)/(2*b)", ("", ""), "m", "2*b^2", _positive(b="scale")),
    Family(
        "Gamma",
        _reals("a", "b"),
        "b^a*x^(a - 1)*exp(-b*x)/Gamma(a)",
        ("0", ""),
        "a/b",
        "a/b^2",
        _positive(a="shape", b="rate"),
    ),
    Family(
        "Beta",
        _reals("a", "b"),
        "Gamma(a + b)/(Gamma(a)*Gamma(b))*x^(a - 1)*(1 - x)^(b - 1)",
        ("0", "1"),
        "a/(a + b)",
        "a*b/((a + b)^2*(a + b + 1))",
        _positive(a="first parameter", b="second parameter"),
    ),
    Family(
        "Dirichlet",
        ("a : vector(d)",),
        "Gamma(sum(a))/prod(Gamma(a))*prod(x .^ (a - 1))",
        ("0", "1"),
        "a/sum(a)",
        "(sum(a)*diag(a) - a*a')/(sum(a)^2*(sum(a) + 1))",
        _positive(a="parameters"),
        variable=_VECTOR,
    ),
)
FAMILIES = {family.name: family for family in _FAMILIES}
# Laws that are no family: with how many arguments each is written, at least and at most.
OTHER_LAWS = {"Density": (3, 3), "Empirical": (1, 2), "Any": (0, 10**9)}

"""Each family's entropy and divergence in nats, in the letters of its record in `distributions`."""

from __future__ import annotations

from typing import NamedTuple


class Information(NamedTuple):
    # '' where it is an infinite sum.
    entropy: str
    # From another of the family, whose parameters end in 2.
    divergence: str
    # The moments that take the mean of the log density to those formulas: each expression, and its mean.
    uses: tuple[tuple[str, str], ...] = ()
    # What the two must satisfy for that formula to hold.
    needs: str = ""
    # Minus the log density, as the textbook writes it, and the log of the ratio of the two.
    surprise: str = ""
    log_ratio: str = ""


_LOG_BETA = "log(Gamma(a)*Gamma(b)/Gamma(a + b))"
_LOG_NORMALISER = "(sum(log(Gamma(a))) - log(Gamma(sum(a))))"
_COIN = "p*log(p/p2) + (1 - p)*log((1 - p)/(1 - p2))"
_SQUARE, _OTHER_SQUARE = "(x - m)'*inv(S)*(x - m)", "(x - m2)'*inv(S2)*(x - m2)"
INFORMATION = {
    "Bernoulli": Information("-p*log(p) - (1 - p)*log(1 - p)", _COIN, (("x", "p"),)),
    "Binomial": Information(
        "", f"n*({_COIN})", (("x", "n*p"),), "n = n2", "", "x*log(p/p2) + (n - x)*log((1 - p)/(1 - p2))"
    ),
    "Poisson": Information("", "r*log(r/r2) + r2 - r", (("x", "r"),), log_ratio="x*log(r/r2) + r2 - r"),
    "Geometric": Information(
        "-log(p) - (1 - p)/p*log(1 - p)", "log(p/p2) + (1 - p)/p*log((1 - p)/(1 - p2))", (("x", "1/p"),)
    ),
    "Categorical": Information("-sum(p[k]*log(p[k]) for k in 1..d)", "sum(p[k]*log(p[k]/p2[k]) for k in 1..d)"),
    "Normal": Information(
        "log(2*pi*exp(1)*v)/2",
        "log(v2/v)/2 + (v + (m - m2)^2)/(2*v2) - 1/2",
        (("(x - m)^2", "v"), ("(x - m2)^2", "v + (m - m2)^2")),
        surprise="log(2*pi*v)/2 + (x - m)^2/(2*v)",
        log_ratio="log(v2/v)/2 + (x - m2)^2/(2*v2) - (x - m)^2/(2*v)",
    ),
    "MultivariateNormal": Information(
        "1/2*(d*log(2*pi*exp(1)) + log(det(S)))",
        "1/2*(log(det(S2)/det(S)) + tr(inv(S2)*S) + (m - m2)'*inv(S2)*(m - m2) - d)",
        ((_SQUARE, "d"), (_OTHER_SQUARE, "tr(inv(S2)*S) + (m - m2)'*inv(S2)*(m - m2)")),
        surprise=f"1/2*(d*log(2*pi) + log(det(S)) + {_SQUARE})",
        log_ratio=f"1/2*(log(det(S2)/det(S)) + {_OTHER_SQUARE} - {_SQUARE})",
    ),
    "Uniform": Information("log(b - a)", "log((b2 - a2)/(b - a))"),
    "Exponential": Information("1 - log(r)", "log(r/r2) + r2/r - 1", (("x", "1/r"),)),
    "Laplace": Information(
        "1 + log(2*b)",
        "log(b2/b) + (abs(m - m2) + b*exp(-abs(m - m2)/b))/b2 - 1",
        (("abs(x - m)", "b"), ("abs(x - m2)", "abs(m - m2) + b*exp(-abs(m - m2)/b)")),
    ),
    "Gamma": Information(
        "a - log(b) + log(Gamma(a)) + (1 - a)*digamma(a)",
        "(a - a2)*digamma(a) + log(Gamma(a2)/Gamma(a)) + a2*log(b/b2) + a*(b2 - b)/b",
        (("x", "a/b"), ("log(x)", "digamma(a) - log(b)")),
    ),
    "Beta": Information(
        f"{_LOG_BETA} - (a - 1)*digamma(a) - (b - 1)*digamma(b) + (a + b - 2)*digamma(a + b)",
        f"log(Gamma(a2)*Gamma(b2)/Gamma(a2 + b2)) - {_LOG_BETA} + (a - a2)*digamma(a) + (b - b2)*digamma(b)"
        " + (a2 + b2 - a - b)*digamma(a + b)",
        (("log(x)", "digamma(a) - digamma(a + b)"), ("log(1 - x)", "digamma(b) - digamma(a + b)")),
    ),
    "Dirichlet": Information(
        f"{_LOG_NORMALISER} - sum((a - 1) .* (digamma(a) - digamma(sum(a))))",
        f"sum(log(Gamma(a2))) - log(Gamma(sum(a2))) - {_LOG_NORMALISER}"
        " + sum((a - a2) .* (digamma(a) - digamma(sum(a))))",
        (("log(x)", "digamma(a) - digamma(sum(a))"),),
        surprise=f"{_LOG_NORMALISER} - sum((a - 1) .* log(x))",
    ),
}

"""Equations and optima over queries and densities, and the pages of large tables."""

import math
import re
from fractions import Fraction

import pytest
from scipy import stats

import derive
from tests.explain.audit import Audit
from tests.sheets import one_line

ENVELOPE = """c : positive
f(x) = exp(-x^2/8)
g(x) = exp(-abs(x)/c)/c
top = argmax(f(x)/g(x), x where x >= 0)
M = f(top)/g(top)
"""


def audited(text):
    solution = derive.parse(text).solve()
    assert not Audit(solution).faults
    return solution


@pytest.mark.parametrize(
    ("cdf", "law"),
    [
        ("x ~ Laplace(1, 3)\nF = P(x <= t)", stats.laplace(1, 3)),
        ("x ~ Uniform(2, 7)\nF = P(x <= t)", stats.uniform(2, 5)),
        (
            "F = if t < 0 then 0 else if t < 1 then t^2/2 else if t < 2 then 1 - (2 - t)^2/2 else 1",
            stats.triang(0.5, 0, 2),
        ),
    ],
)
def test_a_cdf_is_inverted_piece_by_piece(cdf, law):
    text = f"t, u : real\nassume 0 < u < 1\n{cdf}\nq = solve(F = u, t)\nfind q"
    assert "piece by piece" in one_line(audited(text))
    quantile = derive.parse(text).lambdify("q")
    assert [quantile(u=u) for u in (0.1, 0.5, 0.8)] == pytest.approx(law.ppf([0.1, 0.5, 0.8]))


@pytest.mark.parametrize("pieces", ["if t < 0 then t else t + 1", "if t < 0 then -t else t"])
def test_a_jump_or_a_fall_has_no_inverse(pieces):
    assert not derive.parse(f"t, u : real\nfind solve(({pieces}) = u, t)").solve().answers[0].finished


def test_the_best_envelope():
    assert "arg max" not in one_line(audited(ENVELOPE + "find M")).split("Solution")[1]
    assert derive.parse(ENVELOPE).lambdify("M")(c=3) == pytest.approx(3 * math.exp(2 / 9))
    assert audited(ENVELOPE + "find argmin(M, c)").answers[0].record()["exact"] == ["2"]


def test_a_query_is_worked_before_its_equation():
    model = "r : real\nill ~ Bernoulli(0.2)\nsign ~ Bernoulli(if ill = 1 then 0.6 else r)\n"
    page = one_line(audited(model + "find solve(P(ill = 1 | sign = 1) = 0.75, r)"))
    assert page.index("Bayes' rule") < page.index("The equation is") < page.index("r = 0.05")


def test_a_table_stands_for_its_entries():
    model = "a ~ Categorical(ones(7)/7)\nb ~ Bernoulli(1/2)\ns = a + b\n"
    page = str(audited(model + "find entropy(s, base = 2), entropy(a | s, base = 2), information(a, s, base = 2)"))
    assert "chain rule" in page
    assert "log₂(7)" in page
    assert page.count("Joint entropy") == 1


def test_a_wrapped_distribution_adds_up_to_one():
    page = str(audited("first ~ Categorical(ones(7)/7)\nsecond ~ Bernoulli(1/2)\nfind entropy(first + second)"))
    table = page.split("The distribution")[1].split("Entropy")[0]
    assert table.count("\n\n") > 1
    assert sum(map(Fraction, re.findall(r"\d+/\d+", table))) == 1

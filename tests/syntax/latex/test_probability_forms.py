"""Probability in LaTeX is read as the sheet language would read what it means."""

# ruff: noqa: E501

import random
import re

import pytest
from scipy import stats

import derive
from derive.core.queries import Query
from derive.syntax.checker.random_variables import QUERIES
from tests.internals import reader
from tests.render.samples import Notation, latex
from tests.sheets import floats
from tests.syntax.latex.test_every_token_counts import HARMLESS, edit
from tests.syntax.latex.test_reader import claim, rows
from tests.syntax.latex.test_reading_back import formulas

SHEET = """
c, u : real
s : positive
w, y : vector(n)
a ~ Bernoulli(0.3)
b ~ Bernoulli(if a = 1 then 0.4 else 0.7)
theta ~ Normal(0, 1)
x[i] ~ Normal(theta, s) for i in 1..n
z = 2*theta
"""
READINGS = r"""
\mathbb{E}[a] = \mathrm{E}(b)                              :: E(a) = E(b)
E\left[(z - c)^2\right] = \mathbb{E}[z]^2                  :: E((z - c)^2) = E(z)^2
\mathbb{E}\|x\|^2 = 2\mathbb{E}\theta                      :: E(norm(x)^2) = 2*E(theta)
\mathbb{E}[\theta \mid x = y] = \mathbb{E}[\mathbb{E}[b | a]] :: E(theta | x = y) = E(E(b | a))
\mathbb{E}[|\theta|] = \mathbb{E}[|\theta| \mid a = 1]     :: E(abs(theta)) = E(abs(theta) | a = 1)
\mathbb{E}_{\theta \sim p}[z^2] = E_\theta[z]              :: E(z^2) = E(z)
\operatorname{Var}(z) = \mathbb{V}[z \mid a = 1]           :: Var(z) = Var(z | a = 1)
Cov(a, b) = \mathrm{cov}[x]                                :: Cov(a, b) = Var(x)
P(a = 1 \mid b) = \Pr[a = 1, b = 0]                        :: P(a = 1 | b) = P(a = 1, b = 0)
\mathbb{P}(|\theta| > 1 \text{ or } a = 0) \le c           :: P(abs(theta) > 1 or a = 0) <= c
P\left(0 < z \le 1 \,\middle|\, b = 1\right) = u           :: P(0 < z <= 1 | b = 1) = u
\log p(x = y \mid \theta = u) = p_\theta(c)                :: log(density(x = y | theta = u)) = density(theta = c)
p(a \mid b) p(b) = p(a, b)                                 :: density(a = a | b)*density(b = b) = density(a = a, b = b)
H(a, b) = H(a) + H(b \mid a)                               :: entropy(a, b) = entropy(a) + entropy(b | a)
I(a; b) = H_2(b | a)                                       :: information(a, b) = entropy(b | a, base = 2)
D_{KL}(a \| b) = \mathrm{KL}(p(b) || p(a))                 :: KL(a, b) = KL(b, a)
D_{\text{KL}}(\theta \parallel z) = I(a; b \mid z)         :: KL(theta, z) = information(a, b | z)
a \perp \theta                                             :: independent(a, theta)
(a, b) \perp\!\!\!\perp x_1 \mid z, x_2                    :: independent([a, b], x[1] | z, x[2])
\sum_i \mathbb{E}[x_i] w_i = c                             :: sum(E(x[i])*w[i] for i in 1..n) = c
"""
REFUSED = r"""
\mathbb{E}(z - c)^2                  :: the power of the mean
\mathbb{E} a b                       :: first factor
\mathbb{E}_{a \sim q}[a]             :: another distribution
\mathbb{E}_a[a b]                    :: another distribution
p(x = y \mid s)                      :: not random
2 p(c)                               :: not defined
P(|\theta| > 1 | a = 1)              :: which bar
\mathcal{N}(y \mid w, s)             :: covariance matrix
\mathcal{N}(c \mid u)                :: mean, variance
\mathrm{Var}_a(b)                    :: subscript
E(c + u)                             :: E is not defined
"""


def found(text, sheet=SHEET):
    return reader.parse(f"{sheet}\nfind {text}").finds[-1].node


@pytest.mark.parametrize(("typed", "meaning"), rows(READINGS))
def test_reads_as_the_sheet_language_would(typed, meaning):
    assert claim(f"${typed}$", SHEET) == claim(meaning, SHEET)


@pytest.mark.parametrize(("typed", "words"), rows(REFUSED))
def test_what_is_unclear_is_refused(typed, words):
    with pytest.raises(derive.SheetError, match=words):
        found(f"${typed}$")


def test_a_lone_density_of_a_variable_is_its_distribution():
    assert found(r"$p(\theta \mid x = y)$") is found("distribution(theta | x = y)")


@pytest.mark.parametrize(
    ("own", "typed", "meaning"),
    [
        ("E, P, p, H, N : real", "E(a + 1) + P(1 - a) + p(1 - b) + H(z - c) + N(c + 1)", "E*(a + 1) + P*(1 - a) + p*(1 - b) + H*(z - c) + N*(c + 1)"),
        ("H(t) = t^2\np(t) = 2*t\nI(t, r) = t*r", "H(a) + p(b) + I(a; b)", "H(a) + p(b) + I(a, b)"),
        ("E, p, H : real", r"\mathbb{E}[a] E + p(a = 1) + \mathrm{H}(a)", "E(a)*E + density(a = 1) + entropy(a)"),
    ],
)  # fmt: skip
def test_the_sheets_own_names_keep_their_meaning(own, typed, meaning):
    assert found(f"${typed}$", SHEET + own) is found(meaning, SHEET + own)


def test_a_name_that_could_be_the_operator_is_refused():
    with pytest.raises(derive.SheetError, match="the name H or the operator"):
        found("$H(b)$", SHEET + "H = entropy(a, b)")


def test_a_word_that_is_no_name_is_a_category():
    table = 'D = [["sun", 1], ["fog", 0], ["sun", 0]]\nsky, y ~ Empirical(D)'
    assert floats(r"$P(y = 1 \mid \mathrm{sky} = \text{sun})$", table) == [0.5]


def test_beside_bits_an_entropy_needs_its_base():
    with pytest.raises(derive.SheetError, match="H_e"):
        found("$H(b)$", SHEET + "h = entropy(a, base = 2)")
    assert found("$H_e(b)$", SHEET + "h = entropy(a, base = 2)") is found("entropy(b)")


def test_the_normal_density_needs_nothing_random():
    assert floats(r"$\mathcal{N}(1 \mid 2, 3)$") == pytest.approx([stats.norm(2, 3**0.5).pdf(1)])
    truth = stats.multivariate_normal([0, 0], 2).pdf([1, 2])
    assert floats(r"$N(v; \mathbf{0}, 2I)$", "v = [1, 2]") == pytest.approx([truth])
    assert floats(r"$\mathbb{E}_{t \sim \mathcal{N}(1, 2)}[t^2]$") == [3]
    assert floats("Var(t)", r"t ~ $\mathcal{N}(1, 2)$") == [2]


def test_no_token_is_dropped():
    def reading(typed):
        try:
            return claim(f"${typed} $", SHEET)
        except derive.SheetError:
            return None

    generator, silent = random.Random(7), []
    corpus = [row[0] for row in rows(READINGS)] + [r"\mathcal{N}(c \mid u, s) = \mathcal{N}(y; w, sI)"]
    harmless = [*HARMLESS.values(), r"«;→,»|«\\mid→\|»|KL\(.*«p→»\(|«\\perp→»\\perp|\\perp«\\perp→»"]
    for typed, read in [(typed, reading(typed)) for typed in corpus] * 25:
        mutant, description = edit(generator, typed)
        if reading(mutant) == read and not any(re.search(pattern, description) for pattern in harmless):
            silent.append(description)
    assert not silent


@pytest.mark.parametrize(
    "asked",
    [
        "P(a = 1 | b = 0), E(a + b | b = 1), Var(b), Cov(a, b), mode(a | b = 1)",
        "E(theta | x = y), Var(z), density(theta = u), P(theta > 1), distribution(theta | x = y)",
    ],
)
def test_the_queries_on_a_page_read_back(asked):
    text = f"{SHEET}p, H : real\n"
    report = derive.parse(f"{text}find p, H, {asked}").solve().report()
    trees = [report.labels.get(part.name, part) for tree in formulas(report.blocks) for part in tree.walk()]
    queries = [tree for tree in dict.fromkeys(trees) if tree.op == "query" and Query.of(tree).kind in QUERIES]
    assert len(queries) > 5
    for query in queries:
        # Alone, p(x) is the distribution, and in a formula it is the density.
        printed = latex(query, Notation(report))
        assert found(f"${printed}$", text) is query or found(f"$({printed})$", text) is query

"""Figures, causes, questions and exams on sheets with random variables."""

import inspect
import json
from math import comb, log

import numpy
import pytest
from scipy import stats

import derive
from derive.core.document import Figure
from tests.sheets import command, one_line, records

TEST = "prior = 0.013\nill ~ Bernoulli(prior)\nalarm ~ Bernoulli(if ill = 1 then 0.937 else 0.083)\n"
JOINT = 0.013 * 0.937
POSTERIOR = JOINT / (JOINT + 0.987 * 0.083)
TOSSES = "data = [1, 1, 0, 1, 1, 1, 0]\ntheta ~ Beta(3, 2)\nx[i] ~ Bernoulli(theta) for i in 1..7\n"
CHAIN = """n : positive integer
T : matrix(2, 2)
h[1] ~ Categorical([0.5, 0.5])
h[t] ~ Categorical(T[:, h[t - 1]]) for t in 2..n
v[t] ~ Normal(h[t], 1) for t in 1..n
"""


def layers(text):
    (figure,) = [block for block in derive.parse(text).solve().report().blocks if isinstance(block, Figure)]
    return [series.data for series in figure.series]


def test_a_prior_and_its_posterior_are_curves():
    prior, posterior = layers(f"{TOSSES}plot density(theta = t), distribution(theta | x = data) for t in -0.5..1.5")
    for curve, law in ((prior, stats.beta(3, 2)), (posterior, stats.beta(8, 4))):
        assert curve["heights"].ravel() == pytest.approx(law.pdf(curve["ticks"][0]))


def test_a_mass_function_is_drawn_at_its_values():
    text = "k ~ Binomial(4, 0.5)\nc ~ Categorical([0.2, 0.7, 0.1], [0.5, 2.5, 9])\n"
    whole, listed, halves = layers(f"{text}plot P(k = t), distribution(c), P(k/2 = t) for t in 0..4")
    assert whole["points"].tolist() == [[k, comb(4, k) / 16] for k in range(5)]
    assert listed["points"].tolist() == [[0.5, 0.2], [2.5, 0.7]]
    assert halves["points"].tolist() == [[k / 2, comb(4, k) / 16] for k in range(5)]


def test_a_network_has_plates_and_shades_what_is_observed():
    (data,) = layers(f"{TOSSES}plot network(x)")
    found = [(vertex.parents, len(vertex.plates), vertex.is_observed) for vertex in data["vertices"]]
    assert found == [((), 0, False), ((0,), 1, True)]


def test_a_chain_shows_its_first_steps_and_its_last():
    (data,) = layers(f"{CHAIN}plot network")
    assert [vertex.parents for vertex in data["vertices"]] == [(), *zip(range(4)), *zip(range(5))]
    assert [vertex.label is None for vertex in data["vertices"]] == [False, False, False, True, False] * 2


@pytest.mark.parametrize("format", ["html", "tex", "typ", "md"])
def test_the_figures_are_written(format, tmp_path):
    derive.parse(f"{TEST}plot network(alarm)").solve().save(tmp_path / f"a.{format}")
    assert len(list(tmp_path.rglob("*.*"))) > 1 or "svg" in (tmp_path / "a.html").read_text()


@pytest.mark.parametrize(
    ("model", "asked", "stated", "words"),
    [
        (TEST, "P(ill = 1 | alarm = 1)", 0.937, "reversed: P(alarm = 1 | ill = 1) is taken"),
        (TEST, "P(ill = 1 | alarm = 1)", 0.937 / 1.02, "the prior of ill is left out"),
        (TEST, "P(ill = 1 | alarm = 1)", JOINT, "not divided by that of the evidence"),
        (TEST, "P(ill = 1 | alarm = 1)", 1 - POSTERIOR, "the complement"),
        (TEST, "entropy(ill, base = 2)", -0.013 * log(0.013) - 0.987 * log(0.987), "to base e"),
        (TOSSES, "E(theta | x = data)", 5 / 7, "the prior of theta is left out"),
        ("x ~ Normal(1, 4)\n", "P(x > 2)", stats.norm(1, 4).sf(2), "is taken for its standard deviation"),
        ("x ~ Normal(1, 3)\n", "Var(2*x)", 12**0.5, "the standard deviation is given"),
        ("x ~ Empirical([1.2, 3.4, 5.1, 0.7])\n", "Var(x)", numpy.var([1.2, 3.4, 5.1, 0.7], ddof=1), "n − 1"),
        ("x[i] ~ Normal(1, 2.3) for i in 1..7\n", "E(sum((x - mean(x)).^2)/6)", 2.3 * 6 / 7, "by 7, not 6"),
    ],
)
def test_a_slip_is_named_in_the_courses_words(model, asked, stated, words):
    solution = derive.parse(f"{model}q = {asked}\ncheck q = {stated:.4g}").solve()
    assert words in solution.causes[0].message
    assert "Likely cause" in str(solution)


def test_a_number_that_no_slip_gives_has_no_cause():
    assert derive.parse(f"{TEST}check P(ill = 1 | alarm = 1) = 0.4321").solve().causes == [None]


def test_the_paper_states_the_model_and_no_step():
    wet = "wet ~ Bernoulli(if ill = 1 and alarm = 1 then 0.9 else 0.25)\nx ~ Normal(if ill = 1 then 2 else 0, 1)\n"
    paper = one_line(derive.parse(f"{TEST}{wet}find P(ill = 1 | wet = 1)"))
    assert "P(alarm = 1 ∣ ill = 0) = 0.083 P(alarm = 1 ∣ ill = 1) = 0.937" in paper
    assert "0 0 0.25 0 1 0.25 1 0 0.25 1 1 0.9" in paper
    assert "x ∣ ill = 1 ∼ N(2, 1)" in paper
    assert paper.endswith("Find P(ill = 1 ∣ wet = 1).") and "Bayes" not in paper


def test_a_categorical_law_by_cases_is_a_table():
    text = "a ~ Categorical([0.4, 0.6])\nb ~ Categorical(if a = 1 then [0.1, 0.9] else [0.3, 0.7], [5, 8])\nfind E(b)"
    paper = one_line(derive.parse(text))
    assert "P(a = 1) = 0.4 P(a = 2) = 0.6 a P(b = 5 ∣ a) P(b = 8 ∣ a)" in paper and "1 0.1 0.9 2 0.3 0.7" in paper


def test_the_paper_says_in_what_unit_information_is_asked():
    assert "measured in bits" in one_line(derive.parse(f"{TEST}find entropy(ill, base = 2)"))


def test_each_variant_is_worked_for_its_own_values():
    text = (
        "n = 3\nk ~ Binomial(n, 1/2)\nb ~ Bernoulli(k/5)\nq = P(k = 1 | b = 1)\nfind q\ncheck q = 1/4\nvary n in 2..7"
    )
    found = {int(each["givens"]["n"]): each["answers"][0]["exact"] for each in records(text, variants=4)}
    assert found == {n: [f"1/{2 ** (n - 1)}"] for n in (2, 3, 4, 5)}


def test_choices_come_from_the_courses_slips():
    (record,) = records(f"{TEST}find P(ill = 1 | alarm = 1)", choices=5)
    feedback = json.dumps(record["answers"][0]["choices"])
    assert all(words in feedback for words in ("reversed", "left out", "not divided", "complement"))


def test_a_bank_has_the_model():
    text = f"{TEST}wet ~ Bernoulli(if ill + alarm = 2 then 0.9 else 0.25)\nfind P(ill = 1 | wet = 1)\n"
    run = command("key", text + "vary prior in 0.01..0.09", variants=2, written="bank.xml")
    assert run.status == 0, run.errors
    question = run.output.partition(b"</questiontext>")[0]
    assert b"0.937" in question and b"0.25" in question and b"Bayes" not in question


def test_generated_code_names_no_query_and_refuses_a_bad_model():
    sheet = derive.parse(f"{TEST}q = P(ill = 1 | alarm = 1)\nfind q, P(alarm = 1)")
    assert sorted(sheet.names) == ["alarm", "ill", "prior", "q"]
    exec(sheet.code(), module := {})
    assert module["__all__"] == ["q", "answer_2"]
    assert list(inspect.signature(module["q"]).parameters) == ["prior", "other_inputs"]
    with pytest.raises(ValueError, match="lies between 0 and 1"):
        module["q"](prior=2)


def test_an_impossible_condition_is_an_error_only_where_it_is_asked():
    sheet = derive.parse(
        "p = 0.5\na ~ Bernoulli(p)\nb ~ Bernoulli(a/2)\nq = P(a = 1 | b = 1)\nr = if p > 0 then q else 7"
    )
    assert sheet.lambdify("r")(p=0) == 7
    with pytest.raises(ValueError, match="impossible"):
        sheet.lambdify("q")(p=0)


def test_an_error_quotes_the_query():
    with pytest.raises(derive.SheetError, match=r"E\(ill\^2\)"):
        derive.parse(f"{TEST}find 1/(E(ill^2) - prior)").solve()

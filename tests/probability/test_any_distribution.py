"""Claims about any distribution, and independence."""

from collections import Counter
from fractions import Fraction
from itertools import product
from math import prod
from pathlib import Path
from random import Random

import pytest

import derive
from derive.probability.general.general_model import GeneralModel
from tests.sheets import one_line, raises

LINES = Path(__file__).with_name("any_distribution.txt").read_text(encoding="utf-8").splitlines()
VERDICTS = {"T": "proved", "F": "refuted", "U": "undecided"}


def solved(text):
    return derive.parse(text.replace(" ; ", "\n")).solve()


def table_of(text):
    """The counterexample's columns."""
    (claim,) = solved(text).record()["claims"]
    columns = claim["counterexample"].items()
    return {name: [Fraction(entry) for entry in own.strip("[]").split(", ")] for name, own in columns}


@pytest.mark.parametrize("line", [line for line in LINES if line[0] != "#"])
def test_verdict(line):
    solution = solved(line[2:])
    assert {verdict.verdict for verdict in solution.verdicts} == {VERDICTS[line[0]]}
    page = str(solution)
    assert "fault" not in page and "moment1" not in page and "#" not in page


def test_a_table_meets_the_assumptions_and_breaks_the_claim():
    table = table_of("x, y : random real ; assume independent(x, y), E(x) = 1 ; prove Var(x*y) = Var(x)*Var(y)")
    rows = list(zip(table["x"], table["y"], table["probability"]))

    def mean(f):
        return sum(p * f(x, y) for x, y, p in rows)

    def variance(f):
        return mean(lambda x, y: f(x, y) ** 2) - mean(f) ** 2

    assert mean(lambda x, y: 1) == mean(lambda x, y: x) == 1
    assert all(p == mean(lambda x, y, a=a: x == a) * mean(lambda x, y, b=b: y == b) for a, b, p in rows)
    assert variance(lambda x, y: x * y) != variance(lambda x, y: x) * variance(lambda x, y: y)


def is_independent(joint, a, b, given):
    def marginal(places):
        found = Counter()
        for values, chance in joint.items():
            found[tuple(values[k] for k in places)] += chance
        return lambda values: found[tuple(values[k] for k in places)]

    both, first, second, neither = (marginal([*some, *given]) for some in ([a, b], [a], [b], []))
    return all(both(values) * neither(values) == first(values) * second(values) for values in joint)


@pytest.mark.parametrize("seed", range(60))
def test_independence_agrees_with_a_generic_distribution(seed):
    chance = Random(seed)
    parents = [[j for j in range(k) if chance.random() < 0.4] for k in range(6)]
    a, b, *given = chance.sample(range(6), chance.randint(2, 5))
    tables = [
        {key: Fraction(chance.randint(1, 996), 997) for key in product((0, 1), repeat=len(own))} for own in parents
    ]

    def weight(values):
        ones = [table[tuple(values[j] for j in own)] for table, own in zip(tables, parents)]
        return prod(p if value else 1 - p for p, value in zip(ones, values))

    def names(places):
        return ", ".join(f"x{k}" for k in places)

    model = " ; ".join(f"x{k} ~ Any({names(own)})" for k, own in enumerate(parents))
    text = f"{model} ; prove independent({names([a, b])}{' | ' * bool(given)}{names(given)})"
    holds = is_independent({values: weight(values) for values in product((0, 1), repeat=6)}, a, b, given)
    assert solved(text).verdicts[0].verdict == ("proved" if holds else "refuted")
    if not holds:
        table = table_of(text)
        rows = zip(*[table.get(f"x{k}", [0] * len(table["probability"])) for k in range(6)])
        joint = dict(zip(rows, table["probability"]))
        assert not is_independent(joint, a, b, given)
        for k, own in enumerate(parents):
            assert all(is_independent(joint, k, j, own) for j in range(k) if j not in own)


def test_a_wrong_rule_proves_nothing_false(monkeypatch):
    monkeypatch.setattr(GeneralModel, "are_independent", lambda *_: True)
    assert solved("x, y : random real ; prove Var(x + y) = Var(x) + Var(y)").verdicts[0].verdict == "refuted"
    # This one is true, but its proof now has false lines.
    (verdict,) = solved("x, y : random real ; prove E(x*(y + 1)) = E(x) + E(x)*E(y) + Cov(x, y)").verdicts
    assert verdict.verdict == "undecided" and "a line of its proof fails" in verdict.fault


@pytest.mark.parametrize(
    ("text", "answer"),
    [
        ("x, y : random real ; assume Var(x) = 3, Var(y) = 4, Cov(x, y) = -1 ; find Var(2*x - y)", "20"),
        ("x, y : random real ; assume E(x) = 2, E(x^2) = 5, E(y) = 3, independent(x, y) ; find E(x*(x + y))", "11"),
        ("x[i] ~ Any() for i in 1..25 ; assume Var(x[1]) = 100 ; find Var(mean(x))", "4"),
        (
            "a, b : random real ; assume P(a > 0) = 1/4, P(b > 0 | a > 0) = 1/2 ; find P(a > 0, b <= 0)",
            "1/8",
        ),
    ],
)
def test_find_uses_what_is_assumed(text, answer):
    assert solved(text).record()["answers"][0]["exact"] == [answer]


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("x, y : random real ; assume independent(x, y) ; prove E(x*(x + y)) = E(x^2) + E(x)*E(y)", "(independence)"),
        ("x : random positive ; prove E(log(x)) <= log(E(x))", "Jensen's inequality"),
        ("x : random real ; prove Var(x) = E(x^2) - E(x)^2", "(the definition of variance)"),
        ("a ~ Any() ; b ~ Any(a) ; c ~ Any(a) ; prove independent(b, c | a)", "b ← a → c is blocked at the fork a"),
        ("a ~ Any() ; b ~ Any() ; c ~ Any(a, b) ; prove independent(a, b | c)", "a → c ← b is open"),
    ],
)
def test_the_proof_names_its_reason(text, words):
    assert words in one_line(solved(text))


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("x : random real ; w : real ; find diff(E(exp(w*x)), w)", "does not settle"),
        ("x : random real ; check Var(x) = E(x^2) - E(x)^2", "write prove"),
        ("x : random real ; assume Var(x) = -1 ; find E(x)", "can't be negative"),
        ("a ~ Normal(0, 1) ; b ~ Normal(a, 1) ; assume independent(a, b) ; find E(a*b)", "can't be assumed"),
        ("x, y, z : random real ; assume independent(x, y | z > 0) ; find E(x)", "not given events"),
        ("x, y : random real ; find independent(x, y)", "stands alone"),
    ],
)
def test_refusal(text, words):
    with raises("SheetError", words):
        solved(text)

"""Each line that the rules make of a random query has the query's value on a table of outcomes."""

from random import Random

import pytest

from derive.core.sheet import Claim
from derive.core.unparse import unparse
from derive.probability.general.expectation_rules import Rewriter
from derive.probability.general.general_model import GeneralModel
from derive.probability.lowered_sheet import METHODS
from derive.prove.any_law.symbolic_tables import spaces
from derive.refute.goals import goals
from derive.refute.stages import Refuter
from derive.syntax import reader

# Each model, with scalars and vectors to build queries from, and conditions.
MODELS = [
    ("x, y, z : random real", ["x", "y", "z", "E(y | x)", "E(x)", "(x > 0)"], [], ["x", "z", "x, z", "y > 0"]),
    ("x, y, z : random real\nassume independent(x, [y, z])", ["x", "y", "z", "abs(x)"], [], ["x", "z", "z > 0"]),
    ("x, y, z : random real\nassume independent(x, y | z)", ["x", "y", "z", "E(x | z)"], [], ["x", "z", "x, z"]),
    ("x ~ Any()\ny ~ Any(x)\nz ~ Any(y)", ["x", "y", "z", "Var(z | y)"], [], ["x", "y", "x, y", "y > 0, x"]),
    (
        "x : random real\nu, v : random vector(d)\nA : matrix(d, d)\nb : vector(d)\nassume independent(u, [v, x])",
        ["x", "u'*v", "b'*u", "v'*A*b", "u'*A*u", "norm(u - b)^2", "v[1]", "tr(u*v')", "sum(u)"],
        ["u", "A*v + b", "x*u", "u - v + 1", "(b'*u)*v", "A'*u/2", "u*v'*b"],
        ["x", "v"],
    ),
    (
        "x[i] ~ Any() for i in 1..n\ny[i] ~ Any(x[i]) for i in 1..n\nw : vector(n)",
        ["x[1]", "y[2]", "y[1]", "mean(x)", "sum(w .* y)", "w'*x", "sum(x .* y)", "sum(i*x[i] for i in 1..n)"],
        ["x", "y - x", "x - mean(x)"],
        ["x[1]"],
    ),
    ("z ~ Any()\nx[i] ~ Any(z) for i in 1..n", ["z", "x[2]", "mean(x)", "sum(x .^ 2)"], ["x", "[z, x[1]]"], ["z"]),
]


def query(chance, scalars, vectors, conditions):
    def scalar(depth):
        if not depth or chance.random() < 0.25:
            return chance.choice([*scalars, *scalars, "c", "2"])
        form = chance.choice(["({} + {})", "({} - {})", "{}*{}", "{}*{}", "({} - {})^2", "({}/3 - c*{})"])
        return form.format(scalar(depth - 1), scalar(depth - 1))

    def subject():
        return chance.choice(vectors) if vectors and chance.random() < 0.4 else scalar(chance.choice((1, 1, 2)))

    given = f" | {chance.choice(conditions)}" * (chance.random() < 0.3)
    events = [f"{scalar(0)} {chance.choice(['>', '<='])} 0" for _ in range(2)]
    forms = [f"E({subject()}", f"E({subject()}", f"Var({subject()}", f"Cov({subject()}, {subject()}"]
    return chance.choice([*forms, f"P({chance.choice([', ', ' or ']).join(events)}"]) + given + ")"


@pytest.mark.parametrize("seed", range(48))
def test_each_line_is_true(seed):
    model, *parts = MODELS[seed % len(MODELS)]
    sheet = reader.parse(f"{model}\nc : real\nfind {query(Random(seed), *parts)}")
    known = GeneralModel(sheet, METHODS)
    start = known.opened(sheet.finds[0].node)
    lines = [link.node for link in Rewriter(known, [start]).lines(start)]
    for space in list(spaces(known, [start, *lines]))[1:2]:
        for line in lines:
            claim = Claim("chain", (space.table.at(start), space.table.at(line)), sheet.finds[0].place, ("=",))
            refuter = Refuter(space.derived, goals(space.derived, claim, 1)[0])
            assert not refuter.glance(), (unparse(start), unparse(line))

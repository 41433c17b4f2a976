"""On random models every route gives the truth. With other givens, a generated function does so or raises."""

import inspect
import os
import random
from contextlib import suppress

import numpy
import pytest

import derive
from tests.fuzz.random_models import KINDS
from tests.sheets import records

ROUNDS = int(os.environ.get("DERIVE_FUZZ_ROUNDS", "2"))
SEED = os.environ.get("DERIVE_FUZZ_SEED", "0")


def written(givens):
    return "".join(f"{name} = {value}\n" for name, value in givens.items())


@pytest.mark.parametrize("number", range(ROUNDS))
@pytest.mark.parametrize("kind", KINDS, ids=lambda kind: kind.__name__)
def test_every_route_gives_the_truth(kind, number):
    model = kind(random.Random(f"{SEED}/{number}"))
    givens, other = model.givens(False), model.givens(False)
    text = f"{written(givens)}{model.text}\nfind q\n"
    sheet = derive.parse(text)

    def truth(values):
        return pytest.approx(model.truth(values), rel=1e-5, abs=1e-7)

    assert sheet.solve()["q"].value.floats()[0] == truth(givens), text
    assert sheet.solve(numpy=True)["q"].value.floats()[0] == truth(givens), text
    assert sheet.given(**other).solve()["q"].value.floats()[0] == truth(other), text
    assert {str(symbol) for symbol in sheet.sympy("q").atoms() if symbol.is_Symbol and " " in str(symbol)} == set()
    function = sheet.lambdify("q")
    assert inspect.signature(function).parameters.keys() <= {*givens, "other_inputs"}, text
    assert function() == truth(givens), text
    for values in (other, model.givens(False), *[model.givens(True) for _ in range(4)]):
        with suppress(ValueError):
            assert function(**values) == truth(values), (text, values)

    name = next(iter(givens))
    if numpy.isfinite(model.truth(moved := givens | {name: other[name]})) and moved.get("a", 0) < moved.get("b", 9):
        (variant,) = records(f"{text}vary {name} in [{other[name]}]", variants=1, digits=9)
        assert float(variant["answers"][0]["decimal"][0]) == truth(moved), text

"""Random sheets by every route. DERIVE_FUZZ_ROUNDS makes the run longer, and DERIVE_FUZZ_SEED makes it another."""

from collections import Counter
from random import Random

import pytest

import derive
from derive.core.functions import FUNCTIONS
from derive.core.operations import PRIMITIVES
from derive.syntax import reader
from derive.syntax.checker import calls
from derive.syntax.checker.random_variables import QUERIES
from tests.fuzz import random_models, truth
from tests.fuzz.routes import ROUNDS, ROUTES, SEED, compare, described
from tests.fuzz.sheets import GENERATORS, random_case
from tests.fuzz.terms import words

# The least share of the sheets with a value that each route must answer.
FLOORS = {
    "exact": 0.8,
    "numpy": 0.8,
    "lambdify": 0.8,
    "mpmath": 0.8,
    "formula": 0.6,
    "sympy": 0.7,
    "sympy of symbols": 0.5,
}
KINDS = {
    "map": list(FUNCTIONS),
    "fold": ["sum", "prod", "max", "min", "vcat", "hcat"],
    "reduce": ["sum", "prod", "max", "min"],
    "compare": ["=", "!=", "<", "<=", ">", ">="],
    "logic": ["and", "or", "not"],
}


def cases(generator, depth, seeds):
    """Each with its truth."""
    for seed in seeds:
        case = random_case(f"{seed} {generator}", generator, depth)
        try:
            yield case, case.truth()
        except truth.Unsure:
            continue


def contents(case, folder):
    """The operations of the checked sheet, each alone and with its kind, and the functions that its text calls."""
    try:
        sheet = reader.parse(case.text(), folder=folder)
    except derive.SheetError:
        return set()
    answer = sheet.definitions["answer"]
    nodes = [*(answer.formula or answer.given).walk()]
    called = {word for word in words(case.text()) if f"{word}(" in case.text()}
    return {node.op for node in nodes} | {f"{node.op}:{node.detail[0]}" for node in nodes} | called


def test_every_generator_makes_its_operation_and_every_operation_is_made(tmp_path):
    made, idle = set(), []
    for generator in GENERATORS:
        for case, true in cases(generator, 1, range(40)):
            results = (compare(case, true, route, tmp_path).outcome for route in ("exact", "lambdify"))
            if (
                truth.is_defined(true)
                and "right" in results
                and generator.split()[0] in (held := contents(case, tmp_path))
            ):
                made |= held
                break
        else:
            idle.append(generator)
    assert not idle, idle
    wanted = {*PRIMITIVES, *(f"{op}:{kind}" for op, kinds in KINDS.items() for kind in kinds)}
    wanted |= {*calls._BUILT_IN, *calls._SYNONYMS, *calls._library()}
    # One formula makes the records of a function's higher derivatives, so the first few stand for the rest.
    higher = {name for name, record in FUNCTIONS.items() if record.order > 2}
    # Queries need random variables, which the fuzzer of models has.
    models = [kind(Random(seed)).text for kind in random_models.KINDS for seed in range(10)]
    made |= {word for text in models for word in words(text) if word in QUERIES}
    wanted.remove("svd")  # Its three results have names of their own.
    assert wanted - made == higher | {f"map:{name}" for name in higher}


@pytest.mark.parametrize("round_", range(SEED, SEED + ROUNDS))
def test_every_route_gives_the_truth(round_, tmp_path):
    faults, right, valued = [], Counter(), 0
    for place, generator in enumerate(GENERATORS):
        # A round takes every third generator.
        for case, true in cases(generator, 2 + place % 4 // 3, [round_] * ((place + round_) % 3 == 0)):
            valued += truth.is_defined(true)
            for route in ROUTES:
                result = compare(case, true, route, tmp_path)
                right[route] += result.outcome == "right"
                if result.is_fault:
                    faults.append(described(case, route, result, tmp_path))
    assert not faults, "\n".join(faults)
    assert {route: right[route] / valued for route in ROUTES if right[route] < FLOORS[route] * valued} == {}

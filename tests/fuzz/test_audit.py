"""On random terms, SymPy's second opinion never disputes the exact values, and confirms most."""

from contextlib import suppress
from random import Random

import pytest

import derive
from derive.prove.verdicts import decide
from tests.fuzz.routes import ROUNDS, SEED, TooSlow, load, time_limit
from tests.fuzz.sheets import GENERATORS, random_case

_TERMS = 25


@pytest.mark.parametrize("round_", range(SEED, SEED + ROUNDS))
def test_sympy_agrees_with_the_exact_values(round_, tmp_path):
    confirmed = []
    for generator in Random(round_).sample(list(GENERATORS), _TERMS):
        case = random_case(f"{round_} {generator}", generator)
        text = case.sheet([*case.term.lines, f"answer = {case.term.text}", "prove answer = answer"], symbolic=True)
        with suppress(derive.SheetError, TooSlow), time_limit():
            solution = load(text, tmp_path).solve()
            verdict = decide(solution.derived, solution.sheet.claims[0], is_shown=True)
            assert not verdict.fault, f"{text}{verdict.fault}"
            confirmed += [verdict.confirmed > 0] * (verdict.verdict == "proved")
    assert sum(confirmed) >= 0.7 * len(confirmed) > 0

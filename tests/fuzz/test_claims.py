"""No false claim is proved, and no true one refuted."""

from collections import Counter
from random import Random

import pytest

from tests.fuzz.claims import counterexample, judged, mutated, random_claim, rewritten
from tests.fuzz.routes import ROUNDS, SEED
from tests.fuzz.sheets import GENERATORS

_CLAIMS = 25


def claims(round_, change):
    for generator in Random(round_).sample(list(GENERATORS), _CLAIMS):
        yield random_claim(f"{round_} {generator}", generator, change)


@pytest.mark.parametrize("round_", range(SEED, SEED + ROUNDS))
def test_a_near_miss_is_never_proved(round_, tmp_path):
    verdicts = Counter()
    for case, other in claims(round_, mutated):
        if point := counterexample(case, other):
            text, result = judged(case, other, tmp_path)
            assert result.outcome not in ("proved", "crash"), f"{text}{result}; false at {point.sizes} {point.givens}"
            verdicts[result.outcome] += 1
    assert verdicts["refuted"] >= _CLAIMS / 4


@pytest.mark.parametrize("round_", range(SEED, SEED + ROUNDS))
def test_a_rewriting_is_never_refuted(round_, tmp_path):
    verdicts = Counter()
    for case, other in claims(round_, rewritten):
        text, result = judged(case, other, tmp_path)
        assert result.outcome not in ("refuted", "crash"), f"{text}{result}"
        verdicts[result.outcome] += 1
    assert verdicts["proved"] >= _CLAIMS / 4

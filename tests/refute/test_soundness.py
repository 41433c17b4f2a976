"""No false claim is proved, and no true one is refuted. DERIVE_FUZZ_ROUNDS sets the length of a long run."""

import os
from random import Random

import pytest

from tests.prove.judges import counterexample, find_proof
from tests.refute.corpus import cases
from tests.refute.mutants import mutant, random_claim, well_formed
from tests.refute.truth import fails_with
from tests.sheets import solve

ROUNDS = int(os.environ.get("DERIVE_FUZZ_ROUNDS", "30"))


@pytest.mark.parametrize("case", cases("traps"), ids=str)
def test_the_prover_alone_does_not_prove_a_trap(case):
    assert find_proof(*case.read(), 1) is None


@pytest.mark.parametrize("make", [mutant, random_claim])
def test_what_is_proved_has_no_counterexample_and_each_counterexample_is_one(make):
    generator, outcomes = Random(7), []
    for _ in range(ROUNDS):
        case = well_formed(make, generator)
        derived, claim = case.read()
        found = counterexample(derived, claim, 0)
        if find_proof(derived, claim, 1):
            assert not found and not counterexample(derived, claim, 100_000), str(case)
            outcomes.append("proved")
        elif found:
            assert fails_with(case.text, solve(case.text).verdicts[0]), str(case)
            outcomes.append("refuted")
    assert set(outcomes) == {"proved", "refuted"}

"""The quick form of `python -m benchmarks.causes`."""

from benchmarks.causes import PROBLEMS, guessed, planted, planters

SHEETS = ["neuron/full-pass.drv", "regression/loss-and-gradient.drv", "kernels/entries.drv", "descent/one-variable.drv"]


def test_planted_slips_get_their_causes():
    outcomes = [met for _, met in planted(planters([PROBLEMS / name for name in SHEETS], seed=1))]
    assert len(outcomes) >= 25
    assert sum(outcomes) >= 0.9 * len(outcomes)


def test_random_answers_seldom_get_one():
    outcomes = guessed(planters([PROBLEMS / name for name in SHEETS[1:]], seed=1), each=15)
    assert len(outcomes) >= 40
    assert sum(outcomes) <= 1

"""Each mistake of the course notes is found by the product's general means."""

from pathlib import Path

import pytest

import derive

MISTAKES = Path(__file__).parents[2] / "problems" / "mistakes"
# The verdicts on the claims and checks, the conflicts, and the true values.
FOUND = {
    "given-factor": ([], ["wrong"], ["b"], {"w_next": ["0.4250", "0.0500", "0.2250"]}),
    "same-update": (["refuted", "proved", "proved"], [], [], {"w_likelihood": ["0.8000", "0.8000", "0.6000"]}),
    "missing-half": (["refuted"], [], [], {"w_2": ["0.5500", "0.3000", "0.3500"]}),
    "augmented-gram": (["refuted"], ["wrong", "right"], [], {}),
    "batch-labels": (["refuted", "proved", "refuted"], [], [], {}),
    "stochastic-cycle": (["refuted", "proved"], [], [], {"w_late": ["1.3333"], "w_half": ["0.6667"]}),
    "projection": (["proved", "refuted"], [], [], {}),
}


@pytest.mark.parametrize("path", sorted(MISTAKES.glob("*.drv")), ids=lambda path: path.stem)
def test_the_fault_is_found(path):
    claims, checks, conflicts, answers = FOUND[path.stem]
    record = derive.load(path).solve().record()
    assert [claim["verdict"] for claim in record["claims"]] == claims
    assert [check["verdict"] for check in record["checks"]] == checks
    assert [conflict["name"] for conflict in record["conflicts"]] == conflicts
    printed = {answer["name"]: answer["decimal"] for answer in record["answers"]}
    assert {name: printed[name] for name in answers} == answers

"""Blocks, bounds term by term, duality and recurrences: each proof reads well and is true, and a near miss has none."""

import re
from pathlib import Path

import pytest

from tests.internals import checked
from tests.prove.judges import proofs_of
from tests.prove.test_sentences import judge_proofs
from tests.refute.corpus import lines_of
from tests.sheets import one_line, solve

CASES = [re.split(" => | !! ", line) for line in lines_of(Path(__file__).parent / "tactics.txt")]


@pytest.mark.parametrize(("text", "page"), [case[:2] for case in CASES])
def test_it_is_proved_in_true_steps_that_name_the_theorem(text, page):
    solution = solve(text)
    (verdict,) = solution.verdicts
    assert verdict.verdict == "proved"
    assert re.search(".*".join(map(re.escape, page.split(" … "))), one_line(solution))
    assert judge_proofs(verdict.derived.sheet, verdict.claim, [finding.proof for finding in verdict.findings])


@pytest.mark.parametrize(("text", "change"), [case[::2] for case in CASES])
def test_a_near_miss_is_not_proved(text, change):
    old, new = (part.strip() for part in change.split("~"))
    assert old in text
    sheet = checked(text.replace(old, new))
    assert not all(proofs_of(sheet, sheet.claims[0]))


@pytest.mark.parametrize(("scale", "is_true"), [(2, True), (3, False)])
def test_an_assumption_removes_a_term_that_nothing_else_bounds(scale, is_true):
    given = "x, y, g : vector(d) | m : positive | a, b : real | assume b >= a + g'*(y - x) + m/2*norm(y - x)^2"
    (claim,) = solve(f"{given} | prove a - b <= norm(g)^2/({scale}*m)").record()["claims"]
    assert (claim["verdict"] == "proved") == is_true

"""Every printed step of a proof is true, one can be evaluated, and the claim has a value where its conditions hold."""

from pathlib import Path

import pytest

from derive.explain.proofs.proof_steps import steps_of
from derive.prove.prover import find_proof
from derive.syntax.assertions import WORDS
from tests.internals import Derived, checked, reader
from tests.prove.judges import JUDGES, judge, judge_refutation, places, proofs_of
from tests.prove.points import unlisted
from tests.refute.corpus import cases, lines_of, true_claims
from tests.sheets import solve

HERE = Path(__file__).parent
SYLLABUS = sorted((HERE.parents[1] / "problems" / "proofs").glob("*.drv"))
TEXTBOOK = HERE.parent / "explain" / "textbook_proofs.txt"
POINTS = 3


def is_heading(step):
    return isinstance(step.caption[-1], str) and step.caption[-1].endswith(":")


def judge_proofs(sheet, claim, proofs):
    """The kinds of thing that were evaluated."""
    derived, kinds = Derived(sheet), set()
    for link, proof in enumerate(proofs, 1):
        assert proof is not None
        steps = steps_of(proof)
        assert all(step.links or step.asserts or step.substeps or is_heading(step) for step in steps), steps
        counts = [0] * len(steps)
        for at in places(derived, claim, link, proof):
            for place, step in enumerate(steps):
                if counts[place] < POINTS and (judged := judge(step, at)):
                    counts[place] += 1
                    kinds.update(judged)
            if min(counts) == POINTS:
                break
        assert any(counts), "no step could be evaluated"
    return kinds


def judge_proof(text):
    sheet = checked(text)
    claim = sheet.claims[0]
    proofs = proofs_of(sheet, claim)
    kinds = judge_proofs(sheet, claim, proofs)
    assert claim.kind == "kernel" or unlisted(sheet, proofs[0], 8) is None
    return kinds


TRUE_CLAIMS = [
    *true_claims(),
    *[str(case) for case in cases("true_claims") if "separable" not in case.text],
]
# Between them, these say every kind of thing that a sentence can assert.
SENTENCES = lines_of(HERE / "sentences.txt")


@pytest.mark.parametrize("text", TRUE_CLAIMS)
def test_each_step_of_a_proof_is_true(text):
    assert judge_proof(text)


@pytest.mark.parametrize("text", [line.partition(" => ")[0] for line in lines_of(TEXTBOOK) if "disprove" not in line])
def test_each_step_of_a_textbook_proof_is_true(text):
    for verdict in solve(text).verdicts:
        assert judge_proofs(verdict.derived.sheet, verdict.claim, [finding.proof for finding in verdict.findings])


@pytest.mark.parametrize("text", lines_of(HERE / "partial.txt"))
def test_no_condition_is_left_unlisted(text):
    sheet = checked(text)
    assert unlisted(sheet, find_proof(Derived(sheet), sheet.claims[0]), 8) is None


@pytest.mark.parametrize("path", SYLLABUS, ids=lambda path: path.stem)
def test_each_step_of_the_syllabus_is_true(path):
    sheet = reader.load(path)
    assert all(
        judge_proofs(sheet, claim, proofs_of(sheet, claim)) for claim in sheet.claims if claim.kind != "separable"
    )


def test_every_kind_of_sentence_is_judged():
    judged = set()
    for text in SENTENCES:
        judged |= judge_refutation(solve(text).verdicts[0]) if "disprove" in text else judge_proof(text)
    assert set(WORDS) == set(JUDGES) <= judged

"""Every printed step of a proof or a refutation is true, and each proof has one that can be evaluated."""

from functools import cache
from pathlib import Path
from random import Random

import pytest

from derive.calculus.derived import Derived
from derive.explain.proofs.proof_steps import steps_of
from derive.prove.prover import find_proof
from derive.prove.verdicts import decide
from derive.syntax.assertions import WORDS
from derive.syntax.reader import load, parse
from tests.prove.judges import JUDGES, Place, judge, places
from tests.refute.corpus import cases

HERE = Path(__file__).parent
SYLLABUS = sorted((HERE.parents[1] / "problems" / "proofs").glob("*.drv"))
POINTS = 3


def lines_of(path):
    return [line for line in path.read_text().splitlines() if not line.startswith("#")]


def judge_proofs(sheet, claim):
    """The kinds of thing that were evaluated."""
    derived, kinds = Derived(sheet), set()
    for link in range(1, max(len(claim.relations), 1) + 1):
        proof = find_proof(derived, claim, link)
        assert proof is not None
        steps = steps_of(proof)
        assert all(step.links or step.asserts for step in steps), steps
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


@cache
def judge_proof(text):
    sheet = parse(text.replace(" | ", "\n"))
    return judge_proofs(sheet, sheet.claims[0])


@cache
def judge_refutation(text):
    sheet = parse(text.replace(" | ", "\n"))
    verdict = decide(Derived(sheet), sheet.claims[0])
    exhibit = verdict.exhibit
    at = Place(exhibit.trials, exhibit.point, Random(0))
    at.bound |= {name: at.exact(value)[0] for name, value in exhibit._direction}
    if verdict.claim.kind == "kernel":
        at.bound[exhibit._matrix()[0]] = at.scene.value(exhibit.parts[0])
    return {kind for step in exhibit.steps() for kind in judge(step, at)}


TRUE_CLAIMS = [
    *lines_of(HERE / "true_claims.txt"),
    *[str(case) for case in cases("true_claims") if "separable" not in case.text],
]
FALSE_CLAIMS = [str(case) for case in cases("false_claims")]
# Between them, these say every kind of thing that a sentence can assert.
SENTENCES = lines_of(HERE / "sentences.txt")


@pytest.mark.parametrize("text", TRUE_CLAIMS)
def test_each_step_of_a_proof_is_true(text):
    assert judge_proof(text)


@pytest.mark.parametrize("path", SYLLABUS, ids=lambda path: path.stem)
def test_each_step_of_the_syllabus_is_true(path):
    sheet = load(path)
    assert all(judge_proofs(sheet, claim) for claim in sheet.claims if claim.kind != "separable")


@pytest.mark.parametrize("text", FALSE_CLAIMS)
def test_each_step_of_a_refutation_is_true(text):
    assert judge_refutation(text) or "prove 1 = 2" in text


@pytest.mark.parametrize(("claim", "is_plain"), [("exp(x) + x^2 >= -1", True), ("1 >= cos(x)", False)])
def test_only_a_form_with_no_negative_part_is_said_to_have_none(claim, is_plain):
    sheet = parse(f"x : real\nprove {claim}")
    rules = str([link.rule for step in steps_of(find_proof(Derived(sheet), sheet.claims[0])) for link in step.links])
    assert ("no part of it is negative" in rules) == is_plain


def test_every_kind_of_sentence_is_judged():
    judged = set().union(*[(judge_refutation if "disprove" in text else judge_proof)(text) for text in SENTENCES])
    assert set(WORDS) == set(JUDGES) <= judged

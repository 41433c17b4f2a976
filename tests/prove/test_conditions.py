"""Wherever the listed conditions of a proof hold, its claim has a value."""

from pathlib import Path

import pytest

from derive.calculus.derived import Derived
from derive.core.errors import SheetError, Undefined
from derive.prove.prover import find_proof
from derive.syntax.reader import parse
from tests.prove.points import scenes

HERE = Path(__file__).parent
LINES = [*(HERE / "partial.txt").read_text().splitlines(), *(HERE / "true_claims.txt").read_text().splitlines()]


def unlisted(sheet, proof, count):
    """The error at a point where the conditions hold and a side has no value."""
    for scene in scenes(sheet, count):
        if all(map(scene.holds, proof.conditions)):
            for side in proof.setting.stated:
                try:
                    list(scene.evaluator.value(side).cells)
                except Undefined as error:
                    return error, scene.arrays
                except SheetError:
                    continue
    return None


@pytest.mark.parametrize("text", [line for line in LINES if not line.startswith("#") and "kernel(" not in line])
def test_no_condition_is_left_unlisted(text):
    sheet = parse(text.replace(" | ", "\n"))
    proof = find_proof(Derived(sheet), sheet.claims[0])
    assert unlisted(sheet, proof, 8) is None

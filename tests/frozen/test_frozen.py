"""Answers and verdicts change only on purpose."""

import pytest

from tests.frozen.results import frozen, result, sheets
from tests.refute.corpus import cases, true_claims

FROZEN = frozen()


@pytest.mark.parametrize("sheet", list(sheets()))
def test_the_result_is_the_frozen_one(sheet):
    assert result(sheet) == FROZEN[sheet]


def claim_record(text):
    """The test above decides each claim, so the others need only read its record."""
    return FROZEN[text]["claims"][0]


def test_each_true_claim_is_proved():
    records = {text: claim_record(text) for text in [*true_claims(), *map(str, cases("true_claims"))]}
    outcomes = {text: (one["verdict"], one["link"], one["counterexample"]) for text, one in records.items()}
    assert outcomes == dict.fromkeys(records, ("proved", None, None))


def test_sympy_confirms_nine_in_ten_of_the_true_claims():
    confirmed = [claim_record(text)["confirmed"] for text in true_claims()]
    assert sum(confirmed) >= 0.9 * len(confirmed) > 0

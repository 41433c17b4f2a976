"""Answers and verdicts change only on purpose."""

import pytest

from tests.frozen.results import frozen, result, sheets

FROZEN = frozen()


@pytest.mark.parametrize("sheet", sheets())
def test_the_result_is_the_frozen_one(sheet):
    assert result(sheet) == FROZEN[sheet]

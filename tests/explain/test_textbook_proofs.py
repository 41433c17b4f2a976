"""Proofs of inequalities and properties read as a textbook's. `tests/prove/test_sentences.py` evaluates their lines."""

import re
from pathlib import Path

import pytest

from tests.refute.corpus import lines_of
from tests.sheets import one_line, solve

# Each sheet is followed, after ' => ', by the pieces that its page has, in order, with ' … ' between them.
PROOFS = [line.split(" => ") for line in lines_of(Path(__file__).parent / "textbook_proofs.txt")]


@pytest.mark.parametrize(("text", "pieces"), PROOFS, ids=[text.rpartition(" | ")[2] for text, _ in PROOFS])
def test_the_page_has_the_steps_that_earn_the_marks(text, pieces):
    page = one_line(solve(text))
    assert re.search(".*".join(map(re.escape, pieces.split(" … "))), page), page
    assert "δ" not in page and "𝟏ₙ" not in page


def test_an_assumption_is_not_repeated_as_a_condition():
    page = one_line(solve("x, y : real | assume x > 1 | prove x + 1/y^2 > 1"))
    assert "Conditions: y² ≠ 0." in page


def test_a_theorem_is_not_quoted_in_its_own_proof():
    assert "triangle" not in one_line(solve("u, v : vector(n) | prove norm(u + v) <= norm(u) + norm(v)"))
    assert "Cauchy" not in one_line(solve("u, v : vector(n) | prove abs(u'*v) <= norm(u)*norm(v)"))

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


@pytest.mark.parametrize(
    ("declared", "matrix", "is_listed"),
    [
        ("K = [exp(-norm(A[i, :] - A[j, :])^2) for i in 1..m, j in 1..m]", "K + t*eye(m)", False),
        ("K = [exp(-norm(A[i, :] - A[j, :])^2) for i in 1..m, j in 1..m]", "K - t*eye(m)", True),
        ("K : matrix(m, m), symmetric", "K + t*eye(m)", True),
        ("K : matrix(m, m), diagonal, invertible", "K", False),
    ],
)
def test_an_inverse_is_a_condition_only_if_the_declarations_leave_it_open(declared, matrix, is_listed):
    page = one_line(solve(f"A : matrix(m, n) | t : positive | {declared} | prove inv({matrix})*({matrix}) = eye(m)"))
    assert "Proved" in page and ("Conditions" in page) == is_listed

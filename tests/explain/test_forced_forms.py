"""A Taylor polynomial stays about its point, and a value that the assumptions force is found by true lines."""

import re

import pytest

from tests.explain.audit import lines
from tests.sheets import digits, one_line, solve

SECOND_ORDER = (
    "g = at(grad(f, x), x = a) | H = at(hessian(f, x), x = a) | T = at(f, x = a) + g'*(x - a) + (x - a)'*H*(x - a)/2"
)
IN_ONE = "T = at(f, x = a) + at(diff(f, x), x = a)*(x - a) + at(diff(f, x, 2), x = a)*(x - a)^2/2"
# The declarations, the definitions, what is asked, its answer, and values that meet the declarations.
CASES = [
    ("x : real", f"a = 2 | f = x^3 | {IN_ONE}", "T", "8 + 12(x − 2) + 6(x − 2)²", "x = 7"),
    ("x : real", f"a = 1 | f = log(x) | {IN_ONE}", "T", "x − 1 − ½(x − 1)²", "x = 7"),
    (
        "x : vector(2)",
        f"a = [1, -1] | f = x[1]^2*x[2] | {SECOND_ORDER}",
        "T",
        "-1 − 2(x₁ − 1) + (x₂ + 1) − (x₁ − 1)² + 2(x₁ − 1)(x₂ + 1)",
        "x = [5, 3]",
    ),
    (
        "x, y : real",
        "a = 2 | f = x*y^2 | T = 8 + at(diff(f, x), y = a, x = a)*(x - a) + at(diff(f, y), x = a, y = a)*(y - a)",
        "T",
        "8 + 4(x − 2) + 8(y − 2)",
        "x = 5 | y = 7",
    ),
    ("Q : matrix(n, n), orthogonal", "", "abs(det(Q))", "1", "n = 2 | Q = [3/5 4/5; 4/5 -3/5]"),
    ("A : matrix(3, 3) | assume A' = -A", "", "det(A)", "0", "A = [0 1 2; -1 0 5; -2 -5 0]"),
    ("A : matrix(2, 2) | assume rank(A) = 1", "", "det(A)", "0", "A = [1 2; 3 6]"),
    (
        "Q : matrix(2, 2), orthogonal | u : vector(2) | assume norm(u) = 3",
        "",
        "norm(Q*u)",
        "3",
        "Q = [0 1; 1 0] | u = [3, 0]",
    ),
]


@pytest.mark.parametrize(("declared", "defined", "asked", "answer", "values"), CASES)
def test_the_answer_is_reached_by_true_lines(declared, defined, asked, answer, values):
    sheet = f"{declared} | {defined} | find {asked}"
    assert one_line(solve(sheet)).endswith(f" = {answer}")
    for chain in lines(sheet)[-1 if asked == "T" else 0 :]:
        parts = re.split(r" = (?!a[,)])", chain)
        assert len({tuple(digits(part, f"{values} | {defined}")) for part in parts}) == 1, chain


def test_a_restated_question_is_not_given_as_its_answer():
    page = one_line(solve("A : matrix(6, 6) | assume A' = -A | find det(A)"))
    assert page.endswith("No simpler form was found for det(A).")


def test_factors_do_not_change_places_in_silence():
    page = one_line(solve("A, B : matrix(n, n) | prove det(B*A) = det(A*B)"))
    assert "= det(B) det(A) (det(AB) = det(A) det(B)) = det(A) det(B) (numbers commute)" in page


def test_a_formula_is_not_reached_through_rounded_numbers():
    chain = lines("y : vector(2) | A = [1013 7; 11 1019] | w = inv(A)*y | find w")[-2]
    assert "≈" not in chain, chain

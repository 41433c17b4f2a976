"""Sizes that depend on values: empty ranges, masks, and sizes that `at` binds anew."""

from itertools import product

import pytest

import derive


def answers(text, **options):
    """Statements are separated by ' | '."""
    return [
        [float(x) for x in answer.digits] for answer in derive.parse(text.replace(" | ", "\n")).solve(**options).answers
    ]


def verdict(text):
    return derive.parse(text.replace(" | ", "\n")).solve().verdicts[0].verdict


@pytest.mark.parametrize("numpy", [False, True])
def test_a_range_has_the_length_that_python_gives_it(numpy):
    for a, b in product([1, 2, 5], [-2, 0, 3]):
        part = [2, 7, 6][a - 1 : max(b, 0)]
        whole = [*part, 2, 7, 6]
        sheet = f"v = [2, 7, 6] | a = {a} | b = {b} | w = vcat(v[a..b], v) | count(p, q) = length(p..q)"
        asked = (
            "length(a..b), count(a, b), at(length(b..a), a = b, b = a), length(w), 60*mean(w), grad(60*mean(w), v)[3]"
        )
        wanted = [*[len(part)] * 3, len(whole), 60 * sum(whole) / len(whole), 60 * whole.count(6) / len(whole)]
        assert answers(f"{sheet} | find {asked}", numpy=numpy) == [[x] for x in wanted]


def test_a_range_that_depends_on_an_index_may_be_empty():
    found = answers("find [length(i..2) for i in 1..5], [length(1..i) for i in -2..2]")
    assert found == [[2, 1, 0, 0, 0], [0, 0, 0, 1, 2]]
    assert answers("find [at(length(1..i), i = -i) for i in 1..2]") == [[0, 0]]


def test_a_range_with_a_broken_end_has_no_length():
    with pytest.raises(derive.SheetError, match="whole number"):
        answers("n = 5 | find length(1..n/2)")


@pytest.mark.parametrize(
    ("claim", "wanted"),
    [
        ("prove length(4..n) = n - 3", "refuted"),
        ("k : integer | prove length(1..k) = k", "refuted"),
        ("prove length(2..n) = n - 1", "proved"),
        ("assume n >= 3 | prove length(4..n) = n - 3", "proved"),
        ("prove sum(length(i + 1..n) for i in 1..n) = sum(n - i for i in 1..n)", "proved"),
    ],
)
def test_claims_about_lengths(claim, wanted):
    assert verdict(f"n : positive integer | {claim}") == wanted

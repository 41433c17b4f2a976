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


def test_a_range_may_be_empty_once_a_declared_name_is_changed():
    sheet = "k : positive integer | k = 1 | s = 0"
    asked = "iterate(s = s + length(1..k), k = k - 1 for t in 1..4), [at(length(2..k), k = j) for j in -1..2]"
    assert answers(f"{sheet} | find {asked}") == [[1], [0, 0, 0, 1]]


def test_an_empty_block_must_fit_too():
    with pytest.raises(derive.SheetError, match="equal numbers of rows"):
        answers("v = [1, 2] | find mean(hcat(v, v[v > 9]))")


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


DATA = "A : matrix(p, m) | b, c : vector(m) | A = [[1, 0, 2], [3, 1, 1]] | b = [2, 4, 9] | c = [1, 5, 1]"


@pytest.mark.parametrize("numpy", [False, True])
@pytest.mark.parametrize(
    "asked",
    [
        "find at(rows(b), A = A[:, 2..3])",
        "find at(length(b), m = 2)",
        "count = length(b) | find at(count, A = A[:, 2..3])",
        "f(t) = t*length(b) | find f(1), at(f(1), A = A[:, 2..3])",
        "f(u) = at(mean(u), A = A[:, 2..3]) | find f(b)",
        "u : vector(m) | find at(sum(u), A = A[:, 2..3])",
        "t = 1 | u : vector(m) | u = [t, t, 2] | find at(mean(u), A = A[:, 2..3])",
        "find [at(mean(b), A = A[:, B]) for B in batches(1..3, 2)]",
        "s = 0 | find iterate(s = s + at(length(b), A = A[:, 1..t]) for t in 1..2)",
        "s = 0 | find iterate(s = s + mean(b), m = m + 1 for t in 1..2)",
        "find diff(mean(b), m)",
        "find argmin((m - length(b) - 1)^2, m)",
        "find [at(mean(b), A = A[:, B], b = b[1..2]) for B in [[1], [1, 2, 3]]]",
        "u : vector(3) | find at(mean(u), u = b[b > 2])",
        "u : vector(m) | u = b[b > 2] | find mean(u)",
    ],
)
def test_a_new_size_is_not_taken_for_that_of_another_name(asked, numpy):
    with pytest.raises(derive.SheetError, match=r"size|new value"):
        answers(f"{DATA} | {asked}", numpy=numpy)


@pytest.mark.parametrize(
    ("asked", "wanted"),
    [
        ("at(rows(A), b = b[1..2]), at(m, b = b[1..2]), at(mean(b), A = A[:, 1..2], b = b[1..2])", [[2], [2], [3]]),
        ("[at(mean(b), A = A[:, B]) for B in batches(1..3, 3)]", [[5]]),
        ("[at(mean(b) + sum(c[B]), b = b[B]) for B in batches(1..3, 2)]", [[9, 10]]),
        ("[at(at(mean(A*b), A = A[:, B]), b = b[B]) for B in batches(1..3, 2)]", [[6, 13.5]]),
    ],
)
def test_sizes_follow_the_new_values(asked, wanted):
    assert answers(f"{DATA} | find {asked}") == wanted


@pytest.mark.parametrize("numpy", [False, True])
@pytest.mark.parametrize(
    ("asked", "wanted"),
    [
        ("b[b > 0]", [2, 4, 9]),
        ("b[big]", [4, 9]),
        ("b[1 - big]", [2]),
        ("b[big .* (c = 1)]", [9]),
        ("pick(big)", [4, 9]),
        ("b[big + (c = 5)]", [4, 9]),
        ("at(b[chosen], chosen = c < 2)", [2, 9]),
        ("pick([1, 1, 1])", [2, 2, 2]),
        ("b[1 + big]", [2, 4, 4]),
        ("b[[c[i] < 2 for i in 1..m]]", [2, 9]),
        ("A[:, c = 1]", [1, 2, 3, 1]),
        ("at(mean(b[big]), b = [7, 1, 5])", [6]),
        ("grad(sum(c[big].^2), c)", [0, 10, 2]),
    ],
)
def test_truth_values_select(asked, wanted, numpy):
    assert answers(f"{DATA} | big = b > 3 | pick(which) = b[which] | find {asked}", numpy=numpy) == [wanted]


@pytest.mark.parametrize(
    "asked",
    ["b[b[1] > 0]", "b[[1, 1] > 0]", "at(b[order], order = b > 0)", "at(b[big], big = order)"],
)
def test_truth_values_that_cannot_select_are_refused(asked):
    with pytest.raises(derive.SheetError, match="truth values"):
        answers(f"{DATA} | big = b > 3 | order = [3, 2, 1] | find {asked}")

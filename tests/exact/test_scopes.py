import pytest

import derive
from tests.sheets import digits, exact

GIVENS = "w = 2 | i = 100 | u = 3*w | f = u + w | g(w) = w + u | v = [1, 2, 3] | s = sum(v)/rows(v) + i"


@pytest.mark.parametrize(
    ("expression", "entries"),
    [
        ("at(f, w = 1) + f", [12]),
        ("at(at(f, w = 1), u = 10)", [11]),
        ("at(at(f, u = w), w = 5)", [10]),
        ("at(f, w = u, u = w)", [8]),
        ("g(1)", [7]),
        ("[s + i for i in 1..2]", [103, 104]),
        ("at(s, v = [5, 7])", [106]),
        ("[at(f, w = j) + sum(j*k for k in 1..j) for j in 1..2]", [5, 14]),
        ("iterate(w = f + at(f, w = 0) for t in 1..2)", [32]),
        ("[at(f + w, w = w) for w in [1, 10]]", [5, 50]),
        ("[iterate(w = f for t in 1..2) for w in [1, 10]]", [16, 160]),
        ("[at(u + j, j = 1) for j in [5, 6]]", [7, 7]),
        ("[sum(v[B]) for B in [[1, 3], [2]]]", [4, 2]),
        ("(w > 1 or 1/(w - 2) > 0) + (w < 1 and 1/(w - 2) > 0)", [1]),
    ],
)
def test_bindings(expression, entries):
    assert digits(expression, GIVENS) == entries


def test_a_search_inside_another_for_the_same_name_has_its_own_unknown():
    givens = "u : real | best(c) = argmin((u - c)^2 + u^2, u) | root(c) = solve(2*u + c = 1, u)"
    assert exact("argmin((best(u) - 1)^2 + u^2, u)", givens) == "2/5"
    assert exact("solve(best(u) + u = 3, u)", givens) == "2"
    assert exact("solve(root(root(u)) = 2, u)", givens) == "7"


def test_a_nonlinear_search_takes_the_unknown_of_an_outer_one_for_a_constant():
    givens = "x, y : positive | best = argmin(x + y/x, x)"
    assert exact("[solve(best = 3, y), argmin((best - 2)^2, y)]", givens) == "[9, 4]"


def test_at_holds_a_defined_name_while_an_iteration_changes_what_it_reads():
    text = "w = 2\nc = 2*w\nR = at(iterate(w = w + c for t in 1..2), c = c)\nfind R, diff(R, w), solve(R = 5, w)"
    assert [answer.exact for answer in derive.parse(text).solve().answers] == [10, 5, 1]

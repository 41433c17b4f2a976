from fractions import Fraction

import pytest

import derive
from tests.sheets import answer, exact, fractions, solve


def test_a_given_is_used_where_the_others_leave_it_open():
    record = solve("use neuron\nz = [0.8]\ny = [1]\nb = [0.5]\nfind z, b").record()
    assert [found["exact"] for found in record["answers"]] == [["4/5"], ["4/125"]]
    assert record["conflicts"] == [{"line": 4, "name": "b"}]


def test_a_given_does_not_cut_the_chain_rule():
    assert exact("hcat(b, d')", "use neuron\nA = [[1, 2]]\nb = [0.5]") == "[[1/2, 1/2, 1, 1/2]]"


@pytest.mark.parametrize(
    "expression",
    ["at(b, w = [1, 2, 3])", "iterate(w = w_next for t in 1..2)", "argmin(f, w)", "diff(at(f, w = eta*w), eta)"],
)
def test_what_a_used_given_depends_on_cannot_change(expression):
    with pytest.raises(derive.SheetError, match="changes w, but z depends on w"):
        answer(expression, "use neuron\nz = [0.8]\ny = [1]")


def test_a_used_given_can_itself_change():
    assert fractions("at(b, z = [0.5])", "use neuron\nz = [0.8]\ny = [1]") == [Fraction(1, 8)]


@pytest.mark.parametrize("condition", ["w < 5", "margin > 0"])
def test_a_filter_on_the_state_of_an_iteration_is_refused(condition):
    with pytest.raises(derive.SheetError, match="at the start or at each step"):
        answer(f"iterate(w = w + t for t in 1..10 if {condition})", "w = 0\nmargin = 5 - w")


def test_an_eigenvalue_has_a_second_derivative():
    # The greater eigenvalue is (t + 3 + sqrt((t - 3)^2 + 16))/2.
    assert exact("diff(eigenvalues([[t, 2], [2, 3]])[1], t, 2)", "t = 0") == "8/125"

from fractions import Fraction

import pytest

from derive.core import build
from derive.core.errors import SheetError
from derive.core.unparse import unparse
from derive.solve.evaluator import Evaluator
from tests.calculus.differences import read


def test_a_given_is_used_where_the_others_leave_it_open():
    evaluator, node = read("use neuron\nz = [0.8]\ny = [1]\nb = [0.5]", "b")
    assert (evaluator.derived.used_givens, evaluator.derived.compared_givens) == (("z",), ("b",))
    assert evaluator.value(node).fractions() == [Fraction("0.032")]


def test_a_given_does_not_cut_the_chain_rule():
    evaluator, node = read("use neuron\nA = [[1, 2]]\nb = [0.5]", "d")
    assert evaluator.derived.used_givens == ("b",)
    assert evaluator.value(node).fractions() == [Fraction(1, 2), 1, Fraction(1, 2)]


@pytest.mark.parametrize(
    "expression",
    ["at(b, w = [1, 2, 3])", "iterate(w = w_next for t in 1..2)", "argmin(f, w)", "diff(at(f, w = eta*w), eta)"],
)
def test_what_a_used_given_depends_on_cannot_change(expression):
    evaluator, node = read("use neuron\nz = [0.8]\ny = [1]", expression)
    with pytest.raises(SheetError, match="changes w, but z depends on w"):
        evaluator.derived.lower(node)


def test_a_used_given_can_itself_change():
    evaluator, node = read("use neuron\nz = [0.8]\ny = [1]", "at(b, z = [0.5])")
    assert evaluator.value(node).fractions() == [Fraction(1, 8)]


def test_dependencies_come_first_and_stop_at_what_is_rebound():
    evaluator, node = read("a : real\nb = a + 1\nc = b^2\ne : real", "at(c, b = e)")
    assert set(evaluator.derived.depends_on(node)) == {"c", "e"}
    assert evaluator.derived.depends_on(build.name("c")) == ("a", "b", "c")


def test_unfolding_keeps_what_it_is_told_to():
    evaluator, node = read("a : real\nb = a + 1\nc = b^2", "diff(c, a)")
    assert unparse(evaluator.derived.unfold(node)) == "2*(a + 1)"
    assert unparse(evaluator.derived.unfold(node, keep=["b"])) == "2*b"


@pytest.mark.parametrize(
    ("expression", "expected"),
    [("diff(x^p, x)", [12]), ("grad(sum(w[i] for i in 1..p), w)", [1, 1, 1]), ("features(k, x)", [8])],
)
def test_other_givens_give_other_values(expression, expected):
    evaluator, node = read("x = 2\np = 2\nw = [1, 2, 3]\nk(u, v) = (u*v)^p", expression)
    evaluator.value(node)
    changed = evaluator.derived.with_givens({"p": build.number(3)})
    assert Evaluator(changed).value(node).fractions() == expected


def test_what_is_differentiated_is_found_through_definitions():
    evaluator, node = read("x = 2\ng = diff(log(x), x)", "g + at(diff(sqrt(x), x), x = 4)")
    assert list(map(unparse, evaluator.derived.differentiated(node))) == ["log(x)"]


@pytest.mark.parametrize("condition", ["w < 5", "margin > 0"])
def test_a_filter_on_the_state_of_an_iteration_is_refused(condition):
    evaluator, node = read("w = 0\nmargin = 5 - w", f"iterate(w = w + t for t in 1..10 if {condition})")
    with pytest.raises(SheetError, match="at the start or at each step"):
        evaluator.value(node)


def test_an_eigenvalue_has_a_second_derivative():
    # The greater eigenvalue is (t + 3 + sqrt((t - 3)^2 + 16))/2.
    evaluator, node = read("t = 0", "diff(eigenvalues([[t, 2], [2, 3]])[1], t, 2)")
    assert unparse(evaluator.value(node).exact()) == "8/125"

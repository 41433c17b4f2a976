"""What `Derived` and the tables of rules offer to the rest of the engine."""

import pytest

from derive.core.functions import FUNCTIONS
from tests.calculus.differences import assert_right
from tests.calculus.test_rules import SHEET
from tests.internals import Evaluator, build, opened, unparse


def test_dependencies_come_first_and_stop_at_what_is_rebound():
    evaluator, node = opened("at(c, b = e)", "a : real\nb = a + 1\nc = b^2\ne : real")
    assert set(evaluator.derived.depends_on(node)) == {"c", "e"}
    assert evaluator.derived.depends_on(build.name("c")) == ("a", "b", "c")


def test_unfolding_keeps_what_it_is_told_to():
    evaluator, node = opened("diff(c, a)", "a : real\nb = a + 1\nc = b^2")
    assert unparse(evaluator.derived.unfold(node)) == "2*(a + 1)"
    assert unparse(evaluator.derived.unfold(node, keep=["b"])) == "2*b"


@pytest.mark.parametrize(
    ("expression", "expected"),
    [("diff(x^p, x)", [12]), ("grad(sum(w[i] for i in 1..p), w)", [1, 1, 1]), ("features(k, x)", [8])],
)
def test_other_givens_give_other_values(expression, expected):
    evaluator, node = opened(expression, "x = 2\np = 2\nw = [1, 2, 3]\nk(u, v) = (u*v)^p")
    evaluator.value(node)
    changed = evaluator.derived.with_givens({"p": build.number(3)})
    assert Evaluator(changed).value(node).fractions() == expected


def test_what_is_differentiated_is_found_through_definitions():
    evaluator, node = opened("g + at(diff(sqrt(x), x), x = 4)", "x = 2\ng = diff(log(x), x)")
    assert list(map(unparse, evaluator.derived.differentiated(node))) == ["log(x)"]


def test_each_smooth_function_has_a_derivative():
    assert {name for name, f in FUNCTIONS.items() if not f.derivative and not f.order} == {"max", "min", "factorial"}


@pytest.mark.parametrize("function", [name for name, f in FUNCTIONS.items() if f.derivative and f.order < 3])
def test_slope_of_each_function(function):
    assert_right(SHEET, (f"jacobian({function}(v.^2/2 + 0.1), v)"))


def test_a_derivation_names_each_rule():
    evaluator, node = opened("diff(x^2*exp(sin(x)), x)", "x : real")
    (step,) = evaluator.derived.derivation(node)
    rules = ["".join(link.rule) for link in step.links]
    assert rules[:3] == ["product rule", "power rule; chain rule", "derivative of sin"]

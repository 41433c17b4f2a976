import pytest

from derive.algebra.simplify import Simplifier, simplify
from derive.algebra.simplify.cancel import Canceller
from tests.calculus.differences import BITS, are_close
from tests.fuzz.routes import ordinary_sheets
from tests.internals import opened, unparse

SYMBOLS = "x, y : real\nu, v : vector(n)\nA : matrix(n, n)\nS : matrix(n, n), symmetric"


@pytest.mark.parametrize(
    ("typed", "expected"),
    [
        ("x + 0 - (x - 2*y)", "2*y"),
        ("u - u", "zeros(n)"),
        ("(u + 1) - u", "ones(n)"),
        ("(1 - x)/(x - 1)", "-1"),
        ("0.5*x*0.5", "0.25*x"),
        ("(A*u)'*eye(n)", "u'*A'"),
        ("A*u + A*v", "A*(u + v)"),
        ("S'*inv(S)*u", "u"),
        ("[2*u[i]*v[i] for i in 1..n]", "2*u .* v"),
        ("sum(x for i in 1..n)", "n*x"),
        ("(u .* exp(v))[2]", "u[2]*exp(v[2])"),
        ("9^9^9", "9^387420489"),
        ("x/0", "x/0"),
    ],
)
def test_form(typed, expected):
    evaluator, node = opened(typed, SYMBOLS)
    assert unparse(simplify(node, evaluator.sheet)) == expected


def test_a_filter_keeps_what_it_guards():
    evaluator, node = opened("1 + sum(log(s) for i in 1..2 if s > 0)", "s = -1")
    assert evaluator.value(Simplifier(evaluator.sheet).visit(node)).fractions() == [1]


def test_value_and_size_are_kept():
    for text in ordinary_sheets(250):
        evaluator, node = opened(*text.rsplit("answer = ", 1)[::-1])
        node = evaluator.derived.lower(node)
        before, after = evaluator.value(node), evaluator.value(Canceller(Simplifier(evaluator.sheet)).visit(node))
        assert (before.rows, before.cols) == (after.rows, after.cols), text
        assert are_close(before.balls(BITS), after.balls(BITS)), text

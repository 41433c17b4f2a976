import pytest

from derive.refute.edits import edits
from tests.internals import checked, unparse


def tree(text):
    return checked(f"A, B : matrix(n, n)\nx, y : vector(n)\nc : real\nfind {text}").finds[0].node


@pytest.mark.parametrize(
    ("before", "kind", "after"),
    [
        ("A*x - y", "sign", "A*x + y"),
        ("A*(x - y)", "sign", "-A*(x - y)"),
        ("-A*x", "sign", "A*x"),
        ("-A*x", "factor", "-(2*A)*x"),
        ("c*x/2", "factor", "c*x"),
        ("A*x + y", "term", "A*x"),
        ("A*x", "transpose", "A'*x"),
        ("A*B*x", "order", "B*A*x"),
        ("norm(x)", "power", "norm(x)^2"),
        ("inv(A)*x", "inverse", "A*x"),
        ("sum(x[i]*y[i] for i in 1..n)", "factor", "sum(y[i] for i in 1..n)"),
    ],
)
def test_each_kind_of_slip_is_one_edit_away(before, kind, after):
    assert (kind, unparse(tree(after))) in [(edit.kind, unparse(edit.tree)) for edit in edits(tree(before))]


def test_no_tree_comes_twice_and_a_variable_stays_a_name():
    start = tree("grad(x'*A*x, x) - (A + A')*x")
    trees = [edit.tree for edit in edits(start)]
    assert len({start, *trees}) == len(trees) + 1
    assert {node.args[1].name for edited in trees for node in edited.walk() if node.op == "grad"} == {"x"}

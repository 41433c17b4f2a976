"""Derivatives come out as a course writes them."""

import subprocess
import sys

import pytest

import derive
from tests.internals import opened, unparse
from tests.sheets import answer, fractions, sign

VECTORS = "u, y : vector(n)\nw : vector(d)\nX : matrix(d, n)\nE, B : matrix(n, n)\nt : real\np = softmax(u)"


def written(text, expression):
    evaluator, node = opened(expression, text)
    return unparse(evaluator.derived.formula(node.name) if node.op == "name" else evaluator.derived.lower(node))


@pytest.mark.parametrize(
    ("text", "expression", "expected"),
    [
        ("use neuron", "psi", "z .* (1 - z)"),
        ("use neuron", "b", "r .* psi"),
        ("use neuron", "d", "X'*b"),
        ("use neuron\nf = nll", "b", "r"),
        ("use neuron\nf = nll\nz = 1 ./ (1 + exp(-u))", "b", "r"),
        ("use neuron", "hessian(nll, w)", "X'*diag(psi)*X"),
        ("use network", "grad(L, W1)", "delta1*x'"),
        (VECTORS, "grad(norm(X'*w - y)^2/2, w)", "X*(X'*w - y)"),
        (VECTORS, "hessian(norm(X'*w - y)^2/2, w)", "X*X'"),
        (VECTORS, "grad(sum((w'*X[:, i])^2 for i in 1..n)/2, w)", "sum(w'*X[:, i]*X[:, i] for i in 1..n)"),
        (VECTORS, "grad(sum(u[i]^2 for i in 1..n), u)", "2*u"),
        (VECTORS, "jacobian(p, u)", "diag(p) - p*p'"),
        (VECTORS, "grad(-sum(y .* log(p)), u)", "sum(y)*p - y"),
        (VECTORS, "grad(u'*E*u/2, u)", "(E + E')*u/2"),
        (VECTORS, "grad(log(det(E)), E)", "inv(E)'"),
        (VECTORS, "diff(inv(E + t*B), t)", "-inv(E + t*B)*B*inv(E + t*B)"),
        (VECTORS, "diff(0.1*t^2, t)", "0.2*t"),
        ("w = [3, 2]", "grad((w[1] - 1)^2 + w[2]^3, w)", "[2*(w[1] - 1), 3*w[2]^2]"),
        ("w = [3, 2]", "hessian((w[1] - 1)^2 + (w[2] + 1)^2, w)", "[[2, 0], [0, 2]]"),
        ("x : vector(2)\nk(u, v) = (u'*v)^2", "features(k, x)", "[x[1]^2, sqrt(2)*x[1]*x[2], x[2]^2]"),
    ],
)
def test_form(text, expression, expected):
    assert written(text, expression) == expected


def test_a_name_that_is_rebound_does_not_stand_in_for_its_formula():
    text = "w = 3\ny = 1\ngap = w - y\nf = w^2/2 - w*y"
    assert fractions("at(diff(f, w), gap = 100)", text) == [2]


def test_a_spread_scalar_does_not_stand_in_for_the_scalar():
    assert written("s, t : real\nv = s + t*ones(3)", "diff(s^2/2 + s*t, s)") == "s + t"


@pytest.mark.parametrize("kernel", ["(u'*v + 1)^3", "(2*u'*v + c)^2", "u'*[[2, 1], [1, 2]]*v + (u'*v)^2"])
def test_a_feature_map_gives_its_kernel(kernel):
    text = f"a = [1, -2]\nb = [0.5, 3]\nc = 5\nk(u, v) = {kernel}"
    assert sign("features(k, a)'*features(k, b) - k(a, b)", text) == 0


@pytest.mark.parametrize(
    ("kernel", "reason"),
    [("exp(u'*v)", "not a polynomial"), ("u'*v - 1", "not a valid kernel"), ("(u'*v + 1)^900", "too large")],
)
def test_no_feature_map(kernel, reason):
    with pytest.raises(derive.SheetError, match=reason):
        answer("features(k, x)", f"x = [1, 2]\nk(u, v) = {kernel}")


def test_course_derivatives_do_not_import_sympy():
    script = (
        "import sys, derive; derive.parse('use neuron\\nf = nll').solve()['w_next']; sys.exit('sympy' in sys.modules)"
    )
    subprocess.run([sys.executable, "-c", script], check=True, timeout=120)

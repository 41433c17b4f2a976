"""An expression's normal form, and the tree written from it, have its value wherever it has one."""

import os
from random import Random

import numpy as np
import pytest

import derive
from derive.algebra.normal import rebuild, reduction, signs, translate
from derive.algebra.normal.normaliser import Normaliser
from derive.algebra.normal.poly import GiveUp
from derive.algebra.normal.readback import Writer
from derive.algebra.properties import conditions
from derive.prove.tactics.probe import NoValue
from tests.internals import Derived, checked
from tests.prove.expressions import DECLARATIONS, expression
from tests.prove.points import PolyValues, scenes

RANDOM_EXPRESSIONS = int(os.environ.get("DERIVE_FUZZ_EXPRESSIONS", 80))
RULES = {
    "roots": ["sqrt(a^2*b^4)", "sqrt(a*b)*sqrt(8)", "(a^2*p)^(3/2)", "sqrt(a^2 - 2*a + 1)", "1/sqrt(q + 1)/sqrt(2)"],
    "logs": ["log(a^2*b/p)", "log(12*exp(a) + 4*exp(2*a))", "exp(3*log(a) - b)", "log(prod(x))", "log2(8*p)"],
    "powers": ["a^n*a", "(-2*a*b)^(n + 1)", "q^(n - 1)", "p^(a + b)", "a^k/a", "factorial(n + 2)", "(-1)^(2*n + 1)"],
    "kinks": ["abs(a*b^3)/abs(a - 1)", "sign(a*b^2)", "max(a, b) - relu(a)", "(a >= b) + (k < n)", "ceil(a + k)"],
    "angles": ["sin(a + 2*b)", "cos(a/2)*sin(a)", "tan(a - pi/3)", "sin(atan(a))", "erf(-a) + atan(1)"],
    "fractions": ["sum(sigmoid(x) .* sigmoid(y - x))", "tanh(a)^2", "sum(softmax(x) .* y)", "a^3/(a + b)/(a - 1)"],
    "ranges": [
        *("sum(i^3 for i in 0..n)", "sum(x[i + 1]*x[i] for i in 1..n - 1)", "sum(1/x[i] for i in 2..n)"),
        *("sum(A[i, j] for i in 1..n, j in 1..i - 1)", "sum(x[i] for i in 3..n)", "sum(x[i] for i in 1..n if i != k)"),
        *("prod(a*x[i]*i for i in 1..n)", "prod(w)", "prod(c[i] for i in 2..n)", "max(2*x + a)", "min(A)"),
    ],
    "blocks": ["vcat(1, x)'*w", "hcat(X, z)*w", "exp(vcat(x, 0))", "vcat(A, X)'*vcat(x, z)", "w[2..n + 1] - x"],
    "inverses": [
        *("inv(A*B)*A", "inv(a*A')", "inv(P + x*y')", "inv(diag(x))", "inv(X'*X + p*eye(n))*X'*X", "Q'*A*Q*inv(Q)"),
        *("inv(A + B)*A + inv(2*A + 2*B)'", "inv(X'*X + eye(n))*X' - X'*inv(X*X' + eye(m))", "A^-2*A^3"),
    ],
    "pseudo-inverses": ["pinv(X'*X)*X'", "pinv(x*y')", "X'*X*pinv(a*X)", "pinv(Q*A)*Q", "pinv(diag(x))", "S*pinv(S)*S"],
    "determinants": [
        *("det(a*A*inv(P))", "det(eye(m) + X*A*X')", "det(P + x*y')", "det(a*eye(n) + A*B)", "det(A*B + A*S)"),
        *("det(P + A)", "det(Q)^3", "det(vcat(hcat(P, X'), hcat(X, z*z')))", "rank(P*A*Q)", "rank(X'*X)"),
    ],
}


def comparisons(text, points=8):
    """Checks each form of the expression at each point where it has a value, and says at how many."""
    sheet = checked(f"{DECLARATIONS}\ne = {text}")
    node, count = Derived(sheet).unfold(sheet.node("e")), 0
    reader = translate.Translator(sheet, ctx := Normaliser())
    conditions.establish(reader, [node], [])
    m = reader.matrix(node)
    row, col = ctx.position(m.rows), ctx.position(m.cols)
    plain = m.at(row, col)
    forms = [plain, reduction.canonical(ctx, plain), rebuild.refresh(ctx, plain)]
    allowed = signs.sign(ctx, plain)
    try:
        written = Writer(ctx, sheet.symbols).matrix(m, settled=True)
    except GiveUp:
        written = node
    for scene in scenes(sheet, points):
        expected = scene.value(node)
        if expected is None or not expected.size or np.abs(expected).max() > 1e6:
            continue
        count += 1
        exact = scene.value(written)
        assert exact is None or np.allclose(exact, expected), (text, written, scene.arrays)
        assert all(signs.of_number(x) & allowed for x in expected.flat), (text, allowed, scene.arrays)
        for form in forms if exact is None or form_is_steady(text) else ():
            found = PolyValues(scene).array(form, row, col, expected.shape)
            assert np.allclose(found, expected, rtol=1e-5, atol=1e-5), (text, form, scene.arrays)
    return count


def form_is_steady(text):
    """Floating point cannot be trusted at a jump."""
    return not any(jump in text for jump in ("sign", "floor", " > ", " = ", "rank", "pinv", "sqrt", "^("))


@pytest.mark.parametrize("text", [text for texts in RULES.values() for text in texts])
def test_each_rule_keeps_the_value(text):
    assert comparisons(text, points=12) > 0


def test_random_expressions_keep_their_values():
    random, compared = Random(int(os.environ.get("DERIVE_FUZZ_SEED", 0))), 0
    for _ in range(RANDOM_EXPRESSIONS):
        text = expression(random, random.choice("sssvM"), random.choice((2, 3, 3)))
        try:
            compared += comparisons(text)
        except (GiveUp, derive.SheetError, NoValue, OverflowError):
            continue
    assert compared > 2 * RANDOM_EXPRESSIONS

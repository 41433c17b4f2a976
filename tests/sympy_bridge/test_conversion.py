import json

import pytest
import sympy

from derive.core.errors import SheetError
from derive.core.functions import FUNCTIONS
from derive.sympy_bridge import to_sympy as translation
from derive.sympy_bridge.conversion import from_sympy, to_sympy
from tests.internals import opened, unparse

SYMBOLS = {
    "s": ("real", "0.7"),
    "t": ("real", "-1.3"),
    "v": ("vector(n)", "[0.37, -1.21, 0.83]"),
    "w": ("vector(n)", "[1.13, 0.59, -0.47]"),
    "u": ("vector(m)", "[-0.61, 1.39]"),
    "A": ("matrix(m, n)", "[[0.31, -0.73, 1.07], [0.97, 0.23, -0.53]]"),
    "Q": ("matrix(n, n)", "[[1.91, 0.29, -0.41], [0.11, 1.49, 0.67], [-0.19, 0.43, 2.11]]"),
}
VALUES = {
    "s": sympy.Rational(7, 10),
    "t": sympy.Rational(-13, 10),
    **{
        name: sympy.ImmutableMatrix(json.loads(value)).applyfunc(sympy.nsimplify)
        for name, (kind, value) in SYMBOLS.items()
        if kind != "real"
    },
}
DECLARATIONS = "\n".join(f"{name} : {kind}" for name, (kind, _) in SYMBOLS.items()) + "\ntwice(x) = x + sin(x)"
GIVENS = "\n".join(f"{name} = {value}" for name, (_, value) in SYMBOLS.items())


def numbers(expression):
    """With the sizes and values put in, by SymPy alone."""
    sized = expression.xreplace(
        {
            symbol: {"m": sympy.S(2), "n": sympy.S(3)}[symbol.name]
            for symbol in expression.atoms(sympy.Symbol)
            if symbol.name in "mn" and not symbol.is_Dummy
        }
    )
    symbols = [symbol for symbol in sized.atoms(sympy.Symbol, sympy.MatrixSymbol) if symbol.name in VALUES]
    result = sized.xreplace({symbol: VALUES[symbol.name] for symbol in symbols}).doit()
    entries = result.as_explicit() if isinstance(result, sympy.MatrixExpr) else [result]
    return [float(entry.doit()) for entry in entries]


def assert_agrees(text, expression):
    symbolic, node = opened(expression, text)
    evaluator, same = opened(expression, f"{DECLARATIONS}\n{GIVENS}")
    translated = to_sympy(symbolic.derived.unfold(node, keep=VALUES), symbolic.sheet)
    assert numbers(translated) == pytest.approx(evaluator.value(same).floats())


def test_each_function_has_a_rule():
    assert translation.MAPS.keys() == FUNCTIONS.keys()


@pytest.mark.parametrize("sizes", ["", GIVENS], ids=["symbolic sizes", "bound sizes"])
@pytest.mark.parametrize(
    "expression",
    [
        "A'*(A*v - u)",
        "v'*Q*w + norm(v)",
        "(v'*Q*Q*w)*(A*Q*v)",
        "sigmoid(v) .* (1 - sigmoid(v))",
        "v ./ w + v.^2 + max(v, 0) + (v > 0)",
        "sum(A) + prod(v) + max(v) + min(A)",
        "det(Q)*inv(Q)' + tr(Q)*Q^2",
        "pinv(A)*u",
        "diag(v)*diag(Q)",
        "hcat(A, u)*vcat(v, s)",
        "vcat(A[:, 2], A[2, 1..2]')",
        "sum(v[i]*A[:, i] for i in 1..n)",
        "sum(Q[i, j]*v[j] for i in 1..n, j in 1..n if j != i)",
        "prod(x + 2 for x in v)",
        "[u[i]*v[j] for i in 1..m, j in 1..n]",
        "sum(sum(v[i] for i in 1..n)*w[i] for i in 1..n)",
        "softmax(v)",
        "hessian(sum(sigmoid(A*v)), v)",
    ],
)
def test_agrees_with_evaluation(sizes, expression):
    assert_agrees(f"{DECLARATIONS}\n{sizes}", expression)


def test_a_gradient_is_a_matrix_expression():
    evaluator, node = opened("gradient", "use regression")
    d, n = sympy.symbols("d n", integer=True, positive=True)
    X, w, y = sympy.MatrixSymbol("X", d, n), sympy.MatrixSymbol("w", d, 1), sympy.MatrixSymbol("y", n, 1)
    assert to_sympy(evaluator.derived.unfold(node), evaluator.sheet).expr.doit() == X * (X.T * w - y)


def test_declared_signs_are_kept():
    evaluator, node = opened("sqrt(x^2)", "x : positive")
    assert to_sympy(node, evaluator.sheet) == sympy.Symbol("x", positive=True)


def test_reading_back():
    x = sympy.Symbol("x")
    assert unparse(from_sympy(1 - 3 * sympy.exp(-x) / (2 * sympy.sqrt(x)))) == "1 - 3*exp(-x)/(2*sqrt(x))"
    with pytest.raises(SheetError, match="cannot write"):
        from_sympy(sympy.LambertW(x))

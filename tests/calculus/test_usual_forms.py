"""Small derivatives are taken entry by entry, and results are left as a textbook leaves them."""

import pytest

from tests.calculus.differences import assert_lines_true
from tests.sheets import printed, solve

# The sheet's symbols, numbers for them, the question, and what its page must show.
CASES = [
    ("x : vector(3)", "x = [1, -2, 5]", "h = x[1]*sum(x[1..2].^2)\nfind hessian(h, x)", "h = x₁³ + x₁x₂²"),
    ("x : vector(3)", "x = [1, -2, 5]", "f = vcat(x[3]*x[1..2], x'*x)\nfind jacobian(f, x)", "∂f₃/∂x₂"),
    ("X : matrix(2, 2)", "X = [[1, 2], [3, 5]]", "f = X[1, 1]^3 + tr(X*X)\nfind grad(f, X)", "∂f/∂X₂₁"),
    ("x, a : real", "x = 2\na = 3", "find diff(sin(a*x), x)", "a cos(ax)"),
    ("x : real", "x = 2", "find diff(1/sqrt(x^2 + 1), x)", "= −x/(x² + 1)^(3/2)"),
    (
        "A, H : matrix(2, 2)\nt : real",
        "A = [[1, 2], [3, 5]]\nH = [[0, 1], [-1, 4]]\nt = 2",
        "find at(diff((A + t*H)^3, t), t = 0)",
        "HA² + AHA + A²H",
    ),
    (
        "A, B : matrix(n, n)\nx : vector(n)",
        "A = [[1, 2], [3, 5]]\nB = [[0, 1], [-1, 4]]\nx = [2, 7]\nn = 2",
        "find grad((A*x)'*(B*x), x)",
        "(BᵀA + AᵀB)x",
    ),
    (
        "A : matrix(n, m)\nx : vector(n)",
        "A = [[1, 2], [3, 5]]\nx = [2, 7]\nn = 2\nm = 2",
        "find jacobian(x'*A, x)",
        "xₖAₖᵢ",
    ),
    (
        "W : matrix(m, n)\nx : vector(n)",
        "W = [[1, 2], [3, 5]]\nx = [2, 7]\nn = 2\nm = 2",
        "find jacobian(W*x, W)",
        "δₖᵢx",
    ),
    (
        "a, g : vector(M)",
        "a = [1, 2, 6]\ng = [3, -1, 2]\nM = 3",
        "mu = mean(a)\nv = mean((a - mu).^2)\nz = (a - mu)/sqrt(v + 1)\nL = g'*z\nfind grad(L, a)",
        "(aᵢ − μ) = 0",
    ),
    ("x = [1, 3]", "x = [1, 3]", "f = x[2]*sum(x[1..2].^2)\nfind grad(f, x)", "f(1, 3) ="),
]


@pytest.mark.parametrize(("symbols", "numbers", "question", "shown"), CASES, ids=[case[3] for case in CASES])
def test_the_page_has_the_usual_form_and_is_true(symbols, numbers, question, shown):
    page = printed(f"{symbols}\n{question}")
    assert shown in page
    assert "⋮" not in page and "(I" not in page
    assert_lines_true(solve(f"{symbols}\n{question}"), numbers)

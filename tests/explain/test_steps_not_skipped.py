"""The step that earns the marks is on the page, and no line says nothing."""

import pytest

from tests.explain.audit import Audit
from tests.sheets import one_line, solve

SQUARE = "X : matrix(2, 2) | A = [1, 2; 3, 5] | B = [1, 0; 2, 1]"
ONTO = "a, b : vector(n) | q = dot(a, b)/dot(b, b)*b | assume norm(b) = 5 | assume norm(q) = 2"
SCORES = "X : matrix(m, n) | w, z : vector(n)"
PAGES = [
    ("X : matrix(2, 2) | Q = [3/5, 0; 4/5, 0; 0, 1] | R = solve(Q*X = [3, 6; 4, 8; 0, 1], X) | find R", "QᵀQ = I₂"),
    (f"{SQUARE} | find solve(A*X*B = A', X)", "X = A⁻¹AᵀB⁻¹"),
    (
        "X : matrix(2, 2) | A = [1, 0, 1; 0, 1, 1] | find solve(X*A = [1, 2, 3; 0, 1, 1], X)",
        "rows of A are independent",
    ),
    (f"{SQUARE} | find solve(A*X + X*B = A, X)", "The only real solution is X = ["),
    (f"{SQUARE} | find solutions(A*X = eye(2), X)", "X = ⎡-5 2⎤"),
    ("X : matrix(2, 2) | find solutions(X*X = [1, 0; 0, 4], X)", "or X = ⎡1 0⎤"),
    ("X : matrix(2, 2) | find solutions([1, 1; 1, 1]*X = [1, 2; 1, 2], X)", "X = ⎡1 2⎤ + t₁⎡-1 0⎤"),
    ("x : vector(3) | A = [1, 1, 2; 0, 1, 1] | find solutions(A*x = 0, x)", "Solve for x Solve Ax = 0 by elimination"),
    ("x : vector(2) | f = exp(x[1]*x[2]) | find hessian(f, x)", "(∂/∂x₂) e^(x₁x₂) (product rule)"),
    ("x : vector(2) | f = sin(x[1]^2 + x[1]*x[2]) | find hessian(f, x)", "(2x₁ + x₂)² sin("),
    (f"{SCORES} | H = hessian(sum(log(1 + exp(X*w)))/m, w) | prove z'*H*z >= 0", "(the matrix is diagonal)"),
    ("p, q, r : real | prove det([p, 1, 2; 0, q, 3; 0, 0, r]) = p*q*r", "(cofactor expansion)"),
    (f"{ONTO} | find abs(dot(a, b))", "= (aᵀb)²/‖b‖²"),
    (f"{ONTO} | find dot(a, b)^2", "(rearrange the line above)"),
    ("u : vector(n) | w = 3*u | assume norm(w) = 6 | find norm(u)", "(‖cx‖ = |c| ‖x‖)"),
]


@pytest.mark.parametrize(("sheet", "line"), PAGES)
def test_page(sheet, line):
    solution = solve(sheet)
    assert line in one_line(solution)
    assert not Audit(solution).faults


def test_a_refutation_in_numbers_does_not_repeat_its_matrices():
    page = one_line(solve("Q = [1/sqrt(3); 1/sqrt(3); 1/sqrt(3)] | disprove Q*Q' = eye(3)"))
    assert "1/3 ≠ 1" in page
    assert "Here:" not in page
    assert "0.333" not in page

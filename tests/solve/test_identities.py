"""solve(… for all x, …), and unknowns that are not declared or that share the name of their result."""

import random

import pytest
import sympy

import derive
from derive.calculus import coefficients
from derive.core import build
from tests.explain.audit import Audit

FORMS = {
    "a square": """u, c1, c2 : real
        centre, rest = solve((u - c1)^2 + (u - c2)^2 = 2*(u - m)^2 + k for all u, m, k)
        find centre, rest
        check centre = (c1 + c2)/2
        check rest = (c1 - c2)^2/2""",
    "a phase": """u, h : real
        a, b = solve(cos(u - h) + sin(u)^2 = a*cos(u) + b*sin(u) + (1 - cos(2*u))/2 for all u, a, b)
        find a, b
        check [a, b] = [cos(h), sin(h)]""",
    "a rescaled sigmoid": """u : real
        a, b = solve(sigmoid(2*u) = a*tanh(u) + b for all u, a, b)
        find a, b
        check [a, b] = [1/2, 1/2]""",
    "the trapezium rule": """m, k : real
        a, b = solve(integral(m*u + k, u, 0, 3) = a*k + b*(3*m + k) for all [m, k], a, b)
        find a, b
        check [a, b] = [3/2, 3/2]""",
    "unequal variances": """u : real
        v : positive
        a, b = solve(exp(-u^2/v)/sqrt(v)/(exp(-u^2) + exp(-u^2/v)/sqrt(v)) = sigmoid(a*u^2 + b) for all u, a, b)
        find a, b
        check [a, b] = [1 - 1/v, -log(v)/2]""",
    "a quadratic form": """B : matrix(k, d)
        t : vector(k)
        u, m : vector(d)
        Q : matrix(d, d), symmetric
        Q1, m1, c1 = solve(norm(B*u - t)^2 + u'*u = (u - m)'*Q*(u - m) + c for all u, Q, m, c)
        find Q1, m1
        check Q1 = B'*B + eye(d)
        check m1 = inv(B'*B + eye(d))*B'*t""",
    "a covariance": """B : matrix(k, d)
        u, g, m : vector(d)
        S : matrix(d, d), positive definite
        S1, m1, c1 = solve(norm(B*u)^2 + u'*u - 2*g'*u = (u - m)'*inv(S)*(u - m) + c for all u, S, m, c)
        find S1, m1
        check S1 = inv(B'*B + eye(d))
        check m1 = S1*g""",
    "logarithms": """u, shape, rate : positive
        e1, e2, A = solve(rate^shape*u^(shape - 1)*exp(-rate*u) = exp(e1*log(u) + e2*u - A) for all u, e1, e2, A)
        find e1, e2, A
        check [e1, e2, A] = [shape - 1, -rate, -shape*log(rate)]""",
    "log-odds": """u : real
        r0, r1 : positive
        f(r) = r*exp(-r*u)
        w, b = solve(f(r1)/(f(r0) + f(r1)) = 1/(1 + exp(-w*u - b)) for all u, w, b)
        find w, b
        check [w, b] = [r0 - r1, log(r1/r0)]""",
    "partial fractions": """a, b = solve(1/(u*(u + 2)) = a/u + b/(u + 2) for all u, a, b)
        find a, b
        check [a, b] = [1/2, -1/2]""",
    "a label": """y : real
        q : positive
        assume q < 1 and y*(1 - y) = 0
        e, A = solve(q^y*(1 - q)^(1 - y) = exp(e*y - A) for all y, e, A)
        find e, A
        check e = log(q/(1 - q))""",
    "two layers": """U : matrix(m, d)
        V : matrix(k, m)
        c : vector(m)
        u : vector(d)
        W : matrix(k, d)
        b : vector(k)
        W1, b1 = solve(V*(U*u + c) = W*u + b for all u, W, b)
        find W1, b1
        check W1 = V*U
        check b1 = V*c""",
    "a differential equation": """u : real
        y = a*sin(u) + b*cos(u)
        a, b = solve(diff(y, u) + 2*y = cos(u) for all u, a, b)
        find a, b
        check [a, b] = [1/5, 2/5]""",
}


@pytest.mark.parametrize("name", FORMS)
def test_a_form_is_matched_and_every_line_is_true(name):
    solution = derive.parse(FORMS[name]).solve()
    assert solution.status == 0
    assert "just when their coefficients do" in str(solution)
    assert Audit(solution).faults == []


@pytest.mark.parametrize("seed", range(6))
def test_coefficients_are_sympys(seed):
    draw, (x, y) = random.Random(seed).randint, sympy.symbols("x y")
    left = (draw(1, 4) * x + draw(-4, -1) * y + draw(1, 3)) * (x + draw(1, 4) * y + draw(-3, -1))
    right = "a*x^2 + b*x*y + c*y^2 + d*x + e*y + f"
    names = "a, b, c, d, e, f"
    solution = derive.parse(f"{names} = solve({left} = {right} for all [x, y], {names})\nfind {names}").solve()
    wanted = [sympy.Poly(left, x, y).coeff_monomial(term) for term in (x**2, x * y, y**2, x, y, 1)]
    assert [answer.exact for answer in solution.answers] == wanted


@pytest.mark.parametrize(
    ("sheet", "cause"),
    [
        ("x : real\nfind solve(sqrt(x^2) = x^k for all x, k)", "can't be compared"),
        ("x : real\na, b = solve(cos(x)^3 = a*cos(x) + b*cos(3*x) for all x, a, b)\nfind a", "can't be compared"),
        ("x : real\na, b = solve(x^2 = a*x + b for all x, a, b)\nfind a", "no real solution"),
        ("x : vector(2)\nassume sum(x) = 1\nfind solve(sum(x) = c for all x, c)", "ties x to an equation"),
        ("x : real\nfind solve(a*x = a*x for all x, a)", "whatever the unknowns are"),
        ("x : real\nfind solve(x = 1 for all x, x)", "listed twice"),
        ("x : real\nfind sum(x for all x)", "follows the equation in solve"),
        ("a, b = argmin((u - 1)^2, u)\nfind a", "1 result, but 2 names"),
        ("find argmin(u^2 + v^2, u, v)", "name them on a line of their own"),
        ("find argmin(p'*p, p where sum(p) = 1)", "nothing tells its size"),
    ],
)
def test_what_cannot_be_matched_is_refused(sheet, cause):
    with pytest.raises(derive.SheetError, match=cause):
        derive.parse(sheet).solve()


def test_a_wrong_coefficient_is_caught(monkeypatch):
    monkeypatch.setattr(coefficients, "_odds", lambda p: build.div(build.sub(build.ONE, p), p))
    with pytest.raises(derive.SheetError, match="derive itself is at fault"):
        derive.parse("x : real\nfind solve(1/(1 + exp(-2*x)) = sigmoid(a*x) for all x, a)").solve()


DATA = "X = [[1, 0], [1, 1], [1, 2]]\ny = [1, 2, 2]\nL = norm(X*w - y)^2\n"


@pytest.mark.parametrize(
    ("sheet", "exact"),
    [
        (DATA + "w = argmin(L, w)\nfind w, L", ["7/6", "1/2", "1/6"]),
        (DATA + "best = argmin(L, w)\nfind best", ["7/6", "1/2"]),
        ("A = [[2, 0], [0, 4]]\nfind solve(A*x = [1, 1], x)", ["1/2", "1/4"]),
        ("c = [3, 4]\nfind argmin(norm(w)^2, w where c'*w = 25)", ["3", "4"]),
        ("v = [1, 2, 6]\nfind argmin(sum((v - m).^2), m)", ["3"]),
        ("f(z) = z*t\nt = argmin((t - 3)^2 + f(3), t)\nfind t, f(1)", ["3/2", "3/2"]),
        ("t : nonnegative\nt = argmin((t + 1)^2, t)\nfind t", ["0"]),
        ("assume t >= 2\nt = argmin(t^2, t)\nfind t", ["2"]),
        ("q = x^2\nx = integral(q, x, 0, 3)\nfind x, q", ["9", "81"]),
    ],
)
def test_an_unknown_needs_no_declaration_and_no_name_of_its_own(sheet, exact):
    answers = derive.parse(sheet).solve().answers
    assert [entry for answer in answers for entry in answer.exact_entries()] == exact

"""Integrals, infinite sums, limits and Taylor polynomials, against quadrature and published values."""

import operator
from decimal import Decimal
from itertools import pairwise

import mpmath as mp
import pytest
import sympy
from scipy.integrate import quad

from tests.explain.audit import worked_steps
from tests.sheets import answer, check_verdicts, digits, one_line, parse, raises, solve

POINT = {"a": 1.7, "b": 2.3, "c": 1.2, "s": 0.8, "m": 0.4, "t": -0.6, "p": 0.35, "q": 0.6, "u": 0.3, "v": 0.2, "x": 0.7}
LETTERS = "a, b, c, s, p, q : positive | m, t : real | assume p < 1 and q < 1"
NORMAL = "exp(-(x - m)^2/(2*s))/sqrt(2*pi*s)"
GAMMA = "b^a*x^(a - 1)*exp(-b*x)/Gamma(a)"
BETA = "Gamma(a + b)/(Gamma(a)*Gamma(b))*x^(a - 1)*(1 - x)^(b - 1)"
LAPLACE = "exp(-abs(x - m)/b)/(2*b)"
POISSON, GEOMETRIC = "a^k*exp(-a)/factorial(k)", "(1 - p)^(k - 1)*p"
_OPERATIONS = {name: getattr(operator, name) for name in ("add", "sub", "mul", "neg", "pow")}
_OPERATIONS |= {"div": operator.truediv, "pi": lambda: mp.pi, "inf": lambda: mp.inf}
_OPERATIONS |= {"Gamma": mp.gamma, "abs": abs, "max": max, "min": min, "relu": lambda x: max(x, 0)}
_OPERATIONS |= {"sigmoid": mp.sigmoid, "<": operator.lt, ">": operator.gt, "cases": lambda c, a, b: a if c else b}


def truth(node, point):
    """The value by quadrature, by adding terms, or close to the limit."""
    if node.op == "number":
        return mp.mpf(node.value.numerator) / node.value.denominator
    if node.is_variable:
        return mp.mpf(point[node.name])
    if node.op not in ("integral", "series", "limit", "between"):
        name = node.function or node.relation or node.op
        return (_OPERATIONS.get(name) or getattr(mp, name))(*[truth(arg, point) for arg in node.args])
    ends = [truth(end, point) for end in node.args[2:]]

    def f(x):
        return truth(node.args[1], point | {node.args[0].name: x})

    def beside(end, other):
        with mp.workdps(120):
            return f(
                mp.sign(end) * mp.mpf(10) ** 20 if mp.isinf(end) else end + mp.sign(other - end) / mp.mpf(10) ** 20
            )

    if node.op == "series":
        return mp.fsum(f(ends[0] + k) for k in range(90))
    if node.op == "integral":
        return quad(lambda x: float(f(x)), *map(float, ends), epsabs=1e-9, limit=200)[0]
    return beside(ends[0], mp.inf) if node.op == "limit" else beside(*ends[::-1]) - beside(*ends)


def in_steps(report):
    """Each step whose case, if it has one, is that of POINT."""
    return [step for step in worked_steps(report) if step.links and all(truth(test, POINT) for test in step.supposes)]


@pytest.mark.parametrize(
    ("asked", "reason"),
    [
        (f"integral(x^3*{NORMAL}, x, -inf, inf)", "by parts"),
        (f"integral(exp(t*x)*{NORMAL}, x, -inf, inf)", "Complete the square"),
        (f"integral({NORMAL}*log({NORMAL}/exp(-x^2/c)), x, -inf, inf)", "the laws of logarithms"),
        (f"integral(relu(x)*{NORMAL}, x, -inf, inf)", "split at 0"),
        (f"integral(cos(t*x)*{NORMAL}, x, -inf, inf)", "Fourier"),
        ("integral(exp(-(log(x) - m)^2/s), x, 0, inf)", "substitute"),
        (f"integral({GAMMA}*log({GAMMA}), x, 0, inf)", "the Gamma integral"),
        ("integral(x^2*exp(-x^a), x, 0, inf)", "the Gamma integral"),
        (f"integral(x*{BETA}, x, 0, 1)", "the Beta integral"),
        (f"integral({BETA}*log(1 - x), x, 0, 1)", "the Beta integral"),
        ("integral((1 + x^2/a)^(-(a + 1)/2), x, -inf, inf)", "an even function"),
        (f"integral(abs(x - t)*{LAPLACE}, x, -inf, inf)", "both cases"),
        ("integral(x*exp(-a*x)*sin(x), x, 0, inf)", "by parts"),
        ("integral(x^(-a - 1), x, b, inf)", "the power rule"),
        ("integral(sigmoid(x), x, m, t)", "by substitution"),
        ("integral(1/((x + a)*(x + 2*a)), x, 0, 1)", "put in the limits"),
        ("integral(x*log(x), x, c, 0)", "by parts"),
        ("integral(if x < 1/2 then a*x else 1, x, 0, 1)", "split at 1/2"),
        ("integral(integral(a*u*v^2, v, 0, u), u, 0, c)", "from above"),
        (f"sum(k^2*{POISSON} for k in 0..inf)", "the exponential series"),
        (f"sum({POISSON} for k in 2..inf)", "the exponential series"),
        (f"sum({GEOMETRIC}*log({GEOMETRIC}/q^k) for k in 1..inf)", "the geometric series"),
        ("sum(p^k/k for k in 1..inf)", "the series of the logarithm"),
        ("limit((1 + t/x)^x, x, inf)", "l'Hôpital's rule"),
        ("limit((a*x + t)/(b*x + 1), x, inf)", "divide above and below"),
        ("limit(log(exp((a + 1)*x) + exp(a*x))/x, x, inf)", "the largest exponential"),
        ("limit((1 - cos(a*x))/x^2, x, 0)", "by continuity"),
    ],
)
def test_each_line_of_a_closed_form_is_true(asked, reason):
    solution = solve(f"{LETTERS} | find {asked}")
    (found,) = solution.answers
    assert found.finished
    assert reason in one_line(solution)
    true = truth(found.node, POINT)
    assert float(truth(found.closed_form(), POINT)) == pytest.approx(float(true), abs=1e-6)
    for step in in_steps(solution.report()):
        values = [true if line is found.node else truth(line, POINT) for line in step.lines]
        assert all(abs(a - b) < 1e-6 for a, b in pairwise(values)), step


@pytest.mark.parametrize(
    ("asked", "true"),
    [
        ("integral(x^x, x, 0, 1)", lambda: mp.nsum(lambda n: (-1) ** (n + 1) * n**-n, [1, 40])),
        ("integral(x/(exp(x) - 1), x, 0, inf)", lambda: mp.zeta(2)),
        ("integral(sin(x)/x, x, 2, 0)", lambda: -mp.si(2)),
        ("integral(x^(-0.9)*sqrt(1 - x), x, 0, 1/3)", lambda: mp.betainc(mp.mpf(1) / 10, 1.5, 0, mp.mpf(1) / 3)),
        ("integral(abs(sin(x)), x, 0, 4)", lambda: 3 + mp.cos(4)),
        ("integral(exp(-cosh(x)), x, -3, 3)", lambda: mp.quad(lambda x: mp.exp(-mp.cosh(x)), [-3, 0, 3])),
        ("sum(k^(-1.5) for k in 1..inf)", lambda: mp.zeta(1.5)),
        ("sum(1/factorial(k)^2 for k in 0..inf)", lambda: mp.besseli(0, 2)),
        ("sum(0.5^k*[[0, 1], [1, 0]]^k*[3, 0] for k in 1..inf)[2]", lambda: mp.mpf(2)),
    ],
)
def test_digits_are_correctly_rounded(asked, true):
    with mp.workdps(30):
        assert digits(asked) == [Decimal(mp.nstr(true(), 15))]


@pytest.mark.parametrize(
    ("asked", "message"),
    [
        ("integral(1/x^2, x, -1, 1)", "diverges"),
        ("integral(x/(1 + x^2), x, -inf, inf)", "diverges"),
        ("integral(cos(x), x, 0, inf)", "diverges"),
        ("integral(exp(-x)/x, x, 0, 1)", "diverges"),
        ("at(integral(exp(-a*x), x, 0, inf), a = -1)", "diverges"),
        ("sum(1/sqrt(k) for k in 1..inf)", "diverges"),
        ("sum((-2)^k for k in 0..inf)", "diverges"),
        ("sum(1/2^k for k in 0.5..inf)", "whole number"),
        ("limit(sign(x), x, 0)", "-1 from the left and 1 from the right"),
        ("limit(log(a), a, 0)", "tends to -∞"),
        ("limit(sin(x), x, inf)", "oscillates"),
        ("1 + inf", "only as a limit"),
        ("taylor(exp(m), m, 0, 1.5)", "whole number"),
    ],
)
def test_what_has_no_value_is_an_error(asked, message):
    with raises("SheetError", message):
        answer(asked, LETTERS)


@pytest.mark.parametrize(
    ("asked", "where"),
    [("integral(exp(-t*x), x, 0, inf)", ["t > 0"]), ("limit(x/(1 + t*x^2), x, inf)", ["t != 0"])],
)
def test_a_formula_carries_its_conditions(asked, where):
    assert answer(asked, LETTERS).record()["where"] == where


def test_a_formula_is_not_used_past_its_conditions():
    assert digits("at(integral(abs(x + a), x, 0, 1), a = -1/2)", LETTERS) == [Decimal("0.25")]
    assert digits("integral(exp(z*x), x, 0, 3)", "z = 0") == [3]
    assert check_verdicts(f"{LETTERS} | check integral(abs(x - t), x, 0, 1) = 1/2 - t") == ["wrong"]


def test_what_is_not_closed_is_unfinished():
    solution = solve(f"{LETTERS} | find integral(x^x*exp(a*x), x, 0, 1)")
    assert solution.status == 3
    assert "No closed form" in one_line(solution)


def test_a_limit_keeps_to_the_domain():
    assert digits("limit(abs(a)/a, a, 0)", LETTERS) == [1]
    assert digits("limit(sign(p - 1), p, 1)", LETTERS) == [-1]


def test_a_difference_quotient_of_a_declared_function_tends_to_its_derivative():
    checks = "check limit((f(x + h) - f(x - h))/h, h, 0) = 2*diff(f)(x) | check limit(f(x + h)/2, h, 0) = f(x)/2"
    assert check_verdicts(f"f : real -> real | x : real | {checks}") == ["right", "right"]
    assert not answer("limit(f(h)/h, h, 0)", "f : real -> real").finished


def test_a_limit_passes_through_a_sum_over_entries():
    renyi = "p : vector(n), positive | H = limit(log(sum(p.^a))/(1 - a), a, 1)"
    assert check_verdicts(f"{renyi} | assume sum(p) = 1 | check H = -sum(p .* log(p))") == ["right"]
    assert not solve(f"{renyi} | find H").answers[0].finished


def test_the_powers_of_a_matrix_settle_only_if_the_other_eigenvalues_are_small():
    chain = "P = [0.5, 0.5, 0; 0, 0.5, 0.5; 0.25, 0, 0.75]"
    assert digits("limit([1, 0, 0]'*P^k, k, inf)", chain) == [0.25, 0.25, 0.5]
    assert digits("limit(P^k, k, inf)", "P = [0.5, 7; 0, -0.9]") == [0] * 4
    for matrix in ("[0, 1; 1, 0]", "[1, 1; 0, 1]", "[1, 0; 0, 1.001]", "[0, -1; 1, 0]"):
        assert not answer("limit(P^k, k, inf)", f"P = {matrix}").finished


def test_integrals_over_a_vector_of_any_size():
    text = """
    S : matrix(d, d), positive definite
    x, m, y : vector(d)
    N = exp(-(x - m)'*inv(S)*(x - m)/2)/sqrt((2*pi)^d*det(S))
    check integral(x*x'*N, x, -inf, inf) = S + m*m'
    check integral(exp(y'*x)*N, x, -inf, inf) = exp(y'*m + y'*S*y/2)
    check integral(norm(x - y)^2, x, 0, 1) = d/12 + norm(y - 1/2)^2
    check integral(exp(-sum(abs(x))), x, -inf, inf) = 2^d
    check integral(sum(x.^2)^2, x, 0, 1) = d/5 + d*(d - 1)/9
    check integral(norm(x)^2*N, x, -inf, inf) = tr(S)
    """
    assert check_verdicts(text) == ["right"] * 5 + ["wrong"]
    given = "A = [[2, 1], [1, 3]] | x : vector(2)"
    by_entries = "integral(integral(u*v*exp(u - u^2 - u*v - 3*v^2/2), u, -inf, inf), v, -inf, inf)"
    assert digits("integral(x[1]*x[2]*exp(x[1] - x'*A*x/2), x, -inf, inf)", given) == digits(by_entries)


def test_derivatives_pass_under_the_sign():
    with mp.workdps(30):
        true = mp.diff(lambda z: mp.quad(lambda x: mp.sin(z * x * x), [z, z * z]), 2)
    assert digits("diff(integral(sin(z*x^2), x, z, z^2), z)", "z = 2") == [Decimal(mp.nstr(true, 15))]
    assert digits("diff(integral(x*(x < z), x, 0, 1), z)", "z = 0.25") == [Decimal("0.25")]
    with raises("Unsettled", "only where"):
        answer("diff(integral(z^2*exp(-z*x), x, 0, inf), z)", "z = 0")


@pytest.mark.parametrize(
    ("claim", "verdict"),
    [
        ("diff(integral(f(x), x, 0, t^2), t) = 2*t*f(t^2)", "proved"),
        ("diff(integral(f(x), x, t, 1), t) = f(t)", "refuted"),
        ("integral(f(x), x, m, t) + integral(f(x), x, t, 1) = integral(f(x), x, m, 1)", "proved"),
        ("integral(f(x)^2, x, 1, t) >= 0", "refuted"),
        ("integral(diff(f(x), x) + t, x, 0, 1) = f(1) - f(0) + t", "proved"),
        (r"$\int_0^\infty x^2 e^{-ax}\,dx = \frac{2}{a^3}$", "proved"),
        (r"$\sum_{k=1}^{\infty} p^k = \frac{1}{1 - p}$", "refuted"),
        (r"$\lim_{n \to \infty} n \log(1 + t/n) = t$", "proved"),
    ],
)
def test_claims(claim, verdict):
    assert solve(f"{LETTERS} | f : real -> real | prove {claim}").record()["claims"][0]["verdict"] == verdict


def test_a_taylor_polynomial_rises_in_degree():
    assert "T = 1 + x/2 − x²/8 + x³/16" in one_line(solve("x : real | T = taylor(sqrt(1 + x), x, 0, 3) | find T"))
    text = "w, c : vector(d) | check taylor(exp(c'*w), w, 0, 2) = 1 + c'*w + (c'*w)^2/2"
    assert check_verdicts(text) == ["right"]


def test_generated_code_and_sympy():
    sheet = parse("a : positive | closed = integral(x*exp(-a*x), x, 0, inf) | rough = integral(x^(a*x), x, 0, 1)")
    true = mp.quad(lambda x: x ** (2 * x), [0, 1])
    assert sheet.lambdify("closed")(a=2) == 0.25
    assert sheet.lambdify("rough")(a=2) == pytest.approx(float(true))
    assert sheet.lambdify("rough", backend="mpmath")(a=2) == pytest.approx(true)
    assert sheet.sympy("closed").doit() == 1 / sympy.Symbol("a", positive=True, real=True) ** 2


@pytest.mark.parametrize(("formula", "value"), [("total", 2), ("1/total", 0.5), ("total > 1", 1)])
def test_a_closed_form_is_an_error_outside_its_conditions(formula, value):
    sheet, module = parse(f"v : vector(n) | total = sum(norm(v)^k for k in 0..inf) | asked = ({formula})"), {}
    exec(sheet.code(), module)
    for function in (sheet.lambdify("asked"), module["asked"]):
        assert function(v=[0.3, 0.4]) == pytest.approx(value)
        with pytest.raises(ValueError, match="a condition of the closed form fails"):
            function(v=[3, 4])

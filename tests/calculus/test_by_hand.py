"""The page works a derivative as a textbook does, and every line of it is true."""

from itertools import product

import pytest

import derive
from tests.calculus.differences import BITS, are_close, assert_lines_true, assert_right
from tests.explain.audit import worked_steps
from tests.internals import Evaluator, opened
from tests.sheets import solve

SYMBOLS = """t, c : real
s : positive
x, b : vector(n)
y : vector(m)
X : matrix(m, n)
A : matrix(n, n)
S : matrix(n, n), positive definite
v : vector(2)
"""
NUMBERS = """t = 0.3
c = 2
s = 1.5
x = [0.5, -1, 2]
b = [1, 3, -2]
y = [0.25, 0.75]
X = [[1, 2, -1], [0.5, -3, 0.25]]
A = [[2, 1, 0], [-1, 3, 1], [0.5, 0, 1]]
S = [[4, 1, 0], [1, 3, 1], [0, 1, 2]]
v = [0.7, -1.2]
n = 3
m = 2
"""
DEFINITIONS = "h = sigmoid(X*x)\np = softmax(X*x)\nC = S + s*eye(n)\nT = (exp(2*t) - 1)/(exp(2*t) + 1)\n"
CROSS_ENTROPY = "-sum(y .* log(h) + (1 - y) .* log(1 - h))/m"
# A derivative, what its page must show, and its `exact` in the JSON.
CASES = [
    ("diff(log(t^4)*sin(t^3), t)", ["product rule", "+ 3t² log(t⁴) cos(t³)"], None),
    ("diff(t^2/(1 + t), t)", ["quotient rule", "2t(1 + t) − t²"], "t*(t + 2)/(1 + t)^2"),
    ("diff(sigmoid(t), t)", ["by definition", "e⁻ᵗ/(1 + e⁻ᵗ)²"], "sigmoid(t)*(1 - sigmoid(t))"),
    ("diff(log(s^c*exp(-s)), s)", ["the laws of logarithms"], "c/s - 1"),
    ("diff(log(prod(s*exp(-s*x[i]) for i in 1..n)), s)", ["log(s) − sxᵢ"], "n/s - sum(x[i] for i in 1..n)"),
    ("diff(log(det(C)), s)", ["tr(C⁻¹ (∂C/∂s))"], "tr(inv(S + s*eye(n)))"),
    ("diff(b'*inv(C)*b, s)", ["derivative of an inverse"], None),
    ("diff(abs(t), t)", ["where t ≠ 0"], "sign(t)"),
    ("diff((t <= s)*t^2, t)", ["where t ≠ s"], "2*(t <= s)*t"),
    ("diff(p[1], x[2])", [], None),
    ("diff(exp(t^3 - t^2), t, 2)", ["(3t² − 2t) e^(t³−t²)"], "(9*t^4 - 12*t^3 + 4*t^2 + 6*t - 2)*exp(t^3 - t^2)"),
    ("diff((t^2 + 3)/(t - 2), t)", ["dt"], "(t^2 - 4*t - 3)/(t - 2)^2"),
    ("diff(t*sinh(t^2), t)", ["2t² cosh(t²) + sinh(t²)"], None),
    ("diff(cosh(t), t)", ["by definition", "= sinh(t)"], None),
    ("diff(sinh(t)/cosh(t), t)", ["quotient rule", "= 1/cosh(t)²"], None),
    ("diff(T, t)", ["quotient rule", "1 − T²"], None),
    ("diff(min(t, c), t)", ["Where t > c, we have min(t, c) = c", "no derivative where t = c"], None),
    ("diff(sum(exp(x) .* b), x[2])", ["only one term of the sum depends on x₂"], None),
    ("grad(-b'*log(softmax(x)), x)", ["the definition of softmax"], None),
    ("grad(-log(softmax(X'*y)[1]), X[:, 2])", ["only one term of the sum depends on"], None),
    ("grad(-log(softmax(X'*y)[2]), y)", ["the definition of softmax"], None),
    ("grad(sum(log(sigmoid(y'*X[:, j])) for j in 1..n), X[:, 3])", ["only one term", "(cancel)"], None),
    ("grad(sum(y'*X[:, j] for j in 2..n), X[:, 1])", [], None),
    ("grad(norm(X*x - y)^2, X[:, 1])", [], None),
    ("grad(norm(X[:, 1] - y)^2 + log(det(X*X')), X[:, 1])", [], None),
    ("grad(x'*S*x/2 + b'*x, x)", ["(dx)ᵀSx + xᵀS dx", "S is symmetric"], "S*x + b"),
    ("grad(norm(X*x - y)^2, x)", ["xᵀXᵀXx − 2yᵀXx + yᵀy", "2XᵀXx − 2Xᵀy"], None),
    ("grad(b'*x, x)", ["bᵢxᵢ", "only one term"], "b"),
    ("grad(x'*A*x, x)", ["(dx)ᵀAx + xᵀA dx", "its own transpose"], "(A + A')*x"),
    ("grad(norm(x - b), x)", ["(xₖ − bₖ)²"], "(x - b)/norm(x - b)"),
    ("grad(tr(S*A), A)", ["SᵢⱼAⱼᵢ", "the other terms are 0"], "S"),
    ("grad(log(det(A)), A)", ["cofactor"], None),
    ("diff(x*x', x[2])", ["(∂x/∂x₂)xᵀ"], None),
    ("jacobian(X*x, x)", ["Xᵢₖxₖ"], "X"),
    ("jacobian(sin(x), x)", ["depends on xᵢ alone"], "diag(cos(x))"),
    ("jacobian(x .* (A*x), x)", ["diag(Ax) dx + diag(x)A dx"], None),
    ("jacobian(inv(A + b*x')*b, x)", ["b(dx)ᵀ"], "-inv(A + b*x')*b*b'*inv(A + b*x')'"),
    ("grad(x'*(S + diag(x))^2*x, x)", ["diag(dx)v = diag(v) dx", "S is symmetric"], None),
    ("grad(log(det(A + x*x')), x)", ["the trace is cyclic"], None),
    ("grad(x'*A*x/(x'*x), x)", ["quotient rule"], None),
    (f"grad({CROSS_ENTROPY}, x)", ["(yᵢ/hᵢ)hᵢ(1 − hᵢ)", "(cancel)", "Xᵀ(h − y)"], "X'*(sigmoid(X*x) - y)/m"),
    (f"hessian({CROSS_ENTROPY}, x)", ["Xᵀ diag(h ⊙ (1 − h))X"], None),
    ("grad(-y'*log(p), x)", ["the logarithm of a softmax"], None),
    ("grad(-y'*log(p), X)", ["the logarithm of a softmax", "dX"], None),
    ("hessian(-y'*log(p), x)", ["Xᵀ(diag(p) − ppᵀ)X"], None),
    ("hessian(log(sum(exp(x))), x)", ["quotient rule"], None),
    ("jacobian(x/norm(x), x)", ["gradient of a norm"], None),
    ("grad(v[1]^2*v[2] + v[1]*v[2]^3, v)", ["∂v₁", "2v₁v₂ + v₂³", "partial derivatives"], None),
    ("grad(tr(A'*S*A), A)", ["(dA)ᵀSA + AᵀS dA", "tr(Mᵀ) = tr(M)", "tr(AᵀS dA) + tr(AᵀS dA)"], "2*(S*A)"),
    ("grad(b'*inv(A)*x, A)", ["A⁻¹ dA A⁻¹"], None),
    ("grad(norm(A*A' - S)^2, A)", ["derivative of a squared norm", "product rule"], None),
    ("grad(log(det(S)) - x'*inv(S)*x, S)", ["tr(S⁻¹ dS)"], None),
]
FORMULAS = [
    ("find x - inv(hessian(norm(x - b)^2/2, x))*grad(norm(x - b)^2/2, x)", "b"),
    ("find x - inv(S)*(S*x - b)", "inv(S)*b"),
    ("f = norm(X'*y - x)^2\nfind y - inv(hessian(f, y))*grad(f, y)", "inv(X*X')*X*x"),
    ("H = X'*inv(X*X')*X\nfind tr(H)", "m"),
    ("find sum(A .* S)", "tr(A'*S)"),
    ("find c*s^(c - 1)/s^c", "c/s"),
    ("find det(jacobian([v[1]*cos(v[2]), v[1]*sin(v[2])], v))", "v[1]"),
    ("assume sum(y) = 1\nu = X*x\nfind grad(-y'*log(softmax(u)), u)", "exp(X*x)/sum(exp(X*x)) - y"),
]


def solved(text):
    return derive.parse(SYMBOLS + DEFINITIONS + text).solve()


@pytest.mark.parametrize(("derivative", "shown", "exact"), CASES, ids=[case[0] for case in CASES])
def test_the_page_shows_the_rule(derivative, shown, exact):
    solution = solved(f"find {derivative}")
    page = " ".join(str(solution).split())
    assert [part for part in shown if part not in page] == []
    assert not any(part in page for part in ("0/", "⊘", "step("))
    assert exact is None or solution.record()["answers"][0]["exact"] == [exact]


@pytest.mark.parametrize("derivative", [case[0] for case in CASES if "X[:" not in case[0]])
def test_each_line_is_true(derivative):
    assert_right(NUMBERS + DEFINITIONS, derivative)


@pytest.mark.parametrize(("text", "exact"), FORMULAS)
def test_a_formula_is_stated_as_a_textbook_would(text, exact):
    assert solved(text).record()["answers"][0]["exact"] == [exact]


@pytest.mark.parametrize("text", [*[f"find {case[0]}" for case in CASES], *[case[0] for case in FORMULAS]])
def test_each_line_in_symbols_is_true_of_numbers(text):
    assert_lines_true(solve(SYMBOLS + DEFINITIONS + text), NUMBERS)


LABELS = "U : matrix(d, n) | v : vector(d) | o, w : positive integer | assume o <= n and w <= n and w != o | "
GRAPH = "a, b, c : real | q = a*b | r = q + c | f = r*q + a | find diff(f, q), diff(f, a)"


@pytest.mark.parametrize(
    ("text", "shown", "absent"),
    [
        (LABELS + "p = softmax(U'*v) | find grad(-log(p[o]), U[:, w])", "= p_w v (since w ≠ o)", "tr("),
        ("a, t : vector(N) | y = sigmoid(a) | E = -sum(t .* log(y)) | find grad(E, a)", "(tₖ/yₖ)yₖ(1 − yₖ)", "⊘"),
        ("w : vector(n) | J = norm(w) | find grad(J, w)", "‖w‖", "/J"),
        ("x : real | f = x*abs(x) | find diff(f, x)", "Where x < 0", "no derivative"),
        ("u : real | find det([[cosh(2*u), 1], [sinh(2*u), 2]])", "2 cosh(2u) − sinh(2u)", "e^"),
        ("x, y : real | f = x^2*y | find diff(f, x)", "∂f/∂x", "dx"),
        ("x, mu : real | f = (x - mu)^2 | find diff(f, x)", "df/dx", "∂"),
        ("x = [1, 2] | find grad(x[1]^2*x[2], x)", "at x = (1, 2)ᵀ", "dx"),
        (
            "s = [1, 2] | x : vector(2) | prove dot(x, s)/dot(s, s)*s = [x[1] + 2*x[2], 2*x[1] + 4*x[2]]/5",
            "Proved",
            "𝟏[",
        ),
        (GRAPH, "∂f/∂a = 1 + (∂f/∂q) (∂q/∂a)", "the definition"),
    ],
)
def test_the_form_of_the_working(text, shown, absent):
    page = " ".join(str(solve(text)).split())
    assert shown in page
    assert absent not in page


def test_a_long_jacobian_typed_as_columns_is_stated_by_its_entries():
    turned = "R(u) = [[cos(u), -sin(u)], [sin(u), cos(u)]] | f = R(c*sqrt(s^2 + t^2))*[s, t]"
    page = str(solve(f"c, s, t : real | {turned} | J = hcat(diff(f, s), diff(f, t)) | find J"))
    assert "∂" not in page.rpartition("Answer")[2]


def test_a_chain_shows_each_factor_with_its_size():
    page = " ".join(str(solved("z = X*x + y\nf = sin(z)\nfind jacobian(f, x)")).split())
    assert "size m × m" in page and "size m × n" in page and "(∂f/∂z) (∂z/∂x)" in page


@pytest.mark.parametrize(
    ("function", "shown"), [("M'", "Aᵀ + tS"), ("inv(M)", "product rule on"), ("M*M/tr(M)", "quotient rule")]
)
def test_a_directional_derivative_is_worked_and_ends_without_t(function, shown):
    text = f"f(M) = {function}\nfind at(diff(f(A + t*S), t), t = 0)"
    page = " ".join(str(solved(text)).split())
    assert shown in page and "tS" not in page.rpartition(" = ")[2]
    test_each_line_in_symbols_is_true_of_numbers(text)


def test_a_jump_is_a_condition_in_the_json():
    assert solved("find diff(sign(t - c)*t, t)").record()["answers"][0]["where"] == ["t != c"]


def test_a_matrix_is_not_taken_as_symmetric_where_it_is_given_other_values():
    text = "K : matrix(2, 2), symmetric\nC = K + eye(2)\ng = grad(log(det(C)), C)\nfind at(g, C = [[1, 2], [0, 1]])"
    assert derive.parse(text).solve().record()["answers"][0]["exact"] == ["1", "0", "-2", "1"]


def test_show_sets_how_a_derivative_prints():
    assert "ψ = φ′(u)" in str(derive.parse("use neuron\nA = [[1]]\nw = [0, 0]\nfind psi").solve())


@pytest.mark.parametrize("function", ["max(0, 1 - 2*t)", "t*abs(t - 1)", "min(t^2, 3)", "relu(-t)^2"])
def test_each_case_of_a_kink_is_true(function):
    solution = solve(f"t : real | f = {function} | find diff(f, t)")
    sentences = [step.caption for step in worked_steps(solution.report()) if step.caption[:1] == ("Where ",)]
    met = set()
    for point, sentence in product(("-3", "0.25", "2"), sentences):
        givens, _ = opened("t", f"t = {point}")
        evaluator = Evaluator(solution.derived, {"t": givens.value(givens.sheet.node("t"))})
        condition, *claims = (evaluator.value(part).fractions() for part in sentence if not isinstance(part, str))
        if condition == [1]:
            met.add(sentence)
            assert claims == [[1], [1]]
    assert len(met) == 2


def test_the_lines_for_a_typical_entry_are_true():
    solution = solve(SYMBOLS + "q = sigmoid(x) | E = -sum(b .* log(q) + (1 - b) .* log(1 - q)) | find grad(E, x)")
    givens, _ = opened("t", NUMBERS)
    evaluator = Evaluator(solution.derived, {name: givens.value(givens.sheet.node(name)) for name in "xbn"})
    (step,) = [step for step in worked_steps(solution.report()) if step.start and step.start.op == "diff"]
    entry = {free: givens.value(givens.sheet.node("c")) for free in step.start.free if free.op == "local"}
    assert len(step.links) > 3
    for link in step.links:
        assert are_close(*[evaluator.value(side, entry).balls(BITS) for side in (step.start, link.node)])

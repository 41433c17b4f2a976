import pytest
import sympy

from tests.sheets import answer, check_verdicts, exact, sign

ZEROS = [
    "tanh(1/2) - 2*sigmoid(1) + 1",
    "sigmoid(0.37) - 1/(1 + exp(-0.37))",
    "log(6) - log(2) - log(3)",
    "log(1 + exp(2)) - log(1 + exp(-2)) - 2",
    "log(sigmoid(3)) - log(1 - sigmoid(3)) - 3",
    "log2(12) - log2(3) - 2",
    "exp(log(2)/3 + log(4)/3) - 2",
    "2^pi*3^pi - 6^pi",
    "sqrt(2)*sqrt(3) - sqrt(6)",
    "sqrt(3 + 2*sqrt(2)) - 1 - sqrt(2)",
    "sqrt(exp(2) + 2*exp(1) + 1) - exp(1) - 1",
    "sum(softmax([0.1, 2.37, -3])) - 1",
    "sum(softmax([1, 2, 3]) - softmax([2, 3, 4]))",
    "sin(1)^2 + cos(1)^2 - 1",
    "sin(3) - sin(1)*cos(2) - cos(1)*sin(2)",
    "sin(pi/7) - cos(5*pi/14)",
    "cos(pi/5) - cos(2*pi/5) - 1/2",
    "sum(cos(2*pi*k/7) for k in 1..7)",
    "2*cos(pi/8)^2 - 1 - cos(pi/4)",
    "tan(pi/4) - 1",
    "erf(1) + erf(-1)",
    "factorial(1/2)^2 - pi/4",
    "norm([1, 2, 3]/norm([1, 2, 3])) - 1",
    "relu(log(4) - 2*log(2)) + abs(sqrt(8) - 2*sqrt(2))",
    "floor(log(8)/log(2)) - 3",
]


@pytest.mark.parametrize("expression", ZEROS)
def test_a_hidden_zero_is_found_and_a_near_one_is_not(expression):
    assert sign(expression) == 0
    assert sign(f"{expression} - exp(-2000)") == -1


@pytest.mark.parametrize(
    ("expression", "written"),
    [
        ("sigmoid(2)", "1/(1 + exp(-2))"),
        ("1 - sigmoid(2)", "1/(1 + exp(2))"),
        ("-log(sigmoid(2))", "log(1 + exp(-2))"),
        ("sqrt(8)", "2*sqrt(2)"),
        ("1/(1 + sqrt(2))", "sqrt(2) - 1"),
        ("(1 + sqrt(5))/2", "(sqrt(5) + 1)/2"),
        ("exp(1)*exp(2)", "exp(3)"),
        ("sigmoid(log(3))", "3/4"),
        ("cos(pi/6)", "sqrt(3)/2"),
        ("2^(10^6)", "2^1000000"),
        ("iterate(w = cos(w) for t in 1..100)", None),
    ],
)
def test_closed_forms(expression, written):
    assert exact(expression, "w = 1") == written


SYMBOLS = "a, b : real | s : positive | x : vector(2) | S : matrix(2, 2), symmetric | X : matrix(d, n) | w : vector(d)"


@pytest.mark.parametrize(
    ("expression", "written"),
    [
        ("(a + b)^2 - a^2 - b^2", "2*a*b"),
        ("(a^2 - b^2)/(a - b)", "a + b"),
        ("det(S)", "S[1, 1]*S[2, 2] - S[1, 2]^2"),
        ("sqrt(s^2)", "s"),
        ("log(s*exp(a))", "a + log(s)"),
        ("inv([[a, 1], [0, 1]])", "[[1/a, -1/a], [0, 1]]"),
        ("eigenvalues([[a, 1], [1, a]])", "[a + 1, a - 1]"),
        ("pinv([1, a])", "[[1/(a^2 + 1), a/(a^2 + 1)]]"),
        ("pinv([a, b])", "pinv([a, b])"),
        ("(a - 1)^2/2", "(a - 1)^2/2"),
        ("rank(S)", "rank(S)"),
        ("X'*w", "X'*w"),
    ],
)
def test_formulas(expression, written):
    assert exact(expression, SYMBOLS) == written
    assert answer(expression, SYMBOLS).decimal() is None


def test_symbols_that_cancel_leave_a_number():
    assert answer("sigmoid(a) + sigmoid(-a) + sum(softmax(x)) + a - a", SYMBOLS).decimal(1) == ["2.0"]


@pytest.mark.parametrize(
    ("left", "right", "verdict"),
    [
        ("diff(sigmoid(a), a)", "exp(a)/(1 + exp(a))^2", "right"),
        ("sqrt(a^2)", "a", "wrong"),
        ("sqrt(a*b)", "a*b", "wrong"),
        ("x'*S*x", "x'*S'*x", "right"),
        ("x", "x'", "wrong"),
    ],
)
def test_equal_formulas(left, right, verdict):
    assert check_verdicts(f"{SYMBOLS} | check {left} = {right}") == [verdict]


def test_an_assumption_keeps_samples_from_refuting():
    assert check_verdicts("a : real | assume a > 0 | check sqrt(a^2) = a") != ["wrong"]


def test_values_become_sympy_objects():
    x = sympy.Symbol("x")
    root = sympy.CRootOf(x**3 - 10 * x**2 + 29 * x - 23, 2)
    assert answer("eigenvalues([[2, 1, 0], [1, 3, 1], [0, 1, 5]])[1]").exact == root
    assert answer("[1/3, sqrt(8)]").exact == sympy.Matrix([sympy.Rational(1, 3), 2 * sympy.sqrt(2)])

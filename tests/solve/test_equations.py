import random

import pytest
from mpmath import cos, erf, exp, findroot, log, mpf, sqrt, tanh

from tests.sheets import raises
from tests.solve.searching import PARTS, SYMBOLS, answer, assert_digits, exact, floats, working


@pytest.mark.parametrize(
    ("search", "expected"),
    [
        ("solutions(x^3 = 3*x, x)", "[-sqrt(3), 0, sqrt(3)]"),
        ("solve(p^2 = 2, p)", "sqrt(2)"),
        ("solve(sigmoid(2*x - 1) = 0.9, x)", "log(3) + 1/2"),
        ("solve(log(x) + log(x - 1) = log(6), x)", "3"),
        ("solve(sqrt(x + 2) = x, x)", "2"),
        ("solve(x^(1/3) = 2, x)", "8"),
        ("solutions(abs(x - 1) + abs(x + 2) = 5, x)", "[-3, 2]"),
        ("solve(exp(x) = 1 + x, x)", "0"),
        ("solve((x^2 - 1)/(x - 1) = x^2 + 1, x)", "0"),
        ("solve(diff(x^2 - log(x), x) = 0, x)", "sqrt(2)/2"),
        ("n : integer\nsolve(2*n^2 = 3*n + 2, n)", "2"),
        ("a, b : real\nsolve(a*x + b = 0, x)", "-b/a"),
        ("a : positive\nsolve(p^2 = a, p)", "sqrt(a)"),
        ("A : matrix(n, n)\nb, v : vector(n)\nsolve(A*v = b, v)", "inv(A)*b"),
        ("solve([1, 2; 2, 4; 1, 0]*w = [1, 2, 1], w)", "[1, 0]"),
        ("solutions([1, 2; 2, 4]*w = [1, 2], w)", "[[1 - 2*t1, t1]]"),
        ("solutions([w'*w, w[1]*w[2]] = [5, 2], w)", "[[-2, -1], [-1, -2], [1, 2], [2, 1]]"),
        ("solutions(grad(w[1]^3 + w[2]^3 - 3*w[1]*w[2], w) = 0, w)", "[[0, 0], [1, 1]]"),
        ("solutions(grad(w[1]*exp(-w'*w), w) = 0, w)", "[[-sqrt(2)/2, 0], [sqrt(2)/2, 0]]"),
        ("solve([w[1]/w[2], w[1]*w[2] - 4*w[2]] = [1, 0], w)", "[4, 4]"),
    ],
)
def test_closed_form(search, expected):
    assert exact(SYMBOLS + search) == expected


@pytest.mark.parametrize(
    ("equation", "function", "starts"),
    [
        ("cos(x) = x", lambda x: cos(x) - x, [0.7]),
        ("exp(x) = 3*x", lambda x: exp(x) - 3 * x, [0.6, 1.5]),
        ("x*exp(-x) = 0.1", lambda x: x * exp(-x) - mpf(1) / 10, [0.1, 3.6]),
        ("2^x = x^2", lambda x: 2**x - x**2, [-0.8, 2, 4]),
        ("x*log(x) = -0.25", lambda x: x * log(x) + 0.25, [0.1, 0.7]),
        ("tanh(2*x) = x", lambda x: tanh(2 * x) - x, [-1, 0, 1]),
        ("erf(x/sqrt(2)) = 0.75", lambda x: erf(x / sqrt(2)) - 0.75, [1]),
        ("x^5 - x = 1/8", lambda x: x**5 - x - 0.125, [-1, -0.1, 1]),
        ("exp(x) + exp(-2*x) = 4", lambda x: exp(x) + exp(-2 * x) - 4, [-0.6, 1.4]),
        ("exp(-x^2) = exp(-(x - 2)^2/4)/2", lambda x: x**2 - (x - 2) ** 2 / 4 - log(2), [-2, 1]),
        ("log(x) = x/1000000", lambda x: log(x) - x / 10**6, [1, 1.66e7]),
        ("sqrt(x^2 + 1) - x = exp(x)/8", lambda x: sqrt(x**2 + 1) - x - exp(x) / 8, [1]),
    ],
)
def test_all_real_solutions(equation, function, starts):
    assert_digits(f"x : real\nsolutions({equation}, x)", lambda: (findroot(function, start) for start in starts))


@pytest.mark.parametrize("seed", range(40))
def test_no_sign_change_is_missed(seed):
    chance = random.Random(seed)
    weights = {part: chance.choice([-3, -2, -1, 1, 2, 3]) for part in chance.sample(list(PARTS), 3)}
    left = " + ".join(f"({weight})*{part}" for part, weight in weights.items())

    def function(x):
        return sum(weight * PARTS[part](x) for part, weight in weights.items()) - 0.37

    found = floats(f"x : real\nsolutions({left} = 0.37, x)")
    grid = [k / 50 + 0.003 for k in range(-1000, 1001)]
    changes = [a for a, b in zip(grid, grid[1:]) if function(a) * function(b) < 0]
    assert [root for root in found if abs(root) < 20] == pytest.approx(changes, abs=0.021)


def test_stationary_points_of_himmelblau():
    found = answer(SYMBOLS + "solutions(grad((w[1]^2 + w[2] - 11)^2 + (w[1] + w[2]^2 - 7)^2, w) = 0, w)")
    assert found.shape[0] == 9
    assert list(map(float, found.decimal(9)[:2])) == pytest.approx([-3.779310, -3.283186])


def test_a_system_with_one_unknown_in_terms_of_the_other():
    root = lambda: findroot(lambda x: exp(x) + x - 2, 0.5)  # noqa: E731
    assert_digits(SYMBOLS + "solve([exp(w[1]) - w[2], sum(w)] = [0, 2], w)", lambda: [root(), 2 - root()])


def test_the_likelihood_equations():
    text = "use neuron\nA = [[1], [2], [3], [4], [5]]\ny = [0, 1, 0, 1, 1]\nsolve(grad(nll, w) = 0, w)"
    assert floats(text) == pytest.approx([1.090426, -2.648587])


@pytest.mark.parametrize(
    ("search", "error", "message"),
    [
        ("solve(x^2 = 2, x)", "Undefined", r"2 solutions, x = -sqrt\(2\) and x = sqrt\(2\)"),
        ("solve(x^2 = -1, x)", "Undefined", "no real solution"),
        ("solve(p + 1 = 0, p)", "Undefined", "no real solution that is positive"),
        ("solve(exp(log(x)) = -1, x)", "Undefined", "no real solution"),
        ("solve(sum(w) = 1, w)", "Undefined", "infinitely many"),
        ("solutions(abs(x) = x, x)", "Undefined", "infinitely many"),
        ("solutions(sin(x) = 1/2, x)", "Unsettled", "infinitely many"),
        ("solve([exp(w[1]*w[2]), sin(w[1]) + cos(w[2])] = w, w)", "Unsettled", "can be certified"),
        ("solve(pinv([2, 1; 1, x])[1, 1] = 1, x)", "Unsettled", "can't be certified"),
    ],
)
def test_refusal(search, error, message):
    with raises(error, message):
        answer(SYMBOLS + search)


def test_the_steps_undo_each_function():
    steps = "σ(0.05x − 2.5) = 0.5 0.05x − 2.5 = 0 (invert the sigmoid) 0.05x = 2.5 x = 50"
    assert steps in working("x : real\nsolve(sigmoid(0.05*x - 2.5) = 0.5, x)")


@pytest.mark.parametrize(
    ("text", "answer"),
    [
        ("solve(eigenvalues([2, 1; 1, x])[1] = 4, x)", "7/2"),
        ("solve(tr(inv([2, 1; 1, 2] + p*eye(2))) = 3/4, p)", "1"),
        ("solve(argmin((x - 6)^2 + p*x^2, x) = 2, p)", "2"),
    ],
)
def test_the_unknown_may_pass_through_an_inverse_a_spectrum_or_a_fit(text, answer):
    assert exact(SYMBOLS + text) == answer


def test_a_vanishingly_small_term_does_no_harm():
    assert answer("sigmoid(1e300)").decimal(3) == ["1.000"]
    assert answer("solve(abs(x - exp(-1e30)) + x = 3, x)").decimal(3) == ["1.500"]

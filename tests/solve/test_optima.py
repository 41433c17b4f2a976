import random

import numpy
import pytest
from mpmath import exp, findroot, log, mpf, ncdf, npdf
from scipy import optimize

import derive
from tests.sheets import digits, raises
from tests.solve.searching import PARTS, SYMBOLS, answer, assert_digits, exact, floats, working

LINE = "[1, 1; 2, 1; 3, 1]*w"
NEURON = "use neuron\nA = {}\ny = {}\n"


@pytest.mark.parametrize(
    ("search", "expected"),
    [
        (f"argmin(norm({LINE} - [1, 2, 2])^2, w)", "[1/2, 2/3]"),
        (f"argmin(sqrt(mean(({LINE} - [1, 2, 2]).^2)), w)", "[1/2, 2/3]"),
        ("argmin(norm([1, 1; 2, 2]*w - [1, 3]), w)", "[7/10, 7/10]"),
        ("W : matrix(2, 2)\nargmin(norm([1, 1; 0, 1]*W - eye(2))^2, W)", "[[1, -1], [0, 1]]"),
        ("argmin(norm(w - [3, 1])^2 + pi*relu(w[1] + w[2])^2, w)", "[(2*pi + 3)/(2*pi + 1), (1 - 2*pi)/(2*pi + 1)]"),
        ("argmin(p^3 - 3*p, p)", "1"),
        ("argmin(x*log(x), x)", "exp(-1)"),
        ("argmax(x*exp(-x), x)", "1"),
        ("argmin(x^2/4 - cos(3*x), x)", "0"),
        ("argmax(x*sqrt(1 - x^2), x)", "sqrt(2)/2"),
        ("argmin(2*sqrt(1 + x^2) - x, x)", "sqrt(3)/3"),
        ("argmax(x/(1 + x^2), x)", "1"),
        ("argmax(7*log(x) + 3*log(1 - x), x)", "7/10"),
        ("argmax(sigmoid(x)*(1 - sigmoid(x)), x)", "0"),
        ("argmin(norm([1, 5, 2, 9, 4] - x, 1), x)", "4"),
        ("argmin(max(abs(1 - x*[1, 4])), x)", "2/5"),
        ("n : integer, positive\nargmin(n + 50/n, n)", "7"),
        ("c : nonnegative\nargmin((c + 1)^2, c)", "0"),
        ("k = [2, 0, 3]\nargmax(prod(p.^k*exp(-p) ./ factorial(k)), p)", "5/3"),
        ("argmax(sum(-([1, 2, 6] - w[1]).^2/(2*w[2]) - log(2*pi*w[2])/2), w)", "[3, 14/3]"),
        ("argmax(3*log(w[1]) + 5*log(w[2]) + 2*log(1 - sum(w)), w)", "[3/10, 1/2]"),
        ("argmax(log(w[1] - 5) + log(w[2] - w[1]) + log(11 - w[2]), w)", "[7, 9]"),
        ("argmin((1 - w[1])^2 + 100*(w[2] - w[1]^2)^2, w)", "[1, 1]"),
        ("argmin(sum(([1.5, 2.25, 2.625] - w[1] + w[1]*w[2].^[1, 2, 3]).^2), w)", "[3, 1/2]"),
        ("argmin(norm(w - [3, 0.5])^2/2 + norm(w, 1), w)", "[2, 0]"),
        (f"v : vector(2), nonnegative\nargmin(norm(at({LINE}, w = v) - [3, 2, 1])^2, v)", "[0, 2]"),
        ("a, b : real\nargmin((x - a)^2 + 3*(x - b)^2, x)", "(a + 3*b)/4"),
        ("a, b : positive\nargmax(a*log(x) + b*log(1 - x), x)", "a/(a + b)"),
        ("a, b : positive\nargmin(b*exp(x) + a*exp(-x), x)", "log(a/b)/2"),
        ("v : vector(n)\nargmin(sum((v - x).^2), x)", "sum(v)/n"),
        ("v : vector(n), positive\nargmax(sum(log(p) - p*v), p)", "n/sum(v)"),
        ("v : vector(n)\nargmax(sum(-v.^2/(2*p^2) - log(p)), p)", "sqrt(sum(v.^2)/n)"),
        ("A : matrix(n, n), positive definite\nb, v : vector(n)\nargmin(v'*A*v/2 - b'*v, v)", "inv(A)*b"),
    ],
)
def test_closed_form(search, expected):
    assert exact(SYMBOLS + search) == expected


@pytest.mark.parametrize("text", ["use regression\nw_star", "use gaussian\nw_hat"])
def test_least_squares_for_all_sizes(text):
    assert exact(text) == "inv(X*X')*X*y"


def test_a_linear_objective_gets_no_formula():
    assert exact("b, x : real\nargmin(b*x, x)") == "argmin(b*x, x)"


def test_logistic_fit():
    points, labels = [1, 2, 3, 4, 5], [0, 1, 0, 1, 1]

    def equations(slope, bias):
        residuals = [y - 1 / (1 + exp(-slope * x - bias)) for x, y in zip(points, labels)]
        return [sum(r * x for r, x in zip(residuals, points)), sum(residuals)]

    text = NEURON.format([[x] for x in points], labels)
    assert_digits(text + "argmin(nll, w)", lambda: findroot(equations, (1, -2.6)))
    assert_digits(text + "argmax(prod(z.^y .* (1 - z).^(1 - y)), w)", lambda: findroot(equations, (1, -2.6)))
    assert digits("at(grad(nll, w), w = argmin(nll, w))", text) == [0, 0]


def test_pareto_shape():
    text = "v = [2.5, 1.75, 3.25]\np : positive\nargmax(prod(p*v[i]^(-p - 1) for i in 1..3), p)"
    assert_digits(text, lambda: [3 / log(mpf(2.5) * 1.75 * 3.25)])


def test_the_global_one_of_many_local_minima():
    assert floats("x : real\nargmin(x^2/10 + sin(3*x), x)") == pytest.approx([-0.512214], abs=1e-6)
    assert floats(SYMBOLS + "argmin(sum(w.^4) - 4*prod(w) + w[1], w)") == pytest.approx([-1.085086, -1.027594])


def test_a_tail_in_which_erf_cancels():
    text = "x : real\nargmin(x*(1 + erf(x/sqrt(2)))/2, x)"
    assert_digits(text, lambda: [findroot(lambda x: ncdf(x) + x * npdf(x), -0.75)])


def test_what_a_symmetry_forces_is_exact():
    assert exact(NEURON.format("[[0, 0], [0, 1], [1, 0], [1, 1]]", [0, 1, 1, 0]) + "argmin(nll, w)") == "[0, 0, 0]"
    assert exact(NEURON.format("[[1], [2], [3], [4]]", [0, 1, 0, 1]) + "[2.5, 1]'*argmin(nll, w)") == "0"


def _softmax_loss(X, y, v):
    scores = X @ v.reshape(2, 2)
    return numpy.log(numpy.exp(scores).sum(axis=1)).sum() - scores[range(len(y)), y].sum() + v @ v


def _huber(r):
    return numpy.where(abs(r) <= 1, r * r / 2, abs(r) - 0.5).sum()


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize(
    ("search", "objective"),
    [
        (
            "argmin(sum(log(1 + exp(-(2*y - 1) .* (X*w)))) + w'*w, w)",
            lambda X, y, v: numpy.logaddexp(0, -(2 * y - 1) * (X @ v)).sum() + v @ v,
        ),
        ("argmin(sum(exp(X*w) - (y + 1) .* (X*w)), w)", lambda X, y, v: (numpy.exp(X @ v) - (y + 1) * (X @ v)).sum()),
        ("argmin(-sum(log(softmax(X[i, :]*W)[y[i] + 1]) for i in 1..9) + norm(W)^2, W)", _softmax_loss),
        ("argmin(sum(huber(X*w - 2*y - 1)), w)", lambda X, y, v: _huber(X @ v - 2 * y - 1)),
        ("argmin(norm(X*w - y)^2 + norm(w, 1), w)", lambda X, y, v: ((X @ v - y) ** 2).sum() + abs(v).sum()),
        ("argmin(norm(X*w - y - 1, 1), w)", lambda X, y, v: abs(X @ v - y - 1).sum()),
        ("argmin(max(abs(X*w - X[:, 1].^2)), w)", lambda X, y, v: abs(X @ v - X[:, 0] ** 2).max()),
        (
            "argmin(sum(max(0, 1 - (2*y - 1) .* (X*w))) + w'*w, w)",
            lambda X, y, v: numpy.maximum(0, 1 - (2 * y - 1) * (X @ v)).sum() + v @ v,
        ),
        (
            "argmin(sum(relu(1 - (2*y - 1) .* (X*w)).^2) + w'*w, w)",
            lambda X, y, v: (numpy.maximum(0, 1 - (2 * y - 1) * (X @ v)) ** 2).sum() + v @ v,
        ),
    ],
)
def test_nothing_near_is_better(seed, search, objective):
    chance = numpy.random.default_rng(seed)
    X, y = chance.normal(size=(9, 2)).round(2), chance.integers(0, 2, 9)
    huber = "huber(r) = (abs(r) <= 1) .* r.^2/2 + (abs(r) > 1) .* (abs(r) - 1/2)"
    text = f"X = {X.tolist()}\ny = {y.tolist()}\nw : vector(2)\nW : matrix(2, 2)\n{huber}\n{search}"
    found = numpy.array(floats(text))
    best = optimize.minimize(
        lambda v: objective(X, y, v), found + 0.1, method="Nelder-Mead", options={"xatol": 1e-7, "fatol": 1e-12}
    )
    assert objective(X, y, found) <= best.fun + 1e-12
    assert found == pytest.approx(best.x, abs=1e-3)


@pytest.mark.parametrize("seed", range(40))
def test_no_point_of_a_grid_is_better(seed):
    chance = random.Random(seed)
    weights = {part: chance.choice([-2, -1, 1, 2, 3, 5]) for part in chance.sample(list(PARTS), 3)}
    objective = " + ".join(f"({weight})*{part}" for part, weight in weights.items())

    def function(x):
        return sum(weight * PARTS[part](x) for part, weight in weights.items())

    lowest = min(function(k / 50) for k in range(-750, 751))
    try:
        (found,) = floats(f"x : real\nargmin({objective}, x)")
    except derive.SheetError as error:
        if type(error).__name__ == "Undefined":
            assert "no single" in error.message or min(function(-300), function(300)) <= lowest + 1e-9
        else:
            assert type(error).__name__ == "Unsettled"
            assert "equally good" in error.message and function(0.7) == pytest.approx(function(-0.7))
    else:
        assert function(found) <= lowest + 1e-12


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (NEURON.format("[[1], [2], [3], [4]]", [0, 0, 1, 1]) + "argmin(nll, w)", "no minimiser.*separable"),
        (NEURON.format("[[1], [2], [2], [4]]", [0, 0, 1, 1]) + "argmin(nll, w)", "no minimiser.*separable"),
        (NEURON.format("[[1, 2], [2, 4], [3, 6], [4, 8]]", [0, 1, 0, 1]) + "argmin(nll, w)", "no single minimiser"),
        (SYMBOLS + "argmin(x^3 - 3*x, x)", "no minimiser.*tends to -∞"),
        (SYMBOLS + "argmax(log(x)/x + x/1000, x)", "no maximiser.*tends to ∞"),
        (SYMBOLS + "argmin(1/x + x^2, x)", "no minimiser.*tends to 0"),
        (SYMBOLS + "argmin((p + 1)^2, p)", "no minimiser"),
        (SYMBOLS + "argmin(x^2 + (x <= 0), x)", "no minimiser"),
        (SYMBOLS + "argmin(x^4 - 2*x^2, x)", "x = -1 and x = 1"),
        (SYMBOLS + "argmin(abs(x - 2) + abs(x - 5), x)", "every x between 2 and 5"),
        (SYMBOLS + "argmin(abs(sum(w) - 1) + norm(w, 1)/2, w)", "no single minimiser"),
        (SYMBOLS + "argmin(w[1]^2 - w[2]^2, w)", "no minimiser"),
        (SYMBOLS + "argmin(w[1]^2 + w[2], w)", "no minimiser"),
        (SYMBOLS + "argmin(sum(w.^3) - 3*prod(w), w)", "no minimiser"),
    ],
)
def test_no_single_optimum(text, message):
    with raises("Undefined", message):
        answer(text)


def test_a_local_minimum_is_not_passed_off():
    with raises("Unsettled", "can't be shown to be global"):
        answer(NEURON.format("[[1], [2], [3], [4], [5]]", [0, 1, 0, 1, 1]) + "argmin(sse, w)")


def test_the_values_of_a_part_are_not_called_the_objective():
    text = working("v : vector(2)\nargmin(norm(v - [3, 0.5])^2/2 + norm(v, 1), v)")
    assert text.count("The objective is ") == text.count("The objective is a sum of parts") == 1
    assert "The part is 5/2 at" in text


def test_a_maximum_is_told_in_its_own_words():
    words = working("x : real\nargmax(log(x) - x, x)")
    assert "second derivative is negative" in words and "its maximum" in words


def test_a_logistic_fit_to_a_table_of_counts_has_exact_odds():
    terms = "4*log(1 + exp(w[1])) - w[1] + 4*log(1 + exp(w[1] + w[2])) - 3*(w[1] + w[2])"
    assert exact(f"{SYMBOLS}exp(argmin({terms}, w))") == "[1/3, 9]"


def test_a_product_of_reciprocals_is_convex():
    assert exact("v : vector(2), positive\nargmin(v[1] + v[2] + 8/(v[1]*v[2]), v)") == "[2, 2]"

import pytest

import derive
from tests.sheets import answer, digits, raises, solve

GIVENS = "v = [4, 5] | x = 0 | k = rank(eye(3)) | w = 1"


@pytest.mark.parametrize(
    ("expression", "words"),
    [
        ("log(1 - 2)", "log needs a positive number, not -1"),
        ("0*log(sigmoid(1) + sigmoid(-1) - 1)", "log needs a positive number, not 0"),
        ("sqrt(2 - exp(1))", "sqrt of a negative number (about -0.7183)"),
        ("1/(sqrt(2)*sqrt(8) - 4)", "division by zero: sqrt(2)*sqrt(8) - 4 is 0"),
        ("(-8)^(1/3)", "no real power"),
        ("x^-1", "division by zero"),
        ("tan(pi/2)", "odd multiple"),
        ("factorial(-k)", "no factorial"),
        ("inv([[1, 2], [2, 4]])", "singular"),
        ("inv([[1, exp(1)], [exp(1), exp(2)]])", "has rank 1"),
        ("v[k]", "indices start at 1"),
        ("v[k/2]", "whole number, not 3/2"),
        ("v + ones(k)", "2×1"),
        ("eigenvalues([[1, 2], [-2, 1]])", "they are 1 ± 2*i"),
        ("max(i for i in 1..k if i > k)", "empty"),
        ("diff(relu(x), x)", "no derivative can be given"),
        ("diff(relu(x) + relu(-x), x)", "no derivative can be given"),
        ("diff(sign(x), x)", "no derivative can be given"),
        ("iterate(w = log(w + 0.6) for t in 1..100)", "log needs a positive number"),
    ],
)
def test_no_value(expression, words):
    with raises("Undefined") as caught:
        answer(expression, GIVENS)
    assert words in caught.value.message
    assert caught.value.place.line == 5


@pytest.mark.parametrize("function", ["relu(x)^2", "x*abs(x)", "relu(relu(x - 1))"])
def test_a_kink_that_does_not_matter(function):
    assert digits(f"diff({function}, x)", GIVENS) == [0]


@pytest.mark.parametrize(
    "expression",
    [
        "9^9^9^9",
        "0.1^(10^9)",
        "pi^(10^100)",
        "exp(exp(100))",
        "exp(-exp(100))",
        "factorial(10^9)",
        "eye(10^9)",
        "ones(10^5, 10^5)",
        "ones(10^5)*ones(10^5)'",
        "inv([1/(i + j) for i in 1..1500, j in 1..1500])",
        "iterate(w = sum(sin(w*(1..10^4))) for t in 1..10^6)",
        "diag(ones(10^5))",
        "[[1, 1], [1, 0]]^(10^9)",
        "sum(i for i in 1..10^12)",
        "sum(sum(i*j for i in 1..10^5) for j in 1..10^5)",
        "iterate(w = w/2 + 1 for t in 1..10^12)",
        "iterate(w = iterate(w = w + 1 for s in 1..10^4) for t in 1..10^4)",
        "iterate(w = w^2 + 1 for t in 1..100)",
    ],
)
def test_limits(expression):
    with raises("TooLarge", "limit"):
        digits(expression, GIVENS)


def test_repeated_squaring_through_definitions():
    chain = " | ".join(f"a{k + 1} = a{k}*a{k}" for k in range(60))
    with raises("TooLarge"):
        digits("a60", "a0 = 3 | " + chain)


@pytest.mark.parametrize(
    ("declared", "good", "bad"),
    [
        ("symmetric", "[[1, sqrt(4)], [2, 1]]", "[[1, 2], [3, 4]]"),
        ("invertible", "[[1, 2], [3, 4]]", "[[1, 2], [2, 4]]"),
        ("positive definite", "[[2, 1], [1, 2]]", "[[1, 1], [1, 1]]"),
        ("positive semidefinite", "[[1, exp(1)], [exp(1), exp(2)]]", "[[0, 1], [1, 5]]"),
        ("positive semidefinite", "[[0, 0], [0, 1]]", "[[1, 2], [2, 1]]"),
        ("orthogonal", "[[cos(1), -sin(1)], [sin(1), cos(1)]]", "[[1, 1], [-1, 1]]"),
        ("diagonal", "[[1, 0], [0, 2]]", "[[1, 0], [1, 2]]"),
        ("full row rank", "[[1, 0, 2], [0, 2, 1]]", "[[1, 0], [0, 1], [1, 1]]"),
        ("full column rank", "[[1, 0], [0, 1], [1, 1]]", "[[1, 0, 2], [0, 2, 1]]"),
        ("positive", "[[1, 2], [3, 4]]", "[[1, 2], [0, 4]]"),
    ],
)
def test_declared_properties(declared, good, bad):
    shape = "matrix(m, n)" if "rank" in declared else "matrix(n, n)"
    solve(f"S : {shape}, {declared} | S = {good}")
    with pytest.raises(derive.SheetError, match=f":2:1: S is declared {declared}"):
        solve(f"S : {shape}, {declared} | S = {bad}")

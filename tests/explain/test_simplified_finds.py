"""A find in symbols is simplified, and each line of its working has the value of what was asked."""

import pytest

from tests.explain.audit import lines
from tests.sheets import answer, fractions, raises, solve

# The declarations, the definitions, what is asked, its answer, and values that meet the declarations.
ALGEBRA = [
    ("a, b : real", "f = (a + b)^2 - (a - b)^2", "f", "4*a*b", "a = 3 | b = 7"),
    ("z : real", "p = sigmoid(z)", "log(p/(1 - p))", "z", "z = 2"),
    ("u : vector(n) | assume u'*u = 1", "H = eye(n) - 2*u*u'", "H*u", "-u", "u = [3/5, 4/5]"),
    ("A, B : matrix(n, n), invertible", "C = inv(A*B)*A", "C", "inv(B)", "A = [1 2; 3 5] | B = [2 1; 7 4]"),
    (
        "u, v : vector(n) | assume norm(u) = 2 and norm(v) = 5 and u'*v = 6",
        "w = u + v",
        "norm(w)^2",
        "41",
        "u = [2, 0] | v = [3, 4]",
    ),
    (
        "x : vector(n) | r : positive",
        "L = prod(r*exp(-r*x[i]) for i in 1..n)",
        "log(L)",
        "n*log(r) - r*sum(x)",
        "x = [1, 4, 6] | r = 3",
    ),
    (
        "X : matrix(n, d), full column rank | w : vector(d) | u : vector(n)",
        "H = X*inv(X'*X)*X' | y = X*w + u | p = H*y | E = norm(p - y)^2",
        "E",
        "u'*(eye(n) - H)*u",
        "X = [1 0; 1 2; 1 5] | w = [2, 3] | u = [1, -4, 2]",
    ),
]


@pytest.mark.parametrize(("declared", "defined", "asked", "answer", "values"), ALGEBRA)
def test_algebra_ends_in_its_shortest_form_by_true_lines(declared, defined, asked, answer, values):
    chains = lines(f"{declared} | {defined} | find {asked}")
    assert chains[-1] == f"{asked} = {answer}"
    for chain in chains:
        first, *rest = chain.split(" = ")
        found = solve(f"{declared} | {values} | {defined} | find {', '.join([first, *rest])}", digits=12).answers
        assert len({tuple(each.decimal()) for each in found}) == 1, chain


@pytest.mark.parametrize(
    ("update", "closed"),
    [
        ("x - a*b", "x - a*b*t"),
        ("x - a*diff(x^2, x)", "(1 - 2*a)^t*x"),
        ("a*x + b", "a^t*(x - b/(1 - a)) + b/(1 - a)"),
        ("x + b*a^k", None),
        ("a*x + b^k", None),
        ("a*x + 1/k", None),
        ("x + k^2", None),
    ],
)
def test_an_affine_iteration_has_a_closed_form(update, closed):
    loop, values = f"y = iterate(x = {update} for k in 1..t)", "x = 5 | a = 2/3 | b = 7"
    sheet = f"x, a, b : real | t : positive integer | {loop} | find y"
    assert solve(sheet).status == 0
    chains = {first: rest for first, *rest in (line.split(" = ") for line in lines(sheet))}
    assert closed in (None, chains["y"][-1])
    for steps in (1, 2, 3):
        givens = f"{values} | t = {steps} | {loop}"
        for form in (*chains["y"], chains[f"x^({steps})"][-1]):
            assert fractions(form, givens) == fractions("y", givens)


def test_a_closed_form_states_its_condition():
    sheet = "x, a : real | t : positive integer | y = iterate(x = a*x + 1 for k in 1..t) | find y"
    assert solve(sheet).answers[0].record()["where"] == ["1 - a != 0"]


def test_an_iteration_with_no_closed_form_is_unfinished():
    solution = solve("x : real | t : positive integer | y = iterate(x = x^2 + 1 for k in 1..t) | find y")
    assert solution.status == 3
    assert "boxed" not in solution.latex().split("begin{document}")[-1]


def test_a_size_comes_with_its_reason():
    page = solve("M : matrix(m, n) | v : vector(n) | find rows(M*v), cols(M*v)").markdown()
    assert "The inner sizes agree" in page
    assert page.count("boxed") == 1


def test_deviations_from_a_mean_leave_a_gradient():
    sheet = "a, g : vector(n) | m = mean(a) | v = mean((a - m).^2) | L = g'*a*v | find grad(L, a)"
    assert "sum(a - m)" not in lines(sheet)[-1]


def test_a_derivative_that_comes_to_a_number_keeps_the_condition_of_its_jump():
    solution = solve("x : real | find diff(2*x + sign(x), x)")
    assert solution.answers[0].record()["where"] == ["x != 0"]
    assert "This holds provided that x ≠ 0." in str(solution)
    assert "where" not in solve("x : real | find at(diff(sign(x), x), x = 1)").answers[0].record()


@pytest.mark.parametrize(
    ("givens", "asked", "entries"),
    [
        ("p, q : positive", "eigenvalues([[-p, q], [p, -q]])", ["0", "-p - q"]),
        ("s : positive | r : real", "cholesky([[1, r*s], [r*s, s^2]])[2, 2]", ["s*sqrt(1 - r^2)"]),
    ],
)
def test_a_positive_square_leaves_its_root(givens, asked, entries):
    assert answer(asked, givens).exact_entries() == entries


@pytest.mark.parametrize("asked", ["log(sum(x))", "x/sum(x)"])
def test_what_the_assumptions_leave_with_no_value_is_an_error(asked):
    with raises("Undefined", "is assumed, this has no value"):
        answer(asked, "x : vector(n) | assume sum(x) = 0")

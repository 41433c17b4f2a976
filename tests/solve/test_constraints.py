"""Searches on numbers with constraints or several unknowns, against SciPy, mpmath and answers worked by hand."""

from fractions import Fraction

import mpmath
import numpy as np
import pytest
from scipy.optimize import linprog

import derive
from tests.explain.audit import Audit
from tests.sheets import exact, floats, fractions, one_line, parse, raises, solve

POINTS = "X = [[2, 2], [1, 4], [4, 4], [0, 0], [2, -1]] | y = [1, 1, 1, -1, -1] | w : vector(2)"
MARGIN = "norm(w)^2/2, w, b where y .* (X*w + b) >= 1"
ROOT = 2**0.5
# What is declared, the search, the point, and the multipliers if they are unique.
OPTIMA = [
    (POINTS, MARGIN, [1 / 3, 2 / 3, -1], [5 / 18, 0, 0, 1 / 6, 1 / 9]),
    (POINTS, "-min(y .* (X*w + b)), w, b where norm(w) <= 1", [5**-0.5, 2 * 5**-0.5, -3 * 5**-0.5], [3 * 5**-0.5]),
    ("", "-3*x - 5*y, x, y where x <= 4 and 2*y <= 12 and 3*x + 2*y <= 18", [2, 6], [0, 1.5, 1]),
    ("", "x + y, x, y where x^2 + y^2 = 1", [-1 / ROOT, -1 / ROOT], [1 / ROOT]),
    ("", "-x*y, x, y where x + y = 10", [5, 5], [5]),
    ("", "-x^2*y, x, y where x^2 + y^2 = 3 and x >= 0", [ROOT, 1], [1, 0]),
    ("", "x^2 + y^2, x, y where x*y >= 4 and x >= 0", [2, 2], [2, 0]),
    ("", "3*x - x^3, x where -2 <= x <= 3", [3], [0, 24]),
    ("p : vector(3), positive", "sum(p .* log(p)), p where sum(p) = 1", [1 / 3] * 3, [np.log(3) - 1]),
    ("x, y, z : positive", "-x*y*z, x, y, z where x*y + y*z + x*z <= 3", [1, 1, 1], [0.5]),
    ("x, y, z : positive", "x*y + 2*x*z + 2*y*z, x, y, z where x*y*z = 4", [2, 2, 1], [-2]),
    (
        "p : vector(3), positive",
        "sum(p .* log(p ./ [1, 1, 3])), p where sum(p) = 1 and p[1] >= 0.6",
        [0.6, 0.1, 0.3],
        None,
    ),
    ("p : vector(2)", "-p[1]^3*p[2], p where sum(p) = 1 and p >= 0", [3 / 4, 1 / 4], [27 / 64, 0, 0]),
    ("x : vector(3)", "-sum(log([1, 2, 5] + x)), x where x >= 0 and sum(x) = 2", [1.5, 0.5, 0], [0, 0, 0.2, 0.4]),
    ("w : vector(2)", "norm(w - [2, 1.5])^2, w where norm(w, 1) <= 1", [0.75, 0.25], [2.5]),
    ("w : vector(2)", "norm(w - [3, 4]), w where norm(w) <= 1", [0.6, 0.8], [1]),
    ("W : matrix(2, 2)", "norm(W - [[1, 2], [3, 4]])^2, W where W = W' and tr(W) = 1", [-1, 2.5, 2.5, 2], None),
    ("s : positive", "3*log(s) + sum(([1, 2, 4] - m).^2)/s, m, s", [7 / 3, 14 / 9], None),
    ("x = [0, 1, 2, 3]", "max(abs(a*x + b - [1, 3, 2, 5])), a, b", [1, 1], None),
    ("x = [0, 1, 2]", "norm(a*x + b - [1, 3, 2])^2, a, b", [0.5, 1.5], None),
]


def posed(declared, search, with_multipliers):
    """A sheet that finds each unknown, and the names that it finds."""
    head = search.split(" where ")[0].split(", ")
    names = [f"{word}_star" for word in head[1:] if word.isalpha()]
    lines = [declared, f"{', '.join(names)} = argmin({search})", f"lambda = multipliers({search})" * with_multipliers]
    names += ["lambda"] * with_multipliers
    return " | ".join([*filter(None, lines), f"find {', '.join(names)}"]), names


@pytest.mark.parametrize(("declared", "search", "point", "multipliers"), OPTIMA, ids=[case[1] for case in OPTIMA])
def test_an_optimum_its_page_and_its_generated_code(declared, search, point, multipliers):
    text, names = posed(declared, search, multipliers is not None)
    solution, truth = solve(text), pytest.approx([*point, *(multipliers or [])], abs=1e-10)
    assert [x for answer in solution.answers for x in answer.value.floats()] == truth
    audit = Audit(solution)
    assert not audit.faults and audit.counts["optimal" if "onditions" in one_line(solution) else "equal"]
    assert [x for name in names for x in np.ravel(parse(text).lambdify(name)())] == truth


@pytest.mark.parametrize("seed", range(24))
def test_a_random_quadratic_programme_meets_its_conditions_or_has_a_reason(seed):
    random = np.random.default_rng(seed)
    A, b, c = random.integers(-2, 3, (4, 3)), random.integers(-2, 3, 4), random.integers(-3, 4, 3)
    B = random.integers(-2, 3, (1 + seed % 3, 3))
    givens = f"A = {A.tolist()} | b = {b.tolist()} | c = {c.tolist()} | H = {(B.T @ B).tolist()} | x : vector(3)"
    search = "argmin(x'*H*x/2 + c'*x, x where A*x <= b)"
    is_feasible = linprog(0 * c, A, b, bounds=(None, None)).success
    if not is_feasible or linprog(c, A, 0 * b, B, np.zeros(len(B)), bounds=(-1, 1)).fun < -1e-9:
        with raises("Undefined", "unbounded" if is_feasible else "infeasible"):
            floats(search, givens)
        return
    x = np.array(floats(search, givens))
    slope = B.T @ B @ x + c
    assert np.all(A @ x <= b + 1e-12) and linprog(slope, A, b, bounds=(None, None)).fun == pytest.approx(slope @ x)


def test_a_soft_margin_on_100_points_is_the_same_by_slacks_by_the_hinge_and_by_the_dual():
    random = np.random.default_rng(0)
    y = random.choice([-1, 1], 100)
    X = (random.normal(size=(100, 2)) + 0.7 * y[:, None]).round(2)
    solution = solve(
        f"use soft_svm | X = {X.tolist()} | y = {y.tolist()} | C = 1 | a : vector(100)"
        " | w_hinge, b_hinge = argmin(norm(w)^2/2 + sum(max(0, 1 - y[i]*(X[i, :]*w + b)) for i in 1..n), w, b)"
        " | a_star = argmax(sum(a) - norm(X'*(a .* y))^2/2, a where 0 <= a <= C and y'*a = 0)"
        " | find w_star, w_hinge, X'*(a_star .* y), alpha, a_star"
    )
    slacks, hinge, dual, alpha, a_star = (answer.value.fractions() for answer in solution.answers)
    assert slacks == hinge == dual and alpha == a_star and all(type(x) is Fraction for x in slacks)


def test_digits_on_a_curved_constraint_are_certified():
    found = solve("a, b = argmin(exp(x) - y, x, y where x^2 + y^2 <= 1) | find a", sig=30).answers[0].decimal()
    with mpmath.workdps(40):
        assert found == [mpmath.nstr(mpmath.findroot(lambda x: mpmath.exp(x) + x / mpmath.sqrt(1 - x * x), -0.5), 30)]
        generated = parse("a, b = argmin(exp(x) - y, x, y where x^2 + y^2 <= 1)").lambdify("a", backend="mpmath")()
        assert mpmath.nstr(generated, 30) == found[0]


def test_the_multiplier_on_a_sphere_is_the_eigenvalue_though_the_point_ties():
    A = [[4, 1, 0], [1, 3, 1], [0, 1, 1]]
    givens, (values, vectors) = f"A = {A} | v : vector(3)", np.linalg.eigh(A)
    assert floats("multipliers(-v'*A*v, v where v'*v <= 1)", givens) == pytest.approx([values[-1]])
    assert floats("argmax(v'*A*v, v where norm(v) = 1 and v[1] >= 0)", givens) == pytest.approx(abs(vectors[:, -1]))


@pytest.mark.parametrize(
    ("search", "truth"),
    [
        ("argmin((v[1] + v[2] - 3)^2, v where v[1] >= 2)", "[2, 1]"),
        ("argmin(v'*v, v where eigenvalues([[2, 0], [0, 1]]) <= v)", "[2, 1]"),
        ("argmax(k*(7 - 2*k), k where k <= 1.5)", "1"),
        ("argmax(v[1] - sum(v .* log(v)), v where sum(v) = 1)", "[exp(1)/(exp(1) + 1), 1/(exp(1) + 1)]"),
        ("solve([[0.9, 0.5], [0.1, 0.5]]*v = v, v where sum(v) = 1 and v >= 0)", "[5/6, 1/6]"),
        ("solve(v[1] + v[2] = 0, v where v >= 0)", "[0, 0]"),
        ("solutions(x^2 + y^2 = 5 and x*y = 2, x, y where x > 0)", "[[1, 2], [2, 1]]"),
        ("sum(argmin((x - j)^2, x where 0 <= x <= 2) for j in -1..4)", "7"),
        ("at(iterate(v = argmin(norm(u - v - [1, 2])^2, u where u <= 3) for j in 1..2), v = [0, 0])", "[2, 3]"),
        (r"$\min_{k \ge 1.5} k^2$", "4"),
        (r"$\max_{x, y} x y \text{ s.t. } x + y = 10$", "25"),
        (r"$\arg\min_v \sum_i v_i \quad \text{subject to} \quad v_i \ge i, \; i = 1, \dots, 2$", "[1, 2]"),
        (r"$\begin{aligned} \min_v \quad & v^\top v \\ \text{s.t.} \quad & v_1 \ge 1 \\ & v_i \ge \frac12 \quad \forall i \end{aligned}$", "5/4"),  # noqa: E501
    ],
)  # fmt: skip
def test_exact_answers(search, truth):
    assert exact(search, "u, v : vector(2) | k : integer") == truth


@pytest.mark.parametrize(
    ("search", "words"),
    [
        ("argmin(v'*v, v where v >= 1 and sum(v) <= 1)", r"infeasible.*constraint 3 .* gives 1 <= 0"),
        ("argmin(v[1], v where v'*v <= 1 and sum(v) >= 3)", "infeasible.*at least 7/2"),
        ("argmax(sum(v), v where v[1] - v[2] <= 1 and v >= 0)", "unbounded.*direction"),
        ("argmin(v[1] - v[2]^2, v where v[1] >= 0)", r"unbounded.*direction \[0, 1\]"),
        ("argmax(sum(v), v where sum(v) <= 1 and v >= 0)", "no single maximiser.*every point between"),
        ("argmax(v[1]*v[2], v where norm(v) = 1)", "no single maximiser"),
        ("argmin(x^2, x where x > 1)", "only in the limit 1"),
        ("multipliers(x^2, x where x >= 1 and 2*x >= 2)", "not unique"),
        ("multipliers(x, x where x^2 <= 0)", "no multipliers"),
        ("solve(sum(v) = 1, v where v >= 0)", "infinitely many"),
        ("at(diff(argmin(x^2, x where x >= t), t), t = 0)", "no derivative"),
        (r"$\min_x x^2 \text{ s.t. } x \ge 1 = 1$", "ambiguous"),
        (r"$\min_v v^\top v \text{ s.t. } v_1 \ge 1, i = 1, \dots, 2$", "no constraint before this has the index i"),
    ],
)  # fmt: skip
def test_what_has_no_one_value_says_why(search, words):
    with pytest.raises(derive.SheetError, match=words):
        exact(search, "v : vector(2) | t : real")


@pytest.mark.parametrize("search", ["argmin(x^3 - 3*x, x where x <= 3)", "argmax(sum(v), v where sum(v) <= 1, v >= 0)"])
def test_generated_code_refuses_what_has_no_one_optimum(search):
    with pytest.raises((ValueError, derive.SheetError), match="optimum"):
        parse(f"v : vector(2) | s = {search}").lambdify("s")()


@pytest.mark.parametrize("numpy", [False, True])
@pytest.mark.parametrize(
    ("text", "truth"),
    [
        ("assume t >= 2 | find argmax(-t^2, t)", 2),
        ("u = t - 2 | assume u >= 0 | find argmin(t^2, t)", 2),
        ("assume t != 0 | find solve(t^2 = t, t)", 1),
        ("a = 1 | m = argmin(t^2, t) | assume t >= a | find at(m, a = 5)", 5),
    ],
)
def test_an_assumption_on_the_unknown_is_a_constraint(text, truth, numpy):
    assert solve(f"t : real | {text}", numpy=numpy).answers[0].value.floats() == pytest.approx([truth])


def test_derivatives_pass_through_an_optimum():
    search = "x^2 + 2*y^2, x, y where x + y >= t"
    givens = f"t = 3 | a, b = argmin({search}) | lambda = multipliers({search}) | least = a^2 + 2*b^2"
    asked = "[diff(a, t), diff(least, t) - lambda, diff(lambda, t), diff(least, t, 2)]"
    assert fractions(asked, givens) == [Fraction(2, 3), 0, Fraction(4, 3), Fraction(4, 3)]
    sparsemax = (
        "v = [0.5, 0.3, -1] | u : vector(3) | J = jacobian(argmin(norm(u - v)^2, u where u >= 0, sum(u) = 1), v)"
    )
    truth = [0.5, -0.5, 0, -0.5, 0.5, 0, 0, 0, 0]
    assert floats("J", sparsemax) == truth and parse(sparsemax).lambdify("J")().ravel() == pytest.approx(truth)
    assert fractions("diff(b, t)", "t = 2 | a, b = solve(x*y = t and x - y = 1, x, y where x > 0)") == [Fraction(1, 3)]


@pytest.mark.parametrize(
    ("text", "lines"),
    [
        (
            f"{POINTS} | alpha = multipliers({MARGIN}) | find alpha",
            ["L = ½‖w‖² + αᵀ(1 − y ⊙ (Xw + b))", "entries 1, 4 and 5", "2w₁ + 2w₂ + b = 1", "αᵢαⱼyᵢyⱼxᵢᵀxⱼ"],
        ),
        (
            "A = [[1, 0], [3, 2]] | b = [4, 18] | c = [3, 5] | x : vector(2)"
            " | find argmax(c'*x, x where A*x <= b, x >= 0)",
            ["minimise bᵀλ subject to Aᵀλ ≥ c, λ ≥ 0", "bᵀλ = cᵀx = 45"],
        ),
    ],
)  # fmt: skip
def test_the_page_has_the_conditions_and_the_dual(text, lines):
    page = one_line(solve(text))
    assert [line for line in lines if line not in page] == []

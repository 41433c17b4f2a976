"""A find uses what the sheet assumes, by lines that are true of data which meet the assumptions."""

import pytest

from tests.explain.audit import worked_steps
from tests.internals import Evaluator
from tests.sheets import one_line, parse, solve

FIT = "w : vector(2) | R = mean((y[i] - w[1] - w[2]*x[i])^2 for i in 1..n) | b = argmin(R, w)"
SPREAD = "V(z) = mean((z - mean(z)).^2)"
DATA = "x = [1, 2, 6] | y = [3, 5, 13]"
# The sheet, what is asked, how its page ends, and values that meet its assumptions.
FINDS = [
    (f"x, y : vector(n) | {FIT} | assume mean(x) = 3 and mean(y) = 7", "b[1] + 3*b[2]", "= 7", DATA),
    (f"x, y : vector(n) | {FIT} | assume b = [1, 2] and mean(y) = 7 | m = mean(x)", "m", "m = 3", DATA),
    (
        "u, v : vector(n) | assume norm(u) = 3 and norm(v) = 4 and norm(u - v) = 1",
        "norm(u + v)",
        "‖u + v‖ = 7",
        "u = [3, 0] | v = [4, 0]",
    ),
    (f"x, y : vector(n) | {SPREAD} | a : real", "V(a*x - 2)", "= a²V(x)", f"{DATA} | a = 5"),
    (f"x, y : vector(n) | {SPREAD} | c = mean((x - mean(x)) .* (y - mean(y)))", "V(x + y) - V(x - y)", "= 4c", DATA),
    (
        "x : vector(n) | t : positive | assume t < 1 | p(k) = t^k*(1 - t)^(1 - k) | L = prod(p(x[i]) for i in 1..n)",
        "L",
        "L = t^(Σᵢ₌₁ⁿ xᵢ)(1 − t)^(n−Σᵢ₌₁ⁿ xᵢ)",
        "x = [1, 0, 1] | t = 1/3",
    ),
    (
        "u, v : vector(n) | assume norm(u) = 3 and norm(v) = 3 and norm(u - v) = 6",
        "arccos(u'*v/(norm(u)*norm(v)))",
        "= π ≈ 3.1416",
        "u = [3, 0] | v = [-3, 0]",
    ),
    (
        "x : vector(n) | h : real | b = argmin(sum((x - h).^2), h) | assume mean(x) = 3",
        "b",
        "b = 3",
        "x = [1, 2, 6] | h = 7",
    ),
    ("A : matrix(m, n) | B = vcat(A, 2*eye(n))", "B'*B", "= AᵀA + 4Iₙ", "A = [1 2; 3 4; 5 7]"),
    (
        "Q : matrix(m, 2) | assume Q'*Q = eye(2) | R : matrix(2, 2) | A = Q*R",
        "Q*Q'*A",
        "= A",
        "Q = [3/5 0; 4/5 0; 0 1] | R = [1 2; 0 3]",
    ),
    ("k : positive integer | x = [i^3 for i in -k..k]", "sum(x)", "= 0", "k = 2"),
]


@pytest.mark.parametrize(("sheet", "asked", "ending", "values"), FINDS)
def test_the_answer_is_reached_by_true_lines(sheet, asked, ending, values):
    solution = solve(f"{sheet} | find {asked}")
    page = one_line(solution)
    assert page.endswith(ending) and solution.status == 0
    assert not any(f"({word})" in page for word in ("expand", "simplify", "rewrite"))
    evaluator = Evaluator(parse(f"{sheet} | {values} | w = [2, 5]").solve().derived)
    steps = [step for step in worked_steps(solution.report()) if step.links]
    chains = [[step.start, *[link.node for link in step.links if link.relation == "="]] for step in steps]
    for first, *rest in chains:
        assert all(evaluator.value(first).equals(evaluator.value(line)) for line in rest), first


def test_a_deduced_value_is_the_recorded_one():
    sheet = "u, v : vector(n) | assume norm(u) = 1 and norm(v) = 1 and norm(u + v) = 1 | find norm(u - v)"
    assert solve(sheet).answers[0].decimal(3) == ["1.732"]


def test_a_formula_that_leaves_the_given_values_unused_is_unfinished():
    solution = solve("x : vector(n) | assume sum(exp(x)) = 5 | m = max(x) | find m")
    assert solution.status == 3 and "from what is assumed" in one_line(solution)
    assert solve("x, y : vector(n) | assume sum(x) = 5 | m = x'*y | find m").status == 0


def test_a_kink_at_the_optimum_gives_no_equation():
    sheet = "x : vector(n) | h : real | b = argmin(sum(abs(x - h)) + h^2, h) | assume sum(x) = 0 | find 2*b"
    assert "derivative is zero" not in one_line(solve(sheet))


def test_a_comparison_of_sizes_says_what_is_counted():
    page = one_line(solve("A = [1 2 3; 4 5 6] | B = [1 2; 3 4] | disprove cols(A) = rows(B)"))
    assert "A has as many columns as B has rows." in page and "A has 3 columns, but B has 2 rows." in page


def test_repeated_and_empty_equations_are_not_listed():
    page = one_line(solve("u = [0, 1] | v : vector(2) | M = hcat(u, v) | find solutions(M'*M = eye(2), v)"))
    assert "the equations are v₂ = 0 and v₁² + v₂² − 1 = 0." in page

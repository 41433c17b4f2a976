"""Solutions are listed as a person lists them, and an answer is boxed only if it says something."""

import numpy as np
import pytest

import derive
from derive.core.document import Paragraph
from tests.explain.audit import Audit
from tests.internals import Evaluator, build
from tests.sheets import solve

CUBIC = "x : real | f = x^3 - 3*x | s = solutions(diff(f, x) = 0, x)"
SHIFTED = "solutions(det(A - t*eye(rows(A))) = 0, t)"
BEST = f"{CUBIC} | c = vcat(-2, s, 2) | v = [at(f, x = t) for t in c] | top = c[v = max(v)]"


def page(text):
    solution = solve(text)
    assert Audit(solution).faults == []
    return " ".join(str(solution).split())


@pytest.mark.parametrize(
    ("text", "ending"),
    [
        (f"{CUBIC} | find s", "x = -1 (a local maximum) or x = 1 (a local minimum)"),
        (f"{BEST} | find c", "x = -2, x = -1, x = 1, x = 2"),
        (f"{BEST} | find top", "top = -1 or top = 2"),
        (f"{CUBIC} | h = [at(f, x = t) for t in s] | find h", "h₁ = 2 at x = -1, h₂ = -2 at x = 1"),
        (f"A = [[2, 1], [1, 2]] | mu = {SHIFTED} | find mu", "μ₁ = 1, μ₂ = 3"),
        (f"A = [[1, 1], [1, 0]] | mu = {SHIFTED} | find mu", "≈ 1.6180"),
        (f"A = [[2, 0, 1], [0, 5, 0], [1, 0, 2]] | mu = {SHIFTED} | find mu", "μ₁ = 1, μ₂ = 3, μ₃ = 5"),
        ("r = solutions(x^2 + x + 1 = 0, x) | find r", "x² + x + 1 = 0 has no real solution"),
        ("r = solutions(exp(x) = 3*x, x) | a = 2*r[1] | find r, a", "r₁ ≈ 0.6191, r₂ ≈ 1.5121 a ≈ 1.2381"),
        ("a : positive | find solutions(x^2 = a, x)", "x = −√a or x = √a"),
        ("A : matrix(m, 2) | find cols(A)", "number of columns of A = 2"),
        ("u : vector(n) | assume u != 0 | find nullspace(3*u*u'), rank(u*u')", "{x : uᵀx = 0} rank(uuᵀ) = 1"),
        ("A : matrix(n, n), invertible | find rank(A)", "rank(A) = n"),
    ],
)
def test_an_answer_is_stated_in_its_own_terms(text, ending):
    assert page(text).endswith(ending)


def test_values_at_irrational_points_are_worked():
    text = "x : real | f = x^3 - 6*x | s = solutions(diff(f, x) = 0, x) | h = [at(f, x = t) for t in s] | find h"
    assert "(√2)³" in page(text)


def test_a_negative_discriminant_is_shown():
    assert "1² − 4·1·1 = -3 < 0" in page("find solutions(x^2 + x + 1 = 0, x)")


@pytest.mark.parametrize("asked", ["rank(u*u')", "nullspace(u*u')", "rank(A)", "eigenvalues(A + A')"])
def test_an_answer_that_restates_the_question_is_unfinished(asked):
    assert solve(f"u : vector(n) | A : matrix(n, n) | find {asked}").status == 3


def test_a_claim_at_a_point_shows_the_numbers():
    shown = page("w : vector(2) | f = w[1]^2*w[2] | prove at(diff(f, w[1]), w = [3, 5]) = 30")
    assert "2·3·5" in shown
    assert "by calculation" not in shown


def test_a_paper_states_the_condition_of_a_number():
    paper = solve("a, x : real | find argmin(a^2*(x - 1)^2, x)").report("paper")
    assert any(isinstance(block, Paragraph) and block.text[0] == "Assume that " for block in paper.blocks)


def found(text, numbers):
    """The formula that is derived in symbols, at these numbers."""
    solution = solve(text)
    assert solution.status == 0
    formula = solution.evaluator.derivations.closed_form(solution.sheet.finds[0].node, False).formula
    evaluator = Evaluator(solve(f"{text.split(' | find')[0]} | {numbers}").derived)
    return evaluator.value(build.transpose(formula)).floats()


def test_the_best_covariance_is_that_of_the_sample():
    likelihood = "prod(exp(-X[:, i]'*inv(C)*X[:, i]/2)/sqrt(det(C)) for i in 1..n)"
    data = np.array([[1, 2, -1], [0, 3, 1]])
    text = f"X : matrix(d, n) | C : matrix(d, d) | L = {likelihood} | find argmax(L, C)"
    assert found(text, f"X = {data.tolist()}") == pytest.approx((data @ data.T / 3).ravel())
    assert derive.parse(text.replace("argmax", "argmin").replace(" | ", "\n")).solve().status == 3


def test_a_mean_and_a_variance_are_found_together():
    text = "x : vector(n) | p : vector(2) | find argmin(sum(log(p[2]) + (x[i] - p[1])^2/p[2] for i in 1..n), p)"
    assert found(text, "x = [1, 2, 6]") == pytest.approx([3, np.var([1, 2, 6])])

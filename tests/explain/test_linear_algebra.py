"""Questions about a matrix of numbers, asked directly."""

import random

import numpy as np
import pytest
import sympy

from derive.core.document import Equations
from tests.explain.audit import Audit, worked_steps
from tests.sheets import floats, one_line, parse, printed, raises, solve, typed


def similar_to_triangular(seed):
    """A whole matrix with whole eigenvalues, which often repeat and are then often short of eigenvectors."""
    draw = random.Random(seed)
    size = draw.choice([2, 3, 3, 4])
    core = sympy.Matrix(
        size, size, lambda i, j: draw.randint(-1, 2) if i == j else int(bool(i < j and draw.random() < 0.3))
    )
    lower = sympy.Matrix(size, size, lambda i, j: draw.randint(-1, 1) if i > j else int(bool(i == j)))
    return lower * lower.T * core * (lower * lower.T).inv()


@pytest.mark.parametrize("seed", range(16))
def test_eigenspaces_are_stated_truly(seed):
    matrix = similar_to_triangular(seed)
    solution = solve(f"A = {typed(matrix.tolist())} | find eigenspaces(A) | prove diagonalizable(A)")
    truth = sorted(matrix.eigenvects(), reverse=True, key=lambda found: found[0])
    assert solution.verdicts[0].verdict == ("proved" if matrix.is_diagonalizable() else "refuted")
    assert Audit(solution).faults == []
    report = solution.report()
    (boxes,) = [block.steps for block in report.blocks if isinstance(block, Equations) and block.boxed]
    assert [(step.links[-1].node.value, len(step.links)) for step in boxes[::2]] == [found[:2] for found in truth]
    spans = [step for step in worked_steps(report) if step.links and step.links[-1].node.name == "span"]
    for step, (value, _, basis) in zip(spans, truth * 2, strict=True):
        vectors = sympy.Matrix([[int(entry.value) for entry in column.args] for column in step.links[-1].node.args]).T
        assert step.start.args[1].value == value
        assert matrix * vectors == value * vectors and vectors.rank() == vectors.cols == len(basis)


@pytest.mark.parametrize(
    "rows", ["1, 2; 3, 4", "0, 1, 0; 0, 0, 1; -1, 3, 0", "sqrt(2), 1; 0, pi", "2, 0, 1; 0, 2, 1; 0, 0, 5"]
)
def test_eigenvectors_of_a_matrix_that_is_not_symmetric(rows):
    a, values, vectors = (
        np.array(floats(node, f"A = [{rows}]")) for node in ("A", "eigenvalues(A)", "eigenvectors(A)")
    )
    a, vectors = (each.reshape(len(values), -1) for each in (a, vectors))
    assert list(values) == pytest.approx(sorted(np.linalg.eigvals(a), reverse=True))
    assert np.allclose(a @ vectors, vectors * values) and np.allclose(np.linalg.norm(vectors, axis=0), 1)
    assert np.linalg.matrix_rank(vectors) == len(values)


@pytest.mark.parametrize(
    ("asked", "message"),
    [
        ("eigenvalues([0, -3; 3, 0])", r"± 3\*i"),
        ("eigenvalues([0, 1, 0; 0, 0, 1; 2, 0, 0])", r"-0.629961 ± 1.09112\*i"),
        ("eigenvectors([3, 1; 0, 3])", "too few eigenvectors"),
    ],
)
def test_what_has_no_real_answer_is_an_error(asked, message):
    with raises("Undefined", message):
        solve(f"find {asked}")


@pytest.mark.parametrize("part", ["eigenvalues(A)[2]", "eigenvectors(A)[2, 1]"])
@pytest.mark.parametrize("start", ["[1, 2; 4, 3]", "[1, 2; 2, 4]"])
def test_derivatives_hold_off_the_symmetric_matrices(part, start):
    givens = f"t = 0 | A = {start} + t*[1, 3; 0, 2] | f = {part} | h = 10^-8"
    first, second = floats("[diff(f, t), diff(f, t, 2)]", givens)
    quotients = "[(at(f, t = h) - at(f, t = -h))/(2*h), (at(f, t = h) - 2*f + at(f, t = -h))/h^2]"
    assert [first, second] == pytest.approx(floats(quotients, givens))


@pytest.mark.parametrize(
    "claim",
    [
        "prove norm(A)^2 = sum(eigenvalues(A).^2)",
        "prove eigenvectors(A)'*eigenvectors(A) = eye(n)",
        "x : vector(n) | prove x'*A*x <= eigenvalues(A)[1]*x'*x",
    ],
)
def test_the_spectral_theorem_needs_symmetry(claim):
    verdicts = [
        solve(f"A : matrix(n, n){known} | {claim}").verdicts[0].verdict
        for known in ("", ", symmetric", " | assume A = A'")
    ]
    assert verdicts[0] != "proved" and verdicts[1:] == ["proved"] * 2


def test_generated_code_takes_a_matrix_that_is_not_symmetric():
    values = parse("A : matrix(2, 2) | l = eigenvalues(A)").lambdify("l")(A=np.array([[1.0, 2], [4, 3]]))
    assert values == pytest.approx([5, -1])


@pytest.mark.parametrize(
    ("sheet", "wanted"),
    [
        ("A = [2, 1; 0, 2] | find eigenvalues(A)", "λ₁ = λ₂ = 2"),
        ("A = [2, 1; 2, 3] | find eigenvectors(A)", "λ₁ = 4 v₁ = ⎡1⎤ ⎣2⎦ λ₂ = 1 v₂ = ⎡-1⎤ ⎣ 1⎦"),
        ("text: Find unit eigenvectors. | A = [2, 1; 2, 3] | find eigenvectors(A)", "Divide each by its length"),
        ("A = [4, 2; -1, 1] | x : real | p = det(A - x*eye(2)) | find p", "p = x² − 5x + 6 = (x − 2)(x − 3)"),
        ("A = [3, 1; 6, 2] | N = nullspace(A) | find N", "N = span⎛⎡-1⎤⎞ ⎝⎣ 3⎦⎠"),
        ("A = [3, 1; 1, 2] | prove invertible(A)", "det(A) = 5 ≠ 0, so A is invertible."),
        ("A = [3, 1; 6, 2] | disprove invertible(A)", "det(A) = 0, so A is not invertible."),
        ("A = [1, -1; 1, 1] | disprove diagonalizable(A)", "its discriminant is (-2)² − 4·2 = -4 < 0"),
        ("A = [1, 0; 0, 7] | prove diagonalisable(A)", "A is diagonal already"),
        ('A = [1, 2; 3, 5] | B = inv(A) "By Gauss–Jordan" | find B', "(R₂ ← R₂ − 3R₁)"),
        ('A = [1, 2, 3; 2, 1, 0; 4, 0, 0] | d = det(A) "Down column 1" | find d', "Expand along column 1."),
        ("text: Use Sarrus. | find det([1, 2, 3; 2, 1, 5; 4, 6, 7])", "1·1·7 + 2·5·4 + 3·2·6 − 3·1·4 − 1·5·6 − 2·2·7"),
        ('A = [0, 2, 3; 2, 1, 0; 4, 1, 1] | d = det(A) "By row operations" | find d', "(R₁ ↔ R₂)"),
        ("B = [1, 2; 2, 4; 1, 2] | x = [1, 0, 2] | c = pinv(B)*x | p = B*c | find p", "set each free unknown to 0"),
    ],
)
def test_the_page_answers_in_the_terms_of_the_question(sheet, wanted):
    solution = solve(sheet)
    assert wanted in one_line(solution)
    assert Audit(solution).faults == []


def test_the_characteristic_polynomial_is_expanded_once():
    page = printed("A = [4, 2; -1, 1]\nx : real\np = det(A - x*eye(2))\nfind p, eigenvalues(A), eigenvectors(A)")
    assert page.count("(4 − x)(1 − x)") == 1 and "Set p = 0." in page and "λ²" not in page


def test_row_operations_on_one_arrow_are_independent():
    report = solve("A = [0, 2, 4; 3, 6, 0; 2, 1, 1] | find inv(A)").report()
    rules = [link.rule for step in worked_steps(report) for link in step.links if link.relation == "→"]
    assert len(rules) > 3
    for rule in (rule for rule in rules if ", " in rule):
        changed = [row for row, sign in zip(rule, rule[1:]) if sign == " ← "]
        formulas = [formula for sign, formula in zip(rule, rule[1:]) if sign == " ← "]
        assert " ↔ " not in rule
        assert all(set(new.free) & set(changed) == {row} for row, new in zip(changed, formulas))

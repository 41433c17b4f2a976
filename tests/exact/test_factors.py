"""Kronecker products, roots, Cholesky factors and singular values: values, pages, code and derivatives."""

import numpy as np
import pytest
from scipy import linalg

import derive
from tests.explain.audit import Audit
from tests.sheets import solve

MATRICES = {
    "tall": [[1, 2], [0, 1], [-1, 1]],
    "wide": [[1, 0, 1], [0, 1, 1]],
    "very wide": [[1, 0, 2, 1, 0, 3, 1], [0, 1, 1, -1, 2, 0, 1]],
    "rank 1": [[1, 2], [2, 4], [-2, -4]],
    "wide of rank 1": [[1, 2, 2], [-1, -2, -2]],
    "rank 2 of 3": [[1, 2, 3], [4, 5, 6], [7, 8, 9]],
    "all repeated": [[1, 1], [-1, 1]],
    "two repeated": [[2, 1, 1], [1, 2, 1], [1, 1, 2]],
    "a cubic": [[1, 2, 0], [0, 1, 3], [1, 0, 1], [2, 1, 1]],
    "decimals": [[0.5, -1.25], [0.3, 2]],
    "zero": [[0, 0], [0, 0], [0, 0]],
    "a column": [[3], [-4]],
    "a row": [[-3, 4]],
    "five columns": [[(i * i * j + 2 * j * j + i) % 7 - 3 for j in range(5)] for i in range(6)],
}


def numbers(text, *names):
    solution = derive.parse(text).solve()
    return [np.array(solution[name].decimal(14), float).reshape(solution[name].shape) for name in names]


@pytest.mark.parametrize("name", MATRICES)
def test_the_decomposition_is_lapacks_with_fixed_signs_and_its_page_is_true(name):
    a = np.array(MATRICES[name], float)
    text = f"A = {MATRICES[name]}\nU, s, V = svd(A)\ngain = norm(A, 2)\nfind U, s, V, gain"
    u, s, v, gain = numbers(text, "U", "s", "V", "gain")
    assert np.allclose(s.ravel(), linalg.svdvals(a))
    assert np.allclose(gain, linalg.norm(a, 2))
    assert np.allclose(u * s.T @ v.T, a)
    assert np.allclose([u.T @ u, v.T @ v], np.eye(len(s)))
    assert all(column[abs(column) > 1e-9][0] > 0 for column in v.T)
    for backend in ("numpy", "mpmath"):
        for part, exact in zip("UsV", (u, s, v)):
            generated = derive.parse(text).lambdify(part, backend)()
            assert np.allclose(np.array(generated, float).ravel(), exact.ravel())
    assert not Audit(solve(text)).faults


@pytest.mark.parametrize("name", ["tall", "wide", "rank 1", "two repeated", "a cubic", "decimals", "five columns"])
def test_roots_and_cholesky_factors_are_scipys_and_their_pages_are_true(name):
    a = np.array(MATRICES[name], float)
    gram, definite = a.T @ a, a.T @ a + np.eye(a.shape[1])
    text = (
        f"A = {MATRICES[name]}\nS = A'*A + eye(cols(A))\nR = (A'*A)^(1/2)\nW = S^(-1/2)\nL = cholesky(S)\nfind R, W, L"
    )
    root, whitening, factor = numbers(text, "R", "W", "L")
    assert np.allclose(root @ root, gram)
    assert linalg.eigvalsh(root).min() > -1e-12
    assert np.allclose(whitening, linalg.inv(linalg.sqrtm(definite)))
    assert np.allclose(factor, linalg.cholesky(definite, lower=True))
    assert not Audit(solve(text)).faults


@pytest.mark.parametrize(
    "formula",
    [
        "norm(A, 2)",
        "sum(s.^3)",
        "sum(U*[1, 2]) + sum(V*[3, -1])",
        "sum(left_singular_vectors(A')*[1, 2]) + sum(right_singular_vectors(A')*[3, -1])",
        "sum(cholesky(A'*A)*[1, 2])",
        "sum((A'*A)^(-1/2)*[1, 2])",
        "tr((A'*A)^(1/2))",
        "norm(kron(A, A[1..2, :])*[1, 2, 3, 4])^2",
        "norm(kron([[1, 2]], [[1, 0, 2], [3, 1, 1]])*vec(A) - [1, 2])^2",
        "norm(A, 1) + 2*norm(A, inf)",
    ],
)
def test_gradients_are_the_differences_of_values(formula):
    a = np.array([[1, 2], [0.5, 1], [-1, 3]])
    text = f"A = {a.tolist()}\nU, s, V = svd(A)\nf = {formula}\ng = grad(f, A)\nfind g"
    f, steps = derive.parse(text).lambdify("f"), 1e-6 * np.eye(6).reshape(6, 3, 2)
    differences = [(f(A=a + step) - f(A=a - step)) / 2e-6 for step in steps]
    assert np.allclose(numbers(text, "g")[0].ravel(), differences, atol=1e-5)
    assert np.allclose(derive.parse(text).lambdify("g")().ravel(), differences, atol=1e-5)
    assert not Audit(solve(text)).faults


def test_an_irrational_matrix_that_is_not_symmetric_has_lapacks_spectrum():
    a = np.array([[1, 2, 0], [1, np.e, 1], [0, 3, np.pi]])
    text = "A = [[1, 2, 0], [1, exp(1), 1], [0, 3, pi]]\nt = eigenvalues(A)\nV = eigenvectors(A)\nfind t, V"
    values, vectors = numbers(text, "t", "V")
    assert np.allclose(values.ravel(), sorted(linalg.eigvals(a).real, reverse=True))
    assert np.allclose(a @ vectors, vectors * values.T)
    assert np.allclose(linalg.norm(vectors, axis=0) * np.sign(vectors[0]), 1)


def test_generated_code_has_the_spectrum_of_a_matrix_that_is_not_symmetric():
    text = "P = [[0.7, 0.3, 0.2], [0.2, 0.5, 0.4], [0.1, 0.2, 0.4]]\nV = eigenvectors(P)\nfind V"
    for backend in ("numpy", "mpmath"):
        vectors = derive.parse(text).lambdify("V", backend)
        assert np.allclose(np.array(vectors(), float), numbers(text, "V")[0])
        for refused in ([[0, -1], [1, 0]], [[3, 1], [-1, 1]]):
            with pytest.raises(ValueError, match=r"complex|apart"):
                vectors(P=refused)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("find cholesky([[1, 2], [2, 1]])", "leading 2×2 determinant is not positive"),
        ("find cholesky([[1, 1], [1, 1]])", "positive definite"),
        ("find cholesky([[2, 1], [0, 2]])", r"entry \(1, 2\) differs"),
        ("find [[1, 2], [2, 1]]^(1/2)", "negative eigenvalue"),
        ("find [[-1, 0.5], [0.5, -2]]^0.5", "negative eigenvalue"),
        ("find [[1, 1], [1, 1]]^(-1/2)", "singular"),
        ("find eigenvalues([[0, 1, 0], [0, exp(1), 1], [pi, 0, 0]])", "complex eigenvalues"),
        ("find norm(eye(2), 3)", "1, 2 or inf"),
        ("find svd(eye(2))", "U, s, V = svd"),
        ("s, V = svd(eye(2))\nfind s", "3 results"),
        ("A = eye(2)\nfind grad(norm(A, 2), A)", "no derivative"),
    ],
)
def test_an_error_names_its_cause(text, cause):
    with pytest.raises(derive.SheetError, match=cause):
        str(derive.parse(text).solve())


@pytest.mark.parametrize(
    ("matrix", "check", "verdict"),
    [
        ("[[3, 0], [4, 5]]", "V = [[-1, 1], [-1, -1]]/sqrt(2)", "right"),
        ("[[3, 0], [4, 5]]", "U[:, 1] = [-0.316, -0.949]", "right"),
        ("[[3, 0], [4, 5]]", "U[:, 1]*V[:, 1]' = -[[1, 1], [3, 3]]/sqrt(20)", "wrong"),
        ("[[1, 1], [-1, 1]]", "V = [[0, 1], [1, 0]]", "undecided"),
        ("[[1, 1], [-1, 1]]", "U*V' = eye(2)", "wrong"),
        ("[[1, 1], [0, 0], [0, 0]]", "U[:, 2] = [0, 0, 1]", "undecided"),
    ],
)
def test_a_check_allows_for_other_singular_vectors(matrix, check, verdict):
    assert solve(f"A = {matrix}\nU, s, V = svd(A)\ncheck {check}").checks[0].verdict == verdict


def test_the_frobenius_norm_is_named_as_the_cause_of_a_wrong_spectral_norm():
    assert "‖A‖_F" in str(solve("A = [[3, 0], [4, 5]]\ncheck norm(A, 2) = 7.071"))

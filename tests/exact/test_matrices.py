from random import Random

import mpmath
import pytest

from tests.exact.rounding import rounded
from tests.sheets import answer, digits, exact, raises, sign, typed


def flat(matrix):
    return [mpmath.chop(x, mpmath.mpf(10) ** -90) for row in matrix.tolist() for x in row]


def random_matrix(random, rows, cols):
    entries = [[f"{random.randint(-30, 30) / 10}" for _ in range(cols)] for _ in range(rows)]
    return typed(entries), mpmath.matrix(entries)


def gaussian(points):
    givens = f"x = {typed(points)} | n = rows(x) | K = [exp(-(x[i] - x[j])^2/2) for i in 1..n, j in 1..n]"
    numbers = [mpmath.mpf(x) for x in points]
    return givens + " | G = eye(n) - ones(n, n)/n", mpmath.matrix(
        [[mpmath.exp(-((a - b) ** 2) / 2) for a in numbers] for b in numbers]
    )


def pseudo_inverse(matrix):
    left, singular, right = mpmath.svd_r(matrix)
    return right.T * mpmath.diag([1 / s if s > mpmath.mpf(10) ** -100 else 0 for s in singular]) * left.T


@pytest.mark.parametrize("side", [2, 3, 5, 9])
@pytest.mark.parametrize("function", ["", "tanh"])
def test_square_matrices(side, function):
    text, a = random_matrix(Random(side), side, side)
    givens, a = f"A = {function}({text})", a.apply(mpmath.tanh) if function else a
    assert digits("det(A)", givens) == rounded([mpmath.det(a)])
    assert digits("inv(A)", givens) == rounded(flat(a**-1))
    assert digits("A^3*inv(A'*A + eye(rows(A)))*A[:, 1]", givens) == rounded(
        flat(a**3 * (a.T * a + mpmath.eye(side)) ** -1 * a[:, 0])
    )
    assert digits("A^-2", givens) == rounded(flat(a**-2))


@pytest.mark.parametrize(("rows", "rank", "cols"), [(3, 1, 3), (4, 2, 3), (2, 2, 4), (3, 2, 5), (6, 3, 3), (7, 4, 7)])
@pytest.mark.parametrize("scale", ["1", "sqrt(2)"])
def test_pseudo_inverses(rows, rank, cols, scale):
    random = Random(rows * cols)
    (left, a), (right, b) = random_matrix(random, rows, rank), random_matrix(random, rank, cols)
    givens = f"A = {scale}*({left}*{right})"
    matrix = a * b * (1 if scale == "1" else mpmath.sqrt(2))
    assert digits("rank(A)", givens) == [rank]
    assert digits("pinv(A)", givens) == rounded(flat(pseudo_inverse(matrix)))
    assert not any(digits("A*nullspace(A)", givens))


def test_a_null_space_that_is_not_rational():
    givens = "u = [1, exp(1), sqrt(2)] | A = u*u'"
    assert digits("rank(A)", givens) == [1]
    assert not any(digits("pinv(A) - A/norm(u)^4", givens))


def test_a_rank_never_comes_from_a_tolerance():
    assert digits("rank([[1, 1], [1, 1 + exp(-3000)]])") == [2]
    assert digits("rank([[1, 1], [1, sigmoid(3) + sigmoid(-3)]])") == [1]


def test_gaussian_kernels_with_repeated_points():
    givens, gram = gaussian(["0", "0.5", "0.5", "1.3", "2", "2", "2", "3.1"])
    assert digits("[rank(K), rank(G*K*G), det(K)]", givens) == [5, 4, 0]
    labels = [1, 2, 4, 0, 1, 1, 7, 3]
    assert digits(f"pinv(K)*{labels}", givens) == rounded(flat(pseudo_inverse(gram) * mpmath.matrix(labels)))
    assert exact(f"K*pinv(K)*{labels}", givens) == "[1, 3, 3, 0, 3, 3, 3, 3]"


def test_an_interpolating_fit_has_no_residual():
    random = Random(1)
    givens = gaussian([f"{k / 2 + random.randint(0, 30) / 100:.2f}" for k in range(20)])[0]
    givens += f" | y = {[random.randint(-5, 5) for _ in range(20)]} | alpha = inv(K)*y"
    assert not any(digits("K*alpha - y", givens))
    assert digits("norm([sum(alpha[j]*exp(-(x[i] - x[j])^2/2) for j in 1..n) - y[i] for i in 1..n])", givens) == [0]


def test_an_odd_fit_predicts_zero_at_the_centre():
    givens = gaussian([str(k) for k in range(-4, 5) if k])[0] + " | alpha = inv(K)*x.^3"
    assert digits("sum(alpha[i]*exp(-x[i]^2/2) for i in 1..n)", givens) == [0]


def eigenpairs(matrix):
    values, vectors = mpmath.eigsy(matrix)
    columns = [flat(vectors[:, k]) for k in reversed(range(matrix.rows))]
    signed = [[x * mpmath.sign(next(filter(None, column))) for x in column] for column in columns]
    return flat(values)[::-1], [x for row in zip(*signed) for x in row]


@pytest.mark.parametrize("side", [2, 3, 4, 6, 14])
@pytest.mark.parametrize("function", ["", "tanh"])
def test_eigenpairs(side, function):
    text, a = random_matrix(Random(side), side, side)
    values, vectors = eigenpairs((a + a.T).apply(mpmath.tanh) if function else a + a.T)
    givens = f"A = {text} | S = {function}(A + A')"
    assert digits("eigenvalues(S)", givens) == rounded(values)
    assert digits("eigenvectors(S)", givens) == rounded(vectors)


@pytest.mark.parametrize(
    "points", [["1", "2", "3", "4", "5"], [f"{k * 0.7:.1f}" for k in range(15)], ["0", "0.31", "1.7", "2.03"]]
)
def test_a_centred_gram_matrix_has_exact_zeros(points):
    givens, gram = gaussian(points)
    centring = mpmath.eye(len(points)) - mpmath.ones(len(points)) / len(points)
    values, vectors = eigenpairs(centring * gram * centring)
    assert digits("eigenvalues(G*K*G)", givens) == rounded(values)
    assert digits("eigenvectors(G*K*G)", givens) == rounded(vectors)
    by_entries = " | r = [mean(K[i, :]) for i in 1..n] | C = [K[i, j] - r[i] - r[j] + mean(K) for i in 1..n, j in 1..n]"
    assert digits("eigenvalues(C)", givens + by_entries) == rounded(values)


def test_a_repeated_eigenvalue_has_one_basis():
    assert exact("eigenvectors(eye(3) + ones(3, 3))[:, 2..3]") == (
        "[[sqrt(6)/3, 0], [-sqrt(6)/6, sqrt(2)/2], [-sqrt(6)/6, -sqrt(2)/2]]"
    )
    square = "use gram | A = [[0, 0], [0, 1], [1, 0], [1, 1]] | k(u, v) = exp(-norm(u - v)^2)"
    assert exact("lambda[1..2]", square) == "[1 - exp(-2), 1 - exp(-2)]"
    assert not any(digits("hcat(V'*V - eye(4), scores*scores' - K_tilde)", square + " | V = eigenvectors(K_tilde)"))


def test_conjugate_eigenvalues_add_up_exactly():
    givens = "S = [[2, 1, 0, 1], [1, 3, 1, 0], [0, 1, 5, 2], [1, 0, 2, 1]] | l = eigenvalues(S) | V = eigenvectors(S)"
    assert digits("[sum(l) - tr(S), prod(l) - det(S), V[:, 1]'*V[:, 4]]", givens) == [0, 0, 0]
    assert not any(digits("V*diag(l)*V' - S", givens))


def test_large_products_in_any_order():
    random = Random(5)
    (left, a), (right, b) = random_matrix(random, 30, 12), random_matrix(random, 30, 1)
    givens = f"X = {left} | y = {right}"
    fit = rounded(flat(mpmath.lu_solve(a.T * a, a.T * b)))
    for expression in ("inv(X'*X)*X'*y", "pinv(X)*y", "(y'*X*inv(X'*X))'", "inv(X'*diag(ones(30))*X/2)*(X'*y)/2"):
        assert digits(expression, givens) == fit


def test_empty_lists():
    assert digits("[sum(i for i in 1..0), prod(i for i in 1..3 if i > 5), rows(nullspace(eye(2))')]") == [0, 1, 0]
    assert answer("[i for i in 1..3 if i > 5]").shape[0] == 0


@pytest.mark.parametrize("function", ["", "tanh"])
def test_principal_components_are_exactly_uncorrelated(function):
    givens = f"X = {function}({random_matrix(Random(2), 9, 7)[0]}) | V = eigenvectors(X'*X) | T = X*V"
    assert digits("[T[:, 1]'*T[:, 5], V[:, 2]'*V[:, 7], norm(V[:, 3]) - 1, V[1, :]*V[4, :]']", givens) == [0, 0, 0, 0]
    assert sign("V[:, 2]'*V[:, 7] + exp(-300)*V[1, 2]", givens) == 1


def test_a_heavy_rational_inverse_is_enclosed():
    givens = "A = [1/(i + j + 1e-20) + (i = j) for i in 1..40, j in 1..40]"
    a = mpmath.matrix([[1 / (i + j + mpmath.mpf("1e-20")) + (i == j) for j in range(1, 41)] for i in range(1, 41)])
    assert exact("inv(A)", givens) is None
    assert digits("inv(A)[:, 1]", givens) == rounded(flat(mpmath.lu_solve(a, mpmath.eye(40)[:, 0])))


def test_eigenvalues_that_cannot_be_told_apart_still_get_their_digits():
    points = [
        (r * mpmath.cospi(mpmath.mpf(j) / 5), r * mpmath.sinpi(mpmath.mpf(j) / 5)) for r in (1, 3) for j in range(10)
    ]
    gram = mpmath.matrix([[mpmath.exp(-((a - c) ** 2 + (b - d) ** 2) / 4) for a, b in points] for c, d in points])
    values, vectors = eigenpairs(gram)
    givens = "use gram | k(u, v) = exp(-norm(u - v)^2/4)"
    givens += " | A = vcat([[r*cos(pi*j/5), r*sin(pi*j/5)]] for r in [1, 3], j in 0..9)"
    assert digits("vcat(eigenvalues(K), eigenvectors(K)[:, 1])", givens) == rounded(values + vectors[::20])
    with raises("Unsettled", "too close to another"):
        digits("eigenvectors(K)[:, 2]", givens)


def test_taking_out_a_component_leaves_the_other_eigenvalues():
    givens = "X = [1, 2, 3, 4; 2, 4, 1, 8; 0, 1, 5, 2] | w = eigenvectors(X*X')[:, 1] | R = X - w*w'*X"
    assert digits("eigenvalues(R*R')", givens) == [*digits("eigenvalues(X*X')[2..3]", givens), 0]


def test_an_indefinite_kernel_has_scores_for_its_positive_eigenvalues():
    points = [-1, 0, 2, 3, 5]
    centring = mpmath.eye(5) - mpmath.ones(5) / 5
    gram = mpmath.matrix([[mpmath.tanh(mpmath.mpf(a * b + 1) / 4) for a in points] for b in points])
    values, vectors = eigenpairs(centring * gram * centring)
    givens = f"use gram | A = {points} | k(u, v) = tanh((u*v + 1)/4)"
    assert digits("scores[:, 1]", givens) == rounded([x * mpmath.sqrt(values[0]) for x in vectors[::5]])
    for undefined in ("scores", "scores[1, :]", "scores[:, [1, 5]]"):
        with raises("Undefined", "sqrt of a negative"):
            answer(undefined, givens)


@pytest.mark.parametrize("kernel", ["exp(-norm(u - v)^2/4)", "(u'*v + 1)^3"])
@pytest.mark.parametrize("points", ["[1, 2; 0, 1; -1, 3; 2, -1; 3, 0; 1, 1; 2, 3; -2, 0]", "[-3, -2, -1, 1, 2, 3]"])
def test_scores_give_the_centred_gram_matrix_back(points, kernel):
    givens = f"use gram | A = {points} | k(u, v) = {kernel}"
    assert set(digits("scores*scores' - K_tilde", givens)) == {0}
    assert sign("(scores*scores' - K_tilde)[1, 2] + exp(-300)", givens) == 1

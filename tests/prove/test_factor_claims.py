"""Claims on Kronecker products, factors and the spectral norm: verdicts, and every printed line."""

import pytest

from tests.prove.test_sentences import judge_proof
from tests.sheets import one_line, solve

PLAIN = "A : matrix(m, n) | X, Y : matrix(n, p) | B : matrix(p, q) | x : vector(n) | y : vector(p) | c : real"
SQUARE = "S, T : matrix(n, n), positive definite | M, N : matrix(n, n) | L = cholesky(S) | x : vector(n)"
SVD = "A : matrix(m, n) | U, s, V = svd(A) | x : vector(n)"
TALL = "A : matrix(m, n), full column rank | U, s, V = svd(A) | y : vector(m) | t : positive"
TRUE = [
    (PLAIN, "vec(A*X*B) = kron(B', A)*vec(X)", "the definitions of ⊗ and vec"),
    (PLAIN, "kron(A, X)*kron(Y, B) = kron(A*Y, X*B)", "the definition of ⊗"),
    (PLAIN, "vec(X)'*vec(Y) = tr(X'*Y)", "the definition of vec"),
    (PLAIN, "grad(norm(kron(B', A)*vec(X))^2, X) = 2*A'*A*X*B*B'", "derivative of a squared norm"),
    (PLAIN, "norm(A*X*y) <= norm(A, 2)*norm(X, 2)*norm(y)", "stretches a vector"),
    (PLAIN, "norm(A*X, 2) <= norm(A, 2)*norm(X, 2)", "for every unit vector"),
    (SQUARE, "inv(kron(S, T))*vec(M) = vec(inv(T)*M*inv(S))", "(A ⊗ B)⁻¹ = A⁻¹ ⊗ B⁻¹"),
    (SQUARE, "log(det(S)) = 2*sum(log(diag(L)))", "L is triangular"),
    (SQUARE, "norm(S^(-1/2)*x)^2 = x'*inv(S)*x", "is a square root of S"),
    ("r : real | assume -1 < r < 1 | S = [[1, r], [r, 1]]", "cholesky(S)[2, 2]^2 = det(S)", "Proof"),
    (SVD, "A'*A = V*diag(s.^2)*V'", "U has orthonormal columns"),
    (SVD, "A*V[:, 1] = s[1]*U[:, 1]", "the columns are orthonormal"),
    (TALL, "inv(A'*A + t*eye(n))*A'*y = V*diag(s ./ (s.^2 + t))*U'*y", "the singular value decomposition"),
]
FALSE = [
    (PLAIN, "vec(x*y') = kron(x, y)"),
    (PLAIN, "norm(A*x) >= norm(A, 2)*norm(x)"),
    (PLAIN, "norm(X + Y, 2) = norm(X, 2) + norm(Y, 2)"),
    (SQUARE, "kron(M, N) = kron(N, M)"),
    (SQUARE, "vec(M*S*N) = kron(N, M)*vec(S)"),
    (SQUARE, "norm(M*M, 2) = norm(M, 2)^2"),
    (SQUARE, "L'*L = S"),
    (SQUARE, "L = S^(1/2)"),
    (SQUARE, "(S*T*S)^(1/2) = S^(1/2)*T^(1/2)*S^(1/2)"),
    (SVD, "V*V' = eye(n)"),
    (SVD, "norm(A*x) >= s[length(s)]*norm(x)"),
]


@pytest.mark.parametrize(("declarations", "claim", "reason"), TRUE)
def test_a_true_claim_is_proved_by_true_lines(declarations, claim, reason):
    text = f"{declarations} | prove {claim}"
    solution = solve(text)
    assert solution.verdicts[0].verdict == "proved"
    assert reason in one_line(solution)
    judge_proof(text)


@pytest.mark.parametrize(("declarations", "claim"), FALSE)
def test_a_false_claim_is_refuted(declarations, claim):
    assert solve(f"{declarations} | prove {claim}").verdicts[0].verdict == "refuted"

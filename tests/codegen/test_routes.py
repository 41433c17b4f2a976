"""The exact, NumPy and mpmath routes agree: on each primitive, on random sheets and on every sheet in problems/."""

import re
from pathlib import Path

import numpy as np
import pytest

import derive
from derive.codegen.runtime import blocks
from derive.core.functions import FUNCTIONS
from tests.codegen.routes import assert_agree, exact_entries, sheet_of, standalone
from tests.fuzz.generators import LOOPS, STABLE_FORMS
from tests.fuzz.routes import ordinary_sheets

PROBLEMS = Path(__file__).parents[2] / "problems"
WITH_ANSWERS = [path for path in sorted(PROBLEMS.rglob("*.drv")) if "\nfind " in path.read_text(encoding="utf-8")]
GIVENS = """
A = [[1, 2, 0], [3, -1, 2]]
S = [[2, 1, 0], [1, 3, 1], [0, 1, 5]]
R = [[1, 2, 3], [2, 4, 6], [1, 1, 1]]
v = [0.5, -1.5, 2]
y = [1, 0, 2]
k = [3, 1, 2]
t = 0.7
n = 3
x : real
s : positive
c : integer
w : vector(3)
z : vector(2)
W : matrix(2, 3)
h : vector(3), nonnegative
"""
FORMULAS = [
    *[f"{name}((v.^2 + t)/9)" for name, f in FUNCTIONS.items() if f.order < 3 and name not in ("step", "max", "min")],
    "max(v, t) + min(v, y) + binomial(y + 3, 2)",
    "(v > 0) + (v > 1) - (y = 0) + (v != y) .* (v <= 0.5)",
    "(t > 0 and min(v > -2)) + 2*(t < 0 or not min(v > 0))",
    "pi*t^-2 + t^t + 2^n + n^-1 + n/2 + (-t)^3",
    "[i^30 + i/n for i in 4..6]/1e23",
    "S^0 + S^2 + S^-1 + S^-2 + S^n/50 + S^7/1e5 + S^-6",
    "pinv(R)*y + pinv(A)*[1, t] + (y'*pinv(R))'",
    "pinv(v)*y + pinv(v')'*y + pinv(0*t) + pinv(t)",
    "inv(S'*S)*S'*y + inv(S - eye(3)/t)*v + inv(eye(3) - R)*v + inv(diag(v))*y",
    "inv(A*A')*A*inv(S)*A'",
    "A*S*R*A'*A",
    "[det(S), det(R), tr(S*R), rank(R), rank(A), det(t), tr(eye(n))]",
    "diag(S*R) + diag(diag(v)) + diag(v*y')",
    "diag(v) - S + (t*eye(3) - v*v') + (eye(3) + ones(3, 3))",
    "eigenvectors(S)*diag(eigenvalues(S))",
    "eigenvalues(R'*R)",
    "eigenvectors(eye(3) - ones(3, 3)/3)",
    "eigenvectors(v*v') + eigenvectors(diag([1, 2, t/t]))",
    "nullspace(R)",
    "nullspace(v')*ones(cols(nullspace(v')))",
    "hcat(A', v, zeros(3, 2), ones(3))",
    "vcat(t, v, 1..2)",
    "[[t, 1], [n, t^2]]",
    "A[:, [3, 1]]*S[2..3, k] + A[[2, 2], :]",
    "(S*R)[2, 2..3] + exp(S)[1..1, [1, 1]]",
    "eye(n)[:, k]*v + eye(n)[2, :]'",
    "[S[i, k[i]] + v[k[k[i]]] for i in 1..n]",
    "[S[k[i], k[j]] - S[j, j] for i in 1..n, j in 1..2]",
    "[v[i + 1] - v[i] for i in 1..n - 1]",
    "[v[i - 1] for i in 1..n if i > 1]",
    "[v[i - 1] for i in 1..n if i > 1 and v[i - 1] > 0]",
    "[i = 1 or v[i - 1] > 0 for i in 1..n]",
    "sum(v[i - 1]*v[j] for i in 1..n, j in 1..n if i > 1)",
    "[sum(1/(v[i] - v[j]) for j in 1..n if j != i) for i in 1..n]",
    "[sum(v[i - 1]*v[j] for j in 2..i) + sum(v[i - 1] for j in 1..n if j < i) for i in 1..n]",
    "grad(sum((v[i + 1] - v[i])^2*v[k[i]] for i in 1..n - 1) + sum(S[k, 2..3]*v[1..2]), v)",
    "grad(sum(S[k[i], k[j]]^2*i for i in 1..n, j in 1..2) + sum(S[[1, 1], :]*v), S)",
    "[prod(v[i] - v[j] for j in 1..n if j != i) for i in 1..n]",
    "[sum(v[j] for j in 1..i) + sum(v[j - 2] for j in 3..i) for i in 1..n]",
    "[max(S[i, j] for j in 1..n if j != i) - min(v[j] for j in i..n) for i in 1..n]",
    "sum(v[i] for i in n..2) + prod(v[i] for i in 1..n if v[i] > 9)",
    "sum(t for i in 1..n) + mean(i for i in v if i > 0)",
    "[argmin(S[:, i] - v) + max(S[i, j] for j in 1..n if S[i, j] < i + 1) for i in 1..n]",
    "sum(rows(B)*sum(v[B]) + B[1] for B in batches(1..n, 2)) + sum(sum(B) for B in batches(2..7, 4) if B[1] > 2)",
    "[exp(-norm(S[:, i] - R[:, j])^2) + norm(S[:, i] - R[:, j], 1) for i in 1..n, j in 1..n][2, 2..3]",
    "eigenvalues(S)[2]*eigenvectors(S)[:, 1] + eigenvectors(R'*R)[2, :]'",
    "vcat(A*v[i] for i in [3, 1])",
    "hcat(v*y[1..i]' for i in 1..n)",
    "vcat(hcat(v[i], A[:, i]') for i in 1..n)",
    "[[v[i], 1, i] for i in 1..n]",
    "[det(S + i*eye(3)) for i in 1..n]",
    "sum(inv(S + i*eye(3)) for i in 1..n)",
    "[sum(v[B]) for B in [[1, 3], [2]]]",
    "sum(A[:, B]*v[B]/rows(B) for B in batches(k, 2))",
    "[norm(S[:, i] - R[:, j])^2 + sum(y[l]*(S[l, i] - S[l, j])^2 for l in 1..n) for i in 1..n, j in 1..n]",
    "at(A*v + rows(v), A = [[1, 2]], v = [3, 4])",
    "at(mean(v)*v, v = t)",
    "[at(sigmoid(t)*sum(v), t = y[i], v = S[:, i]) for i in 1..n]",
    "iterate(t = t/2 + i for i in 1..5 if i != 2)",
    "iterate(v = v + t*y, t = t*v[1] for i in 1..2, j in 1..i)",
    "iterate(v = iterate(v = v/2 + j for j in 1..i) for i in 1..3)",
    "iterate(v = v - 0.01*grad(norm(S[B, :]*v - y[B])^2, v) for epoch in 1..2, B in batches(1..n, 2))",
    "iterate(v = inv(S)*v + pinv(R)*v for i in 1..3)",
    "iterate(v = 2*v for i in 1..0)",
    "[iterate(t = t/2 + i for j in 1..3) for i in 1..n]",
    "iterates(A = A*S/j for i in 1..2, j in 1..2)",
    "iterates(t = t^2 for i in 1..3)",
    "argmax(v) + argmin(v)",
    "argmin(norm(R*w - y)^2, w)",
    "argmin(sum((i + 1)*(A[i, :]*w - i)^2 for i in 1..2) + t*w'*w, w)",
    "argmin(sum((z[1] + z[2]*v - y).^2), z)",
    "argmin(w'*S*w/2 - y'*w, w)",
    "argmin(w'*R'*R*w/2 - y'*R*w, w)",
    "argmin(norm(W*S - A)^2, W)",
    "argmax(-(x - t)^2, x) + argmin(exp(x) - 2*x, x) + argmin(s - t*log(s), s)",
    "argmin(x^4 - 3*x^2 - t*x, x)",
    "argmin((c - 2.3*t)^2, c)",
    "argmin(norm(S*h - v)^2, h)",
    "argmin(sum(log(1 + exp(-v .* (S*w)))) + w'*w, w)",
    "[argmin(sum((y[j] - x*v[j])^2 for j in 1..n if j != i), x) for i in 1..n]",
    "solve(S*w = y, w)",
    "solve(sigmoid(x) = t, x) + solve(s^2 = t, s) + solve((x - t)^2 = 0, x) + solve(exp(x) + x = 50, x)",
    "solutions(x^3 - 2*x = t, x)",
    "solutions((x - 1)*(x - 1.001)*t = 0, x)",
    "solutions(1/(x - t) = x, x)",
    "solutions(c^2 = 4*n + 4, c)",
    "jacobian(softmax(S*v), v) + hessian(log(sum(exp(v))), v)",
    "grad(log(det(S)) + tr(inv(S)*R), S)",
    "diff(sin(t)^2, t) + diff(norm(v), v[2])",
]


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("formula", FORMULAS)
def test_primitives(formula):
    text = f"{GIVENS}answer = {formula}"
    sheet = sheet_of(text)
    exact = exact_entries(sheet, "answer")
    assert_agree(sheet, "answer", exact, 1e-11)
    np.testing.assert_allclose(
        np.ravel(standalone(text + "\nfind answer")["answer"]()), np.array(exact[1], float), 1e-10, 1e-10
    )


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("in_blocks", [False, True])
def test_random_sheets(in_blocks, monkeypatch):
    if in_blocks:
        # Blocks this small make even these sheets take the routes meant for large data.
        monkeypatch.setattr(blocks, "BLOCK_ENTRIES", 1)
        monkeypatch.setattr(blocks, "TILE_SIDE", 2)
    refused = []
    for text in ordinary_sheets(80, [*STABLE_FORMS, *LOOPS, "matmul", "inv times", "at"], depth=3):
        sheet = sheet_of(text)
        try:
            assert_agree(sheet, "answer", exact_entries(sheet, "answer"), digits=25)
        except derive.SheetError:
            refused.append(text)
    assert len(refused) <= 3, refused


@pytest.mark.parametrize("path", WITH_ANSWERS, ids=lambda path: path.stem)
def test_problems(path, monkeypatch):
    monkeypatch.chdir(path.parent)
    asked = {f"asked{k}": answer.name for k, answer in enumerate(derive.load(path).solve().answers)}
    text = re.sub(r"^(find|check) .*", "", path.read_text(encoding="utf-8"), flags=re.M)
    sheet = derive.parse("\n".join([text, *map(" = ".join, asked.items())]))
    for name, expression in asked.items():
        exact = exact_entries(sheet, name)
        if exact is None:
            with pytest.raises(derive.SheetError, match="needs numbers|infinitely many|keeps to eigenvalues"):
                sheet.solve(numpy=True)[name]
        # Many weights separate the same points, so there is nothing to compare.
        elif f"\n{expression} = separator(" not in text:
            assert_agree(sheet, expression if expression in sheet.names else name, exact)

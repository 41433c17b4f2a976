import pytest

import derive
from tests.calculus.differences import assert_right
from tests.fuzz.routes import ordinary_sheets
from tests.fuzz.sheets import DERIVATIVES as GENERATORS
from tests.sheets import answer, fractions, raises

SHEET = """
s = 0.7
k = 3
v = [0.37, -1.21, 0.83]
r = [[1.5, 0.25, -2]]
one = [0.4]
A = [[0.31, -0.73, 1.07], [0.97, 0.23, -0.53]]
Q = [[1.91, 0.29, -0.41], [0.11, 1.49, 0.67], [-0.19, 0.43, 2.11]]
n = rows(v)
x : real
p : vector(3)
"""


@pytest.mark.parametrize(
    "expression",
    [
        "diff(s^s, s)",
        "diff(2^s + s^-2 + s^0.5 + s^k + s^pi, s)",
        "diff((s + 1)/(s^2 + 1), s)",
        "diff(s*exp(-s^2/2), s, 4)",
        "diff(1/(1 + exp(-s)), s)",
        "diff((s > 0)*s^2 + (s < 0 or s > 5), s)",
        "diff(one'*one*s, one)",
        "jacobian(max(v, s*v.^2) + min(0, v), v)",
        "grad(max(v)*min(v), v)",
        "grad(max(v[i]*i for i in 1..n) + min(A[i, 1]*v[i] for i in 1..2), v)",
        "grad(prod(A), A)",
        "grad(log(prod(v.^2)), v)",
        "grad(prod(v[i] + i for i in [1, 1, 3]), v)",
        "grad(prod(v[i] for i in 1..n if i != 2), v)",
        "grad(prod(sum(v[B]) for B in [[1, 3], [2]]), v)",
        "grad(sum(sum(v[B])^2 for B in batches([3, 1, 2], 2)), v)",
        "grad(sum(e^3 for e in v if e > 0), v)",
        "grad(sum([v[i]^2 for i in 1..n if i != 2].^2), v)",
        "grad(sum(sum(v[j] for j in 1..i)^2 for i in 1..n), v)",
        "grad(norm(vcat(v*i for i in 1..2)), v)",
        "grad(sum(Q[i, i]^2 for i in 1..n), Q)",
        "grad(norm(v, 1) + norm(v, 3), v)",
        "grad(r*Q*r', r)",
        "jacobian(sin(r*Q), r)",
        "hessian(norm(r)^3, r)",
        "grad(tr(diag(r)*Q*diag(r)), r)",
        "grad(det(Q), Q)",
        "grad(log(det(Q)), Q)",
        "hessian(log(det(A*A')), A)",
        "grad(v'*inv(Q)*v, Q)",
        "grad(sum(pinv(A).^2), A)",
        "diff(pinv(A' + s*A'.^2), s)",
        "grad(tr(Q^3) + tr(Q^-2) + tr(Q^6) + sum(Q^k), Q)",
        "grad(eigenvalues(Q + Q')[1], Q)",
        "diff(eigenvectors(Q + Q' + s*v*v'), s)",
        "jacobian(softmax(Q*v), v)",
        "hessian(-log(softmax(v)[2]), v)",
        "jacobian(Q*v, Q)",
        "diff(hcat(A, s*A)*vcat(v, v), A[2, 1])",
        "grad(sum(A[:, 1..2]*v[1..2]) + A[1, 3]^2, A)",
        "grad(norm(A[:, 1..2])^2 + norm(A[:, 3])^3, A)",
        "grad(at(sum(v.^2), v = sin(v)), v)",
        "diff(iterate(v = v - s*sin(v) for t in 1..5), s)",
        "grad(sum(iterate(v = v + s*r', r = r - v' for t in 1..3).^2), v)",
        "diff(sum(iterates(v = tanh(s*v) for t in 1..3)), s)",
        "diff(solve(x^3 + s*x = 1, x), s)",
        "diff(argmin(exp(x) + s*x^2, x), s)",
        "jacobian(argmin(norm(A*p - A*v)^2 + s*norm(p)^2, p), v)",
        "diff(argmin(norm(p - v)^2 + s*norm(p)^2, p), s, 2)",
    ],
)
def test_rule(expression):
    assert_right(SHEET, expression)


@pytest.mark.parametrize("generator", GENERATORS)
def test_random_sheets(generator):
    for text in ordinary_sheets(50, [generator], depth=3):
        assert_right(*text.rsplit("answer = ", 1))


@pytest.mark.parametrize(
    ("expression", "expected"),
    [
        ("grad(norm(z)^2, z)", [0, 0]),
        ("grad(length_of_z^2 + norm(z)^3, z)", [0, 0]),
        ("hessian(exp(-norm(z)^2), z)", [-2, 0, 0, -2]),
        ("grad(sum(lengths.^2), z)", [-2, -2]),
        ("grad(prod(v), v)", [0, 6, 0]),
        ("grad(prod(v[i] for i in 1..3), v)", [0, 6, 0]),
        ("diff(x^2 + x^1 + x^0, x)", [1]),
        ("diff(sum(x^i for i in 0..3), x)", [1]),
        ("diff(sum(x.^[0, 1, 2]), x)", [1]),
        ("diff(abs(x)^2 + x*abs(x) + relu(x)^2 + max(0, x)^2, x)", [0]),
        ("diff(relu(relu(x - 1)), x)", [0]),
        ("diff(sqrt(x^2)^2, x)", [0]),
        ("diff(sum(abs(v)), v[1])", [1]),
        ("grad(det(S), S)", [4, -2, -2, 1]),
    ],
)
def test_has_a_value_where_the_derivative_exists(expression, expected):
    text = "x = 0\nz = [0, 0]\nv = [2, 0, 3]\nS = [[1, 2], [2, 4]]\nlength_of_z = norm(z)\n"
    assert fractions(expression, text + "lengths = [norm(z - i*[1, 1]) for i in 0..1]") == expected


@pytest.mark.parametrize(
    "expression",
    [
        "diff(abs(x), x)",
        "diff(relu(x), x)",
        "diff(relu(x), x, 2)",
        "diff(relu(x)^2, x, 2)",
        "diff(sign(x), x)",
        "diff(sign(x) - step(x + 0), x)",
        "diff(floor(x), x)",
        "diff(x > 0, x)",
        "diff(sum(1 for i in 1..2 if x > 0), x)",
        "diff(sqrt(x), x)",
        "diff(max([x, 0, -1]), x)",
        "diff(pinv([[1, 0], [0, x]]), x)",
        "diff(eigenvalues([[1 + x, 0], [0, 1]]), x)",
        "grad(norm(z), z)",
    ],
)
def test_has_no_value_at_a_kink_or_a_jump(expression):
    with raises("Undefined"):
        answer(expression, "x = 0\nz = [0, 0]")


@pytest.mark.parametrize(
    ("expression", "reason"),
    [
        ("diff(factorial(x), x)", "factorial"),
        ("diff(rank([[x, 1], [1, x]]), x)", "rank"),
        ("diff(v[x], x)", "an index"),
        ("diff(sum(i for i in 1..x), x)", "depends on the variable"),
        ("diff(at(u^2, x = 2), u)", "two things"),
        ("mixed(u)", "held fixed"),
    ],
)
def test_says_why_none_can_be_taken(expression, reason):
    text = "x = 1\nv = [1, 2]\nu = 3*x\nmixed(e) = diff(e*x, x)"
    with pytest.raises(derive.SheetError, match=reason):
        answer(expression, text)


def test_a_function_can_differentiate_its_argument():
    assert fractions("slope(f)", "x = 3\nf = x^2\nslope(e) = diff(e, x)") == [6]


def test_an_index_is_not_captured():
    assert fractions("[diff(s, w[i]) for i in 1..3]", "w = [1, 2, 3]\ns = sum(w[i]^2*i for i in 1..3)") == [2, 8, 18]

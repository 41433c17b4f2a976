"""Sheets on which floating point is easily wrong without a sign, held to the exact route entry by entry."""

import numpy as np
import pytest

import derive
from tests.codegen.routes import generated

pytestmark = pytest.mark.filterwarnings("error")
DATA = "x, y : vector(n);;x = [1.5, 2, -3];;y = [1.5, -1, 5];;A : matrix(n, n);;A = [[1, 2, 3], [6, 5, 4], [7, 11, 10]]"
DATA += ";;a = 0.7;;c = 1.8"
SCORES = "x, y : vector(n);;x = [700, -100, -101];;y = [0, 1, 2];;v = [3, 4, 5];;M = [[1, 0, 0], [0, 1, 1], [0, 0, 1]]"
SCORES += ";;p = (y .* exp(x))/sum(y .* exp(x));;q = [exp(x[i])/sum(exp(x[j]) for j in 1..n) for i in 1..n]"
UNKNOWNS = "x : real;;w : vector(2);;u : vector(3);;t = 0.2;;l = [1, 1, -1, 1, -1]"
UNKNOWNS += ";;B = [[1, 2, 1], [3, 4, 1], [1, 0, 1], [-1, 2.5, 1], [0.3, -2, 1]]"


@pytest.fixture(autouse=True)
def floating_point_only(monkeypatch):
    """--numpy would hand searches as small as these to the exact route."""
    monkeypatch.setattr("derive.teaching.solution._EXACT_SIDE", 0)


def sheet_of(givens, formula):
    return derive.parse(f"{givens};;answer = {formula}".replace(";;", "\n"))


def entries(sheet, **options):
    return np.array(sheet.solve(**options)["answer"].decimal(figures=17), float)


def assert_exact(givens, formula, rtol=1e-12, atol=0, generated_too=True):
    sheet = sheet_of(givens, formula)
    truth = entries(sheet)
    for found in [entries(sheet, numpy=True)] + [np.ravel(sheet.lambdify("answer")()) for _ in range(generated_too)]:
        np.testing.assert_allclose(found, truth, rtol, atol, strict=True)


@pytest.mark.parametrize(
    "formula",
    [
        "grad(y'*vcat(a, x)[1..n].^2, x)",
        "grad(y'*vcat(x, 0)[2..n + 1], x)",
        "grad(sum(vcat(y, x, y)[[7, 4, 5, 5]].^2), x)",
        "grad(sum(vcat(y, x)[i + 2]^2*i for i in 1..n), x)",
        "grad(sum(hcat(y, A)[:, 1..n] .* A), A)",
        "grad(sum(vcat(A, A)[2..4, 2..3].^2), A)",
        "grad(sum(x[i + 1]*x[i] for i in 1..n - 1), x)[2..3]",
        "hessian(sum(vcat(0, x)[1..n] .* x), x)",
        "jacobian(vcat(0, x)[1..n], x)*y",
        "eye(n)[[3, 1], 2..n]*y[1..2]",
        "grad(det(a[3..1, 3..1]) + a, a)",
    ],
)
def test_parts_of_blocks(formula):
    assert_exact(DATA, formula)


def test_a_shifted_gradient_builds_no_square():
    y = np.arange(300_000.0)
    found = generated("x, y : vector(n);;answer = grad(y'*vcat(0, x)[1..n], x)")(y=y)
    assert (found == np.append(y[1:], 0)).all()


@pytest.mark.parametrize(
    "formula",
    [
        "grad(max(x[i]*c*a for i in 1..n if i != 2), x)",
        "grad(min(y[i]*c*a/3 for i in 1..n), y)",
        "grad(max(A[i, j]*c*a for i in 1..n, j in 1..n), A)",
        "grad(sum(max(A[i, :]*c*a/7) for i in 1..n), A)",
        "grad(max(y[i]*c*a - 1.26*y[3] + i/1e6 for i in 1..n), y[3]) + 1",
        "grad(sum(max(x[j]*c*a for j in 1..i) for i in 1..n), x)",
        "(max(x) = 2 + 1e-12)",
    ],
)
def test_the_winner_of_a_maximum(formula):
    assert_exact(DATA, formula)


def test_a_tie_that_rounding_splits_has_no_gradient():
    with pytest.raises(derive.SheetError, match="no value"):
        entries(sheet_of("x = [1, 3]", "grad(max([0.1*x[2], 0.3*x[1]]), x)"), numpy=True)


@pytest.mark.parametrize(
    "formula",
    [
        "sin(eye(n))[2, :]",
        "exp(relu(eye(n)))[1, 1]",
        "(max(eye(n), eye(n)) + max(eye(n), eye(n)))[1, :]",
        "exp(x > 1) ./ (exp(x > 1) + exp(y > 0) + 2)",
        "-(x > 1) - (y > 0)",
        "[2^(-i) + i^(-i) for i in 1..n]",
        "[i*2000000000*2000000000*2000000000 for i in 1..n]",
        "[i + n*1000000000*1000000000*1000000000 for i in 1..n]",
        "log(1 - sigmoid(grad(a, x)))",
    ],
)
def test_truth_values_and_whole_numbers_are_computed_as_doubles(formula):
    assert_exact(DATA, formula)


@pytest.mark.parametrize("dtype", [bool, np.int8, np.uint8, np.int64, np.float16, np.float32])
def test_the_type_of_an_argument_does_not_matter(dtype):
    function = generated("x : vector(n);;A : matrix(n, n);;s : real;;answer = exp(-x/7) - A*A*x*s^(-2) + x.^40")
    arguments = {"x": np.array([100, 3], dtype), "A": np.array([[100, 0], [7, 100]], dtype), "s": dtype(3)}
    assert (
        function(**arguments) == function(**{key: np.array(value, float) for key, value in arguments.items()})
    ).all()


@pytest.mark.parametrize("x", [np.ma.array([1.0, 2.0], mask=[0, 1]), np.array([1, 2], "timedelta64[s]")])
def test_an_argument_that_is_not_plain_numbers_is_refused(x):
    with pytest.raises(TypeError, match="real numbers only"):
        generated("x : vector(n);;answer = sum(x)")(x=x)


@pytest.mark.parametrize(
    "formula",
    [
        "p",
        "p'*v",
        "jacobian(p, x)",
        "grad(p'*v, x)",
        "grad(-log(p[2]), x)",
        "hessian(log(y'*exp(x)), x)",
        "log(y'*softmax(x))",
        "log(M*exp(x))",
        "(M*(exp(x) .* v)) ./ (M*exp(x))",
        "[(y[i] > 0)*exp(x[i])/sum(exp(x[j]) for j in 1..n if y[j] > 0) for i in 1..n]",
        "[(i > 1)*exp(x[i])/sum(exp(x[j]) for j in 2..n) for i in 1..n]",
        "[log(sum((j != i)*exp(x[j]) for j in 1..n)) for i in 1..n]",
        "log(y[1]*exp(x[1]) + y[2]*exp(x[2]))",
        "y[1]*exp(x[1])/(y[1]*exp(x[1]) + y[2]*exp(x[2]))",
        "log(exp(2*x)'*exp(-2*x))",
    ],
)
def test_a_shift_leaves_out_the_exponents_that_have_no_weight(formula):
    assert_exact(SCORES, formula, atol=1e-14)


@pytest.mark.parametrize("formula", ["grad(-log(q[2]), x)", "at(hessian(-y'*log(q), x), x = [800, -800, 799])"])
def test_an_overflow_beside_a_softmax_is_mended_or_refused(formula):
    assert_exact(SCORES, formula, atol=1e-14, generated_too=False)
    with pytest.raises(ValueError, match=r"overflows.*softmax\(u\)"):
        sheet_of(SCORES, formula).lambdify("answer")()


@pytest.mark.parametrize(
    "formula",
    [
        "1/norm(x*1e200)",
        "norm(x*1e-200)",
        "prod(x*1e200)/prod(y*1e200)",
        "det(A*1e-200)*1e300",
        "inv([a/(i + j) for i in 1..14, j in 1..14])[1, 1]",
        "pinv([[1, 0], [0, 1e-20*a]])",
    ],
)
def test_small_work_outlasts_the_range_of_doubles(formula):
    assert_exact(DATA, formula, generated_too=False)


def test_large_work_that_underflows_stays_in_doubles(monkeypatch):
    monkeypatch.delattr("derive.codegen.mpmath_backend.as_doubles")
    sheet = sheet_of("a = 1", "sum(exp(-a*(i - j)^2) for i in 1..41, j in 1..41)")
    np.testing.assert_allclose(entries(sheet, numpy=True), entries(sheet), 1e-13)


def test_large_work_that_overflows_is_refused():
    with pytest.raises(derive.SheetError, match="too large for floating point"):
        entries(sheet_of("a = 1e200", "1/norm([a*i for i in 1..5000])"), numpy=True)


@pytest.mark.parametrize(
    "formula",
    [
        "pinv([[1e20, 1e20], [1, a], [1, 3]])*[1e20, 1, 2]",
        "rank([[1e20, 0], [0, a]])",
        "nullspace([[1e20, 1e20, 0], [0, a, 1]])",
        "eigenvalues(diag([1e20, a, 1]))",
        "eigenvectors(diag([1e20, a, 1]))",
    ],
)
def test_units_do_not_change_a_rank(formula):
    assert_exact(DATA, formula)


@pytest.mark.parametrize(
    "equation",
    [
        "sqrt(x - 20.3) = 1e-7",
        "sqrt(2 - x^2) = 0",
        "sqrt(-x^2 + 40.1*x - 402) = 0.01",
        "sqrt(-(x - 3.3)^2) = 0",
        "log(x - 20) = -30",
        "log(x) = -100",
        "x^2 = 1e80",
        "exp(-(x - 1000.3)^2) = 0.5",
        "(x - 1)*(x - 1.00000001) = 0",
        "x^3 - 60.03*x^2 + 1201.2002*x - 8012.004 = 1e-7",
        "sum(1 ./ (x - [1.01, 1.02, 1.03])) = 1",
        "abs(x - 333.3) = 1e-3",
        "x^4 - 4*x^2 + 4 = 0",
        "x^3 - 0.39*x^2 + 0.0507*x - 0.002197 = 0",
        "exp(x) = 1 + x",
        "x^2 - 2*x + 1 + 1e-14 = 0",
        "(x - 1.37)^2 = -1e-15",
        "(x^2 - 0.1369)/(x - 0.37) = 0.74",
        "x*log(x) = 0",
        "exp(-1/x^2) = 0",
        "diff(log(x) + x, x) = 0",
        "diff(7*log(x) + 3*log(1 - x) + 40*x^2, x) = 0",
        "[0*x^2, x^3] = [0, 8]",
    ],
)
def test_every_root_is_found_once(equation):
    assert_exact(UNKNOWNS, f"solutions({equation}, x)", 1e-9)


@pytest.mark.parametrize("equation", ["sin(x) = 1/2", "abs(x - 20) + abs(x - 21) = 1", "relu(30 - x) = 0"])
def test_endless_roots_are_not_listed(equation):
    with pytest.raises(derive.SheetError, match="infinitely many"):
        entries(sheet_of(UNKNOWNS, f"solutions({equation}, x)"), numpy=True)


@pytest.mark.parametrize(
    "search",
    [
        "argmin((x^2 - 1)^2*(x - 300)^2 - x, x)",
        "argmax(log(x - 500) + log(500.1 - x), x)",
        "argmin(sqrt(x - 200) + x, x)",
        "argmin(abs(x) + (x - t)^2, x)",
        "argmin(abs(x - 1e-9) + t*x^2, x)*1e9",
        "argmin(norm(l - B*u)^2 + sum(abs(u)), u)",
        "argmin(norm(l - B*u)^2 + 2*abs(u[1] - u[2]) + 2*abs(u[2] - u[3]), u)",
        "argmin(sum(relu(1 - l .* (B*u))) + 3*u'*u, u)",
        "diff(argmin(abs(x) + (x - 10*t)^2, x), t)",
    ],
)
def test_minimisers_far_out_and_on_kinks(search):
    assert_exact(UNKNOWNS, search, 1e-10)


@pytest.mark.parametrize(
    "objective", ["abs(x - 1.3) + (x - 6*t)^2", "(x - 1.3)^(3/2) + (x + t)^2", "(2 - x^2)^(5/2) + (x - 10*t)^2"]
)
def test_no_derivative_is_taken_through_a_minimiser_on_a_kink_or_an_edge(objective):
    with pytest.raises(derive.SheetError):
        entries(sheet_of(UNKNOWNS, f"diff(argmin({objective}, x), t)"), numpy=True)

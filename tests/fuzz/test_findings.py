"""The smallest sheets of the faults that the fuzzer has found, with their true values."""

import mpmath
import numpy as np
import pytest
import sympy

import derive


def sheet(text):
    return derive.parse(text.replace(";;", "\n"))


@pytest.mark.parametrize(
    "text",
    [
        "w = [0.5, -1];; answer = grad(sum(sin(ceil(w'))), w)",
        "w = [0, 2];; answer = grad(sum(sin(sign([1, 2]*w'))), w)",
    ],
)
def test_no_derivative_at_a_jump(text):
    with pytest.raises(derive.SheetError, match="derivative"):
        sheet(text).solve()["answer"]


@pytest.mark.parametrize(
    "function",
    [
        "[i for i in 1..2 if s > 2][1]",
        "max(v[3..2])",
        "min(i*s for i in 1..2 if i > 2)",
        "sum(v[i] for i in 1..3)",
        "v[0]",
        "phi(v[3])",
    ],
)
def test_no_derivative_of_an_entry_that_is_not_there(function):
    with pytest.raises(derive.SheetError):
        sheet(f"phi : real -> real;; s = 1;; v : vector(n);; v = [1, 2];; answer = diff(s + {function}, s)").solve()[
            "answer"
        ]


@pytest.mark.parametrize(
    "expression",
    [
        "det(E)",
        "1 + rank(E) + tr(E)",
        "1 + sum(inv(E)) + sum(pinv(E))",
        "1 + sum(grad(det(E) + sum(eigenvalues(E)), A))",
    ],
)
def test_an_empty_matrix(expression):
    made = sheet(f"A = [[1, 2], [2, 5]];; E = A[3..rows(A), 3..rows(A)];; answer = {expression};; find answer")
    assert str(made.solve()).rstrip().endswith("= 1")
    assert made.lambdify("answer")() == made.lambdify("answer", "mpmath")() == 1


def test_a_scalar_beside_a_matrix_of_unknown_size_reads_back():
    symbols = "s : real;; u : vector(m)"
    (formula,) = sheet(f"{symbols};; answer = sum((1 - u)[:, 1..1 - (s > 0)])").solve()["answer"].exact_entries()
    assert sheet(f"{symbols};; s = -1;; u = [3, 5];; answer = {formula}").solve()["answer"].decimal(0) == ["-6"]


def test_a_batch_of_one_reads_back():
    (formula,) = (
        sheet("v : vector(n);; answer = sum(sum(v[B])^2 for B in [[1, n], [1]])").solve()["answer"].exact_entries()
    )
    assert sheet(f"v : vector(n);; v = [1, 2];; answer = {formula}").solve()["answer"].decimal(0) == ["10"]


@pytest.mark.parametrize(
    ("expression", "expected"),
    [("sum(vcat(best, 0.5))", ["7.5"]), ("pinv(best)", ["0.1", "0.2"]), ("hcat(best, best)[2, 2]", ["4.0"])],
)
def test_a_formula_through_a_search_of_any_size(expression, expected):
    symbols = "v, z : vector(n);; best = argmin(norm(z - v)^2, z)"
    (formula,) = sheet(f"{symbols};; answer = {expression}").solve()["answer"].exact_entries()
    assert sheet(f"{symbols};; v = [3, 4];; answer = {formula}").solve()["answer"].decimal(1) == expected


@pytest.mark.parametrize("backend", ["numpy", "mpmath"])
@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("u = [2, 3];; answer = grad(sum(max(u, u).^2), u)", [4, 6]),
        ("u = [2, 3];; answer = grad(min(u[1], 5, u[1]), u)", [1, 0]),
        (
            "u = [0, 0];; z : real;; answer = grad(argmin((norm(softmax(u[1..2]))*z - 1)^2, z) + u[1], u)",
            [1, 0],
        ),
    ],
)
def test_generated_code(text, expected, backend):
    assert list(sheet(text).lambdify("answer", backend)()) == pytest.approx(expected)


def test_generated_code_names_a_division_by_zero():
    with pytest.raises(ValueError, match="division by zero"):
        sheet("s : real;; answer = 1/s").lambdify("answer")(s=0.0)


@pytest.mark.parametrize(
    "expression",
    ["diff(relu(diff(relu(s)*s, s)), s)", "2 + tr(s[3..1, 3..1])", "solve(e - 2 = sum(pinv((s + s)[2..1, 2..1])), e)"],
)
def test_sympy_formula(expression):
    formula = sheet(f"s : real;; answer = {expression}").sympy("answer")
    symbols = list(formula.free_symbols)
    assert sympy.lambdify(symbols, formula)(*[3.0 for _ in symbols]) == 2


def test_sympy_takes_the_lesser_of_an_iteration_and_a_number():
    formula = sheet("v, w : vector(n);; answer = min(abs(iterate(w = w/2 + tanh(v) for i in 1..2)), 1.5)").sympy(
        "answer"
    )
    function = sympy.lambdify(sorted(formula.free_symbols, key=str), formula)
    assert function(np.zeros((2, 1)), np.array([[-4.0], [8.0]])).ravel().tolist() == [1, 1.5]


def test_a_guard_keeps_the_digits_of_mpmath():
    objective = "sum((x - sum(sum(A[:, l][B])^2 for B in [[1, m], [1]]))^2 for l in [n, 1, 1])"
    made = sheet(f"A : matrix(m, n);; A = [[-1], [1], [-1]];; x : real;; answer = grad(argmin({objective}, x), A)")
    with mpmath.workdps(40):
        assert abs(made.lambdify("answer", "mpmath")()[0, 0] + 6) < 1e-38


@pytest.mark.parametrize("greatest", ["max(y.^2)", "max(y[i]^2 for i in 1..3)", "-min(-y.^2)"])
def test_the_greatest_entry_has_a_hessian_except_at_a_tie(greatest):
    sheet = derive.parse(f"y : vector(3)\nanswer = hessian({greatest}, y)")
    assert sheet.solve(y=[1, 2, 3])["answer"].exact_entries() == [*"000000002"]
    with pytest.raises(derive.SheetError):
        sheet.solve(y=[1, 3, 3])["answer"]


def test_sympy_keeps_a_scalar_that_a_batch_of_one_row_replaces():
    steps = "iterate(w = w - at(A'*(A*w - u), A = A[B, :], u = u[B])/4 for B in batches(1..1, 2))"
    formula = derive.parse(f"u = [1.92]\nA = [1, 2, 3]'\nw = [1, 2, 3]\nr = {steps}").sympy("r")
    A, w = np.array([[1.0, 2, 3]]), np.ones(3)
    found = sympy.lambdify(sorted(formula.free_symbols, key=str), formula)(A, 1.92, w)
    np.testing.assert_allclose(found.ravel(), w - A.T @ (A @ w - 1.92) / 4)


def test_sympy_takes_a_step_of_a_slice():
    text = "A : matrix(m, d)\nr = grad(sum(sin(step(A*A')[:, 3..m]*(A*A')[3..m, :])), A)"
    formula, A = derive.parse(text).sympy("r"), [[1, 2], [0.5, -1], [1, 1.7]]
    truth = np.array(derive.parse(text, A=A).solve()["r"].decimal(15), float)
    np.testing.assert_allclose(sympy.lambdify([*formula.free_symbols], formula)(np.array(A)).ravel(), truth)


def test_at_does_not_take_two_open_sizes_for_one():
    with pytest.raises(derive.SheetError, match="give w a new value too"):
        derive.parse("u : vector(m)\nv, w : vector(n)\nfind grad(at(mean(v) + length(w)*mean(w), v = u), w)")


def test_a_matrix_that_sympy_turns_into_a_scalar_is_refused():
    sheet = derive.parse("A : matrix(m, n)\nf = sum(sin(inv(A*A' + eye(m))*A))\nm = 1\nn = 2")
    formula = sheet.sympy("f")
    with pytest.raises(derive.SheetError, match="entries=True"):
        str(sympy.diff(formula, *formula.free_symbols))


def test_a_search_may_be_compared_with_cases_that_divide():
    text = "a, z, x : real\nprove argmin(z^2*x^2/2 - a*x + abs(x), x) = "
    text += "(if a < -1 then (a + 1)/z^2 else if a > 1 then (a - 1)/z^2 else 0)"
    (verdict,) = derive.parse(text).solve().verdicts
    assert verdict.verdict != "refuted" and not verdict.fault


@pytest.mark.parametrize(("inside", "tidy"), [("0*v", "0"), ("[0, 0]", "0"), ("-v", "norm(v)")])
def test_a_norm_loses_zeros_and_a_sign(inside, tidy):
    answer = derive.parse(f"v : vector(n)\nt : real\nq = diff(t*norm({inside}), t)").solve()["q"]
    assert answer.exact_entries() == [tidy]


def test_a_constant_derivative_through_a_search_says_where_it_holds():
    solution = derive.parse("t, x : real\nq = diff(argmin(abs(x) + (x - t)^2, x), t)\nfind q").solve()
    assert "≠ 0" in str(solution).rpartition("Answer")[2]
    (condition,) = solution["q"].record()["where"]
    assert [derive.parse(f"t = {t}\nq = ({condition})").solve()["q"].decimal(0) for t in (0.25, 2)] == [["0"], ["1"]]

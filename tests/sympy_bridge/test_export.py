"""`sheet.sympy` and `Answer.exact` in SymPy's own functions, against the exact route."""

import random
from fractions import Fraction
from pathlib import Path

import mpmath
import numpy as np
import pytest
import sympy

import derive
from derive.core.categories import code_of

ROOT = Path(__file__).parents[2]
PROBLEMS = sorted((ROOT / "problems").glob("*/*.drv"))
# Formulas for the functions that models only declare.
FORMULAS = dict.fromkeys(("gram", "kernel_regression", "kernel_ridge", "gaussian_process"), "k(u, v) = (u'*v + 1)^2")
FORMULAS |= {"attention": "ell(u) = u'*u", "layers": "ell(u) = u'*u\nphi(t) = tanh(t)"}
FORMULAS["mdp"] = "P(a) = [[a, 3 - a], [2, 1]]/3"
POINTS = {"X": [[1, 2, 0], [0.5, -1, 3]], "y": [1, 3, 2]}
REGRESSION = {**POINTS, "w": [0.3, -0.7], "eta": 0.1, "X_test": [[1], [2]], "y_test": [4]}
MODELS = {
    "attention": {"q": [1, 0.5], "K": [[1, 0], [0.5, 2], [-1, 1]], "V": [[1, 2], [0, 1], [3, -1]]},
    "bayesian_regression": {**POINTS, "x_test": [1, 2], "alpha": 2, "beta": 0.5},
    "convolution": {"X": [[1, 2, 0], [0.5, -1, 3], [2, 1, 1]], "K": [[1, -1], [0.5, 2]], "T": [[1, 0], [2, 1]]},
    "gaussian_process": {**POINTS, "x_test": [1, 2], "noise": 0.5},
    "kmeans": {"X": [[1], [4]], "M": [[0], [5.5]]},
    "layers": {"x": [1, 0.5], "W1": [[0.5, -0.4], [-0.3, 0.8]], "b1": [0.1, 0], "eta": 0.5}
    | {"W2": [[0.7, 0.6], [0.2, -1]], "b2": [-0.2, 0.4]},
    "low_rank": {"A": [[3, 0], [4, 5]], "k": 1},
    "mdp": {"R": [[1, 0], [0, 2]], "gamma": 0.5, "V": [1, 3]},
    "mixture": {"x": [0, 3], "phi": [0.4, 0.6], "v": [1, 2], "mu": [0.5, 2]},
    "pca": {"X": [[2, 1], [-2, -1], [-0.5, 1], [0.5, -1]], "k": 1},
    "risk": {"p": [0.3, 0.7], "F": [[0.9, 0.2], [0.1, 0.8]], "L": [[0, 1], [3, 0]]},
    "soft_svm": {"X": [[0], [1], [3]], "y": [-1, 1, 1], "C": 0.5},
    "svm": {"X": [[0], [1], [3]], "y": [-1, 1, 1]},
    "coin": {"a": 2, "b": 3, "tosses": [1, 0, 1]},
    "gaussian": {**POINTS, "w": [0.3, -0.7], "variance": 1.5},
    "gram": {"A": [[1, 2], [0, 1], [2, -1]]},
    "kernel_regression": {**POINTS, "x_test": [1, 2]},
    "kernel_ridge": {**POINTS, "x_test": [1, 2], "lambda": 0.5},
    "network": {
        "x": [1, 0.5],
        "W1": [[0.5, -0.4], [-0.3, 0.8], [0.1, 0.2]],
        "b1": [0.1, -0.1, 0],
        "y": [1, 0],
        "W2": [[0.7, 0.6, -1], [0.2, 0, 0.3]],
        "b2": [-0.2, 0.4],
        "eta": 0.5,
    },
    "neuron": {"A": [[1, -1], [2, 1], [0, 2], [1, 1]], "y": [0, 1, 1, 0], "w": [0.5, -0.5, 0.2], "eta": 0.5},
    "regression": REGRESSION,
    "ridge": {**REGRESSION, "lambda": 2},
}
# SymPy can't differentiate these.
SPECTRAL = {
    "gram": ("lambda", "unit_eigenvectors", "scores"),
    "low_rank": ("U", "s", "V", "A_k", "error", "spectral_error"),
    "pca": ("lambda", "V", "explained", "W", "Z", "X_hat", "error"),
}
# These have no closed form.
SEARCHES = {"t_star", "w_all", "logistic-fit.w_hat", "logistic-fit.chance", "separable.w", "xor.w", "xor.u"}
SEARCHES |= {f"kernel-dual.{name}" for name in ("a_star", "b", "score")}
SEARCHES |= {f"{kind}-margin.{name}" for kind in ("hard", "soft") for name in ("w_star", "b_star", "alpha", "support")}
SEARCHES |= {"hard-margin.margin", "soft-margin.margin", "soft-margin.xi_star"}


def model(name):
    return derive.parse(f"use {name}\n{FORMULAS.get(name, '')}")


def listed(value):
    if isinstance(value, np.ndarray):
        return list(value.flat)
    return list(value) if isinstance(value, mpmath.matrix | sympy.MatrixBase) else [value]


def number(entry):
    """In a formula, a category is the number that stands for it."""
    return mpmath.mpf(code_of(entry) if isinstance(entry, str) and entry.isalpha() else entry)


def with_codes(answer):
    return answer.exact.xreplace({symbol: sympy.S(code_of(symbol.name)) for symbol in answer.exact.free_symbols})


def assert_close(value, expected, digits):
    with mpmath.workdps(60):
        pairs = zip(listed(value), map(number, expected), strict=True)
        assert all(abs(mpmath.mpmathify(a) - b) <= 10.0**-digits * (1 + abs(b)) for a, b in pairs), (value, expected)


def assert_agrees(formula, solution, expected):
    """With the solution's values for its symbols, on NumPy, on mpmath and by substitution."""
    symbols = sorted(formula.free_symbols, key=str)
    answers = [solution[symbol.name.removesuffix("_")] for symbol in symbols]
    with mpmath.workdps(40):
        precise = [np.array(list(map(number, a.decimal(50)))).reshape(a.shape) for a in answers]
        precise = [value if symbol.is_Matrix else value.item() for symbol, value in zip(symbols, precise)]
        inputs = [mpmath.matrix(value.tolist()) if np.ndim(value) else value for value in precise]
        assert_close(sympy.lambdify(symbols, formula, "mpmath")(*inputs), expected, 25)
    doubles = [np.array(value, float)[()] for value in precise]
    assert_close(sympy.lambdify(symbols, formula, "numpy")(*doubles), expected, 9)
    exact = formula.subs({symbol: with_codes(answer) for symbol, answer in zip(symbols, answers)}).doit()
    assert_close(exact.evalf(30), expected, 25)
    assert "Dummy" not in sympy.latex(formula) + str(formula)


def slopes(solution, sheet, name, variable):
    """Central differences on the exact route, with a step too small to show."""
    step, answer = Fraction(1, 10**30), solution[variable]
    point = np.array(list(map(Fraction, answer.decimal(50)))).reshape(answer.shape)
    place = tuple(size - 1 for size in point.shape)
    sides = []
    for sign in (1, -1):
        moved = point.copy()
        moved[place] += sign * step
        sides.append(map(Fraction, sheet.solve(**{variable: moved.tolist()})[name].decimal(70)))
    with mpmath.workdps(60):
        return place, [mpmath.mpmathify((above - below) / (2 * step)) for above, below in zip(*sides)]


def assert_derivatives_agree(formula, sheet, name, symbols):
    solution = sheet.solve()
    for symbol in symbols:
        place, expected = slopes(solution, sheet, name, symbol.name)
        assert_agrees(sympy.diff(formula, symbol[place] if symbol.is_Matrix else symbol), solution, expected)
        if symbol.is_Matrix and not formula.is_Matrix:
            assert_agrees(sympy.diff(formula, symbol)[place], solution, expected)


def test_every_model_is_tried():
    assert MODELS.keys() == {path.stem for path in (ROOT / "derive" / "models").glob("*.drv")}


@pytest.mark.parametrize("fixed", [False, True], ids=["symbolic sizes", "givens"])
@pytest.mark.parametrize("name", MODELS)
def test_every_name_of_a_model(name, fixed):
    given = model(name).given(**MODELS[name])
    sheet, solution = given if fixed else model(name), given.solve()
    chance = random.Random(name)
    defined = [key for key in sheet.names if key not in MODELS[name] and not solution[key].value.is_formula]
    for key in defined:
        formula = sheet.sympy(key)
        assert_agrees(solution[key].exact, solution, solution[key].decimal(40))
        if name.endswith("svm"):
            with pytest.raises(derive.SheetError, match="this search has no closed form"):
                sympy.lambdify(sorted(formula.free_symbols, key=str), formula)
            continue
        assert_agrees(formula, solution, solution[key].decimal(40))
        kept = [other for other in defined if chance.random() < 0.4]
        assert_agrees(sheet.sympy(key, keep=kept), solution, solution[key].decimal(40))
        inputs = [symbol for symbol in sorted(formula.free_symbols, key=str) if symbol.name in MODELS[name]]
        if key in SPECTRAL.get(name, ()):
            with pytest.raises(derive.SheetError, match=r"no derivative of \w*(eigen|singular|spectral)"):
                formula.diff(inputs[0][0, 0])
        else:
            assert_derivatives_agree(formula, given, key, chance.sample(inputs, min(len(inputs), 1)))


@pytest.mark.parametrize("path", PROBLEMS, ids=lambda path: path.stem)
def test_every_name_of_a_problem(path):
    sheet = derive.load(path)
    solution = sheet.solve()
    for name in sheet.names:
        formula = sheet.sympy(name)
        assert sympy.latex(formula)
        symbols = sorted(formula.free_symbols, key=str)
        if {name, f"{path.stem}.{name}"} & SEARCHES and path.parent.name != "proofs":
            with pytest.raises(derive.SheetError, match="no closed form"):
                sympy.lambdify(symbols, formula)
        elif any(map(str.isalpha, solution[name].decimal() or ())):
            # An exact answer has each category as a symbol of its name.
            assert list(map(str, listed(solution[name].exact))) == solution[name].decimal()
            assert_agrees(formula, solution, solution[name].decimal(40))
        elif all(solution[symbol.name].decimal() for symbol in symbols):
            for form in filter(lambda form: form is not None, (formula, solution[name].exact)):
                assert_agrees(form, solution, solution[name].decimal(40))
        else:
            assert all(callable(sympy.lambdify(symbols, formula, module)) for module in ("numpy", "mpmath"))


def test_sympy_finds_the_gradient_and_the_hessian_as_matrices():
    sheet = model("regression")
    X, y, w = sheet.symbols("X y w")
    loss = sheet.sympy("L")
    assert loss.diff(w).expr == X * (X.T * w - y)
    assert loss.diff(w, 2).expr == X * X.T
    assert (loss.diff(w) - sheet.sympy("gradient")).is_ZeroMatrix


@pytest.mark.parametrize(
    "formula",
    [
        "log(det(X*X'))",
        "det(t*X'*X)",
        "(t*X)'",
        "(X*X')^-2*w*t",
        "tr((X*X'*t)^3)",
        "relu(X*(y/2 - X'*w*t/4)) + max(tr(X*X'/2 + t*w*w'/4), 0) + max(det(X*X'/2 + t*w*w'/4), 0)",
        "pinv(X'*X + t*y*y')*y",
        "prod(x*t for x in w) + max(X*t) + norm(X)",
        "sum(sum(X[j, i]*w[j] for j in 1..d)*y[i]*t for i in 1..n)",
        "sum(t/(y[i] - y[j])^2 for i in 1..n, j in 1..n if j != i)",
        "sum(y[i]*t for i in 1..n if i > 1 and y[i - 1] < 2) + sum(t for i in 7..n)",
        "abs(w*t) .* floor(w) + relu(w)",
        "iterates(w = w - t*at(X*(X'*w - y), X = X[:, B], y = y[B]) for B in batches(1..n, 2))",
    ],
)
def test_derivatives_that_sympy_alone_gets_wrong_or_leaves(formula):
    sheet = derive.parse(f"X : matrix(d, n)\ny : vector(n)\nw : vector(d)\nt : real\nq = {formula}")
    given, exported = sheet.given(**POINTS, w=[0.3, -0.7], t=0.2), sheet.sympy("q")
    assert_agrees(exported, given.solve(), given.solve()["q"].decimal(40))
    assert_derivatives_agree(exported, given, "q", exported.free_symbols)


def test_a_formula_inside_a_function_of_sympy_has_a_gradient():
    sheet = derive.parse("use regression\nexpected = grad(log(L) + exp(-L) + sqrt(L), w)")
    loss, (w,) = sheet.sympy("L"), sheet.symbols("w")
    solution = sheet.solve(**REGRESSION)
    gradient = sympy.diff(sympy.log(loss) + sympy.exp(-loss) + sympy.sqrt(loss), w)
    assert_agrees(gradient, solution, solution["expected"].decimal(40))


def test_entries_are_plain_symbols():
    sheet = model("neuron").given(m=4, n=2)
    A, y, w = sheet.symbols("A y w", entries=True)
    descent = sympy.lambdify([A.tolist(), y, w], -sheet.sympy("f", entries=True).diff(w))
    values = MODELS["neuron"]
    assert_close(descent(values["A"], values["y"], values["w"]), sheet.solve(**values)["d"].decimal(20), 12)
    with pytest.raises(derive.SheetError, match="give the sizes"):
        model("neuron").sympy("f", entries=True)


def test_vectors_may_have_one_axis_and_sizes_are_checked():
    sheet, values = model("neuron"), MODELS["neuron"]
    A, y, w, eta = symbols = sheet.symbols("A y w eta")
    update = sympy.lambdify(symbols, sheet.sympy("w_next"))
    assert_close(update(*values.values()), sheet.solve(**values)["w_next"].decimal(20), 12)
    with pytest.raises(ValueError, match="y must be 4×1"):
        update(values["A"], [1], values["w"], 1)
    with pytest.raises(sympy.ShapeError):
        sheet.sympy("nll").subs([(A, sympy.Matrix([[1, 2]])), (y, sympy.Matrix([1, 0]))])
    with pytest.raises(derive.SheetError, match="sheet.symbols"):
        sheet.sympy("f").diff(sympy.MatrixSymbol("w", 3, 1))


def test_a_kept_name_follows_a_change_to_what_it_reads():
    sheet = derive.parse("x : real\nu = 2*x\nv = 3*x\nq = at(u, x = 5) + v")
    assert sheet.sympy("q", keep=["u", "v"]) == 10 + sheet.symbols("v")[0]


def test_a_given_count_is_an_argument():
    sheet = derive.parse("T = 3\nq = sum(i for i in 1..T)/T")
    assert sympy.lambdify(sheet.symbols("T"), sheet.sympy("q"))(5) == 3


def test_names_that_python_or_numpy_has_too():
    sheet = derive.parse("e : real\nlambda : vector(2)\np = e*exp(1)\nq = 2*lambda")
    assert sympy.lambdify(sheet.symbols("e"), sheet.sympy("p"))(2) == pytest.approx(2 * np.e)
    assert sympy.lambdify(sheet.symbols("lambda"), sheet.sympy("q"))([1, 2]).tolist() == [[2], [4]]


def test_a_declared_function_is_passed_to_lambdify():
    sheet, values = derive.parse("use kernel_ridge"), MODELS["kernel_ridge"]
    symbols, formula = sheet.symbols(" ".join(values)), sheet.sympy("y_hat")
    predict = sympy.lambdify(symbols, formula, [{"k": lambda u, v: (u @ v + 1) ** 2}, "numpy"])
    assert_close(predict(*values.values()), model("kernel_ridge").solve(**values)["y_hat"].decimal(20), 10)
    with pytest.raises(TypeError, match="k is only declared"):
        sympy.lambdify(symbols, formula)(*values.values())


def test_the_derivative_of_a_declared_function_is_passed_to_lambdify():
    sheet, values = derive.parse("use layers"), MODELS["layers"]
    formula = sheet.sympy("delta1")
    symbols = sorted(formula.free_symbols, key=str)
    functions = {"phi": np.tanh, "diff_phi": lambda t: 1 - np.tanh(t) ** 2, "grad_ell": lambda u: 2 * u}
    found = sympy.lambdify(symbols, formula, [functions, "numpy"])(*[values[symbol.name] for symbol in symbols])
    assert_close(found, model("layers").solve(**values)["delta1"].decimal(20), 10)


def test_an_exact_root_of_a_cubic():
    solution = derive.parse("q = eigenvalues([[2, 1, 0], [1, 3, 1], [0, 1, 5]])").solve()
    assert_agrees(solution["q"].exact, solution, solution["q"].decimal(40))


@pytest.mark.parametrize(
    "text",
    [
        "x : real\nq = argmin(a*x^2 + x, x)",
        "x : positive\nq = argmin((x - a)^2, x)",
        "x : vector(2)\nq = argmin(a*x[1]^2 + x[2]^2 + x[1], x)",
        "x : real\nq = sum(argmax(x - i*a*x^2, x) for i in 1..3)",
    ],
)
def test_a_closed_form_is_no_number_where_the_search_has_none(text):
    sheet = derive.parse(f"a : real\n{text}")
    function = sympy.lambdify(sheet.symbols("a"), sheet.sympy("q"))
    assert_close(function(2), sheet.solve(a=2)["q"].decimal(20), 12)
    assert np.isnan(function(-2)).all()


def test_too_many_equations_are_not_fitted():
    sheet = derive.parse("A : matrix(3, 2)\nb : vector(3)\nx : vector(2)\nq = solve(A*x = b, x)")
    with pytest.raises(derive.SheetError, match="no closed form"):
        sympy.lambdify(sheet.symbols("A b"), sheet.sympy("q"))


def test_a_derivative_through_a_kinked_search_is_refused():
    with pytest.raises(derive.SheetError, match="no closed form"):
        derive.parse("t, x : real\nq = diff(argmin(abs(x) + (x - t)^2, x), t)").sympy("q")
    assert derive.parse("t, x : real\nq = diff(argmin(x^2 + (x - t)^2, x), t)").sympy("q") == sympy.S.Half


def test_entries_do_not_invert_a_matrix_that_is_always_singular():
    sheet = derive.parse("A : matrix(3, 2)\nq = inv(A*A')")
    function = sympy.lambdify([sheet.symbols("A", entries=True)[0].tolist()], sheet.sympy("q", entries=True))
    with pytest.raises(ValueError, match="singular"):
        function([[0.79, -1.06], [-1.33, 1.17], [-0.62, 1.46]])

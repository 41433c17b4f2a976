"""What a generated function takes and gives, and what it says of bad arguments."""

import inspect
from fractions import Fraction

import mpmath
import numpy as np
import pandas as pd
import pytest

import derive
from tests.codegen.routes import generated, sheet_of
from tests.sheets import raises

X, Y, W = np.array([[1.0, 2, 3], [1, 1, 1]]), np.array([2.0, 3, 5]), np.array([1.0, 0])


def test_vectors_are_flat_and_scalars_are_floats():
    assert generated("use regression", "gradient")(X=X, y=Y, w=W).tolist() == [-9, -4]
    loss = generated("use regression", "L")(X=X, y=Y, w=W)
    assert type(loss) is float and loss == 3
    assert generated("use regression;;answer = w'")(w=W).shape == (1, 2)
    assert generated("use regression", "y_hat")(X=[[2]], w=[3]).shape == (1,)


@pytest.mark.parametrize(
    "arguments",
    [
        {"X": [[1, 2, 3], [1, 1, 1]], "y": (2, 3, 5), "w": [1, 0]},
        {"X": X.astype(np.int8), "y": Y.astype(np.float32), "w": np.array([True, False])},
        {"X": pd.DataFrame(X), "y": pd.Series(Y, index=[7, 8, 9]), "w": pd.DataFrame(W)},
        {"X": np.asfortranarray(X), "y": Y[:, None], "w": [Fraction(1), 0], "eta": 0.1, "n": 3},
    ],
)
@pytest.mark.parametrize("backend", ["numpy", "mpmath"])
def test_arguments_may_come_in_any_form(arguments, backend):
    assert generated("use regression", "gradient", backend)(**arguments).tolist() == [-9, -4]


def test_givens_are_defaults_of_any_size():
    mean = generated("x = [1, 2, 6];;shift = sqrt(1/4);;answer = mean(x) + shift")
    assert (mean(), mean(x=[1, 3]), mean(shift=0), mean(x=7)) == (3.5, 2.5, 3, 7.5)
    assert generated("use neuron;;z = [0.8];;y = [1]", "b")(z=[0.5, 0.5], y=[1, 0]).tolist() == [0.125, -0.125]


def test_a_defined_name_may_be_passed_in_place_of_its_formula():
    assert generated("use gram", "K_tilde")(K=[[3, 1], [1, 3]]).tolist() == [[1, -1], [-1, 1]]
    assert generated("use neuron", "b")(z=[0.5], y=[1], X=np.eye(5)).tolist() == [0.125]
    assert generated("use gram", "scores")(**{"lambda": [4, 0], "unit_eigenvectors": np.eye(2)}).tolist() == [
        [2, 0],
        [0, 0],
    ]
    steps = generated("use neuron;;answer = iterate(w = w_next for t in 1..2)")
    givens = {"y": [1], "w": [0, 0], "eta": 1}
    assert steps(X=[[3, 1]], **givens).tolist() == steps(A=[[3]], **givens).tolist()
    with pytest.raises(derive.SheetError, match="z can't be passed in"):
        steps(X=[[3, 1]], z=[0.5], **givens)


def test_a_size_comes_from_an_array_or_is_passed():
    centring = generated("use gram", "G")
    assert centring(m=2).tolist() == centring(A=np.zeros((2, 5))).tolist() == [[0.5, -0.5], [-0.5, 0.5]]
    assert generated("x = [1, 2];;answer = ones(rows(x))")(x=[1, 2, 3]).tolist() == [1, 1, 1]
    assert generated("v : vector(n + 1);;answer = n + sum(v)")(v=[1, 1, 1]) == 5
    with pytest.raises(TypeError, match="the size m is missing; pass m or A"):
        centring()


@pytest.mark.parametrize("name", ["lambda", "class", "np", "float", "range", "expit", "other_inputs", "t", "λ"])
@pytest.mark.parametrize("backend", ["numpy", "mpmath"])
def test_names_that_python_or_the_generated_code_has_taken(name, backend):
    function = generated(f"{name} : real;;v = [0, 0];;answer = sum(sigmoid(v)*{name}*i for i in 1..2)", backend=backend)
    (spelling,) = set(inspect.signature(function).parameters) - {"v", "other_inputs"}
    assert function(**{name.replace("λ", "lambda"): 2}).tolist() == function(**{spelling: 2}).tolist() == [3, 3]


@pytest.mark.parametrize(
    ("changes", "error", "message"),
    [
        ({"y": [1, 2]}, ValueError, r"X is 2×3, y is 2×1, w is 2×1, but the sheet has X : matrix\(d, n\)"),
        ({"y": [1]}, ValueError, "the shapes do not fit"),
        ({"n": 4}, ValueError, "n is 4"),
        ({"X": [1, 2, 3]}, ValueError, "X must be a matrix"),
        ({"w": np.eye(2)}, ValueError, "w must be a vector"),
        ({"eta": [1, 2]}, ValueError, "eta must be a scalar"),
        ({"X": [[1, 2], [3]]}, TypeError, "X must hold real numbers"),
        ({"w": [1j, 0]}, TypeError, "w must hold real numbers"),
        ({"w": ["a", "b"]}, TypeError, "w must hold real numbers"),
        ({"w": [None, 1]}, TypeError, "w must hold real numbers"),
        ({"w": None}, TypeError, "the argument w is missing"),
        ({"W": 1}, TypeError, "W is not an input of this sheet; its inputs are"),
    ],
)
@pytest.mark.parametrize("backend", ["numpy", "mpmath"])
def test_bad_arguments_are_named(changes, error, message, backend):
    with pytest.raises(error, match=message):
        generated("use regression", "w_next", backend)(**{"X": X, "y": Y, "w": W, "eta": 1} | changes)


@pytest.mark.parametrize(
    ("formula", "arguments", "message"),
    [
        ("a + b", {"a": [1]}, "the shapes do not fit"),
        ("a'*b", {"a": [1]}, "the shapes do not fit"),
        ("a[3]", {"a": [1, 2]}, "index 3 is out of range"),
        ("a[k]", {"k": 0}, "index 0 is out of range"),
        ("a[k]", {"k": 1.5}, "whole number"),
        ("a[b]", {"b": [1, -1]}, "index -1 is out of range"),
        ("a[k - 1..k]", {"k": 1}, "index 0 is out of range"),
        ("sum(a[i]*b[i] for i in 1..rows(a))", {"b": [1, 2]}, "index 3 is out of range"),
        ("ones(3)[k]", {"k": 4}, "index 4 is out of range"),
        ("inv(a*b')*a", {"a": [0.1, 0.2, 0.7]}, "singular"),
    ],
)
def test_nothing_is_broadcast_or_wrapped_around(formula, arguments, message):
    with pytest.raises(ValueError, match=message):
        generated(f"a = [1, 2, 3];;b = [3, 2, 1];;k = 2;;answer = {formula}")(**arguments)


def test_declarations_are_checked():
    with pytest.raises(ValueError, match="S must be symmetric"):
        generated("S : matrix(n, n), symmetric;;answer = 2*S")(S=[[1, 2], [3, 4]])
    with pytest.raises(ValueError, match="w has 3 entries, but it needs 4"):
        generated("X : matrix(p, q);;w : vector(p + q);;answer = sum(w) + sum(X)")(X=np.eye(2), w=[1, 2, 3])


@pytest.mark.parametrize(
    "formula",
    [
        "M",
        "M'",
        "M[:, 1]",
        "diag(M)",
        "M^1",
        "M + eye(n)",
        "exp(-M/2)",
        "ones(n)*M[1, :]",
        "iterate(M = M for i in 1..2)",
    ],
)
def test_results_are_new_arrays_and_arguments_are_left_alone(formula):
    M = np.array([[1.0, 2], [3, 4]])
    result = generated(f"M : matrix(n, n);;answer = {formula}")(M=M)
    result[...] = 0
    assert M.tolist() == [[1, 2], [3, 4]]


def test_declared_functions_are_passed_as_callables():
    A = np.array([[1.0, 2], [3, 4], [0, 1]])
    np.testing.assert_allclose(generated("use gram", "K")(A=A, k=lambda u, v: (u @ v) ** 2), (A @ A.T) ** 2)
    calls = []
    sheet = "A : matrix(n, d);;phi : vector(d) -> vector(D)"
    gram = generated(f"{sheet};;answer = [phi(A[i, :]')'*phi(A[j, :]') for i in 1..n, j in 1..n]")
    result = gram(A=A, phi=lambda u: calls.append(u) or [*u, 1])
    assert result.tolist() == (A @ A.T + 1).tolist() and len(calls) == 3
    least = generated("f : real -> real;;x : real;;answer = argmin(f(x), x)")
    assert least(f=lambda x: np.cosh(x - 2)) == pytest.approx(2, abs=1e-8)
    with pytest.raises(ValueError, match="the result of k must be a scalar"):
        generated("use gram", "K")(A=A, k=lambda u, v: u)


def test_mpmath_works_at_the_precision_of_each_call():
    function = generated("x = 0.1;;answer = exp(x)/3 + pi", backend="mpmath")
    for digits in (20, 80):
        with mpmath.workdps(digits):
            true = mpmath.exp(mpmath.mpf("0.1")) / 3 + mpmath.pi
            for found in (function(), function(x="0.1"), function(x=Fraction(1, 10))):
                assert type(found) is mpmath.mpf and abs(found - true) < 10 * mpmath.eps
    gradient = generated("use regression", "gradient", "mpmath")
    assert gradient(X=mpmath.matrix(X), y=mpmath.matrix(Y), w=mpmath.matrix(W)).tolist() == [-9, -4]
    with pytest.raises(ValueError, match="log has no real value"):
        generated("x = -1;;answer = log(x)", backend="mpmath")()


@pytest.mark.parametrize(
    ("text", "error", "message"),
    [
        ("x = -1;;answer = log(x)", "Undefined", "log"),
        ("x = 0;;answer = 1/(1/x)", "Undefined", "divide by zero"),
        ("x = 9;;answer = x^x^x", "Undefined", "too large"),
        ("x : real;;answer = 2*x", "SheetError", "depends on x"),
        ("x = 1;;answer = iterate(x = x/2 for i in 1..10^12)", "TooLarge", "limit"),
        ("x = 1;;answer = iterate(x = x/2 for i in 1..10^4, j in 1..10^4)", "TooLarge", "limit"),
        ("x = 1;;answer = sum(x/i for i in 1..10^10)", "TooLarge", "limit"),
        ("x = sum(1/i for i in 1..10^10);;answer = 2*x", "TooLarge", "limit"),
        (
            "x = 1;;answer = iterate(x = x + 1 for " + ", ".join(f"i{k} in 1..1" for k in range(24)) + ")",
            "TooLarge",
            "limit",
        ),
        ("x = 10^5;;answer = x*ones(x, x)", "TooLarge", "limit"),
    ],
)
def test_values_that_cannot_be_had(text, error, message):
    with raises(error, message):
        sheet_of(text).solve(numpy=True)["answer"]

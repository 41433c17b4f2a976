"""Declared functions: claims that rest on their properties, and their derivatives against those of a formula."""

import re
from itertools import combinations
from pathlib import Path

import numpy as np
import pytest
import sympy

import derive
from derive.core.declared import PROPERTIES
from tests.prove.judges import judge_refutation
from tests.prove.test_sentences import judge_proof
from tests.refute.corpus import lines_of
from tests.sheets import exact, floats, one_line, parse, raises, solve

CLAIMS = lines_of(Path(__file__).parent / "declared_proofs.txt")


@pytest.mark.parametrize("line", [line[2:] for line in CLAIMS if line.startswith("T")])
def test_a_proof_is_true_and_names_what_it_uses(line):
    text, _, words = line.partition(" => ")
    solution = solve(text)
    assert solution.verdicts[0].verdict == "proved"
    assert solution.verdicts[0].confirmed or "integral" in text
    assert words in one_line(solution)
    assert judge_proof(text)


@pytest.mark.parametrize("text", [line[2:] for line in CLAIMS if line.startswith("F")])
def test_a_counterexample_holds_when_it_is_read_back(text):
    (verdict,) = solve(text).verdicts
    assert verdict.verdict == "refuted" and judge_refutation(verdict)
    (record,) = solve(text).record()["claims"]
    functions = [f"{key} = {value}" for key, value in record["counterexample"].items() if "(" in key or key == "d"]
    assert solve(" | ".join([text, *functions])).verdicts[0].verdict == "refuted"


@pytest.mark.parametrize("words", [*zip(PROPERTIES), *combinations(PROPERTIES, 2)], ids=", ".join)
def test_the_function_in_a_counterexample_has_the_declared_properties(words):
    try:
        sheet = parse(f"f : real -> real, {', '.join(words)} | prove f(1) + f(2) = -1/7")
    except derive.SheetError as error:
        assert "no function" in error.message and len(words) == 2
        return
    (formula,) = sheet.solve().record()["claims"][0]["counterexample"].values()
    values = np.array(floats("[f(k/2) for k in -6..6]", f"f(t) = {formula}"))
    for word in words:
        order = 2 if word.endswith(("vex", "cave")) else 1 if word.endswith("creasing") else 0
        signed = np.diff(values, order) * (
            -1 if word.endswith(("concave", "nonincreasing")) or word == "decreasing" else 1
        )
        assert signed.min() > (0 if PROPERTIES[word] != word else -1e-12)


DECLARED = "phi : real -> real | ell : vector(2) -> real | g : vector(2) -> vector(2) | k : real, real -> real"
DEFINED = "phi(t) = sin(t) | ell(u) = u[1]^2*u[2] | g(u) = [u[1]*u[2], u[2]^3] | k(a, b) = a^2*b^3"
GIVENS = "W = [[1, 2], [-1, 0.5]] | x = [0.3, -0.7] | s = 0.4"
CALLABLES = {
    "phi": np.sin,
    "diff_phi": np.cos,
    "diff_diff_phi": lambda t: -np.sin(t),
    "diff_diff_diff_phi": lambda t: -np.cos(t),
    "ell": lambda u: u[0] ** 2 * u[1],
    "grad_ell": lambda u: [2 * u[0] * u[1], u[0] ** 2],
    "hessian_ell": lambda u: [[2 * u[1], 2 * u[0]], [2 * u[0], 0]],
    "g": lambda u: [u[0] * u[1], u[1] ** 3],
    "jacobian_g": lambda u: [[u[1], u[0]], [0, 3 * u[1] ** 2]],
    "jacobian_jacobian_g": lambda u, i: [[0, 1], [1, 0]] if i == 1 else [[0, 0], [0, 6 * u[1]]],
    "k": lambda a, b: a**2 * b**3,
    "diff_k_1": lambda a, b: 2 * a * b**3,
    "diff_k_2": lambda a, b: 3 * a**2 * b**2,
}


@pytest.mark.parametrize(
    "expression",
    [
        "grad(ell(W*phi(W*x)), W)",
        "hessian(ell(phi(W*x)), x)",
        "jacobian(g(phi(W*x)), x)",
        "hessian(norm(g(W*x))^2, x)",
        "grad(sum(k(W*x, s*x)), x)",
        "diff(sum(k(W, s)), s)",
        "diff(phi(s^2), s, 3)",
        "grad(iterate(x = phi(W*x) for i in 1..3)[1], W)",
        "at(grad(sum(phi(W*x)), x), W = W')",
    ],
)
def test_a_derivative_is_that_of_any_formula(expression):
    truth = floats(expression, f"{DECLARED} | {DEFINED} | {GIVENS}")
    sheet = parse(f"{DECLARED} | {GIVENS} | answer = {expression}")
    wanted = re.findall(r"^ *(\w+) : function", sheet.lambdify("answer").__doc__, re.MULTILINE)
    value = sheet.lambdify("answer")(**{name: CALLABLES[name] for name in wanted})
    np.testing.assert_allclose(np.ravel(value), truth, atol=1e-12)


def test_a_derivative_reads_back_as_it_is_printed():
    givens = "phi : real -> real | ell : vector(n) -> real | x : vector(n)"
    formula = exact("grad(ell(phi(x)), x)", givens)
    assert formula == "grad(ell)(phi(x)) .* diff(phi)(x)"
    assert solve(f"{givens} | prove grad(ell(phi(x)), x) = {formula}").verdicts[0].verdict == "proved"


def test_sympy_gets_undefined_functions():
    formula = parse("phi : real -> real | s : real | answer = diff(phi(s^2), s, 2)").sympy("answer")
    (s,) = formula.free_symbols
    concrete = formula.replace(sympy.Function("phi", real=True), sympy.tanh).doit()
    assert sympy.simplify(concrete - sympy.tanh(s**2).diff(s, 2)) == 0


def test_sympy_takes_a_formula_for_a_function_of_each_entry():
    formula = parse("phi : real -> real | v : vector(n) | answer = grad(sum(phi(2*v)), v)").sympy("answer")
    concrete = formula.replace(sympy.Function("phi", real=True), sympy.sin)
    value = sympy.lambdify(list(concrete.free_symbols), concrete)(np.array([[1.0], [2]]))
    np.testing.assert_allclose(np.ravel(value), 2 * np.cos([2, 4]))


def test_any_function_has_a_derivative_at_a_point():
    assert floats("diff(f)([1, 2])", "f(t) = t^3") == [3, 12]
    assert floats("diff(exp, 2)(0)") == [1]
    assert floats("hessian(f)([1, 2])", "f(u) = u[1]^2*u[2]") == [4, 2, 2, 0]
    assert floats("f([[1, 2], [3, 4]])", "f : real -> real | f(t) = sum(t^k for k in 1..2)") == [2, 6, 12, 20]


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("f : real -> real, increasing, decreasing", "no function .* is increasing and decreasing"),
        ("f : real -> vector(2), convex", "whose value is a number"),
        ("f : real -> real, smoooth", "there are .* convex"),
        ("f : real, real -> real | find diff(f)(1, 2)", r"its derivative by the first"),
        ("f : real -> real | find diff(f)(1, 2)", "takes 1 argument"),
        ("g : vector(2) -> vector(2) | find grad(g)([1, 2])", "did you mean jacobian"),
        ("g : vector(2) -> vector(2) | find jacobian(jacobian(g))([1, 2])", "more than a matrix"),
        ("x : real | prove convex(x^2, x, x)", "twice"),
    ],
)
def test_says_what_is_wrong(text, words):
    with raises("SheetError", words):
        solve(text)

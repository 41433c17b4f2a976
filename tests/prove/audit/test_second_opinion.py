"""SymPy's reading of a sheet agrees with the exact one, and a report says when it has confirmed a claim."""

import subprocess
import sys

import pytest

from tests.sheets import one_line, solve


@pytest.mark.parametrize(
    "text",
    [
        # Ties and cancellations, which rounding error must not turn into a dispute.
        "x : real | prove (x + 1/3 - 1/3 = x) = 1",
        "x : real | prove floor(3*(x/3)) = floor(x)",
        "x : real | prove (1 - sigmoid(x + 300))*exp(x + 300) = sigmoid(x + 300)",
        "t, x : real | prove argmin((1 - tanh(t)^2)*x^2 - x, x) = cosh(t)^2/2",
        "x : real | prove diff(relu(x)^2, x) = 2*relu(x)",
        # Scopes.
        "w : vector(n) | step(f) = w - grad(f, w) | prove step(w'*w) = -w",
        "w : vector(n) | c : real | prove at(grad(c*w'*w, w), c = w[1]) = 2*w[1]*w",
        "x : real | z = x^2 | f = z*x | prove diff(f, z) = x",
        "x : real | y : real | prove diff(x*at(diff(x + y, y), y = x), x) = 1",
        "x : vector(n) | prove sum(x[i] for i in 2..n) = sum(x) - x[1]",
        "w : real | prove diff(iterate(w = w/2 for t in 1..3), w) = 1/8",
        # What mpmath computes.
        "A : matrix(m, n), full column rank | prove grad(tr(pinv(A)*A), A) = zeros(m, n)",
        "A : matrix(5, 5), invertible | prove det(inv(A))*det(A) = 1",
        "S : matrix(n, n), symmetric | prove sum(eigenvalues(S).^2) = norm(S)^2",
        "x : vector(n), positive | t : positive | prove argmax(n*log(t) - t*sum(x), t) = 1/mean(x)",
        "a, x : real | prove diff(argmin((x - a)^2 + x^2, x), a) = 1/2",
        # Newton's method starts on a kink of abs where a = 1/3.
        "a, x : real | prove solve(diff(abs(x - a)^2 + abs(x - 1/3 + a)^2, x) = 0, x) = 1/6",
    ],
)
def test_sympy_confirms(text):
    (record,) = solve(text).record()["claims"]
    assert (record["verdict"], record["confirmed"]) == ("proved", True)


@pytest.mark.parametrize(
    ("text", "said"),
    [
        ("x : real | prove diff(x^2, x) = 2*x", "SymPy confirmed it at 24 points."),
        ("x : real | check diff(x^2, x) = 2*x", "SymPy confirmed it at 24 points."),
        ("x : real | prove diff(x^2, x) = x", "SymPy confirmed the counterexample."),
        ("u : vector(2) | k(a, b) = (a'*b)^2 | prove norm(features(k, u))^2 = k(u, u)", "SymPy could not check it."),
    ],
)
def test_the_report_says_what_sympy_did(text, said):
    assert said in one_line(solve(text))


def test_a_sheet_with_no_claim_does_not_load_sympy():
    sheet = "w = [1, 2]\\nfind grad(w'*w, w)\\ncheck grad(w'*w, w) = [2, 4]"
    program = f'import sys, derive; derive.parse("{sheet}").solve().latex(); sys.exit("sympy" in sys.modules)'
    assert subprocess.run([sys.executable, "-c", program]).returncode == 0

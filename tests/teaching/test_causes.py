from math import cos

import pytest

from tests.sheets import solve

NEURON = "use neuron\nA = [[2, -1], [1, 3]]\ny = [1, 0]\nw = [0.4, 0.1, -0.2]\neta = 0.5\n"
REGRESSION = "use regression\nX = [[1, 3, 4], [1, 1, 1]]\ny = [2, 5, 9]\nw = [0.5, 1]\neta = 0.01\n"
DESCENT = "x = 3\nf = (x - 1)^2\nlast = iterate(x = x - 0.1*diff(f, x) for t in 1..5)\n"
CHAIN = "a = 0.7\nb = 1.3\nE = (a*b - 2)^2/2\na_next = a - 0.4*diff(E, a)\nb_next = b - 0.4*diff(E, b)\n"
TWO_STEPS = "x = 3\nf = (x - 1)^2\nx1 = x - 0.13*diff(f, x)\nx2 = at(x1, x = x1)\n"
KERNEL = "u = [1, 2]\nv = [2, 0.5]\nk(p, q) = exp(-norm(p - q)^2/2)\ns = k(u, v) + k(u, 2*v)\n"

# The stated values were worked out apart from the engine.
SLIPS = [
    ("x = 2/3\ncheck x = 0.6666", "truncated", "cut off"),
    ("x = -2/3\ncheck x = -0.66", "truncated", "cut off"),
    ("x = [2/3, 5/3]\ncheck x = [0.667, 1.666]", "truncated", "cut off"),
    ("x = 1000/6\ncheck x = 166", "truncated", "cut off"),
    ("x = 1000/6\ncheck x = 166.6 to 4 figures", "truncated", "cut off"),
    ("p = 1/3\nq = 600*p^2\ncheck q = 65.34", "rounded-early", "p is rounded to 2 places"),
    ("p = 2/3\nq = 600*p^2\ncheck q = 261.36", "rounded-early", "p is cut off to 2 places"),
    ("q = 500/(1 + exp(-1))\ncheck q = 364.96", "rounded-early", "exp(-1) is rounded to 2 places"),
    ("x = 100\nz = iterate(x = x/3 for t in 1..3)*900\ncheck z = 3330.0", "rounded-early", "after each step"),
    (NEURON + "check r = [-0.3775, 0.6225]", "sign", "sign of r"),
    ("x = [1.25, 3.5, 7]\ncheck x = [1.25, -3.5, 7]", "sign", "x[2]"),
    (REGRESSION + "check L = 42.5", "factor", "drops the division by 2"),
    ("x = [1.5, 2.25, 4.5]\nm = mean(x)\ncheck m = 8.25", "factor", "factor of 3"),
    ("x = 0.1234\ncheck x = 12.34", "factor", "factor of 100"),
    ("M = [[1, 2], [3, 4]]\nP = M*M\ncheck P = [[7, 15], [10, 22]]", "order", "transposed"),
    ("x = [1.5, 2.5, 4.5]\ncheck x = [2.5, 1.5, 4.5]", "order", "another order"),
    (REGRESSION + "check w_next = [-32, -9]", "other-quantity", "gradient is taken"),
    ("M = [[1.25, 2.75], [3.5, 4]]\ncheck M[1, 2] = 1.25", "other-quantity", "M[1, 1]"),
    (REGRESSION + "gradient = [-30, -8]\ncheck w_next = [0.8, 1.08]", "given", "gradient from line 6"),
    (DESCENT + "check last = 1.8192", "steps", "too few"),
    (DESCENT + "check last = 1.5243", "steps", "too many"),
    ("x = 3\nf = (x - 1)^2\nx1 = x - 0.13*diff(f, x)\ncheck x1 = 2.0952", "steps", "too many"),
    (REGRESSION + "check w_next = [0.18, 0.91]", "formula", "w - eta*gradient"),
    (REGRESSION + "check w_next = [1.14, 1.18]", "formula", "the formula for L drops the division by 2"),
    (NEURON + "check w_next = [0.4663, -1.0225, -0.3225]", "formula", "nll in place of sse"),
    ("M = [[1, 2], [3, 4]]\nv = [5, 7]\np = M'*v\ncheck p = [19, 43]", "formula", "drops the transpose of M"),
    ("X = [[1, 2, 3], [4, 5, 7]]\nK = X'*X\ncheck K = [[14, 35], [35, 90]]", "formula", "X*X'"),
    ("a = 1.37\nb = 2.9\nc = a*b + a + 4\ncheck c = 7.973", "formula", "drops the term a"),
    ("p = 0.3\nH = -p*log2(p)\ncheck H = 0.36119", "formula", "log(p) in place of log2(p)"),
    (KERNEL + "check s = 0.038820", "formula", "the formula for k drops the division by 2"),
    (CHAIN + "check b_next = 1.478953", "formula", "after its update"),
    (
        "a = 1.1\nb = 2.3\nc = iterate(b = b + a/2, a = a - b/4 for t in 1..2)\ncheck c = 3.04375",
        "formula",
        "after its update",
    ),
    (
        "w = [0.3, 0.7]\nf = (w[1] + 2*w[2])^2/2\nv = w - 0.1*grad(f, w)\ncheck v = [0.13, 0.394]",
        "formula",
        "each entry",
    ),
    (NEURON + "check u = [0.8000, -0.1000]", "formula", "hcat(ones(m), A)"),
    ("x = [2, 4, 4, 5, 9]\nv = mean((x - mean(x)).^2)\ncheck v = 6.700", "formula", "- 1)"),
    ("x = [2, 4, 4, 5, 9]\ns = sqrt(sum((x - 4.8).^2)/5)\ncheck s = 2.588", "formula", "/4 in place"),
    ("k(u, v) = (u*v + 1)^2\ns = k(1.3, 2)\ncheck s = 46.656", "formula", "^3"),
    ("k(u, v) = (u*v + 1)^2\ns = k(1.3, 2.1)\ncheck s = 8.4529", "formula", "(u*v)^2 + 1"),
    ("p = softmax([2, 1, 0.1])\nL = -log(p[1])\ncheck L = 1.4170", "formula", "p[2] in place of p[1]"),
    ("p = softmax([2, 1, 0.1])\ncheck p = [0.6586, 0.2424, 0.0989]", "rounded-early", "every exponential"),
    ("u = -1.6\np = sigmoid(u)\ncheck p = 0.1681", "rounded-early", "every exponential"),
    ("s = sum(10*i*sqrt(i + 1) for i in 1..2)\ncheck s = 48.70", "rounded-early", "each term"),
    ("v = eigenvectors([[5, 2], [2, 2]])[:, 1]\ncheck v = [2.000, 1]", "factor", "scaled so that v[2] is 1"),
    (DESCENT.replace("0.1*", "0.113*") + "check last = 0.7400", "formula", "at the first value of x"),
    ("x = 0\nlast = iterate(x = 0.3*x + i for i in 1..3)\ncheck last = 1.870", "formula", "reverse order"),
    (TWO_STEPS + "check x2 = 1.810448", "steps", "too many"),
    (TWO_STEPS + "check x2 = 1.9600", "formula", "repeats the first step"),
    ("x = [2.5, 1.8]\nrate = 2/sum(x)\ncheck rate = 2.150", "formula", "upside down"),
    ("p = sigmoid(0.833)\nL = -ln(p)\ncheck L = 0.157", "formula", "log10(p)"),
    ("x : real\ng = diff(x^3/2, x)\ncheck g = 3*x^2", "factor", "factor of 2"),
]


@pytest.mark.parametrize(("text", "kind", "words"), SLIPS)
def test_the_slip_is_named(text, kind, words):
    cause = solve(text).causes[-1]
    assert cause.kind == kind
    assert words in cause.message


@pytest.mark.parametrize("text", [text for text, _, _ in SLIPS[:-1]])
def test_the_printed_working_is_true_and_ends_in_the_stated_value(text):
    solution = solve(text)
    value, steps = solution.evaluator.value, solution.causes[-1].steps
    for step in steps:
        left = step.start
        for relation, right, _ in step.links:
            if relation == "=":
                assert value(left).equals(value(right))
            elif relation == "≈":
                entries = right.args if right.op == "matrix" else [right]
                for true, printed in zip(value(left).floats(), entries, strict=True):
                    assert abs(true - printed.value) <= 0.5 * 10 ** -len(printed.digits.partition(".")[2])
            left = right
    assert solution.checks[-1].expectation.judge(value(steps[-1].links[-1].node))


@pytest.mark.parametrize(
    "text",
    [
        "z = sigmoid(1)\ncheck z = 1",
        "a = 3\nb = 4\nc = a*b + a\ncheck c = 7",
        NEURON + "check f = 0.7",
        NEURON + "check f = 0.271828",
        "x = 0.7777\ncheck x = 0.7779",
        "x = [1, 2]\ncheck x = [1, 2, 3]",
        "x = 2.5\ncheck x in 7..8",
    ],
)
def test_it_says_nothing_rather_than_guess(text):
    solution = solve(text)
    assert solution.checks[-1].verdict == "wrong"
    assert solution.causes == [None]


def test_more_digits_convict_where_few_do_not():
    sheet = "a = 1.37\nb = 2.9\nc = a*b + a + 4\n"
    assert solve(sheet + "check c = 8.0").causes == [None]
    assert solve(sheet + "check c = 7.973").causes[0].kind == "formula"


def test_an_error_is_carried_forward_from_the_first_wrong_line():
    checks = "check y_hat = [1.5, 2.5, 3]\ncheck gradient = [32, 9]\ncheck w_next = [0.18, 0.91]\ncheck L = 77.7"
    right, first, carried, fresh = solve(REGRESSION + checks).causes
    assert right is None and fresh is None
    assert (first.kind, first.follows, carried.follows) == ("sign", None, 7)
    assert "first wrong line" in first.message and "Line 8 is right given it" in first.message


def test_an_unexplained_error_is_carried_through_several_lines():
    causes = solve("a = 4\nb = 3*a\nc = b + 0.5\nd = c^2\ncheck b = 17\ncheck c = 17.5\ncheck d = 306.25").causes
    assert causes[0] is None
    assert [(cause.kind, cause.follows) for cause in causes[1:]] == [("given", 5), ("given", 5)]


def test_a_right_line_may_be_reused_with_too_few_digits():
    causes = solve("p = sigmoid(2)\nodds = p/(1 - p)\ncheck p = 0.88\ncheck odds = 7.33").causes
    assert (causes[1].kind, causes[1].follows) == ("rounded-early", None)


def test_a_stated_value_is_not_carried_to_another_point():
    text = "w = 2\nz = w^2\nnext = at(z + 0.25, w = 3)\ncheck z = 7.5\ncheck next = 7.75"
    assert solve(text).causes == [None, None]


def test_a_long_loop_is_redone_for_a_miscount():
    text = "x = 0\nlast = iterate(x = x + 1/1000 for t in 1..20000)\ncheck last = 19.999"
    assert solve(text).causes[0].kind == "steps"


def test_a_slip_inside_a_long_loop_is_screened_in_floating_point():
    x = 0.0
    for _ in range(3000):
        x += 0.001 * cos(x / 2)
    text = f"x = 0\nlast = iterate(x = x + 0.001*cos(x/2)/2 for t in 1..3000)\ncheck last = {x:.6f}"
    assert "drops the division by 2" in solve(text).causes[0].message


def test_a_block_of_the_weights_is_used_after_its_update():
    a, b = 0.7, 1.3
    b_next = b - 0.4 * (a * b - 2) * a
    a_next = a - 0.4 * (a * b - 2) * b_next
    text = "w = [0.7, 1.3]\nr = w[1]*w[2] - 2\nv = w - 0.4*r*[w[2], w[1]]\n"
    assert "uses w[2] after its update" in solve(f"{text}check v = [{a_next:.5f}, {b_next:.5f}]").causes[0].message


def test_a_formula_in_matrices_of_any_size_gets_its_sign():
    text = "X : matrix(d, n)\ny : vector(n)\nw : vector(d)\ncheck grad(norm(X'*w - y)^2/2, w) = X*(y - X'*w)"
    assert solve(text).causes[0].kind == "sign"

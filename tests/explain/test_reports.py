import re

import pytest

import derive
from tests.sheets import command, one_line, printed, solve

EXAM = """text: Take a step with rate {{eta}}.
use neuron
A = [[1, 2]]
y = [1]
w = [0.3, -0.2, 0.1]
eta = 0.7
z = 0.51
find w_next
check w_next[1] = 0.3875
x : real
disprove x^2 = x
"""


def test_a_paper_has_the_question_and_nothing_that_answers_it():
    paper = one_line(derive.parse(EXAM))
    for wanted in ("with rate 0.7", "r = y − z", "Find w_next", "Prove or disprove"):
        assert wanted in paper
    for secret in ("0.3875", "0.51", "Xᵀb", "Refuted", "Conflict"):
        assert secret not in paper


def test_a_key_has_the_answers_without_the_working():
    key = printed("a = 1\nb = a/3\nc = b + 1\nfind c", "key")
    assert key == "c = 4/3 ≈ 1.3333"


def test_verify_has_the_verdicts_without_the_working():
    text = printed(EXAM, "verify")
    assert all(word in text for word in ("Right", "Conflict", "Refuted, as expected"))
    assert "Linear response" not in text


def test_a_replacement_and_an_unused_definition_are_reported():
    text = printed("use neuron\nA = [[1]]\nX = A\nw = [2]\nF = nll\nfind z")
    assert "replaces the definition of X in the model neuron" in text
    assert "Warning" in text


def test_a_claim_in_latex_shows_how_it_was_read():
    assert "was read as: y*(1 - y) = y - y^2" in printed("y : real\nprove $y(1-y) = y - y^2$")


def test_a_repeated_eigenvalue_is_pointed_out():
    repeated, simple = (f"V = eigenvectors(diag([2, {second}, 1]))\nfind V" for second in (2, 3))
    for kind in ("solve", "key"):
        assert "other orthonormal basis" in printed(repeated, kind)
        assert "other orthonormal basis" not in printed(simple, kind)


def test_the_question_is_not_asked_twice():
    assert "Find b." in printed("text: A number is doubled.\na = 1\nb = 2*a\nfind b")
    assert "Find b." not in printed("text: What is twice the number?\na = 1\nb = 2*a\nfind b")


def test_a_models_definition_stands_where_it_is_first_used():
    text = printed("use neuron\nA = [[1]]\ny = [1]\nw = [1, 0]\nfind b")
    assert text.index("r = y − z") < text.index("f = SSE = ½rᵀr") < text.index("Back-propagation")


def test_what_a_given_cuts_off_is_not_mentioned():
    text = printed("use gram\nK = [[2, 1], [1, 3]]\nfind K_tilde")
    assert "k(" not in text
    assert "Iₘ − (1/m)" in text and "m = 2" in text


def test_a_box_has_the_exact_form_only_where_it_helps():
    text = "a = 0.833\np = sigmoid(a)\nq = 2/7 + 1\nfind p, q"
    assert printed(text).endswith("p ≈ 0.6970 q = 9/7 ≈ 1.2857")
    assert "p = 1/(1 + " in printed(text, "key")


def test_a_root_of_a_cubic_is_given_by_its_digits_alone():
    assert "eigenvalues" not in printed("S = [2, 1, 0; 1, 3, 1; 0, 1, 5]\nmu = eigenvalues(S)[1]\nfind mu", "key")


def test_a_models_letter_gives_way_to_the_problems_own():
    text = "use regression\nX = [[1, 2]]\ny = [1, 1]\nw = [1]\n"
    assert printed(text + "find gradient", "key") == "g = 2"
    assert printed(text + "g = 2*gradient\nfind gradient, g", "key") == "gradient = 2 g = 4"


@pytest.mark.parametrize(
    ("sheet", "opening"),
    [
        (
            "A : matrix(n, n), symmetric | u, v : vector(n) | c : positive | find c*u'*A*v",
            "Let A ∈ ℝ^(n×n); u, v ∈ ℝⁿ and c > 0, where A is symmetric.",
        ),
        ("k : positive integer | f : vector(2) -> real | find k*f([1, 2])", "Let k ∈ ℤ_(>0) and f : ℝ² → ℝ."),
        (
            "p : vector(n), positive | assume p[1] < 1 | H = -p'*log(p) | find grad(H, p)",
            "Let p ∈ ℝⁿ, where p has positive entries. Assume that p₁ < 1. Define H = −pᵀ log(p). Find ∇_p H.",
        ),
        ("x : real | a = 2*x | b = a^2 | find diff(b, x)", "Let x ∈ ℝ. Define a = 2x and b = a². Find db/dx."),
        ("a = 2 | b = a^2 | find b", "Let a = 2 and b = a². Find b."),
        (
            "text: Square it, and give the result. | a = 2 | b = a^2 | find b",
            "Square it, and give the result. Let a = 2. Sol",
        ),
    ],
)
def test_the_question_brings_in_each_name_before_it_is_used(sheet, opening):
    assert printed(sheet.replace(" | ", "\n")).startswith(opening)


def test_a_file_name_is_a_title_only_among_several_sheets():
    assert "q1" not in command("solve", "find 1 + 1").output.decode()
    assert "q2" in command("solve", "find 1 + 1", "find 2 + 2").output.decode()


@pytest.mark.parametrize("form", ["markdown", "html", "latex"])
def test_a_handout_ends_a_proof_with_its_verdict_and_sympys_confirmation(form):
    page = getattr(solve("x : real | prove (x + 1)^2 = x^2 + 2*x + 1"), form)()
    assert page.index("Proof") < page.index("Proved") < page.index("Checked independently with SymPy.")
    assert page.count("SymPy") == 1


def test_the_closing_note_counts_the_proofs_that_sympy_could_not_check():
    unchecked = "u : vector(2) | k(a, b) = (a'*b)^2 | prove norm(features(k, u))^2 = k(u, u)"
    page = solve(f"{unchecked} | prove u'*u >= 0").markdown()
    assert page.count("SymPy") == 1 and page.rstrip().endswith("SymPy for 1 of the 2 results proved.*")


def test_only_the_terminal_says_that_sympy_could_not_check_a_proof():
    solution = solve("u : vector(2) | k(a, b) = (a'*b)^2 | prove norm(features(k, u))^2 = k(u, u)")
    assert "SymPy could not check it" in one_line(solution)
    assert "SymPy" not in solution.markdown()


def test_a_proof_quotes_a_derivative_that_the_solution_has_taken():
    page = one_line(solve("x : real | f = log(1 + exp(x)) | find diff(f, x) | prove diff(f, x) > 0"))
    assert "as found above" in page.partition("Claim")[2]


def test_no_line_is_printed_twice_running():
    page = one_line(solve("t : real | f = exp(-(t - 1)^2/2)/sqrt(2*pi) | g = 2*f | find f, g"))
    assert not re.search(r"= (\S+) = \1(?!\S)", page)

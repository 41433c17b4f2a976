"""What a page says beside its mathematics: the teacher's words, their order, and no diagnostics."""

from tests.sheets import command, one_line, parse, printed, refusal, solve

SINGULAR = """text: Has $A$ an inverse?
answer: Use the determinant.
A = [[1, 2], [2, 4]]
d = det(A)
find d
answer: It is {{d}}, so there is none.
"""


def in_order(text, *parts):
    places = [text.index(part) for part in parts]
    return places == sorted(places)


def test_an_answer_line_prints_where_it_stands():
    page = one_line(solve(SINGULAR))
    assert in_order(page, "an inverse?", "Solution", "Use the determinant.", "det(A)", "Answer", "It is 0, so there")
    assert in_order(printed(SINGULAR, "key"), "Use the determinant.", "d = 0", "It is 0, so there is none.")


def test_an_answer_line_is_on_no_paper_and_in_no_verification():
    papers = command("exam", SINGULAR, written="out", format="md").output
    pages = {name: str(page) for name, page in papers.items() if name.endswith(".md")}
    assert {"there is none" in page for page in pages.values()} == {True, False}
    for name, page in {**pages, "paper verified": printed(SINGULAR, "verify")}.items():
        assert ("determinant" in page) == ("there is none" in page) == ("paper" not in name)


def test_an_answer_line_may_not_type_out_what_varies():
    sheet = "a = 17 | b = 2*a | vary a in 11..19 | find b | answer: Twice 17."
    line, message = refusal(sheet.replace(" | ", "\n"), variants=2)
    assert line == 5 and "which varies" in message


def test_a_sheet_may_still_have_the_name_answer():
    assert "2answer" in one_line(solve("answer : real | find diff(answer^2, answer)")).replace(" ", "")
    assert "positive, as is plain" in one_line(solve("x = 2 | find x | answer: positive, as is plain"))
    assert parse("answer = 3 | find answer | answer: Three.").solve().answers[0].decimal() == ["3.0000"]


def test_finds_claims_and_answer_lines_keep_the_order_of_the_sheet():
    sheet = "x : real | f = x^3 | prove f = x*x^2 | answer: First. | find diff(f, x) | answer: Second. | a = 2 + 5"
    page = one_line(solve(f"{sheet} | find a | answer: Third."))
    assert in_order(page, "Claim", "First.", "3x²", "Second.", "= 7", "Third.")


def test_a_warning_goes_to_the_terminal_and_not_to_the_handout():
    sheet = "a = 2\nb = 3\nfind 2*a"
    assert "nothing uses b" in printed(sheet)
    for run in (command("solve", sheet, format="md"), command("solve", sheet, written="out.html")):
        assert b"nothing uses" not in run.output and "nothing uses b" in run.errors


def test_a_definition_with_no_step_has_its_caption_in_the_solution_alone():
    sheet = 'x : real | p = 1 - x  "Chance of a miss" | q = 2*x  "Never used" | find diff(p^2, x)'
    assert "p = 1 − x (Chance of a miss) q = 2x (Never used)" in one_line(solve(sheet))
    assert "Chance" not in one_line(parse(sheet))


def test_what_the_prose_has_given_sign_for_sign_is_not_said_again():
    lines = "x : vector(n) | y : vector(m) | f = norm(x)^2 + norm(y)^2 | find grad(f, x)"
    page = one_line(solve(r"text: Let $x \in \mathbb{R}^n$ and $f(x) = \|x\|^2 + \|y\|^2$. Find it. | " + lines))
    assert "Find it. Let y ∈ ℝᵐ. Solution" in page
    other = one_line(solve(r"text: Let $x \in \mathbb{R}^m$ and $f(x) = \|x\|^2 - \|y\|^2$. Find it. | " + lines))
    assert "Let x ∈ ℝⁿ and y ∈ ℝᵐ. Define f = ‖x‖² + ‖y‖²." in other


def test_a_sign_is_explained_once_after_its_first_use():
    page = one_line(solve("u, v : vector(n) | find grad(sum(u.*u.*v), u), grad(sum(u.*u.*v), v)"))
    assert page.count("Here ⊙ multiplies entry by entry.") == 1
    assert "Here" not in one_line(solve("u, v : vector(n) | find grad(u'*v, u)"))


def test_an_index_is_declared_by_its_range():
    page = one_line(solve("v : vector(n) | i : positive integer | assume i <= n | prove v[i]^2 >= 0"))
    assert "i ∈ {1, …, n}" in page and "Assume" not in page


def test_names_print_as_a_textbook_has_them():
    assert "∇f =" in one_line(solve("x, y : real | f = x*y | gradient = [diff(f, x), diff(f, y)] | find gradient"))
    assert "w0" not in one_line(solve("w0 : real | w, x : vector(n) | find grad((w0 + w'*x)^2, w)"))
    assert "z(t₀) = " in one_line(solve("t : real | t0 = 2 | z = t^2 + 1 | r = at(z^3, t = t0) | find r"))


def test_eigenvalues_called_lam_print_with_the_greek_letter():
    page = one_line(solve("text: Find the eigenvalues. | A = [[2, 1], [1, 2]] | lam = eigenvalues(A) | find lam"))
    assert "lambda" not in page and "eig(" not in page and "λ₁ = 3" in page


def test_two_gradients_of_one_function_do_not_print_alike():
    sheet = "w, v : vector(n) | L = w'*v | grad_w = grad(L, w) | grad_v = grad(L, v) | find grad_w, grad_v"
    assert "∇L" not in one_line(solve(sheet))

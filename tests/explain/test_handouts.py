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

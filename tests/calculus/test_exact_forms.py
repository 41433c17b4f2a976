"""An exact form reads back in its own sheet, and has the answer's value whatever the symbols are."""

import pytest

import derive

SYMBOLS = {
    "a": ("real", "3/2"),
    "b": ("real", "-1/3"),
    "p": ("positive", "2"),
    "T": ("positive integer", "3"),
    "w": ("vector(n)", "[1, -2]"),
    "y": ("vector(n)", "[2, 1/2]"),
    "A": ("matrix(n, n)", "[[2, 1], [0, 3]]"),
}
DECLARED = "".join(f"{name} : {kind}\n" for name, (kind, _) in SYMBOLS.items()) + "x : real\nq : positive\n"


def given(**changes):
    return "".join(f"{name} = {changes.get(name, value)}\n" for name, (_, value) in SYMBOLS.items())


def assert_reads_back(sheet, expression, givens):
    (answer,) = derive.parse(f"{sheet}\nfind {expression}").solve().record()["answers"]
    for condition in answer.get("where", ()):
        if derive.parse(f"{sheet}\n{givens}\nfind {condition}").solve().answers[0].digits == ["0.0000"]:
            return
    asked = ", ".join([expression, *answer["exact"]])
    truth, *read = derive.parse(f"{sheet}\n{givens}\nfind {asked}").solve(digits=12).answers
    assert [digits for entry in read for digits in entry.digits] == truth.digits


@pytest.mark.parametrize("clashing", ["", "w1 : positive\ndw1 = [1, 2, 3]\nxi : vector(2)\nx1 : integer"])
@pytest.mark.parametrize(
    "expression",
    [
        "diff(iterate(w = w - a*w for t in 1..T), a)",
        "grad(at(L, w = iterate(w = w - a*grad(L, w) for t in 1..2)), w)",
        "diff(iterates(p = exp(-a*p), b = b*p for t in 1..T), a)",
        "at(iterate(w = w + y for t in 1..T), y = 2*w)",
        "diff(argmin(sum(exp(w)) + a*norm(w - y)^2, w), a)",
        "diff(solve(x^3 + p*x = a, x), a)",
        "diff(argmin(q^4 - a*q + p/q, q), a)",
        "argmin(sum(w.^4) + a*w[1], w[1])",
        "solutions(x^3 + x = 1, x)",
        "sum(sum(w[B])^2 for B in [[1, 2], [1]]) + sum(prod(w[B]) for B in [1, 2; 2, 2])",
        "mean(w[y > 1]) + length(4..T)",
    ],
)
def test_forms_with_variables_of_their_own_read_back(expression, clashing):
    assert_reads_back(f"{DECLARED}{clashing}\nL = w'*A*w", expression, given())


def test_no_form_is_given_that_the_sheet_would_read_otherwise():
    answers = derive.parse("sqrt(u) = u\nfind 2^(1/2), 1/3").solve().record()["answers"]
    assert [answer["exact"] for answer in answers] == [None, ["1/3"]]


@pytest.mark.parametrize("changes", [{}, {"a": "0"}, {"a": "-1/3"}, {"a": "-2"}])
@pytest.mark.parametrize(
    "expression",
    [
        "solutions((x - a)*(x - b) = 0, x)[1]",
        "sum(solutions((x - a)*(x - b) = 0, x))",
        "rows(solutions(x^2 = a, x))",
        "rows(solutions(a*x = 1, x))",
        "rows(solutions(q = a, q))",
        "rows(solutions(exp(x) = a, x))",
        "rows(solutions((a*x - 1)*(a*x - 1 - a) = 0, x))",
        "solutions(x^2 = p, x)",
        "argmin(a^2*(x - 1)^2, x)",
        "eigenvalues([[a, 0], [0, b]])",
        "argmax([a, b])",
        "rank([[a, 0], [0, 1]])",
    ],
)
def test_what_depends_on_the_symbols_is_not_settled_without_them(expression, changes):
    assert_reads_back(DECLARED, expression, given(**changes))


def test_solutions_in_symbols_are_listed_and_used_where_their_order_is_certain():
    listed, used = (
        derive.parse(f"{DECLARED}find solutions((x - a)*(x - b) = 0, x), solutions(x^2 = p, x)[2]").solve().answers
    )
    assert (sorted(listed.exact_entries()), used.exact_entries()) == (["a", "b"], ["sqrt(p)"])

"""A symbol in a remark or in brackets after a name is never passed over."""

import pytest

import derive

SHEET = "x = [1, 2]\nc = [0, 1]\nA = [[1, 0], [0, 0]]\nmu = 1\nf = norm(x - c)^2\nanswer = "


def answer(latex):
    return derive.parse(f"{SHEET}${latex}$").solve()["answer"].exact_entries()


@pytest.mark.parametrize(
    "latex",
    [
        r"f(c)",
        r"Ax \quad\text{(A idempotent)}",
        r"Ax \quad\text{since A is a projection}",
        r"Ax \quad\text{(mu fixed)}",
        r"Ax \tag{A idempotent}",
    ],
)
def test_refused(latex):
    with pytest.raises(derive.SheetError, match="could"):
        answer(latex)


@pytest.mark.parametrize(
    ("latex", "entries"),
    [
        (r"f(x)", ["2"]),
        (r"\nabla_c f(c)", ["-2", "-2"]),
        (r"f \quad\text{(by definition of f)}", ["2"]),
        (r"f \quad\text{(by a lemma, i.e. Jensen's inequality)}", ["2"]),
    ],
)
def test_read(latex, entries):
    assert answer(latex) == entries

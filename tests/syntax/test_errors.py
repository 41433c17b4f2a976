"""Bad input names its place, its cause and its mend."""

import random
import re
from pathlib import Path

import pytest

import derive
from tests.sheets import raises

PROBLEMS = Path(__file__).parents[2] / "problems"


@pytest.mark.parametrize(
    ("text", "place", "words"),
    [
        ("X : matrix(3, 2)\nw : vector(3)\nfind X*w", "3:7", "X is 3×2 and w is 3×1; did you mean X'*w?"),
        ("u, v : vector(n)\nfind u*v", "2:7", "u'*v or u .* v"),
        ("u : vector(n)\nv : vector(m)\nfind u + v", "3:8", "u is n×1 and v is m×1"),
        ("u : vector(2)\nfind u^2", "2:7", ".^"),
        ("u : vector(2)\nfind 1/u", "2:7", "./"),
        ("u, v : vector(2)\nfind [u, v]", "2:7", "hcat(u, v)"),
        ("K = [[2, 1], [1, 2]]\nfind K + 3", "2:8", "3*eye(2)"),
        ("A = [[1, 2],\n  [3]]", "2:3", "row 2 has 1"),
        ("w = [1 2 3]", "1:5", "as NumPy prints it ([1, 2, 3]), or a row, as in MATLAB"),
        ("w = [1, 2 -3]", "1:11", "one entry or two"),
        ("w = [1, 2\n3, 4]", "2:1", "new row"),
        ("w = [1,000, 2]", "1:8", "no commas"),
        ("x = 0,5", "1:6", "decimal point"),
        ("x = 2y", "1:6", "write *"),
        ("y = 1\nx = y(1 - y)", "2:5", "y*(…)"),
        ("x = e^2", "1:5", "exp("),
        ("x = (1 + 2\ny = 3", "1:5", "never closed"),
        ("x = 1 +\n2", "1:8", "inside brackets"),
        ("x = [1, 2)", "1:10", "open bracket ["),
        ("v = [4, 5]\nx = v[0]", "2:7", "start at 1"),
        ("v = [4, 5]\nx = v[1:2]", "2:8", "1..n"),
        ("A = eye(2)\nx = A[1]", "2:6", "A[1, :]"),
        ("x = 1\nx = 2", "2:1", "twice"),
        ("a = b\nb = a", "1:1", "a → b → a"),
        ("w = w + 1", "1:1", "iterate"),
        ("f(x) = f(x - 1)\nfind f(1)", "1:1", "itself"),
        ("x = i\ny = sum(x for i in 1..3)", "1:5", "i is not defined"),
        ("w : real\nfind argmin(w^2, ww)", "2:18", "ww is not defined"),
        ("t : real\nf = t^2\nfind [diff(f, t) for t in 1..3]", "3:7", "at(diff(f, t), t = t)"),
        ("use regression\ng(w) = grad(L, w)\nh = g(w)", "2:8", "can't see"),
        ("x = sigmod(1)", "1:5", "sigmoid"),
        ("Find x", "1:1", "did you mean find"),
        ("use nueron", "1:5", "neuron"),
        ("use neuron\nA = [[1, 2]]\ny = [1, 0]", "3:1", "line 2"),
        ("use regression\nX = [[1, 2]]\ny = [1, 0]\nfind at(L, X = [[1, 2, 3]])", "4:6", "give y a new value"),
        ("w = [1, 2]\nfind iterate(w = 1 for t in 1..2)", "2:16", "keeps the shape"),
        ("n = 3\nfind sum(i for i in n)", "2:21", "1..n"),
        ("w : vector(2)\nfind diff(w'*w, w)", "2:17", "grad"),
        ("v : vector(2), symmetric", "1:1", "only a matrix"),
        ("x : real\nprove x", "2:7", "a claim is"),
        ("x = 1\ny = 2*x\nvary y in 1..2", "3:6", "only a given"),
        ("x = 1\ntext: caf\ufffd", "2:10", "UTF-8"),
    ],
)
def test_an_error_names_the_place_and_the_cause(text, place, words):
    with pytest.raises(derive.SheetError) as caught:
        derive.parse(text)
    assert str(caught.value.place) == f"<sheet>:{place}"
    assert words in caught.value.message


@pytest.mark.parametrize(
    "text",
    [
        "x = " + "(" * 5000 + "1" + ")" * 5000,
        "x = " + "-" * 50_000 + "1",
        "x = " + "2^" * 50_000 + "1",
        "x = " + "1 + " * 50_000 + "1",
        "x0 = 1\n" + "".join(f"x{k + 1} = x{k} + 1\n" for k in range(3000)),
        "".join(f"x{k} = x{k + 1} + 1\n" for k in range(3000)) + "x3000 = 1",
        "f0(x) = x + 1\n" + "".join(f"f{k + 1}(x) = f{k}(f{k}(x))\n" for k in range(40)) + "find f40(1)",
        "f0(x) = x\n" + "".join(f"f{k + 1}(x) = f{k}(2*x) + f{k}(2*x + 1)\n" for k in range(40)) + "find f40(1)",
        "x = 1\na0 = x + 1\n" + "".join(f"a{k + 1} = at(a{k}, x = a{k})\n" for k in range(40)),
        "x = 1e999999999",
        "x = " + "9" * 100_000,
        "#" * 3_000_000,
    ],
    ids=range(12),
)
def test_input_past_a_limit_is_refused(text):
    with raises("TooLarge", "limit"):
        derive.parse(text)


def mutants(seed, count):
    """Sheets of problems/, each with a few tokens dropped, repeated or taken from elsewhere."""
    chance = random.Random(seed)
    paths = sorted(PROBLEMS.rglob("*.drv"))
    texts = [re.sub(r"(?m)^(title|text):.*\n", "", path.read_text(encoding="utf-8")) for path in paths]
    sheets = [re.findall(r'\w+|"[^"]*"|\s+|\.[.*/^]|.', text) for text in texts]
    words = sorted({word for sheet in sheets for word in sheet}) + list("[](),;:='$\n0") * 20
    for _ in range(count):
        sheet = list(chance.choice(sheets))
        for _ in range(chance.randint(1, 3)):
            at = chance.randrange(len(sheet))
            sheet[at : at + chance.randint(0, 2)] = chance.choices(
                chance.choice([words, sheet]), k=chance.randint(0, 2)
            )
        yield "".join(sheet)


def test_a_damaged_sheet_is_read_or_refused_with_a_place():
    refused = 0
    for text in mutants(seed=1, count=2000):
        try:
            derive.parse(text)
        except derive.SheetError as error:
            assert error.place, text
            refused += 1
    assert 0 < refused < 2000

import json
import re
from fractions import Fraction
from pathlib import Path

import pytest

import derive
from derive.cli import main
from tests.sheets import printed, records, refusal

EXAM = sorted((Path(__file__).parents[2] / "problems" / "exam").glob("*.drv"))


def drawn(text, count, seed=0):
    return records(text, variants=count, seed=seed)


def givens(text, count, name="x", seed=0):
    return [question["givens"][name] for question in drawn(text, count, seed)]


def test_the_variants_of_a_seed_never_change():
    assert givens("x = [1, 2]\nvary x in -9..9", 3, seed=7) == ["[-9, 9]", "[-4, -3]", "[7, 9]"]


@pytest.mark.parametrize(
    ("text", "seed", "frozen"),
    [
        (
            "x = 1\ny = 0.5\nvary x in -9..9 by 3\nvary y in 0.10..0.90\nrequire x*y > 1",
            1,
            ["3 0.76", "6 0.22", "9 0.48"],
        ),
        (
            "x = [[1, 2], [3, 4]]\nvary x[1, :] in 0..4\nfind inv(x)",
            2,
            ["[[0, 4], [3, 4]]", "[[4, 4], [3, 4]]", "[[1, 4], [3, 4]]"],
        ),
        (
            "S : matrix(2, 2), positive definite\nS = eye(2)\nvary S in -2..6",
            3,
            ["[[4, -1], [-1, 2]]", "[[2, 0], [0, 5]]", "[[3, -1], [-1, 1]]"],
        ),
        (
            "x = [1, 2]\nc = 1\nvary x in [[1, 2], [3, 4]]\nvary c in [1/2, sqrt(2), -1]",
            -4,
            ["[3, 4] sqrt(2)", "[1, 2] 1/2", "[1, 2] sqrt(2)"],
        ),
    ],
)
def test_each_kind_of_vary_line_keeps_its_draws(text, seed, frozen):
    assert [" ".join(question["givens"].values()) for question in drawn(text, 3, seed)] == frozen


def test_asking_for_more_keeps_the_first_and_another_seed_does_not():
    text = "x = [1, 2]\nvary x in -9..9"
    assert givens(text, 20)[:5] == givens(text, 5) != givens(text, 5, seed=1)


@pytest.mark.parametrize(
    ("lines", "values"),
    [
        ("x = 1\nvary x in -1..2", "-1 0 1 2"),
        ("x = 1\nvary x in 0..7 by 3", "0 3 6"),
        ("x = 1\nvary x in -0.2..0.1", "-0.2 -0.1 0 0.1"),
        ("x = 1\nvary x in 0.09..0.11", "0.09 0.1 0.11"),
        ("x = 1\nvary x in 0..0.5 by 0.25", "0 0.25 0.5"),
        ("x = 1\nvary x in 0..1 by 1/3", "0 1/3 2/3 1"),
        ("x = 1\nvary x in [0.5, 1/2, sqrt(2), -3]", "0.5 sqrt(2) -3"),
        ("x = [7, 0.50]\nvary x[1] in 1..2", "[1,0.50] [2,0.50]"),
        ("x = [7, 8]\nvary x[2] in [5]\nvary x in 0..1", "[0,5] [1,5]"),
        ("x = [7, 8]\nvary x in [[1, 2], [3, 4]]", "[1,2] [3,4]"),
        ("x = eye(2)\nvary x[1, 2] in 4..5", "[[1,4],[0,1]] [[1,5],[0,1]]"),
        ("x = [[1, 2], [3, 4]]\nvary x[:, 2] in [9]", "[[1,9],[3,9]]"),
        ("x = 1\nvary x in -3..3\nrequire x^2 > 3", "-3 -2 2 3"),
        ("x = 1\nvary x in -1..2\nfind 1/x", "-1 1 2"),
        ("x : positive\nx = 1\nvary x in -2..2", "1 2"),
        ("x : matrix(2, 2), diagonal\nx = eye(2)\nvary x in [3]", "[[3,0],[0,3]]"),
    ],
)
def test_every_allowed_value_is_drawn_once_and_no_other(lines, values):
    count = len(values.split())
    assert sorted(value.replace(" ", "") for value in givens(lines, count)) == sorted(values.split())
    assert "too few variants" in refusal(lines, variants=count + 1)[1]


def test_declared_properties_are_kept():
    for question in drawn("S : matrix(3, 3), positive definite\nS = eye(3)\nvary S in -2..6\nfind S", 10):
        a, b, c, d, e, f, g, h, i = map(Fraction, question["answers"][0]["exact"])
        assert (b, c, f) == (d, g, h)
        assert min(a, a * e - b * d, a * (e * i - f * h) - b * (d * i - f * g) + c * (d * h - e * g)) > 0


@pytest.mark.parametrize(
    ("text", "line", "words"),
    [
        ("x = 1\nfind x", 1, "nothing varies"),
        ("x = 1\nvary x in 3..1", 2, "range is empty"),
        ("x = 1\nvary x in 1..3 by 0", 2, "step"),
        ("x = 1\nvary x in 0..pi", 2, "list the values"),
        ("x = 1\nvary x in 1..3\nvary x in 4..6", 3, "already varies on line 2"),
        ("x = 1\ny = 2\nvary x in 1..3\nvary y in x..9", 4, "varies too"),
        ("x = [1, 2]\nvary x in -999..999\nfind 1/(0*x[1])", 3, "in 477 draws"),
        ("x = 1\nvary x in 1..99\nrequire x > 100", 3, "x > 100 is not met"),
        ("x = 1\nvary x in -9..-1\nfind log(x)", 3, "none of all 9"),
        ("a = 1\nx = 2*a\nx = 2\nvary x in 1..5", 4, "follows from the other givens"),
    ],
)
def test_what_cannot_be_drawn_is_refused_with_its_line(text, line, words):
    found, message = refusal(text, variants=2)
    assert found == line and words in message


def test_results_stated_for_the_typed_numbers_are_dropped():
    text = "x = 2\nc = 5\ny = x^2\ny = 4\nvary x in 3..9\ncheck y = 4\ncheck y = x*x\ncheck c = 5\nfind y"
    for record in drawn(text, 3):
        assert [(check["line"], check["verdict"]) for check in record["checks"]] == [(7, "right"), (8, "right")]
        assert record["conflicts"] == []
        assert Fraction(record["answers"][0]["exact"][0]) == int(record["givens"]["x"]) ** 2


@pytest.mark.parametrize(
    ("line", "field", "status"), [("check y = 4", "checks", 0), ("check y = 5", "checks", 1), ("y = 5", "conflicts", 1)]
)
def test_they_are_judged_with_the_typed_numbers(tmp_path, capsys, line, field, status):
    sheet = tmp_path / "q.drv"
    sheet.write_text(f"x = 2\ny = x^2\n{line}\nvary x in 3..9\nfind y")
    assert main(["verify", str(sheet), "--variants", "2", "--json"]) == status
    assert [[entry["line"] for entry in record[field]] for record in json.loads(capsys.readouterr().out)] == [[3], [3]]
    assert main(["verify", str(sheet), "--variants", "2"]) == status
    printed = capsys.readouterr().out
    assert "(line 3)" in printed and "Nothing to verify" not in printed
    assert main(["key", str(sheet), "--variants", "2"]) == status
    assert main(["exam", str(sheet), "--variants", "2", "--format", "txt", "-o", str(tmp_path / "exam")]) == status
    assert "line 3" not in (tmp_path / "exam" / "papers" / "paper-1.txt").read_text(encoding="utf-8")


DESCENT = """
eta = 0.1
steps = 3
lambda = 0.1
w = [2, -7]
y = [0, 1]
L = 1/2*norm(w - y)^2 + lambda*w[1]
w_end = iterate(w = w - eta*grad(L, w) for t in 1..steps)
vary eta in [0.2, 0.3]
vary steps in 4..5
vary w in 3..6
vary y in 0..1
find L, w_end
"""


@pytest.mark.parametrize(
    ("line", "name"),
    [
        (r"text: Take $\eta = 0.1$.", "eta"),
        (r"text: Take \(\eta=.25\).", "eta"),
        ("title: Descent with η = 0.1", "eta"),
        ("text: Use a learning rate of 0.10.", "eta"),
        ("text: Use a rate of 10%.", "eta"),
        (r"text: The rate is $\frac{1}{10}$.", "eta"),
        (r"text: The rate is $10^{-1}$.", "eta"),
        ("text: The rate is 1e-1.", "eta"),
        (r"text: Repeat $w \leftarrow w - 0.1 \nabla L$.", "eta"),
        ("text: Take three steps.", "steps"),
        ("text: Take 3 steps.", "steps"),
        ("text: Start at (2, -7).", "w"),
        (r"text: Start at $\mathbf{w} = \begin{bmatrix} 2 \\ -7 \end{bmatrix}$.", "w"),
        ("text: Start with $w_1 = 2$.", "w"),
        ("text: The labels are $y = (0, 1)$.", "y"),
        ("text: Show that the loss starts at 34.2.", "L"),
        ('g = eta*w  "Scaled by 0.1"', "eta"),
        ('plot eta*x for x in 0..1  "The slope is 0.1."', "eta"),
    ],
)
def test_prose_may_not_type_a_value_that_varies(line, name):
    derive.parse(line + DESCENT).solve()
    assert f"the value of {name}, which varies" in refusal(line + DESCENT, variants=2)[1]


@pytest.mark.parametrize(
    "line",
    [
        "title: Question 3 (7 marks)",
        r"text: Take {{steps}} steps with $\eta = {{eta}}$ and $\lambda = 0.1$, to 3 decimal places.",
        r"text: Let $L = \frac{1}{2}\|w - y\|_2^2$, with $w \in \mathbb{R}^2$, $y_i \in \{0, 1\}$ and $\eta > 0$.",
        "text: There are 2 weights, and one label for each. Find $w_3$.",
    ],
)
def test_other_numbers_in_prose_change_no_variant(line):
    assert givens(line + DESCENT, 3, "w") == givens(DESCENT, 3, "w")


def test_a_figures_caption_follows_the_variant():
    assert "Slope 5" in printed('a = 1\nvary a in [5]\nplot a*x for x in 0..1  "Slope {{a}}"', variants=1)


@pytest.mark.parametrize("path", EXAM, ids=lambda path: path.stem)
def test_each_key_is_what_its_sheet_gives_alone(path):
    text = path.read_text()
    variants = drawn(text, 6, seed=3)
    assert len({str(record["givens"]) for record in variants}) == 6
    for record in variants:
        alone = text
        for name, value in record["givens"].items():
            alone = re.sub(rf"^{name} = .*", f"{name} = {value}", alone, flags=re.M)
        assert derive.parse(alone).solve().record()["answers"] == record["answers"]


def test_a_variant_that_breaks_an_assumption_is_refused_and_not_passed_over(tmp_path, capsys):
    sheet = tmp_path / "q.drv"
    sheet.write_text("x = 1\nvary x in -3..3\nassume x > 0\nfind x^2\n")
    assert main(["key", str(sheet), "--variants", "3"]) == 2
    assert "state it in a require line" in capsys.readouterr().err
    sheet.write_text(sheet.read_text() + "require x > 0\n")
    assert main(["key", str(sheet), "--variants", "3"]) == 0

"""Words in tables and lists."""

import re

import openpyxl
import pytest

import derive
from tests.sheets import command, one_line, raises

WEATHER = 'w ~ Categorical([0.7, 0.3], ["sun", "rain"])\nlate ~ Bernoulli(if w = "rain" then 0.6 else 0.1)\n'
DAYS = "sky,heat,play\nsun,30,no\nsun,22,yes\nlight rain,18,yes\nlight rain,25,no\nlight rain,20,yes\n"
ASKED = 'find P(play = "yes" | sky = "light rain"), mode(sky)'


def answers(text, **options):
    return [answer.decimal() for answer in derive.parse(text).solve(**options).answers]


def from_file(folder, content, line='sky, heat, play ~ Empirical(read("t.csv"))', asked=ASKED, **options):
    (folder / "t.csv").write_bytes(content if isinstance(content, bytes) else content.encode())
    (folder / "s.drv").write_text(f"{line}\n{asked}")
    return [answer.decimal() for answer in derive.load(folder / "s.drv").solve(**options).answers]


@pytest.mark.parametrize("numpy", [False, True])
def test_categories_print_by_name(numpy):
    text = WEATHER + 'find P(w = "rain" | late = 1), mode(w | late = 1), distribution(w)\ncheck mode(w) = "sun"'
    solution = derive.parse(text).solve(numpy=numpy, digits=2)
    assert [answer.decimal() for answer in solution.answers] == [["0.72"], ["rain"], ["rain", "0.30", "sun", "0.70"]]
    assert solution.status == 0
    assert "mode(w ∣ late = 1) = rain" in one_line(solution)
    assert not any(word[:9].isdigit() and len(word) > 9 for word in str(solution).split())


def test_a_category_is_text_in_every_format():
    solution = derive.parse('w ~ Categorical([0.7, 0.3], ["<b>$x_1 & \\input 5%", "no"])\nfind mode(w)').solve()
    assert "<b>" not in solution.html()
    assert "\\input" not in solution.latex() + solution.markdown()
    assert solution.record()["answers"][0]["decimal"] == ["<b>$x_1 & \\input 5%"]


def test_each_choice_of_an_exam_is_a_category():
    run = command("exam", WEATHER + "find mode(w)", written="out", choices=2, format="txt")
    (paper,) = [text.decode() for name, text in run.output.items() if "papers" in name]
    assert sorted(re.findall(r"\([ab]\) (\S+)", paper)) == ["rain", "sun"]


def test_categories_from_python():
    sheet = derive.parse('a, y ~ Empirical(D)\nD = [["u", "v"], ["w", "x"]]\nfind mode(a)', D=[["p", "q"], ["p", "r"]])
    assert sheet.solve().answers[0].decimal() == ["p"]


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ('find P(w = "rian")', 'never "rian"; the nearest is "rain"'),
        ('seen = "Sun"\nfind P(w = seen)', 'the nearest is "sun"'),
        ('find [P(w = k) for k in ["sun", "fog"]]', 'never "fog"'),
        ('check mode(w) = "snu"', 'the nearest is "sun"'),
        ("find P(w = 1)", "can't be compared"),
        ('find P(late = "yes")', "can't be compared"),
        *[
            (f"find {asked}", "not a number")
            for asked in (
                "E(w)",
                "P(w + 1 = 2)",
                'P(w < "sun")',
                "2*mode(w)",
                "sum(distribution(w))",
                "[1, 2][mode(w)]",
            )
        ],
        ("f(u) = u^2\nfind f(mode(w))", "not a number"),
        ("prove mode(w) > 0", "not a number"),
        ("z ~ Normal(w, 1)\nfind E(z)", "not a number"),
    ],
)
def test_a_category_is_only_compared(line, cause):
    with raises("SheetError", cause):
        answers(WEATHER + line)


@pytest.mark.parametrize(
    "content",
    [
        DAYS,
        DAYS.replace(",", ";").replace("\n", "\r\n").encode("utf-16"),
        "Our days\n\n" + DAYS.replace(",", " ,\t") + "\nSource: the club's diary\n",
        DAYS.partition("\n")[2],
    ],
)
def test_words_in_a_file(tmp_path, content):
    assert from_file(tmp_path, content) == from_file(tmp_path, content, numpy=True) == [["0.6667"], ["light rain"]]


def test_words_in_a_workbook(tmp_path):
    book = openpyxl.Workbook()
    for row in (("rain", "play"), ("rain", True), ("none", False), ("rain", False)):
        book.active.append(row)
    book.save(tmp_path / "t.xlsx")
    line = 'a, y ~ Empirical(read("t.xlsx", "rain", "play"))'
    assert from_file(tmp_path, "", line, 'find P(y = "True" | a = "rain")') == [["0.5000"]]


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (DAYS.replace("sun,22", ",22"), 'row 3, column "sky": the cell is missing'),
        (DAYS.replace("sun,22", "NA,22"), "the cell is missing"),
        (DAYS.replace("22", "2O"), '"2O" is not a number'),
        (DAYS.replace("sun,22", "Sun,22"), "differ only in case"),
        (DAYS.replace("sun", "süd").encode("latin-1"), "not UTF-8"),
        (DAYS.replace("sky,heat,play", "play,heat,sky"), "order of the columns"),
        ("a,b,c\nsun,hot,no\nrain,cool,yes\n", "could be data or a header"),
        ("sky,heat,play\nsun,hot,no\nsky,heat,play\nrain,cool,yes\n", "header"),
    ],
)
def test_a_doubtful_file_is_refused(tmp_path, content, cause):
    with raises("SheetError", cause):
        from_file(tmp_path, content)


def test_a_table_that_nothing_draws_from_holds_only_numbers(tmp_path):
    with raises("SheetError", '"sun" is not a number'):
        from_file(tmp_path, DAYS, 'D = read("t.csv")', "find D")

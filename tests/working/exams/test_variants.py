import re
from collections import Counter
from fractions import Fraction
from itertools import islice
from pathlib import Path

import pytest

from derive.calculus.derived import Derived
from derive.language.errors import SheetError
from derive.language.reader import parse
from derive.working.exams.chance import permutation
from derive.working.exams.questions import questions
from derive.working.solution import Solution

EXAM = sorted((Path(__file__).parents[3] / "problems" / "exam").glob("*.drv"))


def drawn(text, count, seed=0):
    return questions(Derived(parse(text)), variants=count, seed=seed)


def givens(text, count, name="x", seed=0):
    return [question.record()["givens"][name] for question in drawn(text, count, seed)]


def test_a_permutation_is_whole_and_even():
    assert sorted(permutation(500, "key")) == list(range(500))
    orders = Counter(tuple(permutation(3, str(key))) for key in range(3000))
    assert len(orders) == 6 and min(orders.values()) > 420
    assert len(set(islice(permutation(10**400, "key"), 50))) == 50


def test_the_variants_of_a_seed_never_change():
    assert givens("x = [1, 2]\nvary x in -9..9", 3, seed=7) == ["[-9, 9]", "[-4, -3]", "[7, 9]"]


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
    with pytest.raises(SheetError, match="too few variants"):
        drawn(lines, count + 1)


def test_declared_properties_are_kept():
    for question in drawn("S : matrix(3, 3), positive definite\nS = eye(3)\nvary S in -2..6", 10):
        a, b, c, d, e, f, g, h, i = question.solution["S"].value.fractions()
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
    with pytest.raises(SheetError) as caught:
        drawn(text, 2)
    assert words in caught.value.message
    assert caught.value.place.line == line


def test_results_stated_for_the_typed_numbers_are_dropped():
    text = "x = 2\nc = 5\ny = x^2\ny = 4\nvary x in 3..9\ncheck y = 4\ncheck y = x*x\ncheck c = 5\nfind y"
    for question in drawn(text, 3):
        record = question.record()
        assert [(check["line"], check["verdict"]) for check in record["checks"]] == [(7, "right"), (8, "right")]
        assert record["conflicts"] == [] and question.status == 0
        assert Fraction(record["answers"][0]["exact"][0]) == int(record["givens"]["x"]) ** 2


@pytest.mark.parametrize("path", EXAM, ids=lambda path: path.stem)
def test_each_key_is_what_its_sheet_gives_alone(path):
    text = path.read_text()
    records = [question.record() for question in drawn(text, 6, seed=3)]
    assert len({str(record["givens"]) for record in records}) == 6
    for record in records:
        alone = text
        for name, value in record["givens"].items():
            alone = re.sub(rf"^{name} = .*", f"{name} = {value}", alone, flags=re.M)
        assert Solution(Derived(parse(alone))).record()["answers"] == record["answers"]

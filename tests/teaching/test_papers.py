import csv
from collections import Counter
from pathlib import Path

import pytest

import derive
from tests.sheets import command, records, refusal

EXAM = sorted((Path(__file__).parents[2] / "problems" / "exam").glob("*.drv"))
VARIED = "text: Take $x = {{x}}$.\nx = 2\nvary x in 2..40\ny = exp(x/7)\ny = 1.3307\nfind y\ncheck y = 1.3307"


@pytest.mark.parametrize("format", ["tex", "html", "txt"])
def test_papers_solutions_and_key_match_and_no_paper_holds_an_answer(format):
    run = command(
        "exam", VARIED, "t : real\ndisprove (t + 1)^2 = t^2 + 1", written="exam", variants=3, seed=2, format=format
    )
    files = {name: content.decode() for name, content in run.output.items() if "zip" not in name}
    for number, record in enumerate(records(VARIED, variants=3, seed=2), 1):
        (digits,) = record["answers"][0]["decimal"]
        paper = files[f"papers/paper-{number}.{format}"]
        assert digits not in paper and "1.3307" not in paper and "efuted" not in paper
        assert digits in files[f"solutions/solutions-{number}.{format}"]
        assert digits in files[f"key.{format}"].split(f"Paper {number}, question 1")[-1].split("question 2")[0]
        assert format != "txt" or f"Take x = {record['givens']['x']}." in paper
    assert run.status == 0


def test_an_exam_has_the_variants_that_each_sheet_has_alone():
    texts = [path.read_text(encoding="utf-8") for path in EXAM]
    key = command("exam", *texts, written="exam", variants=2, seed=5, format="txt").output["key.csv"]
    rows = csv.DictReader(key.decode("utf-8-sig").splitlines())
    assert {(int(row["question"]), int(row["variant"])): row["givens"] for row in rows} == {
        (number, record["variant"]): ", ".join(map(" = ".join, record["givens"].items()))
        for number, text in enumerate(texts, 1)
        for record in records(text, variants=2, seed=5)
    }


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("text: It is {{y}}.\nx = 1\nvary x in 1..9\ny = 2*x\nfind y", "answer on the paper"),
        ("x = 1\nfind x", "papers would be alike"),
        ("x = 1\nvary x in 1..9", "asks nothing"),
    ],
)
def test_a_faulty_exam_is_refused(text, words):
    run = command("exam", text, written="exam", variants=2, format="txt")
    assert run.status == 2 and words in run.errors


@pytest.mark.parametrize("path", EXAM, ids=lambda path: path.stem)
def test_choices_differ_as_printed_and_exactly_one_is_right(path):
    for question in records(path.read_text(encoding="utf-8"), variants=2, choices=5, digits=2):
        for answer in question["answers"]:
            values = [choice["value"] for choice in answer["choices"]]
            assert len(set(values)) == 5
            (right,) = (choice["value"] for choice in answer["choices"] if choice["right"])
            assert right.replace("[", "").replace("]", "").split(", ") == answer["decimal"]


def test_a_distractor_is_what_its_feedback_says():
    (question,) = records("a = 7\nb = 3\nc = a - 2*b\nfind c", choices=9)
    feedback = {choice["value"]: choice["feedback"] for choice in question["answers"][0]["choices"]}
    assert "drops the factor 2" in feedback["4.0000"]
    assert "a + 2*b in place of a - 2*b" in feedback["13.0000"]


def test_no_option_gives_another_answer_away():
    (question,) = records("a = 7\nb = 3*a\nc = b + 2\nfind b, c", choices=8)
    assert "21.0000" not in [choice["value"] for choice in question["answers"][1]["choices"]]


def test_the_right_choice_has_no_favourite_place():
    drawn = records("x = 2\nvary x in 2..200\ny = 3*x + 1\nfind y", variants=80, choices=4)
    places = Counter(
        [choice["right"] for choice in question["answers"][0]["choices"]].index(True) for question in drawn
    )
    assert len(places) == 4 and min(places.values()) >= 10


def test_a_draw_with_too_few_distractors_is_thrown_away():
    drawn = records("x = 1\nvary x in -1..2\ny = 3*x\nfind y", variants=3, choices=4)
    assert sorted(question["givens"]["x"] for question in drawn) == ["-1", "1", "2"]


def test_formulas_are_offered_as_choices():
    text = "X : matrix(d, n)\ny : vector(n)\nw : vector(d)\nL = norm(X'*w - y)^2/2\nfind grad(L, w)"
    (question,) = records(text, choices=3)
    assert len({option["value"] for option in question["answers"][0]["choices"]}) == 3
    for option in question["answers"][0]["choices"]:
        # It parses, so its sizes fit.
        assert derive.parse(f"{text}\nfind w + {option['value']}").solve().answers


def test_too_few_distractors_are_an_error():
    assert "too few for 4 choices" in refusal("x = 0\nfind x", choices=4)[1]

from collections import Counter
from pathlib import Path

import pytest

from derive.calculus.derived import Derived
from derive.core.errors import SheetError
from derive.exact.numbers.rounding import Precision
from derive.syntax.reader import load, parse
from derive.teaching.banks.bank_files import exam_files
from derive.teaching.exams.papers import exam
from derive.teaching.exams.questions import questions

EXAM = sorted((Path(__file__).parents[2] / "problems" / "exam").glob("*.drv"))
VARIED = "text: Take $x = {{x}}$.\nx = 2\nvary x in 2..40\ny = exp(x/7)\ny = 1.3307\nfind y\ncheck y = 1.3307"


def sheets(*texts):
    return [Derived(parse(text)) for text in texts]


@pytest.mark.parametrize("format", ["tex", "html", "txt"])
def test_papers_solutions_and_key_match_and_no_paper_holds_an_answer(format):
    made = exam(sheets(VARIED, "t : real\ndisprove (t + 1)^2 = t^2 + 1"), variants=3, seed=2)
    files = {name: content.decode() for name, content in exam_files(made, format).items() if "zip" not in name}
    for number, (question, _) in enumerate(made.papers, 1):
        (digits,) = question.solution.answers[0].digits
        paper = files[f"papers/paper-{number}.{format}"]
        assert digits not in paper and "1.3307" not in paper and "efuted" not in paper
        assert digits in files[f"solutions/solutions-{number}.{format}"]
        assert digits in files[f"key.{format}"].split(f"Paper {number}, question 1")[-1].split("question 2")[0]
        assert format != "txt" or f"Take x = {question.record()['givens']['x']}." in paper
    assert made.status == 0


def test_an_exam_has_the_variants_that_each_sheet_has_alone():
    made = exam([Derived(load(path)) for path in EXAM], variants=2, seed=5)
    for position, path in enumerate(EXAM):
        alone = questions(Derived(load(path)), variants=2, seed=5)
        assert [paper[position].givens for paper in made.papers] == [question.givens for question in alone]


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("text: It is {{y}}.\nx = 1\nvary x in 1..9\ny = 2*x\nfind y", "answer on the paper"),
        ("x = 1\nfind x", "papers would be alike"),
        ("x = 1\nvary x in 1..9", "asks nothing"),
    ],
)
def test_a_faulty_exam_is_refused(text, words):
    with pytest.raises(SheetError, match=words):
        exam_files(exam(sheets(text), variants=2), "txt")


@pytest.mark.parametrize("path", EXAM, ids=lambda path: path.stem)
def test_choices_differ_as_printed_and_exactly_one_is_right(path):
    for question in questions(Derived(load(path)), variants=2, choices=5, precision=Precision(2)):
        for answer in question.record()["answers"]:
            values = [choice["value"] for choice in answer["choices"]]
            assert len(set(values)) == 5
            (right,) = (choice["value"] for choice in answer["choices"] if choice["right"])
            assert right.replace("[", "").replace("]", "").split(", ") == answer["decimal"]


def test_a_distractor_is_what_its_feedback_says():
    (question,) = questions(*sheets("a = 7\nb = 3\nc = a - 2*b\nfind c"), choices=9)
    feedback = {choice["value"]: choice["feedback"] for choice in question.record()["answers"][0]["choices"]}
    assert "drops the factor 2" in feedback["4.0000"]
    assert "a + 2*b in place of a - 2*b" in feedback["13.0000"]


def test_no_option_gives_another_answer_away():
    (question,) = questions(*sheets("a = 7\nb = 3*a\nc = b + 2\nfind b, c"), choices=8)
    assert "21.0000" not in [choice["value"] for choice in question.record()["answers"][1]["choices"]]


def test_the_right_choice_has_no_favourite_place():
    drawn = questions(*sheets("x = 2\nvary x in 2..200\ny = 3*x + 1\nfind y"), variants=80, choices=4)
    places = Counter([option.slip for option in question.options[0]].index(None) for question in drawn)
    assert len(places) == 4 and min(places.values()) >= 10


def test_a_draw_with_too_few_distractors_is_thrown_away():
    drawn = questions(*sheets("x = 1\nvary x in -1..2\ny = 3*x\nfind y"), variants=3, choices=4)
    assert sorted(question.record()["givens"]["x"] for question in drawn) == ["-1", "1", "2"]


def test_formulas_are_offered_as_choices():
    text = "X : matrix(d, n)\ny : vector(n)\nw : vector(d)\nL = norm(X'*w - y)^2/2\nfind grad(L, w)"
    (question,) = questions(*sheets(text), choices=3)
    assert len({option.value for option in question.options[0]}) == 3
    for option in question.record()["answers"][0]["choices"]:
        # It parses, so its sizes fit.
        assert parse(f"{text}\nfind w + {option['value']}").finds


def test_too_few_distractors_are_an_error():
    with pytest.raises(SheetError, match="too few for 4 choices"):
        questions(*sheets("x = 0\nfind x"), choices=4)

import csv
import re
import zipfile
from decimal import ROUND_HALF_UP, Context, Decimal
from html import unescape
from io import BytesIO, StringIO
from xml.etree import ElementTree
from zipfile import ZipFile

import mpmath
import pytest

from derive.cli import main
from tests.sheets import command, records

VECTOR = "title: Halves\nx = [1, 2]\nvary x in -20..20\ny = x/3\nfind y"
SCALAR = "x = 1\nvary x in 1..20\ny = x/7\nfind y"
HOSTILE = "=HYPERLINK(1);+2 <script>a</script> {1:NUMERICAL:=2} {#1} [blank] a/b ]]> \x07 ${1:SA:=2}$"
BOX = re.compile(r"\{\d*:[A-Z_]+:(.*?)\}")


def made(format, *texts, **options):
    run = command("key", *texts, written=f"bank.{format}", **options)
    assert run.status == 0, run.errors
    return run.output


def refused(format, text):
    run = command("key", text, written=f"bank.{format}")
    assert run.status == 2 and not run.output
    return run.errors


def moodle(*texts, **options):
    return [node for node in ElementTree.fromstring(made("xml", *texts, **options)) if node.get("type") != "category"]


def canvas(*texts, **options):
    """The quizzes that the manifest lists."""
    archive = ZipFile(BytesIO(made("zip", *texts, **options)))
    manifest = ElementTree.fromstring(archive.read("imsmanifest.xml"))
    assert {node.get("href") for node in manifest.iterfind(".//{*}file")} | {"imsmanifest.xml"} == {*archive.namelist()}
    listed = manifest.iterfind(".//{*}resource[@type='imsqti_xmlv1p2']/{*}file")
    return [ElementTree.fromstring(archive.read(node.get("href"))) for node in listed]


def table(*texts, **options):
    return list(csv.DictReader(StringIO(made("csv", *texts, **options).decode("utf-8-sig"))))


def accepted_ranges(platform, text, precision):
    if platform == "canvas":
        (quiz,) = canvas(text, **precision)
        return [(Decimal(quiz.findtext(".//{*}vargte")), Decimal(quiz.findtext(".//{*}varlte")))]
    if platform == "csv":
        return [(Decimal(row["low"]), Decimal(row["high"])) for row in table(text, **precision)]
    if platform == "cloze":
        (question,) = moodle(text + ", 5", **precision)
        pairs = [pair[1:].split(":") for pair in BOX.search(question.findtext("questiontext/text"))[1].split("~")]
    else:
        (question,) = moodle(text, **precision)
        pairs = [(node.findtext("text"), node.findtext("tolerance")) for node in question.iterfind("answer")]
    return [(Decimal(centre) - Decimal(slack), Decimal(centre) + Decimal(slack)) for centre, slack in pairs]


@pytest.mark.parametrize("platform", ["moodle", "cloze", "canvas", "csv"])
@pytest.mark.parametrize("significant", [False, True])
@pytest.mark.parametrize(
    "formula", ["2/3", "-2/3", "1/32", "1/32 - 1/10**9", "1.00049", "-1.00049", "0.99997", "10**5/3", "exp(-25)"]
)
def test_the_rounded_answer_and_finer_ones_pass_and_its_neighbours_fail(platform, significant, formula):
    with mpmath.workdps(40):
        true = Decimal(mpmath.nstr(eval(re.sub(r"[\d.]+", r"mpf('\g<0>')", formula), vars(mpmath).copy()), 25))
    if significant or abs(true) < 1e-9:
        context = Context(4, ROUND_HALF_UP)
        roundings = [Context(figures, ROUND_HALF_UP).plus(true) for figures in range(4, 20)]
        neighbours = [context.next_plus(roundings[0]), context.next_minus(roundings[0])]
    else:
        roundings = [true.quantize(Decimal(10) ** -places, ROUND_HALF_UP) for places in range(4, 20)]
        neighbours = [roundings[0] + Decimal("0.0001"), roundings[0] - Decimal("0.0001")]
    ranges = accepted_ranges(platform, f"find {formula}", {"sig" if significant else "digits": 4})
    assert all(any(low <= number <= high for low, high in ranges) for number in roundings)
    assert not any(low <= number <= high for low, high in ranges for number in neighbours)


def canvas_answers(item):
    """The answers that Canvas's QTI importer makes of an item's rules."""
    for condition in item.iterfind(".//{*}respcondition[{*}setvar]/{*}conditionvar"):
        if condition.find("{*}or") is None:
            yield "range", *(Decimal(repr(float(condition.findtext(f"{{*}}{tag}")))) for tag in ("vargte", "varlte"))
            continue
        texts = [condition.findtext(f".//{{*}}{tag}") for tag in ("vargt", "varequal", "varlte")]
        low, key, high = map(Decimal, texts)
        assert all(re.sub("[0.]", "", text).endswith("5") for text in texts[::2])
        assert key - low == high - key and (high - low).normalize().as_tuple().digits == (1,)
        yield "precision", Decimal(repr(float(key))), (key.adjusted() if key else -1) - (high - low).adjusted() + 1


def canvas_accepts(item, typed):
    """The classic quiz page rewrites what is typed, and the server marks that."""
    answers, number = list(canvas_answers(item)), float(typed)
    is_precise = any(kind == "precision" for kind, *_ in answers)
    sent = Decimal(f"{number:.{len(repr(number).replace('.', ''))}g}" if is_precise else f"{number:.4f}")

    def cut(value, figures):
        return value.is_signed(), value.normalize().as_tuple().digits[:figures], value.normalize().adjusted()

    return any(a <= sent <= b if kind == "range" else cut(sent, b) == cut(a, b) for kind, a, b in answers)


@pytest.mark.parametrize("precision", [{"digits": 2}, {"digits": 4}, {"digits": 6}, {"sig": 6}], ids=str)
@pytest.mark.parametrize("value", ["0.6666666666", "-0.031249999", "0.5", "0", "999.99999999", "1.38879438e-11"])
def test_canvas_passes_the_key_and_finer_answers_through_its_quiz_page(value, precision):
    (item,) = canvas(f"find {value}", **precision)[0].iterfind(".//{*}item")
    key = Decimal(table(f"find {value}", **precision)[0]["decimal"])
    unit = Decimal(1).scaleb(key.as_tuple().exponent)
    assert canvas_accepts(item, key) and canvas_accepts(item, value)
    assert not canvas_accepts(item, key + unit) and not canvas_accepts(item, key - unit)


def test_canvas_gets_no_text_that_it_would_throw_away():
    def sheet(count):
        return "".join(f"A{k} = {[[1234.5 + k] * 9] * 9}\n" for k in range(count)) + (
            f"find tr({' + '.join(f'A{k}' for k in range(count))})"
        )

    text = canvas(sheet(6))[0].findtext(".//{*}presentation//{*}mattext")
    assert len(text) <= 16_384 and text.count("1239.5") == 81
    assert "limit for Canvas" in refused("zip", sheet(25))


def test_moodle_files_the_questions_in_the_chosen_bank():
    # A first part such as $course$ names a context, and Moodle 5 puts those in the course's system bank.
    paths = ElementTree.fromstring(made("xml", "title: $course$/a\n" + SCALAR)).iterfind(".//category/text")
    assert [re.split("(?<!/)/(?!/)", path.text) for path in paths] == [["Question 1. course//a"]]


@pytest.mark.parametrize(("formula", "places"), [("1/3", 20), ("10^15/3", 4), ("exp(-800)", 4)])
def test_a_person_marks_what_a_double_cannot_tell_apart(formula, places):
    assert [node.get("type") for node in moodle(f"find {formula}", digits=places)] == ["essay"]
    assert canvas(f"find {formula}", digits=places)[0].find(".//{*}vargte") is None


def test_moodle_has_a_box_for_each_entry_of_each_variant():
    keys = [record["answers"][0]["decimal"] for record in records(VECTOR, variants=3)]
    texts = [question.findtext("questiontext/text") for question in moodle(VECTOR, variants=3)]
    assert [BOX.findall(text) for text in texts] == [[f"={digits}:0.00005" for digits in key] for key in keys]
    assert all(r"\(x = \begin{bmatrix}" in text for text in texts)


def test_canvas_keeps_the_entries_of_a_variant_in_one_quiz():
    quizzes = canvas(VECTOR, SCALAR, variants=3)
    assert [len(quiz.findall(".//{*}item")) for quiz in quizzes] == [3, 3, 3]
    names = [item.get("ident") for quiz in quizzes for item in quiz.iterfind(".//{*}item")]
    assert len(set(names)) == 9
    assert 'class="equation_image"' in quizzes[0].findtext(".//{*}mattext")


def test_canvas_draws_a_variant_where_one_box_is_enough():
    (quiz,) = canvas(SCALAR, SCALAR.replace("7", "9"), variants=4)
    groups = quiz.findall(".//{*}section/{*}section")
    assert [(group.findtext(".//{*}selection_number"), len(group.findall("{*}item"))) for group in groups] == [
        ("1", 4)
    ] * 2


def test_choices_are_marked_and_have_feedback():
    text = "a = 7\nb = 3\nc = a - 2*b\nfind c"
    (question,) = moodle(text, choices=4)
    marks = {node.findtext("text"): node.get("fraction") for node in question.iterfind("answer")}
    assert marks.pop(r"\(1.0000\)") == "100" and list(marks.values()) == ["0"] * 3
    assert sum("follows if" in node.text for node in question.iterfind("answer/feedback/text")) == 3
    (quiz,) = canvas(text, choices=4)
    right = quiz.findtext(".//{*}respcondition[{*}setvar]//{*}varequal")
    assert 'title="1.0000"' in quiz.findtext(f".//{{*}}response_label[@ident='{right}']//{{*}}mattext")
    shown = {node.get("linkrefid") for node in quiz.iterfind(".//{*}displayfeedback")}
    assert len(shown) == 4 and shown == {node.get("ident") for node in quiz.iterfind(".//{*}itemfeedback")}


def test_formulas_and_proofs_are_essays():
    text = "t : real\nfind diff(t^3, t)\ndisprove (t + 1)^2 = 4*t"
    assert [question.get("type") for question in moodle(text)] == ["essay", "essay"]
    assert [row["exact"] for row in table(text)] == ["3*t^2", "refuted"]


def test_titles_and_prose_stay_text():
    text = f"title: {HOSTILE}\ntext: {HOSTILE}\nx = [1, -2]\nfind x"
    (question,) = moodle(text)
    html = question.findtext("questiontext/text")
    assert len(BOX.findall(html)) == 2 and "{#" not in html and "<script" not in html
    assert "<script>a</script> {1:NUMERICAL:=2} {#1} [blank]" in unescape(html)
    (quiz,) = canvas(text)
    assert not any("[blank]" in node.text or "<script" in node.text for node in quiz.iterfind(".//{*}mattext"))
    rows = table(text)
    assert rows[0]["title"].startswith("'=HYPERLINK(1);'+2")
    assert [(row["exact"], row["decimal"]) for row in rows] == [("1", "1.0000"), ("-2", "-2.0000")]


@pytest.mark.parametrize("format", ["csv", "xml", "zip"])
def test_the_bytes_repeat(format):
    assert made(format, VECTOR, variants=2, choices=3) == made(format, VECTOR, variants=2, choices=3)
    assert format != "zip" or {one.date_time[0] for one in ZipFile(BytesIO(made(format, VECTOR))).infolist()} == {1980}


@pytest.mark.parametrize(("text", "words"), [("x = 1", "nothing to put"), ("find ones(30, 30)", "limit for a bank")])
def test_what_makes_no_question_is_refused(text, words):
    assert words in refused("xml", text)


@pytest.mark.parametrize("bank", ["moodle.xml", "canvas.zip", "key.csv"])
def test_a_number_comes_with_its_condition(bank, tmp_path):
    sheet, output = tmp_path / "scaled.drv", tmp_path / bank
    sheet.write_text("c, t : real\nbest = argmin(c^2*(t - 3)^2, t)\nfind best")
    assert main(["key", str(sheet), "-o", str(output)]) == 0
    if bank.endswith("zip"):
        with zipfile.ZipFile(output) as archive:
            text = "".join(archive.read(name).decode() for name in archive.namelist())
    else:
        text = output.read_text()
    assert ("provided that c != 0" if bank.endswith("csv") else "Assume that") in text

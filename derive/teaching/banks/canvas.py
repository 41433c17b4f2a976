"""A QTI 1.2 package for Canvas.

A numerical question there has one box, so each entry of an answer is a question. If every sheet needs only one, the
package is one quiz that draws a variant of each at random. Otherwise a draw would give a student other numbers for each
entry, so each variant is a quiz of its own, like a paper.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from decimal import Decimal
from hashlib import sha256
from html import escape
from io import BytesIO
from typing import NamedTuple
from urllib.parse import quote
from xml.etree.ElementTree import Element, tostring
from zipfile import ZipFile, ZipInfo

from derive.core.errors import Place, TooLarge
from derive.teaching.banks.bank_parts import Essay, HtmlQuestion, MultipleChoice, Numbers, by_sheet
from derive.teaching.banks.fields import Field
from derive.teaching.banks.markup import delimited, element, xml_file
from derive.teaching.exams.questions import Question

_QTI = "http://www.imsglobal.org/xsd/ims_qtiasiv1p2"
_PACKAGE = "http://www.imsglobal.org/xsd/imsccv1p1/imscp_v1p1"
_CANVAS = "http://canvas.instructure.com/xsd/cccv1p0"
_RESPONSE = "response1"
_UNIX = 3
_FINEST_PLACE = -300
# Canvas throws away a question's text that is over 16,384 characters once its importer has rewritten it.
_LONGEST_TEXT = 15_000


class _Quiz(NamedTuple):
    title: str
    # Items, or groups of which one item is drawn. Each is worth a point.
    entries: list[Element]


def canvas_bank(questions: Sequence[Question]) -> bytes:
    files: dict[str, bytes] = {}
    resources = []
    for quiz in _quizzes(by_sheet(questions, _typeset, _FINEST_PLACE)):
        section = element("section", *quiz.entries, ident="root_section")
        name = _identifier(quiz.title, tostring(section, encoding="unicode"))
        body, settings = f"{name}/{name}.xml", f"{name}/assessment_meta.xml"
        assessment = element("assessment", _metadata(cc_maxattempts="1"), section, ident=name, title=quiz.title)
        files[body] = xml_file(element("questestinterop", assessment, xmlns=_QTI))
        files[settings] = xml_file(_settings(quiz, name))
        resources += _resources(name, body, settings)
    about = element("metadata", element("schema", "IMS Content"), element("schemaversion", "1.1.3"))
    listing = element("resources", *resources)
    manifest = element(
        "manifest", about, element("organizations"), listing, identifier=_identifier(*files), xmlns=_PACKAGE
    )
    return _zipped({"imsmanifest.xml": xml_file(manifest), **files})


def _quizzes(sheets: list[list[HtmlQuestion]]) -> list[_Quiz]:
    items = [[_items_within_limit(question) for question in variants] for variants in sheets]
    title = sheets[0][0].group.partition(". ")[2] if len(sheets) == 1 else ""
    if all(len(variant) == 1 for variants in items for variant in variants):
        groups = [_group(sheet[0].group, [item for (item,) in variants]) for sheet, variants in zip(sheets, items)]
        return [_Quiz(title or "Exam", groups)]
    count = max(map(len, items))
    quizzes = []
    for number in range(count):
        # A sheet that does not vary is in every quiz, each time with an identifier of its own.
        entries = [_copy(item, str(number)) for variants in items for item in variants[number % len(variants)]]
        label = f"{title} (variant {number + 1})" if title else f"Paper {number + 1}"
        quizzes.append(_Quiz(label if count > 1 else title or "Exam", entries))
    return quizzes


def _copy(item: Element, salt: str) -> Element:
    return element("item", *item, ident=_identifier(item.attrib["ident"], salt), title=item.attrib["title"])


def _group(title: str, items: list[Element]) -> Element:
    if len(items) == 1:
        return items[0]
    worth = element("selection_extension", element("points_per_item", "1"))
    draw = element("selection_ordering", element("selection", element("selection_number", "1"), worth))
    return element("section", draw, *items, ident=_identifier(*(item.attrib["ident"] for item in items)), title=title)


def _items_within_limit(question: HtmlQuestion) -> list[Element]:
    """An image repeats its LaTeX four times, so a long question leaves its formulas to Canvas's MathJax."""
    for typeset in (None, delimited):
        items = list(_items(HtmlQuestion(question.source, typeset, _FINEST_PLACE) if typeset else question))
        length = max(len(item.findtext("presentation/material/mattext", "")) for item in items)
        if length <= _LONGEST_TEXT:
            return items
    message = f"the question takes {length:,} characters, and the limit for Canvas is {_LONGEST_TEXT:,}; split it up"
    raise TooLarge(message, Place(question.source.solution.sheet.file, 1))


def _items(question: HtmlQuestion) -> Iterator[Element]:
    for part in question.parts:
        match part:
            case Numbers():
                yield from (_numerical(question, field) for field in part.fields)
            case MultipleChoice():
                yield _multiple_choice(question, part)
            case Essay():
                yield _essay(question, part)


def _essay(question: HtmlQuestion, part: Essay) -> Element:
    box = element("render_fib", element("response_label", ident="answer1", rshuffle="No"))
    return _text_item(question, "essay_question", part.prompt, box, [], question.report_html("key"))


def _numerical(question: HtmlQuestion, field: Field) -> Element:
    # A range, since Canvas may read a value with a margin of half a digit as one whose digits are to be cut off.
    accepted = _test("vargte", field.low), _test("varlte", field.high)
    box = element("render_fib", element("response_label", ident="answer1"), fibtype="Decimal")
    rules = [_scoring_rule(*accepted), _scoring_rule(_precision_condition(field))]
    feedback = f"<p>{question.phrase('To the digits asked for, ', field.label, f' is {field.digits}.')}</p>"
    return _text_item(question, "numerical_question", question.prompt(field), box, rules, feedback)


def _text_item(
    question: HtmlQuestion, kind: str, prompt: str, box: Element, rules: list[Element], feedback: str
) -> Element:
    response = element("response_str", box, ident=_RESPONSE, rcardinality="Single")
    rules = [_feedback_rule(element("other"), "general_fb"), *rules]
    return _item(question, kind, prompt, response, rules, {"general_fb": feedback})


def _precision_condition(field: Field) -> Element:
    """The key's own digits, as an answer "with precision". Without one, the quiz page rounds an entry to 4 places.

    The importer knows that kind by its bounds, written out and ending in 5. With one figure more than the key has,
    it accepts nothing else.
    """
    key, half = Decimal(field.digits), Decimal((0, (5,), field.last_place - 2))
    bounds = element("and", _test("vargt", key - half), _test("varlte", key + half))
    return element("or", _test("varequal", key), bounds)


def _test(relation: str, number: Decimal) -> Element:
    return element(relation, f"{number:f}", respident=_RESPONSE)


def _multiple_choice(question: HtmlQuestion, part: MultipleChoice) -> Element:
    named = {_identifier(question.name, part.label, choice.html): choice for choice in part.choices}
    labels = [element("response_label", _material(choice.html), ident=name) for name, choice in named.items()]
    response = element("response_lid", element("render_choice", *labels), ident=_RESPONSE, rcardinality="Single")
    rules = [_feedback_rule(element("varequal", name, respident=_RESPONSE), f"{name}_fb") for name in named]
    right = next(name for name, choice in named.items() if choice.is_right)
    rules.append(_scoring_rule(element("varequal", right, respident=_RESPONSE)))
    feedback = {f"{name}_fb": choice.feedback for name, choice in named.items()}
    return _item(question, "multiple_choice_question", part.prompt, response, rules, feedback)


def _item(
    question: HtmlQuestion,
    kind: str,
    prompt: str,
    response: Element,
    rules: list[Element],
    feedback: dict[str, str],
) -> Element:
    text = f"{question.statement}\n{prompt}"
    score = element("decvar", maxvalue="100", minvalue="0", varname="SCORE", vartype="Decimal")
    return element(
        "item",
        element("itemmetadata", _metadata(question_type=kind, points_possible="1")),
        element("presentation", _material(text), response),
        element("resprocessing", element("outcomes", score), *rules),
        *(element("itemfeedback", element("flow_mat", _material(html)), ident=name) for name, html in feedback.items()),
        ident=_identifier(question.name, text),
        title=question.name,
    )


def _scoring_rule(*conditions: Element) -> Element:
    """Gives full marks if all the conditions hold."""
    action = element("setvar", "100", action="Set", varname="SCORE")
    return element("respcondition", element("conditionvar", *conditions), action, continue_="No")


def _feedback_rule(condition: Element, feedback: str) -> Element:
    action = element("displayfeedback", feedbacktype="Response", linkrefid=feedback)
    return element("respcondition", element("conditionvar", condition), action, continue_="Yes")


def _material(html: str) -> Element:
    return element("material", element("mattext", html, texttype="text/html"))


def _metadata(**fields: str) -> Element:
    pairs = ((element("fieldlabel", label), element("fieldentry", entry)) for label, entry in fields.items())
    return element("qtimetadata", *(element("qtimetadatafield", *pair) for pair in pairs))


def _settings(quiz: _Quiz, name: str) -> Element:
    """The quiz arrives unpublished, and keeps its answers to itself until the teacher says otherwise."""
    settings = {
        "title": quiz.title,
        "quiz_type": "assignment",
        "points_possible": str(len(quiz.entries)),
        "allowed_attempts": "1",
        "hide_results": "always",
        "show_correct_answers": "false",
        "available": "false",
    }
    return element("quiz", *(element(tag, text) for tag, text in settings.items()), identifier=name, xmlns=_CANVAS)


def _resources(name: str, body: str, settings: str) -> list[Element]:
    needs = element("dependency", identifierref=f"{name}_settings")
    kind = "associatedcontent/imscc_xmlv1p1/learning-application-resource"
    return [
        element("resource", element("file", href=body), needs, identifier=name, type="imsqti_xmlv1p2"),
        element("resource", element("file", href=settings), identifier=f"{name}_settings", type=kind, href=settings),
    ]


def _typeset(latex: str) -> str:
    """The image that Canvas's own equation editor makes."""
    text, source = escape(latex).replace("[", "&#91;"), f"/equation_images/{quote(quote(latex, safe=''), safe='')}"
    return (
        f'<img class="equation_image" title="{text}" src="{source}" alt="LaTeX: {text}" data-equation-content="{text}">'
    )


def _identifier(*content: str) -> str:
    """Canvas overwrites what has the same identifier, so it is made from the content."""
    return "q" + sha256("\0".join(content).encode(errors="replace")).hexdigest()[:32]


def _zipped(files: dict[str, bytes]) -> bytes:
    """Stored with no dates and no compression, whose bytes differ between builds of zlib."""
    buffer = BytesIO()
    with ZipFile(buffer, "w") as archive:
        for name, content in files.items():
            entry = ZipInfo(name)
            entry.create_system, entry.external_attr = _UNIX, 0o644 << 16
            archive.writestr(entry, content)
    return buffer.getvalue()

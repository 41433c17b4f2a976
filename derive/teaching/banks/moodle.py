"""A Moodle question bank. Each part of each sheet has a category, from which a quiz can draw a variant at random."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from xml.etree.ElementTree import Element

from derive.teaching.banks.bank_parts import Essay, HtmlQuestion, MultipleChoice, Numbers, Part, by_sheet
from derive.teaching.banks.fields import Field
from derive.teaching.banks.markup import delimited, element, html_table, xml_file
from derive.teaching.exams.questions import Question

# What Moodle could take for the start of a box, or for the place of one.
_CLOZE_BRACE = re.compile(r"\{(?=\d*:|#)")
# Moodle strips what looks like a tag from a name, and a slash would start a subcategory.
_PLAIN_NAME = str.maketrans({"<": "‹", ">": "›"})
_LONGEST_NAME = 200
# Moodle widens every tolerance by 1e-28 or more.
_FINEST_PLACE = -27


def moodle_bank(questions: Sequence[Question]) -> bytes:
    entries = []
    for variants in by_sheet(questions, _typeset, _FINEST_PLACE):
        for position in range(max(len(question.parts) for question in variants)):
            suffix = f", part {position + 1}" if any(len(question.parts) > 1 for question in variants) else ""
            entries.append(_category(variants[0].group[:_LONGEST_NAME] + suffix))
            for question in variants:
                entries += [_question(question, part, suffix) for part in question.parts[position : position + 1]]
    return xml_file(element("quiz", *entries))


def _typeset(latex: str) -> str:
    return _CLOZE_BRACE.sub("&#123;", delimited(latex))


def _category(name: str) -> Element:
    """The path names no context, so it is made in the bank that the teacher imports into."""
    path = name.translate(_PLAIN_NAME).replace("/", "//")
    return element("question", element("category", element("text", path)), type="category")


def _question(question: HtmlQuestion, part: Part, suffix: str) -> Element:
    match part:
        case MultipleChoice():
            kind, prompt, rest = "multichoice", part.prompt, list(_options(part))
        case Essay():
            kind, prompt, rest = "essay", part.prompt, [_html("graderinfo", question.report_html("key"))]
        case Numbers(fields=[field]):
            kind, prompt, rest = "numerical", question.prompt(field), list(_numerical_answers(field))
        case Numbers():
            tables = (html_table([[_box(question, field) for field in row] for row in rows]) for rows in part.answers)
            kind, prompt, rest = "cloze", question.rounding(part.fields) + "".join(tables), []
    variant = question.name.removeprefix(question.group)
    return element(
        "question",
        element("name", element("text", question.group[:_LONGEST_NAME].translate(_PLAIN_NAME) + suffix + variant)),
        _html("questiontext", f"{question.statement}\n{prompt}"),
        _html("generalfeedback", question.report_html("solve")),
        *rest,
        type=kind,
    )


def _box(question: HtmlQuestion, field: Field) -> str:
    accepted = "~".join(f"={centre}:{tolerance}" for centre, tolerance in field.margins())
    return f"{question.phrase(field.label)} = {{1:NUMERICAL:{accepted}}}"


def _numerical_answers(field: Field) -> Iterator[Element]:
    for centre, tolerance in field.margins():
        yield element("answer", element("text", centre), element("tolerance", tolerance), fraction="100")


def _options(part: MultipleChoice) -> Iterator[Element]:
    yield element("single", "true")
    yield element("shuffleanswers", "true")
    yield element("answernumbering", "abc")
    for choice in part.choices:
        feedback, fraction = _html("feedback", choice.feedback), "100" if choice.is_right else "0"
        yield element("answer", element("text", choice.html), feedback, fraction=fraction, format="html")


def _html(tag: str, html: str) -> Element:
    return element(tag, element("text", html), format="html")

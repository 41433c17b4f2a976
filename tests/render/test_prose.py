"""What users type stays text, and what they mean as mathematics is set as mathematics."""

import re
from html.parser import HTMLParser
from random import Random

import pytest
import typst
from markdown_it import MarkdownIt

from derive.core.document import Choices, Grid, Heading, Notice, Prose
from derive.core.steps import Link, Step
from derive.render.characters import has_latex_glyph
from derive.render.formats import render
from derive.render.snippets import inert_html, prose_text
from tests.internals import build
from tests.render.pages import latex_faults, needs_pdflatex, needs_pdftotext, pdf_text, typst_faults
from tests.render.samples import expression, report, web_latex

HOSTILE = [
    r"\input{secret} $\input{secret}$ $\text{\input{secret}}$ $\operatorname{\input secret}$ ^^5cinput{secret}",
    r"$^^5cinput secret$ \end{document} $\end{document}$ $\begin{array}{@{\input{secret}}} a \end{array}$ }{ % & # _ ~",
    r'#include "secret" #read("secret") $#read("secret")$ " + read("secret") + " ] $\text{"]#read("secret")}$ // /*',
    r"<script>alert(1)</script> $<img src=x onerror=alert(1)>$ $\text{</math><script>}$ $\href{javascript:x}{a}$",
    "[a](javascript:x) ![b](secret) ``` $```$ $`$ | **c** \n# d \x1b[2J \x07 \x9b \u202e \ud800 $\x1b\x00$",
]


def everywhere(text):
    """A report with the text in each place that a user's words can reach."""
    name, phrase = build.name("x"), (text,)
    step = Step(phrase, name, (Link("=", build.words(text), phrase), Link("=", build.name(text))))
    blocks = Prose(text), Heading(phrase), step, Grid((phrase,), ((phrase,),), phrase), Choices((phrase,))
    return report(*blocks, Notice("bad", text, phrase), title=text, notation={"x": text})


class Tags(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.tags, self.attributes = set(), set()
        self.feed(html)

    def handle_starttag(self, tag, attrs):
        self.tags.add(tag)
        self.attributes |= {name for name, _ in attrs}


@needs_pdflatex
def test_hostile_text_runs_no_tex():
    source = render([everywhere(text) for text in HOSTILE], "tex")
    # Reading this file would be an error.
    assert latex_faults(source, {"secret.tex": rb"\undefined"}) == []
    assert rb"\input" not in source


def test_hostile_text_runs_no_typst():
    # There is no such file, so reading it would be an error.
    assert typst_faults([everywhere(text) for text in HOSTILE]) == []


@pytest.mark.parametrize("text", HOSTILE, ids=range(len(HOSTILE)))
def test_hostile_text_makes_no_element(text):
    markdown = MarkdownIt("commonmark").enable("table").render(render([everywhere(text)], "md").decode())
    for html in (render([everywhere(text)], "html").decode(), markdown):
        found = Tags(html)
        assert not found.tags & {"script", "img", "a", "iframe"}
        assert not found.attributes & {"href", "src", "onerror"}
    assert markdown.count("<h1>") == markdown.count("<table>") == 1


@pytest.mark.parametrize("text", HOSTILE, ids=range(len(HOSTILE)))
def test_hostile_text_cannot_drive_a_terminal(text):
    assert not re.search("[\x00-\x09\x0b-\x1f\x7f-\x9f\u202e]", render([everywhere(text)], "txt").decode())


def test_a_page_that_runs_mathjax_finds_no_command_of_the_user():
    assert not re.search(r"\\href|\\require|\\\)", web_latex(build.words(r"\href{a}{b} \) \require{c}")))
    assert not re.search(r"\\[(\[]|\$\$", inert_html(r"\( a \) \[ b \] $$ c $$"))


@pytest.mark.parametrize(
    ("typed", "printed"),
    [
        (r"Fit $\hat y = w^\top x_1$.", "Fit ŷ = wᵀx₁."),
        (r"\(\frac{a+b}{2}\) or $$\sqrt{x}$$", "(a + b)/2 or √x"),
        (r"$x \in \mathbb{R}^n$, $\|x\|^2 \le 1$", "x ∈ ℝⁿ, ‖x‖² ≤ 1"),
        (r"$\begin{bmatrix} 1 & -2 \\ 3 & 4 \\ \end{bmatrix}$", "[1, −2; 3, 4]"),
        ("It costs $5, or $6 with tax", "It costs $5, or $6 with tax"),
        (r"A lone $, and \$x\$", "A lone $, and $x$"),
        (r"$\unknown{a} + 1$", r"\unknown{a} + 1"),
        (r"$\frac{1$ and $x^$", "1/() and x"),
    ],
)
def test_mathematics_in_prose(typed, printed):
    assert prose_text(typed) == printed


def test_a_quoted_given_is_bracketed_where_it_needs_to_be():
    quoting = report(quotes={"a": expression("-2"), "w": expression("[1, 2]")})
    prose = "At {{a}}, $x = {{a}}$, $1 - {{a}}$, ${{a}}^2$, {{w}}, {{other}}"
    assert prose_text(prose, quoting) == "At -2, x = -2, 1 − (-2), (-2)², (1, 2)ᵀ, {{other}}"


PARTS = r"""
{ } ^ _ ' & \\ \left \right ( ) [ ] | \| \frac \sqrt \hat \text \mathbb \mathbf \mathrm \mathcal \sum x 2 + - = , .
\begin{bmatrix} \end{bmatrix} \begin{cases} \begin{array} \operatorname \alpha \max \quad \, \big \prime é ° % #
\binom * ~ \{ \} " ; : 中 \overline \lim \dots
"""


def scrambled(seed, count):
    random = Random(seed)
    parts = PARTS.split()
    return [" ".join(random.choices(parts, k=random.randint(1, 14))) for _ in range(count)]


def test_any_latex_that_is_typed_gives_a_page():
    typed = [*scrambled(1, 400), "{" * 300, r"\frac" * 300, "(" * 300 + ")" * 300, "x^" * 300, r"\left(" * 300]
    reports = [report(*[Prose(f"${text}$") for text in typed])]
    assert all(render(reports, format) for format in ("txt", "html", "md"))
    assert typst_faults(reports) == []


@needs_pdflatex
def test_any_latex_that_is_typed_compiles():
    typed = [*scrambled(2, 600), "{" * 300, r"\frac" * 300, "(" * 300 + ")" * 300, "x^" * 300, r"\left(" * 300]
    assert latex_faults(render([report(*[Prose(f"${text}$") for text in typed])], "tex")) == []


@pytest.fixture(scope="module")
def every_character():
    settable = [chr(code) for code in range(32, 0x1D800) if has_latex_glyph(chr(code))]
    prose = [Prose(f"{character} a{character} $x{character}^2$") for character in settable if character not in "$\\"]
    assert len(prose) > 500
    return [report(*prose)]


@needs_pdflatex
def test_pdflatex_sets_each_character_that_is_left_to_it(every_character):
    assert latex_faults(render(every_character, "tex")) == []


def test_typst_has_a_glyph_of_its_own_for_each_of_them(every_character):
    # This standard makes a missing glyph an error.
    source = render(every_character, "typ")
    assert typst.compile(source, ignore_system_fonts=True, pdf_standards=["a-2b"], timestamp=0).startswith(b"%PDF")


def test_a_mixed_number_keeps_its_value_in_latex():
    assert rb"1\ensuremath{\tfrac{1}{2}}" in render([report(Prose("1½"))], "tex")


@needs_pdftotext
def test_no_character_is_lost_from_a_pdf():
    words = ["Café", "Привет", "中", "😀", "\U00013000"]
    printed = pdf_text(render([report(Prose(" ".join(words)))], "pdf"))
    assert "Café" in printed and "Привет" in printed
    assert all(word in printed or f"U+{ord(word):04X}" in printed for word in words[2:])


@needs_pdflatex
def test_latex_shows_the_code_of_a_character_that_it_lacks_and_keeps_it_in_the_source():
    source = render([report(Prose("中文 " * 40), title="😀")], "tex")
    assert "中" in source.decode() and b"U+4E2D" in source
    assert latex_faults(source) == []

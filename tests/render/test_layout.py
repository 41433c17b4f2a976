"""Nothing runs off the page, in any format, and nothing is lost in fitting it."""

import re
from random import Random

import pytest

import derive
from derive.core.document import Equations, Paragraph
from derive.core.steps import Link, Step
from derive.render.formats import render
from derive.render.layout.metrics import columns
from derive.render.writers.latex import PACKAGES
from tests.internals import reader
from tests.render.pages import (
    browser_faults,
    latex_faults,
    needs_chromium,
    needs_pdflatex,
    needs_pdftotext,
    pdf_text,
    typst_faults,
)
from tests.render.random_formulas import GIVENS, formula
from tests.render.samples import chain, crowded, expression, long_sum, numbers, ordinary, report


def tangled(seed, count=25):
    """Chains of large random formulas, which mean nothing."""
    random, nodes = Random(seed), []
    while len(nodes) < 3 * count:
        try:
            nodes.append(reader.parse(f"{GIVENS}find {formula(random, random.choice('SVM'), 5)}").finds[0].node)
        except derive.SheetError:
            continue
    steps = [Step(("See ", a), b, (Link("=", c, ("by ", a)), Link("≈", a))) for a, b, c in zip(*[iter(nodes)] * 3)]
    return report(*steps, Equations(tuple(Step((), node) for node in nodes[:count]), boxed=True))


@pytest.fixture(scope="module")
def strained():
    return [ordinary(), crowded(), tangled(1)]


@needs_pdflatex
def test_pdflatex_has_no_overfull_line(strained, problem_reports):
    assert latex_faults(render(strained + problem_reports, "tex")) == []


@needs_pdflatex
def test_a_fragment_fits_a_plain_article_with_the_packages_that_it_names(strained):
    fragment = render(strained, "tex", fragment=True)
    assert PACKAGES.encode() in fragment.splitlines()[0]
    host = rf"\documentclass[12pt]{{article}}\usepackage{{{PACKAGES}}}"
    host += r"\begin{document}\input{a}\input{a}\end{document}"
    assert latex_faults(host.encode(), {"a.tex": fragment}) == []


def test_typst_keeps_to_the_margins(strained, problem_reports):
    assert typst_faults(strained + problem_reports) == []


@needs_chromium
def test_nothing_overflows_on_a_phone(strained, problem_reports, tmp_path):
    assert browser_faults(strained + problem_reports, 360, tmp_path) == []


@needs_chromium
def test_nothing_overflows_in_the_narrowest_window_that_has_the_wide_layout(strained, tmp_path):
    assert browser_faults(strained, 670, tmp_path) == []


@pytest.mark.parametrize("width", [60, 100])
def test_text_keeps_to_its_width(strained, problem_reports, width):
    lines = render(strained + problem_reports, "txt", width=width).decode().splitlines()
    assert [line for line in lines if columns(line) > width] == []


@pytest.mark.parametrize("format", ["txt", "tex", "typ", "html", "md"])
def test_breaking_loses_no_number(format):
    for node in (long_sum(40), numbers(12, 12), numbers(1, 8)):
        printed = render([report(chain("", "x", node))], format, width=50).decode()
        assert {part.digits.lstrip("-") for part in node.walk() if part.digits} <= set(re.findall(r"\d+\.\d+", printed))


def test_an_answer_is_printed_whole_where_the_working_elides_it():
    step = chain("", "u", numbers(200, 1))
    assert len(re.findall(r"\d\.\d", render([report(Equations((step,), boxed=True))], "txt").decode())) == 200
    assert "⋮" in render([report(step)], "txt").decode()


def test_a_short_chain_takes_one_line_and_one_with_rules_is_aligned():
    short = chain("Sum", "x", "1 + 2", "3")
    explained = chain("", "g(x)", ("=", "x*x", "by definition"), ("=", "x^2", "as a power"))
    assert render([report(short, explained, title="")], "txt").decode().splitlines() == [
        "Sum",
        "   x = 1 + 2 = 3",
        "",
        "   g(x) = xx   (by definition)",
        "        = x²   (as a power)",
    ]


@needs_pdftotext
@pytest.mark.parametrize("route", [pytest.param("pdflatex", marks=needs_pdflatex), "typst"])
def test_no_caption_ends_a_page(route, monkeypatch):
    if route == "typst":
        monkeypatch.setenv("PATH", "")
    random, blocks = Random(2), []
    for _ in range(60):
        inner = chain("Inner caption", "x", numbers(random.randint(1, 5), 1))
        blocks += [chain("Outer caption", "x", expression("a"), substeps=(inner,))]
        blocks += [Paragraph(("Leading caption",)), Equations((inner._replace(caption=()),))]
    made = render([report(*blocks)], "pdf")
    monkeypatch.undo()
    pages = pdf_text(made).split("\f")[:-1]
    assert len(pages) > 10
    assert [page for page in pages if re.search(r"caption\s+\d+\s*$", page)] == []

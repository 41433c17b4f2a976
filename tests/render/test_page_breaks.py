"""What stays together at the foot of a page, and fragments inside other documents."""

import re
import subprocess

import pytest

from derive.core.document import Equations, Figure, Grid, Heading, Notice, Paragraph
from derive.core.steps import Link, Step
from derive.render.formats import Output, render
from derive.render.pdf import run_pdflatex, run_typst
from tests.internals import build
from tests.render.pages import needs_chromium, needs_pdflatex, needs_pdftotext, pdf_text, printed_by_browser
from tests.render.samples import report
from tests.sheets import solve


def lines(*words, caption=(), substeps=()):
    """A chain with a line for each word."""
    links = tuple(Link("=", build.words(word), ("why",)) for word in words)
    return Step(caption, build.name("x"), links, substeps)


# No page may end with a line that says KEEP, or start with one that says LAST.
SAMPLE = (
    Heading(("KEEP heading",)),
    lines("KEEP", "free", "free", "KEEP", "LAST", caption=("KEEP caption",)),
    Step(
        ("KEEP outer",),
        substeps=(lines("KEEP", "LAST", caption=("KEEP inner:",)), lines("only"), lines("KEEP", "LAST")),
    ),
    lines("LAST", caption=("KEEP result",), substeps=(lines("KEEP", "KEEP", caption=("KEEP part:",)),)),
    Step(("KEEP title",), substeps=(Step(("KEEP as follows:",)),)),
    lines("only", caption=("KEEP first",)),
    Grid((("KEEP",),), ((("LAST",),),), ("KEEP table:",)),
    Heading(("KEEP claim",)),
    lines("KEEP"),
    Notice("good", "Proved", ("LAST",)),
    Heading(("KEEP answers",)),
    Equations((Step((), build.name("x"), (Link("=", build.words("LAST")),)),), boxed=True),
)
# In millimetres: the sample starts ever lower, by less than a line each time.
DROPS = range(40, 250, 4)


def swept(format, marker, spacer):
    source = render([report(*[block for _ in DROPS for block in (Paragraph(("DROP",)), *SAMPLE)], title="")], format)
    drops = iter(DROPS)
    return re.sub(marker, lambda _: spacer % next(drops), source.decode()).encode()


PRINTERS = {
    "tex": lambda _: run_pdflatex(Output(swept("tex", "DROP", r"\clearpage\vspace*{%dmm}text"), {})).pdf,
    "typ": lambda _: run_typst(Output(swept("typ", r'(#")?DROP(";?)?', "#pagebreak(weak: true)#v(%dmm)text"), {})),
    "html": lambda folder: printed_by_browser(
        swept("html", "<p>DROP", '<p style="break-before: page; padding-top: %dmm">text'), folder
    ),
}


@needs_pdftotext
@pytest.mark.parametrize(
    "format", [pytest.param("tex", marks=needs_pdflatex), "typ", pytest.param("html", marks=needs_chromium)]
)
def test_nothing_is_stranded_at_a_page_break(format, tmp_path):
    pages = [
        re.findall(r"(?m)^.*[A-Za-z].*$", page) for page in pdf_text(PRINTERS[format](tmp_path), "-layout").split("\f")
    ]
    pages = list(filter(None, pages))
    assert len(pages) > 1.5 * len(DROPS)
    assert {page[-1].strip() for page in pages if "KEEP" in page[-1]} == set()
    assert {page[0].strip() for page in pages if "LAST" in page[0]} == set()


@needs_pdflatex
@needs_pdftotext
@pytest.mark.parametrize(
    ("document_class", "body"),
    [("article", r"\input{parts/q}"), ("beamer", r"\begin{frame}[allowframebreaks]\input{parts/q}\end{frame}")],
)
def test_a_fragment_in_a_subfolder_has_its_headings_and_figures(document_class, body, tmp_path):
    terms = " + ".join(f"{k}*a^{k}" for k in range(2, 16))
    solution = solve(f"title: Powers | a = 2 | b = {terms} | find b | plot t^2 for t in 0..1")
    assert any(isinstance(block, Figure) for block in solution.report().blocks)
    solution.save(tmp_path / "parts" / "q.tex", fragment=True)
    packages = re.search(r"\\usepackage{.*}", (tmp_path / "parts" / "q.tex").read_text("utf-8"))[0]
    (tmp_path / "main.tex").write_text(
        rf"\documentclass{{{document_class}}}{packages}\begin{{document}}{body}\end{{document}}"
    )
    run = subprocess.run(
        ["pdflatex", "-interaction=nonstopmode", "main"], cwd=tmp_path, capture_output=True, check=True
    )
    assert b"Overfull \\hbox" not in run.stdout
    assert b"parts/q-figure-1.pdf" in run.stdout.replace(b"\n", b"")
    assert {"Powers", "Solution", "Answer"} <= set(pdf_text((tmp_path / "main.pdf").read_bytes()).split())

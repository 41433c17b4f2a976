import subprocess
import sys

import pytest

import derive
from derive.render.formats import render, render_files
from tests.render.pages import latex_faults, needs_pdflatex, needs_pdftotext, pdf_text
from tests.render.samples import chain, ordinary, report


@pytest.fixture(scope="module")
def plotted():
    return derive.parse('x : real\nf = x^2\nplot f for x in -1..1 "A parabola"').solve().report()


@pytest.mark.parametrize("format", ["txt", "tex", "typ", "html", "md"])
def test_several_reports_make_one_document_each_in_its_own_notation(format):
    step = chain("", "x", "2")
    printed = render(
        [report(step, title="First", notation={"x": r"\text{shown}"}), report(step, title="Second")], format
    )
    first, second = printed.decode().split("First")[1].split("Second")
    assert "shown" in first and "shown" not in second


@needs_pdflatex
def test_latex_names_its_figures_safely_whatever_the_stem(plotted):
    main, companions = render_files([plotted], "tex", "week 1}%\\input{a}")
    (name,) = companions
    assert name.startswith("week-1-input-a-") and companions[name].startswith(b"%PDF")
    assert latex_faults(main, companions) == []


def test_markdown_links_its_figures_and_html_holds_them(plotted):
    main, companions = render_files([plotted], "md", "notes")
    assert b"(notes-figure-1.png)" in main and companions["notes-figure-1.png"].startswith(b"\x89PNG")
    assert b'src="data:image/svg+xml;base64,' in render([plotted], "html")
    assert b"Figure: A parabola" in render([plotted], "txt")


@needs_pdftotext
def test_a_machine_without_tex_gets_its_pdf(plotted, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setenv("PATH", "")
        made = render([ordinary(), plotted], "pdf")
    assert b"Typst" in made
    assert all(part in pdf_text(made) for part in ("Linear response", "0.7311", "A parabola"))


@needs_pdflatex
def test_a_machine_with_tex_uses_it():
    assert b"pdfTeX" in render([ordinary()], "pdf")


@pytest.mark.skipif(sys.platform == "win32", reason="the stand-in is a shell script")
def test_a_tex_that_fails_still_leaves_a_pdf(tmp_path, monkeypatch):
    (tmp_path / "pdflatex").write_text("#!/bin/sh\nexit 1\n")
    (tmp_path / "pdflatex").chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path))
    assert b"Typst" in render([ordinary()], "pdf")


def test_html_asks_for_nothing_and_its_steps_fold_away():
    page = render([ordinary()], "html").decode()
    assert not any(part in page for part in ("<script", "<link", "http://", "https://", "url("))
    assert "<details open>" in page and "<math" in page
    assert "<html" not in render([ordinary()], "html", fragment=True).decode()


def test_markdown_keeps_to_what_github_sets():
    page = render([ordinary()], "md").decode()
    assert "```math\n" in page and r"$`\eta`$" in page
    assert not any(part in page for part in (r"\operatorname", "bmatrix*", "@{}", r"\tag"))


def test_latex_is_written_without_heavy_imports():
    script = (
        "import sys; from derive.render.formats import render; from tests.render.samples import ordinary;"
        "render([ordinary()], 'tex'); print({'sympy', 'numpy', 'typst', 'matplotlib'} & set(sys.modules))"
    )
    assert subprocess.run([sys.executable, "-c", script], capture_output=True, text=True).stdout == "set()\n"

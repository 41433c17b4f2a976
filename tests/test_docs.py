"""The examples of the README and the manual run as they are printed."""

import re
import shlex
import shutil
from pathlib import Path

import nbformat
import pytest
from nbclient import NotebookClient

import derive
from derive.cli import main
from derive.core import limits

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def examples(page):
    return re.findall(r"(?ms)^```(drv|python|sh)\n(.*?)^```", page.read_text(encoding="utf-8"))


@pytest.mark.parametrize("page", [page for page in PAGES if examples(page)], ids=lambda page: page.name)
def test_the_examples_run(page, tmp_path, monkeypatch):
    shutil.copytree(ROOT / "problems", tmp_path / "problems")
    monkeypatch.chdir(tmp_path)
    names = {}
    for language, text in examples(page):
        if language == "python":
            exec(text, names)
        elif language == "drv":
            solution = derive.parse(text).solve()
            assert solution.html()
            assert solution.status in ((0,) if page.stem in ("README", "sheets", "models") else (0, 1)), text
        else:
            for line in re.findall(r"(?m)^derive (.*)", text):
                assert main(shlex.split(line, comments=True)) in (0, 1), line


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    prose = re.sub(r"(?s)```.*?```|`[^`\n]*`", "", page.read_text(encoding="utf-8"))
    targets = re.findall(r"\]\((?!https?:|#)([^)#]+)", prose)
    assert [target for target in targets if not (page.parent / target).exists()] == []


def test_the_manual_states_each_limit():
    page = (ROOT / "docs" / "limits.md").read_text(encoding="utf-8")
    assert [name for name, value in vars(limits).items() if name.isupper() and f"| {value:,} " not in page] == []


def test_the_example_notebook_runs():
    notebook = nbformat.read(ROOT / "docs" / "example.ipynb", as_version=4)
    NotebookClient(notebook, timeout=300).execute()
    outputs = [output.get("data", {}) for cell in notebook.cells for output in cell.get("outputs", [])]
    step, claim, figure = [data["text/html"] for data in outputs if "text/html" in data]
    assert "<math" in step
    assert "Refuted" in claim
    assert r"X \left(- y + X^{T} w\right)" in "".join(data.get("text/latex", "") for data in outputs)
    assert "<svg" in figure or "<img" in figure

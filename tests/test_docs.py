"""The examples of the README and the manual run as they are printed, and every name that they list works."""

import inspect
import math
import re
import shlex
import shutil
from importlib.resources import files
from pathlib import Path

import nbformat
import pytest
from nbclient import NotebookClient

import derive
from derive.cli import main
from derive.core import limits

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted((ROOT / "docs").glob("*.md"))]
START = ROOT / "docs" / "start.md"


def examples(page, languages="drv|python|sh"):
    return re.findall(rf"(?ms)^```({languages})\n(.*?)^```", page.read_text(encoding="utf-8"))


def commands(script):
    return [shlex.split(line, comments=True) for line in re.findall(r"(?m)^derive (.*)", script)]


def rows(page, heading):
    """The cells of each table row under a heading, without the tables' headers."""
    text = (ROOT / "docs" / f"{page}.md").read_text(encoding="utf-8")
    section = re.search(rf"(?ms)^#+ {heading}\n(.*?)(?=^##|\Z)", text)[1]
    found = re.findall(r"(?m)^\| (.*) \|\n(?!\|---)", section)
    assert found
    return [row.split(" | ") for row in found]


def listed(page, heading, column=0):
    """The code that one column of a section's tables quotes."""
    return [code for row in rows(page, heading) for code in re.findall(r"`([^`]+)`", row[column])]


def test_the_first_page_can_be_followed_in_an_empty_folder(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("COLUMNS", "100")
    printed = ""
    for language, text in examples(START, "drv|sh|text"):
        if language == "drv":
            with Path(re.match(r"#.* (\w+\.drv)\n", text)[1]).open("a", encoding="utf-8") as sheet:
                sheet.write(text)
        elif language == "sh":
            for command in commands(text):
                assert main(command) == (1 if "student.drv" in command else 0), command
            printed = capsys.readouterr().out
        else:
            assert re.search(".*".join(map(re.escape, text.split("…\n"))), printed, re.DOTALL), printed
    for name in ["step.pdf", *listed("start", "4. An exam")]:
        assert Path(name).read_bytes().startswith(b"%PDF") == name.endswith(".pdf")
    assert sorted(path.name for path in Path("exam/papers").iterdir()) == [f"paper-{n}.pdf" for n in (1, 2, 3)]


@pytest.mark.parametrize("page", [p for p in PAGES if examples(p) and p != START], ids=lambda page: page.name)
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
            for command in commands(text):
                assert main(command) in (0, 1), command


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    prose = re.sub(r"(?s)```.*?```|`[^`\n]*`", "", page.read_text(encoding="utf-8"))
    for file, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", prose):
        target = page.parent / file if file else page
        assert target.exists()
        if anchor:
            headings = re.findall(r"(?m)^#+ (.*)", target.read_text(encoding="utf-8"))
            assert anchor in [re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings]


def test_the_readme_lists_every_page():
    readme = PAGES[0].read_text(encoding="utf-8").partition("## Manual")[2]
    assert [page.name for page in PAGES[1:] if f"({page.relative_to(ROOT).as_posix()})" not in readme] == []


def test_the_manual_states_each_limit():
    page = (ROOT / "docs" / "limits.md").read_text(encoding="utf-8")
    assert [name for name, value in vars(limits).items() if name.isupper() and f"| {value:,} " not in page] == []


# Values for the names that the manual's tables use in their examples.
GIVENS = """
a = 2
b = 3
m = 2
n = 3
T = 2
u = [1, 2, 3]
v = [1, 2, 2]
w = [1, 2]
y = [0, 1]
A = [[2, 1], [1, 2]]
k(p, q) = (p'*q + 1)^2
"""
FUNCTIONS = [code for code in listed("sheets", "Functions", 1) if not code.startswith("read")]
CALLS = {
    **{name: f"{name}(A/2)" for name in ("asin", "acos", "arcsin", "arccos")},
    "binomial": "binomial(b, a)",
    "diff(e, t)": "diff(a^3, a)",
    "diff(e, t, 2)": "diff(a^3, a, 2)",
    "grad(f, w)": "grad(w'*w, w)",
    "jacobian(v, w)": "jacobian(A*w, w)",
    "hessian(f, w)": "hessian(w'*w, w)",
    "argmin(f, w)": "argmin(norm(w - y)^2, w)",
    "argmax(f, w)": "argmax(-norm(w - y)^2, w)",
    "argmin(f, w where g <= h)": "argmin(w'*w, w where y <= w)",
    "multipliers(f, w where g <= h)": "multipliers(w'*w, w where y <= w)",
    "solve(a = b, x)": "solve(x^3 = b, x)",
    "solutions(a = b, x)": "solutions(x^2 = b, x)",
    "integral(e, x, a, b)": "integral(x^2, x, a, b)",
    "limit(e, x, a)": "limit(sin(x)/x, x, 0)",
    "taylor(e, x, a, k)": "taylor(exp(b), b, 0, 2)",
    "norm(v, p)": "norm(v, 3)",
    "features(k, x)": "features(k, w)",
    "kron(A, B)": "kron(A, A)",
    "nullspace": "nullspace(ones(2, 2))",
}


@pytest.mark.parametrize("function", FUNCTIONS)
def test_each_listed_function_has_a_value(function):
    call = CALLS.get(function, function if "(" in function else f"{function}(A)")
    entries = derive.parse(f"{GIVENS}result = {call}").solve()["result"].decimal(4)
    assert entries
    assert all(math.isfinite(float(entry)) for entry in entries)


def test_each_listed_statement_is_accepted(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("mine.drv").write_text("mine = 1")
    values = {
        "r": "[0.0431, -0.9734]",
        **dict.fromkeys(["u", "w", "w_next"], "[1, 2]"),
        **dict.fromkeys("abcfx", "2"),
        "K": "[[2, 1], [1, 2]]",
    }
    for statement in listed("sheets", "Statements"):
        line = re.sub(r"^…", "check x = 2", statement).replace("…", "a = b")
        givens = "".join(f"{name} = {value}\n" for name, value in values.items() if "use" not in line)
        assert derive.parse(givens + line).names


def test_each_listed_declaration_is_accepted():
    for row in rows("sheets", "Declarations"):
        for code in re.findall(r"`([^`]+)`", " ".join(row)):
            if ":" in code:
                sheet = derive.parse("X : matrix(d, n)\n" * ("cols" in code) + code)
                assert sheet.solve().status == 0
            elif code != "n":
                shape = "" if row[0].startswith("`x") else "matrix(n, n), "
                assert derive.parse(f"z : {shape}{code}").names == ["z"]


@pytest.mark.parametrize("claim", listed("proving", "What you can claim"))
def test_each_listed_claim_is_proved(claim):
    sign = "-" if claim.startswith(("concave", "maximizes")) else ""
    sheet = f"{GIVENS}c = 4\nM = A\np = [0, 0]\nf = {sign}w'*w\nprove {claim}".replace("b = 3", "b = 2")
    assert derive.parse(sheet).verify().claims == ["proved"]


@pytest.mark.parametrize("row", rows("models", "Models"), ids=lambda row: row[0].split("`")[1])
def test_each_model_has_its_listed_names(row):
    model = row[0].split("`")[1]
    text = (files("derive") / "models" / "starters" / f"{model}.drv").read_text(encoding="utf-8")
    names = derive.parse(text).names
    for code in re.findall(r"`([^`]+)`", row[2]):
        if call := re.fullmatch(r"(\w+)\(.*\)", code):
            assert (
                derive.parse(text + "\nfind " + re.sub(r"\ba\b", "A[1, :]'", call[0]).replace("j", "1")).solve().status
                == 0
            )
        elif re.fullmatch(r"\w+( = .*)?", code):
            assert code.split()[0] in names


def test_each_listed_command_and_option_is_accepted(capsys):
    usage = ""
    for command in listed("commands", "Commands"):
        with pytest.raises(SystemExit, match="0"):
            main([command.split()[1], "--help"])
        usage += capsys.readouterr().out
    options = {code.split()[0] for code in listed("commands", "Options")}
    assert options == set(re.findall(r"(?m)^  (-[-\w]+)", usage)) - {"-h"}


def test_each_listed_python_name_exists():
    sheet = derive.parse("z = 1")
    owners = {"derive": derive, "sheet": sheet, "solution": sheet.solve()}
    for code in listed("python", "Python and Jupyter"):
        if call := re.fullmatch(r"(\w*)\.(\w+)(?:\((.*)\))?", code):
            member = getattr(owners[call[1] or "solution"], call[2])
            for keyword in re.findall(r"(\w+)=", call[3] or ""):
                assert keyword in inspect.signature(member).parameters, code


def test_the_example_notebook_runs():
    notebook = nbformat.read(ROOT / "docs" / "example.ipynb", as_version=4)
    NotebookClient(notebook, timeout=300).execute()
    outputs = [output.get("data", {}) for cell in notebook.cells for output in cell.get("outputs", [])]
    step, claim, figure = [data["text/html"] for data in outputs if "text/html" in data]
    assert "<math" in step
    assert "Refuted" in claim
    assert r"X \left(- y + X^{T} w\right)" in "".join(data.get("text/latex", "") for data in outputs)
    assert "<svg" in figure or "<img" in figure


def test_the_architecture_page_names_only_files_that_exist():
    root = Path(__file__).parents[1]
    paths = re.findall(r"`((?:\w+/)+\w+\.py)`", (root / "docs" / "architecture.md").read_text(encoding="utf-8"))
    assert len(paths) > 30
    assert [path for path in paths if not (root / path).exists() and not (root / "derive" / path).exists()] == []

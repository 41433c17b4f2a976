"""The command, as a user runs it."""

import json
import os
import queue
import signal
import subprocess
import sys
import threading
from pathlib import Path

import pytest

from derive.cli import commands, main
from derive.syntax.assembly import model_names

COMMAND = [sys.executable, "-m", "derive"]


@pytest.fixture(autouse=True)
def in_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def write(**sheets):
    for name, text in sheets.items():
        Path(f"{name}.drv").write_text(text, encoding="utf-8")


@pytest.mark.parametrize(
    ("text", "status"),
    [
        ("x = 1/3\ncheck x = 0.33", 0),
        ("x = 1/3\ncheck x = 0.34", 1),
        ("x : real\nprove x^2 = x", 1),
        ("x : real\ndisprove x^2 = x", 0),
        ("x : real\ndisprove x + x = 2*x", 1),
        ("x = 1/0\nfind x", 2),
    ],
)
def test_the_exit_status(text, status):
    write(q=text)
    assert main(["solve", "q.drv"]) == status


def test_a_bad_sheet_costs_only_itself(capsys):
    write(q1="find 1 +", q2="x = 2/3\nfind x", q10="find 1/8")
    assert main(["solve", ".", "missing.drv", "--json", "--digits", "2"]) == 2
    printed = capsys.readouterr()
    records = json.loads(printed.out)
    assert [record["file"] for record in records] == ["q1.drv", "q2.drv", "q10.drv", "missing.drv"]
    assert [[answer["decimal"] for answer in record["answers"]] for record in records] == [
        [],
        [["0.67"]],
        [["0.13"]],
        [],
    ]
    assert records[0]["error"]["line"] == 1
    assert printed.err.startswith("q1.drv:1:9: ")


@pytest.mark.parametrize("rest", ["", "\nfind 1 +"])
def test_an_input_is_never_overwritten(rest, capsys):
    Path("data.csv").write_text("1,2\n")
    write(a="find 1", b='A = read("data.csv")\nfind A' + rest)
    assert main(["key", "a.drv", "b.drv", "-o", "data.csv"]) == 2
    assert Path("data.csv").read_text() == "1,2\n"
    assert "not overwritten" in capsys.readouterr().err


def test_a_sheet_that_asks_for_nothing_is_pointed_out(capsys):
    write(q="x = 1")
    assert main(["solve", "q.drv"]) == 0
    assert "asks for nothing" in capsys.readouterr().err


def test_a_failed_run_leaves_the_old_output():
    write(q="find log(0)")
    Path("q.tex").write_text("old")
    assert main(["solve", "q.drv", "-o", "q.tex"]) == 2
    assert {path.name: path.read_text() for path in Path().iterdir()} == {"q.drv": "find log(0)", "q.tex": "old"}


def test_a_link_in_a_folder_does_not_lead_out_of_it(tmp_path, monkeypatch, capsys):
    write(private="title: hidden words")
    (tmp_path / "class").mkdir()
    (tmp_path / "class" / "student.drv").symlink_to(tmp_path / "private.drv")
    monkeypatch.chdir("class")
    assert main(["solve", "."]) == 2
    assert "hidden words" not in capsys.readouterr().out
    assert main(["solve", ".", "--allow", ".."]) == 0


def test_a_pdf_needs_no_tex(monkeypatch):
    write(q="x = sqrt(2)\nfind x")
    monkeypatch.setenv("PATH", "")
    assert main(["solve", "q.drv", "-o", "q.pdf"]) == 0
    assert Path("q.pdf").read_bytes().startswith(b"%PDF")


@pytest.mark.parametrize("model", model_names())
def test_a_new_sheet_solves_and_is_not_overwritten(model, capsys):
    assert [main(["new", model, "-o", "q.drv"]) for _ in range(2)] == [0, 2]
    assert main(["solve", "q.drv"]) == main(["models", model]) == 0
    assert "warning" not in capsys.readouterr().out.lower()


def test_a_model_is_shown_with_its_derivatives(capsys):
    main(["models", "neuron"])
    assert "d = X'*b" in capsys.readouterr().out


def test_standard_input_and_light_imports():
    script = (
        "import sys; from derive.cli import main, commands; main(['solve', '-', '-o', 'q.tex']); print(*sys.modules)"
    )
    sheet = "use neuron\nA = [[1, 2]]\ny = [1]\nw = [1, -1, 2]\neta = 1\nfind w_next"
    run = subprocess.run([sys.executable, "-c", script], input=sheet, capture_output=True, text=True, check=True)
    assert "\\begin{document}" in Path("q.tex").read_text()
    assert {"numpy", "scipy", "matplotlib", "typst", "openpyxl"}.isdisjoint(run.stdout.split())


@pytest.mark.skipif(os.name != "posix", reason="sends SIGINT")
def test_watch_redoes_the_report_and_stops_cleanly():
    write(q="find 1/8")
    process = subprocess.Popen(
        [*COMMAND, "key", "q.drv", "-o", "q.txt", "--watch"],
        stderr=subprocess.PIPE,
        text=True,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    )
    lines = queue.Queue()
    reader = threading.Thread(target=lambda: [lines.put(line) for line in process.stderr])
    reader.start()
    try:
        assert "Waiting" in lines.get(timeout=120)
        assert "0.125" in Path("q.txt").read_text(encoding="utf-8")
        write(saved="find 3/8")
        Path("saved.drv").replace("q.drv")
        assert "Waiting" in lines.get(timeout=120)
        assert "0.375" in Path("q.txt").read_text(encoding="utf-8")
        process.send_signal(signal.SIGINT)
        assert process.wait(120) == 130
    finally:
        process.kill()
        reader.join()
    assert "Traceback" not in "".join(lines.queue)


@pytest.mark.skipif(os.name != "posix", reason="needs SIGALRM")
def test_a_slow_sheet_does_not_hold_up_the_others(monkeypatch, capsys):
    solved = commands._solve
    write(a="title: endless", b="find 1/8")
    monkeypatch.setattr(
        commands, "_solve", lambda one, *rest: signal.pause() if one.sheet.title else solved(one, *rest)
    )
    assert main(["key", "a.drv", "b.drv", "--time-limit", "2"]) == 2
    printed = capsys.readouterr()
    assert "a.drv:1:1: the sheet takes too long" in printed.err
    assert "0.125" in printed.out


@pytest.mark.skipif(sys.platform != "linux", reason="sheets share one process elsewhere")
def test_many_sheets_keep_their_order_and_survive_a_killed_process(monkeypatch, capsys):
    solved = commands._solve
    write(**{f"q{number}": f"find {number}/2" for number in range(20)} | {"q7": "title: fatal", "q9": "find 1/0"})
    monkeypatch.setattr(commands, "_solve", lambda one, *rest: os._exit(9) if one.sheet.title else solved(one, *rest))
    assert main(["key", ".", "--json"]) == 2
    records = json.loads(capsys.readouterr().out)
    halves = [None if record["error"] else float(record["answers"][0]["decimal"][0]) for record in records]
    assert halves == [None if number in (7, 9) else number / 2 for number in range(20)]

"""derive leaves the program that calls it as it was, and a sheet reaches only its own folder."""

import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from unittest import mock

import flint
import matplotlib
import mpmath
import pytest

import derive
from derive.cli import main
from derive.core.errors import Place
from derive.syntax.files import Folders

PLOT = "plot sin(x) for x in 0..3"


def run(program):
    done = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True, timeout=300)
    assert (done.returncode, done.stderr) == (0, "")
    return done.stdout.split()


def test_each_call_leaves_the_process_as_it_was():
    program = f"""
import decimal, signal, sys, threading, warnings
import flint, matplotlib, mpmath, numpy
import derive

flint.ctx.prec, mpmath.mp.prec, decimal.getcontext().prec = 5, 70, 2
decimal.getcontext().traps[decimal.Inexact] = True
numpy.seterr(all="raise")
matplotlib.rcParams["font.size"] = 33

def state():
    handlers = [signal.getsignal(number) for number in signal.Signals]
    precisions = flint.ctx.prec, mpmath.mp.prec, repr(decimal.getcontext())
    settings = list(warnings.filters), numpy.geterr(), dict.copy(matplotlib.rcParams)
    return sys.getrecursionlimit(), threading.stack_size(), handlers, precisions, settings

before = state()
sheet = derive.parse("t : real\\na = 2\\nb = exp(a)/7\\nfind b\\ncheck b = 1.1\\nprove diff(t^2, t) = 2*t\\n{PLOT}")
solution = sheet.solve()
for call in (
    solution.html, solution.record, sheet.verify, sheet.code, sheet.lambdify("b", "mpmath"), sheet.lambdify("b"),
    lambda: sheet.sympy("b"), lambda: solution["b"].exact, lambda: sheet.solve(numpy=True),
):
    call()
    assert state() == before, call
try:
    derive.parse("find log(0)").solve()
except derive.SheetError:
    print(state() == before, *solution.answers[0].decimal(12))
"""
    assert run(program) == ["True", mpmath.nstr(mpmath.exp(2) / 7, 13)]


def test_the_deepest_sheet_needs_no_stack_of_the_caller():
    program = """
import threading, derive

def work():
    lines = ["x0 = 1", *(f"x{i + 1} = x{i} + 1" for i in range(600)), "y = " + "-" * 600 + "x600", "find y"]
    print(*derive.parse("\\n".join(lines)).solve().record()["answers"][0]["exact"])

threading.stack_size(128 * 1024)
thread = threading.Thread(target=work)
thread.start()
thread.join()

def runaway(n):
    return sum(map(runaway, [n]))

for function in (runaway, derive.core.host_state.guarded(runaway)):
    try:
        function(0)
    except RecursionError:
        print("caught")
"""
    assert run(program) == ["601", "caught", "caught"]


@pytest.mark.skipif(sys.platform == "win32", reason="needs a timer's signal")
def test_an_interrupt_ends_the_work_and_the_next_call_is_right():
    program = """
import signal, sys, threading, flint, derive

sheet = derive.parse("x = 0.3\\nfind iterate(x = sin(x + t)/2 + sum(cos(i*x) for i in 1..50)/9999 for t in 1..900000)")
signal.signal(signal.SIGALRM, signal.default_int_handler)
signal.setitimer(signal.ITIMER_REAL, 0.3)
try:
    sheet.solve()
except KeyboardInterrupt:
    print(threading.active_count(), flint.ctx.prec, sys.getrecursionlimit())
print(*derive.parse("r = sqrt(2)").solve()["r"].decimal(6))
"""
    assert run(program) == ["1", "53", "1000", "1.414214"]


def test_threads_that_solve_at_once_get_their_own_digits():
    def work(places):
        sheet = derive.parse(f"y = sum(exp(1/i) for i in 1..40)\nfind y\n{PLOT}")
        solution = sheet.solve(digits=places)
        return solution["y"].decimal(), sheet.lambdify("y", "mpmath")(), places % 100 or solution.html()

    def state():
        return flint.ctx.prec, mpmath.mp.prec, dict.copy(matplotlib.rcParams)

    counts, before, interval = [3, 200, 10, 300, 50, 7] * 2, state(), sys.getswitchinterval()
    sys.setswitchinterval(1e-4)
    try:
        with ThreadPoolExecutor(4) as pool:
            results = list(pool.map(work, counts))
    finally:
        sys.setswitchinterval(interval)
    assert state() == before and results[:6] == results[6:]
    with mpmath.workdps(350):
        true = mpmath.fsum(mpmath.exp(mpmath.mpf(1) / i) for i in range(1, 41))
        for places, (digits, value, _) in zip(counts, results):
            assert digits == [mpmath.nstr(true, places + 2, strip_zeros=False)] and abs(value - true) < 1e-13


@pytest.fixture
def course(tmp_path, monkeypatch):
    (tmp_path / "student" / "data").mkdir(parents=True)
    for name, text in {"key.drv": "a = 42", "key.csv": "42", "student/data/own.csv": "7"}.items():
        (tmp_path / name).write_text(text)
    (tmp_path / "student" / "link.csv").symlink_to(tmp_path / "key.csv")
    monkeypatch.chdir(tmp_path)
    return tmp_path


@pytest.mark.parametrize(
    "line", ['use "../key.drv"', 'a = read("..\\key.csv")', 'a = read("link.csv")', 'a = read("{course}/key.csv")']
)
def test_a_sheet_reaches_only_its_own_folder(course, line, capsys):
    Path("student/q.drv").write_text(line.format(course=course) + "\nfind a")
    for name in ("student", "student/q.drv"):
        assert main(["key", name]) == 2
        assert "outside the sheet's folder" in capsys.readouterr().err
    assert main(["key", "student", "--allow", "."]) == 0
    for allow in ((), str(course / "student")):
        with pytest.raises(derive.SheetError, match="outside the sheet's folder"):
            derive.load("student/q.drv", allow=allow)
    assert derive.load("student/q.drv", allow=["."]).solve()["a"].decimal(0) == ["42"]


def test_text_belongs_to_the_folder_that_it_was_parsed_in(course):
    os.chdir("student")
    with pytest.raises(derive.SheetError, match="outside the sheet's folder"):
        derive.parse('use "../key.drv"')
    sheet = derive.parse('c : real\na = c*read("data/own.csv")')
    os.chdir(course)
    assert sheet.solve(c=2)["a"].decimal(0) == ["14"]


@pytest.mark.parametrize(
    "name", ["//host/share/a.csv", r"\\host\share\a.csv", r"/\host/a", r"\\?\UNC\host\a", "smb://host/a", "file://h/a"]
)
def test_a_network_path_is_refused_unseen(tmp_path, name):
    folders = Folders([Path(tmp_path.anchor)])
    with (
        mock.patch.object(Path, "resolve", side_effect=AssertionError),
        pytest.raises(derive.SheetError, match="network path"),
    ):
        folders.find(name, tmp_path, Place("q.drv", 1))


def test_a_path_outside_is_refused_unseen(tmp_path):
    folders = Folders([tmp_path])
    with (
        mock.patch.object(Path, "resolve", autospec=True, side_effect=lambda path: path) as resolve,
        pytest.raises(derive.SheetError, match="outside"),
    ):
        folders.find("../mounted/host/a.csv", tmp_path, Place("q.drv", 1))
    assert [call.args for call in resolve.call_args_list] == [(tmp_path,)]

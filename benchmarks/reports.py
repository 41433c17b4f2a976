"""From a sheet to LaTeX: warm, from a cold start, and a folder at a time."""

from __future__ import annotations

import compileall
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import derive
from benchmarks.timing import Row, best_times

PROBLEMS = Path(__file__).parent.parent / "problems"
COURSE = ("neuron", "descent", "kernels", "regression")
COLD = PROBLEMS / "neuron" / "full-pass.drv"


def _typeset(text: str) -> str:
    return derive.parse(text).solve().latex()


def without_figures(paths: list[Path]) -> dict[str, str]:
    """The sheets that read no table. The time of a figure is Matplotlib's."""
    texts = {path: path.read_text(encoding="utf-8") for path in paths}
    return {
        f"{path.parent.name}/{path.stem}": "\n".join(line for line in text.splitlines() if not line.startswith("plot "))
        for path, text in texts.items()
        if "read(" not in text
    }


def rows() -> Iterator[Row]:
    paths = [path for folder in COURSE for path in sorted((PROBLEMS / folder).glob("*.drv"))]
    plain = without_figures(paths)
    seconds, slowest = max(zip(best_times(*[partial(_typeset, text) for text in plain.values()], repeats=3), plain))
    yield Row(f"Solve and typeset, the slowest of {len(plain)} course problems", seconds, 0.2, note=slowest)

    # An installed package has its bytecode, as SymPy does; a checkout may not.
    compileall.compile_dir(Path(derive.__file__).parent, quiet=1)
    with tempfile.TemporaryDirectory() as folder:
        solve = [sys.executable, "-m", "derive", "solve", str(COLD), "-o", str(Path(folder, "x.tex"))]
        commands = [
            partial(subprocess.run, line, check=True) for line in (solve, [sys.executable, "-c", "import sympy"])
        ]
        ours, peer = best_times(*commands, repeats=9)
    yield Row("Cold `derive solve … -o x.tex`", ours, 1 / 1.5, "`import sympy`", peer)

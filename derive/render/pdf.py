"""A PDF by pdflatex where it is installed and can set the report, and by Typst otherwise."""

from __future__ import annotations

import os
import shutil
import subprocess
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

from derive.render.characters import NO_GLYPH
from derive.render.math_formats.typst_math import MAYBE_NO_GLYPH
from derive.render.writers.writer import Output

_STEM = "report"


class TexRun(NamedTuple):
    """`pdf` is None if the run failed."""

    pdf: bytes | None
    log: str


def pdf(write: Callable[[str, str], Output]) -> bytes:
    """`write(format, stem)` gives the source to compile, in "tex" or "typ"."""
    if shutil.which("pdflatex"):
        source = write("tex", _STEM)
        # A small TeX installation may lack a package, and none has glyphs for every script.
        if NO_GLYPH.encode() not in source.main and (compiled := run_pdflatex(source).pdf):
            return compiled
    return run_typst(write("typ", _STEM))


def run_pdflatex(source: Output) -> TexRun:
    with _folder(source, "tex") as main:
        subprocess.run(
            ["pdflatex", "-no-shell-escape", "-interaction=batchmode", "-halt-on-error", main.name],
            cwd=main.parent,
            env={**os.environ, "openin_any": "p", "openout_any": "p"},
            stdin=subprocess.DEVNULL,
            capture_output=True,
            check=False,
        )
        file, log = main.with_suffix(".pdf"), main.with_suffix(".log")
        return TexRun(file.read_bytes() if file.exists() else None, log.read_text("latin-1") if log.exists() else "")


def run_typst(source: Output) -> bytes:
    import typst

    # Listing the system's fonts is slow, and Typst's own have all that a report needs but other scripts.
    has_other_scripts = f"#{MAYBE_NO_GLYPH}(".encode() in source.main
    with _folder(source, "typ") as main:
        compiled = typst.compile(str(main), root=str(main.parent), ignore_system_fonts=not has_other_scripts)
    assert isinstance(compiled, bytes)
    return compiled


@contextmanager
def _folder(source: Output, extension: str) -> Iterator[Path]:
    with TemporaryDirectory(prefix="derive-") as folder:
        main = Path(folder, f"{_STEM}.{extension}")
        for name, content in {main.name: source.main, **source.companions}.items():
            Path(folder, name).write_bytes(content)
        yield main

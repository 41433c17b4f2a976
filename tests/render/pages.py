"""Runs the typesetters and the browser, and says what went off the page."""

import os
import re
import shutil
import subprocess
from html import unescape
from io import BytesIO

import numpy as np
import pytest
import typst
from matplotlib.image import imread

from derive.render.formats import Output, render
from derive.render.pdf import run_pdflatex

needs_pdflatex = pytest.mark.skipif(not shutil.which("pdflatex"), reason="pdflatex is not installed")
needs_pdftotext = pytest.mark.skipif(not shutil.which("pdftotext"), reason="pdftotext is not installed")
needs_chromium = pytest.mark.skipif(not shutil.which("chromium"), reason="chromium is not installed")


def latex_faults(source, companions=None):
    run = run_pdflatex(Output(source, companions or {}))
    faults = re.findall(r"^(?:!|Overfull|Missing character).*\n.*\n.*", run.log, re.MULTILINE)
    return faults if run.pdf else [*faults, "no PDF"]


def typst_faults(reports):
    """The pages with ink in the right margin, or under the page number."""
    pages = typst.compile(render(reports, "typ"), format="png", ppi=25.4, ignore_system_fonts=True)
    inks = [imread(BytesIO(page))[:, :, 0] < 0.9 for page in (pages if isinstance(pages, list) else [pages])]
    # A pixel is a millimetre.
    return [number for number, ink in enumerate(inks, 1) if np.any(ink[:, 189:]) or np.any(ink[277:, :100])]


def pdf_text(pdf, *options):
    return subprocess.run(["pdftotext", *options, "-", "-"], input=pdf, capture_output=True, check=True).stdout.decode()


_MEASURE = """<iframe src="report.html" style="width: %dpx; border: 0" onload="
  const page = this.contentDocument;
  const wide = [page.documentElement, ...page.querySelectorAll('.chain, .table, p')]
    .filter(element => element.scrollWidth > element.clientWidth + 1);
  const formulas = [...page.querySelectorAll('math')].filter(element => element.getBoundingClientRect().width);
  document.body.textContent = [formulas.length, ...wide.map(element => element.textContent.slice(0, 60))].join('¦');
"></iframe>"""


def browser_faults(reports, width, folder):
    """The starts of the elements that are wider than a window of this width allows."""
    (folder / "report.html").write_bytes(render(reports, "html"))
    (folder / "frame.html").write_text('<meta charset="utf-8">' + _MEASURE % width, "utf-8")
    page = _chromium(folder / "frame.html", "--dump-dom")
    formulas, *wide = unescape(re.search(r"<body>(.*)</body>", page, re.DOTALL)[1]).split("¦")
    assert int(formulas) > 0
    return wide


def printed_by_browser(page, folder):
    (folder / "report.html").write_bytes(page)
    _chromium(folder / "report.html", "--no-pdf-header-footer", f"--print-to-pdf={folder / 'report.pdf'}")
    return (folder / "report.pdf").read_bytes()


def _chromium(file, *actions):
    options = "--headless --disable-gpu --disable-quic --no-first-run --disable-background-networking"
    options += " --disable-component-update --disable-sync --hide-scrollbars --allow-file-access-from-files"
    if hasattr(os, "geteuid") and os.geteuid() == 0:
        options += " --no-sandbox"
    command = ["chromium", *options.split(), f"--user-data-dir={file.parent / 'profile'}", *actions, file.as_uri()]
    return subprocess.run(command, capture_output=True, check=True, timeout=120).stdout.decode()

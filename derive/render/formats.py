"""Reports as the bytes of a file, in any format."""

from __future__ import annotations

import re
from collections.abc import Callable, Sequence
from functools import partial
from importlib import import_module
from zlib import crc32

from derive.core.document import Figure, Report
from derive.render.writers.writer import FigureStore, Output, Writer

FORMATS = ("txt", "tex", "typ", "pdf", "html", "md")
# By module and class, so that each writer is imported only when it is used.
_WRITERS = {
    "txt": ("text", "TextWriter"),
    "tex": ("latex", "LatexWriter"),
    "typ": ("typst", "TypstWriter"),
    "html": ("html", "HtmlWriter"),
    "md": ("markdown", "MarkdownWriter"),
}


def render(reports: Sequence[Report], format: str, *, fragment: bool = False, width: int = 100) -> bytes:
    """One file that stands alone. PDF and HTML hold their figures; the other formats mention them."""
    if format == "pdf":
        from derive.render.pdf import pdf

        return pdf(partial(render_files, reports))
    return _writer(format, fragment, width, None).write(reports).encode()


def render_files(
    reports: Sequence[Report], format: str, stem: str, *, fragment: bool = False, width: int = 100
) -> Output:
    """As `render`, but LaTeX, Typst and Markdown get their figures as files, named after the output's `stem`."""
    if format not in ("tex", "typ", "md"):
        return Output(render(reports, format, fragment=fragment, width=width), {})
    companions: dict[str, bytes] = {}
    # A name goes into the source, so it is kept plain; a checksum keeps apart stems that differ only in the rest.
    plain = re.sub(r"[^A-Za-z0-9_-]+", "-", stem)
    prefix = stem if plain == stem else f"{plain.strip('-')}-{crc32(stem.encode(errors='replace')):08x}".lstrip("-")

    def store(figure: Figure, report: Report, extension: str) -> str:
        from derive.render.figures import draw

        name = f"{prefix}-figure-{len(companions) + 1}.{extension}"
        companions[name] = draw(figure, report, extension)
        return name

    return Output(_writer(format, fragment, width, store).write(reports).encode(), companions)


def _writer(format: str, fragment: bool, width: int, store: FigureStore | None) -> Writer:
    if format not in _WRITERS:
        raise ValueError(f"{format!r} is not a format; the formats are {', '.join(FORMATS)}")
    module, name = _WRITERS[format]
    writer: Callable[..., Writer] = getattr(import_module(f"derive.render.writers.{module}"), name)
    return writer(width) if format == "txt" else writer(fragment, store)

"""Writes files so that each appears whole or not at all."""

from __future__ import annotations

import os
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from derive.core.errors import SheetError

if TYPE_CHECKING:
    from derive.core.document import Report

REPORT_FORMATS = ("pdf", "tex", "html", "md", "typ", "txt")


def report_files(reports: Sequence[Report], target: Path, format: str, fragment: bool) -> dict[Path, bytes]:
    """The document and the figures that go beside it."""
    from derive.render.formats import render_files

    main, companions = render_files(reports, format, target.stem, fragment=fragment)
    return {target: main} | {target.parent / name: content for name, content in companions.items()}


def _identity(path: Path) -> tuple[int, int]:
    status = path.stat()
    return status.st_dev, status.st_ino


def refuse_inputs(targets: Iterable[Path], inputs: Mapping[Path, str]) -> None:
    """Raises SheetError if a target is an input, by any of its names. `inputs` gives the sheet that reads each."""
    readers = {_identity(path): sheet for path, sheet in inputs.items() if path.exists()}
    for target in filter(Path.exists, targets):
        if sheet := readers.get(_identity(target)):
            raise SheetError(f"{target} is an input of {sheet}, so it is not overwritten; choose another name")


def write_files(files: Mapping[Path, bytes]) -> None:
    """Writes each beside its target first, so that a full disk or Ctrl-C leaves the old files as they were."""
    drafts: dict[Path, Path] = {}
    try:
        for path, content in files.items():
            path.parent.mkdir(parents=True, exist_ok=True)
            if path.exists() and not path.is_file():
                raise SheetError(f"{path} is not a plain file, so it is left as it is")
            draft = path.with_name(f".derive-{os.getpid()}-{len(drafts)}.part")
            with draft.open("xb") as stream:
                drafts[path] = draft
                stream.write(content)
        for path, draft in drafts.items():
            draft.replace(path)
    except OSError as error:
        raise SheetError(f"{path} can't be written: {error.strerror}") from error
    finally:
        for draft in drafts.values():
            draft.unlink(missing_ok=True)

"""What the command prints and writes. A file appears whole or not at all."""

from __future__ import annotations

import os
import sys
from collections.abc import Mapping
from pathlib import Path

from derive.language.errors import SheetError


def complain(message: object) -> None:
    """A message may quote a stranger's sheet, so it carries no control characters to the terminal."""
    print("".join(sign if sign.isprintable() else "\ufffd" for sign in str(message)), file=sys.stderr)


def emit(content: bytes) -> None:
    sys.stdout.flush()
    sys.stdout.buffer.write(content)
    sys.stdout.buffer.flush()


def write_files(files: Mapping[Path, bytes]) -> None:
    """Writes each beside its target first, so that a full disk or Ctrl-C leaves the old files as they were."""
    drafts: dict[Path, Path] = {}
    try:
        for path, content in files.items():
            path.parent.mkdir(parents=True, exist_ok=True)
            if path.is_dir():
                raise SheetError(f"{path} is a folder; end its name with / to write into it")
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

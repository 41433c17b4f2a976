"""Opens the files that a sheet names, and no others."""

from __future__ import annotations

import os
import re
from collections.abc import Iterable
from pathlib import Path

import webencodings

from derive.core import limits
from derive.core.errors import Place, SheetError, TooLarge

# //host/share, with either slash, or a URL.
_NETWORK = re.compile(r"\s*(?:[/\\]{2}|[a-z][a-z0-9+.-]+://)", re.IGNORECASE)


class Folders:
    """Where `read` and `use` may reach.

    A sheet may be a stranger's. So a path is tested as it is written, since only to look at one on a network would
    call that host, and again once links are followed.
    """

    def __init__(self, allowed: Iterable[Path]) -> None:
        self.allowed = [form for folder in allowed for form in (Path(os.path.abspath(folder)), folder.resolve())]
        self.opened: list[Path] = []

    def _allows(self, path: Path) -> bool:
        return any(map(path.is_relative_to, self.allowed))

    def find(self, name: str, folder: Path, place: Place) -> Path:
        """The file that `name` means from `folder`, with links followed. Raises unless it is in an allowed folder."""
        if _NETWORK.match(name):
            raise SheetError(f"{name} is a network path; copy the file into the sheet's folder", place)
        try:
            written = Path(os.path.normpath(folder.resolve() / name.replace("\\", "/")))
            if not (self._allows(written) and self._allows(path := written.resolve())):
                raise SheetError(f"{name} is outside the sheet's folder; move it there, or use --allow FOLDER", place)
            if not path.is_file():
                raise SheetError(f"there is no file {name} beside the sheet", place)
        except (OSError, ValueError, RuntimeError) as error:
            raise SheetError(f"{name[:80]!r} can't be opened: {getattr(error, 'strerror', error)}", place) from error
        self.opened.append(path)
        return path


def read_bytes(path: Path, limit: int, place: Place) -> bytes:
    try:
        with path.open("rb") as stream:
            content = b"" if path.stat().st_size > limit else stream.read(limit + 1)
            if len(content) > limit or stream.read(1):
                raise TooLarge(f"{path.name} is too large; the limit is {limit:,} bytes", place)
    except OSError as error:
        raise SheetError(f"{path.name} can't be read: {error.strerror}", place) from error
    return content


def read_sheet(path: Path, place: Place | None = None) -> str:
    return decode(read_bytes(path, limits.SHEET_BYTES, place or Place(str(path), 1)))


def decode(content: bytes) -> str:
    """UTF-8, or what a byte order mark says. A byte that fits neither becomes U+FFFD."""
    return webencodings.decode(content, webencodings.UTF8)[0]

"""Opens the files that a sheet names, and no others."""

from __future__ import annotations

from collections.abc import Iterable
from pathlib import Path

import webencodings

from derive.language import limits
from derive.language.errors import Place, SheetError, TooLarge


class Folders:
    """Where `read` and `use` may reach. A sheet may be a stranger's, so links are followed before the test."""

    def __init__(self, allowed: Iterable[Path]) -> None:
        self.allowed = [folder.resolve() for folder in allowed]
        self.opened: list[Path] = []

    def find(self, name: str, folder: Path, place: Place) -> Path:
        try:
            path = (folder / name.replace("\\", "/")).resolve()
            if not any(path.is_relative_to(allowed) for allowed in self.allowed):
                message = f"{name} is outside the sheet's folder and the working folder; move it, or use --allow FOLDER"
                raise SheetError(message, place)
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

"""What the command prints."""

from __future__ import annotations

import sys


def print_error(message: object) -> None:
    """A message may quote a stranger's sheet, so it carries no control characters to the terminal."""
    print("".join(sign if sign.isprintable() else "\ufffd" for sign in str(message)), file=sys.stderr)


def write_stdout(content: bytes) -> None:
    sys.stdout.flush()
    sys.stdout.buffer.write(content)
    sys.stdout.buffer.flush()

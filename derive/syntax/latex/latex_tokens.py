"""Splits LaTeX mathematics into tokens. Any text has tokens, and nothing in it is run."""

from __future__ import annotations

import re
from typing import NamedTuple


class Token(NamedTuple):
    """`kind` is command (with its backslash), letter, digit, space or symbol. All but commands are one character."""

    kind: str
    text: str
    offset: int


_TOKEN = re.compile(
    r"(?P<command>\\(?:[A-Za-z]+|.))|(?P<digit>[0-9])|(?P<letter>[^\W\d_])|(?P<space>\s)|(?P<symbol>.)", re.DOTALL
)


def tokenize(text: str) -> list[Token]:
    """Every character of the text is in exactly one token."""
    return [Token(match.lastgroup or "", match.group(), match.start()) for match in _TOKEN.finditer(text)]

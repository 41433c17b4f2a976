"""Finds the method that a sheet asks for in its own words, such as "by Sarrus's rule"."""

from __future__ import annotations

import re

from derive.core import build
from derive.core.sheet import Sheet
from derive.core.tree import Node

_METHOD_WORDS = re.compile(r"gauss|eliminat|\brow\b|\bcolumn\b|triangular|sarrus|laplace|cofactor|adj|formula", re.I)


def names_method(sheet: Sheet, pattern: str, label: Node = build.ZERO) -> re.Match[str] | None:
    """Where the caption of `label` names this method; if it names none, where the sheet's title or text does."""
    words = method_caption(sheet, label) or " ".join([sheet.title, *sheet.prose])
    return re.search(pattern, words.replace("$", ""), re.IGNORECASE)


def method_caption(sheet: Sheet, label: Node) -> str:
    own = sheet.definitions.get(label.name)
    return own.caption if own and _METHOD_WORDS.search(own.caption) else ""

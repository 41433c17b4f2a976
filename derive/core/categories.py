"""Named categories. Each is a whole number that stands for its text, so that no evaluator need know of them.

The number depends only on the text, sorts by its first letters, and is exact as a double. The checker lets it be
compared and moved but never computed with, so wherever it turns up it prints as its text.
"""

from __future__ import annotations

import unicodedata
from fractions import Fraction
from typing import TYPE_CHECKING
from zlib import crc32

from derive.core.errors import SheetError

if TYPE_CHECKING:
    from derive.exact.numbers.value import Value

_LETTERS = 3
_TEXTS: dict[int | Fraction | float, str] = {}


def spelling(text: str) -> str:
    return " ".join(unicodedata.normalize("NFC", text).replace("\ufeff", "").split())


def code_of(text: str) -> int:
    text, code = spelling(text), 1
    for letter in text.lower().ljust(_LETTERS)[:_LETTERS]:
        code = code * 64 + (min(ord(letter) - ord("a") + 32, 63) if letter >= "a" else min(ord(letter) % 32, 31))
    code = code << 32 | crc32(text.encode(errors="replace"))
    if _TEXTS.setdefault(code, text) != text:
        raise SheetError(f'the categories "{text}" and "{_TEXTS[code]}" can\'t be told apart; rename one')
    return code


def text_of(value: int | Fraction | float | None) -> str | None:
    """None for a number that is no category."""
    return _TEXTS.get(value) if _TEXTS and value else None


def texts_in(value: Value) -> list[str | None]:
    """For each entry, row by row; empty if none is a category."""
    entries = value.entries() if _TEXTS and not value.is_formula else ()
    texts = [text_of(known[0]) if (known := entry.fractions()) else None for entry in entries]
    return texts if any(texts) else []

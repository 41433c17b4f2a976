"""Sets in italics the mathematics that a reason has as plain text, as in 'a matrix times its inverse is I'."""

from __future__ import annotations

import re
import unicodedata

from derive.core.names import GREEK
from derive.render.layout.boxes import Box, Glyph, Inline, Row, Scripts
from derive.render.layout.rows import TRANSPOSE
from derive.render.notation.notation import Notation

_RAISED, _LOWERED = "ᵀ†⁺′⁻¹²", "ᵢⱼ"
# A run of capitals, Greek letters and letters with a script, or one small letter that is no word.
_SYMBOLS = re.compile(
    rf"(?<![^\W{_RAISED}{_LOWERED}]|['’])(?:(?:[A-Zα-ω]|[a-z](?=[{_RAISED}{_LOWERED}])|(?<=[{_RAISED}{_LOWERED}])[a-z]|"
    rf"(?<=‖)[a-z]{{2}}(?=‖)|(?<![\w.])[b-z](?!\.\w))[{_RAISED}{_LOWERED}]*)+(?![\w'’])"
    rf"|[)\]‖][{_RAISED}]+"
)
_SYMBOL = re.compile(rf"(.)([{_LOWERED}]*)([{_RAISED}]*)")


def with_symbols(reason: Inline, notation: Notation) -> Inline:
    parts: list[str | Box] = []
    for part in (piece for each in reason for piece in _with_names(each, notation)):
        if not isinstance(part, str):
            parts.append(part)
            continue
        start = 0
        for found in _SYMBOLS.finditer(part):
            # Three capitals and no script are an abbreviation, such as SVD.
            if not re.fullmatch("[A-Z]{3,}", found[0]):
                symbols = [_symbol(*groups) for groups in _SYMBOL.findall(found[0])]
                before = parts.pop() if start and start == found.start() else None
                run = Row(*symbols, plain=found[0])
                if isinstance(before, Row):
                    run = Row(*before.items, *symbols, plain=before.plain + found[0])
                parts += [part[start : found.start()], run]
                start = found.end()
        parts.append(part[start:])
    return [part for part in parts if part != ""]


def _with_names(part: str | Box, notation: Notation) -> Inline:
    """The text, with the sheet's names that are no English words, such as Sigma and w_0, in their printed form."""
    if not isinstance(part, str):
        return [part]
    part = part.replace("†", "⁺") if notation.writes_plus else part
    names = {
        word for word in re.findall(r"\w+", part) if word in notation.names and (word in GREEK or not word.isalpha())
    }
    pieces = re.split(rf"\b({'|'.join(names)})\b", part) if names else [part]
    return [notation.name(piece).box if at % 2 else piece for at, piece in enumerate(pieces)]


def _symbol(letter: str, lowered: str, raised: str) -> Box:
    def script(text: str) -> Box | None:
        plain = [unicodedata.normalize("NFKC", character) for character in text]
        glyphs = [TRANSPOSE if each == "T" else Glyph(each, "letter" if each.isalpha() else "symbol") for each in plain]
        return Row(*glyphs) if glyphs else None

    base = Glyph(letter, "letter" if letter.isalpha() else "symbol")
    return Scripts(base, script(lowered), script(raised)) if lowered or raised else base

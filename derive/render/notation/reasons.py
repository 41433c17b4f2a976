"""Sets in italics the mathematics that a reason has as plain text, as in 'a matrix times its inverse is I'."""

from __future__ import annotations

import re
import unicodedata

from derive.render.layout.boxes import Box, Glyph, Inline, Row, Scripts
from derive.render.layout.rows import TRANSPOSE

_RAISED, _LOWERED = "ᵀ†′⁻¹²", "ᵢⱼ"
# A run of capitals, Greek letters and letters with a script, or one small letter that is no word.
_SYMBOLS = re.compile(
    rf"(?<![^\W{_RAISED}{_LOWERED}]|['’])(?:(?:[A-Zα-ω]|[a-z](?=[{_RAISED}{_LOWERED}])|(?<=[{_RAISED}{_LOWERED}])[a-z]|"
    rf"(?<![\w.])[b-z](?!\.\w))[{_RAISED}{_LOWERED}]*)+(?![\w'’])"
)
_SYMBOL = re.compile(rf"(.)([{_LOWERED}]*)([{_RAISED}]*)")


def with_symbols(reason: Inline) -> Inline:
    parts: list[str | Box] = []
    for part in reason:
        if not isinstance(part, str):
            parts.append(part)
            continue
        start = 0
        for found in _SYMBOLS.finditer(part):
            # Three capitals and no script are an abbreviation, such as SVD.
            if not re.fullmatch("[A-Z]{3,}", found[0]):
                symbols = [_symbol(*groups) for groups in _SYMBOL.findall(found[0])]
                parts += [part[start : found.start()], Row(*symbols, plain=found[0])]
                start = found.end()
        parts.append(part[start:])
    return [part for part in parts if part != ""]


def _symbol(letter: str, lowered: str, raised: str) -> Box:
    def script(text: str) -> Box | None:
        plain = [unicodedata.normalize("NFKC", character) for character in text]
        glyphs = [TRANSPOSE if each == "T" else Glyph(each, "letter" if each.isalpha() else "symbol") for each in plain]
        return Row(*glyphs) if glyphs else None

    base = Glyph(letter, "letter")
    return Scripts(base, script(lowered), script(raised)) if lowered or raised else base

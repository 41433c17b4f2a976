"""How wide characters are, in ems of Computer Modern and in the columns of a terminal."""

from __future__ import annotations

import unicodedata
from functools import lru_cache

from derive.render.characters import has_latex_glyph, printable


def _widths(groups: dict[str, float]) -> dict[str, float]:
    return {character: width for characters, width in groups.items() for character in characters}


# From the fonts' metric files, rounded up. Italic letters include their italic correction.
_UPRIGHT = _widths(
    {
        "\u2009": 0.17,
        "il.,:;!'[]|′‘’": 0.28,
        "fj -": 0.34,
        "rst()I⌊⌋⌈⌉⟨⟩": 0.42,
        'cez†?"': 0.47,
        "ago0123456789/*∗$‖{}“”–J_`~^\\": 0.51,
        "bdhknpquvxyS∂": 0.57,
        "EFLPZ": 0.69,
        "ABCDGHKNOQRTUVXYw+−=<>⊤⊙⊘⊗×±≈≤≥≠∈&@": 0.78,
        "m#%∇": 0.84,
        "M": 0.92,
        "⋯…⋱": 1.35,
    }
) | {"⋅": 0.28, "⋮": 0.5}
_ITALIC = _widths(
    {
        "iltι": 0.36,
        "bcejoqrsζεξθ": 0.5,
        "agdpvyzηρπντkκλγδ": 0.58,
        "fhnuxIαβμσυφχ": 0.66,
        "wJLSTZψω": 0.75,
        "ABCEFGOPQRUVYΓΔΘΛΞΣΥΦΨΩ": 0.83,
        "mDHKNXΠ": 0.92,
    }
)
_WIDEST = 1.1
_SPACING = {"binary": 0.45, "relation": 0.56, "comma": 0.17, "function": 0.2, "large": 0.7, "open": 0.3, "close": 0.3}


@lru_cache(maxsize=4096)
def glyph_width(text: str, kind: str, font: str) -> float:
    table = _ITALIC if kind == "letter" else _UPRIGHT
    width = sum([table.get(character) or _default_width(character) for character in printable(text)])
    return width * (1.2 if font else 1) + _SPACING.get(kind, 0)


def _default_width(character: str) -> float:
    # pdflatex shows a character that it has no glyph for by its code.
    return _WIDEST if has_latex_glyph(character) else 4.8


def columns(text: str) -> int:
    return len(text) if text.isascii() else sum(map(_character_columns, text))


@lru_cache(maxsize=4096)
def _character_columns(character: str) -> int:
    if unicodedata.category(character) in ("Mn", "Me", "Cf"):
        return 0
    return 2 if unicodedata.east_asian_width(character) in "WF" else 1

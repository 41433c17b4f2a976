"""Finds the name of the sheet that a decorated letter stands for: \\hat{y}_1 is y_hat1, y1_hat or y_hat_1."""

from __future__ import annotations

import re
from collections.abc import Sequence
from typing import TYPE_CHECKING

from derive.core.errors import Place, SheetError
from derive.syntax.latex.command_tables import ACCENTS
from derive.syntax.latex.pieces import CLOSERS, OPENERS, Piece, Source, comparison_key, contents, pieces

if TYPE_CHECKING:
    from derive.syntax.checker.checking import Context

_SIGNS = {"*": "star", "⊥": "perp", "'": "prime", "+": "plus", "-": "minus"}
_DECORATIONS = frozenset({*_SIGNS.values(), *ACCENTS.values()})
_STEM_VARIANTS = {"l": ("ell",), "epsilon": ("eps", "varepsilon"), "phi": ("varphi",), "lambda": ("lam",)}


class Lexicon:
    def __init__(self, context: Context) -> None:
        self.values = context.names()
        self.functions = context.functions()
        self.by_parts: dict[tuple[str, ...], list[str]] = {}
        for name in [*self.values, *self.functions]:
            self.by_parts.setdefault(_key(_parts(name) or [name]), []).append(name)
        self.notations: list[tuple[list[Piece], str]] = []
        for name, latex in context.shared.notation.items():
            if "(" in name:
                continue  # A derivative's notation is only printed.
            try:
                self.notations.append((pieces(Source(latex, Place("", 1))), name))
            except SheetError:
                continue  # What can't be read is in no formula that can.

    def __contains__(self, name: str) -> bool:
        return name in self.values or name in self.functions

    def find(self, stem: str, marks: Sequence[str]) -> list[str]:
        """The names that print as the stem with these marks."""
        for variant in (stem, *_STEM_VARIANTS.get(stem, ())):
            if not marks and variant in self:
                return [variant]
            if found := self.by_parts.get(_key([*(_parts(variant) or [variant]), *marks])):
                return found
            if marks and marks[0].isalpha() and len(marks[0]) > 1 and (joined := variant + "".join(marks)) in self:
                return [joined]
        return []

    def shown(self, found: Sequence[Piece], position: int) -> tuple[list[str], int] | None:
        """The names whose `show` line matches the most pieces from this position on, and the number of those pieces."""
        ranks: dict[tuple[int, bool], list[str]] = {}
        for shown, name in self.notations:
            typed = found[position : position + len(shown)]
            if not shown or comparison_key(typed) != comparison_key(shown):
                continue
            is_exact = comparison_key(typed, with_fonts=True) == comparison_key(shown, with_fonts=True)
            # In another font, a letter that the sheet has is that name, and a blackboard letter is none.
            if is_exact or not (len(shown) == 1 and typed[0].text in self or "double" in typed[0].style):
                ranks.setdefault((len(shown), is_exact), []).append(name)
        return (ranks[max(ranks)], max(ranks)[0]) if ranks else None


def _key(parts: Sequence[str]) -> tuple[str, ...]:
    """A look-up key in which accents may stand anywhere, but numbers keep their order, and so do words."""
    stem, *marks = parts
    return stem, *sorted(marks, key=lambda mark: (mark.isdigit(), mark if mark in _DECORATIONS else ""))


def marks_of(script: Piece) -> list[str] | None:
    """The words and numbers of a script that could be part of a name."""
    text = ""
    if sum((piece.text in OPENERS) - (piece.text in CLOSERS) for piece in contents(script)):
        return None
    for piece in contents(script):
        if piece.kind in ("letter", "digit", "word"):
            text += piece.text if len(piece.text) == 1 else f"_{piece.text}_"
        elif piece.text in _SIGNS and (script.kind != "group" or piece.text not in "+-"):
            text += f"_{_SIGNS[piece.text]}_"
        elif piece.text in (",", r"\_", "(", ")", "[", "]"):
            text += "_"
        else:
            return None
    return _parts(text) or None


def _parts(name: str) -> list[str]:
    return re.findall(r"[^\W\d_]+|\d+", name)

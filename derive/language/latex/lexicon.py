"""Finds the name of the sheet that a decorated letter stands for: \\hat{y}_1 is y_hat1, y1_hat or y_hat_1."""

from __future__ import annotations

import re
from collections.abc import Sequence

from derive.language.errors import Place, SheetError
from derive.language.latex.pieces import Piece, Source, contents, pieces, spelling
from derive.language.vocabulary import Vocabulary

_SIGNS = {"*": "star", "⊥": "perp", "'": "prime", "+": "plus", "-": "minus"}
_OTHER_SPELLINGS = {"ell": ("l",), "epsilon": ("eps", "varepsilon"), "phi": ("varphi",), "lambda": ("lam",)}


class Lexicon:
    def __init__(self, vocabulary: Vocabulary) -> None:
        self.values = vocabulary.names()
        self.functions = vocabulary.functions()
        self.by_parts: dict[tuple[str, ...], list[str]] = {}
        for name in [*self.values, *self.functions]:
            stem, *marks = _parts(name) or [name]
            self.by_parts.setdefault((stem, *sorted(marks)), []).append(name)
        self.notations: list[tuple[tuple[object, ...], str]] = []
        for name, latex in vocabulary.notation().items():
            try:
                self.notations.append((spelling(pieces(Source(latex, Place("", 1)))), name))
            except SheetError:
                continue  # What can't be read is in no formula that can.
        self.notations.sort(key=lambda entry: -len(entry[0]))

    def __contains__(self, name: str) -> bool:
        return name in self.values or name in self.functions

    def find(self, stem: str, marks: Sequence[str]) -> list[str]:
        """The names that print as the stem with these marks."""
        for spelt in (stem, *_OTHER_SPELLINGS.get(stem, ())):
            if not marks and spelt in self:
                return [spelt]
            first, *rest = [*(_parts(spelt) or [spelt]), *marks]
            if found := self.by_parts.get((first, *sorted(rest))):
                return found
            if marks and marks[0].isalpha() and len(marks[0]) > 1 and (joined := spelt + "".join(marks)) in self:
                return [joined]
        return []

    def shown(self, found: Sequence[Piece], position: int) -> tuple[str, int] | None:
        """The name that a `show` line prints as the pieces from this position on, and how many pieces that takes."""
        for spelt, name in self.notations:
            if spelt and spelling(found[position : position + len(spelt)]) == spelt:
                return name, len(spelt)
        return None


def marks_of(script: Piece) -> list[str] | None:
    """The words and numbers of a script that could be part of a name."""
    text = ""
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

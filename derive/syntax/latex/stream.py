"""The reader's position among the pieces of a formula, and its error messages."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import TypeVar

from derive.core.errors import Place, SheetError
from derive.syntax.latex.pieces import CLOSERS, OPENERS, WIDE, Piece, Source

_Read = TypeVar("_Read")
_HINTS = {
    "≈": "a claim is exact; to test a rounded value, use `check` with =",
    "…": "write the terms with \\sum or \\prod",
    "⋯": "write the terms with \\sum or \\prod",
    "±": "write the two cases on two lines",
    "∝": "write the constant, or the quotient of two values",
    "⇒": "put the premise on an `assume` line",
    "⇔": "put the premise on an `assume` line, once for each direction",
    "∀": "a claim already speaks of all values that the declarations allow",
    ",": "a line holds one formula, and a number has a decimal point and no commas",
    "{,}": "a number has a decimal point and no commas",
}


class Ambiguous(SheetError):
    """The text has two readings. Text that has none raises a plain `SheetError`."""


class Stream:
    def __init__(self, source: Source) -> None:
        self.source = source
        self.pieces: Sequence[Piece] = ()
        self.position = 0
        self.last = Piece("end", "", 0, 0)
        # The bar that would close the innermost open bracket, if that is a bar.
        self.bar = ""

    def peek(self, ahead: int = 0) -> Piece:
        position = self.position + ahead
        return self.pieces[position] if position < len(self.pieces) else self.last

    @property
    def previous(self) -> Piece:
        return self.pieces[self.position - 1] if self.position else self.last

    def take(self) -> Piece:
        piece = self.peek()
        if piece.kind == "end":
            raise self.unexpected("a value")
        self.position += 1
        return piece

    def sees(self, *signs: str) -> bool:
        piece = self.peek()
        return piece.text in signs and piece.kind in ("sign", "command")

    def accept(self, *signs: str) -> bool:
        found = self.sees(*signs)
        self.position += found
        return found

    def script(self, sign: str) -> Piece | None:
        """Consumes and returns the script, if `sign` comes next. In x^23 TeX raises only the 2, so that is refused."""
        first = self.previous
        if not self.accept(sign):
            return None
        found = self.take()
        is_bare = found.kind == "digit" and self.source.text[found.start - 1] != "{"
        if is_bare and self.peek().kind == "digit" and self.is_glued():
            digit = self.take().text
            raise self.ambiguous(first, f"{sign}{{{found.text}{digit}}}", f"{sign}{{{found.text}}} \\cdot {digit}")
        return found

    def is_glued(self) -> bool:
        """Whether nothing at all was typed between the last piece and the next."""
        return self.position > 0 and self.previous.end == self.peek().start

    def space(self) -> float:
        """The width of the space that was put before the next piece."""
        return self.source.space(self.previous, self.peek()) if 0 < self.position < len(self.pieces) else 0

    def sees_arguments(self, *brackets: str) -> bool:
        """Whether one of the brackets follows closely enough to belong to what is before it."""
        return self.sees(*brackets) and self.space() < WIDE

    def enclosed(self) -> Sequence[Piece]:
        """Consumes the bracket that comes next, up to its partner, and returns the pieces between them."""
        opener, start, depth = self.take(), self.position, 1
        while depth:
            if self.peek().kind == "end":
                raise self.error(f"this {opener.text} is never closed", opener)
            text = self.take().text
            depth += (text in OPENERS) - (text in CLOSERS)
        if self.previous.text != OPENERS[opener.text]:
            raise self.error(f"this {opener.text} is closed by {self.previous.text}", opener)
        return self.pieces[start : self.position - 1]

    def within(self, pieces: Sequence[Piece], read: Callable[[], _Read]) -> _Read:
        """Calls `read` on the pieces, which it must consume, and then restores the position."""
        outside = self.pieces, self.position, self.last, self.bar
        end = pieces[-1].end if pieces else max(self.previous.end - 1, 0)
        self.pieces, self.position, self.last, self.bar = pieces, 0, Piece("end", "", end, end), ""
        try:
            result = read()
            if self.peek().kind != "end":
                raise self.unexpected("an operator")
            return result
        finally:
            self.pieces, self.position, self.last, self.bar = outside

    def place(self, piece: Piece) -> Place:
        return self.source.locate(piece.start)

    def typed(self, first: Piece, last: Piece | None = None) -> str:
        """The text from the piece to the last one taken, shortened for a message."""
        text = " ".join(self.source.text[first.start : (last or self.previous).end].split())
        text += "}" * min(text.count("{") - text.count("}"), 3)
        return text if len(text) <= 50 else text[:47] + "…"

    def error(self, message: str, piece: Piece) -> SheetError:
        return self.source.error(message, piece.start)

    def ambiguous(self, first: Piece, one: str, other: str, hint: str = "write one of them") -> SheetError:
        return Ambiguous(f"{self.typed(first)} is ambiguous: it could mean {one} or {other}; {hint}", self.place(first))

    def unexpected(self, wanted: str) -> SheetError:
        piece = self.peek()
        typed = self.typed(piece, piece)
        if piece.kind == "end":
            return self.error(f"the formula ends where {wanted} should follow", piece)
        if piece.kind == "sign" and piece.text == "." and self.position:
            return self.error("this . could end a formula or be a product; a line holds one formula", piece)
        if hint := _HINTS.get(piece.text) or _HINTS.get(typed):
            return self.error(f"{typed} can't be read here; {hint}", piece)
        if piece.kind == "command" and piece.text[1:].isalpha():
            return self.error(f"the command {piece.text} can't be read", piece)
        if piece.text in CLOSERS:
            return self.error(f"this {piece.text} closes nothing", piece)
        return self.error(f"expected {wanted}, but found {typed if typed.isprintable() else ascii(typed)}", piece)

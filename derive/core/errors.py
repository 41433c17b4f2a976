"""Bad input, and where it stands."""

from __future__ import annotations

from typing import TYPE_CHECKING, NamedTuple

if TYPE_CHECKING:
    from derive.core.tree import Node


class Place(NamedTuple):
    file: str
    line: int
    column: int = 1

    def __str__(self) -> str:
        return f"{self.file}:{self.line}:{self.column}"


class SheetError(Exception):
    """A fault in what the user typed. The message gives the cause and, where there is one, the fix.

    Code that knows only the offending expression passes `node`; `Sheet.locate` turns it into a place.
    """

    def __init__(self, message: str, place: Place | None = None, node: Node | None = None) -> None:
        super().__init__(message)
        self.message = message
        self.place = place
        self.node = node

    def __str__(self) -> str:
        return f"{self.place}: {self.message}" if self.place else self.message

    def _render_traceback_(self) -> list[str]:
        """IPython shows this in place of a traceback."""
        return [str(self)]


class Undefined(SheetError):
    """The expression certainly has no value here: a division by zero, a singular matrix, an index out of range."""


class Unsettled(SheetError):
    """A sign, a tie, a rank or a minimiser could not be certified within the limits."""


class BrokenAssumption(SheetError):
    """The givens contradict an `assume`."""


class TooLarge(SheetError):
    """The input is past a stated limit."""

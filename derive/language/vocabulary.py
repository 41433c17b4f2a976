"""What a reader of LaTeX may ask about the sheet, because the declarations settle what each symbol is."""

from __future__ import annotations

from collections.abc import Collection, Mapping
from typing import Protocol

from derive.language.syntax import Syntax
from derive.language.tree import Shape


class Vocabulary(Protocol):
    def names(self) -> Collection[str]:
        """The names that have values here: symbols, sizes, definitions, and indices and parameters in scope."""

    def functions(self) -> Mapping[str, int]:
        """The sheet's own functions, defined or declared, with the number of arguments that each takes."""

    def notation(self) -> Mapping[str, str]:
        """The LaTeX that `show` lines give to names."""

    def shape(self, syntax: Syntax, indices: Collection[str] = ()) -> Shape:
        """The shape of an expression in which `indices` are scalars. Raises SheetError if it has none."""

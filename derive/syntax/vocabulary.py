"""What a reader of LaTeX may ask about the sheet, because the declarations settle what each symbol is."""

from __future__ import annotations

from collections.abc import Collection, Mapping
from typing import Protocol

from derive.core.tree import Node
from derive.syntax.parse_tree import Syntax


class Vocabulary(Protocol):
    def names(self) -> Collection[str]:
        """The names that have values here: symbols, sizes, definitions, and indices and parameters in scope."""

    def functions(self) -> Mapping[str, int]:
        """The sheet's own functions, defined or declared, with the number of arguments that each takes."""

    def is_built_in(self, name: str) -> bool:
        """Whether the language has a function of this name."""

    def notation(self) -> Mapping[str, str]:
        """The LaTeX that `show` lines give to names."""

    def row_gradients(self) -> bool:
        """Whether the sheet writes a gradient as a row."""

    def node(self, syntax: Syntax, indices: Collection[str] = ()) -> Node:
        """The checked expression, in which `indices` are scalars. Raises SheetError if it is ill-formed."""

    def reads(self, name: str) -> Collection[str]:
        """Every name that a definition depends on, at any remove."""

    def read_by(self, node: Node) -> Collection[str]:
        """Every name that an expression depends on, at any remove."""

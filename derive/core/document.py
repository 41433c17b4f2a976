"""A report as data. Every format is written from it."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any, NamedTuple

from derive.core.steps import Phrase, Step
from derive.core.tree import Node


class Heading(NamedTuple):
    text: Phrase


class Prose(NamedTuple):
    """A paragraph that the user typed: text, with LaTeX mathematics between dollar signs. It is never trusted."""

    text: str


class Paragraph(NamedTuple):
    text: Phrase


class Equations(NamedTuple):
    """Short steps side by side, as many to a line as fit: the givens, or the answers."""

    steps: tuple[Step, ...]
    boxed: bool = False


class Grid(NamedTuple):
    """A table, such as the steps of an iteration."""

    header: tuple[Phrase, ...]
    rows: tuple[tuple[Phrase, ...], ...]
    caption: Phrase = ()


class Notice(NamedTuple):
    """A verdict or a warning, such as 'Refuted'. The tone is good, bad or unsure."""

    tone: str
    label: str
    text: Phrase
    # More text, for the author and not for a handout: only the terminal prints it.
    aside: Phrase = ()
    # Whether the same goes for all of it.
    is_aside: bool = False


class Choices(NamedTuple):
    """The lettered options of a multiple-choice question."""

    options: tuple[Phrase, ...]


class Series(NamedTuple):
    """One layer of a figure, as plain numbers."""

    kind: str
    data: Mapping[str, Any]
    label: Node | None = None


class Figure(NamedTuple):
    series: tuple[Series, ...]
    axes: tuple[Node | None, ...]
    caption: str = ""


Block = Heading | Prose | Paragraph | Step | Equations | Grid | Notice | Choices | Figure


class Report(NamedTuple):
    # As the user typed it, like Prose.
    title: str
    blocks: tuple[Block, ...]
    # The sheet's `show` lines: LaTeX for a name, never trusted.
    notation: Mapping[str, str]
    row_gradients: bool = False
    # The value of each size that has no name of the user's, such as 'rows(X)'; it prints as that number.
    sizes: Mapping[str, int] = {}
    # The value of each given that the title or the prose quotes as `{{name}}`.
    quotes: Mapping[str, Node] = {}
    # Whether a matrix in the working is printed as fully as a given is.
    # The names of null spaces, whose number of columns is a dimension.
    spaces: frozenset[str] = frozenset()
    in_full: bool = False
    # The names that stand for a formula in other names.
    formulas: frozenset[str] = frozenset()
    # For a name such as `gradient`, the function whose gradient it is.
    gradients: Mapping[str, Node] = {}
    # Whether the title is only the name of the file, which is printed just to tell several reports apart.
    is_untitled: bool = False
    # Whether its functions are of one variable, so that their derivatives are written with d and not ∂.
    has_one_variable: bool = False
    # What the names print as that stand for queries, such as P(x = 1).
    labels: Mapping[str, Node] = {}
    # For each proof and each right check in symbols, whether SymPy confirmed it. A handout says so once, at its end.
    audits: tuple[bool, ...] = ()

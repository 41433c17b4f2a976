"""The sentences before a page's first heading, as paragraphs, with one on the page's conventions among them."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from itertools import groupby, takewhile
from typing import cast

from derive.core.document import Block, Equations, Heading, Paragraph, Prose
from derive.core.steps import Phrase, listed
from derive.render.notation.conventions import legends
from derive.render.notation.notation import Notation, nodes_in


def with_opening(blocks: Sequence[Block], notation: Notation) -> list[Block]:
    opening = list(takewhile(lambda block: not isinstance(block, Heading), blocks))
    rest = blocks[len(opening) :]
    if clauses := list(legends(notation)):
        # Its symbols are in no tree, so they are laid out already.
        legend = cast(Phrase, ("Throughout, ", *listed(clauses), "."))
        opening.insert(_place_of_legend(opening, notation), Paragraph(legend))
    return [*_joined(opening), *rest]


def _place_of_legend(opening: list[Block], notation: Notation) -> int:
    """After the prose and the declarations, and after the matrices that it speaks of."""
    waiting = set(notation.slices)
    for place, block in enumerate(opening):
        is_lead_in = isinstance(block, Paragraph) and any(
            isinstance(other, Equations) for other in opening[place + 1 : place + 2]
        )
        if not waiting and (is_lead_in or not isinstance(block, Prose | Paragraph)):
            return place
        waiting -= {node.name for node in nodes_in(block)}
    return len(opening)


def _joined(blocks: list[Block]) -> Iterator[Block]:
    for are_sentences, run in groupby(blocks, key=lambda block: isinstance(block, Paragraph)):
        if are_sentences:
            yield Paragraph(listed([block.text for block in run if isinstance(block, Paragraph)], " ", " "))
        else:
            yield from run

"""The sentences before a page's first heading, as paragraphs, with one on the page's conventions among them."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from itertools import groupby, takewhile
from typing import cast

from derive.core.document import Block, Equations, Heading, Paragraph, Prose
from derive.core.steps import Phrase, Step, listed
from derive.core.tree import Node
from derive.render.layout.boxes import Box, Displayed, Row
from derive.render.math_formats.unicode_math import flat
from derive.render.notation.conventions import legends
from derive.render.notation.notation import Notation, nodes_in
from derive.render.notation.prose import parse_prose
from derive.render.writers.page import step_sides


def with_opening(blocks: Sequence[Block], notation: Notation) -> list[Block]:
    opening = list(takewhile(lambda block: not isinstance(block, Heading), blocks))
    rest = blocks[len(opening) :]
    opening = _without_repeats(opening, notation)
    if clauses := list(legends(notation)):
        # Its symbols are in no tree, so they are laid out already.
        legend = cast(Phrase, ("Throughout, ", *listed(clauses), "."))
        opening.insert(_place_of_legend(opening, notation), Paragraph(legend))
    return [*_joined(opening), *rest]


def _without_repeats(opening: list[Block], notation: Notation) -> list[Block]:
    """The blocks, less the definitions and declarations that a formula of the prose shows sign for sign."""
    runs = [run for block in opening if isinstance(block, Prose) for run in parse_prose(block.text, notation)]
    boxes = [box for run in runs for box in ([run.box] if isinstance(run, Displayed) else run)]
    said = {_signs(box) for box in boxes if not isinstance(box, str)}
    if not said:
        return opening
    # f(x, y) = … gives f.
    said |= {re.sub(r"^([^(=]+)\([\w,;]+\)=", r"\1=", formula) for formula in said}
    used = dict(notation.signs_used)

    def is_said(step: Step) -> bool:
        if not step.start or len(step.links) != 1 or step.links[0].rule or step.caption:
            return False
        start, (line,) = step_sides(step, notation, in_full=True)
        return _signs(Row(start, line.box or Row())) in said

    kept: list[Block] = []
    for block in opening:
        if isinstance(block, Equations) and not block.boxed:
            steps = tuple(step for step in block.steps if not is_said(step))
            if steps:
                kept.append(block._replace(steps=steps))
            elif kept and isinstance(kept[-1], Paragraph) and len(kept[-1].text) == 1:
                kept.pop()  # Its lead-in, such as 'Define'.
        elif not isinstance(block, Paragraph):
            kept.append(block)
        elif sentence := _new_declarations(block.text, notation, said):
            kept.append(Paragraph(sentence))
    notation.signs_used = used
    return kept


def _new_declarations(sentence: Phrase, notation: Notation, said: set[str]) -> Phrase:
    """A sentence that only declares symbols, less those that are said; any other as it is."""
    nodes = [part for part in sentence if isinstance(part, Node)]
    if not nodes or any(node.op != "declared" for node in nodes):
        return sentence
    new = [(node,) for node in nodes if _signs(notation.formula(node)) not in said]
    return (sentence[0], *listed(new, "; " if "; " in sentence else ", "), sentence[-1]) if new else ()


def _signs(box: Box) -> str:
    return "".join(flat(box).split())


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

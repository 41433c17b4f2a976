"""Turns the items of a plan into the blocks of a report."""

from __future__ import annotations

from collections.abc import Container, Sequence
from contextlib import suppress
from typing import NamedTuple

from derive.core.document import Block
from derive.core.errors import SheetError
from derive.core.steps import Step
from derive.explain.worked.calculation import Calculation
from derive.explain.worked.lines import Demand, Slots, filled_step
from derive.explain.worked.listings import Listing


class Note(NamedTuple):
    """A step or a table that is not one calculation. A step may hold slots."""

    block: Block
    minor: bool = True
    # If a calculator cannot follow it, only its caption is printed.
    demands: Sequence[Demand] = ()


def as_blocks(items: Sequence[Calculation | Note], slots: Slots, derivations: Container[Step]) -> list[Block]:
    """Minor steps stand under the caption of the step that they lead to."""
    blocks: list[Block] = []
    parts: list[Step] = []
    for item in items:
        block = item.step() if isinstance(item, Calculation) else _filled(item, slots)
        if not isinstance(block, Step):
            blocks += [*parts, block]
            parts = []
        elif isinstance(item, Calculation) and not block.links and not isinstance(item, Listing):
            if parts and not item.minor:
                blocks.append(Step(block.caption, substeps=tuple(parts)))
                parts = []
        elif item.minor:
            follows_derivation = parts and parts[-1] in derivations and isinstance(item, Calculation)
            if follows_derivation and (both := _merged(parts[-1], block)):
                parts[-1] = both
            else:
                parts.append(block)
        else:
            blocks.append(block._replace(substeps=(*parts, *block.substeps)))
            parts = []
    return [*blocks, *parts]


def _filled(note: Note, slots: Slots) -> Block:
    """The note with its slots filled, or only its caption if its demands are not met."""
    if not isinstance(note.block, Step):
        return note.block
    with suppress(SheetError):
        if all(demand.met for demand in note.demands):
            return filled_step(note.block, slots)
    *words, end = note.block.caption
    return Step((*words, end.rstrip(":") + "." if isinstance(end, str) else end))


def _merged(derivation: Step, numbers: Step) -> Step | None:
    """A derivation and the numbers put into it as one chain, if the second continues the first."""
    lines = [derivation.start, *[link.node for link in derivation.links]]
    if numbers.start not in (lines[0], lines[-1]) or any(link.relation != "=" for link in derivation.links):
        return None
    return derivation._replace(links=(*derivation.links, *[link for link in numbers.links if link.node not in lines]))

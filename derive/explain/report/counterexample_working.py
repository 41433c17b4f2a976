"""The arithmetic of a counterexample: the numeric working of the sheet, with the chosen values as its givens."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import replace

from derive.calculus.derived import Derived
from derive.core.document import Block
from derive.core.errors import SheetError
from derive.core.sheet import Definition
from derive.core.steps import Step
from derive.core.tree import Node
from derive.exact.numbers.rounding import Precision
from derive.explain.worked.planner import Planner
from derive.refute.exhibit import Exhibit
from derive.solve.evaluator import Evaluator

_MOST_STEPS_EACH = 8


def worked_at(exhibit: Exhibit, nodes: Sequence[Node]) -> list[list[Step]]:
    """The steps to each node's value. There are none for a node whose working is long, or is not all exact."""
    sheet, place = exhibit.derived.sheet, exhibit.claim.place
    if sheet.signatures or not exhibit.chosen or not all(grid.fractions for grid in exhibit.point.grids.values()):
        return [[] for _ in nodes]
    givens = {name.name: Definition(name, place, given=value, given_place=place) for name, value in exhibit.givens}
    derived = Derived(replace(sheet, definitions={**givens, **sheet.definitions}, assumptions=()))
    runs: list[list[Step]] = [[]]
    try:
        planner = Planner(derived, Evaluator(derived), Precision())
        for node in nodes:
            planner.ask([node])
            planner.note(Step(("",)), minor=False)
        for step in _flattened(planner.blocks()):
            if step.caption == ("",):
                runs.append([])
            else:
                runs[-1].append(step)
    except SheetError:
        return [[] for _ in nodes]
    # A later run may use what an earlier one has named, so they stand or fall together.
    is_exact = all(link.relation != "≈" for run in runs for step in run for link in step.links)
    return [run if is_exact and max(map(len, runs)) <= _MOST_STEPS_EACH else [] for run in runs[:-1]]


def _flattened(blocks: Sequence[Block]) -> Iterator[Step]:
    """The lines and remarks, without their headings."""
    for block in blocks:
        if not isinstance(block, Step):
            raise SheetError("a table is too long for a counterexample")
        yield from _flattened(block.substeps)
        is_remark = any(isinstance(end, str) and end[-1:] in ".:" for end in block.caption[-1:])
        # The decimal of a fraction is of no use here.
        is_decimal = block.links[1:] and block.links[-1].node.digits and block.links[-2].node.op == "number"
        links = block.links[:-1] if is_decimal and block.links[-1].relation == "=" else block.links
        if block.start or is_remark:
            yield block._replace(caption=block.caption if is_remark else (), links=links, substeps=())

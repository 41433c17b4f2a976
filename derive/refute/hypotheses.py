"""What a reader must check before a point counts as a counterexample."""

from __future__ import annotations

from collections.abc import Collection, Iterator

from derive.core import build
from derive.core.idioms import split_and
from derive.core.steps import Phrase
from derive.core.tree import Node
from derive.refute.points import Point
from derive.refute.trials import Trials


def hypotheses(trials: Trials, point: Point, chosen: Collection[Node]) -> Iterator[tuple[Phrase, Node]]:
    """The declared properties that can't be seen at a glance, and the assumptions, as comparisons."""
    for node, properties, *_ in trials.unknowns:
        side = point.grids[node.name].rows
        if side == 1 or side != point.grids[node.name].cols or not properties or node not in chosen:
            continue
        det = build.make("det", node)
        if "positive definite" in properties and side == 2:
            caption = " is positive definite, as its first entry is positive and"
            yield (node, caption), build.compare(">", det, build.ZERO)
        elif "positive semidefinite" in properties and side == 2:
            caption = " is positive semidefinite, as its diagonal has no negative entry and"
            yield (node, caption), build.compare(">=", det, build.ZERO)
        elif "orthogonal" in properties:
            square = build.times(build.transpose(node), node)
            yield (node, " is orthogonal, as"), build.compare("=", square, build.make("eye", build.number(side)))
        elif "invertible" in properties:
            yield (node, " is invertible, as"), build.compare("!=", det, build.ZERO)
    stated = [condition.node for condition in trials.derived.sheet.assumptions]
    assumed = [part for node in trials.bearing[1] if node in stated for part in split_and(node)]
    for test in assumed if chosen else ():
        is_plain = all(side in chosen or not side.free for side in test.args)
        if test.op == "compare" and not is_plain:
            yield ("The assumption ", test, " holds"), test

"""Convexity of a function of one number, from its second derivative and its corners, as for Huber's loss."""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import suppress
from itertools import pairwise

from derive.core.errors import Unsettled
from derive.core.tree import Node
from derive.exact.numbers import certain
from derive.exact.numbers.reals import Number, are_known
from derive.solve.equations.zeros import Line, between
from derive.solve.scalarised import Scalars


def is_convex_profile(scalars: Scalars, node: Node, u: Node) -> bool:
    """Whether the function has a value at every real u, and is convex."""
    line = Line(scalars, u)
    with suppress(Unsettled):
        pieces = line.pieces(node)
        if scalars.domain or len(pieces) != len(line.breakpoints(node)) + 1:
            return False
        for left, right in pairwise(pieces):
            assert right.low is not None
            values: Sequence[Number | None] = [line.at(part, right.low) for part in (node, left.node, right.node)]
            sides = [scalars.derivative(piece.node, u) for piece in (left, right)]
            derivatives: Sequence[Number | None] = [line.at(side, right.low) for side in sides]
            if not are_known(values) or not are_known(derivatives):
                return False
            has_jump = any(certain.sign(a - b) for a, b in pairwise(values))
            if has_jump or certain.sign(derivatives[1] - derivatives[0]) < 0:
                return False
        for piece in pieces:
            second = scalars.derivative(scalars.derivative(piece.node, u), u)
            marks = [piece.low, *(line.zeros_on(piece._replace(node=second)) or []), piece.high]
            if any(certain.sign(scalars.value(second, {u: between(low, high)})) < 0 for low, high in pairwise(marks)):
                return False
        return True
    return False

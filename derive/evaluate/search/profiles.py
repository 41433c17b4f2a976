"""Convexity of a function of one number, from its second derivative and its corners, as for Huber's loss."""

from __future__ import annotations

from contextlib import suppress
from itertools import pairwise

from derive.evaluate import signs
from derive.evaluate.reals import Number
from derive.evaluate.search.scalars import Scalars
from derive.evaluate.search.zeros import Line, between
from derive.language.errors import Unsettled
from derive.language.tree import Node


def is_convex_profile(scalars: Scalars, node: Node, u: Node) -> bool:
    """Whether the function has a value at every real u, and is convex."""
    line = Line(scalars, u)
    with suppress(Unsettled):
        pieces = line.pieces(node)
        if scalars.domain or len(pieces) != len(line.cuts(node)) + 1:
            return False
        for left, right in pairwise(pieces):
            values: list[Number] = [line.at(part, right.low) for part in (node, left.node, right.node)]
            slopes: list[Number] = [line.at(scalars.slope(piece.node, u), right.low) for piece in (left, right)]
            if any(x is None for x in (*values, *slopes)):
                return False
            if any(signs.sign(a - b) for a, b in pairwise(values)) or signs.sign(slopes[1] - slopes[0]) < 0:
                return False
        for piece in pieces:
            bend = scalars.slope(scalars.slope(piece.node, u), u)
            marks = [piece.low, *(line.zeros_on(piece._replace(node=bend)) or []), piece.high]
            if any(signs.sign(scalars.value(bend, {u: between(low, high)})) < 0 for low, high in pairwise(marks)):
                return False
        return True
    return False

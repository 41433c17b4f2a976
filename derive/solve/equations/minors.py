"""An equation that gives the rank of a matrix, as the minors that it makes zero."""

from __future__ import annotations

from itertools import combinations

from derive.core import build
from derive.core.errors import Unsettled
from derive.core.tree import Node

_MOST_ENTRIES = 25


def stated_rank(left: Node, right: Node) -> tuple[Node, int] | None:
    """A and r, if the sides are rank(A) and r."""
    for rank, number in ((left, right), (right, left)):
        if rank.op == "rank" and number.is_integer and number.value >= 0:
            return rank.args[0], int(number.value)
    return None


def minors(rows: list[list[Node]], order: int) -> list[Node]:
    if len(rows) * len(rows[0]) > _MOST_ENTRIES:
        raise Unsettled("the matrix has too many minors to solve for its rank")
    return [
        build.make("det", build.scalar_or_matrix([row[j] for row in chosen for j in columns], order))
        for chosen in combinations(rows, order)
        for columns in combinations(range(len(rows[0])), order)
    ]

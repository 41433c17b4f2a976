"""An optimum over one number of an objective that is the greatest, or the least, of a few straight lines."""

from __future__ import annotations

from itertools import product

from derive.algebra.properties.degree import degree, named
from derive.algebra.simplify.terms import write
from derive.core import build
from derive.core.steps import Link
from derive.core.tree import Node
from derive.solve.by_hand.provisos import Stuck
from derive.solve.by_hand.rearranging import Algebra, over
from derive.solve.by_hand.scalar_equations import Line
from derive.solve.by_hand.write_up import WriteUp
from derive.solve.outcomes import WORDINGS

_MOST_LINES = 6


def _lines(algebra: Algebra, node: Node, side: int) -> list[Node]:
    """Lines of which the node is the greatest, if `side` is 1, or else the least."""
    if degree(node, named(algebra.unknown.name)) <= 1:
        return [node]
    if not all(arg.is_scalar for arg in node.args):
        raise Stuck
    if node.function == ("max" if side > 0 else "min"):
        found = [line for arg in node.args for line in _lines(algebra, arg, side)]
    elif node.function in ("abs", "relu") and side > 0:
        other = build.neg(node.args[0]) if node.function == "abs" else build.ZERO
        found = [line for arg in (*node.args, other) for line in _lines(algebra, arg, side)]
    else:
        found = [build.ZERO]
        for constant, varying in map(algebra.split, algebra.tidy.terms(node)):
            weight, part = write([constant]), write([varying])
            is_straight = degree(part, named(algebra.unknown.name)) <= 1
            turn = 1 if is_straight else algebra.provisos.side(weight)
            if not turn or part is node or not (is_straight or part.op == "map") or len(found) > _MOST_LINES:
                raise Stuck
            found = [build.add(a, build.mul(weight, b)) for a, b in product(found, _lines(algebra, part, side * turn))]
    if len(found) > _MOST_LINES:
        raise Stuck
    return found


def at_a_corner(work: WriteUp, label: Node, objective: Node) -> Node:
    """The point at which a falling line meets a rising one, if no other line passes beyond it."""
    algebra, x, words, slopes = work.algebra, work.unknown, WORDINGS[work.search.op], {}
    for line in _lines(algebra, objective, words.sign):
        slope, start = algebra.neat(work.derivative("diff", line)), algebra.neat(algebra.at(line, build.ZERO))
        slopes[algebra.tidy.visit(build.add(start, build.mul(slope, x)))] = slope
    lines = list(slopes)
    falling, rising = ([line for line in lines if work.provisos.side(slopes[line]) == side] for side in (-1, 1))
    for down, up in product(falling, rising):
        root = algebra.neat(over(algebra.at(build.sub(down, up), build.ZERO), build.sub(slopes[up], slopes[down])))
        gaps = (algebra.at(build.mul(build.number(words.sign), build.sub(up, line)), root) for line in lines)
        if all(algebra.is_nonnegative(algebra.neat(gap)) for gap in gaps):
            break
    else:
        raise Stuck
    if not all(work.provisos.holds(algebra.at(test, root)) for test in work.closed):
        raise Stuck
    work.place(root, build.sub(down, up))
    extreme, beyond = ("max", "above") if words.sign > 0 else ("min", "below")
    whole = build.make("reduce", build.scalar_or_matrix(lines), kind=extreme)
    work.show(
        ("Taking each case in turn, the objective is made of straight lines in ", x, ":"), label, Link("=", whole)
    )
    caption = ("The line ", down, " falls and the line ", up, " rises. They meet where")
    work.equations(caption, [Line(down, up), Line(x, root)])
    work.say(
        f"No other line is {beyond} that point, and anywhere else one of the two is. "
        f"So the objective is {words.least} there."
    )
    work.is_on_an_edge = True
    return root

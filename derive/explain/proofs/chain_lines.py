"""Joins the lines from the two sides of an equation into one chain, less those that are not worth printing."""

from __future__ import annotations

from itertools import pairwise
from typing import NamedTuple

from derive.algebra.normal.poly import Poly
from derive.algebra.written import printed_size, unshadowed
from derive.core import build
from derive.core.steps import Link, Phrase, Step
from derive.core.tree import Node
from derive.core.unparse import unparse
from derive.prove.bounding.proof_phrases import PROOF, SIMPLIFY, read_backwards
from derive.syntax.assertions import asserted, sentence

# A line with more nodes than this helps nobody.
LONGEST_LINE = 200


class Line(NamedTuple):
    node: Node
    # What leads to this line from the one before it, on the way in from a side.
    rule: Phrase = ()
    value: Poly | None = None


def meeting_chain(left: list[Line], right: list[Line], bridge: Phrase, caption: Phrase) -> Step:
    """One step: down the left lines and back up the right ones. `bridge` is the rule where the two meet."""
    ends = left[0].node, right[0].node
    left, right = printable_lines(left), printable_lines(right)
    nodes = [_text(line.node) for line in right]
    meeting = next((place for place, line in enumerate(left) if _text(line.node) in nodes), None)
    if meeting is not None:
        left, right = left[: meeting + 1], right[: nodes.index(_text(left[meeting].node)) + 1]
    links = [Link("=", line.node, line.rule) for line in left[1:]]
    if meeting is None:
        if links and right[-1].node is build.ZERO and left[-1].node.op == "zeros":
            links[-1] = links[-1]._replace(node=build.ZERO)
        else:
            links.append(Link("=", right[-1].node, bridge or SIMPLIFY))
    for line, before in pairwise(reversed(right)):
        links.append(Link("=", before.node, read_backwards(line.rule)))
    if not links:
        return sentence(asserted("same", *ends), ".")
    return Step(caption or PROOF, left[0].node, tuple(links))


def printable_lines(lines: list[Line]) -> list[Line]:
    """The lines that are worth printing. The rule of one that is left out goes to the next."""
    ordered = [line for place, line in enumerate(lines) if all(line.node is not own.node for own in lines[:place])]
    kept = ordered[:1]
    carried: list[str | Node] = []
    for line in ordered[1:]:
        carried += [*["; "] * bool(carried), *line.rule]
        if not _is_unreadable(line.node) or (line is ordered[-1] and printed_size(line.node) <= LONGEST_LINE):
            kept.append(line._replace(node=unshadowed(line.node), rule=tuple(carried)))
            carried = []
    return kept


def _is_unreadable(node: Node) -> bool:
    """Whether a line is too long, or has a table of numbers or a row of columns buried in it."""
    inner = [part for part in node.walk() if part is not node]
    return printed_size(node) > LONGEST_LINE or any(
        (part.op == "matrix" and part.columns > 1 and len(part.args) > 6)
        or (part.op == "fold" and part.kind == "hcat" and not part.args[2].is_scalar)
        for part in inner
    )


def _text(node: Node) -> str:
    """The node as text, which is the same for trees that differ only in how a product is bracketed."""
    return unparse(node).replace("(", "").replace(")", "") if _is_product(node) else unparse(node)


def _is_product(node: Node) -> bool:
    return node.op in ("mul", "matmul", "neg") and all(_is_product(arg) or _needs_no_brackets(arg) for arg in node.args)


def _needs_no_brackets(node: Node) -> bool:
    return not node.args or (node.op in ("transpose", "inv", "pinv") and not node.args[0].args)

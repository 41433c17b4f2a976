"""A search for one entry puts it in by a mask, which is worked out here or the search is left."""

from __future__ import annotations

from derive.algebra.simplify import Simplifier
from derive.core import build
from derive.core.operations import SPREADING
from derive.core.substitute import replaced, transform
from derive.core.tree import Node
from derive.solve.by_hand.provisos import Stuck


def with_entry_in_place(tidy: Simplifier, node: Node, unknown: Node) -> Node:
    def picked(part: Node) -> Node:
        is_position = part.op == "index" and part.args[0].op == "span" and part.args[0].args[0] is build.ONE
        return part.args[1] if is_position and part.is_scalar else part

    if not _has_mask(node):
        return node
    for form in (node, _as_a_change(node, unknown)):
        if not _has_mask(form := tidy.visit(transform(tidy.visit(form), picked))):
            return form
    raise Stuck


def _has_mask(tree: Node) -> bool:
    return any(part.op == "compare" and part.contains("span") for part in tree.walk())


def _as_a_change(node: Node, unknown: Node) -> Node:
    """With t for wⱼ, Xw gains (t − wⱼ) times column j, and a sum over the entries has one other term."""
    masked = [
        part for part in node.walk() if part.op == "add" and part.args[1].args[:1] == (unknown,) and _has_mask(part)
    ]
    if len(masked) != 1 or not masked[0].shape.is_column:
        return node
    new, vector, place = masked[0], masked[0].args[0].args[0], masked[0].args[1].args[1].args[1]
    old = build.index(vector, place)

    def is_by_entry(part: Node) -> bool:
        if part is new or (part.is_scalar and unknown not in part.free):
            return True
        return part.op in SPREADING and all(map(is_by_entry, part.args))

    def rule(part: Node) -> Node:
        if part.op == "matmul" and part.args[1] is new and unknown not in part.args[0].free:
            column = build.index(part.args[0], build.ALL, place)
            return build.add(build.times(part.args[0], vector), build.mul(build.sub(unknown, old), column))
        if part is build.power(build.make("norm", new), build.TWO) or part is build.times(build.transpose(new), new):
            part = build.total(build.power(new, build.TWO))
        if (part.op, part.kind) == ("reduce", "sum") and unknown in part.free and is_by_entry(part.args[0]):
            before, after = (replaced(part.args[0], new, entry) for entry in (old, unknown))
            return build.add(build.sub(replaced(part, new, vector), before), after)
        return part

    return transform(node, rule)

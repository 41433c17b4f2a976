"""`find rows(A), cols(A)`: the size of A, and how it follows from the sizes of its parts."""

from __future__ import annotations

from collections.abc import Iterator

from derive.calculus.derived import Derived
from derive.core import build
from derive.core.operations import DERIVATIVES
from derive.core.sheet import Sheet
from derive.core.steps import Phrase, Step, listed
from derive.core.tree import Node
from derive.explain.worked.listings import phrase

_REASONS = {
    "matmul": ". The inner sizes agree, and the product has the outer ones, so ",
    "transpose": ". Transposing swaps rows and columns, so ",
    "jacobian": ". A Jacobian has a row for each entry of the function and a column for each of the variable, so ",
    "grad": ". A gradient has the shape of its variable, so ",
    "hessian": ". A Hessian has a row and a column for each entry of the variable, so ",
}


def sizes_asked(sheet: Sheet) -> dict[str, Node]:
    """By the label of each find, the formula whose rows and columns are both asked, where its shape tells them."""
    finds = [find for find in sheet.finds if find.measured and not find.node.contains("rows", "cols")]
    finds = [find for find in finds if not any(free.name.endswith(")") for free in find.node.free)]
    pairs = [find for find in finds if len({other.label for other in finds if other.measured is find.measured}) == 2]
    return {find.label: find.measured for find in pairs if find.measured}


def size_of(node: Node) -> Node:
    return phrase(*_size(node))


def _size(node: Node) -> Phrase:
    return (node, " is ", *_side(build.rows(node)), "\u00a0×\u00a0", *_side(build.cols(node)))


def _side(size: Node) -> Phrase:
    if size.op == "mul" and size.args[0] is size.args[1]:
        return (build.power(size.args[0], build.TWO),)
    return ("(", size, ")") if size.op in ("add", "sub") else (size,)


def size_steps(derived: Derived, node: Node) -> Iterator[Step]:
    formula = (node.op == "name" and derived.typed(node.name)) or node
    if formula.op in ("matrix", "table") or None in formula.scopes() or formula.contains("nullspace", "solutions"):
        return
    parts = [part for part in dict.fromkeys(formula.args) if formula.op in _REASONS or not part.is_scalar]
    for part in parts if formula.op not in DERIVATIVES else ():
        yield from size_steps(derived, part)
    if parts:
        yield Step((*listed(list(map(_size, parts))), _REASONS.get(formula.op, ", so "), *_size(node), "."))

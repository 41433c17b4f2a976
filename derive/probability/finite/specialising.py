"""Puts values into a formula and does the arithmetic on numbers. Givens stay, so the result holds for any of them."""

from __future__ import annotations

from collections.abc import Mapping
from fractions import Fraction
from functools import reduce

from derive.algebra.properties.sign import constant
from derive.core import build
from derive.core.build import ALL, ONE, ZERO
from derive.core.operations import SPREADING
from derive.core.tree import RELATIONS, Node

_MOST_PLACES = 30


def specialised(node: Node, values: Mapping[Node, Node]) -> Node:
    """`values` may be for any parts of the tree. Only the branch that they select is kept."""
    done: dict[Node, Node] = {}

    def visit(part: Node) -> Node:
        if part in values or not part.args:
            return values.get(part, part)
        if part not in done:
            test = visit(part.args[0]) if part.op == "cases" else part
            branch = part.args[1 if test.value else 2] if test.op == "number" else None
            if branch and branch.is_scalar == part.is_scalar:
                done[part] = visit(branch)
            else:
                done[part] = folded(build.rebuild(part, [visit(arg) for arg in part.args]))
        return done[part]

    return visit(node)


def numeral(value: Fraction, as_decimal: bool) -> Node:
    if not as_decimal or value.denominator == 1 or 10**_MOST_PLACES % value.denominator:
        return build.number(value)
    digits = str(abs(int(value * 10**_MOST_PLACES))).zfill(_MOST_PLACES + 1)
    return build.decimal(f"{'-' * (value < 0)}{digits[:-_MOST_PLACES]}.{digits[-_MOST_PLACES:].rstrip('0')}")


def folded(node: Node) -> Node:
    """The node with its own operation done, if numbers settle it."""
    args = node.args
    if node.op == "index":
        return entry(*args) if node.is_scalar else node
    if node.op == "logic":
        decisive = node.kind == "or"
        truths = [bool(arg.value) if arg.op == "number" else None for arg in args]
        if decisive in truths or None not in truths:
            return ONE if (decisive in truths) == (node.kind != "and") else ZERO
    if not args or any(arg.op != "number" for arg in args):
        return node
    if node.op == "compare":
        return ONE if RELATIONS[node.relation](args[0].value, args[1].value) else ZERO
    if node.function in ("max", "min"):
        return (max if node.function == "max" else min)(args, key=lambda arg: arg.value)
    value = constant(node)
    return node if value is None else numeral(value, any(arg.digits for arg in args))


def entry(a: Node, row: Node, column: Node = ONE) -> Node:
    """One entry, with the index moved as far in as it goes."""
    if a.is_scalar:
        return a if row is column is ONE else build.index(a, row, column)
    if a.op == "transpose":
        return entry(a.args[0], column, row)
    if a.op in SPREADING:
        return folded(build.rebuild(a, [arg if arg.is_scalar else entry(arg, row, column) for arg in a.args]))
    height, width = (side.fixed or 0 for side in a.shape)
    is_inside = row.is_integer and column.is_integer and 0 < row.value <= height and 0 < column.value <= width
    if a.op == "matrix" and is_inside:
        return a.args[int((row.value - 1) * width + column.value - 1)]
    if a.op in ("ones", "zeros") and is_inside:
        return ONE if a.op == "ones" else ZERO
    if a.op == "span" and is_inside:
        return folded(build.add(a.args[0], build.number(row.value - 1)))
    if a.op == "index":
        picks = [pick if own is ALL else entry(own, pick) for own, pick in zip(a.args[1:], (row, column))]
        if all(own is ALL or own.shape.is_column for own in a.args[1:]):
            return entry(a.args[0], *picks)
    return build.index(a, row, column)


def combined(kind: str, terms: list[Node]) -> Node:
    """The sum, prod, max or min of scalars, two at a time."""
    if kind in ("max", "min"):
        return reduce(lambda a, b: build.entrywise(kind, a, b), terms)
    return reduce(build.add if kind == "sum" else build.mul, terms) if terms else ZERO if kind == "sum" else ONE

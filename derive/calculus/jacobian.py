"""Reads a Jacobian off a differential, as a product of matrices wherever there is one."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from functools import reduce

from derive.calculus.parts import flattened
from derive.calculus.pullback import LISTED_ENTRIES, Pullback
from derive.core import build
from derive.core.build import ALL, ONE, add, make, mul, times, transpose
from derive.core.substitute import fresh_local, substitute
from derive.core.tree import Node


class Jacobian:
    """The matrix of a linear expression: a row for each of its entries, and `width` columns.

    `known` gives that matrix for each tangent.
    """

    def __init__(self, back: Pullback, known: Mapping[Node, Node], width: Node) -> None:
        self.back = back
        self.width = width
        self._done = dict(known)

    def of(self, node: Node) -> Node:
        if node not in self._done:
            if not self.back.is_linear(node):
                return make("zeros", self.height(node), self.width)
            # A scalar's row is shorter when it is found as a gradient.
            rule = RULES.get(node.op) if _is_vector(node) and not node.is_scalar else None
            self._done[node] = self.back.tidy.visit((rule and rule(self, node)) or self._row_by_row(node))
        return self._done[node]

    def height(self, node: Node) -> Node:
        like = self.back.like(node)
        return self.back.tidy.visit(mul(build.rows(like), build.cols(like)))

    def spread(self, part: Node, whole: Node) -> Node:
        """The Jacobian of an operand, once it is spread over the entries of the whole."""
        if part.is_scalar and not whole.is_scalar:
            return times(make("ones", self.height(whole), ONE), self.of(part))
        return self.of(part)

    def _row_by_row(self, node: Node) -> Node:
        if not node.is_scalar:
            like = self.back.like(node)
            i = fresh_local("i", node, like, *self._done.values())
            j = fresh_local("j", node, like, i, *self._done.values())
            sides = [(i, build.rows(like)), (j, build.cols(like))]
            row = self._row_by_row(build.index(node, *[ONE if side is ONE else place for place, side in sides]))
            for place, side in reversed(sides):
                row = row if side is ONE else build.fold("vcat", place, build.span(ONE, side), row)
            return row
        shares = self.back.shares(node, ONE)
        rows = {tangent: transpose(flattened(self.back.assemble(tangent, shares[tangent]))) for tangent in shares}
        return reduce(add, [times(row, self.of(tangent)) for tangent, row in rows.items()])


def _is_vector(node: Node) -> bool:
    return node.shape.is_column or node.shape.is_row


def _scaling(jacobian: Jacobian, factor: Node, linear: Node) -> Node:
    if factor.is_scalar or linear.is_scalar:
        return times(flattened(factor), jacobian.of(linear))
    return times(make("diag", flattened(factor)), jacobian.of(linear))


def _mul(jacobian: Jacobian, node: Node) -> Node:
    a, b = node.args
    return _scaling(jacobian, b, a) if jacobian.back.is_linear(a) else _scaling(jacobian, a, b)


def _matmul(jacobian: Jacobian, node: Node) -> Node | None:
    a, b = node.args
    if jacobian.back.is_linear(b):
        return times(a, jacobian.of(b)) if b.shape.is_column or (b.shape.is_row and a.is_scalar) else None
    if a.shape.is_row:
        return times(transpose(b), jacobian.of(a))
    applied = _applied(jacobian.back, a, b) if b.shape.is_column else None
    return applied and jacobian.of(applied)


def _applied(back: Pullback, matrix: Node, v: Node) -> Node | None:
    """A linear matrix times a constant vector, regrouped so that whatever is linear is a vector or a scalar."""
    if matrix.shape.is_row:
        return times(matrix, v)
    match matrix.op, matrix.args:
        case "diag", (u,) if u.shape.is_column:
            return mul(v, u)
        case "add" | "sub" | "neg", args if not any(arg.is_scalar for arg in args):
            parts = [part for arg in args if (part := _applied(back, arg, v))]
            return make(matrix.op, *parts) if len(parts) == len(args) else None
        case "matmul" | "mul", (a, b) if matrix.op == "matmul" or a.is_scalar:
            if back.is_linear(b):
                inner = _applied(back, b, v)
                return inner and times(a, inner)
            return times(a, times(b, v)) if a.shape.is_column else _applied(back, a, times(b, v))
        case "mul" | "div", (a, b) if b.is_scalar:
            inner = _applied(back, a, v) if back.is_linear(a) else times(a, v)
            return inner and make(matrix.op, inner, b)
    return None


def _stack(jacobian: Jacobian, node: Node) -> Node | None:
    if node.op != "matrix" and node.shape.is_column != (node.op == "vcat"):
        return None
    rows = [jacobian.of(arg) for arg in node.args]
    width = jacobian.back.tidy.settled(build.to_size(jacobian.width)).fixed
    if node.op == "matrix" and width and width * len(rows) <= LISTED_ENTRIES:
        return build.matrix([build.index(row, ONE, build.number(j + 1)) for row in rows for j in range(width)], width)
    return make("vcat", *rows)


def _index(jacobian: Jacobian, node: Node) -> Node | None:
    whole, down, across = node.args
    chosen, other = (down, across) if whole.shape.is_column else (across, down)
    return build.index(jacobian.of(whole), chosen, ALL) if _is_vector(whole) and other in (ONE, ALL) else None


def _fold(jacobian: Jacobian, node: Node) -> Node | None:
    variable, source, body, condition = node.args
    if node.kind != "sum" and node.shape.is_column != (node.kind == "vcat"):
        return None
    known = [jacobian.of(tangent) for tangent in node.free if jacobian.back.is_linear(tangent)]
    own = fresh_local(variable.name, node, *known, shape=variable.shape)
    body, condition = (substitute(part, {variable: own}) for part in (body, condition))
    return build.fold("sum" if node.kind == "sum" else "vcat", own, source, jacobian.of(body), condition)


def _cases(jacobian: Jacobian, node: Node) -> Node:
    join = [part if part.is_scalar else make("norm", part) for part in node.args[3:]]
    return make("cases", node.args[0], *[jacobian.spread(branch, node) for branch in node.args[1:3]], *join)


RULES: dict[str, Callable[[Jacobian, Node], Node | None]] = {
    **dict.fromkeys(("add", "sub"), lambda j, node: make(node.op, *[j.spread(arg, node) for arg in node.args])),
    "neg": lambda jacobian, node: build.neg(jacobian.of(node.args[0])),
    "mul": _mul,
    "div": lambda jacobian, node: _scaling(jacobian, build.div(ONE, node.args[1]), node.args[0]),
    "matmul": _matmul,
    "transpose": lambda jacobian, node: jacobian.of(node.args[0]),
    **dict.fromkeys(("matrix", "hcat", "vcat"), _stack),
    "index": _index,
    "fold": _fold,
    "cases": _cases,
}

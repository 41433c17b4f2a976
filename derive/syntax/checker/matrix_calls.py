"""Checks the norms, powers and decompositions of matrices."""

from __future__ import annotations

from fractions import Fraction

from derive.core import build
from derive.core.errors import SheetError
from derive.core.operations import SINGULAR
from derive.core.substitute import fresh_local
from derive.core.tree import Node
from derive.syntax.checker.checking import Context
from derive.syntax.parse_tree import Syntax


def svd(context: Context, syntax: Syntax) -> list[Node]:
    if len(syntax.args) != 1:
        raise SheetError(f"svd takes 1 argument, not {len(syntax.args)}", syntax.place)
    return [build.make(op, context.check(syntax.args[0])) for op in SINGULAR]


def lone_svd(_: Context, syntax: Syntax) -> Node:
    raise SheetError("svd has three results; write U, s, V = svd(A), or singular_values(A) for s alone", syntax.place)


def kron(context: Context, syntax: Syntax) -> Node:
    result, *rest = map(context.check, syntax.args)
    for factor in rest:
        result = build.kron(result, factor)
    return result


def norm(context: Context, syntax: Syntax) -> Node:
    a, *orders = syntax.args
    operand = context.check(a)
    if not orders:
        return build.make("norm", operand)
    is_infinite = (orders[0].kind, orders[0].text) == ("name", "inf") and "inf" not in context.names()
    order = None if is_infinite else context.scalar(orders[0], "the order of a norm")
    lengths = build.entrywise("abs", operand)
    if context.sizes.is_vector(operand):
        if order is None or order is build.ONE:
            return build.make("reduce", lengths, kind="sum" if order else "max")
        if order is build.TWO:
            return build.make("norm", operand)
        return build.power(build.total(build.power(lengths, order)), build.div(build.ONE, order))
    if order is build.TWO:
        return build.make("spectral_norm", operand)
    if order not in (None, build.ONE):
        raise SheetError("the order of a matrix's norm is 1, 2 or inf; norm(A) is the Frobenius norm", syntax.place)
    i = fresh_local("i", operand)
    j = fresh_local("j", operand, i)
    down, across = (i, build.span(build.ONE, build.rows(operand))), (j, build.span(build.ONE, build.cols(operand)))
    outer, inner = (across, down) if order else (down, across)
    return build.fold("max", *outer, build.fold("sum", *inner, build.entrywise("abs", build.index(operand, i, j))))


def power(base: Node, exponent: Node) -> Node:
    """A square matrix to a power. One that is typed as an odd number of halves is a power of the root."""
    value = _typed_fraction(exponent)
    if value is not None and value.denominator == 2:
        base, count = build.make("matroot", base), abs(value.numerator)
        base = base if value > 0 else build.make("inv", base)
        return base if count == 1 else build.make("matpow", base, build.number(count))
    return build.make("inv", base) if exponent is build.neg(build.ONE) else build.make("matpow", base, exponent)


def _typed_fraction(node: Node) -> Fraction | None:
    if node.op not in ("neg", "div"):
        return node.value if node.op == "number" else None
    first, *rest = map(_typed_fraction, node.args)
    if first is None or not rest:
        return first and -first
    return first / rest[0] if rest[0] else None

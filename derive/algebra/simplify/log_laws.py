"""The logarithm of an exponential, a root, a power or a product over an index."""

from __future__ import annotations

from collections.abc import Callable

from derive.algebra.simplify.as_written import product
from derive.core import build
from derive.core.tree import Node


def has_log_law(node: Node) -> bool:
    return node.op == "pow" or node.kind == "prod" or node.function in ("exp", "sqrt")


def by_log_law(node: Node, log: Callable[[Node], Node]) -> Node:
    """The logarithm of a node that `has_log_law`. The caller sees to it that what `log` is given is positive."""
    if node.function == "exp":
        return node.args[0]
    if node.kind == "prod":
        if node.op == "reduce":
            return build.total(log(node.args[0]))
        index, source, body, condition = node.args
        return build.fold("sum", index, source, log(body), condition)
    exponent = node.args[1] if node.op == "pow" else build.div(build.ONE, build.TWO)
    return product(exponent, log(node.args[0]), entrywise=True)

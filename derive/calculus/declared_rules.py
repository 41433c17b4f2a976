"""The chain rule through a declared function."""

from __future__ import annotations

from collections.abc import Callable

from derive.calculus.parts import added
from derive.core import build, declared
from derive.core.sheet import Sheet, Signature
from derive.core.substitute import fresh_local
from derive.core.tree import Node


def chain_rule(sheet: Sheet, node: Node, change_of: Callable[[Node], Node | None]) -> Node | None:
    """The change in an application, given that of each argument; None for 0."""
    signature = sheet.signatures[declared.split_name(node.name)[0]]
    changes = map(change_of, node.args[: len(signature.parameters)])
    return added([change and _through(node, signature, k, change) for k, change in enumerate(changes)])


def _through(node: Node, signature: Signature, k: int, change: Node) -> Node:
    loops: dict[Node, int] = {}
    for side in declared.positions_needed(node, signature, k):
        loops[fresh_local("i", node, change, *loops)] = side
    rate, argument = declared.derivative(node, signature, k, list(loops)), signature.parameters[k]
    if argument.is_scalar:
        return build.mul(rate, change)
    column = change if argument.is_column else build.transpose(change)
    if argument.is_matrix:
        term = build.make("tr", build.times(build.transpose(rate), change))
    elif not declared.axes(signature, declared.split_name(node.name)[1]):
        term = build.times(build.transpose(rate) if argument.is_column else rate, column)
    else:
        term = build.times(rate, column)
        term = term if node.shape.is_column and not loops else build.transpose(term)
    for index, side in reversed(loops.items()):
        term = build.fold(("vcat", "hcat")[side], index, build.span(build.ONE, build.size_node(node.shape[side])), term)
    return term

"""Recognises a sigmoid or a softmax that is written out, so that its derivative can be given as a course would."""

from __future__ import annotations

from derive.algebra.simplify.simplifier import Simplifier
from derive.algebra.simplify.terms import UNIT, atom
from derive.core import build
from derive.core.build import ONE, ZERO, neg
from derive.core.tree import Node


def _sole_exponential(tidy: Simplifier, node: Node) -> tuple[Node | None, Node] | None:
    """(exp(a) or None, b) if the node is exp(a)/b or 1/b."""
    term = tidy.term(node)
    match term.coefficient, sorted(term.factors, key=lambda factor: factor[1]):
        case 1, [(below, -1)]:
            return None, below
        case 1, [(below, -1), (above, 1)] if above.function == "exp":
            return above, below
    return None


def sigmoid_argument(tidy: Simplifier, node: Node) -> Node | None:
    """u, if the node is 1/(1 + exp(-u)) or exp(u)/(1 + exp(u))."""
    if node.op not in ("div", "pow") or not (parts := _sole_exponential(tidy, node)):
        return None
    top, bottom = parts
    for growth in (base for term in tidy.terms(bottom) for base, _ in term.factors if base.op == "map"):
        is_one_plus = {term._replace(decimal=False) for term in tidy.terms(bottom)} == {UNIT, atom(growth)}
        if is_one_plus and growth.function == "exp" and top in (None, growth) and growth.shape == node.shape:
            return growth.args[0] if top else neg(growth.args[0])
    return None


def tanh_argument(tidy: Simplifier, node: Node) -> Node | None:
    """u, if the node is (exp(u) - exp(-u))/(exp(u) + exp(-u)), or that with both parts multiplied by an exponential."""
    if node.op != "div" or node.args[0].op != "sub" or not node.is_scalar:
        return None
    parts = node.args[0].args
    powers = [part.args[0] if part.args else ZERO for part in parts if part.function == "exp" or part is ONE]
    if len(powers) < 2 or tidy.terms(build.sub(build.add(*parts), node.args[1])):
        return None
    return tidy.visit(build.div(build.sub(*powers), build.TWO))


def is_activation(tidy: Simplifier, node: Node) -> bool:
    """Whether it is a sigmoid, a tanh or a softmax, whose derivative a course writes with the function's own value."""
    is_named = node.function in ("sigmoid", "tanh") or (node.op, node.name) == ("call", "softmax")
    return is_named or any(argument(tidy, node) for argument in (sigmoid_argument, tanh_argument, softmax_argument))


def softmax_argument(tidy: Simplifier, node: Node) -> Node | None:
    """u, if the node is exp(u)/sum(exp(u))."""
    top, bottom = (_sole_exponential(tidy, node) if node.op == "div" else None) or (None, None)
    return top.args[0] if top and bottom is build.total(top) else None

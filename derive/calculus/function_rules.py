"""Recognises a sigmoid or a softmax that is written out, so that its derivative can be given as a course would."""

from __future__ import annotations

from derive.algebra.simplify.simplifier import Simplifier
from derive.algebra.simplify.terms import UNIT, atom
from derive.core import build
from derive.core.build import neg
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


def softmax_argument(tidy: Simplifier, node: Node) -> Node | None:
    """u, if the node is exp(u)/sum(exp(u))."""
    top, bottom = (_sole_exponential(tidy, node) if node.op == "div" else None) or (None, None)
    return top.args[0] if top and bottom is build.total(top) else None

"""Whether an objective is convex, if the data that scale its curved parts are positive.

That spares a search its further starting points. The search still watches the curvature that it meets.
"""

from __future__ import annotations

from derive.algebra.properties.convexity import CONCAVE, CONVEX, LOGARITHMS, Composition, Loops, Rule
from derive.algebra.properties.justifications import Argument
from derive.algebra.properties.sign import PICKING, sign
from derive.algebra.sign_sets import POSITIVE, side
from derive.algebra.simplify import Simplifier
from derive.algebra.simplify.terms import write
from derive.calculus.function_rules import sigmoid_argument
from derive.codegen.translate.tensors import CodeScope
from derive.core import build
from derive.core.dependencies import Meaning
from derive.core.substitute import fresh_local, unfold
from derive.core.tree import Node


def meaning_in(scope: CodeScope) -> Meaning:
    """The formula of each name that has no value of its own there."""

    def meaning(name: str) -> Node | None:
        has_own_value = name in scope.context.supplied or scope.lookup(build.name(name)) is not None
        formula = None if has_own_value else scope.context.derived.meaning(name)
        return formula if formula and formula.free else None

    return meaning


def looks_convex(scope: CodeScope, search: Node) -> bool:
    derived, (variable, objective) = scope.context.derived, search.args
    unknown = fresh_local(f"{variable.name}·", search, shape=variable.shape)
    body = unfold(derived.lower(objective), meaning_in(scope), {variable: unknown})
    return _Presumed(Simplifier(derived.sheet), unknown).has(body, CONVEX if search.op == "argmin" else CONCAVE)


class _Presumed(Composition):
    def __init__(self, tidy: Simplifier, unknown: Node) -> None:
        super().__init__([unknown])
        self.tidy = tidy

    def _signs(self, node: Node, loops: Loops) -> int:
        return sign(node, lambda _: None)

    def _weight(self, node: Node, loops: Loops) -> int:
        return side(sign(node, lambda part: POSITIVE if part.is_variable else None)) or 1

    def _rules(self, node: Node) -> list[Rule]:
        return [*super()._rules(node), self._of_product]

    def _of_product(self, node: Node, side: int, loops: Loops) -> Argument | None:
        """A square written as a product, or the log of a likelihood."""
        if node.function in LOGARITHMS:
            return () if self._has_log(node.args[0], side) else None
        product = node.args[0] if node.op == "tr" else node
        if product.op == "matmul" and node.is_scalar:
            (a, left), (b, right) = (self.tidy.term(arg).split_scalars() for arg in product.args)
            scale, factor = write([a.times(b)]), write([right])
            is_square = self.tidy.visit(build.transpose(factor)) is write([left]) and self._is_affine(factor)
            return () if is_square and not self._moves(scale) and self._weight(scale, loops) == side else None
        is_square = node.op == "mul" and node.args[0] is node.args[1] and self._is_affine(node.args[0])
        return () if is_square and side == CONVEX else None

    def _has_log(self, node: Node, side: int) -> bool:
        """Whether the log of each entry is convex, or concave."""
        odds = node.args[1] if node.op == "sub" and node.args[0] is build.ONE else node
        while odds.op in ("index", "transpose", "only"):
            odds = odds.args[0]
        if score := odds.args[0] if odds.function == "sigmoid" else sigmoid_argument(self.tidy, odds):
            return not self._moves(score) or (side == CONCAVE and self._is_affine(score))
        match node.op, node.args:
            case "map", (a,) if node.function == "exp":
                return self.has(a, side)
            case "mul" | "div", (a, b):
                return self._has_log(a, side) and self._has_log(b, side if node.op == "mul" else -side)
            case "pow", (a, b) if not self._moves(b):
                return self._has_log(a, side * self._weight(b, ()))
            case ("reduce", (a,)) | ("fold", (_, _, a, _)) if node.kind in ("prod", "vcat", "hcat"):
                return self._has_log(a, side)
            case op, parts if op in (*PICKING, "index"):
                return all(self._has_log(part, side) for part in parts)
        return not self._moves(node) or self._by_form(build.entrywise("log", node), side, ()) is not None

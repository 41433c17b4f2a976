"""The chain rule through a sheet's definitions: backwards for a scalar, forwards for anything else."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from functools import cached_property
from typing import TYPE_CHECKING

from derive.algebra.simplify.terms import filled
from derive.calculus.differential import Differential
from derive.calculus.function_rules import is_activation
from derive.calculus.jacobian import Jacobian
from derive.calculus.naming import Namer
from derive.calculus.pullback import Pullback, Share
from derive.core import build
from derive.core.errors import SheetError
from derive.core.substitute import substitute
from derive.core.tree import Node

if TYPE_CHECKING:
    from derive.calculus.lowering import Lowering

# The key of the differentiated expression itself, among the names on the way to it.
ROOT = ""


class Chain:
    """The names between a variable and an expression, and how a change passes along them."""

    def __init__(self, lowering: Lowering, expression: Node, variable: Node) -> None:
        self.lowering = lowering
        self.tidy, self.cancelled = lowering.tidy, lowering.canceller.visit
        self.expression = expression
        self.variable = variable
        # Each name on the way, dependencies first, with its formula.
        self.formulas: dict[str, Node] = {}
        root = lowering.opener.visit(expression)
        # The names that have another meaning somewhere on the way, inside an at or its kin.
        self.reread = lowering.opener.unfolded_in(expression)
        if variable.op == "name":
            for name in lowering.opened.of(root, frozenset([variable.name])):
                if (typed := lowering.formula(name)) and (formula := lowering.opened_formula(name)):
                    self.reread |= lowering.opener.unfolded_in(typed)
                    if any(map(self._varies, formula.free)):
                        self.formulas[name] = formula
            if variable.name in self.reread:
                raise SheetError(
                    f"{variable.name} is computed anew inside an at, iterate, argmin or solve here, so a derivative by "
                    "it could mean two things; take the derivative inside, as in at(grad(f, u), w = …)",
                    node=variable,
                )
        self.formulas[ROOT] = root
        varying = [part for formula in self.formulas.values() for part in formula.free if self._varies(part)]
        self.tangents = {part: build.local(f"∂{part.name}", part.shape) for part in varying}
        self.back = Pullback(self.tidy, {tangent: part for part, tangent in self.tangents.items()})

    def _varies(self, part: Node) -> bool:
        return part.key == self.variable.key or (part.op == "name" and part.name in self.formulas)

    def node(self, name: str) -> Node:
        if name in (ROOT, self.variable.name):
            return self.variable if name else self.expression
        return self.lowering.sheet.node(name)

    @cached_property
    def namer(self) -> Namer:
        return Namer(self.lowering, self)

    def _out(self, name: str) -> Node | None:
        """The name, if its derivative may be written with it. The gradient of J = ‖w‖ is not left as w/J."""
        is_own = name and self.node(name) is self.expression and self.expression.is_scalar
        is_plain = is_own and self.formulas[name].op in ("map", "norm", "pow", "div", "det")
        is_plain = is_plain and not is_activation(self.tidy, self.formulas[name])
        return self.node(name) if name and not is_plain else None

    def divides(self, adjoint: Node, name: str) -> bool:
        """Whether the gradient by a name divides by that name, as it does under a logarithm."""
        return all(dict(term.factors).get(self.node(name), 0) < 0 for term in self.tidy.terms(adjoint))

    def shares(self, name: str, seed: Node, adjoint: Node) -> Iterator[tuple[str, list[Share]]]:
        """What a name passes back to each name in its formula, when the gradient by it is `seed`."""
        out = self._out(name)
        nonzero = [out] if out and self.divides(adjoint, name) else []
        linear = Differential(self.lowering, self.tangents, nonzero).of(self.formulas[name], out)
        if linear and self.tidy.terms(adjoint):
            for tangent, shares in self.back.shares(linear, seed).items():
                yield self.back.variables[tangent].name, shares

    @cached_property
    def adjoints(self) -> dict[str, Node]:
        """The gradient of a scalar expression by each name on the way back, and last by the variable."""
        found, adjoints = {ROOT: [Share(build.ONE)]}, {}
        for name in reversed(self.formulas):
            if name in found:
                named = self.namer.named_adjoint(name)
                adjoints[name] = named or self.cancelled(self.back.assemble(self.node(name), found[name]))
                for source, shares in self.shares(name, adjoints[name], adjoints[name]):
                    found.setdefault(source, []).extend(shares)
        last = found.get(self.variable.name) or [Share(filled("zeros", self.variable))]
        return {**adjoints, self.variable.name: self.cancelled(self.back.assemble(self.variable, last))}

    def forwards(self, start: Node, carry: Carry) -> dict[str, Node]:
        """The derivative of each name that changes, and last of the expression, given that of the variable."""
        found = {self.variable.name: start}
        for name in self.formulas:
            if (result := self.carried(name, found, carry)) is not None:
                found[name] = self.cancelled(result)
        return found

    def carried(self, name: str, known: dict[str, Node], carry: Carry) -> Node | None:
        """The derivative of one name, from the `known` derivatives of those in its formula; None for 0."""
        tangents = {part: tangent for part, tangent in self.tangents.items() if part.name in known}
        linear = Differential(self.lowering, tangents).of(self.formulas[name], self._out(name))
        return linear and carry(linear, {tangent: known[part.name] for part, tangent in tangents.items()})

    def as_jacobian(self, linear: Node, known: dict[Node, Node]) -> Node:
        return Jacobian(self.back, known, entry_count(self.variable)).of(linear)


# Turns a differential, and what is known of each tangent, into a derivative.
Carry = Callable[[Node, dict[Node, Node]], Node]
as_change: Carry = substitute


def entry_count(node: Node) -> Node:
    count = build.entry_count(node.shape)
    return build.mul(build.rows(node), build.cols(node)) if count.unknown else build.size_node(count)

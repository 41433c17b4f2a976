"""Writes a derivative in the sheet's own names: y - z as r, z .* (1 - z) as psi, a gradient on the way as its δ."""

from __future__ import annotations

from typing import TYPE_CHECKING

from derive.algebra.simplify.terms import Term, atom
from derive.calculus.function_rules import is_activation
from derive.calculus.lexical import base_variable
from derive.core import build
from derive.core.operations import DERIVATIVES
from derive.core.substitute import transform
from derive.core.tree import Node

if TYPE_CHECKING:
    from derive.calculus.chain import Chain
    from derive.calculus.lowering import Lowering

# No derivative is likely to repeat a longer definition word for word.
_LONGEST_FORMULA = 60


class Namer:
    def __init__(self, lowering: Lowering, chain: Chain) -> None:
        self.lowering = lowering
        self.tidy = lowering.tidy
        self.chain = chain
        self._typed = {part for formula in chain.formulas.values() for part in formula.walk()}
        self._sums: dict[frozenset, Term] = {}
        self._products: list[tuple[Term, Node]] = []
        for node, formula in self._candidates():
            terms = self.tidy.terms(formula)
            if all(base.is_scalar for term in terms for base, _ in term.factors) != node.is_scalar:
                # A scalar spread over ones has the same terms as the scalar.
                continue
            if len(terms) > 1:
                self._sums.setdefault(_key(terms), atom(node))
                self._sums.setdefault(_key([term.scaled(-1) for term in terms]), atom(node).scaled(-1))
            elif node.name in chain.formulas and len(terms[0].factors if terms else ()) > 1:
                # In w*h*(1 - h), the w*h is not the layer's output but the chain rule's factors.
                continue
            elif terms and (len(terms[0].factors) > 1 or any(base.args for base, _ in terms[0].factors)):
                self._products.append((terms[0], node))

    def named_adjoint(self, name: str) -> Node | None:
        """The gradient by a name on the way, if the sheet has a name for it or for a multiple of it."""
        for node, multiple, derivative in self.lowering.named_derivatives:
            expression, variable = derivative.args
            is_gradient = derivative.op in ("grad", "diff") and expression is self.chain.expression
            if is_gradient and variable.op == "name" and variable.name == name:
                return self.tidy.visit(build.div(node, multiple))
        return None

    def _candidates(self) -> list[tuple[Node, Node]]:
        lowering, chain = self.lowering, self.chain
        found = []
        for node, multiple, derivative in lowering.named_derivatives:
            expression, variable = derivative.args
            inner = _summed(expression)
            if inner.op != "name" or inner.name not in chain.formulas or inner is _summed(chain.expression):
                continue
            is_entrywise = variable in chain.formulas[inner.name].free and inner.shape == node.shape
            if is_entrywise and not inner.is_scalar and multiple is build.ONE:
                found.append((node, lowering.lower(derivative)))
        for definition in lowering.sheet.definitions.values():
            formula = definition.formula
            is_elsewhere = definition.node.name not in chain.formulas
            is_objective = definition.node in lowering.objectives
            if formula and is_objective and (is_elsewhere or not is_activation(self.tidy, formula)):
                continue  # The derivatives of f = sin(x) and f = exp(-x^2) are not to be written with f.
            if formula and formula.free and self.tidy.weight(formula) <= _LONGEST_FORMULA:
                is_plain = not formula.contains(*DERIVATIVES, "features")
                # A second derivative through the name of a Jacobian would have to flatten it.
                is_plain = is_plain and not (formula.op == "apply" and formula.name.startswith("jacobian("))
                if is_plain and self.tidy.visit(formula).free.keys() == formula.free.keys():
                    found.append((definition.node, formula))
        # A name that is given another value somewhere would no longer stand for its formula there.
        barred = lowering.changing | {base_variable(chain.variable).name}
        return [(node, formula) for node, formula in found if node.name not in barred]

    def named(self, node: Node) -> Node:
        opened = self.lowering.opener.calls.items()
        typed = [(body, call) for body, call in opened if body in self._typed]
        calls = {self.tidy.visit(body): call for body, call in typed if self._reads_as_its_body(call)}
        calls = {body: call for body, call in calls.items() if body.args and body.shape == call.shape}
        renamed = transform(node, lambda part: calls.get(part) or self._rename(part))
        return node if renamed is node else self.tidy.visit(renamed)

    def _reads_as_its_body(self, call: Node) -> bool:
        """Whether the call reads the same names as its inlined body, which one that rebinds names does not."""
        if self.lowering.dependencies.rebinds(call):
            return False
        return self.tidy.visit(self.lowering.opener.visit(call)).free.keys() == call.free.keys()

    def _rename(self, node: Node) -> Node:
        if not node.args or node in self._typed or node.op in DERIVATIVES:
            return node
        terms = self.tidy.terms(node)
        if len(terms) != 1:
            name = self._sums.get(_key(terms))
            return self.tidy.write([name], node) if name else node
        powers = dict(terms[0].factors)
        for product, name_node in self._products:
            is_part = all(powers.get(base, 0) / exponent >= 1 for base, exponent in product.factors)
            if is_part and (len(product.factors) > 1 or product.factors[0][0] not in self._typed):
                shorter = self.tidy.write([terms[0].times(product.raised(-1)).times(atom(name_node))], node)
                if shorter.shape.is_scalar == node.is_scalar and self.tidy.weight(shorter) < self.tidy.weight(node):
                    return shorter
        return node


def _summed(node: Node) -> Node:
    return node.args[0] if node.op == "reduce" and node.kind == "sum" else node


def _key(terms: list[Term]) -> frozenset:
    return frozenset((term.key, term.coefficient) for term in terms)

"""A sum of functions of affine forms, with enclosures of its value, gradient and Hessian."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from itertools import combinations_with_replacement

from flint import arb, arb_mat

from derive.algebra.simplify.terms import write
from derive.core import build
from derive.core.names import scratch
from derive.core.tree import Node
from derive.exact.linalg import dense
from derive.exact.numbers.reals import ONE, ZERO, Number, ball, dot, total
from derive.exact.numbers.value import Value
from derive.solve.scalarised import Scalars, places, product


class Smooth:
    """Each term reads a few affine forms. Derivatives are taken by the forms, then mapped to the unknowns."""

    def __init__(self, scalars: Scalars, node: Node, unknowns: list[Node]) -> None:
        self.scalars = scalars
        self.order = places(unknowns)
        self.forms: list[list[Number]] = []
        self._places: dict[Node, int] = {}
        # Each term's coefficient, its formula in slots, and the form in each slot.
        self.terms: list[tuple[Number, Node, dict[Node, int]]] = []
        for coefficient, factors in scalars.summands(node):
            slots: dict[Node, Node] = {}
            formula = self._in_slots(product(factors), slots)
            self.terms.append((coefficient, formula, {slot: self._places[part] for part, slot in slots.items()}))
        self.matrix = Value(len(self.forms), len(unknowns) + 1, [x for form in self.forms for x in form])
        self._linear = Value(len(self.forms), len(unknowns), [x for form in self.forms for x in form[:-1]])
        self._linear_transposed = dense.transpose(self._linear)

    def _in_slots(self, node: Node, slots: dict[Node, Node]) -> Node:
        if not self.scalars.varies(node):
            return node
        if node not in self._places:
            form = self.scalars.affine(node, self.order)
            if form is None:
                return build.rebuild(node, [self._in_slots(arg, slots) for arg in node.args])
            term = self.scalars.tidy.term(node)
            if term.coefficient not in (0, 1):
                # Tidying takes a common factor out of a form in a product, so it is taken out everywhere.
                inner = self._in_slots(write([term.scaled(1 / term.coefficient)]), slots)
                return build.mul(build.number(term.coefficient), inner)
            self._places[node] = len(self.forms)
            self.forms.append(form)
        return slots.setdefault(node, build.local(scratch("u", len(slots))))

    def _inputs(self, box: Sequence[arb]) -> list[arb]:
        return (self.matrix.enclosed() * arb_mat(len(box) + 1, 1, [*box, 1])).entries()

    def value(self, box: Sequence[arb]) -> arb:
        inputs = self._inputs(box)
        parts = [
            coefficient * self.scalars.value(formula, {slot: inputs[place] for slot, place in slots.items()})
            for coefficient, formula, slots in self.terms
        ]
        return sum(map(ball, parts), arb(0))

    def _partials(self, inputs: Sequence[Number]) -> Iterator[tuple[Number, list[tuple[int, Number]]]]:
        """For each term, its coefficient, and the place of each form that it reads with its derivative by that form."""
        for coefficient, formula, slots in self.terms:
            point = {slot: inputs[place] for slot, place in slots.items()}
            derivatives = self.scalars.values([self.scalars.derivative(formula, slot) for slot in slots], point)
            yield coefficient, list(zip(slots.values(), derivatives))

    def _gradient_by_forms(self, inputs: Sequence[Number]) -> list[Number]:
        found: list[Number] = [ZERO] * len(inputs)
        for coefficient, partials in self._partials(inputs):
            for place, derivative in partials:
                found[place] += coefficient * derivative
        return found

    def gradient(self, box: Sequence[arb]) -> list[arb]:
        derivatives = [ball(derivative) for derivative in self._gradient_by_forms(self._inputs(box))]
        return (self._linear_transposed.enclosed() * arb_mat(len(derivatives), 1, derivatives)).entries()

    def exact_gradient(self, point: Sequence[Number]) -> list[Number]:
        derivatives = self._gradient_by_forms([dot(form, (*point, ONE)) for form in self.forms])
        return [dot(column, derivatives) for column in dense.rows_of(self._linear_transposed)]

    def derivatives_along(self, point: Sequence[Number], direction: Sequence[Number]) -> list[Number]:
        """Each term's exact derivative in a direction."""
        inputs, rates = [dot(form, (*point, ONE)) for form in self.forms], [dot(form, direction) for form in self.forms]
        return [weight * total(x * rates[k] for k, x in partials) for weight, partials in self._partials(inputs)]

    def hessian(self, box: Sequence[arb]) -> arb_mat:
        inputs, derivative, linear = self._inputs(box), self.scalars.derivative, self._linear.enclosed().tolist()
        weighted = [[arb(0)] * len(box) for _ in inputs]
        for coefficient, formula, slots in self.terms:
            pairs = list(combinations_with_replacement(slots, 2))
            point = {slot: inputs[place] for slot, place in slots.items()}
            seconds = self.scalars.values([derivative(derivative(formula, a), b) for a, b in pairs], point)
            for (a, b), second in zip(pairs, seconds):
                factor = ball(coefficient * second)
                for row, other in dict.fromkeys([(slots[a], slots[b]), (slots[b], slots[a])]):
                    weighted[row] = [x + factor * y for x, y in zip(weighted[row], linear[other])]
        return self._linear_transposed.enclosed() * arb_mat(weighted)

"""The rules by hand for a vector variable: a scalar has a gradient, and a column has a Jacobian."""

from __future__ import annotations

from collections.abc import Callable

from derive.algebra.simplify.as_written import letters_of, plus, product, transposed, unsigned
from derive.algebra.simplify.terms import filled, write
from derive.calculus.lowering import selected
from derive.calculus.working.hand_operator import Operator
from derive.core import build, declared
from derive.core.build import ONE, TWO
from derive.core.operations import SPREADING
from derive.core.tree import Node


class ByVector(Operator):
    def open(self, node: Node) -> Node:
        return build.make("grad" if node.is_scalar else "jacobian", node, self.variable)

    def scaled(self, factor: Node, change: Node, part: Node) -> Node:
        if factor.is_scalar:
            return product(factor, change)
        return product(factor, transposed(change)) if part.is_scalar else product(build.make("diag", factor), change)

    def weighted(self, weights: Node, vector: Node) -> Node:
        return product(transposed(self.later(vector)), weights)

    def later(self, node: Node) -> Node:
        change = super().later(node)
        if change not in self.opened and unsigned(change)[1].op != "eye":
            self.because(build.compare("=", self.open(node), change))
        return change

    def linear(self, node: Node, inner: Callable[[Node], Node]) -> Node | None:
        if node.op == "div" and node.shape.is_column and not node.is_scalar and all(map(self.varies, node.args)):
            scalars, rest = self.tidy.term(node).split_scalars()
            if not self.varies(direction := write([rest], node)):
                return self.scaled(direction, inner(length := write([scalars])), length)
        is_over_entries = node.op == "fold" and self._vectorised(node)
        return super().linear(node, inner) if node.shape.is_column and not is_over_entries else None

    def linear_in_matrices(self, node: Node, varying: list[Node], inner: Callable[[Node], Node]) -> Node | None:
        if node.op != "matmul" or node.is_scalar or varying != [node.args[1]]:
            return None
        return product(node.args[0], inner(node.args[1]))

    def by_rule(self, node: Node, out: Node) -> Node | None:
        if not node.shape.is_column:
            return None
        match node.op, node.args:
            case "pow", (base, exponent) if base.op == "norm" and exponent is TWO:
                return self._through(base.args[0], base.args[0], TWO, "gradient of a squared norm")
            case "norm", (u,):
                return self._through(u, u, build.div(ONE, node), "gradient of a norm")
            case "matmul", _:
                return self._form(node) if node.is_scalar else None
            case "reduce", (terms,) if node.kind == "sum":
                return self._sum_of_entries(terms)
            case "apply", _:
                return self._of_declared(node)
            case "fold", _:
                vector = self._vectorised(node)
                return vector and self._sum_of_entries(vector)
        return super().by_rule(node, out) if node.op in (*SPREADING, "call") else None

    def _through(self, u: Node, gradient: Node, factor: Node, name: str) -> Node | None:
        """The chain rule, for a function of the vector u whose gradient by u is `factor*gradient`."""
        if not u.shape.is_column or u.is_scalar:
            return None
        self.because(name if u is self.variable else f"{name} and the chain rule")
        return product(factor, transposed(self.later(u)), gradient)

    def _of_declared(self, node: Node) -> Node | None:
        signature = self.lowering.sheet.signatures[declared.split_name(node.name)[0]]
        varying = [(k, arg) for k, arg in enumerate(node.args) if self.varies(arg)]
        if not all(arg.shape.is_column for _, arg in varying):
            return None
        self.because("chain rule")
        rates = [(declared.derivative(node, signature, k), arg) for k, arg in varying]
        if node.is_scalar:
            return plus(self.scaled(g, self.later(u), u) if u.is_scalar else self.weighted(g, u) for g, u in rates)
        return plus(self.scaled(j, self.later(u), u) if u.is_scalar else product(j, self.later(u)) for j, u in rates)

    def _form(self, node: Node) -> Node | None:
        """The gradient of uᵀAv, where A is constant."""
        first, *middle, last = letters_of(node)
        u, v = transposed(first), last
        if any(map(self.varies, middle)) or not (u.shape.is_column and v.shape.is_column):
            return None
        flipped = [self.tidy.visit(build.transpose(letter)) for letter in reversed(middle)]
        if not (self.varies(u) and self.varies(v)):
            varying, weights = (u, product(*middle, v)) if self.varies(u) else (v, product(*flipped, u))
            if self.behind(varying).op in ("map", "apply_each"):
                return self._sum_of_entries(build.mul(weights, varying))
            return self._through(varying, weights, ONE, "gradient of a linear form")
        is_plain = u is v is self.variable and [letter.op for letter in middle] == ["name"]
        is_plain = is_plain and not self.tidy.is_symmetric(middle[0])
        if u is not v or is_plain:
            flipped = [build.transpose(middle[0])] if is_plain else flipped
            self.because("gradient of a quadratic form" if is_plain else "product rule")
            return plus(
                [product(transposed(self.later(u)), *middle, v), product(transposed(self.later(v)), *flipped, u)]
            )
        if not middle:
            return self._through(u, u, TWO, "gradient of a squared norm")
        matrix = product(*middle)
        if not self.tidy.is_symmetric(matrix):
            both = build.add(matrix, product(*flipped))
            return self._through(u, product(both, u), ONE, "gradient of a quadratic form")
        line = self._through(u, product(*middle, u), TWO, "gradient of a quadratic form")
        self.because(matrix, " is symmetric")
        return line

    def _vectorised(self, loop: Node) -> Node | None:
        """The terms of a sum over the variable's own entries, as a vector."""
        index, source, body, condition = loop.args
        if loop.kind != "sum" or not body.is_scalar or build.index(self.variable, index) not in set(body.walk()):
            return None
        terms = self.tidy.visit(build.fold("vcat", index, source, body, condition))
        return None if terms.contains("fold") or any(u.is_scalar for u in self._operands(terms)) else terms

    def _sum_of_entries(self, terms: Node) -> Node | None:
        """The gradient of Σ g(uᵢ) is Jᵀg′(u), where J is the Jacobian of u."""
        vectors = list(dict.fromkeys(self._operands(terms)))
        if not terms.shape.is_column or any(u.is_scalar for u in vectors):
            return None
        parts = []
        for u in vectors:
            entrywise = _EntryByEntry(self, u, vectors)
            derivative = entrywise.rewritten(terms)
            if entrywise.is_stuck:
                return None
            derivative = product(derivative, filled("ones", u)) if derivative.is_scalar else derivative
            parts.append((u, derivative, entrywise.reasons))
        self.because("entry by entry" if vectors == [self.variable] else "chain rule, entry by entry")
        self.reasons.update({reason: None for *_, reasons in parts for reason in reasons if "σ" in str(reason[0])})
        return plus(product(transposed(self.later(u)), derivative) for u, derivative, _ in parts)

    def _operands(self, node: Node) -> list[Node]:
        """What varies in a formula that is taken entry by entry."""
        if not self.varies(node):
            return []
        meaning = self.behind(node)
        if meaning is not node and not node.is_scalar and (response := self.sigmoid_of(node)):
            return self._operands(response)
        if meaning.op not in SPREADING or node.is_scalar or self.softmax_of(node) or self._is_affine(meaning):
            return [node]
        return [u for arg in meaning.args for u in self._operands(arg)]

    def _is_affine(self, node: Node) -> bool:
        """Whether it is a matrix times a vector, plus or minus something."""
        return node.op in ("add", "sub") and any(arg.op == "matmul" and self.varies(arg) for arg in node.args)


class ByColumn(ByVector):
    """For one column or row of a matrix. Only scalars are left open, as no node is the Jacobian by a column."""

    def open(self, node: Node) -> Node:
        return selected(build.make("grad", node, self.variable.args[0]), self.variable)

    def value(self, node: Node) -> Node:
        return self.lowering.gradient(self.lowering.lower(node), self.variable)

    def varies(self, node: Node) -> bool:
        return super().varies(node) if node.is_scalar else not self.chain.tangents.keys().isdisjoint(node.free)

    def is_affine(self, node: Node) -> bool:
        return node.is_scalar and node.op == "matmul" and not self.varies(self.value(node)) or super().is_affine(node)

    def by_rule(self, node: Node, out: Node) -> Node | None:
        is_plain = node.op in SPREADING and all(arg.is_scalar and arg.op != "norm" for arg in node.args)
        return super().by_rule(node, out) if is_plain else None


class _EntryByEntry(Operator):
    """The derivative of each entry of a formula by the same entry of the vector u, with the other vectors fixed."""

    def __init__(self, outer: ByVector, u: Node, vectors: list[Node]) -> None:
        super().__init__(outer.lowering, outer.chain.expression, outer.variable)
        self.u, self.vectors = u, vectors

    def open(self, node: Node) -> Node:
        return node

    def varies(self, node: Node) -> bool:
        if node in self.vectors:
            return node is self.u
        response = self.sigmoid_of(node) if node.op == "name" else None
        return super().varies(node) and any(map(self.varies, [response] if response else self.behind(node).args))

    def spread_over(self, change: Node, part: Node, whole: Node) -> Node:
        return change

    def rewritten(self, node: Node) -> Node:
        return ONE if node is self.u else super().rewritten(node)

    def later(self, node: Node) -> Node:
        return self.rewritten(node)

    def looked_up(self, node: Node) -> Node:
        self.is_stuck = True
        return node

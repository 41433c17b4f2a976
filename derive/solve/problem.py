"""A search node as a function of its variable alone, that can be evaluated, differentiated or written out."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from functools import cache, cached_property, reduce

from derive.algebra.properties.degree import degree, named
from derive.core import build
from derive.core.build import ONE, entrywise, sub
from derive.core.by_cases import has_join, made_total, with_join_opened
from derive.core.errors import Unsettled
from derive.core.names import is_scratch, scratch
from derive.core.operations import APPLICATIONS, LIMITING
from derive.core.substitute import fresh_local, transform, unfold
from derive.core.tree import Node
from derive.exact.interpreter import Interpreter
from derive.exact.linalg import dense
from derive.exact.numbers import elementary
from derive.exact.numbers.reals import ZERO, Number
from derive.exact.numbers.value import BALL, Value
from derive.solve.logarithms import normalised
from derive.solve.scalarised import Scalars
from derive.solve.splines import with_ramps


def entry_labels(variable: Node, rows: int, cols: int) -> list[Node]:
    return [variable] if rows * cols == 1 else [build.entry(variable, i, j) for i in range(rows) for j in range(cols)]


class Problem:
    """`body` is the objective, or the left side minus the right. It reads the variable as the local `unknown`."""

    def __init__(self, interpreter: Interpreter, node: Node, bindings: Mapping[Node, Value]) -> None:
        self.interpreter, self.node, self.bindings = interpreter, node, bindings
        self.variable = node.args[0]
        self.domain = node.domain
        # The word for the values that it may take.
        self.kind: str = node.domain or "real"
        # How messages and steps write the variable, and the objective.
        self.label, self.subject = node.args[:2]
        # A search inside another for the same name still reads the outer unknown.
        self.unknown = fresh_local(scratch(self.variable.name), node, *bindings, shape=self.variable.shape)
        self.body = self.opened(reduce(sub, node.args[1:]))
        if self.body.contains(*LIMITING) and all(bound.op == "local" for bound in bindings) and not interpreter.values:
            closed = interpreter.derived.integrals.closed(
                build.make("argmin", self.unknown, self.body, domain=self.domain)
            )
            if all(interpreter.holds(test, bindings) for test in closed.conditions):
                self.body = closed.formula.args[1]
        self._degrees: dict[Node, float] = {}

    def opened(self, node: Node) -> Node:
        """The node with its definitions unfolded, and with `unknown` in place of the variable."""
        bound = {variable.name for variable in self.bindings if variable.op == "name"}

        def meaning(name: str) -> Node | None:
            formula = None if name in bound or name in self.interpreter.values else self.interpreter.meaning(name)
            return formula if formula and formula.free else None

        return unfold(node, meaning, {self.variable: self.unknown})

    @cached_property
    def size(self) -> tuple[int, int]:
        sides = (self.interpreter.value(side(self.variable), self.bindings) for side in (build.rows, build.cols))
        rows, cols = (elementary.whole_number(side.cells[0], "a size") for side in sides)
        dense.check_entries(rows, cols)
        return rows, cols

    @property
    def count(self) -> int:
        return self.size[0] * self.size[1]

    @cached_property
    def labels(self) -> list[Node]:
        return entry_labels(self.variable, *self.size)

    @cached_property
    def inputs(self) -> list[Value]:
        """The values of the body's other variables."""
        others = [part for part in self.body.free if part.name != self.unknown.name]
        return [self.interpreter.value(part, self.bindings) for part in others]

    @property
    def has_symbols(self) -> bool:
        return any(value.is_formula for value in self.inputs) or self.body.contains(*APPLICATIONS)

    def at(self, node: Node, point: Sequence[Number] | None = None) -> Value:
        """The node's value with the unknown at the point, or at the origin."""
        value = Value(*self.size, [ZERO] * self.count if point is None else point)
        return self.interpreter.value(node, {**self.bindings, self.unknown: value})

    def require_value(self, point: Sequence[Number]) -> None:
        """Raises Undefined where what was typed has no value. `body` has lost the guards of its derivatives."""
        for side in self.node.args[1:]:
            self.interpreter.value(side, {**self.bindings, self.variable: Value(*self.size, point)})

    def derivative(self, kind: str, node: Node) -> Node:
        return self.interpreter.derived.lower(build.make(kind, node, self.unknown))

    def varies(self, node: Node) -> bool:
        return any(part.name == self.unknown.name for part in node.free)

    def degree(self, node: Node) -> float:
        """A bound on the node's degree in the variable; infinite if it is not written as a polynomial."""
        return degree(node, named(self.unknown.name), self._degrees)

    def written_out(self, node: Node) -> tuple[Scalars, list[Node]]:
        """Each entry of the node as a formula in the entries of the variable."""
        if any(value.kind >= BALL for value in self.inputs):
            raise Unsettled("a search that is not linear or quadratic can be certified only in a short iteration")
        definitions = self.interpreter.sheet.definitions
        givens = [definitions[part.name].given for part in self.body.free if part.name in definitions]
        typed = [part for root in (self.body, *givens) if root for part in root.walk()]
        has_decimals = any(part.op == "number" and part.digits for part in typed)
        depth = sum(is_scratch(bound.name) for bound in self.bindings)
        scalars = Scalars(self.labels, self.domain, has_decimals, depth)
        node = self._with_all_branches(node)
        cells = self.at(transform(node, self._by_signs), scalars.symbols).cells
        return scalars, [normalised(scalars, scalars.read(cell, with_ramps)) for cell in cells]

    def written_equations(self) -> tuple[Scalars, list[Node]]:
        return self.written_out(self.body)

    def within_limits(self, point: Value, directions: Value) -> list[list[Number]] | None:
        """The members of a family of solutions that constraints leave; None if there are no constraints."""
        return None

    def _by_signs(self, node: Node) -> Node:
        """A comparison rewritten by `sign`, which has a formula in symbols where it has none; else the node."""
        if node.op == "logic" and self.varies(node) and all(part.is_scalar for part in node.args):
            truths = [entrywise("abs", entrywise("sign", part)) for part in node.args]
            joined = reduce(lambda a, b: build.mul(a, b) if node.kind == "and" else entrywise("max", a, b), truths)
            return sub(ONE, joined) if node.kind == "not" else joined
        if node.op != "compare" or not self.varies(node):
            return node
        a, b = node.args[:: -1 if node.relation in ("<", ">=") else 1]
        holds = entrywise("abs" if node.relation in ("=", "!=") else "relu", entrywise("sign", sub(a, b)))
        return sub(ONE, holds) if node.relation in ("=", "<=", ">=") else holds

    def _with_all_branches(self, node: Node) -> Node:
        """A formula in symbols holds both branches, so each is given a value everywhere."""

        @cache
        def visit(part: Node) -> Node:
            if not self.varies(part) and not part.reads_locals:
                return part
            part = made_total(part) if part.op == "cases" else part
            return build.rebuild(part, [visit(arg) for arg in part.args])

        if not node.contains("cases"):
            return node
        return visit(transform(node, lambda part: with_join_opened(part) if has_join(part) else part))

"""The logarithm of a product, as a sum."""

from __future__ import annotations

from collections.abc import Callable

from derive.algebra.properties.conditions import Requirement
from derive.algebra.simplify.log_laws import by_log_law, has_log_law
from derive.algebra.simplify.simplifier import Simplifier
from derive.algebra.simplify.terms import UNIT, atom, collect, write
from derive.core import build
from derive.core.tree import Node

Loops = tuple[Node, ...]


class LogExpander:
    """`positive` collects the tests that the expansion rests on: each factor must be positive."""

    def __init__(self, tidy: Simplifier, varies: Callable[[Node], bool]) -> None:
        self.tidy, self.varies = tidy, varies
        self.positive: list[Node] = []

    def expanded(self, node: Node, loops: Loops = ()) -> Node:
        """The node with each logarithm that holds the unknown expanded."""
        if not self.varies(node):
            return node
        if node.function == "log":
            return self._logarithm(node.args[0], loops)
        inner = (*loops, node) if node.op == "fold" else loops
        return build.rebuild(node, [self.expanded(arg, inner) for arg in node.args])

    def _logarithm(self, node: Node, loops: Loops) -> Node:
        term = self.tidy.term(node)
        varying = [(base, power) for base, power in term.factors if self.varies(base)]
        # log(2πσ²) stays whole, as textbooks leave it.
        is_whole = len(varying) < 2 and not any(has_log_law(base) for base, _ in varying)
        is_whole = is_whole and (all(power == 1 for _, power in varying) or build.PI in dict(term.factors))
        rest, apart = term.split(b for b, _ in term.factors if is_whole or not (self.varies(b) or b.op == "pow"))
        parts = []
        if rest != UNIT:
            power = -1 if rest.coefficient.numerator == 1 and all(k < 0 for _, k in rest.factors) else 1
            parts.append(atom(self._plain(write([rest.raised(power)]), loops)).scaled(power))
        for base, power in apart.factors:
            parts += [part.scaled(power) for part in self.tidy.terms(self._of_factor(base, loops))]
        return write(collect(parts), node)

    def _of_factor(self, base: Node, loops: Loops) -> Node:
        inner = (*loops, base) if base.op == "fold" else loops
        return by_log_law(base, lambda x: self._logarithm(x, inner)) if has_log_law(base) else self._plain(base, loops)

    def _plain(self, factor: Node, loops: Loops) -> Node:
        term = self.tidy.term(factor)
        factorials, rest = term.split(base for base, _ in term.factors if base.function == "factorial")
        tests = [build.compare(">=", base.args[0], build.ZERO) for base, _ in factorials.factors]
        tests.append(build.compare(">", write([rest.scaled(term.coefficient)]), build.ZERO))
        self.positive += [Requirement(test, loops).over_loops() for test in tests]
        return build.entrywise("log", factor)

"""Writes an expression out entry by entry, with a slot for each number that an earlier line gives.

A part that would crowd the line, or that has a method of its own, is handed back to the planner for a step of its own.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import reduce
from typing import TYPE_CHECKING

from derive.core import build
from derive.core.caching import cached_method
from derive.core.errors import Unsettled
from derive.core.idioms import extreme_position, extreme_sought
from derive.core.operations import OPS, SPREADING
from derive.core.tree import WEIGHTED_LOG, Node
from derive.explain.worked.counting import counted, say_whether, say_which, selected, without_switches, work_sides
from derive.explain.worked.crowding import (
    LINE_COST,
    MOST_TERMS,
    entry_cost,
    is_worked_first,
    needs_own_line,
    total_of_mean,
)
from derive.explain.worked.numerals import laid_out, literal, visible
from derive.explain.worked.quantity import Quantity
from derive.explain.worked.scope import Scope, loop_values
from derive.explain.worked.worked_cases import branch_of_entry

if TYPE_CHECKING:
    from derive.explain.worked.planner import Planner

_MOST_COMPARED = 4
_MOST_DATA = 20
_CONSTANT = frozenset({"number", "pi", "eye", "ones", "zeros", "span", "rows", "cols"})


class Expander:
    """Makes templates: expressions in scalars, with a slot for each number. Positions count from 0."""

    def __init__(self, planner: Planner) -> None:
        self.planner = planner
        self._scopes: dict[tuple[Node, Node, Scope], Scope] = {}

    def entry(self, node: Node, scope: Scope, i: int = 0, j: int = 0) -> Node:
        """Entry (i, j) of a part of a formula: a slot if the part has a step of its own, else written out."""
        if node.is_scalar:
            i = j = 0
        if node.is_variable:
            return self._variable(node, scope, i, j)
        if (number := literal(node)) is not None:
            return number
        if self._has_own_step(node, scope):
            return self._slot(node, scope, i, j)
        if node.op == "compare" and not scope.value(node).is_formula:
            self._say_selected(node, scope)
            truth = self._truth(node, scope, i, j)
            if node.is_scalar:
                say_whether(self.planner, node, scope)
            return truth
        return self.expanded(node, scope, i, j)

    def expanded(self, node: Node, scope: Scope, i: int = 0, j: int = 0) -> Node:
        """Entry (i, j), with at least the outermost operation written out."""
        return self._variable(node, scope, i, j) if node.is_variable else RULES[node.op](self, node, scope, i, j)

    def whole(self, node: Node, scope: Scope) -> Node:
        """The formula with whole matrices put in. Expand an entry first, so that its parts have their steps."""
        if node.is_scalar or self.is_ready(node, scope) or node.op not in {*SPREADING, "matmul"} - {"cases"}:
            return laid_out(*scope.size(node), lambda i, j: self.entry(node, scope, i, j))
        # The entries of ABv were written from a rounded Bv, so this line must quote the same numbers.
        grouped = self.regrouped(node, scope)
        if grouped.op == "matmul" and grouped is not node and self.planner.knows(grouped.args[1], scope):
            node = node if self.planner.quantity(grouped.args[1], scope).stays_exact else grouped
        parts = [self.whole(arg, scope) for arg in node.args]
        return build.times(*parts) if node.op == "matmul" else build.rebuild(node, parts)

    def is_ready(self, node: Node, scope: Scope) -> bool:
        """Whether the node's entries can be copied from earlier lines, with no arithmetic."""
        if node.is_variable or node.op in _CONSTANT or literal(node) or self._has_own_step(node, scope):
            return True
        if node.op == "diag" or (node.op == "div" and all(arg.is_integer for arg in node.args)):
            return True
        if node.op == "index":
            return self.is_ready(node.args[0], scope)
        return OPS[node.op].rearranges and all(self.is_ready(arg, scope) for arg in node.args)

    def regrouped(self, node: Node, scope: Scope) -> Node:
        """A product as it is done by hand: scalar factors in front, and A(Bv) for (AB)v."""
        if node.op != "matmul":
            return node
        (left, right), knows = node.args, self.planner.knows
        for side, operand in enumerate(node.args):
            matrices = [arg for arg in operand.args if not arg.is_scalar]
            is_scaled = operand.op in ("neg", "mul") or operand.op == "div" and operand.args[1].is_scalar
            if is_scaled and len(matrices) == 1 and not knows(operand, scope):
                product = build.rebuild(node, [matrices[0], right] if side == 0 else [left, matrices[0]])
                return build.rebuild(operand, [arg if arg.is_scalar else product for arg in operand.args])
        if left.op == "matmul" and right.shape.is_column and not left.shape.is_row and not knows(left, scope):
            return self.regrouped(build.make("matmul", left.args[0], build.make("matmul", left.args[1], right)), scope)
        return node

    @cached_method
    def loop(self, node: Node, scope: Scope) -> Sequence[Node | int]:
        """The values that a fold's index takes."""
        variable, source, _, condition = node.args
        return loop_values(variable, source, condition, scope)

    def body_scope(self, node: Node, scope: Scope, iteration: int) -> Scope:
        """The scope of a fold's body in the given iteration."""
        value = self.loop(node, scope)[iteration]
        key = (node.args[0], build.number(value) if isinstance(value, int) else value, scope)
        if key not in self._scopes:
            self._scopes[key] = scope.within(scope.alias(*key[:2]))
            self._scopes[key].is_in_loop = True
        return self._scopes[key]

    def element(self, node: Node, scope: Scope, i: int, j: int) -> tuple[Node, Scope, int, int]:
        """Where an entry of a comprehension comes from: the innermost body, its scope, and the entry of that."""
        while node.op == "fold" and node.kind in ("vcat", "hcat"):
            axis, count = int(node.kind == "hcat"), len(self.loop(node, scope))
            extent = self.body_scope(node, scope, 0).size(node.args[2])[axis]
            if extent * count != scope.size(node)[axis]:
                raise Unsettled("the blocks differ in size", node=node)
            iteration, offset = divmod((i, j)[axis], extent)
            node, scope = node.args[2], self.body_scope(node, scope, iteration)
            i, j = (i, offset) if axis else (offset, j)
        return node, scope, i, j

    def _has_own_step(self, node: Node, scope: Scope) -> bool:
        return self.planner.has_method(node, scope) or (node.op not in _CONSTANT and self.planner.knows(node, scope))

    def _slot(self, node: Node, scope: Scope, i: int, j: int) -> Node:
        return self.planner.slots.entry(self.planner.quantity(node, scope), i, j)

    def _variable(self, node: Node, scope: Scope, i: int, j: int) -> Node:
        binding = scope.binding(node)
        if binding and not isinstance(binding.source, Quantity):
            return self._operand(*binding.source, i, j)
        if (shown := scope.shown(node)).op == "number":
            return shown
        if not binding and (node.op == "local" or scope.derived.meaning(node.name) is None):
            return build.entry(node, i, j)
        return self._slot(node, scope, i, j)

    def _operand(self, node: Node, scope: Scope, i: int, j: int) -> Node:
        """An entry that is used many times, so it is worked out first."""
        if self.is_ready(node, scope):
            return self.entry(node, scope, i, j)
        if node.op == "transpose":
            return self._operand(node.args[0], scope, j, i)
        return self._slot(node, scope, i, j)

    def _entrywise(self, node: Node, scope: Scope, i: int, j: int) -> Node:
        first = node.args[0]
        if node.op == "pow" and first.op == "norm" and node.args[1] is build.TWO and not self.is_ready(first, scope):
            return self._squares(first.args[0], scope)
        # An inner product or a length that divides is often met again, so it gets a line of its own.
        is_ratio = node.op == "div" and _is_measure(node.args[1]) and not scope.value(node).is_formula

        def part(arg: Node) -> Node:
            if is_ratio and _is_measure(arg):
                if arg.op == "mul":
                    return build.mul(*map(part, arg.args))
                return self._slot(*((arg.args[0], called(arg, scope)) if arg.op == "call" else (arg, scope)), 0, 0)
            if needs_own_line(self, arg, node, scope):
                return self._slot(arg, scope, *((0, 0) if arg.is_scalar else (i, j)))
            return self.entry(arg, scope, i, j)

        return without_switches(node, [part(arg) for arg in node.args])

    def _product(self, node: Node, scope: Scope, i: int, j: int) -> Node:
        regrouped = self.regrouped(node, scope)
        if regrouped is not node:
            return self.entry(regrouped, scope, i, j)
        left, right = node.args
        if node.is_scalar and left.op == "transpose" and left.args[0] is right:
            return self._squares(right, scope)
        count, operand = scope.size(left)[1], self._operand

        def term(k: int) -> Node:
            factors = [operand(left, scope, i, k), operand(right, scope, k, j)]
            # A vector of ones only adds up, or repeats.
            kept = [factor for factor, side in zip(factors, node.args) if build.flipped(side).op != "ones" != side.op]
            return reduce(build.mul, kept or factors)

        return _reduction("add", count, term)

    def _truth(self, node: Node, scope: Scope, i: int, j: int) -> Node:
        """A comparison inside a formula is put in as 1 or 0, once its sides are known."""
        work_sides(self.planner, node, scope)
        return build.number(scope.integers(node)[i * scope.size(node)[1] + j])

    def _cases(self, node: Node, scope: Scope, i: int, j: int) -> Node:
        if scope.value(node.args[0]).is_formula:
            raise Unsettled("the case depends on a symbol", node=node)
        return self.entry(branch_of_entry(self.planner, node, scope, i, j), scope, i, j)

    def _comparison(self, node: Node, scope: Scope, i: int, j: int) -> Node:
        is_plain = node.relation in ("=", "!=") and not scope.value(node).is_formula
        return (self._truth if is_plain else self._entrywise)(node, scope, i, j)

    def _over_entries(self, summed: Node, scope: Scope, op: str, term: Callable[[Node], Node]) -> Node:
        rows, cols = scope.size(summed)
        read = self._slot if is_worked_first(self, summed, scope) else self.entry
        if read == self._slot and (inner := _squared_or_absolute(summed)) and not self.is_ready(inner, scope):
            # The errors get a line, and their squares go straight into the sum.
            self.planner.quantity(inner, scope)
            read = self.entry
        # Dots cannot stand for data, which follow no rule.
        is_data = (
            summed.op == "name" and scope.derived.meaning(summed.name) and self.planner.quantity(summed, scope).typed
        )
        most = _MOST_DATA if is_data else MOST_TERMS
        return _reduction(op, rows * cols, lambda k: term(read(summed, scope, *divmod(k, cols))), most)

    def _squares(self, vector: Node, scope: Scope) -> Node:
        return self._over_entries(vector, scope, "add", lambda entry: build.power(entry, build.TWO))

    def _norm(self, node: Node, scope: Scope, *_: int) -> Node:
        return build.entrywise("sqrt", self._squares(node.args[0], scope))

    def _reduce(self, node: Node, scope: Scope, *_: int) -> Node:
        if (selection := counted(node, scope)) and not scope.value(node).is_formula:
            return build.number(say_which(self.planner, selection))
        return self._over_entries(node.args[0], scope, node.kind, lambda entry: entry)

    def _trace(self, node: Node, scope: Scope, *_: int) -> Node:
        return _reduction("add", scope.size(node.args[0])[0], lambda k: self._operand(node.args[0], scope, k, k))

    def _fold(self, node: Node, scope: Scope, i: int, j: int) -> Node:
        if best := extreme_sought(node):
            vector = best.args[0]
            is_listed = vector.op in ("fold", "matrix") and not self.planner.knows(vector, scope)
            read = self.expanded if is_listed and scope.size(vector)[0] <= _MOST_COMPARED else self._operand
            entries = laid_out(*scope.size(vector), lambda k, _: read(vector, scope, k, 0))
            return extreme_position(best.kind, entries) if entries.op == "matrix" else build.ONE
        if (selection := counted(node, scope)) and not scope.value(node).is_formula:
            return build.number(say_which(self.planner, selection))
        self._say_selected(node, scope)
        if node.kind in ("vcat", "hcat"):
            return self.entry(*self.element(node, scope, i, j))
        body, count = node.args[2], len(self.loop(node, scope))

        def term(iteration: int) -> Node:
            inner = self.body_scope(node, scope, iteration)
            is_long = count > 1 and min(count, MOST_TERMS) * entry_cost(self, body, inner) > 2 * LINE_COST
            return (self._slot if is_long else self.entry)(body, inner, i, j)

        return _reduction(node.kind, count, term)

    @cached_method
    def _say_selected(self, node: Node, scope: Scope) -> None:
        if selection := selected(node, scope):
            say_which(self.planner, selection)

    def _call(self, node: Node, scope: Scope, i: int, j: int) -> Node:
        if node.name == WEIGHTED_LOG:
            return build.rebuild(
                node, [self.entry(arg, scope) if k and k % 2 == 0 else arg for k, arg in enumerate(node.args)]
            )
        if total := total_of_mean(node):
            rows, cols = scope.size(total.args[0])
            return build.div(self.entry(total, scope), build.number(rows * cols))
        return self.entry(node.args[0], called(node, scope), i, j)

    def _index(self, node: Node, scope: Scope, i: int, j: int) -> Node:
        for selector in node.args[1:]:
            self._say_selected(selector, scope)
            if extreme_sought(selector):
                self.planner.quantity(selector, scope)
        row, column = (
            position if selector is build.ALL else scope.integers(selector)[position] - 1
            for selector, position in zip(node.args[1:], (i, j))
        )
        return self.entry(node.args[0], scope, row, column)

    def _blocks(self, node: Node, scope: Scope, i: int, j: int) -> Node:
        position, axis = [i, j], int(node.op == "hcat")
        for block in node.args[:-1]:
            extent = scope.size(block)[axis]
            if position[axis] < extent:
                return self.entry(block, scope, *position)
            position[axis] -= extent
        return self.entry(node.args[-1], scope, *position)

    def _diag(self, node: Node, scope: Scope, i: int, j: int) -> Node:
        position = (i, 0) if scope.size(node.args[0])[1] == 1 else (0, i)
        return self._operand(node.args[0], scope, *position) if i == j else build.ZERO

    def _count(self, node: Node, scope: Scope, i: int, _: int) -> Node:
        if node.op != "span" and node.args[0].op == "index":
            for selector in node.args[0].args[1:]:
                self._say_selected(selector, scope)
        return build.number(scope.integers(node.args[0] if node.op == "span" else node)[0] + i)


def called(node: Node, scope: Scope) -> Scope:
    """The scope of the body of a `call`, with its parameters bound."""
    return scope.within(*[scope.alias(parameter, argument) for parameter, argument in node.bindings])


def _is_measure(node: Node) -> bool:
    """Whether it is an inner product, a length, or a product of those."""
    if node.op == "mul":
        return all(map(_is_measure, node.args))
    return node.is_scalar and (node.op in ("matmul", "norm") or (node.is_built_in and node.name == "dot"))


def _squared_or_absolute(node: Node) -> Node | None:
    return node.args[0] if node.function == "abs" or (node.op == "pow" and node.args[1] is build.TWO) else None


def _reduction(op: str, count: int, term: Callable[[int], Node], most: int = MOST_TERMS) -> Node:
    """A sum, product, maximum or minimum, with dots for the middle of a long one."""
    terms: Sequence[Node] = [build.dots() if k is None else term(k) for k in visible(count, most)]
    if op in ("max", "min"):
        return build.make("reduce", build.matrix(terms, len(terms)), kind=op) if count > 1 else terms[0]
    if op == "prod":
        return reduce(build.mul, terms) if terms else build.ONE
    return reduce(build.add, terms) if terms else build.ZERO


RULES: dict[str, Callable[[Expander, Node, Scope, int, int], Node]] = {
    **dict.fromkeys(SPREADING, Expander._entrywise),
    **dict.fromkeys(("number", "pi"), lambda _, node, *__: node),
    **dict.fromkeys(("hcat", "vcat"), Expander._blocks),
    **dict.fromkeys(("rows", "cols", "span"), Expander._count),
    "compare": Expander._comparison,
    "cases": Expander._cases,
    "matmul": Expander._product,
    "norm": Expander._norm,
    "reduce": Expander._reduce,
    "tr": Expander._trace,
    "fold": Expander._fold,
    "call": Expander._call,
    "index": Expander._index,
    "diag": Expander._diag,
    "diagonal": lambda expander, node, scope, i, _: expander.entry(node.args[0], scope, i, i),
    "transpose": lambda expander, node, scope, i, j: expander.entry(node.args[0], scope, j, i),
    "vec": lambda expander, node, scope, i, _: expander.entry(
        node.args[0], scope, *divmod(i, scope.size(node.args[0])[0])[::-1]
    ),
    "only": lambda expander, node, scope, *_: expander.entry(node.args[0], scope),
    "matrix": lambda expander, node, scope, i, j: expander.entry(node.args[i * node.columns + j], scope),
    "eye": lambda _, __, ___, i, j: build.number(int(i == j)),
    "ones": lambda *_: build.ONE,
    "zeros": lambda *_: build.ZERO,
}

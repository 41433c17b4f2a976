"""Writes an expression out entry by entry, with a slot for each number that an earlier line gives.

A part that would crowd the line, or that has a method of its own, is handed back to the planner for a step of its own.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import reduce
from typing import TYPE_CHECKING

from derive.core import build
from derive.core.errors import Unsettled
from derive.core.operations import OPS, SPREADING
from derive.core.tree import Node
from derive.explain.worked.numerals import laid_out, literal, visible
from derive.explain.worked.quantity import Quantity
from derive.explain.worked.surroundings import Surroundings, turns

if TYPE_CHECKING:
    from derive.explain.worked.planner import Planner

MOST_TERMS = 10
# Roughly the nodes that fit on a line.
_LINE_COST = 44
_SMALL_COST = 5
_CONSTANT = frozenset({"number", "pi", "eye", "ones", "zeros", "span", "rows", "cols"})
_SUMMING = frozenset({"matmul", "reduce", "norm", "tr", "fold"})


class Speller:
    def __init__(self, planner: Planner) -> None:
        self.planner = planner
        self._turns: dict[tuple[Node, Surroundings], Sequence[Node | int]] = {}
        self._scopes: dict[tuple[Node, Node, Surroundings], Surroundings] = {}

    def entry(self, node: Node, scope: Surroundings, i: int = 0, j: int = 0) -> Node:
        """One entry of a part of a formula."""
        if node.is_scalar:
            i = j = 0
        if node.is_variable:
            return self._variable(node, scope, i, j)
        if (number := literal(node)) is not None:
            return number
        if self._stands_alone(node, scope):
            return self._quoted(node, scope, i, j)
        return self.spelt(node, scope, i, j)

    def spelt(self, node: Node, scope: Surroundings, i: int = 0, j: int = 0) -> Node:
        """One entry, with at least the outermost operation written out."""
        return self._variable(node, scope, i, j) if node.is_variable else RULES[node.op](self, node, scope, i, j)

    def whole(self, node: Node, scope: Surroundings) -> Node:
        """The formula with whole matrices put in. Spell an entry first, so that its parts have their steps."""
        if node.is_scalar or self.is_at_hand(node, scope) or node.op not in (*SPREADING, "matmul"):
            return laid_out(*scope.size(node), lambda i, j: self.entry(node, scope, i, j))
        parts = [self.whole(arg, scope) for arg in node.args]
        return build.times(*parts) if node.op == "matmul" else build.rebuild(node, parts)

    def is_at_hand(self, node: Node, scope: Surroundings) -> bool:
        """Whether its entries can be copied from somewhere, with no arithmetic."""
        if node.is_variable or node.op in _CONSTANT or literal(node) or self._stands_alone(node, scope):
            return True
        if node.op == "diag":
            return True
        if node.op == "index":
            return self.is_at_hand(node.args[0], scope)
        return OPS[node.op].rearranges and all(self.is_at_hand(arg, scope) for arg in node.args)

    def loop(self, node: Node, scope: Surroundings) -> Sequence[Node | int]:
        if (node, scope) not in self._turns:
            variable, source, _, condition = node.args
            self._turns[node, scope] = turns(variable, source, condition, scope)
        return self._turns[node, scope]

    def inside(self, node: Node, scope: Surroundings, turn: int) -> Surroundings:
        """The scope of a fold's body on one of its turns."""
        value = self.loop(node, scope)[turn]
        key = (node.args[0], build.number(value) if isinstance(value, int) else value, scope)
        if key not in self._scopes:
            self._scopes[key] = scope.within(scope.alias(*key[:2]))
            self._scopes[key].is_in_loop = True
        return self._scopes[key]

    def element(self, node: Node, scope: Surroundings, i: int, j: int) -> tuple[Node, Surroundings, int, int]:
        """Where an entry of a comprehension comes from: the innermost body, its scope, and the entry of that."""
        while node.op == "fold" and node.kind in ("vcat", "hcat"):
            axis, count = int(node.kind == "hcat"), len(self.loop(node, scope))
            extent = self.inside(node, scope, 0).size(node.args[2])[axis]
            if extent * count != scope.size(node)[axis]:
                raise Unsettled("the blocks differ in size", node=node)
            turn, offset = divmod((i, j)[axis], extent)
            node, scope = node.args[2], self.inside(node, scope, turn)
            i, j = (i, offset) if axis else (offset, j)
        return node, scope, i, j

    def _stands_alone(self, node: Node, scope: Surroundings) -> bool:
        return node.op not in _CONSTANT and (self.planner.has_method(node, scope) or self.planner.knows(node, scope))

    def _quoted(self, node: Node, scope: Surroundings, i: int, j: int) -> Node:
        return self.planner.slots.entry(self.planner.quantity(node, scope), i, j)

    def _variable(self, node: Node, scope: Surroundings, i: int, j: int) -> Node:
        binding = scope.binding(node)
        if binding and not isinstance(binding.source, Quantity):
            return self._operand(*binding.source, i, j)
        if (shown := scope.shown(node)).op == "number":
            return shown
        if not binding and (node.op == "local" or scope.derived.meaning(node.name) is None):
            return node if node.is_scalar else build.index(node, build.number(i + 1), build.number(j + 1))
        return self._quoted(node, scope, i, j)

    def _operand(self, node: Node, scope: Surroundings, i: int, j: int) -> Node:
        """An entry that is used many times, so it is worked out first."""
        if self.is_at_hand(node, scope):
            return self.entry(node, scope, i, j)
        if node.op == "transpose":
            return self._operand(node.args[0], scope, j, i)
        return self._quoted(node, scope, i, j)

    def _cost(self, node: Node, scope: Surroundings) -> int:
        """About how many nodes one entry takes to write out."""
        if self.is_at_hand(node, scope):
            return 1
        match node.op:
            case "matmul":
                return 4 * min(scope.size(node.args[0])[1], MOST_TERMS)
            case "reduce" | "norm" | "tr":
                rows, cols = scope.size(node.args[0])
                each = 1 if self._is_worked_first(node.args[0], scope) else self._cost(node.args[0], scope)
                return min(rows * cols, MOST_TERMS) * (each + 2)
            case "fold" | "call":
                return _LINE_COST // 2
        return 1 + sum(self._cost(arg, scope) for arg in node.args)

    def _sums(self, node: Node, scope: Surroundings) -> bool:
        """Whether an entry of it, written out, holds a sum of many terms."""
        if self.is_at_hand(node, scope):
            return False
        return node.op in _SUMMING or node.op == "call" or any(self._sums(arg, scope) for arg in node.args)

    def _nests(self, node: Node, scope: Surroundings) -> bool:
        """Whether it holds a function of something that has itself to be worked out."""
        if self.is_at_hand(node, scope) or node.op not in SPREADING:
            return False
        is_layer = node.op == "map" and self._cost(node, scope) > _SMALL_COST
        return is_layer or any(self._nests(arg, scope) for arg in node.args)

    def _is_worked_first(self, summed: Node, scope: Surroundings) -> bool:
        rows, cols = scope.size(summed)
        if self.is_at_hand(summed, scope):
            return False
        return rows * cols > 1 and (self._sums(summed, scope) or rows * cols * self._cost(summed, scope) > _LINE_COST)

    def _entrywise(self, node: Node, scope: Surroundings, i: int, j: int) -> Node:
        first = node.args[0]
        if node.op == "pow" and first.op == "norm" and node.args[1] is build.TWO and not self.is_at_hand(first, scope):
            return self._squares(first.args[0], scope)
        is_matrix, is_crowded = scope.size(node) != (1, 1), self._cost(node, scope) > _LINE_COST

        def part(arg: Node) -> Node:
            cost = self._cost(arg, scope)
            is_constant = scope.is_in_loop and all(free.op == "name" for free in arg.free) and self._sums(arg, scope)
            repeated = (is_matrix and arg.is_scalar and cost > _SMALL_COST) or is_constant
            buried = is_matrix and node.op in ("map", "pow") and self._sums(arg, scope)
            buried = buried or (node.op == "map" and self._nests(arg, scope))
            rivalled = is_crowded and sum(self._cost(other, scope) > 2 * _SMALL_COST for other in node.args) > 1
            if repeated or buried or (rivalled and cost > 2 * _SMALL_COST):
                return self._quoted(arg, scope, *((0, 0) if arg.is_scalar else (i, j)))
            return self.entry(arg, scope, i, j)

        return build.rebuild(node, [part(arg) for arg in node.args])

    def _product(self, node: Node, scope: Surroundings, i: int, j: int) -> Node:
        regrouped = self.planner.regrouped(node, scope)
        if regrouped is not node:
            return self.entry(regrouped, scope, i, j)
        left, right = node.args
        if node.is_scalar and left.op == "transpose" and left.args[0] is right:
            return self._squares(right, scope)
        return _joined(
            "add",
            scope.size(left)[1],
            lambda k: build.mul(self._operand(left, scope, i, k), self._operand(right, scope, k, j)),
        )

    def _over_entries(self, summed: Node, scope: Surroundings, op: str, term: Callable[[Node], Node]) -> Node:
        rows, cols = scope.size(summed)
        read = self._quoted if self._is_worked_first(summed, scope) else self.entry
        return _joined(op, rows * cols, lambda k: term(read(summed, scope, *divmod(k, cols))))

    def _squares(self, vector: Node, scope: Surroundings) -> Node:
        return self._over_entries(vector, scope, "add", lambda entry: build.power(entry, build.TWO))

    def _norm(self, node: Node, scope: Surroundings, *_: int) -> Node:
        return build.entrywise("sqrt", self._squares(node.args[0], scope))

    def _reduce(self, node: Node, scope: Surroundings, *_: int) -> Node:
        return self._over_entries(node.args[0], scope, node.kind, lambda entry: entry)

    def _trace(self, node: Node, scope: Surroundings, *_: int) -> Node:
        return _joined("add", scope.size(node.args[0])[0], lambda k: self._operand(node.args[0], scope, k, k))

    def _fold(self, node: Node, scope: Surroundings, i: int, j: int) -> Node:
        if node.kind in ("vcat", "hcat"):
            return self.entry(*self.element(node, scope, i, j))
        body, count = node.args[2], len(self.loop(node, scope))

        def term(turn: int) -> Node:
            inner = self.inside(node, scope, turn)
            is_long = count > 1 and min(count, MOST_TERMS) * self._cost(body, inner) > 2 * _LINE_COST
            return (self._quoted if is_long else self.entry)(body, inner, i, j)

        return _joined(node.kind, count, term)

    def _call(self, node: Node, scope: Surroundings, i: int, j: int) -> Node:
        return self.entry(node.args[0], called(node, scope), i, j)

    def _index(self, node: Node, scope: Surroundings, i: int, j: int) -> Node:
        row, column = (
            position if selector is build.ALL else scope.integers(selector)[position] - 1
            for selector, position in zip(node.args[1:], (i, j))
        )
        return self.entry(node.args[0], scope, row, column)

    def _blocks(self, node: Node, scope: Surroundings, i: int, j: int) -> Node:
        position, axis = [i, j], int(node.op == "hcat")
        for block in node.args[:-1]:
            extent = scope.size(block)[axis]
            if position[axis] < extent:
                return self.entry(block, scope, *position)
            position[axis] -= extent
        return self.entry(node.args[-1], scope, *position)

    def _diag(self, node: Node, scope: Surroundings, i: int, j: int) -> Node:
        position = (i, 0) if scope.size(node.args[0])[1] == 1 else (0, i)
        return self._operand(node.args[0], scope, *position) if i == j else build.ZERO

    def _count(self, node: Node, scope: Surroundings, i: int, _: int) -> Node:
        return build.number(scope.integers(node.args[0] if node.op == "span" else node)[0] + i)


def called(node: Node, scope: Surroundings) -> Surroundings:
    """The scope of a function's body."""
    return scope.within(*[scope.alias(parameter, argument) for parameter, argument in node.bindings])


def _joined(op: str, count: int, term: Callable[[int], Node]) -> Node:
    """A sum, product, maximum or minimum, with dots for the middle of a long one."""
    terms: Sequence[Node] = [build.dots() if k is None else term(k) for k in visible(count, MOST_TERMS)]
    if op in ("max", "min"):
        return build.make("reduce", build.matrix(terms, len(terms)), kind=op) if count > 1 else terms[0]
    if op == "prod":
        return reduce(build.mul, terms) if terms else build.ONE
    return reduce(build.add, terms) if terms else build.ZERO


RULES: dict[str, Callable[[Speller, Node, Surroundings, int, int], Node]] = {
    **dict.fromkeys(SPREADING, Speller._entrywise),
    **dict.fromkeys(("number", "pi"), lambda _, node, *__: node),
    **dict.fromkeys(("hcat", "vcat"), Speller._blocks),
    **dict.fromkeys(("rows", "cols", "span"), Speller._count),
    "matmul": Speller._product,
    "norm": Speller._norm,
    "reduce": Speller._reduce,
    "tr": Speller._trace,
    "fold": Speller._fold,
    "call": Speller._call,
    "index": Speller._index,
    "diag": Speller._diag,
    "diagonal": lambda speller, node, scope, i, _: speller.entry(node.args[0], scope, i, i),
    "transpose": lambda speller, node, scope, i, j: speller.entry(node.args[0], scope, j, i),
    "only": lambda speller, node, scope, *_: speller.entry(node.args[0], scope),
    "matrix": lambda speller, node, scope, i, j: speller.entry(node.args[i * node.columns + j], scope),
    "eye": lambda _, __, ___, i, j: build.number(int(i == j)),
    "ones": lambda *_: build.ONE,
    "zeros": lambda *_: build.ZERO,
}

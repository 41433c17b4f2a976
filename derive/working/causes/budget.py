"""Bounds the search by an estimate of the operations that it evaluates, so that it ends alike on every machine."""

from __future__ import annotations

from collections.abc import Iterator

from derive.calculus.derived import Derived
from derive.evaluate.evaluator import Evaluator
from derive.language.errors import SheetError
from derive.language.tree import Node

# What the search for one quantity may spend; the searches of a sheet together may spend `_SEARCHES` times that.
_OPERATIONS = 150_000
_SEARCHES = 10
_DERIVATION = 200
_SEARCH_OPS = dict.fromkeys(("argmin", "argmax", "solve", "solutions", "separator"), 60)
_DECOMPOSITIONS = dict.fromkeys(("eigenvalues", "eigenvectors"), 300) | dict.fromkeys(("inv", "pinv", "det"), 10)
_ENTRIES_AN_OPERATION = 8
_UNKNOWN_TURNS = 10
# Formulas go through SymPy.
_FORMULA_SURCHARGE = 100


class Budget:
    def __init__(self, derived: Derived, evaluator: Evaluator) -> None:
        self._derived = derived
        self._evaluator = evaluator
        self._known: set[Node] = set()
        self._costs: dict[Node, int] = {}
        self._sheet_left = _SEARCHES * _OPERATIONS
        self._left = self._reserve = 0
        self._surcharge = 1

    def begin(self, subject: Node, is_formula: bool) -> None:
        """Starts the search for a quantity whose true value is at hand, with all that it reads."""
        self._known.update(list(self._parts(subject, self._known)))
        self._surcharge = _FORMULA_SURCHARGE if is_formula else 1
        self._left = min(_OPERATIONS, self._sheet_left)
        # However long the true working is, it may be redone twice: for one step too few, and for one too many.
        self._reserve = 5 * self._whole(subject) // 2

    def spend(self, node: Node, may_use_reserve: bool = False) -> bool:
        """Pays for what is new in the node, if it can."""
        parts = list(self._parts(node, self._known))
        cost = self._surcharge * sum(map(self._own, parts))
        if may_use_reserve and cost <= self._reserve:
            self._reserve -= cost
        elif not self._pay(cost):
            return False
        self._known.update(parts)
        return True

    def spend_on_derivatives(self) -> bool:
        return self._pay(_DERIVATION)

    def _pay(self, cost: int) -> bool:
        if cost > self._left:
            return False
        self._left -= cost
        self._sheet_left = max(self._sheet_left - cost, 0)
        return True

    def _parts(self, node: Node, known: set[Node] | frozenset[Node] = frozenset()) -> Iterator[Node]:
        seen, pending = set(), [node]
        while pending:
            part = pending.pop()
            if part not in seen and part not in known:
                seen.add(part)
                yield part
                meaning = self._derived.meaning(part.name) if part.op == "name" else None
                pending.extend([meaning] if meaning else part.args)

    def _whole(self, node: Node) -> int:
        return sum(map(self._own, self._parts(node)))

    def _own(self, node: Node) -> int:
        if not node.args:
            return 0
        if node not in self._costs:
            self._costs[node] = self._estimate(node)
        return self._costs[node]

    def _estimate(self, node: Node) -> int:
        """What the operation costs, apart from working out its operands once."""
        if node.op in ("iterate", "iterates"):
            cost = sum(self._whole(update) for _, _, update in node.states)
            for _, source, _ in node.loops:
                cost *= self._turns(source)
            return cost
        if node.op == "fold":
            return self._turns(node.args[1]) * sum(map(self._own, node.args[2].walk()))
        if node.op == "at":
            return self._whole(node.args[0])
        if node.op in _SEARCH_OPS:
            return _SEARCH_OPS[node.op] * sum(map(self._whole, node.args))
        entries = max(self._entries(part) for part in (node, *node.args[:2]))
        return _DECOMPOSITIONS.get(node.op, 1) * (1 + entries // _ENTRIES_AN_OPERATION)

    def _entries(self, node: Node) -> int:
        rows, cols = (self._derived.sheet.bound_size(side) for side in node.shape)
        return (rows or 1) * (cols or 1)

    def _turns(self, source: Node) -> int:
        if turns := self._derived.sheet.bound_size(source.shape.rows):
            return turns
        if source.op != "span" or any(variable.op == "local" for variable in source.free):
            return _UNKNOWN_TURNS
        try:
            return self._evaluator.value(source).rows
        except SheetError:
            return _UNKNOWN_TURNS

"""Bounds the search by an estimate of the operations that it evaluates, so that it ends alike on every machine."""

from __future__ import annotations

from collections.abc import Iterator

from derive.calculus.derived import Derived
from derive.core.errors import SheetError
from derive.core.tree import Node
from derive.solve.evaluator import Evaluator

# Slips that are quick to try and slow ones are paid for apart, so that a few slow ones can't crowd out the rest.
_QUICK, _SLOW = 200_000, 250_000
_SLOW_FROM = 8_000
# The searches of one sheet together may spend so many times that, and each at least `_LEAST` on quick slips.
_SEARCHES = 6
_LEAST = 2_000
# Floating point is this much cheaper, once its code is generated.
_FLOAT_GAIN, _FLOAT_SETUP = 8, 2_500
_SEARCH_OPS = dict.fromkeys(("argmin", "argmax", "solve", "solutions", "separator"), 120)
# A search through exponentials and the like takes this much longer than a linear system.
_CURVED = 5
_DECOMPOSITIONS = dict.fromkeys(("eigenvalues", "eigenvectors"), 300) | dict.fromkeys(("inv", "pinv", "det"), 10)
_ENTRIES_AN_OPERATION = 8
_UNKNOWN_TURNS = 10
# Formulas go through SymPy.
_FORMULA_SURCHARGE = 100


class _Purse:
    def __init__(self, allowance: int) -> None:
        self._allowance = allowance
        self._sheet_left = _SEARCHES * allowance
        self.left = 0

    def refill(self, least: int) -> None:
        self.left = max(min(self._allowance, self._sheet_left), least)

    def pay(self, cost: int) -> bool:
        if cost > self.left:
            return False
        self.left -= cost
        self._sheet_left -= cost
        return True


class Budget:
    def __init__(self, derived: Derived, evaluator: Evaluator) -> None:
        self._derived = derived
        self._evaluator = evaluator
        self._known: set[Node] = set()
        self._costs: dict[Node, int] = {}
        self._quick, self._slow, self._reserve = _Purse(_QUICK), _Purse(_SLOW), 0
        self._surcharge = 1

    @property
    def is_spent(self) -> bool:
        return self._quick.left < _LEAST

    def begin(self, subject: Node, is_formula: bool) -> None:
        """Starts the search for a quantity whose true value is at hand, with all that it reads."""
        self._known.update(list(self._parts(subject, self._known)))
        self._surcharge = _FORMULA_SURCHARGE if is_formula else 1
        self._quick.refill(least=_LEAST)
        self._slow.refill(least=0)
        # However long the true working is, it may be redone twice, as for one step too few and one too many.
        self._reserve = 5 * self._whole(subject) // 2

    def spend(self, operations: int) -> bool:
        """For the work of preparing slips."""
        return self._quick.pay(operations)

    def is_slow(self, node: Node) -> bool:
        """Whether a trial in floating point would pay. A search is no quicker there."""
        has_search = any(part.op in _SEARCH_OPS for part in self._parts(node, self._known))
        return self._surcharge == 1 and not has_search and self._new_cost(node) >= _SLOW_FROM

    def spend_on_floats(self, node: Node, may_use_reserve: bool) -> bool:
        cost = _FLOAT_SETUP + self._whole(node) // _FLOAT_GAIN
        return self._slow.pay(cost) or (may_use_reserve and self._pay_from_reserve(cost))

    def spend_on_value(self, node: Node, may_use_reserve: bool) -> bool:
        """Pays for what is new in the node, if it can."""
        cost = self._surcharge * self._new_cost(node)
        purse = self._quick if cost < _SLOW_FROM else self._slow
        if not ((may_use_reserve and self._pay_from_reserve(cost)) or purse.pay(cost)):
            return False
        self._known.update(list(self._parts(node, self._known)))
        return True

    def _pay_from_reserve(self, cost: int) -> bool:
        if cost > self._reserve:
            return False
        self._reserve -= cost
        return True

    def _new_cost(self, node: Node) -> int:
        return sum(map(self._own, self._parts(node, self._known)))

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
            is_curved = any(part.op == "map" for arg in node.args for part in self._parts(arg))
            return _SEARCH_OPS[node.op] * (_CURVED if is_curved else 1) * sum(map(self._whole, node.args))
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

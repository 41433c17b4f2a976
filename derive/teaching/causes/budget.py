"""Bounds the search by an estimate of the operations that it evaluates, so that it ends alike on every machine."""

from __future__ import annotations

from collections.abc import Container, Iterator

from derive.calculus.derived import Derived
from derive.core.cost import Costs
from derive.core.dependencies import parts_reached
from derive.core.errors import SheetError
from derive.core.operations import LIMITING, OPS, SOLVED
from derive.core.tree import Node, Shape
from derive.solve.evaluator import Evaluator

# Budgets count operations, each of about this cost in `core.cost`.
_OPERATION = 26
# Quick and slow slips have separate allowances, so that a few slow ones can't crowd out the rest.
_QUICK, _SLOW = 200_000, 600_000
_SLOW_FROM = 8_000
# The searches of one sheet together may spend so many times that, and each at least `_LEAST` on quick slips.
_SEARCHES = 6
_LEAST = 2_000
# Floating point is this much cheaper, once its code is generated.
_FLOAT_GAIN, _FLOAT_SETUP = 8, 2_500
# A search works out its objective about so many times.
_PASSES = 120
# A search through exponentials and the like takes this much longer than a linear system.
_NONLINEAR_COST = 5
_UNKNOWN_ITERATIONS = 10
# Formulas go through SymPy.
_FORMULA_COST = 100
_CLOSING = 30_000


class _Allowance:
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
        self._costs = Costs(derived.meaning, self._dimensions, self._iteration_count)
        self._quick, self._slow, self._reserve = _Allowance(_QUICK), _Allowance(_SLOW), _Allowance(0)
        self._cost_factor = 1
        self._typed = derived.sheet.places

    @property
    def is_spent(self) -> bool:
        return self._quick.left < _LEAST

    def begin(self, subject: Node, is_formula: bool) -> None:
        """Starts the search for a quantity whose true value is at hand, with all that it reads."""
        self._mark_known(subject)
        self._cost_factor = _FORMULA_COST if is_formula else 1
        self._quick.refill(least=_LEAST)
        self._slow.refill(least=0)
        # However long the true working is, it may be redone twice, as for one step too few and one too many.
        self._reserve.left = 5 * self._operations(subject, ()) // 2

    def spend(self, operations: int) -> bool:
        """Charges for the preparation of slips; False if too little is left."""
        return self._quick.pay(operations)

    def is_slow(self, node: Node) -> bool:
        """Whether to screen the node in floating point first. A search is no quicker there."""
        has_search = any(part.op in SOLVED for part in self._parts(node, self._known))
        return self._cost_factor == 1 and not has_search and self._operations(node, self._known) >= _SLOW_FROM

    def spend_on_floats(self, node: Node, may_use_reserve: bool) -> bool:
        cost = _FLOAT_SETUP + self._operations(node, ()) // _FLOAT_GAIN
        return self._slow.pay(cost) or (may_use_reserve and self._reserve.pay(cost))

    def spend_on_value(self, node: Node, may_use_reserve: bool) -> bool:
        """Charges for the parts of the node that are not yet evaluated; False if too little is left."""
        cost = self._cost_factor * self._operations(node, self._known)
        allowance = self._quick if cost < _SLOW_FROM else self._slow
        if not ((may_use_reserve and self._reserve.pay(cost)) or allowance.pay(cost)):
            return False
        self._mark_known(node)
        return True

    def _parts(self, node: Node, known: Container[Node] = ()) -> Iterator[Node]:
        return parts_reached(node, self._derived.meaning, known)

    def _mark_known(self, node: Node) -> None:
        """Marks the node's parts as evaluated, except those that read an index or a parameter, whose values change."""
        self._known.update([part for part in self._parts(node, self._known) if not part.reads_locals])

    def _operations(self, node: Node, known: Container[Node]) -> int:
        cost = self._costs.of([node], known)
        # The record's cost of a search is that of a tiny one, and here it runs on the sheet's own data.
        for search in (part for part in self._parts(node, known) if part.op in SOLVED):
            is_nonlinear = any(part.op == "map" for part in self._parts(search))
            passes = _PASSES * (_NONLINEAR_COST if is_nonlinear else 1) * self._costs.of(search.args)
            cost += passes - OPS[search.op].cost.fixed
        # An integral that a slip has changed must be closed afresh.
        cost += _CLOSING * sum(part.op in LIMITING for part in self._parts(node, known) if part not in self._typed)
        return round(cost / _OPERATION)

    def _dimensions(self, shape: Shape) -> tuple[int, int]:
        rows, cols = map(self._derived.sheet.bound_size, shape)
        return rows or 1, cols or 1

    def _iteration_count(self, source: Node) -> int:
        if count := self._derived.sheet.bound_size(source.shape.rows):
            return count
        if source.op != "span" or source.reads_locals:
            return _UNKNOWN_ITERATIONS
        try:
            return self._evaluator.value(source).rows
        except SheetError:
            return _UNKNOWN_ITERATIONS

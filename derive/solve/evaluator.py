"""The exact interpreter, composed with the solvers."""

from __future__ import annotations

from collections.abc import Mapping
from functools import cached_property
from typing import TYPE_CHECKING

from derive.calculus.derived import Derived
from derive.core.errors import Unsettled
from derive.core.operations import LIMITING
from derive.core.programme import Programme
from derive.core.steps import Step
from derive.core.tree import Node
from derive.exact.interpreter import EMPTY, Bindings, Interpreter
from derive.exact.numbers.reals import Symbolic
from derive.exact.numbers.value import Value

if TYPE_CHECKING:
    from derive.solve.by_hand.derivations import Derivations
    from derive.solve.constrained.joint_search import JointSearch
    from derive.solve.integral_values import Taken
    from derive.solve.outcomes import Found

_REMEMBERED = 16


class Evaluator(Interpreter):
    """Evaluates any expression of a sheet. It keeps the last few searches, so that their steps cost no second run."""

    def __init__(self, derived: Derived, values: Mapping[str, Value] = EMPTY) -> None:
        super().__init__(derived, self._search_value, values)
        self._joint: dict[tuple[Programme, frozenset[tuple[Node, Value]]], JointSearch] = {}
        self._taken: dict[tuple[Node, frozenset[tuple[Node, Value]]], Taken] = {}
        # The programmes on numbers that only their derivations could settle.
        self.by_formula: set[Node] = set()
        self._recent: dict[tuple[Node, frozenset[tuple[Node, Value]]], Found] = {}

    @cached_property
    def derivations(self) -> Derivations:
        """The sheet's searches, worked on formulas."""
        from derive.solve.by_hand.derivations import Derivations

        return Derivations(self)

    def search_steps(self, node: Node, bindings: Bindings) -> tuple[Step, ...]:
        """How the value of a search was found and certified."""
        try:
            return tuple(self._found(node, bindings).explain())
        except Symbolic:
            return ()

    def listed_solutions(self, node: Node) -> Value | None:
        """For `solutions` with symbols: a row for each formula that may be a solution, in no certain order."""
        node = self.derived.guarded(node)
        while node.op == "name" and (meaning := self.meaning(node.name)):
            node = meaning
        try:
            value = self._found(node, {}).value if node.op == "solutions" else None
        except Symbolic:
            return None
        if value is not None:
            value.sheet = self.sheet
        return value

    def joint_search(self, node: Node, bindings: Bindings) -> JointSearch:
        """The search that all the results of a programme share."""
        from derive.solve.constrained.joint_search import JointSearch

        key = (Programme.of(node), frozenset(bindings.items()))
        if key not in self._joint:
            if len(self._joint) >= _REMEMBERED:
                del self._joint[next(iter(self._joint))]
            self._joint[key] = JointSearch(self, key[0], bindings)
        return self._joint[key]

    def taken(self, node: Node, bindings: Bindings) -> Taken:
        """The value of an integral, an infinite sum or a limit, and how it was found."""
        from derive.solve.integral_values import taken

        key = (node, frozenset(bindings.items()))
        if key not in self._taken:
            if len(self._taken) >= _REMEMBERED:
                del self._taken[next(iter(self._taken))]
            self._taken[key] = taken(self, node, bindings)
        return self._taken[key]

    def _search_value(self, node: Node, bindings: Bindings) -> Value:
        if node.op in LIMITING:
            return self.taken(node, bindings).value
        found = self._found(node, bindings)
        if not found.is_certain:
            raise Symbolic
        return found.value

    def _found(self, node: Node, bindings: Bindings) -> Found:
        # A sheet with no search starts faster without the solvers.
        from derive.solve.outcomes import Found
        from derive.solve.searches import search

        key = (node, frozenset(bindings.items()))
        if key not in self._recent:
            try:
                self._recent[key] = search(self, node, bindings, self.joint_search)
            except Unsettled as error:
                is_at_givens = not (isinstance(error, Symbolic) or bindings or self.values)
                value = self.derivations.at_the_givens(node) if is_at_givens else None
                if value is None:
                    raise
                self.by_formula.add(node)
                self._recent[key] = Found(value, tuple)
            if len(self._recent) > _REMEMBERED:
                del self._recent[next(iter(self._recent))]
        return self._recent[key]

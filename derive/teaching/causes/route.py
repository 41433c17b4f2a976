"""The definitions that lead to one quantity, and the quantity's value under a slip."""

from __future__ import annotations

from collections.abc import Callable, Container, Iterator, Mapping
from contextlib import suppress
from functools import cached_property
from typing import TYPE_CHECKING

from derive.calculus.derived import Derived
from derive.core import build
from derive.core.dependencies import Dependencies
from derive.core.errors import SheetError
from derive.core.steps import Phrase
from derive.core.substitute import replaced
from derive.core.tree import Node
from derive.exact.numbers.value import Value
from derive.teaching.causes.budget import Budget
from derive.teaching.causes.slip import Slip

if TYPE_CHECKING:
    from derive.teaching.solution import Solution

# What it costs to set a slip up, in operations: once, and for each formula on the way.
_OVERHEAD, _EXPANDING, _DERIVING = 40, 10, 60
_DATA = frozenset({"number", "neg", "matrix", "table", "transpose"})


class Route:
    """`formulas` holds the lowered meaning of each name that the subject reads, dependencies first."""

    def __init__(self, solution: Solution, subject: Node, budget: Budget, may_reshape: bool = False) -> None:
        self.derived = solution.derived
        self.sheet = solution.sheet
        self.evaluator = solution.evaluator
        self.budget = budget
        self.may_reshape = may_reshape
        self.subject = subject
        self.lowered = self.derived.lower(subject)
        self.value = self.evaluator.value(subject)
        meanings = {name: self.derived.meaning(name) for name in self.derived.depends_on(subject)}
        self.formulas = {name: node for name, node in meanings.items() if node and not self.sheet.is_size(name)}
        # Through the formulas as typed, so it also reaches a loss that only a derivative reads.
        self.typed_reads = Dependencies(self.sheet.formula_or_given)
        budget.begin(self.lowered, self.value.is_formula)

    def computations(self) -> Iterator[tuple[str, Node]]:
        """Each name and lowered formula that is not plain data, nearest the subject first. '' names the subject."""
        if self.lowered.op != "name":
            yield "", self.lowered
        yield from ((name, node) for name, node in reversed(self.formulas.items()) if not is_data(node))

    def parts(self, ops: Container[str]) -> Iterator[tuple[str, Node]]:
        """Each part of the `computations` that has one of these operations, with the name whose formula holds it."""
        return ((name, part) for name, formula in self.computations() for part in formula.walk() if part.op in ops)

    def edited(self, name: str, before: Node, after: Node) -> dict[str, Node]:
        """For `slip`: the name's formula with one part replaced."""
        return {name: replaced(self.formulas[name] if name else self.lowered, before, after)}

    def named(self, name: str) -> Node:
        return self.sheet.node(name) if name else self.subject

    def slip(self, kind: str, clause: Phrase, likelihood: float, formulas: Mapping[str, Node]) -> Slip:
        """A slip that replaces the formulas of some names of `computations`."""
        others = {name: formula for name, formula in formulas.items() if name}
        return Slip(kind, clause, likelihood, formulas.get("", self.subject), others, site=next(iter(formulas), ""))

    @cached_property
    def quantities(self) -> list[Node]:
        """The sheet's names that have values, whether or not the subject reads them. They may hold its symbols."""
        symbols = self._symbols(self.subject)
        found = []
        for name, definition in self.sheet.definitions.items():
            with suppress(SheetError):
                if not self.sheet.is_size(name) and self._symbols(definition.node) <= symbols:
                    found.append(definition.node)
        return found

    def _symbols(self, node: Node) -> set[str]:
        return {name for name in self.derived.depends_on(node) if name not in self.sheet.definitions}

    def size(self, node: Node) -> tuple[int | None, int | None]:
        return self.sheet.bound_size(node.shape.rows), self.sheet.bound_size(node.shape.cols)

    def value_of(self, node: Node, may_use_reserve: bool = False) -> Value | None:
        """None where the node has no value, or would cost more than is left to spend."""
        try:
            is_affordable = self.budget.spend_on_value(self.derived.lower(node), may_use_reserve)
            return self.evaluator.value(node) if is_affordable else None
        except SheetError:
            return None

    def value_with(self, slip: Slip, screen: Callable[[list[float]], bool] | None = None) -> Value | None:
        """The subject's value under the slip, or None. If that is slow to certify, its floats must pass `screen`."""
        if not self.budget.spend(_OVERHEAD + len(self.formulas) * (_DERIVING if slip.rederives else _EXPANDING)):
            return None
        may_use_reserve = slip.kind == "steps"
        try:
            slipped = SlippedRoute(self, slip)
            node = slipped.expand(slipped.subject)
            if screen and self.budget.is_slow(node):
                from derive.codegen.generated import numeric_value

                if not self.budget.spend_on_floats(node, may_use_reserve):
                    return None
                if not screen(numeric_value(self.derived, node).ravel().tolist()):
                    return None
                may_use_reserve = True
        except SheetError:
            return None
        return self.value_of(node, may_use_reserve)


class SlippedRoute:
    """The sheet with a slip applied.

    A name that the slip reaches is replaced by its formula, so the result is an expression of the true sheet: the
    solution's own evaluator works it out, and already holds the values of all that the slip does not reach.
    """

    def __init__(self, route: Route, slip: Slip) -> None:
        self.route = route
        self.values = slip.values
        self.formulas = {} if slip.rederives else slip.formulas
        self.derived = route.derived
        if slip.rederives:
            sheet = route.sheet
            for name, formula in slip.formulas.items():
                sheet = sheet.with_formula(name, formula)
            self.derived = Derived(sheet)
        self.subject = self.derived.lower(slip.subject)
        self.values_used: set[str] = set()
        self._expanded: dict[tuple[Node, frozenset[str]], Node] = {}

    def meaning(self, name: str) -> Node | None:
        return self.formulas.get(name) or self.derived.meaning(name)

    def expand(self, node: Node, rebound: frozenset[str] = frozenset()) -> Node:
        """The node with each name that the slip affects replaced by its new formula or value."""
        if not node.free:
            return node
        if (node, rebound) not in self._expanded:
            self._expanded[node, rebound] = (self._name if node.op == "name" else self._operation)(node, rebound)
        return self._expanded[node, rebound]

    def _name(self, node: Node, rebound: frozenset[str]) -> Node:
        if node.name in rebound:
            return node
        if node.name in self.values and rebound.isdisjoint(self.route.derived.depends_on(node)):
            self.values_used.add(node.name)
            return self.values[node.name]
        meaning = self.meaning(node.name)
        expanded = meaning and self.expand(meaning, rebound)
        return node if expanded is None or expanded is self.route.derived.meaning(node.name) else expanded

    def _operation(self, node: Node, rebound: frozenset[str]) -> Node:
        args = [
            arg if bound is None else self.expand(arg, rebound.union(v.name for v in bound if v.op == "name"))
            for arg, bound in zip(node.args, node.scopes())
        ]
        return build.rebuild(node, args)


def is_data(node: Node) -> bool:
    """Whether it is only numbers, written out or read from a table."""
    return all(part.op in _DATA for part in node.walk())

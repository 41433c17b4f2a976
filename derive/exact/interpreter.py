"""Evaluates the expressions of a sheet."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from contextlib import suppress
from functools import partial
from types import MappingProxyType
from typing import Any

from derive.calculus.derived import Derived
from derive.core import build, substitute
from derive.core.errors import SheetError, Unsettled
from derive.core.operations import APPLICATIONS, LIMITING, SPREADING
from derive.core.tree import Node
from derive.core.unparse import brief
from derive.exact.environment import Environment
from derive.exact.iteration.trajectory import Trajectory
from derive.exact.linalg import declarations
from derive.exact.numbers import certain, elementary
from derive.exact.numbers.reals import ZERO, Symbolic
from derive.exact.numbers.value import BALL, FORMULA, Formula, Value
from derive.exact.primitives import RULES

Bindings = Mapping[Node, Value]
EMPTY: Mapping[Any, Any] = MappingProxyType({})


class Interpreter:
    """Evaluates nodes exactly. It caches every value, and is cheap to make.

    `search` gives the value of an argmin, a solve or one of their kin; `solve.evaluator.Evaluator` supplies it.
    `values` are for free symbols and sizes.
    """

    def __init__(
        self, derived: Derived, search: Callable[[Node, Bindings], Value], values: Mapping[str, Value] = EMPTY
    ) -> None:
        self.derived: Derived = derived
        self.sheet = derived.sheet
        self.search = search
        self.values = values
        self.meaning = derived.guarded_meaning
        self._root = Environment.outermost(self, RULES, derived.reads)
        self._results: dict[Node, Value] = {}

    def value(self, node: Node, bindings: Bindings = EMPTY) -> Value:
        """The node's value, with `bindings` acting as those of `at` do. Raises Undefined, Unsettled or TooLarge."""
        if bindings:
            return self._evaluate(node, bindings)
        if node not in self._results:
            self._results[node] = self._evaluate(node, bindings)
        return self._results[node]

    def holds(self, node: Node, bindings: Bindings = EMPTY) -> bool | None:
        """Whether every entry is non-zero, with certainty; None if that is unsettled."""
        try:
            return self._environment(bindings).holds(self.derived.guarded(node))
        except Unsettled:
            return None

    def truth(self, condition: Node) -> bool | None:
        """Whether a condition holds for all values of its symbols, or for none; None if that is not plain."""
        if condition.op == "name" and (meaning := self.meaning(condition.name)):
            return self.truth(meaning)
        if condition.op == "logic":
            decisive, is_open = condition.kind == "or", False
            for truth in map(self.truth, condition.args):
                if truth is decisive:
                    return decisive != (condition.kind == "not")
                is_open |= truth is None
            return None if is_open else decisive == (condition.kind == "not")
        if condition.op != "compare":
            condition = build.compare("!=", condition, build.ZERO)
        gap = self.value(build.sub(*condition.args))
        if isinstance(gap, Formula):
            return None
        truths = []
        for cell in gap.cells:
            with suppress(Symbolic):
                truths.append(bool(elementary.compare(condition.relation, cell, ZERO)))
        return all(truths) and (len(truths) == len(gap.cells) or None)

    def trajectory(self, node: Node, bindings: Bindings = EMPTY, first: int | None = None) -> Trajectory:
        """The states of an `iterate` or `iterates` node; with `first`, only so many of its steps are taken."""
        return Trajectory(self._environment(bindings), self.derived.guarded(node), first=first)

    def check_declarations(self, typed_only: bool = False) -> None:
        """Raises SheetError if a name with a value lacks a property that is declared for it.

        `typed_only` leaves out tables and formulas, which may be too large for exact arithmetic.
        """
        for name, symbol in self.sheet.symbols.items():
            definition = self.sheet.definitions.get(name)
            if not symbol.properties or definition is None or name in self.sheet.broken:
                continue
            given = definition.given
            if typed_only and (given is None or given.free or given.contains("table")):
                continue
            place = definition.given_place or definition.place
            try:
                value = self.value(given or definition.node)
                fault = None if value.is_formula else declarations.missing_property(value, symbol.properties)
            except SheetError as error:
                raise self.sheet.locate(error, place) from None
            if fault:
                raise SheetError(f"{name} is declared {fault[0]}, but {fault[1]}", place)

    def _environment(self, bindings: Bindings) -> Environment:
        return self._root.within(bindings) if bindings else self._root

    def _evaluate(self, node: Node, bindings: Bindings) -> Value:
        node = self.derived.guarded(node)
        try:
            value = self._environment(bindings).get(node)
            if value.kind == FORMULA and not isinstance(value, Formula):
                value = Value(value.rows, value.cols, list(map(certain.determined, value.cells)))
                value.sheet = self.sheet
                value.whole_formula = partial(self._formula, node, bindings) if value.is_formula else None
        except Symbolic:
            return self._formula(node, bindings)
        except SheetError as error:
            error.node = error.node or node
            raise
        return value

    def _formula(self, node: Node, bindings: Bindings) -> Value:
        """The node with every name put in, for sizes or operations that cannot be written out entry by entry."""
        env = self._environment(bindings)
        if env.read_kind(node) >= BALL:
            raise Symbolic

        def meaning(name: str) -> Node | None:
            return _closed_form(self.values[name]) if name in self.values else self.meaning(name)

        read = {variable: value for variable, value in bindings.items() if env.reads[node] & env.reads.bit(variable)}
        written = {variable: _closed_form(value) for variable, value in read.items()}
        formula = substitute.unfold(node, meaning, written)
        if formula.contains(*APPLICATIONS):
            formula = self._with_arithmetic_done(formula)
        tidied = self.derived.tidied(formula)
        # With no symbol, an integral is left because it may diverge, so it can't cancel or be multiplied by 0.
        if not formula.free and formula.contains(*LIMITING) and not tidied.contains(*LIMITING):
            left = next(part for part in formula.walk() if part.op in LIMITING)
            raise Unsettled(f"this needs {brief(left, 70)} to converge, which could not be shown")
        return Formula(tidied, self.sheet)

    def _with_arithmetic_done(self, formula: Node) -> Node:
        """The formula with a fraction, or a table of them, for each part that has one: φ(3) for φ(1 + 2)."""

        def done(part: Node) -> Node:
            if part.free or part.op not in ("matmul", "transpose", "index", "reduce", *SPREADING):
                return part
            if part.op == "apply_each" and [arg.op for arg in part.args] == ["matrix"]:
                return build.rebuild(part.args[0], [build.rebuild(part, [entry]) for entry in part.args[0].args])
            with suppress(SheetError, Symbolic):
                value = self._root.get(part)
                return (value.cells and value.fractions() and value.exact()) or part
            return part

        return substitute.transform(formula, done)


def _closed_form(value: Value) -> Node:
    node = value.exact()
    if node is None:
        raise Symbolic
    return node

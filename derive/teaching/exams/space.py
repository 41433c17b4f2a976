"""Numbers every set of givens that a sheet's `vary` lines allow, so that a draw needs no list of them."""

from __future__ import annotations

from collections.abc import Callable
from decimal import Decimal
from fractions import Fraction
from functools import cache
from itertools import product
from math import lcm, prod
from typing import NamedTuple

from derive.calculus.derived import Derived
from derive.core import build
from derive.core.errors import SheetError, TooLarge
from derive.core.sheet import Vary
from derive.core.tree import Node
from derive.core.unparse import brief
from derive.exact.numbers.rounding import Precision
from derive.solve.evaluator import Evaluator

_SYMMETRIC = frozenset({"symmetric", "positive definite", "positive semidefinite"})
_MOST_ENTRIES = 10_000
_Cell = tuple[int, int]


class _Axis(NamedTuple):
    """One independent choice, which sets these cells of a given to `setting(k)`, for some k below `choices`."""

    name: str
    cells: tuple[_Cell, ...]
    choices: int
    setting: Callable[[int], tuple[Node, ...]]


class VariantSpace:
    def __init__(self, derived: Derived) -> None:
        self._derived = derived
        self._evaluator = Evaluator(derived)
        sheet = derived.sheet
        self.names = tuple(dict.fromkeys(_given(vary).name for vary in sheet.varies))
        self._typed: dict[str, dict[_Cell, Node]] = {}
        lines = [(sheet.located(vary.place, self._cells, vary), vary) for vary in sheet.varies]
        # A line for some entries overrides a line for the whole.
        axes: dict[tuple[str, frozenset[_Cell]], _Axis] = {}
        for cells, vary in sorted(lines, key=lambda line: -len(line[0])):
            first = next(other for same, other in lines if same == cells and _given(other) is _given(vary))
            if first is not vary:
                raise SheetError(f"{brief(vary.target)} already varies on line {first.place.line}", vary.place)
            for axis in sheet.located(vary.place, self._axes_of, vary, cells):
                axes.pop(key := (axis.name, frozenset(axis.cells)), None)
                axes[key] = axis
        self._axes = list(axes.values())
        self.size = prod(axis.choices for axis in self._axes)

    def givens(self, number: int) -> dict[str, Node]:
        """The values of the varied givens, for a number from 0 below `size`."""
        entries = {name: dict(cells) for name, cells in self._typed.items()}
        for axis in self._axes:
            number, choice = divmod(number, axis.choices)
            entries[axis.name].update(zip(axis.cells, axis.setting(choice)))
        return {
            name: build.scalar_or_matrix(cells.values(), next(reversed(cells))[1] + 1)
            for name, cells in entries.items()
        }

    def typed_entries(self) -> dict[str, list[Node]]:
        """For each given that varies, the entries that a draw may replace."""
        varying = {(axis.name, cell) for axis in self._axes for cell in axis.cells}
        return {name: [cells[cell] for cell in cells if (name, cell) in varying] for name, cells in self._typed.items()}

    def _cells(self, vary: Vary) -> list[_Cell]:
        name = _given(vary).name
        if name in self._derived.compared_givens:
            raise SheetError(f"{name} follows from the other givens, so it cannot vary; vary those in its place")
        given = self._derived.sheet.definitions[name].given
        assert given is not None
        value = self._evaluator.value(given)
        if value.rows * value.cols > _MOST_ENTRIES:
            raise TooLarge(f"{name} has too many entries to vary; the limit is {_MOST_ENTRIES:,}")
        if name not in self._typed:
            self._typed[name] = dict(zip(product(range(value.rows), range(value.cols)), self._entries(given)))
        if vary.target.op != "index":
            return list(self._typed[name])
        self._evaluator.value(vary.target)  # Refuses an index that is out of range.
        rows, cols = (
            range(size) if selector is build.ALL else [int(index) - 1 for index in self._rationals(selector)]
            for selector, size in zip(vary.target.args[1:], (value.rows, value.cols))
        )
        return list(product(rows, cols))

    def _axes_of(self, vary: Vary, cells: list[_Cell]) -> list[_Axis]:
        name = _given(vary).name
        if any(not choice.is_scalar for choice in vary.choices):
            wholes = [self._entries(choice) for choice in self._distinct(vary.choices)]
            settings = [whole * len(cells) if len(whole) == 1 else whole for whole in wholes]
            return [_Axis(name, tuple(cells), len(settings), settings.__getitem__)]
        option: Callable[[int], Node]
        if vary.choices:
            options = [self._entries(choice)[0] for choice in self._distinct(vary.choices)]
            count, option = len(options), options.__getitem__
        else:
            count, option = self._range(vary)
        option = cache(option)
        properties = self._derived.sheet.properties(name)
        if "diagonal" in properties and len(cells) > 1:
            cells = [(row, column) for row, column in cells if row == column]
        groups = [((i, j), (j, i)) if properties & _SYMMETRIC else ((i, j),) for i, j in cells]
        return [_Axis(name, tied, count, lambda choice: (option(choice),) * 2) for tied in groups]

    def _range(self, vary: Vary) -> tuple[int, Callable[[int], Node]]:
        typed = [node for node in (vary.low, vary.high, vary.step) if node]
        low, high, *steps = (self._rationals(node)[0] for node in typed)
        digits = [Decimal(part.digits) for node in typed for part in node.walk() if part.op == "number" and part.digits]
        places = max((-int(number.as_tuple().exponent) for number in digits), default=0)
        step = steps[0] if steps else Fraction(1, lcm(10 ** max(places, 0), low.denominator, high.denominator))
        if step <= 0:
            raise SheetError("the step of a range must be greater than 0")
        if high < low:
            raise SheetError("the range is empty; put the smaller end first")
        return (high - low) // step + 1, lambda choice: _number(low + choice * step, places)

    def _rationals(self, node: Node) -> list[Fraction]:
        self._refuse_varied(node)
        exact = self._evaluator.value(node).fractions()
        if exact is None:
            raise SheetError(f"{brief(node)} is not a whole number, a decimal or a fraction; list the values instead")
        return exact

    def _entries(self, node: Node) -> tuple[Node, ...]:
        """The entries of a value: as typed if it is a literal, else in closed form."""
        self._refuse_varied(node)
        if not node.free and (node.op == "matrix" or node.is_scalar):
            return node.args if node.op == "matrix" else (node,)
        entries = self._evaluator.value(node).entries()
        forms = [entry.exact() for entry in entries if not entry.is_formula]
        if len(forms) < len(entries) or None in forms:
            raise SheetError(f"{brief(node)} is not a value in numbers")
        return tuple(form for form in forms if form)

    def _distinct(self, choices: tuple[Node, ...]) -> list[Node]:
        """0.5 and 1/2 are one choice."""
        by_value: dict[tuple[str, ...], Node] = {}
        for choice in choices:
            by_value.setdefault(tuple(self._evaluator.value(choice).decimal(Precision(60, True)) or ()), choice)
        return list(by_value.values())

    def _refuse_varied(self, node: Node) -> None:
        if varied := [name for name in self._derived.depends_on(node) if name in self.names]:
            raise SheetError(f"this depends on {varied[0]}, which varies too; relate the two with require")


def _given(vary: Vary) -> Node:
    return vary.target.args[0] if vary.target.op == "index" else vary.target


def _number(value: Fraction, places: int) -> Node:
    """A decimal if the range was typed in decimals."""
    scaled = value * 10 ** max(places, 0)
    if value.denominator == 1 or scaled.denominator != 1:
        return build.number(value)
    digits = str(abs(scaled.numerator)).rjust(places + 1, "0")
    return build.decimal(f"{'-' * (value < 0)}{digits[:-places]}.{digits[-places:].rstrip('0')}")

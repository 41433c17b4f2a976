"""The value that a `check` line states, as a target for each entry, and whether a true value meets the targets."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from decimal import Decimal
from fractions import Fraction
from typing import NamedTuple

from derive.core.errors import SheetError
from derive.core.sheet import Check
from derive.core.tree import Node
from derive.exact.numbers.rounding import Precision
from derive.exact.numbers.value import Value

# Floating point cannot settle an equality, so values that agree this closely count as equal there.
_FLOAT_TOLERANCE = 1e-9


class Target(NamedTuple):
    """One stated entry: a rounded number with the `unit` of its last digit, a range up to `upper`, or exact."""

    value: Value
    number: Fraction | None = None
    unit: Fraction | None = None
    upper: Value | None = None


class Expectation:
    """The right side of a check, read once so that many values can be judged against it."""

    def __init__(self, value_of: Callable[[Node], Value], check: Check, floating: bool = False) -> None:
        self.check = check
        self.floating = floating
        self.stated = value_of(check.stated)
        self.targets = self._ranges(value_of(check.upper)) if check.upper else self._points()

    def judge(self, value: Value) -> bool | None:
        """Whether the value is as stated; None where that cannot be settled."""
        return all_true(self.entry_verdicts(value))

    def fits(self, value: Value) -> bool:
        """Whether the value has the stated shape. A scalar range applies to a value of any shape."""
        spreads = self.check.upper is not None and len(self.targets) == 1
        return spreads or (value.rows, value.cols) == (self.stated.rows, self.stated.cols)

    def entry_verdicts(self, value: Value) -> Iterable[bool | None]:
        if not self.fits(value):
            return [False]
        entries = value.entries()
        return map(self.meets, entries, self.targets * (len(entries) // max(len(self.targets), 1)))

    def meets(self, entry: Value, target: Target) -> bool | None:
        if target.upper is not None:
            return all_true([_holds(entry, ">=", target.value), _holds(entry, "<=", target.upper)])
        if target.number is None or target.unit is None:
            return self._equals(entry, target.value)
        size, inner = abs(target.number), target.unit / 2
        if self.check.figures and size == target.unit * 10 ** (self.check.figures - 1):
            inner /= 10  # Just below a power of ten, the figures are ten times finer.
        low, high = size - inner, size + target.unit / 2
        # A tie rounds away from zero.
        if target.number < 0:
            return all_true([_holds(entry, "<=", -low), _holds(entry, ">", -high)])
        return all_true([_holds(entry, ">=" if size else ">", low), _holds(entry, "<", high)])

    def _equals(self, entry: Value, stated: Value) -> bool | None:
        if self.floating:
            (true,), (claimed,) = entry.floats(), stated.floats()
            return abs(true - claimed) <= _FLOAT_TOLERANCE * (abs(claimed) or 1)
        return entry.equals(stated)

    def _ranges(self, upper: Value) -> list[Target]:
        lows, highs = self.stated.entries(), upper.entries()
        if len(lows) != len(highs):
            raise SheetError("the two ends of the range differ in shape", self.check.place)
        for low, high in zip(lows, highs):
            if _holds(low, ">", high):
                raise SheetError("the range is empty; put the smaller end first", self.check.place)
        return [Target(low, upper=high) for low, high in zip(lows, highs)]

    def _points(self) -> list[Target]:
        if self.stated.is_formula and not has_bare_decimals(self.check.stated):
            return []
        entries = self.stated.entries()
        if self.check.places is not None or self.check.figures is not None:
            return [self._rounded(entry) for entry in entries]
        typed = [entry for row in _typed_rows(self.check.stated) or [] for entry in row]
        if len(typed) != len(entries):
            return [Target(entry) for entry in entries]
        return [_typed_target(entry, node) for entry, node in zip(entries, typed)]

    def _rounded(self, entry: Value) -> Target:
        figures, places = self.check.figures, self.check.places or 0
        digits = entry.decimal(Precision(figures, True) if figures else Precision(places))
        if digits is None:
            return Target(entry)
        rounded = Decimal(digits[0])
        if figures and not rounded:
            return Target(entry)
        unit = Fraction(10) ** (rounded.adjusted() + 1 - figures if figures else -places)
        # A value too small for the places is printed in scientific notation, but it rounds to zero.
        return Target(entry, Fraction(rounded) if abs(Fraction(rounded)) >= unit else Fraction(0), unit)


def all_true(verdicts: Iterable[bool | None]) -> bool | None:
    """Three-valued `all`: False if any is False, else None if any is None."""
    result: bool | None = True
    for verdict in verdicts:
        if verdict is False:
            return False
        result = None if verdict is None else result
    return result


def has_bare_decimals(stated: Node) -> bool:
    return any(_decimal_literal(entry) is not None for row in _typed_rows(stated) or [] for entry in row)


def _holds(entry: Value, relation: str, bound: Value | Fraction) -> bool | None:
    bound = Value.of(bound) if isinstance(bound, Fraction) else bound
    difference = None if entry.is_formula or bound.is_formula else entry.compare(bound)
    if difference is None:
        return None
    return "=" in relation if difference == 0 else (difference > 0) == relation.startswith(">")


def _typed_target(entry: Value, node: Node) -> Target:
    literal, exact = _decimal_literal(node), entry.fractions()
    if literal is None or exact is None:
        return Target(entry)
    return Target(entry, exact[0], Fraction(10) ** int(Decimal(literal.digits).as_tuple().exponent))


def _decimal_literal(node: Node) -> Node | None:
    """The decimal literal, if the node is nothing more than one with a sign."""
    while node.op == "neg":
        node = node.args[0]
    return node if node.op == "number" and node.digits else None


def _typed_rows(node: Node) -> list[list[Node]] | None:
    """The rows of entries of a literal matrix, through transposes and blocks, without signs; else None."""
    if node.op in ("neg", "only"):
        return _typed_rows(node.args[0])
    if node.op == "matrix":
        width = node.columns
        return [list(node.args[start : start + width]) for start in range(0, len(node.args), width)]
    if node.op not in ("transpose", "hcat", "vcat"):
        return [[node]] if node.is_scalar else None
    blocks = [rows for arg in node.args if (rows := _typed_rows(arg)) is not None]
    if len(blocks) != len(node.args):
        return None
    if node.op == "transpose":
        return [list(column) for column in zip(*blocks[0])]
    if node.op == "vcat":
        return [row for block in blocks for row in block]
    return [[entry for part in parts for entry in part] for parts in zip(*blocks)]

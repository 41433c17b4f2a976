"""What an expression evaluates to: a matrix of real numbers, or a formula in symbols."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from contextlib import suppress
from fractions import Fraction
from functools import cached_property
from typing import TYPE_CHECKING, Any, cast

from flint import arb, arb_mat, ctx, fmpq, fmpq_mat

from derive.core import build
from derive.core.errors import SheetError, Unsettled
from derive.core.rationals import as_fraction
from derive.core.tree import Node
from derive.exact.numbers import certain, closed_form, rounding
from derive.exact.numbers.jets import Jet
from derive.exact.numbers.nonzero_test import differs_from_zero
from derive.exact.numbers.reals import ZERO, Number, Real, Symbolic, ball, ball_at
from derive.exact.numbers.rounding import Precision

if TYPE_CHECKING:
    from derive.core.sheet import Sheet

# The kind of a matrix is the greatest kind among its entries.
RATIONAL, REAL, FORMULA, BALL, JET = range(5)
_KINDS = {fmpq: RATIONAL, Real: REAL, arb: BALL, Jet: JET}
MOST_WRITTEN_SIZE = 8 * closed_form.USEFUL_SIZE


class Value:
    """A scalar is 1×1. `cells` holds the entries row by row, as the numbers of `reals`."""

    # The sheet whose symbols a formula is in.
    sheet: Sheet | None = None
    # Another way to write a formula, for when its entries are too long.
    whole_formula: Callable[[], Value] | None = None
    _kind: int | None = None
    _enclosed: tuple[int, arb_mat] | None = None

    def __init__(self, rows: int, cols: int, cells: Sequence[Number]) -> None:
        self.rows = rows
        self.cols = cols
        self.cells = cells

    @staticmethod
    def of(entries: Any) -> Value:
        """From a number, a list (a column) or a list of rows. A number is an int, a Fraction, an fmpq or an arb."""
        if not isinstance(entries, list | tuple):
            return Value(1, 1, [_number(entries)])
        if entries and isinstance(entries[0], list | tuple):
            return Value(len(entries), len(entries[0]), [_number(entry) for row in entries for entry in row])
        return Value(len(entries), 1, [_number(entry) for entry in entries])

    def __repr__(self) -> str:
        shown = self.cells if self.kind >= BALL else self.exact() or self.decimal(Precision(6, True))
        return f"Value({self.rows}×{self.cols}, {shown})"

    @property
    def kind(self) -> int:
        if self._kind is None:
            kind = max([_KINDS[found] for found in set(map(type, self.cells))], default=RATIONAL)
            flagged = kind == REAL and any(type(cell) is Real and cell.flags for cell in self.cells)
            self._kind = FORMULA if flagged else kind
        return self._kind

    @property
    def is_formula(self) -> bool:
        return self.kind == FORMULA

    @property
    def rationals(self) -> Sequence[fmpq]:
        """The cells of a value whose kind is RATIONAL."""
        return cast("Sequence[fmpq]", self.cells)

    @cached_property
    def packed(self) -> fmpq_mat:
        """FLINT's matrix, for a value whose kind is RATIONAL."""
        return fmpq_mat(self.rows, self.cols, self.rationals)

    def enclosed(self) -> arb_mat:
        """A matrix of balls at the working precision."""
        if self._enclosed is None or self._enclosed[0] < ctx.prec:
            if self.kind == RATIONAL:
                matrix = arb_mat(self.packed)
            else:
                matrix = arb_mat(self.rows, self.cols, [x if type(x) is arb else ball(x) for x in self.cells])
            self._enclosed = ctx.prec, matrix
        return self._enclosed[1]

    def balls(self, bits: int) -> list[arb]:
        """Enclosures of the entries, worked out with so many bits. They may be wide, or not finite."""
        return [ball_at(cell, bits) for cell in self.cells]

    def entry(self, row: int, column: int = 0) -> Value:
        part = scalar(self.cells[row * self.cols + column])
        part.sheet = self.sheet
        return part

    def entries(self) -> list[Value]:
        return [self.entry(row, column) for row in range(self.rows) for column in range(self.cols)]

    def fractions(self) -> list[Fraction] | None:
        """The entries, when they are plainly rational."""
        return [as_fraction(cell) for cell in self.cells] if self.kind == RATIONAL else None

    def decimal(self, precision: Precision) -> list[str] | None:
        """Certified and correctly rounded; None for a formula. Raises Unsettled or TooLarge."""
        return None if self.is_formula else [rounding.decimal(cell, precision) for cell in self.cells]

    def numerals(self, precision: Precision) -> Node | None:
        """The digits of `decimal` as a tree; None if there are none, or they can't be certified."""
        with suppress(SheetError):
            if digits := self.decimal(precision):
                return build.scalar_or_matrix(map(build.decimal, digits), self.cols)
        return None

    def rounded(self, places: int) -> Value:
        """Each entry as the nearest multiple of 10^-places, with ties away from zero."""
        return Value(self.rows, self.cols, [rounding.rounded(cell, places) for cell in self.cells])

    def floats(self) -> list[float]:
        """The entries as floats, for plots and guesses. An entry that cannot be told from zero is 0.0."""
        if self.is_formula:
            raise Symbolic
        return [_float(cell) for cell in self.cells]

    def exact(self) -> Node | None:
        """A closed form of a useful size: a scalar or a `matrix` node, or for a formula any expression."""
        return self._closed_form

    @cached_property
    def _closed_form(self) -> Node | None:
        node = self.written(MOST_WRITTEN_SIZE if self.is_formula else closed_form.USEFUL_SIZE)
        if self.whole_formula:
            with suppress(Symbolic):
                whole = self.whole_formula().exact()
                # The tree keeps the sheet's own shape, such as 1/(1 + exp(-x)), where the entries are multiplied out.
                if node is None or (whole and _is_written_out(whole) and _is_no_longer(whole, node)):
                    return whole
        return node

    def unsimplified(self) -> Node | None:
        """A formula as a tree, which keeps the terms that are 0 but for a jump; entry by entry they are dropped."""
        with suppress(Symbolic):
            return self.whole_formula().exact() if self.whole_formula else self.exact()
        return self.exact()

    def written(self, size: int, roots: dict[Node, Real] | None = None) -> Node | None:
        """A closed form with at most `size` symbols an entry, or None. `roots` collects its algebraic numbers."""
        if not self.cells:
            return build.make("zeros", build.number(self.rows), build.number(self.cols))
        nodes = []
        for cell in self.cells:
            if (node := closed_form.closed_form(cell, size, roots)) is None:
                return None
            nodes.append(node)
        return build.scalar_or_matrix(nodes, self.cols)

    def sign(self) -> int | None:
        """The certain sign of a scalar; None if it is unsettled."""
        return self.compare(scalar(ZERO))

    def compare(self, other: Value) -> int | None:
        """The sign of this scalar minus the other."""
        try:
            return certain.sign(self.cells[0] - other.cells[0])
        except Unsettled:
            return None

    def equals(self, other: Value) -> bool | None:
        """Formulas are equal if they are so for all values of their symbols. None if it is unsettled."""
        if isinstance(other, Formula):
            return other.equals(self)
        if (self.rows, self.cols) != (other.rows, other.cols):
            return False
        differences = [a - b for a, b in zip(self.cells, other.cells)]
        if any(map(certain.quick_sign, differences)):
            return False
        verdict: bool | None = True
        for difference in differences:
            try:
                if certain.sign(difference):
                    return False
            except Unsettled:
                if differs_from_zero(difference):
                    return False
                verdict = None
        return verdict


class Packed(Value):
    """A rational matrix that stays inside FLINT until its entries are asked for."""

    _kind = RATIONAL

    def __init__(self, matrix: fmpq_mat) -> None:
        self.rows, self.cols, self.packed = matrix.nrows(), matrix.ncols(), matrix

    @cached_property
    def cells(self) -> Sequence[Number]:  # type: ignore[override]
        return self.packed.entries()


class Deferred(Value):
    """An inverse or a large product, which is cheaper to multiply by than to write out."""

    def __init__(self, rows: int, cols: int, kind: int, whole: Callable[[], Value], times: Callable[[Value], Value]):
        self.rows, self.cols, self._kind = rows, cols, kind
        self._whole = whole
        self.times = times
        self.uses = 0
        # Of a product, the matrices that it multiplies.
        self.factors: Sequence[Value] = ()

    @cached_property
    def whole(self) -> Value:
        return self._whole()

    @cached_property
    def cells(self) -> Sequence[Number]:  # type: ignore[override]
        return self.whole.cells

    @cached_property
    def packed(self) -> fmpq_mat:
        return self.whole.packed


class Formula(Value):
    """An expression that cannot be written out entry by entry. A size that is a symbol is 0 here."""

    _kind = FORMULA

    def __init__(self, node: Node, sheet: Sheet) -> None:
        self.node = node
        self.sheet = sheet
        self.rows, self.cols = (sheet.bound_size(size) or 0 for size in node.shape)

    @property
    def cells(self) -> Sequence[Number]:  # type: ignore[override]
        raise Symbolic

    def entry(self, row: int, column: int = 0) -> Value:
        assert self.sheet is not None
        return Formula(build.entry(self.node, row, column), self.sheet)

    def written(self, size: int, roots: dict[Node, Real] | None = None) -> Node | None:
        return self.node if closed_form.written_size(self.node) <= size else None

    def equals(self, other: Value) -> bool | None:
        return True if isinstance(other, Formula) and other.node is self.node else None


def scalar(x: Number) -> Value:
    return Value(1, 1, [x])


def _is_written_out(node: Node) -> bool:
    """Whether it is a scalar, or a table of them, in symbols and their entries, with no constant to work out."""
    pending = list(node.args if node.op == "matrix" else [node])
    for part in pending:
        if part.op == "index" and [arg.op for arg in part.args] == ["name", "number", "number"]:
            continue
        is_plain = part.op in ("name", "number", "pi", "add", "sub", "neg", "mul", "div", "pow", "map")
        if not (is_plain and part.is_scalar) or part.digits or (part.op in ("map", "pow") and not part.free):
            return False
        pending += part.args
    return True


def _is_no_longer(a: Node, b: Node) -> bool:
    return closed_form.written_size(a) <= closed_form.written_size(b)


def _number(x: Any) -> Number:
    return x if type(x) in _KINDS else fmpq(x.numerator, x.denominator)


def _float(x: Number) -> float:
    for bits in certain.precisions(most=512):
        enclosure = ball_at(x, bits)
        if enclosure.rel_accuracy_bits() >= 53 or type(x) is arb:
            return float(enclosure)
    if enclosure.is_finite() and enclosure.contains(0) and abs(enclosure) < 1e-100:
        return 0.0
    return float(certain.narrow(x, 53)) if certain.sign(x) else 0.0

"""A value that has been written down, and the digits with which later lines quote it."""

from __future__ import annotations

from functools import cache, cached_property

from derive.core import build
from derive.core.tree import Node
from derive.exact.numbers.rounding import Precision
from derive.exact.numbers.value import Value
from derive.explain.worked import numerals
from derive.explain.worked.numerals import fractions_in, laid_out, rational, tree_size, with_literals

# Nodes in one entry of a closed form such as (3 + √5)/2, and of a formula in symbols.
_CLOSED_SIZE = 9
_FORMULA_SIZE = 60
_CLOSED_NUMBER = 10_000


class Quantity:
    """`decimals` says that it comes from numbers typed as decimals; `typed` holds a given's entries as typed."""

    def __init__(
        self, label: Node, value: Value, precision: Precision, decimals: bool, typed: tuple[Node, ...] = ()
    ) -> None:
        self.label = label
        self.value = value
        self.decimals = decimals
        self.typed = typed
        self.precision = precision
        self.has_roots_below = False
        # Its closed form is printed, so a later line may quote that.
        self.shows_closed_form = False
        self.is_quoted_exactly = self.is_quoted_rounded = False
        self.entry = entry = cache(value.entry)
        self.fraction = cache(lambda i, j: rational(entry(i, j)))
        self._rounded: dict[tuple[int, int, int], Node] = {}

    @property
    def size(self) -> tuple[int, int]:
        return self.value.rows, self.value.cols

    @cached_property
    def cells(self) -> list[tuple[int, int]]:
        """The positions of the entries that are written out."""
        rows, cols = map(numerals.visible, self.size)
        return [(i, j) for i in rows for j in cols if i is not None and j is not None]

    @cached_property
    def is_short_rational(self) -> bool:
        return all(self._short(i, j) for i, j in self.cells)

    @cached_property
    def is_diagonal(self) -> bool:
        """Whether the entries that are written out are 0 off the diagonal."""
        return all(self.fraction(i, j) == 0 for i, j in self.cells if i != j)

    @cached_property
    def has_closed_form(self) -> bool:
        return all(self.exact(i, j) for i, j in self.cells)

    @cached_property
    def stays_exact(self) -> bool:
        """Whether later lines always quote the exact value. Among decimals, 2/3 is quoted as 0.6667."""
        if self.typed or self.value.is_formula:
            return True
        shorts = [self._short(i, j) for i, j in self.cells]
        return all(short and (not self.decimals or short.digits or short.value.denominator == 1) for short in shorts)

    def exact(self, i: int, j: int) -> Node | None:
        """The entry exactly, if that is short."""
        if self.typed:
            return self.typed[i * self.value.cols + j]
        if self.fraction(i, j) is not None:
            return self._short(i, j)
        entry = self.entry(i, j)
        limit = _FORMULA_SIZE if entry.is_formula else _CLOSED_SIZE
        form = entry.written(2 * limit)
        if form is None or tree_size(form, limit) > limit or numerals.is_unevaluated(form):
            return None
        form = with_literals(form, self.decimals)
        is_short = all(numerals.printed_height(part) < _CLOSED_NUMBER for part in fractions_in(form))
        form = numerals.with_roots_below(form) if self.has_roots_below else form
        return form if is_short or entry.is_formula else None

    def exact_form(self) -> Node:
        """The whole value, in closed form wherever an entry has one."""
        return laid_out(*self.size, lambda i, j: self.quoted(i, j, exactly=True)[0])

    def rounded(self, i: int, j: int) -> Node:
        """The entry as a decimal: in full if it ends within the digits that are kept."""
        key = (i, j, self.precision.count)
        if key not in self._rounded:
            self._rounded[key] = numerals.as_rounded(self.entry(i, j), self.precision, self.fraction(i, j))
        return self._rounded[key]

    def is_unrounded(self, i: int, j: int) -> bool:
        return self.rounded(i, j).value == self.fraction(i, j)

    def quoted(self, i: int, j: int, exactly: bool = False) -> tuple[Node, bool]:
        """The entry as a later line prints it, and whether that is exact."""
        if exactly or self.stays_exact:
            if (form := self.exact(i, j)) is not None:
                return form, True
            if self.entry(i, j).is_formula:
                return self._named(i, j), True
        return self.rounded(i, j), self.is_unrounded(i, j)

    def _named(self, i: int, j: int) -> Node:
        return self.label if self.size == (1, 1) else build.index(self.label, build.number(i + 1), build.number(j + 1))

    def _short(self, i: int, j: int) -> Node | None:
        exact = self.fraction(i, j)
        return None if exact is None else numerals.wieldy_number(exact, self.decimals)

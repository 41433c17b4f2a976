"""The value of one thing that a sheet asks for."""

from __future__ import annotations

from functools import cached_property
from itertools import zip_longest
from typing import TYPE_CHECKING, Any

from derive.algebra.simplify import Simplifier
from derive.algebra.simplify.final_form import final_form, jump_conditions
from derive.calculus.lexical import changing_names
from derive.core import build, categories
from derive.core.host_state import guarded_class
from derive.core.operations import ALL_SEARCHES, DERIVATIVES, FACTORS, LIMITING
from derive.core.readable import readable
from derive.core.sheet import Sheet
from derive.core.tree import Node
from derive.core.unparse import unparse
from derive.exact.numbers.rounding import Precision
from derive.exact.numbers.value import Formula, Value

if TYPE_CHECKING:
    import sympy


@guarded_class
class Answer:
    def __init__(
        self,
        name: str,
        node: Node,
        value: Value,
        precision: Precision,
        sheet: Sheet,
        certified: bool = True,
        conditions: tuple[Node, ...] = (),
    ) -> None:
        # What the symbols must satisfy for a formula to be the answer.
        self.conditions = conditions
        self.name = name
        self.node = node
        self.value = value
        self.precision = precision
        self.certified = certified
        self.sheet = sheet
        # Whether its value comes from the assumed equations; and whether it should, but is only a general formula.
        self.is_deduced = self.ignores_assumptions = False
        # Of a named distribution: its law, and the value of each parameter.
        self.law: tuple[Node, list[Answer]] | None = None

    @cached_property
    def digits(self) -> list[str] | None:
        """The entries row by row, at the solution's precision; None unless all are numbers."""
        return None if self._categories else self.value.decimal(self.precision)

    @cached_property
    def _categories(self) -> list[str | None]:
        return categories.texts_in(self.value)

    @cached_property
    def finished(self) -> bool:
        """False of a formula with a search, a derivative or a loop left in it, or that only restates the question."""
        if self.ignores_assumptions:
            return False
        form = self.value.exact() if self.value.is_formula else None
        if form is not None and form.op in ("rank", "eigenvalues", "eigenvectors", "nullspace", *FACTORS):
            return form.op == "nullspace" and form.args[0].shape.is_row
        return not has_work_left(self.value) and not open_iteration(self.value)

    @property
    def distribution(self) -> str | None:
        """A named distribution as a `~` line has it, such as 'Beta(8, 4)'."""

        def typed(parameter: Answer) -> str:
            entries, width = parameter.exact_entries() or parameter.digits or ["?"], parameter.value.cols or 1
            rows = [", ".join(entries[start : start + width]) for start in range(0, len(entries), width)]
            return f"[{('; ' if width > 1 else ', ').join(rows)}]" if entries[1:] else entries[0]

        return self.law and f"{self.law[0].name.removeprefix('Multivariate')}({', '.join(map(typed, self.law[1]))})"

    def __repr__(self) -> str:
        if self.law:
            return f"<{self.name} = {self.distribution}>"
        entries = self.decimal() or self.exact_entries() or ["?"]
        return f"<{self.name} = {entries[0] if len(entries) == 1 else '[' + ', '.join(entries) + ']'}>"

    @property
    def shape(self) -> tuple[int, int]:
        """Rows and columns, with 0 for a size that is a symbol."""
        return self.value.rows, self.value.cols

    def _shape_for_json(self) -> tuple[int | str, int | str]:
        """Rows and columns, with a size that is a symbol as its expression, such as 'n + 1'."""
        value = self.value
        if not isinstance(value, Formula):
            return value.rows, value.cols
        return value.rows or unparse(build.rows(value.node)), value.cols or unparse(build.cols(value.node))

    @property
    def exact(self) -> sympy.Basic | None:
        """A SymPy expression or matrix; None for an answer that NumPy computed."""
        from sympy import Symbol

        from derive.exact.sympy_values import to_sympy

        names = {categories.code_of(text): Symbol(text) for text in self._categories if text}
        exact = to_sympy(self.value) if self.certified else None
        return exact.subs(names) if names and exact is not None else exact

    def decimal(self, places: int | None = None, *, figures: int | None = None) -> list[str] | None:
        """The entries row by row, correctly rounded, or a category's name; None where the answer depends on symbols."""
        precision = self.precision if places is None else Precision(places)
        precision = precision if figures is None else Precision(figures, significant=True)
        digits = (precision is self.precision and self.digits) or self.value.decimal(precision)
        return digits and [text or own for own, text in zip_longest(digits, self._categories)]

    def closed_form(self) -> Node | None:
        return self.value.exact() if self.certified else None

    def exact_entries(self) -> list[str] | None:
        """Expressions that a sheet can read back, row by row; one for the whole where the size is a symbol."""
        form = self.closed_form()
        form = form and readable(final_form(self._tidy, form) if self.value.is_formula else form, self.sheet)
        return None if form is None else [unparse(entry) for entry in (form.args if form.op == "matrix" else [form])]

    @cached_property
    def _tidy(self) -> Simplifier:
        return Simplifier(self.sheet, changing_names(self.sheet))

    def record(self) -> dict[str, Any]:
        form = self.value.unsimplified() if self.value.is_formula else None
        conditions = [*map(unparse, [*self.conditions, *(jump_conditions(self.sheet, form) if form else ())])]
        return {
            "name": self.name,
            "shape": list(self._shape_for_json()),
            "exact": self.exact_entries(),
            "decimal": self.decimal(),
            **({"distribution": self.distribution} if self.law else {}),
            **({"where": conditions} if conditions else {}),
            **({} if self.finished else {"finished": False}),
        }


def has_work_left(value: Value) -> bool:
    form = value.node if isinstance(value, Formula) else value.exact() if value.is_formula else None
    return form is not None and form.contains(*ALL_SEARCHES, *DERIVATIVES, *LIMITING)


def open_iteration(value: Value) -> Node | None:
    """The value's formula, if it has an iteration whose number of steps is a symbol."""
    form = value.exact() if value.is_formula else None
    loops = [loop for part in form.walk() if part.op == "iterate" for loop in part.loops] if form else []
    return form if any(source.free for _, source, _ in loops) else None

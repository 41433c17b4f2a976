"""Givens that come from Python: numbers, lists, NumPy, pandas and SymPy."""

from __future__ import annotations

import numbers
import re
from collections.abc import Mapping
from decimal import Decimal
from typing import Any

import numpy

from derive.core.errors import Place, SheetError
from derive.syntax.assembly import is_bare
from derive.syntax.parse_tree import Syntax
from derive.syntax.statements import Define, Statement, parse_statements
from derive.syntax.tables.number_formats import is_number
from derive.syntax.tables.table import Tables

# A larger array stays an array, like a table that is read, and is not typed out entry by entry.
_MOST_TYPED = 400


class _ArrayTable:
    def __init__(self, array: numpy.ndarray) -> None:
        self.array = array.reshape(len(array), -1).copy()
        self.rows, self.cols = self.array.shape

    def cells(self) -> list[str]:
        return [str(entry) for entry in self.array.flat]

    def floats(self) -> numpy.ndarray:
        return self.array.astype(float)


def with_values(
    statements: list[Statement], givens: Mapping[str, object], file: str, tables: Tables
) -> list[Statement]:
    """The statements, with each value in place of any that the sheet types for its name."""
    values = {}
    for name, value in givens.items():
        try:
            values[name] = _definition(name, value, Place(file, 1), tables)
        except (ValueError, SheetError) as error:
            cause = error.message if isinstance(error, SheetError) else error
            raise SheetError(f"the value for {name} can't be used: {cause}", Place(file, 1)) from None
    kept = [line for line in statements if not (isinstance(line, Define) and line.name in values and is_bare(line))]
    return [*values.values(), *kept]


def _definition(name: str, value: Any, place: Place, tables: Tables) -> Statement:
    if not name.isidentifier():
        raise ValueError("that is not a name")
    if numpy.ma.is_masked(value):
        raise ValueError("an entry is masked, and every entry needs a value")
    if hasattr(value, "to_numpy") or isinstance(value, numpy.ndarray):
        value = numpy.asarray(value)
        if value.size > _MOST_TYPED and value.ndim <= 2 and value.dtype.kind in "iuf" and numpy.isfinite(value).all():
            key = f"array({name})"
            tables.opened[key] = _ArrayTable(value)
            return Define(name, place, None, Syntax("table", place, key), "", key)
    return parse_statements(f"{name} = {_as_text(value)}", place.file)[0]


def _as_text(value: Any, depth: int = 0) -> str:
    """The value as a sheet would type it. A float is the decimal that it prints as, so 0.1 is 1/10."""
    if type(value).__module__.startswith("sympy"):
        return _as_text(value.tolist()) if value.is_Matrix else _from_sympy(value)
    if isinstance(value, str) and depth and not is_number(value) and re.fullmatch(r'[^"“”„\r\n]+', value):
        return f'"{value}"'
    if isinstance(value, numpy.bool_):
        return str(int(value))
    if isinstance(value, numbers.Rational):
        return f"{int(value.numerator)}/{int(value.denominator)}".removesuffix("/1")
    if isinstance(value, numbers.Real | Decimal):
        if not Decimal(str(value)).is_finite():
            raise ValueError(f"it holds {value}, and every entry needs a finite value")
        return str(value).removesuffix(".0")
    if isinstance(value, numpy.ndarray) and value.ndim == 0:
        return _as_text(value[()], depth)
    if isinstance(value, list | tuple | range | numpy.ndarray):
        if depth == 2:
            raise ValueError("it has more than two dimensions")
        return f"[{', '.join([_as_text(entry, depth + 1) for entry in value])}]"
    raise ValueError(f"it holds {str(value)[:30]!r}, which is not a real number")


def _from_sympy(value: Any) -> str:
    from sympy import Float, I, nan, oo, zoo
    from sympy.printing.str import StrPrinter

    class SheetPrinter(StrPrinter):
        def _print_Abs(self, expression: Any) -> str:
            return f"abs({self._print(expression.args[0])})"

        def _print_Exp1(self, _: Any) -> str:
            return "exp(1)"

        def _print_Float(self, number: Float) -> str:
            return str(number) if "e" in str(number) else str(number).rstrip("0").removesuffix(".")

    if value.has(I, oo, -oo, zoo, nan):
        raise ValueError(f"it holds {value}, which is not a real number")
    return str(SheetPrinter().doprint(value))

"""Givens that come from Python: numbers, lists, NumPy, pandas and SymPy."""

from __future__ import annotations

import numbers
from collections.abc import Mapping
from decimal import Decimal
from typing import Any

from derive.language.assembly import is_bare
from derive.language.errors import Place, SheetError
from derive.language.names import canonical
from derive.language.statements import Define, Statement, parse_statements


def with_values(statements: list[Statement], givens: Mapping[str, object], file: str) -> list[Statement]:
    """The statements, with each value in place of any that the sheet types for its name."""
    values: dict[str, Statement] = {}
    for name, value in givens.items():
        place = Place(file, 1)
        if not name.isidentifier():
            raise SheetError(f"{name!r} is not a name", place)
        try:
            (statement,) = parse_statements(f"{name} = {_typed(value)}", file)
        except (ValueError, SheetError) as error:
            cause = error.message if isinstance(error, SheetError) else error
            raise SheetError(f"the value for {name} can't be used: {cause}", place) from None
        values[canonical(name)] = statement
    kept = [line for line in statements if not (isinstance(line, Define) and line.name in values and is_bare(line))]
    return [*values.values(), *kept]


def _typed(value: Any, depth: int = 0) -> str:
    """The value as a sheet would type it. A float is the decimal that it prints as, so 0.1 is 1/10."""
    if hasattr(value, "to_numpy"):
        value = value.to_numpy()
    if type(value).__module__.startswith("sympy"):
        return _typed(value.tolist()) if value.is_Matrix else _from_sympy(value)
    if isinstance(value, numbers.Rational) or type(value).__name__ == "bool":
        ratio = value if isinstance(value, numbers.Rational) else int(value)
        return f"{int(ratio.numerator)}/{int(ratio.denominator)}".removesuffix("/1")
    if isinstance(value, numbers.Real | Decimal):
        if not Decimal(str(value)).is_finite():
            raise ValueError(f"it holds {value}, and every entry needs a finite value")
        return str(value).removesuffix(".0")
    if (
        getattr(value, "ndim", None) == 0
        and hasattr(value, "flat")
        and value[()] is not value
        and value.dtype.kind in "biuf"
    ):
        return _typed(value[()], depth)
    if isinstance(value, list | tuple | range) or getattr(value, "ndim", 0) > 0:
        if depth == 2:
            raise ValueError("it has more than two dimensions")
        entries = value.__array__() if hasattr(value, "__array__") else value
        return f"[{', '.join([_typed(entry, depth + 1) for entry in entries])}]"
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
            return str(number).rstrip("0") if "e" not in str(number) else str(number)

    if value.has(I, oo, -oo, zoo, nan):
        raise ValueError(f"it holds {value}, which is not a real number")
    return str(SheetPrinter().doprint(value))

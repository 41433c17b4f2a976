"""SymPy objects for the primitives that SymPy has no expression for."""

from __future__ import annotations

from typing import Any

import sympy
from sympy.core.symbol import Str
from sympy.matrices.expressions.matexpr import MatrixElement


def _eigenvalues(matrix: Any) -> Any:
    roots = matrix.charpoly().real_roots() if all(entry.is_Rational for entry in matrix) else None
    return None if roots is None else sympy.ImmutableMatrix(roots[::-1])


# Ranks are decided only where the entries are rational, as SymPy guesses them elsewhere.
_ON_RATIONALS = {
    "pinv": lambda matrix: matrix.pinv(),
    "rank": lambda matrix: sympy.ImmutableMatrix([matrix.rank()]),
    "max": lambda matrix: sympy.ImmutableMatrix([max(matrix)]),
    "min": lambda matrix: sympy.ImmutableMatrix([min(matrix)]),
    "eigenvalues": _eigenvalues,
}


class MatrixOperation(sympy.MatrixExpr):
    """`name(operands…)` as a matrix of a stated size. `doit` works out those that it can do exactly."""

    def __new__(cls, name: str | Str, rows: Any, cols: Any, *operands: Any) -> Any:
        label = Str(name) if isinstance(name, str) else name
        return sympy.Basic.__new__(cls, label, sympy.S(rows), sympy.S(cols), *operands)

    @property
    def shape(self) -> tuple[Any, Any]:
        return self.args[1], self.args[2]

    def _entry(self, i: Any, j: Any, **_: Any) -> Any:
        return MatrixElement(self, i, j)

    def doit(self, **hints: Any) -> Any:
        name, rows, cols, *operands = (arg.doit(**hints) for arg in self.args)
        if name.name in _ON_RATIONALS and all(size.is_Integer for size in map(sympy.S, operands[0].shape)):
            explicit = operands[0].as_explicit()
            if all(entry.is_Rational for entry in explicit):
                return _ON_RATIONALS[name.name](explicit)
        return MatrixOperation(name, rows, cols, *operands)

    def _sympystr(self, printer: Any) -> str:
        return f"{self.args[0].name}({', '.join(printer._print(arg) for arg in self.args[3:])})"

    def _latex(self, printer: Any) -> str:
        operands = ", ".join(printer._print(arg) for arg in self.args[3:])
        name = self.args[0].name.replace("_", r"\_")
        return rf"\operatorname{{{name}}}\left({operands}\right)"

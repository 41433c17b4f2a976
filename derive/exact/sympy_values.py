"""Values to SymPy. Importing this module imports SymPy."""

from __future__ import annotations

from typing import Any

import sympy

from derive.core.rationals import as_fraction
from derive.core.sheet import Sheet
from derive.core.tree import Node
from derive.exact.numbers.reals import Real
from derive.exact.numbers.value import MOST_WRITTEN_SIZE, Value
from derive.sympy_bridge.export.formula import exported
from derive.sympy_bridge.sympy_objects import ComplexRootOf
from derive.sympy_bridge.to_sympy import Translator


def to_sympy(value: Value) -> Any:
    """A SymPy number, expression or matrix; None where the value has no closed form."""
    if (entries := value.fractions()) is not None:
        return sympy.S(entries[0]) if len(entries) == 1 else sympy.ImmutableMatrix(value.rows, value.cols, entries)
    roots: dict[Node, Real] = {}
    node = value.written(MOST_WRITTEN_SIZE, roots)
    if node is None:
        return None
    known = {part: _root(*real.detail) for part, real in roots.items() if real.detail[0].polynomial}
    return exported(Translator(value.sheet or Sheet(""), known).visit(node))


def _root(block: Any, position: int) -> Any:
    coefficients = [as_fraction(part) for part in reversed(block.polynomial)]
    return ComplexRootOf(sympy.Poly(coefficients, sympy.Symbol("x")), position)

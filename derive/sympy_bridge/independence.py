"""Whether some functions are linearly independent."""

from __future__ import annotations

from collections.abc import Sequence
from random import Random

import sympy

from derive.core.sheet import Sheet
from derive.core.tree import Node
from derive.sympy_bridge.to_sympy import Translator

# Rounding leaves a determinant that is 0 far below the threshold.
_DIGITS, _THRESHOLD = 200, sympy.Rational(1, 10**120)


def are_independent(functions: Sequence[Node]) -> bool:
    """True if their values at as many points make an invertible matrix. False settles nothing."""
    formulas = sympy.Matrix([[Translator(Sheet("")).visit(function) for function in functions]])
    draws, variables = Random(0), sorted(formulas.free_symbols, key=str)
    points = [{variable: sympy.Rational(draws.randrange(1, 997), 997) for variable in variables} for _ in functions]
    table = sympy.Matrix.vstack(*[formulas.subs(point) for point in points]).evalf(_DIGITS)
    return all(entry.is_Number and entry.is_finite for entry in table) and abs(table.det("lu")) > _THRESHOLD

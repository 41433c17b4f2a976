"""The two entry points: a tree to SymPy, and a SymPy scalar back to a tree."""

from __future__ import annotations

from collections.abc import Mapping
from functools import partial, reduce
from typing import Any

import sympy

from derive.core import build
from derive.core.errors import SheetError
from derive.core.functions import FUNCTIONS
from derive.core.rationals import as_fraction
from derive.core.sheet import Sheet
from derive.core.tree import Node
from derive.sympy_bridge.sympy_objects import Entry
from derive.sympy_bridge.to_sympy import Translator


def to_sympy(node: Node, sheet: Sheet | None = None, entries: bool = False) -> Any:
    """A scalar as a SymPy expression, anything else as a matrix expression.

    Names stay Symbols and MatrixSymbols, with their declared signs and the sizes that the givens bind; unfold the node
    first, so that it has no call, `at` or derivative. With `entries`, a matrix has a Symbol for each entry.
    """
    from derive.sympy_bridge.export.formula import exported

    try:
        return exported(Translator(sheet or Sheet(""), entries=entries).visit(node))
    except NotImplementedError as error:
        raise SheetError(f"SymPy cannot build this formula: {error}") from None


def from_sympy(expression: Any, variables: Mapping[Any, Node] | None = None) -> Node:
    """A SymPy scalar as a tree that is tidy enough to print. Raises SheetError if there is none.

    `variables` gives nodes for SymPy expressions, or for the names of symbols. Any other symbol becomes a name.
    """
    return SympyReader(dict(variables or {})).visit(expression)


# By SymPy's function, and the order that it takes first, if any.
_MAPS = {(getattr(sympy, own), f.order): name for name, f in FUNCTIONS.items() if (own := f.name_in("sympy"))}
_ORDERED = {function for function, order in _MAPS if order}


class SympyReader:
    def __init__(self, known: dict[Any, Node]) -> None:
        self.done = known

    def visit(self, expression: Any) -> Node:
        if isinstance(expression, sympy.MatrixBase):
            entries = [self.visit(entry) for entry in expression]
            return build.scalar_or_matrix(entries, expression.cols)
        if expression not in self.done:
            self.done[expression] = self._read(expression)
        return self.done[expression]

    def _read(self, expression: Any) -> Node:
        if expression.is_Rational:
            return build.number(as_fraction(expression))
        if expression is sympy.pi:
            return build.PI
        if expression is sympy.E:
            return build.entrywise("exp", build.ONE)
        if expression.is_Symbol:
            return self.done.get(expression.name) or build.name(expression.name)
        if isinstance(expression, sympy.MatrixSymbol) and expression.name in self.done:
            return self.done[expression.name]
        if isinstance(expression, Entry | sympy.matrices.expressions.matexpr.MatrixElement):
            matrix, i, j = expression.args
            return build.index(self.visit(matrix), self.visit(i + 1), self.visit(j + 1))
        if expression.is_Add:
            return self._sum(expression)
        if expression.is_Mul or expression.is_Pow:
            return self._product(expression)
        order, *operands = expression.args if expression.func in _ORDERED else (0, *expression.args)
        if function := _MAPS.get((expression.func, order)):
            if len(operands) == 1:
                return build.entrywise(function, self.visit(*operands))
            return reduce(partial(build.entrywise, function), map(self.visit, operands))
        if expression.func is sympy.Heaviside:
            return build.entrywise("step", self.visit(expression.args[0]))
        if expression.func is sympy.cot:
            # SymPy makes it of tan(pi/2 - x).
            return self.visit(sympy.cos(*operands) / sympy.sin(*operands))
        raise SheetError(f"the closed form needs {expression.func.__name__}, which a sheet cannot write")

    def _sum(self, expression: Any) -> Node:
        terms = expression.as_ordered_terms()
        first = next((term for term in terms if not term.could_extract_minus_sign()), terms[0])
        terms.remove(first)
        result = self.visit(first)
        for term in terms:
            negative = term.could_extract_minus_sign()
            result = build.sub(result, self.visit(-term)) if negative else build.add(result, self.visit(term))
        return result

    def _product(self, expression: Any) -> Node:
        coefficient, rest = expression.as_coeff_Mul(rational=True)
        above, below = ([build.number(int(part))] if part != 1 else [] for part in (abs(coefficient.p), coefficient.q))
        for factor in rest.as_ordered_factors():
            base, exponent = factor.args if factor.is_Pow else (factor, sympy.S.One)
            if exponent.is_Rational and exponent < 0:
                below.append(self._power(base, -exponent))
            else:
                above.append(self._power(base, exponent))
        result = reduce(build.mul, above or [build.ONE])
        if below:
            result = build.div(result, reduce(build.mul, below))
        return build.neg(result) if coefficient < 0 else result

    def _power(self, base: Any, exponent: Any) -> Node:
        if exponent == 1:
            return self.visit(base)
        if exponent == sympy.S.Half:
            return build.entrywise("sqrt", self.visit(base))
        return build.power(self.visit(base), self.visit(exponent))

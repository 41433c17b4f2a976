"""Values to SymPy and back. Importing this module imports SymPy."""

from __future__ import annotations

from typing import Any

import sympy

from derive.algebra import symbolic
from derive.algebra.to_sympy import Translator
from derive.calculus.derived import Derived
from derive.evaluate.evaluator import Evaluator
from derive.evaluate.reals import Real
from derive.evaluate.roots import real_roots
from derive.evaluate.value import RATIONAL, Value
from derive.language import build
from derive.language.sheet import Sheet
from derive.language.tree import Node


def to_sympy(value: Value, size: int) -> Any:
    if value.kind == RATIONAL:
        entries = [_rational(cell) for cell in value.cells]
        return entries[0] if len(entries) == 1 else sympy.ImmutableMatrix(value.rows, value.cols, entries)
    roots: dict[Node, Real] = {}
    node = value.written(size, roots)
    if node is None:
        return None
    known = {part: _root(*real.detail) for part, real in roots.items() if real.detail[0].polynomial}
    return Translator(value.sheet or Sheet(""), known).visit(node)


def from_sympy(expression: Any) -> Value:
    """A real SymPy number or explicit matrix, which may hold CRootOf. Raises NoSuchNode if a sheet cannot write it."""
    roots = sorted(expression.atoms(sympy.CRootOf), key=sympy.default_sort_key)
    variables = {root: build.local(f"root{count}") for count, root in enumerate(roots)}
    bindings = {
        variable: real_roots(Value.of([int(part) for part in reversed(root.poly.all_coeffs())]))[root.index]
        for root, variable in variables.items()
    }
    return Evaluator(Derived(Sheet(""))).value(symbolic.from_sympy(expression, variables), bindings)


def _rational(x: Any) -> Any:
    return sympy.Rational(int(x.p), int(x.q))


def _root(block: Any, position: int) -> Any:
    return sympy.CRootOf(
        sympy.Poly([_rational(part) for part in reversed(block.polynomial)], sympy.Symbol("x")), position
    )

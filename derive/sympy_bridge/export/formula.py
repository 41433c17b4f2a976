"""The object at the root of an exported expression, through which SymPy's functions reach what is inside."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import mpmath
import sympy
from sympy.matrices.expressions.matexpr import MatrixElement
from sympy.tensor.array.expressions.arrayexpr_derivatives import array_derive

from derive.core.errors import SheetError
from derive.sympy_bridge.export.chain_rule import derivative
from derive.sympy_bridge.export.expansion import written_out
from derive.sympy_bridge.export.lambdify_code import source
from derive.sympy_bridge.sympy_objects import (
    Determinant,
    Entry,
    Loop,
    Size,
    Trace,
    as_matrix,
    entry,
    is_compact,
    is_matrix,
    plus,
    printable,
    times,
    transposed,
)

# Loops and matrices up to this size are written out unasked.
_WRITTEN_OUT = 400
_GUARD_BITS = 100


def exported(expression: Any) -> Any:
    """The expression as SymPy's own scalar or explicit matrix where it can be one, and else as a `Formula`."""
    if isinstance(expression, sympy.MatrixSymbol):
        return expression
    if is_compact(expression) and not _matrix_symbols(expression):
        expression = written_out(expression, _WRITTEN_OUT)
    return _formula(expression)


def _matrix_symbols(expression: Any) -> list[Any]:
    return sorted(filter(is_matrix, expression.free_symbols), key=sympy.default_sort_key)


def _formula(expression: Any, shapes: Any = ()) -> Any:
    """The expression as a `Formula` if it needs one. Sizes are read from its matrices, so are not arguments."""
    # lambdify prints Euler's number as e, whatever its arguments are called.
    if not is_compact(expression) and not (expression.has(sympy.E) and "e" in map(str, expression.free_symbols)):
        # lambdify has no mpmath code for what a branch that divides by zero becomes.
        return expression.xreplace({sympy.zoo: sympy.nan})
    listed = [shape[0] for shape in shapes]
    shapes = sympy.Tuple(*shapes, *[(new, *new.shape) for new in _matrix_symbols(expression) if new not in listed])
    symbols = _matrix_symbols(shapes)
    places = [(symbol, axis, size) for symbol in symbols for axis, size in enumerate(symbol.shape)]
    sizes = {symbol: symbol for symbol in symbols}
    for symbol, axis, size in sorted(places, key=lambda place: not place[2].is_Symbol):
        offset, name = size.as_coeff_Add()
        if name.is_Symbol and name.is_integer:
            sizes.setdefault(name, Size(symbol, axis) - offset)
    return (MatrixFormula if is_matrix(expression) else ScalarFormula)(
        expression.xreplace(sizes), shapes.xreplace(sizes)
    )


def _arithmetic(rule: Callable[[Any, Any], Any]) -> tuple[Callable[..., Any], Callable[..., Any]]:
    """An operator method and its reflected form, which apply `rule` to the expressions inside formulas."""

    def forward(a: Any, b: Any) -> Any:
        operands = [sympy.sympify(operand, strict=True) for operand in (a, b)]
        shapes = [shape for part in operands if isinstance(part, Formula) for shape in part.shapes]
        result = rule(*[part.expr if isinstance(part, Formula) else part for part in operands])
        return _formula(_simplified(result), list(dict.fromkeys(shapes)))

    return forward, lambda a, b: forward(b, a)


def _simplified(expression: Any) -> Any:
    """SymPy's own `doit`, on the sums and products of matrices where it is sound."""
    plain = (sympy.MatrixSymbol, sympy.MatAdd, sympy.MatMul, sympy.Transpose, sympy.Inverse, sympy.Identity)
    is_plain = all(isinstance(part, plain) for part in expression.atoms(sympy.MatrixExpr))
    return expression.doit() if is_plain and is_matrix(expression) else expression


def _taken(derivative: Any) -> Any:
    """The derivative of a declared function at a point, once a formula has been put in for the function."""
    formula = derivative.expr.doit()
    return derivative if formula.has(sympy.Derivative) else formula.xreplace(dict(zip(*derivative.args[1:])))


def _closed_sum(value: Any) -> Any:
    """SymPy's closed form of a plain sum or product over a range, if it finds one."""
    loop = value.args[0]
    if not isinstance(loop, Loop) or loop.label not in ("sum", "prod") or is_compact(body := loop.args[3]):
        return value
    (index, values, test), *inner = loop.args[4]
    if inner or test is not sympy.true or getattr(values, "label", "") != "span" or body.has(sympy.Piecewise):
        return value
    k, first = sympy.Dummy("k", integer=True), values.operands[0]
    gather = sympy.summation if loop.label == "sum" else sympy.product
    result = gather(body.xreplace({index: k}), (k, first, first + values.rows - 1))
    return value if result.has(sympy.Sum, sympy.Product) else result


def _scalar(value: Any) -> Any:
    if as_matrix(value).shape != (1, 1):
        raise sympy.ShapeError(f"{value} stands for a scalar")
    return entry(value, 0, 0)


def _add(a: Any, b: Any) -> Any:
    if is_matrix(a) != is_matrix(b):
        raise TypeError("a scalar and a matrix cannot be added")
    return plus(a, b)


class Formula(sympy.Basic):
    """`expr` is the expression, and `shapes` holds (matrix, rows, cols) for each matrix that it reads."""

    _op_priority = 12.0
    __add__, __radd__ = _arithmetic(_add)
    __sub__, __rsub__ = _arithmetic(lambda a, b: _add(a, times(-1, b)))
    __mul__, __rmul__ = __matmul__, __rmatmul__ = _arithmetic(times)
    __truediv__, __rtruediv__ = _arithmetic(lambda a, b: times(a, b**-1))
    __pow__, __rpow__ = _arithmetic(lambda a, b: sympy.MatPow(a, b) if is_matrix(a) else a**b)

    def __new__(cls, expression: Any, shapes: Any) -> Any:
        if expression.has(sympy.Subs):
            expression = expression.replace(lambda part: isinstance(part, sympy.Subs), _taken)
        whole = sympy.Tuple(expression, shapes)
        if inner := whole.atoms(Formula):
            expression, shapes = whole.xreplace({part: part.expr for part in inner})
            return _formula(expression, [*shapes, *[shape for part in inner for shape in part.shapes]])
        for matrix, *sizes in shapes:
            if any((actual - size).is_nonzero for actual, size in zip(as_matrix(matrix).shape, sizes)):
                raise sympy.ShapeError(f"{matrix} stands for a matrix that is {sizes[0]}×{sizes[1]}")
        return sympy.Basic.__new__(cls, expression, shapes)

    @property
    def expr(self) -> Any:
        return self.args[0]

    @property
    def shapes(self) -> Any:
        return self.args[1]

    def __neg__(self) -> Any:
        return self * -1

    def replace(self, query: Any, *others: Any, **options: Any) -> Any:
        # lambdify asks this to lift each Subs to the top, which would take its point out of the loop that binds it.
        return self if query is sympy.Subs else super().replace(query, *others, **options)

    def diff(self, *variables: Any, **options: Any) -> Any:
        pairs = sympy.Derivative(self, *variables).variable_count if options.get("evaluate", True) else ()
        if not pairs or not all(by.is_symbol and count.is_Integer for by, count in pairs):
            return super().diff(*variables, **options)
        result = self.expr
        for by in [by for by, count in pairs for _ in range(count)]:
            self._require_own_symbol(by.parent if isinstance(by, MatrixElement) else by)
            result = _simplified(derivative(result, by))
        return _formula(result, self.shapes)

    def _require_own_symbol(self, symbol: Any) -> None:
        if symbol not in self.free_symbols and any(str(symbol) == other.name for other in self.free_symbols):
            raise SheetError(
                f"this {symbol} is not the formula's: its size or signs differ; take it from sheet.symbols"
            )

    def _eval_derivative(self, by: Any) -> Any:
        return self.diff(by)

    def _eval_subs(self, old: Any, new: Any) -> Any:
        if isinstance(old, MatrixElement) and old.parent in self.free_symbols:
            old, new = old.parent, old.parent.as_explicit().xreplace({old: new})
        if old.is_symbol:
            return self.xreplace({old: as_matrix(new) if is_matrix(old) else _scalar(new)})
        return None

    def doit(self, **_: Any) -> Any:
        """The formula written out, once values stand for its matrices."""
        if not _matrix_symbols(self.expr):
            return _formula(written_out(self.expr).replace(lambda part: isinstance(part, Entry), _closed_sum))
        return _formula(_simplified(self.expr), self.shapes)

    _eval_simplify = doit

    def _eval_evalf(self, bits: int) -> Any:
        if self.free_symbols:
            return None
        with mpmath.workprec(bits + _GUARD_BITS):
            value = sympy.lambdify([], self, "mpmath", docstring_limit=0)()
            value = sympy.ImmutableMatrix(value.rows, value.cols, list(value)) if is_matrix(self) else sympy.S(value)
        return value.evalf(mpmath.libmp.prec_to_dps(bits))

    def _numpycode(self, printer: Any) -> str:
        return source(self.expr, self.shapes, printer, "numpy")

    def _mpmathcode(self, printer: Any) -> str:
        return source(self.expr, self.shapes, printer, "mpmath")

    _pythoncode = _numpycode

    @property
    def precedence(self) -> Any:
        return sympy.printing.precedence.PRECEDENCE["Add"]

    def _sympystr(self, printer: Any) -> str:
        return printer._print(printable(self.expr))

    def _latex(self, printer: Any) -> str:
        # SymPy brackets a sum by its class, which it cannot see here.
        text = self._sympystr(printer)
        return text if printer._print_level <= 1 else rf"\left({text}\right)"


class ScalarFormula(Formula, sympy.Expr):
    is_commutative = is_real = True


class MatrixFormula(Formula, sympy.MatrixExpr):
    @property
    def shape(self) -> tuple[Any, ...]:
        sizes = sympy.Tuple(*self.expr.shape)
        return tuple(sizes.xreplace({size: size.args[0].shape[size.args[1]] for size in sizes.atoms(Size)}))

    @property
    def is_ZeroMatrix(self) -> bool:
        return bool(self.expr.is_ZeroMatrix)

    def _entry(self, i: Any, j: Any, **_: Any) -> Any:
        i, j = (index + size if index.is_negative else index for index, size in zip((i, j), self.shape))
        return _formula(entry(self.expr, i, j), self.shapes)

    def _eval_transpose(self) -> Any:
        return _formula(transposed(self.expr), self.shapes)

    def _eval_inverse(self) -> Any:
        return _formula(sympy.Inverse(self.expr), self.shapes)

    def _eval_determinant(self) -> Any:
        return _formula(Determinant(self.expr), self.shapes)

    def _eval_trace(self) -> Any:
        return _formula(Trace(self.expr), self.shapes)


_sympy_rule = array_derive.dispatch(sympy.Expr)


@array_derive.register(Formula)
@array_derive.register(sympy.Expr)
def _derivative_around_formula(expression: Any, by: Any) -> Any:
    """SymPy's rule for what it does not know is 0. That still holds for expressions with no formula in them."""
    if not expression.has(Formula):
        return _sympy_rule(expression, by)
    if is_matrix(expression):
        raise SheetError(f"SymPy cannot differentiate by {by} through this matrix; define the whole in the sheet")
    return ScalarFormula(expression, sympy.Tuple()).diff(by)

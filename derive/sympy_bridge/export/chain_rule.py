"""The chain rule through matrices and loops. SymPy differentiates the scalars between them.

SymPy 1.14 cannot be left to do it all: by it, (X*w).diff(w[0, 0]) and log(det(X)).diff(X) are 0, and
Transpose(t*X).diff(t) is X.
"""

from __future__ import annotations

from typing import Any

import sympy
from sympy.matrices.expressions.matexpr import MatrixElement

from derive.core.errors import SheetError
from derive.sympy_bridge.sympy_objects import (
    Choice,
    Determinant,
    Entry,
    Loop,
    Operation,
    Size,
    Trace,
    bound_like,
    entry,
    is_compact,
    is_explicit,
    is_matrix,
    plus,
    span,
    tabulate,
    times,
    transposed,
)

_STEPS = (sympy.sign, sympy.Heaviside, sympy.floor, sympy.ceiling)


def derivative(expression: Any, by: Any) -> Any:
    """The derivative by a symbol, an entry or a matrix symbol. As in SymPy, a vector by a vector is Jᵀ."""
    if isinstance(by, MatrixElement):
        return _Tangents({by.parent: _unit(by.parent.shape, by.i, by.j)}).of(expression)
    if not is_matrix(by):
        return _Tangents({by: sympy.S.One}).of(expression)
    step = bound_like(sympy.Dummy("step"), by)
    if not is_matrix(expression):
        return _gradient(_Tangents({by: step}).of(expression), sympy.S.One, step)
    if by.cols != 1 or expression.cols != 1:
        raise SheetError(f"this derivative by {by} has more than two indices; take it by an entry, such as {by[0, 0]}")
    return _gradient(_Tangents({by: step}).of(expression), sympy.Identity(expression.rows), step, columns=True)


def _gradient(tangent: Any, weight: Any, step: Any, columns: bool = False) -> Any:
    """The gradient of the inner product of `weight` with `tangent`, which is linear in `step`.

    With `columns`, one for each column of `weight`.
    """
    if tangent == step:
        return weight
    shape = (step.rows, weight.cols) if columns else step.shape
    varying = [(place, arg) for place, arg in enumerate(tangent.args) if arg.has(step)]
    if not varying:
        return sympy.ZeroMatrix(*shape)
    if isinstance(tangent, sympy.Add):
        return plus(*[_gradient(term, weight, step, columns) for _, term in varying])
    place, inner = varying[0]
    before, after = tangent.args[:place], tangent.args[place + 1 :]
    if isinstance(tangent, sympy.Mul) and is_matrix(inner) == is_matrix(tangent) and not (columns and after):
        left, right = ([transposed(x) if is_matrix(x) else x for x in reversed(side)] for side in (before, after))
        return _gradient(inner, times(*left, weight, *right), step, columns)
    if not columns:
        if isinstance(tangent, Trace) or (isinstance(tangent, Entry) and inner.shape == (1, 1)):
            return _gradient(inner, times(weight, sympy.Identity(inner.rows)), step)
        if isinstance(tangent, sympy.Transpose):
            return _gradient(inner, transposed(weight), step)
        if isinstance(tangent, sympy.HadamardProduct):
            return _gradient(inner, sympy.HadamardProduct(*before, weight, *after), step)

    def rule(i: Any, j: Any) -> Any:
        moved = tangent.xreplace({step: _unit(step.shape, i, 0 if columns else j)})
        if not is_matrix(moved):
            return weight * moved
        product = times(transposed(weight), moved)
        return entry(product, j, 0) if columns else Trace(product)

    return tabulate(shape, rule)


def _unit(shape: Any, row: Any, col: Any) -> Any:
    return tabulate(shape, lambda i, j: _delta(i, row) * _delta(j, col))


def _delta(i: Any, j: Any) -> Any:
    return Choice(sympy.Eq(i, j), 1, 0)


def _is_zero(value: Any) -> bool:
    return value == 0 or isinstance(value, sympy.ZeroMatrix)


class _Tangents:
    """Forward-mode differentiation: the tangent of each part, given those of some symbols."""

    def __init__(self, seeds: dict[Any, Any]) -> None:
        self.seeds = seeds
        self.done = dict(seeds)

    def of(self, part: Any) -> Any:
        if part not in self.done:
            tangent = 0 if part.free_symbols.isdisjoint(self.seeds) else self._tangent(part)
            zero = sympy.ZeroMatrix(*part.shape) if is_matrix(part) else sympy.S.Zero
            self.done[part] = zero if _is_zero(tangent) else tangent
        return self.done[part]

    def _tangent(self, part: Any) -> Any:
        args = part.args
        match part:
            case Size() | sympy.Identity() | sympy.OneMatrix() | sympy.ZeroMatrix():
                return 0
            case Loop():
                return self._loop(part)
            case Operation():
                return self._operation(part)
            case Choice():
                return Choice(args[0], self.of(args[1]), self.of(args[2]))
            case sympy.Abs():
                return sympy.sign(args[0]) * self.of(args[0])
            case _ if isinstance(part, _STEPS):
                edge = part if isinstance(part, sympy.floor | sympy.ceiling) else 0
                return Choice(sympy.Eq(args[0], edge), sympy.nan, 0) * self.of(args[0])
            case sympy.FunctionMatrix():
                tangent = self.of(part.lamda.expr)
                return 0 if tangent == 0 else part.func(*part.shape, sympy.Lambda(part.lamda.variables, tangent))
            case sympy.MatAdd() | sympy.MatMul() | sympy.HadamardProduct():
                tangents = [(place, self.of(arg)) for place, arg in enumerate(args) if not _is_zero(self.of(arg))]
                join = times if part.is_MatMul else part.func
                terms = [d if part.is_MatAdd else join(*args[:k], d, *args[k + 1 :]) for k, d in tangents]
                return plus(*terms) if terms else 0
        if is_explicit(part):
            return part.applyfunc(self.of)
        if not args or not is_matrix(args[0]):
            return self._scalar(part)
        return 0 if _is_zero(self.of(args[0])) else self._of_matrix(part, args[0], self.of(args[0]))

    def _of_matrix(self, part: Any, matrix: Any, tangent: Any) -> Any:
        match part:
            case Entry() | MatrixElement():
                return entry(tangent, *part.args[1:])
            case sympy.Transpose():
                return transposed(tangent)
            case Trace():
                return Trace(tangent)
            case Determinant():
                # One column changes at a time. Jacobi's formula would fail at a singular matrix.
                k = sympy.Dummy("k", integer=True)
                mixed = tabulate(
                    matrix.shape, lambda i, j: Choice(sympy.Eq(j, k), entry(tangent, i, j), entry(matrix, i, j))
                )
                return entry(Loop("sum", 1, 1, Determinant(mixed), [(k, span(0, matrix.cols - 1), True)], ()), 0, 0)
            case sympy.Inverse():
                return times(-1, part, tangent, part)
            case sympy.MatPow() if part.exp.is_Integer and part.exp < 0:
                return self.of(sympy.Inverse(sympy.MatPow(matrix, -part.exp)))
            case sympy.MatPow() if part.exp.is_nonnegative:
                k = sympy.Dummy("k", integer=True, nonnegative=True)
                term = times(sympy.MatPow(matrix, k), tangent, sympy.MatPow(matrix, part.exp - 1 - k))
                return Loop("sum", part.rows, part.cols, term, [(k, span(0, part.exp - 1), True)], ())
        raise SheetError(f"there is no rule for the derivative of {part}")

    def _scalar(self, part: Any) -> Any:
        """The tangent of a scalar by SymPy's `diff`, with symbols in place of the parts that it would get wrong."""
        inner: dict[Any, Any] = {}

        def masked(piece: Any) -> Any:
            if piece.is_Symbol or (not is_compact(piece) and piece.free_symbols.isdisjoint(self.seeds)):
                return inner.setdefault(piece, piece) if piece in self.seeds else piece
            if isinstance(piece, (Choice, Size, sympy.Abs, *_STEPS)) or is_matrix(piece.args[0]):
                return inner.setdefault(piece, sympy.Dummy(real=True))
            return piece.func(*map(masked, piece.args))

        outer = masked(part)
        tangents = {symbol: self.of(piece) for piece, symbol in inner.items()}
        partials = {symbol: outer.diff(symbol) for symbol, tangent in tangents.items() if tangent != 0}
        if any(partial.has(sympy.Derivative) for partial in partials.values()):
            raise SheetError(f"SymPy has no formula for the derivative of {part}")
        pieces = {symbol: piece for piece, symbol in inner.items()}
        return sympy.Add(*[partial.xreplace(pieces) * tangents[symbol] for symbol, partial in partials.items()])

    def _operation(self, part: Any) -> Any:
        first = part.operands[0]
        # A matrix may be read only for its size.
        if part.label in ("span", "rank") or all(is_matrix(x) and _is_zero(self.of(x)) for x in part.operands):
            return 0
        if part.label == "bound":
            return self.of(first)
        if part.label in ("hcat", "vcat", "sized"):
            return part.func(*part.args[:3], *map(self.of, part.operands))
        if part.label in ("max", "min"):
            # At a tie it is the mean of the derivatives, as SymPy's is for Max(a, b).
            chosen = tabulate(first.shape, lambda i, j: _delta(Entry(first, i, j), entry(part, 0, 0)))
            count, total = (Trace(times(transposed(chosen), other)) for other in (chosen, self.of(first)))
            return sympy.ImmutableMatrix([total / count])
        if part.label == "pinv":
            # Golub and Pereyra's formula, which holds while the rank stays the same.
            tangent, transpose = self.of(first), transposed(part)
            left, right = (plus(sympy.Identity(a.rows), times(-1, a, b)) for a, b in ((part, first), (first, part)))
            return plus(
                times(-1, part, tangent, part),
                times(part, transpose, transposed(tangent), right),
                times(left, transposed(tangent), transpose, part),
            )
        name = first if part.label == "apply" else part.label
        raise SheetError(f"SymPy has no derivative of {name}, and here it depends on the variable")

    def _loop(self, loop: Any) -> Any:
        body, levels, states = loop.args[3:]
        if loop.label == "prod":
            product = sympy.Dummy("p", real=True)
            return self.of(Loop("iterate", 1, 1, product, levels, [(product, 1, product * body)]))
        if any(not _is_zero(self.of(source)) for _, source, _ in levels):
            raise SheetError("there is no derivative by what a loop runs over")
        tangents = {variable: sympy.Dummy(f"d{variable.name}", real=True) for variable, _, _ in states}
        inner = _Tangents(
            self.seeds | {variable: bound_like(tangents[variable], start) for variable, start, _ in states}
        )
        carried = [(tangents[variable], self.of(start), inner.of(update)) for variable, start, update in states]
        return loop.func(*loop.args[:3], inner.of(body), levels, [*states, *carried])

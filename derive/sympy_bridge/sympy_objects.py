"""SymPy objects for what SymPy has no sound expression for, and constructors that evaluate nothing.

SymPy's operators on matrices call `doit`, whose entry of a product reuses a summation index. Its `Sum` negates a
reversed range, and lifts a `Piecewise` out of the sum that binds its index. Hence `Entry`, `Loop` and `Choice`.
Entries are counted from 0, and every bound variable is a `Dummy`.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import sympy
from sympy.core.symbol import Str
from sympy.printing.latex import LatexPrinter

from derive.core.errors import SheetError
from derive.core.substitute import fresh_name
from derive.core.tree import reachable

# A size that only the values settle.
UNKNOWN = Str("?")


def is_matrix(value: Any) -> bool:
    return isinstance(value, sympy.MatrixExpr | sympy.MatrixBase)


def is_explicit(value: Any) -> bool:
    return isinstance(value, sympy.MatrixBase)


def as_matrix(value: Any) -> Any:
    return value if is_matrix(value) else sympy.ImmutableMatrix([value])


class _Printed:
    def _format(self, show: Callable[[Any], str], latex: bool) -> str:
        raise NotImplementedError

    def _sympystr(self, printer: Any) -> str:
        return self._format(printer._print, isinstance(printer, LatexPrinter))

    def _latex(self, printer: Any, exp: str | None = None) -> str:
        return self._sympystr(printer) if exp is None else rf"\left({self._sympystr(printer)}\right)^{{{exp}}}"


def _as_call(name: str, parts: list[str], latex: bool) -> str:
    inside, escaped = ", ".join(parts), name.replace("_", r"\_")
    return rf"\operatorname{{{escaped}}}\left({inside}\right)" if latex else f"{name}({inside})"


def _renamed(binder: Any, variables: Any) -> Any:
    """The binder with its dummy variables renamed for printing, to letters that nothing else in it has."""
    taken = {symbol.name for symbol in binder.free_symbols | binder.atoms(sympy.Symbol) - binder.atoms(sympy.Dummy)}
    letters = {}
    for variable in variables:
        letters[variable] = sympy.Symbol(fresh_name(variable.name, taken), **variable.assumptions0)
        taken.add(letters[variable].name)
    return binder.xreplace(letters)


class _Opaque:
    """A scalar that holds a matrix. SymPy's Max would otherwise factor that matrix as if it were a scalar."""

    is_Atom = True
    sort_key = sympy.Expr.sort_key

    def doit(self, **_: Any) -> Any:
        return self

    def __str__(self) -> str:
        return sympy.sstr(printable(self))


class Trace(_Opaque, sympy.Trace):
    pass


class Determinant(_Opaque, sympy.Determinant):
    pass


class Size(_Opaque, _Printed, sympy.Expr):
    """The number of rows (axis 0) or columns (axis 1) of a matrix."""

    is_commutative = is_integer = is_nonnegative = True

    def __new__(cls, matrix: Any, axis: Any) -> Any:
        size = matrix.args[1 + axis] if isinstance(matrix, _Sized) else sympy.S(matrix.shape[axis])
        return size if size.is_Integer else sympy.Expr.__new__(cls, matrix, sympy.S(axis))

    def _format(self, show: Callable[[Any], str], latex: bool) -> str:
        matrix, axis = self.args
        size = matrix.shape[axis]
        return show(size) if size.is_Symbol else _as_call(("rows", "cols")[axis], [show(matrix)], latex)


class Entry(_Opaque, _Printed, sympy.Expr):
    """Unlike a `MatrixElement`, it is real, and takes no negative index to count from the end."""

    is_commutative = is_real = True

    def __new__(cls, matrix: Any, i: Any, j: Any) -> Any:
        if not is_matrix(matrix):
            # Its `signsimp` can rebuild a sum of matrices as one of scalars.
            raise SheetError("SymPy cannot work with this formula as a whole; export it with entries=True")
        place = sympy.S(i), sympy.S(j)
        if is_explicit(matrix) and all(k.is_Integer and 0 <= k < size for k, size in zip(place, matrix.shape)):
            return matrix[place]
        return sympy.Expr.__new__(cls, matrix, *place)

    def _format(self, show: Callable[[Any], str], latex: bool) -> str:
        matrix, i, j = self.args
        text, is_named = show(matrix), isinstance(matrix, Operation) or matrix.is_symbol
        if not is_named:
            text = rf"\left({text}\right)" if latex else f"({text})"
        if matrix.shape == (1, 1):
            return text
        return f"{{{text}}}_{{{show(i)}, {show(j)}}}" if latex else f"{text}[{show(i)}, {show(j)}]"


class Choice(_Printed, sympy.Expr):
    """`then` where the relation `test` holds, else `otherwise`. Only the one that is chosen needs a value."""

    is_commutative = is_real = True

    def __new__(cls, test: Any, then: Any, otherwise: Any) -> Any:
        if test in (sympy.true, sympy.false) or then == otherwise:
            return sympy.S(then if test is sympy.true else otherwise)
        return sympy.Expr.__new__(cls, test, sympy.S(then), sympy.S(otherwise))

    def _eval_power(self, exponent: Any) -> Any:
        test, then, otherwise = self.args
        return Choice(test, then**exponent, sympy.nan) if otherwise == 0 and exponent.is_negative else None

    def _format(self, show: Callable[[Any], str], latex: bool) -> str:
        test, then, otherwise = map(show, self.args)
        if latex:
            cases = rf"{then} & \text{{for}}\: {test} \\ {otherwise} & \text{{otherwise}}"
            return rf"\left(\begin{{cases}} {cases} \end{{cases}}\right)"
        return f"({then} if {test} else {otherwise})"


class ComplexRootOf(sympy.CRootOf):
    """SymPy's root of a polynomial, and equal to it, with code for `lambdify`."""

    __hash__ = sympy.CRootOf.__hash__

    def __eq__(self, other: object) -> bool:
        return isinstance(other, sympy.CRootOf) and self._hashable_content() == other._hashable_content()

    def _numpycode(self, _: Any) -> str:
        return f"({float(self.evalf(20))!r})"

    _pythoncode = _numpycode

    def _mpmathcode(self, printer: Any) -> str:
        root, poly, x, mp = map(printer._module_format, ("sympy.CRootOf", "sympy.Poly", "sympy.Dummy", "mpmath.mp"))
        return f"{root}({poly}({self.poly.all_coeffs()}, {x}()), {self.index})._to_mpmath({mp}.prec)"


class Tabulated(_Printed, sympy.FunctionMatrix):
    def _format(self, show: Callable[[Any], str], latex: bool) -> str:
        rule = _renamed(self, self.lamda.variables).lamda
        ranges = [f"{show(index)} < {show(size)}" for index, size in zip(rule.variables, self.shape) if size != 1]
        if latex:
            return rf"{{\left[{show(rule.expr)}\right]_{{{', '.join(ranges)}}}}}"
        return f"[{show(rule.expr)} for {', '.join(ranges)}]"


class _Sized(_Printed, sympy.MatrixExpr):
    """A matrix expression whose arguments begin with a label and its two sizes."""

    def __new__(cls, kind: str | Str, *parts: Any) -> Any:
        return sympy.Basic.__new__(cls, Str(kind) if isinstance(kind, str) else kind, *map(sympy.S, parts))

    @property
    def label(self) -> str:
        return self.args[0].name

    @property
    def shape(self) -> tuple[Any, ...]:
        return tuple(Size(self, axis) if size == UNKNOWN else size for axis, size in enumerate(self.args[1:3]))

    def _entry(self, i: Any, j: Any, **_: Any) -> Any:
        return Entry(self, i, j)


class Operation(_Sized):
    """(label, rows, cols, operands…): a primitive of the tree.

    Besides, `bound` is a bound variable that is a matrix, and `sized` is a matrix that must turn out to have this size.
    """

    @property
    def operands(self) -> tuple[Any, ...]:
        return self.args[3:]

    def _format(self, show: Callable[[Any], str], latex: bool) -> str:
        renamed = [_renamed(part, part.variables) if isinstance(part, sympy.Lambda) else part for part in self.operands]
        parts = [part.name if isinstance(part, Str) else show(part) for part in renamed]
        if self.label in ("bound", "sized"):
            return parts[0]
        if self.label == "span":
            return (r", \ldots, " if latex else "..").join(parts).join("()")
        if self.label in ("hcat", "vcat") and latex:
            blocks = (" & " if self.label == "hcat" else r" \\ ").join(parts)
            return rf"\left[\begin{{matrix}}{blocks}\end{{matrix}}\right]"
        return _as_call(parts[0], parts[1:], latex) if self.label == "apply" else _as_call(self.label, parts, latex)


class Loop(_Sized):
    """(label, rows, cols, body, levels, states).

    A level is (index, source, test), and a state is (variable, start, update). Each pass updates the states. `sum`,
    `prod` and `vcat` then gather the body; `iterate` takes it after the last pass.
    """

    def __new__(cls, label: str | Str, rows: Any, cols: Any, body: Any, levels: Any, states: Any) -> Any:
        return super().__new__(cls, label, rows, cols, body, tuple(levels), tuple(states))

    @property
    def bound_symbols(self) -> list[Any]:
        return [triple[0] for triple in (*self.args[4], *self.args[5])]

    @property
    def free_symbols(self) -> set[Any]:
        return super().free_symbols - set(self.bound_symbols)

    def _format(self, show: Callable[[Any], str], latex: bool) -> str:
        body, levels, states = _renamed(self, self.bound_symbols).args[3:]
        within, becomes = (r"\in", r"\leftarrow") if latex else ("in", "<-")
        parts = [f"{show(variable)} = {show(start)}" for variable, start, _ in states]
        for index, source, test in levels:
            parts += [f"{show(index)} {within} {show(source)}", *[show(test)] * (test is not sympy.true)]
        if latex and self.label in ("sum", "prod"):
            return rf"\{self.label}_{{{', '.join(parts)}}} \left({show(body)}\right)"
        parts += [f"{show(variable)} {becomes} {show(update)}" for variable, _, update in states]
        return _as_call(self.label, [show(body), *parts], latex)


def is_compact(expression: Any) -> bool:
    """Whether the expression holds anything but SymPy's own scalars and explicit matrices."""
    return any(
        isinstance(part, _Printed) or any(map(is_matrix, part.args)) or (is_matrix(part) and not is_explicit(part))
        for part in reachable([expression], lambda part: part.args)
    )


def printable(expression: Any) -> Any:
    """The expression with its explicit matrices wrapped, as SymPy's printers call `doit` and would invert them."""
    explicit = expression.atoms(sympy.ImmutableMatrix) - {expression}
    shields = {part: Operation("sized", *part.shape, part) for part in explicit}
    return expression.xreplace(shields | {shield: shield for shield in shields.values()})


def bound_like(variable: Any, value: Any) -> Any:
    """How the body of a binder refers to a variable that has the shape of this value."""
    return Operation("bound", *value.shape, variable) if is_matrix(value) else variable


def span(first: Any, last: Any) -> Any:
    return Operation("span", sympy.Max(last - first + 1, 0), 1, first, last)


def tabulate(shape: Any, rule: Callable[[Any, Any], Any]) -> Any:
    rows, cols = shape
    i, j = (sympy.Dummy(letter, integer=True, nonnegative=True) for letter in "ij")
    body = rule(sympy.S.Zero if rows == 1 else i, sympy.S.Zero if cols == 1 else j)
    return as_matrix(body) if rows == cols == 1 else Tabulated(rows, cols, sympy.Lambda((i, j), body))


def entry(value: Any, i: Any, j: Any) -> Any:
    """Entry (i, j) of a matrix, from 0. A scalar is every entry of itself."""
    if isinstance(value, sympy.FunctionMatrix):
        return value.lamda.expr.xreplace(dict(zip(value.lamda.variables, map(sympy.S, (i, j)))))
    if isinstance(value, sympy.Transpose):
        return entry(value.arg, j, i)
    if isinstance(value, Operation) and value.label == "span":
        return value.operands[0] + i
    if isinstance(value, sympy.MatAdd | sympy.HadamardProduct):
        return (sympy.Add if value.is_MatAdd else sympy.Mul)(*[entry(part, i, j) for part in value.args])
    if isinstance(value, sympy.MatMul) and sum(map(is_matrix, value.args)) == 1:
        return sympy.Mul(*[entry(part, i, j) for part in value.args])
    if isinstance(value, sympy.OneMatrix | sympy.ZeroMatrix):
        return value._entry(i, j)
    return Entry(value, i, j) if is_matrix(value) else value


def transposed(matrix: Any) -> Any:
    if is_explicit(matrix) or isinstance(matrix, sympy.Identity | sympy.OneMatrix):
        return matrix.T
    if isinstance(matrix, sympy.MatMul):
        return times(*[transposed(part) if is_matrix(part) else part for part in reversed(matrix.args)])
    return matrix.arg if matrix.is_Transpose else sympy.Transpose(matrix)


def plus(*terms: Any) -> Any:
    """The unevaluated sum of scalars, or of matrices."""
    parts = [part for term in terms for part in (term.args if isinstance(term, sympy.MatAdd) else [term])]
    return parts[0] if len(parts) == 1 else (sympy.MatAdd if is_matrix(parts[0]) else sympy.Add)(*parts)


def times(*factors: Any) -> Any:
    """The unevaluated product of scalars and matrices, without identities."""
    parts = [part for factor in factors for part in (factor.args if isinstance(factor, sympy.MatMul) else [factor])]
    scale, matrices = sympy.Mul(*[part for part in parts if not is_matrix(part)]), list(filter(is_matrix, parts))
    matrices = [matrix for matrix in matrices if not isinstance(matrix, sympy.Identity)] or matrices[:1]
    parts = [scale] * (scale != 1 or not matrices) + matrices
    return parts[0] if len(parts) == 1 else sympy.MatMul(*parts)

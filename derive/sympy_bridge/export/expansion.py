"""Writes a compact expression out, entry by entry and pass by pass, as far as its sizes and values are known."""

from __future__ import annotations

import operator
from collections.abc import Callable, Iterator
from functools import partial, reduce
from itertools import islice
from typing import Any

import sympy
from sympy.matrices.expressions.matexpr import MatrixElement

from derive.core.errors import SheetError
from derive.sympy_bridge.sympy_objects import (
    UNKNOWN,
    Choice,
    Determinant,
    Entry,
    Loop,
    Operation,
    Trace,
    as_matrix,
    entry,
    is_compact,
    is_explicit,
    is_matrix,
)

Matrix = sympy.ImmutableMatrix
# An iteration's formula can double at each pass, and a determinant's grows as the factorial of the side.
_MOST_PARTS = 2000
_LARGEST_SYMBOLIC_INVERSE = 5


class _StaysCompact(Exception):
    """The part cannot be written out, so it stays compact."""


def written_out(expression: Any, most: int | None = None) -> Any:
    """The expression with explicit matrices and unrolled loops, but for those longer than `most`."""
    return _Expander({}, None, most).visit(expression)


class _Expander:
    def __init__(self, values: dict[Any, Any], outer: _Expander | None, most: int | None) -> None:
        self.own, self.outer, self.most = values, outer, most
        self.values: dict[Any, Any] = {**outer.values, **values} if outer else values
        self.free: dict[Any, set[Any]] = outer.free if outer else {}
        self.done = dict(values)

    def within(self, values: dict[Any, Any]) -> _Expander:
        return _Expander(values, self, self.most)

    def visit(self, part: Any) -> Any:
        if part in self.done:
            return self.done[part]
        if self.outer and part not in self.free:
            self.free[part] = part.free_symbols
        if self.outer and self.free[part].isdisjoint(self.own):
            return self.outer.visit(part)
        try:
            self.done[part] = self._expand(part)
        except _StaysCompact:
            self.done[part] = part.xreplace({key: self.values[key] for key in part.free_symbols & self.values.keys()})
        return self.done[part]

    def count(self, size: Any) -> int:
        number = self.visit(size)
        if not number.is_Integer or (self.most is not None and number > self.most):
            raise _StaysCompact
        return int(number)

    def _expand(self, part: Any) -> Any:
        if isinstance(part, Loop):
            return self._loop(part)
        if isinstance(part, sympy.Lambda):
            raise _StaysCompact
        if isinstance(part, sympy.FunctionMatrix | sympy.Identity | sympy.OneMatrix | sympy.ZeroMatrix):
            self.count(part.rows * part.cols)
            return Matrix(*map(self.count, part.shape), partial(self._cell, part))
        if isinstance(part, sympy.MatrixSymbol):
            return Matrix(*map(self.count, part.shape), lambda i, j: part[i, j])
        if isinstance(part, Choice):
            return self._choice(*part.args)
        if not part.args or isinstance(part, sympy.CRootOf):
            return part
        args = [self.visit(arg) for arg in part.args]
        if all(is_explicit(arg) for arg in args if is_matrix(arg)):
            if isinstance(part, Operation) and part.label == "sized" and all(size.is_Integer for size in args[1:3]):
                return _sum(Matrix.zeros(*args[1:3]), args[3])
            rule = _RULES.get(part.label if isinstance(part, Operation) else type(part))
            result = rule and rule(*args[3 * isinstance(part, Operation) :])
            if result is not None:
                return result
        return entry(*args) if isinstance(part, Entry) else part.func(*args)

    def _cell(self, table: Any, *place: Any) -> Any:
        if isinstance(table, sympy.FunctionMatrix):
            return self.within(dict(zip(table.lamda.variables, place))).visit(table.lamda.expr)
        return table._entry(*place)

    def _choice(self, test: Any, then: Any, otherwise: Any) -> Any:
        test = self.visit(test)
        if test in (sympy.true, sympy.false):
            return self.visit(then if test else otherwise)
        return _piecewise(test, self.visit(then), self.visit(otherwise))

    def _passes(self, levels: Any) -> Iterator[tuple[dict[Any, Any], Any]]:
        """The values of the indices at each pass, and the test of whether it is taken."""
        if not levels:
            yield {}, sympy.true
            return
        (index, source, test), *inner = levels
        for value in self._loop_values(source):
            scope = self.within({index: value})
            holds = scope.visit(test)
            if inner and holds not in (sympy.true, sympy.false):
                raise _StaysCompact
            if holds is not sympy.false:
                yield from (({index: value, **rest}, last if inner else holds) for rest, last in scope._passes(inner))

    def _loop_values(self, source: Any) -> list[Any]:
        if isinstance(source, Operation) and source.label == "groups":
            return [Matrix(self._loop_values(group)) for group in source.operands]
        if isinstance(source, Operation) and source.label == "batches":
            order, size = self._loop_values(source.operands[0]), self.count(entry(source.operands[1], 0, 0))
            return [Matrix(order[start : start + size]) for start in range(0, len(order), size)]
        if isinstance(source, Operation) and source.label == "span":
            self.count(source.rows)
        if not is_explicit(vector := self.visit(source)):
            raise _StaysCompact
        return list(vector)

    def _loop(self, loop: Any) -> Any:
        body, levels, states = loop.args[3:]
        state, terms = {variable: self.visit(start) for variable, start, _ in states}, []
        for indices, holds in self._passes(levels):
            if holds is not sympy.true and loop.label not in ("sum", "prod"):
                raise _StaysCompact
            scope = self.within({**indices, **state})
            state = {variable: scope.visit(update) for variable, _, update in states}
            if any(list(islice(sympy.preorder_traversal(new), _MOST_PARTS, _MOST_PARTS + 1)) for new in state.values()):
                raise _StaysCompact
            if loop.label != "iterate":
                if not is_explicit(term := as_matrix(self.within({**indices, **state}).visit(body))):
                    raise _StaysCompact
                if holds is not sympy.true:
                    term = term.applyfunc(partial(_piecewise, holds, otherwise=int(loop.label == "prod")))
                terms.append(term)
        if loop.label == "iterate":
            return as_matrix(self.within(state).visit(body))
        if loop.label == "prod":
            return Matrix([sympy.Mul(*[term[0] for term in terms])])
        if not terms:
            return Matrix.zeros(*[0 if size == UNKNOWN else self.count(size) for size in loop.args[1:3]])
        return Matrix.vstack(*terms) if loop.label == "vcat" else _sum(*terms)


def _piecewise(test: Any, then: Any, otherwise: Any) -> Any:
    choice = Choice(test, then, otherwise)
    # SymPy works out every branch of a Piecewise that stands in a test.
    if not isinstance(choice, Choice) or any(map(is_compact, choice.args)) or choice.args[0].has(sympy.Piecewise):
        return choice
    return sympy.Piecewise((choice.args[1], choice.args[0]), (choice.args[2], True))


def _sum(*terms: Any) -> Any:
    if len({term.shape for term in terms}) > 1:
        raise sympy.ShapeError(f"these sizes must be equal: {', '.join(str(term.shape) for term in terms)}")
    return Matrix(*terms[0].shape, [sympy.Add(*cells) for cells in zip(*terms)])


def _entry(matrix: Any, i: Any, j: Any) -> Any:
    if i.is_number and j.is_number and not (i in range(matrix.rows) and j in range(matrix.cols)):
        raise SheetError(f"a {matrix.rows}×{matrix.cols} matrix has no entry {i + 1}, {j + 1}")
    return Entry(matrix, i, j)


def _is_rational(matrix: Any) -> bool:
    return all(cell.is_Rational for cell in matrix)


def _determinant(matrix: Any) -> Any:
    if _is_rational(matrix):
        return matrix.det()
    if matrix.rows > _LARGEST_SYMBOLIC_INVERSE:
        return None
    # By cofactors, since SymPy's own methods simplify as they go and can take minutes.
    return sympy.Add(*[matrix[0, j] * _cofactor(matrix, 0, j) for j in range(matrix.cols)])


def _cofactor(matrix: Any, i: int, j: int) -> Any:
    return (-1) ** (i + j) * _determinant(matrix.minor_submatrix(i, j)) if matrix.rows > 1 else 1


def _power(matrix: Any, exponent: Any = sympy.S.NegativeOne) -> Any:
    if not exponent.is_Integer:
        return None
    if exponent >= 0 or _is_rational(matrix):
        return matrix**exponent
    if (determinant := _determinant(matrix)) is None:
        return None
    # A determinant that is 0 for all values would come out as rounding, so the matrix is left for a test of rank.
    symbols = sorted(determinant.free_symbols, key=sympy.default_sort_key)
    if determinant.xreplace({x: sympy.Rational(k * k + 2, k + 7) for k, x in enumerate(symbols) if x.is_Symbol}) == 0:
        return None
    return Matrix(*matrix.shape, lambda i, j: _cofactor(matrix, j, i) / determinant) ** -exponent


def _singular_values(matrix: Any) -> Any:
    gram = matrix.T * matrix if matrix.rows > matrix.cols else matrix * matrix.T
    return Matrix(gram.charpoly().real_roots()[::-1]).applyfunc(sympy.sqrt)


def _on_rationals(rule: Callable[[Any], Any]) -> Callable[[Any], Any]:
    """The rule for rational matrices only, as on others SymPy guesses whether a pivot is zero."""
    return lambda matrix: rule(matrix) if _is_rational(matrix) else None


_RULES: dict[Any, Callable[..., Any]] = {
    sympy.MatAdd: _sum,
    sympy.MatMul: lambda *factors: reduce(operator.mul, sorted(factors, key=is_matrix, reverse=True)),
    sympy.HadamardProduct: lambda *factors: reduce(Matrix.multiply_elementwise, factors),
    sympy.Transpose: lambda matrix: matrix.T,
    Trace: lambda matrix: sympy.S(matrix.trace()),
    Determinant: _determinant,
    sympy.Inverse: _power,
    sympy.MatPow: _power,
    Entry: _entry,
    MatrixElement: _entry,
    "bound": lambda value: value if is_matrix(value) else None,
    "hcat": Matrix.hstack,
    "vcat": Matrix.vstack,
    "span": lambda a, b: Matrix(max(b - a + 1, 0), 1, lambda i, _: a + i) if (b - a).is_Integer else None,
    "max": lambda matrix: Matrix([sympy.Max(*matrix)]),
    "min": lambda matrix: Matrix([sympy.Min(*matrix)]),
    "pinv": _on_rationals(lambda matrix: matrix.pinv()),
    "rank": _on_rationals(lambda matrix: Matrix([matrix.rank()])),
    "nullspace": _on_rationals(lambda matrix: Matrix.hstack(Matrix.zeros(matrix.cols, 0), *matrix.nullspace())),
    "cholesky": _on_rationals(lambda m: m.cholesky() if m == m.T and m.is_positive_definite else None),
    "singular_values": _on_rationals(_singular_values),
    "spectral_norm": _on_rationals(lambda matrix: _singular_values(matrix)[:1, :]),
    "eigenvalues": _on_rationals(
        lambda matrix: Matrix(matrix.charpoly().real_roots()[::-1]) if matrix == matrix.T else None
    ),
}

"""A tree as a SymPy object: a traversal, and a rule for each primitive. Use it through `conversion.to_sympy`."""

from __future__ import annotations

import keyword
import operator
import re
from collections.abc import Callable
from decimal import Decimal
from fractions import Fraction
from functools import partial
from typing import Any

import sympy
from sympy.core.symbol import Str

from derive.core import build, tree
from derive.core.by_cases import has_join, with_join_opened
from derive.core.declared import split_name
from derive.core.errors import SheetError
from derive.core.functions import FUNCTIONS
from derive.core.operations import DERIVATIVES, FACTORS, LIMITING, SEARCHES, SPECTRAL, SUBSTITUTIONS
from derive.core.sheet import Sheet, resolve_size
from derive.core.substitute import fresh_local
from derive.core.tree import Node
from derive.sympy_bridge.sympy_objects import (
    UNKNOWN,
    Choice,
    Determinant,
    Loop,
    Operation,
    Trace,
    as_matrix,
    bound_like,
    entry,
    is_matrix,
    plus,
    span,
    tabulate,
    times,
    transposed,
)
from derive.syntax.record_formulas import evaluated


def _by_formula(text: str, x: Any) -> Any:
    def rule(name: str, *args: Any) -> Any:
        if name == "pi":
            return sympy.pi
        return (MAPS.get(name) or getattr(operator, name.replace("div", "truediv")))(*args)

    return evaluated(text, sympy.Integer, rule, x=x)


MAPS: dict[str, Callable[..., Any]] = {
    **{name: f.taken_from(sympy) or partial(_by_formula, f.definition) for name, f in FUNCTIONS.items()},
    # SymPy prints Heaviside as a Piecewise, and can't compare one that holds nan.
    "step": lambda x: (1 + x / sympy.Abs(x)) / 2 if x.has(sympy.Heaviside) else sympy.Heaviside(x, sympy.nan),
}
_RELATIONS = {"=": sympy.Eq, "!=": sympy.Ne, "<": sympy.Lt, "<=": sympy.Le, ">": sympy.Gt, ">=": sympy.Ge}
_SIGNS = ("positive", "nonnegative", "integer")


class Translator:
    """`bound` gives SymPy values for some nodes. With `entries`, a matrix has a symbol for each entry."""

    def __init__(self, sheet: Sheet, bound: dict[Node, Any] | None = None, entries: bool = False) -> None:
        self.sheet = sheet
        self.bound = bound or {}
        self.entries = entries
        self.done: dict[Node, Any] = dict(self.bound)

    def visit(self, node: Node) -> Any:
        if node not in self.done:
            result = RULES[node.op](self, node)
            self.done[node] = entry(result, 0, 0) if node.is_scalar else as_matrix(result)
        return self.done[node]

    def within(self, values: dict[Node, Any]) -> Translator:
        return Translator(self.sheet, {**self.bound, **values}, self.entries)

    def matrix(self, node: Node) -> Any:
        """The node as a matrix, even if it is a scalar."""
        return as_matrix(self.visit(node))

    def size(self, size: tree.Size) -> Any:
        return UNKNOWN if size.unknown else self.visit(build.size_node(size))


def _nth(vector: Any, position: Any) -> Any:
    if vector.rows == 1 or vector.cols == 1:
        return entry(vector, position, 0) if vector.cols == 1 else entry(vector, 0, position)
    row = sympy.floor(position / vector.cols)
    return entry(vector, row, position - row * vector.cols)


def _length(matrix: Any) -> Any:
    return sympy.S(matrix.rows * matrix.cols)


def _sized(matrix: Any, rows: Any, cols: Any) -> Any:
    return matrix if matrix.shape == (rows, cols) else Operation("sized", rows, cols, matrix)


def _same_size(*values: Any) -> list[Any]:
    """The values, each matrix with a check, made once values are put in, that it has the size of the first."""
    shape = next((value.shape for value in values if is_matrix(value)), ())
    return [_sized(value, *shape) if is_matrix(value) else value for value in values]


def _broadcast(function: Callable[..., Any], *values: Any) -> Any:
    if shape := next((value.shape for value in values if is_matrix(value)), ()):
        return tabulate(shape, lambda i, j: function(*[entry(value, i, j) for value in _same_size(*values)]))
    return function(*values)


def _variable(to: Translator, node: Node) -> Any:
    if node.op == "name" and to.sheet.is_size(node.name):
        size = build.size_node(resolve_size(build.to_size(node), to.sheet.definitions))
        return sympy.Symbol(node.name, integer=True, positive=True) if size is node else to.visit(size)
    declared = to.sheet.properties(node.name) if node.op == "name" else frozenset()
    facts = {"real": True, **{sign: True for sign in _SIGNS if sign in declared}}
    if node.is_scalar:
        return sympy.Symbol(node.name, **facts)
    rows, cols = (
        sympy.Symbol(f"{side}({node.name})", integer=True, positive=True) if size.unknown else to.size(size)
        for side, size in zip(("rows", "cols"), node.shape)
    )
    if not to.entries:
        # lambdify puts a scalar in place of an argument that is named like a keyword.
        return sympy.MatrixSymbol(node.name + "_" * keyword.iskeyword(node.name), rows, cols)
    if not (rows.is_Integer and cols.is_Integer):
        raise SheetError(f"{node.name} is {rows}×{cols}, so its entries cannot be listed; give the sizes first")

    def symbol(i: Any, j: Any) -> Any:
        return sympy.Symbol(f"{node.name}_{{{i + 1}{'' if node.shape.is_column else f',{j + 1}'}}}", **facts)

    return sympy.ImmutableMatrix(rows, cols, symbol)


def _plus(a: Any, b: Any) -> Any:
    if is_matrix(a) == is_matrix(b):
        return plus(*_same_size(a, b))
    ones = sympy.OneMatrix(*(a if is_matrix(a) else b).shape)
    return plus(*[x if is_matrix(x) else times(x, ones) for x in (a, b)])


def _mul(to: Translator, node: Node) -> Any:
    a, b = map(to.visit, node.args)
    return sympy.HadamardProduct(*_same_size(a, b)) if is_matrix(a) and is_matrix(b) else times(a, b)


def _div(to: Translator, node: Node) -> Any:
    a, b = map(to.visit, node.args)
    return _broadcast(operator.truediv, a, b) if is_matrix(b) else times(a, 1 / b)


def _map(to: Translator, node: Node) -> Any:
    values = [to.visit(arg) for arg in node.args]
    if node.function == "factorial" and not values[0].is_integer:
        # The factorial that lambdify gives NumPy takes only integers.
        return _broadcast(lambda x: sympy.gamma(x + 1), *values)
    return _broadcast(MAPS[node.function], *values)


def _reduce(kind: str, value: Any) -> Any:
    if not is_matrix(value):
        return value
    if kind in ("max", "min"):
        # Entry by entry, so that in floating point the result equals one of the entries that it is compared with.
        return entry(Operation(kind, 1, 1, _broadcast(lambda x: x, value)), 0, 0)
    i, j = (sympy.S.Zero if size == 1 else sympy.Dummy(letter, integer=True) for letter, size in zip("ij", value.shape))
    levels = [(index, span(0, size - 1), True) for index, size in zip((i, j), value.shape) if size != 1]
    return entry(Loop(kind, 1, 1, entry(value, i, j), levels, ()), 0, 0) if levels else entry(value, 0, 0)


def _truth(to: Translator, node: Node) -> Any:
    value = to.visit(node)
    if is_matrix(value):
        value = _reduce("prod", _broadcast(lambda x: Choice(sympy.Ne(x, 0), 1, 0), value))
    return value.args[0] if isinstance(value, Choice) and value.args[1:] == (1, 0) else sympy.Ne(value, 0)


def _logic(to: Translator, node: Node) -> Any:
    if node.kind == "not":
        return Choice(_truth(to, node.args[0]), 0, 1)
    result = sympy.S(int(node.kind == "and"))
    for arg in reversed(node.args):
        result = Choice(_truth(to, arg), result, 0) if node.kind == "and" else Choice(_truth(to, arg), 1, result)
    return result


def _cases(to: Translator, node: Node) -> Any:
    def choice(truth: Any, then: Any, otherwise: Any) -> Any:
        is_test = isinstance(truth, Choice) and truth.args[1:] == (1, 0)
        return Choice(truth.args[0] if is_test else sympy.Ne(truth, 0), then, otherwise)

    return to.visit(with_join_opened(node)) if has_join(node) else _broadcast(choice, *map(to.visit, node.args))


def _sort(to: Translator, node: Node) -> Any:
    """Entry k is the least entry that at least k entries do not exceed."""
    vector = node.args[0] if node.shape.is_column else build.transpose(node.args[0])
    places, k = build.span(build.ONE, build.rows(vector)), fresh_local("k", vector)
    value = build.index(vector, i := fresh_local("i", vector, k))
    is_enough = build.compare(">=", build.total(build.compare("<=", vector, value)), k)
    least = build.fold("min", i, places, value, is_enough)
    return to.visit(build.fold("vcat" if node.shape.is_column else "hcat", k, places, least))


def _norm(to: Translator, node: Node) -> Any:
    value = to.visit(node.args[0])
    if not is_matrix(value):
        return sympy.Abs(value)
    square = times(transposed(value), value)
    return sympy.sqrt(entry(square, 0, 0) if value.cols == 1 else Trace(square))


def _diag(to: Translator, node: Node) -> Any:
    vector = to.matrix(node.args[0])
    return tabulate([_length(vector)] * 2, lambda i, j: Choice(sympy.Eq(i, j), _nth(vector, i), 0))


def _kronecker(to: Translator, node: Node) -> Any:
    a, b = map(to.matrix, node.args)

    def rule(i: Any, j: Any) -> Any:
        row, column = sympy.floor(i / b.rows), sympy.floor(j / b.cols)
        return entry(a, row, column) * entry(b, i - row * b.rows, j - column * b.cols)

    return tabulate((a.rows * b.rows, a.cols * b.cols), rule)


def _stack(kind: str, *blocks: Any) -> Any:
    axis = int(kind == "hcat")
    along, across = sum(block.shape[axis] for block in blocks), blocks[0].shape[1 - axis]
    return Operation(kind, *((across, along) if axis else (along, across)), *blocks)


def _index(to: Translator, node: Node) -> Any:
    whole = to.matrix(node.args[0])
    down, across = (None if selector is build.ALL else to.matrix(selector) for selector in node.args[1:])
    shape = [size if chosen is None else _length(chosen) for size, chosen in zip(whole.shape, (down, across))]

    def position(chosen: Any, k: Any) -> Any:
        return k if chosen is None else _nth(chosen, k) - 1

    return tabulate(shape, lambda i, j: entry(whole, position(down, i), position(across, j)))


def _levels(to: Translator, loops: list[tuple[Node, Node, Node]]) -> tuple[list[Any], Translator]:
    """The levels of a `Loop`, and the translator for what is inside them."""
    levels = []
    for variable, source, condition in loops:
        index, values = sympy.Dummy(variable.name, real=True), to.matrix(source)
        value = index
        if source.op in ("groups", "batches"):
            values = _operation(to, source)
            value = entry(Operation("bound", 1, 1, index), 0, 0)
            value = value if variable.is_scalar else Operation("bound", UNKNOWN, 1, index)
        elif source.op != "span" and source.free:
            # A derivative passes through an entry, and not through an index.
            values, value = span(0, _length(values) - 1), _nth(values, index)
        to = to.within({variable: value})
        levels.append((index, values, _truth(to, condition)))
    return levels, to


def _fold(to: Translator, node: Node) -> Any:
    variable, source, body, condition = node.args
    rows, cols = map(to.size, node.shape)
    downward = node.kind == "vcat"
    is_thin = body.shape.is_row if downward else body.shape.is_column
    is_regular = condition is build.ALWAYS and source.op not in ("groups", "batches") and UNKNOWN not in (rows, cols)
    if node.kind in ("hcat", "vcat") and is_thin and is_regular:
        vector = to.matrix(source)

        def rule(i: Any, j: Any) -> Any:
            block = to.within({variable: _nth(vector, i if downward else j)}).visit(body)
            return entry(block, 0, j) if downward else entry(block, i, 0)

        return tabulate((_length(vector), cols) if downward else (rows, _length(vector)), rule)
    levels, inner = _levels(to, [(variable, source, condition)])
    if node.kind == "hcat":
        return transposed(Loop("vcat", UNKNOWN, rows, transposed(inner.matrix(body)), levels, ()))
    if node.kind in ("vcat", "max", "min"):
        stacked = Loop("vcat", UNKNOWN, cols, inner.visit(body), levels, ())
        return stacked if downward else _reduce(node.kind, stacked)
    return Loop(node.kind, rows, cols, inner.visit(body), levels, ())


def _iteration(to: Translator, node: Node) -> Any:
    levels, inner = _levels(to, node.loops)
    variables = [sympy.Dummy(variable.name, real=True) for variable, _, _ in node.states]
    starts = [to.visit(start) for _, start, _ in node.states]
    current = list(map(bound_like, variables, starts))
    inner = inner.within({variable: value for (variable, _, _), value in zip(node.states, current)})
    updates = [inner.visit(update) for _, _, update in node.states]
    # A size can be 1 by the givens on one side, and by its form on the other.
    updates = [as_matrix(new) if is_matrix(old) else entry(new, 0, 0) for old, new in zip(starts, updates)]
    states = list(zip(variables, starts, updates))
    first = as_matrix(starts[0])
    if node.op == "iterate":
        return Loop("iterate", first.rows, first.cols, current[0], levels, states)
    later = Loop("vcat", UNKNOWN, _length(first), _as_row(as_matrix(current[0])), levels, states)
    return _stack("vcat", _as_row(first), later)


def _as_row(matrix: Any) -> Any:
    return transposed(matrix) if matrix.cols == 1 else tabulate((1, _length(matrix)), lambda _, j: _nth(matrix, j))


def _operation(to: Translator, node: Node) -> Any:
    """A primitive that SymPy has no form of, by name and with its operands."""
    return Operation(node.op, *map(to.size, node.shape), *map(to.matrix, node.args))


def _apply(to: Translator, node: Node) -> Any:
    operands = [to.visit(arg) for arg in node.args]
    function, by = split_name(node.name)

    def of_numbers(*values: Any) -> Any:
        points = [sympy.Dummy("t", real=True) if k in by else value for k, value in enumerate(values)]
        value = sympy.Function(function, real=True)(*points)
        if not by:
            return value
        changed = [(point, value) for point, value in zip(points, values) if point is not value]
        return sympy.Subs(sympy.Derivative(value, *[points[k] for k in by]), *zip(*changed))

    if node.op == "apply_each":
        return _broadcast(of_numbers, *operands)
    name = "_".join(re.findall(r"\w+", node.name))
    return Operation("apply", *map(to.size, node.shape), Str(name), *operands)


def _search(to: Translator, node: Node) -> Any:
    variable, unknown = node.args[0], sympy.Dummy(node.args[0].name, real=True)
    value = unknown if variable.is_scalar else Operation("bound", *map(to.size, variable.shape), unknown)
    sides = [to.within({variable: value}).visit(side) for side in node.args[1:]]
    body = sides[0] if len(sides) == 1 else _plus(sides[0], times(-1, sides[1]))
    domain = [Str(node.domain)] if node.domain else []
    return Operation(node.op, *map(to.size, node.shape), sympy.Lambda(unknown, body), *domain)


def _joint(to: Translator, node: Node) -> Any:
    """Its operands are the goal, the position, and the objective and the constraints as a function of the unknowns."""
    unknowns = {variable: sympy.Dummy(variable.name, real=True) for variable in node.args[3:]}
    values = {v: x if v.is_scalar else Operation("bound", *map(to.size, v.shape), x) for v, x in unknowns.items()}
    parts = sympy.Tuple(*map(to.within(values).visit, node.args[:3]))
    problem = sympy.Lambda(tuple(unknowns.values()), parts)
    return Operation("joint", *map(to.size, node.shape), Str(node.goal), sympy.Integer(node.position), problem)


def _limiting(to: Translator, node: Node) -> Any:
    variable, body, *ends = node.args
    if not variable.is_scalar:
        raise SheetError("SymPy has no integral over a vector, and no closed form was found for this one", node=node)
    x = sympy.Dummy(variable.name, **{"integer" if node.op == "series" else "real": True})
    limits = (x, *map(to.visit, ends))

    def taken(e: Any) -> Any:
        if sympy.Tuple(e, *limits).has(Operation, Loop, sympy.MatrixSymbol):
            raise SheetError(f"SymPy cannot hold this {node.op}, for which no closed form was found", node=node)
        if node.op != "limit":
            return (sympy.Sum if node.op == "series" else sympy.Integral)(e, limits)
        return sympy.Limit(e, *limits, "+" if node.domain or limits[1].is_infinite else "+-")

    return _broadcast(taken, to.within({variable: x}).visit(body))


def _table(to: Translator, node: Node) -> Any:
    table = to.sheet.tables[node.name]
    return sympy.ImmutableMatrix(table.rows, table.cols, [sympy.S(Fraction(Decimal(cell))) for cell in table.cells()])


def _not_lowered(_: Translator, node: Node) -> Any:
    raise SheetError(f"{node.op} has no SymPy form until it is worked out", node=node)


def _of_matrix(function: Callable[[Any], Any]) -> Callable[[Translator, Node], Any]:
    return lambda to, node: function(to.matrix(node.args[0]))


RULES: dict[str, Callable[[Translator, Node], Any]] = {
    "number": lambda _, node: sympy.Rational(node.value.numerator, node.value.denominator),
    "pi": lambda *_: sympy.pi,
    "name": _variable,
    "local": _variable,
    "table": _table,
    "add": lambda to, node: _plus(*map(to.visit, node.args)),
    "sub": lambda to, node: _plus(to.visit(node.args[0]), times(-1, to.visit(node.args[1]))),
    "neg": lambda to, node: times(-1, to.visit(node.args[0])),
    "mul": _mul,
    "div": _div,
    "pow": lambda to, node: _broadcast(operator.pow, *map(to.visit, node.args)),
    "matmul": lambda to, node: times(*map(to.matrix, node.args)),
    "matpow": lambda to, node: sympy.MatPow(to.matrix(node.args[0]), to.visit(node.args[1])),
    "transpose": _of_matrix(transposed),
    "only": _of_matrix(lambda value: _sized(value, 1, 1)),
    "map": _map,
    "compare": lambda to, node: _broadcast(
        lambda a, b: Choice(_RELATIONS[node.relation](a, b), 1, 0), *map(to.visit, node.args)
    ),
    "logic": _logic,
    "cases": _cases,
    "sort": _sort,
    "reduce": lambda to, node: _reduce(node.kind, to.visit(node.args[0])),
    "norm": _norm,
    "inv": _of_matrix(sympy.Inverse),
    "det": _of_matrix(Determinant),
    "tr": _of_matrix(Trace),
    "kron": _kronecker,
    "vec": _of_matrix(lambda a: tabulate((_length(a), 1), lambda i, _: _nth(transposed(a), i))),
    **dict.fromkeys(FACTORS, _operation),
    "diag": _diag,
    "diagonal": _of_matrix(lambda square: tabulate((square.rows, 1), lambda i, _: entry(square, i, i))),
    "eye": lambda to, node: sympy.Identity(to.visit(node.args[0])),
    "ones": lambda to, node: sympy.OneMatrix(*map(to.visit, node.args)),
    "zeros": lambda to, node: sympy.ZeroMatrix(*map(to.visit, node.args)),
    "rows": _of_matrix(lambda value: sympy.S(value.rows)),
    "cols": _of_matrix(lambda value: sympy.S(value.cols)),
    "matrix": lambda to, node: sympy.ImmutableMatrix(*map(to.size, node.shape), list(map(to.visit, node.args))),
    **dict.fromkeys(("hcat", "vcat"), lambda to, node: _stack(node.op, *map(to.matrix, node.args))),
    "span": lambda to, node: span(*map(to.visit, node.args)),
    "index": _index,
    "all": lambda *_: sympy.Symbol(":"),
    "fold": _fold,
    **dict.fromkeys(("apply", "apply_each"), _apply),
    "inf": lambda *_: sympy.oo,
    **dict.fromkeys(LIMITING, _limiting),
    **dict.fromkeys(("iterate", "iterates"), _iteration),
    **dict.fromkeys(SEARCHES, _search),
    "joint": _joint,
    **dict.fromkeys(("pinv", "rank", *SPECTRAL, "nullspace", "groups", "batches", "separator"), _operation),
    **dict.fromkeys((*DERIVATIVES, *SUBSTITUTIONS, "features", "every"), _not_lowered),
}

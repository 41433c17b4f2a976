"""A tree as a SymPy object: a traversal, and a rule for each primitive. Use it through `symbolic.to_sympy`."""

from __future__ import annotations

import operator
from collections.abc import Callable
from functools import reduce
from typing import Any

import sympy
from sympy.matrices.expressions.matexpr import MatrixElement

from derive.algebra.sympy_objects import MatrixOperation
from derive.language import build
from derive.language.errors import SheetError
from derive.language.sheet import Sheet, resolve_size
from derive.language.substitute import substitute, unfold
from derive.language.tree import DERIVATIVES, Node, Size

MAPS: dict[str, Callable[..., Any]] = {
    **{
        name: getattr(sympy, name)
        for name in ["exp", "log", "factorial", "sqrt", "sign", "sin", "cos", "tan", "atan", "tanh", "erf", "floor"]
    },
    "log2": lambda x: sympy.log(x) / sympy.log(2),
    "log10": lambda x: sympy.log(x) / sympy.log(10),
    "abs": sympy.Abs,
    "sigmoid": lambda x: 1 / (1 + sympy.exp(-x)),
    "relu": lambda x: sympy.Max(x, 0),
    "step": lambda x: sympy.Heaviside(x, sympy.nan),
    "ceil": sympy.ceiling,
    "max": sympy.Max,
    "min": sympy.Min,
}
_RELATIONS = {"=": sympy.Eq, "!=": sympy.Ne, "<": sympy.Lt, "<=": sympy.Le, ">": sympy.Gt, ">=": sympy.Ge}
_COMBINE = {"sum": sympy.Add, "prod": sympy.Mul, "max": sympy.Max, "min": sympy.Min}
_SIGNS = ("positive", "nonnegative", "integer")
# Loops and matrices up to this size are written out.
_WRITTEN_OUT = 400


class Translator:
    def __init__(self, sheet: Sheet, bound: dict[Node, Any] | None = None) -> None:
        self.sheet = sheet
        self.bound = bound or {}
        self.done: dict[Node, Any] = dict(self.bound)

    def visit(self, node: Node) -> Any:
        if node not in self.done:
            result = RULES[node.op](self, node)
            if node.is_scalar and _is_matrix(result):
                result = MatrixElement(result, 0, 0) if isinstance(result, _KEPT_WHOLE) else result[0, 0]
            self.done[node] = result
        return self.done[node]

    def within(self, variable: Node, value: Any) -> Translator:
        return Translator(self.sheet, {**self.bound, variable: value})

    def matrix(self, node: Node) -> Any:
        """The node as a matrix, even if it is a scalar."""
        result = self.visit(node)
        return result if _is_matrix(result) else sympy.ImmutableMatrix([result])

    def size(self, size: Size) -> Any:
        if size.unknown:
            return sympy.Dummy("n", integer=True, nonnegative=True)
        return self.visit(build.size_node(resolve_size(size, self.sheet.definitions)))

    def count(self, node: Node) -> Any:
        return self.visit(node) if build.to_size(node).unknown else self.size(build.to_size(node))


_KEPT_WHOLE = (sympy.MatMul, MatrixOperation)


def _is_matrix(value: Any) -> bool:
    return isinstance(value, sympy.MatrixExpr | sympy.MatrixBase)


def _is_small(rows: Any, cols: Any) -> bool:
    count = sympy.S(rows * cols)
    return bool(count.is_Integer and count <= _WRITTEN_OUT)


def _tabulate(rows: Any, cols: Any, entry: Callable[[Any, Any], Any]) -> Any:
    """The matrix with these entries, counted from 0."""
    if _is_small(rows, cols):
        return sympy.ImmutableMatrix(int(rows), int(cols), entry)
    i, j = sympy.Dummy("i", integer=True), sympy.Dummy("j", integer=True)
    return sympy.FunctionMatrix(rows, cols, sympy.Lambda((i, j), entry(i, j)))


def _entry(value: Any, i: Any, j: Any) -> Any:
    if not _is_matrix(value):
        return value
    # SymPy's own entry of a product names its summation index i_1 every time, so nested products capture it.
    settled = isinstance(value, sympy.MatrixBase | sympy.FunctionMatrix) or (
        _is_small(*value.shape) and sympy.S(i).is_Integer and sympy.S(j).is_Integer
    )
    return value[i, j] if settled else MatrixElement(value, i, j)


def _nth(vector: Any, position: Any) -> Any:
    return _entry(vector, 0, position) if _is_matrix(vector) and vector.cols != 1 else _entry(vector, position, 0)


def _spread(function: Callable[..., Any], *values: Any) -> Any:
    shaped = next((value for value in values if _is_matrix(value)), None)
    if shaped is None:
        return function(*values)
    return _tabulate(
        shaped.shape[0], shaped.shape[1], lambda i, j: function(*[_entry(value, i, j) for value in values])
    )


def _variable(to: Translator, node: Node) -> Any:
    if not node.is_scalar:
        return sympy.MatrixSymbol(node.name, *map(to.size, node.shape))
    if node.op == "name" and to.sheet.is_size(node.name):
        return sympy.Symbol(node.name, integer=True, positive=True)
    declared = to.sheet.properties(node.name) if node.op == "name" else frozenset()
    return sympy.Symbol(node.name, real=True, **{sign: True for sign in _SIGNS if sign in declared})


def _additive(combine: Callable[[Any, Any], Any]) -> Callable[[Translator, Node], Any]:
    def rule(to: Translator, node: Node) -> Any:
        a, b = map(to.visit, node.args)
        if _is_matrix(a) and not _is_matrix(b):
            b = b * sympy.OneMatrix(*a.shape)
        elif _is_matrix(b) and not _is_matrix(a):
            a = a * sympy.OneMatrix(*b.shape)
        return combine(a, b)

    return rule


def _mul(to: Translator, node: Node) -> Any:
    a, b = map(to.visit, node.args)
    return sympy.HadamardProduct(a, b) if _is_matrix(a) and _is_matrix(b) else a * b


def _div(to: Translator, node: Node) -> Any:
    a, b = map(to.visit, node.args)
    return _spread(operator.truediv, a, b) if _is_matrix(b) else a * (1 / b)


def _map(to: Translator, node: Node) -> Any:
    values = [to.visit(arg) for arg in node.args]
    if len(values) == 1 and _is_matrix(values[0]):
        x = sympy.Dummy("x", real=True)
        return values[0].applyfunc(sympy.Lambda(x, MAPS[node.name](x)))
    return _spread(MAPS[node.name], *values)


def _indicator(truth: Any) -> Any:
    return sympy.Piecewise((1, truth), (0, True))


def _over_entries(kind: str, value: Any) -> Any:
    if not _is_matrix(value):
        return value
    rows, cols = value.shape
    if _is_small(rows, cols):
        return _COMBINE[kind](*[_entry(value, i, j) for i in range(rows) for j in range(cols)])
    if kind in ("max", "min"):
        return MatrixElement(MatrixOperation(kind, 1, 1, value), 0, 0)
    i, j = (sympy.Dummy(letter, integer=True) if size != 1 else 0 for letter, size in zip("ij", value.shape))
    limits = [(index, 0, size - 1) for index, size in ((i, rows), (j, cols)) if size != 1]
    return (sympy.Sum if kind == "sum" else sympy.Product)(_entry(value, i, j), *limits)


def _truth(to: Translator, node: Node) -> Any:
    if node.op == "logic":
        return {"and": sympy.And, "or": sympy.Or, "not": sympy.Not}[node.name](*[_truth(to, arg) for arg in node.args])
    if node.op == "compare" and node.is_scalar:
        return _RELATIONS[node.name](*map(to.visit, node.args))
    return sympy.Ne(_over_entries("prod", to.visit(node)), 0)


def _norm(to: Translator, node: Node) -> Any:
    value = to.visit(node.args[0])
    if not _is_matrix(value):
        return sympy.Abs(value)
    if isinstance(value, sympy.MatrixBase):
        return sympy.sqrt(sum(entry**2 for entry in value))
    return sympy.sqrt(sympy.Trace(value.T * value))


def _diag(to: Translator, node: Node) -> Any:
    vector = to.matrix(node.args[0])
    side = vector.rows * vector.cols
    return _tabulate(side, side, lambda i, j: sympy.KroneckerDelta(i, j) * _nth(vector, i))


def _diagonal(to: Translator, node: Node) -> Any:
    square = to.matrix(node.args[0])
    return _tabulate(square.rows, 1, lambda i, _: _entry(square, i, i))


def _stack(kind: str, blocks: list[Any]) -> Any:
    if all(isinstance(block, sympy.MatrixBase) for block in blocks):
        return sympy.ImmutableMatrix((sympy.Matrix.hstack if kind == "hcat" else sympy.Matrix.vstack)(*blocks))
    return sympy.BlockMatrix([blocks] if kind == "hcat" else [[block] for block in blocks])


def _span(to: Translator, node: Node) -> Any:
    first, last = map(to.count, node.args)
    length = last - first + 1
    return _tabulate(max(length, 0) if length.is_Integer else length, 1, lambda i, _: first + i)


def _index(to: Translator, node: Node) -> Any:
    whole = to.matrix(node.args[0])
    down, across = (None if selector is build.ALL else to.matrix(selector) for selector in node.args[1:])
    shape = [size if chosen is None else chosen.rows * chosen.cols for size, chosen in zip(whole.shape, (down, across))]
    return _tabulate(
        *shape,
        lambda i, j: _entry(
            whole, i if down is None else _nth(down, i) - 1, j if across is None else _nth(across, j) - 1
        ),
    )  # type: ignore[call-arg]


def _turns(to: Translator, source: Node) -> list[Any] | None:
    """What the index of a loop takes in turn, if that can be listed."""
    if source.op == "groups":
        return [to.visit(group) for group in source.args]
    vector = to.matrix(source.args[0] if source.op == "batches" else source)
    if not _is_small(*vector.shape):
        return None
    entries = [_nth(vector, position) for position in range(vector.rows * vector.cols)]
    if source.op != "batches":
        return entries
    size = to.count(source.args[1])
    if not size.is_Integer:
        return None
    return [sympy.ImmutableMatrix(entries[start : start + size]) for start in range(0, len(entries), size)]


def _fold(to: Translator, node: Node) -> Any:
    variable, source, body, condition = node.args
    turns = _turns(to, source)
    scopes = [to.within(variable, turn) for turn in turns or ()]
    truths = [_truth(scope, condition) for scope in scopes]
    if turns is not None and all(truth in (sympy.true, sympy.false) for truth in truths):
        kept = [scope for scope, truth in zip(scopes, truths) if truth]
        if kept and node.name in ("hcat", "vcat"):
            return _stack(node.name, [scope.matrix(body) for scope in kept])
        if kept:
            terms = [scope.visit(body) for scope in kept]
            return reduce(operator.add, terms) if node.name == "sum" else _spread(_COMBINE[node.name], *terms)
    if source.op in ("groups", "batches") or node.name in ("max", "min"):
        return _operation(to, node)
    return _repeated(to, node) if node.name in ("sum", "prod") else _comprehension(to, node)


def _repeated(to: Translator, node: Node) -> Any:
    variable, source, body, condition = node.args
    index = sympy.Dummy(variable.name, integer=True)
    if source.op == "span":
        scope, limits = to.within(variable, index), (index, *map(to.count, source.args))
    else:
        vector = to.matrix(source)
        scope, limits = to.within(variable, _nth(vector, index - 1)), (index, 1, vector.rows * vector.cols)
    repeat, neutral = (sympy.Sum, 0) if node.name == "sum" else (sympy.Product, 1)
    truth = _truth(scope, condition)
    return _spread(lambda term: repeat(sympy.Piecewise((term, truth), (neutral, True)), limits), scope.visit(body))


def _comprehension(to: Translator, node: Node) -> Any:
    variable, source, body, condition = node.args
    if condition is not build.ALWAYS or any(size.unknown for size in node.shape):
        return _operation(to, node)
    vector, downward = to.matrix(source), node.name == "vcat"
    thickness = to.size(body.shape.rows if downward else body.shape.cols)

    def entry(i: Any, j: Any) -> Any:
        along = i if downward else j
        turn, offset = (along, 0) if thickness == 1 else (sympy.floor(along / thickness), sympy.Mod(along, thickness))
        block = to.within(variable, _nth(vector, turn)).visit(body)
        return _entry(block, offset, j) if downward else _entry(block, i, offset)

    return _tabulate(to.size(node.shape.rows), to.size(node.shape.cols), entry)


def _operation(to: Translator, node: Node) -> Any:
    """A primitive that SymPy has no form of, by name and with its operands."""
    name = node.name if node.op in ("apply", "fold") else node.op
    operands = [to.matrix(arg) if node.op in ("pinv", "rank", "eigenvalues") else to.visit(arg) for arg in node.args]
    if node.op == "apply" and node.is_scalar and not any(map(_is_matrix, operands)):
        return sympy.Function(name, real=True)(*operands)
    return MatrixOperation(name, *map(to.size, node.shape), *operands)


def _at(to: Translator, node: Node) -> Any:
    def meaning(name: str) -> Node | None:
        definition = to.sheet.definitions.get(name)
        return definition.formula if definition else None

    return to.visit(unfold(node, meaning))


def _table(to: Translator, node: Node) -> Any:
    return sympy.MatrixSymbol(node.name, *map(to.size, node.shape))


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
    "add": _additive(operator.add),
    "sub": _additive(operator.sub),
    "neg": lambda to, node: -to.visit(node.args[0]),
    "mul": _mul,
    "div": _div,
    "pow": lambda to, node: _spread(operator.pow, *map(to.visit, node.args)),
    "matmul": lambda to, node: to.matrix(node.args[0]) * to.matrix(node.args[1]),
    "matpow": lambda to, node: sympy.MatPow(to.matrix(node.args[0]), to.visit(node.args[1])),
    "transpose": _of_matrix(lambda value: value.T),
    "only": _of_matrix(lambda value: value),
    "map": _map,
    "compare": lambda to, node: _spread(
        lambda a, b: _indicator(_RELATIONS[node.name](a, b)), *map(to.visit, node.args)
    ),
    "logic": lambda to, node: _indicator(_truth(to, node)),
    "reduce": lambda to, node: _over_entries(node.name, to.visit(node.args[0])),
    "norm": _norm,
    "inv": _of_matrix(lambda value: sympy.Inverse(value).doit() if value.shape == (1, 1) else sympy.Inverse(value)),
    "det": _of_matrix(sympy.det),
    "tr": _of_matrix(sympy.trace),
    "diag": _diag,
    "diagonal": _diagonal,
    "eye": lambda to, node: sympy.Identity(to.count(node.args[0])),
    "ones": lambda to, node: sympy.OneMatrix(*map(to.count, node.args)),
    "zeros": lambda to, node: sympy.ZeroMatrix(*map(to.count, node.args)),
    "rows": _of_matrix(lambda value: sympy.S(value.rows)),
    "cols": _of_matrix(lambda value: sympy.S(value.cols)),
    "matrix": lambda to, node: sympy.ImmutableMatrix([to.visit(arg) for arg in node.args]).reshape(
        len(node.args) // int(node.value), int(node.value)
    ),
    **dict.fromkeys(("hcat", "vcat"), lambda to, node: _stack(node.op, [to.matrix(arg) for arg in node.args])),
    "span": _span,
    "index": _index,
    "all": lambda *_: sympy.Symbol(":"),
    "fold": _fold,
    "call": lambda to, node: to.visit(substitute(node.args[0], dict(node.bindings))),
    "at": _at,
    **dict.fromkeys(("pinv", "rank", "eigenvalues", "eigenvectors", "nullspace", "groups", "batches"), _operation),
    **dict.fromkeys(
        ("apply", "iterate", "iterates", "argmin", "argmax", "solve", "solutions", "separator"), _operation
    ),
    **dict.fromkeys((*DERIVATIVES, "features"), _not_lowered),
}

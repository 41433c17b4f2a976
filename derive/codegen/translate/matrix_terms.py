"""The rules for arithmetic, for building matrices and for linear algebra."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from fractions import Fraction
from functools import partial, reduce

from derive.codegen.arrays import array_operations, stability
from derive.codegen.arrays.arithmetic import add, compare, mul, plain, real, sub, truth
from derive.codegen.arrays.array_operations import OTHER, WHOLE
from derive.codegen.arrays.array_terms import (
    ONE,
    TWO,
    ZERO,
    Axis,
    Tensor,
    Term,
    arranged,
    axes_of,
    code,
    constant,
    identity,
    oriented,
    walk,
    wired,
)
from derive.codegen.arrays.contraction import contract, diagonal_entries
from derive.codegen.arrays.selection import select, sequence
from derive.codegen.translate.tensors import CodeScope, Matrix, copy_axis, merged, new_axis, size_of, unit_axis
from derive.core.operations import SINGULAR, SPECTRAL, SPREADING
from derive.core.tree import Node

_REDUCERS = {"prod": array_operations.PRODUCT, "max": "{0}.max(axis=0)", "min": "{0}.min(axis=0)"}
_PARTIAL = ("log", "log1p", "log2", "log10", "sqrt", "power")
_LONGEST_POWER_WRITTEN_OUT = 4


def spread(scope: CodeScope, node: Node) -> tuple[Matrix, list[Tensor]]:
    """The operand whose shape the node has, and each operand fitted to it."""
    operands = [scope.value(arg) for arg in node.args]
    lead = next((operand for operand, arg in zip(operands, node.args) if not arg.is_scalar), Matrix(ONE))
    return lead, [
        scope.fit(operand, None, None) if arg.is_scalar else scope.fit(operand, lead.row, lead.column)
        for operand, arg in zip(operands, node.args)
    ]


def _entrywise(scope: CodeScope, node: Node) -> Matrix:
    lead, tensors = spread(scope, node)
    if node.op == "compare" and node.is_with_extreme:
        return lead._replace(tensor=_attains(*tensors))
    result = stability.entrywise(node.function or node.relation or node.op, *tensors)
    if node.function == "step" and not (scope.level or result.axes):
        # Arrays and loops take a step as 0 at its kink, as training needs. For a scalar, see `_nan_at_kinks`.
        share = scope.context.steps.setdefault(node, Fraction(1, len(scope.context.steps) + 2))
        if scope.context.raises_steps:
            result = plain("where", compare("=", tensors[0], ZERO), real(constant(share)), real(result))
    if node.op == "div" and node.args[1].op == "logic" and not scope.context.watched:
        # A closed form outside its conditions. Infinity would not do, as 1/∞ is a number again.
        result = nan_unless(truth(tensors[1]), result)
    for operand in tensors if node.op == "compare" and not scope.context.watched else ():
        if any(part.is_map(*_PARTIAL) or part.is_code("np.nan") for part in walk(operand.term)):
            result = nan_unless(compare("=", operand, operand), result)
    return lead._replace(tensor=result)


def nan_unless(condition: Tensor, tensor: Tensor) -> Tensor:
    return plain("where", condition, real(tensor), Tensor(code("np.nan")))


def _attains(entry: Tensor, extreme: Tensor) -> Tensor:
    """Whether the entry is the greatest (or least). It may have been computed in another order than the entries that
    were compared, so it need only be nearer to the extreme than to the runner-up."""
    entries, depth = extreme, 0
    while extreme.term.detail in (_REDUCERS["max"], _REDUCERS["min"]) and entries.term.is_code(extreme.term.detail):
        entries, depth = entries.operands()[0], depth + 1
    entries = oriented(real(entries), [*[axis for axis in entries.axes if axis not in extreme.axes], *extreme.axes])
    margin = wired("code", [real(extreme), entries], extreme.axes, f"winning_margin({{0}}, {{1}}, {depth})")
    return compare("<=", plain("abs", sub(entry, extreme)), margin)


def _product(scope: CodeScope, left: Matrix, right: Matrix) -> Matrix:
    row, column = copy_axis(left.row), copy_axis(right.column)
    inner = copy_axis(left.column) if right.row else None
    operands = [scope.fit(left, row, inner), scope.fit(right, inner, column)]
    return Matrix(contract(operands, [inner]) if inner else stability.times(*operands), row, column)


def _matrix_power(scope: CodeScope, node: Node) -> Matrix:
    base, exponent = _square(scope, node.args[0]), scope.count(node.args[1])
    if exponent.value is None or not 0 < abs(exponent.value) <= _LONGEST_POWER_WRITTEN_OUT:
        return _from_grid(code("matrix_power({0}, {1})", base.grid(), exponent.term, dims=base.grid().dims), base)
    factor = base if exponent.value > 0 else _inverse(base)
    return reduce(lambda left, right: _product(scope, left, right), [factor] * abs(int(exponent.value)))


def reduced(kind: str, tensor: Tensor, axes: Sequence[Axis]) -> Tensor:
    """The sum, prod, max or min of the tensor over the axes."""
    if kind == "sum":
        return contract([tensor], axes)
    for axis in axes:
        rest = [other for other in tensor.axes if other is not axis]
        tensor = wired("code", [oriented(real(tensor), [axis, *rest])], rest, _REDUCERS[kind])
    return tensor


def _norm(scope: CodeScope, node: Node) -> Matrix:
    a = scope.value(node.args[0])
    if not a.axes:
        return Matrix(stability.entrywise("abs", a.tensor))
    return Matrix(plain("root", contract([stability.raised(a.tensor, TWO)], a.axes)))


def _square(scope: CodeScope, node: Node) -> Matrix:
    a = scope.value(node)
    row, column = (a.row, copy_axis(a.row)) if a.column else (None, None)
    return Matrix(scope.fit(a, row, column), row, column)


def _diagonal(scope: CodeScope, node: Node) -> Matrix:
    a = _square(scope, node.args[0])
    return Matrix(scope.fit(a, a.row, a.row), a.row)


def _diagonal_matrix(entries: Matrix) -> Matrix:
    row, column = entries.row, copy_axis(entries.row)
    return Matrix(mul(entries.tensor, identity(row, column)), row, column) if row and column else entries


def _from_grid(term: Term, like: Matrix) -> Matrix:
    """A two-dimensional array as a matrix with the axes of another."""
    row, column = like.row or unit_axis(), like.column or unit_axis()
    return Matrix(Tensor(term, (row, column)), row, column)


def _inverse(a: Matrix) -> Matrix:
    if not (a.row and a.column):
        return Matrix(stability.over(ONE, a.tensor))
    if entries := diagonal_entries(a.tensor, a.axes):
        return _diagonal_matrix(Matrix(stability.over(ONE, entries), a.row))
    return a.holding(code(array_operations.INVERSE, a.grid(), dims=a.grid().dims))


def _pseudo_inverse(scope: CodeScope, node: Node) -> Matrix:
    a = scope.value(node.args[0])
    return _from_grid(code(array_operations.PSEUDO_INVERSE, a.grid(), dims=a.grid().dims[::-1]), a.transposed)


def _determinant(scope: CodeScope, node: Node) -> Matrix:
    a = _square(scope, node.args[0])
    return Matrix(Tensor(code(array_operations.DETERMINANT, a.grid()))) if a.axes else a


def _spectrum(scope: CodeScope, node: Node) -> Matrix:
    grid = _square(scope, node.args[0]).grid()
    both = code(array_operations.EIGENPAIRS, grid, kind=OTHER)
    if node.op == "eigenvalues":
        return Matrix.of(code(array_operations.EIGENVALUES, both, dims=grid.dims[:1]))
    return Matrix.of(code(array_operations.EIGENVECTORS, both, dims=grid.dims))


def _factor(template: str, scope: CodeScope, node: Node) -> Matrix:
    a = _square(scope, node.args[0])
    return _from_grid(code(template, a.grid(), dims=a.grid().dims), a)


def _singular(scope: CodeScope, node: Node) -> Matrix:
    grid = scope.value(node.args[0]).grid()
    if node.op == "spectral_norm":
        return Matrix.of(code("np.linalg.svd({0}, compute_uv=False).max(initial=0)", grid))
    count = code("min({0}, {1})", grid.size(0), grid.size(1), kind=WHOLE)
    if node.op == "singular_values":
        return Matrix.of(code("singular_values_of({0})", grid, dims=[count]))
    side = node.op.partition("_")[0]
    triples = code("singular_triples_of({0})", grid, kind=OTHER)
    return Matrix.of(code("{0}." + side, triples, dims=[grid.size(int(side == "right")), count]))


def _kronecker(scope: CodeScope, node: Node) -> Matrix:
    a, b = map(scope.value, node.args)
    left, right = ([copy_axis(axis) for axis in (m.row, m.column)] for m in (a, b))
    tensor, axes = stability.times(scope.fit(a, *left), scope.fit(b, *right)), []
    for slow, fast in zip(left, right):
        tensor, axis = merged(tensor, slow, fast) if slow and fast else (tensor, slow or fast)
        axes.append(axis)
    scope.limit(*[size_of(axis).term for axis in axes])
    return Matrix(tensor, *axes)


def _nullspace(scope: CodeScope, node: Node) -> Matrix:
    grid = scope.value(node.args[0]).grid()
    return Matrix.of(code("null_basis({0})", grid, dims=(grid.size(1), None)))


def _literal(scope: CodeScope, node: Node) -> Matrix:
    width = node.columns
    entries = [scope.scalar(arg) for arg in node.args]
    row, column = (new_axis(constant(count).term) for count in (len(entries) // width, width))
    if len(entries) == 1:
        return Matrix(entries[0])
    outer = axes_of(entries)
    places = [f"{{{position}}}" for position in range(len(entries))]
    if row and column:
        places = ["[" + ", ".join(places[start : start + width]) + "]" for start in range(0, len(places), width)]
    axes = (*Matrix(ONE, row, column).axes, *outer)
    arrays = [arranged(entry, outer) for entry in entries]
    term = code("np.array([" + ", ".join(places) + "], float)", *arrays, dims=[axis.size for axis in axes])
    return Matrix(Tensor(term, axes), row, column)


def _concatenation(scope: CodeScope, node: Node) -> Matrix:
    is_wide = node.op == "hcat"
    blocks = [scope.value(arg).transposed if is_wide else scope.value(arg) for arg in node.args]
    across = copy_axis(blocks[0].column)
    along = [copy_axis(block.row) or unit_axis() for block in blocks]
    tensors = [scope.fit(block, axis if block.row else None, across) for block, axis in zip(blocks, along)]
    outer = [axis for axis in axes_of(tensors) if axis is not across and axis not in along]
    before, after = ([across], []) if is_wide and across else ([], [across] if across else [])
    joined = Axis(reduce(add, map(size_of, along)).term)
    arrays = tuple(arranged(real(tensor), [*outer, *before, axis, *after]) for tensor, axis in zip(tensors, along))
    axes = (*outer, *before, joined, *after)
    place = axes.index(joined)
    wiring = tuple((*range(place), len(axes) + block, *range(place + 1, len(axes))) for block in range(len(arrays)))
    term = Term("join", arrays, place, tuple(axis.size for axis in axes), wiring=wiring)
    result = Matrix(Tensor(term, axes), joined, across)
    return result.transposed if is_wide else result


def _span(scope: CodeScope, node: Node) -> Matrix:
    tensor = sequence(*map(scope.count, node.args))
    scope.limit(tensor.axes[0].size)
    return Matrix(tensor, *tensor.axes)


def _index(scope: CodeScope, node: Node) -> Matrix:
    whole = scope.value(node.args[0])
    tensor, axes = whole.tensor, []
    for axis, selector in zip((whole.row, whole.column), node.args[1:]):
        if selector.op == "all":
            axes.append(axis)
            continue
        chosen = scope.value(selector).flat()
        axes.append(copy_axis(chosen.row))
        tensor = select(tensor, axis or unit_axis(), scope.fit(chosen, axes[-1], None), scope.require)
    return Matrix(tensor, *axes)


def _of_all_entries(kind: str, a: Matrix) -> Matrix:
    return Matrix(reduced(kind, a.tensor, a.axes))


RULES: dict[str, Callable[[CodeScope, Node], Matrix]] = {
    **dict.fromkeys(SPREADING, _entrywise),
    "matmul": lambda scope, node: _product(scope, *map(scope.value, node.args)),
    "matpow": _matrix_power,
    "transpose": lambda scope, node: scope.value(node.args[0]).transposed,
    "only": lambda scope, node: Matrix(scope.scalar(node.args[0])),
    "reduce": lambda scope, node: _of_all_entries(node.kind, scope.value(node.args[0])),
    "norm": _norm,
    "inv": lambda scope, node: _inverse(_square(scope, node.args[0])),
    "pinv": _pseudo_inverse,
    "det": _determinant,
    "tr": lambda scope, node: _of_all_entries("sum", _diagonal(scope, node)),
    "rank": lambda scope, node: Matrix.of(code("rank_of({0})", scope.value(node.args[0]).grid(), kind=WHOLE)),
    "diag": lambda scope, node: _diagonal_matrix(scope.value(node.args[0]).flat()),
    "diagonal": _diagonal,
    **dict.fromkeys(SPECTRAL, _spectrum),
    "cholesky": partial(_factor, "cholesky_of({0})"),
    "matroot": partial(_factor, "semidefinite_root_of({0})"),
    **dict.fromkeys((*SINGULAR, "spectral_norm"), _singular),
    "kron": _kronecker,
    "vec": lambda scope, node: scope.value(node.args[0]).transposed.flat(),
    "nullspace": _nullspace,
    "eye": lambda scope, node: _diagonal_matrix(Matrix(ONE, new_axis(scope.size(node.args[0])))),
    "ones": lambda scope, node: Matrix(ONE, *map(new_axis, map(scope.size, node.args))),
    "zeros": lambda scope, node: Matrix(ZERO, *map(new_axis, map(scope.size, node.args))),
    "rows": lambda scope, node: Matrix(size_of(scope.value(node.args[0]).row)),
    "cols": lambda scope, node: Matrix(size_of(scope.value(node.args[0]).column)),
    "matrix": _literal,
    **dict.fromkeys(("hcat", "vcat"), _concatenation),
    "span": _span,
    "index": _index,
}

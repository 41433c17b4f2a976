"""How each primitive is evaluated."""

from __future__ import annotations

import operator
from collections.abc import Callable, Sequence
from functools import partial, reduce
from itertools import chain

from flint import arb, fmpq

from derive.evaluate import eigen, elimination, functions, iteration, linear, matrices, symbols
from derive.evaluate.balls import Imprecise
from derive.evaluate.functions import FUNCTIONS
from derive.evaluate.matrices import size
from derive.evaluate.mirror import is_mirrored
from derive.evaluate.reals import ONE, PI, TWO, ZERO, Number, Symbolic, total
from derive.evaluate.scope import Rule, Scope
from derive.evaluate.value import BALL, RATIONAL, SLOPE, Packed, Value, scalar
from derive.language import build
from derive.language.errors import SheetError, Undefined
from derive.language.tree import DERIVATIVES, Node
from derive.language.unparse import brief

_TERMS_BETWEEN_REPORTS = 4096
_RUN = 256


def _name(scope: Scope, node: Node) -> Value:
    value = scope.bound_value(node)
    if value is not None:
        return value
    evaluator = scope.evaluator
    if node.op == "name":
        if node.name in evaluator.values:
            return evaluator.values[node.name]
        if (meaning := evaluator.meaning(node.name)) is not None:
            value = scope.get(meaning)
            return matrices.kept_short(value) if value._kind != BALL else value
    return symbols.symbolic_value(evaluator.sheet, node, *_sizes(scope, node))


def _sizes(scope: Scope, node: Node) -> list[int]:
    if any(side.unknown for side in node.shape):
        raise Symbolic
    return [_size(scope, build.size_node(side)) for side in node.shape]


def _size(scope: Scope, node: Node) -> int:
    count = scope.whole(node, "a size")
    if count < 0:
        raise Undefined(f"a size cannot be negative, and {brief(node)} is {functions.spelt(fmpq(count))}")
    return count


def _table(scope: Scope, node: Node) -> Value:
    table = scope.evaluator.sheet.tables[node.name]
    matrices.check_entries(table.rows, table.cols)
    return matrices.from_decimals(table.rows, table.cols, table.cells())


def _mismatch(node: Node, a: Value, b: Value, need: str) -> Undefined:
    return Undefined(f"{brief(node.args[0])} is {size(a)} and {brief(node.args[1])} is {size(b)}, but {need}")


def _spread(function: Callable[[Number, Number], Number], node: Node, a: Value, b: Value) -> Value:
    if a.rows == b.rows and a.cols == b.cols:
        return Value(a.rows, a.cols, list(map(function, a.cells, b.cells)))
    if b.rows == b.cols == 1 and node.args[1].is_scalar:
        y = b.cells[0]
        return Value(a.rows, a.cols, [function(x, y) for x in a.cells])
    if a.rows == a.cols == 1 and node.args[0].is_scalar:
        x = a.cells[0]
        return Value(b.rows, b.cols, [function(x, y) for y in b.cells])
    raise _mismatch(node, a, b, "working entry by entry needs equal sizes")


def _arithmetic(function: Callable[[Number, Number], Number], by_scalar: bool) -> Rule:
    """A sum of two packed matrices, or a packed matrix times a scalar, stays inside FLINT."""

    def rule(scope: Scope, node: Node) -> Value:
        left, right = node.args
        a, b = scope.get(left), scope.get(right)
        if (type(a) is not Value or type(b) is not Value) and a.kind == b.kind == RATIONAL:
            if by_scalar and left.is_scalar and matrices.is_packed(b):
                return Packed(b.packed * a.cells[0])
            if by_scalar and right.is_scalar and matrices.is_packed(a):
                return Packed(a.packed * b.cells[0])
            if not by_scalar and (a.rows, a.cols) == (b.rows, b.cols) and any(map(matrices.is_packed, (a, b))):
                return Packed(function(a.packed, b.packed))
        return _spread(function, node, a, b)

    return rule


def _neg(scope: Scope, node: Node) -> Value:
    a = scope.get(node.args[0])
    return Value(a.rows, a.cols, [-x for x in a.cells])


def _div(scope: Scope, node: Node) -> Value:
    a, b = scope.get(node.args[0]), scope.get(node.args[1])
    try:
        if node.args[1].is_scalar and type(divisor := b.cells[0]) is fmpq and divisor:
            if type(a) is not Value and matrices.is_packed(a):
                return Packed(a.packed / divisor)
            return Value(a.rows, a.cols, [x / divisor for x in a.cells])
        return _spread(functions.divide, node, a, b)
    except Undefined as error:
        if error.message != "division by zero" or node.args[1].op == "number":
            raise
        # Calculus guards a derivative by dividing it by what must not be zero.
        guards = node.args[0] is build.ZERO or node.args[1].op in ("compare", "reduce")
        if guards and node not in scope.evaluator.sheet.places:
            raise Undefined("the derivative does not exist here: the function jumps or has a kink") from None
        where = "" if b.rows == b.cols == 1 else "an entry of "
        raise Undefined(f"division by zero: {where}{brief(node.args[1])} is 0") from None


def _pow(scope: Scope, node: Node) -> Value:
    base, exponent = node.args
    if base.op == "norm" and exponent is build.TWO:
        return Value(1, 1, [_sum_of_squares(scope.get(base.args[0]))])
    return _spread(functions.power, node, scope.get(base), scope.get(exponent))


def _sum_of_squares(a: Value) -> Number:
    # A ball times itself does not know that it is a square, and may reach below zero.
    return total([functions.power(x, TWO) if type(x) is arb else x * x for x in a.cells])


def _norm(scope: Scope, node: Node) -> Value:
    a = scope.get(node.args[0])
    return scalar(FUNCTIONS["abs"](a.cells[0]) if len(a.cells) == 1 else functions.square_root(_sum_of_squares(a)))


def _matmul(scope: Scope, node: Node) -> Value:
    a, b = scope.get(node.args[0]), scope.get(node.args[1])
    if a.cols != b.rows:
        raise _mismatch(node, a, b, "a product needs as many columns in the first as rows in the second")
    return matrices.product(a, b)


def _square(scope: Scope, node: Node) -> Value:
    a = scope.get(node.args[0])
    if a.rows != a.cols:
        raise Undefined(f"{brief(node.args[0])} is {size(a)}, but {brief(node)} needs a square matrix")
    return a


def _matpow(scope: Scope, node: Node) -> Value:
    a, exponent = _square(scope, node), scope.whole(node.args[1], "the power of a matrix")
    if exponent.bit_length() > 64:
        raise functions.too_large("the power")
    return matrices.matrix_power(linear.inverse(a) if exponent < 0 else a, abs(exponent))


def _only(scope: Scope, node: Node) -> Value:
    a = scope.get(node.args[0])
    if a.rows != 1 or a.cols != 1:
        raise Undefined(f"{brief(node.args[0])} is used as one number, but its size here is {size(a)}")
    return a


def _map(scope: Scope, node: Node) -> Value:
    function, a = FUNCTIONS[node.name], scope.get(node.args[0])
    if len(node.args) == 2:
        return _spread(function, node, a, scope.get(node.args[1]))
    return Value(a.rows, a.cols, list(map(function, a.cells)))


def _compare(scope: Scope, node: Node) -> Value:
    return _spread(partial(functions.compare, node.name), node, *map(scope.get, node.args))


def _logic(scope: Scope, node: Node) -> Value:
    truths = map(scope.holds, node.args)
    holds = all(truths) if node.name == "and" else any(truths) if node.name == "or" else not next(truths)
    return scalar(ONE if holds else ZERO)


def _combined(kind: str, numbers: Sequence[Number]) -> Number:
    if kind == "sum":
        # Short runs keep the denominators of a long sum of fractions small for as long as they can be.
        runs = [total(numbers[start : start + _RUN]) for start in range(0, len(numbers), _RUN)]
        return runs[0] if len(runs) == 1 else _in_pairs(operator.add, runs or [ZERO])
    if kind == "prod":
        return _in_pairs(lambda a, b: functions.bounded(a * b), numbers) if numbers else ONE
    if not numbers:
        raise Undefined(f"{kind} of nothing has no value: the list is empty")
    return reduce(FUNCTIONS[kind], numbers)


def _in_pairs(combine: Callable[[Number, Number], Number], numbers: Sequence[Number]) -> Number:
    """As a balanced tree, which keeps the operands of a long product short."""
    middle = len(numbers) // 2
    return combine(_in_pairs(combine, numbers[:middle]), _in_pairs(combine, numbers[middle:])) if middle else numbers[0]


def _diagonal(scope: Scope, node: Node) -> Value:
    a = _square(scope, node)
    return Value(a.rows, 1, a.diagonal if isinstance(a, matrices.Diagonal) else a.cells[:: a.cols + 1])


def _matrix(scope: Scope, node: Node) -> Value:
    cols = int(node.value)
    cells = [_rational(arg) if arg.op == "number" else scope.get(arg).cells[0] for arg in node.args]
    return Value(len(cells) // cols, cols, cells)


def _rational(node: Node) -> fmpq:
    return fmpq(node.value.numerator, node.value.denominator)


def _stacked(kind: str, blocks: Sequence[Value]) -> Value:
    blocks = [block for block in blocks if block.rows * block.cols] or blocks
    first = blocks[0]
    sides = [block.cols if kind == "vcat" else block.rows for block in blocks]
    if len(set(sides)) > 1:
        other = blocks[next(position for position, side in enumerate(sides) if side != sides[0])]
        need = "columns" if kind == "vcat" else "rows"
        raise Undefined(
            f"{kind} needs blocks with equal numbers of {need}, but their sizes are {size(first)} and {size(other)}"
        )
    if kind == "vcat":
        rows, cols = sum(block.rows for block in blocks), first.cols
    else:
        rows, cols = first.rows, sum(block.cols for block in blocks)
    matrices.check_entries(rows, cols)
    if kind == "vcat" or rows == 1:
        return Value(rows, cols, [x for block in blocks for x in block.cells])
    return Value(rows, cols, list(chain.from_iterable(chain.from_iterable(zip(*map(matrices.rows_of, blocks))))))


def _span(scope: Scope, node: Node) -> Value:
    span = scope.span(node)
    matrices.check_entries(max(span.stop - span.start, 0), 1)
    return Value(len(span), 1, list(map(fmpq, span)))


def _positions(scope: Scope, node: Node, axis: int, a: Value) -> list[int]:
    limit = a.rows if axis == 1 else a.cols
    positions = []
    for cell in scope.get(node.args[axis]).cells:
        position = int(cell.p) if type(cell) is fmpq and cell.q == 1 else functions.whole_number(cell, "an index")
        if not 1 <= position <= limit:
            noun = "entries" if a.cols == 1 and axis == 1 else "rows" if axis == 1 else "columns"
            raise Undefined(
                f"index {functions.spelt(fmpq(position))} is out of range: indices start at 1, "
                f"and the number of {noun} of {brief(node.args[0])} is {limit}"
            )
        positions.append(position - 1)
    return positions


def _index(scope: Scope, node: Node) -> Value:
    whole, down, across = node.args
    a = scope.get(whole)
    cells, width = a.cells, a.cols
    if down is build.ALL and across is not build.ALL and len(cols := _positions(scope, node, 2, a)) == 1:
        return Value(a.rows, 1, cells[cols[0] :: width])
    rows = range(a.rows) if down is build.ALL else _positions(scope, node, 1, a)
    cols = list(range(width)) if across is build.ALL else _positions(scope, node, 2, a)
    if len(rows) > a.rows or len(cols) > width:
        matrices.check_entries(len(rows), len(cols))
    return Value(len(rows), len(cols), [cells[i * width + j] for i in rows for j in cols])


def _fold(scope: Scope, node: Node) -> Value:
    index, source, body, condition = node.args
    if is_mirrored(node):
        return _mirrored(scope, node)
    terms, entries = [], 0
    for inner in scope.loop(index, source, condition):
        term = inner.get(body)
        terms.append(term)
        entries += term.rows * term.cols
        if len(terms) % _TERMS_BETWEEN_REPORTS == 0 or term.rows * term.cols > 50:
            matrices.check_entries(entries, 1)
            scope.report("terms", len(terms), inner.terms)
    if not terms:
        return _empty_fold(scope, node)
    if node.name in ("vcat", "hcat"):
        return _stacked(node.name, terms)
    first = terms[0]
    if other := next((term for term in terms if term.rows != first.rows or term.cols != first.cols), None):
        raise Undefined(f"the terms of a {node.name} must be of one size, but {size(first)} and {size(other)} occur")
    return Value(
        first.rows, first.cols, [_combined(node.name, cells) for cells in zip(*[term.cells for term in terms])]
    )


def _mirrored(scope: Scope, node: Node) -> Value:
    index, source, (inner_index, _, body, _), condition = *node.args[:2], node.args[2].args, node.args[3]
    side = scope.turns(source)[0]
    cells: list[Number] = []
    for row, outer in enumerate(scope.loop(index, source, condition)):
        cells += cells[row::side]
        cells += [inner.get(body).cells[0] for inner in outer.loop(inner_index, source, condition, skip=row)]
        scope.report("entries", row, side)
    return Value(side, side, cells)


def _empty_fold(scope: Scope, node: Node) -> Value:
    rows, cols = (0 if side.unknown else _size(scope, build.size_node(side)) for side in node.shape)
    if node.name in ("vcat", "hcat"):
        return Value(0, cols, []) if node.name == "vcat" else Value(rows, 0, [])
    return matrices.filled(rows, cols, _combined(node.name, []))


def _apply(scope: Scope, node: Node) -> Value:
    function = scope.evaluator.functions.get(node.name)
    if function is None:
        raise Symbolic(f"the function {node.name} is declared but not defined")
    return function(*map(scope.get, node.args))


def _bind(scope: Scope, node: Node) -> Value:
    args = node.args
    variables = args[1::2]
    values = dict(zip(variables, map(scope.get, args[2::2])))
    value = Scope(scope, values, scope.reads.mask(variables)).get(args[0])
    return matrices.kept_short(value) if value._kind != BALL else value


def _search(scope: Scope, node: Node) -> Value:
    from derive.evaluate.search import search_value

    if scope.read_kind(node) == SLOPE:
        raise Imprecise("a search has no slopes")
    return search_value(scope.evaluator, node, scope.bindings())


def _loop_only(_: Scope, node: Node) -> Value:
    raise SheetError(f"{brief(node)} has no value of its own; it can stand only in a loop or an index")


def _unary(function: Callable[[Value], Value]) -> Rule:
    return lambda scope, node: function(scope.get(node.args[0]))


RULES: dict[str, Rule] = {
    "number": lambda _, node: Value(1, 1, [_rational(node)]),
    "pi": lambda *_: scalar(PI),
    "name": _name,
    "local": _name,
    "table": _table,
    "add": _arithmetic(operator.add, by_scalar=False),
    "sub": _arithmetic(operator.sub, by_scalar=False),
    "mul": _arithmetic(operator.mul, by_scalar=True),
    "neg": _neg,
    "div": _div,
    "pow": _pow,
    "matmul": _matmul,
    "matpow": _matpow,
    "transpose": _unary(matrices.transpose),
    "only": _only,
    "map": _map,
    "compare": _compare,
    "logic": _logic,
    "reduce": lambda scope, node: scalar(_combined(node.name, scope.get(node.args[0]).cells)),
    "norm": _norm,
    "inv": lambda scope, node: linear.inverse(_square(scope, node)),
    "pinv": _unary(linear.pseudo_inverse),
    "det": lambda scope, node: scalar(linear.determinant(_square(scope, node))),
    "tr": lambda scope, node: scalar(total(_diagonal(scope, node).cells)),
    "rank": _unary(lambda a: scalar(fmpq(elimination.rank(a)))),
    "diag": _unary(lambda a: matrices.Diagonal(a.cells)),
    "diagonal": _diagonal,
    "eigenvalues": lambda scope, node: eigen.spectrum(_square(scope, node)).values,
    "eigenvectors": lambda scope, node: eigen.spectrum(_square(scope, node)).vectors,
    "nullspace": _unary(elimination.null_space),
    "eye": lambda scope, node: matrices.identity(_size(scope, node.args[0])),
    "ones": lambda scope, node: matrices.filled(_size(scope, node.args[0]), _size(scope, node.args[1]), ONE),
    "zeros": lambda scope, node: matrices.filled(_size(scope, node.args[0]), _size(scope, node.args[1]), ZERO),
    "rows": _unary(lambda a: scalar(fmpq(a.rows))),
    "cols": _unary(lambda a: scalar(fmpq(a.cols))),
    "matrix": _matrix,
    **dict.fromkeys(("hcat", "vcat"), lambda scope, node: _stacked(node.op, [scope.get(arg) for arg in node.args])),
    "span": _span,
    "index": _index,
    "fold": _fold,
    **dict.fromkeys(("all", "groups", "batches"), _loop_only),
    "apply": _apply,
    "call": _bind,
    "at": _bind,
    "iterate": iteration.last_state,
    "iterates": iteration.all_states,
    **dict.fromkeys(("argmin", "argmax", "solve", "solutions", "separator"), _search),
    **dict.fromkeys((*DERIVATIVES, "features"), lambda scope, node: scope.get(scope.evaluator.derived.lower(node))),
}

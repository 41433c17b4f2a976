"""How each primitive is evaluated."""

from __future__ import annotations

import operator
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import Any

from flint import arb, fmpq

from derive.calculus.guards import NOT_REGULAR
from derive.core import build, limits
from derive.core.declared import split_name
from derive.core.errors import SheetError, TooLarge, Undefined
from derive.core.operations import DERIVATIVES, FACTORS, LIMITING, SINGULAR, SOLVED, SPECTRAL
from derive.core.rationals import as_fmpq
from derive.core.tree import Node
from derive.core.unparse import brief
from derive.exact import choosing, symbols
from derive.exact.arranging import combined, folded, indexed, side_length, span_vector, stacked
from derive.exact.environment import Environment, Rule
from derive.exact.iteration import trajectory
from derive.exact.linalg import dense, eigen, elimination, factorisations, inversion
from derive.exact.linalg.dense import size
from derive.exact.numbers import elementary
from derive.exact.numbers.balls import Imprecise
from derive.exact.numbers.elementary import FUNCTIONS
from derive.exact.numbers.reals import ONE, PI, TWO, ZERO, Number, Symbolic, total
from derive.exact.numbers.value import BALL, JET, RATIONAL, Formula, Packed, Value, scalar


def _name(env: Environment, node: Node) -> Value:
    value = env.bound_value(node)
    if value is not None:
        return value
    interpreter = env.interpreter
    if node.op == "name":
        if node.name in interpreter.values:
            return interpreter.values[node.name]
        if (meaning := interpreter.meaning(node.name)) is not None:
            value = env.get(meaning)
            if meaning.shape != node.shape:
                _require_shape(env, node, meaning, value)
            return dense.kept_short(value) if value._kind != BALL else value
    if node.shape.unknown:
        raise Symbolic
    rows, cols = (side_length(env, build.size_node(side)) for side in node.shape)
    return symbols.symbolic_value(interpreter.sheet, node, rows, cols)


def _require_shape(env: Environment, variable: Node, source: Node, value: Value) -> None:
    """Raises Undefined unless the value has the variable's shape, which the checker could not always tell."""
    for wanted, written, count in zip(variable.shape, source.shape, (value.rows, value.cols)):
        if wanted.unknown or wanted == written:
            continue
        with suppress(Symbolic):
            if (needed := side_length(env, build.size_node(wanted))) != count:
                raise Undefined(f"{variable.name} needs a side of size {needed}, but {brief(source)} is {size(value)}")


def _table(env: Environment, node: Node) -> Value:
    table = env.interpreter.sheet.tables[node.name]
    return dense.from_decimals(table.rows, table.cols, table.cells())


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


def _arithmetic(function: Callable[[Any, Any], Any], by_scalar: bool) -> Rule:
    """A sum of two packed matrices, or a packed matrix times a scalar, stays inside FLINT."""

    def rule(env: Environment, node: Node) -> Value:
        left, right = node.args
        a, b = env.get(left), env.get(right)
        if (type(a) is not Value or type(b) is not Value) and a.kind == b.kind == RATIONAL:
            if by_scalar and left.is_scalar and dense.is_packed(b):
                return Packed(b.packed * a.rationals[0])
            if by_scalar and right.is_scalar and dense.is_packed(a):
                return Packed(a.packed * b.rationals[0])
            if not by_scalar and (a.rows, a.cols) == (b.rows, b.cols) and any(map(dense.is_packed, (a, b))):
                return Packed(function(a.packed, b.packed))
        return _spread(function, node, a, b)

    return rule


def _div(env: Environment, node: Node) -> Value:
    a, b = env.get(node.args[0]), env.get(node.args[1])
    try:
        if node.args[1].is_scalar and type(divisor := b.cells[0]) is fmpq and divisor:
            if type(a) is not Value and dense.is_packed(a):
                return Packed(a.packed / divisor)
            return Value(a.rows, a.cols, [x / divisor for x in a.cells])
        return _spread(elementary.divide, node, a, b)
    except Undefined as error:
        if error.message != "division by zero" or node.args[1].op == "number":
            raise
        if node in env.interpreter.sheet.failures:
            raise Undefined(env.interpreter.sheet.failures[node]) from None
        # Calculus guards a derivative by dividing it by what must not be zero.
        guards = node.args[0] is build.ZERO or node.args[1].op in ("compare", "reduce")
        if guards and node not in env.interpreter.sheet.places:
            raise Undefined("no derivative can be given here: a part of the function jumps or has a kink") from None
        where = "" if b.rows == b.cols == 1 else "an entry of "
        raise Undefined(f"division by zero: {where}{brief(node.args[1])} is 0") from None


def _pow(env: Environment, node: Node) -> Value:
    base, exponent = node.args
    if base.op == "norm" and exponent is build.TWO:
        return Value(1, 1, [_sum_of_squares(env.get(base.args[0]))])
    return _spread(elementary.power, node, env.get(base), env.get(exponent))


def _sum_of_squares(a: Value) -> Number:
    # A ball times itself does not know that it is a square, and may reach below zero.
    return total([elementary.power(x, TWO) if type(x) is arb else x * x for x in a.cells])


def _norm(env: Environment, node: Node) -> Value:
    a = env.get(node.args[0])
    return scalar(FUNCTIONS["abs"](a.cells[0]) if len(a.cells) == 1 else elementary.square_root(_sum_of_squares(a)))


def _matmul(env: Environment, node: Node) -> Value:
    a, b = env.get(node.args[0]), env.get(node.args[1])
    if a.cols != b.rows:
        raise _mismatch(node, a, b, "a product needs as many columns in the first as rows in the second")
    return dense.product(a, b)


def _factorisable_operand(env: Environment, node: Node) -> Value:
    """The operand of an inverse or its kin. One that is known to be too large is refused before it is worked out."""
    most = limits.EIGENVALUE_SIDE if node.op in SPECTRAL | FACTORS else limits.FACTORISED_SIDE

    def check(rows: int, cols: int) -> None:
        if min(rows, cols) > most:
            raise TooLarge(
                f"a {rows:,}×{cols:,} matrix is too large to factorise exactly: the limit is {most} a side; try --numpy"
            )

    check(*[side.fixed or 0 for side in node.args[0].shape])
    is_any_shape = node.op in ("pinv", "rank", "nullspace", "spectral_norm", *SINGULAR)
    a = env.get(node.args[0]) if is_any_shape else _square(env, node)
    check(a.rows, a.cols)
    return a


def _factorising(function: Callable[[Value], Value]) -> Rule:
    return lambda env, node: function(_factorisable_operand(env, node))


def _square(env: Environment, node: Node) -> Value:
    a = env.get(node.args[0])
    if a.rows != a.cols:
        raise Undefined(f"{brief(node.args[0])} is {size(a)}, but {brief(node)} needs a square matrix")
    return a


def _matpow(env: Environment, node: Node) -> Value:
    a, exponent = _square(env, node), env.whole(node.args[1], "the power of a matrix")
    if exponent.bit_length() > 64:
        raise elementary.too_large("the power")
    return dense.matrix_power(inversion.inverse(_factorisable_operand(env, node)) if exponent < 0 else a, abs(exponent))


def _only(env: Environment, node: Node) -> Value:
    a = env.get(node.args[0])
    if a.rows != 1 or a.cols != 1:
        raise Undefined(f"{brief(node.args[0])} is used as one number, but its size here is {size(a)}")
    return a


def _map(env: Environment, node: Node) -> Value:
    function, a = FUNCTIONS[node.function], env.get(node.args[0])
    if len(node.args) == 2:
        return _spread(function, node, a, env.get(node.args[1]))
    return Value(a.rows, a.cols, list(map(function, a.cells)))


def _logic(env: Environment, node: Node) -> Value:
    truths = map(env.holds, node.args)
    holds = all(truths) if node.kind == "and" else any(truths) if node.kind == "or" else not next(truths)
    return scalar(ONE if holds else ZERO)


def _diagonal(env: Environment, node: Node) -> Value:
    a = _square(env, node)
    return Value(a.rows, 1, a.diagonal if isinstance(a, dense.Diagonal) else a.cells[:: a.cols + 1])


def _matrix(env: Environment, node: Node) -> Value:
    cols = node.columns
    cells = [as_fmpq(arg.value) if arg.op == "number" else env.get(arg).cells[0] for arg in node.args]
    return Value(len(cells) // cols, cols, cells)


def _apply(env: Environment, node: Node) -> Value:
    for arg in node.args:
        env.get(arg)  # An argument with no value is an error, whatever the function is.
    raise Symbolic(f"the function {split_name(node.name)[0]} is declared but not defined")


def _bind(env: Environment, node: Node) -> Value:
    args = node.args
    variables = args[1::2]
    values = dict(zip(variables, map(env.get, args[2::2])))
    inner = Environment(env, values, env.reads.mask(variables))
    for variable, source in node.bindings if node.op == "at" else ():
        _require_shape(inner, variable, source, values[variable])
    value = inner.get(args[0])
    return dense.kept_short(value) if value._kind != BALL else value


def _guarded(env: Environment, node: Node) -> Value:
    value = env.get(node.args[0]) if node.guards_search else None
    for _, condition in node.bindings:
        try:
            env.get(condition)
        except Symbolic:
            continue  # A formula holds wherever its expression has a value.
        except Undefined:
            if value is None:
                raise
            raise Undefined(NOT_REGULAR) from None
    return env.get(node.args[0])


def _search(env: Environment, node: Node) -> Value:
    if env.read_kind(node) == JET:
        raise Imprecise("the derivatives of a search cannot be enclosed")
    value = env.interpreter.search(node, env.bindings())
    if isinstance(value, Formula):
        raise Symbolic  # It has no entries, and a rule would take a size that is a symbol for 0.
    return value


def _limiting(env: Environment, node: Node) -> Value:
    return env.interpreter.search(node, env.bindings())


def _loop_only(_: Environment, node: Node) -> Value:
    raise SheetError(f"{brief(node)} has no value of its own; it can stand only in a loop or an index")


def _unary(function: Callable[[Value], Value]) -> Rule:
    return lambda env, node: function(env.get(node.args[0]))


RULES: dict[str, Rule] = {
    "number": lambda _, node: Value(1, 1, [as_fmpq(node.value)]),
    "pi": lambda *_: scalar(PI),
    "name": _name,
    "local": _name,
    "table": _table,
    "add": _arithmetic(operator.add, by_scalar=False),
    "sub": _arithmetic(operator.sub, by_scalar=False),
    "mul": _arithmetic(operator.mul, by_scalar=True),
    "neg": _unary(lambda a: Value(a.rows, a.cols, [-x for x in a.cells])),
    "div": _div,
    "pow": _pow,
    "matmul": _matmul,
    "matpow": _matpow,
    "transpose": _unary(dense.transpose),
    "only": _only,
    "map": _map,
    "compare": lambda env, node: _spread(partial(elementary.compare, node.relation), node, *map(env.get, node.args)),
    "logic": _logic,
    "cases": choosing.chosen,
    "sort": choosing.ascending,
    "reduce": lambda env, node: scalar(combined(node.kind, env.get(node.args[0]).cells)),
    "norm": _norm,
    "inv": _factorising(factorisations.inverse),
    "pinv": _factorising(inversion.pseudo_inverse),
    "det": _factorising(lambda a: scalar(inversion.determinant(a))),
    "rank": _factorising(lambda a: scalar(fmpq(elimination.rank(a)))),
    "nullspace": _factorising(elimination.null_space),
    "eigenvalues": _factorising(eigen.eigenvalues),
    "eigenvectors": _factorising(lambda a: eigen.spectrum(a).vectors),
    "cholesky": _factorising(factorisations.cholesky),
    "matroot": _factorising(factorisations.semidefinite_root),
    "spectral_norm": _factorising(factorisations.spectral_norm),
    "singular_values": _factorising(factorisations.singular_values),
    "left_singular_vectors": _factorising(factorisations.left_vectors),
    "right_singular_vectors": _factorising(factorisations.right_vectors),
    "kron": lambda env, node: dense.kronecker(*map(env.get, node.args)),
    "vec": _unary(lambda a: Value(a.rows * a.cols, 1, dense.transpose(a).cells)),
    "tr": lambda env, node: scalar(total(_diagonal(env, node).cells)),
    "diag": _unary(lambda a: dense.Diagonal(a.cells)),
    "diagonal": _diagonal,
    "eye": lambda env, node: dense.identity(side_length(env, node.args[0])),
    "ones": lambda env, node: dense.filled(side_length(env, node.args[0]), side_length(env, node.args[1]), ONE),
    "zeros": lambda env, node: dense.filled(side_length(env, node.args[0]), side_length(env, node.args[1]), ZERO),
    "rows": _unary(lambda a: scalar(fmpq(a.rows))),
    "cols": _unary(lambda a: scalar(fmpq(a.cols))),
    "matrix": _matrix,
    **dict.fromkeys(("hcat", "vcat"), lambda env, node: stacked(node.op, [env.get(arg) for arg in node.args])),
    "span": span_vector,
    "index": indexed,
    "fold": folded,
    **dict.fromkeys(("apply", "apply_each"), _apply),
    **dict.fromkeys(("all", "groups", "batches", "inf"), _loop_only),
    "call": lambda env, node: (_guarded if node.is_guard else _bind)(env, node),
    "at": _bind,
    "iterate": trajectory.last_state,
    "iterates": trajectory.all_states,
    **dict.fromkeys(SOLVED, _search),
    **dict.fromkeys(LIMITING, _limiting),
    **dict.fromkeys((*DERIVATIVES, "features"), lambda env, node: env.get(env.interpreter.derived.guarded(node))),
}

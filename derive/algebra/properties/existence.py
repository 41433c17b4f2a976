"""The conditions for having a value that no rule takes as facts, though a proof must list them."""

from __future__ import annotations

from collections.abc import Iterable, Iterator

from derive.algebra.normal import inverses, signs, zero
from derive.algebra.normal.poly import GiveUp
from derive.algebra.normal.translate import Translator
from derive.algebra.properties import conditions
from derive.algebra.properties.conditions import Requirement
from derive.core import build
from derive.core.functions import FUNCTIONS
from derive.core.operations import SINGULAR
from derive.core.tree import Node

# These have a value wherever their operands have, or `conditions.requirements` has all that they need.
_COVERED = frozenset(
    {"number", "pi", "name", "local", "table", "all", "neg", "transpose", "norm", "pinv", "rank", "diag"}
    | {"rows", "cols", "matrix", "groups", "logic", "apply", "sort", "kron", "vec", "spectral_norm", *SINGULAR}
)
_LAST_POLES = {name: record.last_pole for name, record in FUNCTIONS.items() if record.last_pole is not None}


def has_value(node: Node) -> Node:
    """The condition that holds just where the node has a value."""
    return build.compare("=", node, node)


def is_whole(node: Node) -> Node:
    return build.compare("=", build.entrywise("floor", node), node)


def is_symmetric(matrix: Node) -> Node:
    return build.compare("=", matrix, build.transpose(matrix))


def is_semidefinite(matrix: Node) -> Node:
    return build.compare(">=", matrix if matrix.is_scalar else build.make("eigenvalues", matrix), build.ZERO)


def requirements(nodes: Iterable[Node]) -> list[Requirement]:
    return conditions.requirements(nodes, _tests)


def _tests(node: Node) -> Iterator[Node]:
    args, rows, cols = node.args, build.rows, build.cols
    match node.op:
        case "add" | "sub" | "mul" | "div" | "pow" | "map" | "apply_each" | "compare" | "cases":
            arrays = [arg for arg in args if not arg.is_scalar]
            yield from (*_equal(map(rows, arrays)), *_equal(map(cols, arrays)))
            if node.function in _LAST_POLES or (node.op == "pow" and conditions.constant(args[1]) is None):
                yield has_value(node)
        case "matmul":
            yield from _equal([cols(args[0]), rows(args[1])])
        case "hcat" | "vcat":
            yield from _equal(map(rows if node.op == "hcat" else cols, args))
        case "only":
            yield from (*_equal([rows(args[0]), build.ONE]), *_equal([cols(args[0]), build.ONE]))
        case "inv" | "det" | "tr" | "diagonal" | "matpow":
            yield from _equal([rows(args[0]), cols(args[0])])
            if node.op == "matpow" and conditions.constant(args[1]) is None:
                yield has_value(node)
        case "matroot":
            yield from (is_symmetric(args[0]), is_semidefinite(args[0]))
        case "eye" | "ones" | "zeros":
            yield from (*_whole(args), *_at_least(0, args))
        case "span":
            yield from _whole(args)
        case "index":
            yield from _whole(pick for pick in args[1:] if pick.op not in ("all", "span"))
            yield from _at_least(1, (size(args[0]) for size, pick in zip((rows, cols), args[1:]) if pick is build.ONE))
        case "reduce":
            yield from _at_least(1, [rows(args[0]), cols(args[0])] if node.kind in ("max", "min") else [])
        case "fold" if node.kind in ("max", "min"):
            is_range = args[1].op == "span" and args[3] is build.ALWAYS
            yield build.compare("<=", *args[1].args) if is_range else has_value(node)
        case op if op != "fold" and op not in _COVERED:
            yield has_value(node)


def _equal(sizes: Iterable[Node]) -> list[Node]:
    distinct = list(dict.fromkeys(sizes))
    return [build.compare("=", distinct[0], size) for size in distinct[1:]]


def _whole(nodes: Iterable[Node]) -> list[Node]:
    return [is_whole(node) for node in nodes if not node.is_integer]


def _at_least(least: int, sizes: Iterable[Node]) -> list[Node]:
    doubtful = [size for size in sizes if size.op != "number" or size.value < least]
    return [build.compare(">=", size, build.number(least)) for size in doubtful]


def is_evident(reader: Translator, need: Requirement) -> bool:
    """Whether the facts in force imply a requirement of either kind."""
    left = need.test.args[0]
    try:
        if need.test is has_value(left):
            return _surely_has_value(reader, left, need.loops)
        if left.op == "eigenvalues" and need.test is is_semidefinite(left.args[0]):
            return not need.loops and inverses.is_semidefinite(reader.matrix(left.args[0]))
        if need.test.relation == "=":
            return all(zero.vanishes(reader.ctx, found.poly) for found in conditions.instances(reader, need))
        return conditions.is_evident(reader, need)
    except GiveUp:
        return False


def _surely_has_value(reader: Translator, node: Node, loops: tuple[Node, ...]) -> bool:
    def holds(test: Node) -> bool:
        return is_evident(reader, Requirement(test, loops))

    def is_(part: Node, relation: str) -> bool:
        return holds(build.compare(relation, part, build.ZERO))

    match node.op, node.args:
        case "pow", (base, exponent):
            if conditions.form_sign(reader, base) == signs.POSITIVE or is_(base, ">"):
                return True
            if is_(exponent, ">="):
                return holds(is_whole(exponent)) or is_(base, ">=")
            return holds(is_whole(exponent)) and is_(base, "!=")
        case "matpow", (matrix, exponent):
            return holds(is_whole(exponent)) and (is_(exponent, ">=") or is_(build.make("det", matrix), "!="))
        case "cholesky", (matrix,):
            return not loops and inverses.is_definite(reader.matrix(matrix))
        case "eigenvalues" | "eigenvectors", (matrix,):
            return holds(is_symmetric(matrix))
        case "map", (argument,) if node.function in _LAST_POLES:
            return holds(build.compare(">", argument, build.number(_LAST_POLES[node.function])))
        case "fold", (_, source, _, build.ALWAYS) if node.kind in ("max", "min"):
            return holds(build.compare(">=", build.mul(build.rows(source), build.cols(source)), build.ONE))
        case "integral", (_, body, low, high) if not low.contains("inf") and not high.contains("inf"):
            return not conditions.requirements([body]) and all(
                is_evident(reader, need) for need in requirements([body])
            )
        case "iterate", parts:
            # What the sheet says of a name holds only at the start.
            changing = set(parts[0::3])
            if len(node.loops) == 1 and len(node.states) == 1:
                (variable, start, update), (index, source, condition) = *node.states, *node.loops
                changing, parts = {variable}, (start, build.fold("sum", index, source, update, condition))
            inner = [*conditions.requirements(parts), *requirements(parts)]
            return all(
                changing.isdisjoint(need.test.free) and is_evident(reader, need._replace(loops=(*loops, *need.loops)))
                for need in inner
            )
    return False

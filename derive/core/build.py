"""Makes nodes and works out their shapes. Nothing here checks or simplifies: a tree stays as it was written."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping, Sequence
from decimal import Decimal
from fractions import Fraction
from functools import cache
from functools import reduce as fold_left
from typing import Any

from derive.core.operations import LIMITING, OPS, POINT_SEARCHES, SPREADING
from derive.core.tree import SCALAR, SINGLE, UNKNOWN, Node, Shape, Size


def make(op: str, *args: Node, **fields: Any) -> Node:
    """A node of any operation but a leaf or `apply`, whose shapes do not follow from arguments. `fields` are Node's."""
    label, amount = (fields.pop(OPS[op].label, ""), fields.pop(OPS[op].amount, 0)) if fields else ("", 0)
    if fields:
        raise TypeError(f"{op} has no field {', '.join(fields)}")
    return Node(op, args, label, amount, _SHAPES[op](args, label, amount))


def rebuild(node: Node, args: Sequence[Node]) -> Node:
    """The same operation on other arguments."""
    args = tuple(args)
    if args == node.args:
        return node
    match node.op:
        case "apply":
            return Node("apply", args, *node.detail, node.shape)
        case "only" | "rows" | "cols":
            return {"only": only, "rows": rows, "cols": cols}[node.op](args[0])
    label, amount = node.detail
    return Node(node.op, args, label, amount, _SHAPES[node.op](args, label, int(amount)))


def number(value: int | Fraction) -> Node:
    """An exact number, which may be negative or a fraction."""
    return Node("number", amount=Fraction(value))


def decimal(digits: str) -> Node:
    """A number that prints with these digits, such as '0.70' or '-1.389e-11'."""
    return Node("number", label=digits, amount=Fraction(Decimal(digits)))


def name(text: str, shape: Shape = SCALAR) -> Node:
    return Node("name", label=text, shape=shape)


def local(text: str, shape: Shape = SCALAR) -> Node:
    return Node("local", label=text, shape=shape)


def words(text: str) -> Node:
    return Node("words", label=text)


def dots(kind: str = "⋯") -> Node:
    return Node("dots", label=kind)


ZERO, ONE, TWO = number(0), number(1), number(2)
PI = Node("pi")
INF = Node("inf")
ALL = Node("all")
ALWAYS = ONE


def add(a: Node, b: Node) -> Node:
    return make("add", a, b)


def sub(a: Node, b: Node) -> Node:
    return make("sub", a, b)


def neg(a: Node) -> Node:
    return make("neg", a)


def mul(a: Node, b: Node) -> Node:
    return make("mul", a, b)


def div(a: Node, b: Node) -> Node:
    return make("div", a, b)


def power(a: Node, b: Node) -> Node:
    return make("pow", a, b)


def signed_sum(terms: Iterable[tuple[bool, Node]]) -> Node:
    """a − b + c, from (whether it is added, term) pairs; 0 if there are none."""
    result = None
    for is_added, term in terms:
        if result is None:
            result = term if is_added else neg(term)
        else:
            result = (add if is_added else sub)(result, term)
    return result or ZERO


def times(a: Node, b: Node) -> Node:
    """What `*` means: a scaling if either side is a scalar, else the matrix product."""
    return make("mul" if a.is_scalar or b.is_scalar else "matmul", a, b)


def kron(a: Node, b: Node) -> Node:
    return make("mul" if a.is_scalar or b.is_scalar else "kron", a, b)


def transpose(a: Node) -> Node:
    return make("transpose", a)


def flipped(a: Node) -> Node:
    """The transpose, without a second mark on what is transposed already."""
    return a.args[0] if a.op == "transpose" else transpose(a)


def only(a: Node) -> Node:
    """A matrix that the givens make 1×1, as a scalar."""
    return a if a.is_scalar else make("only", a)


def entrywise(function: str, *args: Node) -> Node:
    return make("map", *args, function=function)


def compare(relation: str, a: Node, b: Node) -> Node:
    return make("compare", a, b, relation=relation)


def as_a_whole(comparison: Node) -> Node:
    """The comparison as one statement: arrays are != if any entry differs; other relations must hold everywhere."""
    a, b = comparison.args
    if comparison.relation != "!=" or comparison.is_scalar:
        return comparison
    return compare(">", make("norm", a if b is ZERO else sub(a, b)), ZERO)


def total(a: Node) -> Node:
    return make("reduce", a, kind="sum")


def matrix(entries: Iterable[Node], columns: int = 1) -> Node:
    return make("matrix", *entries, columns=columns)


def scalar_or_matrix(entries: Iterable[Node], columns: int = 1) -> Node:
    """A matrix of the entries, or the entry itself if there is only one."""
    nodes = list(entries)
    return nodes[0] if len(nodes) == 1 else matrix(nodes, columns)


def index(a: Node, row: Node, column: Node = ONE) -> Node:
    return make("index", a, row, column)


def with_argument(node: Node, position: int, argument: Node) -> Node:
    return rebuild(node, [*node.args[:position], argument, *node.args[position + 1 :]])


def entry(a: Node, row: int, column: int) -> Node:
    """An entry by its position from 0. A scalar is its own entry."""
    return a if a.is_scalar else index(a, number(row + 1), number(column + 1))


def entry_of_operands(a: Node, *picks: Node) -> Node:
    """An entry of `a`, with the index moved inside every entry-by-entry operation."""

    @cache
    def picked(part: Node) -> Node:
        if part.is_scalar:
            return part
        return rebuild(part, [picked(arg) for arg in part.args]) if part.op in SPREADING else index(part, *picks)

    return picked(a)


def span(first: Node, last: Node) -> Node:
    """The range first..last, for whole ends with last ≥ first - 1, such as 1 and a size."""
    return make("span", first, last)


def fold(kind: str, variable: Node, source: Node, body: Node, condition: Node = ALWAYS) -> Node:
    return make("fold", variable, source, body, condition, kind=kind)


def at(body: Node, bindings: Mapping[Node, Node]) -> Node:
    return make("at", body, *[node for pair in bindings.items() for node in pair], typed_count=len(bindings))


def rows(a: Node) -> Node:
    return make("rows", a) if a.shape.rows.unknown else size_node(a.shape.rows)


def cols(a: Node) -> Node:
    return make("cols", a) if a.shape.cols.unknown else size_node(a.shape.cols)


def size_node(size: Size) -> Node:
    """A known size as an expression."""
    if not size.terms:
        return number(size.constant)
    ordered = sorted(size.terms, key=lambda term: term[1] < 0)
    terms = [(count > 0, atom if abs(count) == 1 else mul(number(abs(count)), atom)) for atom, count in ordered]
    return signed_sum([*terms, (size.constant > 0, number(abs(size.constant)))] if size.constant else terms)


def to_size(node: Node) -> Size:
    """A scalar expression as a size."""
    match node.op, node.args:
        case "number", _ if node.value.denominator == 1:
            return Size(int(node.value))
        case "add" | "sub", (a, b):
            return to_size(a).plus(to_size(b), 1 if node.op == "add" else -1)
        case "neg", (a,):
            return Size(0).plus(to_size(a), -1)
        case "mul", (a, b):
            return size_product(to_size(a), to_size(b))
        case "rows" | "cols", _:
            return UNKNOWN
        case "map", (length, _) if is_clamped(node):
            return clamped(to_size(length))
        case "map", (a, b) if node.function == "min":
            return least_size(to_size(a), to_size(b))
    return Size(0, ((node, 1),))


def clamped(size: Size) -> Size:
    """The greater of the size and 0."""
    if not size.terms:
        return size._replace(constant=max(size.constant, 0))
    return Size(0, ((entrywise("max", size_node(size), ZERO), 1),))


def is_clamped(node: Node) -> bool:
    return node.op == "map" and node.function == "max" and node.args[1] is ZERO


def least_size(a: Size, b: Size) -> Size:
    if (gap := a.plus(b, -1)).unknown or gap.fixed is not None:
        return UNKNOWN if gap.unknown else a if gap.constant < 0 else b
    return Size(0, ((entrywise("min", *sorted((size_node(a), size_node(b)), key=lambda node: node.order)), 1),))


def is_of_sizes(atom: Node) -> bool:
    """Whether a term of a size is itself made of sizes."""
    return atom.op == "mul" or is_clamped(atom) or atom.function == "min"


def size_product(a: Size, b: Size) -> Size:
    if a.unknown or b.unknown:
        return UNKNOWN
    if a.fixed is not None:
        return Size(0).plus(b, a.fixed)
    if b.fixed is not None:
        return Size(0).plus(a, b.fixed)
    return Size(0, ((mul(*sorted((size_node(a), size_node(b)), key=lambda node: node.order)), 1),))


def mapped_size(size: Size, change: Callable[[Node], Node]) -> Size:
    """The size with `change` applied to each expression that it is made of."""
    result = size._replace(terms=())
    for atom, count in size.terms:
        result = result.plus(to_size(change(atom)), count)
    return result


def resize(shape: Shape, change: Callable[[Node], Node]) -> Shape:
    return Shape(*[mapped_size(size, change) for size in shape]) if shape.rows.terms or shape.cols.terms else shape


def entry_count(shape: Shape) -> Size:
    return size_product(shape.rows, shape.cols)


def _known(sizes: Iterable[Size]) -> Size:
    """Of sizes that must be equal, a known one if there is any."""
    return min(sizes, key=lambda size: size.unknown)


def _broadcast(args: tuple[Node, ...], *_: object) -> Shape:
    shapes = [arg.shape for arg in args if arg.shape != SCALAR]
    if len(shapes) < 2:
        return shapes[0] if shapes else SCALAR
    return Shape(_known(shape.rows for shape in shapes), _known(shape.cols for shape in shapes))


def _stacked(shapes: Sequence[Shape]) -> Shape:
    return Shape(fold_left(Size.plus, [shape.rows for shape in shapes]), _known(shape.cols for shape in shapes))


def span_length(first: Node, last: Node) -> Size:
    """last - first + 1, which is negative for some empty ranges."""
    return to_size(last).plus(to_size(first), -1).plus(SINGLE)


def _span(args: tuple[Node, ...], kind: str, _: int) -> Shape:
    length = UNKNOWN if kind == "unsized" else span_length(*args)
    return _vector(clamped(length) if kind or not length.terms else length)


def _index(args: tuple[Node, ...], *_: object) -> Shape:
    return Shape(*[whole if part is ALL else entry_count(part.shape) for whole, part in zip(args[0].shape, args[1:])])


def _pass_count(source: Node, condition: Node) -> Size:
    if condition is not ALWAYS or source.op == "batches":
        return UNKNOWN
    return Size(len(source.args)) if source.op == "groups" else entry_count(source.shape)


def _outside(size: Size, indices: Sequence[Node]) -> Size:
    """The size as seen outside a loop: unknown if it varies with one of the loop's indices."""
    return UNKNOWN if any(variable in atom.free for atom, _ in size.terms for variable in indices) else size


def _fold(args: tuple[Node, ...], kind: str, _: int) -> Shape:
    variable, source, body, condition = args
    height, width = (_outside(size, [variable]) for size in body.shape)
    if kind == "vcat":
        return Shape(size_product(height, _pass_count(source, condition)), width)
    if kind == "hcat":
        return Shape(height, size_product(width, _pass_count(source, condition)))
    return Shape(height, width)


def _substituted(args: tuple[Node, ...], *_: object) -> Shape:
    values = dict(zip(args[1::2], args[2::2]))

    def rebound(atom: Node) -> Node:
        if atom in values or values.keys().isdisjoint(atom.free):
            return values.get(atom, atom)
        if is_of_sizes(atom):
            sizes = [mapped_size(to_size(arg), rebound) for arg in atom.args]
            if not any(size.unknown for size in sizes):
                return rebuild(atom, [size_node(size) for size in sizes])
        return Node("rows", (atom,))

    return resize(args[0].shape, rebound)


def _iterates(args: tuple[Node, ...], _: str, states: int) -> Shape:
    loops = args[3 * states :]
    steps = fold_left(size_product, map(_pass_count, loops[1::3], loops[2::3]))
    return Shape(_outside(steps, loops[0::3]).plus(SINGLE), entry_count(args[0].shape))


def _joint(args: tuple[Node, ...], goal: str, position: int) -> Shape:
    if goal == "multipliers":
        return _vector(fold_left(Size.plus, [entry_count(constraint.shape) for constraint in args[1].args]))
    if goal == "solutions":
        return Shape(UNKNOWN, fold_left(Size.plus, [entry_count(unknown.shape) for unknown in args[3:]]))
    return args[3 + position].shape


def _query(args: tuple[Node, ...], kind: str, count: int) -> Shape:
    subjects = [subject.shape for subject in args[1 : 1 + count]]
    if kind in ("Var", "Cov"):
        return Shape(subjects[0].rows, subjects[-1].rows)
    if kind == "distribution":
        return Shape(UNKNOWN, UNKNOWN)
    return _stacked(subjects) if kind in ("E", "mode") else SCALAR


def _vector(length: Size) -> Shape:
    return Shape(length, SINGLE)


def _square(side: Size) -> Shape:
    return Shape(side, side)


def _shorter_side(a: Node) -> Size:
    return least_size(*a.shape) if a.shape.is_matrix else SINGLE


_ShapeRule = Callable[[tuple[Node, ...], str, int], Shape]
_SHAPES: dict[str, _ShapeRule] = {
    **dict.fromkeys(SPREADING, _broadcast),
    **dict.fromkeys(
        ("only", "logic", "every", "reduce", "norm", "det", "tr", "rank", "rows", "cols"), lambda *_: SCALAR
    ),
    **dict.fromkeys(("matpow", "inv", "eigenvectors", "diff", "sort"), lambda args, *_: args[0].shape),
    **dict.fromkeys(("needs", "needs_regular", "iterate", *POINT_SEARCHES), lambda args, *_: args[0].shape),
    **dict.fromkeys(("transpose", "pinv"), lambda args, *_: args[0].shape.transposed),
    **dict.fromkeys(("diagonal", "eigenvalues"), lambda args, *_: _vector(args[0].shape.rows)),
    **dict.fromkeys(("ones", "zeros"), lambda args, *_: Shape(to_size(args[0]), to_size(args[1]))),
    **dict.fromkeys(("groups", "batches", "features"), lambda *_: _vector(UNKNOWN)),
    **dict.fromkeys(("hcat", "augmented"), lambda args, *_: _stacked([a.shape.transposed for a in args]).transposed),
    **dict.fromkeys(("at", "call"), _substituted),
    **dict.fromkeys((*LIMITING, "between"), lambda args, *_: args[1].shape),
    "vcat": lambda args, *_: _stacked([arg.shape for arg in args]),
    "matmul": lambda args, *_: Shape(args[0].shape.rows, args[1].shape.cols),
    "diag": lambda args, *_: _square(entry_count(args[0].shape)),
    "eye": lambda args, *_: _square(to_size(args[0])),
    "kron": lambda args, *_: Shape(*map(size_product, args[0].shape, args[1].shape)),
    "vec": lambda args, *_: _vector(entry_count(args[0].shape)),
    **dict.fromkeys(("cholesky", "matroot"), lambda args, *_: args[0].shape),
    "spectral_norm": lambda *_: SCALAR,
    "singular_values": lambda args, *_: _vector(_shorter_side(args[0])),
    "left_singular_vectors": lambda args, *_: Shape(args[0].shape.rows, _shorter_side(args[0])),
    "right_singular_vectors": lambda args, *_: Shape(args[0].shape.cols, _shorter_side(args[0])),
    "nullspace": lambda args, *_: Shape(args[0].shape.cols, UNKNOWN),
    "matrix": lambda args, _, columns: Shape(Size(len(args) // columns), Size(columns)),
    "span": _span,
    "index": _index,
    "fold": _fold,
    "iterates": _iterates,
    "solutions": lambda args, *_: Shape(UNKNOWN, entry_count(args[0].shape)),
    "joint": _joint,
    "query": _query,
    **dict.fromkeys(("law", "drawn", "over"), lambda *_: SCALAR),
    "separator": lambda args, *_: _vector(args[0].shape.cols.plus(SINGLE)),
    "grad": lambda args, *_: args[1].shape,
    "jacobian": lambda args, *_: Shape(entry_count(args[0].shape), entry_count(args[1].shape)),
    "hessian": lambda args, *_: _square(entry_count(args[1].shape)),
}


def definiteness(matrix: Node, is_strict: bool) -> Node:
    """The condition that a matrix is symmetric and positive definite, or semidefinite."""
    relation = ">" if is_strict else ">="
    if matrix.is_scalar:
        return compare(relation, matrix, ZERO)
    is_symmetric = compare("=", matrix, transpose(matrix))
    return make("logic", is_symmetric, compare(relation, make("eigenvalues", matrix), ZERO), kind="and")


def definite_matrix(condition: Node) -> tuple[Node, bool] | None:
    """The arguments of `definiteness`, if that made the condition."""
    if condition.op != "logic" or not condition.args[-1].args or condition.args[-1].args[0].op != "eigenvalues":
        return None
    found = condition.args[-1].args[0].args[0], condition.args[-1].relation == ">"
    return found if definiteness(*found) is condition else None

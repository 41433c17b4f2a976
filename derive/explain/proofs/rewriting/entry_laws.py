"""Rewrites between matrices and sums of their entries."""

from __future__ import annotations

from collections.abc import Callable
from functools import lru_cache, reduce
from itertools import groupby, pairwise

from derive.algebra.written import (
    Chain,
    Product,
    added,
    factors,
    is_sum,
    key,
    multiplied,
    on_chains,
    product,
    product_of,
    shown_parts,
    summed,
    terms,
    unshadowed,
)
from derive.core import build
from derive.core.operations import SPREADING
from derive.core.substitute import fresh_local, substitute, transform, with_parts
from derive.core.tree import SINGLE, Node
from derive.explain.proofs.rewriting.aim import Aim
from derive.explain.proofs.rewriting.sum_laws import is_plain, moved

LONGEST_WRITTEN_OUT = 3


def entry(node: Node, row: Node, column: Node, opens_products: bool = False) -> Node:
    """An entry, with the index moved onto the letters as far as it goes."""
    if node.is_scalar:
        return node
    if node.op in SPREADING:
        return build.rebuild(node, [entry(arg, row, column, opens_products) for arg in node.args])
    match node.op, node.args:
        case "transpose", (a,):
            return entry(a, column, row, opens_products)
        case "ones" | "zeros", _:
            return build.ONE if node.op == "ones" else build.ZERO
        case "eye" | "diag", (a,) if node.op == "eye" or a.shape.is_column:
            on = build.ONE if row is column else build.compare("=", row, column)
            return on if node.op == "eye" else product_of([on, entry(a, row, build.ONE)]).node()
        case "matrix", cells if row.is_integer and column.is_integer:
            place = int((row.value - 1) * node.columns + column.value - 1)
            return cells[place] if 0 <= place < len(cells) else build.index(node, row, column)
        case "index", (a, *picks) if all(pick.is_scalar or pick.op in ("all", "span") for pick in picks):
            places = [
                at if pick is build.ALL else pick if pick.is_scalar else moved(at, moved(pick.args[0], -1))
                for pick, at in zip(picks, (row, column))
            ]
            return entry(a, places[0], places[1], opens_products)
        case "fold", (index, _, body, build.ALWAYS) if _is_listing(node):
            at, row, column = (row, build.ONE, column) if node.kind == "vcat" else (column, row, build.ONE)
            return entry(substitute(body, {index: at}), row, column, opens_products)
        case "fold", _ if node.kind == "sum":
            node = unshadowed(node, frozenset(free.name for at in (row, column) for free in at.free))
            return build.with_argument(node, 2, entry(node.args[2], row, column, opens_products))
        case "matmul", _ if opens_products:
            return _entry_of_product(node, row, column)
    return build.index(node, row, column)


def _is_listing(node: Node) -> bool:
    """Whether the node stacks one row, or one column, for each of 1..n."""
    _, source, body, _ = node.args
    is_single = body.shape.is_row if node.kind == "vcat" else node.kind == "hcat" and body.shape.is_column
    return is_single and source.op == "span" and source.args[0] is build.ONE


def _over(kind: str, size: Node, body: Callable[[Node], Node], *around: Node) -> Node:
    if size.is_integer and 1 <= size.value <= LONGEST_WRITTEN_OUT:
        return reduce(
            build.add if kind == "sum" else build.mul, [body(build.number(at + 1)) for at in range(int(size.value))]
        )
    index = fresh_local("i", *around)
    return build.fold(kind, index, build.span(build.ONE, size), body(index))


def _entry_of_product(node: Node, row: Node, column: Node) -> Node:
    """One sum for each place where two matrices meet. A diagonal matrix needs none."""

    def rest(chain: Chain, at: Node, before: Chain) -> Node:
        first, *others = chain
        if _is_diagonal(first) and others:
            return rest(chain[1:], at, (*before, entry(first, at, at, True)))
        if all(map(_is_diagonal, others)):
            last = [entry(matrix, column, column, True) for matrix in others]
            return product_of([*before, entry(first, at, column, True), *last]).node()

        def term(k: Node) -> Node:
            return rest(chain[1:], k, (*before, entry(first, at, k, True)))

        return _over("sum", build.cols(first), term, node, at, column, *before)

    whole = product(node)
    return (
        whole.coefficient.times(product(rest(whole.chain, row, ()))).node()
        if whole.chain
        else rest(factors(node), row, ())
    )


def _is_diagonal(matrix: Node) -> bool:
    return matrix.op in ("eye", "diag")


def _over_entries(kind: str, array: Node, body: Callable[[Node], Node]) -> Node:
    def within(row: Node) -> Node:
        if array.shape.is_column:
            return body(entry(array, row, build.ONE))
        return _over(kind, build.cols(array), lambda column: body(entry(array, row, column)), array, row)

    return within(build.ONE) if array.shape.is_row else _over(kind, build.rows(array), within, array)


@lru_cache(maxsize=5_000)
def indexed(node: Node) -> Node:
    """The tree with an index for each sum or product of an array's entries, as it is printed anyway."""
    if node.args:
        shown = shown_parts(node)
        node = build.rebuild(
            node,
            [indexed(arg) if arg in shown and (at or node.op != "call") else arg for at, arg in enumerate(node.args)],
        )
    is_total = node.op == "reduce" and node.kind in ("sum", "prod") and not node.args[0].shape.unknown
    if is_total and (items := node.args[0]).op == "fold" and items.kind == "vcat" and items.args[2].is_scalar:
        return build.fold(node.kind, *items.args)
    return _over_entries(node.kind, node.args[0], lambda own: own) if is_total else node


def over_own_range(node: Node) -> Node:
    """A sum over the places of lists such as [f(j) for j in −k..k], as a sum over j itself."""
    if not is_plain(node := indexed(node) if node.op == "reduce" else node):
        return node
    index, source, body, _ = node.args
    picks = [part for part in body.walk() if part.op == "index" and part.args[1] is index]
    lists = [pick.args[0] for pick in picks if pick.args[0].kind == "vcat" and pick.args[0].args[2].is_scalar]
    if not picks or len(lists) < len(picks) or len({(own.args[1], own.args[3]) for own in lists}) > 1:
        return node
    terms = {pick: substitute(own.args[2], {own.args[0]: index}) for pick, own in zip(picks, lists)}
    rest = transform(body, lambda part: build.ZERO if part in terms else part)
    is_whole = source is build.span(build.ONE, build.rows(lists[0])) and lists[0].args[3] is build.ALWAYS
    if index in rest.free or not is_whole:
        return node
    return build.fold("sum", index, lists[0].args[1], with_parts(body, terms))


def take_entry(node: Node, aim: Aim) -> Node | None:
    whole, row, column = node.args
    if node.is_scalar:
        return entry(whole, row, column)
    is_column = whole.op == "fold" and whole.kind == "hcat" and row is build.ALL and column.is_scalar
    return substitute(whole.args[2], {whole.args[0]: column}) if is_column and _is_listing(whole) else None


def _side(matrix: Node, place: Node, is_row: bool) -> Node | None:
    """A row of a matrix that is listed by rows, or a column of one that is listed by columns."""
    if matrix.op == "transpose":
        inner = _side(matrix.args[0], place, not is_row)
        return inner and build.flipped(inner)
    is_listed = matrix.op == "fold" and matrix.kind == ("vcat" if is_row else "hcat") and _is_listing(matrix)
    return substitute(matrix.args[2], {matrix.args[0]: place}) if is_listed else None


def rows_times_columns(node: Node, aim: Aim) -> Node | None:
    """A product of listed rows and listed columns is the table of their inner products."""
    a, b = node.args
    i = fresh_local("i", node)
    j = fresh_local("j", node, i)
    row, column = _side(a, i, True), _side(b, j, False)
    if not row or not column:
        return None
    inner = build.fold("hcat", j, build.span(build.ONE, build.cols(b)), build.times(row, column))
    return build.fold("vcat", i, build.span(build.ONE, build.rows(a)), inner)


def combine_columns(node: Node, aim: Aim) -> Node | None:
    """A matrix times a vector is a combination of its columns."""
    i = fresh_local("i", node)

    def change(chain: Chain) -> Chain | None:
        column = _side(chain[-2], i, False) if len(chain) > 1 and chain[-1].shape.is_column else None
        if not column:
            return None
        term = build.mul(entry(chain[-1], i, build.ONE), column)
        return (*chain[:-2], summed(i, chain[-1], term))

    return on_chains(node, change)


def in_entries(node: Node, aim: Aim) -> Node | None:
    """An entry of a product, an inner product, a trace or a squared norm as a sum."""
    if not node.is_scalar or any(arg.shape.unknown for arg in node.args):
        return None
    match node.op, node.args:
        case "index", (whole, row, column) if whole.op == "matmul":
            return _entry_of_product(whole, row, column)
        case "tr", (matrix,):
            return _over("sum", build.rows(matrix), lambda i: entry(matrix, i, i), matrix)
        case "pow", (base, build.TWO) if base.op == "norm":
            return _over_entries("sum", base.args[0], lambda own: build.power(own, build.TWO))
        case "matmul" | "mul" | "div" | "neg", _:
            number, scalars, _ = product(node)
            result = Product(number)
            for base, k in scalars:
                opened = _entry_of_product(base, build.ONE, build.ONE) if base.op == "matmul" else base
                result = result.times(Product(scalars=((opened, k),)))
            return result.node()
    return None


def diagonal_entry(node: Node, i: Node) -> Node | None:
    """The entry (i, i) of a matrix that is built from diagonal ones; None for any other."""
    if node.is_scalar:
        return node
    if node.op in ("eye", "diag"):
        return build.ONE if node.op == "eye" else entry(node.args[0], i, build.ONE)
    if node.op == "call" and not node.bindings:
        return diagonal_entry(node.args[0], i)
    is_product = node.op in ("matmul", "mul", "neg", "inv", "transpose", "matpow")
    if not (is_product or is_sum(node) or (node.op == "div" and node.args[1].is_scalar)):
        return None
    parts = [own for arg in node.args if (own := diagonal_entry(arg, i))]
    if len(parts) < len(node.args):
        return None
    if node.op in ("matmul", "mul", "transpose"):
        return product(multiplied(parts)).node()
    if node.op in ("inv", "matpow"):
        return build.div(build.ONE, *parts) if node.op == "inv" else build.power(*parts)
    return build.rebuild(node, parts)


def of_diagonal(node: Node, aim: Aim) -> Node | None:
    (matrix,) = node.args
    i = fresh_local("i", node)
    own = diagonal_entry(matrix, i) if matrix.shape.rows != SINGLE and matrix.op != "eye" else None
    return own and build.fold("sum" if node.op == "tr" else "prod", i, build.span(build.ONE, build.rows(matrix)), own)


def _matrix_of(node: Node, i: Node, j: Node) -> Node | None:
    """The matrix whose entry (i, j) the node is, if it is a combination of entries."""
    result = []
    for term in terms(node):
        own = [pair for pair in term.scalars if i in pair[0].free or j in pair[0].free]
        if len(own) != 1 or own[0][1] != 1 or own[0][0].op != "index":
            return None
        matrix, *places = own[0][0].args
        if set(places) != {i, j} or i in matrix.free or j in matrix.free:
            return None
        result.append(term.constant_in(i, j).times(product(matrix if places[0] is i else build.flipped(matrix))))
    return added(result, multiplied(result[0].chain)) if len({term.node().shape for term in result}) == 1 else None


def as_trace(node: Node, aim: Aim) -> Node | None:
    inner = node.args[2]
    if not (is_plain(node) and is_plain(inner) and any(part.op == "tr" for part in aim.parts)):
        return None
    whole = product(inner.args[2])
    found = [own for base, k in whole.scalars if k == 1 and (own := _matrix_of(base, node.args[0], inner.args[0]))]
    shape = node.args[1].shape.rows, inner.args[1].shape.rows
    if len(whole.scalars) != 2 or [matrix.shape for matrix in found] != [shape, shape]:
        return None
    return product(build.make("tr", build.times(found[0], build.flipped(found[1])))).scaled(whole.number).node()


def column_as_product(node: Node, aim: Aim) -> Node | None:
    """For a matrix that its inverse or its transpose may then cancel, and for a product."""
    whole, row, column = node.args
    may_cancel = (
        whole.shape.rows == whole.shape.cols or key(build.times(build.flipped(whole), whole)) in aim.checker.units
    )
    is_column = row is build.ALL and column.is_scalar and (whole.op == "matmul" or (may_cancel and whole.op == "name"))
    return build.times(whole, build.index(build.make("eye", build.cols(whole)), row, column)) if is_column else None


def _column_of(node: Node) -> tuple[Node, Node] | None:
    is_column = node.op == "index" and node.args[1] is build.ALL and node.args[2].is_scalar and node.shape.is_column
    return (node.args[0], node.args[2]) if is_column else None


def orthonormal_columns(node: Node, aim: Aim) -> Node | None:
    """Qᵀqⱼ = eⱼ, qᵢᵀQ = eᵢᵀ, and qᵢᵀqⱼ is 1 or 0."""

    def inner(left: Node, right: Node) -> Node | None:
        (q, i), (other, j) = (_column_of(side) or (side, None) for side in (left, right))
        if q is not other or not (q.op == "eye" or key(build.times(build.transpose(q), q)) in aim.checker.units):
            return None
        if i and j:
            return build.number(int(i is j)) if i is j or (i.is_integer and j.is_integer) else None
        place = i or j
        unit = place and build.index(build.make("eye", build.cols(q)), build.ALL, place)
        return build.transpose(unit) if unit and i else unit

    def change(chain: Chain) -> Chain | None:
        for at, (left, right) in enumerate(pairwise(chain)):
            if left.op == "transpose" and (found := inner(left.args[0], right)):
                return (*chain[:at], found, *chain[at + 2 :])
        return None

    return on_chains(node, change)


def pick_column(node: Node, aim: Aim) -> Node | None:
    """Meⱼ as column j of M, where the proof has the columns of M elsewhere."""
    wanted = {found[0] for part in (*aim.parts, *aim.start.walk()) if (found := _column_of(part))}

    def change(chain: Chain) -> Chain | None:
        for at, (matrix, unit) in enumerate(pairwise(chain)):
            if matrix in wanted and (found := _column_of(unit)) and found[0].op == "eye":
                return (*chain[:at], build.index(matrix, build.ALL, found[1]), *chain[at + 2 :])
        return None

    return on_chains(node, change) if wanted else None


def join_diagonals(node: Node, aim: Aim) -> Node | None:
    """A run of diagonal matrices as the one that the other side has."""
    wanted = [part for part in aim.parts if part.op == "diag"]

    def change(chain: Chain) -> Chain | None:
        for is_diagonal, group in groupby(enumerate(chain), lambda pair: bool(diagonal_entry(pair[1], build.ONE))):
            places, run = zip(*group)
            if is_diagonal and (run[1:] or run[0].op != "diag"):
                for own in (own for own in wanted if aim.checker.are_equal(multiplied(run), own)):
                    return (*chain[: places[0]], own, *chain[places[-1] + 1 :])
        return None

    return on_chains(node, change) if wanted else None


def scale_unit_vector(node: Node, aim: Aim) -> Node | None:
    def change(chain: Chain) -> Chain | None:
        for at, (matrix, unit) in enumerate(pairwise(chain)):
            if (found := _column_of(unit)) and found[0].op == "eye" and (scale := diagonal_entry(matrix, unit.args[2])):
                return (*chain[:at], scale, *chain[at + 1 :])
        return None

    return on_chains(node, change)

"""Rewrites of Σ, and those that write matrices out in their entries."""

from __future__ import annotations

from collections.abc import Callable, Container
from functools import lru_cache, reduce

from derive.algebra.simplify import simplify
from derive.core import build
from derive.core.operations import SPREADING
from derive.core.substitute import fresh_local, substitute, transform
from derive.core.tree import SINGLE, Node
from derive.explain.proofs.rewriting.aim import Aim
from derive.explain.proofs.rewriting.written import (
    Chain,
    Product,
    added,
    collected,
    factors,
    is_sum,
    joined,
    key,
    multiplied,
    on_chains,
    product,
    product_of,
    shown_parts,
    signed_key,
    summands,
    terms,
    unshadowed,
)

LONGEST_WRITTEN_OUT = 3


def is_sigma(node: Node) -> bool:
    return node.op == "fold" and node.kind == "sum"


def _is_plain(node: Node) -> bool:
    return is_sigma(node) and node.args[1].op == "span" and node.args[3] is build.ALWAYS


def _summed(term: Product, loop: Node) -> Product:
    """The sum of one term, with all that does not read the index outside."""
    index = loop.args[0]
    inner = tuple(pair for pair in term.scalars if index in pair[0].free)
    outer = Product(term.number, tuple(pair for pair in term.scalars if pair not in inner))
    chain = term.chain
    products = [pair for pair in inner if pair[0].op == "matmul"]
    if not chain and len(products) == 1 and products[0][1] == 1:
        inner, chain = tuple(pair for pair in inner if pair not in products), factors(products[0][0])
    places = [place for place, matrix in enumerate(chain) if index in matrix.free]
    if not inner and not places and _is_plain(loop):
        return product(build.rows(loop.args[1])).times(term)
    first, last = (places[0], places[-1] + 1) if places else (0, 0)
    is_row = last - first == 1 and chain[first].op == "transpose"
    body = Product(scalars=inner).times(product_of(chain[first].args if is_row else chain[first:last])).node()
    total = build.with_argument(loop, 2, body)
    return outer.times(product_of([*chain[:first], build.transpose(total) if is_row else total, *chain[last:]]))


def linearity(node: Node, aim: Aim) -> Node | None:
    """Splits a sum, and takes out constant factors. A bracket that is only a factor stays whole."""
    if not is_sigma(node) or key(node) in aim.keys or node.args[2].shape != node.shape:
        return None
    return added([_summed(term, node) for term in terms(node.args[2])], node)


def linearity_around(node: Node, aim: Aim) -> Node | None:
    """As `linearity`, with the deviations from a mean left whole."""
    return None if deviations(node, aim) else linearity(node, aim)


def sift(node: Node, aim: Aim) -> Node | None:
    """A sum with δᵢⱼ in it has one term."""
    index, whole = node.args[0], product(node.args[2])
    for delta, _ in whole.scalars if _is_plain(node) else ():
        others = [arg for arg in delta.args if arg is not index]
        if delta.relation == "=" and len(others) == 1 and others[0].op == "local":
            rest = whole._replace(scalars=tuple(pair for pair in whole.scalars if pair[0] is not delta))
            return substitute(rest.node(), {index: others[0]})
    return None


def telescope(node: Node, aim: Aim) -> Node | None:
    index, source, body, _ = node.args
    parts = [term.node() for term in terms(body)] if _is_plain(node) else []

    def at(part: Node, place: Node) -> Node:
        return simplify(substitute(part, {index: place}))

    for earlier, later in (parts, parts[::-1]) if len(parts) == 2 else ():
        if key(at(earlier, _moved(index, 1))) == key(build.neg(at(later, index))):
            ends = [(1, at(later, source.args[1])), (1, at(earlier, source.args[0]))]
            return joined(ends if later is parts[0] else ends[::-1], node)
    return None


def product_of_each(node: Node, aim: Aim) -> Node | None:
    """Π of a product, factor by factor: a constant becomes a power, and exponents add up."""
    index, source, body, condition = node.args
    if node.kind != "prod" or source.op != "span" or condition is not build.ALWAYS or not node.is_scalar:
        return None
    whole = product(body)
    constant = whole._replace(scalars=tuple(pair for pair in whole.scalars if index not in pair[0].free))
    result = Product() if constant == Product() else product(build.power(constant.node(), build.rows(source)))
    for base, k in (pair for pair in whole.scalars if pair not in constant.scalars):
        own = build.with_argument(node, 2, base)
        if base.function == "exp" or (base.op == "pow" and index not in base.args[0].free):
            own = build.with_argument(base, len(base.args) - 1, build.fold("sum", index, source, base.args[-1]))
        result = result.times(Product(scalars=((own, k),)))
    return result.node()


def factor_in(node: Node, aim: Aim) -> Node | None:
    whole = product(node)
    loops = [base for base, k in whole.scalars if is_sigma(base) and k == 1]
    if not loops or whole.chain or len(whole.scalars) < 2:
        return None
    rest = Product(scalars=tuple(pair for pair in whole.scalars if pair[0] is not loops[0])).node()
    index = fresh_local(loops[0].args[0].name, rest, loops[0])
    source, body, condition = (substitute(arg, {loops[0].args[0]: index}) for arg in loops[0].args[1:])
    inside = build.fold("sum", index, source, product(body).times(product(rest)).node(), condition)
    return product(inside).scaled(whole.number).node()


def swap(node: Node, aim: Aim) -> Node | None:
    index, _, inner, _ = node.args
    if not (_is_plain(node) and _is_plain(inner)) or index in inner.args[1].free:
        return None
    return build.with_argument(inner, 2, build.with_argument(node, 2, inner.args[2]))


def mirrored(symmetric: Container[Node]) -> Callable[[Node, Aim], Node | None]:
    """Exchanges the two indices of a double sum over symmetric matrices, where that makes it like another term."""

    def flipped(part: Node) -> Node:
        is_entry = part.op == "index" and part.is_scalar and part.args[0] in symmetric
        return build.index(part.args[0], part.args[2], part.args[1]) if is_entry else part

    def rewrite(node: Node, aim: Aim) -> Node | None:
        own = terms(node)
        names = [term.signed_key()[1] for term in own]
        for at, term in enumerate(own):
            loop = term.scalars[0][0] if [k for _, k in term.scalars] == [1] and not term.chain else node
            if is_sigma(loop) and (swapped := swap(loop, aim)):
                swapped = transform(swapped, flipped)
                inner = linearity(swapped.args[2], aim) or swapped.args[2]
                other = product(build.with_argument(swapped, 2, inner)).scaled(term.number)
                if other.signed_key()[1] in names[:at] + names[at + 1 :]:
                    return added([*own[:at], other, *own[at + 1 :]], node)
        return None

    return rewrite


def deviations(node: Node, aim: Aim) -> Node | None:
    """Σ(xᵢ − m) is 0 just if m is the mean."""
    parts = summands(node.args[2]) if _is_plain(node) else []
    is_deviation = sorted(node.args[0] in part.free for _, part in parts) == [False, True]
    return added([], node) if is_deviation and aim.checker.are_equal(node, build.ZERO) else None


def add_and_subtract(node: Node, aim: Aim) -> Node | None:
    """xᵢ − c as (xᵢ − m) + (m − c), where the target has xᵢ − m."""
    if node.op != "sub" or signed_key(node)[1] in aim.brackets or node.args[0].op == "number":
        return None
    for bracket in aim.brackets.values():
        first, middle = bracket.args
        if bracket.op == "sub" and first is node.args[0] and middle.shape == node.shape:
            rest = build.sub(middle, node.args[1])
            if signed_key(rest)[1] in aim.brackets or node.args[1].reads_locals:
                return build.add(bracket, rest)
    return None


def _moved(node: Node, by: int | Node) -> Node:
    return added(collected([*terms(node), *terms(build.number(by) if isinstance(by, int) else by)]), node)


def split_off(end: int) -> Callable[[Node, Aim], Node | None]:
    """Sets apart the first term (0) or the last (1), if the target has a sum over the rest."""

    def rewrite(node: Node, aim: Aim) -> Node | None:
        if not _is_plain(node):
            return None
        index, source, body, _ = node.args
        rest = build.with_argument(source, end, _moved(source.args[end], -1 if end else 1))
        wanted = [span for span in aim.ranges if key(build.span(*span.args)) == key(build.span(*rest.args))]
        if not wanted:
            return None
        parts = [
            (1, simplify(substitute(body, {index: source.args[end]}))),
            (1, build.with_argument(node, 1, wanted[0])),
        ]
        return joined(parts[::-1] if end else parts, node)

    return rewrite


def shift(node: Node, aim: Aim) -> Node | None:
    if not _is_plain(node):
        return None
    index, source, body, _ = node.args
    for span in aim.ranges:
        first, last = (_moved(own, build.neg(other)) for own, other in zip(source.args, span.args))
        if first is last and first is not build.ZERO:
            return build.fold("sum", index, span, simplify(substitute(body, {index: _moved(index, first)})))
    return None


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
                at if pick is build.ALL else pick if pick.is_scalar else _moved(at, _moved(pick.args[0], -1))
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
    return _over_entries(node.kind, node.args[0], lambda own: own) if is_total else node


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
        return (*chain[:-2], build.fold("sum", i, build.span(build.ONE, build.rows(chain[-1])), term))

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
            whole = product(node)
            result = Product(whole.number)
            for base, k in whole.scalars:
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
        scale = term._replace(scalars=tuple(pair for pair in term.scalars if pair not in own))
        result.append(scale.times(product(matrix if places[0] is i else build.flipped(matrix))))
    return added(result, multiplied(result[0].chain)) if len({term.node().shape for term in result}) == 1 else None


def as_trace(node: Node, aim: Aim) -> Node | None:
    inner = node.args[2]
    if not (_is_plain(node) and _is_plain(inner) and any(part.op == "tr" for part in aim.parts)):
        return None
    whole = product(inner.args[2])
    found = [_matrix_of(base, node.args[0], inner.args[0]) for base, k in whole.scalars if k == 1]
    shape = node.args[1].shape.rows, inner.args[1].shape.rows
    if (
        len(whole.scalars) != 2
        or len(found) != 2
        or not found[0]
        or not found[1]
        or {found[0].shape, found[1].shape} != {shape}
    ):
        return None
    return product(build.make("tr", build.times(found[0], build.flipped(found[1])))).scaled(whole.number).node()

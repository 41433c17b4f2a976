"""Sums, products and lists over an index, as a textbook writes them: ∑ᵢ vᵢ, arg minᵢ vᵢ and [c₁ ⋯ cₙ]."""

from __future__ import annotations

from functools import reduce
from typing import TYPE_CHECKING

from derive.core import build
from derive.core.idioms import extreme_sought, is_tally
from derive.core.operations import SPREADING
from derive.core.substitute import substitute
from derive.core.tree import Node
from derive.render.layout.boxes import Array, Box, Fence, Glyph, Row, Scripts
from derive.render.layout.rows import ELLIPSIS, listed
from derive.render.notation.binder_notation import operator
from derive.render.notation.condition_notation import relation
from derive.render.notation.matrix_notation import (
    SIDE_IN_WORKING,
    condition_on_entry,
    inline_column,
    is_selection,
    selector,
)
from derive.render.notation.precedence import POWER, PRODUCT, Form, function_call

if TYPE_CHECKING:
    from derive.render.notation.notation import Notation

_LARGE = {"sum": Glyph("∑", "large"), "prod": Glyph("∏", "large")}
_DOWN = Glyph("⋮")
# In ems: the widest entry of a vector that is written along the line, and the widest that is written twice.
_WIDEST_INLINE, _WIDEST_TWICE = 5, 18
_MOST_LISTED = 3


def fold(notation: Notation, node: Node) -> Form:
    index, _, body, _ = (node := notation.with_unused_index(node)).args
    if best := extreme_sought(node):
        return _extreme_position(notation, best)
    if is_tally(node) and node.args[3].op in ("compare", "logic"):
        return notation.form(build.fold("sum", index, node.args[1], node.args[3]))
    if node.kind in ("vcat", "hcat"):
        return _list(notation, node)
    under, over = _limits(notation, node)
    return _large_operator(node.kind, _stacked(under), over, notation.body([index], body))


def over_values(notation: Notation, node: Node) -> Form:
    with notation.style(in_script=True):
        under = listed(notation.boxes(node.args[1:]))
    return _large_operator(node.kind, under, None, notation.form(node.args[0]))


def _stacked(lines: list[Box]) -> Box:
    return lines[0] if len(lines) == 1 else Array([[line] for line in lines], "", "")


def _limits(notation: Notation, loop: Node) -> tuple[list[Box], Box | None]:
    """The lines under a large operator, and the limit over it."""
    variable, source, _, condition = loop.args
    with notation.style(in_script=True), notation.binding([variable]):
        name = notation.form(variable).box
        filters = [] if condition is build.ALWAYS else [notation.condition(condition).box]
        if source.op != "span":
            return [Row(name, relation("∈"), selector(notation, source)), *filters], None
        first, last = notation.boxes(source.args)
        return [Row(name, relation("="), first), *filters], last


def _large_operator(kind: str, under: Box, over: Box | None, body: Form) -> Form:
    symbol = Scripts(_LARGE.get(kind) or Glyph(kind, "function"), under, over, limits=True)
    # Only for a sum is ∑a ∑b the same whether the second operator is inside the first or after it.
    is_unclear = kind != "sum" and body.is_open and body.level == PRODUCT
    return operator(symbol, body.bracketed() if is_unclear else body)


def _list(notation: Notation, node: Node) -> Form:
    """A vector, or blocks side by side or one under another: by its ends if they show the rule, else by its rule."""
    index, _, body, _ = node.args
    is_grid = node.kind == "vcat" and body.op == "fold" and body.kind == "hcat" and body.args[2].is_scalar
    if is_grid and (grid := _grid(notation, node)):
        return grid
    typical = notation.body([index], body).box
    is_vector = node.kind == "vcat" and body.is_scalar
    is_inline = is_vector and (typical.width < _WIDEST_INLINE or notation.in_text or notation.in_script)
    dots = Glyph("…") if is_inline else ELLIPSIS if node.kind == "hcat" else _DOWN

    def array(cells: list[Box]) -> Box:
        return Array([cells] if node.kind == "hcat" else [[cell] for cell in cells])

    is_short = typical.width < _WIDEST_TWICE and not (is_vector and typical.is_tall and body.contains("fold", "reduce"))
    if is_short and (ends := _ends(notation, node)):
        cells = [dots if end is None else notation.form(substitute(body, {index: end})).box for end in ends]
        return inline_column(cells) if is_inline else Form(array(cells))
    under, over = _limits(notation, node)
    rule = Fence(typical, "[", "]") if is_vector else array([dots, typical, dots])
    return Form(Scripts(rule, listed(under), over), POWER)


def _ends(notation: Notation, node: Node) -> list[Node | None]:
    """The values of the index to write out, with None for dots; none unless the first and the last show the rule."""
    index, source, body, condition = node.args
    if source.op != "span" or condition is not build.ALWAYS or not source.args[0].is_integer or index not in body.free:
        return []
    for part in body.walk():
        places = {"index": part.args[1:], "call": part.args[2::2], "apply": part.args, "pow": part.args[1:]}
        if part.args.count(index) > places.get(part.op, ()).count(index) and part.op != "call":
            return []
    first, last = source.args
    final = int(last.value) if last.is_integer else notation.report.sizes.get(last.name)
    if final is None or final >= first.value + _MOST_LISTED:
        return [first, None, last]
    return [build.number(value) for value in range(int(first.value), final + 1) if final > first.value]


def _grid(notation: Notation, node: Node) -> Form | None:
    """A matrix by the rule for its entries, if both indices run over ranges."""
    with notation.binding(node.args[:1]):
        inner = notation.with_unused_index(node.args[2])
    (under, over), (inner_under, inner_over) = _limits(notation, node), _limits(notation, inner)
    if not (over and inner_over):
        return None
    entry = Fence(notation.body([node.args[0], inner.args[0]], inner.args[2]).box, "[", "]")
    if len(under) > 1 or len(inner_under) > 1:
        return Form(Scripts(entry, listed(under + inner_under), listed([over, inner_over])), POWER)
    if node.args[1] is inner.args[1]:
        return Form(Scripts(entry, listed([notation.script(node.args[0]), *inner_under]), over), POWER)
    ranges = [[loop.args[1].args[0], loop.args[0], loop.args[1].args[1]] for loop in (node, inner)]
    return Form(
        Scripts(entry, listed([listed([*map(notation.script, each)], relation("<=")) for each in ranges])), POWER
    )


def _extreme_position(notation: Notation, best: Node) -> Form:
    vector, kind = best.args[0], f"arg\u2009{best.kind}"
    if vector.op == "matrix":
        is_short = len(vector.args) <= SIDE_IN_WORKING and not vector.contains("dots")
        entries = inline_column(notation.boxes(vector.args)) if is_short else notation.form(vector)
        return function_call(kind, [entries.box])
    loop = _as_loop(notation, best) or _counted(notation, best)
    if loop.args[1].op != "span" or loop.args[1].args[0] is not build.ONE or loop.args[3] is not build.ALWAYS:
        loop = _counted(notation, best)
    index, source, body, _ = (loop := notation.with_unused_index(loop)).args
    bounds = listed([*map(notation.script, (source.args[0], index, source.args[1]))], relation("<="))
    return operator(Scripts(Glyph(kind, "function"), bounds, limits=True), notation.body([index], body))


def reduction(notation: Notation, node: Node) -> Form:
    """An operation on all the entries of an array is written with an index."""
    operand = node.args[0]
    if operand.is_scalar:
        return notation.form(operand)
    if operand.op == "matrix" and 1 < len(operand.args) <= SIDE_IN_WORKING:
        if node.kind in ("max", "min"):
            return function_call(node.kind, notation.boxes(operand.args))
        terms = [build.dots() if entry.op == "dots" else entry for entry in operand.args]
        return notation.form(reduce(build.add if node.kind == "sum" else build.mul, terms))
    if loop := _as_loop(notation, node):
        return notation.form(loop)
    # A sum has its limits where others on the page have the same.
    if operand.shape.is_column and node.kind in _LARGE and build.rows(operand) in notation.upper_limits:
        return notation.form(_counted(notation, node))
    first = notation.unused_index(operand)
    indices = [first, notation.unused_index(operand, first)][
        : 1 if operand.shape.is_column or operand.shape.is_row else 2
    ]
    picks = [build.ONE, first] if operand.shape.is_row else indices
    entry = notation.body(indices, build.entry_of_operands(operand, *picks))
    return _large_operator(node.kind, listed(notation.boxes(indices)), None, entry)


def _counted(notation: Notation, node: Node) -> Node:
    """The `reduce` of a row or a column as a fold over its positions."""
    vector = node.args[0]
    index = notation.unused_index(vector)
    picks, length = ([index], build.rows) if vector.shape.is_column else ([build.ONE, index], build.cols)
    return build.fold(node.kind, index, build.span(build.ONE, length(vector)), build.entry_of_operands(vector, *picks))


def _as_loop(notation: Notation, node: Node) -> Node | None:
    """The `reduce` as a fold, if its operand is a list, or is made entry by entry of slices at the same positions."""
    operand = node.args[0]
    if operand.op == "fold" and operand.kind in ("vcat", "hcat") and operand.args[2].is_scalar:
        return build.fold(node.kind, *operand.args)
    index, positions = notation.unused_index(operand), set[Node | None]()

    def entry(part: Node) -> Node:
        if part.is_scalar:
            return part
        if part.op in SPREADING:
            return build.rebuild(part, [entry(arg) for arg in part.args])
        is_slice = part.op == "index" and part.args[2].is_scalar and part.args[2] is not build.ALL
        positions.add(part if part.op == "span" else part.args[1] if is_slice else None)
        return index if part.op == "span" else build.with_argument(part, 1, index) if is_slice else part

    # A formula that shares its parts can be exponentially long.
    if not operand.shape.is_column or operand.depth > 12:
        return None
    body = entry(operand)
    source = positions.pop()
    if positions or source is None or source is build.ALL:
        return None
    if is_selection(source):
        return build.fold(
            node.kind,
            index,
            source.args[1],
            body,
            condition_on_entry(substitute(source.args[3], {source.args[0]: index})),
        )
    return build.fold(node.kind, index, source, body) if source.op == "span" or source.is_variable else None


def mean(notation: Notation, node: Node) -> Form:
    """(1/n) ∑ᵢ vᵢ"""
    (_, values), *_ = node.bindings
    total = build.total(values)
    if values.shape.is_column or values.shape.is_row:
        total = values if values.is_scalar else _as_loop(notation, total) or _counted(notation, total)
    return notation.form(build.div(total, substitute(node.args[0].args[1], dict(node.bindings))))


def length(notation: Notation, node: Node) -> Form:
    """The length of a selection, such as v[v > 0], is a count."""
    if node.op == "cols" and (node.args[0].op == "nullspace" or node.args[0].name in notation.report.spaces):
        return Form(Row(Glyph("dim", "function"), notation.form(node.args[0]).box), PRODUCT)
    loop = _as_loop(notation, build.total(node.args[0])) if node.op == "rows" else None
    if loop is None or loop.args[3].op not in ("compare", "logic"):
        return function_call(node.op, notation.boxes(node.args))
    index, source, _, condition = loop.args
    return notation.form(build.fold("sum", index, source, condition))

"""Checks arithmetic, comparisons and indexing."""

from __future__ import annotations

from itertools import pairwise

from derive.core import build
from derive.core.errors import Place, SheetError
from derive.core.tree import SINGLE, Node
from derive.core.unparse import brief
from derive.syntax.checker import matrix_calls
from derive.syntax.checker.checking import Context
from derive.syntax.checker.masks import is_mask, selected
from derive.syntax.checker.sizes import Sizes
from derive.syntax.parse_tree import Syntax

_ENTRY_BY_ENTRY = {"+": "add", "-": "sub", ".*": "mul", "./": "div", ".^": "pow"}


def binary(context: Context, syntax: Syntax) -> Node:
    sign, place, sizes = syntax.text, syntax.place, context.sizes
    left, right = syntax.args
    if sign == "..":
        first, last = context.ends(syntax.args)
        return sizes.span(first, last, context.ranges)
    if sign == "^" and right.kind == "name" and right.text == "T" and "T" not in context.names():
        return build.transpose(context.check(left))
    a, b = context.check(left), context.check(right)
    if sign in ("and", "or"):
        return _logic(context, sign, [a, b], place)
    if sign in _ENTRY_BY_ENTRY:
        a, b = spread(sizes, a, b, sign, place)
        if sign in "+-":
            _refuse_scalar_beside_square(context, a, b, sign, place)
        return build.make(_ENTRY_BY_ENTRY[sign], a, b)
    if sign == "/":
        hint = f"; write ./ to divide entry by entry{', or inv(…)' if sizes.may_match(*b.shape) else ''}"
        return build.div(a, sizes.scalar(b, "a divisor", place, hint))
    if sign == "^":
        return _power(sizes, a, b, place)
    if sign == "·" and a.shape.is_column and b.shape.is_column and not (sizes.is_single(a) or sizes.is_single(b)):
        a = build.transpose(a)
    return _product(sizes, a, b, place)


def spread(sizes: Sizes, a: Node, b: Node, operation: str, place: Place) -> tuple[Node, Node]:
    """The operands of an entry-by-entry operation, checked: they are of one size, or one is a scalar."""
    if a.is_scalar or b.is_scalar or a.shape == b.shape:
        return a, b
    if sizes.is_single(a) != sizes.is_single(b):
        return (build.only(a), b) if sizes.is_single(a) else (a, build.only(b))
    if sizes.fit(a.shape, b.shape):
        return a, b
    hint = f"; did you mean {_transposed(b)}?" if sizes.fit(a.shape, b.shape.transposed) else ""
    raise SheetError(f"{operation} needs two operands of one shape, but {sizes.both(a, b)}{hint}", place)


def _is_square(context: Context, node: Node, place: Place) -> bool:
    # A model's m×n matrix is not square just because one problem's data make it so.
    in_model = context.table.model_of(place)
    square = node.shape.rows == node.shape.cols if in_model else context.sizes.same(*node.shape)
    return square and not node.shape.rows.unknown and not context.sizes.is_single(node)


def _refuse_scalar_beside_square(context: Context, a: Node, b: Node, sign: str, place: Place) -> None:
    if a.is_scalar == b.is_scalar or context.in_library:
        return
    scalar, other = (a, b) if a.is_scalar else (b, a)
    sizes = context.sizes
    if _is_square(context, other, place):
        side, factor = brief(build.size_node(sizes.resolve(other.shape.rows))), _factor(scalar)
        raise SheetError(
            f"{sign} between the square matrix {brief(other)} and a scalar could mean two things; write "
            f"{factor}*eye({side}) for the diagonal, or {factor}*ones({side}, {side}) for every entry",
            place,
        )


def _factor(node: Node) -> str:
    return f"({brief(node)})" if node.op in ("add", "sub", "neg") else brief(node)


def _transposed(node: Node) -> str:
    return brief(build.flipped(node))


def _product(sizes: Sizes, a: Node, b: Node, place: Place) -> Node:
    if a.is_scalar or b.is_scalar or a.shape.cols == b.shape.rows:
        return build.times(a, b)
    if sizes.is_single(a) or sizes.is_single(b):
        return build.mul(*[build.only(node) if sizes.is_single(node) else node for node in (a, b)])
    if sizes.may_match(a.shape.cols, b.shape.rows):
        return build.times(a, b)
    hints = []
    if sizes.may_match(a.shape.rows, b.shape.rows):
        hints.append(f"{_transposed(a)}*{_factor(b)}")
    elif sizes.may_match(a.shape.cols, b.shape.cols) and not b.shape.is_column:
        hints.append(f"{_factor(a)}*{_transposed(b)}")
    elif sizes.may_match(b.shape.cols, a.shape.rows):
        hints.append(f"{_factor(b)}*{_factor(a)}")
    if sizes.fit(a.shape, b.shape):
        hints.append(f"{_factor(a)} .* {_factor(b)}")
    rule = "the columns of the first must match the rows of the second"
    hint = f"did you mean {' or '.join(hints)}?" if hints else rule
    raise SheetError(f"the shapes don't fit a product: {sizes.both(a, b)}; {hint}", place)


def _power(sizes: Sizes, base: Node, exponent: Node, place: Place) -> Node:
    exponent = sizes.scalar(exponent, "an exponent", place, "; write .^ for a power of each entry")
    if base.is_scalar or (sizes.is_single(base) and base.shape.rows != base.shape.cols):
        return build.power(build.only(base), exponent)
    sizes.square(base, "^", place, "; write .^ for a power of each entry, or norm(…)^2 for a squared length")
    return matrix_calls.power(base, exponent)


def unary(context: Context, syntax: Syntax) -> Node:
    (inner,) = syntax.args
    if syntax.text == "'":
        # Only MATLAB writes [1 2 3]', so the list is a row.
        return build.transpose(context.check(inner._replace(text="row") if inner.kind == "spaced" else inner))
    operand = context.check(inner, context.expected)
    return build.neg(operand) if syntax.text == "-" else _logic(context, "not", [operand], syntax.place)


def comparisons(context: Context, syntax: Syntax) -> list[Node]:
    sides = [context.check(side) for side in syntax.args]
    return [
        build.compare(relation, *spread(context.sizes, a, b, relation, syntax.place))
        for relation, (a, b) in zip(syntax.text.split(), pairwise(sides))
    ]


def chain(context: Context, syntax: Syntax) -> Node:
    links = comparisons(context, syntax)
    return links[0] if len(links) == 1 else _logic(context, "and", links, syntax.place)


def _logic(context: Context, word: str, operands: list[Node], place: Place) -> Node:
    """`and`, `or` or `not` as a value, which needs scalars. In a condition, `truth_conditions` handles them."""
    if array := next((node for node in operands if not context.sizes.is_single(node)), None):
        form = {"and": "a .* b", "or": "max(a, b)", "not": "1 - a"}[word]
        raise SheetError(
            f"{word} could mean two things, as {context.sizes.describe(array)}; write {form} to go entry by entry, "
            f"or min({brief(array)}) for whether every entry holds",
            place,
        )
    return build.make("logic", *operands, kind=word)


def index(context: Context, syntax: Syntax) -> Node:
    whole, sizes = context.check(syntax.args[0]), context.sizes
    selectors = [_selector(context, part) for part in syntax.args[1:]]
    if len(selectors) == 1:
        if whole.shape.is_column or (not whole.shape.is_row and sizes.same(whole.shape.cols, SINGLE)):
            selectors.append(build.ONE)
        elif sizes.same(whole.shape.rows, SINGLE):
            selectors.insert(0, build.ONE)
        elif whole.shape.cols.unknown:
            selectors.append(build.ALL)
        else:
            name, typed = brief(whole), brief(selectors[0])
            hint = f"write {name}[{typed}, :] for a row or {name}[i, j] for an entry"
            raise SheetError(f"{sizes.describe(whole)}, so it takes two indices; {hint}", syntax.place)
    if len(selectors) != 2:
        raise SheetError("a vector takes one index, and a matrix two", syntax.place)
    for selector, size in zip(selectors, whole.shape):
        if selector.op == "number" and size.fixed is not None and selector.value > size.fixed:
            raise SheetError(f"the index {brief(selector)} is out of range: {sizes.describe(whole)}", syntax.place)
    for axis, count in enumerate((build.rows, build.cols)):
        if is_mask(context, selectors[axis]):
            selectors[axis] = selected(context, selectors[axis], count(whole), whole.shape[axis], syntax.place)
    return build.index(whole, *selectors)


def _selector(context: Context, syntax: Syntax) -> Node:
    if syntax.kind == "all":
        return build.ALL
    node = context.check(syntax._replace(text="row") if syntax.kind == "spaced" else syntax)
    if not context.sizes.is_vector(node):
        raise SheetError(f"an index is a number or a vector, but {context.sizes.describe(node)}", syntax.place)
    fixed = build.to_size(node).fixed if node.is_scalar else None
    if (fixed is not None and fixed < 1) or (node.op == "number" and fixed is None):
        raise SheetError(f"{brief(node)} is not an index; indices are whole numbers that start at 1", syntax.place)
    return node

"""Matrices written out, their entries and blocks, and the operations on them."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, TypeVar

from derive.core import build
from derive.core.idioms import as_condition
from derive.core.operations import SINGULAR
from derive.core.substitute import substitute
from derive.core.tree import Node
from derive.render.layout.boxes import Array, Box, Fence, Glyph, Row, RowVector, Scripts
from derive.render.layout.rows import COMMA, ELLIPSIS, MINUS_SIGN, QUAD, SPACE, TRANSPOSE, is_kind, listed, words
from derive.render.notation import conventions
from derive.render.notation.arithmetic_notation import is_numeral
from derive.render.notation.condition_notation import relation
from derive.render.notation.precedence import LOOSE, POWER, PRODUCT, SUM, Form, function_call

if TYPE_CHECKING:
    from derive.render.notation.notation import Notation

# The most rows or columns that are printed in the working, and where a matrix is a given or an answer.
SIDE_IN_WORKING, SIDE_IN_FULL = 12, 30
# A longer vector is written along the line.
_TALLEST_COLUMN, _LONGEST_VECTOR = 16, 1000
_SHOWN_FIRST, _SHOWN_LAST = 3, 2
_EXPONENTS = {"transpose": TRANSPOSE, "inv": Row(MINUS_SIGN, Glyph("1", "number"))}
_FACTORS = {"vec": "vec", "cholesky": "chol", **{op: op.replace("_", " ") for op in SINGULAR}}
_FLIPPED_DOTS = {"⋯": "⋮", "⋮": "⋯"}
_Item = TypeVar("_Item")


def _elide(items: Sequence[_Item], most: int, dots: _Item) -> list[_Item]:
    return list(items) if len(items) <= most else [*items[:_SHOWN_FIRST], dots, *items[-_SHOWN_LAST:]]


def _entries(node: Node, most: int) -> list[list[Node]]:
    """The rows of a `matrix` node as they are printed."""
    width = node.columns
    across = _elide(range(width), most, -1)
    down = _elide(range(0, len(node.args), width), most, -1)

    def entry(start: int, column: int) -> Node:
        if start < 0:
            return build.dots("⋱" if column < 0 else "⋮")
        return build.dots() if column < 0 else node.args[start + column]

    return [[entry(start, column) for column in across] for start in down]


def _array(notation: Notation, rows: list[list[Node]], bar: int = 0) -> Form:
    with notation.style(in_matrix=True):
        cells = [notation.boxes(row) for row in rows]
    if any(is_kind(item, "binary") for row in cells for cell in row if isinstance(cell, Row) for item in cell.items):
        # Sums side by side would run into one another.
        cells = [[row[0], *[Row(QUAD, cell) for cell in row[1:]]] for row in cells]
    is_numeric = all(is_numeral(entry) or entry.op == "dots" for row in rows for entry in row)
    if len(rows) == 1 and not bar and all(entry.is_scalar and entry.op != "dots" for entry in rows[0]):
        return Form(RowVector(cells))
    return Form(Array(cells, align="r" if is_numeric else "c", bar=bar))


def inline_column(boxes: Sequence[Box]) -> Form:
    return Form(Fence(listed(boxes))).with_superscript(TRANSPOSE)


def matrix(notation: Notation, node: Node) -> Form:
    if len(node.args) == 1:
        return notation.form(node.args[0])
    if not node.args:
        return Form(Fence(Row(), "[", "]"))
    is_long = len(node.args) > _TALLEST_COLUMN and notation.in_full
    if node.columns == 1 and (is_long or notation.in_text or notation.in_script):
        entries = _elide(node.args, _LONGEST_VECTOR if notation.in_full else SIDE_IN_WORKING, build.dots())
        return inline_column(notation.boxes([_flip_dots(entry) if entry.text == "⋮" else entry for entry in entries]))
    if not (notation.in_full or notation.report.in_full):
        return _array(notation, _entries(node, SIDE_IN_WORKING))
    return _array(notation, _entries(node, _LONGEST_VECTOR if node.shape.is_row else SIDE_IN_FULL))


def blocks(notation: Notation, node: Node) -> Form:
    across = node.op == "hcat"
    parts = _elide(node.args, SIDE_IN_FULL, build.dots("⋯" if across else "⋮"))
    if across:
        return _array(notation, [parts])
    counts = {len(part.args) if part.op == "hcat" else 0 for part in parts}
    is_grid = len(counts) == 1 and 0 < min(counts) <= SIDE_IN_FULL
    return _array(notation, [list(part.args) if is_grid else [part] for part in parts])


def augmented(notation: Notation, node: Node) -> Form:
    if any(side.op != "matrix" for side in node.args):
        return _array(notation, [list(node.args)], bar=1)
    left, right = (_entries(side, SIDE_IN_WORKING) for side in node.args)
    return _array(notation, [a + b for a, b in zip(left, right)], bar=len(left[0]))


def span(notation: Notation, node: Node) -> Form:
    first, last = notation.boxes(node.args)
    return inline_column([first, Glyph("…"), last])


def batches(notation: Notation, node: Node) -> Form:
    order, size = node.args
    ends = order.op == "span" and notation.boxes(order.args)
    source = Fence(listed([ends[0], Glyph("…"), ends[1]]), "{", "}") if ends else notation.form(order).box
    return Form(Row(*words("batches of ").items, notation.form(size).box, *words(" from ").items, source), SUM)


def range_as_set(notation: Notation, node: Node) -> Box:
    first, last = (notation.formula(end, in_text=True) for end in node.args)
    if node.args == (build.ONE, build.TWO):
        return Fence(listed([first, last]), "{", "}")
    return Fence(listed([first, Glyph("…"), last]), "{", "}")


def superscripted(notation: Notation, node: Node) -> Form:
    operand = node.args[0]
    if node.op == "transpose" and notation.is_row_gradient(operand):
        notation.signs_used["rows"] = None
        return notation.nabla(operand)
    if node.op == "transpose" and operand.shape.is_row and (row := conventions.named_slice(notation, operand)):
        return row
    if (node.op, operand.op) == ("inv", "matroot"):
        return root(notation, operand, (MINUS_SIGN,))
    form = notation.form(operand)
    if node.op == "pinv":
        return (form.bracketed() if operand.op == "index" else form).with_superscript(notation.pseudo_inverse())
    is_block = operand.op == "index" and node.op != "transpose"
    return (form.bracketed() if is_block else form).with_superscript(_EXPONENTS[node.op])


def named(notation: Notation, node: Node) -> Form:
    """An operation that is written as a function, under the name that a sheet calls it by."""
    if node.op == "diagonal":
        notation.signs_used["diag"] = None
    return function_call("diag" if node.op == "diagonal" else node.op, notation.boxes(node.args))


def spectrum(notation: Notation, node: Node) -> Form:
    """All the eigenvalues, or all the eigenvectors."""
    are_values, size = node.op == "eigenvalues", build.rows(node.args[0])
    if not conventions.has_eigen_parts(notation, node):
        if are_values:
            notation.signs_used["eig"] = None
        return function_call("eig" if are_values else node.op, notation.boxes(node.args))
    count = int(size.value) if size.is_integer else notation.report.sizes.get(size.name)
    places = map(build.number, range(1, count + 1)) if count and count <= 2 else [build.ONE, None, size]
    dots = Glyph("…") if are_values else ELLIPSIS
    parts = [conventions.eigen_part(notation, node, place).box if place else dots for place in places]
    if are_values and count == 2 and not notation.in_text:
        return Form(Array([[part] for part in parts]))
    return Form(parts[0]) if count == 1 else inline_column(parts) if are_values else Form(Array([parts]))


def kronecker(notation: Notation, node: Node) -> Form:
    if node.shape.is_column:
        return named(notation, node)  # u ⊗ v would pass for the outer product.
    a, b = map(notation.form, node.args)
    left = a.operand(LOOSE if node.args[0].op == "kron" else POWER)
    notation.signs_used["⊗"] = None
    return Form(Row(left.box, Glyph("⊗", "binary"), b.operand(POWER).box), LOOSE)


def root(notation: Notation, node: Node, sign: tuple[Box, ...] = ()) -> Form:
    form = notation.form(node.args[0])
    half = Row(*sign, Glyph("1", "number"), Glyph("/"), Glyph("2", "number"))
    return (form.bracketed() if node.args[0].op == "index" else form).with_superscript(half)


def spectral_norm(notation: Notation, node: Node) -> Form:
    return Form(Fence(notation.form(node.args[0]).box, "‖", "‖")).with_subscript(Glyph("2", "number"))


def factor(notation: Notation, node: Node) -> Form:
    name = _FACTORS[node.op]
    if node.op not in SINGULAR:
        notation.signs_used[name] = None
    return function_call(name, notation.boxes(node.args))


def null_space(notation: Notation, node: Node) -> Form:
    return function_call("ker", notation.boxes(node.args))


def determinant(notation: Notation, node: Node) -> Form:
    box = notation.form(node.args[0]).box
    if node.args[0].op == "matrix" and isinstance(box, Array):
        return Form(Array(box.rows, "|", "|", box.align), POWER)
    return function_call("det", [box])


def norm(notation: Notation, node: Node) -> Form:
    form, shape = Form(Fence(notation.form(node.args[0]).box, "‖", "‖")), node.args[0].shape
    # With no subscript, the norm of a matrix would pass for its operator norm.
    return form if shape.is_column or shape.is_row else form.with_subscript(Glyph("F", "letter"))


def identity(notation: Notation, node: Node) -> Form:
    if "I" in notation.names:
        return named(notation, node)
    return Form(Scripts(Glyph("I", "letter"), notation.script(node.args[0])))


def constant(notation: Notation, node: Node) -> Form:
    rows, cols = node.args
    with notation.style(in_script=True):
        sizes = [notation.form(size) for size in ((rows,) if cols is build.ONE else node.args)]
    boxes = [size.operand(PRODUCT).box if len(sizes) > 1 else size.box for size in sizes]
    digit = Glyph("1" if node.op == "ones" else "0", "number", "bold")
    return Form(Scripts(digit, listed(boxes, Glyph("×"))))


def space(notation: Notation, node: Node) -> Form:
    if node.args and node.args[0].op == "span":
        return Form(range_as_set(notation, node.args[0])).with_superscript(notation.script(node.args[1]))
    numbers = Form(Glyph(node.text[0], "letter", "double"))
    if node.text[1:]:
        return numbers.with_subscript(Row(relation(node.text[1:]), Glyph("0", "number")))
    with notation.style(in_script=True):
        sizes = [notation.form(size).operand(PRODUCT if node.args[1:] else SUM).box for size in node.args]
    return numbers.with_superscript(listed(sizes, Glyph("×"))) if sizes else numbers


def mapping(notation: Notation, node: Node) -> Form:
    *arguments, result = notation.boxes(node.args)
    return Form(Row(listed(arguments, Glyph("×", "binary")), relation("→"), result))


def phrase(notation: Notation, node: Node) -> Form:
    marks = {"=": relation("="), "≈": relation("≈"), ", ": Row(COMMA, SPACE)}
    boxes = [(part, (notation.condition if part.op == "compare" else notation.form)(part).box) for part in node.args]
    return Form(Row(*[marks.get(part.text, box) for part, box in boxes]))


def declared(notation: Notation, node: Node) -> Form:
    *names, bound = notation.boxes(node.args)
    if node.args[-1].op == "span":
        bound = range_as_set(notation, node.args[-1])
    return Form(Row(listed(names), relation(node.text), bound))


def selectors(entry: Node) -> list[Node]:
    """The indices that are printed for an `index` node: one for a vector, two for a matrix."""
    base, row, column = entry.args
    if base.shape.is_column and column is build.ONE:
        return [row]
    return [column] if base.shape.is_row and row is build.ONE else [row, column]


def _direct(node: Node) -> Node:
    """An entry of a row or a column of a matrix as an entry of the matrix, and likewise of a transposed one."""
    base, row, column = node.args
    if base.op == "transpose" and node.is_scalar and conventions.slice_of(base.args[0]):
        base, row, column = base.args[0], column, row
    if not (node.is_scalar and (found := conventions.slice_of(base))):
        return node
    return build.index(base.args[0], *((found[1], column) if found[0] == "row" else (row, found[1])))


def _entry_by_rule(node: Node) -> Node | None:
    """The entry itself, where a vector is given by a rule for its entries or as a multiple of a named one."""
    base, row, _ = node.args
    if not (node.is_scalar and base.shape.is_column and not base.is_scalar):
        return None
    if base.op == "fold" and base.kind == "vcat" and base.args[2].is_scalar and base.args[3] is build.ALWAYS:
        position, source, body, _ = base.args
        return substitute(body, {position: row}) if source.op == "span" and source.args[0] is build.ONE else None
    is_multiple = base.op in ("mul", "div") and sorted(part.op for part in base.args) == ["name", "number"]
    return build.entry_of_operands(base, row) if is_multiple else None


def index(notation: Notation, node: Node) -> Form:
    base, row, _ = (node := _direct(node)).args
    if base.op == "grad" and row is build.ALL and conventions.slice_of(node):
        return notation.form(build.make("grad", base.args[0], build.with_argument(node, 0, base.args[1])))
    if entry := _entry_by_rule(node):
        return notation.form(entry)
    if vector := conventions.named_slice(notation, node):
        return vector.with_superscript(TRANSPOSE) if node.shape.is_row else vector
    if base.op == "eigenvectors" and row is build.ALL and node.args[2].op == "matrix":
        return _array(notation, [[build.index(base, row, column) for column in node.args[2].args]])
    side, position = conventions.slice_of(node) or ("entry" * node.is_scalar, row)
    is_eigen_part = (base.op, side) in (("eigenvalues", "entry"), ("eigenvectors", "column"))
    if is_eigen_part and conventions.has_eigen_parts(notation, base):
        return conventions.eigen_part(notation, base, position)
    if (base.op, side) == ("singular_values", "entry") and not notation.has_own_sigma:
        notation.signs_used["σ"] = None
        return conventions.eigen_part(notation, base, position)
    if notation.has_basis_vectors and conventions.is_basis_vector(node):
        notation.signs_used["e"] = None
        return Form(conventions.BASIS_VECTOR).with_subscript(subscript(notation, [position]))
    if side in ("row", "column") or any(pick.op == "span" for pick in node.args[1:]):
        notation.signs_used[side if side in ("row", "column") else "range"] = None
    form = notation.form(node.args[0])
    if notation.is_ambiguous(node):
        form = Form(Fence(form.box, "[", "]"))
    return form.with_subscript(subscript(notation, selectors(node)))


def subscript(notation: Notation, picks: Sequence[Node]) -> Box:
    boxes = [selector(notation, pick) for pick in picks]
    kinds = {box.kind if isinstance(box, Glyph) and len(box.text) == 1 else "" for box in boxes}
    return Row(*boxes) if kinds <= {"letter", "number"} else listed(boxes)


def is_selection(node: Node) -> bool:
    """Whether the node lists the positions, from 1, at which a condition holds."""
    is_list = node.op == "fold" and node.kind == "vcat" and node.args[2] is node.args[0]
    return (
        is_list and node.args[1].op == "span" and node.args[1].args[0] is build.ONE and node.args[3] is not build.ALWAYS
    )


def condition_on_entry(condition: Node) -> Node:
    """vᵢ > 0, for entry i of v > 0."""
    if condition.op != "index":
        return condition
    mask, *picks = condition.args
    # The checker multiplies a mask by ones, to make sure of its length.
    entry = build.entry_of_operands(mask.args[0] if mask.op == "mul" and mask.args[1].op == "ones" else mask, *picks)
    return as_condition(entry) or entry


def selector(notation: Notation, node: Node) -> Box:
    """An index, or what a loop runs over."""
    with notation.style(in_script=True):
        if node.op == "span":
            return listed(notation.boxes(node.args), Glyph(":"))
        if is_selection(node):
            position, source, _, condition = notation.with_unused_index(node).args
            with notation.binding([position]):
                bound = listed(notation.boxes([position, source.args[1]]), relation("<="))
                return Fence(Row(bound, relation(":"), notation.condition(condition_on_entry(condition)).box), "{", "}")
        if node.op in ("groups", "matrix"):
            parts = _elide(node.args, SIDE_IN_FULL, build.dots())
            if node.op == "groups":
                parts = [build.matrix([part]) if part.op == "number" else part for part in parts]
            return Fence(listed([selector(notation, part) for part in parts]), "[", "]")
        return notation.form(node).box


def _flip_dots(dots: Node) -> Node:
    return build.dots(_FLIPPED_DOTS.get(dots.text, dots.text))


def as_row(node: Node, depth: int = 0) -> Node:
    """The transpose of a column, with the transposition moved inwards as far as keeps it tidy."""
    if node.is_scalar:
        return _flip_dots(node) if node.op == "dots" else node
    if node.op == "transpose":
        return node.args[0]
    if node.op == "matrix":
        width = node.columns
        entries = [entry for column in range(width) for entry in node.args[column::width]]
        return build.matrix(map(as_row, entries), len(entries) // width)
    scales = node.op in ("mul", "div") and any(arg.is_scalar for arg in node.args)
    if depth and node.op in ("add", "sub") and all(arg.op == "name" for arg in node.args):
        return build.transpose(node)
    if depth < 6 and (scales or node.op in ("add", "sub", "neg", "matmul")):
        parts = [as_row(arg, depth + 1) for arg in node.args]
        return build.rebuild(node, parts[::-1] if node.op == "matmul" else parts)
    return build.transpose(node)

"""Checks numbers, and vectors and matrices that are typed out."""

from __future__ import annotations

from collections.abc import Sequence

from derive.core import build, limits
from derive.core.errors import Place, SheetError, TooLarge
from derive.core.tree import Node
from derive.core.unparse import brief
from derive.syntax.checker.checking import Context
from derive.syntax.checker.comprehensions import comprehension
from derive.syntax.parse_tree import Syntax


def number(_: Context, syntax: Syntax) -> Node:
    digits, place = syntax.text, syntax.place
    exponent = digits.lower().partition("e")[2]
    if len(digits) > limits.LITERAL_DIGITS:
        raise TooLarge(f"the number is too long; the limit is {limits.LITERAL_DIGITS:,} digits", place)
    if exponent and abs(int(exponent)) > limits.LITERAL_EXPONENT:
        raise TooLarge(f"the exponent is too large; the limit is {limits.LITERAL_EXPONENT:,}", place)
    if digits.isdigit():
        return build.number(int(digits))
    return build.decimal("0" + digits if digits[0] == "." else digits)


def joined(context: Context, direction: str, blocks: Sequence[Node], place: Place) -> Node:
    """`hcat` or `vcat` of blocks that must fit."""
    axis, sizes = int(direction == "vcat"), context.sizes
    for block in blocks[1:]:
        if not sizes.may_match(blocks[0].shape[axis], block.shape[axis]):
            what = "columns" if axis else "rows"
            hint = f"; write ones({'1, n' if axis else 'n'}) for a constant" if block.is_scalar else ""
            raise SheetError(
                f"{direction} needs blocks with as many {what}, but {sizes.both(blocks[0], block)}{hint}", place
            )
    return blocks[0] if len(blocks) == 1 else build.make(direction, *blocks)


def _entries(context: Context, syntax: Syntax) -> list[Node]:
    entries = [context.check(part) for part in syntax.args]
    for part, entry in zip(syntax.args, entries):
        if not context.sizes.is_single(entry):
            blocks = ", ".join(brief(block, 20) for block in entries[:3])
            hint = f"write hcat({blocks}) to set them side by side, or vcat({blocks}) to stack them"
            raise SheetError(
                f"the entries of a list are scalars, but {context.sizes.describe(entry)}; {hint}", part.place
            )
    return [build.only(entry) for entry in entries]


def _matrix(rows: list[list[Node]], places: Sequence[Place]) -> Node:
    for number, (row, place) in enumerate(zip(rows, places), 1):
        if len(row) != len(rows[0]):
            raise SheetError(
                f"the rows differ in length: row 1 has {len(rows[0])} and row {number} has {len(row)}", place
            )
    entries = [entry for row in rows for entry in row]
    return build.scalar_or_matrix(entries, len(rows[0]))


def is_comprehension(syntax: Syntax) -> bool:
    return syntax.kind == "list" and syntax.args[-1].kind == "for"


def bracketed(context: Context, syntax: Syntax) -> Node:
    if is_comprehension(syntax):
        return comprehension(context, syntax)
    parts = syntax.args
    if not all(part.kind in ("list", "spaced") for part in parts):
        return _matrix([[entry] for entry in _entries(context, syntax)], [part.place for part in parts])
    if any(map(is_comprehension, parts)):
        return joined(context, "vcat", [build.transpose(context.check(part)) for part in parts], syntax.place)
    return _matrix([_entries(context, row) for row in parts], [row.place for row in parts])


def rows(context: Context, syntax: Syntax) -> Node:
    """MATLAB's form, whose entries may be blocks."""
    if nested := next((entry for row in syntax.args for entry in row.args if entry.kind in ("list", "spaced")), None):
        hint = "write [[1, 2], [3, 4]] for a matrix, or vcat([1, 2], [3, 4]) for one long vector"
        raise SheetError(f"a list between semicolons could be a row or a column; {hint}", nested.place)
    blocks = [[context.check(entry) for entry in row.args] for row in syntax.args]
    if all(block.is_scalar for row in blocks for block in row):
        return _matrix(blocks, [row.place for row in syntax.args])
    strips = [joined(context, "hcat", row, typed.place) for row, typed in zip(blocks, syntax.args)]
    return joined(context, "vcat", strips, syntax.place)


def spaced(context: Context, syntax: Syntax) -> Node:
    """[1 2 3]: a row as in MATLAB or a column as in NumPy, whichever the context shows. Raises if nothing does."""
    entries = [context.check(part) for part in syntax.args]
    if not all(entry.is_scalar for entry in entries):
        return joined(context, "hcat", entries, syntax.place)
    expected = context.expected if context.expected and not context.expected.is_scalar else None
    is_one_line = syntax.args[0].place.line == syntax.args[-1].place.line
    if syntax.text == "row" or (expected and not expected.is_column and is_one_line):
        return build.matrix(entries, len(entries))
    # Only NumPy prints a whole number with a bare point.
    from_numpy = any(part.kind == "number" and part.text.endswith(".") for part in syntax.walk())
    if (expected and expected.is_column) or (from_numpy and is_one_line):
        return build.matrix(entries)
    listed = ", ".join([*map(brief, entries[:3]), *["…"] * (len(entries) > 3)])
    other = f"a row, as in MATLAB ([[{listed}]])" if is_one_line else "a matrix, as in MATLAB (end each row with ;)"
    raise SheetError(
        f"this list could be a column vector, as NumPy prints it ([{listed}]), or {other}; write one", syntax.place
    )

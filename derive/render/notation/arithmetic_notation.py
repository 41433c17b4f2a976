"""Numbers, sums, products, quotients and powers."""

from __future__ import annotations

import re
from decimal import Decimal
from functools import reduce
from typing import TYPE_CHECKING

from derive.core import build
from derive.core.categories import text_of
from derive.core.operations import DERIVATIVES
from derive.core.tree import DIFFERENTIAL, Node
from derive.render.layout.boxes import Array, Box, Fence, Fraction, Glyph, Root, Row, Scripts
from derive.render.layout.rows import DOT, ELLIPSIS, MINUS_SIGN, SLASH, THIN_TIMES, TIMES, edge, is_kind
from derive.render.notation.precedence import (
    ATOM,
    FRACTION,
    LOOSE,
    OPERATOR,
    POWER,
    PRODUCT,
    RELATION,
    SUM,
    Form,
    negative_form,
)

if TYPE_CHECKING:
    from derive.render.notation.notation import Notation

_ONE = Glyph("1", "number")
_SIGNS = {"add": Glyph("+", "binary"), "sub": Glyph("−", "binary")}
_ENTRYWISE_TIMES = Glyph("⊙", "binary")
_WIDEST_COEFFICIENT = 4


def number(notation: Notation, node: Node) -> Form:
    if category := text_of(node.value):
        return Form(Glyph(category, "text"))
    if node.digits:
        return _decimal(node.digits)
    # Decimal, unlike str, writes an integer of any length.
    top, bottom = (Glyph(str(Decimal(part)), "number") for part in (abs(node.value.numerator), node.value.denominator))
    if bottom.text == "1" and re.fullmatch("[1-9]0{6,}", top.text):
        return _decimal(f"{Decimal(node.value.numerator):.0e}", plain=str(Decimal(node.value.numerator)))
    if bottom.text == "1":
        return negative_form(Row(MINUS_SIGN, top, plain=f"-{top.text}")) if node.value < 0 else Form(top)
    size = _fraction(notation, Form(top), Form(bottom), notation.in_matrix or notation.in_text)
    return negative_form(Row(MINUS_SIGN, size.box), min(size.level, PRODUCT)) if node.value < 0 else size


def _decimal(typed: str, plain: str = "") -> Form:
    if re.fullmatch(r"-?0\.0{5,}[1-9]\d*", typed):
        typed = f"{Decimal(typed):e}"
    mantissa, _, exponent = typed.lower().lstrip("+-").partition("e")
    mantissa = ("0" if mantissa.startswith(".") else "") + mantissa.rstrip(".")
    is_negative = typed.startswith("-")
    items: list[Box] = [*[MINUS_SIGN] * is_negative, Glyph(mantissa, "number")]
    text = "-" * is_negative + mantissa
    if exponent:
        power = int(exponent)
        digits = Row(*[MINUS_SIGN] * (power < 0), Glyph(str(abs(power)), "number"))
        items = items[:-1] if mantissa == "1" else [*items, Glyph("×", "binary")]
        items.append(Scripts(Glyph("10", "number"), sup=digits))
        text += f"e{power}"
    elif not is_negative:
        return Form(items[0])
    box = Row(*items, plain=plain or text)
    return negative_form(box) if is_negative else Form(box, PRODUCT)


def _plain_numeral(box: Box) -> str:
    """A numeral as plain text that other programs can read; '' for any other box."""
    return box.text if isinstance(box, Glyph) else box.plain if isinstance(box, Row) else ""


def _left_spine(node: Node, ops: tuple[str, ...]) -> list[Node]:
    """The operations of a left-associated chain, innermost first. A long sum is too deep for recursion."""
    spine = []
    while node.op in ops:
        spine.append(node)
        node = node.args[0]
    return spine[::-1]


def addition(notation: Notation, node: Node) -> Form:
    spine = _left_spine(node, ("add", "sub"))
    first = notation.form(spine[0].args[0]).first_operand(SUM)
    items = [first.box]
    for operation in spine:
        items += [_SIGNS[operation.op], notation.form(operation.args[1]).later_operand(LOOSE).box]
        if notation.is_out_of_nodes and operation is not node:
            items += [_SIGNS["add"], ELLIPSIS]
            break
    return Form(Row(*items), SUM)


def negation(notation: Notation, node: Node) -> Form:
    operand = notation.form(node.args[0]).later_operand(LOOSE)
    if node.args[0].op == "number" and (digits := _plain_numeral(operand.box)):
        return negative_form(Row(MINUS_SIGN, operand.box, plain=f"-{digits}"))
    return negative_form(Row(MINUS_SIGN, operand.box), min(operand.level, PRODUCT), operand.is_open, operand.has_matmul)


def product(notation: Notation, node: Node) -> Form:
    spine = _left_spine(node, ("mul", "matmul"))
    form = notation.form(spine[0].args[0])
    for position, operation in enumerate(spine):
        if notation.is_out_of_nodes:
            return _join(form.first_operand(PRODUCT), DOT, Form(ELLIPSIS), PRODUCT)
        right = notation.form(operation.args[1])
        is_inner_product = operation.args[1].op == "matmul" and operation.args[1].is_scalar and operation.op == "mul"
        if operation is not node and (is_inner_product or (right.is_open and operation.op == "matmul")):
            right = right.bracketed()
        if _is_entrywise(operation):
            notation.signs_used["⊙"] = None
            continues = position > 0 and _is_entrywise(spine[position - 1])
            form = _entrywise(form, _ENTRYWISE_TIMES, right, continues)
        else:
            form = _times(operation, form, right)
    return form


def _is_entrywise(node: Node) -> bool:
    return node.op == "mul" and not any(arg.is_scalar for arg in node.args)


def _entrywise(left: Form, sign: Glyph, right: Form, continues: bool = False) -> Form:
    left = left.bracketed() if left.has_matmul or left.is_open else left.first_operand(LOOSE if continues else PRODUCT)
    return _join(left, sign, right.operand(OPERATOR), LOOSE)


def _times(node: Node, left: Form, right: Form) -> Form:
    a, b = node.args
    # An inner product keeps its brackets beside other matrices: xᵀy z would not conform.
    left_apart = a.is_scalar and left.has_matmul and (right.has_matmul or not b.is_scalar)
    right_apart = b.is_scalar and right.has_matmul and (left.has_matmul or not a.is_scalar)
    left = left.bracketed() if left_apart or left.is_open else left.first_operand(PRODUCT)
    right = right.bracketed() if right_apart else right.operand(OPERATOR if node.op == "matmul" else PRODUCT)
    sign = _separator(left.box, right.box, a, b)
    if sign is DOT and is_numeral(a) and not b.free:
        left = left.later_operand(PRODUCT)
    form = _join(left, sign, right, PRODUCT)
    return form._replace(has_matmul=node.op == "matmul" or left.has_matmul or right.has_matmul)


def _join(left: Form, sign: Box, right: Form, level: int) -> Form:
    def row(first: Box) -> Row:
        # Factors stay in one row, so that a long product is not a deep tree.
        items = first.items if isinstance(first, Row) and left.level == level and not first.plain else (first,)
        return Row(*items, sign, right.box)

    return Form(row(left.box), level, row(left.after_operator) if left.after_operator else None, right.is_open)


def _separator(left: Box, right: Box, a: Node, b: Node) -> Box:
    """The sign between two factors: none, unless they would read as one number, a mixed fraction or a call."""
    last, first = edge(left, -1), edge(right, 0)
    if isinstance(first, Array):
        return TIMES
    is_scientific = isinstance(last, Scripts) and is_kind(last.base, "number") and last.sub is None and a.is_scalar
    if (is_scientific and not isinstance(first, Root)) or any(
        isinstance(end, Glyph) and end.text == "⋯" for end in (last, first)
    ):
        return DOT
    is_zero_or_one = a.op == "number" and a.value in (0, 1, -1)
    if is_zero_or_one or is_numeral(a) and b.is_scalar and not b.free and not _is_coefficient(a, first):
        return DOT
    if isinstance(first, Glyph) and first.kind == "number":
        return TIMES if first.font and not is_kind(last, "number") else DOT
    if isinstance(first, Fraction):
        return THIN_TIMES if b.op in DERIVATIVES else DOT
    if isinstance(first, Fence) and first.open == "(":
        # (∇f)(v) would be the gradient at v.
        is_derivative = isinstance(last, Fence) and (a.args[1] if a.op in ("mul", "matmul") else a).op in (
            "grad",
            "hessian",
        )
        if is_kind(last, "word") or b.op == "number" or is_derivative:
            return DOT
        is_arithmetic = b.is_scalar and not b.free and not isinstance(last, Fraction)
        return DOT if is_arithmetic else TIMES
    if a.is_scalar and b.is_scalar and is_kind(first, "word") and b.is_variable and not is_numeral(a):
        return DOT
    follows_differential = DIFFERENTIAL in (a.name, *[arg.name for arg in a.args[1:]])
    if is_kind(last, "word") or is_kind(first, "word") or isinstance(last, Root) or follows_differential:
        return THIN_TIMES
    return THIN_TIMES if isinstance(last, Fence) and isinstance(first, Fence) else TIMES


def is_numeral(node: Node) -> bool:
    return node.op == "number" or node.op in ("neg", "div") and all(map(is_numeral, node.args))


def _is_coefficient(numeral: Node, first: Box) -> bool:
    """Whether a number belongs to a closed form, as in 2√3, 3e⁻¹ and ½(…), and is not a substituted value."""
    if numeral.op == "neg":
        return _is_coefficient(numeral.args[0], first)
    if numeral.op == "div" or numeral.value.denominator > 1 and not numeral.digits:
        return True
    is_constant = isinstance(first, Root) or isinstance(first, Glyph) and first.text in ("e", "π", "log")
    return is_constant and abs(numeral.value) > 1 and numeral.value.denominator == 1


def quotient(notation: Notation, node: Node) -> Form:
    a, b = node.args
    if not b.is_scalar:
        notation.signs_used["⊘"] = None
        return _entrywise(notation.form(a), Glyph("⊘", "binary"), notation.form(b))
    if size := a.args[0] if a.op == "neg" else None if b.free else _magnitude_if_negative(a):
        return negation(notation, build.neg(build.div(size, b)))
    top, bottom = notation.form(a), notation.form(b)
    is_simple = b.op in ("number", "name", "local") and bottom.level == ATOM
    is_simple |= (
        is_kind(edge(top.box, 0), "large") and bottom.box.width < _WIDEST_COEFFICIENT and not bottom.box.is_tall
    )
    # A product of named matrices stands over a long denominator, as in uvᵀ/(1 + vᵀu).
    is_scaled = not a.is_scalar and (
        is_simple or not b.free or top.box.is_tall or bottom.box.width < _WIDEST_COEFFICIENT / 2
    )
    if not notation.in_script and (is_scaled or is_simple and _follows_coefficient(a, top)):
        above: Box = _ONE
        factor_of = a.args[0] if a.op == "mul" and a.args[0].is_scalar else build.ONE
        if (factor_of.is_integer and factor_of.value > 1 and b.free) or factor_of.op == "name":
            above, top = notation.form(a.args[0]).box, notation.form(a := a.args[1])
        elif b.free and (spine := _left_spine(a, ("mul",)) if a.op == "mul" else [])[1:]:
            first, rest = spine[0].args
            if first.is_integer and first.value > 1:
                a = reduce(build.mul, [part.args[1] for part in spine[1:]], rest)
                above, top = notation.form(first).box, notation.form(a)
        factor = Form(Fraction(above, bottom.box, notation.in_text and b.op == "number"), FRACTION)
        top = top.operand(PRODUCT)
        form = _join(factor, _separator(factor.box, top.box, b, a), top, PRODUCT)
        return form._replace(has_matmul=top.has_matmul)
    return _fraction(notation, top, bottom, (notation.in_matrix or notation.in_text) and _is_small_constant(node, top))


def _magnitude_if_negative(node: Node) -> Node | None:
    """The 2 of −2, whose sign stands before a fraction and not on top of it."""
    if node.op != "number" or node.value >= 0:
        return None
    return build.decimal(node.digits[1:]) if node.digits else build.number(-node.value)


def _is_small_constant(node: Node, top: Form) -> bool:
    """Such as 2/3 or √10/5, which are legible when set small."""
    is_small = top.level > SUM and top.box.width < 4 and top.box.height < 1.5
    return is_small and node.args[1].op == "number" and not node.free


def _follows_coefficient(node: Node, form: Form) -> bool:
    """Whether a numerator reads better after its coefficient, as in ½‖r‖² and ½∑."""
    if form.after_operator:
        return False
    core = node.args[0] if node.op == "pow" else node
    return (
        form.is_open
        or form.has_matmul
        or core.op == "norm"
        or form.box.height > 2
        and (form.level > FRACTION or form.level == PRODUCT and bool(node.free))
    )


def _fraction(notation: Notation, top: Form, bottom: Form, compact: bool) -> Form:
    if not notation.in_script:
        top = top.bracketed() if top.level == RELATION else top
        return Form(Fraction(_slashed(top.box), _slashed(bottom.box), compact), FRACTION)
    top = top.bracketed() if top.is_open else top.first_operand(PRODUCT)
    return _join(top, SLASH, bottom.operand(POWER), LOOSE)


def _slashed(box: Box) -> Box:
    """A short fraction as it is written inside another: 1/2, ∂f/∂x."""
    if not isinstance(box, Fraction):
        return box
    is_derivative = all(
        isinstance(first := edge(part, 0), Glyph) and first.text in ("∂", "d") for part in (box.top, box.bottom)
    )
    is_short = isinstance(box.top, Glyph) and isinstance(box.bottom, Glyph) or is_derivative and box.width < 2
    return Row(box.top, SLASH, box.bottom) if is_short else box


def power(notation: Notation, node: Node) -> Form:
    base, exponent = node.args
    if node.op == "pow" and exponent is build.TWO and not base.is_scalar and base.is_variable:
        return notation.form(build.mul(base, base))
    script = notation.script(exponent)
    if node.op == "pow" and not node.is_scalar:
        notation.signs_used["power"] = None
        script = Row(Glyph("⊙"), Fence(script) if exponent.args else script)
    form = notation.form(base)
    # Unbracketed, the reciprocal of an entry would pass for an entry of the inverse.
    is_entry = base.op == "index" and not base.args[0].shape.is_column
    return (form.bracketed() if is_entry and edge(script, 0) is MINUS_SIGN else form).with_superscript(script)

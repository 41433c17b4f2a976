"""Operators that have a variable: sums, derivatives, substitutions, iterations and searches."""

from __future__ import annotations

from itertools import islice
from typing import TYPE_CHECKING

from derive.core import build
from derive.core.substitute import fresh_name
from derive.core.tree import Node
from derive.render.layout.boxes import Array, Box, Fence, Fraction, Glyph, Row, Scripts
from derive.render.layout.rows import THIN, TRANSPOSE, listed, words
from derive.render.notation.arithmetic_notation import relation
from derive.render.notation.matrix_notation import SIDE_IN_WORKING, selector
from derive.render.notation.precedence import ATOM, FRACTION, LOOSE, OPERATOR, POWER, PRODUCT, SUM, Form, function_call

if TYPE_CHECKING:
    from derive.render.notation.notation import Notation

_LARGE = {"sum": Glyph("∑", "large"), "prod": Glyph("∏", "large")}
_ZERO, _INTEGERS = Glyph("0", "number"), Glyph("Z", "letter", "double")
_DOMAINS = {
    "": (),
    "positive": (relation(">"), _ZERO),
    "nonnegative": (relation(">="), _ZERO),
    "integer": (relation("∈"), _INTEGERS),
    "positive integer": (relation("∈"), Scripts(_INTEGERS, Row(relation(">"), _ZERO))),
    "nonnegative integer": (relation("∈"), Scripts(_INTEGERS, Row(relation(">="), _ZERO))),
}
_PARTIAL = Glyph("∂")
_TWO = Glyph("2", "number")
# In ems: wider substitutions than this do not go in a subscript.
_WIDEST_SUBSCRIPT = 28


def _operator(symbol: Box, body: Form, level: int = PRODUCT) -> Form:
    body = body if body.level == OPERATOR else body.operand(level)
    return Form(Row(symbol, body.box), OPERATOR, is_open=True)


def _stacked(lines: list[Box]) -> Box:
    return lines[0] if len(lines) == 1 else Array([[line] for line in lines], "", "")


def _loop_limits(notation: Notation, loop: Node) -> tuple[list[Box], Box | None]:
    """The lines under a large operator, and the limit over it."""
    variable, source, _, condition = loop.args
    with notation.style(in_script=True):
        name = notation.form(variable).box
        filters = [] if condition is build.ALWAYS else [notation.condition(condition).box]
        if source.op != "span":
            return [Row(name, relation("∈"), selector(notation, source)), *filters], None
        first, last = notation.boxes(source.args)
        return [Row(name, relation("="), first), *filters], last


def fold(notation: Notation, node: Node) -> Form:
    body = node.args[2]
    under, over = _loop_limits(notation, node)
    if node.kind == "vcat" and body.is_scalar:
        return Form(Scripts(Fence(notation.body(node.args[:1], body).box, "[", "]"), listed(under), over), POWER)
    if node.kind == "vcat" and body.op == "fold" and body.kind == "hcat" and body.args[2].is_scalar:
        inner_under, inner_over = _loop_limits(notation, body)
        if over and inner_over:
            entry = Fence(notation.body([node.args[0], body.args[0]], body.args[2]).box, "[", "]")
            if node.args[1] is body.args[1] and len(under) == len(inner_under) == 1:
                return Form(Scripts(entry, listed([notation.script(node.args[0]), *inner_under]), over), POWER)
            return Form(Scripts(entry, listed(under + inner_under), listed([over, inner_over])), POWER)
    return _large_operator(node, _stacked(under), over, notation.body(node.args[:1], body))


def _large_operator(node: Node, under: Box, over: Box | None, body: Form) -> Form:
    symbol = Scripts(_LARGE.get(node.kind) or Glyph(node.kind, "function"), under, over, limits=True)
    # Only for a sum is ∑a ∑b the same whether the second operator is inside the first or after it.
    is_unclear = node.kind != "sum" and body.is_open and body.level == PRODUCT
    return _operator(symbol, body.bracketed() if is_unclear else body)


def reduction(notation: Notation, node: Node) -> Form:
    """A sum over the entries of named vectors is written with an index, as a textbook has it."""
    operand = node.args[0]
    if node.kind in ("max", "min") and operand.op == "matrix" and 1 < len(operand.args) <= SIDE_IN_WORKING:
        return function_call(node.kind, notation.boxes(operand.args))
    parts = list(islice(operand.walk(), 60))
    is_named = len(parts) < 60 and not any(part.op in ("matrix", "fold", "ones", "zeros", "span") for part in parts)
    if operand.is_scalar or not is_named:
        return function_call(node.kind, notation.boxes(node.args))
    taken = notation.names | notation.indices | {variable.name for variable in operand.free}
    first = build.local(fresh_name("i", taken))
    second = build.local(fresh_name("j", taken | {first.name}))
    row, column = (first, second)
    if operand.shape.is_column or operand.shape.is_row:
        row, column = (first, build.ONE) if operand.shape.is_column else (build.ONE, first)
    entry = build.entry_of_operands(operand, row, column)
    indices = listed(notation.boxes([variable for variable in (row, column) if variable is not build.ONE]))
    return _large_operator(node, indices, None, notation.body([row, column], entry))


def partial(notation: Notation, node: Node) -> Form:
    body, variable = node.args
    if node.op == "jacobian" and body.is_scalar and not variable.is_scalar and variable.shape.is_column:
        return notation.form(build.transpose(build.make("grad", body, variable)))
    by = notation.form(variable).operand(POWER)
    top: Box = _PARTIAL
    bottom = Row(_PARTIAL, by.box)
    if node.op == body.op == "diff":
        body, earlier = body.args
        top = Scripts(_PARTIAL, sup=_TWO)
        again = Row(bottom, THIN, _PARTIAL, notation.form(earlier).operand(POWER).box)
        bottom = Row(_PARTIAL, by.with_superscript(_TWO).box) if earlier is variable else again
    form = notation.form(body)
    if form.level == ATOM and not form.box.is_tall and form.box.width < 7:
        return Form(Fraction(Row(top, form.box), bottom), FRACTION)
    return _operator(Fraction(top, bottom), form, POWER)


def nabla(notation: Notation, node: Node) -> Form:
    body, variable = node.args
    symbol = Scripts(Glyph("∇"), notation.script(variable), _TWO if node.op == "hessian" else None)
    return _operator(symbol, notation.form(body), POWER)


def gradient(notation: Notation, node: Node) -> Form:
    form = nabla(notation, node)
    # Where ∇f stands for a row, the column that the tree means is its transpose.
    return form.with_superscript(TRANSPOSE) if notation.is_row_gradient(node) else form


def substitution(notation: Notation, node: Node) -> Form:
    body, typed = node.args[0], node.bindings[: node.typed_count]
    form = notation.form(body)
    if not typed:
        return form
    with notation.style(in_script=True):
        pairs: list[Box] = [Row(notation.form(name).box, relation("="), notation.form(new).box) for name, new in typed]
    under = listed(pairs)
    if under.width > _WIDEST_SUBSCRIPT:
        return Form(Fence(Row(form.box, words(" at "), under)))
    is_gradient = body.op in ("grad", "hessian") or body.op == "transpose" and notation.is_row_gradient(body.args[0])
    return Form(Scripts(Fence(form.operand(OPERATOR if is_gradient else FRACTION).box, "", "|"), under), LOOSE)


def iteration(notation: Notation, node: Node) -> Form:
    def assigned(sign: str, name: Node, value: Node) -> Box:
        return Row(notation.form(name).box, relation(sign), notation.form(value).box)

    parts = [listed([assigned("←", name, update) for name, _, update in node.states])]
    for variable, source, condition in node.loops:
        if source.op == "span":
            first, last = notation.boxes(source.args)
            values = Row(relation("="), listed([first, Glyph("…"), last]))
        else:
            values = Row(relation("∈"), selector(notation, source))
        parts += [*words(" for ").items, Row(notation.form(variable).box, values)]
        if condition is not build.ALWAYS:
            parts += [*words(" if ").items, notation.condition(condition).box]
    if starts := [assigned("=", name, start) for name, start, _ in node.states if start is not name]:
        parts += [*words(" from ").items, listed(starts)]
    return function_call(node.op, [Row(*parts)])


def _variable_with_domain(notation: Notation, node: Node) -> Box:
    return Row(notation.script(node.args[0]), *_DOMAINS[node.domain])


def extremum(notation: Notation, node: Node) -> Form:
    symbol = Scripts(Glyph(f"arg\u2009{node.op[3:]}", "function"), _variable_with_domain(notation, node), limits=True)
    return _operator(symbol, notation.form(node.args[1]))


def equation(notation: Notation, node: Node) -> Form:
    left, right = (notation.form(side).first_operand(SUM).box for side in node.args[1:])
    stated = Row(left, relation("="), right)
    if node.op == "solutions":
        return Form(Fence(Row(_variable_with_domain(notation, node), relation(":"), stated), "{", "}"))
    return function_call(Scripts(Glyph("solve", "function"), _variable_with_domain(notation, node)), [stated])


def features(notation: Notation, node: Node) -> Form:
    point, *_, kernel = node.args
    function = notation.name(kernel.name) if kernel.op == "call" else notation.form(kernel)
    return function_call("features", [function.box, notation.form(point).box])


def call(notation: Notation, node: Node) -> Form:
    arguments = node.args if node.op == "apply" else [value for name, value in node.bindings if name.op == "local"]
    head = notation.name(node.name).operand(ATOM).box
    function = head.text if isinstance(head, Glyph) and head.kind == "word" else head
    return function_call(function, notation.boxes(arguments))

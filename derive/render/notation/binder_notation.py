"""Operators that have a variable: sums, derivatives, substitutions, iterations and searches."""

from __future__ import annotations

from functools import cache
from itertools import islice
from typing import TYPE_CHECKING

from derive.core import build
from derive.core.operations import SPREADING
from derive.core.substitute import fresh_name
from derive.core.tree import Node
from derive.render.layout.boxes import Array, Box, Fence, Fraction, Glyph, Row, Scripts
from derive.render.layout.rows import THIN, TRANSPOSE, listed, words
from derive.render.notation.arithmetic_notation import relation
from derive.render.notation.matrix_notation import SIDE_IN_WORKING, selector
from derive.render.notation.precedence import ATOM, FRACTION, LOOSE, OPERATOR, POWER, PRODUCT, SUM, Form, applied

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
    body = body if body.level == OPERATOR else body.enclosed(level)
    return Form(Row(symbol, body.box), OPERATOR, is_open=True)


def _stacked(lines: list[Box]) -> Box:
    return lines[0] if len(lines) == 1 else Array([[line] for line in lines], "", "")


def _limits(notation: Notation, loop: Node) -> tuple[list[Box], Box | None]:
    """What goes under an operator, line by line, and what goes over it."""
    variable, source, _, condition = loop.args
    with notation.setting(in_script=True):
        name = notation.form(variable).box
        filters = [] if condition is build.ALWAYS else [notation.condition(condition).box]
        if source.op != "span":
            return [Row(name, relation("∈"), selector(notation, source)), *filters], None
        first, last = notation.boxes(source.args)
        return [Row(name, relation("="), first), *filters], last


def fold(notation: Notation, node: Node) -> Form:
    body = node.args[2]
    under, over = _limits(notation, node)
    if node.kind == "vcat" and body.is_scalar:
        return Form(Scripts(Fence(notation.under(node.args[:1], body).box, "[", "]"), listed(under), over), POWER)
    if node.kind == "vcat" and body.op == "fold" and body.kind == "hcat" and body.args[2].is_scalar:
        inner_under, inner_over = _limits(notation, body)
        if over and inner_over:
            entry = Fence(notation.under([node.args[0], body.args[0]], body.args[2]).box, "[", "]")
            if node.args[1] is body.args[1] and len(under) == len(inner_under) == 1:
                return Form(Scripts(entry, listed([notation.script(node.args[0]), *inner_under]), over), POWER)
            return Form(Scripts(entry, listed(under + inner_under), listed([over, inner_over])), POWER)
    symbol = Scripts(_LARGE.get(node.kind) or Glyph(node.kind, "function"), _stacked(under), over, limits=True)
    return _large(node, symbol, notation.under(node.args[:1], body))


def _large(node: Node, symbol: Box, body: Form) -> Form:
    # Only for a sum is ∑a ∑b the same whether the second operator is inside the first or after it.
    is_unclear = node.kind != "sum" and body.is_open and body.level == PRODUCT
    return _operator(symbol, body.bracketed() if is_unclear else body)


def reduction(notation: Notation, node: Node) -> Form:
    """A sum over the entries of named vectors is written with an index, as a textbook has it."""
    operand = node.args[0]
    if node.kind in ("max", "min") and operand.op == "matrix" and 1 < len(operand.args) <= SIDE_IN_WORKING:
        return applied(node.kind, notation.boxes(operand.args))
    parts = list(islice(operand.walk(), 60))
    is_named = len(parts) < 60 and not any(part.op in ("matrix", "fold", "ones", "zeros", "span") for part in parts)
    if operand.is_scalar or not is_named:
        return applied(node.kind, notation.boxes(node.args))
    taken = notation.names | notation.indices | {variable.name for variable in operand.free}
    first = build.local(fresh_name("i", taken))
    second = build.local(fresh_name("j", taken | {first.name}))
    row, column = (first, second)
    if operand.shape.is_column or operand.shape.is_row:
        row, column = (first, build.ONE) if operand.shape.is_column else (build.ONE, first)

    @cache
    def entry(part: Node) -> Node:
        if part.is_scalar:
            return part
        if part.op in SPREADING:
            return build.rebuild(part, [entry(arg) for arg in part.args])
        return build.index(part, row, column)

    indices = listed(notation.boxes([variable for variable in (row, column) if variable is not build.ONE]))
    symbol = Scripts(_LARGE.get(node.kind) or Glyph(node.kind, "function"), indices, limits=True)
    return _large(node, symbol, notation.under([row, column], entry(operand)))


def partial(notation: Notation, node: Node) -> Form:
    body, variable = node.args
    if node.op == "jacobian" and body.is_scalar and not variable.is_scalar and variable.shape.is_column:
        return notation.form(build.transpose(build.make("grad", body, variable)))
    by = notation.form(variable).enclosed(POWER)
    top: Box = _PARTIAL
    bottom = Row(_PARTIAL, by.box)
    if node.op == body.op == "diff":
        body, earlier = body.args
        top = Scripts(_PARTIAL, sup=_TWO)
        again = Row(bottom, THIN, _PARTIAL, notation.form(earlier).enclosed(POWER).box)
        bottom = Row(_PARTIAL, by.raised(_TWO).box) if earlier is variable else again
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
    return form.raised(TRANSPOSE) if notation.is_one_form(node) else form


def substitution(notation: Notation, node: Node) -> Form:
    body, typed = node.args[0], node.bindings[: node.typed_count]
    form = notation.form(body)
    if not typed:
        return form
    with notation.setting(in_script=True):
        pairs: list[Box] = [Row(notation.form(name).box, relation("="), notation.form(new).box) for name, new in typed]
    under = listed(pairs)
    if under.width > _WIDEST_SUBSCRIPT:
        return Form(Fence(Row(form.box, words(" at "), under)))
    is_gradient = body.op in ("grad", "hessian") or body.op == "transpose" and notation.is_one_form(body.args[0])
    return Form(Scripts(Fence(form.enclosed(OPERATOR if is_gradient else FRACTION).box, "", "|"), under), LOOSE)


def iteration(notation: Notation, node: Node) -> Form:
    def assigned(sign: str, name: Node, value: Node) -> Box:
        return Row(notation.form(name).box, relation(sign), notation.form(value).box)

    parts = [listed([assigned("←", name, update) for name, _, update in node.states])]
    for variable, source, condition in node.loops:
        if source.op == "span":
            first, last = notation.boxes(source.args)
            turns = Row(relation("="), listed([first, Glyph("…"), last]))
        else:
            turns = Row(relation("∈"), selector(notation, source))
        parts += [*words(" for ").items, Row(notation.form(variable).box, turns)]
        if condition is not build.ALWAYS:
            parts += [*words(" if ").items, notation.condition(condition).box]
    if starts := [assigned("=", name, start) for name, start, _ in node.states if start is not name]:
        parts += [*words(" from ").items, listed(starts)]
    return applied(node.op, [Row(*parts)])


def _ranging(notation: Notation, node: Node) -> Box:
    return Row(notation.script(node.args[0]), *_DOMAINS[node.domain])


def extremum(notation: Notation, node: Node) -> Form:
    symbol = Scripts(Glyph(f"arg\u2009{node.op[3:]}", "function"), _ranging(notation, node), limits=True)
    return _operator(symbol, notation.form(node.args[1]))


def equation(notation: Notation, node: Node) -> Form:
    left, right = (notation.form(side).leading(SUM).box for side in node.args[1:])
    stated = Row(left, relation("="), right)
    if node.op == "solutions":
        return Form(Fence(Row(_ranging(notation, node), relation(":"), stated), "{", "}"))
    return applied(Scripts(Glyph("solve", "function"), _ranging(notation, node)), [stated])


def features(notation: Notation, node: Node) -> Form:
    point, *_, kernel = node.args
    function = notation.name(kernel.name) if kernel.op == "call" else notation.form(kernel)
    return applied("features", [function.box, notation.form(point).box])


def call(notation: Notation, node: Node) -> Form:
    arguments = node.args if node.op == "apply" else [value for name, value in node.bindings if name.op == "local"]
    head = notation.name(node.name).enclosed(ATOM).box
    is_word = isinstance(head, Glyph) and head.kind == "word"
    return applied(head.text if isinstance(head, Glyph) and is_word else head, notation.boxes(arguments))

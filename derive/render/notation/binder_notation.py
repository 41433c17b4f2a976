"""Operators that have a variable: derivatives, substitutions, searches and calls."""

from __future__ import annotations

import re
from itertools import groupby
from typing import TYPE_CHECKING

from derive.core import build
from derive.core.declared import split_name
from derive.core.programme import Programme
from derive.core.substitute import substitute
from derive.core.tree import AT_POINT, DIFFERENTIAL, WEIGHTED_LOG, Node
from derive.render.layout.boxes import Binomial, Box, Fence, Fraction, Glyph, Row, Scripts
from derive.render.layout.rows import THIN, TRANSPOSE, edge, is_kind, listed, words
from derive.render.notation.condition_notation import relation
from derive.render.notation.matrix_notation import subscript
from derive.render.notation.name_notation import name_form
from derive.render.notation.precedence import ATOM, FRACTION, LOOSE, OPERATOR, POWER, PRODUCT, SUM, Form, function_call

if TYPE_CHECKING:
    from derive.render.notation.notation import Notation

_ZERO, _INTEGERS = Glyph("0", "number"), Glyph("Z", "letter", "double")
_DOMAINS = {
    "": (),
    "positive": (relation(">"), _ZERO),
    "nonnegative": (relation(">="), _ZERO),
    "integer": (relation("∈"), _INTEGERS),
    "positive integer": (relation("∈"), Scripts(_INTEGERS, Row(relation(">"), _ZERO))),
    "nonnegative integer": (relation("∈"), Scripts(_INTEGERS, Row(relation(">="), _ZERO))),
}
_PARTIAL, _ORDINARY = Glyph("∂"), Glyph("d", "letter")
_DERIVATIVE_SIGNS = {"diff": _PARTIAL, "grad": Glyph("∇"), "hessian": Glyph("∇"), "jacobian": Glyph("D", "word")}
_TWO = Glyph("2", "number")
# In ems: wider substitutions than this do not go in a subscript.
_WIDEST_SUBSCRIPT = 28


def operator(symbol: Box, body: Form, level: int = PRODUCT) -> Form:
    body = body if body.level == OPERATOR else body.operand(level)
    # A word would run into the operator, and so would a bar into 'max'.
    is_tight = is_kind(edge(body.box, 0), "word") and not is_kind(edge(symbol, 0), "large", "function")
    is_tight |= is_kind(edge(symbol, 0), "function") and isinstance(edge(body.box, 0), Fence)
    return Form(Row(symbol, *[THIN] * is_tight, body.box), OPERATOR, is_open=True)


def partial(notation: Notation, node: Node) -> Form:
    body, variable = node.args
    if node.op == "jacobian" and body.is_scalar and not variable.is_scalar and variable.shape.is_column:
        return notation.form(build.transpose(build.make("grad", body, variable)))
    variables = [variable]
    while node.op == body.op == "diff" and len(variables) < 9:
        body, earlier = body.args
        variables.append(earlier)
    sign = _ORDINARY if notation.has_one_variable and node.op == "diff" and variable.is_variable else _PARTIAL
    top: Box = Scripts(sign, sup=Glyph(str(len(variables)), "number")) if variables[1:] else sign
    parts = []
    for each, run in groupby(variables):
        by, order = notation.form(each).operand(POWER), len(list(run))
        parts.append(Row(sign, (by.with_superscript(Glyph(str(order), "number")) if order > 1 else by).box))
    bottom = listed(parts, THIN)
    form = notation.form(body)
    if form.level == ATOM and not form.box.is_tall and form.box.width < 7:
        return Form(Fraction(Row(top, *[THIN] * is_kind(edge(form.box, 0), "word"), form.box), bottom), FRACTION)
    return operator(Fraction(top, bottom), form, POWER)


def nabla(notation: Notation, node: Node) -> Form:
    body, variable = node.args
    symbol = Scripts(Glyph("∇"), notation.script(variable), _TWO if node.op == "hessian" else None)
    return operator(symbol, notation.form(body), POWER)


def gradient(notation: Notation, node: Node) -> Form:
    form = nabla(notation, node)
    # Where ∇f stands for a row, the column that the tree means is its transpose.
    return form.with_superscript(TRANSPOSE) if notation.is_row_gradient(node) else form


def substitution(notation: Notation, node: Node) -> Form:
    body, typed = node.args[0], node.bindings[: node.typed_count]
    if typed and all(name.name in notation.report.labels for name in (body, *dict(typed))):
        return notation.form(substitute(notation.report.labels[body.name], dict(typed)))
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


def _variable_with_domain(notation: Notation, node: Node) -> Box:
    return Row(notation.script(node.args[0]), *_DOMAINS[node.domain])


def extremum(notation: Notation, node: Node) -> Form:
    symbol = Scripts(Glyph(f"arg\u2009{node.op[3:]}", "function"), _variable_with_domain(notation, node), limits=True)
    return operator(symbol, notation.form(node.args[1]))


def joint(notation: Notation, node: Node) -> Form:
    programme = Programme.of(node)
    unknowns = listed([notation.script(unknown) for unknown in programme.unknowns])
    conditions = listed([notation.condition(part).box for part in (*programme.stated, *programme.implied)])
    if programme.goal in ("solve", "solutions"):
        point = listed(notation.boxes(programme.unknowns))
        point = Fence(point) if programme.unknowns[1:] else point
        if programme.goal == "solutions":
            return Form(Fence(Row(point, relation(":"), conditions), "{", "}"))
        whole = Row(point, *words(" such that ").items, conditions)
    else:
        symbol = Scripts(Glyph(f"arg\u2009{programme.goal[3:]}", "function"), unknowns, limits=True)
        whole = Row(operator(symbol, notation.form(programme.objective)).box)
        if programme.stated or programme.implied:
            whole = Row(*whole.items, *words(" subject to ").items, conditions)
    if node.goal == "multipliers":
        whole = Row(*words("the multipliers of ").items, whole)
    elif programme.unknowns[1:] and node.position >= 0:
        whole = Row(notation.form(programme.unknowns[node.position]).box, *words(" in ").items, whole)
    return Form(whole, LOOSE)


def every(notation: Notation, node: Node) -> Form:
    stated, variables = notation.condition(node.args[0]).box, listed(notation.boxes(node.args[1:]))
    return Form(Row(stated, *words(" for all ").items, variables), LOOSE)


def integral(notation: Notation, node: Node) -> Form:
    variable, body, low, high = node.args
    if variable.is_scalar:
        sign = Scripts(Glyph("∫", "large"), notation.script(low), notation.script(high))
    else:
        is_whole = low.contains("inf") and high is build.INF
        side = (
            Glyph("R", "letter", "double")
            if is_whole
            else Fence(listed([notation.script(low), notation.script(high)]), "[", "]")
        )
        sign = Scripts(Glyph("∫", "large"), Scripts(side, sup=notation.script(build.rows(variable))))
    form = notation.body([variable], body)
    form = form if form.level == OPERATOR and body.op == "integral" else form.first_operand(PRODUCT)
    return Form(Row(sign, form.box, THIN, _ORDINARY, notation.form(variable).box), OPERATOR, is_open=True)


def between(notation: Notation, node: Node) -> Form:
    variable, body, low, high = node.args
    bracket = Fence(notation.body([variable], body).box, "[", "]")
    return Form(Scripts(bracket, notation.script(low), notation.script(high)), POWER)


def limit(notation: Notation, node: Node) -> Form:
    variable, body, point = node.args
    place = notation.script(point)
    if point is build.ZERO and node.domain not in ("", "integer"):
        place = Scripts(place, sup=Glyph("+"))
    sign = Scripts(Glyph("lim", "function"), Row(notation.script(variable), relation("→"), place), limits=True)
    return operator(sign, notation.body([variable], body))


def _stated(notation: Notation, node: Node) -> Box:
    left, right = (notation.form(side).first_operand(SUM).box for side in node.args[1:])
    return Row(left, relation("="), right)


def solution_in_words(notation: Notation, node: Node) -> Box:
    """What stands before '= 3', where that is the equation's only solution."""
    domain = (*words(" with ").items, _variable_with_domain(notation, node)) if node.domain else ()
    return Row(_stated(notation, node), *domain, *words(" exactly when ").items, notation.form(node.args[0]).box)


def definition_in_words(notation: Notation, node: Node) -> Box:
    """What follows the name of a solution."""
    unknown = _variable_with_domain(notation, node)
    return Row(*words(" is the solution ").items, unknown, *words(" of ").items, _stated(notation, node))


def equation(notation: Notation, node: Node) -> Form:
    stated = _stated(notation, node)
    if node.op == "solutions":
        return Form(Fence(Row(_variable_with_domain(notation, node), relation(":"), stated), "{", "}"))
    return Form(Fence(Row(_variable_with_domain(notation, node), *words(" such that ").items, stated)))


def features(notation: Notation, node: Node) -> Form:
    point, *_, kernel = node.args
    function = notation.name(kernel.name) if kernel.op == "call" else notation.form(kernel)
    if kernel.op == "call" and "phi" not in notation.names:
        return function_call(name_form("phi").with_subscript(function.box).box, notation.boxes([point]))
    return function_call("features", [function.box, notation.form(point).box])


def _is_family(call: Node) -> bool:
    """Whether the function only picks from arrays by its arguments, as x(i) = X[:, i] does, and so is xᵢ."""
    if call.op != "call" or call.is_built_in or len(call.args) > 5:
        return False
    parts = list(call.args[0].walk())
    picks = {pick for part in parts if part.op == "index" for pick in part.args[1:]}
    picks |= {
        value
        for part in parts
        if part.op == "call" and part.depth < 12 and _is_family(part)
        for value in part.args[2::2]
    }
    return all(name in picks and name.is_scalar for name in call.args[1::2])


def derived_function(notation: Notation, name: str) -> Form:
    """φ′, φ⁽⁴⁾, ∇ℓ, ∇²ℓ or Dg; with several arguments, ∂₁ℓ and ∇₂k."""
    function, by = split_name(name)
    operators, has_several = re.findall(r"(\w+)\(", name), "," in name
    own = notation.name(function)
    if set(operators) == {"diff"} and not has_several:
        primes = Glyph("′" * len(by)) if len(by) < 4 else Fence(Glyph(str(len(by)), "number"))
        return own.with_superscript(primes)._replace(level=ATOM)
    signs = [_DERIVATIVE_SIGNS[word] for word in operators for _ in range(1 + (word == "hessian"))]
    parts = []
    for (sign, k), run in groupby(zip(signs, reversed(by))):
        order = len(list(run))
        below = Glyph(str(k + 1), "number") if has_several else None
        above = Glyph(str(order), "number") if order > 1 else None
        parts.append(Scripts(sign, below, above) if below or above else sign)
    return Form(Row(*parts, own.operand(ATOM).box))


def _taylor(notation: Notation, node: Node) -> Form:
    """Term by term in a vector, and as a sum over the orders in a number."""
    body, x, point, degree = node.args[2::2]
    if not x.is_scalar or degree.value < 2:
        return notation.form(node.args[0])
    k = notation.unused_index(node, wanted="k")
    order, by = notation.form(k).box, notation.form(x)
    sign = Fraction(Scripts(_ORDINARY, sup=order), Row(_ORDINARY, by.with_superscript(order).box))
    there = Row(by.box, relation("="), notation.script(point))
    slope = Scripts(Fence(operator(sign, notation.form(body), POWER).box, "", "|"), there)
    step = x if point is build.ZERO else build.sub(x, point)
    weight = notation.form(build.div(build.power(step, k), build.entrywise("factorial", k))).box
    whole = Scripts(Glyph("∑", "large"), Row(order, relation("="), _ZERO), notation.script(degree), limits=True)
    return operator(whole, Form(Row(weight, THIN, slope), PRODUCT))


def call(notation: Notation, node: Node) -> Form:
    if node.op == "call" and not node.bindings:
        return notation.name(node.name)
    arguments = node.args if node.op != "call" else [value for name, value in node.bindings if name.op == "local"]
    if node.is_built_in and node.name not in notation.shown:
        if node.name == WEIGHTED_LOG:
            return notation.form(substitute(node.args[0].args[1], dict(node.bindings)))
        if node.name == "taylor":
            return _taylor(notation, node)
        if node.name == "dot":
            return notation.form(build.times(build.flipped(arguments[0]), arguments[1]))
        if node.name == "binomial" and node.is_scalar:
            return Form(Binomial([[box] for box in notation.boxes(arguments)], "(", ")"))
    if node.name == AT_POINT:
        return function_call(notation.form(node.args[0]).box, notation.boxes(arguments))
    if node.name == DIFFERENTIAL:
        operand = notation.form(arguments[0]).operand(POWER).box
        gap = [THIN] * (arguments[0].op in ("map", "tr", "det"))
        is_open = not arguments[0].is_variable
        return Form(Row(Glyph("d", "word"), *gap, operand), OPERATOR if is_open else POWER, is_open=is_open)
    if _is_family(node) and node.name not in notation.shown and notation.has_own_stem(node.name):
        return notation.name(node.name).with_subscript(subscript(notation, arguments))
    head = notation.name(node.name).operand(ATOM).box
    if node.position_count:
        count = len(arguments) - node.position_count
        value = function_call(head, notation.boxes(arguments[:count]))
        return value.bracketed().with_subscript(subscript(notation, arguments[count:]))
    function = head.text if isinstance(head, Glyph) and head.kind == "word" else head
    return function_call(function, notation.boxes(arguments))

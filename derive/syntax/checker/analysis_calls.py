"""Checks integrals, infinite sums, limits and Taylor polynomials."""

from __future__ import annotations

from math import factorial

from derive.core import build
from derive.core.errors import SheetError
from derive.core.tree import Node
from derive.syntax.checker.checking import Context
from derive.syntax.checker.comprehensions import hiding, infinite_end, variable
from derive.syntax.parse_tree import Syntax

HIGHEST_DEGREE = 20


def _bound(context: Context, syntax: Syntax) -> tuple[Node, Node]:
    """The variable, which need not be declared, and the expression in it."""
    typed, name = syntax.args[:2]
    is_new = name.kind == "fresh" or (name.kind == "name" and name.text not in context.names())
    # The variable may share the name of the result.
    if is_new or (name.kind == "name" and name.text in context.table.open):
        context = context.binding(build.local(name.text))
    x = variable(context, name)
    body = context.changing(x).check(typed)
    if hiding(context, [x], [body]):
        cause = f"is an index or a parameter, which the definitions that read {x.name} can't see"
        raise SheetError(f"{x.name} here {cause}; rename it", name.place)
    arrays = {part.name for part in context.table.names_read(body) if x in part.shape.atoms}
    # The answer to a query is a formula in the number of draws; `Inference` sees that it is no more than that.
    if arrays - (context.shared.random_names if syntax.text == "limit" else set()):
        raise SheetError(f"{x.name} is the size of an array here, so {syntax.text} can't vary it", name.place)
    return x, body


def _end(context: Context, syntax: Syntax, role: str) -> Node:
    return infinite_end(context, syntax) or context.scalar(syntax, role)


def integral(context: Context, syntax: Syntax) -> Node:
    x, body = _bound(context, syntax)
    if not x.shape.is_column:
        raise SheetError(f"an integral is over a number or a column, but {context.sizes.describe(x)}", syntax.place)
    low, high = (_end(context, end, "a limit of an integral") for end in syntax.args[2:])
    if low is high and low.contains("inf"):
        raise SheetError("the two limits are the same infinity", syntax.args[3].place)
    return build.make("integral", x, body, low, high)


def limit(context: Context, syntax: Syntax) -> Node:
    x, body = _bound(context, syntax)
    if not x.is_scalar:
        raise SheetError(f"the variable of a limit is one number, but {context.sizes.describe(x)}", syntax.place)
    symbol = context.table.symbols.get(x.name) if x.op == "name" else None
    words = [word for word in ("positive", "nonnegative", "integer") if symbol and word in symbol.properties]
    return build.make("limit", x, body, _end(context, syntax.args[2], "the point of a limit"), domain=" ".join(words))


def taylor(context: Context, syntax: Syntax) -> Node:
    """The polynomial as it is written by hand, with each derivative at the point."""
    x, body = variable(context, syntax.args[1]), context.check(syntax.args[0])
    point, degree = context.check(syntax.args[2], x.shape), context.check(syntax.args[3])
    most = HIGHEST_DEGREE if x.is_scalar else 2 if body.is_scalar else 1
    if not degree.is_integer or not 0 <= degree.value <= most:
        raise SheetError(f"the degree here is a whole number from 0 to {most}, typed as one", syntax.args[3].place)
    if not x.is_scalar and not (x.shape.is_column and body.shape.is_column):
        raise SheetError("a Taylor polynomial is in a number, or of a number or a column in a column", syntax.place)
    step = x if point is build.ZERO or point.op == "zeros" else build.sub(x, point)
    typed_point = point
    if point.is_scalar and not x.is_scalar:
        sides = build.rows(x), build.ONE
        point = build.make("zeros", *sides) if point is build.ZERO else build.mul(point, build.make("ones", *sides))
    if not context.sizes.fit(x.shape, point.shape):
        raise SheetError(f"the point has the variable's shape, but {context.sizes.both(x, point)}", syntax.place)
    total, derivative = build.at(body, {x: point}), body
    for k in range(1, int(degree.value) + 1):
        if x.is_scalar:
            derivative = build.make("diff", derivative, x)
            coefficient = build.at(derivative, {x: point})
            coefficient = build.div(coefficient, build.number(factorial(k))) if k > 1 else coefficient
            term = build.mul(coefficient, build.power(step, build.number(k)) if k > 1 else step)
        else:
            slope = build.at(
                build.make(("grad", "hessian")[k - 1] if body.is_scalar else "jacobian", body, x), {x: point}
            )
            left = (
                build.times(build.transpose(step), slope)
                if k == 2
                else build.transpose(slope)
                if body.is_scalar
                else slope
            )
            term = build.div(build.times(left, step), build.TWO) if k == 2 else build.times(left, step)
        total = build.add(total, term)
    pairs = [(build.local(f"argument {k}", arg.shape), arg) for k, arg in enumerate((body, x, typed_point, degree))]
    return build.make("call", total, *[part for pair in pairs for part in pair], name="taylor", is_built_in=True)

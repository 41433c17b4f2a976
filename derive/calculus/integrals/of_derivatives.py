"""The fundamental theorem of calculus and l'Hôpital's rule, for declared functions and sums over entries."""

from __future__ import annotations

from contextlib import suppress
from functools import reduce
from typing import TYPE_CHECKING

from derive.algebra.normal import scalars, signs
from derive.algebra.normal.poly import GiveUp
from derive.algebra.normal.readback import Writer
from derive.algebra.properties import conditions
from derive.algebra.sign_sets import NIL, POSITIVE
from derive.calculus.integrals.circumstances import Circumstances
from derive.core import build, declared
from derive.core.operations import APPLICATIONS
from derive.core.steps import Link
from derive.core.substitute import replaced, substitute
from derive.core.tree import Node

if TYPE_CHECKING:
    from derive.calculus.lowering import Lowering

_MOST_DERIVATIVES = 4
# An argument made of these alone is smooth everywhere.
_SMOOTH = {"name", "local", "number", "add", "sub", "neg", "mul", "matmul", "transpose", *APPLICATIONS}


def _is_smooth(node: Node) -> bool:
    return node.op in _SMOOTH or (node.op == "pow" and node.args[1].is_integer and node.args[1].value > 0)


def by_lhopital(lowering: Lowering, around: Circumstances, limit: Node) -> list[Link]:
    """The lines of a limit of a quotient whose two parts are smooth; none if it is not settled so."""
    x, body, point = limit.args
    parts = body.args if body.op == "div" else (body, build.ONE)
    moving = [inner for part in parts for inner in part.walk() if x in inner.free]
    has_sum = any(inner.op == "reduce" for inner in moving)
    if not body.is_scalar or not (has_sum or body.contains(*APPLICATIONS)) or point.contains("inf"):
        return []
    tidy, links = lowering.tidy, list[Link]()
    assumed = [
        test
        for known in around.sheet.assumptions
        for test in conditions.conjuncts(known.node)
        if around.is_outside(test)
    ]
    totals = [t.args for t in assumed if t.relation == "=" and t.args[0].op == "reduce" and not t.args[1].free]

    def there(part: Node) -> Node:
        part = tidy.visit(substitute(part, {x: point}))
        return tidy.visit(reduce(lambda tree, pair: replaced(tree, *pair), totals, part))

    def is_smooth(node: Node) -> bool:
        if node.function == "log" or (node.op == "pow" and not _is_smooth(node)):
            return conditions.form_sign(around.reader(), around.opened(there(node.args[0]))) == POSITIVE
        return _is_smooth(node) or node.function == "exp" or (node.op, node.kind) == ("reduce", "sum")

    if not all(map(is_smooth, moving)):
        return []
    for _ in range(_MOST_DERIVATIVES + 1):
        above, below = map(there, parts)
        if (side := around.plain_sign(below)) != NIL:
            why = ("by continuity, at ", build.compare("=", x, point))
            return [] if side & NIL else [*links, Link("=", there(build.div(above, below)), why)]
        if around.plain_sign(above) != NIL:
            break
        parts = tuple(tidy.visit(lowering.derivative(part, x)) for part in parts)
        if not tidy.terms(parts[1]):
            break
        line = parts[0] if parts[1] is build.ONE else build.div(*parts)
        links.append(Link("=", build.with_argument(limit, 1, line), ("l'Hôpital's rule for 0/0",)))
    return []


def by_fundamental_theorem(lowering: Lowering, around: Circumstances, integral: Node) -> Link | None:
    """∫ₐᵇ c·(d/dx)f(u) dx = c·(f(u(b)) − f(u(a))), where f is one order below a derivative in the integrand."""
    x, body, low, high = integral.args
    for part in body.walk() if not (low.contains("inf") or high.contains("inf")) else ():
        name, by = declared.split_name(part.name) if part.op in APPLICATIONS and x in part.free else ("", ())
        if not by or declared.axes(signature := lowering.sheet.signatures[name], by[:-1]):
            continue
        below = Node(part.op, part.args, declared.derivative_name(name, signature, by[:-1]))
        is_smooth = all(_is_smooth(inner) for inner in below.walk() if x in inner.free)
        if not is_smooth or (part.op == "apply_each" and not part.is_scalar):
            continue
        rate, reader = lowering.derivative(below, x), around.within({x: frozenset()}).reader()
        with suppress(GiveUp):
            whole, unit = (reader.scalar(around.opened(node)) for node in (body, rate))
            if not (unit and whole):
                continue
            ctx = reader.ctx
            scale = scalars.divide(ctx, next(whole.parts()), next(unit.parts()))
            if signs.is_total(ctx, scale) and not scale.mentions(reader.atom(x)) and ctx.vanishes(whole - unit * scale):
                first, last = (substitute(below, {x: end}) for end in (low, high))
                value = lowering.tidy.visit(build.mul(Writer(ctx).scalar(scale), build.sub(last, first)))
                why = (
                    "the fundamental theorem of calculus, as ",
                    build.compare("=", build.make("diff", below, x), rate),
                )
                return Link("=", value, why)
    return None

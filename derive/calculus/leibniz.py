"""The differentials of integrals, infinite sums and limits."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING

from derive.algebra.simplify.terms import is_jump
from derive.calculus.parts import added, only_if
from derive.core import build
from derive.core.errors import SheetError
from derive.core.substitute import fresh_local, substitute
from derive.core.tree import Node

if TYPE_CHECKING:
    from derive.calculus.differential import Differential


def _under_the_sign(d: Differential, node: Node, _: Node) -> Node | None:
    """Leibniz's rule. It fails where a jump in the integrand moves."""
    x, body, low, high = node.args
    if x in d.tangents or any(x in tangent.free for tangent in d.tangents.values()):
        other = fresh_local(x.name, node, x, *d.tangents, *d.tangents.values(), shape=x.shape)
        x, body = other, substitute(body, {x: other})
    change = d.of(body)
    has_moving_end = d.of(low) or d.of(high)
    # Over a vector, the derivative of a closed form is simpler than the integral of a derivative.
    is_closed = change and not x.is_scalar and d.lowering.integrals.closed(node).is_finished
    if is_closed or (change and _jumps(change)) or (has_moving_end and (not x.is_scalar or node.op == "series")):
        return _of_closed_form(d, node, _)
    d.lowering.has_derived_integral = True
    top, bottom = (d.scaled(substitute(body, {x: end}), end) for end in (high, low))
    return added([top, bottom and build.neg(bottom), change and build.make(node.op, x, change, low, high)])


def _jumps(change: Node) -> bool:
    return any(is_jump(part) or part.op == "cases" for part in change.walk())


def _of_closed_form(d: Differential, node: Node, _: Node) -> Node | None:
    closed = d.lowering.integrals.closed(node)
    if not closed.is_finished:
        what = "a limit" if node.op == "limit" else "a jump or an end that moves"
        raise SheetError(f"no derivative can be taken through {what} here, as no closed form was found", node=node)
    change = d.of(closed.formula)
    tests = [*closed.conditions, *d.lowering.integrals.background(node, d.lowering.changing)]
    return change and (only_if(build.make("logic", *tests, kind="and"), change) if tests else change)


RULES: dict[str, Callable[[Differential, Node, Node], Node | None]] = {
    **dict.fromkeys(("integral", "series"), _under_the_sign),
    "limit": _of_closed_form,
    "inf": lambda *_: None,
}

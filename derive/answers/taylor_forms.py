"""A Taylor polynomial as it is stated: its coefficients worked out, and its terms by rising degree."""

from __future__ import annotations

from typing import NamedTuple

from derive.algebra.simplify.as_written import regrouped
from derive.algebra.simplify.terms import atom, write
from derive.core import build
from derive.core.idioms import is_taylor
from derive.core.substitute import unfold
from derive.core.tree import Node
from derive.exact.numbers.value import Formula
from derive.solve.evaluator import Evaluator


class TaylorForm(NamedTuple):
    # The value of each derivative at the point, from the function itself on.
    values: dict[Node, Node]
    substituted: Node
    formula: Node


def taylor_form(evaluator: Evaluator, node: Node) -> TaylorForm | None:
    """None unless the node is a Taylor polynomial whose variable has no value."""
    derived = evaluator.derived
    if not is_taylor(node) or not node.args[4].is_variable or derived.meaning(node.args[4].name):
        return None
    integrals, values = derived.integrals, dict[Node, Node]()
    tidy = integrals.lowering.tidy

    def put_in(part: Node) -> Node:
        if part.op != "at":
            return part if node.args[4] in part.args[:1] else build.rebuild(part, [put_in(arg) for arg in part.args])
        value, closed = evaluator.value(part), derived.in_closed_form(part)
        form = closed.formula if closed and not closed.conditions else value.exact() or part
        values[part] = (
            integrals.neat(integrals.shortest(form) if isinstance(value, Formula) else form) if form.free else form
        )
        return values[part]

    terms, rest = [], node.args[0]
    while rest.op == "add":
        rest, term = rest.args
        terms.append(term)
    terms = [put_in(term) for term in (rest, *terms[::-1])]
    signed = []
    for place, term in enumerate(terms):
        if node.args[4].is_scalar and place:
            factor, power = tidy.term(term.args[0]), term.args[1]
            base, exponent = power.args if place > 1 else (power, build.ONE)
            base = tidy.visit(base) if base.op == "sub" and base.args[1].op == "neg" else base
            own = factor.times(atom(base).raised(int(exponent.value)))
            own = own if tidy.terms(term.args[0].args[0] if place > 1 else term.args[0]) else own.scaled(0)
        else:
            own = tidy.term(unfold(term, lambda _: None))
        if own.coefficient:
            signed.append((own.coefficient > 0, write([own._replace(coefficient=abs(own.coefficient))], term)))
    formula = regrouped(build.signed_sum(signed)) if signed else write([], node)
    return TaylorForm(values, build.signed_sum((True, term) for term in terms), formula)

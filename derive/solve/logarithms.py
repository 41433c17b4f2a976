"""Joins exponentials and opens logarithms, so that a likelihood shows its structure. No value or domain changes."""

from __future__ import annotations

from functools import reduce

from derive.algebra.simplify.terms import Term, atom, write
from derive.core import build
from derive.core.build import ONE, TWO, add, div, entrywise, mul, neg, sub
from derive.core.substitute import transform
from derive.core.tree import Node
from derive.solve.scalarised import Scalars


def normalised(scalars: Scalars, node: Node) -> Node:
    def rule(part: Node) -> Node:
        if part.op in ("mul", "div", "pow"):
            return _joined(scalars, part)
        return opened_log(scalars, part.args[0]) if part.op == "map" and part.function == "log" else part

    return scalars.tidy.visit(transform(node, rule))


def as_exponentials(node: Node) -> Node:
    def rule(part: Node) -> Node:
        if part.op != "map" or part.function not in ("sigmoid", "tanh"):
            return part
        if part.function == "sigmoid":
            return div(ONE, add(ONE, entrywise("exp", neg(part.args[0]))))
        return sub(div(TWO, add(ONE, entrywise("exp", mul(build.number(-2), part.args[0])))), ONE)

    return transform(node, rule)


def _joined(scalars: Scalars, node: Node) -> Node:
    term = scalars.tidy.term(node)
    rest, growing = term.split(base for base, _ in term.factors if base.function != "exp")
    if all(exponent == 1 for _, exponent in growing.factors) and len(growing.factors) < 2:
        return node
    exponent = reduce(add, [mul(build.number(power), base.args[0]) for base, power in growing.factors])
    return write([rest.times(atom(entrywise("exp", exponent)))])


def opened_log(scalars: Scalars, argument: Node) -> Node:
    """log(a*b) = log(a) + log(b) wherever `a` cannot be negative."""
    if not scalars.moves(argument):
        return scalars.folded(entrywise("log", argument))
    term = scalars.tidy.term(as_exponentials(argument))
    opened = term._replace(factors=())
    for base, exponent in term.factors:
        has_quotient = any(power < 0 for part in scalars.tidy.terms(base) for _, power in part.factors)
        opened = opened.times((scalars.factorised(base) if has_quotient else atom(base)).raised(exponent))
    parts, rest = [], Term(opened.coefficient)
    for base, exponent in opened.factors:
        if scalars.evident_sign(base, strict=False) == 1:
            parts.append(mul(build.number(exponent), _log_of_factor(scalars, base)))
        else:
            rest = rest.times(atom(base).raised(exponent))
    if rest.coefficient and rest.factors:
        parts.append(scalars.folded(entrywise("log", build.number(abs(rest.coefficient)))))
        rest = rest.scaled(1 / abs(rest.coefficient))
    remainder = entrywise("log", write([rest]))
    return reduce(add, parts, remainder if scalars.moves(remainder) else scalars.folded(remainder))


def _log_of_factor(scalars: Scalars, base: Node) -> Node:
    if not scalars.moves(base):
        return scalars.folded(entrywise("log", base))
    if base.function == "exp":
        return base.args[0]
    if base.function == "sqrt":
        return div(opened_log(scalars, base.args[0]), TWO)
    return mul(base.args[1], opened_log(scalars, base.args[0])) if base.op == "pow" else entrywise("log", base)

"""Joins exponentials and expands logarithms, so that a likelihood shows its structure. No value or domain changes."""

from __future__ import annotations

from functools import reduce

from derive.algebra.simplify.log_laws import by_log_law, has_log_law
from derive.algebra.simplify.terms import Term, atom, write
from derive.core import build
from derive.core.build import ONE, TWO, add, div, entrywise, mul, sub
from derive.core.functions import FUNCTIONS
from derive.core.substitute import transform
from derive.core.tree import Node
from derive.solve.scalarised import Scalars
from derive.syntax.record_formulas import formula


def normalised(scalars: Scalars, node: Node) -> Node:
    def rule(part: Node) -> Node:
        if part.op in ("mul", "div", "pow"):
            return _joined(scalars, part)
        return expanded_log(scalars, part.args[0]) if part.op == "map" and part.function == "log" else part

    return scalars.tidy.visit(transform(node, rule))


def as_exponentials(node: Node) -> Node:
    def rule(part: Node) -> Node:
        if part.function in ("sinh", "cosh", "sigmoid"):
            return formula(FUNCTIONS[part.function].definition, x=part.args[0])
        if part.function != "tanh":
            return part
        return sub(div(TWO, add(ONE, entrywise("exp", mul(build.number(-2), part.args[0])))), ONE)

    return transform(node, rule)


def _joined(scalars: Scalars, node: Node) -> Node:
    """A product with its exponentials joined into one."""
    term = scalars.tidy.term(node)
    rest, exponentials = term.split(base for base, _ in term.factors if base.function != "exp")
    if all(exponent == 1 for _, exponent in exponentials.factors) and len(exponentials.factors) < 2:
        return node
    exponent = reduce(add, [mul(build.number(power), base.args[0]) for base, power in exponentials.factors])
    return write([rest.times(atom(entrywise("exp", exponent)))])


def expanded_log(scalars: Scalars, argument: Node) -> Node:
    """The logarithm of the argument, expanded by log(a*b) = log(a) + log(b) wherever `a` cannot be negative."""
    if not scalars.varies(argument):
        return scalars.folded(entrywise("log", argument))
    term = scalars.tidy.term(as_exponentials(argument))
    factored = term._replace(factors=())
    for base, exponent in term.factors:
        has_quotient = any(power < 0 for part in scalars.tidy.terms(base) for _, power in part.factors)
        factored = factored.times((scalars.factorised(base) if has_quotient else atom(base)).raised(exponent))
    parts, rest = [], Term(factored.coefficient)
    for base, exponent in factored.factors:
        if scalars.evident_sign(base, strict=False) == 1:
            parts.append(mul(build.number(exponent), _log_of_factor(scalars, base)))
        else:
            rest = rest.times(atom(base).raised(exponent))
    if rest.coefficient and rest.factors:
        parts.append(scalars.folded(entrywise("log", build.number(abs(rest.coefficient)))))
        rest = rest.scaled(1 / abs(rest.coefficient))
    remainder = entrywise("log", write([rest]))
    return reduce(add, parts, remainder if scalars.varies(remainder) else scalars.folded(remainder))


def _log_of_factor(scalars: Scalars, base: Node) -> Node:
    if not scalars.varies(base):
        return scalars.folded(entrywise("log", base))
    is_split = has_log_law(base) and base.kind != "prod"
    return by_log_law(base, lambda part: expanded_log(scalars, part)) if is_split else entrywise("log", base)

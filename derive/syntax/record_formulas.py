"""Reads the formulas of the function records, each when it is first needed."""

from __future__ import annotations

import operator
from collections.abc import Callable
from fractions import Fraction
from functools import cache
from typing import TypeVar

from derive.core import build
from derive.core.functions import Function
from derive.core.substitute import transform
from derive.core.tree import Node
from derive.syntax.parse_tree import Syntax
from derive.syntax.statements import Define, parse_statements

Value = TypeVar("Value")
_OPERATIONS = {"+": "add", "-": "sub", "*": "mul", "/": "div", "^": "pow"}
# Of the denominators that a recurrence's steps bring in.
_MOST_BITS = 2000


def formula(text: str, **values: Node) -> Node:
    """The formula as a tree, with the values in place of its variables. Arrays combine entry by entry."""
    return transform(_tree(text), lambda node: values[node.name] if node.op == "local" else node)


def evaluated(text: str, number: Callable[[int], Value], rule: Callable[..., Value], **values: Value) -> Value:
    """The formula in any arithmetic. `rule` takes the name of an operation, function or relation, then its operands."""

    def value(node: Node) -> Value:
        if node.op == "local":
            return values[node.name]
        if node.op == "number":
            return number(node.value.numerator)
        return rule(node.function or node.relation or node.kind or node.op, *map(value, node.args))

    return value(_tree(text))


def by_recurrence(function: Function, x: Fraction) -> tuple[Fraction, Fraction, Fraction] | None:
    """(a, b, t) with f(x) = a·f(t) + b, where t is just past the last pole. None if x is far from there, or a pole."""
    last, is_long = function.last_pole, abs(x) * x.denominator.bit_length() >= _MOST_BITS
    if last is None or not function.recurrence or is_long or (x.denominator == 1 and x <= last):
        return None

    def step(t: Fraction) -> tuple[Fraction, Fraction]:
        at_0, at_1 = (evaluated(function.recurrence, Fraction, _rational, x=t, y=Fraction(y)) for y in (0, 1))
        return at_1 - at_0, at_0

    a, b = Fraction(1), Fraction(0)
    while x > last + 1:
        scale, shift = step(x - 1)
        a, b, x = a * scale, b + a * shift, x - 1
    while x <= last:
        scale, shift = step(x)
        a, b, x = a / scale, b - a * shift / scale, x + 1
    return a, b, x


def _rational(operation: str, *operands: Fraction) -> Fraction:
    return getattr(operator, operation.replace("div", "truediv"))(*operands)


@cache
def parsed(text: str) -> Syntax:
    (statement,) = parse_statements(f"formula = ({text})", "built-in")
    assert isinstance(statement, Define)
    return statement.body


@cache
def _tree(text: str) -> Node:
    return _node(parsed(text))


def _node(syntax: Syntax) -> Node:
    args = [_node(arg) for arg in syntax.args]
    match syntax.kind, syntax.text:
        case "number", digits:
            return build.number(int(digits))
        case "name", name:
            return build.PI if name == "pi" else build.local(name)
        case "call", function:
            return build.entrywise(function, *args)
        case "chain", relation:
            return build.compare(relation, *args)
        case "unary", "-":
            return build.neg(*args)
        case "binary", "and" | "or" as kind:
            return build.make("logic", *args, kind=kind)
    return build.make(_OPERATIONS[syntax.text], *args)

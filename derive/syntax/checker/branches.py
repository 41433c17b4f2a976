"""Checks `if … then … else …`."""

from __future__ import annotations

from functools import reduce

from derive.core import build
from derive.core.by_cases import cases
from derive.core.tree import Node
from derive.syntax.checker.checking import Context
from derive.syntax.checker.masks import is_mask
from derive.syntax.checker.operators import comparisons, spread
from derive.syntax.parse_tree import Syntax


def by_cases(context: Context, syntax: Syntax) -> Node:
    condition, sizes = _condition(context, syntax.args[0]), context.sizes
    then, otherwise = (context.check(branch, context.expected) for branch in syntax.args[1:])
    then, otherwise = spread(sizes, then, otherwise, "'then … else'", syntax.place)
    condition, then = spread(sizes, condition, then, "'if … then'", syntax.place)
    condition, otherwise = spread(sizes, condition, otherwise, "'if … else'", syntax.place)
    return cases(condition, then, otherwise)


def _condition(context: Context, typed: Syntax) -> Node:
    """Here `and`, `or`, `not` and a chain can only mean entry by entry, so they take arrays too."""
    syntax = context.read(typed)
    if syntax.kind == "chain":
        word, parts = "and", comparisons(context, syntax)
    elif syntax.kind in ("binary", "unary") and syntax.text in ("and", "or", "not"):
        word, parts = syntax.text, [_condition(context, arg) for arg in syntax.args]
    else:
        value = context.check(syntax)
        return value if is_mask(context, value) else build.compare("!=", value, build.ZERO)
    if word != "not" and len(parts) == 1:
        return parts[0]
    if all(part.is_scalar for part in parts):
        return build.make("logic", *parts, kind=word)

    def joined(a: Node, b: Node) -> Node:
        pair = spread(context.sizes, a, b, word, syntax.place)
        return build.mul(*pair) if word == "and" else build.entrywise("max", *pair)

    return build.sub(build.ONE, parts[0]) if word == "not" else reduce(joined, parts)

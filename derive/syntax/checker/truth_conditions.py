"""Checks what holds or fails as a whole: an `assume`, a `require` or a filter."""

from __future__ import annotations

from derive.core import build
from derive.core.tree import Node
from derive.syntax.checker import operators
from derive.syntax.checker.checking import Context
from derive.syntax.parse_tree import Syntax

_CONNECTIVES = (("binary", "and"), ("binary", "or"), ("unary", "not"))


def checked(context: Context, syntax: Syntax, use: str) -> Node:
    """The node of a condition, where `use` is assume, require or if."""
    return context.check(Syntax("condition", syntax.place, use, (syntax,)))


def condition(context: Context, marked: Syntax) -> Node:
    syntax, use = context.read(marked.args[0]), marked.text
    if (syntax.kind, syntax.text) in _CONNECTIVES:
        inner = "require" if use == "require" and syntax.text != "not" else "assume"
        return build.make("logic", *[checked(context, arg, inner) for arg in syntax.args], kind=syntax.text)
    is_built_in = syntax.kind == "call" and syntax.text not in context.names() and len(syntax.args) == 1
    if is_built_in and syntax.text in ("psd", "pd") and use != "if":
        matrix = context.sizes.square(context.check(syntax.args[0]), syntax.text, syntax.place)
        return build.definiteness(matrix, is_strict=syntax.text == "pd")
    # A filter that compares a whole vector has most likely lost its index, so it stays no scalar and is refused.
    if syntax.kind != "chain" or use == "if":
        return context.check(syntax)
    links = operators.comparisons(context, syntax)
    # A variant is drawn so that every entry differs, which meets both readings of !=.
    links = links if use == "require" else [build.as_a_whole(link) for link in links]
    return links[0] if len(links) == 1 else build.make("logic", *links, kind="and")

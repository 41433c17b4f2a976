"""Checks what holds or fails as a whole: an `assume`, a `require`, a filter or a link of a claim."""

from __future__ import annotations

from derive.language import build
from derive.language.checker import operators
from derive.language.checker.context import Context
from derive.language.errors import Place, SheetError
from derive.language.syntax import Syntax
from derive.language.tree import Node
from derive.language.unparse import brief

_CONNECTIVES = (("binary", "and"), ("binary", "or"), ("unary", "not"))


def checked(context: Context, syntax: Syntax, use: str) -> Node:
    """`use` is assume, require or if."""
    return context.check(Syntax("condition", syntax.place, use, (syntax,)))


def condition(context: Context, marked: Syntax) -> Node:
    syntax, use = context.read(marked.args[0]), marked.text
    if (syntax.kind, syntax.text) in _CONNECTIVES:
        inner = "require" if use == "require" and syntax.text != "not" else "assume"
        return build.make("logic", *[checked(context, arg, inner) for arg in syntax.args], name=syntax.text)
    # A filter that compares a whole vector has most likely lost its index, so it stays no scalar and is refused.
    if syntax.kind != "chain" or use == "if":
        return context.check(syntax)
    links = operators.comparisons(context, syntax)
    for link in links:
        refuse_ordered_squares(context, link.name, link.args[0], link.args[1], syntax.place)
    # A variant is drawn so that every entry differs, which meets both readings of !=.
    links = links if use == "require" else [build.as_a_whole(link) for link in links]
    return links[0] if len(links) == 1 else build.make("logic", *links, name="and")


def refuse_ordered_squares(context: Context, relation: str, a: Node, b: Node, place: Place) -> None:
    """Authors write A ≥ 0 both of the entries and of the eigenvalues."""
    arrays = [side for side in (a, b) if not context.sizes.is_single(side)]
    if relation in ("=", "!=") or not arrays or any(map(_is_entry_by_entry, arrays)):
        return
    if operators.is_square(context, arrays[0], place):
        larger, smaller = (a, b) if ">" in relation else (b, a)
        sign, extreme = relation.replace("<", ">"), "min"
        subject, bound = (build.sub(larger, smaller), build.ZERO) if len(arrays) == 2 else (larger, smaller)
        if arrays == [smaller]:
            subject, bound, sign, extreme = smaller, larger, relation.replace(">", "<"), "max"
        rest = f"({brief(subject)}) {sign} {brief(bound)}"
        raise SheetError(
            f"{relation} on the square matrix {brief(arrays[0])} could mean two things; write {extreme}{rest} for "
            f"every entry, or eigenvalues{rest} for definiteness, which psd(…) claims and a declaration can give",
            place,
        )


def _is_entry_by_entry(node: Node) -> bool:
    return node.op in ("map", "pow", "compare") or (
        node.op in ("mul", "div") and not any(arg.is_scalar for arg in node.args)
    )

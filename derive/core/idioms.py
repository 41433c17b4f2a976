"""Recognises what the checker wrote in primitives, so that a page can say it as it was typed."""

from __future__ import annotations

from collections.abc import Callable

from derive.core import build
from derive.core.substitute import fresh_local
from derive.core.tree import Node


def extreme_position(kind: str, vector: Node) -> Node:
    """argmin(v) or argmax(v), for the `kind` min or max: the first position of the least or greatest entry."""
    position = fresh_local("i", vector)
    reached = build.compare("=", build.index(vector, position), build.make("reduce", vector, kind=kind))
    return build.fold("min", position, build.span(build.ONE, build.rows(vector)), position, reached)


def extreme_sought(node: Node) -> Node | None:
    """The min(v) or max(v) whose position the node is, if it is an `extreme_position`."""
    if node.op != "fold" or node.kind != "min" or node.args[3].relation != "=":
        return None
    position, source, body, condition = node.args
    entry, best = condition.args
    if body is not position or best.op != "reduce" or best.kind not in ("min", "max") or position in best.free:
        return None
    vector = best.args[0]
    # A page gives a recomputed vector its size in numbers, while the range keeps the size's name.
    count = build.rows(vector)
    is_whole = source.op == "span" and source.args[0] is build.ONE
    is_whole = is_whole and (source.args[1] is count or (source.args[1].op, count.op) == ("name", "number"))
    return best if is_whole and entry.op == "index" and entry.args == (vector, position, build.ONE) else None


def selecting_mask(selector: Node) -> Node | None:
    """The `v > 0` of v[v > 0], from the selector that lists the positions at which it holds."""
    if selector.op != "fold" or selector.kind != "vcat":
        return None
    position, source, body, condition = selector.args
    if body is not position or condition.op != "index" or condition.args[1:] != (position, build.ONE):
        return None
    mask = condition.args[0]
    if source.op != "span" or source.args[0] is not build.ONE or position in mask.free:
        return None
    if mask.op == "mul" and mask.args[1].op == "ones":
        return mask.args[0] if mask.args[1].args[0] is source.args[1] else None
    return mask if source.args[1] is build.rows(mask) else None


def variables_of(variable: Node) -> tuple[Node, ...]:
    """The variables of a claim of convexity or independence. Several are held as `groups`."""
    return variable.args if variable.op == "groups" else (variable,)


def split_and(condition: Node, is_kept_whole: Callable[[Node], object] = lambda _: False) -> list[Node]:
    """The operands of an `and` at any depth, also inside a substitution."""
    if condition.op == "at":
        parts = split_and(condition.args[0], is_kept_whole)
        return [build.rebuild(condition, [part, *condition.args[1:]]) for part in parts]
    if (condition.op, condition.kind) == ("logic", "and") and not is_kept_whole(condition):
        return [part for arg in condition.args for part in split_and(arg, is_kept_whole)]
    return [condition]


def is_tally(node: Node) -> bool:
    """Whether the node counts the passes that a filter lets through, as the divisor of a filtered mean does."""
    return node.op == "fold" and node.kind == "sum" and node.args[2] is build.ONE and node.args[3] is not build.ALWAYS


def as_condition(truth: Node) -> Node | None:
    """Arithmetic on scalar truth values in words: `a and b` for a·b. None if it is not made of comparisons."""
    if truth.op in ("compare", "logic"):
        return truth
    is_negation = truth.op == "sub" and truth.args[0] is build.ONE
    kind = "not" if is_negation else {"mul": "and", "min": "and", "max": "or"}.get(truth.function or truth.op)
    parts = [as_condition(arg) for arg in truth.args[is_negation:]] if kind else [None]
    return build.make("logic", *filter(None, parts), kind=kind) if all(parts) else None


def condition_at(mask: Node, position: Node) -> Node | None:
    """What a vector of comparisons says of one position: vᵢ > 0 for v > 0."""
    if mask.op == "transpose":
        return condition_at(mask.args[0], position)
    if mask.is_scalar or not (mask.shape.is_column or mask.shape.is_row):
        return None
    picks = (position, build.ONE) if mask.shape.is_column else (build.ONE, position)
    return as_condition(build.entry_of_operands(mask, *picks))


def is_taylor(node: Node) -> bool:
    """Whether it is a call of `taylor`, whose body is the polynomial."""
    return node.op == "call" and node.is_built_in and node.name == "taylor"


def inverse_of(node: Node) -> Node:
    """The reciprocal of a scalar, or the inverse of a matrix."""
    return build.div(build.ONE, node) if node.is_scalar else build.make("inv", node)


def identity_for(node: Node) -> Node:
    """1 for a scalar, or the identity matrix with as many rows."""
    return build.ONE if node.is_scalar else build.make("eye", build.rows(node))

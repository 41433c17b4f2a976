"""The trees that differ from a tree by one slip of the pen: a sign, a factor, a transpose, an order, a term."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

from derive.core import build
from derive.core.operations import DERIVATIVES
from derive.core.programme import Programme
from derive.core.sheet import Sheet
from derive.core.tree import Node


class Edit(NamedTuple):
    """`tree` is the whole tree, with `after` in one place where `before` stood.

    The kinds are sign, factor (one put in or taken out), term (one taken out), transpose, order, power and inverse.
    """

    kind: str
    before: Node
    after: Node
    tree: Node


_Changes = Iterator[tuple[str, Node]]


def edits(tree: Node, factors: Sequence[Node] = (build.TWO,)) -> Iterator[Edit]:
    """Each different tree once, the edits nearest the root first. A term may gain or be divided by one of `factors`.

    An edit may leave sizes that don't fit, which `conforms` tells. Derivatives are edited inside but keep
    their variable; the bodies of called functions, indices and sizes are left alone.
    """
    seen = {tree}
    level: list[tuple[Node, Callable[[Node], Node], bool]] = [(tree, lambda node: node, True)]
    while level:
        deeper = []
        for part, put_back, is_term in level:
            for kind, after in _changes(part, factors if is_term else None):
                if (edited := put_back(after)) not in seen:
                    seen.add(edited)
                    yield Edit(kind, part, after, edited)
            for position in _editable(part):
                starts_term = part.op not in ("mul", "matmul", "div", "neg", "transpose")
                deeper.append((part.args[position], _replacer(part, position, put_back), starts_term))
        level = deeper


def conforms(tree: Node, sheet: Sheet) -> bool:
    """Whether the sizes in the tree's products and entry-by-entry arithmetic may match."""
    for part in tree.walk():
        if part.op == "matmul" and not sheet.may_match([part.args[0].shape.cols], [part.args[1].shape.rows]):
            return False
        tests = (*Programme.of(part).stated, *Programme.of(part).implied) if part.op == "joint" else ()
        if any(test.op not in ("compare", "logic") for test in tests):
            return False
        is_entrywise = part.op in ("add", "sub", "mul", "div", "pow") and not any(arg.is_scalar for arg in part.args)
        if is_entrywise and not sheet.may_match(*(arg.shape for arg in part.args)):
            return False
    return True


def _replacer(parent: Node, position: int, put_back: Callable[[Node], Node]) -> Callable[[Node], Node]:
    return lambda node: put_back(build.with_argument(parent, position, node))


def _editable(node: Node) -> Sequence[int]:
    """The positions of the arguments that may be edited."""
    if node.op in DERIVATIVES or node.op in ("index", "pow", "matpow"):
        return (0,)
    match node.op:
        case "fold":
            return (2,)
        case "call":
            return range(2, len(node.args), 2)
        case "at":
            return range(0, 2 * node.typed_count + 1, 2)
        case "iterate" | "iterates":
            return range(2, 3 * node.state_count, 3)
        case "eye" | "ones" | "zeros" | "span" | "rows" | "cols" | "groups" | "batches" | "features":
            return ()
    return [position for position, bound in enumerate(node.scopes()) if bound is not None]


def _changes(node: Node, factors: Sequence[Node] | None) -> _Changes:
    if factors is not None and node.op != "neg" and node is not build.ZERO:
        yield "sign", _negated(node)
    yield from _structural(node)
    if factors is not None and node is not build.ZERO:
        for factor in factors:
            yield "factor", _scaled(node, factor)
            yield "factor", build.div(node, factor)
    if not node.is_scalar and node.op in ("name", "local", "inv", "pinv", "call", "apply", "apply_each", "index"):
        yield "transpose", build.transpose(node)


def _negated(node: Node) -> Node:
    if node.op == "sub":
        return build.sub(node.args[1], node.args[0])
    if node.op in ("mul", "matmul", "div") and node.args[0].op in ("neg", "mul", "matmul", "div"):
        return build.rebuild(node, [_negated(node.args[0]), node.args[1]])
    return node.args[0] if node.op == "neg" else build.neg(node)


def _scaled(node: Node, factor: Node) -> Node:
    """The factor goes where it would be written: -2*a*b, not 2*(-a*b)."""
    if node.op in ("neg", "mul", "matmul"):
        return build.rebuild(node, [_scaled(node.args[0], factor), *node.args[1:]])
    return build.mul(factor, node)


def _structural(node: Node) -> _Changes:
    match node.op, node.args:
        case "add" | "sub", (a, b):
            yield "sign", (build.sub if node.op == "add" else build.add)(a, b)
            second = b if node.op == "add" else build.neg(b)
            yield from (("term", kept) for kept in (a, second) if _can_replace(kept, node))
        case "neg", (a,):
            yield "sign", a
        case "mul", (a, b):
            yield from (("factor", kept) for kept in (a, b) if _can_replace(kept, node))
        case "div", (a, _) if _can_replace(a, node):
            yield "factor", a
        case "matmul", (a, b):
            yield from _reordered(a, b)
            yield from (("factor", kept) for kept in (a, b) if _can_replace(kept, node))
        case "transpose", (a,) if not a.is_scalar:
            yield "transpose", a
        case "pow" | "matpow", (a, _) if _can_replace(a, node):
            yield "power", a
        case "inv", (a,):
            yield "inverse", a
        case "norm", _:
            yield "power", build.power(node, build.TWO)
        case "map", (a,) if node.function == "sqrt":
            yield "power", a


def _reordered(a: Node, b: Node) -> _Changes:
    yield "order", build.make("matmul", b, a)
    if a.op == "matmul":
        yield "order", build.make("matmul", build.make("matmul", a.args[0], b), a.args[1])


def _can_replace(part: Node, whole: Node) -> bool:
    """Whether the part can replace the whole without changing how it broadcasts."""
    return part.is_scalar == whole.is_scalar and part.shape.is_column == whole.shape.is_column

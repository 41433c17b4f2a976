"""Sees that a matrix written entry by entry is symmetric, so that only half of it need be worked out."""

from __future__ import annotations

from collections.abc import Hashable, Mapping
from functools import lru_cache

from derive.core import build
from derive.core.functions import FUNCTIONS, Parity
from derive.core.tree import Node

_MOST_PARTS = 2_000


@lru_cache(maxsize=256)
def is_mirrored(node: Node) -> bool:
    """Whether a fold is [e for i in s, j in s] with an `e` that evidently stays the same when i and j change places."""
    i, source, inner, condition = node.args
    if node.kind != "vcat" or inner.op != "fold" or inner.kind != "hcat":
        return False
    j, inner_source, body, inner_condition = inner.args
    is_plain = condition is inner_condition is build.ALWAYS and body.is_scalar and i.name != j.name
    if not is_plain or source is not inner_source or i in source.free:
        return False
    keys = _Keys()
    first, second = keys.number("first"), keys.number("second")
    return keys.of(body, {i.name: first, j.name: second}) == keys.of(body, {i.name: second, j.name: first})


class _Keys:
    """Numbers expressions so that those with one number are equal. `locals_` gives each local's, by its name."""

    def __init__(self) -> None:
        self.numbers: dict[Hashable, int] = {}
        self.visits = 0

    def number(self, key: Hashable) -> int:
        return self.numbers.setdefault(key, len(self.numbers))

    def of(self, node: Node, locals_: Mapping[str, int], depth: int = 0) -> int:
        self.visits += 1
        if node.op == "local" and node.name in locals_:
            return locals_[node.name]
        if not node.args:
            return self.number(node)
        if self.visits > _MOST_PARTS or (None in node.scopes() and node.op not in ("call", "fold")):
            return self.number(("unlike any other", self.visits))

        def key(part: Node) -> int:
            return self.of(part, locals_, depth)

        def unsigned(part: Node) -> Hashable:
            return frozenset(map(key, part.args)) if part.op == "sub" else key(part)

        match node.op, node.args:
            case "call", (body, *_):
                return self.of(body, {**locals_, **{name.name: key(value) for name, value in node.bindings}}, depth)
            case "fold", (index, source, body, condition):
                inner = {**locals_, index.name: self.number(("index", depth))}
                parts: Hashable = (key(source), self.of(body, inner, depth + 1), self.of(condition, inner, depth + 1))
            case "add" | "mul" | "map", (a, b) if node.function in ("", "max", "min"):
                parts = frozenset((key(a), key(b)))
            case "matmul", (a, b) if node.is_scalar and a.op == "transpose":
                same_difference = a.args[0] is b and b.op == "sub"
                parts = ("square", unsigned(b)) if same_difference else frozenset((key(a.args[0]), key(b)))
            case "norm", (a,):
                parts = unsigned(a)
            case "map", (a,) if FUNCTIONS[node.function].parity is Parity.EVEN:
                parts = unsigned(a)
            case "pow", (a, b) if b.op == "number" and b.value % 2 == 0:
                parts = (unsigned(a), key(b))
            case _:
                parts = tuple(map(key, node.args))
        return self.number((node.op, node.detail, parts))
